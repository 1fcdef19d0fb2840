"""Reading raters' votes from a wide table, a long table or counts, and pairing them with rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, counted_noun, listing
from gmmsslm._inputs.features import (
    Features,
    from_other_library,
    locate_columns,
    numbered,
    read_features,
    require_unique,
)
from gmmsslm._inputs.input_warnings import warn_of_doubtful_classes
from gmmsslm._inputs.labels import (
    label_key,
    missing_label_keys,
    per_row,
    read_labels,
    refuse_alike_names,
    rows_to_pair_with,
)
from gmmsslm._inputs.vote_layouts import refuse_counts, refuse_long, refuse_other_columns
from gmmsslm._inputs.vote_matrix import Panel, VoteMatrix
from gmmsslm._labels.raters import single_class_raters, with_implied_votes
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._types import MissingCodes, Table
from gmmsslm._warnings import warn

SHIFTED = (
    "The index of votes looks shifted by one against that of dat, as when one counts from 0 and "
    "the other from 1. Give both the same index."
)
_NO_VOTES = "votes holds no vote. Give a row per item and a column per rater."
_POOLED = "all"  # the name of the one rater of a table of counts
_MOST_CONFUSION_ENTRIES = 10**7  # raters × classes²


@dataclass(frozen=True, eq=False, repr=False)
class Votes(Record):
    """The result of `as_votes`: raters' votes in one standard form.

    Attributes
    ----------
    table : DataFrame
        A line for each combination of ``row``, ``rater`` and ``vote`` that occurs, with its
        ``count``.
    classes : Index
        The names of the classes, in order.
    raters : Index
        The names of the raters, in order.
    ties : Index
        The rows in which two or more classes have the most votes.
    duplicates : DataFrame
        The pairs of ``row`` and ``rater`` that were given more than once.
    """

    table: pd.DataFrame
    classes: pd.Index
    raters: pd.Index
    ties: pd.Index
    duplicates: pd.DataFrame
    # The rows of a wide table or of counts, so that they can be paired with dat by position.
    _rows: Features | None = None

    def __repr__(self) -> str:
        return as_text([self._heading()], self._totals().to_string(), self._remarks())

    def _repr_html_(self) -> str:
        """Show the same facts in a notebook."""
        return as_html([self._heading()], self._totals(), self._remarks())

    def _heading(self) -> str:
        """Return the first line of the printout."""
        rows = counted_noun(self.table.row.nunique(), "row")
        raters = counted_noun(len(self.raters), "rater")
        classes = counted_noun(len(self.classes), "class", plural="classes")
        return f"Votes: {self.table['count'].sum():.10g} on {rows}, by {raters}, for {classes}"

    def _totals(self) -> pd.DataFrame:
        """Return the number of votes for each class, as text in a table with one column."""
        totals = [self.table["count"][self.table.vote == name].sum() for name in self.classes]
        texts = [f"{round(total, 2):.10g}" for total in totals]
        return pd.DataFrame({"votes": texts}, index=self.classes)

    def _remarks(self) -> list[str]:
        """Return the sentences about ties and repeated votes, if there are any."""
        remarks = []
        if len(self.ties):
            remarks.append(f"The vote is tied in {counted_noun(len(self.ties), 'row')}.")
        if len(self.duplicates):
            cases = counted_noun(len(self.duplicates), "case")
            remarks.append(f"In {cases}, a rater voted on the same row more than once.")
        return remarks


def as_votes(
    table: Table | Votes,
    format: Literal["wide", "long", "counts"] = "wide",
    *,
    row: Hashable = "row",
    rater: Hashable = "rater",
    vote: Hashable = "vote",
    na_values: MissingCodes = None,
) -> Votes:
    """Read raters' votes, for ``gmmsslm(dat, votes=...)``. A rater need not vote on every row.

    Parameters
    ----------
    table : DataFrame or two-dimensional array
        The votes, in one of the three formats below.
    format : {"wide", "long", "counts"}, default "wide"
        A "wide" table has a column for each rater, with a missing value where that rater did not
        vote. A table of "counts" has a column for each class, and its votes are treated as those of
        one pooled rater. Both are indexed like ``dat``. A "long" table has a line for each vote.
    row : str, default "row"
        The column of a long table that says which row was rated, by its value in ``dat``'s index.
    rater : str, default "rater"
        The column of a long table that names the rater.
    vote : str, default "vote"
        The column of a long table that holds the class that the rater chose.
    na_values : scalar or list, optional
        Codes that mean "no vote", besides None, NaN, NA and blank text. By default there are none.

    Returns
    -------
    Votes
        The votes in one standard form. If a rater voted on a row more than once, there is a
        warning, and those votes are weighted equally so that together they count as one.

    See Also
    --------
    study, rater_table

    Examples
    --------
    >>> gm.as_votes(pd.DataFrame({"a": ["x", "x"], "b": ["y", None]}))
    Votes: 3 on 2 rows, by 2 raters, for 2 classes
    <BLANKLINE>
      votes
    x     2
    y     1
    <BLANKLINE>
    The vote is tied in 1 row.

    Raters "a" and "b" disagree on the first row, and only "a" voted on the second.
    """
    choice("format", format, ("wide", "long", "counts"))
    if isinstance(table, Votes):
        return read_votes(table, na_values)
    frame = vote_table(table)
    if format == "long":
        return _read_long(frame, [row, rater, vote], na_values)

    if frame.index.has_duplicates:
        repeated = frame.index[frame.index.duplicated()]
        raise ValueError(f"The index of votes repeats {listing(repeated)}.")
    read = _read_wide if format == "wide" else _read_counts
    return replace(read(frame, na_values), _rows=rows_to_pair_with(frame))


def read_votes(votes: Votes | Table, na_values: MissingCodes) -> Votes:
    """Read the argument ``votes``, without the votes that ``na_values`` declares to be missing."""
    if not isinstance(votes, Votes):
        return as_votes(votes, na_values=na_values)
    missing_keys = missing_label_keys(na_values)
    is_class = [label_key(label) not in missing_keys for label in votes.classes]
    if all(is_class):
        return votes
    classes = votes.classes[is_class]
    table = votes.table[votes.table.vote.isin(classes)]
    return replace(votes, table=table, classes=classes)


def vote_table(table: Any) -> pd.DataFrame:
    """Convert any accepted kind of table of votes to a DataFrame."""
    table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise ValueError("votes must be a DataFrame or a two-dimensional array.")
        table = numbered(pd.DataFrame(table))
    require_unique(table.columns, "votes")
    if table.shape[1] == 0:
        raise ValueError(_NO_VOTES)
    return table


def _read_long(table: pd.DataFrame, names: list[Hashable], na_values: MissingCodes) -> Votes:
    """Read a table with a line for each vote. ``names`` are its row, rater and vote columns."""
    row_column, rater_column, vote_column = locate_columns(table, names, "The long table")
    return _collect_votes(
        rows=table.iloc[:, row_column].array,
        raters=table.iloc[:, rater_column].array,
        values=per_row(table.iloc[:, vote_column], None, "vote"),
        na_values=na_values,
    )


def _read_wide(table: pd.DataFrame, na_values: MissingCodes) -> Votes:
    """Read a table with a column for each rater."""
    refuse_long(table)
    refuse_counts(table)
    row_positions, rater_positions = np.nonzero(table.notna().to_numpy())
    values = table.to_numpy(dtype=object)[row_positions, rater_positions]
    dtype = table.dtypes.iloc[0]
    if dtype == "category" and (table.dtypes == dtype).all():
        values = pd.Categorical(values, dtype=dtype)  # This keeps the order of the classes.
    return _collect_votes(
        rows=table.index[row_positions],
        raters=table.columns[rater_positions],
        values=values,
        na_values=na_values,
    )


def _read_counts(table: pd.DataFrame, na_values: MissingCodes) -> Votes:
    """Read a table with a column of counts for each class. A missing count is zero."""
    columns = read_features(table, "The table of counts", allow_missing=True)
    counts = np.nan_to_num(columns.rows.T)  # (n, g)
    if counts.min() < 0 or (counts % 1).any():
        raise ValueError("Counts of votes must be whole numbers, and none may be negative.")
    refuse_other_columns(table, counts)
    row_positions, class_positions = np.nonzero(counts)
    return _collect_votes(
        rows=table.index[row_positions],
        raters=pd.Index([_POOLED]).repeat(len(row_positions)),
        values=table.columns.to_numpy()[class_positions],
        na_values=na_values,
        counts=counts[row_positions, class_positions],
    )


def _collect_votes(
    rows: pd.Index | pd.api.extensions.ExtensionArray,
    raters: pd.Index | pd.api.extensions.ExtensionArray,
    values: Array | pd.api.extensions.ExtensionArray,
    na_values: MissingCodes,
    counts: Array | None = None,
) -> Votes:
    """Make `Votes` from parallel arrays that hold the row, the rater and the class of each vote.

    Without ``counts``, each rater has one vote on a row. If the rater voted m times on it, each of
    those votes counts 1/m.
    """
    labels = read_labels(values, "votes", na_values)
    warn_of_doubtful_classes(labels, values, "votes", na_values)
    is_cast = labels.codes >= 0
    if not is_cast.any():
        raise ValueError(_NO_VOTES)
    row_codes, row_names = _sorted_codes(rows[is_cast], "row")
    rater_codes, rater_names = _sorted_codes(raters[is_cast], "rater")
    if not pd.api.types.is_numeric_dtype(rater_names.dtype):
        refuse_alike_names(pd.Series(rater_names, dtype=object), "raters")

    coded = pd.DataFrame({"row": row_codes, "rater": rater_codes, "vote": labels.codes[is_cast]})
    if counts is None:
        n_repeats = coded.groupby(["row", "rater"]).vote.transform("size")
        repeated = coded.loc[n_repeats > 1, ["row", "rater"]].drop_duplicates()
        coded["count"] = 1 / n_repeats
    else:
        repeated = coded.loc[[], ["row", "rater"]]
        coded["count"] = counts[is_cast]
    coded = coded.groupby(["row", "rater", "vote"], as_index=False).sum()

    duplicates = pd.DataFrame(
        {"row": row_names[repeated.row], "rater": rater_names[repeated.rater]}
    )
    _warn_of_duplicates(duplicates)
    table = coded.assign(
        row=row_names[coded.row],
        rater=rater_names[coded.rater],
        vote=labels.classes[coded.vote],
    )
    return Votes(
        table=table,
        classes=labels.classes,
        raters=rater_names,
        ties=row_names[_is_tied(coded)],
        duplicates=duplicates,
    )


def _sorted_codes(
    names: pd.Index | pd.api.extensions.ExtensionArray, what: str
) -> tuple[Array, pd.Index]:
    """Code the row, or the rater, of each vote. Return the codes and the sorted names."""
    flat_names = pd.Index(names, tupleize_cols=False).to_flat_index()
    codes, distinct_names = pd.factorize(flat_names, sort=True)
    if codes.min() < 0:
        raise ValueError(
            f"{(codes < 0).sum()} votes have no {what}. Drop them, or name their {what}."
        )
    return codes, distinct_names


def _warn_of_duplicates(duplicates: pd.DataFrame) -> None:
    """Warn if any rater voted on a row more than once."""
    if len(duplicates):
        warn(
            f"A rater voted more than once on a row in {counted_noun(len(duplicates), 'case')}, "
            f"such as row {listing(duplicates.row[:1])} by {listing(duplicates.rater[:1])}. The "
            "repeated votes are weighted so that together they count once."
        )


def _is_tied(coded: pd.DataFrame) -> Array:
    """Return whether several classes have the most votes, for each row code of a coded table."""
    tallies = coo_array((coded["count"], (coded.row, coded.vote))).toarray()  # (rows, g)
    is_top = np.isclose(tallies, tallies.max(axis=1, keepdims=True))
    return is_top.sum(axis=1) > 1


def votes_by_position(votes: VoteMatrix, classes: pd.Index) -> Votes:
    """Turn a study's votes back into `Votes` that are paired with a table by position."""
    raters = votes.panel.raters
    row_numbers = numbered(pd.DataFrame(index=range(votes.matrix.shape[0])))
    return Votes(
        table=votes.long_table(classes),
        classes=classes,
        raters=raters,
        ties=raters[:0],
        duplicates=pd.DataFrame(),
        _rows=rows_to_pair_with(row_numbers),
    )


