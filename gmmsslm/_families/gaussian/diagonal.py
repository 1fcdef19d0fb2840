"""The natural parameters of Gaussian classes with diagonal covariance matrices.

The notation is that of ``natural.py``. The terms are T(y) = (1, y, y²) for the forms EEI and VVI,
with the square taken feature by feature. For the spherical forms EII and VII they are
T(y) = (1, y, Σ_j y_j²).
"""

from functools import cached_property, lru_cache

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, outer, transposed
from gmmsslm._families.gaussian.natural import Components, Layout, ProductCover
from gmmsslm._families.shared.mixture import Mixture


class DiagonalLayout(Layout):
    """The `Layout` of the forms EII, VII, EEI and VVI.

    It does not support `forms` or `paired_moments`. They are not needed, because T is short enough
    to be computed for every row, and diagonal covariances are never shrunk.
    """

    def __init__(self, p: int, g: int, common: bool, spherical: bool) -> None:
        """Lay out p features and g classes, whose covariance may be common or spherical."""
        # The quadratic terms are this matrix (quadratic terms, p) times the squares y².
        self._square_map = np.ones((1, p)) if spherical else np.eye(p)
        self._set_positions(p, g, common, term_count=1 + p + len(self._square_map))
        self._linear_terms = slice(1, p + 1)
        self._quadratic_terms = slice(p + 1, None)

    def _join(self, constant: Array, linear: Array, quadratic: Array) -> Array:
        """Join values for the three kinds of term into one array (..., g, terms).

        ``quadratic`` may be common to the classes.
        """
        quadratic = np.broadcast_to(quadratic, (*constant.shape, quadratic.shape[-1]))
        return np.concatenate([constant[..., None], linear, quadratic], axis=-1)

    def _mean_by_term(self, values: Array) -> Array:
        """Average values (..., p) over the features of each quadratic term."""
        return values @ self._square_map.T / self._square_map.sum(axis=1)

    def _equalise(self, values: Array) -> Array:
        """Replace values (..., p) by their mean if the form is spherical, or else keep them."""
        return self._mean_by_term(values) @ self._square_map

    def _variances(self, mixture: Mixture) -> Array:
        """Return the variances (B, g or 1, p) of a batch of mixtures, constrained to this form."""
        return self._equalise(mixture.sigma.diagonal(axis1=-2, axis2=-1))

    def fill_squares(self, rows: Array, terms: Array) -> None:
        """Write the squares of ``rows`` (B, p, n), or their sum, into ``terms`` (B, terms, n)."""
        if len(self._square_map) == self.p:
            np.square(rows, out=terms[:, self._quadratic_terms])
        else:
            terms[:, -1] = np.einsum("bin,bin->bn", rows, rows)

    def constrain(self, mixture: Mixture) -> Mixture:
        """Set the correlations to zero, and average the variances if the form is spherical."""
        sigma = self._variances(mixture)[..., None] * np.eye(self.p)
        return mixture._replace(sigma=sigma)

    def to_terms(self, matrices: Array) -> Array:
        """Convert sums of (1, y)(1, y)', with shape (..., p + 1, p + 1), to sums of T(y)."""
        squares = matrices.diagonal(axis1=-2, axis2=-1)[..., 1:]
        quadratic = squares @ self._square_map.T
        return self._join(matrices[..., 0, 0], matrices[..., 0, 1:], quadratic)

    def _assemble(self, constant: Array, linear: Array, precision: Array) -> Array:
        """Return the points of c (B, g), b (B, g, p) and the diagonals of P (B, g or 1, p)."""
        quadratic = self._mean_by_term(precision) / -2
        points = np.empty((len(constant), self.size))
        points[:, self.position] = self._join(constant, linear, quadratic)
        return points

    def points(self, mixture: Mixture) -> Array:
        """Return the points (B, size) of a batch of mixtures, after constraining them."""
        variances = self._variances(mixture)
        if not variances.min() > 0:
            raise np.linalg.LinAlgError("a feature is constant")
        linear = mixture.mu / variances
        # This is −2 log N(0; μ_k, Σ_k).
        deviance_at_zero = (linear * mixture.mu + np.log(variances) + LOG_2PI).sum(axis=-1)
        constant = np.log(mixture.pi) - deviance_at_zero / 2
        return self._assemble(constant, linear, 1 / variances)

    def components(self, points: Array) -> Components:
        """Return the classes of the points (B, size), as `Layout.components` does."""
        coefficients = points[:, self.position]  # (B, g, terms)
        covariance_count = 1 if self.common else self.g
        quadratic = coefficients[:, :covariance_count, self._quadratic_terms]
        precisions = -2 * quadratic @ self._square_map  # 1/σ² (B, g or 1, p)
        is_proper = (precisions > 0).all(axis=(1, 2))
        precisions[~is_proper] = 1

        mu = coefficients[..., self._linear_terms] / precisions
        deviance_at_zero = (precisions * mu**2 + LOG_2PI - np.log(precisions)).sum(axis=-1)
        identity = np.eye(self.p)
        return Components(
            log_mass=coefficients[..., 0] + deviance_at_zero / 2,
            mu=mu,
            sigma=(1 / precisions)[..., None] * identity,
            precision=precisions[..., None] * identity,
            min_variance=is_proper / precisions.max(axis=(1, 2)),
        )

    def expected_terms(self, components: Components) -> tuple[Array, Array]:
        """Return the extra moments that `information` needs, and E_k[T] (B, g, terms).

        In this layout the extra moments are the variances (B, g or 1, p).
        """
        mu = components.mu
        variances = components.sigma.diagonal(axis1=-2, axis2=-1)
        quadratic = (mu**2 + variances) @ self._square_map.T
        return variances, self._join(np.ones(mu.shape[:2]), mu, quadratic)

    def information(self, extra_moments: Array, expected: Array, counts: Array) -> Array:
        """Return the complete-data information Σ_k n_k E_k[TT'], with shape (B, size, size).

        E[TT'] = E[T]E[T]' + Cov(T). Within a class the features are independent, and each has

            Var(y) = σ²,      Cov(y, y²) = 2μσ²,      Var(y²) = 2σ⁴ + 4μ²σ².
        """
        linear = self._linear_terms
        quadratic = self._quadratic_terms
        variances = extra_moments[..., None]  # (B, g or 1, p, 1)
        mu = expected[..., linear, None]  # (B, g, p, 1)

        blocks = outer(expected, expected)  # (B, g, terms, terms)
        blocks[..., linear, linear] += variances * np.eye(self.p)
        cross_covariance = 2 * mu * variances * self._square_map.T
        blocks[..., linear, quadratic] += cross_covariance
        blocks[..., quadratic, linear] += transposed(cross_covariance)
        square_variances = 2 * variances**2 + 4 * mu**2 * variances
        square_covariance = self._square_map @ (square_variances * self._square_map.T)
        blocks[..., quadratic, quadratic] += square_covariance
        return self.pool_matrices(blocks * counts[..., None, None])

    def solve_information(
        self, vector: Array, counts: Array, pseudo_rows: Array | float, mu: Array, precision: Array
    ) -> Array:
        """Follow the steps of `Layout.solve_information`, feature by feature.

        ``pseudo_rows`` is not used, because diagonal covariances are never shrunk.
        """
        sizes = counts[:, None]  # (g, 1)
        precisions = precision.diagonal(axis1=1, axis2=2)  # (g or 1, p)
        d_sums = vector[self.position]  # (g, terms)
        d_count = d_sums[:, :1]
        d_sum = d_sums[:, self._linear_terms]
        # A change in a sum of several squares is divided equally among its features.
        d_per_square = d_sums[:, self._quadratic_terms] / self._square_map.sum(axis=1)
        d_squares = d_per_square @ self._square_map

        # μ = Σy / n
        d_mu = (d_sum - mu * d_count) / sizes

        # σ² = (Σy² − nμ²) / n
        d_correction = self._equalise((2 * d_sum - mu * d_count) * mu)  # the change in nμ²
        if self.common:
            d_scatter = d_squares[:1] - d_correction.sum(axis=0)
            d_log_variance = (precisions * d_scatter - d_count.sum()) / counts.sum()
        else:
            d_scatter = d_squares - d_correction
            d_log_variance = (precisions * d_scatter - d_count) / sizes
        d_precisions = -d_log_variance * precisions

        # b = μ / σ²
        through_mu = precisions * d_mu
        through_precision = d_precisions * mu
        d_linear = through_mu + through_precision

        # c = log n − ½ Σ_j (log σ_j² + μ_j² / σ_j²) + constant
        d_deviance = (d_log_variance + mu * (2 * through_mu + through_precision)).sum(axis=-1)
        d_constant = (d_count / sizes)[:, 0] - d_deviance / 2
        return self._assemble(d_constant[None], d_linear[None], d_precisions[None])[0]

    @cached_property
    def product_cover(self) -> ProductCover:
        """All the class-specific terms, because there are few of them."""
        return self._full_cover()


# Many small fits have the same dimensions, so the index arrays are kept between fits.
diagonal_layout_of = lru_cache(maxsize=16)(DiagonalLayout)
