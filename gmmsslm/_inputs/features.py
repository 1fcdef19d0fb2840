"""The feature table: from whatever the caller has to a float array, and back to their names."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.whitening import COLLINEAR_BELOW, CONSTANT_BELOW
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.json_names import decode_index, decode_unique_index, encode_index
from gmmsslm._inputs.json_section import DamageError, Section, count, or_null, shaped
from gmmsslm._warnings import FitError

MOST_FEATURES = 200
_NUMBERED = "gmmsslm added the index"
TWO_NUMBERS = "number"  # names the levels of a factor that was a numeric column with two values
_SMALLEST_SIZE = 1e-150  # a variance must not underflow
_LARGEST_VALUE = 1e100  # fourth powers of its ratio to a spread must stay finite


@dataclass(frozen=True, eq=False)
class Features:
    """``rows`` is (p, n). ``columns`` and ``index`` are None for an array.

    A blank is NaN. ``levels`` holds those of each factor by its position, and a factor's values
    are positions among them.
    """

    rows: Array
    columns: pd.Index | None
    index: pd.Index | None
    levels: dict[int, pd.Index] = field(default_factory=dict)
    is_numbered: bool = False  # whether we added the index, which then pairs no rows
    raw: Any = None  # the table as it was given, kept for the caller's own functions

    @property
    def own_index(self) -> pd.Index | None:
        return None if self.is_numbered else self.index

    @property
    def level_counts(self) -> tuple[int, ...]:
        """As a `Spec` holds them."""
        counts = (len(self.levels.get(j, ())) for j in range(self.p))
        return tuple(counts) if self.levels else ()

    @property
    def n(self) -> int:
        return self.rows.shape[1]

    @property
    def p(self) -> int:
        return self.rows.shape[0]

    def names(self, positions: Any) -> str:
        """Columns for a message: by name, or by their position from 0."""
        return listing(positions if self.columns is None else self.columns[positions])

    def take(self, chosen: Array) -> "Features":
        index = None if self.index is None else self.index[chosen]
        raw = None if self.raw is None else getattr(self.raw, "iloc", self.raw)[chosen]
        return Features(self.rows[:, chosen], self.columns, index, self.levels, raw=raw)

    def keep(self, positions: list[int]) -> "Features":
        """Only these columns."""
        columns = None if self.columns is None else self.columns[positions]
        levels = {i: self.levels[j] for i, j in enumerate(positions) if j in self.levels}
        return replace(self, rows=self.rows[positions], columns=columns, levels=levels, raw=None)

    def numeric(self) -> "Features":
        """With numbers again in the columns that became factors for having two values."""
        factors = {j: levels for j, levels in self.levels.items() if levels.name != TWO_NUMBERS}
        if len(factors) == len(self.levels):
            return self
        rows = self.rows.copy()
        for j in self.levels.keys() - factors.keys():
            positions = np.nan_to_num(rows[j], nan=-1).astype(int)
            rows[j] = np.append(self.levels[j].to_numpy(float), np.nan)[positions]
        return replace(self, rows=rows, levels=factors)

    def table(self) -> Any:
        """The rows as the caller gave them: a DataFrame or an n×p array."""
        if self.raw is not None:
            return self.raw.copy()
        given = self.numeric()
        if not given.levels:
            return self.by_row(given.rows.T.copy(), columns=self.columns)
        table = pd.DataFrame(given.rows.T, self.index, self.columns, copy=True)
        for j, levels in given.levels.items():
            codes = np.nan_to_num(self.rows[j], nan=-1).astype(int)
            table.isetitem(j, pd.Categorical.from_codes(codes, levels))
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
        """One value or one row of values per row, as pandas if the caller gave pandas."""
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
    """Mark a table whose index 0, 1, … is our addition, and not the caller's."""
    table.attrs[_NUMBERED] = True
    return table


def own_index(value: Any) -> pd.Index | None:
    """The index that the caller gave a table or a column, if any."""
    if not isinstance(value, pd.DataFrame | pd.Series):
        return None
    is_ours = _NUMBERED in value.attrs and value.index.equals(pd.RangeIndex(len(value)))
    return None if is_ours else value.index


def from_other_library(value: Any) -> Any:
    """A table of polars, Arrow and the like as pandas', and a column as its values."""
    if isinstance(value, pd.DataFrame | pd.Series) or not hasattr(value, "to_pandas"):
        return value
    converted = value.to_pandas()
    if isinstance(converted, pd.DataFrame) and not hasattr(value, "index"):
        return numbered(converted)
    if not isinstance(converted, pd.Series):
        return converted
    # The index is pandas' addition, and must not be used to pair rows.
    return converted.to_numpy() if isinstance(converted.dtype, np.dtype) else converted.array


