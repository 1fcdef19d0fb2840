"""R's integer ``NA``, which reaches Python as the smallest 32-bit integer."""

from typing import Any

import numpy as np
import pandas as pd

# R has no integer with this value, and reserves it for NA.
INTEGER_NA = -(2**31)


def integer_na_as_nan(values: Any) -> Any:
    """Replace R's integer NA by NaN in a table, a column, an array, a list or a dict.

    The argument is not changed. Anything else is returned as it is.
    """
    if isinstance(values, pd.DataFrame):
        return _in_table(values)
    if isinstance(values, pd.Series) and _has_integer_na(values):
        return values.mask(values == INTEGER_NA)
    if isinstance(values, np.ndarray) and _has_integer_na(values):
        as_floats = values.astype(float)
        as_floats[values == INTEGER_NA] = np.nan
        return as_floats
    if isinstance(values, list):
        return [integer_na_as_nan(value) for value in values]
    if isinstance(values, dict):
        return {key: integer_na_as_nan(value) for key, value in values.items()}
    if isinstance(values, int) and values == INTEGER_NA:
        return np.nan
    return values


def _has_integer_na(values: pd.Series | np.ndarray) -> bool:
    """Return whether these are integers, of which at least one is R's NA."""
    return values.dtype.kind == "i" and bool((values == INTEGER_NA).any())


def _in_table(table: pd.DataFrame) -> pd.DataFrame:
    """Replace R's integer NA in each column. The table is copied only if it has any."""
    integer_columns = [j for j, dtype in enumerate(table.dtypes.tolist()) if dtype.kind == "i"]
    affected = [j for j in integer_columns if _has_integer_na(table.iloc[:, j])]
    if not affected:
        return table
    table = table.copy()
    for j in affected:
        table.isetitem(j, integer_na_as_nan(table.iloc[:, j]))
    return table
