"""The part of the likelihood that needs a pass over the rows, as a function of their a_k."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed, with_intercept
from gmmsslm._core.posterior import posterior, split_pairs
from gmmsslm._families.natural import Layout
from gmmsslm._labels.logistic import Link, logistic


class RowTerms(NamedTuple):
    """Σ_j c_j log f(y_j) + log L_miss and its derivatives, for B problems on n rows.

    ``totals`` (B, 1) holds the value; with a mechanism it is (B, 8), and goes on with
    log L_miss, the gradient by ξ, and the four entries of minus the Hessian by ξ.
    ``slopes`` (g, B, n) holds each row's ∂/∂a_k; with a mechanism it is (3g, B, n), and goes on
    with −∂²/∂a_k∂ξ₀ and −∂²/∂a_k∂ξ₁. ``bends`` (pairs, B, n) holds ∂²/∂a_k∂a_l.
    """

    totals: Array
    slopes: Array
    bends: Array


def row_terms(
    joint: Array, density: Array, missing: Array, counts: Array, link: Link | None, xi: Array
) -> RowTerms:
    """``density`` is each row's weight c on log f(y); ``xi`` is (B, 2)."""
    log_density, tau, log_tau = posterior(joint)
    log_density *= density
    weighted = tau * density
    if link is None:
        bends = -split_pairs(weighted)[0] * split_pairs(tau)[1]
        return RowTerms(log_density.sum(-1, keepdims=True), weighted, bends)

    covariate = link.covariate(log_tau)
    slope, bend = link.derivatives(log_tau, covariate)
    xi1 = xi[:, 1:]
    log_miss, q = logistic(xi[:, :1] + xi1 * covariate, missing, counts)
    expected = counts * q
    residual, variance = missing - expected, expected * (1 - q)
    spread = variance * covariate
    summands = (log_density, log_miss, residual, residual * covariate)
    totals = np.array((*summands, variance, spread, spread, spread * covariate)).sum(-1)
    totals[0] += totals[1]

    pull = residual * xi1
    slopes = np.array((pull, variance * xi1, spread * xi1 - residual))[:, None] * slope
    slopes[0] += weighted
    bends = pull * bend
    bends -= split_pairs(weighted)[0] * split_pairs(tau)[1]
    bends -= xi1 * split_pairs(slopes[1])[0] * split_pairs(slope)[1]
    return RowTerms(totals.T, slopes.reshape(-1, *covariate.shape), bends)


class TermBasis:
    """Rows (B or 1, p, n) expanded to the terms of T whose coefficients differ between classes."""

    def __init__(self, layout: Layout, rows: Array) -> None:
        self.layout = layout
        p, n = rows.shape[1:]
        self.terms = np.empty((len(rows), layout.own, n))
        self.terms[:, 0] = 1
        self.terms[:, 1 : p + 1] = rows
        for i in range(0 if layout.common else p):
            first = layout.term_at[i + 1, i + 1]
            np.multiply(rows[:, i, None], rows[:, i:], out=self.terms[:, first : first + p - i])

    def project(self, points: Array) -> Array:
        """The a_k (g, B, n), less the part that all classes share."""
        g, own = self.layout.g, self.layout.own
        joint = np.empty((g, len(points), self.terms.shape[2]))
        np.matmul(points[:, : g * own].reshape(-1, g, own), self.terms, out=joint.swapaxes(0, 1))
        return joint

    def gather(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j) for weights (k, B, n): (B, k, own)."""
        return weights.swapaxes(0, 1) @ transposed(self.terms)

    def gather_squares(self, weights: Array) -> Array:
        """Σ_j w_j T(y_j)T(y_j)' for weights (k, B, n): (B, k, own, own)."""
        kinds, count, n = weights.shape
        weighted = np.multiply(weights.swapaxes(0, 1)[:, :, None], self.terms[:, None], order="C")
        squares = weighted.reshape(len(self.terms), -1, n) @ transposed(self.terms)
        return squares.reshape(count, kinds, self.layout.own, self.layout.own)


class FormBasis:
    """The same maps through p×p matrices, for data too wide to expand into T."""

    def __init__(self, layout: Layout, rows: Array) -> None:
        self.layout, self.rows = layout, rows

    def project(self, points: Array) -> Array:
        extended = with_intercept(self.rows)
        images = self.layout.forms(points) @ extended[:, None]
        return np.einsum("bkin,bin->kbn", images, extended)

    def gather(self, weights: Array) -> Array:
        return self.layout.distinct(moments(self.rows, weights.swapaxes(0, 1)))
