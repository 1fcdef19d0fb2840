"""Reading features that may have missing values and factors (columns of dtype ``category``)."""

from dataclasses import replace
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.whitening import CONSTANT_BELOW
from gmmsslm._inputs.arguments import EXACT_INTEGER_LIMIT, listing
from gmmsslm._inputs.features import TWO_NUMBERS, Features, read_features, refuse_cells
from gmmsslm._inputs.labels import label_key, rows_to_pair_with
from gmmsslm._warnings import FitError, warn, warn_of_suspicion

MOST_LEVELS = 100
# The ``columns`` of a table that could not be read as numbers; see `read_table`.
UNREAD = pd.Index(["the table"])
# These first rows show that most columns have over two values, which saves reading all rows.
_SCREENING_ROWS = 20
# The relative spacing of float32 numbers.
_SINGLE_PRECISION = 2.0**-23


def read_table(table: pd.DataFrame | Array, keep_table: bool = False) -> Features:
    """Read the features of a study.

    With ``keep_table``, the table itself is kept for the user's own classifiers, and it may hold
    anything, such as text. If it cannot be read as features, its ``columns`` are `UNREAD`, and it
    has one artificial feature that only tells different rows apart.
    """
    if not keep_table:
        return _with_constant_and_binary_columns(read_mixed(table))
    try:
        return replace(read_table(table), raw=table)
    except ValueError:
        hashes = pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
        _, ranks = np.unique(hashes, return_inverse=True)
        rows = ranks[None] + 0.5  # Whole numbers would draw the warning about a column of IDs.
        return replace(rows_to_pair_with(table), rows=rows, columns=UNREAD, raw=table)


def read_mixed(
    table: pd.DataFrame | Array, name: str = "dat", levels: dict[int, pd.Index] | None = None
) -> Features:
    """Read features as `read_features` does, but allow missing values and factors.

    ``levels`` holds a fitted model's levels of each factor, by position. By default the factors
    and their levels are taken from the table.
    """
    if levels is None and isinstance(table, pd.DataFrame):
        levels = levels_in(table, name)
    if not levels:
        return read_features(table, name, allow_missing=True)

    coded = pd.DataFrame(table).copy(deep=False)
    for j, factor_levels in levels.items():
        coded.isetitem(j, level_codes(coded.iloc[:, j], factor_levels, name))
    features = replace(read_features(coded, name, allow_missing=True), levels=levels)
    if isinstance(table, pd.DataFrame):
        return features
    return replace(features, columns=None, index=None)


def levels_in(table: pd.DataFrame, name: str) -> dict[int, pd.Index]:
    """Return the levels of each categorical column, by the column's position."""
    levels = {}
    for j, dtype in enumerate(table.dtypes):
        if not isinstance(dtype, pd.CategoricalDtype):
            continue
        subject = f"Column {listing(table.columns[[j]])} of {name}"
        levels[j] = _observed_levels(table.iloc[:, j], subject)
        fewest_levels = 2 if name == "covariates" else 1
        if len(table) and len(levels[j]) < fewest_levels:
            raise FitError(f"{subject} is constant. Drop it.")
    return levels


def _observed_levels(column: pd.Series, subject: str) -> pd.Index:
    """Return the categories that occur, in their order. Empty text is missing, and not a level.

    ``subject`` names the column at the start of a message.
    """
    observed = column.cat.remove_unused_categories().cat.categories
    if len(observed) > MOST_LEVELS:
        raise ValueError(
            f"{subject} has {len(observed)} levels, and at most {MOST_LEVELS} are supported. Drop "
            "it if it is an ID, or merge its rare levels."
        )
    keys = pd.Index([label_key(level) for level in observed], dtype=object)
    is_level = keys != ""
    if keys.has_duplicates:
        similar = observed[keys.duplicated(keep=False) & is_level]
        if len(similar):
            warn_of_suspicion(
                subject,
                f"has the levels {listing(similar)}, which differ only in case, spaces or type. "
                "Give them one spelling if they are one level.",
            )
    return observed[is_level]


