"""Natural parameters: a_k(y) = w_k·T(y), with T(y) the distinct entries of (1, y)(1, y)'.

A *point* is a vector of each class's own coefficients, then those that all classes share (the
quadratic ones, under a common covariance).
"""

from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, consecutive, outer, transposed
from gmmsslm._families.shared.mixture import Mixture


class Components(NamedTuple):
    """What B points say about their classes. ``mass`` is ∫exp a_k, which is π_k once scaled."""

    log_mass: Array  # (B, g)
    mu: Array  # (B, g, p)
    sigma: Array  # (B, g or 1, p, p)
    precision: Array  # (B, g or 1, p, p)
    least_variance: Array  # (B,), over classes and directions; 0 where a point is improper

    def mixture(self) -> Mixture:
        mass = np.exp(self.log_mass - self.log_mass.max(-1, keepdims=True))
        return Mixture(mass / mass.sum(-1, keepdims=True), self.mu, self.sigma)


class Layout:
    """Where each coefficient lies in a point, and the maps between points and mixtures."""

    def __init__(self, p: int, g: int, common: bool) -> None:
        self.first, self.second = np.triu_indices(p + 1)
        self._place(p, g, common, terms := len(self.first))
        self.term_at = np.empty((p + 1, p + 1), dtype=np.intp)
        self.term_at[self.first, self.second] = np.arange(terms)
        self.term_at[self.second, self.first] = np.arange(terms)
        self._flat_term = self.first * (p + 1) + self.second
        self._repeats = np.where(self.first == self.second, 1.0, 2.0)
        self._form_position = self.position[:, self.term_at]
        self._form_scale = 1 / self._repeats[self.term_at]

    def _place(self, p: int, g: int, common: bool, terms: int) -> None:
        self.p, self.g, self.common, self.terms = p, g, common, terms
        self.terms_per_class = own = p + 1 if common else terms
        self.size = g * own + terms - own
        self.position = np.empty((g, terms), dtype=np.intp)
        self.position[:, :own] = np.arange(g * own).reshape(g, own)
        self.position[:, own:] = np.arange(g * own, self.size)
        self.intercepts = slice(0, g * own, own)
        self.class_parts = consecutive([own] * g)
        self.class_pairs = list(combinations(self.class_parts, 2))

    def fill_squares(self, rows: Array, terms: Array) -> None:
        """Write T's quadratic terms for rows (B, p, n) into their places in (B, terms, n)."""
        for i in range(self.p):
            first = self.term_at[i + 1, i + 1]
            np.multiply(rows[:, i, None], rows[:, i:], out=terms[:, first : first + self.p - i])

    def constrain(self, mixture: Mixture) -> Mixture:
        """The best fit of this form to classes with these moments."""
        return mixture

    def forms(self, points: Array) -> Array:
        """The symmetric A_k with a_k(y) = (1, y)' A_k (1, y): (..., g, p+1, p+1)."""
        return points.take(self._form_position, axis=-1) * self._form_scale

    def distinct(self, matrices: Array) -> Array:
        """The entries of symmetric (..., p+1, p+1) matrices, in the order of T."""
        return matrices.reshape(*matrices.shape[:-2], -1).take(self._flat_term, axis=-1)

    def pool(self, by_class: Array) -> Array:
        """Derivatives by each class's coefficients (B, g, terms) as derivatives by the point."""
        own = by_class[..., : self.terms_per_class].reshape(len(by_class), -1)
        if not self.common:
            return own
        return np.concatenate([own, by_class[..., self.terms_per_class :].sum(1)], axis=1)

    def _assemble(self, constant: Array, linear: Array, precision: Array) -> Array:
        forms = np.zeros((*constant.shape, self.p + 1, self.p + 1))
        forms[..., 0, 0] = constant
        forms[..., 0, 1:] = linear / 2
        forms[..., 1:, 1:] = precision / -2
        points = np.empty((len(forms), self.size))
        points[:, self.position] = self.distinct(forms) * self._repeats
        return points

    def points(self, mixture: Mixture) -> Array:
        """The points (B, size) of a batch of mixtures."""
        precision = np.linalg.inv(mixture.sigma)
        linear = (precision @ mixture.mu[..., None])[..., 0]
        log_det = np.linalg.slogdet(mixture.sigma)[1]
        spread = (linear * mixture.mu).sum(-1) + log_det + self.p * LOG_2PI
        return self._assemble(np.log(mixture.pi) - spread / 2, linear, precision)

    def components(self, points: Array) -> Components:
        """The classes of B points; those of an improper point are finite but meaningless."""
        forms = self.forms(points)
        precision = forms[:, : 1 if self.common else None, 1:, 1:] * -2
        spectrum, axes = np.linalg.eigh(precision)
        least_variance = 1 / spectrum.max((1, 2))
        if not spectrum.min() > 0:
            improper = ~(spectrum > 0).all((1, 2))
            spectrum[improper], least_variance[improper] = 1, 0
        sigma = (axes / spectrum[..., None, :]) @ transposed(axes)
        half_linear = forms[..., 0, 1:]
        mu = (sigma @ half_linear[..., None])[..., 0] * 2
        log_volume = (self.p * LOG_2PI - np.log(spectrum).sum(-1)) / 2
        log_mass = forms[..., 0, 0] + (half_linear * mu).sum(-1) + log_volume
        return Components(log_mass, mu, sigma, precision, least_variance)

    def expected_terms(self, components: Components) -> tuple[Array, Array]:
        """T at each class's mean, and its expectation in the class: both (B, g, terms)."""
        mean = np.empty((*components.log_mass.shape, self.p + 1))
        mean[..., 0] = 1
        mean[..., 1:] = components.mu
        square = outer(mean, mean)
        at_mean = self.distinct(square)
        square[..., 1:, 1:] += components.sigma
        return at_mean, self.distinct(square)

    @cached_property
    def _pairings(self) -> Array:
        """For every two terms x_i x_j and x_k x_l, the terms ik, jl, il and jk."""
        i, j = self.first, self.second
        pairs = ((i, i), (j, j), (i, j), (j, i))
        return np.stack([self.term_at[np.ix_(left, right)] for left, right in pairs])

    @cached_property
    def square_cover(self) -> tuple[Array, Array]:
        """A few terms L such that LT' holds every entry of TT', and each entry's place in it.

        An entry is a product of four of 1, y₁, …, y_p. Put those in three groups: two of any four
        share a group, so L needs only the terms within a group, which is about a third.
        """
        own = self.terms_per_class
        if self.common:
            return np.arange(own), np.arange(own * own).reshape(own, own)
        group = np.arange(self.p + 1) * 3 // (self.p + 1)
        few = np.flatnonzero(group[self.first] == group[self.second])
        i, j = self.first, self.second
        factors = np.sort(
            np.broadcast_arrays(i[:, None], j[:, None], i, j), axis=0
        )  # (4, own, own)
        shared = (group[factors[:-1]] == group[factors[1:]]).argmax(0)
        splits = np.array([[0, 1, 2, 3], [1, 2, 0, 3], [2, 3, 0, 1]])
        a, b, c, d = np.take_along_axis(factors, splits.T[:, shared], axis=0)
        return few, np.searchsorted(few, self.term_at[a, b]) * own + self.term_at[c, d]

    def information(self, at_mean: Array, expected: Array, counts: Array) -> Array:
        """The complete-data information Σ_k n_k E_k[TT'], as (B, size, size).

        The fourth moments follow from Isserlis' theorem for a mean that is not zero.
        """
        paired = expected.take(self._pairings, axis=-1)
        blocks = paired[:, :, 0] * paired[:, :, 1]
        blocks += paired[:, :, 2] * paired[:, :, 3]
        blocks += outer(expected, expected)
        blocks -= outer(2 * at_mean, at_mean)
        blocks *= counts[..., None, None]
        return self.pool_matrices(blocks)

    def square_covariance(self, centred: Array) -> Array:
        """The covariance of T about the mean, from `distinct` of Σ bordered by zeros."""
        paired = centred.take(self._pairings, axis=-1)
        return paired[:, :, 0] * paired[:, :, 1] + paired[:, :, 2] * paired[:, :, 3]

    def pool_matrices(self, blocks: Array) -> Array:
        """As `pool`, for second derivatives (B, g, terms, terms)."""
        own, shared = self.terms_per_class, slice(self.g * self.terms_per_class, self.size)
        information = np.zeros((len(blocks), self.size, self.size))
        for k, mine in enumerate(self.class_parts):
            information[:, mine, mine] = blocks[:, k, :own, :own]
            if self.common:
                information[:, mine, shared] = blocks[:, k, :own, own:]
                information[:, shared, mine] = blocks[:, k, own:, :own]
                information[:, shared, shared] += blocks[:, k, own:, own:]
        return information

    def solve_information(
        self, counts: Array, pseudo_rows: Any, mu: Array, precision: Array, vector: Array
    ) -> Array:
        """The inverse of one point's ``information`` times a vector, without forming it.

        The information is the derivative of the expected sums of T by the point, so its inverse
        is the derivative of the closed-form fit by those sums.
        """
        sums = vector[self.position][:, self.term_at]
        d_count, d_first, d_second = sums[:, 0, 0], sums[:, 0, 1:], sums[:, 1:, 1:]
        d_mu = (d_first - mu * d_count[:, None]) / counts[:, None]
        moved = outer(d_first - mu * d_count[:, None] / 2, mu)
        moved = moved + transposed(moved)
        if self.common:
            d_scatter = d_second[:1] - moved.sum(0)
            growth, size = d_count.sum(), (counts + pseudo_rows).sum()
        else:
            d_scatter = d_second - moved
            growth, size = d_count[:, None, None], (counts + pseudo_rows)[:, None, None]
        relative = (precision @ d_scatter - growth * np.eye(self.p)) / size
        d_precision = -relative @ precision
        shift = (precision @ d_mu[..., None])[..., 0]
        turn = (d_precision @ mu[..., None])[..., 0]
        d_spread = np.trace(relative, axis1=1, axis2=2) + (mu * (2 * shift + turn)).sum(-1)
        d_constant = d_count / counts - d_spread / 2
        return self._assemble(d_constant[None], (shift + turn)[None], d_precision[None])[0]


layout_of = lru_cache(maxsize=16)(Layout)
