"""Scoring a model by the labels and gaps that the user really has, on rows that it has not seen.

The criterion is the Brier score of both, given the features. Their log-likelihood would let one row
in a heavy tail decide.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.measures import chance_missing, row_log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inputs.data import Data

FOLDS = 5
# A fold's fit that is still rising by then has an infinite ξ, and predicts much the same.
_MOST_ITERATIONS = 60


def stratified_folds(data: Data, rng: np.random.Generator) -> Array:
    order = np.lexsort((rng.random(data.features.n), data.labels.codes, data.counts == 0))
    return np.argsort(order) % FOLDS


def held_out_scores(
    data: Data, spec: Spec, control: Control, folds: Array
) -> tuple[Array, Array, int]:
    """Each row's Brier score and log-likelihood when held out, and how many folds' fits failed."""
    control = control._replace(iter_max=min(control.iter_max, _MOST_ITERATIONS))
    found = estimate(data.sample(data.counts * (folds != np.arange(FOLDS)[:, None])), spec, control)
    brier, loglik = np.empty((2, len(folds)))
    each_once = data._replace(weights=None).sample()
    for fold in range(FOLDS):
        held_out = np.flatnonzero(folds == fold)
        if found.status[fold] == Status.COLLAPSED:  # as if it gave every class the same chance
            brier[held_out], loglik[held_out] = 0.5, -np.log(len(data.labels.classes))
            continue
        sample, rule = each_once.take(held_out), found.rule.select([fold])
        xi = None if found.xi is None else found.xi[[fold]]
        parts = row_log_likelihoods(rule, spec, xi, sample)
        loglik[held_out] = (parts.labels + parts.missingness)[0]
        tau = posterior(rule.scores(sample.rows))[1][:, 0]
        missing, truth = sample.unlabelled[0], sample.labelled[0]
        brier[held_out] = ~missing * ((tau - truth) ** 2).sum(0) / 2
        if xi is not None:
            brier[held_out] += (chance_missing(rule, spec, xi[0], sample.rows)[0] - missing) ** 2
    return brier, loglik, int((found.status != Status.CONVERGED).sum())


def mean_and_error(values: Array, counts: Array) -> tuple[Array, Array]:
    """The mean of (..., n) over rows with these frequencies, and its standard error."""
    shares = counts / counts.sum()
    mean = values @ shares
    return mean, np.sqrt((values - mean[..., None]) ** 2 @ shares / counts.sum())
