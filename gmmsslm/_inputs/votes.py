"""Raters' votes, from the three shapes in which people keep them."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.features import (
    Features,
    from_other_library,
    locate_columns,
    numbered,
    plain,
    read_features,
    require_unique,
)
from gmmsslm._inputs.input_warnings import is_id_name, warn_of_doubtful_classes
from gmmsslm._inputs.labels import (
    MOST_CLASSES,
    label_key,
    missing_label_keys,
    pairing,
    per_row,
    read_labels,
    refuse_alike_names,
)
from gmmsslm._inputs.vote_matrix import Panel, VoteMatrix
from gmmsslm._labels.raters import single_class_raters, with_implied_votes
from gmmsslm._record import Record
from gmmsslm._warnings import warn

_NO_CLASSES = {"row", "item", "task", "subject", "total", "sum", "count", "votes", "n_votes"}
SHIFTED = (
    "Its index looks shifted by one against dat's, as when one counts from 0 and the other from 1. "
    "Give both the same index."
)
_POOLED = "all"  # the one rater of a table of counts
_MOST_CONFUSIONS = 10**7  # raters × classes²
_LONG_NAMES = {"task", "item", "row", "subject", "worker", "rater", "annotator", "judge", "coder"}


@dataclass(frozen=True, eq=False, repr=False)
class Votes(Record):
    """The result of `as_votes`.

    Attributes
    ----------
    table
        A line for each ``row``, ``rater`` and ``vote``, with its ``count``.
    classes, raters
        Their names, in order.
    ties
        The rows in which no class has most votes.
    duplicates
        The pairs of ``row`` and ``rater`` that were given more than once.
    """

    table: pd.DataFrame
    classes: pd.Index
    raters: pd.Index
    ties: pd.Index
    duplicates: pd.DataFrame
    _rows: Features | None = None  # of a table with a line for each row of dat

    def __repr__(self) -> str:
        return (
            f"Votes: {self.table['count'].sum():.10g} on {self.table.row.nunique()} rows, by "
            f"{len(self.raters)} raters, for {len(self.classes)} classes; {len(self.ties)} rows "
            f"tie, and {len(self.duplicates)} were voted again by the same rater"
        )


def as_votes(
    table: Any,
    format: str = "wide",
    *,
    row: Any = "row",
    rater: Any = "rater",
    vote: Any = "vote",
    na_values: Any = None,
) -> Votes:
    """Read raters' votes, for ``gmmsslm(dat, votes=...)``. Panels may be incomplete.

    Parameters
    ----------
    table : DataFrame
    format : {"wide", "long", "counts"}
        "wide" has a column per rater, empty where not rated, and "counts" a column per class; both
        are indexed like ``dat``. "long" has a line per vote. Counts are taken as one pooled rater.
    row, rater, vote : names
        The columns of a long table. ``row`` holds values of ``dat``'s index.
    na_values : a value or a list, optional
        Further codes for no vote.

    Returns
    -------
    Votes
        A rater who voted on a row more than once counts once, shared between the answers, and
        draws a warning.

    See Also
    --------
    study, rater_table

    Examples
    --------
    >>> gm.as_votes(pd.DataFrame({"a": ["x", "x"], "b": ["y", None]}))
    Votes: 3 on 2 rows, by 2 raters, for 2 classes; 1 rows tie, and 0 were voted again by ...
    """
    choice("format", format, ("wide", "long", "counts"))
    if isinstance(table, Votes):
        return read_votes(table, na_values)
    table = vote_table(table)
    votes = _votes_in(table, format, (row, rater, vote), na_values)
    return votes if format == "long" else replace(votes, _rows=pairing(table))


def _votes_in(table: pd.DataFrame, format: str, names: tuple[Any, ...], na_values: Any) -> Votes:
    if format == "long":
        columns = table.iloc[:, locate_columns(table, list(names), "The long table")]
        rows, raters = columns.iloc[:, 0].array, columns.iloc[:, 1].array
        return _tidied(rows, raters, per_row(columns.iloc[:, 2], None, "vote"), None, na_values)
    if table.index.has_duplicates:
        raise ValueError(
            f"The index of votes repeats {listing(table.index[table.index.duplicated()])}."
        )
    if format == "wide":
        refuse_long(table)
        refuse_counts(table)
        at, column = np.nonzero(table.notna().to_numpy())
        values = table.to_numpy(dtype=object)[at, column]
        if (dtype := table.dtypes.iloc[0]) == "category" and (table.dtypes == dtype).all():
            values = pd.Categorical(values, dtype=dtype)
        return _tidied(table.index[at], table.columns[column], values, None, na_values)
    counts = np.nan_to_num(read_features(table, "The table of counts", blanks=True).rows.T)
    if counts.min() < 0 or (counts % 1).any():
        raise ValueError("Counts of votes must be whole numbers, and none may be negative.")
    refuse_other_columns(table, counts)
    at, column = np.nonzero(counts)
    values = table.columns.to_numpy()[column]
    return _tidied(
        table.index[at], pd.Index([_POOLED]).repeat(len(at)), values, counts[at, column], na_values
    )


def vote_table(table: Any) -> pd.DataFrame:
    table = from_other_library(table)
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise ValueError("votes must be a DataFrame or a two-dimensional array.")
        table = numbered(pd.DataFrame(table))
    require_unique(table.columns, "votes")
    if not table.shape[1]:
        raise ValueError("votes holds no vote. Give a row per item and a column per rater.")
    return table


def refuse_long(table: pd.DataFrame) -> None:
    """In a long table two columns name each line, while real raters repeat each other."""
    is_long = len(_LONG_NAMES & {plain(name).removesuffix("_id") for name in table.columns}) > 1
    if table.shape[1] == 3 and len(table) >= 6 and table.notna().all().all():
        distinct = table.nunique()
        for one, other in combinations(table.columns, 2):
            agree = (table[one].to_numpy(object) == table[other].to_numpy(object)).mean()
            is_key = table.duplicated([one, other]).mean() < 0.1 and agree <= 0.4
            is_long |= is_key and distinct.max() > distinct.min()
    if is_long:
        raise ValueError(
            "votes looks like a long table, with a line per vote, and not one with a column per "
            "rater. Read it with as_votes(table, format='long', row=..., rater=..., vote=...)."
        )


def refuse_counts(table: pd.DataFrame) -> None:
    """Raters agree with each other, while one class's count falls as another's rises."""
    is_numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    if not is_numeric or len(table) < 10 or not 1 < table.shape[1] <= MOST_CLASSES:
        return
    values = table.to_numpy(dtype=float, na_value=np.nan)
    if values.min() == 0 and values.sum(1).var() < 0.7 * values.var(0).sum():
        raise ValueError(
            "votes looks like counts, with a column per class and not one per rater. Read it with "
            "as_votes(table, format='counts'); or if these are raters, give their votes as text."
        )


def refuse_other_columns(table: pd.DataFrame, counts: Array) -> None:
    """In a table of counts, an ID or a total would become a class."""
    for name, column in zip(table.columns, counts.T, strict=True):
        is_total = table.shape[1] > 2 and (2 * column == counts.sum(1)).all() and len(table) > 3
        is_unique = len(column) >= 20 and len(np.unique(column)) == len(column)
        is_id = is_unique and (np.ptp(column) < 1.2 * len(column) or (np.diff(column) > 0).all())
        is_named = is_id_name(name) or plain(name) in _NO_CLASSES
        if is_total or is_id or is_named or _stands_outside(column, counts):
            raise ValueError(
                f"The table of counts has a column {name!r}, which looks like an ID, a total or a "
                "feature, and not a class. Drop it, or make it the index with set_index."
            )


def _stands_outside(column: Array, counts: Array) -> bool:
    """Whether the others make up the whole panel, or are dwarfed by a column that ignores them."""
    others = counts.sum(1) - column
    if counts.shape[1] < 3 or len(column) < 20 or not column.any():
        return False
    if not np.ptp(column) or not np.ptp(others):
        return True
    is_dwarfing = np.mean((column > others) & (others > 0)) > 0.9
    return bool(is_dwarfing and np.corrcoef(column, others)[0, 1] > -0.3)


def read_votes(votes: Any, na_values: Any) -> Votes:
    """A wide table, or `as_votes`' result without the votes that ``na_values`` names."""
    if not isinstance(votes, Votes):
        return as_votes(votes, na_values=na_values)
    gaps = missing_label_keys(na_values)
    kept = [label_key(label) not in gaps for label in votes.classes]
    if all(kept):
        return votes
    classes = votes.classes[kept]
    return replace(votes, table=votes.table[votes.table.vote.isin(classes)], classes=classes)


