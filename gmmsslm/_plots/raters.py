"""The plot of each rater's agreement with the inferred class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inference.raters import rater_table
from gmmsslm._plots.style import axes_for, colour, legend, literal, marker, new_grid, series_colour
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import as_fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# How the layout changes as the number of raters grows.
_MAX_RATERS_IN_NARROW_PANEL = 15
_MAX_NAMED_RATERS = 80
_MAX_INTERVALS = 180  # raters × classes; any more are shown as a heat map

# The size of a figure for more raters than fit in a narrow panel, in inches.
_MARGIN_WIDTH = 1.5
_WIDTH_PER_RATER = 0.14
_HEIGHT_WITHOUT_NAMES = 3.1
_HEIGHT_PER_LETTER = 0.06
# The names' font size in points is this fraction of the distance between raters, within limits.
_NAME_FILL = 0.85
_NAME_SIZES = (5, 8)
_POINTS_PER_INCH = 72

# The intervals of one rater are spread over this fraction of the distance between two raters.
_SPREAD_OF_CLASSES = 0.6
# An expected number of votes that is below this counts as no vote.
_MIN_VOTES = 0.5
# This is added to the weights of an average, so that they cannot all be zero.
_TINY_WEIGHT = 1e-300


def plot_raters(
    fit: Fitted,
    level: float = 0.95,
    *,
    by: Literal["class", "rater"] = "class",
    ax: Axes | None = None,
) -> Axes:
    """Plot each rater's agreement with the inferred class, with confidence intervals.

    The inferred class of a row is the one to which its features and the votes of all raters point.
    It need not be the true class.

    The raters are sorted by their overall agreement, with the highest first. If there are more than
    80 raters, they are numbered by rank instead of being named.

    If there are more than 180 pairs of a rater and a class, the plot is a heat map without
    intervals. A cell is white if the rater has no vote on rows of that class.

    Parameters
    ----------
    fit : Fit or AutoFit
        A result that was fitted with ``votes``, as for `rater_table`.
    level : float, default 0.95
        The confidence level of the intervals.
    by : {"class", "rater"}, default "class"
        Whether each rater has an interval for each class, or one for all classes together.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened, which is wider for more raters.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    See Also
    --------
    rater_table : The numbers in this plot.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> print(gm.plot_raters(gm.gmmsslm(nodules.dat, votes=nodules.votes)).get_ylabel())
    agreement with the
    inferred class (95% CI)

    These votes do not say which radiologist gave them, so there is a single rater, "all". It has
    one interval for the benign nodules and one for the malignant nodules.
    """
    table = rater_table(fit, level, by=by)
    fit_to_votes = as_fitted(fit).abilities.raters
    assert fit_to_votes is not None
    classes = fit_to_votes.classes

    # The table has one row for each rater, or consecutive rows for the rater's classes.
    n_series = len(classes) if by == "class" else 1
    values = table[["votes", "accuracy", "lower", "upper"]].to_numpy()
    votes, accuracy, lower, upper = values.T.reshape(4, -1, n_series)  # (raters, series) each
    overall_accuracy = np.average(accuracy, axis=1, weights=votes + _TINY_WEIGHT)
    order = np.argsort(-overall_accuracy, kind="stable")
    raters = table["rater"].to_numpy()[::n_series]
    names = [literal(rater) for rater in raters[order]]

    if ax is None:
        ax = _new_axes(names, n_series)
    if by == "class" and accuracy.size > _MAX_INTERVALS:
        _draw_heat_map(ax, accuracy[order], votes[order], classes)
        _label_raters(ax, names)
        return ax

    ranks = np.arange(1, len(raters) + 1)
    for k in range(n_series):
        positions = ranks + _SPREAD_OF_CLASSES * ((k + 0.5) / n_series - 0.5)
        ink = colour(k) if by == "class" else series_colour(0)
        label = literal(classes[k]) if by == "class" else None
        ax.vlines(positions, lower[order, k], upper[order, k], ink, linewidth=0.8, alpha=0.7)
        ax.plot(positions, accuracy[order, k], marker(k), color=ink, markersize=3, label=label)
    ax.set(ylim=(0, 1.02), ylabel=f"agreement with the\ninferred class ({100 * level:g}% CI)")
    _label_raters(ax, names)
    if len(names) <= _MAX_NAMED_RATERS:
        # Every other rater is shaded, which leads the eye from an interval to its name.
        for rank in ranks[1::2]:
            ax.axvspan(rank - 0.5, rank + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.yaxis.label.set_fontsize("small")  # so that it fits above long names
    if by == "class":
        legend(ax)
    return ax


def _new_axes(names: list[str], n_series: int) -> Axes:
    """Open a figure that has room for every rater's name."""
    if len(names) <= _MAX_RATERS_IN_NARROW_PANEL:
        return axes_for(None, entries=n_series)
    if len(names) > _MAX_NAMED_RATERS:
        return axes_for(None, entries=n_series, is_wide=True)
    width = _MARGIN_WIDTH + _WIDTH_PER_RATER * max(len(names), 2 * _MAX_RATERS_IN_NARROW_PANEL)
    height = _HEIGHT_WITHOUT_NAMES + _HEIGHT_PER_LETTER * max(map(len, names))
    return new_grid(1, 1, size=(width, height))[0, 0]


def _label_raters(ax: Axes, names: list[str]) -> None:
    """Put the raters' names on the horizontal axis at 1, 2, …, unless there are too many."""
    ax.set_xlim(0.5, len(names) + 0.5)
    if len(names) > _MAX_NAMED_RATERS:
        ax.set_xlabel("rank of rater")
        return
    width_in_points = _POINTS_PER_INCH * ax.bbox.width / ax.figure.dpi
    font_size = np.clip(_NAME_FILL * width_in_points / len(names), *_NAME_SIZES)
    ax.set_xticks(np.arange(1, len(names) + 1), names, rotation=90, fontsize=font_size)
    ax.set_xlabel("rater")


def _draw_heat_map(ax: Axes, accuracy: Array, votes: Array, classes: pd.Index) -> None:
    """Draw the accuracies (raters, g), with a column for each rater and a row for each class."""
    ranks = np.arange(1, len(accuracy) + 1)
    class_positions = range(len(classes))
    cells = np.ma.masked_where(votes < _MIN_VOTES, accuracy)
    mesh = ax.pcolormesh(ranks, class_positions, cells.T, vmin=0, vmax=1, shading="nearest")
    class_names = [literal(name) for name in classes]
    ax.set_yticks(class_positions, class_names, fontsize="small")
    ax.figure.colorbar(mesh, ax=ax, label="agreement with the\ninferred class")
