"""ROC, precision–recall and calibration curves of all rows, with pointwise bands."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._core.arrays import Array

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
    false_positives = negatives.cumsum()
    true_positives = positives.cumsum()
    sensitivity = true_positives / true_positives[-1]
    if kind == "roc":
        return np.append(0, false_positives / false_positives[-1]), np.append(0, sensitivity)
    return sensitivity, true_positives / np.maximum(true_positives + false_positives, 1e-300)


def curve_with_band(
    totals: ImputedTotals, kind: CurveKind, k: int, scores: Array, grid: Array
) -> Curve:
    """Return the curve of class k against the rest.

    The band holds the central 95% of many curves. Each takes one imputation of the true classes,
    and reweights the units by a Bayesian bootstrap.
    """
    data = totals.data
    rng = np.random.default_rng(0)
    _, score_codes = np.unique(-scores, return_inverse=True)
    frequencies = np.zeros(data.units.max() + 1)  # of the units
    frequencies[data.units] = data.frequencies

    heights = []
    for i in range(_BAND_DRAWS):
        weights = data.weights * (rng.gamma(frequencies) / frequencies)[data.units]
        is_positive = totals.draws[i % len(totals.draws)] == k
        negatives = np.bincount(score_codes, weights * ~is_positive)
        positives = np.bincount(score_codes, weights * is_positive)
        by_score = np.array([negatives, positives], dtype=float)
        # Jeffreys' prior adds half a row of each kind at the highest and at the lowest score.
        # Without it, the band would close where no such row was seen.
        by_score[:, [0, -1]] += rng.gamma(0.5, size=(2, 2))
        heights.append(np.interp(grid, *_points(kind, *by_score)))
    low, high = np.quantile(heights, [0.025, 0.975], axis=0)

    probability = totals.probabilities[k]
    negatives = np.bincount(score_codes, data.weights * (1 - probability))
    positives = np.bincount(score_codes, data.weights * probability)
    x, y = _points(kind, negatives, positives)
    estimate = np.interp(grid, x, y)
    return Curve(x, y, np.minimum(low, estimate), np.maximum(high, estimate))


def calibration_table(totals: ImputedTotals, tau: Array) -> pd.DataFrame:
    """Compare predicted probabilities with observed proportions, in bins of about equal size.

    The probability is that of the second of two classes, or else that of the predicted class. Rows
    with the same probability stay in one bin.
    """
    g, n = tau.shape
    event = np.ones(n, dtype=int) if g == 2 else tau.argmax(axis=0)
    predicted = tau[event, np.arange(n)]
    n_bins = int(np.clip(n // _MIN_ROWS_PER_BIN, 1, _MAX_BINS))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins, method="lower")
    bins = np.searchsorted(edges, predicted)
    memberships = [bins == code for code in np.unique(bins)]

    lines = []
    for in_bin, events in zip(memberships, totals.class_totals(event, *memberships), strict=True):
        mean_predicted = np.average(predicted, weights=totals.data.weights * in_bin)
        observed = totals.interval(events / totals.total(in_bin))
        lines.append((in_bin.sum(), mean_predicted, *observed))
    return pd.DataFrame(lines, columns=["rows", "predicted", "observed", "low", "high"])
