"""Gaussian mixtures in their usual parameters π, μ and Σ, and what is computed from them.

The score of class k for a row y is a_k(y) = log π_k + log f_k(y), where f_k is the density of the
class. In the shapes, g is the number of classes, p the number of features and n the number of
rows. Leading axes, written "...", hold a batch of mixtures.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.special import ndtr

from gmmsslm._core.arrays import LOG_2PI, Array, chunks, outer, transposed
from gmmsslm._core.rule import Block
from gmmsslm._families.shared.missing_values import MissingPatterns

# The log density of a standardised row, from its squared length and its number of features.
Kernel: TypeAlias = Callable[[Array, int | Array], Array]

# The number of points with which an ellipse is drawn.
_ELLIPSE_POINTS = 200


class EllipticalClasses(Protocol):
    """Any classes that have proportions, centres and scale matrices, shaped as in `Mixture`."""

    @property
    def pi(self) -> Array:
        """The class proportions."""

    @property
    def mu(self) -> Array:
        """The centres of the classes."""

    @property
    def sigma(self) -> Array:
        """The covariance or scale matrices."""


class Mixture(NamedTuple):
    """A Gaussian mixture, or a batch of them. This is the `Rule` of Gaussian classes."""

    pi: Array  # the class proportions (..., g)
    mu: Array  # the means (..., g, p)
    sigma: Array  # the covariances (..., g, p, p), or (..., 1, p, p) if they are common

    @property
    def has_density(self) -> bool:
        """True, because the scores are log densities."""
        return True

    @property
    def p(self) -> int:
        """The number of features."""
        return self.mu.shape[-1]

    def select(self, index: int | np.integer | slice | list[int] | Array | None) -> "Mixture":
        """Index the batch. The index ``None`` makes a batch of one."""
        return Mixture(self.pi[index], self.mu[index], self.sigma[index])

    def scores(self, rows: Array) -> Array:
        """Return a_k(y) = log π_k + log N(y; μ_k, Σ_k) for rows (..., p, n), as (g, ..., n)."""
        return elliptical_scores(self, rows, gaussian_kernel)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Simulate rows (..., p, n) and their classes from one mixture. ``shape`` is (..., n)."""
        g, p = self.mu.shape
        classes = rng.choice(g, size=shape, p=self.pi)
        rows = rng.standard_normal((*shape, p))
        factors = np.broadcast_to(np.linalg.cholesky(self.sigma), (g, p, p))
        for k in range(g):
            members = classes == k
            rows[members] = self.mu[k] + rows[members] @ factors[k].T
        return transposed(rows), classes

    def blocks(self) -> list[Block]:
        """Return π, μ and Σ as named blocks of parameters."""
        is_common = self.sigma.shape[-3] == 1
        class_axis = "common" if is_common else "class"
        return [
            Block("pi", self.pi, axes=("class",), scale="logit"),
            Block("mu", self.mu, axes=("class", "feature")),
            Block("sigma", self.sigma, axes=(class_axis, "feature", "feature"), scale="log"),
        ]

    def ellipses(self, rows: Array) -> tuple["Mixture", Array]:
        """Return the mixture and the rows unchanged, since they are already on the same scale."""
        return self, rows

    def marginal(self, columns: list[int]) -> "Mixture":
        """Return the marginal distribution of these features under one mixture."""
        sigma = self.sigma[:, columns][:, :, columns]
        return Mixture(self.pi, self.mu[:, columns], sigma)

    def outlines(self, outside: float) -> Array:
        """Return for each class the ellipse that leaves out the probability ``outside``.

        The mixture must have two features. The squared Mahalanobis distance Q is then χ² with two
        degrees of freedom, so P(Q > q) = exp(−q/2). The result is (g, 2, points).
        """
        quantile = -2 * np.log(outside)
        return outlines_at(self, np.full(len(self.pi), quantile))

    def expected_cells(self, rows: Array, tau: Array) -> Array:
        """Return the conditional mean (p, n) of each missing value, Σ_k τ_k E[y | observed, k].

        ``tau`` (g, n) holds the posterior class probabilities.
        """
        means, _ = conditional_moments(self, rows)  # (g, p, n)
        return (tau[:, None] * means).sum(axis=0)

    def cell_quantiles(self, rows: Array, normal_scores: Array) -> Array:
        """Return quantiles of each missing value, given its class and the rest of its row.

        ``normal_scores`` (q,) holds the corresponding quantiles of the standard normal
        distribution. The result is (q, g, p, n).
        """
        means, variances = conditional_moments(self, rows)
        return means + normal_scores[:, None, None, None] * np.sqrt(variances)