def _tidied(rows: Any, raters: Any, values: Any, counts: Array | None, na_values: Any) -> Votes:
    labels = read_labels(values, "votes", na_values)
    warn_of_doubtful_classes(labels, values, "votes", na_values)
    cast = labels.codes >= 0
    if not cast.any():
        raise ValueError("votes holds no vote. Give a row per item and a column per rater.")
    row_codes, row_names = _coded(rows[cast], "row")
    rater_codes, rater_names = _coded(raters[cast], "rater")
    lines = pd.DataFrame({"row": row_codes, "rater": rater_codes, "vote": labels.codes[cast]})
    if counts is None:
        repeats = lines.groupby(["row", "rater"]).vote.transform("size")
        again = lines.loc[repeats > 1, ["row", "rater"]].drop_duplicates()
        lines["count"] = 1 / repeats
    else:
        again, lines["count"] = lines.loc[[], ["row", "rater"]], counts[cast]
    lines = lines.groupby(["row", "rater", "vote"], as_index=False).sum()
    duplicates = pd.DataFrame({"row": row_names[again.row], "rater": rater_names[again.rater]})
    if len(again):
        warn(
            f"A rater voted more than once on a row in {len(again)} cases, such as row "
            f"{listing(duplicates.row[:1])} by {listing(duplicates.rater[:1])}. The repeats count "
            "once, shared between their answers."
        )
    tallies = coo_array((lines["count"], (lines.row, lines.vote))).toarray()
    ties = row_names[np.isclose(tallies, tallies.max(1, keepdims=True)).sum(1) > 1]
    named = lines.assign(
        row=row_names[lines.row], rater=rater_names[lines.rater], vote=labels.classes[lines.vote]
    )
    return Votes(named, labels.classes, rater_names, ties, duplicates)


