"""Expectations under a known mixture, by quasi-Monte Carlo integration."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.rule import Rule
from gmmsslm._families.gaussian.natural import layout_of
from gmmsslm._families.gaussian.terms import TermBasis
from gmmsslm._families.shared.mixture import Mixture, linear_error, linear_rule
from gmmsslm._results.parameters import Parameters

# The smallest value of a public function's argument `points`.
FEWEST_POINTS = 256
# The number of binary digits in each coordinate of a Sobol' point.
_BITS = 30


class Nodes(NamedTuple):
    """Weighted rows that represent a mixture, so that E[h(y)] ≈ Σ_j weights_j h(rows_j)."""

    rows: Array  # (p, n)
    weights: Array  # (n,), which sum to 1
    tau: Array  # (g, n), the true posterior probabilities at the rows


def normal_points(p: int, count: int, rng: np.random.Generator) -> Array:
    """Return quasi-random standard normal points (p, n), where n is a power of 2, at least count.

    They are the normal quantiles of Sobol' points, whose binary digits are flipped at random in
    each coordinate (a digital shift).
    """
    from scipy.stats import qmc

    exponent = int(np.ceil(np.log2(count)))
    uniform = qmc.Sobol(p, scramble=False, bits=_BITS).random_base2(exponent)  # (n, p)
    digits = (uniform.T * 2**_BITS).astype(np.int64)
    digits = digits ^ rng.integers(2**_BITS, size=(p, 1))
    # The half keeps every point away from 0, whose quantile is infinite.
    return ndtri((digits + 0.5) / 2**_BITS)


def cholesky_factors(mixture: Mixture) -> Array:
    """Return the Cholesky factor of each class's covariance (g, p, p), even if it is common."""
    g, p = mixture.mu.shape
    return np.broadcast_to(np.linalg.cholesky(mixture.sigma), (g, p, p))


def gaussian_nodes(mixture: Mixture, per_class: int, rng: np.random.Generator) -> Nodes:
    """Return equally many quasi-random nodes in each class, weighted by its proportion."""
    rows_by_class = []
    for mean, factor in zip(mixture.mu, cholesky_factors(mixture), strict=True):
        rows_by_class.append(mean[:, None] + factor @ normal_points(len(mean), per_class, rng))

    rows = np.hstack(rows_by_class)
    count = rows_by_class[0].shape[1]
    _, tau, _ = posterior(mixture.scores(rows))
    return Nodes(rows, np.repeat(mixture.pi / count, count), tau)


def random_nodes(rule: Rule, count: int, rng: np.random.Generator) -> Nodes:
    """Return random draws from a rule of any family that has a density, with equal weights."""
    rows, _ = rule.draw((count,), rng)
    _, tau, _ = posterior(rule.scores(rows))
    return Nodes(rows, np.full(count, 1 / count), tau)


def nodes_under(truth: Parameters, per_class: int, rng: np.random.Generator) -> Nodes:
    """Return quasi-random nodes for Gaussian classes, and random ones for any other family."""
    if isinstance(truth.rule, Mixture):
        return gaussian_nodes(truth.rule, per_class, rng)
    return random_nodes(truth.rule, per_class * truth.g, rng)


def error_at_nodes(predicted: Array, nodes: Nodes) -> float:
    """Return E[1 − τ_c(y)], given the class c (n,) that is predicted at each node.

    A negative code means that no class is predicted, which is always an error.
    """
    tau_of_predicted = nodes.tau[predicted, np.arange(len(predicted))]
    tau_of_predicted[predicted < 0] = 0
    return float(1 - tau_of_predicted @ nodes.weights)


def true_errors(rules: Rule, truth: Rule, nodes: Nodes) -> Array:
    """Return the error rates (B,) of a batch of Gaussian rules under Gaussian classes.

    They are exact for a linear rule between two classes. Otherwise they are E[1 − τ_c(y)] at the
    nodes, where c is the predicted class.
    """
    assert isinstance(rules, Mixture) and isinstance(truth, Mixture)
    n_rules, g, p = rules.mu.shape
    has_common_covariance = rules.sigma.shape[1] == 1
    if g == 2 and has_common_covariance:
        return linear_error(*linear_rule(rules), truth)

    # Quadratic forms lose digits far from the origin, so the origin is moved to the true mean.
    centre = truth.pi @ truth.mu
    layout = layout_of(p, g, has_common_covariance)
    natural_parameters = layout.points(rules._replace(mu=rules.mu - centre))

    weighted_tau = nodes.tau * nodes.weights  # (g, n)
    accuracy = np.zeros(n_rules)
    for chunk in chunks(len(nodes.weights), max(n_rules, layout.terms_per_class)):
        basis = TermBasis(layout, nodes.rows[None, :, chunk] - centre[:, None])
        predicted = bayes_codes(basis.scores(natural_parameters))  # (B, rows of the chunk)
        for k in range(g):
            accuracy += (predicted == k) @ weighted_tau[k, chunk]
    return 1 - accuracy