def outlines_at(mixture: Mixture, squared_radii: Array) -> Array:
    """Return points (g, 2, points) on the ellipses (y − μ_k)' Σ_k⁻¹ (y − μ_k) = q_k.

    The mixture must have two features, and ``squared_radii`` (g,) holds the q_k.
    """
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
    unit_circle = np.array([np.cos(angles), np.sin(angles)])  # (2, points)
    circles = np.sqrt(squared_radii)[:, None, None] * unit_circle
    return mixture.mu[..., None] + np.linalg.cholesky(mixture.sigma) @ circles


def conditional_moments(mixture: Mixture, rows: Array) -> tuple[Array, Array]:
    """Return the mean and variance of each value, given its class and its row's observed values.

    For rows (p, n), the means are (g, p, n) and the variances are (g or 1, p, n). An observed
    value is its own mean, and has variance zero.
    """
    p = mixture.p
    missing = MissingPatterns(rows)
    completed = missing.complete(mixture.mu, np.linalg.inv(mixture.sigma))
    # Only the diagonal of the conditional covariance is wanted. Position p discards an entry.
    positions = np.where(np.eye(p, dtype=bool), np.arange(p), p)
    variances = missing.by_entry(completed, positions, p)[:, :-1]
    means = mixture.mu[..., None] + completed.residuals
    return means, variances


def squared_distances(classes: EllipticalClasses, rows: Array) -> Array:
    """Return the squared Mahalanobis distances (g, ..., n) of rows (..., p, n) from each class.

    The distance of a row with missing values uses only its observed features.
    """
    mixture = Mixture(classes.pi, classes.mu, classes.sigma)
    # These two scores differ only in their kernels, so their difference is the squared distance.
    with_distance = elliptical_scores(mixture, rows, lambda distances, _: distances)
    without_distance = elliptical_scores(mixture, rows, lambda distances, _: 0 * distances)
    return np.maximum(with_distance - without_distance, 0)


def gaussian_kernel(distances: Array, dimension: int | Array) -> Array:
    """Return −(Q + p log 2π)/2, the log density of a standard normal row of squared length Q."""
    return -(distances + dimension * LOG_2PI) / 2


def elliptical_scores(mixture: Mixture, rows: Array, kernel: Kernel) -> Array:
    """Return the scores (g, ..., n) of rows (..., p, n) under classes with elliptical contours.

        a_k(y) = log π_k − ½ log det Σ_k + kernel(Q_k, p),      Q_k = (y − μ_k)' Σ_k⁻¹ (y − μ_k).

    The kernel receives the Q_k with shape (..., g, n). For a row with missing values, Q_k, Σ_k and
    p are those of its observed features.
    """
    p, n = rows.shape[-2:]
    factor = np.linalg.cholesky(mixture.sigma)
    half_log_det = np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)
    offset = (np.log(mixture.pi) - half_log_det)[..., None]  # (..., g, 1)
    inverse_factor = np.linalg.inv(factor)

    g = offset.shape[-2]
    batch_shape = np.broadcast_shapes(offset.shape[:-2], rows.shape[:-2])
    scores = np.empty((g, *batch_shape, n))
    for chunk in chunks(n, offset.size * max(p, 1)):
        chunk_rows = rows[..., chunk]
        if np.isnan(chunk_rows.sum()):
            missing = MissingPatterns(chunk_rows)
            precision = transposed(inverse_factor) @ inverse_factor
            residuals, log_det, _ = missing.complete(mixture.mu, precision)
            distances = ((inverse_factor @ residuals) ** 2).sum(axis=-2)
            chunk_scores = offset + log_det / 2 + kernel(distances, missing.dimension)
        else:
            whitened = inverse_factor @ (chunk_rows[..., None, :, :] - mixture.mu[..., None])
            distances = np.einsum("...in,...in->...n", whitened, whitened)  # (..., g, n)
            chunk_scores = offset + kernel(distances, p)
        scores[..., chunk] = np.moveaxis(chunk_scores, -2, 0)
    return scores


