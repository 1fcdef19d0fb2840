"""Choosing the density weight from the labels and gaps that the user really has.

The criterion is the held-out Brier score of both, given the features. Their log-likelihood would
let one row in a heavy tail decide, and heavy tails are why the weight is needed.
"""

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.measures import chance_missing, row_log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inputs.data import Data
from gmmsslm._warnings import FitError

_CANDIDATES = (1.0, 0.3, 0.1, 0.03, 0.01)
_FOLDS = 5
# A fold's fit that is still rising by then has an infinite ξ, and predicts much the same.
_MOST_ITERATIONS = 60


def _stratified_folds(data: Data, rng: np.random.Generator) -> Array:
    order = np.lexsort((rng.random(data.features.n), data.labels.codes, data.counts == 0))
    return np.argsort(order) % _FOLDS


def _held_out(data: Data, spec: Spec, control: Control, folds: Array) -> tuple[Array, Array, int]:
    """Each row's Brier score and log-likelihood when held out, and how many folds' fits failed."""
    found = estimate(
        data.sample(data.counts * (folds != np.arange(_FOLDS)[:, None])), spec, control
    )
    brier, loglik = np.empty((2, len(folds)))
    each_once = data._replace(weights=None).sample()
    for fold in range(_FOLDS):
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


def choose_density_weight(
    data: Data, spec: Spec, control: Control, rng: np.random.Generator
) -> tuple[Spec, pd.DataFrame]:
    """The best weight, if it beats the paper's 1 by a standard error, and the scores of all."""
    if np.count_nonzero(data.counts) < 2 * _FOLDS:
        raise FitError(f'density_weight="cv" needs {2 * _FOLDS} rows or more. Give a number.')
    folds, shares = _stratified_folds(data, rng), data.counts / data.counts.sum()
    control = control._replace(iter_max=min(control.iter_max, _MOST_ITERATIONS))
    specs = [spec._replace(density_weight=weight) for weight in _CANDIDATES]
    scores = [_held_out(data, candidate, control, folds) for candidate in specs]
    brier, loglik, failed = map(np.array, zip(*scores, strict=True))
    changes = brier - brier[0]
    change = changes @ shares
    error = np.sqrt((changes - change[:, None]) ** 2 @ shares / data.counts.sum())
    best = int(change.argmin())
    chosen = best if change[best] < -error[best] else 0
    path = {
        "density_weight": _CANDIDATES,
        "brier": brier @ shares,
        "change_se": error,
        "loglik": loglik @ shares,
        "failed": failed,
        "chosen": np.arange(len(specs)) == chosen,
    }
    return specs[chosen], pd.DataFrame(path)
