"""One fold of a cross-validation: fit every method without its rows, then score them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._estimators.methods import Method, fit_built_in
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.labels import Labels, per_row, read_labels
from gmmsslm._inputs.study import read_rows
from gmmsslm._results.given import read_parameters
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import ConvergenceWarning, FitError, Notice, collecting


class Shared(NamedTuple):
    """What all folds share. ``truth`` is ``clust``, or without it ``zm``, in the same codes."""

    table: Any
    zm: Labels
    truth: Labels
    methods: dict[str, Method]
    reduce: Callable[[Any, Any], Any] | None
    options: dict[str, Any]
    groups: Array | None = None


class Score(NamedTuple):
    """For each held-out row: whether it was missed, log π_z f_z(y), and its class's π_z."""

    wrong: Array
    loglik: Array
    proportion: Array
    unconverged: bool = False
    failure: ValueError | None = None
    notices: tuple[tuple[str, Any], ...] = ()


def score_fold(study: Shared, held_out: Array) -> dict[str, Score]:
    """Every method's score on the rows of the mask ``held_out`` whose class is known."""
    scored = held_out & (study.truth.codes >= 0)
    truth = Labels(study.truth.codes[scored], study.truth.classes)
    train, test, failure = study.table[~held_out], study.table[scored], None
    reduced: list[Notice] = []
    if study.reduce is not None:
        try:
            with collecting() as reduced:
                reduction = study.reduce(train.copy(), labels_for(train, study.zm, ~held_out))
        except ValueError as error:
            failure = error
        else:
            train, test = _transformed(reduction, train), _transformed(reduction, test)
    scores, groups = {}, None if study.groups is None else study.groups[~held_out]
    for name, method in study.methods.items():
        seen = study.truth if method == "com" else study.zm
        if method != "majority" and (cause := failure or lost_class(seen, held_out)):
            scores[name] = _failed(truth, cause)
            continue
        labels = labels_for(train, seen, ~held_out)
        with collecting() as caught:
            score = _fit_and_score(name, method, study.options, groups, train, labels, test, truth)
        scores[name] = _with_warnings(score, reduced + caught)
    return scores


def lost_class(labels: Labels, held_out: Array) -> FitError | None:
    """A fit that has never seen a class cannot be said to classify it."""
    lost = np.setdiff1d(labels.codes[labels.codes >= 0], labels.codes[~held_out])
    if not len(lost):
        return None
    return FitError(
        f"No row is labelled {listing(labels.classes[lost])}, since all its labels are held out. "
        "Label more rows of that class, or merge it with another."
    )


def labels_for(table: Any, labels: Labels, chosen: Array) -> pd.Series:
    values = Labels(labels.codes[chosen], labels.classes).values()
    return values.set_axis(table.index) if isinstance(table, pd.DataFrame) else values


def _transformed(reduction: Any, table: Any) -> Any:
    if not hasattr(reduction, "transform") or isinstance(reduction, pd.DataFrame | pd.Series):
        raise ValueError(
            f"reduce returned a {type(reduction).__name__}. It must return a fitted reduction "
            "with a transform method, as datasets.pca does."
        )
    reduced = as_table(reduction.transform(table), "The result of transform")
    if len(reduced) != len(table):
        raise ValueError(
            f"The transform of reduce turned {len(table)} rows into {len(reduced)}. "
            "It must keep every row."
        )
    return reduced


def _fit_and_score(
    name: str,
    method: Method,
    options: dict[str, Any],
    groups: Array | None,
    train: Any,
    labels: pd.Series,
    test: Any,
    truth: Labels,
) -> Score:
    try:
        if isinstance(method, str):
            model = fit_built_in(method, train, labels, options, groups)
        else:
            model = method(train.copy(), labels)
    except ValueError as error:
        if isinstance(method, str) and not isinstance(error, FitError):
            raise
        return _failed(truth, error)
    if isinstance(model, Parameters | Mapping):
        score = _score_mixture(name, read_parameters(paralist=model), test, truth)
        return score._replace(unconverged=bool(getattr(model, "convergence", 0)))
    if not hasattr(model, "predict"):
        raise ValueError(
            f"The method {name!r} returned a {type(model).__name__}. It must return a fit, "
            "parameters, a dict of pi, mu and sigma, or an object with a predict method."
        )
    return _score_answers(name, model.predict(test.copy()), truth)


def _with_warnings(score: Score, caught: list[Notice]) -> Score:
    """Workers' warnings would be lost, so they travel with the score."""
    others = tuple(notice for notice in caught if notice[1] is not ConvergenceWarning)
    return score._replace(
        unconverged=score.unconverged or len(others) < len(caught), notices=others
    )


def _failed(truth: Labels, error: ValueError) -> Score:
    unknown = np.full(len(truth.codes), np.nan)
    return Score(np.ones(len(unknown), dtype=bool), unknown, unknown, failure=error)


def class_positions(name: str, classes: pd.Index, truth: Labels) -> Array:
    """Where each row's true class is among a method's ``classes``; -1 if it lacks that class."""
    given, known = classes.tolist(), truth.classes.tolist()
    if strange := [label for label in given if label not in known]:
        raise ValueError(
            f"The method {name!r} answers {listing(strange)}, but the classes are "
            f"{listing(known)}. It must answer in the labels that it is given; in a dict, "
            "give pi as a Series indexed by them."
        )
    return np.array([given.index(x) if x in given else -1 for x in known])[truth.codes]


def _score_mixture(name: str, parameters: Parameters, test: Any, truth: Labels) -> Score:
    own = class_positions(name, parameters.classes, truth)
    joint = parameters.rule.scores(read_rows(test, parameters).rows)
    loglik = np.where(own >= 0, joint[own, np.arange(len(own))], -np.inf)
    loglik = loglik if parameters.rule.has_density else np.full(len(own), np.nan)
    proportion = np.where(own >= 0, parameters.rule.pi[own], 0)
    return Score(bayes_codes(joint) != own, loglik, proportion)


def _score_answers(name: str, answers: Any, truth: Labels) -> Score:
    what = f"The prediction of method {name!r}"
    codes, classes = read_labels(per_row(answers, None, what), what)
    if len(codes) != len(truth.codes):
        raise ValueError(
            f"{what} has {len(codes)} values for {len(truth.codes)} rows. It needs one per row."
        )
    unknown = np.full(len(codes), np.nan)
    return Score((codes != class_positions(name, classes, truth)) | (codes < 0), unknown, unknown)
