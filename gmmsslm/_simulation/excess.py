"""Each estimator's expected excess error to first order in 1/n, up to a factor common to all.

Both functions return the share of missing labels, then the excess of the full estimator, the
completely labelled one, the ignorable one, and the ignorable one under as many random gaps.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._simulation.integration import error_curvature, nodes_of


def excess_by_quadrature(pi1: float, delta: float, p: int, xi: Array) -> Array:
    """Two classes N(±Δe₁/2, I) under the squared-discriminant link.

    The information about β = (β₀, β₁, …) is Efron's for complete labels, less E[q τ₁τ₂ xx'] for
    the labels lost, plus that of the gaps once ξ is profiled out. It splits into a block for
    (β₀, β₁) and p − 1 equal scalars; x = (1, y₁, y₂) stands for both.
    """
    pi2, log_odds = 1 - pi1, np.log(pi1 / (1 - pi1))
    sharpness = 1 + delta * (1 + np.sqrt(abs(xi[1]) * (1 + abs(xi[0]))))
    reach = delta / 2 + 10
    y = np.linspace(-reach, reach, int(min(20 * reach * sharpness, 1e6)) + 1)
    mass = pi1 * np.exp(-((y - delta / 2) ** 2) / 2) + pi2 * np.exp(-((y + delta / 2) ** 2) / 2)
    mass /= mass.sum()
    d = log_odds + delta * y
    q, uncertainty = expit(xi[0] + xi[1] * d**2), expit(d) * expit(-d)

    def second_moments(weight: Array) -> Array:
        zeroth, first, second = (mass * weight) @ np.vander(y, 3, increasing=True)
        return np.array([[zeroth, first, 0], [first, second, 0], [0, 0, zeroth]])

    skew, spread = (pi1 - pi2) * delta / 2, pi1 * pi2 * delta**2
    efron = [[1 + delta**2 / 4, skew, 0], [skew, 1 + 2 * spread, 0], [0, 0, 1 + spread]]
    complete = pi1 * pi2 * np.linalg.inv(efron)
    slope, weight = 2 * xi[1] * d, mass * q * (1 - q)
    nuisance = np.array([np.ones_like(d), d**2])
    cross = (np.array([slope, slope * y, 0 * y]) * weight) @ nuisance.T
    gaps = second_moments(q * (1 - q) * slope**2)
    gaps -= cross @ np.linalg.pinv((nuisance * weight) @ nuisance.T) @ cross.T
    ignorable, missing = complete - second_moments(q * uncertainty), mass @ q
    informations = [
        ignorable + gaps,
        complete,
        ignorable,
        complete - missing * second_moments(uncertainty),
    ]
    border = np.array([1, -log_odds / delta, 0])
    cost = np.outer(border, border) + np.diag([0, 0, p - 1])
    return np.array([missing, *(np.trace(np.linalg.solve(x, cost)) for x in informations)])


def excess_by_integration(
    truth: Mixture, spec: Spec, xi: Array, count: int, rng: np.random.Generator
) -> Array:
    """Any mixture: tr(C I⁻¹), with C the error's curvature and I the expected information.

    I is the Hessian of the one likelihood on an ideal sample, in which every node appears with
    each label and without one in the expected proportions.
    """
    nodes = nodes_of(truth, count, rng)
    q = missing_probabilities_by_class(
        spec, xi, posterior(truth.scores(nodes.rows))[2]
    )  # (g or 1, n)
    missing = (nodes.tau * q).sum(0) @ nodes.weights
    curvature, excess = None, []
    for chance, mechanism in ((q, True), (0, False), (q, False), (missing, False)):
        labelled = nodes.tau * nodes.weights * (1 - chance)
        unlabelled = (nodes.tau * nodes.weights * chance).sum(0)
        ideal = Sample(nodes.rows[None], labelled[None], unlabelled[None])
        information = Information(
            ideal, spec if mechanism else spec.ignoring_mechanism(), truth, xi
        )
        family: Any = information.family
        if curvature is None:
            white = family.whitening.apply(truth.select(None)).select(0)
            curvature = error_curvature(family.layout, white, count, rng)
        padded = np.pad(curvature, (0, len(xi) * mechanism))
        excess.append(np.trace(information.solve(padded)))
    return np.array([missing, *excess])
