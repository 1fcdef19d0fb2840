"""`Dataset`, the result of the loaders and of `simulate`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._inputs.votes import Votes
from gmmsslm._record import Record, as_html, as_text

# A printed table with more rows than this shows only its first and last rows.
MAX_PRINTED_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Record):
    """The features and the class labels of a data set, all with the same index.

    As with an R list, ``dataset["dat"]`` is the same as ``dataset.dat``.

    Attributes
    ----------
    dat : pandas.DataFrame
        The features, with one row for each observation.
    zm : pandas.Series
        The observed labels, which a semi-supervised fit may use. The value is missing for an
        unlabelled row.
    clust : pandas.Series
        The true class of every row, with the same class names as `zm`. Each loader says what
        its reference standard is.
    groups : pandas.Series or None
        The group of each row, such as its patient. Rows of one group are not independent, and
        belong in the same fold of a cross-validation.
    votes : pandas.DataFrame, Votes or None
        The raters' votes, in a form that the argument ``votes=`` accepts. This is a table with
        one column for each rater or, if the raters are anonymous, counts from `as_votes`.
    covariates : pandas.DataFrame or None
        Other variables that are known for each row. They may explain which labels are missing.
    source : str
        A description of the images, reconstructions or table that the skin lesions' or the
        interneurons' features came from. It is empty for the other data sets.

    Notes
    -----
    ``**dataset`` unpacks `dat`, `zm`, `clust` and `groups`, so that
    ``cross_validate(**dataset)`` works.

    Examples
    --------
    >>> from gmmsslm.datasets import load_uci
    >>> wdbc = load_uci("wdbc")
    >>> wdbc
    Dataset with 569 rows (569 labelled) and 30 features.
    The table counts the rows by true class (clust) and by observed label (zm).
    <BLANKLINE>
               clust   zm
    benign       357  357
    malignant    212  212
    >>> wdbc["dat"] is wdbc.dat
    True

    The two columns of counts are equal, because no label is missing in this data set.
    """

    dat: pd.DataFrame
    zm: pd.Series
    clust: pd.Series
    groups: pd.Series | None = None
    votes: pd.DataFrame | Votes | None = None
    covariates: pd.DataFrame | None = None
    source: str = ""

    def __post_init__(self) -> None:
        """Check that every Series and DataFrame has the index of the features."""
        for name in ("zm", "clust", "groups", "votes", "covariates"):
            value = self[name]
            if not isinstance(value, pd.Series | pd.DataFrame):
                continue
            if not value.index.equals(self.dat.index):
                raise ValueError(f"{name} is not on the index of dat. Use {name}.loc[dat.index].")

    def keys(self) -> list[str]:
        """Return the names that ``**dataset`` unpacks, which `cross_validate` accepts."""
        return ["dat", "zm", "clust", "groups"]

    def __getitem__(self, name: str) -> Any:
        """Return any attribute by its name, including those that `keys` leaves out."""
        attributes = vars(self)
        if name in attributes:
            return attributes[name]
        return super().__getitem__(name)

    def __repr__(self) -> str:
        """Show the size of the data set and of each class."""
        counts = class_counts(self.clust, self.zm)
        return as_text(self._description(), counts.to_string(max_rows=MAX_PRINTED_ROWS), [])

    def _repr_html_(self) -> str:
        """Show the same summary in a notebook."""
        return as_html(self._description(), class_counts(self.clust, self.zm), [])

    def _description(self) -> list[str]:
        """Return the sentences that stand above the table of class counts."""
        n, p = self.dat.shape
        rows = count_of(n, "row")
        features = count_of(p, "feature")
        sentences = [f"Dataset with {rows} ({self.zm.count()} labelled) and {features}."]
        if self.groups is not None:
            groups = count_of(self.groups.nunique(), "group")
            sentences.append(f"The rows belong to {groups}.")
        sentences.append(
            "The table counts the rows by true class (clust) and by observed label (zm)."
        )
        return sentences


def class_counts(clust: pd.Series, zm: pd.Series) -> pd.DataFrame:
    """Count how often each class occurs in `clust` and in `zm`, with one row for each class."""
    class_sizes = clust.value_counts()
    with suppress(TypeError):  # Names that mix numbers and text cannot be sorted.
        class_sizes = class_sizes.sort_index()
    clust_counts = class_sizes.to_dict()
    zm_counts = zm.value_counts().to_dict()
    classes = list(clust_counts | zm_counts)
    columns = {
        "clust": [clust_counts.get(name, 0) for name in classes],
        "zm": [zm_counts.get(name, 0) for name in classes],
    }
    return pd.DataFrame(columns, index=pd.Index(classes, tupleize_cols=False))


def count_of(count: int, noun: str) -> str:
    """Write a count with its noun in the singular or the plural, as in "1 row" and "2 rows"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"
