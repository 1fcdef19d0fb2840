"""The figures of the first paper's theory and simulations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.tables import read_training
from gmmsslm._plots.style import GREY, axes_for, colour, literal, series_colour

_TITLES = {
    "delta": "Mahalanobis distance Δ",
    "missing": "share of labels missing",
    "full_vs_com": "efficiency against complete labels",
    "full_vs_ign": "efficiency against ignoring the mechanism",
    "full_vs_mcar": "efficiency against labels missing at random",
}
_DASHES = ("-", "--", "-.", ":")


def plot_efficiency(
    table: pd.DataFrame,
    y: str = "full_vs_com",
    x: str = "delta",
    by: str | Sequence[str] | None = None,
    *,
    ax: Any = None,
) -> Any:
    """Curves from `are_curves` or `simulate_grid`, as in Figures 1, 2 and 4; returns the axes.

    There is a curve for each value of the columns ``by``: by default, those of ``pi1``, ``xi0``
    and ``xi1`` that vary. A column ``y + "_se"`` gives bands of two standard errors.

    Parameters
    ----------
    table : DataFrame
        As `are_curves` or `simulate_grid` gives.
    y : str
        The column to draw.
    x : str
        The column on the horizontal axis.
    by : column names
        A curve is drawn for each combination of their values.
    ax : matplotlib axes, optional
        By default those of a new figure.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> ax = gm.plot_efficiency(gm.are_curves([1, 2, 3], xi=[(1, -0.5), (1, -1)]))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['xi1 = -0.5', 'xi1 = -1']
    """
    if by is None:
        by = [name for name in ("pi1", "xi0", "xi1") if name in table and table[name].nunique() > 1]
    keys = [by] if isinstance(by, str) else list(by)
    if absent := [name for name in (x, y, *keys) if name not in table]:
        raise ValueError(f"table has no column {listing(absent)}. It has {listing(table, 12)}.")
    if table.duplicated([x, *keys]).any():
        raise ValueError(f"Several rows share a value of {x!r}. Name what tells them apart in by=.")
    ax = axes_for(ax)
    for k, (values, curve) in enumerate(table.groupby(keys, sort=False) if keys else [((), table)]):
        curve = curve.sort_values(x)
        shown = [f"{value:g}" if isinstance(value, float) else value for value in values]
        label = ", ".join(f"{name} = {value}" for name, value in zip(keys, shown, strict=True))
        ax.plot(
            curve[x],
            curve[y],
            _DASHES[k % len(_DASHES)],
            color=series_colour(k),
            label=literal(label),
        )
        if f"{y}_se" in curve:
            reach = 2 * curve[f"{y}_se"]
            ax.fill_between(
                curve[x], curve[y] - reach, curve[y] + reach, color=series_colour(k), alpha=0.2
            )
    if "full_vs" in y:
        ax.axhline(1, color=GREY, linewidth=0.8)
    ax.set(xlabel=_TITLES.get(x, literal(x)), ylabel=_TITLES.get(y, literal(y)))
    if keys:
        ax.legend(frameon=False)
    return ax


def plot_overlap(
    dat: Any, zm: Any, *, bins: int = 60, ax: Any = None, na_values: Any = None
) -> Any:
    """Stacked histograms of one feature by label, for Figure 3; returns the axes.

    Parameters
    ----------
    dat : one feature
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    bins : int
        The number of bars.
    ax : matplotlib axes, optional
        By default those of a new figure.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    matplotlib axes

    Examples
    --------
    >>> ax = gm.plot_overlap([0.1, 1.2, 2.3], ["a", None, "b"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['unlabelled', 'a', 'b']
    """
    study = read_training(dat, zm, na_values=na_values)
    features, labels = study.features, study.labels
    if features.p != 1:
        raise ValueError(f"plot_overlap shows one feature, and dat has {features.p}. Choose one.")
    ax = axes_for(ax)
    styles = [
        (GREY, "unlabelled"),
        *((colour(k), literal(x)) for k, x in enumerate(labels.classes)),
    ]
    edges, floor = np.histogram_bin_edges(features.rows[0], bins), np.zeros(bins)
    for code, (shade, label) in enumerate(styles, -1):
        heights = np.histogram(features.rows[0, labels.codes == code], edges)[0]
        if heights.any():
            ax.stairs(floor + heights, edges, baseline=floor, fill=True, color=shade, label=label)
        floor = floor + heights
    ax.set(xlabel="y" if features.columns is None else literal(features.columns[0]), ylabel="rows")
    ax.legend(frameon=False)
    return ax
