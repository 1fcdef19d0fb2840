"""Covariates: columns that affect the probability of a missing label, but not the classes.

They add terms to the logistic regression for missingness, as a formula would in R. A numeric column
gives one term, and a factor gives an indicator for each level but the first.
"""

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
    read_features,
    require_unique,
    user_index,
)
from gmmsslm._inputs.input_warnings import warn_of_codes
from gmmsslm._inputs.json_section import Section, shaped
from gmmsslm._inputs.labels import per_row
from gmmsslm._warnings import FitError, collecting, warn_of_suspicion

_MOST_TERMS = 100
# A column, such as a year, is centred if its mean is over this many standard deviations from zero.
_FAR_FROM_ZERO = 10.0
# A term of length 1 is collinear if its residual on the earlier terms is shorter than this.
_COLLINEAR_BELOW = 1e-7
_TINY = 1e-300  # avoids dividing by zero


class Covariate(NamedTuple):
    """How one of the user's columns becomes terms of the missingness model.

    Attributes
    ----------
    name
        The name of the column.
    levels : Index or None
        The levels of a factor, of which the first is the reference. None for a numeric column.
    centre : float
        The value that is subtracted from a numeric column.
    """

    name: Any
    levels: pd.Index | None
    centre: float = 0.0

    @property
    def terms(self) -> list[str]:
        """The names of its terms, such as "site=B" or "year - 2015"."""
        if self.levels is not None:
            return [f"{self.name}={level}" for level in self.levels[1:]]
        if self.centre:
            return [f"{self.name} - {self.centre:.15g}"]
        return [str(self.name)]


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


def split_covariates(
    table: pd.DataFrame | Array, covariates: Any, rows: Features
) -> tuple[pd.DataFrame | Array, pd.DataFrame]:
    """Read the argument ``covariates``, which is a table or names columns of ``table``.

    This returns ``table`` without any such columns, and the covariates in the order of ``rows``.
    """
    covariates = from_other_library(covariates)
    names = [covariates] if isinstance(covariates, str) else covariates
    if not _are_column_names(names, len(table)):
        return table, _paired_with_rows(covariates, rows)

    if not isinstance(table, pd.DataFrame):
        raise ValueError("covariates names columns, but dat is not a DataFrame.")
    positions = locate_columns(table, list(names), "dat")
    others = [j for j in range(table.shape[1]) if j not in positions]
    return table.iloc[:, others], table.iloc[:, positions]


def _are_column_names(value: object, n: int) -> bool:
    """Return whether the value is a flat list that is too short to hold a value for n rows."""
    if not isinstance(value, list | tuple):
        return False
    return len(value) < n and np.ndim(value[:1]) <= 1


def _paired_with_rows(covariates: Any, rows: Features) -> pd.DataFrame:
    """Put a table of covariates in the order of the rows. Unnamed columns become c1, c2, …."""
    has_index = user_index(covariates) is not None
    table = pd.DataFrame(covariates)
    if isinstance(table.columns, pd.RangeIndex):
        table.columns = [f"c{j + 1}" for j in range(table.shape[1])]
    require_unique(table.columns, "covariates")

    columns = {}
    for name, column in table.items():
        values = column if has_index else column.array
        columns[name] = per_row(values, rows, "covariates")
    return pd.DataFrame(columns)


def describe_covariates(table: pd.DataFrame) -> tuple[Covariate, ...]:
    """Decide how each column becomes terms. A column that is not numeric is a factor."""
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
            described.append(Covariate(name, levels=None, centre=_centre(features.rows[0])))
        else:
            levels = levels_in(column.astype("category").to_frame(), "covariates")[0]
            described.append(Covariate(name, levels))

    n_terms = sum(len(covariate.terms) for covariate in described)
    if n_terms > _MOST_TERMS:
        raise ValueError(
            f"covariates has {n_terms} terms, and at most {_MOST_TERMS} are supported."
        )
    return tuple(described)


def _centre(values: Array) -> float:
    """Return 0 or, for values far from zero, their mean rounded at the first digit of their sd."""
    mean = values.mean()
    sd = values.std()
    is_far_from_zero = sd > 0 and abs(mean) > _FAR_FROM_ZERO * sd
    if not is_far_from_zero:
        return 0.0
    decimals = -int(np.floor(np.log10(sd)))
    return float(round(mean, decimals))


def covariate_terms(table: pd.DataFrame, described: tuple[Covariate, ...]) -> Array:
    """Compute the terms (c, n) from a table that has the described columns."""
    names = [covariate.name for covariate in described]
    positions = locate_columns(table, names, "The covariates' table")
    blocks = []
    for position, covariate in zip(positions, described, strict=True):
        column = table.iloc[:, position]
        if covariate.levels is None:
            values = read_features(column.to_frame(), "covariates").rows  # (1, n)
            blocks.append(values - covariate.centre)
        else:
            blocks.append(_indicators(column, covariate.levels, covariate.name))
    return np.vstack(blocks)


