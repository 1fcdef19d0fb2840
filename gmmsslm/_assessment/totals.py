"""Weighted totals over the true classes, arithmetic on them, and their confidence intervals.

Every metric is a function of totals T = Σ_i w_i x_i [y_i = k] over the rows, where y_i is a row's
true class. Not every y_i is known, and there are two estimators of such a total: multiple
imputation (``imputed_totals.py``) and augmented weighting (``augmented_totals.py``).

Each gives a total with its influence values, which the delta method carries through the arithmetic,
and from which the estimator computes a variance V. Imputation also gives the total's value in each
imputation. On each side of the estimate, the half-width of an interval is then √(a² + b²). Here a
is 1.1 times the distance to that side's quantile of the imputed values, and b is the half-width for
the variance V alone. For a proportion, b is Wilson's. So where every class is known, a proportion
gets Wilson's interval, and the AUC gets an interval of the same form with DeLong's variance.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation_model import ClassData

Z_95 = float(ndtri(0.975))
# A total below this is zero but for rounding.
NEGLIGIBLE = 1e-9
# The factor on a. It allows for an imputation model that is somewhat wrong.
_MARGIN = 1.1


class Interval(NamedTuple):
    """An estimate with its confidence limits."""

    estimate: float
    low: float
    high: float


UNDEFINED = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Metric:
    """A total over the rows, or a function of totals. Arithmetic follows the delta method."""

    value: float  # the estimate
    draws: Array  # its value in each imputation, (S,); or just the estimate, (1,)
    influence: Array  # the influence values, in the layout of the `Totals` that made it
    # 1/m for a proportion of m rows, and 0 for another metric. It combines as a variance does.
    inverse_size: float = 0.0
    # For a total of indicators, the sum of its rows' squared sampling weights. Without sampling
    # weights it is the total itself. It combines as the total does.
    squared_weights: float = 0.0

    @property
    def imputation_sd(self) -> float:
        """The standard deviation between the imputations."""
        draws = self.draws[~np.isnan(self.draws)]
        return float(draws.std()) if len(draws) else np.nan

    def __add__(self, other: "Metric") -> "Metric":
        return Metric(
            value=self.value + other.value,
            draws=self.draws + other.draws,
            influence=self.influence + other.influence,
            inverse_size=self.inverse_size + other.inverse_size,
            squared_weights=self.squared_weights + other.squared_weights,
        )

    def __mul__(self, factor: float) -> "Metric":
        return Metric(
            value=self.value * factor,
            draws=self.draws * factor,
            influence=self.influence * factor,
            inverse_size=self.inverse_size * factor**2,
            squared_weights=self.squared_weights * factor,
        )

    def __sub__(self, other: "Metric") -> "Metric":
        return self + other * -1

    def __truediv__(self, denominator: "Metric") -> "Metric":
        """Return R = A / B, whose influence is (that of A − R · that of B) / B; NaN if B is 0."""
        size = denominator.value if denominator.value > NEGLIGIBLE else np.nan
        sizes = np.where(denominator.draws > NEGLIGIBLE, denominator.draws, np.nan)
        ratio = self.value / size
        return Metric(
            value=ratio,
            draws=self.draws / sizes,
            influence=(self.influence - ratio * denominator.influence) / size,
            inverse_size=denominator.squared_weights / size**2,  # m is Kish's effective size
        )


class Totals(ABC):
    """An estimator of weighted totals over n rows, some of whose true classes are not known."""

    data: ClassData
    # The estimate of [y_i = k], (g, n), from which every total is computed.
    indicators: Array

    @abstractmethod
    def total(self, column: Array | float) -> Metric:
        """Return Σ_i w_i x_i for a column x (n,) that does not depend on the true classes."""

    @abstractmethod
    def class_totals(self, classes: Array | int, *columns: Array | float) -> list[Metric]:
        """Return Σ_i w_i x_i [y_i = k_i] for each column x.

        ``classes`` gives k: one class for all rows, or a class for each row, (n,).
        """

    @abstractmethod
    def variance(self, metric: Metric) -> float:
        """Return the variance V of a metric."""

    @abstractmethod
    def replicate(self, number: int, k: int) -> Array:
        """Return the indicators of class k, (n,), for one of the replicates of a bootstrap."""

    def within(self, is_member: Array) -> "Totals":
        """Return the same estimator for a subgroup (n,), by giving the other rows no weight."""
        subgroup = copy(self)
        subgroup.data = self.data._replace(weights=self.data.weights * is_member)
        return subgroup

    def bootstrap_weights(self, rng: np.random.Generator) -> Array:
        """Reweight the independent units by the Bayesian bootstrap, and return weights (n,)."""
        data = self.data
        frequencies = np.zeros(data.units.max() + 1)  # of the units
        frequencies[data.units] = data.frequencies
        return data.weights * (rng.gamma(frequencies) / frequencies)[data.units]

    def standard_error(self, metric: Metric) -> float:
        """Combine V with the variance between the imputations."""
        return float(np.hypot(np.sqrt(self.variance(metric)), metric.imputation_sd))

    def quantile(self, level: float) -> float:
        """Return the normal quantile or, with groups, Student's on their effective number."""
        group_sizes = np.bincount(self.data.units, self.data.weights)
        if len(group_sizes) == len(self.data.units):
            return float(ndtri((1 + level) / 2))
        n_groups = max(group_sizes.sum() ** 2 / (group_sizes @ group_sizes or 1), 2)
        return stdtrit(n_groups - 1, (1 + level) / 2) * np.sqrt(n_groups / (n_groups - 1))

    def interval(self, metric: Metric, level: float) -> Interval:
        """Return the estimate and the interval of a metric that lies between 0 and 1."""
        if np.isnan(metric.value):
            return UNDEFINED
        value = float(np.clip(metric.value, 0, 1))
        lower, upper = wilson(value, self._effective_size(metric, value), self.quantile(level))
        low, high = _with_imputation_error(metric, value, value - lower, upper - value, level)
        return Interval(value, max(low, 0.0), min(high, 1.0))

    def wald_interval(self, metric: Metric, level: float) -> Interval:
        """Return the estimate and the interval of a difference, or of another unbounded metric.

        As in Agresti and Min's interval for paired proportions, half a row is added to each kind of
        disagreement, so that the interval stays open when two classifiers never disagree. Nothing
        is added for a metric such as the AUC, which is not made of proportions of rows.
        """
        if np.isnan(metric.value):
            return UNDEFINED
        variance = self.variance(metric) + (metric.inverse_size / 2) ** 2
        half_width = self.quantile(level) * np.sqrt(variance)
        low, high = _with_imputation_error(metric, metric.value, half_width, half_width, level)
        return Interval(metric.value, low, high)

    def _effective_size(self, metric: Metric, value: float) -> float:
        """Return the m for which value·(1 − value) / m is the variance V.

        For a proportion of rows, it is at most the effective number of those rows.
        """
        inverse_size = metric.inverse_size
        if NEGLIGIBLE < value < 1 - NEGLIGIBLE:
            inverse_size = max(inverse_size, self.variance(metric) / (value * (1 - value)))
        if inverse_size <= 0:
            return self.data.weights.sum()
        return 1 / inverse_size


