"""What given rules make of given rows: the chances of a gap, and the likelihood's parts.

ξ is here as users see it, not on its free scales.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import LabelData, Sample
from gmmsslm._core.spec import Spec
from gmmsslm._labels.table import label_model, mechanism_of

NO_COVARIATES = (
    "The chance of a missing label depends on covariates, of which this function has no values. "
    "Fit without them, or draw data sets with simulate."
)


def missing_probabilities_by_class(
    spec: Spec, xi: Array, log_tau: Array, covariates: Array | None = None
) -> Array:
    """P(gap | row, class k) under one ξ, for log τ (g, ..., n) and covariates (c, n): (g or 1,
    ..., n).
    """
    labels = mechanism_of(spec, len(log_tau))
    flat = log_tau.reshape(len(log_tau), 1, -1)
    if spec.covariates:
        if covariates is None:
            raise ValueError(NO_COVARIATES)
        covariates = np.tile(
            covariates, flat.size // log_tau.shape[0] // max(log_tau.shape[-1], 1)
        )[:, None]
    chances = labels.missing_probability(flat, covariates, labels.free(xi)[None])
    return chances.reshape(len(chances), *log_tau.shape[1:])


def missing_probability(
    rule: Rule, spec: Spec, xi: Array, rows: Array, covariates: Array | None = None
) -> Array:
    """q = P(gap | row) (..., n) for rows (..., p, n)."""
    _, tau, log_tau = posterior(rule.scores(rows))
    chances = missing_probabilities_by_class(spec, xi, log_tau, covariates)
    return chances[0] if len(chances) == 1 else (tau * chances).sum(0)


class LogLikelihoods(NamedTuple):
    """The three parts of the log-likelihood, of each row (S, n) or of each sample (S,)."""

    features: Array  # log f(y), or 0 for a rule without a density
    labels: Array  # log τ_z of the labelled rows, and the chance of any votes
    missingness: Array  # ℓ, or 0 without a label model

    @property
    def total(self) -> Array:
        return self.features + self.labels + self.missingness


def row_log_likelihoods(rule: Rule, spec: Spec, xi: Array | None, sample: Sample) -> LogLikelihoods:
    """Evaluate a batch of rules and ξ (S, r) on their samples."""
    records = LabelData.of(sample)
    log_density, _, log_tau = posterior(rule.scores(sample.rows))
    missingness = np.zeros_like(log_density)
    if xi is not None and (labels := label_model(spec, len(log_tau))):
        missingness = labels.loglik(log_tau, records.for_mechanism(), labels.free(xi))
    features = rule.has_density * records.counts * log_density
    of_labels = (records.labelled * log_tau).sum(0)
    if records.evidence is not None:
        of_labels += (records.labelled * records.evidence).sum(0)
        of_labels += records.unlabelled * posterior(log_tau + records.evidence)[0]
    return LogLikelihoods(features, of_labels, missingness)


def log_likelihoods(rule: Rule, spec: Spec, xi: Array | None, sample: Sample) -> LogLikelihoods:
    """`row_log_likelihoods`, summed over the rows."""
    count, g, n = sample.labelled.shape
    totals = np.zeros((3, max(count, len(rule.pi))))
    for part in chunks(n, totals.shape[1] * g):
        chunk = sample.take(np.arange(*part.indices(n)))
        totals += np.sum(row_log_likelihoods(rule, spec, xi, chunk), axis=-1)
    return LogLikelihoods(*totals)