def level_codes(column: pd.Series, levels: pd.Index, name: str) -> Array:
    """Return each value's position among the levels, as floats (n,), with NaN if it has none.

    A value without an exact match is matched ignoring case, spaces and type, or else as a number
    that differs from a level only by rounding.
    """
    value_codes, distinct_values = pd.factorize(column)
    by_level = {level: position for position, level in enumerate(levels)}
    by_key = {label_key(level): position for level, position in by_level.items()}

    positions = []
    new_levels = []
    for value in distinct_values:
        inexact_position = by_key.get(label_key(value), np.nan)
        position = by_level.get(value, inexact_position)
        if np.isnan(position):
            position = _position_up_to_rounding(value, levels, column.dtype)
        positions.append(position)
        if np.isnan(position) and str(value).strip():
            new_levels.append(value)
    if new_levels:
        warn(
            f"Column {column.name!r} of {name} has the level {listing(new_levels)}, which the fit "
            "has not seen. It counts as missing; if that is as you intend, replace it by NaN."
        )
    return np.array([*positions, np.nan])[value_codes]  # The code −1 reads the last entry.


def _position_up_to_rounding(value: object, levels: pd.Index, dtype: object) -> float:
    """Return the position of the level that equals a number in single precision, or else NaN.

    Either the fit's table or the new one may have been stored as float32, in which 0.1 becomes
    0.10000000149. ``dtype`` is that of the value's column.
    """
    if not isinstance(value, float | np.floating) or not np.isfinite(value):
        return np.nan
    numbers = np.array([level if isinstance(level, Real) else np.inf for level in levels], float)
    distances = np.abs(numbers - float(value))
    nearest = int(distances.argmin())
    are_whole = float(value).is_integer() and numbers[nearest].is_integer()
    if are_whole and dtype != "float32":
        return np.nan  # Long codes that differ by 1 are different levels.
    return nearest if distances[nearest] <= _SINGLE_PRECISION * abs(float(value)) else np.nan


def refuse_empty(features: Features, what: Literal["row", "column"]) -> None:
    """Refuse a row, or a column, whose values are all missing."""
    if not np.isnan(features.rows.sum()):
        return
    is_missing = np.isnan(features.rows)  # (p, n)
    is_empty = is_missing.all(axis=0 if what == "row" else 1, keepdims=True)
    if is_empty.any():
        refuse_cells(features, is_missing & is_empty, "dat")


def _with_constant_and_binary_columns(features: Features) -> Features:
    """Make a column that varies only by rounding constant, and one with two values a factor.

    A column with two values is not Gaussian, and if one value is rare, a class may have no
    variance in it. ``features.rows`` is changed in place.
    """
    rows = features.rows  # (p, n)
    levels = dict(features.levels)
    minima = np.fmin.reduce(rows, axis=1, initial=np.nan)
    maxima = np.fmax.reduce(rows, axis=1, initial=np.nan)

    is_constant = maxima - minima <= CONSTANT_BELOW * np.abs(maxima)
    for j in np.flatnonzero(is_constant).tolist():
        rows[j, ~np.isnan(rows[j])] = minima[j]
        maxima[j] = minima[j]

    first_rows = rows[:, :_SCREENING_ROWS]
    is_between = (first_rows > minima[:, None]) & (first_rows < maxima[:, None])
    may_be_binary = (minima < maxima) & ~is_between.any(axis=1)
    for j in np.flatnonzero(may_be_binary).tolist():
        values = rows[j]
        if j in levels or ((values > minima[j]) & (values < maxima[j])).any():
            continue
        levels[j] = pd.Index([_as_level(minima[j]), _as_level(maxima[j])], name=TWO_NUMBERS)
        rows[j] = np.where(np.isnan(values), np.nan, values == maxima[j])
    return replace(features, levels=dict(sorted(levels.items())))


def _as_level(value: float) -> float:
    """Convert a whole number to an int, so that its level is printed as 1 and not as 1.0."""
    if value.is_integer() and abs(value) < EXACT_INTEGER_LIMIT:
        return int(value)
    return value
