"""Checking that the columns of a table of votes are what its format says they are.

A column is refused only if it is exactly a total or the row numbers. Anything else is a suspicion,
and gets a warning. The rules for those and their thresholds are this package's own heuristics.
"""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import chdtr

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.features import normalised_name
from gmmsslm._inputs.input_warnings import is_id_name
from gmmsslm._inputs.labels import MOST_CLASSES, label_key, missing_label_keys
from gmmsslm._types import MissingCodes
from gmmsslm._warnings import warn

# The usual names of two columns of a long table.
_ROW_NAMES = {"task", "item", "row", "subject"}
_RATER_NAMES = {"worker", "rater", "annotator", "judge", "coder"}

# Two columns can be a row and a rater if at most this proportion of their pairs repeat.
_MOST_REPEATED_PAIRS = 0.1
# Columns compete for votes if their sum has less than this fraction of their summed variances, and
# independent columns would have so small a fraction with less than this probability.
_VARIANCE_RATIO_OF_COUNTS = 0.7
_SIGNIFICANCE_LEVEL = 1e-4
# A column usually exceeds the others if it does so in over this proportion of the rows.
_USUALLY = 0.9
# The fewest rows in which each pattern is not put down to chance.
_FEWEST_ROWS_OF_TOTAL = 4
_FEWEST_ROWS_OF_FORMAT = 10
_FEWEST_ROWS_OF_OTHER_COLUMN = 20


def warn_of_other_formats(table: pd.DataFrame) -> None:
    """Warn if a table whose format was not given looks like a long table, or like counts."""
    names = {normalised_name(name).removesuffix("_id") for name in table.columns}
    if (names & _ROW_NAMES and names & _RATER_NAMES) or _has_row_and_rater_columns(table):
        warn(
            "votes is read with a column per rater, but looks like a long table, with a line per "
            "vote. If it is, read it with as_votes(table, format='long', row=..., rater=..., "
            "vote=...). If the columns are raters, use as_votes(table, format='wide')."
        )
    elif _looks_like_counts(table):
        warn(
            "votes is read with a column per rater, but looks like counts, with a column per "
            "class. If it is, read it with as_votes(table, format='counts'). If the columns are "
            "raters, use as_votes(table, format='wide')."
        )


def _has_row_and_rater_columns(table: pd.DataFrame) -> bool:
    """Return whether two of three columns together identify each line, as two raters would not.

    They must also form a complete grid, or the first must have far more values than the third.
    """
    n = len(table)
    if table.shape[1] != 3 or n < _FEWEST_ROWS_OF_FORMAT or table.isna().any(axis=None):
        return False
    n_distinct = table.nunique()
    for row, rater, vote in permutations(table.columns):
        repeated_pairs = table.duplicated([row, rater]).mean()
        is_grid = repeated_pairs == 0 and n_distinct[row] * n_distinct[rater] == n
        has_many_rows = n_distinct[row] >= max(_FEWEST_ROWS_OF_FORMAT, 2 * n_distinct[vote])
        if is_grid or (has_many_rows and repeated_pairs < _MOST_REPEATED_PAIRS):
            return True
    return False


def _looks_like_counts(table: pd.DataFrame) -> bool:
    """Return whether the columns are numbers from 0, of which one falls as another rises."""
    is_numeric = all(pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes)
    could_be_classes = 1 < table.shape[1] <= MOST_CLASSES
    if not is_numeric or not could_be_classes or len(table) < _FEWEST_ROWS_OF_FORMAT:
        return False
    values = table.to_numpy(dtype=float, na_value=np.nan)
    return bool(values.min() == 0) and _compete(values)


def _compete(columns: Array) -> bool:
    """Return whether columns (n, m) are negatively correlated, as counts of the same votes are.

    For independent columns, the variance of their sum over the sum of their variances is
    approximately χ² on n − 1 degrees of freedom, divided by n − 1.
    """
    sum_of_variances = columns.var(axis=0).sum()
    if sum_of_variances == 0:
        return False
    ratio = columns.sum(axis=1).var() / sum_of_variances
    df = len(columns) - 1
    return bool(ratio < _VARIANCE_RATIO_OF_COUNTS and chdtr(df, df * ratio) < _SIGNIFICANCE_LEVEL)


