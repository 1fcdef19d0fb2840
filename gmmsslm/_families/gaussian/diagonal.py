"""Natural parameters of the diagonal forms: T(y) = (1, y, y²), or (1, y, Σ_j y_j²) if spherical."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, outer, transposed
from gmmsslm._families.gaussian.natural import Components, Layout
from gmmsslm._families.shared.mixture import Mixture


class DiagonalLayout(Layout):
    """EII, VII, EEI and VVI. It has no `forms`, and its T is narrow enough to expand always."""

    def __init__(self, p: int, g: int, common: bool, spherical: bool) -> None:
        self.sums = np.ones((1, p)) if spherical else np.eye(p)  # which squares each term adds up
        self._place(p, g, common, 1 + p + len(self.sums))
        self._linear, self._squares = slice(1, p + 1), slice(p + 1, None)

    def _join(self, constant: Array, linear: Array, squares: Array) -> Array:
        """Values by term (..., terms); ``squares`` may be common to the classes."""
        squares = np.broadcast_to(squares, (*constant.shape, squares.shape[-1]))
        return np.concatenate([constant[..., None], linear, squares], axis=-1)

    def _evened(self, variances: Array) -> Array:
        """Each variance as the mean of those that share its term."""
        return variances @ self.sums.T / self.sums.sum(1) @ self.sums

    def fill_squares(self, rows: Array, terms: Array) -> None:
        if len(self.sums) == self.p:
            np.square(rows, out=terms[:, self._squares])
        else:
            terms[:, -1] = np.einsum("bin,bin->bn", rows, rows)

    def constrain(self, mixture: Mixture) -> Mixture:
        variances = self._evened(mixture.sigma.diagonal(0, -2, -1))
        return mixture._replace(sigma=variances[..., None] * np.eye(self.p))

    def distinct(self, matrices: Array) -> Array:
        squares = matrices.diagonal(0, -2, -1)[..., 1:] @ self.sums.T
        return self._join(matrices[..., 0, 0], matrices[..., 0, 1:], squares)

    def _point(self, constant: Array, linear: Array, precisions: Array) -> Array:
        points = np.empty((len(constant), self.size))
        squares = precisions @ self.sums.T / self.sums.sum(1) / -2
        points[:, self.position] = self._join(constant, linear, squares)
        return points

    def points(self, mixture: Mixture) -> Array:
        variances = self._evened(mixture.sigma.diagonal(0, -2, -1))
        if not variances.min() > 0:
            raise np.linalg.LinAlgError("a feature is constant")
        linear = mixture.mu / variances
        spread = (linear * mixture.mu + np.log(variances) + LOG_2PI).sum(-1)
        return self._point(np.log(mixture.pi) - spread / 2, linear, 1 / variances)

    def components(self, points: Array) -> Components:
        by_class = points[:, self.position]
        precisions = -2 * by_class[:, : 1 if self.common else None, self._squares] @ self.sums
        proper = (precisions > 0).all((1, 2))
        precisions[~proper] = 1
        mu = by_class[..., self._linear] / precisions
        log_mass = (
            by_class[..., 0] + (precisions * mu**2 + LOG_2PI - np.log(precisions)).sum(-1) / 2
        )
        precision, sigma = (x[..., None] * np.eye(self.p) for x in (precisions, 1 / precisions))
        return Components(log_mass, mu, sigma, precision, proper / precisions.max((1, 2)))

    def expected_terms(self, components: Components) -> tuple[Array, Array]:
        """Each class's variances (B, g or 1, p), which `information` needs, and E[T]."""
        variances, mu = components.sigma.diagonal(0, -2, -1), components.mu
        return variances, self._join(np.ones(mu.shape[:2]), mu, (mu**2 + variances) @ self.sums.T)

    def information(self, at_mean: Array, expected: Array, counts: Array) -> Array:
        variances, mu = at_mean[..., None], expected[..., self._linear, None]
        linear, squares = self._linear, self._squares
        blocks = outer(expected, expected)
        blocks[..., linear, linear] += variances * np.eye(self.p)
        cross = 2 * mu * variances * self.sums.T  # Cov(y, y²) = 2μσ²
        blocks[..., linear, squares] += cross
        blocks[..., squares, linear] += transposed(cross)
        square_variances = 2 * variances**2 + 4 * mu**2 * variances
        blocks[..., squares, squares] += self.sums @ (square_variances * self.sums.T)
        return self.pool_matrices(blocks * counts[..., None, None])

    def solve_information(
        self, counts: Array, pseudo_rows: Any, mu: Array, precision: Array, vector: Array
    ) -> Array:
        by_class, sizes, precisions = (
            vector[self.position],
            counts[:, None],
            precision.diagonal(0, 1, 2),
        )
        d_count, d_first = by_class[:, :1], by_class[:, self._linear]
        d_second = by_class[:, self._squares] / self.sums.sum(1) @ self.sums
        d_mu = (d_first - mu * d_count) / sizes
        moved = self._evened((2 * d_first - mu * d_count) * mu)
        if self.common:
            relative = (precisions * (d_second[:1] - moved.sum(0)) - d_count.sum()) / counts.sum()
        else:
            relative = (precisions * (d_second - moved) - d_count) / sizes  # d log σ²
        d_precisions = -relative * precisions
        shift, turn = precisions * d_mu, d_precisions * mu
        d_constant = (d_count / sizes)[:, 0] - (relative + mu * (2 * shift + turn)).sum(-1) / 2
        return self._point(d_constant[None], (shift + turn)[None], d_precisions[None])[0]

    @cached_property
    def square_cover(self) -> tuple[Array, Array]:
        own = self.terms_per_class
        return np.arange(own), np.arange(own * own).reshape(own, own)


diagonal_layout_of = lru_cache(maxsize=16)(DiagonalLayout)
