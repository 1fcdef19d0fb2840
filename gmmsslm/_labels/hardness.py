"""Measures t of how hard a row is to classify, with their derivatives by the class scores a_k.

The log entropy is large for a hard row, and the squared discriminant is small. Both come from
Ahfock and McLachlan (2020). The functions take log τ of shape (g, B, n).
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, pair_products, pairs_of, posterior, split_pairs

# Where |tanh² d| is below this value, the closed forms of `_square_from_log_cosh` lose precision,
# but three terms of their power series are exact to rounding.
_SERIES_BELOW = 1e-5


class Hardness(NamedTuple):
    """Each row's t, with its first and second derivatives by the scores."""

    value: Array  # t (B, n)
    by_score: Array  # ∂t/∂a_k (g, B, n)
    by_pair: Array  # ∂²t/∂a_k∂a_l for k < l (pairs, B, n)


def _sum_by_class(pair_values: Array, signs: Array) -> Array:
    """Add each pair's value (pairs, B, n), times ``signs`` (pairs, g), to its classes (g, B, n)."""
    flat = pair_values.reshape(len(pair_values), -1)
    return (signs.T @ flat).reshape(-1, *pair_values.shape[1:])


def entropy_hardness(log_tau: Array) -> Hardness:
    """Return t = log e, where e = −Σ_k τ_k log τ_k is the entropy, with its derivatives.

    They follow by the chain rule from

        ∂e/∂a_k = Σ_l τ_k τ_l (log τ_l − log τ_k),
        ∂²e/∂a_k∂a_l = τ_k τ_l (log τ_k τ_l + 1 + 2e)      for k ≠ l.
    """
    t = log_entropy(log_tau)
    log_first, log_second = split_pairs(log_tau)
    log_product = log_first + log_second
    ratio = np.exp(log_product - t)  # τ_k τ_l / e (pairs, B, n)

    contrast = pairs_of(len(log_tau)).contrast
    by_score = _sum_by_class((log_second - log_first) * ratio, contrast)

    bracket = log_product  # updated in place, to avoid a copy
    bracket += 1 + 2 * np.exp(t)
    by_pair = ratio * bracket - pair_products(by_score, by_score)
    return Hardness(t, by_score, by_pair)


def margin_hardness(log_tau: Array) -> Hardness:
    """Return t = d², where cosh d = Σ_k τ_k² / Σ_{k≠l} τ_k τ_l, with its derivatives.

    For two classes, d is the discriminant a₁ − a₂. The extension to more classes is this
    package's own. It equals the discriminant wherever only two classes compete. Where three or
    more classes nearly tie, d is imaginary, and t passes smoothly below zero.
    """
    g = len(log_tau)
    if g == 2:
        difference = log_tau - log_tau[::-1]  # a₁ − a₂ and a₂ − a₁
        t = difference[0] ** 2
        return Hardness(t, by_score=2 * difference, by_pair=np.full_like(t, -2.0)[None])

    # Each of the two sums comes with the fraction that each of its terms contributes to it.
    log_squares, square_fractions, _ = posterior(2 * log_tau)
    log_first, log_second = split_pairs(log_tau)
    log_products, pair_fractions, _ = posterior(log_first + log_second)
    # The total fraction of the pairs to which each class belongs (g, B, n).
    class_fractions = _sum_by_class(pair_fractions, np.abs(pairs_of(g).contrast))

    # v = log cosh d. The sum over k ≠ l is twice the sum over the pairs k < l.
    v = log_squares - log_products - np.log(2)
    v_by_score = 2 * square_fractions - class_fractions
    v_by_pair = pair_products(class_fractions, class_fractions) - pair_fractions
    v_by_pair -= 4 * pair_products(square_fractions, square_fractions)

    t, t_by_v, t_by_v_v = _square_from_log_cosh(v)
    by_score = t_by_v * v_by_score
    by_pair = t_by_v * v_by_pair + t_by_v_v * pair_products(v_by_score, v_by_score)
    return Hardness(t, by_score, by_pair)


def _square_from_log_cosh(v: Array) -> tuple[Array, Array, Array]:
    """Return t = d² and its first two derivatives by v = log cosh d.

    With h = tanh² d = 1 − exp(−2v) and f = d / tanh d,

        t = h f²,      dt/dv = 2f,      df/dv = (1 − f (1 − h)) / h.

    For negative v, h is negative and d is imaginary, but f is still real.
    """
    h = -np.expm1(-2 * v)
    is_small = np.abs(h) < _SERIES_BELOW
    nonzero_h = np.where(is_small, 1.0, h)
    abs_tanh = np.sqrt(np.abs(nonzero_h))
    abs_d = np.where(h > 0, v + np.log1p(abs_tanh), np.arctan(abs_tanh))

    f_series = 1 + h / 3 + h**2 / 5
    f = np.where(is_small, f_series, abs_d / abs_tanh)
    slope_series = 2 / 3 + 2 * h / 15 + 2 * h**2 / 35
    f_by_v = np.where(is_small, slope_series, (1 - f * (1 - h)) / nonzero_h)
    return h * f**2, 2 * f, 2 * f_by_v