def as_table(dat: Any, name: str, p: int | None = None) -> Any:
    """A DataFrame or a 2-D array. A vector is one row if p > 1 is expected, else one column."""
    is_row = p is not None and p > 1
    dat = from_other_library(dat)
    if isinstance(dat, np.ndarray) and dat.dtype.names:
        return numbered(pd.DataFrame(dat))
    if isinstance(dat, pd.DataFrame):
        return dat
    if isinstance(dat, pd.Series):
        return dat.to_frame().T if is_row else dat.to_frame()
    if isinstance(dat, Mapping):
        return numbered(pd.DataFrame({key: np.atleast_1d(x) for key, x in dat.items()}))
    if isinstance(dat, np.ma.MaskedArray):
        dat = np.ma.filled(dat.astype(float), np.nan)
    try:
        array = np.asarray(dat)
    except ValueError:
        raise ValueError(f"The rows of {name} differ in length.") from None
    if array.ndim > 2 or (array.ndim == 0 and array.dtype.kind not in "iuf"):
        raise ValueError(
            f"{name} must be a DataFrame or a matrix with a row per observation, but is a "
            f"{type(dat).__name__} with {array.ndim} dimensions."
        )
    if array.ndim == 2:
        return array
    return array.reshape(1, -1) if is_row and array.size else array.reshape(-1, p or 1)


def read_features(
    table: Any, name: str = "dat", wide: bool = False, blanks: bool = False
) -> Features:
    """Check that every value of ``as_table``'s result is a finite number, and copy them.

    ``wide`` lifts the limit on columns, for the steps that reduce them. ``blanks`` admits NaN.
    """
    if table.shape[1] == 0 or (table.shape[1] > MOST_FEATURES and not wide):
        raise ValueError(
            f"{name} has {table.shape[1]} feature columns, and from 1 to {MOST_FEATURES} are "
            "supported. Choose a few, or reduce them with datasets.pca or datasets.sparse_lda."
        )
    if isinstance(table, pd.DataFrame):
        columns, index, dtypes = table.columns, table.index, table.dtypes.tolist()
        require_unique(columns, name)
    else:
        columns, index, dtypes = None, None, [table.dtype]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        values = table if columns is None else table.to_numpy(dtype=float)
    else:
        values = _numeric_values(pd.DataFrame(table), name)
    rows = np.array(values.T, dtype=float, order="C")
    features = Features(rows, columns, index, is_numbered=own_index(table) is None)
    if rows.size and not (rows.min() > -_LARGEST_VALUE and rows.max() < _LARGEST_VALUE):
        bad = np.abs(rows) >= _LARGEST_VALUE if blanks else ~(np.abs(rows) < _LARGEST_VALUE)
        if bad.any():
            refuse_cells(features, bad, name)
    return features


def require_unique(columns: pd.Index, name: str) -> None:
    if not columns.is_unique:
        repeated = listing(columns[columns.duplicated()].unique())
        raise ValueError(f"{name} has more than one column called {repeated}. Drop or rename one.")


def _numeric_values(frame: pd.DataFrame, name: str) -> Array:
    numeric = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
    text = [
        column
        for column, values in frame.items()
        if len(values) and pd.api.types.infer_dtype(values) not in numeric
    ]
    if text and frame[text[0]].dtype == "category":
        raise ValueError(
            f"Column {listing(text[:1])} of {name} is a factor, which gmmsslm and autofit take, "
            "but this function or model does not. Drop it, or use pd.get_dummies(drop_first=True)."
        )
    if text:
        values = frame[text[0]].dropna().astype(object)
        odd = values[pd.to_numeric(values, errors="coerce").isna()]
        raise ValueError(
            f"Column {listing(text)} of {name} is not numeric: it holds "
            f"{listing((odd if len(odd) else values).head(50).unique()[:3])} "
            f"({frame[text[0]].dtype}). Drop it if it is an ID, or name it as the labels. "
            "gmmsslm takes it as a factor after astype('category'). If the table came from a "
            "file, check the sep, decimal and skiprows of read_csv."
        )
    return np.array([x.to_numpy(dtype=float, na_value=np.nan) for _, x in frame.items()]).T


