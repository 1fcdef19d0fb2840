"""ROC, precision–recall, calibration and decision curves of all rows, with pointwise bands."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.diagnostic_metrics import net_benefit
from gmmsslm._assessment.estimates import Estimate
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.metrics import auc, confusion_row
from gmmsslm._assessment.totals import Interval, Metric, Totals
from gmmsslm._assessment.true_classes import TrueClasses
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision

CurveKind = Literal["roc", "precision"]

_BAND_DRAWS = 400
_MAX_BINS = 10
_MIN_ROWS_PER_BIN = 10


class Curve(NamedTuple):
    """A curve's points, and the limits of its band on a grid of x."""

    x: Array
    y: Array
    low: Array
    high: Array


def _points(kind: CurveKind, negatives: Array, positives: Array) -> tuple[Array, Array]:
    """Return a curve's x and y, from the weights at each distinct score, the highest first."""
    # Augmented weighting can give a row a negative weight, but a curve cannot turn back.
    false_positives = np.maximum.accumulate(negatives.cumsum().clip(0, negatives.sum()))
    true_positives = np.maximum.accumulate(positives.cumsum().clip(0, positives.sum()))
    sensitivity = true_positives / true_positives[-1]
    if kind == "roc":
        return np.append(0, false_positives / false_positives[-1]), np.append(0, sensitivity)
    return sensitivity, true_positives / np.maximum(true_positives + false_positives, 1e-300)


def curve_with_band(
    true_classes: TrueClasses, kind: CurveKind, k: int, scores: Array, grid: Array, level: float
) -> Curve:
    """Return the curve of class k against the rest, with a band that allows for unresolved rows."""
    x, y, low, high = _curve(true_classes.totals, kind, k, scores, grid, level)
    for totals in true_classes.extremes:
        extreme = _curve(totals, kind, k, scores, grid, level)
        low = np.fmin(low, extreme.low)
        high = np.fmax(high, extreme.high)
    return Curve(x, y, low, high)


def _curve(
    totals: Totals, kind: CurveKind, k: int, scores: Array, grid: Array, level: float
) -> Curve:
    """Return the curve and its band under one estimate of the true classes.

    The band holds the central ones of many curves. Each takes one imputation of the true classes,
    or their augmented indicators, and reweights the units by a Bayesian bootstrap.
    """
    data = totals.data
    rng = np.random.default_rng(0)
    _, score_codes = np.unique(-scores, return_inverse=True)

    heights = []
    for i in range(_BAND_DRAWS):
        weights = totals.bootstrap_weights(rng)
        is_positive = totals.replicate(i, k)
        negatives = np.bincount(score_codes, weights * (1 - is_positive))
        positives = np.bincount(score_codes, weights * is_positive)
        by_score = np.array([negatives, positives], dtype=float)
        # Jeffreys' prior adds half a row of each kind at the highest and at the lowest score.
        # Without it, the band would close where no such row was seen.
        by_score[:, [0, -1]] += rng.gamma(0.5, size=(2, 2))
        heights.append(np.interp(grid, *_points(kind, *by_score)))
    low, high = np.quantile(heights, [(1 - level) / 2, (1 + level) / 2], axis=0)

    probability = totals.indicators[k]
    negatives = np.bincount(score_codes, data.weights * (1 - probability))
    positives = np.bincount(score_codes, data.weights * probability)
    x, y = _points(kind, negatives, positives)
    estimate = np.interp(grid, x, y)
    return Curve(x, y, np.minimum(low, estimate), np.maximum(high, estimate))


