"""Totals over the true classes, by augmented inverse probability weighting (AIPW).

This is the design-based estimator of a two-phase sample, which for diagnostic accuracy is the
doubly robust estimator of Alonzo and Pepe (2005). It has no tuning constant. Row i has a working
prediction m_ki of [y_i = k]: its label if it has one, and otherwise its held-out class
probabilities. If it is audited with the probability π_i, and R_i says whether it was, the indicator
is estimated by

    y*_ki = m_ki + (R_i / π_i) ([y_i = k] − m_ki).

Totals of y* are unbiased however wrong m is. Let u_i(y) be a row's influence on a metric, and
e_i = (u_i(y) − u_i(m)) / π_i its weighted residual. Stratum h of the audit has n_h rows. Then

    V = Σ_i R_i u_i(y)² / π_i  +  Σ_h n_h / (n_h − 1) Σ_{i in h} (1 − π_i) (e_i − mean of e in h)².

The first term is the variance of sampling the rows, and the second that of auditing some of them.
With groups, the products u_i(y*) u_j(y*) of different rows of one group are added.

If no labelled row was audited, the labels are taken as the true classes, with R = π = 1.
"""

import numpy as np

from gmmsslm._assessment.totals import NEGLIGIBLE, Metric, Totals
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation_model import ClassData, one_hot

# The columns of a metric's influence (n, 3): u(y*), R·u(y) and e.
_AUGMENTED = 0
_OBSERVED = 1
_RESIDUAL = 2


class AugmentedTotals(Totals):
    """Totals of y*."""

    def __init__(self, data: ClassData, working: Array, weights: Array, strata: Array) -> None:
        """Compute y* from held-out probabilities (g, n), and each row's 1/π and stratum."""
        g = len(working)
        is_labelled = data.labels >= 0
        # The rows whose class is in hand without the audit stand only for themselves.
        is_certain = (data.known >= 0) & ~data.audited
        if not data.audited[is_labelled].any():
            is_certain |= is_labelled
        truth = one_hot(np.where(data.known >= 0, data.known, data.labels), g)
        working = np.where(is_labelled, one_hot(data.labels, g), working)
        working = np.where(is_certain, truth, working)

        self.data = data
        self._inverse_probabilities = np.where(is_certain, 1.0, weights * data.audited)  # R / π
        self._truth = truth * (self._inverse_probabilities > 0)
        self._residuals = self._inverse_probabilities * (truth - working)
        self._strata = np.unique(strata[data.audited], return_inverse=True)[1]
        self.indicators = working + self._residuals

    def _metric(self, augmented: Array, observed: Array, residual: Array) -> Metric:
        """Return the total of a column, given its three forms for each row."""
        weights = self.data.weights
        total = float(weights @ augmented)
        return Metric(
            value=total,
            draws=np.array([total]),
            influence=weights[:, None] * np.column_stack([augmented, observed, residual]),
            squared_weights=(weights * self.data.sampling_weights) @ augmented,
        )

    def total(self, column: Array | float) -> Metric:
        values = np.broadcast_to(1.0 * column, self.data.weights.shape)
        return self._metric(values, values * (self._inverse_probabilities > 0), 0 * values)

    def class_totals(self, classes: Array | int, *columns: Array | float) -> list[Metric]:
        n = len(self.data.weights)
        codes = np.broadcast_to(classes, n)
        cells = (codes, np.arange(n))
        augmented = self.indicators[cells] * (codes >= 0)
        observed = self._truth[cells] * (codes >= 0)
        residual = self._residuals[cells] * (codes >= 0)
        return [
            self._metric(column * augmented, column * observed, column * residual)
            for column in columns
        ]

    def variance(self, metric: Metric) -> float:
        squares = metric.influence[:, _OBSERVED] ** 2 / self.data.frequencies
        sampling_rows = self._inverse_probabilities @ squares

        residuals = metric.influence[self.data.audited, _RESIDUAL]
        sizes = np.bincount(self._strata)[self._strata]  # n_h, for each audited row
        means = np.bincount(self._strata, residuals)[self._strata] / sizes
        # A stratum of one row has no mean of its own, and is centred at 0.
        deviations = np.where(sizes > 1, residuals - means, residuals)
        unaudited = 1 - 1 / self._inverse_probabilities[self.data.audited]  # 1 − π
        auditing = (sizes / np.maximum(sizes - 1, 1) * unaudited) @ deviations**2

        augmented = metric.influence[:, _AUGMENTED]
        within_groups = (np.bincount(self.data.units, augmented) ** 2).sum() - augmented @ augmented
        # A negative estimate of the correlation within groups is more likely noise than real.
        return float(sampling_rows + auditing + max(within_groups, 0))

    def _effective_size(self, metric: Metric, value: float) -> float:
        """Return the size for Wilson's interval.

        At 0 and 1 the variance V is zero, and says nothing. The number of rows is then divided by
        the mean of 1/π, so that no wrong label among 40 audited rows counts as 0 of about 40.
        """
        size = super()._effective_size(metric, value)
        if NEGLIGIBLE < value < 1 - NEGLIGIBLE:
            return size
        represented = self.data.weights * self._inverse_probabilities
        return size / np.average(self._inverse_probabilities, weights=represented)

    def replicate(self, number: int, k: int) -> Array:
        return self.indicators[k]
