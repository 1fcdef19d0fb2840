"""The table of features: from the user's table to a float array, and back to the user's names."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.integer_na import integer_na_as_nan
from gmmsslm._inputs.json_names import decode_index, decode_unique_index, encode_index
from gmmsslm._inputs.json_section import DamageError, Section, count, or_null, shaped

MOST_FEATURES = 200
# The name of the index of levels, for a factor that was a numeric column with two values.
TWO_NUMBERS = "number"
# The key in a DataFrame's attrs that `numbered` sets.
_NUMBERED = "gmmsslm added the index"
# Larger values are refused, because fourth powers of their ratio to a spread must stay finite.
_LARGEST_VALUE = 1e100
# The results of pandas' infer_dtype that can be converted to floats.
_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


@dataclass(frozen=True, eq=False)
class Features:
    """The checked features of n rows.

    Attributes
    ----------
    rows : (p, n) array
        The values, with NaN for a missing one. A factor's values are positions among its levels.
    columns, index : Index or None
        The names of the features and of the rows. They are None if the user gave an array.
    levels : dict
        The levels of each factor, by the factor's position among the features.
    is_numbered : bool
        Whether the user gave no index. Rows are then paired with other arguments by position.
    raw : DataFrame, array or None
        The table as the user gave it, if it is kept for the user's own classifiers.
    """

    rows: Array
    columns: pd.Index | None
    index: pd.Index | None
    levels: dict[int, pd.Index] = field(default_factory=dict)
    is_numbered: bool = False
    raw: Any = None

    @property
    def user_index(self) -> pd.Index | None:
        """The index, if it is the user's and was not added by this package."""
        return None if self.is_numbered else self.index

    @property
    def level_counts(self) -> tuple[int, ...]:
        """The number of levels of each feature, or 0 if it is numeric. Empty without factors."""
        if not self.levels:
            return ()
        return tuple(len(self.levels.get(j, ())) for j in range(self.p))

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.rows.shape[1]

    @property
    def p(self) -> int:
        """The number of features."""
        return self.rows.shape[0]

    def names(self, positions: list[int] | Array) -> str:
        """List these columns for a message, by name or else by their position from 0."""
        if self.columns is None:
            return listing(positions)
        return listing(self.columns[positions])

    def take(self, chosen: Array) -> "Features":
        """Keep the chosen rows."""
        index = None if self.index is None else self.index[chosen]
        raw = None
        if self.raw is not None:
            raw_by_position = getattr(self.raw, "iloc", self.raw)
            raw = raw_by_position[chosen]
        return replace(self, rows=self.rows[:, chosen], index=index, raw=raw)

    def keep(self, positions: list[int]) -> "Features":
        """Keep the columns at these positions."""
        columns = None if self.columns is None else self.columns[positions]
        levels = {}
        for new_position, old_position in enumerate(positions):
            if old_position in self.levels:
                levels[new_position] = self.levels[old_position]
        return replace(self, rows=self.rows[positions], columns=columns, levels=levels, raw=None)

    def numeric(self) -> "Features":
        """Restore the numbers in the columns that became factors because they have two values."""
        factors = {j: levels for j, levels in self.levels.items() if levels.name != TWO_NUMBERS}
        if len(factors) == len(self.levels):
            return self
        rows = self.rows.copy()
        for j in self.levels.keys() - factors.keys():
            # The code −1 of a missing value reads the last entry.
            value_of_code = np.append(self.levels[j].to_numpy(float), np.nan)
            rows[j] = value_of_code[self._level_codes(j)]
        return replace(self, rows=rows, levels=factors)

    def _level_codes(self, j: int) -> Array:
        """Return the values of factor j as integers, with −1 for a missing value, (n,)."""
        return np.nan_to_num(self.rows[j], nan=-1).astype(int)

    def table(self) -> Any:
        """Return a copy of the features in the user's form: a DataFrame or an (n, p) array."""
        if self.raw is not None:
            return self.raw.copy()
        restored = self.numeric()
        if not restored.levels:
            return self.by_row(restored.rows.T.copy(), columns=self.columns)
        table = pd.DataFrame(restored.rows.T, index=self.index, columns=self.columns, copy=True)
        for j, levels in restored.levels.items():
            table.isetitem(j, pd.Categorical.from_codes(self._level_codes(j), levels))
        return table

    def stored(self) -> dict[str, Any]:
        """Return its keys of a saved fit. JSON has no NaN, so a missing value is null."""
        rows: Any = self.rows.T
        if np.isnan(rows.sum()):
            rows = np.where(np.isnan(rows), None, rows)
        return {
            "rows": rows,
            "index": encode_index(self.index),
            "columns": encode_index(self.columns),
            "levels": [[j, encode_index(levels)] for j, levels in self.levels.items()],
        }

    @classmethod
    def from_stored(
        cls, section: Section, p: int, columns: pd.Index | None, levels: dict[int, pd.Index]
    ) -> "Features":
        """Read p features from a saved fit. The model's columns and levels serve as defaults."""
        columns = section.read("columns", or_null, decode_unique_index, absent=columns)
        levels = section.read("levels", _read_levels, absent=levels)
        rows = section.read("rows", _read_rows, p, levels)  # (n, p)
        index = section.read("index", or_null, decode_index)
        if index is not None and len(index) != len(rows):
            raise DamageError("the key 'index' does not have a value for each row")
        return cls(np.ascontiguousarray(rows.T), columns, index, levels)

    def by_row(self, values: Any, name: str | None = None, columns: Any = None) -> Any:
        """Give results (n,) or (n, k) the user's index, or leave them an array if there is none.

        ``name`` is the name of a Series, and ``columns`` are those of a DataFrame.
        """
        if self.index is None:
            return np.asarray(values)
        if values.ndim == 1:
            return pd.Series(values, index=self.index, name=name)
        return pd.DataFrame(values, index=self.index, columns=columns)


