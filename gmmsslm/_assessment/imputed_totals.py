"""Totals over plausible truths, arithmetic on them, and their 95% intervals.

A figure is uncertain for two reasons. The truth of these rows is not known, which the draws show.
And the rows are a sample, which each unit's influence on the figure shows. On each side the two
reaches add in squares, so that where every class is known the intervals are Wilson's and DeLong's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import ndtri, stdtrit

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._inference.imputation import ClassData, ImputedClasses

Z_95 = float(ndtri(0.975))
# The sampling variance is averaged over the first few draws, which hold about so many cells.
_CELLS, _MOST_DRAWS = 6000, 20
# The draws come from a model, and the spread of a few dozen answers is itself uncertain.
_MARGIN = 1.1


@dataclass(frozen=True)
class Metric:
    """A total over the rows, or a function of totals. Arithmetic follows the delta method."""

    value: float  # at the best estimate of the truth
    draws: Array  # (S,)
    influence: Array  # of each unit, in the first few draws (units, K)
    step: float = 0.0  # for a share of m rows, 1/m

    @property
    def sampling_variance(self) -> float:
        return float((self.influence**2).sum(0).mean())

    @property
    def spread(self) -> float:
        """Its standard deviation between the draws."""
        draws = self.draws[~np.isnan(self.draws)]
        return float(draws.std()) if len(draws) else np.nan

    def __add__(self, other: "Metric") -> "Metric":
        influence, step = self.influence + other.influence, self.step + other.step
        return Metric(self.value + other.value, self.draws + other.draws, influence, step)

    def __mul__(self, factor: float) -> "Metric":
        influence, step = self.influence * factor, self.step * factor**2
        return Metric(self.value * factor, self.draws * factor, influence, step)

    def __sub__(self, other: "Metric") -> "Metric":
        return self + other * -1

    def __truediv__(self, whole: "Metric") -> "Metric":
        size = whole.value if whole.value > 1e-9 else np.nan
        share = self.value / size
        draws = self.draws / np.where(whole.draws > 1e-9, whole.draws, np.nan)
        return Metric(share, draws, (self.influence - share * whole.influence) / size, 1 / size)


class ImputedTotals:
    """Weighted totals over the rows, in each of the plausible truths (S, n)."""

    def __init__(self, rows: ClassData, truths: ImputedClasses) -> None:
        n = len(rows.labels)
        self.rows, self.truths, self.chances = rows, truths.draws, truths.chances
        self.first = self.truths[: min(1 + _CELLS // n, _MOST_DRAWS)]
        self.by_unit = csr_matrix((rows.weights / np.sqrt(rows.copies), (rows.units, np.arange(n))))
        self.quantile = Z_95
        if self.by_unit.shape[0] < n:  # groups: Student's t, on their effective number
            sizes = np.bincount(rows.units, rows.weights)
            count = max(sizes.sum() ** 2 / (sizes @ sizes), 2)
            self.quantile = stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1))

    def total(self, column: Any) -> Metric:
        """Of a column (n,) that does not depend on the truth."""
        column = np.broadcast_to(1.0 * column, self.rows.weights.shape)
        value = self.rows.weights @ column
        return Metric(value, np.array([value]), self.by_unit @ column[:, None])

    def where(self, codes: Any, *columns: Any) -> list[Metric]:
        """Each column's total over the rows whose true class is ``codes``: one, or one a row."""
        codes, *full = np.broadcast_arrays(codes, *columns, self.rows.weights)[:-1]
        codes, weighted = codes.astype(self.truths.dtype), np.array(full) * self.rows.weights
        draws = np.zeros((len(columns), len(self.truths)))
        for part in chunks(len(codes), len(self.truths)):
            draws += weighted[:, part] @ (self.truths[:, part] == codes[part]).T
        chances = self.rows.weights * (codes >= 0) * self.chances[codes, np.arange(len(codes))]
        holds = 1.0 * (self.first == codes).T  # (n, K)
        return [
            Metric(chances @ column, own, self.by_unit @ (holds * column[:, None]))
            for own, column in zip(draws, full, strict=True)
        ]

    def interval(self, figure: Metric, is_difference: bool = False) -> tuple[float, float, float]:
        """The estimate and its ends, for a figure from 0 to 1 or a difference of two."""
        value, draws = figure.value, figure.draws[~np.isnan(figure.draws)]
        if np.isnan(value):
            return np.nan, np.nan, np.nan
        variance = figure.sampling_variance
        if is_difference:  # with half a row added to each kind of disagreement (Agresti and Min)
            down = up = self.quantile * np.sqrt(variance + (figure.step / 2) ** 2)
        else:
            value = float(np.clip(value, 0, 1))
            step = variance / (value * (1 - value)) if 1e-9 < value < 1 - 1e-9 else 0
            step = max(step, figure.step) if figure.step or step else 1 / self.rows.weights.sum()
            down, up = np.abs(np.array(wilson(value, 1 / step, self.quantile)) - value)
        low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (0, 1)
        low = value - np.hypot(_MARGIN * max(value - low, 0), down)
        high = value + np.hypot(_MARGIN * max(high - value, 0), up)
        return value, max(low, -1.0 if is_difference else 0.0), min(high, 1.0)


def wilson(share: Any, size: Any, z: float = Z_95) -> tuple[Array, Array]:
    """The score interval of a share of so many rows."""
    centre = (share + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * np.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2) / (1 + z**2 / size)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
