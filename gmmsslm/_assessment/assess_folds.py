"""One fold of an assessment: a method's held-out answers, and the judge's view of the same rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.judge import judgement
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._estimators.methods import fit_built_in
from gmmsslm._inputs.labels import Labels, pairing, per_row, read_labels, recoded
from gmmsslm._resampling.cross_fit import Shared, class_positions, labels_for, lost_class
from gmmsslm._results.given import read_parameters
from gmmsslm._results.parameters import Parameters
from gmmsslm._verbs.prediction import predict
from gmmsslm._warnings import ConvergenceWarning, DataWarning, FitError, Notice, collecting

_NO_JUDGE = "A fold has no judge, so its unlabelled rows count as guesses. In its training rows: "


class Verdicts(NamedTuple):
    """For the held-out rows, in the study's classes.

    A failed fit answers −1, which is never right.
    """

    answers: Array  # (n,)
    log_tau: Array  # (g, n); NaN for a method that gives no probabilities
    judge: Array  # P(class | row, that it is unlabelled) (g, n)
    failure: ValueError | None
    unconverged: bool
    notices: list[Notice]


def judge_fold(study: Shared, held_out: Array) -> Verdicts:
    ((name, method),) = study.methods.items()
    train, test, classes = study.table[~held_out], study.table[held_out], study.zm.classes
    labels = labels_for(train, study.zm, ~held_out)
    groups = None if study.groups is None else study.groups[~held_out]
    answers, log_tau = np.full(len(test), -1), np.full((len(classes), len(test)), np.nan)
    # Your own function may need no labels to learn from.
    model, failure = None, lost_class(study.zm, held_out) if isinstance(method, str) else None
    with collecting() as notices:
        try:
            if callable(method):
                model = method(train.copy(), labels)
            elif failure is None:
                # Without gaps the full model has nothing to add to the ignorable one.
                own = "ign" if method == "full" and labels.notna().all() else method
                model = fit_built_in(own, train, labels, study.options, groups)
        except ValueError as error:
            if isinstance(method, str) and not isinstance(error, FitError):
                raise
            failure = error  # type: ignore[assignment]
        if model is not None:
            answers, log_tau = _answers(str(name), model, test, classes)
    unconverged = any(category is ConvergenceWarning for _, category in notices)
    judge = np.full_like(log_tau, 1 / len(classes))
    if (study.zm.codes[held_out] < 0).any():
        try:
            with collecting():
                auto = model if method == "auto" else None
                auto = auto or fit_built_in("auto", train, labels, study.options, groups)
                judge = np.exp(_in_classes("auto", judgement(auto, test), auto.classes, classes))
        except FitError as error:
            if failure is None:
                notices.append((_NO_JUDGE + str(error), DataWarning))
    others = [notice for notice in notices if notice[1] is not ConvergenceWarning]
    return Verdicts(answers, log_tau, judge, failure, unconverged, others)


def _in_classes(name: str, log_tau: Array, own: Any, classes: pd.Index) -> Array:
    places = class_positions(name, pd.Index(own), Labels(np.arange(len(classes)), classes))
    return np.where(places[:, None] >= 0, log_tau[places], -np.inf)


def _answers(name: str, model: Any, test: Any, classes: pd.Index) -> tuple[Array, Array]:
    if isinstance(model, Parameters | Mapping | TMixture):
        named = model if isinstance(model, TMixture) else read_parameters(paralist=model)
        log_tau = _in_classes(
            name, np.asarray(predict(model, test, "log_prob")).T, named.classes, classes
        )
        return bayes_codes(log_tau), log_tau
    if hasattr(model, "predict_proba"):
        with np.errstate(divide="ignore"):
            log_tau = np.log(np.asarray(model.predict_proba(test.copy()), dtype=float)).T
        log_tau = _in_classes(name, log_tau, getattr(model, "classes_", classes), classes)
        return bayes_codes(log_tau), log_tau
    if not hasattr(model, "predict"):
        raise ValueError(f"The method returned a {type(model).__name__}, which cannot predict.")
    what = f"The prediction of method {name!r}"
    given = read_labels(
        per_row(model.predict(test.copy()), pairing(np.empty(len(test))), what), what
    )
    return recoded(given, classes, what).codes, np.full((len(classes), len(test)), np.nan)
