"""The plot of a learning curve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._plots.style import axes_for, literal, marker, series_colour

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXIS_LABELS = {"error": "error rate", "loglik": "log-likelihood per row"}
_MAX_TICKS = 9


def plot_learning_curve(
    curve: pd.DataFrame, measure: Literal["error", "loglik"] = "error", *, ax: Axes | None = None
) -> Axes:
    """Plot each method's mean performance against the number of unlabelled rows.

    Each curve has a band of ±1 standard error. Differences between the curves are paired, and so
    are often far more precise than the bands suggest. The first method is the baseline, and is
    drawn as a dashed black line. A mean that leaves out failed fits is circled, and the legend says
    how many fits failed.

    Parameters
    ----------
    curve : DataFrame
        The result of `learning_curve`, or some of its rows.
    measure : {"error", "loglik"}, default "error"
        Whether to plot the error rate or the log-likelihood per row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    See Also
    --------
    learning_curve : Compute the curves.

    Examples
    --------
    >>> haberman = gm.datasets.load_uci("haberman")
    >>> curve = gm.learning_curve(haberman.dat, haberman.clust, 30, repeats=10)
    >>> gm.plot_learning_curve(curve, "loglik").get_ylabel()
    'log-likelihood per row'

    A method whose log-likelihood rises from left to right gains from the unlabelled rows.
    """
    choice("measure", measure, tuple(_AXIS_LABELS))
    _check_curve(curve, measure)

    ax = axes_for(ax)
    methods = curve.groupby("method", sort=False, observed=True)
    for k, (name, points) in enumerate(methods):
        _draw_method(ax, points.sort_values("unlabelled"), measure, k=k, name=name)

    _set_size_axis(ax, sorted(set(curve["unlabelled"])))
    ax.set(xlabel="number of unlabelled rows", ylabel=_AXIS_LABELS[measure])
    ax.legend(fontsize="small")
    return ax


def _check_curve(curve: pd.DataFrame, measure: str) -> None:
    """Refuse a table that is not a single learning curve with something to draw."""
    needed = ["method", "unlabelled", measure, f"{measure}_se", "fits", "failed"]
    has_rows = isinstance(curve, pd.DataFrame) and len(curve) > 0
    if not has_rows or not set(needed) <= set(curve.columns):
        raise ValueError(
            f"curve must be rows of a result of learning_curve, with the columns {listing(needed)}."
        )
    if not np.isfinite(curve[measure]).any():
        raise ValueError(
            f"curve has no finite {measure} to draw, because its fits failed or its methods do not "
            "fit a mixture. Look at its column 'failed', or choose the other measure."
        )
    if curve.duplicated(["method", "unlabelled"]).any():
        raise ValueError(
            "curve has several rows for one method and number of unlabelled rows. Plot one "
            "learning curve at a time, or give the methods different names."
        )


def _draw_method(ax: Axes, points: pd.DataFrame, measure: str, *, k: int, name: object) -> None:
    """Draw the curve and the band of the k-th method, and circle the means with failed fits."""
    sizes = points["unlabelled"].to_numpy(float)
    means = points[measure].to_numpy(float)
    se = points[f"{measure}_se"].to_numpy(float)
    n_failed = points["failed"].to_numpy()
    is_baseline = k == 0
    shade = "black" if is_baseline else series_colour(k - 1)

    label = literal(name)
    if n_failed.any():
        label += f" ({n_failed.sum()} of {points['fits'].sum()} failed)"
        has_failures = n_failed > 0
        ax.scatter(
            sizes[has_failures], means[has_failures], s=70, facecolors="none", edgecolors=shade
        )

    if is_baseline:
        ax.plot(sizes, means, color=shade, linestyle="--", marker=".", zorder=3, label=label)
    else:
        ax.plot(sizes, means, color=shade, marker=marker(k - 1), markersize=4, label=label)
    ax.fill_between(sizes, means - se, means + se, color=shade, alpha=0.18, linewidth=0)


def _set_size_axis(ax: Axes, sizes: list[int]) -> None:
    """Give the horizontal axis a log scale, with ticks at the sorted numbers of unlabelled rows."""
    if sizes[0] > 0:
        ax.set_xscale("log", base=2)
    else:
        # Zero has no logarithm, so the scale is linear up to the first positive size.
        first_positive = sizes[1] if len(sizes) > 1 else 1
        ax.set_xscale("symlog", base=2, linthresh=first_positive)
    step = 1 + len(sizes) // _MAX_TICKS
    ticks = sizes[::step]
    ax.set_xticks(ticks, [str(size) for size in ticks])
    ax.set_xticks([], minor=True)
