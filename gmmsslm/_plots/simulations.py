"""Plots of efficiency, of simulated samples, and of the power of a planned study."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._inference.performance_measures import (
    LEVEL,
    METHOD_COLUMNS,
    TERM_COLUMNS,
    has_measures,
    lengthen_grid,
)
from gmmsslm._inputs.arguments import listing, whole_number
from gmmsslm._inputs.tables import read_training
from gmmsslm._plots.style import (
    GREY,
    Panels,
    axes_for,
    colour,
    legend,
    literal,
    marker,
    panels_for,
    series_colour,
)
from gmmsslm._types import LabelColumn, MissingCodes, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The axis labels of the columns of `are_curves` and `simulate_grid`.
_AXIS_LABELS = {
    "delta": "Mahalanobis distance Δ",
    "missing": "proportion of missing labels",
    "full_vs_com": "efficiency relative to\ncomplete labels",
    "full_vs_ign": "efficiency relative to\nignoring the mechanism",
    "full_vs_mcar": "efficiency relative to labels\nmissing completely at random",
    "excess": "excess error rate",
    "empirical_se": "empirical standard error",
    "model_se": "model standard error",
    "rmse": "root mean squared error",
    "rejection": "rejection rate",
}
# The value at which a grey line marks the ideal of a measure.
_IDEAL_VALUES = {"bias": 0.0, "coverage": LEVEL}
_LINE_STYLES = ("-", "--", "-.", ":")
# A longer legend would hide the curves, and stands beside the plot.
_MOST_ENTRIES_INSIDE = 8

# The methods that `power` compares, with their names in the legend.
_METHOD_LABELS = {
    "full": "full likelihood",
    "ign": "ignoring the mechanism",
    "labelled": "labelled rows only",
    "com": "complete labels",
}

# The half-width of a band, in Monte Carlo standard errors.
_BAND_IN_SE = 2


def plot_efficiency(
    table: pd.DataFrame,
    y: str = "full_vs_com",
    x: str = "delta",
    by: str | Sequence[str] | None = None,
    *,
    term: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a relative efficiency, or a performance measure of a simulation, across designs.

    The efficiencies are those of Figures 1, 2 and 4 of Lyu (2023). A grey line marks an efficiency
    of 1, a bias of 0 or the nominal coverage. If the table has the column ``y + "_se"``, each curve
    has a band of ±2 standard errors.

    Parameters
    ----------
    table : DataFrame
        The result of `are_curves` or `simulate_grid`, or the `tidy` table of a grid.
    y : str, default "full_vs_com"
        The column on the vertical axis. For a grid with ``methods``, it may also be "bias",
        "empirical_se", "model_se", "rmse", "coverage", "rejection" or "excess".
    x : str, default "delta"
        The column on the horizontal axis.
    by : str or list of str, optional
        One curve is drawn for each combination of the values of these columns. By default they are
        those of ``pi1``, ``xi0`` and ``xi1`` that vary. Each method and term always has its own
        curve.
    term : str or list of str, optional
        The terms whose measure is drawn, such as "xi1". By default they are all drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    See Also
    --------
    are_curves : Asymptotic relative efficiencies.
    simulate_grid : Simulated relative efficiencies.

    Examples
    --------
    >>> ax = gm.plot_efficiency(gm.are_curves([1, 2, 3], xi=[(1, -0.5), (1, -1)]))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['xi1 = -0.5', 'xi1 = -1']

    Only ξ₁ varies, so each of its values has a curve. Where a curve is above 1, the full likelihood
    is more efficient than a fit to the same rows with all their labels.
    """
    if y not in table and y in (*TERM_COLUMNS, *METHOD_COLUMNS) and has_measures(table):
        table = lengthen_grid(table)
    table = _rows_to_draw(table, x, y, term)
    group_columns = _read_group_columns(table, by)
    for name in ("method", "term"):
        if name in table and name not in (x, *group_columns) and table[name].nunique() > 1:
            group_columns.append(name)
    absent = [name for name in (x, y, *group_columns) if name not in table]
    if absent:
        raise ValueError(
            f"table has no column {listing(absent)}. Its columns are {listing(table, 12)}."
        )
    if table.duplicated([x, *group_columns]).any():
        raise ValueError(
            f"Several rows of one curve have the same value of {x!r}. Use by= to name the "
            "columns that tell those rows apart."
        )

    ax = axes_for(ax)
    curves = table.groupby(group_columns, sort=False) if group_columns else [((), table)]
    for k, (group_values, curve) in enumerate(curves):
        curve = curve.sort_values(x)
        ax.plot(
            curve[x],
            curve[y],
            linestyle=_LINE_STYLES[k % len(_LINE_STYLES)],
            color=series_colour(k),
            label=_curve_label(group_columns, group_values),
        )
        _draw_band(ax, curve, x=x, y=y, shade=series_colour(k))

    if "full_vs" in y:
        ax.axhline(1, color=GREY, linewidth=0.8)
    if y in _IDEAL_VALUES:
        ax.axhline(_IDEAL_VALUES[y], color=GREY, linewidth=0.8)
    ax.set_xlabel(_AXIS_LABELS.get(x, literal(x)))
    ax.set_ylabel(_AXIS_LABELS.get(y, literal(y)))
    # What all curves share is not in the legend.
    shared = [name for name in ("method", "term") if name in table and table[name].nunique() == 1]
    if shared:
        ax.set_title(_curve_label(shared, table[shared].iloc[0].tolist()))
    if len(ax.get_legend_handles_labels()[1]) > _MOST_ENTRIES_INSIDE:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    elif group_columns:
        ax.legend(frameon=False)
    return ax


