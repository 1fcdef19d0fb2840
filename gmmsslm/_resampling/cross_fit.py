"""The one loop over folds: fit every recipe without each fold's rows, then score those rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.replicates import replicates_per_block
from gmmsslm._resampling.runner import run
from gmmsslm._results.fitted import Fitted, missing_probabilities, model_columns
from gmmsslm._results.recipe import Attempt, Recipe, attempt_fit, fit_many, require_readable
from gmmsslm._warnings import ConvergenceWarning, FitError, Notice, collecting, warn

# From a fold's model and its held-out rows to logs by class (g, n), such as scores given votes.
Measure = Callable[[Fitted, Study], Array]
# From the mask of a fold to new features of the other rows and of its own, or to a failure.
Reduce = Callable[[Array], tuple[Features, Features] | ValueError]


class Method(NamedTuple):
    """A recipe, and its own view of the rows."""

    recipe: Recipe
    study: Study


class FoldPredictions(NamedTuple):
    """What one model makes of some rows. By class is (g, n), in the order of the study's classes.

    NaN stands for what the model does not give, and a class that it lacks has the score −inf.
    """

    answers: Array  # codes (n,); −1 where the fit failed, which is never right
    scores: Array  # by class, given the features alone
    densities: Array  # the same, if they are log π_k f_k(y)
    shares: Array  # by class, the model's π
    missing: Array  # by class, P(missing label | row, class)
    measured: Array  # by class, the caller's `Measure`


class FitLog(NamedTuple):
    fits: int
    failures: list[ValueError]
    unconverged: int
    notices: list[Notice]

    @classmethod
    def of(cls, attempt: Attempt) -> "FitLog":
        model, failure, notices = attempt
        others = [notice for notice in notices if notice[1] is not ConvergenceWarning]
        stopped = model is not None and (len(others) < len(notices) or not model.has_converged)
        return cls(1, [] if failure is None else [failure], int(stopped), others)

    @classmethod
    def total(cls, parts: Iterable["FitLog"]) -> "FitLog":
        fits, failures, unconverged, notices = zip(*parts, strict=True)
        return cls(sum(fits), [*chain(*failures)], sum(unconverged), [*chain(*notices)])

    def report(self, name: str, outcome: str) -> None:
        """Warn, once for each cause. An error in every fit that is no `FitError` is a mistake."""
        failures = self.failures
        if len(failures) == self.fits and not any(isinstance(x, FitError) for x in failures):
            raise failures[0]
        for notice in dict.fromkeys(self.notices):
            warn(*notice)
        if failures:
            warn(
                f"The method {name!r} failed in {len(failures)} of {self.fits} {outcome}. The "
                f"first cause, in its training rows: {failures[0]}",
                ConvergenceWarning,
            )


class HeldOut(NamedTuple):
    """One method's predictions, with an axis of repeats before the rows, and its log."""

    predictions: FoldPredictions
    fit_log: FitLog

    @property
    def log_tau(self) -> Array:
        """(g, repeats, n)."""
        return posterior(self.predictions.scores)[2]


def cross_fit(
    methods: Sequence[Method],
    folds: Array,
    *,
    measure: Measure | None = None,
    reduce: Reduce | None = None,
    n_jobs: int = 1,
    progress: bool = False,
) -> list[HeldOut]:
    """``folds`` is (repeats, n). The methods' studies have the same rows and classes."""
    repeats, n = folds.shape
    places = [(repeat, fold) for repeat, own in enumerate(folds) for fold in np.unique(own)]
    if reduce is None:
        jobs = [
            ([i], block)
            for i, method in enumerate(methods)
            for block in _blocks(places, replicates_per_block(n) if method.recipe.batches else 1)
        ]
    else:  # a fold's reduction serves all methods
        jobs = [(list(range(len(methods))), [place]) for place in places]
    tasks = [
        ([methods[i] for i in chosen], folds, block, measure, reduce) for chosen, block in jobs
    ]

    g = methods[0].study.g
    found = [_unknown(g, repeats, n) for _ in methods]
    fit_logs: list[list[FitLog]] = [[] for _ in methods]
    for (chosen, block), results in zip(
        jobs, run(_fit_block, tasks, n_jobs, progress), strict=True
    ):
        for (i, (repeat, fold)), (predictions, fit_log) in zip(
            product(chosen, block), results, strict=True
        ):
            for whole, part in zip(found[i], predictions, strict=True):
                whole[..., repeat, folds[repeat] == fold] = part
            fit_logs[i].append(fit_log)
    return [HeldOut(x, FitLog.total(own)) for x, own in zip(found, fit_logs, strict=True)]


def _blocks(places: list[Any], size: int) -> list[list[Any]]:
    return [places[first : first + size] for first in range(0, len(places), size)]


def _fit_block(
    methods: list[Method],
    folds: Array,
    places: list[tuple[int, int]],
    measure: Measure | None,
    reduce: Reduce | None,
) -> list[tuple[FoldPredictions, FitLog]]:
    """For each method in turn, each of these folds."""
    held_out = np.array([folds[repeat] == fold for repeat, fold in places])  # (S, n)
    if reduce is not None:
        return list(_fit_reduced(methods, held_out[0], reduce, measure))
    return [
        (predict_fold(attempt.model, study.take(rows), measure), FitLog.of(attempt))
        for recipe, study in methods
        for attempt, rows in zip(
            fit_many(recipe, study, study.counts * ~held_out), held_out, strict=True
        )
    ]


def _fit_reduced(
    methods: list[Method], rows: Array, reduce: Reduce, measure: Measure | None
) -> Iterator[tuple[FoldPredictions, FitLog]]:
    with collecting() as notices:
        reduced = reduce(rows)
    for recipe, study in methods:
        train, test = study.take(~rows), study.take(rows)
        if isinstance(reduced, ValueError):
            attempt = (
                attempt_fit(recipe, train) if recipe.reads == "nothing" else Attempt(None, reduced)
            )
        else:
            train, test = replace(train, features=reduced[0]), replace(test, features=reduced[1])
            require_readable(recipe, train)
            attempt = attempt_fit(recipe, train)
        attempt = attempt._replace(notices=(*notices, *attempt.notices))
        yield predict_fold(attempt.model, test, measure), FitLog.of(attempt)


def _unknown(g: int, *shape: int) -> FoldPredictions:
    return FoldPredictions(
        np.full(shape, -1), *np.full((len(FoldPredictions._fields) - 1, g, *shape), np.nan)
    )


def predict_fold(
    model: Fitted | None, rows: Study, measure: Measure | None = None
) -> FoldPredictions:
    """Score some rows of the study that a model was fitted to."""
    found = _unknown(rows.g, rows.n)
    if model is None:
        return found
    features, known = model_columns(model, rows), rows.labels.classes.tolist()
    places = np.array([known.index(name) for name in model.classes.tolist()])
    scores = model.scores(features)
    answers = model.classify(features, scores)
    found.answers[:] = np.where(answers < 0, -1, places[answers])
    parts = [
        (found.scores, scores, -np.inf),
        (found.densities, scores if model.abilities.has_density else None, -np.inf),
        (found.shares, model.proportions[:, None], 0),
        (found.missing, missing_probabilities(model, scores, rows.covariates.terms), 0),
        (found.measured, measure and measure(model, rows), -np.inf),
    ]
    for whole, part, for_lacking in parts:
        if part is not None:
            whole[:] = for_lacking
            whole[places] = part
    return found
