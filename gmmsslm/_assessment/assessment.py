"""``assess``: how wrong a classifier is on all rows, the unlabelled ones too."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.error_estimates import DOUBT, audited_error, judged_error
from gmmsslm._assessment.judge import judgement
from gmmsslm._assessment.roc import Area, area, calibration_table
from gmmsslm._core.arrays import Array
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.fit_checks import require_every_class
from gmmsslm._estimators.methods import (
    methods_of_results,
    read_comparison,
    refuse_beside_results,
)
from gmmsslm._estimators.named import by_name
from gmmsslm._inputs.arguments import Seed, listing
from gmmsslm._inputs.features import Features, as_table
from gmmsslm._inputs.labels import Labels, read_labels, recoded
from gmmsslm._inputs.reading import on_some_rows
from gmmsslm._inputs.tables import split_columns
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, read_folds
from gmmsslm._results.fitted import Fitted
from gmmsslm._warnings import warn


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Record):
    """The result of `assess`. Print it to see what each number assumes.

    Attributes
    ----------
    error
        The estimated error rate on all rows.
    low, high
        With an audit, a 95% interval. Without one, a plausible range.
    labelled_error
        The error rate on the labelled rows, which is optimistic if they are the easy ones.
    probabilities
        Every row's held-out class probabilities, averaged over the repeats.
    by_class
        Each class's ``share``, ``sensitivity``, ``specificity``, ``ppv`` and ``npv``.
    auc, auc_se, auc_low, auc_high
        The area under the ROC curve of the second class, or with more classes the mean of each
        against the rest; DeLong's standard error; and a 95% interval.
    calibration
        Predicted against observed shares, in bins of the rows whose class is known.
    n, n_unlabelled, n_audited
        Numbers of rows.
    fits, failed, unconverged
        Numbers of folds. A failed fold's rows count as errors.
    """

    error: float
    low: float
    high: float
    labelled_error: float
    probabilities: Any
    by_class: pd.DataFrame
    auc: float
    auc_se: float
    auc_low: float
    auc_high: float
    calibration: pd.DataFrame
    n: int
    n_unlabelled: int
    n_audited: int
    fits: int
    failed: int
    unconverged: int
    _method: str
    _log_odds: Array  # (g, n)
    _shares: Array  # of each row in each class (g, n)
    _units: Array
    _auc_remark: str

    def _lines(self) -> tuple[list[str], list[str]]:
        span, labelled = f"{self.low:.1%} to {self.high:.1%}", self.n - self.n_unlabelled
        above = [f"Held-out error of {self._method} on {self.n} rows: {self.error:.1%}"]
        if not self.n_unlabelled:
            above.append(f"95% interval {span}. Every row is labelled.")
        elif self.n_audited:
            above.append(
                f"95% interval {span}. It holds whether or not any model is right, if the "
                f"{self.n_audited} audited rows are a random sample of the {self.n_unlabelled} "
                "unlabelled ones."
            )
        else:
            above.append(
                f"Plausible range {span}. This is no confidence interval: the {self.n_unlabelled} "
                "unlabelled rows are judged by autofit's probabilities, whose odds of an error are "
                f"taken to be right within a factor of {DOUBT:g}. For an interval, audit some "
                "of them."
            )
        if self.n_unlabelled:
            above.append(
                f"On the {labelled} labelled rows alone: {self.labelled_error:.1%}, which is "
                "optimistic if they are the easy ones."
            )
        interval = self._auc_remark and f"no standard error or interval, since {self._auc_remark}"
        below = [
            f"AUC {self.auc:.3f} "
            f"({interval or f'95% interval {self.auc_low:.3f} to {self.auc_high:.3f}'}).",
            f"The table and the AUC rest on {rows_used(self)}. All numbers take the given "
            "labels as right.",
        ]
        if self.failed or self.unconverged:
            below.append(
                f"Of {self.fits} fits, {self.failed} failed and {self.unconverged} did not "
                "converge."
            )
        if self.failed:
            below.append("A failed fit's rows count as errors, and are left out of the AUC.")
        return above, below

    def _tidy(self) -> pd.DataFrame:
        lines = {
            "error": (self.error, self.low, self.high),
            "labelled_error": (self.labelled_error, np.nan, np.nan),
            "auc": (self.auc, self.auc_low, self.auc_high),
        }
        table = pd.DataFrame(lines, ["estimate", "low", "high"]).T
        return table.rename_axis("term").reset_index()

    def __repr__(self) -> str:
        above, below = self._lines()
        return as_text(above, self.by_class.to_string(float_format="{:.3f}".format), below)

    def _repr_html_(self) -> str:
        above, below = self._lines()
        return as_html(above, self.by_class, below)


def rows_used(result: Assessment, judged_too: bool = True) -> str:
    kinds = {"labelled": result.n - result.n_unlabelled, "audited": result.n_audited}
    kinds["judged"] = (result.n_unlabelled - result.n_audited) * judged_too
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count) + " rows"


def assess(
    dat: Any,
    zm: Any = None,
    *,
    method: Any = "full",
    audit: Any = None,
    folds: Any = FOLDS,
    repeats: int = 1,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Any,
) -> Assessment:
    """Estimate a classifier's error on all rows, although only the easy ones may be labelled.

    Each row is held out in turn. A labelled one is scored by its label. An unlabelled one is scored
    by `autofit`'s held-out probability that the answer is wrong, since a wrong model would flatter
    itself.

    Parameters
    ----------
    dat, zm, folds, repeats, n_jobs, progress, **options
        As in `cross_validate`. A result alone is fitted again as it was made.
    method : a name or a function
        Any method of `cross_validate` but "com". A function's result gives probabilities if it is a
        fit or has ``predict_proba``.
    audit : Series, optional
        The true classes of a random sample of the unlabelled rows, as `choose_rows` draws, on that
        part of the index. They correct the judge, and never reach a fit.
    rng : seed or Generator, optional
        Draws other folds than the default ones.

    Returns
    -------
    Assessment
        `plot_roc` and `plot_calibration` draw it.

    Notes
    -----
    Wrong labels count as right, so where they are common the error is far higher than this says.
    The interval covers which rows were sampled and audited, but not how the fit would change.

    References
    ----------
    Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023), Prediction-powered inference, Science
    382.

    DeLong, DeLong and Clarke-Pearson (1988), Comparing the areas under two or more correlated
    receiver operating characteristic curves, Biometrics 44.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> result = gm.assess(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> result.labelled_error < 0.1 < result.low
    True
    """
    if isinstance(audit, str):
        dat, (audit,) = split_columns(as_table(dat, "dat"), audit=audit)
    if isinstance(dat, Fitted):
        refuse_beside_results(zm=zm, method=None if method == "full" else method, **options)
        methods = methods_of_results(by_name(dat, "dat", {}), "assess")
    else:
        methods = read_comparison(dat, zm, [method], options)
    ((name, tested),) = methods.items()
    if getattr(tested.recipe, "sees_truth", False):
        raise ValueError("The method 'com' needs every row's true class. Use cross_validate.")
    study = tested.study
    tested.recipe.check(study)
    require_every_class(study, "Label rows of two or more.")
    if refused := [part for part in study.parts if "weights" in part or part == "votes"]:
        raise ValueError(f"assess does not take {listing(refused, show=str)}. Use cross_validate.")
    labels, rows = study.labels, study.features
    unlabelled, known = (
        labels.codes < 0,
        _with_audit(labels, audit, rows, study.sources.get("na_values")),
    )
    units = independent_units(study)
    units = np.arange(study.n) if units is None else units

    assigned = read_folds(folds, study, repeats, 0 if rng is None else rng)
    repeats, judges = len(assigned), []
    if unlabelled.any() and tested.recipe != Stack():
        judges = [Method(Stack(), study.without_covariates())]
        judges[0].recipe.check(judges[0].study)
    held = cross_fit(
        [tested, *judges], assigned, measure=judgement, n_jobs=n_jobs, progress=progress
    )
    verdicts, trouble = held[0]
    if len(trouble.failures) == trouble.fits:
        raise trouble.failures[0]
    trouble.report(name, "folds, whose rows count as errors")
    if judges and held[-1].trouble.failures and not trouble.failures:
        warn(
            "A fold has no judge, so its unlabelled rows count as guesses. In its training rows: "
            f"{held[-1].trouble.failures[0]}"
        )

    classes = np.arange(len(labels.classes))[:, None]
    answered = verdicts.answers == classes[..., None]  # (g, repeats, n)
    judge, truth = (
        np.nan_to_num(np.exp(held[-1].verdicts.measured), nan=1 / study.g),
        known == classes,
    )
    wrong = 1 - (answered.mean(1) * truth).sum(0)
    losses = np.where(unlabelled, 1 - (answered * judge).sum(0).mean(0), wrong)
    audited = unlabelled & (known >= 0)
    if audited.any():
        estimate = audited_error(losses, unlabelled, units, audited, wrong[audited])
    else:
        estimate = judged_error(losses, unlabelled, units)

    shares = np.where(known >= 0, truth, judge.mean(1))
    with np.errstate(invalid="ignore"):  # NaN stands for no probabilities
        log_tau = np.logaddexp.reduce(held[0].log_tau, axis=1) - np.log(repeats)
        log_odds = np.array(
            [x - np.logaddexp.reduce(np.delete(log_tau, k, 0)) for k, x in enumerate(log_tau)]
        )
    scored = ~np.isnan(log_tau).any(0)
    curve = Area(np.nan, np.nan, np.nan, np.nan, "the method gives no probabilities")
    calibration = pd.DataFrame(columns=["rows", "predicted", "observed", "low", "high"])
    if (sure := scored & (known >= 0)).any():
        curve = area(log_odds[:, scored], shares[:, scored], units[scored])
        stands_for = np.where(audited, unlabelled.sum() / max(audited.sum(), 1), 1)
        calibration = calibration_table(np.exp(log_tau[:, sure]), known[sure], stands_for[sure])
        if curve.remark:
            warn(f"The AUC has no standard error or interval, since {curve.remark}.")
    return Assessment(
        error=estimate.error,
        low=float(estimate.low),
        high=float(estimate.high),
        labelled_error=float(wrong[~unlabelled].mean()),
        probabilities=rows.by_row(np.exp(log_tau).T, columns=labels.classes),
        by_class=_by_class(shares @ answered.mean(1).T, shares.sum(1), labels.classes),
        auc=curve.auc,
        auc_se=curve.se,
        auc_low=curve.low,
        auc_high=curve.high,
        calibration=calibration,
        n=len(known),
        n_unlabelled=int(unlabelled.sum()),
        n_audited=int(audited.sum()),
        fits=trouble.fits,
        failed=len(trouble.failures),
        unconverged=trouble.unconverged,
        _method=repr(name),
        _log_odds=log_odds[:, scored],
        _shares=shares[:, scored],
        _units=units[scored],
        _auc_remark=curve.remark,
    )


def _with_audit(labels: Labels, audit: Any, rows: Features, na_values: Any) -> Array:
    """The codes of all rows whose class is known."""
    if audit is None:
        return labels.codes
    found = read_labels(on_some_rows(audit, rows, "audit"), "audit", na_values)
    codes = recoded(found, labels.classes, "audit").codes
    if both := int(((codes >= 0) & (labels.codes >= 0)).sum()):
        raise ValueError(
            f"audit has {both} rows that zm labels. It must be a random sample of the "
            "unlabelled rows."
        )
    if (codes >= 0).sum() < 2:
        raise ValueError("audit must give the classes of two or more unlabelled rows.")
    return np.maximum(codes, labels.codes)


def _by_class(confusion: Array, sizes: Array, classes: pd.Index) -> pd.DataFrame:
    """From the expected counts by true class (rows) and answer (columns)."""
    right, answers, n = np.diag(confusion), confusion.sum(0), sizes.sum()
    rightly_not = n - sizes - answers + right
    with np.errstate(invalid="ignore", divide="ignore"):  # a class that is never the answer
        measures = {
            "share": sizes / n,
            "sensitivity": right / sizes,
            "specificity": rightly_not / (n - sizes),
            "ppv": right / answers,
            "npv": rightly_not / (n - answers),
        }
    return pd.DataFrame(measures, pd.Index(classes.tolist(), name="class"))
