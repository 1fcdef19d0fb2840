"""Covariances of the estimates: information, sandwich and the delta method."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture, log_joint
from gmmsslm._families.natural import layout_of
from gmmsslm._families.whitening import whiten
from gmmsslm._fitting.curvature import DenseCurvature
from gmmsslm._fitting.likelihood import Likelihood, Model
from gmmsslm._fitting.rowwise import TermBasis, row_terms
from gmmsslm._labels.logistic import logistic

# The Hessian and the delta method take memory in the square of this.
MOST_PARAMETERS = 2000


def flatten(mixture: Mixture, xi: Array | None) -> Array:
    """π, then μ and the upper triangle of Σ class by class, then ξ, along the last axis."""
    pi, mu, sigma = mixture
    first, second = np.triu_indices(mu.shape[-1])
    parts = [pi, mu, sigma[..., first, second]] + ([] if xi is None else [xi])
    return np.concatenate([part.reshape(*pi.shape[:-1], -1) for part in parts], axis=-1)


class Information:
    """One sample's objective to second order around one mixture, in natural parameters."""

    def __init__(self, sample: Sample, model: Model, mixture: Mixture, xi: Array | None) -> None:
        white, self.whitening = whiten(sample)
        self.likelihood = Likelihood(white, model, dense=True)
        self.layout = layout = self.likelihood.layout
        self.point = layout.points(self.whitening.apply(mixture.select(None)))
        if model.mechanism and xi is not None:
            self.point = np.append(self.point, xi)[None]
        self.components = layout.components(self.point)
        (local,) = self.likelihood.evaluate(self.point, self.components, np.zeros(1, dtype=int))
        assert isinstance(local.curvature, DenseCurvature)
        self.information = local.curvature.hessian

    def solve(self, right: Array) -> Array:
        """The inverse information times a matrix; LinAlgError unless it is positive definite."""
        return cho_solve(cho_factor(self.information), right)

    def covariance(self, sandwich: bool) -> Array:
        """The covariance of `flatten`'s coefficients."""
        jacobian = self._jacobian()
        influence = self.solve(jacobian)
        right = self._score_scatter() @ influence if sandwich else jacobian
        covariance = influence.T @ right
        return (covariance + covariance.T) / 2

    def _jacobian(self) -> Array:
        """The coefficients' derivatives by the point: (size, coefficients)."""
        layout, factor = self.layout, self.whitening.factor[0, 0]
        pi, mu, sigma = self.components.mixture().select(0)
        steps = np.eye(self.likelihood.size)
        forms = layout.forms(steps)
        d_precision = -2 * forms[..., 1:, 1:]
        d_mu = sigma @ (2 * forms[..., 1:, :1] - d_precision @ mu[..., None])
        d_sigma = -sigma @ d_precision[:, : len(sigma)] @ sigma
        expected = layout.expected_terms(self.components)[1][0]
        d_log_mass = (steps[:, layout.position] * expected).sum(-1)
        d_pi = pi * (d_log_mass - (d_log_mass @ pi)[:, None])
        change = Mixture(d_pi, d_mu[..., 0] @ factor.T, factor @ d_sigma @ factor.T)
        return flatten(change, steps[:, layout.size :] if self.likelihood.link else None)

    def _score_scatter(self) -> Array:
        """Σ_j (s_j − s̄)(s_j − s̄)' over the rows' scores."""
        sample, size = self.likelihood.sample, self.likelihood.size
        total, scatter = np.zeros(size), np.zeros((size, size))
        for label, counts in enumerate([*sample.labelled[0], sample.unlabelled[0]]):
            members = np.flatnonzero(counts)
            for part in chunks(len(members), size):
                scores = self._scores(sample.rows[..., members[part]], label)
                weighted = scores.T * counts[members[part]]
                total += weighted.sum(1)
                scatter += weighted @ scores
        return scatter - outer(total, total) / self.likelihood.n[0]

    def _scores(self, rows: Array, label: int) -> Array:
        """The scores (n, size), but for a constant, of rows with one label; g means none."""
        layout, link, xi = self.layout, self.likelihood.link, self.point[:, self.layout.size :]
        counts = np.ones((1, rows.shape[2]))
        missing = counts * (label == layout.g)
        density = missing + self.likelihood.model.density_weight - 1
        joint = TermBasis(layout, rows).project(self.point)
        slopes = row_terms(joint, density, missing, counts, link, xi).slopes[: layout.g, 0]
        slopes[label : label + 1] += 1
        terms = TermBasis(layout_of(layout.p, layout.g, False), rows).terms[0]
        scores = layout.pool(outer(slopes.T, terms.T))
        if link is None:
            return scores
        covariate = link.covariate(posterior(joint)[2])
        residual = missing - logistic(xi[0, 0] + xi[0, 1] * covariate, missing, counts)[1]
        return np.column_stack([scores, residual[0], (residual * covariate)[0]])


def posterior_log_odds(mixture: Mixture, covariance: Array, rows: Array) -> tuple[Array, Array]:
    """Each class's log odds against all others, and its delta-method standard error: (g, n)."""
    (g, p), n = mixture.mu.shape, rows.shape[1]
    size = len(flatten(mixture, None))
    precision, covariance = np.linalg.inv(mixture.sigma), covariance[:size, :size]
    log_odds, variance = np.empty((2, g, n))
    for part in chunks(n, size):
        joint = log_joint(mixture, rows[:, part])
        pull = transposed(precision @ (rows[:, part] - mixture.mu[..., None])).swapaxes(0, 1)
        # An entry off the diagonal stands in Σ twice.
        by_sigma = (outer(pull, pull) - precision) * (1 - np.eye(p) / 2)
        for k in range(g):
            log_rest, shares, _ = posterior(np.delete(joint, k, axis=0))
            by_class = np.insert(-shares, k, 1, axis=0).T
            d_sigma = by_class[..., None, None] * by_sigma
            if len(mixture.sigma) == 1:
                d_sigma = d_sigma.sum(1, keepdims=True)
            slope = Mixture(by_class / mixture.pi, by_class[..., None] * pull, d_sigma)
            gradient = flatten(slope, None)
            log_odds[k, part] = joint[k] - log_rest
            variance[k, part] = ((gradient @ covariance) * gradient).sum(1)
    return log_odds, np.sqrt(np.maximum(variance, 0))
