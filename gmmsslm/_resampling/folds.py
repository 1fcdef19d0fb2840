"""Stratified folds that keep groups together."""

import numpy as np

from gmmsslm._core.arrays import Array


def assign_folds(strata: Array, groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold in 0..folds-1. Groups are codes from 0, and at least as many as folds."""
    strata = np.unique(strata, return_inverse=True)[1]
    if groups.max() + 1 == len(groups):
        return _deal_rows(strata, folds, rng)
    counts = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    return _place_groups(counts, folds, rng)[groups]


def _deal_rows(strata: Array, folds: int, rng: np.random.Generator) -> Array:
    """Deal like cards, so that any run of adjacent strata is even to within one row."""
    order = np.lexsort((rng.permutation(len(strata)), strata))
    assigned = np.empty(len(strata), dtype=int)
    assigned[order] = np.arange(len(strata)) % folds
    return assigned


def _place_groups(counts: Array, folds: int, rng: np.random.Generator) -> Array:
    """Largest first, each group joins the fold that has least of its strata, else fewest rows."""
    order = np.lexsort((rng.permutation(len(counts)), -counts.sum(1)))
    shares = counts / counts.sum(0)
    held, assigned = np.zeros((folds, counts.shape[1])), np.empty(len(counts), dtype=int)
    for group in order:
        assigned[group] = np.lexsort((held.sum(1), held @ shares[group]))[0]
        held[assigned[group]] += counts[group]
    return assigned
