"""Which image shows which interneuron."""

import itertools
import re
from collections.abc import Hashable, Mapping
from pathlib import Path

import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._warnings import warn
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._files import File, PathLike, walk
from gmmsslm.datasets._images import (
    Pictures,
    conflicts,
    is_image,
    pixel_table,
    read_pictures,
    stacked,
)

SOURCE = "https://figshare.com/s/8a761698160a675bb080"
_NUMBERED = re.compile(r" (?:neuron|cell)? ?(\d+) ")
_REMEDY = (
    "Name each image after its neuron's number, neuromorpho.name or scanned.paper.id, "
    "or pass images={neuron: file}."
)


def read_metadata(file: File) -> pd.DataFrame:
    """By neuron. The edition that the R package gardenr documents has no ``scanned.paper.id``."""
    optional = ["scanned.paper.id", "archive", "species", "area", "layer"]
    table = read_table(file, ["neuron", "neuromorpho.name"], optional)
    neurons = table.integers("neuron")
    table.refuse_repeats(neurons.to_frame())
    return table.cells.mask(table.cells.isin([*MISSING, "None"])).set_axis(neurons)


def neuron_names(metadata: pd.DataFrame) -> list[tuple[str, int]]:
    """Every name in the metadata, as words, with its neuron."""
    names = metadata.filter(["neuromorpho.name", "scanned.paper.id"]).stack().dropna()
    return [(_words(name), neuron) for (neuron, _), name in names.items() if _words(name).strip()]


def neuron_pixels(
    folder: Path, neurons: pd.Index, names: list[tuple[str, int]], chosen: Mapping[int, PathLike]
) -> tuple[pd.DataFrame, str]:
    """The grey pixels of `neurons`, from the `chosen` file or the one below `folder`; and sizes."""
    paths = {n: folder / Path(file).expanduser() for n, file in chosen.items() if n in neurons}
    choosers: dict[Path, list[Hashable]] = {}
    for neuron, path in paths.items():
        choosers.setdefault(path, []).append(neuron)

    def shown(path: Path) -> list[Hashable]:
        if path in choosers:
            return choosers[path]
        named = neurons_named(path.relative_to(folder), names) if is_image(path) else []
        return [neuron for neuron in named if neuron in neurons and neuron not in paths]

    outside_archives = {path: File(path, path.read_bytes) for path in choosers if path.is_file()}
    others = (file for file in walk(folder) if file.path not in outside_archives)
    pictures, sizes = read_pictures(itertools.chain(outside_archives.values(), others), shown, "L")
    _check_found(pictures, paths, folder)
    found = one_each(pictures, neurons, folder, "image", _REMEDY)
    return pixel_table(stacked(pictures, found), found, "L"), sizes


def _words(name: str) -> str:
    """Letters and digits between single spaces, so that `in` matches whole words."""
    return f" {' '.join(re.findall('[a-z0-9]+', name.casefold()))} "


def neurons_named(path: Path, names: list[tuple[str, int]]) -> list[int]:
    """The neurons that a file's name, or else its folder's, refers to."""
    for words in map(_words, (path.stem, path.parent.name)):
        found = [(name, neuron) for name, neuron in names if name in words]
        if found:
            # One neuron's name can be part of another's.
            return [
                neuron
                for name, neuron in found
                if not any(name in other and name != other for other, _ in found)
            ]
        if number := _NUMBERED.fullmatch(words):
            return [int(number[1])]
    return []


def _check_found(pictures: Pictures, paths: Mapping[int, Path], folder: Path) -> None:
    absent = [path for neuron, path in paths.items() if neuron not in pictures]
    if absent:
        raise FileNotFoundError(f"There is no file {listing(absent, show=str)}. Correct images=.")
    if not pictures:
        raise FileNotFoundError(
            f"There is no image of a neuron in {folder}. Download the images from {SOURCE} into "
            f"that folder, or pass measure='spread' or your own features=. {_REMEDY}"
        )


def one_each(
    pictures: Pictures, neurons: pd.Index, folder: Path, what: str, remedy: str
) -> pd.Index:
    """The neurons that have a picture, with a warning if others have none."""
    rows_of: dict[Path, list[Hashable]] = {}
    for neuron, files in pictures.items():
        for path in files:
            rows_of.setdefault(path, []).append(neuron)
    faults = {
        f"Different {what}s match neuron": conflicts(pictures),
        f"One {what} matches neurons": [
            f"{listing(rows)} ({path})" for path, rows in rows_of.items() if len(rows) > 1
        ],
    }
    found = [f"{fault} {listing(cases, 20, str)}." for fault, cases in faults.items() if cases]
    if found:
        raise ValueError(f"Each neuron needs one {what} in {folder}. {' '.join(found)} {remedy}")
    has_one = neurons.isin(list(pictures))
    if not has_one.all():
        warn(
            f"Found {what}s of {has_one.sum()} of the {len(neurons)} neurons in {folder}. The "
            f"others are left out: {listing(neurons[~has_one])}."
        )
    return neurons[has_one]