def calibration_table(
    true_classes: TrueClasses, tau: Array, k: int | None, level: float
) -> pd.DataFrame:
    """Compare predicted probabilities with observed proportions, in bins of about equal size.

    The probability is that of class k or, if k is None, that of the predicted class. Rows
    with the same probability stay in one bin.
    """
    _, n = tau.shape
    event = tau.argmax(axis=0) if k is None else np.full(n, k)
    predicted = tau[event, np.arange(n)]
    n_bins = int(np.clip(n // _MIN_ROWS_PER_BIN, 1, _MAX_BINS))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins, method="lower")
    bins = np.searchsorted(edges, predicted)
    memberships = [bins == code for code in np.unique(bins)]

    estimates, *extremes = [
        _observed_proportions(totals, event, memberships, level)
        for totals in (true_classes.totals, *true_classes.extremes)
    ]
    weights = true_classes.totals.data.weights
    return pd.DataFrame(
        {
            "rows": [in_bin.sum() for in_bin in memberships],
            "predicted": [np.average(predicted, weights=weights * rows) for rows in memberships],
            "observed": estimates[:, 0],
            "low": np.min([intervals[:, 1] for intervals in (estimates, *extremes)], axis=0),
            "high": np.max([intervals[:, 2] for intervals in (estimates, *extremes)], axis=0),
        }
    )


def _observed_proportions(
    totals: Totals, event: Array, memberships: list[Array], level: float
) -> Array:
    """Return each bin's proportion of rows whose class is ``event``, with its limits, (bins, 3)."""
    counts = totals.class_totals(event, *memberships)
    intervals = [
        totals.interval(count / totals.total(in_bin), level)
        for in_bin, count in zip(memberships, counts, strict=True)
    ]
    return np.array(intervals)


def class_auc(true_classes: TrueClasses, k: int, scores: Array, level: float) -> Interval:
    """Return the AUC of class k against the rest, with limits that allow for unresolved rows."""
    intervals = np.array(
        [
            totals.interval(auc(totals, k, scores), level)
            for totals in (true_classes.totals, *true_classes.extremes)
        ]
    )
    return Interval(intervals[0, 0], intervals[:, 1].min(), intervals[:, 2].max())


def decision_curve(
    true_classes: TrueClasses,
    classifier: HeldOutScores,
    decision: Decision,
    k: int,
    thresholds: Array,
    level: float,
) -> Curve:
    """Return the net benefit for class k at each threshold probability t, with its limits.

    It is TP/n − (FP/n) · t / (1 − t). A classifier with probabilities treats the rows whose
    probability is at least t. Any other treats the same rows at every t: those of its ``decision``.
    """
    g = len(true_classes.totals.indicators)
    by_totals = []
    for totals in (true_classes.totals, *true_classes.extremes):
        if classifier.has_probabilities:
            rates = _rates_by_threshold(totals, classifier, k, thresholds)
        else:
            predicted = classifier.predicted(decision, g)
            rates = [_rates_of_rule(totals, predicted, decision.optimism, k)] * len(thresholds)
        intervals = []
        for rate_pair, threshold in zip(rates, thresholds, strict=True):
            true, false = (Estimate(rate, totals.interval(rate, level)) for rate in rate_pair)
            intervals.append(net_benefit(totals, true, false, threshold).interval)
        by_totals.append(intervals)
    estimates, lows, highs = np.array(by_totals).T  # (thresholds, totals) each
    return Curve(thresholds, estimates[:, 0], lows.min(axis=1), highs.max(axis=1))


def _rates_by_threshold(
    totals: Totals, classifier: HeldOutScores, k: int, thresholds: Array
) -> list[tuple[Metric, Metric]]:
    """Return TP/n and FP/n of predicting class k from each threshold probability upwards."""
    g = len(totals.indicators)
    treated = [classifier.predicted(Decision(positive=k, threshold=t), g)[k] for t in thresholds]
    n_rows = totals.total(1)
    return [
        (true_positives / n_rows, (totals.total(rows) - true_positives) / n_rows)
        for rows, true_positives in zip(treated, totals.class_totals(k, *treated), strict=True)
    ]


def _rates_of_rule(
    totals: Totals, predicted: Array, optimism: Array | None, k: int
) -> tuple[Metric, Metric]:
    """Return TP/n and FP/n for class k of fixed predictions (g, n), corrected for any optimism."""
    cells = [confusion_row(totals, true, predicted, optimism)[k] for true in range(len(predicted))]
    true_positives = cells.pop(k)
    return true_positives, sum(cells[1:], cells[0])
