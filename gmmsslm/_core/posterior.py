"""Posterior probabilities and entropies, computed from the class scores a_k = log π_k f_k(y).

The classes lie along the first axis of every array.

Adding a constant to all scores leaves the posterior probabilities τ unchanged. So for any function
of τ, each row of the matrix of second derivatives by the scores sums to zero. Only the entries for
the pairs of classes k < l are therefore stored, in the order of `pairs_of`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array

# `log_entropy` raises a smaller log probability to this value before it exponentiates. That keeps
# products far from underflow, and changes the result by less than rounding does.
_LOG_TINY = -300.0


class Pairs(NamedTuple):
    """All pairs of classes k < l."""

    first: Array  # k (pairs,)
    second: Array  # l (pairs,)
    contrast: Array  # the matrix (pairs, g) that turns the scores into the differences a_k − a_l


@cache
def pairs_of(g: int) -> Pairs:
    """List the pairs of g classes in the order (0, 1), (0, 2), ..., (1, 2), and so on."""
    first, second = np.triu_indices(g, k=1)
    identity = np.eye(g)
    return Pairs(first, second, identity[first] - identity[second])


def split_pairs(values: Array) -> tuple[Array, Array]:
    """Return the values (g, ...) of the first and of the second class of each pair (pairs, ...)."""
    if len(values) == 2:
        # Slices avoid a copy in the commonest case.
        return values[:1], values[1:]
    pairs = pairs_of(len(values))
    return values[pairs.first], values[pairs.second]


def pair_products(left: Array, right: Array) -> Array:
    """Return left_k · right_l for each pair k < l (pairs, ...), from two arrays (g, ...)."""
    g = len(left)
    if g == 2:
        return left[:1] * right[1:]

    n_pairs = g * (g - 1) // 2
    shape = np.broadcast(left[0], right[0]).shape
    products = np.empty((n_pairs, *shape))
    start = 0
    for k in range(g - 1):
        later_classes = right[k + 1 :]
        stop = start + len(later_classes)
        np.multiply(left[k], later_classes, out=products[start:stop])
        start = stop
    return products


def posterior(scores: Array) -> tuple[Array, Array, Array]:
    """Return log f, τ and log τ, where f = Σ_k exp a_k and τ_k = exp(a_k) / f.

    For scores of shape (g, ...), the log mixture density log f has the shape (...), and the other
    two have the shape of the scores.
    """
    # Subtracting the largest score prevents overflow. The steps in place avoid large copies.
    largest = scores.max(axis=0)
    log_tau = scores - largest
    tau = np.exp(log_tau)
    total = tau.sum(axis=0)
    tau /= total
    log_total = np.log(total)
    log_tau -= log_total
    return largest + log_total, tau, log_tau


def log_entropy(log_tau: Array) -> Array:
    """Return the log of the entropy e = −Σ_k τ_k log τ_k, from log τ of shape (g, ...).

    Far from a class boundary, e underflows to zero although log e is an ordinary number. So e is
    computed relative to u, the second largest τ_k. With sums over all classes but the most
    probable one, and with v = Σ τ_k,

        log e = log u + log[−(1 − v) log(1 − v) / u − Σ (τ_k / u) log τ_k].
    """
    log_largest = np.maximum(log_tau[0], log_tau[1])
    log_u = np.minimum(log_tau[0], log_tau[1])
    for log_next in log_tau[2:]:
        log_u = np.maximum(log_u, np.minimum(log_largest, log_next))
        log_largest = np.maximum(log_largest, log_next)

    if len(log_tau) == 2:
        v_over_u = 1.0
        other_classes = log_u
    else:
        ratios = np.minimum(log_tau, log_u)
        ratios -= log_u
        np.exp(ratios, out=ratios)  # τ_k / u
        # The most probable class has the ratio 1 here, and is subtracted from both sums.
        v_over_u = ratios.sum(axis=0) - 1
        other_classes = np.einsum("k...,k...->...", ratios, log_tau) - log_largest

    u = np.exp(np.maximum(log_u, _LOG_TINY))
    minus_v = u * -v_over_u
    largest_class = np.log1p(minus_v) * (-1 - minus_v) / u
    return log_u + np.log(largest_class - other_classes)


def bayes_codes(scores: Array) -> Array:
    """Return the index of the class with the largest score. A tie goes to the first class.

    This is the Bayes rule. The loop is faster than ``argmax`` along the first axis.
    """
    codes = np.zeros(scores.shape[1:], dtype=np.int8)
    best = scores[0]
    for k in range(1, len(scores)):
        # k exceeds every earlier code, so the maximum sets it wherever class k is better.
        is_better = scores[k] > best
        np.maximum(codes, is_better * np.int8(k), out=codes)
        best = np.maximum(best, scores[k])
    return codes
