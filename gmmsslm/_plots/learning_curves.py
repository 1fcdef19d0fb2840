"""The figure of a learning curve."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._plots.style import axes_for, literal, marker, series_colour

_MEASURES = {"error": "error rate", "loglik": "log-likelihood per row"}


def plot_learning_curve(curve: pd.DataFrame, measure: str = "error", *, ax: Any = None) -> Any:
    """Draw each method's mean against the number of unlabelled rows, in a band of ±1 s.e.

    The first method is the dashed black baseline. A point that leaves out failed fits is ringed,
    and the legend counts them.

    Parameters
    ----------
    curve : DataFrame
        The result of `learning_curve`, or some of its rows.
    measure : {"error", "loglik"}
    ax : matplotlib Axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> haberman = gm.datasets.load_uci("haberman")
    >>> curve = gm.learning_curve(haberman.dat, haberman.clust, 30, repeats=10)
    >>> gm.plot_learning_curve(curve, "loglik").get_ylabel()
    'log-likelihood per row'
    """
    _check(curve, choice("measure", measure, tuple(_MEASURES)))
    ax = axes_for(ax)
    for k, (name, points) in enumerate(curve.groupby("method", sort=False, observed=True)):
        style: dict[str, Any] = {
            "color": series_colour(k - 1),
            "marker": marker(k - 1),
            "markersize": 4,
        }
        if k == 0:
            style = {"color": "black", "linestyle": "--", "marker": ".", "zorder": 3}
        _draw_method(ax, name, points.sort_values("unlabelled"), measure, style)
    sizes = sorted(set(curve["unlabelled"]))
    if sizes[0] > 0:
        ax.set_xscale("log", base=2)
    else:
        ax.set_xscale("symlog", base=2, linthresh=sizes[1] if len(sizes) > 1 else 1)
    ticks = sizes[:: 1 + len(sizes) // 9]
    ax.set_xticks(ticks, [str(size) for size in ticks])
    ax.set_xticks([], minor=True)
    ax.set(xlabel="unlabelled rows", ylabel=_MEASURES[measure])
    ax.legend(fontsize="small")
    return ax


def _check(curve: Any, measure: str) -> None:
    needed = ["method", "unlabelled", measure, f"{measure}_se", "fits", "failed"]
    if not (isinstance(curve, pd.DataFrame) and len(curve) and set(needed) <= set(curve.columns)):
        raise ValueError(
            f"curve must be rows of a result of learning_curve, with the columns {listing(needed)}."
        )
    if not np.isfinite(curve[measure]).any():
        raise ValueError(
            f"curve has no finite {measure} to draw: its fits failed, or gave no mixture. "
            "See its failed column, or choose the other measure."
        )
    if curve.duplicated(["method", "unlabelled"]).any():
        raise ValueError(
            "curve has several rows for one method and number of unlabelled rows. Plot one "
            "learning curve at a time, or give the methods different names."
        )


def _draw_method(
    ax: Any, name: Any, points: pd.DataFrame, measure: str, style: dict[str, Any]
) -> None:
    x, y, se = (points[key].to_numpy(float) for key in ("unlabelled", measure, f"{measure}_se"))
    failed, label = points["failed"].to_numpy(), literal(name)
    if failed.any():
        label += f" ({failed.sum()} of {points['fits'].sum()} failed)"
        ax.scatter(x[failed > 0], y[failed > 0], 70, facecolors="none", edgecolors=style["color"])
    ax.plot(x, y, label=label, **style)
    ax.fill_between(x, y - se, y + se, color=style["color"], alpha=0.18, linewidth=0)
