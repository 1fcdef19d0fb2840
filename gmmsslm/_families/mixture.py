"""Gaussian mixtures in their usual parameters: densities, moments and draws.

Throughout the core the rows of a data set lie along the last axis, so data are (p, n), and a
leading axis stacks independent problems.
"""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, chunks, outer, transposed


class Mixture(NamedTuple):
    """``pi`` (..., g), ``mu`` (..., g, p) and ``sigma`` (..., g, p, p), or (..., 1, p, p)."""

    pi: Array
    mu: Array
    sigma: Array

    def select(self, index: Any) -> "Mixture":
        """Index the leading axes; ``None`` makes a batch of one."""
        return Mixture(self.pi[index], self.mu[index], self.sigma[index])


def log_joint(mixture: Mixture, rows: Array) -> Array:
    """a_k(y) = log π_k + log N(y; μ_k, Σ_k) for rows (..., p, n), classes first: (g, ..., n)."""
    p, n = rows.shape[-2:]
    factor = np.linalg.cholesky(mixture.sigma)
    half_log_det = np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(-1)
    offset = (np.log(mixture.pi) - half_log_det - p * LOG_2PI / 2)[..., None]
    inverse = np.linalg.inv(factor)
    batch = np.broadcast_shapes(offset.shape[:-2], rows.shape[:-2])
    joint = np.empty((offset.shape[-2], *batch, n))
    for part in chunks(n, offset.size * p):
        scores = inverse @ (rows[..., None, :, part] - mixture.mu[..., None])
        squares = np.einsum("...in,...in->...n", scores, scores)
        joint[..., part] = np.moveaxis(offset - squares / 2, -2, 0)
    return joint


def from_moments(sums: Array, common: bool) -> Mixture:
    """The maximum-likelihood mixture for each class's ``moments``."""
    counts = sums[..., 0, 0]
    mu = sums[..., 0, 1:] / counts[..., None]
    scatter = sums[..., 1:, 1:] - outer(mu, sums[..., 0, 1:])
    total = counts.sum(-1, keepdims=True)
    if common:
        sigma = scatter.sum(-3, keepdims=True) / total[..., None, None]
    else:
        sigma = scatter / counts[..., None, None]
    return Mixture(counts / total, mu, sigma)


def draw(mixture: Mixture, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows (..., p, n) and their classes (..., n) from one mixture; ``shape`` is (..., n)."""
    g, p = mixture.mu.shape
    classes = rng.choice(g, size=shape, p=mixture.pi)
    rows = rng.standard_normal((*shape, p))
    factors = np.broadcast_to(np.linalg.cholesky(mixture.sigma), (g, p, p))
    for k in range(g):
        members = classes == k
        rows[members] = mixture.mu[k] + rows[members] @ factors[k].T
    return transposed(rows), classes
