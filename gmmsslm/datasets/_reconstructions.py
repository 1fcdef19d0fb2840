"""Neurons' SWC reconstructions, drawn as pixels or measured."""

import io
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm.datasets._files import File, walk
from gmmsslm.datasets._images import SIDE, pixel_table, stacked
from gmmsslm.datasets._neuron_matching import neurons_named, one_each

_SOMA, _AXON = 1, 2
_REMEDY = "Keep one version of each, such as the CNG version, named by its neuromorpho.name."
_COLUMNS = ["number", "type", "x", "y", "z", "radius", "parent"]
# Every neuron is drawn in one frame around its soma, so that size shows: µm, and lines' pixels.
_FRAME, _FINE_SIDE = 1200.0, 256
_MOST_POINTS = 10**7  # along one neuron's branches


class Segments(NamedTuple):
    """The straight pieces of a neuron, in µm from its soma and seen along z."""

    start: Array  # (n, 2)
    end: Array
    is_axon: Array


def is_swc(path: Path) -> bool:
    return path.name.casefold().endswith((".swc", ".swc.txt"))


def read_swc(file: File) -> Segments:
    try:
        text = io.StringIO(file.read().decode("utf-8-sig", errors="replace"), None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an empty file, which is refused below
            values = np.loadtxt(text, usecols=range(len(_COLUMNS)), ndmin=2)
        points = pd.DataFrame(values, columns=_COLUMNS).set_index("number", drop=False)
        children = points[points.parent >= 0]
        parents = points.loc[children.parent]
        if not np.isfinite(points).all().all() or len(parents) != len(children) or children.empty:
            raise ValueError("it has empty cells, repeated points or no branches")
    except (KeyError, ValueError) as error:
        raise ValueError(
            f"{file.path} is no SWC file ({error}). Each line needs {', '.join(_COLUMNS)}."
        ) from None
    soma = points[points.type == _SOMA]
    origin = (points[:1] if soma.empty else soma)[["x", "y"]].to_numpy().mean(0)
    start, end = (x[["x", "y"]].to_numpy() - origin for x in (parents, children))
    if np.abs(end - start).sum() > _MOST_POINTS:
        raise ValueError(
            f"{file.path} has over ten metres of branches. Give its coordinates in µm."
        )
    return Segments(start, end, (children.type == _AXON).to_numpy())


def drawing(neuron: Segments) -> Array:
    """Black lines on white, averaged to 32×32 pixels from 0 to 255, row by row from the top."""
    start, end = ((x * [1, -1] / _FRAME + 0.5) * _FINE_SIDE for x in (neuron.start, neuron.end))
    steps = np.ceil(2 * np.abs(end - start).max(1)).astype(int) + 1  # two points to a pixel
    piece = np.repeat(np.arange(len(steps)), steps)
    along = (np.arange(len(piece)) - (steps.cumsum() - steps)[piece]) / steps[piece]
    x, y = (start[piece] + along[:, None] * (end - start)[piece]).T
    is_inked = np.histogram2d(y, x, _FINE_SIDE, [[0, _FINE_SIDE]] * 2)[0] > 0
    block = _FINE_SIDE // SIDE
    return 255 * (1 - is_inked.reshape(SIDE, block, SIDE, block).mean((1, 3))).ravel()


def axon_spread(neuron: Segments, path: Path) -> dict[str, float]:
    """The logs of the axon's horizontal extent, and of its standard deviation along its length."""
    start, end = neuron.start[neuron.is_axon], neuron.end[neuron.is_axon]
    lengths, middles = np.linalg.norm(end - start, axis=1), (start + end)[:, 0] / 2
    if not len(lengths) or not np.ptp(middles):
        raise ValueError(f"{path} has no axon (points of type 2) to measure. Remove the file.")
    variance = np.average((middles - np.average(middles, weights=lengths)) ** 2, weights=lengths)
    return {"log_width": np.log(np.ptp([start[:, 0], end[:, 0]])), "log_x_sd": np.log(variance) / 2}


def reconstructed(
    source: Path, neurons: pd.Index, names: list[tuple[str, int]], measure: str
) -> pd.DataFrame:
    """A row for each of the `neurons` that has an SWC file in this folder or zip archive."""
    if not source.exists():
        raise FileNotFoundError(f"There is no {source}. Correct reconstructions=.")
    drawings: dict[Hashable, dict[Path, Array]] = {}
    spreads = {}
    for file in walk(source):
        if not is_swc(file.path):
            continue
        for neuron in neurons.intersection(neurons_named(file.path.relative_to(source), names)):
            segments = read_swc(file)
            drawings.setdefault(neuron, {})[file.path] = drawing(segments)
            if measure == "spread":
                spreads[neuron] = axon_spread(segments, file.path)
    if not drawings:
        raise FileNotFoundError(
            f"There is no SWC file of these neurons in {source}. It must be a folder or a zip "
            "archive; unpack other archives. Get them from NeuroMorpho.Org, by "
            "the names in the neuromorpho.name column of metadata.csv."
        )
    found = one_each(drawings, neurons, source, "reconstruction", _REMEDY)
    if measure == "spread":
        return pd.DataFrame([spreads[neuron] for neuron in found], found)
    return pixel_table(stacked(drawings, found), found, "L")
