"""The loop over cross-validation folds, which every function that cross-validates shares.

For each fold, `cross_fit` fits each method to the rows outside the fold, and predicts the rows in
it. The callers turn these held-out predictions into error rates, scores or stacking weights.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.replicates import replicates_per_block
from gmmsslm._resampling.runner import in_blocks, run
from gmmsslm._results.fitted import Fitted, missing_probabilities, model_columns
from gmmsslm._results.recipe import Attempt, Recipe, attempt_fit, fit_many, require_readable
from gmmsslm._warnings import ConvergenceWarning, FitError, Notice, collecting, warn

# A function of a fold's model and its held-out rows. It returns further scores on the log scale,
# (g, n), such as the class scores given the rows' votes.
ExtraScorer = Callable[[Fitted, Study], Array]
# A function of the mask (n,) of a fold. It returns new features for the training rows and for the
# held-out rows, or the error that prevented them.
Reduce = Callable[[Array], tuple[Features, Features] | ValueError]


class Method(NamedTuple):
    """A recipe, with the study that it is fitted to.

    Methods that are compared have the same rows, but they may see different columns or labels.
    """

    recipe: Recipe
    study: Study


class FoldPredictions(NamedTuple):
    """The predictions of one model for n rows, in the order of the study's classes.

    A quantity that the model does not give is NaN. A class that was absent from its training rows
    has the score −inf and the probability 0.
    """

    # The code of the predicted class, (n,). It is −1 if the fit failed, and so is never correct.
    codes: Array
    # The class scores, given the features alone, (g, n).
    scores: Array
    # The same scores, if they are the log joint densities log π_k f_k(y), (g, n).
    log_joint: Array
    # For a model without probabilities, the ranking scores of `Abilities.ranking`, (g, n).
    ranking: Array
    # The model's class proportions π, repeated for each row, (g, n).
    proportions: Array
    # P(the label is missing | row, class), (g, n).
    missing_probabilities: Array
    # The result of the caller's `ExtraScorer`, (g, n).
    extra_scores: Array


class FitLog(NamedTuple):
    """How many fits were tried, and what went wrong in them."""

    fits: int
    failures: list[ValueError]
    unconverged: int
    notices: list[Notice]  # the warnings other than those about convergence

    @classmethod
    def of(cls, attempt: Attempt) -> "FitLog":
        """Return the log of a single fit."""
        notices = []
        has_convergence_warning = False
        for message, category in attempt.notices:
            if category is ConvergenceWarning:
                has_convergence_warning = True
            else:
                notices.append((message, category))

        is_unconverged = False
        if attempt.model is not None:
            is_unconverged = has_convergence_warning or not attempt.model.has_converged
        failures = [] if attempt.failure is None else [attempt.failure]
        return cls(fits=1, failures=failures, unconverged=int(is_unconverged), notices=notices)

    @classmethod
    def total(cls, logs: Iterable["FitLog"]) -> "FitLog":
        """Combine several logs into one."""
        fits = 0
        failures = []
        unconverged = 0
        notices = []
        for log in logs:
            fits += log.fits
            failures.extend(log.failures)
            unconverged += log.unconverged
            notices.extend(log.notices)
        return cls(fits, failures, unconverged, notices)

    def report(self, name: str, outcome: str) -> None:
        """Give each distinct warning once, and warn if the method ``name`` ever failed.

        ``outcome`` completes the sentence "The method failed in 2 of 5 …". If every fit failed, and
        none with a `FitError`, the cause is taken to be a mistake in the call, and is raised.
        """
        has_fit_error = any(isinstance(failure, FitError) for failure in self.failures)
        if len(self.failures) == self.fits and not has_fit_error:
            raise self.failures[0]
        for message, category in dict.fromkeys(self.notices):
            warn(message, category)
        if self.failures:
            warn(
                f"The method {name!r} failed in {len(self.failures)} of {self.fits} {outcome}. The "
                f"first failure had this cause in its training rows: {self.failures[0]}",
                ConvergenceWarning,
            )


class HeldOut(NamedTuple):
    """One method's held-out predictions for all rows, and the log of its fits.

    Each array of predictions has an axis of repeats before the rows, so that it is (repeats, n) or
    (g, repeats, n).
    """

    predictions: FoldPredictions
    fit_log: FitLog

    @property
    def log_tau(self) -> Array:
        """The log posterior probabilities of the classes, (g, repeats, n)."""
        _, _, log_tau = posterior(self.predictions.scores)
        return log_tau


class _Fold(NamedTuple):
    """One fold of one repeat."""

    repeat: int
    number: int

    def mask(self, folds: Array) -> Array:
        """Mark the rows that it holds out, (n,), given each row's fold, (repeats, n)."""
        return np.asarray(folds[self.repeat] == self.number)


class _FoldResult(NamedTuple):
    """One method's predictions for the rows of one fold."""

    method_index: int
    fold: _Fold
    predictions: FoldPredictions
    fit_log: FitLog