def match_votes(
    votes: Votes, rows: Features, classes: pd.Index, panel: Panel | None = None
) -> VoteMatrix:
    """Pair the votes with the rows, and lay them out as a matrix (n, raters·g).

    For votes on new rows, ``panel`` is that of the fit, and it fixes the raters and their order.
    """
    g = len(classes)
    class_names = classes.tolist()
    positions = _row_positions(votes, rows)
    is_matched = positions >= 0
    table = votes.table[is_matched]

    if panel is None:
        rater_codes, raters = pd.factorize(table.rater, sort=True)
    else:
        _require_known_raters_and_classes(table, panel, classes)
        raters = panel.raters
        rater_codes = raters.get_indexer(table.rater)
    if len(raters) * g * g > _MOST_CONFUSION_ENTRIES:
        raise ValueError(f"{len(raters)} raters are too many for {g} classes. Use format='counts'.")

    class_codes = pd.Index(class_names).get_indexer(table.vote)
    cells = (positions[is_matched], rater_codes * g + class_codes)
    matrix = coo_array((table["count"], cells), shape=(rows.n, len(raters) * g)).tocsr()

    # If a rater only ever reports one class, their missing vote counts against that class.
    if panel is None:
        only_class = single_class_raters(matrix, g)
    else:
        only_class = {rater: class_names.index(name) for rater, name in panel.single_class_raters}
    only_class_by_name = tuple((rater, class_names[k]) for rater, k in only_class.items())
    return VoteMatrix(with_implied_votes(matrix, g, only_class), Panel(raters, only_class_by_name))


