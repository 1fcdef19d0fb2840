"""The natural parameters of Gaussian classes with full covariance matrices.

With the precision matrix P_k = Σ_k⁻¹, the score of class k is a quadratic function of the row y:

    a_k(y) = log π_k + log N(y; μ_k, Σ_k) = c_k + b_k'y − ½ y'P_k y,
    b_k = P_k μ_k,      c_k = log π_k − ½ (μ_k'P_k μ_k + log det Σ_k + p log 2π).

So a_k(y) = w_k·T(y), like the linear predictor of a regression. The *terms* T(y) are the sufficient
statistics 1, y_i and y_i y_j for i ≤ j. They are the upper triangle of (1, y)(1, y)', read row by
row. Their coefficients w_k are the natural parameters.

A *point* is the vector θ of all natural parameters. It holds the coefficients that are specific to
each class, class by class. With a common covariance these are only c_k and b_k, and the quadratic
coefficients follow once, at the end.

A point need not satisfy Σ_k π_k = 1. The *mass* of class k is the integral of exp a_k(y), and π_k
is its mass divided by the total. A point is *improper* if a precision is not positive definite.

In the shapes, B is the number of points, g the number of classes and p the number of features.
"""

from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, consecutive, outer, transposed
from gmmsslm._families.shared.mixture import Mixture


class Components(NamedTuple):
    """The classes of B points, in their usual parameters."""

    log_mass: Array  # log ∫exp a_k, which is log π_k if the masses sum to one (B, g)
    mu: Array  # (B, g, p)
    sigma: Array  # (B, g or 1, p, p)
    precision: Array  # (B, g or 1, p, p)
    min_variance: Array  # over all classes and directions; 0 if the point is improper (B,)

    def mixture(self) -> Mixture:
        """Return the mixtures whose class proportions are proportional to the masses."""
        mass = np.exp(self.log_mass - self.log_mass.max(axis=-1, keepdims=True))
        pi = mass / mass.sum(axis=-1, keepdims=True)
        return Mixture(pi, self.mu, self.sigma)


class ProductCover(NamedTuple):
    """A subset L of the terms T such that every entry of TT' is also an entry of LT'."""

    terms: Array  # the positions of L in T
    positions: Array  # where each entry of TT' is found in LT', flattened


