"""Tables 5 and 6 of Lyu (2023), recomputed by cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from textwrap import fill
from typing import Literal

import pandas as pd

from gmmsslm._assessment.cross_validation import cross_validate
from gmmsslm._inputs.arguments import choice, whole_number
from gmmsslm._record import Record, as_html
from gmmsslm._types import FilePath, Seed
from gmmsslm._warnings import collecting, warn
from gmmsslm.datasets import Dataset, load_interneuron, load_skin_lesion, pca, sparse_lda
from gmmsslm.datasets._neuron_matching import NeuronsLeftOutWarning

# The paper's error rates, and the numbers of rows and features that they are based on.
_TABLE_5 = {"com": 0.2466, "ign": 0.3406, "full": 0.2629}
_N_NEURONS = 304
_N_COMPONENTS = 3
_TABLE_6 = {"com": 0.1998, "ign": 0.2005, "full": 0.1969}
_N_IMAGES = 1356
_N_PIXELS = 4

_PANEL_NOTE = (
    "A neuron is labelled if annotators 13 to 17 are unanimous. The paper does not name its five "
    "annotators. These were chosen because they give its counts, and other panels give other error "
    "rates."
)
_LEGEND = (
    "com sees every true class, ign ignores why labels are missing, and full models why. labelled "
    "uses only the labelled rows, and majority always predicts the most common class. minus_full "
    "is the paired difference from full. The standard errors (se) allow for which rows were "
    "scored, but not for a new training sample."
)


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Record):
    """The result of `table5` or `table6`.

    The printout, `tidy` and `to_latex` show the paper's error rates only if ours can be compared
    with them.

    Attributes
    ----------
    data : str
        A description of the data that were used.
    table : pandas.DataFrame
        A row for each method of `cross_validate`. It has the ``paper``'s error rate, ``ours`` and
        its ``se``, the paired difference ``minus_full`` and its ``minus_se``, and the numbers of
        ``failed`` and ``unconverged`` fits.
    notes : list of str
        How to read the table. The first note says whether it is comparable with the paper's.
    """

    data: str
    table: pd.DataFrame
    notes: list[str]
    _is_comparable: bool = True

    def _shown_table(self) -> pd.DataFrame:
        """Return the table, without the paper's error rates if ours are not comparable."""
        return self.table if self._is_comparable else self.table.drop(columns="paper")

    def _tidy(self) -> pd.DataFrame:
        """Return the table that is shown, with the methods as a column."""
        return self._shown_table().reset_index()

    def _notes(self) -> list[str]:
        """Return the notes, which must accompany the table."""
        return self.notes

    def _report(self) -> tuple[list[str], pd.DataFrame, list[str]]:
        """Return the paragraphs above the table, the table to print, and the paragraphs below."""
        if self._is_comparable:
            return [self.data], self.table, self.notes
        reason, *other_notes = self.notes
        omission = "The paper's error rates are therefore not shown. They are in .table['paper']."
        return [self.data, f"{reason} {omission}"], self._shown_table(), other_notes

    def __repr__(self) -> str:
        """Show the description of the data, the table and the notes."""
        above, table, below = self._report()
        text = table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="")
        return "\n\n".join([*map(_wrapped, above), text, *map(_wrapped, below)])

    def _repr_html_(self) -> str:
        """Show the same in a notebook."""
        return as_html(*self._report())


def _wrapped(paragraph: str) -> str:
    """Wrap a paragraph to 80 columns, without breaking a path at its hyphens."""
    return fill(paragraph, 80, break_on_hyphens=False)


