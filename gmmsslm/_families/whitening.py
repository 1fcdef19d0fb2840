"""The linear map that frees a fit from the features' units."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture

# A feature's standard deviation relative to its mean, and the share of it left by the others.
CONSTANT_BELOW, COLLINEAR_BELOW = 1e-13, 1e-6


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


def whiten(sample: Sample) -> tuple[Sample, Whitening]:
    """The sample with mean zero and unit covariance; shared rows are whitened once for all."""
    counts = sample.counts
    if len(sample.rows) < len(counts):
        counts = counts.sum(0, keepdims=True)
    shares = (counts / counts.sum(-1, keepdims=True))[..., None]
    centre = sample.rows @ shares
    rows = np.subtract(sample.rows, centre, order="C")
    count, p, n = rows.shape
    parts = list(chunks(n, count * p))
    covariance = sum(rows[..., i] @ (transposed(rows[..., i]) * shares[:, i]) for i in parts)
    # Inverting on the correlation scale keeps columns of very different size accurate.
    sd = np.sqrt(np.diagonal(covariance, 0, 1, 2))
    if (sd <= CONSTANT_BELOW * np.abs(centre[..., 0])).any():
        raise np.linalg.LinAlgError("a feature is constant")
    unit_factor = np.linalg.cholesky(covariance / outer(sd, sd))
    if unit_factor.diagonal(0, 1, 2).min() < COLLINEAR_BELOW:
        raise np.linalg.LinAlgError("the features are collinear")
    inverse = np.linalg.inv(unit_factor) / sd[:, None, :]
    for part in parts:
        rows[..., part] = inverse @ rows[..., part]
    factor = sd[:, :, None] * unit_factor
    whitening = Whitening(transposed(centre), factor[:, None], inverse[:, None])
    return sample._replace(rows=rows), whitening
