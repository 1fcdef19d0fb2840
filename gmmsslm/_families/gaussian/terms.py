"""Scores and weighted sums over a chunk of rows, for scores that are linear in the terms T(y).

The notation is that of ``natural.py``. `TermBasis` stores T(y) for every row, like the design
matrix of a regression. `FormBasis` computes the same scores and sums without storing it.

Rows have the shape (B, p, n), or (1, p, n) if all B points use the same rows. Weights have the
shape (k, B, n), where k is the number of weighted sums that are wanted for each point.
"""

from functools import cached_property

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed, with_intercept
from gmmsslm._families.gaussian.natural import Layout


def _weighted_sums(weights: Array, terms: Array) -> Array:
    """Return the sums (B, k, d) over the rows of ``terms`` (B or 1, d, n), under each weight."""
    if len(terms) > 1:
        return weights.swapaxes(0, 1) @ transposed(terms)
    # If all points use the same rows, one large matrix product is faster than B small ones.
    k, batch_size, n = weights.shape
    sums = weights.reshape(-1, n) @ terms[0].T  # (k·B, d)
    return sums.reshape(k, batch_size, terms.shape[1]).swapaxes(0, 1)


class TermBasis:
    """A chunk of rows, with the terms T(y) whose coefficients differ between the classes."""

    def __init__(self, layout: Layout, rows: Array, include_shared: bool = False) -> None:
        """Compute ``terms`` (B or 1, terms, n).

        With a common covariance the quadratic terms do not affect the posterior probabilities, so
        they are left out unless ``include_shared`` is true.
        """
        self.layout = layout
        self.rows = rows
        sample_count, p, n = rows.shape
        term_count = layout.term_count if include_shared else layout.terms_per_class
        self.terms = np.empty((sample_count, term_count, n))
        self.terms[:, 0] = 1
        self.terms[:, 1 : p + 1] = rows
        if include_shared or not layout.common:
            layout.fill_squares(rows, self.terms)

    def scores(self, points: Array) -> Array:
        """Return a_k = w_k·T(y), as (g, B, n), without any part that all classes share."""
        g = self.layout.g
        per_class = self.layout.terms_per_class
        coefficients = points[:, : g * per_class].reshape(-1, g, per_class)  # (B, g, terms)
        if len(self.terms) > 1:
            return np.ascontiguousarray((coefficients @ self.terms).swapaxes(0, 1))
        # If all points use the same rows, one large matrix product is faster than B small ones.
        stacked = coefficients.swapaxes(0, 1).reshape(-1, per_class)  # (g·B, terms)
        n = self.terms.shape[2]
        return (stacked @ self.terms[0]).reshape(g, len(points), n)

    def gradient(self, weights: Array) -> Array:
        """Return the weighted sums of T(y) over the rows, as (B, k, terms)."""
        return _weighted_sums(weights, self.terms)

    @cached_property
    def _cover(self) -> Array:
        """The terms L of `Layout.product_cover` for every row, as (B or 1, 1, len(L), n)."""
        return self.terms.take(self.layout.product_cover.terms, axis=1)[:, None]

    @cached_property
    def _cover_products(self) -> Array:
        """The entries of LT' for every row, as (1, len(L)·terms, n), if the rows are shared."""
        products = self._cover[0, 0, :, None] * self.terms  # (len(L), terms, n)
        return products.reshape(1, len(products) * self.terms.shape[1], -1)

    def squares(self, weights: Array) -> Array:
        """Return the weighted sums of T(y)T(y)' over the rows, as (B, k, terms, terms).

        Only the sums of LT' are computed, because they contain every entry of the sums of TT'.
        """
        k, batch_size, n = weights.shape
        sample_count, term_count, _ = self.terms.shape
        has_shared_rows = sample_count == 1 and batch_size > 1
        if has_shared_rows and k * batch_size >= term_count:
            # The products LT' are no larger than the k·B weighted copies of L, and can be reused.
            sums = _weighted_sums(weights, self._cover_products)
        else:
            by_point = weights.swapaxes(0, 1)[:, :, None]  # (B, k, 1, n)
            # C order lets the reshape below avoid a copy.
            weighted_cover = np.multiply(by_point, self._cover, order="C")  # (B, k, len(L), n)
            sums = weighted_cover.reshape(sample_count, -1, n) @ transposed(self.terms)
        sums = sums.reshape(batch_size, k, -1)
        return sums.take(self.layout.product_cover.positions, axis=-1)


class FormBasis:
    """A chunk of rows with so many features that storing about p²/2 terms a row is too costly."""

    def __init__(self, layout: Layout, rows: Array) -> None:
        """Keep the rows as they are."""
        self.layout = layout
        self.rows = rows

    def scores(self, points: Array) -> Array:
        """Return a_k = x'A_k x with x = (1, y), as (g, B, n)."""
        extended = with_intercept(self.rows)  # (B or 1, p + 1, n)
        transformed = self.layout.forms(points) @ extended[:, None]  # A_k x (B, g, p + 1, n)
        return np.einsum("bkin,bin->kbn", transformed, extended)

    def gradient(self, weights: Array) -> Array:
        """Return the weighted sums of T(y) over the rows, as (B, k, terms)."""
        sums = moments(self.rows, weights.swapaxes(0, 1))  # (B, k, p + 1, p + 1)
        return self.layout.to_terms(sums)