def _row_positions(votes: Votes, rows: Features) -> Array:
    """Find the position among the rows for each line of ``votes.table``, or −1 if it has none."""
    index = _row_names(votes, rows)
    if index.has_duplicates:
        raise ValueError("Votes are matched to dat by its index, which must not repeat a value.")
    positions = index.get_indexer(pd.Index(votes.table.row, tupleize_cols=False))
    is_unknown = positions < 0
    if is_unknown.any():
        names = votes.table.row[is_unknown].unique()
        message = f"votes has {len(names)} rows that are not in the index of dat: {listing(names)}."
        if is_unknown.all():
            raise ValueError(f"{message} That index is {listing(index)}.")
        if _is_shifted_by_one(votes.table.row, index):
            raise ValueError(f"{message} {SHIFTED}")
        warn(f"{message} They are left out.")
    return positions


def _row_names(votes: Votes, rows: Features) -> pd.Index:
    """Return the name that the votes use for each row of dat.

    Unless both have an index from the user, tables of the same length are paired by position.
    """
    vote_rows = votes._rows
    if vote_rows is not None and (vote_rows.user_index is None or rows.user_index is None):
        if vote_rows.n == rows.n and vote_rows.index is not None:
            return vote_rows.index.to_flat_index()
        if vote_rows.user_index is None:
            raise ValueError(
                f"votes has {vote_rows.n} rows and no index, but dat has {rows.n} rows."
            )
    if rows.index is None:
        return pd.RangeIndex(rows.n)
    return rows.index.to_flat_index()