def refuse_cells(features: Features, bad: Array, name: str) -> NoReturn:
    where = np.flatnonzero(bad.any(0))
    rows = listing(where if features.index is None else features.index[where])
    remedy = "gmmsslm models missing values (NaN); for anything else, drop or impute those rows."
    if np.isnan(features.rows[:, where]).all():
        remedy = "Those rows are empty; dropna(how='all') removes them."
    elif np.isfinite(features.rows[bad]).all():
        remedy = f"Past {_LARGEST_VALUE:g}, squares and their errors overflow: change the units."
    elif bad.all(1).any():
        remedy = "Drop the columns that are empty; dropna(axis=1, how='all') does that."
    if name == "covariates":
        remedy = "Fill them in, drop those rows, or make it a factor with a level for them."
    raise ValueError(
        f"Column {features.names(np.flatnonzero(bad.any(1)))} of {name} has missing, infinite or "
        f"enormous values, in row {rows}. {remedy}"
    )


def plain(value: Any) -> str:
    """A name without the differences that typing adds."""
    text = unicodedata.normalize("NFKC", str(value))
    visible = "".join(x for x in text if unicodedata.category(x) != "Cf")
    return " ".join(visible.split()).casefold()


def locate_columns(table: pd.DataFrame, wanted: Any, name: str) -> list[int]:
    """Where the wanted columns are: by exact name, or else ignoring case and spaces."""
    columns, claimed = table.columns.tolist(), set(wanted)
    exact, loose = defaultdict(list), defaultdict(list)
    for i, column in enumerate(columns):
        exact[column].append(i)
        if column not in claimed:
            loose[plain(column)].append(i)
    found, absent = [], []
    for column in wanted:
        matches = exact.get(column) or loose.pop(plain(column), [])
        if len(matches) > 1:
            raise ValueError(f"{name} has more than one column called {column!r}. Drop one.")
        if matches:
            found.append(matches[0])
        else:
            absent.append(column)
    if absent:
        raise ValueError(f"{name} has no column {listing(absent)}. It has {listing(columns, 10)}.")
    return found


def match_columns(table: Any, names: pd.Index | None, p: int, name: str) -> Any:
    """The p fitted columns of ``as_table``'s result: by name where both sides have names."""
    if isinstance(table, pd.DataFrame) and names is not None:
        if table.columns.equals(names):
            return table
        return table.iloc[:, locate_columns(table, names.tolist(), name)]
    if table.shape[1] != p:
        raise ValueError(
            f"{name} has {table.shape[1]} feature columns, but the model has {p}. {name} needs a "
            "row per observation, and a mu given by hand a column per class."
        )
    return table


def refuse_degenerate(features: Features) -> NoReturn:
    """Name the columns that keep the features' covariance from being positive definite."""
    rows = features.rows
    empty = np.isnan(rows).all(1)
    if empty.any():
        raise FitError(f"Column {features.names(np.flatnonzero(empty))} of dat is empty. Drop it.")
    rows = np.where(np.isnan(rows), np.nanmean(rows, 1, keepdims=True), rows)
    tiny = (np.abs(rows).max(1) < _SMALLEST_SIZE) & (np.ptp(rows, axis=1) > 0)
    if tiny.any():
        raise FitError(
            f"Column {features.names(np.flatnonzero(tiny))} of dat is so small that its variance "
            "underflows. Change its units."
        )
    centred = rows - rows.mean(1, keepdims=True)
    sd = centred.std(1)
    constant = np.flatnonzero(sd <= 10 * CONSTANT_BELOW * np.abs(rows).max(1))
    if len(constant):
        raise FitError(f"Column {features.names(constant)} of dat is constant. Drop it.")
    triangle: Any = np.linalg.qr(centred.T / (sd * np.sqrt(features.n)), mode="r")
    left = np.abs(np.diag(triangle))
    if features.n <= features.p or left.min() > 10 * COLLINEAR_BELOW:
        raise FitError(
            "A covariance became singular, though no column of dat is constant or collinear in all "
            "rows. One may be so in the rows that this fit uses. Try prior=1 or fewer features."
        )
    j = int(np.argmax(left <= max(10 * COLLINEAR_BELOW, left.min())))
    sources = np.abs(np.linalg.solve(triangle[:j, :j], triangle[:j, j])) > 1e-4
    relation = "duplicates" if sources.sum() == 1 else "is a linear combination of"
    raise FitError(
        f"The features are collinear: column {features.names([j])} of dat {relation} "
        f"{features.names(np.flatnonzero(sources))}, up to units. Drop one of them."
    )