def _rows_to_draw(
    table: pd.DataFrame, x: str, y: str, term: str | Sequence[str] | None
) -> pd.DataFrame:
    """Keep the rows of a grid's long table that have the measure ``y`` for the chosen terms."""
    if y in TERM_COLUMNS and y not in table:
        raise ValueError(
            f"table has no {y!r}. Give simulate_grid methods, such as ['ign', 'full']."
        )
    if y not in TERM_COLUMNS or "term" not in table:
        if term is not None:
            raise ValueError(f"{y!r} is not measured for each term. Leave out term.")
        if "term" in table:  # the long table repeats such a value for each term
            of_terms = [name for name in ("term", *TERM_COLUMNS) if name in table and name != x]
            return table.loc[~table.drop(columns=of_terms).astype(str).duplicated()].drop(
                columns=of_terms
            )
        return table

    table = table.dropna(subset=[y])
    if term is None:
        return table
    terms = [term] if isinstance(term, str) else list(term)
    available = table["term"].unique().tolist()
    unknown = [name for name in terms if name not in available]
    if unknown:
        raise ValueError(
            f"table has no {y} for {listing(unknown)}. Choose term from {listing(available, 12)}."
        )
    return table.loc[table["term"].isin(terms)]


def _read_group_columns(table: pd.DataFrame, by: str | Sequence[str] | None) -> list[str]:
    """Return the columns whose values tell the curves apart."""
    if by is None:
        present = [name for name in ("pi1", "xi0", "xi1") if name in table]
        return [name for name in present if table[name].nunique() > 1]
    if isinstance(by, str):
        return [by]
    return list(by)


def _curve_label(columns: list[str], values: Sequence[object]) -> str:
    """Return the entry of one curve in the legend, such as "xi0 = 1, xi1 = -0.5"."""
    settings = []
    for column, value in zip(columns, values, strict=True):
        text = f"{value:g}" if isinstance(value, float) else value
        settings.append(f"{column} = {text}")
    return literal(", ".join(settings))


def _draw_band(ax: Axes, table: pd.DataFrame, *, x: str, y: str, shade: str) -> None:
    """Shade ±2 standard errors around the column ``y``, if the table has its standard errors."""
    if f"{y}_se" not in table:
        return
    half_width = _BAND_IN_SE * table[f"{y}_se"]
    lower = table[y] - half_width
    upper = table[y] + half_width
    if y in ("coverage", "rejection"):
        lower = lower.clip(lower=0)
        upper = upper.clip(upper=1)
    ax.fill_between(table[x], lower, upper, color=shade, alpha=0.2, linewidth=0)


