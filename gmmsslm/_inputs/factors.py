"""Tables as real studies have them: with blank cells, and with factors of dtype ``category``."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.whitening import CONSTANT_BELOW
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import TWO_NUMBERS, Features, read_features, refuse_cells
from gmmsslm._inputs.labels import label_key, pairing
from gmmsslm._warnings import FitError, warn

MOST_LEVELS = 100
UNREAD = pd.Index(["the table"])  # the columns of features that are only a hash of each row


def read_mixed(
    table: Any, name: str = "dat", levels: dict[int, pd.Index] | None = None
) -> Features:
    """`read_features`, with blanks and factors.

    ``levels`` are a model's; by default the table's.
    """
    if levels is None:
        levels = levels_in(table, name) if isinstance(table, pd.DataFrame) else {}
    if not levels:
        return read_features(table, name, blanks=True)
    coded = pd.DataFrame(table).copy(deep=False)
    for j, known in levels.items():
        coded.isetitem(j, level_codes(coded.iloc[:, j], known, name))
    features = replace(read_features(coded, name, blanks=True), levels=levels)
    return (
        features if isinstance(table, pd.DataFrame) else replace(features, columns=None, index=None)
    )


def levels_in(table: pd.DataFrame, name: str) -> dict[int, pd.Index]:
    """The levels that occur, in their categories' order."""
    levels = {}
    for j, dtype in enumerate(table.dtypes):
        if not isinstance(dtype, pd.CategoricalDtype):
            continue
        column, what = table.iloc[:, j], f"Column {listing(table.columns[[j]])} of {name}"
        used = column.cat.remove_unused_categories().cat.categories
        if len(used) > MOST_LEVELS:
            raise ValueError(
                f"{what} has {len(used)} levels, and at most {MOST_LEVELS} are supported. Drop it "
                "if it is an ID, or merge its rare levels."
            )
        keys = pd.Index([label_key(level) for level in used], dtype=object)
        if keys.has_duplicates and len(alike := used[keys.duplicated(keep=False) & (keys != "")]):
            warn(
                f"{what} has the levels {listing(alike)}, which differ only in case, spaces or "
                "type."
            )
        levels[j] = used[keys != ""]
        if len(levels[j]) < 2 and len(table) and (name == "covariates" or levels[j].empty):
            raise FitError(f"{what} is constant. Drop it.")
    return levels


def level_codes(column: pd.Series, known: pd.Index, name: str) -> Array:
    """Each value's position among the known levels, exactly or else as typed; else NaN."""
    codes, values = pd.factorize(column)
    exact = {level: i for i, level in enumerate(known)}
    loose = {label_key(level): i for level, i in exact.items()}
    places = [exact.get(value, loose.get(label_key(value), np.nan)) for value in values]
    unseen = [
        x for x, place in zip(values, places, strict=True) if np.isnan(place) and str(x).strip()
    ]
    if unseen:
        warn(
            f"Column {column.name!r} of {name} has the level {listing(unseen)}, which the fit has "
            "not seen. It counts as missing."
        )
    return np.array([*places, np.nan])[codes]


def refuse_empty(features: Features, what: str) -> None:
    """A fit can learn nothing from an empty "row" or "column", which is more likely a slip."""
    if np.isnan(features.rows.sum()):
        blank = np.isnan(features.rows)
        if (empty := blank.all(0 if what == "row" else 1, keepdims=True)).any():
            refuse_cells(features, blank & empty, "dat")


def read_table(table: Any, keep_table: bool = False) -> Features:
    """The features of a study. A table that only the caller's functions can read is hashed."""
    if not keep_table:
        return _settled(read_mixed(table))
    try:
        return replace(read_table(table), raw=table)
    except ValueError:
        hashes = pd.util.hash_pandas_object(pd.DataFrame(table), index=False)
        rows = np.unique(hashes, return_inverse=True)[1][None] + 0.5  # which tell rows apart
        return replace(pairing(table), rows=rows, columns=UNREAD, raw=table)


def _settled(features: Features) -> Features:
    """Rounding noise becomes a constant, and a column with two values a factor.

    Two values have no Gaussian shape, and a rare one would leave a class with no variance.
    """
    rows, levels = features.rows, dict(features.levels)
    lows, highs = np.fmin.reduce(rows, 1, initial=np.nan), np.fmax.reduce(rows, 1, initial=np.nan)
    for j in np.flatnonzero(highs - lows <= CONSTANT_BELOW * np.abs(highs)).tolist():
        rows[j, ~np.isnan(rows[j])] = highs[j] = lows[j]
    # A look at a few rows spares almost every real feature the whole pass.
    is_inside = (rows[:, :20] > lows[:, None]) & (rows[:, :20] < highs[:, None])
    for j in np.flatnonzero((lows < highs) & ~is_inside.any(1)).tolist():
        if j not in levels and not ((rows[j] > lows[j]) & (rows[j] < highs[j])).any():
            both = [int(x) if x.is_integer() and abs(x) < 2**53 else x for x in (lows[j], highs[j])]
            levels[j] = pd.Index(both, name=TWO_NUMBERS)
            rows[j] = np.where(np.isnan(rows[j]), np.nan, rows[j] == highs[j])
    return replace(features, levels=dict(sorted(levels.items())))
