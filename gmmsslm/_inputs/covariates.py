"""Columns that bear on the chance of a gap, but not on the classes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, consecutive, with_intercept
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import level_codes, levels_in
from gmmsslm._inputs.features import (
    Features,
    from_other_library,
    locate_columns,
    numbered,
    own_index,
    read_features,
    require_unique,
)
from gmmsslm._inputs.input_warnings import warn_of_codes
from gmmsslm._inputs.json_section import Section, shaped
from gmmsslm._inputs.labels import per_row
from gmmsslm._warnings import FitError, collecting, warn

_MOST_TERMS = 100
_FAR_FROM_ZERO = 10.0  # standard deviations, past which a column such as a year is centred


class Covariate(NamedTuple):
    """How a column becomes terms: less ``centre``, or an indicator of each level but the first."""

    name: Any
    levels: pd.Index | None
    centre: float = 0.0

    @property
    def terms(self) -> list[str]:
        if self.levels is not None:
            return [f"{self.name}={level}" for level in self.levels[1:]]
        return [f"{self.name} - {self.centre:.15g}" if self.centre else str(self.name)]


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates of a study's missingness model. By default there are none.

    Attributes
    ----------
    terms : (c, n) array, or None
        The columns that the covariates add to the design matrix of that model.
    described : tuple of Covariate
        How each of the user's columns became terms.
    """

    terms: Array | None = None
    described: tuple[Covariate, ...] = ()

    def __len__(self) -> int:
        return len(self.described)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the terms."""
        return tuple(term for covariate in self.described for term in covariate.terms)

    def take(self, chosen: Array) -> "Covariates":
        """Keep the chosen rows."""
        if self.terms is None:
            return self
        return Covariates(self.terms[:, chosen], self.described)

    def table(self) -> pd.DataFrame:
        """Return the user's columns again, with the rows numbered from 0."""
        if self.terms is None:
            return pd.DataFrame()
        return covariate_table(self.terms, self.described)

    def arguments(self) -> dict[str, Any]:
        """Return the argument of `study` that gives these covariates."""
        return {"covariates": numbered(self.table()) if self.described else None}

    def stored(self) -> dict[str, Any]:
        """Return its key of a saved fit."""
        return {"covariates": self.terms}

    @classmethod
    def from_stored(
        cls, section: Section, n: int, described: tuple[Covariate, ...]
    ) -> "Covariates":
        """Read the terms of n rows from a saved fit, whose model describes them."""
        if not described:
            section.read("covariates", absent=None)
            return cls()
        n_terms = sum(len(covariate.terms) for covariate in described)
        return cls(section.read("covariates", shaped, n_terms, n), described)


def split_covariates(table: Any, covariates: Any, rows: Features) -> tuple[Any, pd.DataFrame]:
    """The table without the columns that ``covariates`` names, and the covariates by row."""
    covariates = from_other_library(covariates)
    names = [covariates] if isinstance(covariates, str) else covariates
    if isinstance(names, list | tuple) and len(names) < len(table) and not np.ndim(names[:1]) > 1:
        if not isinstance(table, pd.DataFrame):
            raise ValueError("covariates names columns, but dat is not a DataFrame.")
        taken = locate_columns(table, list(names), "dat")
        others = [j for j in range(table.shape[1]) if j not in taken]
        return table.iloc[:, others], table.iloc[:, taken]
    has_index = own_index(covariates) is not None
    given = pd.DataFrame(covariates)
    if isinstance(given.columns, pd.RangeIndex):
        given.columns = [f"c{j + 1}" for j in range(given.shape[1])]
    require_unique(given.columns, "covariates")
    return table, pd.DataFrame(
        {
            name: per_row(x if has_index else x.array, rows, "covariates")
            for name, x in given.items()
        }
    )


