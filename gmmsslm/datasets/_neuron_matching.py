"""Deciding which image or reconstruction belongs to which interneuron.

A file belongs to a neuron if the file's name, or else its folder's name, contains one of the
neuron's names in ``metadata.csv`` or is the neuron's number.
"""

import itertools
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._types import FilePath
from gmmsslm._warnings import DataWarning, warn
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._files import File, walk
from gmmsslm.datasets._images import (
    Pictures,
    describe_conflicts,
    is_image,
    pixel_table,
    read_pictures,
    stack_pixels,
)
from gmmsslm.datasets._neuron_files import IMAGES_URL

# This matches names such as "7", "neuron_007" and "cell 7", once `_as_words` has been applied.
_NUMBERED_NAME = re.compile(r" (?:neuron|cell)? ?(\d+) ")
_NAMING_REMEDY = (
    "Name each image after its neuron's number, neuromorpho.name or scanned.paper.id, "
    "or pass images={neuron: file}."
)


class NeuronName(NamedTuple):
    """One name of a neuron, in the form that `_as_words` gives, and that neuron's number."""

    words: str
    neuron: int


def read_metadata(file: File) -> pd.DataFrame:
    """Read the neurons' metadata as text, indexed by neuron number.

    The column ``scanned.paper.id`` is optional, because the edition of the file that the R package
    gardenr documents does not have it.
    """
    optional = ["scanned.paper.id", "archive", "species", "area", "layer"]
    table = read_table(file, ["neuron", "neuromorpho.name"], optional)
    neurons = table.integers("neuron")
    table.refuse_repeats(neurons.to_frame())
    is_missing = table.cells.isin([*MISSING, "None"])
    return table.cells.mask(is_missing).set_axis(neurons)


def neuron_names(metadata: pd.DataFrame) -> list[NeuronName]:
    """List every name in the metadata. A neuron may have none, one or two."""
    name_columns = metadata.filter(["neuromorpho.name", "scanned.paper.id"])
    names = []
    for (neuron, _), text in name_columns.stack().dropna().items():
        words = _as_words(text)
        if words.strip():
            names.append(NeuronName(words, neuron))
    return names


def matching_neurons(path: Path, names: list[NeuronName]) -> list[int]:
    """Return the neurons to which a file's name, or else its folder's name, refers."""
    for text in (path.stem, path.parent.name):
        words = _as_words(text)
        matches = [name for name in names if name.words in words]
        if matches:
            # One neuron's name can be part of another's, and then only the longer name counts.
            return [name.neuron for name in matches if not _is_within_longer_name(name, matches)]
        numbered = _NUMBERED_NAME.fullmatch(words)
        if numbered:
            return [int(numbered[1])]
    return []


def _as_words(text: str) -> str:
    """Reduce a name to its lower-case letters and digits, with one space around each word.

    For example, "MD07-1(cor)" becomes " md07 1 cor ". A substring test then matches only whole
    words.
    """
    words = re.findall("[a-z0-9]+", text.casefold())
    return f" {' '.join(words)} "


def _is_within_longer_name(name: NeuronName, others: list[NeuronName]) -> bool:
    """Say whether `name` is part of a longer name among the `others`."""
    return any(name.words in other.words and name.words != other.words for other in others)


def read_neuron_images(
    folder: Path, neurons: pd.Index, names: list[NeuronName], chosen_files: Mapping[int, FilePath]
) -> tuple[pd.DataFrame, str]:
    """Read one grey image for each of the `neurons` that has one.

    A neuron in `chosen_files` gets the file that the user chose, whose path is absolute or relative
    to `folder`. The images of the other neurons are searched for below `folder`. The result is the
    table of pixels, indexed by neuron, and a text that lists the original sizes of the images.
    """
    chosen_paths: dict[int, Path] = {}
    neurons_of_chosen_path: dict[Path, list[int]] = {}
    for neuron, chosen_file in chosen_files.items():
        if neuron in neurons:
            path = folder / Path(chosen_file).expanduser()
            chosen_paths[neuron] = path
            neurons_of_chosen_path.setdefault(path, []).append(neuron)

    def neurons_shown(path: Path) -> list[int]:
        """Return the neurons that get their image from this file."""
        if path in neurons_of_chosen_path:
            return neurons_of_chosen_path[path]
        if not is_image(path):
            return []
        matches = matching_neurons(path.relative_to(folder), names)
        return [neuron for neuron in matches if neuron in neurons and neuron not in chosen_paths]

    # A chosen file on disk may lie outside the folder, so it is read directly. A chosen file inside
    # an archive is met while the folder is searched.
    on_disk = [path for path in neurons_of_chosen_path if path.is_file()]
    direct_files = {path: File(path, path.read_bytes) for path in on_disk}
    other_files = (file for file in walk(folder) if file.path not in direct_files)
    files = itertools.chain(direct_files.values(), other_files)
    pictures, sizes = read_pictures(files, neurons_shown, "L")

    _check_images_exist(pictures, chosen_paths, folder)
    index = neurons_with_picture(pictures, neurons, folder, kind="image", remedy=_NAMING_REMEDY)
    return pixel_table(stack_pixels(pictures, index), index, "L"), sizes


def _check_images_exist(pictures: Pictures, chosen_paths: Mapping[int, Path], folder: Path) -> None:
    """Check that every file that the user chose was found, and that there is at least one image."""
    missing = [path for neuron, path in chosen_paths.items() if neuron not in pictures]
    if missing:
        raise FileNotFoundError(
            f"There is no file {listing(missing, show=str)}. Correct its path in images=."
        )
    if not pictures:
        raise FileNotFoundError(
            f"There is no image of a neuron in {folder}. Download the images from {IMAGES_URL} "
            f"into that folder, or pass measure='spread' or your own features=. {_NAMING_REMEDY}"
        )


class NeuronsLeftOutWarning(DataWarning):
    """Some neurons have no image or reconstruction, and are left out of the data set."""


def neurons_with_picture(
    pictures: Pictures, neurons: pd.Index, folder: Path, *, kind: str, remedy: str
) -> pd.Index:
    """Return those `neurons` that have a picture, with a warning if others have none.

    It is an error if a neuron has different pictures, or if one file matches several neurons.
    The messages call a picture by its `kind`, "image" or "reconstruction", and the error ends with
    the `remedy`.
    """
    problems = []
    conflicts = describe_conflicts(pictures)
    if conflicts:
        problems.append(f"Different {kind}s match neuron {listing(conflicts, 20, str)}.")
    shared_files = _describe_shared_files(pictures)
    if shared_files:
        problems.append(f"One {kind} matches neurons {listing(shared_files, 20, str)}.")
    if problems:
        raise ValueError(f"Each neuron needs one {kind} in {folder}. {' '.join(problems)} {remedy}")

    has_picture = neurons.isin(list(pictures))
    if not has_picture.all():
        warn(
            f"Found {kind}s of {has_picture.sum()} of the {len(neurons)} neurons in {folder}. The "
            f"others are left out: {listing(neurons[~has_picture])}.",
            NeuronsLeftOutWarning,
        )
    return neurons[has_picture]


def _describe_shared_files(pictures: Pictures) -> list[str]:
    """Name each file that matches more than one neuron, together with those neurons."""
    neurons_of_file: dict[Path, list[Hashable]] = {}
    for neuron, files in pictures.items():
        for path in files:
            neurons_of_file.setdefault(path, []).append(neuron)

    descriptions = []
    for path, neurons in neurons_of_file.items():
        if len(neurons) > 1:
            descriptions.append(f"{listing(neurons)} ({path})")
    return descriptions
