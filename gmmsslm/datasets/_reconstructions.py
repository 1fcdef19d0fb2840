"""Features from digital reconstructions of neurons: a drawing, or the spread of the axon.

A reconstruction is an SWC file. Each of its lines is a point of the neuron, with coordinates in µm
and the number of its parent point. A straight segment joins each point to its parent.
"""

import io
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm.datasets._files import File, walk
from gmmsslm.datasets._images import SIDE, WHITE, pixel_table, stack_pixels
from gmmsslm.datasets._neuron_matching import NeuronName, matching_neurons, neurons_with_picture

ExtraScorer: TypeAlias = Literal["drawing", "spread"]

_SWC_COLUMNS = ["number", "type", "x", "y", "z", "radius", "parent"]
# The codes in the column "type" for the cell body (soma) and for the axon.
_SOMA = 1
_AXON = 2
# Branches that are longer than this in all (ten metres, in µm) show that the units are wrong.
_MAX_TOTAL_LENGTH = 10**7

# Every neuron is drawn in a square of this width in µm around its soma, so that its size shows.
_FRAME_WIDTH = 1200.0
# The lines are drawn on a fine grid with this many pixels a side, which is then averaged.
_FINE_SIDE = 256
# A segment is drawn as points that lie so close that this many fall in a fine pixel's width.
_POINTS_PER_PIXEL = 2

_REMEDY = "Keep one version of each, such as the CNG version, named by its neuromorpho.name."


class Segments(NamedTuple):
    """The m straight segments of a neuron, projected on the x–y plane, in µm from its soma."""

    start: Array  # (m, 2)
    end: Array  # (m, 2)
    is_axon: Array  # (m,)


def is_swc(path: Path) -> bool:
    """Say whether the file's name is that of an SWC file."""
    return path.name.casefold().endswith((".swc", ".swc.txt"))


def reconstruction_features(
    source: Path, neurons: pd.Index, names: list[NeuronName], measure: ExtraScorer
) -> pd.DataFrame:
    """Compute features for each of the `neurons` that has an SWC file in `source`.

    `source` is a folder or a zip archive. The result is indexed by neuron. Its columns are the
    pixels of `_draw` or the measurements of `_axon_spread`, according to `measure`.
    """
    if not source.exists():
        raise FileNotFoundError(f"There is no {source}. Correct the path in reconstructions=.")

    # Drawings are made for either measure, because they show whether two files of a neuron differ.
    drawings: dict[Hashable, dict[Path, Array]] = {}
    spreads = {}
    for file in walk(source):
        if not is_swc(file.path):
            continue
        matches = matching_neurons(file.path.relative_to(source), names)
        for neuron in neurons.intersection(matches):
            segments = _read_segments(file)
            drawings.setdefault(neuron, {})[file.path] = _draw(segments)
            if measure == "spread":
                spreads[neuron] = _axon_spread(segments, file.path)
    if not drawings:
        raise FileNotFoundError(
            f"There is no SWC file of these neurons in {source}. It must be a folder or a zip "
            "archive, so unpack any other kind of archive. You can get the files from "
            "NeuroMorpho.Org, by the names in the neuromorpho.name column of metadata.csv."
        )

    index = neurons_with_picture(drawings, neurons, source, kind="reconstruction", remedy=_REMEDY)
    if measure == "spread":
        return pd.DataFrame([spreads[neuron] for neuron in index], index=index)
    return pixel_table(stack_pixels(drawings, index), index, "L")


