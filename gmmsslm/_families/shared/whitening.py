"""The linear map that frees a fit from the features' units."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture

# A feature's standard deviation relative to its mean, and the share of it left by the others.
CONSTANT_BELOW, COLLINEAR_BELOW = 1e-13, 1e-6
_AFFINE_FORMS = ("EEE", "VEE", "EVV", "VVV")


class Whitening(NamedTuple):
    """The map y = centre + factor·z, with ``centre`` (S, 1, p) and ``factor`` (S, 1, p, p)."""

    centre: Array
    factor: Array
    inverse: Array

    @property
    def log_det(self) -> Array:
        """What whitening adds to each row's log density: (S,)."""
        return np.log(self.factor[:, 0].diagonal(0, 1, 2)).sum(-1)

    def apply(self, mixture: Mixture) -> Mixture:
        mu = (mixture.mu - self.centre) @ transposed(self.inverse[:, 0])
        pi = np.broadcast_to(mixture.pi, mu.shape[:-1])
        return Mixture(pi, mu, self.inverse @ mixture.sigma @ transposed(self.inverse))

    def undo(self, mixture: Mixture) -> Mixture:
        sigma = self.factor @ mixture.sigma @ transposed(self.factor)
        mu = self.centre + mixture.mu @ transposed(self.factor[:, 0])
        return Mixture(mixture.pi, mu, (sigma + transposed(sigma)) / 2)


def standardised(sample: Sample, spec: Spec) -> tuple[Sample, Whitening]:
    """The sample under the widest kind of linear map that leaves the spec's model as it is."""
    if (
        spec.covariance in _AFFINE_FORMS
        and not spec.shrinkage
        and not has_missing_values(sample.rows)
    ):
        return whiten(sample)
    by_column = spec.covariance in _AFFINE_FORMS or (spec.diagonal and not spec.spherical)
    # A prior's rows are filled in where the data have blanks, so it depends on the units.
    return rescale_columns(sample, by_column, bool(spec.prior) and has_missing_values(sample.rows))


def has_missing_values(rows: Array) -> bool:
    return bool(np.isnan(rows[0].sum()))


def _shares(sample: Sample, apart: bool = False) -> Array:
    """Each row's share (S or 1, n, 1) of its sample, or of all samples if they share their rows."""
    counts = sample.counts
    if len(sample.rows) < len(counts) and not apart:
        counts = counts.sum(0, keepdims=True)
    return (counts / counts.sum(-1, keepdims=True))[..., None]


def rescale_columns(
    sample: Sample, by_column: bool = True, apart: bool = False
) -> tuple[Sample, Whitening]:
    """The sample centred, with unit variance in each column or on average. Blanks stay blank.

    ``apart`` gives each sample its own units, for a model that depends on them.
    """
    shares, rows, seen = _shares(sample, apart), sample.rows, 1.0
    if blank := has_missing_values(rows):
        seen = np.maximum(~np.isnan(rows) @ shares, 1e-300)
    centre = (np.nan_to_num(rows) if blank else rows) @ shares / seen
    rows = np.subtract(rows, centre, order="C")
    sd = np.sqrt((np.nan_to_num(rows) if blank else rows) ** 2 @ shares / seen)  # (S, p, 1)
    if (sd <= CONSTANT_BELOW * np.abs(centre)).any():
        raise np.linalg.LinAlgError("a feature is constant")
    if not by_column and sd.size:
        sd[:] = np.sqrt((sd**2).mean(1, keepdims=True))
    rows /= sd
    identity = np.eye(rows.shape[1])
    whitening = Whitening(transposed(centre), (identity * sd)[:, None], (identity / sd)[:, None])
    return sample._replace(rows=rows), whitening


def whiten(sample: Sample) -> tuple[Sample, Whitening]:
    """The sample with mean zero and unit covariance; shared rows are whitened once for all."""
    shares = _shares(sample)
    centre = sample.rows @ shares
    rows = np.subtract(sample.rows, centre, order="C")
    count, p, n = rows.shape
    parts = list(chunks(n, count * p + 1))
    covariance = sum(rows[..., i] @ (transposed(rows[..., i]) * shares[:, i]) for i in parts)
    # Inverting on the correlation scale keeps columns of very different size accurate.
    sd = np.sqrt(np.diagonal(covariance, 0, 1, 2))
    if (sd <= CONSTANT_BELOW * np.abs(centre[..., 0])).any():
        raise np.linalg.LinAlgError("a feature is constant")
    unit_factor = np.linalg.cholesky(covariance / outer(sd, sd))
    if unit_factor.diagonal(0, 1, 2).min(initial=1) < COLLINEAR_BELOW:
        raise np.linalg.LinAlgError("the features are collinear")
    inverse = np.linalg.inv(unit_factor) / sd[:, None, :]
    for part in parts:
        rows[..., part] = inverse @ rows[..., part]
    factor = sd[:, :, None] * unit_factor
    whitening = Whitening(transposed(centre), factor[:, None], inverse[:, None])
    return sample._replace(rows=rows), whitening