def cross_fit(
    methods: Sequence[Method],
    folds: Array,
    *,
    extra_scorer: ExtraScorer | None = None,
    reduce: Reduce | None = None,
    n_jobs: int = 1,
    progress: bool = False,
) -> list[HeldOut]:
    """Predict every row from fits that did not see it, and return one result for each method.

    ``folds`` holds each row's fold in each repeat, (repeats, n). The methods' studies must have the
    same rows and classes. With ``reduce``, the features are computed anew in each fold.
    """
    every_fold = []
    for repeat, fold_of_row in enumerate(folds):
        for number in np.unique(fold_of_row):
            every_fold.append(_Fold(repeat, number))

    if reduce is None:
        # A job fits one method to a block of folds, so that a recipe can fit them side by side.
        block_jobs = []
        for method_index, method in enumerate(methods):
            size = replicates_per_block(method.study.n) if method.recipe.batches else 1
            for block in in_blocks(every_fold, size):
                block_jobs.append((method_index, method, folds, block, extra_scorer))
        finished_jobs = run(_fit_block, block_jobs, n_jobs, progress)
    else:
        # A job fits all methods to one fold, so that they share that fold's reduction.
        fold_jobs = [(methods, folds, fold, reduce, extra_scorer) for fold in every_fold]
        finished_jobs = run(_fit_reduced_fold, fold_jobs, n_jobs, progress)

    return _assemble(finished_jobs, methods, folds)


def _assemble(
    finished_jobs: Iterable[list[_FoldResult]], methods: Sequence[Method], folds: Array
) -> list[HeldOut]:
    """Copy each fold's predictions into arrays for all rows, as soon as its job has finished."""
    g = methods[0].study.g
    predictions = [_empty_predictions(g, folds.shape) for _ in methods]
    fit_logs: list[list[FitLog]] = [[] for _ in methods]

    for results in finished_jobs:
        for result in results:
            is_held_out = result.fold.mask(folds)
            destination = predictions[result.method_index]
            for all_rows, fold_rows in zip(destination, result.predictions, strict=True):
                all_rows[..., result.fold.repeat, is_held_out] = fold_rows
            fit_logs[result.method_index].append(result.fit_log)

    return [HeldOut(predictions[i], FitLog.total(fit_logs[i])) for i in range(len(methods))]


def _fit_block(
    method_index: int,
    method: Method,
    folds: Array,
    block: Sequence[_Fold],
    extra_scorer: ExtraScorer | None,
) -> list[_FoldResult]:
    """Fit one method without each of S folds, and predict the rows of each."""
    recipe, study = method
    is_held_out = np.array([fold.mask(folds) for fold in block])  # (S, n)
    training_counts = study.counts * ~is_held_out
    attempts = fit_many(recipe, study, training_counts)

    results = []
    for fold, attempt, mask in zip(block, attempts, is_held_out, strict=True):
        predictions = predict_fold(attempt.model, study.take(mask), extra_scorer)
        results.append(_FoldResult(method_index, fold, predictions, FitLog.of(attempt)))
    return results


def _fit_reduced_fold(
    methods: Sequence[Method],
    folds: Array,
    fold: _Fold,
    reduce: Reduce,
    extra_scorer: ExtraScorer | None,
) -> list[_FoldResult]:
    """Compute one fold's features, then fit every method to them and predict the held-out rows."""
    is_held_out = fold.mask(folds)
    with collecting() as reduction_notices:
        reduced = reduce(is_held_out)

    results = []
    for method_index, (recipe, study) in enumerate(methods):
        training = study.take(~is_held_out)
        test = study.take(is_held_out)
        if not isinstance(reduced, ValueError):
            training_features, test_features = reduced
            training = replace(training, features=training_features)
            test = replace(test, features=test_features)
            require_readable(recipe, training)
            attempt = attempt_fit(recipe, training)
        elif recipe.reads == "nothing":
            # A method that ignores the features does not need the reduction that failed.
            attempt = attempt_fit(recipe, training)
        else:
            attempt = Attempt(model=None, failure=reduced)
        attempt = attempt._replace(notices=(*reduction_notices, *attempt.notices))
        predictions = predict_fold(attempt.model, test, extra_scorer)
        results.append(_FoldResult(method_index, fold, predictions, FitLog.of(attempt)))
    return results


def _empty_predictions(g: int, shape: tuple[int, ...]) -> FoldPredictions:
    """Return the predictions of a failed fit: the class −1, and NaN for everything else."""
    codes = np.full(shape, -1)
    n_arrays_by_class = len(FoldPredictions._fields) - 1
    arrays_by_class = np.full((n_arrays_by_class, g, *shape), np.nan)
    return FoldPredictions(codes, *arrays_by_class)


def predict_fold(
    model: Fitted | None, study: Study, extra_scorer: ExtraScorer | None = None
) -> FoldPredictions:
    """Predict rows that have the same columns as the model's training study.

    The model is None if its fit failed. It may lack some of the study's classes.
    """
    predictions = _empty_predictions(study.g, (study.n,))
    if model is None:
        return predictions

    study_classes = study.labels.classes.tolist()
    study_codes = np.array([study_classes.index(name) for name in model.classes.tolist()])

    def fill(destination: Array, values: Array, for_absent_class: float) -> None:
        """Copy values from the order of the model's classes into that of the study's."""
        destination[:] = for_absent_class
        destination[study_codes] = values

    features = model_columns(model, study)
    scores = model.scores(features)
    model_codes = model.classify(features, scores)
    predictions.codes[:] = np.where(model_codes < 0, -1, study_codes[model_codes])

    fill(predictions.scores, scores, for_absent_class=-np.inf)
    abilities = model.abilities
    if abilities.has_density:
        fill(predictions.log_joint, scores, for_absent_class=-np.inf)
    if abilities.ranking is not None:
        fill(predictions.ranking, abilities.ranking(features), for_absent_class=-np.inf)
    fill(predictions.proportions, model.proportions[:, None], for_absent_class=0)
    q = missing_probabilities(model, scores, study.covariates.terms)
    if q is not None:
        fill(predictions.missing_probabilities, q, for_absent_class=0)
    if extra_scorer is not None:
        fill(predictions.extra_scores, extra_scorer(model, study), for_absent_class=-np.inf)
    return predictions
