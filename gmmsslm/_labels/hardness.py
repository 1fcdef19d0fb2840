"""Measures t of how hard a row is to classify, with their derivatives by the scores."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, pair_products, pairs_of, posterior, split_pairs

# Below this size of h, three terms of a series are exact to rounding, and a quotient is not.
_SERIES_BELOW = 1e-5


class Hardness(NamedTuple):
    value: Array  # t (B, n)
    by_score: Array  # ∂t/∂a_k (g, B, n)
    by_pair: Array  # ∂²t/∂a_k∂a_l (pairs, B, n)


def _to_classes(by_pair: Array, signs: Array) -> Array:
    """Add each pair's value (pairs, B, n) to its two classes, times ``signs`` (pairs, g)."""
    return (signs.T @ by_pair.reshape(len(by_pair), -1)).reshape(-1, *by_pair.shape[1:])


def entropy_hardness(log_tau: Array) -> Hardness:
    """t = log e, where e = −Σ τ_k log τ_k."""
    t = log_entropy(log_tau)
    first, second = split_pairs(log_tau)
    log_product = first + second
    ratio = np.exp(log_product - t)  # τ_k τ_l / e
    # ∂e/∂a_k = Σ_l τ_k τ_l (log τ_l − log τ_k)
    by_score = _to_classes((second - first) * ratio, pairs_of(len(log_tau)).contrast)
    # ∂²e/∂a_k∂a_l = τ_k τ_l (log τ_k τ_l + 1 + 2e)
    log_product += 1 + 2 * np.exp(t)
    by_pair = ratio * log_product - pair_products(by_score, by_score)
    return Hardness(t, by_score, by_pair)


def margin_hardness(log_tau: Array) -> Hardness:
    """t = d², where cosh d = Σ τ_k² / Σ_{k≠l} τ_k τ_l.

    For two classes d is the discriminant a₁ − a₂, and so it is wherever only two compete. Where
    three or more nearly tie, d is imaginary and t goes smoothly below zero.
    """
    if len(log_tau) == 2:
        difference = log_tau - log_tau[::-1]
        t = difference[0] ** 2
        return Hardness(t, 2 * difference, np.full_like(t, -2.0)[None])
    log_same, same, _ = posterior(2 * log_tau)
    log_mixed, mixed, _ = posterior(np.add(*split_pairs(log_tau)))
    member = _to_classes(mixed, np.abs(pairs_of(len(log_tau)).contrast))
    v = log_same - log_mixed - np.log(2)  # log cosh d
    v_by_score = 2 * same - member
    v_by_pair = pair_products(member, member) - mixed - 4 * pair_products(same, same)
    t, slope, curvature = _square_from_log_cosh(v)
    by_pair = slope * v_by_pair + curvature * pair_products(v_by_score, v_by_score)
    return Hardness(t, slope * v_by_score, by_pair)


def _square_from_log_cosh(v: Array) -> tuple[Array, Array, Array]:
    """d² and its first two derivatives by v = log cosh d."""
    h = -np.expm1(-2 * v)  # tanh² d
    small = np.abs(h) < _SERIES_BELOW
    safe = np.where(small, 1.0, h)
    root = np.sqrt(np.abs(safe))
    f = np.where(h > 0, v + np.log1p(root), np.arctan(root)) / root  # d / tanh d
    f = np.where(small, 1 + h / 3 + h**2 / 5, f)
    bend = np.where(small, 2 / 3 + 2 * h / 15 + 2 * h**2 / 35, (1 - f * (1 - h)) / safe)
    return h * f**2, 2 * f, 2 * bend
