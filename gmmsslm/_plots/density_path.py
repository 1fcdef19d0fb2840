"""The choice of the density weight."""

from typing import Any

from gmmsslm._plots.style import GREY, axes_for, series_colour
from gmmsslm._results.likelihood_fit import require_fit


def plot_density_path(fit: Any, *, ax: Any = None) -> Any:
    """The held-out score of each weight that ``density_weight="cv"`` tried; returns the axes.

    Bars are one standard error of the difference from the score at weight 1, the grey line.

    Parameters
    ----------
    fit : Fit
        Made with ``density_weight="cv"``.
    ax : matplotlib axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> fit = gm.gmmsslm(nodules.dat[["log_diameter"]], nodules.zm, density_weight="cv")
    >>> gm.plot_density_path(fit).get_xscale()
    'log'
    """
    fit = require_fit(fit, "plot_density_path")
    path = fit.density_path
    if path is None:
        raise ValueError('This fit has no path of weights. Fit with density_weight="cv".')
    ax, weights, chosen = axes_for(ax), path["density_weight"], path[path["chosen"]]
    ax.axhline(path["brier"].iloc[0], color=GREY, linewidth=0.8)
    ax.errorbar(
        weights, path["brier"], path["change_se"], fmt="o-", color=series_colour(0), capsize=3
    )
    ring = {"s": 220, "facecolors": "none", "edgecolors": series_colour(2), "linewidths": 2}
    ax.scatter(chosen["density_weight"], chosen["brier"], label="chosen", **ring)
    ax.set(xscale="log", xlabel="density weight", ylabel="held-out Brier score (lower is better)")
    ax.set_xticks(weights, [f"{weight:g}" for weight in weights])
    ax.minorticks_off()
    ax.legend(frameon=False)
    return ax
