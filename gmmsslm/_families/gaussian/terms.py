"""Chunks of rows as the terms T(y) of the natural parameters, and sums of products with them."""

from functools import cached_property

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed, with_intercept
from gmmsslm._families.gaussian.natural import Layout


def _row_sums(weights: Array, terms: Array) -> Array:
    """(k, B, n) and (B or 1, d, n) to (B, k, d). Shared terms take one product, not B."""
    if len(terms) > 1:
        return weights.swapaxes(0, 1) @ transposed(terms)
    sums = weights.reshape(-1, weights.shape[2]) @ terms[0].T
    return sums.reshape(*weights.shape[:2], len(terms[0])).swapaxes(0, 1)


class TermBasis:
    """Rows (B or 1, p, n) expanded to the terms of T whose coefficients differ between classes."""

    def __init__(self, layout: Layout, rows: Array, shared_too: bool = False) -> None:
        self.layout, self.rows = layout, rows
        p, n = rows.shape[1:]
        self.terms = np.empty(
            (len(rows), layout.terms if shared_too else layout.terms_per_class, n)
        )
        self.terms[:, 0] = 1
        self.terms[:, 1 : p + 1] = rows
        if shared_too or not layout.common:
            layout.fill_squares(rows, self.terms)

    def scores(self, points: Array) -> Array:
        """The a_k (g, B, n), less the part that all classes share."""
        g, own = self.layout.g, self.layout.terms_per_class
        by_class, n = points[:, : g * own].reshape(-1, g, own), self.terms.shape[2]
        if len(self.terms) == 1:
            return (by_class.swapaxes(0, 1).reshape(-1, own) @ self.terms[0]).reshape(
                g, len(points), n
            )
        return np.ascontiguousarray((by_class @ self.terms).swapaxes(0, 1))

    def gradient(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j) for weights (k, B, n): (B, k, own)."""
        return _row_sums(weights, self.terms)

    @cached_property
    def _cover(self) -> Array:
        return self.terms.take(self.layout.square_cover[0], axis=1)[:, None]

    @cached_property
    def _cover_products(self) -> Array:
        products = self._cover[0, 0, :, None] * self.terms
        return products.reshape(1, len(products) * self.terms.shape[1], -1)

    def squares(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j)T(y_j)' for weights (k, B, n): (B, k, own, own)."""
        kinds, count, n = weights.shape
        if len(self.terms) == 1 and count > 1 and kinds * count >= self.terms.shape[1]:
            products = _row_sums(weights, self._cover_products)  # fewer than the weighted terms
        else:
            weighted = np.multiply(weights.swapaxes(0, 1)[:, :, None], self._cover, order="C")
            products = weighted.reshape(len(self.terms), -1, n) @ transposed(self.terms)
        return products.reshape(count, kinds, -1).take(self.layout.square_cover[1], axis=-1)


class FormBasis:
    """The same maps through p×p matrices, for data too wide to expand into T."""

    def __init__(self, layout: Layout, rows: Array) -> None:
        self.layout, self.rows = layout, rows

    def scores(self, points: Array) -> Array:
        extended = with_intercept(self.rows)
        images = self.layout.forms(points) @ extended[:, None]
        return np.einsum("bkin,bin->kbn", images, extended)

    def gradient(self, weights: Array) -> Array:
        return self.layout.distinct(moments(self.rows, weights.swapaxes(0, 1)))