def refuse_total(table: pd.DataFrame, na_values: MissingCodes) -> None:
    """Refuse a column of a wide table that is the sum of the others, and would add classes."""
    numbers = table.select_dtypes(["number", "bool"])
    if numbers.shape[1] < 3:
        return
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    missing_codes = [key for key in missing_label_keys(na_values) if not isinstance(key, str)]
    values = np.where(np.isnan(values) | np.isin(values, missing_codes), 0, values)
    for j in _total_columns(values):
        if values[:, j].max() > np.delete(values, j, axis=1).max():
            raise ValueError(
                f"Column {numbers.columns[j]!r} of votes is the sum of the other columns in every "
                "row, so it is a total and not a rater. Drop it."
            )


def _total_columns(values: Array) -> Array:
    """Return the positions of the columns of (n, m) that are the sum of two or more others."""
    row_totals = values.sum(axis=1, keepdims=True)
    if values.any(axis=0).sum() < 3 or np.count_nonzero(row_totals) < _FEWEST_ROWS_OF_TOTAL:
        return np.empty(0, dtype=int)
    return np.flatnonzero((2 * values == row_totals).all(axis=0))


def check_counts(table: pd.DataFrame, counts: Array, na_values: MissingCodes) -> None:
    """Check that each column of a table of counts (n, columns) can be a class.

    As for labels, the user says that all classes are intended by passing ``na_values=[]``.
    """
    totals = _total_columns(counts)
    has_equal_totals = np.ptp(counts.sum(axis=1)) == 0 and counts.min(axis=0).max() == 0
    missing_keys = missing_label_keys(na_values)
    are_intended = pd.api.types.is_list_like(na_values) and missing_keys == missing_label_keys([])
    for j, name in enumerate(table.columns):
        if label_key(name) in missing_keys or (has_equal_totals and j not in totals):
            continue
        column = counts[:, j]
        if j in totals or _is_row_number(column):
            what = "the sum of the other columns" if j in totals else "the row numbers"
            raise ValueError(
                f"Column {name!r} of the table of counts holds {what}, and is not a class. Drop "
                "it, or make it the index with set_index."
            )
        others = np.delete(counts, j, axis=1)
        if not are_intended and (_is_id(name, column) or _is_unrelated(column, others)):
            warn(
                f"Column {name!r} of the table of counts is read as a class, but looks like an ID "
                "or a feature. If it is, drop it, or make it the index with set_index. If it is a "
                "class, add na_values=[]."
            )


def _is_row_number(column: Array) -> bool:
    """Return whether a long column holds consecutive numbers, each once, in any order."""
    is_consecutive = (np.diff(np.sort(column)) == 1).all()
    return len(column) >= _FEWEST_ROWS_OF_OTHER_COLUMN and bool(is_consecutive)


def _is_id(name: object, column: Array) -> bool:
    """Return whether the values all differ, and are increasing or are named like an ID."""
    if len(np.unique(column)) < len(column):
        return False
    is_increasing = len(column) >= _FEWEST_ROWS_OF_OTHER_COLUMN and (np.diff(column) > 0).all()
    return is_id_name(name) or bool(is_increasing)


def _is_unrelated(column: Array, others: Array) -> bool:
    """Return whether the other columns (n, m) compete for votes, and a large column does not."""
    if others.shape[1] < 2 or len(column) < _FEWEST_ROWS_OF_OTHER_COLUMN:
        return False
    other_totals = others.sum(axis=1)
    if np.ptp(column) == 0:
        return bool(column.any())
    is_always_there = np.mean((column > 0) & (other_totals > 0)) > _USUALLY
    is_larger = np.ptp(other_totals) == 0 or np.mean(column > other_totals) > _USUALLY
    takes_their_votes = _compete(np.column_stack([column, other_totals]))
    return bool(is_always_there and is_larger and _compete(others) and not takes_their_votes)