def table5(
    path: FilePath | None = None,
    *,
    protocol: Literal["paper", "honest"] = "paper",
    repeats: int = 10,
    rng: Seed = 0,
    download: bool = False,
) -> Reproduction:
    """Recompute Table 5 of Lyu (2023), the error rates on the interneurons.

    The paper's images are used if the folder has them. Otherwise the features are measured on
    reconstructions of a third of the neurons. The error rates are then not comparable with the
    paper's, and the printout leaves the paper's out.

    Parameters
    ----------
    path : str or path, optional
        The folder of the data, with the same default as in `datasets.load_interneuron`.
    protocol : {"paper", "honest"}, default "paper"
        Whether the principal components of the images are found once from all rows, or from the
        training rows of each fold.
    repeats : int, default 10
        How many times five-fold cross-validation is repeated.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random folds.
    download : bool, default False
        Whether to download missing files (19 MB).

    Returns
    -------
    Reproduction
        The ``data``, ``table`` and ``notes``, as from `table6`.

    See Also
    --------
    table6 : The error rates on the skin lesions.
    datasets.load_interneuron : Load these data.

    Examples
    --------
    If the files are missing, the error says how to get them:

    >>> gm.table5("an/empty/folder")
    Traceback (most recent call last):
    FileNotFoundError: These files are not in ... Pass download=True ...
    """
    _check_options(protocol, repeats)
    neurons = _load_neurons(path, download)
    dat = neurons.dat
    has_images = "log_width" not in dat
    is_comparable = has_images and len(dat) == _N_NEURONS

    reduce = None
    if not has_images:
        features = "two measurements of the axon's spread"
    elif protocol == "honest":
        features = "three principal components of 32×32 grey pixels, found within each fold"
        reduce = _principal_components
    else:
        features = "three principal components of 32×32 grey pixels"
        dat = pca(dat, _N_COMPONENTS).transform(dat)

    if is_comparable:
        note = (
            "The error rates are comparable in size, but not digit for digit, because the paper "
            "does not state its folds or how it prepared the pixels."
        )
    elif has_images:
        note = f"NOT COMPARABLE: the paper has {_N_NEURONS} neurons."
    else:
        note = (
            f"NOT COMPARABLE: the paper has images of {_N_NEURONS} neurons, and these are other "
            "features of a subset that is not random. The features were chosen on these neurons, "
            "so our error rates are optimistic. No further features are selected, so both "
            "protocols give the same table."
        )

    table = _error_table(dat, neurons, _TABLE_5, repeats=repeats, rng=rng, reduce=reduce)
    title = f"Table 5 of Lyu (2023), interneurons. Our features are {features}"
    return Reproduction(
        data=_describe_data(title, neurons, repeats),
        table=table,
        notes=[note, _PANEL_NOTE, *_notes_on(table)],
        _is_comparable=is_comparable,
    )


def table6(
    path: FilePath | None = None,
    *,
    protocol: Literal["paper", "honest"] = "paper",
    repeats: int = 10,
    rng: Seed = 0,
    download: bool = False,
) -> Reproduction:
    """Recompute Table 6 of Lyu (2023), the error rates on the skin lesions.

    Parameters
    ----------
    path : str or path, optional
        The folder of the data, with the same default as in `datasets.load_skin_lesion`.
    protocol : {"paper", "honest"}, default "paper"
        The paper selects four pixels with the true class of every row, and then assigns images to
        folds. "honest" selects the pixels from the labelled training rows of each fold, and keeps
        all images of a lesion in one fold.
    repeats : int, default 10
        How many times five-fold cross-validation is repeated.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random folds.
    download : bool, default False
        Whether to download missing files (2.8 GB, for non-commercial use only).

    Returns
    -------
    Reproduction
        It has a description of the ``data``, the ``table``, and ``notes`` on what is comparable.
        The table has a row for each method of `cross_validate`: the ``paper``'s error rate,
        ``ours`` and its ``se``, the paired difference ``minus_full`` and its ``minus_se``, and the
        numbers of ``failed`` and ``unconverged`` fits. The printout, `tidy` and `to_latex` leave
        out the paper's error rates if they are not comparable.

    See Also
    --------
    table5 : The error rates on the interneurons.
    datasets.load_skin_lesion : Load these data.

    Examples
    --------
    If the files are missing, the error says how to get them:

    >>> gm.table6("an/empty/folder", protocol="honest")
    Traceback (most recent call last):
    FileNotFoundError: These files are not in ... Pass download=True ...
    """
    _check_options(protocol, repeats)
    if protocol == "honest":
        skin = load_skin_lesion(path, n_features=None, download=download)
        reduce = _selected_pixels
        groups = skin.groups
    else:
        skin = load_skin_lesion(path, n_features=_N_PIXELS, download=download)
        reduce = None
        groups = None

    is_comparable = protocol == "paper" and len(skin.dat) == _N_IMAGES
    if is_comparable:
        note = (
            "The error rates are comparable in size, but not digit for digit. The paper does not "
            "state its folds or how it prepared the pixels, and its images are 600×450. Both "
            "columns are optimistic, because the held-out classes help to select the pixels, and "
            'images of one lesion fall in different folds. protocol="honest" avoids both problems.'
        )
    elif protocol == "paper":
        note = f"NOT COMPARABLE: the paper has {_N_IMAGES} images."
    else:
        note = (
            "NOT COMPARABLE: our pixels are selected from the labelled training rows of each fold, "
            "and the images of a lesion share a fold. The paper's protocol does neither, so its "
            "error rates are optimistic."
        )

    table = _error_table(
        skin.dat, skin, _TABLE_6, repeats=repeats, rng=rng, reduce=reduce, groups=groups
    )
    title = "Table 6 of Lyu (2023), skin lesions. Our features are four of 32×32×3 pixels"
    return Reproduction(
        data=_describe_data(title, skin, repeats),
        table=table,
        notes=[note, *_notes_on(table)],
        _is_comparable=is_comparable,
    )


