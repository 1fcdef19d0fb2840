"""Stratified folds that keep together the rows that are not independent."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import whole
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.row_keys import row_keys, sums_by
from gmmsslm._resampling.runner import spawn_seeds
from gmmsslm._types import Seed
from gmmsslm._warnings import FitError, warn

FOLDS = 5
_FEWEST_VALUES = 10  # of a feature that counts as continuous


def make_folds(
    study: Study, count: int = FOLDS, repeats: int = 1, rng: Seed = 0, codes: Array | None = None
) -> Array:
    """Each row's fold (repeats, n), stratified by class (or ``codes``) and by a missing label."""
    codes = study.labels.leading if codes is None else codes
    keys = row_keys(study, codes)
    # Classes are ranked by their rows' keys, since their names must not matter.
    class_ranks = sums_by(codes + 1, keys).argsort().argsort()
    strata = 3 * class_ranks[codes + 1] + study.labels.missing + 2 * ~study.labels.asked
    strata = np.where(study.counts > 0, strata, -1)
    units = independent_units(study)
    units = np.arange(study.n) if units is None else units
    order = np.lexsort((keys, sums_by(units, keys)[units]))
    units = pd.factorize(units[order])[0]
    if (most := units.max() + 1) < 2:
        raise FitError("The rows are all of one group, so none can be held out.")
    folds = np.empty((repeats, study.n), dtype=int)
    for own, seed in zip(folds, spawn_seeds(rng, repeats), strict=True):
        generator = np.random.default_rng(seed)
        own[order] = assign_folds(strata[order], units, min(count, most), generator)
    return folds


def independent_units(study: Study) -> Array | None:
    """The study's units from 0, joined where they hold copies of one row; None if it has none."""
    copies = _copies(study.features)
    if copies is None or study.design.groups is None:
        return study.units if copies is None else copies
    from scipy.sparse.csgraph import connected_components

    size = study.design.groups.max() + 1
    links = (np.ones(study.n), (study.design.groups, size + copies))
    graph = coo_array(links, shape=(size + study.n,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][study.design.groups])[0]


def _copies(features: Features) -> Array | None:
    """Codes of the distinct rows, if some are identical and chance cannot have made them so."""
    if not np.isnan(features.rows[0]).any() and len(np.unique(features.rows[0])) == features.n:
        return None
    table = pd.DataFrame(features.rows.T + 0.0)
    codes = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    distinct = table.iloc[np.unique(codes, return_index=True)[1]]
    if len(distinct) == features.n or distinct.nunique().max() < _FEWEST_VALUES:
        return None
    # How many pairs of the distinct rows would match, were the columns independent.
    m = len(distinct)
    tallies = [column.value_counts(dropna=False) for _, column in distinct.items()]
    expected = m**2 / 2 * np.prod([(x * (x - 1)).sum() / (m * (m - 1)) for x in tallies])
    is_measured = features.p > 1 or (features.rows % 1 > 0).any()
    return codes if expected < 1 and is_measured else None


def read_folds(
    folds: Any, study: Study, repeats: int = 1, rng: Seed = 0, codes: Array | None = None
) -> Array:
    """(repeats, n), from a number of folds, a scikit-learn splitter, or each row's fold."""
    repeats = whole("repeats", repeats)
    is_split = hasattr(folds, "get_n_splits") or _is_list_of_splits(folds)
    if not is_split and np.ndim(folds) == 0:
        asked = whole("folds", folds, 2, study.n, "the number of rows")
        assigned = make_folds(study, asked, repeats, rng, codes)
        if (made := assigned.max() + 1) < asked:
            warn(f"There are only {made} groups, so there are {made} folds and not {asked}.")
        return assigned
    if repeats > 1:
        raise ValueError("repeats draws new folds, and these folds are given. Leave it out.")
    assigned = _split(folds, study) if is_split else _given(folds, study)
    for own in assigned:
        if not own.any():
            raise ValueError("folds has one fold, which leaves no rows to fit to.")
        if (
            study.design.groups is not None
            and pd.Series(own).groupby(study.design.groups).nunique().max() > 1
        ):
            raise ValueError(
                "folds puts rows of one group in different folds, so the held-out rows would not "
                "be new. Give a number of folds, or a splitter such as GroupKFold."
            )
    return _with_copies_together(assigned, study)


def _is_list_of_splits(folds: Any) -> bool:
    return isinstance(folds, list) and bool(folds) and isinstance(folds[0], tuple)


def _with_copies_together(assigned: Array, study: Study) -> Array:
    if (units := independent_units(study)) is None:
        return assigned
    joined = assigned[:, np.unique(units, return_index=True)[1][units]]
    if moved := int((joined != assigned).any(0).sum()):
        warn(
            f"folds parts identical rows, which would then not be new. So {moved} rows have moved "
            "to the fold of their first copy."
        )
    return joined


def _given(folds: Any, study: Study) -> Array:
    is_stacked = np.ndim(folds) == 2 and np.shape(folds)[1] == study.n
    assigned = []
    for own in np.asarray(folds) if is_stacked else [folds]:
        codes, names = pd.factorize(per_row(own, study.features, "folds"), sort=True)
        if codes.min() < 0 or -1 in list(names):
            raise ValueError("folds must give every row a fold, and has missing values or -1.")
        assigned.append(codes)
    return np.array(assigned)


def _split(splitter: Any, study: Study) -> Array:
    """Whatever a split does not train on is held out. Each round over the rows is one repeat."""
    repeats, assigned = [], np.full(study.n, -1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # we check them
        arguments = study.features.table(), study.labels.leading, study.design.groups
        splits = splitter if isinstance(splitter, list) else list(splitter.split(*arguments))
    for train, _ in splits:
        held_out = np.setdiff1d(np.arange(study.n), train)
        if (assigned[held_out] >= 0).any():
            break
        assigned[held_out] = assigned.max() + 1
        if assigned.min() >= 0:
            repeats.append(assigned)
            assigned = np.full(study.n, -1)
    if assigned.max() >= 0 or not repeats:
        raise ValueError(
            f"folds must hold each row out once in a repeat, as KFold and its kin do, and this "
            f"{type(splitter).__name__} does not."
        )
    return np.array(repeats)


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