def describe_covariates(table: pd.DataFrame) -> tuple[Covariate, ...]:
    described = []
    for name, column in table.items():
        if column.dtype.kind in "mM":
            raise ValueError(
                f"The covariate {name!r} holds dates or times. Give it as a number, such as "
                ".dt.year or days since the start."
            )
        if pd.api.types.is_numeric_dtype(column.dtype):
            features = read_features(column.to_frame(), "covariates")
            warn_of_codes(features, "covariates")
            values = features.rows[0]
            is_far = abs(values.mean()) > _FAR_FROM_ZERO * values.std() > 0
            centre = round(values.mean(), -int(np.floor(np.log10(values.std())))) if is_far else 0
            described.append(Covariate(name, None, float(centre)))
        else:
            levels = levels_in(column.astype("category").to_frame(), "covariates")[0]
            described.append(Covariate(name, levels))
    if (count := sum(len(x.terms) for x in described)) > _MOST_TERMS:
        raise ValueError(f"covariates has {count} terms, and at most {_MOST_TERMS} are supported.")
    return tuple(described)


def covariate_terms(table: pd.DataFrame, described: tuple[Covariate, ...]) -> Array:
    """(c, n), from a table that has the described columns."""
    places, terms = locate_columns(table, [x.name for x in described], "The covariates' table"), []
    for place, (name, levels, centre) in zip(places, described, strict=True):
        column = table.iloc[:, place]
        if levels is None:
            terms.append(read_features(column.to_frame(), "covariates").rows - centre)
            continue
        with collecting():
            codes = level_codes(column, levels, "covariates")
        if (unknown := np.isnan(codes)).any():
            raise ValueError(
                f"The covariate {name!r} has the value {listing(column[unknown].unique())}, but "
                f"its levels are {listing(levels)}. Use only those; NaN needs a level of "
                "its own."
            )
        terms.append(1.0 * (codes == np.arange(1, len(levels))[:, None]))
    return np.vstack(terms)


def require_distinct_terms(terms: Array, described: tuple[Covariate, ...], counts: Array) -> None:
    names = [covariate.name for covariate in described for _ in covariate.terms]
    used = with_intercept(terms[:, counts > 0]).T
    left = np.abs(np.diag(np.linalg.qr(used / (np.linalg.norm(used, axis=0) + 1e-300), mode="r")))
    if len(left) <= len(names) or left.min() < 1e-7:
        raise FitError(
            f"The covariate {names[left.argmin() - 1]!r} is constant or repeats others. Drop it."
        )


def warn_of_separation(table: pd.DataFrame, missing: Array) -> None:
    """Where a covariate alone tells gaps from labels, its coefficient has no finite estimate."""
    if missing.all() or not missing.any():
        return
    for name, column in table.items():
        if pd.api.types.is_numeric_dtype(column.dtype):
            gaps, labels = column[missing], column[~missing]
            apart = gaps.min() >= labels.max() or gaps.max() <= labels.min()
            where = "beyond some value" if apart else ""
        else:
            mixed = pd.Series(missing).groupby(column.to_numpy(object), sort=False).nunique() > 1
            where = "" if mixed.all() else f"at the level {listing(mixed.index[~mixed])}"
        if where:
            warn(
                f"The covariate {name!r} has only labelled or only unlabelled rows {where}, so its "
                "part of xi may be infinite. For a finite one, merge levels or drop it."
            )


def is_one_sided(members: Array, missing: Array) -> bool:
    """Whether these rows are all labelled, or all unlabelled."""
    return len(np.unique(missing[members])) < 2


def with_finite_reference(covariate: Covariate, column: pd.Series, missing: Array) -> Covariate:
    """Against a level with one kind of row, every other level's coefficient would be infinite."""
    if (levels := covariate.levels) is None:
        return covariate
    members = column.to_numpy(object) == levels.to_numpy(object)[:, None]
    first = int(np.argmin([is_one_sided(rows, missing) for rows in members]))
    return covariate._replace(levels=levels[[first, *np.delete(range(len(levels)), first)]])


def covariate_table(terms: Array, described: tuple[Covariate, ...]) -> pd.DataFrame:
    """The inverse of `covariate_terms`."""
    columns = {}
    for (name, levels, centre), part in zip(
        described, consecutive(len(x.terms) for x in described), strict=True
    ):
        own = terms[part]
        columns[name] = (
            own[0] + centre
            if levels is None
            else levels[(np.arange(1, len(levels)) @ own).astype(int)]
        )
    return pd.DataFrame(columns)