class Layout:
    """The order of the coefficients in a point, and the conversions between points and mixtures.

    Attributes
    ----------
    term_count : int
        The length of T. It is written "terms" in the shapes.
    terms_per_class : int
        How many of the terms, from the first, have a separate coefficient in each class.
    size : int
        The length of a point.
    position : (g, terms)
        The position in a point of each class's coefficient of each term.
    intercepts : slice
        The positions of the c_k.
    class_parts, class_pairs : list
        The slice of a point that is specific to each class, and these slices for all pairs k < l.
    term_at : (p + 1, p + 1)
        The position in T of each entry of (1, y)(1, y)'.
    """

    def __init__(self, p: int, g: int, common: bool) -> None:
        """Lay out p features and g classes, whose covariance may be ``common``."""
        # Term t is the entry of (1, y)(1, y)' in row _term_row[t] and column _term_column[t].
        row, column = np.triu_indices(p + 1)
        self._term_row = row
        self._term_column = column
        self._flat_entry = row * (p + 1) + column
        self._set_positions(p, g, common, term_count=len(row))

        term = np.arange(self.term_count)
        self.term_at = np.empty((p + 1, p + 1), dtype=np.intp)
        self.term_at[row, column] = term
        self.term_at[column, row] = term

        # In a quadratic form, a term off the diagonal occurs twice.
        self._multiplicity = np.where(row == column, 1.0, 2.0)
        self._form_position = self.position[:, self.term_at]  # (g, p + 1, p + 1)
        self._form_scale = 1 / self._multiplicity[self.term_at]

    def _set_positions(self, p: int, g: int, common: bool, term_count: int) -> None:
        """Set the dimensions, and the position of every coefficient in a point."""
        self.p = p
        self.g = g
        self.common = common
        self.term_count = term_count
        per_class = p + 1 if common else term_count
        self.terms_per_class = per_class
        first_shared = g * per_class
        self.size = first_shared + term_count - per_class

        self.position = np.empty((g, term_count), dtype=np.intp)
        self.position[:, :per_class] = np.arange(first_shared).reshape(g, per_class)
        self.position[:, per_class:] = np.arange(first_shared, self.size)
        self.intercepts = slice(0, first_shared, per_class)
        self.class_parts = consecutive([per_class] * g)
        self.class_pairs = list(combinations(self.class_parts, 2))

    def fill_squares(self, rows: Array, terms: Array) -> None:
        """Write the quadratic terms of ``rows`` (B, p, n) into ``terms`` (B, terms, n)."""
        for i in range(self.p):
            # The products y_i y_j for j ≥ i are consecutive terms.
            start = self.term_at[i + 1, i + 1]
            stop = start + self.p - i
            np.multiply(rows[:, i, None], rows[:, i:], out=terms[:, start:stop])

    def constrain(self, mixture: Mixture) -> Mixture:
        """Return the maximum-likelihood fit of this covariance form to classes with these moments.

        Full covariance matrices have no constraint, so the mixture is returned unchanged.
        """
        return mixture

    def forms(self, points: Array) -> Array:
        """Return the symmetric A_k (..., g, p + 1, p + 1) such that a_k(y) = (1, y)'A_k(1, y)."""
        return points.take(self._form_position, axis=-1) * self._form_scale

    def to_terms(self, matrices: Array) -> Array:
        """Convert sums of (1, y)(1, y)', with shape (..., p + 1, p + 1), to sums of T(y)."""
        flattened = matrices.reshape(*matrices.shape[:-2], -1)
        return flattened.take(self._flat_entry, axis=-1)

    def pool(self, by_class: Array) -> Array:
        """Convert derivatives by the w_k (B, g, terms) to derivatives by the point (B, size).

        The derivatives by a coefficient that all classes share are added up.
        """
        specific = by_class[..., : self.terms_per_class].reshape(len(by_class), -1)
        if not self.common:
            return specific
        shared = by_class[..., self.terms_per_class :].sum(axis=1)
        return np.concatenate([specific, shared], axis=1)

    def pool_matrices(self, blocks: Array) -> Array:
        """Convert second derivatives by each w_k (B, g, terms, terms) to (B, size, size)."""
        per_class = self.terms_per_class
        shared = slice(self.g * per_class, self.size)
        pooled = np.zeros((len(blocks), self.size, self.size))
        for k, specific in enumerate(self.class_parts):
            pooled[:, specific, specific] = blocks[:, k, :per_class, :per_class]
            if self.common:
                pooled[:, specific, shared] = blocks[:, k, :per_class, per_class:]
                pooled[:, shared, specific] = blocks[:, k, per_class:, :per_class]
                pooled[:, shared, shared] += blocks[:, k, per_class:, per_class:]
        return pooled

    def _assemble(self, constant: Array, linear: Array, precision: Array) -> Array:
        """Return the points (B, size) of c (B, g), b (B, g, p) and P (B, g or 1, p, p)."""
        forms = np.zeros((*constant.shape, self.p + 1, self.p + 1))
        forms[..., 0, 0] = constant
        forms[..., 0, 1:] = linear / 2  # only the upper triangle is read
        forms[..., 1:, 1:] = precision / -2
        points = np.empty((len(forms), self.size))
        points[:, self.position] = self.to_terms(forms) * self._multiplicity
        return points

    def points(self, mixture: Mixture) -> Array:
        """Return the points (B, size) of a batch of mixtures, by the module's equations."""
        precision = np.linalg.inv(mixture.sigma)
        linear = (precision @ mixture.mu[..., None])[..., 0]
        _, log_det = np.linalg.slogdet(mixture.sigma)
        # This is −2 log N(0; μ_k, Σ_k).
        deviance_at_zero = (linear * mixture.mu).sum(axis=-1) + log_det + self.p * LOG_2PI
        constant = np.log(mixture.pi) - deviance_at_zero / 2
        return self._assemble(constant, linear, precision)

    def components(self, points: Array) -> Components:
        """Return the classes of the points (B, size). This is the inverse of `points`.

            μ_k = Σ_k b_k,      log mass_k = c_k + ½ (b_k'μ_k + p log 2π − log det P_k).

        The classes of an improper point are finite but meaningless.
        """
        forms = self.forms(points)
        covariance_count = 1 if self.common else self.g
        precision = forms[:, :covariance_count, 1:, 1:] * -2
        eigenvalues, eigenvectors = np.linalg.eigh(precision)
        min_variance = 1 / eigenvalues.max(axis=(1, 2))
        if not eigenvalues.min() > 0:  # written in this way so that NaN counts as improper
            is_improper = ~(eigenvalues > 0).all(axis=(1, 2))
            eigenvalues[is_improper] = 1
            min_variance[is_improper] = 0

        sigma = (eigenvectors / eigenvalues[..., None, :]) @ transposed(eigenvectors)
        half_linear = forms[..., 0, 1:]
        mu = (sigma @ half_linear[..., None])[..., 0] * 2
        log_normaliser = (self.p * LOG_2PI - np.log(eigenvalues).sum(axis=-1)) / 2
        log_mass = forms[..., 0, 0] + (half_linear * mu).sum(axis=-1) + log_normaliser
        return Components(log_mass, mu, sigma, precision, min_variance)

    def expected_terms(self, components: Components) -> tuple[Array, Array]:
        """Return the extra moments that `information` needs, and E_k[T] (B, g, terms).

        E_k is the expectation in class k. In this layout the extra moments are T(μ_k).
        """
        mean = np.empty((*components.log_mass.shape, self.p + 1))  # (1, μ_k)
        mean[..., 0] = 1
        mean[..., 1:] = components.mu
        products = outer(mean, mean)
        terms_at_mean = self.to_terms(products)
        products[..., 1:, 1:] += components.sigma  # E[yy'] = μμ' + Σ
        return terms_at_mean, self.to_terms(products)

    @cached_property
    def _pairings(self) -> Array:
        """For every two terms x_i x_j and x_k x_l, the positions in T of ik, jl, il and jk.

        Here x = (1, y). The shape is (4, terms, terms).
        """
        row = self._term_row
        column = self._term_column
        ik = self.term_at[np.ix_(row, row)]
        jl = self.term_at[np.ix_(column, column)]
        il = self.term_at[np.ix_(row, column)]
        jk = self.term_at[np.ix_(column, row)]
        return np.stack([ik, jl, il, jk])

    def paired_moments(self, expected: Array) -> Array:
        """Return M_ik M_jl + M_il M_jk for every two terms x_i x_j and x_k x_l.

        ``expected`` (B, g, terms) holds the entries of M, and the result is (B, g, terms, terms).
        If M is Σ with a first row and column of zeros, this is the covariance of the quadratic
        terms of a Gaussian with mean zero, and is zero for the other terms.
        """
        paired = expected.take(self._pairings, axis=-1)  # (B, g, 4, terms, terms)
        products = paired[:, :, 0] * paired[:, :, 1]
        products += paired[:, :, 2] * paired[:, :, 3]
        return products

    def information(self, extra_moments: Array, expected: Array, counts: Array) -> Array:
        """Return the complete-data information Σ_k n_k E_k[TT'], with shape (B, size, size).

        The first two arguments come from `expected_terms`, and ``counts`` (B, g) holds the n_k.
        With x = (1, y), m = E[x] and M = E[xx'], Isserlis' theorem gives the fourth moments

            E[x_i x_j x_k x_l] = M_ik M_jl + M_il M_jk + M_ij M_kl − 2 m_i m_j m_k m_l.
        """
        terms_at_mean = extra_moments
        blocks = self.paired_moments(expected)
        blocks += outer(expected, expected)
        blocks -= outer(2 * terms_at_mean, terms_at_mean)
        blocks *= counts[..., None, None]
        return self.pool_matrices(blocks)

    def solve_information(
        self, vector: Array, counts: Array, pseudo_rows: Array | float, mu: Array, precision: Array
    ) -> Array:
        """Multiply ``vector`` (size,) by the inverse of one point's complete-data information.

        The information is the derivative of the expected sums of T with respect to the point. So
        its inverse is the derivative of the closed-form fit with respect to those sums, and no
        large matrix is needed. The vector is read as a small change in each class's n_k, Σy and
        Σyy'. Each ``d_`` variable is the change that this causes in one step of the fit.

        The point has the class sizes ``counts`` (g,), the means ``mu`` (g, p) and ``precision``
        (g or 1, p, p). ``pseudo_rows`` (g,) are those of shrinkage, or 0 if there is none.
        """
        d_sums = vector[self.position][:, self.term_at]  # (g, p + 1, p + 1)
        d_count = d_sums[:, 0, 0]
        d_sum = d_sums[:, 0, 1:]
        d_products = d_sums[:, 1:, 1:]

        # μ = Σy / n
        d_mu = (d_sum - mu * d_count[:, None]) / counts[:, None]

        # Σ = W / divisor, with the scatter matrix W = Σyy' − nμμ'
        d_correction = outer(d_sum - mu * d_count[:, None] / 2, mu)
        d_correction = d_correction + transposed(d_correction)  # the change in nμμ'
        if self.common:
            d_scatter = d_products[:1] - d_correction.sum(axis=0)
            divisor = (counts + pseudo_rows).sum()
            d_divisor = d_count.sum()
        else:
            d_scatter = d_products - d_correction
            divisor = (counts + pseudo_rows)[:, None, None]
            d_divisor = d_count[:, None, None]
        relative_d_sigma = (precision @ d_scatter - d_divisor * np.eye(self.p)) / divisor  # P dΣ
        d_precision = -relative_d_sigma @ precision

        # b = Pμ
        through_mu = (precision @ d_mu[..., None])[..., 0]
        through_precision = (d_precision @ mu[..., None])[..., 0]
        d_linear = through_mu + through_precision

        # c = log n − ½ (log det Σ + μ'Pμ) + constant
        d_log_det = np.trace(relative_d_sigma, axis1=1, axis2=2)
        d_distance = (mu * (2 * through_mu + through_precision)).sum(axis=-1)
        d_constant = d_count / counts - (d_log_det + d_distance) / 2
        return self._assemble(d_constant[None], d_linear[None], d_precision[None])[0]

    def _full_cover(self) -> ProductCover:
        """Return the cover in which L is all the class-specific terms."""
        count = self.terms_per_class
        return ProductCover(np.arange(count), np.arange(count * count).reshape(count, count))

    @cached_property
    def product_cover(self) -> ProductCover:
        """A few of the class-specific terms, from which all entries of TT' can be computed.

        An entry of TT' is a product of four factors out of 1, y_1, …, y_p, so most entries occur
        several times. Divide these p + 1 factors into three groups. Of any four factors, two are
        in the same group. So L needs only the terms whose two factors are in the same group, which
        are about a third of all terms.
        """
        if self.common:  # the class-specific terms are linear, so there is little to save
            return self._full_cover()
        row = self._term_row
        column = self._term_column
        group = np.arange(self.p + 1) * 3 // (self.p + 1)
        cover_terms = np.flatnonzero(group[row] == group[column])

        # Sorting the four factors of each entry makes those of the same group adjacent.
        factors = np.broadcast_arrays(row[:, None], column[:, None], row, column)
        sorted_factors = np.sort(factors, axis=0)  # (4, terms, terms)
        is_same_group = group[sorted_factors[:-1]] == group[sorted_factors[1:]]
        adjacent_pair = is_same_group.argmax(axis=0)  # the first such pair: 0, 1 or 2

        # Move that pair to the front. It is a term of L, and the other two factors are one of T.
        orders = np.array([[0, 1, 2, 3], [1, 2, 0, 3], [2, 3, 0, 1]])
        a, b, c, d = np.take_along_axis(sorted_factors, orders.T[:, adjacent_pair], axis=0)
        position_in_cover = np.searchsorted(cover_terms, self.term_at[a, b])
        positions = position_in_cover * self.terms_per_class + self.term_at[c, d]
        return ProductCover(cover_terms, positions)


# Many small fits have the same dimensions, so the index arrays are kept between fits.
layout_of = lru_cache(maxsize=16)(Layout)
