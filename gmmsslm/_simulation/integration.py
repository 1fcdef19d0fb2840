"""Integrals under a known mixture, by quasi-Monte Carlo: expectations, and over class borders."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gmmsslm._core.arrays import LOG_2PI, Array, chunks
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.rule import Rule
from gmmsslm._families.gaussian.natural import Layout, layout_of
from gmmsslm._families.gaussian.terms import TermBasis
from gmmsslm._families.shared.mixture import Mixture, linear_error, linear_rule

_BITS = 30


def normal_points(p: int, count: int, rng: np.random.Generator) -> Array:
    """At least ``count`` standard normal points (p, n): Sobol's, with a random digital shift."""
    from scipy.stats import qmc

    cube = qmc.Sobol(p, scramble=False, bits=_BITS).random_base2(int(np.ceil(np.log2(count))))
    digits = (cube.T * 2**_BITS).astype(np.int64) ^ rng.integers(2**_BITS, size=(p, 1))
    return ndtri((digits + 0.5) / 2**_BITS)


def _factors(mixture: Mixture) -> Array:
    g, p = mixture.mu.shape
    return np.broadcast_to(np.linalg.cholesky(mixture.sigma), (g, p, p))


class Nodes(NamedTuple):
    """Rows (p, n) and weights (n,) that stand for a mixture, and its posteriors there (g, n)."""

    rows: Array
    weights: Array
    tau: Array


def nodes_of(mixture: Mixture, per_class: int, rng: np.random.Generator) -> Nodes:
    parts = [
        mean[:, None] + factor @ normal_points(len(mean), per_class, rng)
        for mean, factor in zip(mixture.mu, _factors(mixture), strict=True)
    ]
    rows, count = np.hstack(parts), parts[0].shape[1]
    return Nodes(rows, np.repeat(mixture.pi / count, count), posterior(mixture.scores(rows))[1])


def true_errors(rules: Rule, truth: Mixture, nodes: Nodes) -> Array:
    """The error rates (B,) of a batch of Bayes rules: exact if linear, else E[1 − τ_chosen]."""
    if not isinstance(rules, Mixture):
        chosen = bayes_codes(rules.scores(nodes.rows[None]))
        return 1 - np.take_along_axis(nodes.tau, chosen, axis=0) @ nodes.weights
    count, g, p = rules.mu.shape
    if g == 2 and rules.sigma.shape[1] == 1:
        return linear_error(*linear_rule(rules), truth)
    # Quadratic forms lose digits far from the origin, so move it to the data.
    centre, layout = truth.pi @ truth.mu, layout_of(p, g, rules.sigma.shape[1] == 1)
    points = layout.points(rules._replace(mu=rules.mu - centre))
    gains, correct = nodes.tau * nodes.weights, np.zeros(count)
    for part in chunks(len(nodes.weights), max(count, layout.terms_per_class)):
        basis = TermBasis(layout, nodes.rows[None, :, part] - centre[:, None])
        chosen = bayes_codes(basis.scores(points))
        for k in range(g):
            correct += (chosen == k) @ gains[k, part]
    return 1 - correct


def _crossings(form: Array, starts: Array) -> tuple[Array, Array]:
    """Points on the quadric (1, u)' form (1, u) = 0, weighted to give ∫ φ(u) δ(quadric) h(u) du.

    Each start is moved along one axis to its roots. An axis takes the share (∂_i d)² / |∇d|² of
    the surface, which keeps the weights bounded where a line grazes it.
    """
    p, n = starts.shape
    axes = np.arange(n) * p // n
    base = np.vstack([np.ones(n), starts])
    base[axes + 1, np.arange(n)] = 0
    image = form @ base
    constant, half_slope = (base * image).sum(0), image[axes + 1, np.arange(n)]
    bend = np.diag(form)[axes + 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(half_slope**2 - bend * constant)
        pivot = -(half_slope + np.copysign(root, half_slope))
        moves = np.array([pivot / bend, constant / pivot])
    side, line = np.nonzero(np.abs(moves) < 38)  # NaN where a line misses; beyond, φ is 0
    move, points = moves[side, line], base[:, line]
    points[axes[line] + 1, np.arange(len(line))] = move
    half_gradient = (form @ points)[1:]
    share = root[line] / (2 * (half_gradient**2).sum(0))
    return points[1:], np.exp(-(move**2 + LOG_2PI) / 2) * share / np.bincount(axes)[axes[line]]


def error_curvature(
    layout: Layout, mixture: Mixture, per_border: int, rng: np.random.Generator
) -> Array:
    """The Hessian of the error rate by the natural parameters, at the Bayes rule.

    Moving a_k − a_l by δ shifts their border by δ / |∇(a_k − a_l)|, at a cost of half the
    integral over the border of π_k f_k δ² / |∇(a_k − a_l)|.
    """
    forms = layout.forms(layout.points(mixture.select(None)))[0]
    curvature, own = (
        np.zeros((layout.size, layout.size)),
        layout.position[:, : layout.terms_per_class],
    )
    for k, other in combinations(range(layout.g), 2):
        to_rows = np.eye(layout.p + 1)
        to_rows[1:] = np.column_stack([mixture.mu[k], _factors(mixture)[k]])
        form = to_rows.T @ (forms[k] - forms[other]) @ to_rows
        points, weights = _crossings(form, normal_points(layout.p, per_border, rng))
        rows = to_rows[1:, :1] + to_rows[1:, 1:] @ points
        # Where a third class beats both, their border decides nothing.
        weights *= mixture.pi[k] * np.isin(bayes_codes(mixture.scores(rows)), (k, other))
        terms = TermBasis(layout, rows[None]).terms[0]
        both = np.concatenate([own[k], own[other]])
        curvature[np.ix_(both, both)] += np.kron([[1, -1], [-1, 1]], (terms * weights) @ terms.T)
    return curvature
