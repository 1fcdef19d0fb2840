"""Scoring a model by the labels and gaps that the user really has, on rows that it has not seen.

The criterion is the Brier score of both, given the features. Their log-likelihood would let one row
in a heavy tail decide.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.measures import gap_chances, row_log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inputs.arguments import Seed
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.folds import assign_folds
from gmmsslm._results.fit import Fit, fitted_xi, sample_of, training_data

FOLDS = 5
# A fold's fit that is still rising by then has an infinite ξ, and predicts much the same.
_MOST_ITERATIONS = 60


def stratified_folds(data: Study, rng: np.random.Generator) -> Array:
    if data.groups is not None:
        return assign_folds(data.labels.codes, data.groups, min(FOLDS, data.groups.max() + 1), rng)
    order = np.lexsort((rng.random(data.features.n), data.labels.codes, data.counts == 0))
    return np.argsort(order) % FOLDS


def _group_contents(keys: Array, order: Array, groups: Array) -> Array:
    """For each row, a number that depends only on which rows its group has: it breaks ties."""
    ranked = np.nan_to_num(keys[:, order], nan=np.inf)
    kinds = np.append(0, (ranked[:, 1:] != ranked[:, :-1]).any(0).cumsum())
    hashes = np.random.default_rng(0).integers(2**28, size=kinds[-1] + 1)  # their sums are exact
    return np.bincount(groups[order], hashes[kinds])[groups]


def orderless_folds(data: Study, count: int, rng: Seed = None) -> Array:
    """Stratified folds of whole groups, which do not depend on the order of the rows."""
    codes = data.labels.codes
    keys = [data.counts, codes, *data.features.rows]
    if data.votes is not None:
        keys.insert(
            0, (data.votes.matrix @ np.sqrt(np.arange(data.votes.matrix.shape[1]) + 2)).round(9)
        )
    order = np.lexsort(keys)
    if data.groups is not None:
        order = np.lexsort([_group_contents(np.array(keys), order, data.groups), *keys])
    units = np.arange(len(order)) if data.groups is None else pd.factorize(data.groups[order])[0]
    generator = np.random.default_rng(0 if rng is None else rng)
    folds = np.empty(len(order), dtype=int)
    folds[order] = assign_folds(codes[order], units, min(count, units.max() + 1), generator)
    return folds


def held_out_scores(
    data: Study, spec: Spec, control: Control, folds: Array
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
        _, tau, log_tau = posterior(rule.scores(sample.rows)[:, 0])
        missing, brier[held_out] = data.missing[held_out], 0
        if xi is not None:
            covariates = None if data.covariates is None else data.covariates[:, held_out]
            chances = gap_chances(spec, xi[0], log_tau, covariates)
            brier[held_out] = ((tau * chances).sum(0) - missing) ** 2
            if len(chances) > 1:  # a label is then scored given that it was kept, or came late
                tau = posterior(log_tau + np.log(np.where(missing, chances, 1 - chances) + 1e-300))[
                    1
                ]
        brier[held_out] += ~sample.unlabelled[0] * ((tau - sample.labelled[0]) ** 2).sum(0) / 2
    return brier, loglik, int((found.status != Status.CONVERGED).sum())


def mean_and_error(values: Array, counts: Array) -> tuple[Array, Array]:
    """The mean of (..., n) over rows with these frequencies, and its standard error."""
    shares = counts / counts.sum()
    mean = values @ shares
    return mean, np.sqrt((values - mean[..., None]) ** 2 @ shares / counts.sum())


def own_label_chances(fit: Fit) -> Array:
    """Each labelled training row's posterior for its label, from a refit without its fold."""
    data = training_data(fit, "augment")
    folds, codes = orderless_folds(data, FOLDS), data.labels.codes
    chances, counts = (
        np.full(len(codes), np.nan),
        data.counts * (folds != np.unique(folds)[:, None]),
    )
    samples = data.sample(counts)._replace(evidence=sample_of(fit, "augment").evidence)
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        control = Control(iter_max=_MOST_ITERATIONS, rel_tol=1e-6)
        found = estimate(samples, fit.spec, control, fit.rule.select(None), fitted_xi(fit))
        for i in np.flatnonzero(found.status != Status.COLLAPSED):
            rows = np.flatnonzero((folds == np.unique(folds)[i]) & (codes >= 0))
            tau = posterior(found.rule.select(i).scores(data.features.rows[:, rows]))[1]
            chances[rows] = tau[codes[rows], np.arange(len(rows))]
    return chances
