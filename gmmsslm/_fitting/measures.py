"""What given mixtures make of given rows: classes, chances of a missing label, likelihoods."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture, log_joint
from gmmsslm._labels.logistic import Link, choose_link, logistic


def link_of(mixture: Mixture) -> Link:
    return choose_link(mixture.pi.shape[-1], mixture.sigma.shape[-3] == 1)


def linear_rule(mixture: Mixture) -> tuple[Array, Array]:
    """β₀ (...) and β (..., p) of two classes with a common covariance."""
    pi, mu, sigma = mixture
    beta = np.linalg.solve(sigma[..., 0, :, :], (mu[..., 0, :] - mu[..., 1, :])[..., None])[..., 0]
    return np.log(pi[..., 0] / pi[..., 1]) - (mu.mean(-2) * beta).sum(-1), beta


def linear_error(beta0: Array, beta: Array, truth: Mixture) -> Array:
    """The exact error rates (B,) of linear rules (B,) and (B, p), for two Gaussian classes."""
    centres = beta0[:, None] + beta @ truth.mu.T
    sd = np.sqrt(np.einsum("bi,kij,bj->bk", beta, truth.sigma, beta))
    constant = np.where(centres >= 0, np.inf, -np.inf)  # a rule with β = 0 gives one answer
    return ndtr(np.divide(centres, sd, out=constant, where=sd > 0) * [-1, 1]) @ truth.pi


def chance_missing(mixture: Mixture, xi: Array, rows: Array) -> Array:
    """q (..., n) for rows (..., p, n)."""
    log_tau = posterior(log_joint(mixture, rows))[2]
    return expit(xi[0] + xi[1] * link_of(mixture).covariate(log_tau))


class LogLikelihoods(NamedTuple):
    """The three parts of each sample's log-likelihood, (S,) each."""

    features: Array  # Σ log f(y) over all rows
    labels: Array  # Σ log τ_z over the labelled rows
    missingness: Array  # log L_miss, or 0 without ξ


def log_likelihoods(mixture: Mixture, xi: Array | None, sample: Sample) -> LogLikelihoods:
    """Evaluate a batch of mixtures and ξ (S, 2) on their samples."""
    count, g, n = sample.labelled.shape
    parts = np.zeros((3, max(count, len(mixture.pi))))
    for part in chunks(n, parts.shape[1] * g):
        labelled, missing = sample.labelled[..., part], sample.unlabelled[:, part]
        counts = labelled.sum(1) + missing
        log_density, _, log_tau = posterior(log_joint(mixture, sample.rows[..., part]))
        parts[0] += (counts * log_density).sum(-1)
        parts[1] += (labelled * log_tau.swapaxes(0, 1)).sum((1, 2))
        if xi is not None:
            log_odds = xi[:, :1] + xi[:, 1:] * link_of(mixture).covariate(log_tau)
            parts[2] += logistic(log_odds, missing, counts)[0].sum(-1)
    return LogLikelihoods(*parts)
