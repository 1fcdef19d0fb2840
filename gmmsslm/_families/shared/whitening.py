"""Standardising the features before a fit, so that their units do not affect the search.

A fit works with standardised rows z, and its estimates are mapped back to the user's rows y at the
end. In the shapes, S is the number of samples in a batch, p the number of features and n the
number of rows. Samples that share their rows usually share one map, and S is then 1.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture

# A feature is constant if its standard deviation is at most this fraction of its absolute mean.
CONSTANT_BELOW = 1e-13
# A feature is collinear with the earlier ones if, after a regression on them, its residual
# standard deviation is below this fraction of its standard deviation.
COLLINEAR_BELOW = 1e-6
# The covariance forms that every invertible linear map of the features preserves.
_AFFINE_FORMS = ("EEE", "VEE", "EVV", "VVV")
# This floor avoids a division by zero when a feature is missing in every row of a sample.
_MIN_OBSERVED_FRACTION = 1e-300


class Whitening(NamedTuple):
    """The map y = centre + factor·z from standardised rows z to the user's rows y."""

    centre: Array  # (S, 1, p)
    factor: Array  # lower triangular (S, 1, p, p)
    inverse: Array  # the inverse of ``factor`` (S, 1, p, p)

    @property
    def log_det(self) -> Array:
        """The log determinant (S,) of ``factor``, which is log f(z) − log f(y) for every row."""
        diagonal = self.factor[:, 0].diagonal(axis1=1, axis2=2)
        return np.log(diagonal).sum(axis=-1)

    def apply(self, mixture: Mixture) -> Mixture:
        """Convert a mixture from the user's units to the standardised units."""
        mu = (mixture.mu - self.centre) @ transposed(self.inverse[:, 0])
        pi = np.broadcast_to(mixture.pi, mu.shape[:-1])
        sigma = self.inverse @ mixture.sigma @ transposed(self.inverse)
        return Mixture(pi, mu, sigma)

    def undo(self, mixture: Mixture) -> Mixture:
        """Convert a mixture from the standardised units to the user's units."""
        mu = self.centre + mixture.mu @ transposed(self.factor[:, 0])
        sigma = self.factor @ mixture.sigma @ transposed(self.factor)
        sigma = (sigma + transposed(sigma)) / 2  # rounding can leave it slightly asymmetric
        return Mixture(mixture.pi, mu, sigma)


def standardised(sample: Sample, spec: Spec) -> tuple[Sample, Whitening]:
    """Standardise a sample by the most general linear map that does not change the model.

    The forms EEE, VEE, EVV and VVV allow any map, so the features are whitened. Shrinkage, missing
    values and the forms EEI, VEI, EVI and VVI refer to the individual features, which can then only
    be rescaled one by one. The remaining forms depend on the relative units of the features, so all
    features get the same scale.
    """
    is_affine = spec.covariance in _AFFINE_FORMS
    if is_affine and not spec.shrinkage and not has_missing_values(sample.rows):
        return whiten(sample)
    by_column = is_affine or (spec.diagonal and not spec.spherical)
    # The prior's pseudo-rows treat a missing value as having mean 0 and variance 1. The prior then
    # depends on the units, so each sample must be standardised as it would be if fitted alone.
    depends_on_units = bool(spec.prior) and has_missing_values(sample.rows)
    return rescale_columns(sample, by_column=by_column, per_sample=depends_on_units)


def has_missing_values(rows: Array) -> bool:
    """Say whether rows (S, p, n) have a NaN. All samples have their NaNs in the same places."""
    return bool(np.isnan(rows[0].sum()))


def _row_weights(sample: Sample, per_sample: bool = False) -> Array:
    """Return weights (S or 1, n, 1) that are proportional to the row counts and sum to one.

    Samples that share their rows are pooled into one set of weights, unless ``per_sample``.
    """
    counts = sample.counts
    has_shared_rows = len(sample.rows) < len(counts)
    if has_shared_rows and not per_sample:
        counts = counts.sum(axis=0, keepdims=True)
    weights = counts / counts.sum(axis=-1, keepdims=True)
    return weights[..., None]


def _refuse_constant_features(sd: Array, mean: Array) -> None:
    """Raise a LinAlgError if a standard deviation is no larger than the mean's rounding error."""
    if (sd <= CONSTANT_BELOW * np.abs(mean)).any():
        raise np.linalg.LinAlgError("a feature is constant")


def rescale_columns(
    sample: Sample, by_column: bool = True, per_sample: bool = False
) -> tuple[Sample, Whitening]:
    """Centre and rescale each feature, using its observed values. Missing values stay missing.

    If ``by_column`` is true, every feature gets variance 1. Otherwise all features are divided by
    one number, so that their average variance is 1. With ``per_sample``, samples that share their
    rows still get separate maps, as a model that depends on the units requires.

    A constant feature raises a LinAlgError.
    """
    weights = _row_weights(sample, per_sample)
    if has_missing_values(sample.rows):
        observed_fraction = ~np.isnan(sample.rows) @ weights  # (S, p, 1)
        observed_fraction = np.maximum(observed_fraction, _MIN_OBSERVED_FRACTION)
        centre = np.nan_to_num(sample.rows) @ weights / observed_fraction
        rows = np.subtract(sample.rows, centre, order="C")
        variance = np.nan_to_num(rows) ** 2 @ weights / observed_fraction
    else:
        centre = sample.rows @ weights
        rows = np.subtract(sample.rows, centre, order="C")
        variance = rows**2 @ weights
    sd = np.sqrt(variance)  # (S, p, 1)
    _refuse_constant_features(sd, centre)

    if not by_column and sd.size:
        sd[:] = np.sqrt((sd**2).mean(axis=1, keepdims=True))
    rows /= sd
    identity = np.eye(rows.shape[1])
    factor = identity * sd
    inverse = identity / sd
    whitening = Whitening(transposed(centre), factor[:, None], inverse[:, None])
    return sample._replace(rows=rows), whitening


def whiten(sample: Sample) -> tuple[Sample, Whitening]:
    """Transform the rows so that their mean is zero and their covariance is the identity.

    The new rows are z = L⁻¹(y − ȳ), where LL' is the Cholesky decomposition of the covariance of
    all rows. Samples that share their rows are pooled, and whitened once. Constant or collinear
    features raise a LinAlgError.
    """
    weights = _row_weights(sample)
    centre = sample.rows @ weights  # (S, p, 1)
    rows = np.subtract(sample.rows, centre, order="C")
    sample_count, p, n = rows.shape

    # Working in chunks, and in place, avoids a second copy of a large data set.
    row_chunks = list(chunks(n, sample_count * p + 1))
    covariance = sum(
        rows[..., chunk] @ (transposed(rows[..., chunk]) * weights[:, chunk])
        for chunk in row_chunks
    )
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))  # (S, p)
    _refuse_constant_features(sd, centre[..., 0])

    # Factoring the correlation matrix stays accurate when the features differ greatly in size.
    correlation_factor = np.linalg.cholesky(covariance / outer(sd, sd))
    relative_residual_sd = correlation_factor.diagonal(axis1=1, axis2=2)
    if relative_residual_sd.min(initial=1) < COLLINEAR_BELOW:
        raise np.linalg.LinAlgError("the features are collinear")
    factor = sd[:, :, None] * correlation_factor
    inverse = np.linalg.inv(correlation_factor) / sd[:, None, :]

    for chunk in row_chunks:
        rows[..., chunk] = inverse @ rows[..., chunk]
    whitening = Whitening(transposed(centre), factor[:, None], inverse[:, None])
    return sample._replace(rows=rows), whitening
