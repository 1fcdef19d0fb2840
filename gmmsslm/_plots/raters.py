"""The raters' agreement with the panel, with their intervals."""

from typing import Any

import numpy as np

from gmmsslm._inference.raters import rater_table
from gmmsslm._plots.style import axes_for, colour, legend, literal, marker
from gmmsslm._results.likelihood_fit import require_fit

_MOST_NAMED = 60
_MOST_POINTS = 100  # raters times classes


def plot_raters(fit: Any, *, level: float = 0.95, ax: Any = None) -> Any:
    """Draw `rater_table`: each rater's agreement with the panel by class, the closest first.

    Parameters
    ----------
    fit : a fit to votes
    level : float
        Of the intervals.
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        Past 100 pairs of rater and class it is a heat map, without intervals, and white where a
        rater has no vote on a class. Past 60 raters they are numbered by rank.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_raters(gm.gmmsslm(nodules.dat, votes=nodules.votes)).get_ylabel()
    'agreement with the panel, and 95% interval'
    """
    fit = require_fit(fit, "plot_raters")
    table = rater_table(fit, level)
    votes, accuracy, lower, upper = (
        table[x].to_numpy().reshape(-1, fit.g) for x in ("votes", "accuracy", "lower", "upper")
    )
    order = np.argsort(-np.average(accuracy, 1, votes + 1e-300), kind="stable")
    names = [literal(name) for name in table.rater.to_numpy()[:: fit.g][order]]
    ranks, is_map = np.arange(1, len(order) + 1), accuracy.size > _MOST_POINTS
    ax = axes_for(ax, is_wide=len(order) > 20)
    if len(order) <= _MOST_NAMED:
        ax.set_xticks(ranks, names, rotation=90, fontsize="small" if len(order) < 25 else "x-small")
    ax.set_xlabel("rater" if len(order) <= _MOST_NAMED else "rank of rater")
    if is_map:
        shown = np.ma.masked_where(votes < 0.5, accuracy)[order].T
        cells = ax.pcolormesh(ranks, range(fit.g), shown, vmin=0, vmax=1, shading="nearest")
        ax.set_yticks(range(fit.g), map(literal, fit.classes), fontsize="small")
        ax.figure.colorbar(cells, ax=ax, label="agreement with the panel")
        return ax

    for k, name in enumerate(fit.classes):
        x = ranks + 0.6 * ((k + 0.5) / fit.g - 0.5)
        ax.vlines(x, lower[order, k], upper[order, k], colour(k), linewidth=0.8, alpha=0.7)
        ax.plot(
            x, accuracy[order, k], marker(k), color=colour(k), markersize=3, label=literal(name)
        )
    ax.set(ylim=(0, 1.02), ylabel=f"agreement with the panel, and {100 * level:g}% interval")
    legend(ax)
    return ax
