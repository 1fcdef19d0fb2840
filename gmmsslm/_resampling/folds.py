"""Stratified cross-validation folds that keep dependent rows together.

Folds are an integer array (repeats, n), which holds each row's fold, numbered from 0. Rows are
dependent if they are in one of the user's groups, or if they are copies of one row.
"""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import whole_number
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.row_keys import row_keys, sums_by
from gmmsslm._resampling.runner import spawn_seeds
from gmmsslm._types import Folds, Seed, Splitter
from gmmsslm._warnings import FitError, warn

# The default number of folds.
FOLDS = 5
# A feature with fewer distinct values than this is not taken to be continuous.
_FEWEST_VALUES = 10

# Pairs of the positions of training rows and of test rows, as scikit-learn's splitters give them.
_Splits = Sequence[tuple[Array, Array]]


def make_folds(
    study: Study, count: int = FOLDS, repeats: int = 1, rng: Seed = 0, codes: Array | None = None
) -> Array:
    """Draw ``count`` folds, (repeats, n), or one for each unit if there are fewer units.

    The folds are stratified by class, and by whether the label is missing or was never sought.
    ``codes`` (n,) gives other classes to stratify by than the study's own.
    """
    if codes is None:
        codes = study.labels.leading
    keys = row_keys(study, codes)
    strata = _strata(study, codes, keys)
    units = independent_units(study)
    if units is None:
        units = np.arange(study.n)

    # Sort by the unit's key and then by the row's, so that the order of the table does not matter.
    unit_keys = sums_by(units, keys)
    order = np.lexsort((keys, unit_keys[units]))
    sorted_units, _ = pd.factorize(units[order])
    sorted_strata = strata[order]

    n_units = sorted_units.max() + 1
    if n_units < 2:
        raise FitError("All the rows belong to one group, so no row can be held out.")
    n_folds = min(count, n_units)
    folds = np.empty((repeats, study.n), dtype=int)
    for repeat, seed in enumerate(spawn_seeds(rng, repeats)):
        generator = np.random.default_rng(seed)
        folds[repeat, order] = assign_folds(sorted_strata, sorted_units, n_folds, generator)
    return folds


def _strata(study: Study, codes: Array, keys: Array) -> Array:
    """Number the strata, (n,), so that those of one class are adjacent."""
    # Classes are ranked by their rows' keys, because their names must not matter. The rows with the
    # code −1 count as one more class.
    class_keys = sums_by(codes + 1, keys)
    class_ranks = class_keys.argsort().argsort()
    # A class has three strata: the label is present (0), is missing (1), or was never sought (2).
    label_state = study.labels.missing + 2 * ~study.labels.asked
    strata = 3 * class_ranks[codes + 1] + label_state
    # The rows of weight zero have a stratum of their own.
    return np.where(study.counts > 0, strata, -1)


