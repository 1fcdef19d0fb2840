"""Labels from the votes of several raters."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing, whole
from gmmsslm._inputs.features import from_other_library, require_unique
from gmmsslm._inputs.labels import read_labels
from gmmsslm._inputs.suspicions import warn_of_doubtful_classes
from gmmsslm._record import Record
from gmmsslm._warnings import warn


@dataclass(frozen=True, eq=False, repr=False)
class Consensus(Record):
    """The result of `consensus_labels`.

    Attributes
    ----------
    zm : pandas.Series
        The panel's label where it agrees, and a gap elsewhere.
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
    na_values: Any = None,
) -> Consensus:
    """Turn a table of votes into a majority truth and labels with gaps.

    Parameters
    ----------
    votes : pandas.DataFrame
        A row per item and a column per rater. A gap or blank text is an abstention.
    panel : iterable, optional
        The raters whose agreement gives a row its label. By default, all.
    min_votes : int, optional
        How many of the panel must give the same label; more than half. By default all must,
        so that one abstention leaves a row unlabelled.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Consensus
        `zm` and `clust`, on the index of `votes`. They differ where the panel is outvoted.
        A row with a tie or no votes has a gap in `clust`, and raises a `DataWarning`.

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
    votes = from_other_library(votes)
    if not isinstance(votes, pd.DataFrame):
        if np.ndim(votes) != 2:
            raise ValueError("votes must be a DataFrame or a two-dimensional array.")
        votes = pd.DataFrame(votes)
    require_unique(votes.columns, "votes")
    seats = panel_positions(votes, votes.columns if panel is None else panel, "panel")
    min_votes = len(seats) if min_votes is None else min_votes
    _check_majority(min_votes, len(seats))
    values = votes.to_numpy(dtype=object).ravel()
    codes, classes = labels = read_labels(values, "votes", na_values)
    warn_of_doubtful_classes(labels, values, "votes", na_values)
    if classes.empty:
        raise ValueError("votes holds no vote. Give a row per item and a column per rater.")
    ballots = codes.reshape(*votes.shape, 1) == np.arange(len(classes))
    everyone, panellists = ballots.sum(axis=1), ballots[:, seats].sum(axis=1)
    most = everyone.max(axis=1, keepdims=True)
    decided = ((everyone == most) & (most > 0)).sum(axis=1) == 1
    if not decided.all():
        warn(
            f"No label has most votes in row {listing(votes.index[~decided])}, so clust has a "
            "gap there. Drop those rows or add a rater."
        )
    zm = pd.Series(classes[panellists.argmax(axis=1)], index=votes.index, name="zm")
    clust = pd.Series(classes[everyone.argmax(axis=1)], index=votes.index, name="clust")
    return Consensus(zm.where(panellists.max(axis=1) >= min_votes), clust.where(decided))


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
