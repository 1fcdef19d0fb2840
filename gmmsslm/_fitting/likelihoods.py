"""Evaluate a fitted rule on rows: the probability of a missing label, and the log-likelihood.

The terms are those of `objective`, without the prior and the density weight. Here the rows are in
the user's units, and ξ is on the user's scale and not on its free scales.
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
    "The probability of a missing label depends on covariates, and this function has no values "
    "for them. Fit the model without covariates, or draw data sets with simulate."
)


def missing_probabilities_by_class(
    spec: Spec, xi: Array, log_tau: Array, covariates: Array | None = None
) -> Array:
    """Return P(label is missing | row, class k) under one ξ (r,).

    ``log_tau`` (g, ..., n) holds the log posteriors, and ``covariates`` is (c, n). The result is
    (g, ..., n), or (1, ..., n) if the probability does not depend on the class.
    """
    g = len(log_tau)
    mechanism = mechanism_of(spec, g)
    # The label model is given all the sets of rows as one long sample.
    flat_log_tau = log_tau.reshape(g, 1, -1)
    if spec.covariates:
        if covariates is None:
            raise ValueError(NO_COVARIATES)
        n = log_tau.shape[-1]
        n_sets = flat_log_tau.shape[-1] // max(n, 1)
        covariates = np.tile(covariates, n_sets)[:, None]  # (c, 1, n_sets · n)
    free_xi = mechanism.free(xi)[None]
    probabilities = mechanism.missing_probability(flat_log_tau, covariates, free_xi)
    return probabilities.reshape(len(probabilities), *log_tau.shape[1:])


def missing_probability(
    rule: Rule, spec: Spec, xi: Array, rows: Array, covariates: Array | None = None
) -> Array:
    """Return q = Σ_k τ_k P(label is missing | row, class k), (..., n), for rows (..., p, n)."""
    _, tau, log_tau = posterior(rule.scores(rows))
    by_class = missing_probabilities_by_class(spec, xi, log_tau, covariates)
    if len(by_class) == 1:
        return by_class[0]
    return (tau * by_class).sum(axis=0)


class LogLikelihoods(NamedTuple):
    """The three terms of the log-likelihood, for each row (S, n) or for each sample (S,)."""

    features: Array  # log f(y), or 0 for a rule without a density
    labels: Array  # log τ_z for a row labelled z, and the log probability of any votes
    missingness: Array  # the label model's ℓ, or 0 without a label model

    @property
    def total(self) -> Array:
        """The log-likelihood, which is the sum of the three terms."""
        return self.features + self.labels + self.missingness


def row_log_likelihoods(rule: Rule, spec: Spec, xi: Array | None, sample: Sample) -> LogLikelihoods:
    """Return each row's terms (S, n), times its count, under a batch of rules and ξ (S, r).

    Votes add log P(votes | z) to a row labelled z, and log Σ_k τ_k P(votes | k) to an unlabelled
    row.
    """
    label_data = LabelData.of(sample)
    log_density, _, log_tau = posterior(rule.scores(sample.rows))

    missingness_term = np.zeros_like(log_density)
    if xi is not None:
        labels = label_model(spec, len(log_tau))
        if labels is not None:
            missingness_term = labels.loglik(log_tau, label_data.for_mechanism(), labels.free(xi))

    density_weight = 1.0 if rule.has_density else 0.0
    feature_term = density_weight * label_data.counts * log_density

    label_term = (label_data.labelled * log_tau).sum(axis=0)
    if label_data.evidence is not None:
        label_term += (label_data.labelled * label_data.evidence).sum(axis=0)
        log_vote_probability, _, _ = posterior(log_tau + label_data.evidence)
        label_term += label_data.unlabelled * log_vote_probability
    return LogLikelihoods(feature_term, label_term, missingness_term)


def log_likelihoods(rule: Rule, spec: Spec, xi: Array | None, sample: Sample) -> LogLikelihoods:
    """Sum `row_log_likelihoods` over the rows, a chunk at a time to save memory: (S,) each."""
    n_samples, g, n = sample.labelled.shape
    batch_size = max(n_samples, len(rule.pi))
    totals = np.zeros((len(LogLikelihoods._fields), batch_size))
    for chunk in chunks(n, batch_size * g):
        row_indices = np.arange(*chunk.indices(n))
        row_terms = row_log_likelihoods(rule, spec, xi, sample.take(row_indices))
        totals += np.sum(row_terms, axis=-1)
    return LogLikelihoods(*totals)
