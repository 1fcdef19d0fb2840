"""Weighted totals over imputed classes, arithmetic on them, and their 95% intervals.

Every metric is a function of totals T = Σ_i w_i x_i [y_i = k] over the rows, where y_i is a row's
true class. Such a metric is uncertain for two reasons:

- Some y_i are not known. The imputations show that, since each gives the metric another value.
- The rows are a sample. That variance is the sum of squares of the units' influence values, which
  the delta method carries through the arithmetic.

On each side of the estimate, the interval's half-width is √((1.1a)² + b²). Here a is the distance
to the 2.5% or 97.5% quantile of the imputed values, and b is that side's half-width of Wilson's
interval with the sampling variance. So where every class is known, a proportion gets Wilson's
interval. The AUC then gets an interval of the same form, with DeLong's variance. With groups, a
Student quantile on their effective number takes the place of 1.96.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from scipy.special import ndtri, stdtrit

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._inference.imputation import ImputedClasses
from gmmsslm._inference.imputation_model import ClassData

Z_95 = float(ndtri(0.975))
# The sampling variance is averaged over the first K imputations. K is chosen so that they hold
# about this many rows together, up to a limit.
_VARIANCE_ROWS = 6000
_MAX_VARIANCE_DRAWS = 20
# The factor on a. The imputations come from a model, which a few dozen rows cannot fully check. It
# was tuned on the data sets that docs/benchmarks.md names.
_MARGIN = 1.1
# A total below this is zero but for rounding.
NEGLIGIBLE = 1e-9


class Interval(NamedTuple):
    """An estimate with its confidence limits."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Metric:
    """A total over the rows, or a function of totals. Arithmetic follows the delta method."""

    value: float  # the estimate, from each row's probabilities of the true classes
    draws: Array  # its value in each imputation, (S,)
    influence: Array  # of each unit, in each of the first K imputations, (units, K)
    # 1/m for a proportion of m rows, and 0 for another metric. It combines as a variance does.
    inverse_size: float = 0.0
    # For a total of indicators, the sum of its rows' squared sampling weights. Without sampling
    # weights it is the total itself. It combines as the total does.
    squared_weights: float = 0.0

    @property
    def sampling_variance(self) -> float:
        """The variance from sampling the rows, if the true classes were known."""
        return float((self.influence**2).sum(axis=0).mean())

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


class ImputedTotals:
    """Computes weighted totals over n rows, in each of S imputations of their true classes."""

    def __init__(self, data: ClassData, imputed: ImputedClasses) -> None:
        n = len(data.labels)
        self.data = data
        self.draws = imputed.draws  # (S, n)
        self.probabilities = imputed.probabilities  # (g, n)
        self.first_draws = self.draws[: min(1 + _VARIANCE_ROWS // n, _MAX_VARIANCE_DRAWS)]  # (K, n)

        # This sums the rows' influence values within each unit, (units, n). A row with frequency f
        # stands for f independent rows, whose influence values add in squares.
        influence_weights = data.weights / np.sqrt(data.frequencies)
        self.by_unit = csr_matrix((influence_weights, (data.units, np.arange(n))))

        self.quantile = Z_95
        if self.by_unit.shape[0] < n:
            self.quantile = _quantile_for_groups(np.bincount(data.units, data.weights))

    def total(self, column: Array | float) -> Metric:
        """Return Σ_i w_i x_i for a column x (n,) that does not depend on the true classes."""
        values = np.broadcast_to(1.0 * column, self.data.weights.shape)
        total = self.data.weights @ values
        return Metric(
            value=total,
            draws=np.array([total]),
            influence=self.by_unit @ values[:, None],
            squared_weights=(self.data.weights * self.data.sampling_weights) @ values,
        )

    def class_totals(self, classes: Array | int, *columns: Array | float) -> list[Metric]:
        """Return Σ_i w_i x_i [y_i = k_i] for each column x.

        ``classes`` gives k: one class for all rows, or a class for each row, (n,).
        """
        weights = self.data.weights
        n = len(weights)
        codes = np.broadcast_to(classes, n).astype(self.draws.dtype)
        values = [np.broadcast_to(column, n) for column in columns]

        weighted = np.array(values) * weights  # (columns, n)
        draws = np.zeros((len(columns), len(self.draws)))
        for rows in chunks(n, len(self.draws)):
            draws += weighted[:, rows] @ (self.draws[:, rows] == codes[rows]).T

        expected = weights * (codes >= 0) * self.probabilities[codes, np.arange(n)]  # (n,)
        is_of_class = 1.0 * (self.first_draws == codes).T  # (n, K)
        return [
            Metric(
                value=expected @ column,
                draws=column_draws,
                influence=self.by_unit @ (is_of_class * column[:, None]),
                squared_weights=(expected * self.data.sampling_weights) @ column,
            )
            for column, column_draws in zip(values, draws, strict=True)
        ]

    def interval(self, metric: Metric) -> Interval:
        """Return the estimate and the interval of a metric that lies between 0 and 1."""
        if np.isnan(metric.value):
            return Interval(np.nan, np.nan, np.nan)
        value = float(np.clip(metric.value, 0, 1))
        lower, upper = wilson(value, self._effective_size(metric, value), self.quantile)
        low, high = _add_imputation_error(metric, value, value - lower, upper - value)
        return Interval(value, max(low, 0.0), min(high, 1.0))

    def difference_interval(self, metric: Metric) -> Interval:
        """Return the estimate and the interval of the difference of two such metrics.

        As in Agresti and Min's interval for paired proportions, half a row is added to each kind of
        disagreement, so that the interval stays open when the two classifiers never disagree.
        Nothing is added for the AUC and the Brier score, which are not proportions of rows.
        """
        if np.isnan(metric.value):
            return Interval(np.nan, np.nan, np.nan)
        variance = metric.sampling_variance + (metric.inverse_size / 2) ** 2
        half_width = self.quantile * np.sqrt(variance)
        low, high = _add_imputation_error(metric, metric.value, half_width, half_width)
        return Interval(metric.value, max(low, -1.0), min(high, 1.0))

    def _effective_size(self, metric: Metric, value: float) -> float:
        """Return the m for which value·(1 − value) / m is the sampling variance.

        For a proportion of rows, it is at most the number of those rows.
        """
        inverse_size = metric.inverse_size
        if NEGLIGIBLE < value < 1 - NEGLIGIBLE:
            inverse_size = max(inverse_size, metric.sampling_variance / (value * (1 - value)))
        if inverse_size == 0:
            return self.data.weights.sum()
        return 1 / inverse_size


def _quantile_for_groups(group_sizes: Array) -> float:
    """Return Student's quantile on the effective number of groups, with a small-sample factor."""
    n_groups = max(group_sizes.sum() ** 2 / (group_sizes @ group_sizes), 2)
    return stdtrit(n_groups - 1, 0.975) * np.sqrt(n_groups / (n_groups - 1))


def _add_imputation_error(
    metric: Metric, value: float, below: float | Array, above: float | Array
) -> tuple[float, float]:
    """Combine the half-widths b from sampling with those of the imputations into two limits."""
    draws = metric.draws[~np.isnan(metric.draws)]
    lowest, highest = np.quantile(draws, [0.025, 0.975]) if len(draws) else (0, 1)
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