def _read_levels(pairs: Any) -> dict[int, pd.Index]:
    """Decode stored pairs of a factor's position and its levels."""
    return {count(position): decode_unique_index(levels) for position, levels in pairs}


def _read_rows(stored: Any, p: int, factors: dict[int, pd.Index]) -> Array:
    """Check stored rows of p values, in which a factor holds positions among its levels."""
    rows = np.array(stored, dtype=float)  # null becomes NaN
    filled = shaped(np.where(np.isnan(rows), 0, rows), len(rows), p)
    for j, levels in factors.items():
        if not np.isin(filled[:, j], np.arange(len(levels))).all():
            raise ValueError(f"column {j} holds no position among its levels")
    return rows


def numbered(table: pd.DataFrame) -> pd.DataFrame:
    """Mark, in place, a table whose index 0, 1, … was added by this package and not by the user."""
    table.attrs[_NUMBERED] = True
    return table


def user_index(value: object) -> pd.Index | None:
    """Return the index that the user gave a table or a column, or None if there is none."""
    if not isinstance(value, pd.DataFrame | pd.Series):
        return None
    if _NUMBERED in value.attrs and value.index.equals(pd.RangeIndex(len(value))):
        return None
    return value.index


def from_other_library(value: Any) -> Any:
    """Convert a table of polars, Arrow or the like to a DataFrame, and a column to its values.

    Anything else keeps its type. In all of them, R's integer NA becomes NaN.
    """
    if isinstance(value, pd.DataFrame | pd.Series) or not hasattr(value, "to_pandas"):
        return integer_na_as_nan(value)
    converted = integer_na_as_nan(value.to_pandas())
    if isinstance(converted, pd.DataFrame) and not hasattr(value, "index"):
        return numbered(converted)
    if isinstance(converted, pd.Series):
        # The index was added by the conversion, so it must not be used to pair rows.
        return without_index(converted)
    return converted


def without_index(column: pd.Series | pd.Index) -> Array | pd.api.extensions.ExtensionArray:
    """Return a column's values, keeping any dtype that only pandas has, such as ``category``."""
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.array


