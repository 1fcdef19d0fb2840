"""The criterion of every fit that `select` tried."""

from typing import Any

import numpy as np

from gmmsslm._estimators.selection import Selection
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._plots.style import axes_for, legend, marker, series_colour


def plot_selection(selection: Selection, *, ax: Any = None) -> Any:
    """Draw each fit's criterion by covariance form, with a series for each other combination.

    Parameters
    ----------
    selection : the result of `select`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        The best fit is circled, an unconverged one is hollow, and a failed one is a cross at the
        top.

    Examples
    --------
    >>> rows = gm.rmix(200, [0.5, 0.5], [[0, 3], [0, 0]], np.eye(2), rng=0)
    >>> gm.plot_selection(gm.select(rows.Y, rows.clust)).get_xlabel()
    'covariance'
    """
    if not isinstance(selection, Selection):
        raise ValueError(
            f"selection must be a result of select, not this {type(selection).__name__}."
        )
    table, ax = selection.table, axes_for(ax)
    forms = [form for form in FORMS if form in set(table.covariance)]
    options = table[["family", "transform", "mechanism"]].fillna({"transform": "raw"})
    differing = options.loc[:, options.nunique() > 1]
    names = differing.agg(", ".join, axis=1) if differing.shape[1] else options.family
    x, y = table.covariance.map(forms.index).to_numpy(), table[selection.criterion].to_numpy()
    for k, name in enumerate(sorted(set(names))):
        mine, style = (names == name).to_numpy(), {"color": series_colour(k), "marker": marker(k)}
        done, failed = mine & table.converged.to_numpy(), mine & np.isnan(y)
        ax.plot(x[done], y[done], linestyle="", label=name, **style)
        ax.plot(x[mine & ~done], y[mine & ~done], linestyle="", fillstyle="none", **style)
        ax.plot(
            x[failed],
            np.full(failed.sum(), 0.98),
            "x",
            color=series_colour(k),
            transform=ax.get_xaxis_transform(),
        )
    ax.plot(x[0], y[0], "o", color="black", fillstyle="none", markersize=13)
    ax.set_xticks(range(len(forms)), forms, rotation=90)
    title = "held-out Brier score" if selection.criterion == "cv" else selection.criterion.upper()
    ax.set(xlabel="covariance", ylabel=f"{title} (smaller is better)")
    if differing.shape[1]:
        legend(ax)
    return ax
