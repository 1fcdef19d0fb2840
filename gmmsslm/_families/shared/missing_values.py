"""Blank cells, missing at random: a row is scored by the marginal density of what it has.

With m a row's blank columns and C = (P_mm)⁻¹, the marginal's squared distance is that of the row
completed by its conditional mean, and its log det is log det P + log det C. All rows of a batch
have their blanks in the same places.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array


def no_blanks(title: str) -> str:
    return (
        f"A model of {title} cannot take missing values in numeric features. Use another family, "
        "or fill them in, as impute does."
    )


class Group(NamedTuple):
    """The rows with m blanks each."""

    rows: Array  # (n_m,)
    columns: Array  # (n_m, m)
    patterns: Array  # the distinct rows of ``columns``
    pattern_of: Array  # (n_m,)


class Completed(NamedTuple):
    residuals: Array  # y − μ, with conditional means in the blanks (..., p, n)
    log_det: Array  # of C (..., n)
    covariances: list[Array]  # C (..., n_m, m, m), for each group


class Blanks:
    """Where a chunk of rows (..., p, n) is blank."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.mask = np.isnan(rows[(0,) * (rows.ndim - 2)])  # (p, n)
        counts = self.mask.sum(0)
        self.dimension = len(self.mask) - counts
        self.groups = []
        for m in np.unique(counts[counts > 0]):
            members = np.flatnonzero(counts == m)
            columns = np.nonzero(self.mask.T[members])[1].reshape(-1, m).astype(np.uint8)
            keys = columns.view(f"V{m}").ravel()
            _, firsts, pattern_of = np.unique(keys, return_index=True, return_inverse=True)
            self.groups.append(Group(members, columns, columns[firsts], pattern_of))

    def complete(self, mu: Array, precision: Array) -> Completed:
        """For means (..., g, p) and precisions (..., g or 1, p, p)."""
        residuals = np.where(self.mask, 0, self.rows[..., None, :, :] - mu[..., None])
        pulls = precision @ residuals
        log_det, covariances = np.zeros((*precision.shape[:-2], self.mask.shape[1])), []
        for rows, columns, patterns, pattern_of in self.groups:
            block = precision[..., patterns[:, :, None], patterns[:, None, :]]
            log_det[..., rows] = -np.linalg.slogdet(block)[1][..., pattern_of]
            covariances.append(np.linalg.inv(block)[..., pattern_of, :, :])
            places = (..., columns, rows[:, None])
            residuals[places] = -np.einsum("...ij,...j->...i", covariances[-1], pulls[places])
        return Completed(residuals, log_det, covariances)

    def by_entry(self, completed: Completed, at: Array, count: int) -> Array:
        """Each row's C by the free entries of a matrix, then a zero: (..., count + 1, n)."""
        entries = np.zeros((*completed.log_det.shape[:-1], count + 1, self.mask.shape[1]))
        for (rows, columns, _, _), covariance in zip(
            self.groups, completed.covariances, strict=True
        ):
            places = at[columns[:, :, None], columns[:, None, :]]
            entries[..., places, rows[:, None, None]] = covariance
        entries[..., -1, :] = 0
        return entries