def as_table(dat: Any, name: str, p: int | None = None) -> Any:
    """Convert any accepted kind of table to a DataFrame or a two-dimensional array.

    ``p`` is the number of features that a fitted model expects. A vector is read as one row if
    p > 1, and otherwise as one column.
    """
    vector_is_row = p is not None and p > 1
    dat = from_other_library(dat)
    if isinstance(dat, np.ndarray) and dat.dtype.names:
        return numbered(pd.DataFrame(dat))
    if isinstance(dat, pd.DataFrame):
        return dat
    if isinstance(dat, pd.Series):
        return dat.to_frame().T if vector_is_row else dat.to_frame()
    if isinstance(dat, Mapping):
        columns = {key: np.atleast_1d(values) for key, values in dat.items()}
        return numbered(pd.DataFrame(columns))
    if isinstance(dat, np.ma.MaskedArray):
        dat = np.ma.filled(dat.astype(float), np.nan)

    try:
        array = np.asarray(dat)
    except ValueError:
        raise ValueError(f"The rows of {name} differ in length.") from None
    is_other_object = array.ndim == 0 and array.dtype.kind not in "iuf"
    if array.ndim > 2 or is_other_object:
        raise ValueError(
            f"{name} must be a DataFrame or a matrix with a row per observation, but is a "
            f"{type(dat).__name__} with {array.ndim} dimensions."
        )
    if array.ndim == 2:
        return array
    if vector_is_row and array.size:
        return array.reshape(1, -1)
    return array.reshape(-1, p or 1)


def read_features(
    table: pd.DataFrame | Array, name: str = "dat", wide: bool = False, allow_missing: bool = False
) -> Features:
    """Check that every value of a table from `as_table` is a finite number, and copy the values.

    ``wide`` lifts the limit on the number of columns, for the functions that reduce that number.
    ``allow_missing`` allows missing values (NaN).
    """
    p = table.shape[1]
    if p == 0 or (p > MOST_FEATURES and not wide):
        raise ValueError(
            f"{name} has {p} feature columns, and from 1 to {MOST_FEATURES} are "
            "supported. Choose a few, or reduce them with datasets.pca or datasets.sparse_lda."
        )
    columns = None
    index = None
    if isinstance(table, pd.DataFrame):
        columns = table.columns
        index = table.index
        require_unique(columns, name)

    values = _numeric_values(table, name)  # (n, p)
    rows = np.array(values.T, dtype=float, order="C")
    features = Features(rows, columns, index, is_numbered=user_index(table) is None)

    # The extremes need no temporary array, and a NaN makes both comparisons false.
    if rows.size and not (rows.min() > -_LARGEST_VALUE and rows.max() < _LARGEST_VALUE):
        # R's numeric NA is a signalling NaN, with which all arithmetic would draw a warning.
        rows[np.isnan(rows)] = np.nan
        is_invalid = np.abs(rows) >= _LARGEST_VALUE
        if not allow_missing:
            is_invalid |= np.isnan(rows)
        if is_invalid.any():
            refuse_cells(features, is_invalid, name)
    return features


def require_unique(columns: pd.Index, name: str) -> None:
    """Refuse a table in which two columns have the same name."""
    if not columns.is_unique:
        repeated = listing(columns[columns.duplicated()].unique())
        raise ValueError(f"{name} has more than one column called {repeated}. Drop or rename one.")


