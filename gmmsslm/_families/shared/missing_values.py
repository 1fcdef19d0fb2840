"""Missing feature values in Gaussian and Student t classes.

The values are assumed to be missing at random, so a row is scored by the marginal density of its
observed features. Let P = Σ⁻¹ be the precision matrix of a class and r = y − μ the residual. Write
o for the observed features of a row and m for the missing ones. In a Gaussian class, the missing
residuals have the conditional covariance and mean

    C = (P_mm)⁻¹,      E[r_m | r_o] = −C P_mo r_o.

If r is completed with this conditional mean, the marginal density follows from P:

    r_o' (Σ_oo)⁻¹ r_o = r'Pr,      log det (Σ_oo)⁻¹ = log det P + log det C.

So only the small matrix P_mm is inverted, once for each pattern of missing values. All samples of
a batch must have their missing values in the same places.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array


def missing_values_message(title: str) -> str:
    """Return the error message of a family, named by ``title``, that needs complete rows."""
    return (
        f"A model of {title} cannot take missing values in numeric features. Use another family, "
        "or fill them in first, for example with impute."
    )


class PatternGroup(NamedTuple):
    """The n_m rows that have exactly m missing values, whose m×m matrices fit in one array."""

    rows: Array  # the positions of the rows (n_m,)
    columns: Array  # the missing features of each row (n_m, m)
    patterns: Array  # the distinct rows of ``columns`` (patterns, m)
    pattern_of: Array  # the position of each row's pattern in ``patterns`` (n_m,)


class CompletedRows(NamedTuple):
    """Rows whose missing values are replaced by their conditional means in each class."""

    residuals: Array  # r = y − μ_k (..., g, p, n)
    log_det: Array  # log det C, or 0 for a complete row (..., g or 1, n)
    covariances: list[Array]  # C (..., g or 1, n_m, m, m), for each `PatternGroup`


class MissingPatterns:
    """A chunk of rows, with the positions of its missing values."""

    def __init__(self, rows: Array) -> None:
        """Find the NaNs in rows (..., p, n), and group the rows by how many they have."""
        self.rows = rows
        first_sample = (0,) * (rows.ndim - 2)
        self.mask = np.isnan(rows[first_sample])  # (p, n)
        missing_counts = self.mask.sum(axis=0)  # (n,)
        self.dimension = len(self.mask) - missing_counts  # the observed features of each row (n,)
        self.groups: list[PatternGroup] = []
        for m in np.unique(missing_counts[missing_counts > 0]):
            members = np.flatnonzero(missing_counts == m)
            self.groups.append(self._group(members, m))

    def _group(self, members: Array, m: int) -> PatternGroup:
        """Find the distinct patterns among these rows, each of which has m missing values."""
        _, flat_columns = np.nonzero(self.mask.T[members])
        # A column's position fits in one byte, because at most 200 features are accepted.
        columns = flat_columns.reshape(-1, m).astype(np.uint8)
        # Viewing a row's m bytes as one value lets np.unique compare whole patterns at once.
        keys = columns.view(f"V{m}").ravel()
        _, first_rows, pattern_of = np.unique(keys, return_index=True, return_inverse=True)
        return PatternGroup(members, columns, columns[first_rows], pattern_of)

    def complete(self, mu: Array, precision: Array) -> CompletedRows:
        """Replace each missing residual by its conditional mean, −C P_mo r_o, in every class.

        ``mu`` is (..., g, p), and ``precision`` is (..., g or 1, p, p).
        """
        n = self.mask.shape[1]
        residuals = np.where(self.mask, 0, self.rows[..., None, :, :] - mu[..., None])
        # The missing residuals are still zero, so this product has P_mo r_o in their places.
        precision_residuals = precision @ residuals  # (..., g, p, n)
        log_det = np.zeros((*precision.shape[:-2], n))
        covariances = []
        for rows, columns, patterns, pattern_of in self.groups:
            block = precision[..., patterns[:, :, None], patterns[:, None, :]]  # P_mm by pattern
            _, block_log_det = np.linalg.slogdet(block)
            log_det[..., rows] = -block_log_det[..., pattern_of]
            covariance = np.linalg.inv(block)[..., pattern_of, :, :]  # C by row
            covariances.append(covariance)

            cells = (..., columns, rows[:, None])
            residuals[cells] = -np.einsum(
                "...ij,...j->...i", covariance, precision_residuals[cells]
            )
        return CompletedRows(residuals, log_det, covariances)

    def by_entry(self, completed: CompletedRows, positions: Array, count: int) -> Array:
        """Return chosen entries of each row's conditional covariance: (..., g or 1, count + 1, n).

        The conditional covariance of all p features is C for the missing ones, and zero elsewhere.
        ``positions`` (p, p) says where each of its entries goes in the result. An entry that is
        not wanted has the position ``count``, and the result is zero at that position.
        """
        n = self.mask.shape[1]
        entries = np.zeros((*completed.log_det.shape[:-1], count + 1, n))
        for group, covariance in zip(self.groups, completed.covariances, strict=True):
            columns = group.columns
            targets = positions[columns[:, :, None], columns[:, None, :]]  # (n_m, m, m)
            entries[..., targets, group.rows[:, None, None]] = covariance
        entries[..., -1, :] = 0
        return entries
