"""The expected excess error of each estimator, to first order in 1/n.

The error rate is smallest at the Bayes rule. So an estimator with the information I per row has an
expected excess error of about tr(C I⁻¹) / 2n, where C is the Hessian of the error rate at the Bayes
rule. Only ratios are needed, and a factor that is common to all estimators is left out.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from gmmsslm._core.arrays import LOG_2PI, Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.gaussian.natural import Layout
from gmmsslm._families.gaussian.terms import TermBasis
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._simulation.integration import Nodes, cholesky_factors, gaussian_nodes, normal_points

# The grid of the quadrature extends this many standard deviations beyond each class mean.
_GRID_MARGIN = 10
# It has this many intervals in the shortest distance over which the integrands change, up to a
# limit on their total number.
_GRID_DENSITY = 10
_MOST_GRID_INTERVALS = 1e6
# Beyond this many standard deviations, the normal density underflows.
_LARGEST_DEVIATE = 38


class ExcessErrors(NamedTuple):
    """The expected proportion of missing labels, and the excess errors of four estimators."""

    missing: float
    full: float
    complete: float  # with every label
    ignorable: float  # ignoring the mechanism
    mcar: float  # with as many labels missing completely at random


def excess_by_quadrature(pi1: float, delta: float, p: int, xi: Array) -> ExcessErrors:
    """Compute the excess errors for two classes N(±Δe₁/2, I), under the mechanism "margin".

    The discriminant is d = β₀ + β₁y₁ + … + β_p y_p, which is log(π₁/π₂) + Δy₁ at the truth. With
    x = (1, y) and q = expit(ξ₀ + ξ₁d²), the information about β is::

        complete    Efron's information for completely labelled rows
        ignorable   complete − E[q τ₁τ₂ xx']
        full        ignorable + the information in which labels are missing
        mcar        complete − E[q] E[τ₁τ₂ xx']

    Each matrix has a block for (β₀, β₁) and p − 1 equal diagonal entries. So 3 × 3 matrices for
    x = (1, y₁, y₂) are enough, and every expectation is an integral over y₁ alone.
    """
    pi2 = 1 - pi1
    log_odds = np.log(pi1 / (1 - pi1))
    y, mass = _quadrature_grid(pi1, delta, xi)
    d = log_odds + delta * y
    q = expit(xi[0] + xi[1] * d**2)
    tau_product = expit(d) * expit(-d)
    missing = mass @ q

    skew = (pi1 - pi2) * delta / 2
    spread = pi1 * pi2 * delta**2
    efron_covariance = [
        [1 + delta**2 / 4, skew, 0],
        [skew, 1 + 2 * spread, 0],
        [0, 0, 1 + spread],
    ]
    complete = pi1 * pi2 * np.linalg.inv(efron_covariance)
    ignorable = complete - _second_moments(y, mass * (q * tau_product))
    full = ignorable + _mechanism_information(y, mass, d=d, q=q, xi1=xi[1])
    mcar = complete - missing * _second_moments(y, mass * tau_product)

    # C is proportional to E[xx'] on the decision boundary, where y₁ = −log(π₁/π₂) / Δ.
    on_boundary = np.array([1, -log_odds / delta, 0])
    curvature = np.outer(on_boundary, on_boundary) + np.diag([0, 0, p - 1])
    informations = (full, complete, ignorable, mcar)
    excess = [np.trace(np.linalg.solve(information, curvature)) for information in informations]
    return ExcessErrors(missing, *excess)


def _quadrature_grid(pi1: float, delta: float, xi: Array) -> tuple[Array, Array]:
    """Return equally spaced values of y₁, and the mixture's probability mass at each."""
    # The posterior probabilities change faster with a larger Δ, and q also with a larger ξ.
    sharpness = 1 + delta * (1 + np.sqrt(abs(xi[1]) * (1 + abs(xi[0]))))
    half_width = delta / 2 + _GRID_MARGIN
    n_intervals = int(min(2 * _GRID_DENSITY * half_width * sharpness, _MOST_GRID_INTERVALS))
    y = np.linspace(-half_width, half_width, n_intervals + 1)

    first_class = pi1 * np.exp(-((y - delta / 2) ** 2) / 2)
    second_class = (1 - pi1) * np.exp(-((y + delta / 2) ** 2) / 2)
    mass = first_class + second_class
    return y, mass / mass.sum()


def _second_moments(y: Array, weights: Array) -> Array:
    """Return Σ weights · E[xx' | y₁] (3, 3), for x = (1, y₁, y₂) with a standard normal y₂."""
    zeroth, first, second = weights @ np.vander(y, 3, increasing=True)
    return np.array([[zeroth, first, 0], [first, second, 0], [0, 0, zeroth]])


def _mechanism_information(y: Array, mass: Array, *, d: Array, q: Array, xi1: float) -> Array:
    """Return the information about β (3, 3) in which labels are missing, when ξ is unknown.

    It is I_ββ − I_βξ I_ξξ⁻¹ I_ξβ, for the logistic regression with log odds η = ξ₀ + ξ₁d².
    """
    slope = 2 * xi1 * d  # ∂η/∂d
    by_beta = np.array([slope, slope * y, np.zeros_like(y)])  # E[∂η/∂β | y₁]
    by_xi = np.array([np.ones_like(d), d**2])  # ∂η/∂ξ
    weights = mass * q * (1 - q)

    beta_beta = _second_moments(y, mass * (q * (1 - q) * slope**2))
    beta_xi = (by_beta * weights) @ by_xi.T  # (3, 2)
    xi_xi = (by_xi * weights) @ by_xi.T  # (2, 2)
    return beta_beta - beta_xi @ np.linalg.pinv(xi_xi) @ beta_xi.T


def excess_by_integration(
    truth: Mixture, spec: Spec, xi: Array, points: int, rng: np.random.Generator
) -> ExcessErrors:
    """Compute tr(C I⁻¹) for any Gaussian mixture, with this many points for each class.

    Each expected information I is the observed information of a sample in which every node
    appears with each label, and without one, in exactly the expected proportions.
    """
    nodes = gaussian_nodes(truth, points, rng)
    _, _, log_tau = posterior(truth.scores(nodes.rows))
    q = missing_probabilities_by_class(spec, xi, log_tau)  # (g or 1, n)
    missing = (nodes.tau * q).sum(axis=0) @ nodes.weights

    full = Information(_expected_sample(nodes, q), spec, truth, xi)
    # The information is in the natural parameters of the whitened rows, and so C must be too.
    family: Any = full.family
    whitened_truth = family.whitening.apply(truth.select(None)).select(0)
    curvature = error_curvature(family.layout, whitened_truth, points, rng)
    # The error rate does not depend on ξ, whose rows and columns of C are zero.
    full_excess = np.trace(full.solve(np.pad(curvature, (0, len(xi)))))
    del full, family  # they hold arrays as large as the nodes

    def ignorable_excess(probability: Array | float) -> float:
        """Return the excess of the fit that ignores this probability of a missing label."""
        sample = _expected_sample(nodes, probability)
        information = Information(sample, spec.ignoring_mechanism(), truth, xi)
        return np.trace(information.solve(curvature))

    return ExcessErrors(
        missing=missing,
        full=full_excess,
        complete=ignorable_excess(0),
        ignorable=ignorable_excess(q),
        mcar=ignorable_excess(missing),
    )


def _expected_sample(nodes: Nodes, q: Array | float) -> Sample:
    """Return the nodes with their expected counts, if labels are missing with probability q."""
    mass = nodes.tau * nodes.weights  # (g, n)
    labelled = mass * (1 - q)
    unlabelled = (mass * q).sum(axis=0)
    return Sample(nodes.rows[None], labelled[None], unlabelled[None])


def error_curvature(
    layout: Layout, mixture: Mixture, per_boundary: int, rng: np.random.Generator
) -> Array:
    """Return C, the Hessian of the error rate by the natural parameters, at the Bayes rule.

    Let d = a_k − a_l be the difference of two classes' scores. Changing d by δ moves their
    decision boundary by δ / |∇d|. That raises the error rate by half of the integral of
    π_k f_k δ² / |∇d| over the boundary. The change δ is linear in the natural parameters, so the
    integral is a quadratic form in them. C is its matrix, summed over all pairs of classes.
    """
    forms = layout.forms(layout.points(mixture.select(None)))[0]  # (g, 1 + p, 1 + p)
    positions = layout.position[:, : layout.terms_per_class]  # of each class's parameters
    factors = cholesky_factors(mixture)

    curvature = np.zeros((layout.size, layout.size))
    for k, other in combinations(range(layout.g), 2):
        # This maps (1, u) to (1, y), where u is standard normal if y is in class k.
        to_rows = np.eye(layout.p + 1)
        to_rows[1:] = np.column_stack([mixture.mu[k], factors[k]])
        form = to_rows.T @ (forms[k] - forms[other]) @ to_rows
        u, weights = _boundary_points(form, normal_points(layout.p, per_boundary, rng))
        rows = to_rows[1:, :1] + to_rows[1:, 1:] @ u

        # Where a third class has a higher score than both, their boundary decides nothing.
        is_decisive = np.isin(bayes_codes(mixture.scores(rows)), (k, other))
        weights *= mixture.pi[k] * is_decisive

        terms = TermBasis(layout, rows[None]).terms[0]  # ∂a_k by its own parameters
        moments = (terms * weights) @ terms.T
        both = np.concatenate([positions[k], positions[other]])
        curvature[np.ix_(both, both)] += np.kron([[1, -1], [-1, 1]], moments)
    return curvature


def _boundary_points(form: Array, starts: Array) -> tuple[Array, Array]:
    """Return points (p, m) and weights (m,) on the surface d(u) = (1, u)' form (1, u) = 0.

    The weighted sum of h(u) estimates the integral of φ(u) h(u) / |∇d| over the surface, where φ
    is the standard normal density.

    Each of the standard normal ``starts`` (p, n) is moved along one axis to the roots of d. Axis i
    accounts for the fraction (∂_i d)² / |∇d|² of the integrand, which keeps the weights bounded
    where a line barely touches the surface. This scheme is the package's own.
    """
    p, n = starts.shape
    lines = np.arange(n)
    axes = lines * p // n  # (n,), the axis of each line
    origins = np.vstack([np.ones(n), starts])  # (1 + p, n)
    origins[axes + 1, lines] = 0

    # At the position t on a line, d = quadratic · t² + 2 · half_slope · t + constant.
    image = form @ origins
    constant = (origins * image).sum(axis=0)
    half_slope = image[axes + 1, lines]
    quadratic = np.diag(form)[axes + 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        # This form of the two roots avoids cancellation. They are NaN where a line misses.
        root_discriminant = np.sqrt(half_slope**2 - quadratic * constant)  # |∂_i d| / 2 at a root
        pivot = -(half_slope + np.copysign(root_discriminant, half_slope))
        roots = np.array([pivot / quadratic, constant / pivot])  # (2, n)

    which_root, line = np.nonzero(np.abs(roots) < _LARGEST_DEVIATE)
    t = roots[which_root, line]  # (m,)
    points = origins[:, line]
    points[axes[line] + 1, np.arange(len(line))] = t

    half_gradient = (form @ points)[1:]  # (p, m)
    jacobian = root_discriminant[line] / (2 * (half_gradient**2).sum(axis=0))  # |∂_i d| / |∇d|²
    density = np.exp(-(t**2 + LOG_2PI) / 2)
    lines_per_axis = np.bincount(axes)
    return points[1:], density * jacobian / lines_per_axis[axes[line]]
