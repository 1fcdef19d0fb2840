"""Reading a table of features with its labels, either to fit a model or to apply a fitted one."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._inputs.degenerate import refuse_degenerate
from gmmsslm._inputs.factors import UNREAD, read_mixed, read_table, refuse_empty
from gmmsslm._inputs.features import (
    Features,
    as_table,
    locate_columns,
    match_columns,
    read_features,
)
from gmmsslm._inputs.input_warnings import warn_of_doubtful_classes, warn_of_doubtful_columns
from gmmsslm._inputs.labels import Labels, per_row, read_labels, recoded
from gmmsslm._inputs.study import Study, plain_study


class Names(Protocol):
    """What a fitted model knows about the table that it was fitted to."""

    @property
    def classes(self) -> pd.Index:
        """The names of the classes."""

    @property
    def features(self) -> pd.Index | None:
        """The names of the features, or None if the table was an array."""

    @property
    def p(self) -> int:
        """The number of features that the model uses."""

    @property
    def levels(self) -> dict[int, pd.Index]:
        """The levels of each factor, by its position."""

    @property
    def ignored(self) -> tuple[int, ...]:
        """The positions of the table's columns that the model leaves out."""


def without_columns(table: pd.DataFrame | Array, positions: Container[int]) -> pd.DataFrame | Array:
    """Drop the columns at these positions."""
    kept = [j for j in range(table.shape[1]) if j not in positions]
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, kept]
    return table[:, kept]


def split_columns(table: pd.DataFrame | Array, **arguments: object) -> tuple[Any, list[Any]]:
    """Take out of the table the columns that arguments name, so that they are not features.

    This returns the rest of the table, and a list of the arguments' values in which each column
    name has been replaced by that column.
    """
    values = []
    positions = []
    for name, value in arguments.items():
        if isinstance(value, str):
            if not isinstance(table, pd.DataFrame):
                raise ValueError(f"{name}={value!r} names a column, but dat is not a DataFrame.")
            (position,) = locate_columns(table, [value], "dat")
            positions.append(position)
            value = table.iloc[:, position]
        values.append(value)
    if positions:
        table = without_columns(table, positions)
    return table, values


def read_training(
    dat: object, zm: object, name: str = "zm", wide: bool = False, na_values: object = None
) -> Study:
    """Read numeric features without missing values, and labels that define the classes.

    ``name`` is that of the labels' argument. ``wide`` lifts the limit on the number of features.
    """
    table, (zm,) = split_columns(as_table(dat, "dat"), **{name: zm})
    features = read_features(table, wide=wide)
    return with_labels(features, zm, name, na_values)


def with_labels(features: Features, zm: object, name: str, na_values: object) -> Study:
    """Make a study of features and the labels ``zm``, and warn of suspicious values in either."""
    if features.n == 0:
        raise ValueError("dat has no rows.")
    refuse_empty(features, "row")
    warn_of_doubtful_columns(features)
    values = per_row(zm, features, name)
    labels = read_labels(values, name, na_values)
    warn_of_doubtful_classes(labels, values, name, na_values)
    return plain_study(features, labels)


def read_rows(dat: object, model: Names, name: str = "dat") -> Features:
    """Read the rows to apply a model to. Columns are matched by name if both sides have names."""
    if isinstance(dat, Study):
        dat = dat.features.table()
    if model.features is UNREAD:
        return read_table(as_table(dat, name), keep_table=True)

    original_p = model.p + len(model.ignored)
    table = as_table(dat, name, original_p)
    is_matched_by_name = isinstance(table, pd.DataFrame) and model.features is not None
    if model.ignored and table.shape[1] == original_p and not is_matched_by_name:
        table = without_columns(table, model.ignored)
    table = match_columns(table, model.features, model.p, name)
    return read_mixed(table, name, model.levels)


def read_test_data(
    dat: object, labels: object, model: Names, name: str, na_values: object = None
) -> Study:
    """Read rows and labels to evaluate a model on. The model defines the classes."""
    if labels is None:
        raise ValueError(f"{name} is required: the rows' labels, or the name of their column.")
    table, (labels,) = split_columns(as_table(dat, "dat", model.p), **{name: labels})
    features = read_rows(table, model)
    coded = read_labels(per_row(labels, features, name), name, na_values)
    return plain_study(features, recoded(coded, model.classes, name))


@contextmanager
def naming_degenerate_columns(study: Study) -> Iterator[None]:
    """Turn a singular matrix inside the block into an error that names the columns at fault."""
    try:
        yield
    except np.linalg.LinAlgError:
        refuse_degenerate(study.features.take(study.counts > 0))


def require_full_rank(study: Study) -> None:
    """Refuse a study that has a constant or collinear column, and name that column."""
    with naming_degenerate_columns(study):
        whiten(study.sample())


def require_complete(labels: Labels, name: str, remedy: str = "Drop those rows.") -> None:
    """Refuse labels of which any is missing."""
    n_missing = int((labels.codes < 0).sum())
    if n_missing:
        raise ValueError(
            f"{name} must label every row, but is missing in {n_missing} of them. {remedy}"
        )
