"""Reading raters' votes from a wide table, a long table or counts, and pairing them with rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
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
    Labels,
    label_key,
    missing_label_keys,
    per_row,
    read_labels,
    refuse_alike_names,
    rows_to_pair_with,
)
from gmmsslm._inputs.vote_layouts import check_counts, refuse_total, warn_of_other_formats
from gmmsslm._inputs.vote_matrix import Panel, VoteMatrix
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._types import MissingCodes, Table
from gmmsslm._warnings import warn

_NO_VOTES = "votes holds no vote. Give a row per item and a column per rater."
_POOLED = "all"  # the name of the one rater of a table of counts
_MOST_CONFUSION_ENTRIES = 10**7  # raters × classes²
# Raters who all report the same class get a warning if they cast this proportion of the votes.
_LARGE_PROPORTION_OF_VOTES = 0.25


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
    saw_every_row : Index or None
        The raters who were declared to have seen every row, or None if nothing was declared.
    """

    table: pd.DataFrame
    classes: pd.Index
    raters: pd.Index
    ties: pd.Index
    duplicates: pd.DataFrame
    saw_every_row: pd.Index | None
    # Like ``table``, but before a rater's repeated votes on a row are weighted to count as one.
    _cast: pd.DataFrame
    _is_counts: bool
    # The names of all rows that the user's table mentions, with or without a vote.
    _row_names: pd.Index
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
    format: Literal["wide", "long", "counts"] | None = None,
    *,
    row: Hashable = "row",
    rater: Hashable = "rater",
    vote: Hashable = "vote",
    na_values: MissingCodes = None,
    saw_every_row: Iterable[Hashable] | None = None,
) -> Votes:
    """Read the votes of several raters from a wide table, a long table or a table of counts.

    Pass the result as ``votes`` to `study`, `gmmsslm` or `autofit`. A rater need not vote on every
    row.

    Parameters
    ----------
    table : DataFrame or two-dimensional array
        The votes, in one of the three formats below.
    format : {"wide", "long", "counts"}, optional
        A "wide" table has a column for each rater, with a missing value where that rater did not
        vote. A table of "counts" has a column for each class, and its votes are treated as those of
        one pooled rater. Both are indexed like ``dat``. A "long" table has a line for each vote.
        By default the table is read as "wide", with a warning if it looks like another format.
    row : str, default "row"
        The column of a long table that says which row was rated, by its value in ``dat``'s index.
    rater : str, default "rater"
        The column of a long table that names the rater.
    vote : str, default "vote"
        The column of a long table that holds the class that the rater chose.
    na_values : scalar or list, optional
        Codes that mean "no vote", besides None, NaN, NA and blank text. By default there are none.
        An empty list also confirms that every value, or every column of counts, is a class.
    saw_every_row : list of rater names, optional
        Raters who looked at every row of ``dat``, and either reported one particular class or gave
        no vote, as a keyword rule does. Their missing vote counts as a vote against that class,
        also on the new rows of ``predict(..., votes=...)``. Declare keyword rules in this way,
        especially if they all report the same class. By default a missing vote only means that the
        rater did not see the row, and is no evidence about its class.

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
    if format is not None:
        choice("format", format, ("wide", "long", "counts"))
    if isinstance(table, Votes):
        votes = _without_missing_codes(table, na_values)
        raters = table.raters
    else:
        frame = vote_table(table)
        if format == "long":
            votes = _read_long(frame, [row, rater, vote], na_values)
        else:
            votes = _read_by_row(frame, format, na_values)
        raters = frame.columns if format in (None, "wide") else votes.raters
    if saw_every_row is None:
        return votes
    if votes._is_counts:
        raise ValueError("saw_every_row names raters, and counts have none. Leave it out.")
    declared = list(saw_every_row) if pd.api.types.is_list_like(saw_every_row) else saw_every_row
    if isinstance(declared, list) and not declared:
        return replace(votes, saw_every_row=raters[:0])
    return replace(votes, saw_every_row=panel_members(raters, declared, "saw_every_row"))


def read_votes(votes: Votes | Table, na_values: MissingCodes) -> Votes:
    """Read the argument ``votes``, without the votes that ``na_values`` declares to be missing."""
    return as_votes(votes, na_values=na_values)


def _without_missing_codes(votes: Votes, na_values: MissingCodes) -> Votes:
    """Drop the votes that ``na_values`` declares to be missing, and tabulate the others again."""
    missing_keys = missing_label_keys(na_values)
    is_class = [label_key(label) not in missing_keys for label in votes.classes]
    if all(is_class):
        return votes
    classes = votes.classes[is_class]
    cast = votes._cast
    remaining = _tabulate(
        rows=cast.row.array,
        raters=cast.rater.array,
        labels=Labels(pd.Index(classes.tolist()).get_indexer(cast.vote), classes),
        counts=cast["count"].to_numpy(),
        is_counts=votes._is_counts,
    )
    return replace(
        remaining, saw_every_row=votes.saw_every_row, _row_names=votes._row_names, _rows=votes._rows
    )


def panel_members(raters: pd.Index, panel: Iterable[Hashable], argument: str) -> pd.Index:
    """Check that `panel` names distinct members of `raters`, and return those members.

    `argument` is the name under which the user passed the panel, for error messages.
    """
    if isinstance(panel, str) or not isinstance(panel, Iterable):
        raise ValueError(f"{argument} must be a list of raters, not {panel!r}.")
    members = list(panel)
    unknown = [member for member in members if member not in raters]
    if unknown:
        raise ValueError(
            f"{argument} names {listing(unknown)}, but the raters are {listing(raters, 50)}."
        )
    if not members or len(set(members)) < len(members):
        raise ValueError(
            f"{argument} must name at least one rater, and each once, but it is {members}."
        )
    return raters[raters.get_indexer(members)]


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


def _read_by_row(table: pd.DataFrame, format: str | None, na_values: MissingCodes) -> Votes:
    """Read a wide table or a table of counts, which both have a line for each row of dat."""
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()]
        raise ValueError(f"The index of votes repeats {listing(repeated)}.")
    if format is None:
        warn_of_other_formats(table)
    read = _read_counts if format == "counts" else _read_wide
    return replace(read(table, na_values), _row_names=table.index, _rows=rows_to_pair_with(table))


def _read_wide(table: pd.DataFrame, na_values: MissingCodes) -> Votes:
    """Read a table with a column for each rater."""
    refuse_total(table, na_values)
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
    check_counts(table, counts, na_values)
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

    ``counts`` is given only for a table of counts.
    """
    labels = read_labels(values, "votes", na_values)
    warn_of_doubtful_classes(labels, values, "votes", na_values)
    if counts is None:
        votes = _tabulate(rows, raters, labels, np.ones(len(rows)), is_counts=False)
    else:
        votes = _tabulate(rows, raters, labels, counts, is_counts=True)
    _warn_of_duplicates(votes.duplicates)
    return votes


