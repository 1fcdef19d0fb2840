"""``audit_size``: how wide the intervals of `assess` would be after audits of several sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._assessment.allocation import MIN_AUDIT, advised_split, equal_allocation
from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.metrics import ALL_CLASSES, all_metrics, brier_factor
from gmmsslm._assessment.true_classes import imputed
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation_model import ClassData, one_hot
from gmmsslm._inputs.arguments import choice, generator_of, number, whole_number
from gmmsslm._types import Seed

# The widths are averaged over this many simulated audits, each with this many imputations.
_AUDITS = 6
_IMPUTATIONS = 150
_OVERALL = ("error", "auc", "balanced_accuracy", "brier")
_BY_CLASS = ("sensitivity", "specificity", "ppv", "npv")


def audit_size(
    assessment: Assessment,
    sizes: int | Sequence[int] = (40, 80, 160),
    *,
    stratify: Literal["predicted"] | None = None,
    wrong_labels: float = 0.03,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Estimate how wide the confidence intervals would be after audits of several sizes.

    Use this function to decide how many rows to verify. An audit is a random sample of rows whose
    true classes are verified. No true class need be known yet, and nothing is refitted.

    The function simulates true classes from the assessment's imputation model, and draws a few
    audits of each size. It then averages the widths of the intervals that `assess` would report.

    Parameters
    ----------
    assessment : Assessment
        A result of `assess` with the default ``estimator``. If it already has an audit, the sizes
        are those of a further round.
    sizes : int or list of int, default (40, 80, 160)
        The total numbers of rows to verify, each at least 20.
    stratify : "predicted", optional
        Plan an audit that is stratified by the predicted class, as in `audit_sheet`.
    wrong_labels : float, default 0.03
        The proportion of the labels that you expect to be wrong. A larger proportion makes the
        intervals wider.
    rng : int or Generator, default 0
        The seed of the simulated audits. Another seed changes a width by about a tenth.

    Returns
    -------
    DataFrame
        A line for each ``size``. The columns ``unlabelled`` and ``labelled`` say how many rows of
        each kind to draw with `audit_sheet`. Each other column is a metric, and holds the expected
        width of its interval: the upper limit minus the lower limit.

    See Also
    --------
    audit_sheet : Draw the rows.
    assess : Estimate the metrics.

    Notes
    -----
    While the audit is a small part of the study, four times as many verified rows give roughly
    half the width. After that, further rows help less and less, because the rows of the study are
    themselves a sample. The widths are simulated, so ignore differences of about a tenth.
    With a few large groups, verifying more rows may hardly narrow an interval.

    The advised number of labelled rows does not depend on ``wrong_labels``. It always allows for
    the possibility that some labels are wrong.

    The plan is for rows that are drawn one by one. If you draw whole groups, expect wider
    intervals.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> plan = gm.audit_size(gm.assess(nodules.dat, nodules.zm, method="LDA"), [40, 160])
    >>> plan.error.round(1).to_dict()
    {40: 0.2, 160: 0.1}

    With 40 verified nodules the error rate's interval would be about 0.2 wide, which is about ±10
    percentage points.
    """
    if not isinstance(assessment, Assessment):
        raise ValueError(
            f"audit_size needs a result of assess, and not this {type(assessment).__name__}. Call "
            "audit_size(assess(fit))."
        )
    if assessment.estimator != "imputation":
        raise ValueError(
            "audit_size plans for the default estimator. Give it "
            "update(assessment, estimator='imputation')."
        )
    if stratify is not None:
        choice("stratify", stratify, ("predicted",))
    wrong_labels = number("wrong_labels", wrong_labels, 0, 1, "[)")
    data = assessment._true_classes.totals.data
    n_open = int(((data.known < 0) & (data.weights > 0)).sum())
    least = min(2 * MIN_AUDIT, max(n_open, 1))
    limit = "the number of rows that are not yet verified"
    listed = [
        whole_number("sizes", size, least, n_open, limit) for size in np.ravel(sizes).tolist()
    ]

    probabilities = _class_probabilities(assessment, wrong_labels)
    levels = np.zeros(len(data.labels), dtype=int)
    if stratify is not None:
        levels = assessment._held_out_classes()[assessment._true_classes.order]

    generator = generator_of(rng)
    lines = []
    for size in listed:
        split = advised_split(size, assessment._true_classes)
        audits = [
            _simulated_audit(data, split, levels, probabilities, start, generator)
            for start in (np.arange(_AUDITS) + 0.5) / _AUDITS
        ]
        widths = pd.DataFrame([_widths(assessment, audit, generator) for audit in audits])
        lines.append({"unlabelled": split[0], "labelled": split[1], **widths.mean()})
    table = pd.DataFrame(lines, index=pd.Index(listed, name="size"))
    return table.dropna(axis=1, how="all")


