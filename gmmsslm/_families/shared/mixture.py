"""Gaussian mixtures in their usual parameters: the `Rule` of Gaussian classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from gmmsslm._core.arrays import LOG_2PI, Array, chunks, outer, transposed
from gmmsslm._core.rule import Block
from gmmsslm._families.shared.missing_values import Blanks


class Mixture(NamedTuple):
    """``pi`` (..., g), ``mu`` (..., g, p) and ``sigma`` (..., g, p, p), or (..., 1, p, p)."""

    pi: Array
    mu: Array
    sigma: Array

    @property
    def has_density(self) -> bool:
        return True

    @property
    def p(self) -> int:
        return self.mu.shape[-1]

    def select(self, index: Any) -> "Mixture":
        return Mixture(self.pi[index], self.mu[index], self.sigma[index])

    def scores(self, rows: Array) -> Array:
        """a_k(y) = log π_k + log N(y; μ_k, Σ_k)."""
        return elliptical_scores(self, rows, gaussian_kernel)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        g, p = self.mu.shape
        classes = rng.choice(g, size=shape, p=self.pi)
        rows = rng.standard_normal((*shape, p))
        factors = np.broadcast_to(np.linalg.cholesky(self.sigma), (g, p, p))
        for k in range(g):
            members = classes == k
            rows[members] = self.mu[k] + rows[members] @ factors[k].T
        return transposed(rows), classes

    def blocks(self) -> list[Block]:
        owner = "common" if self.sigma.shape[-3] == 1 else "class"
        return [
            Block("pi", self.pi, ("class",), "logit"),
            Block("mu", self.mu, ("class", "feature")),
            Block("sigma", self.sigma, (owner, "feature", "feature"), "log"),
        ]

    def ellipses(self, rows: Array) -> tuple["Mixture", Array]:
        return self, rows

    def marginal(self, columns: list[int]) -> "Mixture":
        return Mixture(self.pi, self.mu[:, columns], self.sigma[:, columns][:, :, columns])

    def outlines(self, outside: float) -> Array:
        return outlines_at(self, np.full(len(self.pi), -2 * np.log(outside)))

    def expected_cells(self, rows: Array, tau: Array) -> Array:
        return (tau[:, None] * blank_moments(self, rows)[0]).sum(0)

    def cell_quantiles(self, rows: Array, normal_scores: Array) -> Array:
        """Of each blank cell given its row and class, at these normal scores: (k, g, p, n)."""
        means, variances = blank_moments(self, rows)
        return means + normal_scores[:, None, None, None] * np.sqrt(variances)


def outlines_at(mixture: Mixture, squares: Array) -> Array:
    """The ellipses (g, 2, points) at these squared distances (g,) from two features' means."""
    angles = np.linspace(0, 2 * np.pi, 200)
    circles = np.sqrt(squares)[:, None, None] * np.array([np.cos(angles), np.sin(angles)])
    return mixture.mu[..., None] + np.linalg.cholesky(mixture.sigma) @ circles


def blank_moments(mixture: Mixture, rows: Array) -> tuple[Array, Array]:
    """Each cell's mean and variance (g, p, n), given its class and the cells that its row has."""
    blanks, p = Blanks(rows), mixture.p
    completed = blanks.complete(mixture.mu, np.linalg.inv(mixture.sigma))
    diagonal = np.where(np.eye(p, dtype=bool), np.arange(p), p)
    variances = blanks.by_entry(completed, diagonal, p)[:, :-1]
    return mixture.mu[..., None] + completed.residuals, variances


def squared_distances(classes: Any, rows: Array) -> Array:
    """Mahalanobis's (g, n), on the cells that each row has."""
    mixture = Mixture(classes.pi, classes.mu, classes.sigma)
    # The kernel is all that differs between these two scores.
    with_squares = elliptical_scores(mixture, rows, lambda squares, _: squares)
    without = elliptical_scores(mixture, rows, lambda squares, _: 0 * squares)
    return np.maximum(with_squares - without, 0)


def gaussian_kernel(distances: Array, dimension: Any) -> Array:
    """The log density of a standard normal row, given its squared length."""
    return -(distances + dimension * LOG_2PI) / 2


def elliptical_scores(
    mixture: Mixture, rows: Array, kernel: Callable[[Array, Any], Array]
) -> Array:
    """log π_k − ½ log det Σ_k + kernel(squared Mahalanobis distances (..., g, n), dimension)."""
    p, n = rows.shape[-2:]
    factor = np.linalg.cholesky(mixture.sigma)
    half_log_det = np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(-1)
    offset = (np.log(mixture.pi) - half_log_det)[..., None]  # (..., g, 1)
    inverse = np.linalg.inv(factor)
    batch = np.broadcast_shapes(offset.shape[:-2], rows.shape[:-2])
    scores = np.empty((offset.shape[-2], *batch, n))
    for part in chunks(n, offset.size * max(p, 1)):
        if np.isnan(rows[..., part].sum()):
            blanks, precision = Blanks(rows[..., part]), transposed(inverse) @ inverse
            residuals, log_det, _ = blanks.complete(mixture.mu, precision)
            distances = ((inverse @ residuals) ** 2).sum(-2)
            marginal = offset + log_det / 2 + kernel(distances, blanks.dimension)
            scores[..., part] = np.moveaxis(marginal, -2, 0)
            continue
        standard = inverse @ (rows[..., None, :, part] - mixture.mu[..., None])  # (..., g, p, n)
        distances = np.einsum("...in,...in->...n", standard, standard)
        scores[..., part] = np.moveaxis(offset + kernel(distances, p), -2, 0)
    return scores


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


def linear_rule(mixture: Mixture) -> tuple[Array, Array]:
    """β₀ (...) and β (..., p) of two classes with a common covariance."""
    pi, mu, sigma = mixture
    beta = np.linalg.solve(sigma[..., 0, :, :], (mu[..., 0, :] - mu[..., 1, :])[..., None])[..., 0]
    return np.log(pi[..., 0] / pi[..., 1]) - (mu.mean(-2) * beta).sum(-1), beta


def linear_error(beta0: Array, beta: Array, truth: Mixture) -> Array:
    """The exact error rates (B,) of linear rules (B,) and (B, p), for two Gaussian classes."""
    centres = beta0[:, None] + beta @ truth.mu.T
    sd = np.sqrt(np.einsum("bi,kij,bj->bk", beta, truth.sigma, beta))
    constant = np.where(centres >= 0, np.inf, -np.inf)  # a rule with β = 0 gives one answer
    return ndtr(np.divide(centres, sd, out=constant, where=sd > 0) * [-1, 1]) @ truth.pi
