"""ROC, precision–recall and calibration curves on all rows, with pointwise bands."""

import numpy as np
import pandas as pd

from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._core.arrays import Array

_BAND_DRAWS = 400
_MOST_BINS, _ROWS_PER_BIN = 10, 10


def curve(kind: str, false: Array, hits: Array) -> tuple[Array, Array]:
    """From the masses of negatives and positives at each score, highest first: x and y."""
    false, hits = false.cumsum(), hits.cumsum()
    if kind == "roc":
        return np.append(0, false / false[-1]), np.append(0, hits / hits[-1])
    return hits / hits[-1], hits / np.maximum(hits + false, 1e-300)


def curve_and_band(
    tally: ImputedTotals, kind: str, k: int, scores: Array, grid: Array
) -> tuple[tuple[Array, Array], Array]:
    """Class k's curve, and its band's ends (2, grid) from a Bayesian bootstrap of each truth."""
    rows, rng = tally.rows, np.random.default_rng(0)
    place, heights = np.unique(-scores, return_inverse=True)[1], []
    copies = np.zeros(rows.units.max() + 1)
    copies[rows.units] = rows.copies
    for i in range(_BAND_DRAWS):
        weights = rows.weights * (rng.gamma(copies) / copies)[rows.units]
        is_positive = tally.truths[i % len(tally.truths)] == k
        kinds = (~is_positive, is_positive)
        masses = np.array([np.bincount(place, weights * x) for x in kinds], dtype=float)
        # Jeffreys' half row of each kind at each end, or the band would close where none was seen.
        masses[:, [0, -1]] += rng.gamma(0.5, size=(2, 2))
        heights.append(np.interp(grid, *curve(kind, *masses)))
    chance = tally.chances[k]
    x, y = curve(kind, *(np.bincount(place, rows.weights * x) for x in (1 - chance, chance)))
    low, high = np.quantile(heights, [0.025, 0.975], axis=0)
    line = np.interp(grid, x, y)
    return (x, y), np.array([np.minimum(low, line), np.maximum(high, line)])


def calibration_table(tally: ImputedTotals, tau: Array) -> pd.DataFrame:
    """Bins of about equal size that never split ties: of P(second class), or of the top class's."""
    event = np.ones(tau.shape[1], dtype=int) if len(tau) == 2 else tau.argmax(0)
    predicted = np.take_along_axis(tau, event[None], 0)[0]
    count = int(np.clip(len(event) // _ROWS_PER_BIN, 1, _MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, count) / count, method="lower")
    bins = np.searchsorted(edges, predicted)
    members, lines = [bins == x for x in np.unique(bins)], []
    for inside, observed in zip(members, tally.where(event, *members), strict=True):
        mean = np.average(predicted, weights=tally.rows.weights * inside)
        lines.append((inside.sum(), mean, *tally.interval(observed / tally.total(inside))))
    return pd.DataFrame(lines, columns=["rows", "predicted", "observed", "low", "high"])
