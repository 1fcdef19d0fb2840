"""``assess``: hold out every row in turn, and collect the classifiers' predictions for it.

The equations of what follows are in ``_inference/imputation_model.py`` (the imputation of the true
classes), ``metrics.py`` (the metrics) and ``totals.py`` (their intervals).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from gmmsslm._assessment.assessment import Assessment, assessment_of
from gmmsslm._assessment.audit import read_audit
from gmmsslm._assessment.decisions import read_decision_target
from gmmsslm._assessment.held_out import CrossValidated, HeldOutScores, log_odds
from gmmsslm._assessment.tied_scores import has_ties, on_final_scale
from gmmsslm._assessment.true_classes import Estimator
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._estimators.methods import (
    methods_of_results,
    read_comparison,
    refuse_beside_results,
    why_not_comparable,
)
from gmmsslm._estimators.named import MethodLike
from gmmsslm._inputs.arguments import choice, seed_of
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.reading import Data, StudyAndModelOptions
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import split_columns
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit, predict_fold
from gmmsslm._resampling.folds import FOLDS, read_folds
from gmmsslm._results.derived import Lazy
from gmmsslm._results.fitted import Fitted, model_columns
from gmmsslm._types import Folds, LabelColumn, Numbers, PartialLabels, Seed, Unpack
from gmmsslm._warnings import warn

# A number for the second of two classes, or a dict of one class and its number.
ForClass: TypeAlias = float | Mapping[Any, float]

# Each fold should hold at least this many rows of a class.
_MIN_ROWS_IN_FOLD = 4


def assess(
    dat: Fitted | Data,
    zm: LabelColumn | None = None,
    *,
    method: MethodLike = "full",
    audit: PartialLabels | None = None,
    against: MethodLike | None = None,
    estimator: Estimator = "imputation",
    costs: Numbers | None = None,
    threshold: ForClass | None = None,
    sensitivity: ForClass | None = None,
    specificity: ForClass | None = None,
    ppv: ForClass | None = None,
    npv: ForClass | None = None,
    folds: Folds = FOLDS,
    repeats: int = 1,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Unpack[StudyAndModelOptions],
) -> Assessment:
    """Estimate a classifier's accuracy on all rows, although only the easy ones may be labelled.

    Every row is held out in turn, and classified as `predict` would classify it. The true classes
    that are not known are then imputed many times, and each metric is computed on each imputation.
    The imputations start from `autofit`'s probabilities and the labels, and are corrected by the
    audit, a random sample of rows whose true class has been verified. With an audit of at least 10
    rows in each stratum that it covers, labelled or unlabelled, each metric has a 95% confidence
    interval. Otherwise it has only a plausible range.

    Parameters
    ----------
    dat : fitted model, DataFrame, array or Study
        The classifier to assess, which brings its own rows. Or the features, as in `study`, or a
        study.
    zm : labels or str, optional
        The labels, or the name of their column, if ``dat`` holds the features.
    method : str, dict, classifier or function, default "full"
        The classifier to assess, unless ``dat`` is one. It is any method of `cross_validate` except
        "com". One with a ``decision_function`` but no probabilities, such as ``SVC()``, has an AUC
        and an ROC curve, but no Brier score, calibration, threshold, costs or prediction sets.
    audit : DataFrame, Series, dict or str, optional
        The verified classes of a random sample of rows. Give a filled-in sheet of `audit_sheet`, or
        a Series indexed like ``dat`` for a simple random sample. For a sample that was drawn
        elsewhere, give a table with the columns ``verified``, ``probability`` and perhaps
        ``stratum``. A row that is blank, or holds a code of ``na_values``, is unresolved, and the
        limits allow for its being of any class. Unless the audit includes labelled rows, the labels
        are taken to be right.
    against : fitted model or method, optional
        A second classifier. Each metric's difference from it is reported, with an interval.
    estimator : {"imputation", "aipw"}, default "imputation"
        How the audit is extended to the other rows. "imputation" is Bayesian multiple imputation,
        which is the more accurate. "aipw" is the design-based estimator, augmented inverse
        probability weighting. It has no tuning constant, and needs a larger audit.
    costs : (g, g) matrix, optional
        The cost of each prediction (columns) for each true class (rows), as in `predict`.
    threshold : float or dict, optional
        Predict a class wherever its probability is at least this. Give ``{class: threshold}``, or
        with two classes a number, which is for the second class.
    sensitivity, specificity, ppv, npv : float or dict, optional
        A target for one of these metrics, given like ``threshold``. The threshold that meets it is
        found for you.
    folds : int, splitter or array, default 5
        The number of folds, a scikit-learn splitter, or each row's fold.
    repeats : int, default 1
        How many times to cross-validate, each time with new folds.
    rng : int or Generator, optional
        A seed for drawing other folds and imputations than the default ones.
    n_jobs : int, default 1
        The number of processes that share the fits.
    progress : bool, default False
        Whether to show a progress bar.
    **options
        The keywords of `study`, and the options of `gmmsslm` for the method, if ``dat`` holds the
        features.

    Returns
    -------
    Assessment
        The metrics. Print it, or pass it to `tidy`.

    See Also
    --------
    audit_sheet : Draw the rows to audit.
    audit_size : Plan how many rows to audit.
    update : Change the audit or the decision rule without refitting.
    cross_validate : Compare methods on the rows whose class is known.
    plot_roc : Draw the ROC curve of the result.

    Notes
    -----
    An interval allows for which rows or groups were sampled and audited. It does not allow for how
    the fit would change with other training rows. Recalibration is cross-validated, so one
    verification sample can both improve `autofit`, as ``late``, and evaluate it.

    References
    ----------
    Harel and Zhou (2006), Multiple imputation for correcting verification bias, Statistics in
    Medicine 25.

    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated
    receiver operating characteristic curves, Biometrics 44.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> fit = gm.gmmsslm(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> result = gm.assess(fit, audit=nodules.clust[gm.choose_rows(fit, 40)])
    >>> result.labelled_error < 0.1 < result.low
    True

    The fit misclassifies under 10% of the labelled nodules, but clearly more than 10% of all.
    """
    if isinstance(audit, str) and isinstance(dat, pd.DataFrame):
        dat, (audit,) = split_columns(as_table(dat, "dat"), audit=audit)
    if isinstance(dat, Fitted):
        refuse_beside_results(zm=zm, method=None if method == "full" else method, **options)
        name, assessed = methods_of_results(dat, "assess").popitem()
    else:
        name, assessed = read_comparison(dat, zm, [method], dict(options)).popitem()
    study = assessed.study
    classifiers = [(name, assessed)]
    if against is not None:
        classifiers.append(_comparator(against, study))
    for _, classifier in classifiers:
        _check_method(classifier)
    require_two_classes(study)

    choice("estimator", estimator, get_args(Estimator))
    verified = read_audit(audit, study)
    target = read_decision_target(
        study.labels.classes,
        costs=costs,
        threshold=threshold,
        sensitivity=sensitivity,
        specificity=specificity,
        ppv=ppv,
        npv=npv,
    )
    seed = 0 if rng is None else seed_of(rng)
    assigned = _folds(folds, study.as_given(), repeats, seed)
    held_out = _cross_validate(classifiers, assigned, seed, n_jobs, progress)

    models = [Lazy[Fitted](each if isinstance(each, Fitted) else None) for each in (dat, against)]
    scores = [
        _with_ties_resolved(held_out.classifiers[i], classifier, models[i], assigned)
        for i, (_, classifier) in enumerate(classifiers)
    ]
    return assessment_of(
        held_out._replace(classifiers=scores), verified, estimator, target, models[0]
    )


def _check_method(method: Method) -> None:
    """Refuse a method that cannot be assessed on its study."""
    if method.recipe.needs_true_classes:
        raise ValueError("The method 'com' needs every row's true class. Use cross_validate.")
    method.recipe.check(method.study)


def _comparator(against: MethodLike, study: Study) -> tuple[str, Method]:
    """Read the second classifier, which must be able to share the study's folds."""
    if not isinstance(against, Fitted):
        return read_comparison(study.without_covariates(), None, [against], {}).popitem()
    name, (recipe, its_study) = methods_of_results(against, "against").popitem()
    # Late classes may have added a class to the first classifier's study.
    if its_study.labels.classes.isin(study.labels.classes).all():
        its_study = its_study.with_classes(study.labels.classes)
    cause = why_not_comparable(its_study.as_given(), study.as_given())
    if cause:
        raise ValueError(f"against was fitted to different {cause}. Fit both to one study.")
    return name, Method(recipe, its_study)


def _folds(folds: Folds, study: Study, repeats: int, seed: int) -> Array:
    """Return each row's fold (repeats, n), with few enough folds that each holds every class.

    Very small folds bias the AUC. If a fold holds one row, that row's class is rarer in the
    training set than it is for the other rows, and so the row is ranked too low.
    """
    class_sizes = np.sort(np.bincount(study.labels.leading + 1, minlength=3)[1:])
    max_folds = max(FOLDS, int(class_sizes[-2]) // _MIN_ROWS_IN_FOLD)
    if isinstance(folds, int | np.integer) and max_folds < folds <= study.n:
        warn(
            f"There are {max_folds} folds and not {folds}. If a fold has few rows of a class, "
            "their ranks reflect which rows left the training set, and the AUC is too low."
        )
        folds = max_folds
    return read_folds(folds, study, repeats, seed)


def _cross_validate(
    classifiers: list[tuple[str, Method]], folds: Array, seed: int, n_jobs: int, progress: bool
) -> CrossValidated:
    """Cross-validate the classifiers, and the model from which the imputation starts."""
    methods = [method for _, method in classifiers]
    study = methods[0].study
    methods += _preliminary_classifier(methods)
    held_out = cross_fit(
        methods, folds, extra_scorer=_scores_given_status, n_jobs=n_jobs, progress=progress
    )
    scores = [
        _under_both_rules(name, held_out[i], study) for i, (name, _) in enumerate(classifiers)
    ]
    # The assessed classifier comes last, and serves for the rows that the others cannot predict.
    sources = [held_out[i] for i, method in enumerate(methods) if method.recipe.is_imputation_model]
    sources.append(held_out[0])
    return CrossValidated(
        method=methods[0],
        classifiers=scores,
        preliminary=_preliminary_probabilities(sources, study),
        fit_log=held_out[0].fit_log,
        seed=seed,
    )


def _preliminary_classifier(methods: list[Method]) -> list[Method]:
    """Return `autofit`, unless it is not needed, is among the methods, or cannot read the data."""
    study = methods[0].study.without_covariates()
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
    predictions, fit_log = held_out
    if len(fit_log.failures) == fit_log.fits:
        raise fit_log.failures[0]
    fit_log.report(name, "folds, whose rows count as errors")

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
    labels = study.labels.as_given()
    return [labels.unlabelled, (labels.codes < 0) & labels.has_votes]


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
