"""What all figures share: axes, colours that colour-blind readers can tell apart, plain text."""

from typing import Any

from gmmsslm._extras import require

# Okabe and Ito's palette, without its yellow, which is hard to see on white; then three more.
_CLASS_COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #000000 #8C510A #6A3D9A #7FBC41"
# For whatever is not a class: some of Tol's muted palette.
_SERIES_COLOURS = "#332288 #44AA99 #882255 #999933 #AA4499 #117733 #CC6677"
_MARKERS = ("o", "^", "s", "D", "v", "P")
GREY = "#777777"


def colour(k: int) -> str:
    """Of class k, in every figure."""
    return _in_turn(_CLASS_COLOURS, k)


def series_colour(k: int) -> str:
    return _in_turn(_SERIES_COLOURS, k)


def _in_turn(palette: str, k: int) -> str:
    colours = palette.split()
    return colours[k % len(colours)]


def marker(k: int) -> str:
    """With its colour, a different pair for each of 30 classes or 42 series."""
    return _MARKERS[k % len(_MARKERS)]


def axes_for(ax: Any, columns: int = 1, entries: int = 0, is_wide: bool = False) -> Any:
    """The caller's axes, or those of a new figure with panels a journal's column wide.

    ``entries`` says how long the legend will be.
    """
    if ax is not None:
        return ax
    pyplot = require("matplotlib.pyplot", "plot")
    size = (0.3 + 3.3 * (columns + is_wide) + (entries > 6) * (0.9 + entries // 16), 3.1)
    return pyplot.subplots(1, columns, figsize=size, layout="constrained")[1]


def literal(name: Any) -> str:
    """A user's name as text: ``$`` starts no formula, and a leading ``_`` hides no legend entry."""
    text = str(name).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def legend(ax: Any) -> None:
    """A short legend goes inside the axes, and a long one beside them, in columns."""
    entries = len(ax.get_legend_handles_labels()[1])
    if entries <= 6:
        ax.legend(fontsize="x-small", framealpha=0.7)
        return
    compact = {"fontsize": "x-small", "frameon": False, "columnspacing": 0.6, "handletextpad": 0.3}
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-entries // 16),
        handlelength=1.2,
        **compact,
    )
