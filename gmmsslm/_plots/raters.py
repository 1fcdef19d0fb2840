"""The plot of each rater's agreement with the whole panel of raters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inference.raters import rater_table
from gmmsslm._plots.style import axes_for, colour, legend, literal, marker
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import require_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# How the layout changes as the number of raters grows.
_MAX_RATERS_IN_NARROW_PANEL = 20
_MAX_NAMES_IN_LARGER_FONT = 24
_MAX_NAMED_RATERS = 60
_MAX_INTERVALS = 100  # raters × classes; any more are shown as a heat map

# The intervals of one rater are spread over this fraction of the distance between two raters.
_SPREAD_OF_CLASSES = 0.6
# An expected number of votes that is below this counts as no vote.
_MIN_VOTES = 0.5
# This is added to the weights of an average, so that they cannot all be zero.
_TINY_WEIGHT = 1e-300


def plot_raters(fit: Fitted, *, level: float = 0.95, ax: Axes | None = None) -> Axes:
    """Plot each rater's agreement with the panel in each class, with confidence intervals.

    The raters are sorted by their overall agreement, with the highest first. If there are more than
    60 raters, they are numbered by rank instead of being named.

    If there are more than 100 pairs of a rater and a class, the plot is a heat map without
    intervals. A cell is white if the rater has no vote on rows of that class.

    Parameters
    ----------
    fit : Fit
        A model that was fitted with ``votes``.
    level : float, default 0.95
        The confidence level of the intervals.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    See Also
    --------
    rater_table : The numbers in this plot, and what agreement with the panel means.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_raters(gm.gmmsslm(nodules.dat, votes=nodules.votes)).get_ylabel()
    'agreement with the panel (95% CI)'

    These votes do not say which radiologist gave them, so there is a single rater, "all". It has
    one interval for the benign nodules and one for the malignant nodules.
    """
    fit = require_fit(fit, "plot_raters")
    table = rater_table(fit, level)

    # The table has g consecutive rows for each rater.
    accuracy = table["accuracy"].to_numpy().reshape(-1, fit.g)  # (raters, g)
    votes = table["votes"].to_numpy().reshape(-1, fit.g)  # (raters, g)
    overall_accuracy = np.average(accuracy, axis=1, weights=votes + _TINY_WEIGHT)
    order = np.argsort(-overall_accuracy, kind="stable")
    raters = table["rater"].to_numpy()[:: fit.g]

    ax = axes_for(ax, is_wide=len(raters) > _MAX_RATERS_IN_NARROW_PANEL)
    _label_raters(ax, raters[order])
    if accuracy.size > _MAX_INTERVALS:
        _draw_heat_map(ax, accuracy[order], votes[order], fit.classes)
        return ax

    lower = table["lower"].to_numpy().reshape(-1, fit.g)
    upper = table["upper"].to_numpy().reshape(-1, fit.g)
    ranks = np.arange(1, len(raters) + 1)
    for k, name in enumerate(fit.classes):
        offset = _SPREAD_OF_CLASSES * ((k + 0.5) / fit.g - 0.5)
        positions = ranks + offset
        ax.vlines(positions, lower[order, k], upper[order, k], colour(k), linewidth=0.8, alpha=0.7)
        ax.plot(
            positions,
            accuracy[order, k],
            marker(k),
            color=colour(k),
            markersize=3,
            label=literal(name),
        )
    ax.set(ylim=(0, 1.02), ylabel=f"agreement with the panel ({100 * level:g}% CI)")
    legend(ax)
    return ax


def _label_raters(ax: Axes, raters: Array) -> None:
    """Put the raters' names on the horizontal axis at 1, 2, …, unless there are too many."""
    if len(raters) > _MAX_NAMED_RATERS:
        ax.set_xlabel("rank of rater")
        return
    ranks = np.arange(1, len(raters) + 1)
    names = [literal(rater) for rater in raters]
    font_size = "small" if len(raters) <= _MAX_NAMES_IN_LARGER_FONT else "x-small"
    ax.set_xticks(ranks, names, rotation=90, fontsize=font_size)
    ax.set_xlabel("rater")


def _draw_heat_map(ax: Axes, accuracy: Array, votes: Array, classes: pd.Index) -> None:
    """Draw the accuracies (raters, g), with a column for each rater and a row for each class."""
    ranks = np.arange(1, len(accuracy) + 1)
    class_positions = range(len(classes))
    cells = np.ma.masked_where(votes < _MIN_VOTES, accuracy)
    mesh = ax.pcolormesh(ranks, class_positions, cells.T, vmin=0, vmax=1, shading="nearest")
    class_names = [literal(name) for name in classes]
    ax.set_yticks(class_positions, class_names, fontsize="small")
    ax.figure.colorbar(mesh, ax=ax, label="agreement with the panel")
