"""Checking that a new table for `update` has its rows in the order of the old one.

The rows are paired by index or by position, and that pairing is wrong after a sort or a filter
whose index was reset. Cleaning changes values, but does not move them to other rows. So a table is
refused only if it holds the old values in other rows.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._warnings import warn

# A column with no more distinct values than this is a scale or a code, and not a measurement.
_FEW_VALUES = 10
# A few corrected cells can take the values of other rows by chance, but not this many.
_FEWEST_MOVED = 5
# The rows are in doubt if this proportion of a column has changed to values of other rows, or if no
# column has this rank correlation with its old self.
_MANY_CHANGED = 0.1
_LEAST_CORRELATION = 0.5


def check_row_order(
    dat: pd.DataFrame | Array,
    paired: pd.DataFrame | Array,
    original: pd.DataFrame | Array,
    kept: str,
    remedy: str,
) -> None:
    """Refuse ``dat`` if its rows are not those of ``paired``, and warn if they may not be.

    ``paired`` holds the old rows that those of ``dat`` are taken to be, and ``original`` holds all
    the old rows. ``kept`` names the parts of the study that depend on the pairing, and
    ``remedy`` says how to give them anew.
    """
    new = pd.DataFrame(dat)
    may_be_reset = new.index.equals(pd.RangeIndex(len(new)))
    new = new.loc[:, ~new.columns.duplicated(keep=False)].reset_index(drop=True)
    old = pd.DataFrame(paired).reset_index(drop=True)
    all_old = pd.DataFrame(original)

    has_names = isinstance(dat, pd.DataFrame) and isinstance(paired, pd.DataFrame)
    common = new.columns.intersection(old.columns).tolist() if has_names else []
    if common:
        has_moved = _has_reordered_ranks(new[common], old[common])
        pairs = [(name, name) for name in common]
    else:
        has_moved = new.shape == old.shape and _has_reordered_ranks(new, old)
        pairs = _renamed_columns(new, all_old)

    is_doubtful = False
    for name, old_name in pairs:
        has_moved |= _is_reordered(new[name], old[old_name])
        if may_be_reset:
            is_moved, is_unexplained = _changes(new[name], old[old_name], all_old[old_name])
            n_moved = is_moved.sum()
            has_moved |= n_moved >= _FEWEST_MOVED and 2 * n_moved > is_unexplained.sum()
            is_doubtful |= is_unexplained.mean() > _MANY_CHANGED and _is_part_of(
                new[name], all_old[old_name]
            )

    if has_moved:
        raise ValueError(
            "The new dat holds the fit's values in other rows, as after a sort or a filter with "
            f"reset_index, so {kept} would go to the wrong rows. Keep dat's index, or {remedy}."
        )
    if may_be_reset and (is_doubtful or _is_unrelated(new[common], old[common])):
        warn(
            "The new dat's values do not follow those of the fit's rows. If its rows were sorted "
            f"or filtered and the index was reset, {kept} now go to the wrong rows: keep dat's "
            f"index. If the rows are as intended, {remedy}."
        )


def _renamed_columns(new: pd.DataFrame, old: pd.DataFrame) -> list[tuple[Hashable, Hashable]]:
    """Pair the columns of two tables that hold the same measurements under different names."""
    pairs = []
    for name, column in new.items():
        if column.nunique() <= _FEW_VALUES or not pd.api.types.is_numeric_dtype(column.dtype):
            continue
        # Some of the rows of one column of whole numbers may lie within another by chance.
        if len(new) < len(old) and not (column.dropna() % 1).any():
            continue
        for old_name in old.columns[old.isin(column.dropna().head(1).tolist()).any()]:
            if _is_part_of(column, old[old_name]):
                pairs.append((name, old_name))
    return pairs


def _is_part_of(part: pd.Series, whole: pd.Series) -> bool:
    """Return whether no value occurs more often in ``part`` than in ``whole``."""
    return bool((_occurrences(part, part) <= _occurrences(part, whole)).all())


def _occurrences(values: pd.Series, column: pd.Series) -> Array:
    """Count how often each of the values occurs in the column. A missing value counts as 0."""
    value_codes, column_codes = _shared_codes(values, column)
    counts = np.bincount(column_codes + 1, minlength=value_codes.max(initial=-1) + 2)
    counts[0] = 0
    return counts[value_codes + 1]


def _shared_codes(first: pd.Series, second: pd.Series) -> tuple[Array, Array]:
    """Code two columns, so that equal values have equal codes. A missing value has the code −1."""
    if first.dtype != second.dtype:
        first = first.astype(object)
        second = second.astype(object)
    codes, _ = pd.factorize(pd.concat([first, second], ignore_index=True))
    return codes[: len(first)], codes[len(first) :]


def _is_reordered(new: pd.Series, old: pd.Series) -> bool:
    """Return whether a column holds exactly its old values, but in another order."""
    new_codes, old_codes = _shared_codes(new, old)
    if np.array_equal(new_codes, old_codes):
        return False
    return np.array_equal(np.sort(new_codes), np.sort(old_codes)) and not _is_recoded(new, old)


def _is_recoded(new: pd.Series, old: pd.Series) -> bool:
    """Return whether the new value follows from the old one, as after clipping or recoding.

    Any rearrangement of distinct values would pass that test. So a measurement must also keep its
    order, and gain or repeat a value.
    """
    both = pd.DataFrame({"new": _ranks(new), "old": _ranks(old)}).dropna().drop_duplicates()
    if both.old.duplicated().any():
        return False
    if len(both) <= _FEW_VALUES and len(old) > 2 * len(both):
        return True
    in_old_order = both.sort_values("old").new
    is_monotone = in_old_order.is_monotonic_increasing or in_old_order.is_monotonic_decreasing
    return is_monotone and not _is_part_of(new, old)


def _changes(new: pd.Series, old: pd.Series, all_old: pd.Series) -> tuple[Array, Array]:
    """Mark the cells that hold another row's own value, and all changes that no recoding explains.

    A value is a row's own if it occurs once in the old column and once in the new one.
    """
    new_codes, old_codes = _shared_codes(new, old)
    has_changed = (new_codes != old_codes) & (new_codes >= 0) & (old_codes >= 0)
    if not has_changed.any() or _is_recoded(new, old):
        none = np.zeros(len(new), dtype=bool)
        return none, none
    is_unique = (_occurrences(new, new) == 1) & (_occurrences(new, all_old) == 1)
    return has_changed & is_unique, has_changed


def _has_reordered_ranks(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    """Return whether the rows' ranks in all columns together are the old ones in another order.

    This finds a sort even after each column was transformed, as by a logarithm.
    """
    new_ranks = new.apply(_ranks).fillna(0).to_numpy()
    old_ranks = old.apply(_ranks).fillna(0).to_numpy()
    # The ranks of a single measurement, or of copies of one, are always the same set.
    if np.array_equal(new_ranks, old_ranks) or np.unique(old_ranks, axis=1).shape[1] < 2:
        return False
    sorted_new = new_ranks[np.lexsort(new_ranks.T)]
    sorted_old = old_ranks[np.lexsort(old_ranks.T)]
    if not np.array_equal(sorted_new, sorted_old):
        return False
    return not all(_is_recoded(new.iloc[:, j], old.iloc[:, j]) for j in range(new.shape[1]))


def _is_unrelated(new: pd.DataFrame, old: pd.DataFrame) -> bool:
    """Return whether there are columns, and none is correlated with the old one or recodes it."""
    for name, column in new.items():
        ranks = pd.DataFrame({"new": _ranks(column), "old": _ranks(old[name])})
        correlation = ranks.corr().iloc[0, 1]
        if abs(correlation) >= _LEAST_CORRELATION or _is_recoded(column, old[name]):
            return False
    return not new.empty


def _ranks(column: pd.Series) -> pd.Series:
    """Rank a numeric column by value, and any other as text. A missing value stays missing."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.astype(float).rank()
    codes, _ = pd.factorize(column.astype(str), sort=True)
    return pd.Series(codes, index=column.index).where(column.notna()).rank()
