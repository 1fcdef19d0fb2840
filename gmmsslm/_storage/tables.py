"""Reading the tables of a saved fit, each of which is stored as a list for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.json_names import decode_name
from gmmsslm._inputs.json_section import Section

# The types that the values of a column may have. A missing value is stored as null.
_NUMBER = (int, float, type(None))
_TEXT = (str,)
_OPTIONAL_TEXT = (str, type(None))
_FLAG = (bool,)

# The columns that printing or plotting needs. A table may have any others.
_CANDIDATE_COLUMNS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["weight", "score", "label_score", "failed", "unconverged"], _NUMBER),
    **dict.fromkeys(["type", "family", "mechanism"], _OPTIONAL_TEXT),
    "candidate": (str, int, float, tuple),
    "message": _TEXT,
}
_RANKING_COLUMNS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["covariance", "family", "transform", "mechanism"], _OPTIONAL_TEXT),
    "converged": _FLAG,
    "message": _TEXT,
}
_DENSITY_PATH_COLUMNS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["density_weight", "brier", "change_se"], _NUMBER),
    "chosen": _FLAG,
}


def read_table(stored: object, required: Mapping[str, tuple[type, ...]]) -> pd.DataFrame:
    """Read a table that must have the ``required`` columns, with values of their types."""
    section = Section(stored)
    types = dict.fromkeys(section.stored, (object,)) | dict(required)
    return pd.DataFrame({name: section.read(name, _read_column, types[name]) for name in types})


def _read_column(stored: Any, types: tuple[type, ...]) -> list[Any]:
    """Decode a column, and check the type of each value."""
    if not isinstance(stored, list) or not stored:
        raise ValueError("it must be a list with a value for each row")
    values = [decode_name(value) for value in stored]
    for value in values:
        if not isinstance(value, types):
            raise ValueError(f"the value {value!r} is of the wrong type")
    if types is _NUMBER:
        return [np.nan if value is None else value for value in values]
    return values


def read_candidate_table(stored: dict[str, Any]) -> pd.DataFrame:
    """Read `autofit`'s table of candidates, and add two columns if the file lacks them."""
    optional_columns = ("gap_z", "behind_z")
    present = {name: _NUMBER for name in optional_columns if name in stored}
    table = read_table(stored, _CANDIDATE_COLUMNS | present).set_index("candidate")
    for name in optional_columns:
        if name not in table:
            table[name] = np.nan
    return table


def read_ranking(stored: object, criterion: str) -> pd.DataFrame:
    """Read the table of `select`, which is sorted by the column ``criterion``."""
    return read_table(stored, _RANKING_COLUMNS | {criterion: _NUMBER})


def read_density_path(stored: object) -> pd.DataFrame:
    """Read the cross-validated scores of the density weights."""
    return read_table(stored, _DENSITY_PATH_COLUMNS)
