"""Mending: late true classes show how the labels, and so the average, are biased.

The late rows give every row's chance of each class, as in an assessment. A softmax regression of
those chances on the average's held-out log probabilities is then the map that mends it.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._inference.imputation import (
    Predictions,
    expected_classes,
    log_floored,
    one_hot,
    rows_of,
    strata,
)
from gmmsslm._inference.softmax_posterior import SoftmaxRegression
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

_FEATURES_SD = 0.8  # the prior sd of what all features together add to a score
_MOST_SLOPES = 120  # features times classes; an audit cannot inform more
_STEP = 0.8  # of the fitted change, since some of it is the audit's noise


class Recalibration(NamedTuple):
    """Class k's score is power · log τ_k + slopes[k] · (1, bounded features).

    There are two maps: for the features alone, and for a row known to have been left unlabelled.
    """

    centres: Array  # (p,)
    scales: Array  # (p,); zero for a column that has no say
    powers: Array  # (2,)
    slopes: Array  # (2, g, 1 + p)

    def scores(self, log_tau: Array, rows: Array, is_left: Array) -> Array:
        terms = _terms(rows, self.centres, self.scales)
        both = self.powers[:, None, None] * log_floored(np.exp(log_tau)) + self.slopes @ terms
        return posterior(np.where(is_left, both[1], both[0]))[2]


def _terms(rows: Array, centres: Array, scales: Array) -> Array:
    """Bounded, so that a far row is not moved far: (1 + p, n)."""
    bounded = np.nan_to_num(np.tanh((rows - centres[:, None]) * scales[:, None]))
    return np.vstack([np.ones(rows.shape[1]), bounded])


def _fit_map(tau: Array, terms: Array, counts: Array) -> tuple[float, Array]:
    """The power and the slopes, with a unit ridge towards no change."""
    g, offset, used = len(tau), log_floored(tau), terms.any(1)
    own = terms[used][None, :, None] * np.eye(g)[:, None, :, None]  # (g, terms, g, n)
    design = np.concatenate([offset[None], own.reshape(g * used.sum(), g, -1)])
    change = _STEP * SoftmaxRegression(offset, design, counts, np.ones(len(design))).mode()[0]
    slopes = np.zeros((g, len(terms)))
    slopes[:, used] = change[1:].reshape(g, -1)
    return 1 + change[0], slopes


def fit_recalibration(study: Study, tau: Array, tau_left: Array) -> Recalibration | None:
    """From held-out probabilities (g, n): by the features alone, and given the row's record."""
    rows, values = rows_of(study, study.design.groups), study.features.rows
    labelled, audited = rows.labels >= 0, rows.known >= 0
    if 2 * (rows.known != rows.labels)[audited & labelled].sum() > (audited & labelled).sum():
        warn(
            "late contradicts most of the labels that it covers, so it is taken for corrections "
            "and no sample. To learn how labels are biased, add the rows that were found right."
        )
        audited &= ~labelled
    if not audited.any():
        return None
    low, centres, high = np.nanquantile(values, [0.1, 0.5, 0.9], axis=1)
    is_used = (high > low) & ~np.isin(np.arange(len(values)), list(study.features.levels))
    is_used &= is_used.sum() * study.g <= _MOST_SLOPES
    scales = is_used * 2 / np.where(is_used, high - low, 1)
    terms = _terms(values, centres, scales)

    is_left = ~labelled & study.labels.asked
    rows, start = rows._replace(audited=audited), np.where(is_left, tau_left, tau)
    view = Predictions(start, one_hot(bayes_codes(start), study.g))
    extra = terms[1:][is_used] * _FEATURES_SD / np.sqrt(max(is_used.sum(), 1))
    truth = expected_classes(rows, strata(rows, start, [view], extra), study.g) * rows.weights
    maps = [_fit_map(tau, terms, truth), _fit_map(tau_left, terms, truth * is_left)]
    powers, slopes = map(np.array, zip(*maps, strict=True))
    return Recalibration(centres, scales, powers, slopes)
