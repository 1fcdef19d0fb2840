"""Tables with labels, read for a fit or for a fitted model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gmmsslm._families.shared.whitening import whiten
from gmmsslm._inputs.factors import UNREAD, read_mixed, read_table, refuse_empty
from gmmsslm._inputs.features import (
    Features,
    as_table,
    locate_columns,
    match_columns,
    read_features,
    refuse_degenerate,
)
from gmmsslm._inputs.input_warnings import warn_of_doubtful_classes, warn_of_doubtful_columns
from gmmsslm._inputs.labels import Labels, per_row, read_labels, recoded
from gmmsslm._inputs.study import Study, plain_study


class Names(Protocol):
    """What a fitted model knows of the table that it came from."""

    @property
    def classes(self) -> pd.Index: ...

    @property
    def features(self) -> pd.Index | None: ...

    @property
    def p(self) -> int: ...

    @property
    def levels(self) -> dict[int, pd.Index]: ...

    @property
    def ignored(self) -> tuple[int, ...]: ...


def without_columns(table: Any, positions: Any) -> Any:
    kept = [j for j in range(table.shape[1]) if j not in positions]
    return table.iloc[:, kept] if isinstance(table, pd.DataFrame) else table[:, kept]


def split_columns(table: Any, **arguments: Any) -> tuple[Any, list[Any]]:
    """Replace arguments that name a column by that column, which is then no feature."""
    values, taken = [], []
    for name, value in arguments.items():
        if isinstance(value, str):
            if not isinstance(table, pd.DataFrame):
                raise ValueError(f"{name}={value!r} names a column, but dat is not a DataFrame.")
            taken += locate_columns(table, [value], "dat")
            value = table.iloc[:, taken[-1]]
        values.append(value)
    return without_columns(table, taken) if taken else table, values


def read_training(
    dat: Any, zm: Any, name: str = "zm", wide: bool = False, na_values: Any = None
) -> Study:
    """Complete numeric features and the labels, which define the classes."""
    table, (zm,) = split_columns(as_table(dat, "dat"), **{name: zm})
    return with_labels(read_features(table, wide=wide), zm, name, na_values)


def with_labels(features: Features, zm: Any, name: str, na_values: Any) -> Study:
    if features.n == 0:
        raise ValueError("dat has no rows.")
    refuse_empty(features, "row")
    warn_of_doubtful_columns(features)
    values = per_row(zm, features, name)
    labels = read_labels(values, name, na_values)
    warn_of_doubtful_classes(labels, values, name, na_values)
    return plain_study(features, labels)


def read_rows(dat: Any, model: Names, name: str = "dat") -> Features:
    """Rows to apply a model to. Columns are matched by name where both sides have names."""
    dat = dat.features.table() if isinstance(dat, Study) else dat
    if model.features is UNREAD:
        return read_table(as_table(dat, name), keep_table=True)
    width = model.p + len(model.ignored)
    table = as_table(dat, name, width)
    is_by_name = isinstance(table, pd.DataFrame) and model.features is not None
    if model.ignored and table.shape[1] == width and not is_by_name:
        table = without_columns(table, model.ignored)
    return read_mixed(match_columns(table, model.features, model.p, name), name, model.levels)


def read_judged(dat: Any, labels: Any, model: Names, name: str, na_values: Any = None) -> Study:
    """Rows with labels, to judge a model by; the model defines the classes."""
    if labels is None:
        raise ValueError(f"{name} is required: the rows' labels, or the name of their column.")
    table, (labels,) = split_columns(as_table(dat, "dat", model.p), **{name: labels})
    features = read_rows(table, model)
    found = read_labels(per_row(labels, features, name), name, na_values)
    return plain_study(features, recoded(found, model.classes, name))


@contextmanager
def naming_degenerate_columns(data: Study) -> Iterator[None]:
    """Turn a failure to standardise the features into an error that names the columns."""
    try:
        yield
    except np.linalg.LinAlgError:
        refuse_degenerate(data.features.take(data.counts > 0))


def require_full_rank(data: Study) -> None:
    """Name any constant or collinear column."""
    with naming_degenerate_columns(data):
        whiten(data.sample())


def require_complete(labels: Labels, name: str, remedy: str = "Drop those rows.") -> None:
    if gaps := int((labels.codes < 0).sum()):
        raise ValueError(f"{name} must label every row, but lacks {gaps}. {remedy}")
