"""Consensus labels from the votes of several raters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, number, whole_number
from gmmsslm._inputs.votes import Votes, as_votes, panel_members, vote_table
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._types import MissingCodes, Table
from gmmsslm._warnings import warn
from gmmsslm.datasets._dataset import MAX_PRINTED_ROWS, class_counts, count_of

# Counts can be fractions, because a rater who votes several times on one row has one vote in all.
# Comparisons of counts therefore allow for this much rounding error.
_COUNT_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Record):
    """The labels that `consensus_labels` derives from raters' votes.

    Attributes
    ----------
    zm : pandas.Series
        The panel's label for each row on which the panel agrees. It is missing for other rows.
    clust : pandas.Series
        The label that has most votes among all raters, whether or not they are on the panel. It
        is missing for a row with a tie or with no votes.
    """

    zm: pd.Series
    clust: pd.Series

    def __repr__(self) -> str:
        """Show how many rows are labelled, and the size of each class."""
        counts = class_counts(self.clust, self.zm)
        return as_text(self._description(), counts.to_string(max_rows=MAX_PRINTED_ROWS), [])

    def _repr_html_(self) -> str:
        """Show the same summary in a notebook."""
        return as_html(self._description(), class_counts(self.clust, self.zm), [])

    def _description(self) -> list[str]:
        """Return the sentences that stand above the table of class counts."""
        rows = count_of(len(self.zm), "row")
        return [
            f"Consensus labels for {rows}. The panel agrees on {self.zm.count()}.",
            "The table counts the rows by most voted class (clust) and by panel label (zm).",
        ]


def consensus_labels(
    votes: Table | Votes,
    panel: Iterable[Hashable] | None = None,
    *,
    min_votes: int | None = None,
    rule: Literal["panel", "cast"] = "panel",
    min_share: float = 1.0,
    na_values: MissingCodes | None = None,
) -> Consensus:
    """Derive a reference standard and partial labels from the votes of several raters.

    The reference standard of a row is the class with most votes among all raters. The row gets
    a label only if a panel of the raters agrees on it.

    Parameters
    ----------
    votes : pandas.DataFrame, array or Votes
        A table with one row for each item and one column for each rater, in which a missing
        value is an abstention. The result of `as_votes` is also accepted.
    panel : iterable of rater names, optional
        The raters whose agreement gives a row its label. By default, all raters.
    min_votes : int, optional
        With ``rule="panel"``, the number of panel members who must give the same label. It must
        be more than half of the panel. By default all must agree, so that one abstention leaves
        a row unlabelled. With ``rule="cast"``, it is the smallest number of the panel's votes
        that a labelled row may have, by default 1.
    rule : {"panel", "cast"}, default "panel"
        How agreement is measured. "panel" compares the votes for a label with the size of the
        panel. "cast" compares them with the number of votes that the panel cast on that row,
        which suits a large panel of which only a few members saw each row.
    min_share : float, default 1.0
        With ``rule="cast"``, the proportion of the votes cast that must agree. It must be more
        than 0.5.
    na_values : a value or a list, optional
        Further codes for a missing vote, such as 99 or "Refused". By default there are none.

    Returns
    -------
    Consensus
        The labels `zm` and the reference standard `clust`, on the index of `votes`. They differ
        where the other raters outvote the panel.

    Warns
    -----
    DataWarning
        If a row has a tie or no votes, so that its `clust` is missing. With ``rule="panel"``,
        also if most rows have too few votes to get a label.

    See Also
    --------
    gmmsslm.as_votes : Read votes from a long table or from a table of counts.

    Examples
    --------
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"a": ["x", "x", "y"], "b": ["x", "y", "y"], "c": ["x", "y", None]})
    >>> labels = consensus_labels(votes)
    >>> labels.clust.to_list(), labels.zm.to_list()
    (['x', 'y', 'y'], ['x', nan, nan])

    Every row has a majority, but only the first has three equal votes and so gets a label.
    Without rater c, who abstained on the last row, the panel agrees on that row too:

    >>> consensus_labels(votes, panel=["a", "b"]).zm.to_list()
    ['x', nan, 'y']
    """
    choice("rule", rule, ("panel", "cast"))
    if isinstance(votes, Votes):
        raters = votes.raters
        votes = as_votes(votes, na_values=na_values)
        index = votes._row_names
        row_names = pd.Index(votes.table.row, tupleize_cols=False)
        row_positions = index.to_flat_index().get_indexer(row_names)
    else:
        wide_table = vote_table(votes)
        raters = wide_table.columns
        index = wide_table.index
        # The rows are numbered by position, because the caller's index may repeat a value.
        votes = as_votes(wide_table.reset_index(drop=True), na_values=na_values)
        row_positions = votes.table.row.to_numpy()

    if panel is None:
        panel = raters
    members = panel_members(raters, panel, "panel")
    all_counts, panel_counts = _count_votes(votes, row_positions, len(index), members)

    if rule == "cast":
        panel_agrees = _agreement_of_votes_cast(panel_counts, min_votes, min_share)
    else:
        panel_agrees = _agreement_of_panel(panel_counts, len(members), min_votes, min_share)

    has_winner = _has_single_winner(all_counts)
    if not has_winner.all():
        warn(
            f"No single label has the most votes in row {listing(index[~has_winner])}, so clust "
            "has a missing value there. Drop those rows or add a rater."
        )

    zm = pd.Series(votes.classes[panel_counts.argmax(axis=1)], index=index, name="zm")
    clust = pd.Series(votes.classes[all_counts.argmax(axis=1)], index=index, name="clust")
    return Consensus(zm=zm.where(panel_agrees), clust=clust.where(has_winner))


def _count_votes(
    votes: Votes, row_positions: Array, n: int, members: pd.Index
) -> tuple[Array, Array]:
    """Count each row's votes for each class, among all raters and among the panel's `members`.

    `row_positions` says to which of the n rows each line of ``votes.table`` belongs. Both results
    have shape (n, g).
    """
    long_table = votes.table
    g = len(votes.classes)
    class_positions = pd.Index(votes.classes.tolist()).get_indexer(long_table.vote)
    cells = (row_positions, class_positions)

    all_counts = np.zeros((n, g))
    np.add.at(all_counts, cells, long_table["count"])

    is_member = long_table.rater.isin(members)
    panel_counts = np.zeros((n, g))
    np.add.at(panel_counts, cells, long_table["count"] * is_member)
    return all_counts, panel_counts


def _has_single_winner(counts: Array) -> Array:
    """Say for each row of `counts` (n, g) whether exactly one class has the most votes."""
    top_count = counts.max(axis=1, keepdims=True)
    is_winner = np.isclose(counts, top_count) & (top_count > 0)
    return is_winner.sum(axis=1) == 1


def _agreement_of_votes_cast(counts: Array, min_votes: int | None, min_share: float) -> Array:
    """Say which rows of the panel's `counts` (n, g) get a label under ``rule="cast"``.

    A row needs at least `min_votes` votes, and the proportion `min_share` of them for one class.
    """
    min_proportion = number("min_share", min_share, 0.5, 1, "(]")
    if min_votes is None:
        min_votes = 1
    min_votes = whole_number("min_votes", min_votes)

    n_cast = counts.sum(axis=1)
    has_majority = counts.max(axis=1) + _COUNT_TOLERANCE >= min_proportion * n_cast
    has_enough_votes = n_cast + _COUNT_TOLERANCE >= min_votes
    return has_majority & has_enough_votes


def _agreement_of_panel(
    counts: Array, panel_size: int, min_votes: int | None, min_share: float
) -> Array:
    """Say which rows of the panel's `counts` (n, g) get a label under ``rule="panel"``.

    A row needs at least `min_votes` votes for one class.
    """
    n_cast = counts.sum(axis=1)
    # A table of counts has one pooled rater, who may have cast many votes on a row.
    has_pooled_votes = n_cast.max() > panel_size + _COUNT_TOLERANCE
    if min_share != 1 or has_pooled_votes:
        raise ValueError("To use min_share, or a table of counts of votes, pass rule='cast'.")

    if min_votes is None:
        min_votes = panel_size
    min_votes = whole_number("min_votes", min_votes, 1, panel_size, "the size of the panel")
    if 2 * min_votes <= panel_size:
        raise ValueError(
            f"min_votes is {min_votes} in a panel of {panel_size}, so two labels could both get "
            f"enough votes. Use at least {panel_size // 2 + 1}."
        )

    has_too_few_votes = n_cast + _COUNT_TOLERANCE < min_votes
    if has_too_few_votes.mean() > 0.5:
        warn(
            f"The panel is incomplete: {has_too_few_votes.sum()} of {len(n_cast)} rows have fewer "
            f"than the {min_votes} votes that a label needs. Pass rule='cast' to count only the "
            "votes that were cast."
        )
    return counts.max(axis=1) + _COUNT_TOLERANCE >= min_votes
