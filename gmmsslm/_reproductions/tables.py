"""Tables 5 and 6 of Lyu (2023), beside our own figures."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

import pandas as pd

from gmmsslm._assessment.cross_validation import cross_validate
from gmmsslm._inputs.arguments import choice, whole
from gmmsslm._record import Record, as_html
from gmmsslm._types import Seed
from gmmsslm._warnings import collecting, warn
from gmmsslm.datasets import Dataset, load_interneuron, load_skin_lesion, pca, sparse_lda
from gmmsslm.datasets._files import PathLike

_TABLE_5 = {"com": 0.2466, "ign": 0.3406, "full": 0.2629}
_TABLE_6 = {"com": 0.1998, "ign": 0.2005, "full": 0.1969}
_LEGEND = (
    "com sees every true class; ign ignores why labels are missing; full models it; labelled uses "
    "the labelled rows alone; majority answers the commonest class. minus_full is a paired "
    "difference. Standard errors (se) cover which rows were scored, not a new training sample."
)


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Record):
    """A ``table`` of errors, the ``data`` that it is from, and ``notes`` on how to read it."""

    data: str
    table: pd.DataFrame
    notes: list[str]

    def _tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def _notes(self) -> list[str]:
        return self.notes

    def __repr__(self) -> str:
        table = self.table.rename_axis(None).to_string(float_format="{:.4f}".format, na_rep="")
        above, *below = (fill(x, 80, break_on_hyphens=False) for x in [self.data, *self.notes])
        return "\n\n".join([above, table, *below])

    def _repr_html_(self) -> str:
        return as_html([self.data], self.table, self.notes)


def table5(
    path: PathLike | None = None,
    *,
    protocol: str = "paper",
    repeats: int = 10,
    rng: Seed = 0,
    download: bool = False,
) -> Reproduction:
    """Table 5 of Lyu (2023): errors on the interneurons, beside ours.

    The paper's images are used if the folder has them. Otherwise the features are measured from
    reconstructions of a third of the neurons, and the errors are not comparable with the paper's.

    Parameters
    ----------
    path, download
        As in `datasets.load_interneuron`. The download is 19 MB.
    protocol : {"paper", "honest"}
        Whether the images' principal components are found once, or within each fold.
    repeats, rng
        As in `table6`.

    Returns
    -------
    result
        As from `table6`.

    See Also
    --------
    table6, datasets.load_interneuron

    Examples
    --------
    >>> gm.table5("an/empty/folder")
    Traceback (most recent call last):
    FileNotFoundError: These files are not in ... Pass download=True ...
    """
    is_honest = _read_options(protocol, repeats)
    with collecting() as notices:
        neurons = load_interneuron(path, n_components=None, download=download)
    for notice in notices:
        if not notice[0].startswith("Found "):  # the printout says how many neurons there are
            warn(*notice)
    dat, reduce = neurons.dat, None
    if "log_width" in dat:
        features = "two measurements of the axon's spread"
        note = (
            "NOT COMPARABLE: the paper has images of 304 neurons, and these are other features of "
            "a subset that is not random. They were chosen on these neurons, so our errors are "
            "optimistic. Nothing is selected within them, so both protocols give the same table."
        )
    else:
        features = "three principal components of 32×32 grey pixels"
        features += ", found within each fold" if is_honest else ""
        note = "Comparable in size, not in digits: the paper states no folds or pixel preparation."
        if len(dat) != 304:
            note = "NOT COMPARABLE: the paper has 304 neurons."
        if is_honest:
            reduce = lambda rows, labels: pca(rows, 3)  # noqa: E731
        else:
            dat = pca(dat, 3).transform(dat)
    panel = (
        "A neuron is labelled if annotators 13 to 17 are unanimous. The paper does not name its "
        "five; these were chosen because they give its counts, and other panels give other errors."
    )
    title = f"Table 5 of Lyu (2023), interneurons. Our features are {features}"
    return _compare(title, _TABLE_5, neurons, dat, [note, panel], repeats, rng=rng, reduce=reduce)


def table6(
    path: PathLike | None = None,
    *,
    protocol: str = "paper",
    repeats: int = 10,
    rng: Seed = 0,
    download: bool = False,
) -> Reproduction:
    """Table 6 of Lyu (2023): errors on the skin lesions, beside ours.

    Parameters
    ----------
    path, download
        As in `datasets.load_skin_lesion`. The download is 2.8 GB, for non-commercial use only.
    protocol : {"paper", "honest"}
        The paper selects four pixels with every row's true class, and then deals images to folds.
        "honest" selects from each fold's labelled training rows, and keeps each lesion in one fold.
    repeats : int
        How many times five-fold cross-validation is repeated.
    rng : seed or Generator
        Draws the folds.

    Returns
    -------
    result
        It prints the ``data`` used, the ``table``, and ``notes`` on what is comparable. The table
        has a row for each method of `cross_validate`: the ``paper``'s error, ``ours`` and its
        ``se``, the paired difference ``minus_full`` and its ``minus_se``, and the numbers of
        ``failed`` and ``unconverged`` fits. `tidy` and `to_latex` take the result.

    See Also
    --------
    table5, datasets.load_skin_lesion

    Examples
    --------
    >>> gm.table6("an/empty/folder", protocol="honest")
    Traceback (most recent call last):
    FileNotFoundError: These files are not in ... Pass download=True ...
    """
    is_honest = _read_options(protocol, repeats)
    skin = load_skin_lesion(path, n_features=None if is_honest else 4, download=download)
    options: dict[str, Any] = {"rng": rng}
    if is_honest:
        options |= {"groups": skin.groups, "reduce": lambda rows, zm: sparse_lda(rows, zm, 4)}
        note = (
            "NOT COMPARABLE: our pixels are selected from each fold's labelled training rows, and "
            "a lesion's images share a fold. The paper's protocol does neither, which flatters it."
        )
    else:
        note = (
            "Comparable in size, not in digits: the paper states no folds or pixel preparation, "
            "and its images are 600×450. Both columns are optimistic: held-out classes help to "
            "select the pixels, and a lesion's images fall on both sides of a split. "
            'protocol="honest" avoids both.'
        )
        if len(skin.dat) != 1356:
            note = "NOT COMPARABLE: the paper has 1356 images."
    title = "Table 6 of Lyu (2023), skin lesions. Our features are four of 32×32×3 pixels"
    return _compare(title, _TABLE_6, skin, skin.dat, [note], repeats, **options)


def _read_options(protocol: str, repeats: int) -> bool:
    """Whether the protocol is the honest one. A mistake should show before a long download."""
    whole("repeats", repeats)
    return choice("protocol", protocol, ("paper", "honest")) == "honest"


def _compare(
    title: str,
    published: dict[str, float],
    data: Dataset,
    dat: pd.DataFrame,
    notes: list[str],
    repeats: int,
    **options: Any,
) -> Reproduction:
    ours = cross_validate(dat, data.zm, data.clust, repeats=repeats, against="full", **options)
    columns = ["error", "error_se", "minus_full", "minus_full_se", "failed", "unconverged"]
    table = ours[columns].rename(
        columns={"error": "ours", "error_se": "se", "minus_full_se": "minus_se"}
    )
    table.insert(0, "paper", pd.Series(published))
    errors = table.ours[list(published)]
    if errors.min() >= table.ours["majority"]:
        notes = [*notes, "None of our com, ign and full beats answering the commonest class."]
    described = (
        f"{title}, from {data.source}: {len(dat)} rows, {data.zm.count()} labelled. Errors are "
        f"from five-fold cross-validation, with repeats={repeats}."
    )
    return Reproduction(described, table, [*notes, _LEGEND])