def _with_imputation_error(
    metric: Metric, value: float, below: float | Array, above: float | Array, level: float
) -> tuple[float, float]:
    """Combine the half-widths b with those of the imputations into two limits."""
    draws = metric.draws[~np.isnan(metric.draws)]
    if len(metric.draws) == 1:
        return float(value - below), float(value + above)
    if len(draws) == 0:
        return -np.inf, np.inf
    # These are the quantiles of np.quantile, which takes several times as long.
    ranks = np.array([1 - level, 1 + level]) / 2 * (len(draws) - 1)
    lowest, highest = np.interp(ranks, np.arange(len(draws)), np.sort(draws))
    low = value - np.hypot(_MARGIN * max(value - lowest, 0), below)
    high = value + np.hypot(_MARGIN * max(highest - value, 0), above)
    return float(low), float(high)


def wilson(proportion: ArrayLike, size: ArrayLike, z: float = Z_95) -> tuple[Array, Array]:
    """Return Wilson's score interval for a proportion p of m rows.

    Its limits are (p + z²/2m ± z √(p(1 − p)/m + z²/4m²)) / (1 + z²/m).
    """
    p = np.asarray(proportion)
    m = np.asarray(size)
    centre = (p + z**2 / (2 * m)) / (1 + z**2 / m)
    half_width = z * np.sqrt(p * (1 - p) / m + (z / (2 * m)) ** 2) / (1 + z**2 / m)
    return np.clip(centre - half_width, 0, p), np.clip(centre + half_width, p, 1)
