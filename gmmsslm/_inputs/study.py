"""The one door for data: every public function gets its arrays from here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._inputs.arguments import vector
from gmmsslm._inputs.covariates import Covariate
from gmmsslm._inputs.factors import read_mixed, require_some_features
from gmmsslm._inputs.features import (
    Features,
    as_table,
    locate_columns,
    match_columns,
    read_features,
    refuse_degenerate,
)
from gmmsslm._inputs.labels import Labels, pairing, per_row, read_labels, recoded
from gmmsslm._inputs.suspicions import warn_of_doubtful_classes, warn_of_doubtful_columns
from gmmsslm._inputs.votes import Ballots


class Study(NamedTuple):
    """Checked features, their labels and whatever else is known of each row."""

    features: Features
    labels: Labels
    weights: Array | None = None  # frequencies
    late: Array | None = None  # whether a row's label came in a second round
    covariates: Array | None = None  # (c, n)
    described: tuple[Covariate, ...] = ()  # how columns became those
    votes: Ballots | None = None
    groups: Array | None = None  # codes from 0, of rows that are not independent
    ignored: tuple[int, ...] = ()  # the positions of the columns of dat that were left out
    is_survey: bool = False  # whether the weights are sampling weights, scaled to a mean of 1

    @property
    def counts(self) -> Array:
        return np.ones(self.features.n) if self.weights is None else self.weights

    @property
    def units(self) -> Array | None:
        """What was sampled independently, where that is not one row of each frequency."""
        return np.arange(self.features.n) if self.groups is None and self.is_survey else self.groups

    def take(self, chosen: Array) -> "Study":
        """Only the rows at these positions."""
        weights, late, groups = (
            x if x is None else x[chosen] for x in (self.weights, self.late, self.groups)
        )
        return self._replace(
            features=self.features.take(chosen),
            labels=self.labels._replace(codes=self.labels.codes[chosen]),
            weights=weights,
            late=late,
            covariates=None if self.covariates is None else self.covariates[:, chosen],
            votes=self.votes and self.votes._replace(matrix=self.votes.matrix[chosen]),
            groups=None if groups is None else pd.factorize(groups)[0],
        )

    @property
    def unlabelled(self) -> Array:
        """The rows with neither a label nor a vote."""
        gaps = self.labels.codes < 0
        return gaps if self.votes is None else gaps & (np.diff(self.votes.matrix.indptr) == 0)

    @property
    def missing(self) -> Array:
        """The gaps that a mechanism explains."""
        return self.unlabelled if self.late is None else self.unlabelled | self.late

    def sample(self, counts: Array | None = None) -> Sample:
        """A batch of one, or of as many reweightings as ``counts`` has rows."""
        if counts is None and self.weights is not None:
            counts = self.weights[None]
        g = len(self.labels.classes)
        sample = Sample.from_codes(self.features.rows[None], self.labels.codes[None], g, counts)
        late, covariates = (x if x is None else x[None] for x in (self.late, self.covariates))
        return sample._replace(late=late, covariates=covariates)

    def for_spec(self, spec: Spec) -> Spec:
        """The spec, with what it must know of these columns."""
        terms = tuple(term for covariate in self.described for term in covariate.terms)
        return spec._replace(levels=self.features.level_counts, covariates=terms)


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
    dat: Any,
    zm: Any,
    weights: Any = None,
    name: str = "zm",
    wide: bool = False,
    mixed: bool = False,
    na_values: Any = None,
) -> Study:
    """Data to fit a model to; the labels define the classes.

    ``mixed`` admits blanks and factors.
    """
    table, (zm, weights) = split_columns(as_table(dat, "dat"), **{name: zm, "weights": weights})
    features = read_mixed(table) if mixed else read_features(table, wide=wide)
    if features.n == 0:
        raise ValueError("dat has no rows.")
    require_some_features(features)
    warn_of_doubtful_columns(features)
    values = per_row(zm, features, name)
    labels = read_labels(values, name, na_values)
    warn_of_doubtful_classes(labels, values, name, na_values)
    if weights is not None:
        weights = vector("weights", per_row(weights, pairing(table, zm), "weights"))
        if weights.min() < 0 or not weights.any():
            raise ValueError("weights are frequencies: none may be negative, nor all zero.")
    return Study(features, labels, weights)


def read_rows(dat: Any, model: Names, name: str = "dat") -> Features:
    """Rows to apply a model to. Columns are matched by name where both sides have names."""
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
    return Study(features, recoded(found, model.classes, name))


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
        raise ValueError(f"{name} must label every row, but has {gaps} gaps. {remedy}")
