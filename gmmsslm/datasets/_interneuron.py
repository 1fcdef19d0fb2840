"""Cortical interneurons, labelled by the votes of 42 neuroscientists."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from gmmsslm._inputs.arguments import choice, listing, whole
from gmmsslm.datasets import _neuron_files as public
from gmmsslm.datasets._consensus import consensus_labels, panel_members
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import Source, absent, fetch
from gmmsslm.datasets._files import File, PathLike, data_folder, find_file, walk
from gmmsslm.datasets._images import is_image
from gmmsslm.datasets._neuron_matching import SOURCE, neuron_names, neuron_pixels, read_metadata
from gmmsslm.datasets._pca import pca
from gmmsslm.datasets._reconstructions import is_swc, reconstructed

_COMPLETE_ANNOTATORS = 42
_NOT_APPLICABLE = "None"
_IMAGES_NOTE = f"The paper's images take precedence, but are to be had only by hand, from {SOURCE}"


def load_interneuron(
    path: PathLike | None = None,
    *,
    images: PathLike | Mapping[int, PathLike] | None = None,
    features: pd.DataFrame | None = None,
    reconstructions: PathLike | None = None,
    measure: str | None = None,
    n_components: int | None = 3,
    annotators: Iterable[int] = (13, 14, 15, 16, 17),
    download: bool = False,
) -> Dataset:
    """Load 304 interneurons, of which the 173 that five annotators agree on are labelled.

    The votes are those of the neuroscientists in DeFelipe et al. (2013), as published by
    Mihaljević et al. (2019), doi:10.1038/s41597-019-0246-8.

    Parameters
    ----------
    path : path, optional
        The folder with ``annotations.csv``, ``metadata.csv`` and the images or reconstructions,
        loose or in zip archives, at any depth. By default ``interneuron`` in ``GMMSSLM_DATA``, else
        in the user's cache. Reconstructions are read only if there is no image. A file is known by
        its neuron's number, ``neuromorpho.name`` or ``scanned.paper.id``.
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
    measure : {"drawing", "spread"}, optional
        What to make of a reconstruction. "drawing" shows its x–y plane in a frame of 1.2 mm around
        the soma, and treats that as an image. "spread" gives the axon's ``log_width`` and
        ``log_x_sd``: its horizontal extent and standard deviation. By default those given as
        `reconstructions` are drawn, and those found in `path` are measured.
    n_components : int or None
        How many principal components of the 32×32 grey pixels to keep. None gives the pixels,
        from 0 to 1, in columns such as ``r03_c17_grey``.
    annotators : iterable of int
        A neuron is labelled if these are unanimous. The paper does not name its five; the default
        is one of many panels that give its counts.
    download : bool
        Get absent files from public copies: the two tables and, without images, reconstructions of
        103 of the neurons (19 MB in all). The paper's images cannot be downloaded this way.

    Returns
    -------
    Dataset
        Indexed by neuron, with classes intracolumnar and transcolumnar. `clust` is the majority of
        all 42 annotators, whose own answers are in `votes`. `covariates` has the species, area and
        layer.

    Raises
    ------
    FileNotFoundError
        If files are absent; it lists them.
    ValueError
        If a neuron has several different images.

    Examples
    --------
    >>> try:
    ...     neurons = load_interneuron("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... annotations.csv ... metadata.csv ... reconstructions ...
    """
    if sum(source is not None for source in (images, features, reconstructions)) > 1:
        raise ValueError(
            "features and reconstructions take the place of images. Give only one of them."
        )
    if measure is not None:
        choice("measure", measure, ("drawing", "spread"))
    if measure == "spread" and (images is not None or features is not None):
        raise ValueError("measure='spread' is of reconstructions. Leave out images and features.")
    if not isinstance(reconstructions, str | os.PathLike | None):
        raise ValueError("reconstructions must be the path of one folder or zip archive.")
    if n_components is not None:
        whole("n_components", n_components)
    folder = data_folder(path, "interneuron")
    needed = [public.VOTES, public.METADATA] if features is None else [public.VOTES]
    is_chosen = any(source is not None for source in (images, features, reconstructions))
    if not is_chosen and (measure == "spread" or not _holds(folder, is_image)):
        reconstructions, measure = folder, measure or "spread"
        needed.append(public.RECONSTRUCTIONS)
    _provide(folder, needed, download)
    all_votes = _read_votes(folder)
    votes = _applicable(all_votes)
    panel = panel_members(votes.columns, annotators, "annotators")
    labels = consensus_labels(votes, panel)
    if features is not None:
        dat, source = _covered(features, all_votes.index, votes.index), "your features"
    elif reconstructions is not None:
        place = Path(reconstructions).expanduser()
        dat = reconstructed(place, votes.index, _read_names(folder), measure or "drawing")
        source = f"the SWC reconstructions in {place}"
    else:
        dat, source = _read_pixels(folder, images, all_votes.index, votes.index)
    if features is None and measure != "spread" and n_components is not None:
        dat = pca(dat, n_components).transform(dat)
    zm, clust, votes = (part.loc[dat.index] for part in (labels.zm, labels.clust, votes))
    covariates = None
    if file := find_file(folder, [public.METADATA.name]):
        known = read_metadata(file).filter(["species", "area", "layer"])
        covariates = known.reindex(dat.index).astype("category")
    return Dataset(dat, zm, clust, None, votes, covariates, source)


def load_interneuron_votes(path: PathLike | None = None, *, download: bool = False) -> pd.DataFrame:
    """Load the votes behind `load_interneuron`, to try other panels with `consensus_labels`.

    Parameters
    ----------
    path : path, optional
        The folder with ``annotations.csv``, with the default of `load_interneuron`.
    download : bool
        Get that file (1.3 MB) if it is absent.

    Returns
    -------
    pandas.DataFrame
        A column for each of the 42 annotators who rated every neuron, and a row for each of the
        304 neurons that more than half of them could classify. A vote is intracolumnar,
        transcolumnar, or missing for "not applicable".

    Examples
    --------
    >>> try:
    ...     labels = consensus_labels(load_interneuron_votes("an/empty/folder"), [1, 2, 3, 4, 5])
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... annotations.csv (1.3 MB) ...
    """
    folder = data_folder(path, "interneuron")
    _provide(folder, [public.VOTES], download)
    return _applicable(_read_votes(folder))


def _holds(folder: Path, is_wanted: Callable[[Path], bool]) -> bool:
    return any(is_wanted(file.path) for file in walk(folder))


def _provide(folder: Path, needed: list[Source], download: bool) -> None:
    """Download what the folder lacks, or else name all of it."""
    swc = public.RECONSTRUCTIONS
    lacking = [
        x
        for x in needed
        if not (_holds(folder, is_swc) if x is swc else find_file(folder, [x.name]))
    ]
    if lacking and not download:
        raise absent(folder, lacking, _IMAGES_NOTE if swc in lacking else "")
    for source in lacking:
        if source is swc:
            public.fetch_reconstructions(_table_file(folder, public.METADATA), folder)
        else:
            fetch(source, folder)


def _table_file(folder: Path, source: Source) -> File:
    file = find_file(folder, [source.name])
    if file is None:
        raise absent(folder, [source])
    return file


def _read_names(folder: Path) -> list[tuple[str, int]]:
    """The published folder annotation-input has its own metadata.csv, which names every neuron."""
    names = neuron_names(read_metadata(_table_file(folder, public.METADATA)))
    for file in walk(folder):
        if file.path.parts[-2:] == ("annotation-input", public.METADATA.name):
            names += neuron_names(read_metadata(file))
    return list(dict.fromkeys(names))


def _read_votes(folder: Path) -> pd.DataFrame:
    """Every neuron's votes by the annotators who rated them all."""
    table = read_table(_table_file(folder, public.VOTES), ["annotator", "neuron", "F2"])
    rows = pd.DataFrame({name: table.integers(name) for name in ("annotator", "neuron")})
    table.refuse_repeats(rows)
    rows["F2"] = table.choices("F2", ["intracolumnar", "transcolumnar", _NOT_APPLICABLE, *MISSING])
    # Later numbers are of annotators who gave up part way.
    rows = rows[rows["annotator"] <= _COMPLETE_ANNOTATORS]
    votes = rows.pivot(index="neuron", columns="annotator", values="F2")
    complete = votes.mask(votes.isin(MISSING)).dropna(axis="columns")
    # A deliberate subset of neurons or of annotators has no holes.
    if complete.shape[1] < max(votes.shape[1], 1):
        raise ValueError(
            f"In {table.path}, {complete.shape[1]} annotators rated all {len(votes)} neurons, not "
            f"{votes.shape[1]}. Lines may be lost, or the text {_NOT_APPLICABLE!r} in column "
            "'F2' may have been saved as a missing value. Get the file again."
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
) -> tuple[pd.DataFrame, str]:
    names, chosen = _read_names(folder), {}
    if isinstance(images, Mapping | pd.Series):
        chosen = dict(images.items())
        _check_neurons(pd.Index(list(chosen)), known, "images")
    else:
        folder = data_folder(images or folder, "interneuron")
    pixels, sizes = neuron_pixels(folder, kept, names, chosen)
    return pixels, f"the images ({sizes} pixels) in {folder}"


def _check_neurons(given: pd.Index, known: pd.Index, name: str) -> None:
    unknown = given[~given.isin(known)]
    if len(unknown):
        raise ValueError(
            f"{name} holds {listing(unknown)}. "
            f"Use the neurons' numbers, {known.min()} to {known.max()}."
        )
    if given.has_duplicates:
        raise ValueError(f"{name} repeats {listing(given[given.duplicated()])}. Keep each once.")
