"""Chunks of rows as the terms T(y) of the natural parameters, and sums of products with them."""

from functools import cached_property

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed, with_intercept
from gmmsslm._families.gaussian.natural import Layout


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
        scores = np.empty((g, len(points), self.terms.shape[2]))
        np.matmul(points[:, : g * own].reshape(-1, g, own), self.terms, out=scores.swapaxes(0, 1))
        return scores

    def gradient(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j) for weights (k, B, n): (B, k, own)."""
        return weights.swapaxes(0, 1) @ transposed(self.terms)

    @cached_property
    def _cover(self) -> Array:
        return self.terms.take(self.layout.square_cover[0], axis=1)[:, None]

    def squares(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j)T(y_j)' for weights (k, B, n): (B, k, own, own)."""
        kinds, count, n = weights.shape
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
