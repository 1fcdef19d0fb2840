"""Refusing a table of votes that seems to have another format than the user declared.

The rules and their thresholds are this package's own heuristics.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.features import normalised_name
from gmmsslm._inputs.input_warnings import ROW_NUMBER_SPREAD, is_id_name
from gmmsslm._inputs.labels import MOST_CLASSES

# Usual column names of a long table, and names that are unlikely to be those of classes.
_LONG_NAMES = {"task", "item", "row", "subject", "worker", "rater", "annotator", "judge", "coder"}
_NOT_CLASS_NAMES = {"row", "item", "task", "subject", "total", "sum", "count", "votes", "n_votes"}

# Two columns look like a row and a rater if few of their pairs repeat, and they seldom agree.
_MOST_REPEATED_PAIRS = 0.1
_MOST_AGREEMENT = 0.4
# Columns look like counts if their sum has less than this fraction of their summed variances.
_VARIANCE_RATIO_OF_COUNTS = 0.7
# A column is not a class if it exceeds the sum of the others in over this proportion of the rows,
# unless its correlation with that sum is clearly negative.
_USUALLY = 0.9
_CLEARLY_NEGATIVE = -0.3
# The fewest rows in which each pattern is trusted.
_FEWEST_ROWS_OF_TOTAL = 4
_FEWEST_ROWS_OF_LONG_TABLE = 6
_FEWEST_ROWS_OF_COUNTS = 10
_FEWEST_ROWS_OF_OTHER_COLUMN = 20


def refuse_long(table: pd.DataFrame) -> None:
    """Refuse a supposedly wide table whose column names or values are those of a long table."""
    names = {normalised_name(name).removesuffix("_id") for name in table.columns}
    if _has_row_and_rater_columns(table) or len(names & _LONG_NAMES) > 1:
        raise ValueError(
            "votes looks like a long table, with a line per vote, and not one with a column per "
            "rater. Read it with as_votes(table, format='long', row=..., rater=..., vote=...)."
        )


def _has_row_and_rater_columns(table: pd.DataFrame) -> bool:
    """Return whether two of three columns together identify each line, as two raters would not."""
    if table.shape[1] != 3 or len(table) < _FEWEST_ROWS_OF_LONG_TABLE:
        return False
    if table.isna().any(axis=None):
        return False
    n_distinct = table.nunique()
    if n_distinct.max() == n_distinct.min():
        return False
    for first, second in combinations(table.columns, 2):
        agreement = (table[first].to_numpy(object) == table[second].to_numpy(object)).mean()
        repeated_pairs = table.duplicated([first, second]).mean()
        if repeated_pairs < _MOST_REPEATED_PAIRS and agreement <= _MOST_AGREEMENT:
            return True
    return False


def refuse_counts(table: pd.DataFrame) -> None:
    """Refuse a supposedly wide table that seems to hold counts.

    Raters' votes are positively correlated, but one class's count falls as another's rises.
    """
    is_numeric = all(pd.api.types.is_numeric_dtype(dtype) for dtype in table.dtypes)
    could_be_classes = 1 < table.shape[1] <= MOST_CLASSES
    if not is_numeric or not could_be_classes or len(table) < _FEWEST_ROWS_OF_COUNTS:
        return
    values = table.to_numpy(dtype=float, na_value=np.nan)
    if values.min() != 0:
        return
    variance_of_sum = values.sum(axis=1).var()
    sum_of_variances = values.var(axis=0).sum()
    if variance_of_sum < _VARIANCE_RATIO_OF_COUNTS * sum_of_variances:
        raise ValueError(
            "votes looks like counts, with a column per class and not one per rater. Read it with "
            "as_votes(table, format='counts'); or if these are raters, give their votes as text."
        )


def refuse_other_columns(table: pd.DataFrame, counts: Array) -> None:
    """Refuse a column of a table of counts (n, columns) that should not become a class."""
    row_totals = counts.sum(axis=1)
    could_have_total = table.shape[1] > 2 and len(table) >= _FEWEST_ROWS_OF_TOTAL
    for name, column in zip(table.columns, counts.T, strict=True):
        is_total = could_have_total and (2 * column == row_totals).all()
        has_other_name = is_id_name(name) or normalised_name(name) in _NOT_CLASS_NAMES
        if is_total or has_other_name or _is_id(column) or _is_unrelated(column, counts):
            raise ValueError(
                f"The table of counts has a column {name!r}, which looks like an ID, a total or a "
                "feature, and not a class. Drop it, or make it the index with set_index."
            )


def _is_id(column: Array) -> bool:
    """Return whether the values all differ, and are nearly consecutive or are increasing."""
    n = len(column)
    if n < _FEWEST_ROWS_OF_OTHER_COLUMN or len(np.unique(column)) < n:
        return False
    return bool(np.ptp(column) < ROW_NUMBER_SPREAD * n or (np.diff(column) > 0).all())


def _is_unrelated(column: Array, counts: Array) -> bool:
    """Return whether a column does not compete with the other columns for the same votes."""
    if counts.shape[1] < 3 or len(column) < _FEWEST_ROWS_OF_OTHER_COLUMN or not column.any():
        return False
    others = counts.sum(axis=1) - column
    if np.ptp(column) == 0 or np.ptp(others) == 0:
        return True
    is_usually_larger = np.mean((column > others) & (others > 0)) > _USUALLY
    return bool(is_usually_larger and np.corrcoef(column, others)[0, 1] > _CLEARLY_NEGATIVE)
