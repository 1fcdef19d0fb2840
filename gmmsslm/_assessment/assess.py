"""``assess``: hold every row out in turn, and gather what the classifiers make of it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.assessment import Assessment, assessment_of
from gmmsslm._assessment.audit import read_audit
from gmmsslm._assessment.decisions import read_decision_target
from gmmsslm._assessment.metric_table import CrossValidated, HeldOutScores
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._estimators.methods import (
    difference,
    methods_of_results,
    read_comparison,
    refuse_beside_results,
)
from gmmsslm._inputs.arguments import seed_of
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import split_columns
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, read_folds
from gmmsslm._results.derived import Lazy
from gmmsslm._results.fitted import Fitted, model_columns
from gmmsslm._types import Seed
from gmmsslm._warnings import warn

_SHARPER = 1.2  # an average of models is less sure than the truth: a power on its probabilities
_FEWEST_IN_FOLD = 4  # rows of a class


def assess(
    dat: Any,
    zm: Any = None,
    *,
    method: Any = "full",
    audit: Any = None,
    against: Any = None,
    costs: Any = None,
    threshold: Any = None,
    sensitivity: Any = None,
    specificity: Any = None,
    ppv: Any = None,
    npv: Any = None,
    folds: Any = FOLDS,
    repeats: int = 1,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Any,
) -> Assessment:
    """Estimate how well a classifier does on all rows, although only easy ones may be labelled.

    Each row is held out in turn, and answered as `predict` would. The true classes that are not
    known are drawn many times: from an imputation model (`autofit`) and the labels, as corrected
    by the audit. Every figure is computed on each draw. With no audit there are only ranges.

    Parameters
    ----------
    dat, zm
        A fitted model alone; or features and labels, as in `study`; or a study alone.
    method : optional
        Unless ``dat`` is a model: any method of `cross_validate` but "com".
    audit : Series, optional
        The true classes of a random sample of rows or of whole groups, as `choose_rows` draws, on
        that part of the index. Unless it has labelled rows too, their labels are taken as right.
    against : a fitted model or a method, optional
        A second classifier. Each figure's difference from it is given, with an interval.
    costs : g×g matrix, optional
        As in `predict`.
    threshold : float, or {class: float}, optional
        The answer is this class wherever its probability is at least so much. With two classes a
        number alone is for the second.
    sensitivity, specificity, ppv, npv : float, or {class: float}, optional
        A target for one of these, for which the threshold is found.
    folds, repeats, n_jobs, progress, **options
        As in `cross_validate`.
    rng : seed or Generator, optional
        Draws other folds and truths than the default ones.

    Returns
    -------
    Assessment

    See Also
    --------
    choose_rows, update, cross_validate, plot_roc

    Notes
    -----
    An interval covers which rows (or groups) were sampled and audited, but not how the fit would
    change. Late labels are cross-fitted, so one audit may both mend `autofit` and assess it.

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
    """
    if isinstance(audit, str) and isinstance(dat, pd.DataFrame):
        dat, (audit,) = split_columns(as_table(dat, "dat"), audit=audit)
    if isinstance(dat, Fitted):
        refuse_beside_results(zm=zm, method=None if method == "full" else method, **options)
        named = methods_of_results(dat, "assess")
    else:
        named = read_comparison(dat, zm, [method], options)
    pairs = list(named.items())
    study = pairs[0][1].study
    pairs += [] if against is None else [_second_method(against, study)]
    methods = [own for _, own in pairs]
    for recipe, own in methods:
        if recipe.needs_true_classes:
            raise ValueError("The method 'com' needs every row's true class. Use cross_validate.")
        recipe.check(own)
    require_two_classes(study)
    found = read_audit(audit, study)
    targets = {"sensitivity": sensitivity, "specificity": specificity, "ppv": ppv, "npv": npv}
    aim = read_decision_target(study.labels.classes, costs=costs, threshold=threshold, **targets)

    seed = 0 if rng is None else seed_of(rng)
    assigned = _folds(folds, study.as_given(), repeats, seed)
    fitted = methods + _imputation_model(methods)
    held = cross_fit(fitted, assigned, measure=_with_record, n_jobs=n_jobs, progress=progress)
    scored = [_scored(name, own, study) for (name, _), own in zip(pairs, held, strict=False)]
    starts = [x for own, x in zip(fitted, held, strict=True) if own.recipe.is_imputation_model]
    case = CrossValidated(
        methods[0], scored, _imputed([*starts, held[0]], study), held[0].fit_log, seed
    )
    return assessment_of(case, found, aim, Lazy(dat if isinstance(dat, Fitted) else None))


def _second_method(against: Any, study: Study) -> tuple[str, Method]:
    if not isinstance(against, Fitted):
        return next(iter(read_comparison(study.without_covariates(), None, [against], {}).items()))
    ((name, second),) = methods_of_results(against, "against").items()
    if second.study.labels.classes.isin(study.labels.classes).all():  # late may have added one
        second = Method(second.recipe, second.study.with_classes(study.labels.classes))
    if cause := difference(second.study.as_given(), study.as_given()):
        raise ValueError(f"against was fitted to different {cause}. Fit both to one study.")
    return name, second


def _folds(folds: Any, study: Study, repeats: int, seed: int) -> Array:
    """Folds that hold every class alike.

    If each holds one row, that row's class is the rarer in its training set, and is ranked lower.
    """
    sizes = np.sort(np.bincount(study.labels.leading + 1, minlength=3)[1:])
    most = max(FOLDS, int(sizes[-2]) // _FEWEST_IN_FOLD)
    if isinstance(folds, int | np.integer) and most < folds <= study.n:
        warn(
            f"There are {most} folds and not {folds}: where a fold has few rows of a class, their "
            "ranks reflect which rows left the training set, and the AUC is too low."
        )
        folds = most
    return read_folds(folds, study, repeats, seed)


def _imputation_model(methods: list[Method]) -> list[Method]:
    """Unless it is not needed, or is among the methods, or cannot read these features."""
    study = methods[0].study.without_covariates()
    if (study.as_given().labels.codes >= 0).all() or any(
        x.recipe.is_imputation_model for x in methods
    ):
        return []
    try:
        Stack().check(study)
    except ValueError:
        return []
    return [Method(Stack(), study)]


def _with_record(model: Fitted, rows: Study) -> Array:
    """The scores of rows without a label: given that, or given their votes."""
    return model.scores(model_columns(model, rows), replace(rows, labels=rows.labels.withheld()))


def _scored(name: str, held: HeldOut, study: Study) -> HeldOutScores:
    """A row with a label or votes is answered by its features, and any other as `predict` does."""
    (predictions, fit_log), given = held, study.as_given()
    if len(fit_log.failures) == fit_log.fits:
        raise fit_log.failures[0]
    fit_log.report(name, "folds, whose rows count as errors")
    alone, with_record = held.log_tau, posterior(predictions.measured)[2]
    is_moved = np.abs(np.exp(with_record) - np.exp(alone)).max(0) > 1e-12
    moved = np.where(is_moved, with_record.argmax(0), predictions.answers)
    # The other rule is that for new rows; or with votes, the one that counts them.
    other = (given.labels.codes < 0) & (study.labels.votes is not None)
    return HeldOutScores(
        name,
        np.array([np.where(x, with_record, alone) for x in (given.labels.unlabelled, other)]),
        np.array(
            [np.where(x, moved, predictions.answers) for x in (given.labels.unlabelled, other)]
        ),
    )


def _imputed(models: list[HeldOut], study: Study) -> Array:
    """The probabilities (g, n) of the first of the models that has some for the row."""
    labelled, imputed = study.as_given().labels.codes >= 0, np.full((study.g, study.n), 1 / study.g)
    power = _SHARPER if study.labels.votes is None else 1
    for predictions, _ in reversed(models):
        tau = posterior(np.where(labelled, predictions.scores, power * predictions.measured))[
            1
        ].mean(1)
        imputed = np.where(np.isnan(tau), imputed, tau)
    return imputed