def assign_folds(strata: Array, groups: Array, folds: int, rng: np.random.Generator) -> Array:
    """Return each row's fold, (n,), such that groups stay whole and strata are spread evenly.

    ``groups`` (n,) holds codes from 0. There must be at least as many groups as folds.
    """
    _, strata = np.unique(strata, return_inverse=True)
    n_groups = groups.max() + 1
    if n_groups == len(groups):
        return _assign_rows(strata, folds, rng)
    counts = np.zeros((n_groups, strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    fold_of_group = _assign_groups(counts, folds, rng)
    return fold_of_group[groups]


def _assign_rows(strata: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Shuffle the rows within their strata, and deal them to the folds in turn, like cards.

    The folds then have equal numbers of rows, to within one, from any run of adjacent strata.
    """
    n = len(strata)
    order = np.lexsort((rng.permutation(n), strata))
    fold_of_row = np.empty(n, dtype=int)
    fold_of_row[order] = np.arange(n) % n_folds
    return fold_of_row


def _assign_groups(counts: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Return each group's fold, given its number of rows in each stratum, (groups, strata).

    The groups are placed one at a time, largest first, and in random order among equals. Each joins
    the fold that so far has least of the group's strata or, in a tie, the fold with fewest rows.
    """
    n_groups, n_strata = counts.shape
    group_sizes = counts.sum(axis=1)
    order = np.lexsort((rng.permutation(n_groups), -group_sizes))
    proportions = counts / counts.sum(axis=0)  # of each stratum that is in each group

    fold_counts = np.zeros((n_folds, n_strata))
    fold_of_group = np.empty(n_groups, dtype=int)
    for group in order:
        overlaps = fold_counts @ proportions[group]  # (folds,)
        fold_sizes = fold_counts.sum(axis=1)
        best_fold = np.lexsort((fold_sizes, overlaps))[0]
        fold_of_group[group] = best_fold
        fold_counts[best_fold] += counts[group]
    return fold_of_group


def independent_units(study: Study) -> Array | None:
    """Return the code of each row's independent unit, (n,), or None if the study needs none.

    The units are those of `Study.units`, merged wherever they contain copies of one row. The result
    is None for a simple random sample without such copies.
    """
    copies = _copies(study.features)
    groups = study.design.groups
    if copies is None:
        return study.units
    if groups is None:
        return copies

    from scipy.sparse.csgraph import connected_components

    # The nodes of the graph are the groups, and then the distinct rows. Each row links its group
    # to its distinct row, so groups that share a copy are connected.
    n_groups = groups.max() + 1
    n_nodes = n_groups + study.n
    edges = (groups, n_groups + copies)
    graph = coo_array((np.ones(study.n), edges), shape=(n_nodes, n_nodes))
    _, component_of_node = connected_components(graph, directed=False)
    units, _ = pd.factorize(component_of_node[groups])
    return np.asarray(units)


def _copies(features: Features) -> Array | None:
    """Give identical rows the same code, (n,), if they are unlikely to be equal by coincidence.

    The result is None if all rows differ, or if the features are so coarse that different
    observations could well be equal. Ties in a single feature may come from rounding, so they are
    never evidence of copies. The rule is this package's own.
    """
    # Usually the first feature alone shows that all rows differ.
    first_feature = features.rows[0]
    if not np.isnan(first_feature).any() and len(np.unique(first_feature)) == features.n:
        return None

    table = pd.DataFrame(features.rows.T + 0.0)  # adding 0 makes −0.0 hash like 0.0
    codes, _ = pd.factorize(pd.util.hash_pandas_object(table, index=False))
    _, first_positions = np.unique(codes, return_index=True)
    distinct_rows = table.iloc[first_positions]
    if len(distinct_rows) == features.n:
        return None
    if distinct_rows.nunique().max() < _FEWEST_VALUES:
        return None

    # A column that orders the rows as another does, such as its logarithm, adds no evidence.
    ranks = distinct_rows.rank(method="dense").fillna(0).to_numpy()
    _, informative = np.unique(ranks, axis=1, return_index=True)
    if _expected_matches(distinct_rows.iloc[:, informative]) >= 1:
        return None

    # Rows whose values are all common, such as rows of zeros, are equal by coincidence. With
    # independent columns, n Π_j f_j rows would have values whose proportions are f_j.
    expected_rows = np.full(features.n, float(features.n))
    for j in informative:
        value_codes, _ = pd.factorize(table[j], use_na_sentinel=False)
        expected_rows *= np.bincount(value_codes)[value_codes] / features.n
    own_codes = features.n + np.arange(features.n)
    units, distinct_units = pd.factorize(np.where(expected_rows < 1, codes, own_codes))
    return np.asarray(units) if len(distinct_units) < features.n else None


def _expected_matches(table: pd.DataFrame) -> float:
    """Return how many pairs of rows would be identical if the columns were independent.

    For m rows this is about ½ m² Π_j s_j, where s_j is the proportion of pairs that agree in
    column j.
    """
    m = len(table)
    agreements = []
    for _, column in table.items():
        frequencies = column.value_counts(dropna=False)
        agreeing_pairs = (frequencies * (frequencies - 1)).sum()
        agreements.append(agreeing_pairs / (m * (m - 1)))
    return float(m**2 / 2 * np.prod(agreements))


def read_folds(
    folds: Folds, study: Study, repeats: int = 1, rng: Seed = 0, codes: Array | None = None
) -> Array:
    """Turn the user's argument ``folds`` into each row's fold, (repeats, n).

    It may be a number of folds, a scikit-learn splitter, the pairs of training and test rows that
    its ``split`` generates, or each row's fold. ``rng`` and ``codes`` are those of `make_folds`.
    """
    repeats = whole_number("repeats", repeats)
    if isinstance(folds, Iterator):
        folds = list(folds)
        if not folds:
            raise ValueError(
                "folds is a generator that has been used up. Give the splitter itself, or a list "
                "of its splits."
            )
    if not _is_splitter_or_splits(folds) and _is_scalar(folds):
        n_wanted = whole_number("folds", folds, 2, study.n, "the number of rows")
        assigned = make_folds(study, n_wanted, repeats=repeats, rng=rng, codes=codes)
        n_made = assigned.max() + 1
        if n_made < n_wanted:
            warn(f"There are only {n_made} groups, so there are {n_made} folds and not {n_wanted}.")
        return assigned

    if repeats > 1:
        raise ValueError(
            "repeats draws new folds at random, but these folds are given. Leave it out, or give "
            "a number of folds."
        )
    if _is_splitter_or_splits(folds):
        assigned = _folds_from_splitter(folds, study)
    else:
        assigned = _folds_from_values(folds, study)
    for fold_of_row in assigned:
        _check_given_folds(fold_of_row, study.design.groups)
    return _with_copies_together(assigned, study)


def _is_scalar(folds: Any) -> bool:
    """Whether the argument is a single value, and not one for each row."""
    return np.ndim(folds) == 0


def _is_splitter_or_splits(folds: object) -> TypeGuard[Splitter | _Splits]:
    """Whether the argument is a scikit-learn splitter, or a list of the pairs that one gives."""
    if hasattr(folds, "get_n_splits"):
        return True
    if not isinstance(folds, list | tuple) or len(folds) == 0:
        return False
    first = folds[0]
    return isinstance(first, list | tuple) and len(first) == 2 and not _is_scalar(first[0])


def _check_given_folds(fold_of_row: Array, groups: Array | None) -> None:
    """Refuse one repeat of the user's folds, (n,), if it has one fold or divides a group."""
    if not fold_of_row.any():
        raise ValueError(
            "folds has only one fold, which leaves no rows to fit to. Give at least two folds."
        )
    if groups is None:
        return
    folds_per_group = pd.Series(fold_of_row).groupby(groups).nunique()
    if folds_per_group.max() > 1:
        raise ValueError(
            "folds puts rows of one group in different folds, so the held-out rows would not be "
            "independent of the training rows. Give a number of folds, or a splitter such as "
            "GroupKFold."
        )


def _with_copies_together(assigned: Array, study: Study) -> Array:
    """Move each row to the fold of the first row of its unit, and warn if any row moves."""
    units = independent_units(study)
    if units is None:
        return assigned
    _, first_row_of_unit = np.unique(units, return_index=True)
    corrected = assigned[:, first_row_of_unit[units]]
    n_moved = int((corrected != assigned).any(axis=0).sum())
    if n_moved:
        warn(
            "folds puts identical rows in different folds, so a fit would have seen some of its "
            f"held-out rows. Therefore {n_moved} rows have moved to the fold of their first copy."
        )
    return corrected


def _folds_from_values(folds: Any, study: Study) -> Array:
    """Number the folds that the user named for each row, as a column or an array (repeats, n)."""
    has_repeats = np.ndim(folds) == 2 and np.shape(folds)[1] == study.n
    columns: Sequence[object] = list(np.asarray(folds)) if has_repeats else [folds]
    assigned = []
    for column in columns:
        values = per_row(column, study.features, "folds")
        codes, names = pd.factorize(values, sort=True)
        if codes.min() < 0 or -1 in list(names):
            raise ValueError("folds must give every row a fold, but has missing values or -1.")
        assigned.append(codes)
    return np.array(assigned)


def _folds_from_splitter(splitter: Splitter | _Splits, study: Study) -> Array:
    """Return the folds of a scikit-learn splitter, or of a list of its splits, (repeats, n).

    A split holds out every row that it does not train on. A repeat is complete when each row has
    been held out once.
    """
    splits = splitter if isinstance(splitter, Sequence) else _list_splits(splitter, study)
    repeats = []
    fold_of_row = np.full(study.n, -1)  # −1 until the row is held out in the current repeat
    for training_rows, _ in splits:
        if np.max(training_rows, initial=0) >= study.n:
            raise ValueError(
                f"folds names the row at position {np.max(training_rows)}, but there are only "
                f"{study.n} rows. Split the same table, or give the splitter itself."
            )
        held_out = np.setdiff1d(np.arange(study.n), training_rows)
        if (fold_of_row[held_out] >= 0).any():
            break  # a row is held out twice, so this repeat stays incomplete
        fold_of_row[held_out] = fold_of_row.max() + 1
        if fold_of_row.min() >= 0:
            repeats.append(fold_of_row)
            fold_of_row = np.full(study.n, -1)

    has_incomplete_repeat = fold_of_row.max() >= 0
    if has_incomplete_repeat or not repeats:
        raise ValueError(
            "folds must hold each row out once in each repeat, but this "
            f"{type(splitter).__name__} does not. Use a splitter that does, such as KFold."
        )
    return np.array(repeats)


def _list_splits(splitter: Splitter, study: Study) -> _Splits:
    """Ask a scikit-learn splitter for its splits of the study."""
    with warnings.catch_warnings():
        # A splitter may ignore the groups, because `_check_given_folds` checks them afterwards.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        table = study.features.table()
        return list(splitter.split(table, study.labels.leading, study.design.groups))
