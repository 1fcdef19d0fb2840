"""Predict every row by each classifier, from fits that did not see that row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmsslm._assessment.fixed_classifiers import FixedClassifier
from gmmsslm._assessment.held_out import CrossValidated, HeldOutScores, log_odds
from gmmsslm._assessment.tied_scores import has_ties, on_final_scale
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._inputs.arguments import int_if_whole
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import (
    FitLog,
    FoldPredictions,
    HeldOut,
    Method,
    cross_fit,
    predict_fold,
)
from gmmsslm._resampling.folds import FOLDS, read_folds
from gmmsslm._results.derived import Lazy
from gmmsslm._results.fitted import Fitted, model_columns
from gmmsslm._types import Folds
from gmmsslm._warnings import warn

# Each fold should hold at least this many rows of a class.
_MIN_ROWS_IN_FOLD = 4


class RefittedClassifier(NamedTuple):
    """A classifier that is fitted again without each fold."""

    name: str
    method: Method
    model: Lazy[Fitted]  # its fit to all rows
    was_trained: bool = False  # whether it is a scikit-learn model that came already trained


Classifier = RefittedClassifier | FixedClassifier


class Resampling(NamedTuple):
    """The arguments of `assess` that say how to cross-validate."""

    folds: Folds
    repeats: int
    seed: int
    n_jobs: int
    progress: bool


def hold_out(classifiers: list[Classifier], study: Study, resampling: Resampling) -> CrossValidated:
    """Cross-validate the classifiers that are not fixed, and the imputation's first model."""
    methods = [each.method for each in classifiers if isinstance(each, RefittedClassifier)]
    methods += _preliminary_classifier(methods, study)
    if not methods:
        return without_fitting(classifiers, study, resampling.seed)
    folds = _folds(resampling.folds, study.as_given(), resampling.repeats, resampling.seed)
    fitted = cross_fit(
        methods,
        folds,
        extra_scorer=_scores_given_status,
        n_jobs=resampling.n_jobs,
        progress=resampling.progress,
    )

    in_turn = iter(fitted)
    held_out = []
    scores = []
    for classifier in classifiers:
        if isinstance(classifier, FixedClassifier):
            held_out.append(_as_held_out(classifier, len(folds)))
            scores.append(_fixed_scores(classifier, held_out[-1], study))
        else:
            held_out.append(next(in_turn))
            scores.append(_refitted_scores(classifier, held_out[-1], study, folds))

    # The assessed classifier comes last, and serves for the rows that the others cannot predict.
    sources = [fitted[i] for i, method in enumerate(methods) if method.recipe.is_imputation_model]
    sources.append(held_out[0])
    assessed = classifiers[0]
    return CrossValidated(
        study=study,
        recipe=assessed.method.recipe if isinstance(assessed, RefittedClassifier) else None,
        classifiers=scores,
        preliminary=_preliminary_probabilities(sources, study),
        fit_log=held_out[0].fit_log,
        seed=resampling.seed,
    )


def without_fitting(classifiers: list[Classifier], study: Study, seed: int) -> CrossValidated:
    """Collect the predictions of fixed classifiers. The imputation starts from the first."""
    fixed = [each for each in classifiers if isinstance(each, FixedClassifier)]
    held_out = [_as_held_out(classifier, repeats=1) for classifier in fixed]
    scores = [
        _fixed_scores(classifier, predictions, study)
        for classifier, predictions in zip(fixed, held_out, strict=True)
    ]
    assessed = held_out[0]
    return CrossValidated(
        study=study,
        recipe=None,
        classifiers=scores,
        preliminary=_preliminary_probabilities([assessed], study),
        fit_log=assessed.fit_log,
        seed=seed,
    )


def _as_held_out(classifier: FixedClassifier, repeats: int) -> HeldOut:
    """Give a fixed classifier the same predictions in every repeat, and under both rules."""
    predictions = classifier.predictions._replace(extra_scores=classifier.predictions.scores)
    repeated = [np.stack([values] * repeats, axis=-2) for values in predictions]
    return HeldOut(FoldPredictions(*repeated), FitLog.total([]))


def _fixed_scores(classifier: FixedClassifier, held_out: HeldOut, study: Study) -> HeldOutScores:
    """Arrange a fixed classifier's predictions, which `_as_held_out` has repeated."""
    scores = _under_both_rules(classifier.name, held_out, study)
    return scores._replace(
        is_fixed=True, is_score=classifier.is_score, own_decision=classifier.own_decision
    )


def _refitted_scores(
    classifier: RefittedClassifier, held_out: HeldOut, study: Study, folds: Array
) -> HeldOutScores:
    """Report what went wrong in a classifier's fits, and arrange its held-out predictions."""
    fit_log = held_out.fit_log
    if len(fit_log.failures) == fit_log.fits:
        raise fit_log.failures[0]
    fit_log.report(classifier.name, "folds, whose rows count as errors")
    scores = _under_both_rules(classifier.name, held_out, study)
    scores = _with_ties_resolved(scores, classifier.method, classifier.model, folds)
    return scores._replace(was_trained=classifier.was_trained)


