"""Recognising an argument, such as the weights, that is itself a column of the table."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.verified import as_column, on_some_rows


def column_holding(
    table: pd.DataFrame | Array, argument: Any, rows: Features, keyword: str
) -> int | None:
    """Return the position of the column that equals an argument of `study`, or None.

    Of several such columns it is the one with the argument's own name, or else the first. A
    constant argument is no evidence, unless it has the column's name.
    """
    read = on_some_rows if keyword == "late" else per_row
    values = pd.Series(read(argument, rows, keyword))
    own_name = getattr(as_column(argument), "name", None)
    is_constant = values.astype(str).nunique() < 2

    positions = []
    for j, (name, column) in enumerate(pd.DataFrame(table).items()):
        column = column.reset_index(drop=True)
        if isinstance(table, pd.DataFrame) and name == own_name:
            if _holds(column, values, keyword) or _has_same_groups(column, values, keyword):
                return j
        elif not is_constant and _holds(column, values, keyword):
            positions.append(j)
    return positions[0] if positions else None


def _holds(column: pd.Series, values: pd.Series, keyword: str) -> bool:
    """Return whether a column has these values or, for weights, these values on another scale."""
    is_present = values.notna().to_numpy()
    if not np.array_equal(column.notna(), is_present):
        return False
    column = column[is_present].infer_objects()
    values = values[is_present].infer_objects()
    if not all(pd.api.types.is_numeric_dtype(each.dtype) for each in (column, values)):
        return column.tolist() == values.tolist()

    in_column = column.to_numpy(float)
    in_argument = values.to_numpy(float)
    is_positive = 0 < in_column.sum() < np.inf and 0 < in_argument.sum() < np.inf
    if keyword.endswith("weights") and is_positive:
        scaled = in_column * in_argument.sum() / in_column.sum()
        return np.allclose(scaled, in_argument, rtol=1e-12, atol=0)
    return np.array_equal(in_column, in_argument)


def _has_same_groups(column: pd.Series, values: pd.Series, keyword: str) -> bool:
    """Return whether the groups are those of the column, as after ``astype(str)``."""
    return keyword == "groups" and np.array_equal(pd.factorize(column)[0], pd.factorize(values)[0])
