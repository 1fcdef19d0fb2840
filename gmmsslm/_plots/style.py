"""What all plots share: axes, legends, and colours that colour-blind readers can tell apart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import NDArray

from gmmsslm._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The array of axes that ``pyplot.subplots`` returns. NumPy's types cannot say that it holds axes.
AxesArray: TypeAlias = NDArray[Any]
# The axes of several panels that stand side by side.
Panels: TypeAlias = "Sequence[Axes] | AxesArray"

# Okabe and Ito's palette without its yellow, which is hard to see on white, and three more colours.
_CLASS_COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#8C510A",
    "#6A3D9A",
    "#7FBC41",
)
# Part of Tol's muted palette, for series that are not classes.
_SERIES_COLOURS = ("#332288", "#44AA99", "#882255", "#999933", "#AA4499", "#117733", "#CC6677")
_MARKERS = ("o", "^", "s", "D", "v", "P")
GREY = "#777777"

# Sizes in inches. A panel is about as wide as a column of a journal.
_PANEL_WIDTH = 3.3
_PANEL_HEIGHT = 3.1
_MARGIN_WIDTH = 0.3
_LEGEND_WIDTH = 0.9

# A legend with more entries than this would hide the data, so it goes beside the axes.
_MAX_ENTRIES_INSIDE = 6
_ENTRIES_PER_COLUMN = 16


def colour(k: int) -> str:
    """Return the colour of class k, which is the same in every plot."""
    return _CLASS_COLOURS[k % len(_CLASS_COLOURS)]


def series_colour(k: int) -> str:
    """Return the colour of the k-th series that is not a class, such as a method."""
    return _SERIES_COLOURS[k % len(_SERIES_COLOURS)]


def marker(k: int) -> str:
    """Return the marker of class or series k.

    Markers and colours repeat at different intervals, so 30 classes or 42 series all look
    different.
    """
    return _MARKERS[k % len(_MARKERS)]


def axes_for(ax: Axes | None, *, entries: int = 0, is_wide: bool = False) -> Axes:
    """Return the caller's axes, or else those of a new figure with one panel.

    ``entries`` is the length of the legend. A long legend makes the figure wider, so that it fits
    beside the panel. ``is_wide`` doubles the width of the panel itself.
    """
    if ax is not None:
        return ax
    panel_width = 2 * _PANEL_WIDTH if is_wide else _PANEL_WIDTH
    width = _MARGIN_WIDTH + panel_width
    if entries > _MAX_ENTRIES_INSIDE:
        # Each further column of the legend needs about an inch.
        width += _LEGEND_WIDTH + entries // _ENTRIES_PER_COLUMN
    return new_grid(1, 1, size=(width, _PANEL_HEIGHT))[0, 0]


def panels_for(axes: Panels | None, count: int) -> Panels:
    """Return the caller's axes, or else those of a new figure with ``count`` panels in a row."""
    if axes is not None:
        return axes
    width = _MARGIN_WIDTH + _PANEL_WIDTH * count
    return new_grid(1, count, size=(width, _PANEL_HEIGHT))[0]


def new_grid(n_rows: int, n_columns: int, *, size: tuple[float, float]) -> AxesArray:
    """Open a figure of this size in inches, and return its axes, (n_rows, n_columns)."""
    pyplot = require("matplotlib.pyplot", "plot")
    figure = pyplot.figure(figsize=size, layout="constrained")
    return figure.subplots(n_rows, n_columns, squeeze=False)


def literal(name: object) -> str:
    """Return a user's name for something as text that matplotlib shows unchanged.

    Otherwise ``$`` would start a formula, and a leading ``_`` would hide the entry of a legend.
    """
    text = str(name).replace("$", r"\$")
    if text.startswith("_"):
        return " " + text
    return text


def legend(ax: Axes) -> None:
    """Add a legend. A short one goes inside the axes, and a long one beside them, in columns."""
    _, labels = ax.get_legend_handles_labels()
    if len(labels) <= _MAX_ENTRIES_INSIDE:
        ax.legend(fontsize="x-small", framealpha=0.7)
        return
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(labels) / _ENTRIES_PER_COLUMN),
        fontsize="x-small",
        frameon=False,
        columnspacing=0.6,
        handlelength=1.2,
        handletextpad=0.3,
    )
