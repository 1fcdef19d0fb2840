"""Cortical interneurons, labelled by the votes of 42 neuroscientists."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from gmmsslm._inputs.arguments import choice, listing, whole
from gmmsslm.datasets._consensus import consensus_labels, panel_positions
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._files import File, PathLike, data_folder, find_file
from gmmsslm.datasets._neuron_images import SOURCE, neuron_names, neuron_pixels
from gmmsslm.datasets._pca import pca
from gmmsslm.datasets._reconstructions import reconstructed

_COMPLETE_ANNOTATORS = 42
_NOT_APPLICABLE = "None"
_NO_VOTE = ("", "NA")


def load_interneuron(
    path: PathLike | None = None,
    *,
    images: PathLike | Mapping[int, PathLike] | None = None,
    features: pd.DataFrame | None = None,
    reconstructions: PathLike | None = None,
    measure: str = "drawing",
    n_components: int | None = 3,
    annotators: Iterable[int] = (13, 14, 15, 16, 17),
) -> Dataset:
    """Load 304 interneurons, of which the 173 that five annotators agree on are labelled.

    The votes are those of the neuroscientists in DeFelipe et al. (2013), as published by
    Mihaljević et al. (2019), doi:10.1038/s41597-019-0246-8.

    Parameters
    ----------
    path : path, optional
        The folder with ``annotations.csv``, ``metadata.csv`` and the images, loose or in zip
        archives, at any depth. By default ``interneuron`` in ``GMMSSLM_DATA``, else in the user's
        cache. An image is known by its neuron's number, ``neuromorpho.name`` or
        ``scanned.paper.id``.
    images : path or mapping, optional
        Another folder to search, or the files of some or all neurons by number, absolute or
        relative to `path`. Neurons that a mapping leaves out are searched for. Neurons without an
        image are left out, with a warning that counts them.
    features : pandas.DataFrame, optional
        Features indexed by neuron number, used as given in place of the images. Only the neurons
        that it covers are kept.
    reconstructions : path, optional
        A folder or zip archive of SWC files from NeuroMorpho.Org, in place of the images. Neurons
        without one are left out in the same way. These are not the pictures that the annotators
        saw.
    measure : {"drawing", "spread"}
        What to make of a reconstruction. "drawing" shows its x–y plane in a frame of 1.2 mm around
        the soma, and treats that as an image. "spread" gives the axon's ``log_width`` and
        ``log_x_sd``: its horizontal extent and standard deviation.
    n_components : int or None
        How many principal components of the 32×32 grey pixels to keep. None gives the pixels,
        from 0 to 1, in columns such as ``r03_c17_grey``.
    annotators : iterable of int
        A neuron is labelled if these are unanimous. The paper does not name its five; the default
        is one of many panels that give its counts.

    Returns
    -------
    Dataset
        Indexed by neuron, with classes intracolumnar and transcolumnar. `clust` is the majority of
        all 42 annotators, whose own answers are in `votes`.

    Raises
    ------
    FileNotFoundError
        If a table is absent, or no image at all is found.
    ValueError
        If a neuron has several different images.

    Examples
    --------
    >>> try:
    ...     neurons = load_interneuron("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    There is no annotations.csv in ... Download it from https://figshare.com/...
    """
    if sum(source is not None for source in (images, features, reconstructions)) > 1:
        raise ValueError(
            "features and reconstructions take the place of images. Give only one of them."
        )
    if choice("measure", measure, ("drawing", "spread")) == "spread" and reconstructions is None:
        raise ValueError("measure='spread' needs reconstructions.")
    if n_components is not None:
        whole("n_components", n_components)
    folder = data_folder(path, "interneuron")
    all_votes = _read_votes(folder)
    votes = _applicable(all_votes)
    panel = votes.columns[panel_positions(votes, annotators, "annotators")]
    labels = consensus_labels(votes, panel)
    if features is not None:
        dat = _covered(features, all_votes.index, votes.index)
    elif reconstructions is not None:
        if not isinstance(reconstructions, str | os.PathLike):
            raise ValueError("reconstructions must be the path of one folder or zip archive.")
        names = neuron_names(_table_file(folder, "metadata.csv"))
        dat = reconstructed(Path(reconstructions).expanduser(), votes.index, names, measure)
    else:
        dat = _read_pixels(folder, images, all_votes.index, votes.index)
    if features is None and measure == "drawing" and n_components is not None:
        dat = pca(dat, n_components).transform(dat)
    return Dataset(
        dat, labels.zm.loc[dat.index], labels.clust.loc[dat.index], votes=votes.loc[dat.index]
    )


def load_interneuron_votes(path: PathLike | None = None) -> pd.DataFrame:
    """Load the votes behind `load_interneuron`, to try other panels with `consensus_labels`.

    Parameters
    ----------
    path : path, optional
        The folder with ``annotations.csv``, with the default of `load_interneuron`.

    Returns
    -------
    pandas.DataFrame
        A column for each of the 42 annotators who rated every neuron, and a row for each of the
        304 neurons that more than half of them could classify. A vote is intracolumnar,
        transcolumnar, or a gap for "not applicable".

    Examples
    --------
    >>> try:
    ...     labels = consensus_labels(load_interneuron_votes("an/empty/folder"), [1, 2, 3, 4, 5])
    ... except FileNotFoundError as error:
    ...     print(error)
    There is no annotations.csv in ...
    """
    return _applicable(_read_votes(data_folder(path, "interneuron")))


def _table_file(folder: Path, name: str) -> File:
    file = find_file(folder, [name])
    if file is None:
        raise FileNotFoundError(
            f"There is no {name} in {folder}. Download it from {SOURCE} into that folder."
        )
    return file


def _read_votes(folder: Path) -> pd.DataFrame:
    """Every neuron's votes by the annotators who rated them all."""
    table = read_table(_table_file(folder, "annotations.csv"), ["annotator", "neuron", "F2"])
    rows = pd.DataFrame({name: table.integers(name) for name in ("annotator", "neuron")})
    table.refuse_repeats(rows)
    rows["F2"] = table.choices("F2", ["intracolumnar", "transcolumnar", _NOT_APPLICABLE, *_NO_VOTE])
    # Later numbers are of annotators who gave up part way.
    rows = rows[rows["annotator"] <= _COMPLETE_ANNOTATORS]
    votes = rows.pivot(index="neuron", columns="annotator", values="F2")
    complete = votes.mask(votes.isin(_NO_VOTE)).dropna(axis="columns")
    # A deliberate subset of neurons or of annotators has no holes.
    if complete.shape[1] < max(votes.shape[1], 1):
        raise ValueError(
            f"In {table.path}, {complete.shape[1]} annotators rated all {len(votes)} neurons, not "
            f"{votes.shape[1]}. Lines may be lost, or the text {_NOT_APPLICABLE!r} in column "
            "'F2' may have been saved as a gap. Get the file again."
        )
    return complete.mask(complete == _NOT_APPLICABLE)


def _applicable(votes: pd.DataFrame) -> pd.DataFrame:
    return votes[2 * votes.count(axis="columns") > votes.shape[1]]


def _covered(features: pd.DataFrame, known: pd.Index, kept: pd.Index) -> pd.DataFrame:
    """The rows of `features` that are among the `kept` neurons, in their order."""
    if not isinstance(features, pd.DataFrame) or "neuron" in features.columns:
        raise ValueError(
            "features must be a DataFrame indexed by neuron number, such as "
            'table.set_index("neuron").'
        )
    _check_neurons(features.index, known, "The index of features")
    covered = kept[kept.isin(features.index)]
    if covered.empty:
        raise ValueError(f"features covers none of the {len(kept)} neurons that have a class.")
    return features.loc[covered].set_axis(covered)


def _read_pixels(
    folder: Path, images: PathLike | Mapping[int, PathLike] | None, known: pd.Index, kept: pd.Index
) -> pd.DataFrame:
    names = neuron_names(_table_file(folder, "metadata.csv"))
    if isinstance(images, Mapping | pd.Series):
        chosen = dict(images.items())
        _check_neurons(pd.Index(list(chosen)), known, "images")
        return neuron_pixels(folder, kept, names, chosen)
    return neuron_pixels(data_folder(images or folder, "interneuron"), kept, names, {})


def _check_neurons(given: pd.Index, known: pd.Index, name: str) -> None:
    unknown = given[~given.isin(known)]
    if len(unknown):
        raise ValueError(
            f"{name} holds {listing(unknown)}. "
            f"Use the neurons' numbers, {known.min()} to {known.max()}."
        )
    if given.has_duplicates:
        raise ValueError(f"{name} repeats {listing(given[given.duplicated()])}. Keep each once.")
