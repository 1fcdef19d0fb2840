"""The raters' agreement with the panel, with their intervals."""

from typing import Any

import numpy as np

from gmmsslm._inference.raters import rater_table
from gmmsslm._plots.style import axes_for, colour, legend, literal, marker
from gmmsslm._results.fit import require_fit

_MOST_NAMED = 60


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
        Past 60 raters they are numbered by rank, and have no intervals.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_raters(gm.gmmsslm(nodules.dat, votes=nodules.votes)).get_ylabel()
    'agreement with the panel, and 95% interval'
    """
    fit = require_fit(fit, "plot_raters")
    table, ax = rater_table(fit, level), axes_for(ax)
    accuracy, lower, upper = (
        table[x].to_numpy().reshape(-1, fit.g) for x in ("accuracy", "lower", "upper")
    )
    order = np.argsort(-accuracy.mean(1), kind="stable")
    is_few, ranks = len(order) <= _MOST_NAMED, np.arange(1, len(order) + 1)
    for k, name in enumerate(fit.classes):
        x = ranks + 0.6 * ((k + 0.5) / fit.g - 0.5)
        if is_few:
            ax.vlines(x, lower[order, k], upper[order, k], colour(k), linewidth=0.8, alpha=0.7)
        ax.plot(
            x, accuracy[order, k], marker(k), color=colour(k), markersize=3, label=literal(name)
        )
    if is_few:
        names = [literal(name) for name in table.rater.to_numpy()[:: fit.g][order]]
        ax.set_xticks(
            ranks, names, rotation=90, fontsize="small" if len(order) < 25 else "xx-small"
        )
    ax.set(xlabel="rater" if is_few else "rank of rater", ylim=(0, 1.02))
    ax.set_ylabel("agreement with the panel" + f", and {100 * level:g}% interval" * is_few)
    legend(ax)
    return ax