def _coded(names: Any, what: str) -> tuple[Array, pd.Index]:
    codes, found = pd.factorize(pd.Index(names, tupleize_cols=False).to_flat_index(), sort=True)
    if codes.min() < 0:
        raise ValueError(f"{(codes < 0).sum()} votes have no {what}. Drop them, or name it.")
    if what == "rater" and not pd.api.types.is_numeric_dtype(found.dtype):
        refuse_alike_names(pd.Series(found, dtype=object), "raters")
    return codes, found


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
        _rows=pairing(row_numbers),
    )


def _row_names(votes: Votes, rows: Features) -> pd.Index:
    """What the votes call the rows of dat. Unless both sides have an index, order pairs them."""
    given = votes._rows
    if given is not None and (given.own_index is None or rows.own_index is None):
        if given.n == rows.n and given.index is not None:
            return given.index.to_flat_index()
        if given.own_index is None:
            raise ValueError(f"votes has {given.n} rows and no index, but dat has {rows.n} rows.")
    return pd.RangeIndex(rows.n) if rows.index is None else rows.index.to_flat_index()


def _is_numbered_from_one(names: pd.Series, index: pd.Index) -> bool:
    """Whether the names pass one end of dat's index by exactly one, and lack its other end."""
    if not all(pd.api.types.is_integer_dtype(x.dtype) for x in (names, index)):
        return False
    over, under = names.max() - index.max(), names.min() - index.min()
    return (over == 1 and under > 0) or (under == -1 and over < 0)


def match_votes(
    votes: Votes, rows: Features, classes: pd.Index, panel: Panel | None = None
) -> VoteMatrix:
    """``panel`` is that of a fit, for votes on new rows."""
    index = _row_names(votes, rows)
    if index.has_duplicates:
        raise ValueError("Votes are matched to dat by its index, which must not repeat a value.")
    at = index.get_indexer(pd.Index(votes.table.row, tupleize_cols=False))
    if (strange := at < 0).any():
        names = votes.table.row[strange].unique()
        message = f"votes has {len(names)} rows that are not in the index of dat: {listing(names)}."
        if strange.all():
            raise ValueError(f"{message} That index is {listing(index)}.")
        if _is_numbered_from_one(votes.table.row, index):
            raise ValueError(f"{message} {SHIFTED}")
        warn(f"{message} They are left out.")
    lines, g = votes.table[~strange], len(classes)
    rater_codes, raters = pd.factorize(lines.rater, sort=True)
    if panel is not None:
        if len(unknown := raters.difference(panel.raters, sort=False)):
            raise ValueError(
                f"The fit knows no rater {listing(unknown)}. Drop those votes, or fit with them."
            )
        if unknown := [name for name in lines.vote.unique() if name not in classes.tolist()]:
            raise ValueError(
                f"votes has {listing(unknown)}, but the classes are {listing(classes)}."
            )
        rater_codes, raters = panel.raters.get_indexer(lines.rater), panel.raters
    if len(raters) * g * g > _MOST_CONFUSIONS:
        raise ValueError(f"{len(raters)} raters are too many for {g} classes. Use format='counts'.")
    columns = rater_codes * g + pd.Index(classes.tolist()).get_indexer(lines.vote)
    matrix = coo_array((lines["count"], (at[~strange], columns)), shape=(rows.n, len(raters) * g))
    names, matrix = classes.tolist(), matrix.tocsr()
    if panel is None:
        only = single_class_raters(matrix, g)
    else:
        only = {rater: names.index(name) for rater, name in panel.single_class_raters}
    named = tuple((rater, names[answer]) for rater, answer in only.items())
    return VoteMatrix(with_implied_votes(matrix, g, only), Panel(raters, named))


def votes_for(
    panel: Panel, votes: Any, rows: Features, classes: pd.Index, na_values: Any
) -> VoteMatrix:
    """Votes on new rows, laid out as the fit's were. A row may have none."""
    if not isinstance(votes, Votes):
        table = vote_table(votes)
        if len(table) == rows.n and table.isna().all(axis=None):
            return VoteMatrix(csr_array((rows.n, len(panel.raters) * len(classes))), panel)
        if table.columns.isin(classes).all() and panel.raters.tolist() == [_POOLED]:
            votes = as_votes(votes, "counts", na_values=na_values)
        elif not hasattr(votes, "columns") and not table.columns.isin(panel.raters).all():
            raise ValueError(f"votes needs its raters as column names: {listing(panel.raters)}.")
    return match_votes(read_votes(votes, na_values), rows, classes, panel)