def _is_numpy_number(dtype: object) -> bool:
    """Return whether a dtype is one of NumPy's for truth values, integers or floats."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _numeric_values(table: pd.DataFrame | Array, name: str) -> Array:
    """Return the values of a table as a numeric array (n, p), or name the columns that are not."""
    if isinstance(table, pd.DataFrame):
        if all(_is_numpy_number(dtype) for dtype in table.dtypes.tolist()):
            return table.to_numpy(dtype=float)
    elif _is_numpy_number(table.dtype):
        return table

    frame = pd.DataFrame(table)
    not_numeric = []
    for column_name, column in frame.items():
        if len(column) and pd.api.types.infer_dtype(column) not in _NUMERIC_KINDS:
            not_numeric.append(column_name)
    if not_numeric:
        _refuse_not_numeric(frame, not_numeric, name)
    columns = [column.to_numpy(dtype=float, na_value=np.nan) for _, column in frame.items()]
    return np.array(columns).T


def _refuse_not_numeric(frame: pd.DataFrame, column_names: list[Hashable], name: str) -> NoReturn:
    """Raise an error for columns that are not numeric, with a few values of the first one."""
    first_column = frame[column_names[0]]
    if first_column.dtype == "category":
        raise ValueError(
            f"Column {listing(column_names[:1])} of {name} is a factor. gmmsslm and autofit accept "
            "factors, but this function or model does not. Drop it, or use "
            "pd.get_dummies(drop_first=True)."
        )
    values = first_column.dropna().astype(object)
    is_unreadable = pd.to_numeric(values, errors="coerce").isna()
    if is_unreadable.any():
        values = values[is_unreadable]
    examples = values.head(50).unique()[:3]
    raise ValueError(
        f"Column {listing(column_names)} of {name} is not numeric: it holds {listing(examples)} "
        f"({first_column.dtype}). Drop it if it is an ID or the true class, or name it as the "
        "labels. If it is a feature, gmmsslm takes it as a factor after astype('category'). If the "
        "table came from a file, check the sep, decimal and skiprows of read_csv."
    )


def refuse_cells(features: Features, is_invalid: Array, name: str) -> NoReturn:
    """Raise an error that names the rows and columns of the cells marked in ``is_invalid``."""
    invalid_rows = np.flatnonzero(is_invalid.any(axis=0))
    invalid_columns = np.flatnonzero(is_invalid.any(axis=1))
    row_names = invalid_rows if features.index is None else features.index[invalid_rows]

    if name == "covariates":
        remedy = "Fill them in, drop those rows, or make it a factor with a level for them."
    elif np.isnan(features.rows[:, invalid_rows]).all():
        remedy = "Those rows are empty; dropna(how='all') removes them."
    elif np.isfinite(features.rows[is_invalid]).all():
        remedy = f"Values beyond {_LARGEST_VALUE:g} overflow in the fit, so change the units."
    elif is_invalid.all(axis=1).any():
        remedy = "Drop the columns that are empty; dropna(axis=1, how='all') does that."
    else:
        remedy = (
            "gmmsslm models missing values (NaN); for anything else, drop or impute those rows."
        )
    raise ValueError(
        f"Column {features.names(invalid_columns)} of {name} has missing, infinite or "
        f"enormous values, in row {listing(row_names)}. {remedy}"
    )


def normalised_name(value: object) -> str:
    """Normalise a name, so that case, extra spaces and invisible characters do not matter."""
    text = unicodedata.normalize("NFKC", str(value))
    # "Cf" is Unicode's category of formatting characters, such as the byte order mark.
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return " ".join(visible.split()).casefold()


def locate_columns(table: pd.DataFrame, wanted: Sequence[Hashable], name: str) -> list[int]:
    """Find the position of each wanted column, by exact name or else ignoring case and spaces."""
    columns = table.columns.tolist()
    wanted_names = set(wanted)
    by_exact_name = defaultdict(list)
    by_plain_name = defaultdict(list)
    for j, column in enumerate(columns):
        by_exact_name[column].append(j)
        if column not in wanted_names:
            by_plain_name[normalised_name(column)].append(j)

    positions = []
    absent = []
    for column in wanted:
        # An inexact match is removed, so that it cannot serve for two wanted columns.
        matches = by_exact_name.get(column) or by_plain_name.pop(normalised_name(column), [])
        if len(matches) > 1:
            raise ValueError(f"{name} has more than one column called {column!r}. Drop one.")
        if matches:
            positions.append(matches[0])
        else:
            absent.append(column)
    if absent:
        raise ValueError(
            f"{name} has no column {listing(absent)}. It has {listing(columns, most=10)}."
        )
    return positions


def match_columns(table: pd.DataFrame | Array, names: pd.Index | None, p: int, name: str) -> Any:
    """Select a model's p features, which have these ``names``, from a table from `as_table`.

    Columns are matched by name if both the table and the model have names, and else by position.
    """
    if isinstance(table, pd.DataFrame) and names is not None:
        if table.columns.equals(names):
            return table
        return table.iloc[:, locate_columns(table, names.tolist(), name)]
    if table.shape[1] != p:
        raise ValueError(
            f"{name} has {table.shape[1]} feature columns, but the model has {p}. {name} needs a "
            "row per observation. If you gave mu yourself, it needs a column per class."
        )
    return table
