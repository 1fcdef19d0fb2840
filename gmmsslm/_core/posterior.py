"""Posteriors and entropies from class scores a_k, with the classes on the first axis.

Only differences between the a_k matter, so a second derivative by them is known from its entries
for the pairs of classes k < l.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array

# Far enough from underflow that products stay normal numbers, and exact to rounding below it.
_LOG_TINY = -300.0


class Pairs(NamedTuple):
    """The pairs of classes k < l, and the (pairs, g) matrix that takes a_k − a_l."""

    first: Array
    second: Array
    contrast: Array


@cache
def pairs_of(g: int) -> Pairs:
    first, second = np.triu_indices(g, 1)
    return Pairs(first, second, np.eye(g)[first] - np.eye(g)[second])


def split_pairs(values: Array) -> tuple[Array, Array]:
    """The values of the first and of the second class of every pair."""
    if len(values) == 2:
        return values[:1], values[1:]
    pairs = pairs_of(len(values))
    return values[pairs.first], values[pairs.second]


def pair_products(left: Array, right: Array) -> Array:
    """left_k · right_l for every pair k < l, from two arrays (g, ...)."""
    if len(left) == 2:
        return left[:1] * right[1:]
    products = np.empty((len(left) * (len(left) - 1) // 2, *np.broadcast(left[0], right[0]).shape))
    start = 0
    for k in range(len(left) - 1):
        later = right[k + 1 :]
        np.multiply(left[k], later, out=products[start : start + len(later)])
        start += len(later)
    return products


def posterior(scores: Array) -> tuple[Array, Array, Array]:
    """log f(y), τ and log τ from the a_k."""
    top = scores.max(0)
    log_tau = scores - top
    tau = np.exp(log_tau)
    total = tau.sum(0)
    tau /= total
    log_total = np.log(total)
    log_tau -= log_total
    return top + log_total, tau, log_tau


def log_entropy(log_tau: Array) -> Array:
    """log(−Σ τ log τ), taken relative to the second largest τ so that it never underflows."""
    top, runner_up = np.maximum(log_tau[0], log_tau[1]), np.minimum(log_tau[0], log_tau[1])
    for other in log_tau[2:]:
        runner_up = np.maximum(runner_up, np.minimum(top, other))
        top = np.maximum(top, other)
    if len(log_tau) == 2:
        share, surprise = 1.0, runner_up
    else:
        # The top class enters both sums with ratio 1, and is taken out again.
        ratios = np.minimum(log_tau, runner_up)
        ratios -= runner_up
        np.exp(ratios, out=ratios)
        share = ratios.sum(0) - 1
        surprise = np.einsum("k...,k...->...", ratios, log_tau) - top
    unit = np.exp(np.maximum(runner_up, _LOG_TINY))
    minus_rest = unit * -share
    return runner_up + np.log(np.log1p(minus_rest) * (-1 - minus_rest) / unit - surprise)


def bayes_codes(scores: Array) -> Array:
    """The class with the largest a_k, the first of equals; quicker than argmax on this axis."""
    codes, best = np.zeros(scores.shape[1:], dtype=np.int8), scores[0]
    for k in range(1, len(scores)):
        np.maximum(codes, (scores[k] > best) * np.int8(k), out=codes)
        best = np.maximum(best, scores[k])
    return codes