def _check_options(protocol: str, repeats: int) -> None:
    """Check these arguments first, so that a mistake shows before a long download."""
    whole_number("repeats", repeats)
    choice("protocol", protocol, ("paper", "honest"))


def _load_neurons(path: FilePath | None, download: bool) -> Dataset:
    """Load the interneurons. The printout counts them, so no warning says that some are absent."""
    with collecting() as notices:
        neurons = load_interneuron(path, n_components=None, download=download)
    for message, category in notices:
        if category is not NeuronsLeftOutWarning:
            warn(message, category)
    return neurons


def _principal_components(dat: pd.DataFrame, zm: pd.Series) -> object:
    """Find the principal components of a fold's training rows. The labels are not needed."""
    return pca(dat, _N_COMPONENTS)


def _selected_pixels(dat: pd.DataFrame, zm: pd.Series) -> object:
    """Select pixels from the labelled training rows of a fold."""
    return sparse_lda(dat, zm, _N_PIXELS)


def _error_table(
    dat: pd.DataFrame,
    dataset: Dataset,
    published: dict[str, float],
    *,
    repeats: int,
    rng: Seed,
    reduce: Callable[[pd.DataFrame, pd.Series], object] | None,
    groups: pd.Series | None = None,
) -> pd.DataFrame:
    """Cross-validate the methods on the features ``dat``, and add the published error rates."""
    results = cross_validate(
        dat,
        dataset.zm,
        dataset.clust,
        repeats=repeats,
        against="full",
        rng=rng,
        reduce=reduce,
        groups=groups,
    )
    columns = ["error", "error_se", "minus_full", "minus_full_se", "failed", "unconverged"]
    short_names = {"error": "ours", "error_se": "se", "minus_full_se": "minus_se"}
    table = results[columns].rename(columns=short_names)
    table.insert(0, "paper", pd.Series(published))
    return table


def _describe_data(title: str, dataset: Dataset, repeats: int) -> str:
    """Complete the title with the source of the data, their size and the cross-validation."""
    return (
        f"{title}, from {dataset.source}. There are {len(dataset.dat)} rows, of which "
        f"{dataset.zm.count()} are labelled. The error rates are from five-fold cross-validation, "
        f"with repeats={repeats}."
    )


def _notes_on(table: pd.DataFrame) -> list[str]:
    """Return the legend, after a caution if none of the paper's three methods is useful."""
    errors = table["ours"]
    if errors[["com", "ign", "full"]].min() >= errors["majority"]:
        caution = "None of com, ign and full does better than predicting the most common class."
        return [caution, _LEGEND]
    return [_LEGEND]
