"""Cortical interneurons, labelled by the votes of 42 neuroscientists.

The labels always come from the votes. The features come from images, from digital reconstructions
of the neurons, or from a table that the user gives.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import pandas as pd

from gmmsslm._inputs.arguments import choice, listing, whole_number
from gmmsslm._inputs.votes import panel_members
from gmmsslm._types import FilePath
from gmmsslm.datasets import _neuron_files as sources
from gmmsslm.datasets._consensus import consensus_labels
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import Source, fetch, missing_files_error
from gmmsslm.datasets._files import File, contains_file, data_folder, find_file, walk
from gmmsslm.datasets._images import is_image
from gmmsslm.datasets._neuron_matching import (
    NeuronName,
    neuron_names,
    read_metadata,
    read_neuron_images,
)
from gmmsslm.datasets._pca import pca
from gmmsslm.datasets._reconstructions import ExtraScorer, is_swc, reconstruction_features

_CLASSES = ("intracolumnar", "transcolumnar")
# The vote of an annotator who found that neither class applies.
_NOT_APPLICABLE = "None"
# Annotators 1 to 42 rated every neuron. Those with higher numbers stopped before the end.
_LAST_COMPLETE_ANNOTATOR = 42
_IMAGES_NOTE = (
    "The paper's images are used instead of the reconstructions if they are there, but you must "
    f"download them by hand, from {sources.IMAGES_URL}"
)


def load_interneuron(
    path: FilePath | None = None,
    *,
    images: FilePath | Mapping[int, FilePath] | pd.Series | None = None,
    features: pd.DataFrame | None = None,
    reconstructions: FilePath | None = None,
    measure: Literal["drawing", "spread"] | None = None,
    n_components: int | None = 3,
    annotators: Iterable[int] = (13, 14, 15, 16, 17),
    download: bool = False,
) -> Dataset:
    """Load 304 interneurons, of which the 173 that five annotators agree on are labelled.

    The votes are those of the neuroscientists in DeFelipe et al. (2013), as published by
    Mihaljević et al. (2019), doi:10.1038/s41597-019-0246-8.

    By default the features come from the images in the folder or, if it has no image, from the
    reconstructions in it. To choose another source, give one of `images`, `features` and
    `reconstructions`. Neurons without an image or a reconstruction are left out, with a warning
    that counts them.

    Parameters
    ----------
    path : str or path, optional
        The folder that holds ``annotations.csv``, ``metadata.csv`` and the images or
        reconstructions, at any depth and either loose or in zip archives. By default it is the
        subfolder ``interneuron`` of ``GMMSSLM_DATA`` or, if that environment variable is not set,
        of the user's cache. A file is matched to a neuron by its name, which must be the neuron's
        number or contain its ``neuromorpho.name`` or ``scanned.paper.id``.
    images : str, path or mapping, optional
        Another folder to search for images, instead of `path`. Alternatively, a mapping from the
        numbers of some or all neurons to their files, which are absolute or relative to `path`.
        The images of neurons that the mapping leaves out are searched for in `path`.
    features : pandas.DataFrame, optional
        Your own features, indexed by neuron number. They are used unchanged, instead of the
        images. Only the neurons that the table covers are kept.
    reconstructions : str or path, optional
        A folder or zip archive of SWC files from NeuroMorpho.Org, to use instead of the images.
        These are not the pictures that the annotators saw.
    measure : {"drawing", "spread"}, optional
        How a reconstruction becomes features. "drawing" draws its x–y plane in a frame 1.2 mm wide
        around the soma, and treats the drawing as an image. "spread" gives ``log_width`` and
        ``log_x_sd``, the logarithms of the axon's horizontal extent and standard deviation; it
        uses the reconstructions even if the folder has images. The default is "drawing" for files
        that are given as `reconstructions`, and "spread" for files that are found in `path`.
    n_components : int or None, default 3
        The number of principal components of the 32×32 grey pixels to keep. None gives the pixels
        themselves, from 0 to 1, in columns such as ``r03_c17_grey``. It has no effect on
        `features` or on the measure "spread".
    annotators : iterable of int, default (13, 14, 15, 16, 17)
        A neuron is labelled if these annotators are unanimous. The paper does not name its five
        annotators. The default is one of many panels that reproduce its counts.
    download : bool, default False
        Whether to download missing files from public copies. These are the two tables and, if
        there are no images, reconstructions of 103 of the neurons (19 MB in all). The paper's
        images cannot be downloaded in this way.

    Returns
    -------
    Dataset
        One row for each neuron, with the classes intracolumnar and transcolumnar. `clust` is the
        majority vote of all 42 annotators, and `votes` holds their individual votes. `covariates`
        has the species, area and layer.

    Raises
    ------
    FileNotFoundError
        If files are missing. The message lists them.
    ValueError
        If a neuron has several different images.

    See Also
    --------
    load_interneuron_votes : Load only the votes.

    Examples
    --------
    If the files are missing, the error says how to get them:

    >>> try:
    ...     neurons = load_interneuron("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... annotations.csv ... metadata.csv ... reconstructions ...
    """
    _check_feature_source(images, features, reconstructions, measure)
    if n_components is not None:
        n_components = whole_number("n_components", n_components)
    folder = data_folder(path, "interneuron")

    needed_files = [sources.VOTES]
    if features is None:
        needed_files.append(sources.METADATA)
    has_default_source = images is None and features is None and reconstructions is None
    if has_default_source and (measure == "spread" or not contains_file(folder, is_image)):
        reconstructions = folder
        measure = measure or "spread"
        needed_files.append(sources.RECONSTRUCTIONS)
    _ensure_files(folder, needed_files, download)

    all_votes = _read_votes(folder)
    all_neurons = all_votes.index
    votes = _keep_classifiable(all_votes)
    panel = panel_members(votes.columns, annotators, "annotators")
    labels = consensus_labels(votes, panel)

    if features is not None:
        dat = _user_features(features, all_neurons, votes.index)
        source = "your features"
    elif reconstructions is not None:
        location = Path(reconstructions).expanduser()
        names = _read_names(folder)
        dat = reconstruction_features(location, votes.index, names, measure or "drawing")
        source = f"the SWC reconstructions in {location}"
    else:
        dat, source = _image_features(folder, images, all_neurons, votes.index)

    has_pixels = features is None and measure != "spread"
    if has_pixels and n_components is not None:
        dat = pca(dat, n_components).transform(dat)

    return Dataset(
        dat,
        zm=labels.zm.loc[dat.index],
        clust=labels.clust.loc[dat.index],
        votes=votes.loc[dat.index],
        covariates=_read_covariates(folder, dat.index),
        source=source,
    )


def load_interneuron_votes(path: FilePath | None = None, *, download: bool = False) -> pd.DataFrame:
    """Load the annotators' votes on the interneurons, without any features.

    Use them with `consensus_labels` to try other panels than that of `load_interneuron`.

    Parameters
    ----------
    path : str or path, optional
        The folder that holds ``annotations.csv``. The default is that of `load_interneuron`.
    download : bool, default False
        Whether to download that file (1.3 MB) if it is missing.

    Returns
    -------
    pandas.DataFrame
        One column for each of the 42 annotators who rated every neuron, and one row for each of
        the 304 neurons that more than half of them could classify. A vote is intracolumnar or
        transcolumnar, or is missing if the annotator chose "not applicable".

    See Also
    --------
    load_interneuron : Load the features and the labels.
    consensus_labels : Derive labels from the votes.

    Examples
    --------
    If the file is missing, the error says how to get it:

    >>> try:
    ...     labels = consensus_labels(load_interneuron_votes("an/empty/folder"), [1, 2, 3, 4, 5])
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... annotations.csv (1.3 MB) ...
    """
    folder = data_folder(path, "interneuron")
    _ensure_files(folder, [sources.VOTES], download)
    return _keep_classifiable(_read_votes(folder))


def _check_feature_source(
    images: FilePath | Mapping[int, FilePath] | pd.Series | None,
    features: pd.DataFrame | None,
    reconstructions: FilePath | None,
    measure: ExtraScorer | None,
) -> None:
    """Check that these arguments of `load_interneuron` name at most one source of features."""
    n_sources = sum(source is not None for source in (images, features, reconstructions))
    if n_sources > 1:
        raise ValueError(
            "images, features and reconstructions are alternatives. Give only one of them."
        )
    if measure is not None:
        choice("measure", measure, ("drawing", "spread"))
    if measure == "spread" and (images is not None or features is not None):
        raise ValueError(
            "measure='spread' applies only to reconstructions. Leave out images and features."
        )
    if not isinstance(reconstructions, str | os.PathLike | None):
        raise ValueError("reconstructions must be the path of one folder or zip archive.")


def _ensure_files(folder: Path, needed: list[Source], download: bool) -> None:
    """Download the `needed` files that the folder lacks, or raise one error that lists them all."""
    missing = [source for source in needed if not _is_present(folder, source)]
    if missing and not download:
        note = _IMAGES_NOTE if sources.RECONSTRUCTIONS in missing else ""
        raise missing_files_error(folder, missing, note)
    for source in missing:
        if source is sources.RECONSTRUCTIONS:
            metadata_file = _required_file(folder, sources.METADATA)
            sources.fetch_reconstructions(metadata_file, folder)
        else:
            fetch(source, folder)


def _is_present(folder: Path, source: Source) -> bool:
    """Say whether the folder has this file. For the reconstructions, any SWC file is enough."""
    if source is sources.RECONSTRUCTIONS:
        return contains_file(folder, is_swc)
    return find_file(folder, [source.name]) is not None


def _required_file(folder: Path, source: Source) -> File:
    """Find a file below the folder, or raise an error that says how to get it."""
    file = find_file(folder, [source.name])
    if file is None:
        raise missing_files_error(folder, [source])
    return file


def _read_votes(folder: Path) -> pd.DataFrame:
    """Read the votes of the annotators who rated every neuron.

    The result has one row for each neuron and one column for each annotator. A vote of "not
    applicable" is missing.
    """
    # The column F2 holds the vote between the two classes.
    table = read_table(_required_file(folder, sources.VOTES), ["annotator", "neuron", "F2"])
    long_table = pd.DataFrame(
        {"annotator": table.integers("annotator"), "neuron": table.integers("neuron")}
    )
    table.refuse_repeats(long_table)
    long_table["F2"] = table.choices("F2", [*_CLASSES, _NOT_APPLICABLE, *MISSING])
    long_table = long_table[long_table["annotator"] <= _LAST_COMPLETE_ANNOTATOR]
    votes = long_table.pivot(index="neuron", columns="annotator", values="F2")

    # A deliberate subset of the neurons or of the annotators is still a complete table. An empty
    # cell therefore means that the file is damaged.
    complete_votes = votes.mask(votes.isin(MISSING)).dropna(axis="columns")
    n_annotators = votes.shape[1]
    n_complete = complete_votes.shape[1]
    if n_complete == 0 or n_complete < n_annotators:
        raise ValueError(
            f"In {table.path}, {n_complete} annotators rated all {len(votes)} neurons, not "
            f"{n_annotators}. Lines may be lost, or the text {_NOT_APPLICABLE!r} in column "
            "'F2' may have been saved as a missing value. Get the file again."
        )
    return complete_votes.mask(complete_votes == _NOT_APPLICABLE)


def _keep_classifiable(votes: pd.DataFrame) -> pd.DataFrame:
    """Keep the neurons that more than half of the annotators put in one of the two classes."""
    n_annotators = votes.shape[1]
    n_votes = votes.count(axis="columns")
    return votes[2 * n_votes > n_annotators]


def _read_names(folder: Path) -> list[NeuronName]:
    """Read the names by which files are matched to neurons, without duplicates.

    The published folder ``annotation-input`` has a further ``metadata.csv``, which names every
    neuron. Its names are added if it is there.
    """
    metadata = read_metadata(_required_file(folder, sources.METADATA))
    names = neuron_names(metadata)
    for file in walk(folder):
        if file.path.parts[-2:] == ("annotation-input", sources.METADATA.name):
            names += neuron_names(read_metadata(file))
    return list(dict.fromkeys(names))


def _read_covariates(folder: Path, neurons: pd.Index) -> pd.DataFrame | None:
    """Read the species, area and layer of the `neurons`, or return None without a metadata file."""
    file = find_file(folder, [sources.METADATA.name])
    if file is None:
        return None
    covariates = read_metadata(file).filter(["species", "area", "layer"])
    return covariates.reindex(neurons).astype("category")


def _user_features(
    features: pd.DataFrame, all_neurons: pd.Index, classifiable: pd.Index
) -> pd.DataFrame:
    """Check the user's `features`, and return the rows of the `classifiable` neurons in order."""
    if not isinstance(features, pd.DataFrame) or "neuron" in features.columns:
        raise ValueError(
            "features must be a DataFrame indexed by neuron number, such as "
            'table.set_index("neuron").'
        )
    _check_neuron_numbers(features.index, all_neurons, "The index of features")
    covered = classifiable[classifiable.isin(features.index)]
    if covered.empty:
        raise ValueError(
            f"features covers none of the {len(classifiable)} neurons that have a class."
        )
    return features.loc[covered].set_axis(covered)


def _image_features(
    folder: Path,
    images: FilePath | Mapping[int, FilePath] | pd.Series | None,
    all_neurons: pd.Index,
    classifiable: pd.Index,
) -> tuple[pd.DataFrame, str]:
    """Return the pixels of the `classifiable` neurons, and a description of their source."""
    names = _read_names(folder)
    if isinstance(images, Mapping | pd.Series):
        image_folder = folder
        chosen_files = dict(images.items())
        _check_neuron_numbers(pd.Index(list(chosen_files)), all_neurons, "images")
    else:
        image_folder = data_folder(images or folder, "interneuron")
        chosen_files = {}
    pixels, sizes = read_neuron_images(image_folder, classifiable, names, chosen_files)
    return pixels, f"the images ({sizes} pixels) in {image_folder}"


def _check_neuron_numbers(numbers: pd.Index, all_neurons: pd.Index, argument: str) -> None:
    """Check that the user's `numbers` are distinct neurons. `argument` says where they stand."""
    unknown = numbers[~numbers.isin(all_neurons)]
    if len(unknown) > 0:
        raise ValueError(
            f"{argument} holds {listing(unknown)}, but there is no such neuron. "
            f"Use the neurons' numbers, {all_neurons.min()} to {all_neurons.max()}."
        )
    if numbers.has_duplicates:
        repeated = numbers[numbers.duplicated()]
        raise ValueError(f"{argument} repeats {listing(repeated)}. Keep each neuron once.")