def _class_probabilities(assessment: Assessment, wrong_labels: float) -> Array:
    """Return each row's probability of each true class, (g, n), with so many wrong labels."""
    true_classes = assessment._true_classes
    data = true_classes.totals.data
    probabilities = true_classes.totals.indicators
    if data.audited[data.labels >= 0].any():
        return probabilities  # the audit has estimated how many are wrong
    labels = one_hot(data.labels, len(probabilities))
    # A wrong label is likelier where the features point to another class.
    others = np.sqrt(true_classes.preliminary + 1e-6) * (1 - labels) * (data.labels >= 0)
    others *= wrong_labels * (data.labels >= 0).sum() / max(others.sum(), 1e-9)
    others /= np.maximum(others.sum(axis=0), 1)
    return np.where(data.labels >= 0, others + labels * (1 - others.sum(axis=0)), probabilities)


def _typical_classes(probabilities: Array, start: float, rng: np.random.Generator) -> Array:
    """Draw m rows' classes from their probabilities (g, m), with little variation between audits.

    The rows that do not get their most probable class are a systematic sample, from a ``start``
    between 0 and 1. So their number, on which the widths mostly depend, is within 1 of its mean.
    """
    g, _ = probabilities.shape
    likeliest = probabilities.argmax(axis=0)
    others = probabilities * (1 - one_hot(likeliest, g))
    passed = np.floor(start + others.sum(axis=0).cumsum())
    is_other = np.diff(passed, prepend=0) > 0
    other_classes = (np.log(others + 1e-300) + rng.gumbel(size=others.shape)).argmax(axis=0)
    return np.where(is_other, other_classes, likeliest)


def _simulated_audit(
    data: ClassData,
    split: tuple[int, int],
    levels: Array,
    probabilities: Array,
    start: float,
    rng: np.random.Generator,
) -> ClassData:
    """Draw an audit with so many unlabelled and labelled rows, and draw their true classes.

    ``levels`` (n,) are the rows' strata, and ``probabilities`` (g, n) those of their true classes.
    """
    is_open = (data.known < 0) & (data.weights > 0)

    is_drawn = np.zeros(len(levels), dtype=bool)
    for size, is_kind in zip(split, (data.labels < 0, data.labels >= 0), strict=True):
        available = np.bincount(levels[is_open & is_kind], minlength=levels.max() + 1)
        for level, n_drawn in enumerate(equal_allocation(size, available)):
            members = np.flatnonzero(is_open & is_kind & (levels == level))
            is_drawn[rng.choice(members, n_drawn, replace=False)] = True

    classes = np.full(len(levels), -1)
    for is_kind in (data.labels < 0, data.labels >= 0):
        rows = np.flatnonzero(is_drawn & is_kind)
        classes[rows] = _typical_classes(probabilities[:, rows], start, rng)
    return data._replace(
        known=np.where(is_drawn, classes, data.known),
        audited=data.audited | is_drawn,
        audit_weights=np.where(is_drawn, 1, data.audit_weights),
    )


def _widths(assessment: Assessment, data: ClassData, rng: np.random.Generator) -> dict[str, float]:
    """Return the width of each metric's interval after one simulated audit."""
    true_classes = assessment._true_classes
    seed = int(rng.integers(2**32))
    totals = imputed(data, true_classes.preliminary, true_classes.predictions, _IMPUTATIONS, seed)
    classifier = true_classes.classifiers[0]
    predictions = classifier.predictions(assessment._decision, len(totals.indicators))
    ranking = classifier.ranking_scores()
    ranked_classes = assessment._settings.ranked_classes(len(ranking))
    metrics = all_metrics(totals, predictions, ranking, ranked_classes)

    terms = {name: (name, ALL_CLASSES) for name in _OVERALL}
    for name in _BY_CLASS:
        terms |= {f"{name}[{label}]": (name, k) for k, label in enumerate(assessment.classes)}
    widths = {}
    for term, key in terms.items():
        interval = totals.interval(metrics[key], assessment.conf_level)
        is_reported = not np.isnan(assessment._table.estimate[key])
        widths[term] = interval.high - interval.low if is_reported else np.nan
    widths["brier"] *= brier_factor(len(ranking))
    return widths
