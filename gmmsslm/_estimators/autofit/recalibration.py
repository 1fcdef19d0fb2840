"""Recalibrating `autofit`'s average with classes that were verified later.

The labels may be biased, and then so is the average. A random sample of verified rows shows how.
There are two steps:

1. Every row gets a probability of each true class, from the imputation model of `assess`
   (``_inference/imputation_model.py``), with a further term for each numeric feature.
2. Those probabilities are the response of a multinomial logistic regression on the average's
   held-out probabilities τ and on the features. The recalibration is

       score of class k = power · L(τ_k) + slopes_k · (1, tanh((y − centres) · scales)),

   where y is the row's features and L(τ) = log(0.99 τ + 0.01 / g). Before any data, the power is 1
   and the slopes are 0. They move 0.8 of the way from there to the regression's estimates.

The method is this package's own. Its constants were tuned on the data sets that docs/benchmarks.md
names.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._inference.imputation import expected_classes
from gmmsslm._inference.imputation_model import (
    Predictions,
    class_data,
    log_floored,
    one_hot,
    strata,
)
from gmmsslm._inference.softmax_posterior import SoftmaxRegression
from gmmsslm._inference.verified_checks import warn_if_late_is_mispaired
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

# In step 1, the prior standard deviation of what all features together add to a class's score.
_FEATURES_SD = 0.8
# The features are left out if features times classes exceed this, which an audit cannot inform.
_MAX_SLOPES = 120
# Only this part of the fitted change is applied, since some of it is the audit's sampling error.
_SHRINKAGE = 0.8


class Recalibration(NamedTuple):
    """Two recalibrations: the first for any row, the second for one that was left unlabelled."""

    centres: Array  # the features' medians, (p,)
    scales: Array  # 2 over their range from the 10th to the 90th percentile; 0 if unused, (p,)
    powers: Array  # (2,)
    slopes: Array  # (2, g, 1 + p)

    def scores(self, log_tau: Array, rows: Array, was_left_unlabelled: Array) -> Array:
        """Return the recalibrated log probabilities (g, n) of rows (p, n)."""
        terms = _bounded_terms(rows, self.centres, self.scales)
        floored = log_floored(np.exp(log_tau))
        for_any_row, for_unlabelled = self.powers[:, None, None] * floored + self.slopes @ terms
        _, _, recalibrated = posterior(np.where(was_left_unlabelled, for_unlabelled, for_any_row))
        return recalibrated


def _bounded_terms(rows: Array, centres: Array, scales: Array) -> Array:
    """Return an intercept and the features' tanh, (1 + p, n), so that an outlier moves little."""
    bounded = np.tanh((rows - centres[:, None]) * scales[:, None])
    return np.vstack([np.ones(rows.shape[1]), np.nan_to_num(bounded)])


def _centres_and_scales(study: Study) -> tuple[Array, Array]:
    """Standardise the numeric features that vary, unless they are too many."""
    low, centres, high = np.nanquantile(study.features.rows, [0.1, 0.5, 0.9], axis=1)
    is_factor = np.isin(np.arange(study.features.p), list(study.features.levels))
    is_used = (high > low) & ~is_factor
    if is_used.sum() * study.g > _MAX_SLOPES:
        is_used[:] = False
    scales = np.zeros(study.features.p)
    scales[is_used] = 2 / (high - low)[is_used]
    return centres, scales


def _fit_power_and_slopes(tau: Array, terms: Array, counts: Array) -> tuple[float, Array]:
    """Regress class counts (g, n) on L(τ) and the terms, with a N(0, 1) prior on each change."""
    g = len(tau)
    offset = log_floored(tau)
    is_used = terms.any(axis=1)
    # A slope of class k enters only the score of class k.
    by_class = terms[is_used][None, :, None] * np.eye(g)[:, None, :, None]  # (g, terms, g, n)
    design = np.concatenate([offset[None], by_class.reshape(g * is_used.sum(), g, -1)])
    mode, _ = SoftmaxRegression(offset, design, counts, sd=np.ones(len(design))).mode()

    change = _SHRINKAGE * mode
    slopes = np.zeros((g, len(terms)))
    slopes[:, is_used] = change[1:].reshape(g, -1)
    return 1 + change[0], slopes


def _random_sample(study: Study) -> Array:
    """Return which verified rows can be taken as a random sample, (n,)."""
    if study.labels.has_only_corrections:
        warn(
            "late contradicts every label that it covers, so those rows are taken as a list of "
            "corrections and not as a random sample. To learn how the labels are biased, add the "
            "rows whose labels were found to be right."
        )
    return study.labels.sampled


def fit_recalibration(study: Study, tau: Array, tau_given_status: Array) -> Recalibration | None:
    """Fit the recalibration, or return None if no verified row is a random sample.

    Both arguments are the average's held-out probabilities (g, n). ``tau`` uses the features alone.
    ``tau_given_status`` also uses a row's votes, or that it was left unlabelled.
    """
    data = class_data(study, study.design.groups)
    data = data._replace(audited=_random_sample(study))
    if not data.audited.any():
        return None
    centres, scales = _centres_and_scales(study)
    terms = _bounded_terms(study.features.rows, centres, scales)
    was_left_unlabelled = (data.labels < 0) & study.labels.asked

    preliminary = np.where(was_left_unlabelled, tau_given_status, tau)
    warn_if_late_is_mispaired(study, preliminary)

    # Step 1: the expected count of each true class in each row.
    classifier = Predictions(preliminary, one_hot(bayes_codes(preliminary), study.g))
    used_features = terms[1:][scales > 0]
    feature_terms = used_features * _FEATURES_SD / np.sqrt(max(len(used_features), 1))
    imputed_strata = strata(data, preliminary, [classifier], feature_terms)
    counts = expected_classes(data, imputed_strata, study.g) * data.weights

    # Step 2: one regression on all rows, and one on those that were left unlabelled.
    power, slopes = _fit_power_and_slopes(tau, terms, counts)
    unlabelled_power, unlabelled_slopes = _fit_power_and_slopes(
        tau_given_status, terms, counts * was_left_unlabelled
    )
    return Recalibration(
        centres=centres,
        scales=scales,
        powers=np.array([power, unlabelled_power]),
        slopes=np.array([slopes, unlabelled_slopes]),
    )