def _read_segments(file: File) -> Segments:
    """Read an SWC file.

    The origin is the mean of the soma's points or, if there are none, the first point.
    """
    try:
        points = _read_points(file)
        children = points[points.parent >= 0]  # A root has the parent −1.
        parents = points.loc[children.parent]
        is_finite = np.isfinite(points.to_numpy()).all()
        if not is_finite or len(parents) != len(children) or children.empty:
            raise ValueError("it has missing values, repeated points or no branches")
    except (KeyError, ValueError) as error:
        raise ValueError(
            f"{file.path} is not a valid SWC file ({error}). "
            f"Each line needs the fields {', '.join(_SWC_COLUMNS)}."
        ) from None

    soma = points[points.type == _SOMA]
    if soma.empty:
        soma = points[:1]
    origin = soma[["x", "y"]].to_numpy().mean(axis=0)
    start = parents[["x", "y"]].to_numpy() - origin
    end = children[["x", "y"]].to_numpy() - origin
    if np.abs(end - start).sum() > _MAX_TOTAL_LENGTH:
        raise ValueError(
            f"{file.path} has over ten metres of branches. Give its coordinates in µm."
        )
    is_axon = (children.type == _AXON).to_numpy()
    return Segments(start, end, is_axon)


def _read_points(file: File) -> pd.DataFrame:
    """Read the lines of an SWC file as a table that is indexed by the points' numbers."""
    text = file.read().decode("utf-8-sig", errors="replace")
    lines = io.StringIO(text, newline=None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns of an empty file, which the caller refuses.
        values = np.loadtxt(lines, usecols=range(len(_SWC_COLUMNS)), ndmin=2)
    return pd.DataFrame(values, columns=_SWC_COLUMNS).set_index("number", drop=False)


def _draw(segments: Segments) -> Array:
    """Draw a neuron in black lines on white, and average the drawing to 32×32 pixels.

    The result is a vector of values from 0 to 255, row by row from the top. Whatever lies outside
    the frame is left out.
    """
    start = _to_fine_grid(segments.start)  # (m, 2)
    end = _to_fine_grid(segments.end)  # (m, 2)
    displacement = end - start

    # Place equally spaced points along every segment, for all segments at once.
    extent = np.abs(displacement).max(axis=1)
    n_points = np.ceil(_POINTS_PER_PIXEL * extent).astype(int) + 1  # (m,)
    first_point = n_points.cumsum() - n_points  # (m,)
    segment = np.repeat(np.arange(len(n_points)), n_points)  # The segment of each point.
    step = np.arange(len(segment)) - first_point[segment]
    fraction = step / n_points[segment]
    points = start[segment] + fraction[:, None] * displacement[segment]  # (points, 2)

    columns, rows = points.T
    limits = [0, _FINE_SIDE]
    counts, _, _ = np.histogram2d(rows, columns, bins=_FINE_SIDE, range=[limits, limits])
    is_black = counts > 0  # (_FINE_SIDE, _FINE_SIDE)

    block = _FINE_SIDE // SIDE
    proportion_black = is_black.reshape(SIDE, block, SIDE, block).mean(axis=(1, 3))
    return WHITE * (1 - proportion_black).ravel()


def _to_fine_grid(points: Array) -> Array:
    """Convert points (m, 2) from µm around the soma to fine pixels from the top left corner."""
    flipped = points * [1, -1]  # The rows of an image count downwards.
    return (flipped / _FRAME_WIDTH + 0.5) * _FINE_SIDE


def _axon_spread(segments: Segments, path: Path) -> dict[str, float]:
    """Measure how far the axon spreads horizontally, that is, along x.

    ``log_width`` is the logarithm of the range of x. ``log_x_sd`` is the logarithm of the standard
    deviation of x along the axon. With x_i the midpoint of segment i and w_i its length in the x–y
    plane, the variance is

        Σ w_i (x_i − x̄)² / Σ w_i,  where  x̄ = Σ w_i x_i / Σ w_i.
    """
    start = segments.start[segments.is_axon]
    end = segments.end[segments.is_axon]
    lengths = np.linalg.norm(end - start, axis=1)
    midpoints = (start[:, 0] + end[:, 0]) / 2
    if len(lengths) == 0 or np.ptp(midpoints) == 0:
        raise ValueError(f"{path} has no axon (points of type 2) to measure. Remove the file.")

    width = np.ptp([start[:, 0], end[:, 0]])
    mean = np.average(midpoints, weights=lengths)
    variance = np.average((midpoints - mean) ** 2, weights=lengths)
    return {"log_width": np.log(width), "log_x_sd": np.log(variance) / 2}