def from_moments(sums: Array, common: bool) -> Mixture:
    """Return the maximum-likelihood mixture for the sufficient statistics of each class.

    ``sums`` (..., g, p + 1, p + 1) holds each class's sum of (1, y)(1, y)', which contains its
    size n_k, Σy and Σyy'. With the scatter matrix W_k = Σyy' − n_k μ_k μ_k', the estimates are

        π_k = n_k / n,      μ_k = Σy / n_k,      Σ_k = W_k / n_k.

    If ``common`` is true, the one covariance is the sum of the W_k, divided by n.
    """
    counts = sums[..., 0, 0]  # (..., g)
    feature_sums = sums[..., 0, 1:]  # (..., g, p)
    mu = feature_sums / counts[..., None]
    scatter = sums[..., 1:, 1:] - outer(mu, feature_sums)  # (..., g, p, p)
    total = counts.sum(axis=-1, keepdims=True)
    if common:
        sigma = scatter.sum(axis=-3, keepdims=True) / total[..., None, None]
    else:
        sigma = scatter / counts[..., None, None]
    return Mixture(counts / total, mu, sigma)


def linear_rule(mixture: Mixture) -> tuple[Array, Array]:
    """Return the linear discriminant function of two classes with a common covariance.

    The log odds of the first class are β₀ + β'y, where

        β = Σ⁻¹(μ₁ − μ₂),      β₀ = log(π₁/π₂) − ½ (μ₁ + μ₂)'β.

    The result is β₀ (...) and β (..., p).
    """
    pi, mu, sigma = mixture
    mean_difference = mu[..., 0, :] - mu[..., 1, :]
    beta = np.linalg.solve(sigma[..., 0, :, :], mean_difference[..., None])[..., 0]
    midpoint = mu.mean(axis=-2)
    beta0 = np.log(pi[..., 0] / pi[..., 1]) - (midpoint * beta).sum(axis=-1)
    return beta0, beta


def linear_error(beta0: Array, beta: Array, truth: Mixture) -> Array:
    """Return the exact error rates (B,) of B linear rules, for two Gaussian classes.

    A rule predicts the first class when β₀ + β'y ≥ 0, with ``beta0`` (B,) and ``beta`` (B, p). In
    class k of the mixture ``truth``, β₀ + β'y is normal with the mean m_k = β₀ + β'μ_k and the
    variance s_k² = β'Σ_kβ. So the error rate is

        π₁ Φ(−m₁/s₁) + π₂ Φ(m₂/s₂).
    """
    means = beta0[:, None] + beta @ truth.mu.T  # (B, 2)
    sd = np.sqrt(np.einsum("bi,kij,bj->bk", beta, truth.sigma, beta))  # (B, 2 or 1)
    # A rule with β = 0 always predicts the same class, which corresponds to m/s = ±∞.
    z = np.where(means >= 0, np.inf, -np.inf)
    np.divide(means, sd, out=z, where=sd > 0)
    class_errors = ndtr(z * [-1, 1])
    return class_errors @ truth.pi
