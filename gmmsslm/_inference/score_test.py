"""Rao's score test for adding terms to a logistic regression, and terms to try in it.

Under the null model, an event m has the probability q, whose log odds are linear in some terms z.
The test asks whether further terms x belong in the log odds too. A row with the weight w has the
residual r = w(m − q) and a variance v, which is wq(1 − q) if the null model is true.

Each x is first replaced by its residual from the regression on z with the weights v. That allows
for the estimation of the coefficients of z. The score and its variance are then

    U = Σ r x,      V = Σ v xx',

and U'V⁻¹U is approximately χ² under the null model. If the rows are sampled in units, such as
patients, the variance can be estimated by Σ u u' instead, where u is the sum of r x in one unit.
"""

import numpy as np

from gmmsslm._core.arrays import Array

# Singular values of Σ v zz' below this fraction of the largest are taken to be zero.
_RANK_TOLERANCE = 1e-12
# This is added to a score's variance, so that a term that does not vary has a p-value near 1.
_VARIANCE_FLOOR = 1e-9
# A constant term is divided by this number instead of by zero.
_SMALLEST_SCALE = 1e-300


class ScoreTest:
    """The scores of d added terms, which can be tested together or one at a time.

    Parameters
    ----------
    added_terms : ndarray of shape (d, n)
        The terms x.
    null_terms : ndarray of shape (k, n)
        The terms z. They may be collinear, and k may be zero.
    residuals, variances : ndarray of shape (n,)
        Each row's r and v, which include its weight.
    units : ndarray of shape (n,) or None
        The code of each row's sampling unit, or None if the rows are independent.
    """

    def __init__(
        self,
        added_terms: Array,
        null_terms: Array,
        *,
        residuals: Array,
        variances: Array,
        units: Array | None,
    ) -> None:
        """Adjust the added terms for the null terms, and sum their scores."""
        weighted_null = null_terms * variances  # (k, n)
        null_information = weighted_null @ null_terms.T  # (k, k)
        cross_information = weighted_null @ added_terms.T  # (k, d)
        slopes, *_ = np.linalg.lstsq(null_information, cross_information, rcond=_RANK_TOLERANCE)

        self._terms = added_terms - slopes.T @ null_terms  # (d, n)
        self._variances = variances
        self._scores = self._terms @ residuals  # U (d,)
        self._unit_scores: Array | None = None  # (d, units)
        if units is not None:
            totals = [np.bincount(units, weights=term * residuals) for term in self._terms]
            self._unit_scores = np.reshape(totals, (len(totals), units.max() + 1))

    def joint_statistic(self, squared_residuals: Array) -> float:
        """Return U'V⁻¹U, which tests all d terms, with an empirical estimate of V.

        With units, that estimate is Σ u u'. Otherwise it is Σ w(m − q)² xx', and
        ``squared_residuals`` (n,) holds the factors w(m − q)².
        """
        if self._unit_scores is None:
            covariance = (self._terms * squared_residuals) @ self._terms.T
        else:
            covariance = self._unit_scores @ self._unit_scores.T
        return float(self._scores @ np.linalg.pinv(covariance) @ self._scores)

    def separate_statistics(self) -> Array:
        """Return the χ²₁ statistic U_j² / V_jj of each term alone, (d,).

        With units, V_jj is the larger of its two estimates, which makes the test conservative.
        """
        score_variances = self._terms**2 @ self._variances
        if self._unit_scores is not None:
            between_units = (self._unit_scores**2).sum(axis=1)
            score_variances = np.maximum(score_variances, between_units)
        return self._scores**2 / (score_variances + _VARIANCE_FLOOR)


def centred(terms: Array, counts: Array) -> Array:
    """Subtract its weighted mean from each term (k, n). A missing value becomes 0."""
    totals = np.nan_to_num(terms) @ counts
    observed_counts = ~np.isnan(terms) @ counts
    means = totals / observed_counts
    return np.nan_to_num(terms - means[:, None])


def with_squares(features: Array, counts: Array) -> Array:
    """Return the features (p, n), centred and scaled into [−1, 1], then their squares: (2p, n)."""
    terms = centred(features, counts)
    terms /= np.abs(terms).max(axis=1, keepdims=True).clip(min=_SMALLEST_SCALE)
    return np.vstack([terms, terms**2])