def _folds(folds: Folds, study: Study, repeats: int, seed: int) -> Array:
    """Return each row's fold (repeats, n), with few enough folds that each holds every class.

    Very small folds bias the AUC. If a fold holds one row, that row's class is rarer in the
    training set than it is for the other rows, and so the row is ranked too low.
    """
    class_sizes = np.sort(np.bincount(study.labels.leading + 1, minlength=3)[1:])
    max_folds = max(FOLDS, int(class_sizes[-2]) // _MIN_ROWS_IN_FOLD)
    folds = int_if_whole(folds)
    if isinstance(folds, int | np.integer) and max_folds < folds <= study.n:
        warn(
            f"There are {max_folds} folds and not {folds}. If a fold has few rows of a class, "
            "their ranks reflect which rows left the training set, and the AUC is too low."
        )
        folds = max_folds
    return read_folds(folds, study, repeats, seed)


def _preliminary_classifier(methods: list[Method], study: Study) -> list[Method]:
    """Return `autofit`, unless it is not needed, is among the methods, or cannot read the data."""
    study = study.without_covariates()
    is_fully_labelled = (study.labels.as_given().codes >= 0).all()
    if is_fully_labelled or any(method.recipe.is_imputation_model for method in methods):
        return []
    try:
        Stack().check(study)
    except ValueError:
        return []
    return [Method(Stack(), study)]


def _scores_given_status(model: Fitted, rows: Study) -> Array:
    """Score held-out rows as if they had no label: given that fact, or given their votes."""
    without_labels = replace(rows, labels=rows.labels.withheld())
    return model.scores(model_columns(model, rows), without_labels)


def _under_both_rules(name: str, held_out: HeldOut, study: Study) -> HeldOutScores:
    """Arrange a classifier's held-out predictions by the two rules of `HeldOutScores`."""
    predictions = held_out.predictions
    log_tau = held_out.log_tau  # (g, repeats, n)
    is_ranked = ~np.isnan(predictions.ranking)
    if is_ranked.any():
        # A search may choose a model with probabilities in some folds, but not in others.
        with np.errstate(invalid="ignore"):
            ranking = np.where(is_ranked, predictions.ranking, log_odds(log_tau))
        no_probabilities = np.full((2, *log_tau.shape), np.nan)
        return HeldOutScores(name, no_probabilities, np.array([predictions.codes] * 2), ranking)

    # `_scores_given_status` gave the extra scores.
    _, _, log_tau_given_status = posterior(predictions.extra_scores)
    # Where the status changes nothing, the classifier's own prediction stands.
    has_changed = np.abs(np.exp(log_tau_given_status) - np.exp(log_tau)).max(axis=0) > 1e-12
    codes = predictions.codes
    codes_given_status = np.where(has_changed, log_tau_given_status.argmax(axis=0), codes)

    uses_status = _rows_that_use_status(study)
    return HeldOutScores(
        name,
        log_tau=np.array([np.where(rows, log_tau_given_status, log_tau) for rows in uses_status]),
        codes=np.array([np.where(rows, codes_given_status, codes) for rows in uses_status]),
    )


def _rows_that_use_status(study: Study) -> list[Array]:
    """For each rule, return the rows (n,) whose votes count, or whose missing label does."""
    return [np.zeros(study.n, dtype=bool), study.labels.as_given().codes < 0]


def _with_ties_resolved(
    scores: HeldOutScores, method: Method, model: Lazy[Fitted], folds: Array
) -> HeldOutScores:
    """If many rows tie, add the probabilities under which a threshold treats them alike."""
    tau = np.exp(scores.log_tau)
    if not has_ties(tau[0], folds):
        return scores
    recipe, study = method
    final = predict_fold(model.get(lambda: recipe.fit(study)), study, _scores_given_status)
    tied_tau = np.empty_like(tau)
    for rule, uses_status in enumerate(_rows_that_use_status(study)):
        _, final_tau, _ = posterior(np.where(uses_status, final.extra_scores, final.scores))
        tied_tau[rule] = on_final_scale(tau[rule], final_tau, folds)
    return scores._replace(tied_tau=tied_tau)


def _preliminary_probabilities(sources: list[HeldOut], study: Study) -> Array:
    """Return the imputation's p (g, n): for each row, from the first source that predicts it."""
    is_labelled = study.labels.as_given().codes >= 0
    probabilities = np.full((study.g, study.n), 1 / study.g)
    for predictions, _ in reversed(sources):
        scores = np.where(is_labelled, predictions.scores, predictions.extra_scores)
        _, tau, _ = posterior(scores)
        tau = tau.mean(axis=1)  # over the repeats
        probabilities = np.where(np.isnan(tau), probabilities, tau)
    return probabilities
