"""The distribution of each feature in a study, in a few numbers that a saved fit can keep."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study

# A value within this fraction of a step from a round number counts as that number.
_STEP_TOLERANCE = 1e-6


class FeatureSummary(NamedTuple):
    """Weighted moments of the t terms of `summary_terms`, and ranges of the q numeric features."""

    means: Array  # (t,)
    sds: Array  # (t,)
    # Limits just beyond the least and the greatest value, (q,) each.
    lower: Array
    upper: Array
    sizes: Array  # the number of independent values that each range is based on, (q,)

    def is_outside(self, features: Features) -> Array:
        """Return whether each numeric value is beyond the limits, (q, n). A missing one is not."""
        values = numeric_values(features)
        return (values < self.lower[:, None]) | (values > self.upper[:, None])


def numeric_positions(features: Features) -> list[int]:
    """Return the positions of the features that are not factors."""
    return [j for j in range(features.p) if j not in features.levels]


def numeric_values(features: Features) -> Array:
    """Return the values (q, n) of the features that are not factors."""
    return features.rows[numeric_positions(features)] if features.levels else features.rows


def summary_terms(p: int, levels: dict[int, pd.Index]) -> list[tuple[int, int | None]]:
    """List each numeric feature as (position, None), and each level as (position, code)."""
    terms: list[tuple[int, int | None]] = []
    for j in range(p):
        codes = range(len(levels[j])) if j in levels else [None]
        terms += [(j, code) for code in codes]
    return terms


def summarise_features(features: Features, study: Study) -> FeatureSummary:
    """Summarise some of a study's columns, leaving out missing values and rows of weight zero.

    A level's mean is its proportion π, and its standard deviation is √(π(1 − π)).
    """
    is_counted = study.counts > 0
    if not is_counted.all():
        features = features.take(is_counted)
    weights = study.counts[is_counted]
    if study.design.is_survey:
        weights = weights / weights.mean()

    moments = []
    for j, code in summary_terms(features.p, features.levels):
        is_observed = ~np.isnan(features.rows[j])
        moments.append(_moments(features.rows[j][is_observed], weights[is_observed], code))
    means, sds = np.array(moments).T

    values = numeric_values(features)
    centres = means[[code is None for _, code in summary_terms(features.p, features.levels)]]
    lower = _round_number_below(np.fmin.reduce(values, axis=1), centres)
    upper = -_round_number_below(-np.fmax.reduce(values, axis=1), -centres)
    sizes = features.n - np.isnan(values).sum(axis=1)
    if study.design.groups is not None:
        sizes = np.minimum(sizes, len(np.unique(study.design.groups[is_counted])))
    return FeatureSummary(means, sds, lower, upper, sizes)


def _moments(values: Array, weights: Array, code: int | None) -> tuple[float, float]:
    """Return the mean and standard deviation of the values, or of the indicator of a level."""
    if not len(values):
        return np.nan, np.nan
    if code is not None:
        proportion = np.average(values == code, weights=weights)
        return proportion, np.sqrt(proportion * (1 - proportion))
    total = weights.sum()
    mean = weights @ values / total
    degrees_of_freedom = total - 1 if total > 1 else total
    return mean, np.sqrt(weights @ (values - mean) ** 2 / degrees_of_freedom)


def _round_number_below(least: Array, means: Array) -> Array:
    """Return a round number strictly below each least value, so that no row's value is kept.

    The step is the power of ten that is 1% to 10% of the distance from the mean. So it is small at
    the short tail of a skewed feature, where a change to larger units puts the new values.
    """
    distances = np.where(means > least, means - least, 1.0)
    steps = 10 ** (np.floor(np.log10(distances)) - 1)
    rounded = (np.ceil(least / steps - _STEP_TOLERANCE) - 1) * steps
    rounded = np.array(
        [float(f"{value:.15g}") for value in rounded]
    )  # 0.3, not 0.30000000000000004
    return np.minimum(rounded, np.nextafter(least, -np.inf))