def _indicators(column: pd.Series, levels: pd.Index, name: object) -> Array:
    """Return the indicators of each level but the first, (levels − 1, n)."""
    with collecting():  # An unknown level is an error here, so the warning about it is dropped.
        codes = level_codes(column, levels, "covariates")
    is_unknown = np.isnan(codes)
    if is_unknown.any():
        raise ValueError(
            f"The covariate {name!r} has the value {listing(column[is_unknown].unique())}, but "
            f"its levels are {listing(levels)}. Use only those; NaN needs a level of its own."
        )
    other_levels = np.arange(1, len(levels))
    return (codes == other_levels[:, None]).astype(float)


def covariate_table(terms: Array, described: tuple[Covariate, ...]) -> pd.DataFrame:
    """Recover the user's columns from the terms (c, n). This inverts `covariate_terms`."""
    slices = consecutive(len(covariate.terms) for covariate in described)
    columns = {}
    for covariate, term_slice in zip(described, slices, strict=True):
        block = terms[term_slice]
        if covariate.levels is None:
            columns[covariate.name] = block[0] + covariate.centre
        else:
            codes = np.arange(1, len(covariate.levels)) @ block
            columns[covariate.name] = covariate.levels[codes.astype(int)]
    return pd.DataFrame(columns)


def require_distinct_terms(terms: Array, described: tuple[Covariate, ...], counts: Array) -> None:
    """Refuse terms (c, n) that are constant or collinear in the rows with a count above zero.

    The columns of the design matrix are scaled to length 1. In its decomposition QR, |R_jj| is then
    the length of the residual when column j is regressed on the columns before it.
    """
    design = with_intercept(terms[:, counts > 0]).T  # (rows, 1 + c)
    lengths = np.linalg.norm(design, axis=0) + _TINY
    triangle = np.linalg.qr(design / lengths, mode="r")
    residual_lengths = np.abs(np.diag(triangle))

    covariate_of_term = [covariate.name for covariate in described for _ in covariate.terms]
    n_rows, n_columns = design.shape
    # Only the first short residual is reliable, because the later ones are computed from it.
    collinear = np.flatnonzero(residual_lengths < _COLLINEAR_BELOW)
    if n_rows < n_columns:
        raise FitError(
            f"covariates has {n_columns - 1} terms besides the intercept, but only {n_rows} rows "
            "inform them. Use fewer covariates, or merge their levels."
        )
    if len(collinear):
        name = covariate_of_term[collinear[0] - 1]  # The intercept comes first.
        raise FitError(f"The covariate {name!r} is constant or repeats others. Drop it.")


def warn_of_separation(table: pd.DataFrame, missing: Array) -> None:
    """Warn of each covariate that separates labelled from unlabelled rows, even in part.

    As in any logistic regression, its coefficient then has no finite estimate. ``missing`` (n,) is
    the missing-label indicator.
    """
    if missing.all() or not missing.any():
        return
    for name, column in table.items():
        where = _where_separated(column, missing)
        if where:
            warn_of_suspicion(
                f"The covariate {name!r}",
                f"has only labelled or only unlabelled rows {where}, so its coefficient in xi may "
                "be infinite. For a finite one, merge levels or drop it.",
            )


def _where_separated(column: pd.Series, missing: Array) -> str | None:
    """Say at which values a covariate has only labelled or only unlabelled rows, if at any."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        unlabelled = column[missing]
        labelled = column[~missing]
        if unlabelled.min() >= labelled.max() or unlabelled.max() <= labelled.min():
            return "beyond some value"
        return None

    by_level = pd.Series(missing).groupby(column.to_numpy(object), sort=False)
    has_both = by_level.nunique() > 1
    if has_both.all():
        return None
    return f"at the level {listing(has_both.index[~has_both])}"


def is_one_sided(members: Array, missing: Array) -> bool:
    """Return whether the rows that ``members`` selects are all labelled, or all unlabelled."""
    return len(np.unique(missing[members])) < 2


def with_finite_reference(covariate: Covariate, column: pd.Series, missing: Array) -> Covariate:
    """Make a factor's reference the first level that has both labelled and unlabelled rows.

    Against a level with only one kind of row, every other level's coefficient would be infinite.
    """
    levels = covariate.levels
    if levels is None:
        return covariate
    membership = column.to_numpy(object) == levels.to_numpy(object)[:, None]  # (levels, n)
    one_sided = [is_one_sided(members, missing) for members in membership]
    reference = int(np.argmin(one_sided))
    others = [position for position in range(len(levels)) if position != reference]
    return covariate._replace(levels=levels[[reference, *others]])
