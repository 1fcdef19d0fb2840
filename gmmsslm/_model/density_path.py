"""Choosing the density weight from the labels and gaps that the user really has.

The criterion is the held-out Brier score of both, given the features. Their log-likelihood would
let one row in a heavy tail decide, and heavy tails are why the weight is needed.
"""

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._families.mixture import log_joint
from gmmsslm._fitting.likelihood import Model
from gmmsslm._fitting.measures import link_of
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inputs.data import Data
from gmmsslm._labels.logistic import logistic
from gmmsslm._warnings import FitError

_CANDIDATES = (1.0, 0.3, 0.1, 0.03, 0.01)
_FOLDS = 5
# A fold's fit that is still climbing by then has an infinite ξ, and predicts much the same.
_MOST_ITERATIONS = 60


def _stratified_folds(data: Data, rng: np.random.Generator) -> Array:
    order = np.lexsort((rng.random(data.features.n), data.labels.codes, data.counts == 0))
    return np.argsort(order) % _FOLDS


def _held_out(data: Data, model: Model, control: Control, folds: Array) -> tuple[Array, Array, int]:
    """Each row's Brier score and log-likelihood when held out, and how many folds' fits failed."""
    found = estimate(
        data.sample(data.counts * (folds != np.arange(_FOLDS)[:, None])), model, control
    )
    rows, codes = np.arange(len(folds)), data.labels.codes
    _, tau, log_tau = posterior(log_joint(found.mixture, data.features.rows)[:, folds, rows])
    missing, truth = codes < 0, codes == np.arange(len(tau))[:, None]
    brier, loglik = ~missing * ((tau - truth) ** 2).sum(0) / 2, (truth * log_tau).sum(0)
    if found.xi is not None:
        xi0, xi1 = found.xi[folds].T
        log_odds = xi0 + xi1 * link_of(found.mixture).covariate(log_tau)
        log_miss, q = logistic(log_odds, missing, np.ones(1))
        brier, loglik = brier + (q - missing) ** 2, loglik + log_miss
    return brier, loglik, int((found.status != Status.CONVERGED).sum())


def choose_density_weight(
    data: Data, model: Model, control: Control, rng: np.random.Generator
) -> tuple[Model, pd.DataFrame]:
    """The best weight, if it beats the paper's 1 by a standard error, and the scores of all."""
    if np.count_nonzero(data.counts) < 2 * _FOLDS:
        raise FitError(f'density_weight="cv" needs {2 * _FOLDS} rows or more. Give a number.')
    folds, shares = _stratified_folds(data, rng), data.counts / data.counts.sum()
    control = control._replace(iter_max=min(control.iter_max, _MOST_ITERATIONS))
    models = [model._replace(density_weight=weight) for weight in _CANDIDATES]
    scores = [_held_out(data, candidate, control, folds) for candidate in models]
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
        "chosen": np.arange(len(models)) == chosen,
    }
    return models[chosen], pd.DataFrame(path)