def _is_shifted_by_one(names: pd.Series, index: pd.Index) -> bool:
    """Return whether the names pass one extreme of the index by one, and miss the other."""
    is_integer = pd.api.types.is_integer_dtype
    if not (is_integer(names.dtype) and is_integer(index.dtype)):
        return False
    shift_of_maximum = names.max() - index.max()
    shift_of_minimum = names.min() - index.min()
    is_shifted_up = shift_of_maximum == 1 and shift_of_minimum > 0
    is_shifted_down = shift_of_minimum == -1 and shift_of_maximum < 0
    return is_shifted_up or is_shifted_down


def _require_known_raters_and_classes(table: pd.DataFrame, panel: Panel, classes: pd.Index) -> None:
    """Refuse new votes by a rater, or for a class, that the fit does not have."""
    _, raters = pd.factorize(table.rater, sort=True)
    unknown_raters = raters.difference(panel.raters, sort=False)
    if len(unknown_raters):
        raise ValueError(
            f"The fit knows no rater {listing(unknown_raters)}. Drop those votes, or fit with them."
        )
    unknown_classes = [name for name in table.vote.unique() if name not in classes.tolist()]
    if unknown_classes:
        raise ValueError(
            f"votes has {listing(unknown_classes)}, but the classes are {listing(classes)}."
        )


def votes_for(
    panel: Panel, votes: Votes | Table, rows: Features, classes: pd.Index, na_values: MissingCodes
) -> VoteMatrix:
    """Read votes on new rows, and lay them out for a fit's panel. A row may have no vote."""
    if not isinstance(votes, Votes):
        table = vote_table(votes)
        if len(table) == rows.n and table.isna().all(axis=None):
            no_votes = csr_array((rows.n, len(panel.raters) * len(classes)))
            return VoteMatrix(no_votes, panel)
        if table.columns.isin(classes).all() and panel.raters.tolist() == [_POOLED]:
            votes = as_votes(votes, "counts", na_values=na_values)
        elif not hasattr(votes, "columns") and not table.columns.isin(panel.raters).all():
            raise ValueError(f"votes needs its raters as column names: {listing(panel.raters)}.")
    return match_votes(read_votes(votes, na_values), rows, classes, panel)