def _tabulate(
    rows: pd.Index | pd.api.extensions.ExtensionArray,
    raters: pd.Index | pd.api.extensions.ExtensionArray,
    labels: Labels,
    counts: Array,
    *,
    is_counts: bool,
) -> Votes:
    """Add up coded votes, and find the ties and the repeated votes.

    Except in a table of counts, each rater has one vote on a row. If the rater voted m times on it,
    each of those votes counts 1/m.
    """
    is_cast = labels.codes >= 0
    if not is_cast.any():
        raise ValueError(_NO_VOTES)
    row_codes, row_names = _sorted_codes(rows[is_cast], "row")
    rater_codes, rater_names = _sorted_codes(raters[is_cast], "rater")
    if not pd.api.types.is_numeric_dtype(rater_names.dtype):
        refuse_alike_names(pd.Series(rater_names, dtype=object), "raters")
    _, all_row_names = pd.factorize(pd.Index(rows, tupleize_cols=False).to_flat_index(), sort=True)

    coded = pd.DataFrame({"row": row_codes, "rater": rater_codes, "vote": labels.codes[is_cast]})
    coded["count"] = counts[is_cast]
    coded = coded.groupby(["row", "rater", "vote"], as_index=False).sum()
    cast = coded.assign(
        row=row_names[coded.row],
        rater=rater_names[coded.rater],
        vote=labels.classes[coded.vote],
    )

    n_repeats = np.ones(len(coded))
    if not is_counts:
        n_repeats = coded.groupby(["row", "rater"])["count"].transform("sum").to_numpy()
    weights = coded["count"] / n_repeats
    duplicates = cast.loc[n_repeats > 1, ["row", "rater"]].drop_duplicates(ignore_index=True)
    return Votes(
        table=cast.assign(count=weights),
        classes=labels.classes,
        raters=rater_names,
        ties=row_names[_is_tied(coded.assign(count=weights))],
        duplicates=duplicates,
        saw_every_row=None,
        _cast=cast,
        _is_counts=is_counts,
        _row_names=all_row_names,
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
    panel = votes.panel
    declared = [rater for rater, _ in panel.single_class_raters] if panel.saw_every_row else []
    row_numbers = numbered(pd.DataFrame(index=range(votes.matrix.shape[0])))
    table = votes.long_table(classes)
    return Votes(
        table=table,
        classes=classes,
        raters=panel.raters,
        ties=panel.raters[:0],
        duplicates=pd.DataFrame(),
        saw_every_row=panel.raters[declared],
        _cast=table,
        _is_counts=panel.raters.tolist() == [_POOLED],
        _row_names=row_numbers.index,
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

    declared = votes.raters[:0] if votes.saw_every_row is None else votes.saw_every_row
    if panel is None:
        if votes.saw_every_row is None:
            _warn_of_undeclared_rules(table)
        rater_codes, raters = pd.factorize(table.rater, sort=True)
        panel = _declared_panel(table, raters, declared, rows.n)
    else:
        _require_known_raters_and_classes(table, panel, classes)
        _require_same_declaration(table, declared, panel, rows.n)
        raters = panel.raters
        rater_codes = raters.get_indexer(table.rater)
    if len(raters) * g * g > _MOST_CONFUSION_ENTRIES:
        raise ValueError(f"{len(raters)} raters are too many for {g} classes. Use format='counts'.")

    class_codes = pd.Index(class_names).get_indexer(table.vote)
    cells = (positions[is_matched], rater_codes * g + class_codes)
    matrix = coo_array((table["count"], cells), shape=(rows.n, len(raters) * g)).tocsr()
    return VoteMatrix(matrix, panel).with_implied_votes(classes)


def _warn_of_undeclared_rules(table: pd.DataFrame) -> None:
    """Warn if many votes come from raters who report one and the same class on some of the rows.

    Only their missing votes could tell the classes apart. There is no warning if the other raters
    also have few rows each, as when the rows were handed out in batches.
    """
    by_rater = table.groupby("rater", observed=True)
    n_rows = table.row.nunique()
    rows_of_rater = by_rater.row.transform("nunique")
    has_one_class = by_rater.vote.transform("nunique") == 1
    their_votes = table[has_one_class & (rows_of_rater < n_rows)]
    is_large_part = len(their_votes) > _LARGE_PROPORTION_OF_VOTES * len(table)
    is_in_batches = (~has_one_class).any() and rows_of_rater[~has_one_class].max() <= n_rows / 2
    if is_large_part and their_votes.vote.nunique() == 1 and not is_in_batches:
        warn(
            f"The raters {listing(their_votes.rater.unique())} only ever vote "
            f"{listing(their_votes.vote.unique())}, so their votes alone say little. If they saw "
            "every row, as keyword rules do, name them in as_votes(..., saw_every_row=[...]), and "
            "their missing votes will count too. If not, pass saw_every_row=[]."
        )


def _declared_panel(table: pd.DataFrame, raters: pd.Index, declared: pd.Index, n: int) -> Panel:
    """Make the panel for n rows, with the one class of each rater who saw every row."""
    single_class_raters = []
    unusable = []
    for position in np.flatnonzero(raters.isin(declared)).tolist():
        own_votes = table[table.rater.isin([raters[position]])]
        reported = own_votes.vote.drop_duplicates().tolist()
        if len(reported) == 1:
            single_class_raters.append((position, reported[0]))
        elif own_votes.row.nunique() < n:
            unusable.append(raters[position])
    if unusable:
        warn(
            f"saw_every_row names {listing(unusable)}, who voted for several classes, so their "
            "missing votes count against no class and are not used. Leave them out of "
            "saw_every_row, or split each into one rater for each class."
        )
    return Panel(raters, tuple(single_class_raters), saw_every_row=bool(single_class_raters))


def _require_same_declaration(
    table: pd.DataFrame, declared: pd.Index, panel: Panel, n: int
) -> None:
    """Refuse to count a rater's missing votes on n new rows, if the fit did not count them."""
    known = panel.raters[[rater for rater, _ in panel.single_class_raters]]
    complete = table.groupby("rater", observed=True).row.nunique().loc[lambda rated: rated == n]
    unknown = [rater for rater in declared if rater not in known and rater not in complete.index]
    if unknown:
        raise ValueError(
            f"The fit does not use the missing votes of {listing(unknown)}. Leave them out of "
            "saw_every_row here, or declare them in the votes that the model is fitted to."
        )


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
            message += (
                " The index of votes may be shifted by one, as when one table counts from 0 and "
                "the other from 1. If so, give both the same index."
            )
        warn(f"{message} Those rows are left out. Drop them from votes if that is intended.")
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
            return VoteMatrix(no_votes, panel).with_implied_votes(classes)
        if table.columns.isin(classes).all() and panel.raters.tolist() == [_POOLED]:
            votes = as_votes(votes, "counts", na_values=na_values)
        elif not hasattr(votes, "columns") and not table.columns.isin(panel.raters).all():
            raise ValueError(f"votes needs its raters as column names: {listing(panel.raters)}.")
        elif table.columns.isin(panel.raters).all():
            votes = as_votes(votes, "wide", na_values=na_values)
    return match_votes(read_votes(votes, na_values), rows, classes, panel)
