"""Labels from the votes of several raters."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import choice, listing, number, whole
from gmmsslm._inputs.votes import Votes, as_votes, vote_table
from gmmsslm._record import Record
from gmmsslm._warnings import warn


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Record):
    """The result of `consensus_labels`.

    Attributes
    ----------
    zm : pandas.Series
        The panel's label where it agrees, and missing elsewhere.
    clust : pandas.Series
        The label with most votes among all raters.
    """

    zm: pd.Series
    clust: pd.Series

    def __repr__(self) -> str:
        return f"Consensus: {len(self.zm)} rows, {self.zm.count()} labelled"


def consensus_labels(
    votes: Any,
    panel: Iterable[Hashable] | None = None,
    *,
    min_votes: int | None = None,
    rule: str = "panel",
    min_share: float = 1.0,
    na_values: Any = None,
) -> Consensus:
    """Turn a table of votes into a majority truth and labels where they agree.

    Parameters
    ----------
    votes : pandas.DataFrame
        A row per item and a column per rater. An empty cell is an abstention. Or the result
        of `as_votes`.
    panel : iterable, optional
        The raters whose agreement gives a row its label. By default, all.
    min_votes : int, optional
        How many of the panel must give the same label; more than half. By default all must,
        so that one abstention leaves a row unlabelled. Under ``rule="cast"`` it is the fewest votes
        that a labelled row may have, by default 1.
    rule : {"panel", "cast"}
        "cast" counts only the votes that were cast, as suits a panel of which few saw each row.
    min_share : float
        Under ``rule="cast"``, the share of them that must agree; more than half.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Consensus
        `zm` and `clust`, on the index of `votes`. They differ where the panel is outvoted.
        A row with a tie or no votes has no `clust`, and raises a `DataWarning`.

    Examples
    --------
    >>> import pandas as pd
    >>> votes = pd.DataFrame({"a": ["x", "x", "y"], "b": ["x", "y", "y"], "c": ["x", "y", None]})
    >>> labels = consensus_labels(votes)
    >>> labels.clust.to_list(), labels.zm.to_list()
    (['x', 'y', 'y'], ['x', nan, nan])
    >>> consensus_labels(votes, panel=["a", "b"]).zm.to_list()
    ['x', nan, 'y']
    """
    choice("rule", rule, ("panel", "cast"))
    if isinstance(votes, Votes):
        index = pd.Index(votes.table.row.unique(), tupleize_cols=False)
        raters = pd.DataFrame(columns=votes.raters)
    else:
        raters = vote_table(votes)
        index, votes = raters.index, as_votes(raters.reset_index(drop=True), na_values=na_values)
    seats = raters.columns[
        panel_positions(raters, raters.columns if panel is None else panel, "panel")
    ]
    lines, classes = votes.table, votes.classes
    at = lines.row.to_numpy() if len(raters) else index.get_indexer(lines.row)
    places = at, pd.Index(classes.tolist()).get_indexer(lines.vote)
    everyone, panellists = np.zeros((2, len(index), len(classes)))
    np.add.at(everyone, places, lines["count"])
    np.add.at(panellists, places, lines["count"] * lines.rater.isin(seats))
    agreed = _agreed(panellists, len(seats), min_votes, rule, min_share)
    most = everyone.max(axis=1, keepdims=True)
    decided = (np.isclose(everyone, most) & (most > 0)).sum(axis=1) == 1
    if not decided.all():
        warn(
            f"No label has most votes in row {listing(index[~decided])}, so clust has a "
            "missing value there. Drop those rows or add a rater."
        )
    zm = pd.Series(classes[panellists.argmax(axis=1)], index=index, name="zm")
    clust = pd.Series(classes[everyone.argmax(axis=1)], index=index, name="clust")
    return Consensus(zm.where(agreed), clust.where(decided))


def _agreed(
    tallies: np.ndarray, seats: int, min_votes: Any, rule: str, min_share: Any
) -> np.ndarray:
    most, cast = tallies.max(axis=1) + 1e-9, tallies.sum(axis=1)
    if rule == "cast":
        share = number("min_share", min_share, 0.5, 1, "(]")
        least = whole("min_votes", 1 if min_votes is None else min_votes)
        return (most >= share * cast) & (cast + 1e-9 >= least)
    if min_share != 1 or cast.max() > seats + 1e-9:
        raise ValueError("min_share, and counts of votes, need rule='cast'.")
    min_votes = seats if min_votes is None else min_votes
    _check_majority(min_votes, seats)
    if (too_few := cast + 1e-9 < min_votes).mean() > 0.5:
        warn(
            f"The panel is incomplete: {too_few.sum()} of {len(cast)} rows have fewer than the "
            f"{min_votes} votes that a label needs. rule='cast' counts only the votes cast."
        )
    return most >= min_votes


def panel_positions(votes: pd.DataFrame, panel: Iterable[Hashable], name: str) -> np.ndarray:
    """The column positions of the raters in the argument called `name`."""
    if isinstance(panel, str) or not isinstance(panel, Iterable):
        raise ValueError(f"{name} must be a list of raters, not {panel!r}.")
    raters = list(panel)
    unknown = [rater for rater in raters if rater not in votes.columns]
    if unknown:
        raise ValueError(
            f"{name} names {listing(unknown)}, but the raters are {listing(votes.columns, 50)}."
        )
    if not raters or len(set(raters)) < len(raters):
        raise ValueError(f"{name} must name at least one rater, and each once; it is {raters}.")
    return votes.columns.get_indexer(raters)


def _check_majority(min_votes: int, seats: int) -> None:
    whole("min_votes", min_votes, 1, seats, "the size of the panel")
    if 2 * min_votes <= seats:
        raise ValueError(
            f"min_votes is {min_votes} of {seats}, which two labels could both reach. "
            f"Use at least {seats // 2 + 1}."
        )
