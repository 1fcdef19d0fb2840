"""The type that every loader returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._inputs.votes import Votes
from gmmsslm._record import Record


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Record):
    """Features and labels on one index. ``x["dat"]`` is the same as ``x.dat``.

    Attributes
    ----------
    dat : pandas.DataFrame
        The features.
    zm : pandas.Series
        The labels that a partly supervised fit may see, missing for unlabelled rows.
    clust : pandas.Series
        Every row's true label, in the same labels as `zm`.
    groups : pandas.Series or None
        Rows with the same value are not independent, and belong in the same fold.
    votes : pandas.DataFrame, Votes or None
        For ``votes=``: a column per rater, or counts from `as_votes` where raters are anonymous.
    covariates : pandas.DataFrame or None
        What else is known of each row. Its columns may explain which labels are missing.
    source : str
        For images and reconstructions, which were read.

    Notes
    -----
    ``**dataset`` gives the first four parts, so that ``cross_validate(**dataset)`` works.

    Examples
    --------
    >>> from gmmsslm.datasets import load_uci
    >>> wdbc = load_uci("wdbc")
    >>> wdbc
    Dataset: 569 rows, 30 features, 569 labelled
      labelled/all: benign 357/357, malignant 212/212
    >>> wdbc["dat"] is wdbc.dat
    True
    """

    dat: pd.DataFrame
    zm: pd.Series
    clust: pd.Series
    groups: pd.Series | None = None
    votes: pd.DataFrame | Votes | None = None
    covariates: pd.DataFrame | None = None
    source: str = ""

    def keys(self) -> list[str]:
        """The parts that `cross_validate` takes."""
        return ["dat", "zm", "clust", "groups"]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name] if name in vars(self) else super().__getitem__(name)

    def __post_init__(self) -> None:
        for name in ("zm", "clust", "groups", "votes", "covariates"):
            part = self[name]
            if isinstance(part, pd.Series | pd.DataFrame) and not part.index.equals(self.dat.index):
                raise ValueError(f"{name} is not on the index of dat. Use {name}.loc[dat.index].")

    def __repr__(self) -> str:
        rows, features = self.dat.shape
        labelled = self.zm.value_counts()
        classes = ", ".join(
            f"{label} {labelled.get(label, 0)}/{size}"
            for label, size in self.clust.value_counts().sort_index().items()
        )
        groups = "" if self.groups is None else f", {self.groups.nunique()} groups"
        return (
            f"Dataset: {rows} rows, {features} features, {self.zm.count()} labelled{groups}\n"
            f"  labelled/all: {classes}"
        )
