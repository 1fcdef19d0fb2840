"""The area under the ROC curve, and calibration, for rows whose class may be known only as odds.

``shares`` (n,) is each row's chance of being positive: 0 or 1 if that is known.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from gmmsslm._core.arrays import Array

Z_95 = float(ndtri(0.975))
_MOST_BINS, _ROWS_PER_BIN = 10, 10


class Area(NamedTuple):
    auc: float
    se: float
    low: float
    high: float
    remark: str = ""  # why there is no interval


def roc_points(scores: Array, shares: Array) -> tuple[Array, Array]:
    """The false and true positive rates, from (0, 0) through each distinct score."""
    place = np.unique(-scores, return_inverse=True)[1]
    false, true = (
        np.append(0, np.bincount(place, x).cumsum()) / x.sum() for x in (1 - shares, shares)
    )
    return false, true


def _placements(scores: Array, shares: Array) -> tuple[float, Array, Array]:
    """The AUC; and how much each row adds to it, were it positive and were it negative."""
    place = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(place, shares), np.bincount(place, 1 - shares)
    beats = ((negatives.cumsum() - negatives / 2) / negatives.sum())[place]
    loses = 1 - ((positives.cumsum() - positives / 2) / positives.sum())[place]
    auc, sizes = shares @ beats / shares.sum(), np.array([positives.sum(), negatives.sum()])
    as_positive, as_negative = np.sqrt(np.maximum(sizes * (sizes - 1), 1e-300))
    return float(auc), (beats - auc) / as_positive, (loses - auc) / as_negative


def area(log_odds: Array, shares: Array, units: Array) -> Area:
    """DeLong's AUC from log odds and class shares (g, n): the second class's, or their mean."""
    chosen = [1] if len(shares) == 2 else np.flatnonzero(shares.sum(1) > 0).tolist()
    sizes = shares[chosen].sum(1)
    fewest = min(sizes.min(), (shares.shape[1] - sizes).min())
    if fewest <= 0:
        return Area(np.nan, np.nan, np.nan, np.nan, "all rows are of one class")
    aucs, as_positive, as_negative = map(
        np.array, zip(*(_placements(log_odds[k], shares[k]) for k in chosen), strict=True)
    )
    auc = float(aucs.mean())
    if fewest < 2:
        return Area(auc, np.nan, np.nan, np.nan, "a class has fewer than two rows")
    # What a row adds to the mean AUC if it is of each class.
    by_class = np.tile(as_negative.sum(0), (len(shares), 1))
    by_class[chosen] += as_positive - as_negative
    by_class /= len(chosen)
    expected = (shares * by_class).sum(0)
    unsure = (shares * (by_class - expected) ** 2).sum()
    se = float(np.sqrt((np.bincount(units, expected) ** 2).sum() + unsure))
    if not 1e-12 < auc < 1 - 1e-12:
        return Area(
            auc, np.nan, np.nan, np.nan, "the scores separate the classes of these rows perfectly"
        )
    low, high = expit(logit(auc) + Z_95 * se / (auc * (1 - auc)) * np.array([-1, 1]))
    return Area(auc, se, float(low), float(high))


def wilson(share: Any, size: Any) -> tuple[Array, Array]:
    """The 95% score interval of a share of so many rows."""
    centre = (share + Z_95**2 / (2 * size)) / (1 + Z_95**2 / size)
    reach = (
        Z_95 * np.sqrt(share * (1 - share) / size + (Z_95 / (2 * size)) ** 2) / (1 + Z_95**2 / size)
    )
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def calibration_table(tau: Array, codes: Array, weights: Array) -> pd.DataFrame:
    """Bins of about equal size that never split ties: of P(second class), or of the top class's."""
    is_binary = len(tau) == 2
    predicted = tau[1] if is_binary else tau.max(0)
    observed = codes == (1 if is_binary else tau.argmax(0))
    count = int(np.clip(len(codes) // _ROWS_PER_BIN, 1, _MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, count) / count, method="lower")
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    means = {
        name: np.bincount(bins, weights * x) / totals
        for name, x in (("predicted", predicted), ("observed", observed))
    }
    low, high = wilson(np.clip(means["observed"], 0, 1), totals**2 / np.bincount(bins, weights**2))
    return pd.DataFrame({"rows": np.bincount(bins), **means, "low": low, "high": high})
