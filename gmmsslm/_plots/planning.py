"""What a planned study would give at each size."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._plots.style import GREY, axes_for, legend, marker, series_colour


def plot_power(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """Draw the result of `power`: errors, power and widths against the number of rows.

    Parameters
    ----------
    table : the result of `power`
    ax : three matplotlib axes, optional

    Returns
    -------
    three Axes
        Bands reach two standard errors of the simulation.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 2], "xi": [3, 4]}
    >>> len(gm.plot_power(gm.power(truth, n=[100, 200], B=10)))
    3
    """
    if not isinstance(table, pd.DataFrame) or not {"n", "power", "error_full"} <= set(table):
        raise ValueError("table must be a result of power.")
    if ax is not None and np.shape(ax) != (3,):
        raise ValueError("ax must hold three axes, as pyplot.subplots(1, 3) gives.")
    errors, tests, widths = axes = axes_for(ax, 3)

    def draw(panel: Any, column: str, k: int, label: str | None) -> None:
        panel.plot(
            table.n,
            table[column],
            marker=marker(k),
            markersize=4,
            color=series_colour(k),
            label=label,
        )
        if f"{column}_se" in table:
            reach = 2 * table[f"{column}_se"]
            panel.fill_between(
                table.n,
                table[column] - reach,
                table[column] + reach,
                color=series_colour(k),
                alpha=0.2,
                linewidth=0,
            )

    for k, method in enumerate(("full", "ign", "labelled", "com")):
        draw(errors, f"error_{method}", k, method)
    errors.plot(table.n, table.error_bayes, color=GREY, linestyle=":", label="Bayes rule")
    draw(tests, "power", 0, None)
    for k, column in enumerate(table.filter(like="width_"), 4):
        draw(widths, column, k, column.removeprefix("width_"))
    errors.set(ylabel="error rate")
    tests.set(ylabel="power of the test of the mechanism", ylim=(0, 1.03))
    widths.set(ylabel="width of 95% intervals", yscale="log")
    for panel in axes:
        panel.set(xlabel="rows", xscale="log")
        panel.set_xticks(table.n, table.n)
        panel.set_xticks([], minor=True)
    legend(errors)
    legend(widths)
    return axes
