"""Totals over the true classes, by multiple imputation. This is the default estimator of `assess`.

The estimate of a total uses each row's probabilities of the true classes. Its variance V is that of
sampling the rows: the sum of squares of the units' influence values, averaged over imputations.
"""

import numpy as np
from scipy.sparse import csr_matrix

from gmmsslm._assessment.totals import Metric, Totals
from gmmsslm._core.arrays import Array, chunks
from gmmsslm._inference.imputation import ImputedClasses
from gmmsslm._inference.imputation_model import ClassData

# V is averaged over the first K imputations. K is chosen so that they hold about this many rows
# together, up to a limit.
_VARIANCE_ROWS = 6000
_MAX_VARIANCE_DRAWS = 20


class ImputedTotals(Totals):
    """Totals in each of S imputations. A metric's influence is (units, K)."""

    def __init__(self, data: ClassData, imputed: ImputedClasses) -> None:
        n = len(data.labels)
        self.data = data
        self.indicators = imputed.probabilities
        self._draws = imputed.draws  # (S, n)
        self._first_draws = self._draws[: min(1 + _VARIANCE_ROWS // n, _MAX_VARIANCE_DRAWS)]

        # This sums the rows' influence values within each unit, (units, n). A row with frequency f
        # stands for f independent rows, whose influence values add in squares.
        influence_weights = data.weights / np.sqrt(data.frequencies)
        self._by_unit = csr_matrix((influence_weights, (data.units, np.arange(n))))

    def within(self, is_member: Array) -> "ImputedTotals":
        data = self.data._replace(weights=self.data.weights * is_member)
        return ImputedTotals(data, ImputedClasses(self._draws, self.indicators))

    def total(self, column: Array | float) -> Metric:
        weights = self.data.weights
        values = np.broadcast_to(1.0 * column, weights.shape)
        total = weights @ values
        return Metric(
            value=total,
            draws=np.array([total]),
            influence=self._by_unit @ values[:, None],
            squared_weights=(weights * self.data.sampling_weights) @ values,
        )

    def class_totals(self, classes: Array | int, *columns: Array | float) -> list[Metric]:
        weights = self.data.weights
        n = len(weights)
        codes = np.broadcast_to(classes, n).astype(self._draws.dtype)
        values = np.array([np.broadcast_to(column, n) for column in columns], float)  # (columns, n)

        draws = np.zeros((len(columns), len(self._draws)))
        used = np.flatnonzero(values.any(axis=0) & (weights > 0))  # which in a subgroup are few
        for chunk in chunks(len(used), len(self._draws)):
            rows = chunk if len(used) == n else used[chunk]
            draws += (values[:, rows] * weights[rows]) @ (self._draws[:, rows] == codes[rows]).T

        expected = weights * (codes >= 0) * self.indicators[codes, np.arange(n)]  # (n,)
        is_of_class = 1.0 * (self._first_draws == codes).T  # (n, K)
        return [
            Metric(
                value=expected @ column,
                draws=column_draws,
                influence=self._by_unit @ (is_of_class * column[:, None]),
                squared_weights=(expected * self.data.sampling_weights) @ column,
            )
            for column, column_draws in zip(values, draws, strict=True)
        ]

    def variance(self, metric: Metric) -> float:
        return float((metric.influence**2).sum(axis=0).mean())

    def replicate(self, number: int, k: int) -> Array:
        return self._draws[number % len(self._draws)] == k