def plot_overlap(
    dat: Table,
    zm: LabelColumn,
    *,
    bins: int = 60,
    ax: Axes | None = None,
    na_values: MissingCodes = None,
) -> Axes:
    """Plot stacked histograms of one feature by label, as in Figure 3 of Lyu (2023).

    The plot shows how much the classes overlap, and where the unlabelled rows lie.

    Parameters
    ----------
    dat : Series, DataFrame or array_like
        The values of a single feature.
    zm : array_like or str
        The class labels, or the name of their column in ``dat``. None, NaN, NA and empty text are
        missing labels.
    bins : int, default 60
        The number of bins.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.
    na_values : scalar or list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.

    Examples
    --------
    >>> ax = gm.plot_overlap([0.1, 1.2, 2.3], ["a", None, "b"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['unlabelled', 'a', 'b']

    The unlabelled rows are at the bottom of the stack, and the classes are above them.
    """
    study = read_training(dat, zm, na_values=na_values)
    features = study.features
    if features.p != 1:
        raise ValueError(
            f"plot_overlap shows one feature, but dat has {features.p}. Choose one of them."
        )
    ax = axes_for(ax)
    values = features.rows[0]  # (n,)
    bins = whole_number("bins", bins)
    edges = np.histogram_bin_edges(values, bins)

    # Each layer of the stack has a class code, a colour and an entry in the legend.
    layers = [(-1, GREY, "unlabelled")]
    for k, name in enumerate(study.labels.classes):
        layers.append((k, colour(k), literal(name)))

    bottom = np.zeros(bins)
    for code, shade, label in layers:
        counts, _ = np.histogram(values[study.labels.codes == code], edges)
        top = bottom + counts
        if counts.any():
            ax.stairs(top, edges, baseline=bottom, fill=True, color=shade, label=label)
        bottom = top

    feature_name = "y" if features.columns is None else literal(features.columns[0])
    ax.set(xlabel=feature_name, ylabel="frequency")
    ax.legend(frameon=False)
    return ax


def plot_power(table: pd.DataFrame, *, ax: Panels | None = None) -> Panels:
    """Plot the error rates and the power of a planned study against its sample size.

    The three panels show the error rate of each method, the power of `missingness_test`, and the
    median width of the 95% confidence intervals. The bands are ±2 Monte Carlo standard errors.

    Parameters
    ----------
    table : DataFrame
        The result of `power`.
    ax : sequence of three matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is opened.

    Returns
    -------
    array of three matplotlib.axes.Axes
        The panels of the error rates, the power and the widths.

    See Also
    --------
    power : Simulate a planned study at several sample sizes.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 2], "xi": [3, 4]}
    >>> errors, power, widths = gm.plot_power(gm.power(truth, n=[100, 200], B=10))
    >>> power.get_xlabel()
    'sample size'

    The middle panel shows how many rows are needed to detect this missingness mechanism.
    """
    needed = {"n", "power", "error_full"}
    if not isinstance(table, pd.DataFrame) or not needed <= set(table):
        raise ValueError("table must be a result of power.")
    if ax is not None and np.asarray(ax).shape != (3,):
        raise ValueError("ax must hold three axes, such as those of pyplot.subplots(1, 3).")
    panels = panels_for(ax, 3)
    error_panel, power_panel, width_panel = panels

    for k, (method, label) in enumerate(_METHOD_LABELS.items()):
        _draw_against_size(error_panel, table, f"error_{method}", k=k, label=label)
    error_panel.plot(table.n, table.error_bayes, color=GREY, linestyle=":", label="Bayes error")
    error_panel.set(ylabel="error rate")

    _draw_against_size(power_panel, table, "power", k=0, label=None)
    power_panel.set(ylabel="power of the missingness test", ylim=(0, 1.03))

    # The parameters' colours and markers continue from those of the methods.
    width_columns = table.filter(like="width_").columns
    for k, column in enumerate(width_columns, start=len(_METHOD_LABELS)):
        _draw_against_size(width_panel, table, column, k=k, label=column.removeprefix("width_"))
    width_panel.set(ylabel="width of 95% confidence interval", yscale="log")

    for panel in panels:
        panel.set(xlabel="sample size", xscale="log")
        panel.set_xticks(table.n, table.n)
        panel.set_xticks([], minor=True)
    legend(error_panel)
    legend(width_panel)
    return panels


def _draw_against_size(
    ax: Axes, table: pd.DataFrame, column: str, *, k: int, label: str | None
) -> None:
    """Draw one column of the result of `power` as the k-th series, with its band if it has one."""
    shade = series_colour(k)
    ax.plot(table.n, table[column], marker=marker(k), markersize=4, color=shade, label=label)
    _draw_band(ax, table, x="n", y=column, shade=shade)
