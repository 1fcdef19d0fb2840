"""Plots that show whether the rows that are hard to classify are the ones without labels."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast, overload

import numpy as np
import pandas as pd

from gmmsslm._assessment.missingness import (
    Entropies,
    missing_proportions_of_fit,
    missingness_curves,
    read_entropies,
    weighted_quantiles,
)
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, vector
from gmmsslm._plots.style import GREY, Panels, axes_for, legend, literal, panels_for, series_colour
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model
from gmmsslm._types import LabelColumn, MissingCodes, Numbers, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# −log entropy is capped here, so that the entropy stays positive and can go on a log axis.
_MAX_NEG_LOG_ENTROPY = 700
# Box plots get a log axis if a median is below this fraction of the highest whisker.
_MIN_RELATIVE_MEDIAN = 0.02
# The heights of the two rugs, as fractions of the panel's height.
_LABELLED_RUG_HEIGHT = 0.02
_UNLABELLED_RUG_HEIGHT = 0.98
# Tick labels are slanted if together they have more characters than this.
_MAX_UPRIGHT_CHARACTERS = 30


class _RowGroup(NamedTuple):
    """The labelled rows or the unlabelled rows."""

    name: str  # with the number of rows, such as "labelled (120)"
    entropy: Array
    counts: Array


@overload
def plot_missingness(
    dat: Table | Fitted,
    g: int | None = None,
    parlist: Model | None = None,
    zm: LabelColumn | None = None,
    bandwidth: float | None = None,
    range_x: Numbers | None = None,
    ylim: Numbers | None = None,
    kernel: Literal["normal", "box"] = "normal",
    *,
    kind: Literal["box", "ecdf"] = "box",
    by: None = None,
    ax: Panels | None = None,
    na_values: MissingCodes = None,
) -> Panels: ...


@overload
def plot_missingness(
    dat: Fitted, *, ylim: Numbers | None = None, by: str | int, ax: Axes | None = None
) -> Axes: ...


def plot_missingness(
    dat: Table | Fitted,
    g: int | None = None,
    parlist: Model | None = None,
    zm: LabelColumn | None = None,
    bandwidth: float | None = None,
    range_x: Numbers | None = None,
    ylim: Numbers | None = None,
    kernel: Literal["normal", "box"] = "normal",
    *,
    kind: Literal["box", "ecdf"] = "box",
    by: str | int | None = None,
    ax: Axes | Panels | None = None,
    na_values: MissingCodes = None,
) -> Axes | Panels:
    """Plot whether the rows that are hard to classify are more often unlabelled.

    The entropy of `get_entropy` measures how hard a row is to classify. The left panel compares the
    entropies of the labelled and the unlabelled rows.

    The right panel plots the probability of a missing label against −log entropy, so the rows that
    are hardest to classify are on the left. It shows the Nadaraya–Watson kernel estimate and a
    logistic curve, each with a pointwise 95% confidence band. A rug marks the unlabelled rows at
    the top and the labelled rows at the bottom. If the two curves fall and agree with each other,
    the data support the missingness mechanism of ``type="full"``.

    Parameters
    ----------
    dat : fitted model, DataFrame or array_like
        One of three things:

        - a fitted model, such as a `Fit` or a `TMixture`, whose training rows are then used;
        - the features, together with ``parlist`` and ``zm``;
        - a vector of entropies, computed with natural logarithms, together with ``zm``.
    g : int, optional
        The number of classes. It is checked if it is given.
    parlist : fitted model, Parameters or dict, optional
        The model that gives the entropies of the features in ``dat``. If the model has missingness
        parameters ξ, they give the logistic curve. Otherwise the curve is a logistic regression on
        log entropy.
    zm : array_like or str, optional
        The class labels, or the name of their column in ``dat``.
    bandwidth : float, optional
        As in R, the width of the box kernel, or 2.698 standard deviations of the normal kernel. By
        default it is the length of the default ``range_x`` times n^(−1/5). The R package's default
        is ``bandwidth=5``.
    range_x : pair of float, optional
        The lowest and the highest −log entropy to show. By default the range covers all rows except
        the 5% that are easiest to classify. The R package's default is ``range_x=(0, 5)``.
    ylim : pair of float, optional
        The limits of the vertical axis of the right panel, or of the single panel of ``by``. By
        default it shows 0 to 1.
    kernel : {"normal", "box"}, default "normal"
        The kernel of the Nadaraya–Watson estimate.
    kind : {"box", "ecdf"}, default "box"
        What the left panel shows. "box" gives box plots, on a log axis if a median is very small.
        Unlike R's, their whiskers are at the 5% and 95% quantiles. "ecdf" gives empirical
        distribution functions.
    by : str or int, optional
        "class", or the name of a feature or a covariate. ``dat`` must then be a fitted model, and a
        single panel is drawn instead. It shows the observed proportion of missing labels in each
        predicted class, level, or eighth of the values, with Wilson's confidence interval. The
        proportion that the model expects is marked beside it. A large difference shows something
        that the mechanism lacks. Of the other options, only ``ylim`` and ``ax`` apply to this
        panel.
    ax : sequence of two matplotlib.axes.Axes, optional
        The axes to draw on, or a single Axes with ``by``. By default a new figure is opened.
    na_values : scalar or list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    array of two matplotlib.axes.Axes
        The left and the right panel. With ``by``, the result is a single Axes.

    See Also
    --------
    missingness_table : The numbers in this plot.
    missingness_test : A test of whether the labels are missing completely at random.

    Notes
    -----
    A full fit gains likelihood by giving the unlabelled rows a high entropy, which makes the
    relation look stronger than it is. So also plot a fit with ``type="ign"``, or a result of
    `t_mixture`.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(300, **truth, rng=1)
    >>> zm = np.where(gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2), np.nan, rows.clust)
    >>> left, right = gm.plot_missingness(gm.gmmsslm(rows.Y, zm))
    >>> right.get_xlabel()
    '−log entropy'

    These labels were removed by the entropy mechanism, so both curves fall from left to right.
    """
    # All input is checked before a figure is opened.
    bottom, top = (-0.05, 1.05) if ylim is None else vector("ylim", ylim, 2)
    choice("kind", kind, ("box", "ecdf"))

    # Only the overloads can say that ``by`` goes with one Axes, and its absence with two.
    if by is not None:
        is_given = {
            "g": g is not None,
            "bandwidth": bandwidth is not None,
            "range_x": range_x is not None,
            "kernel": kernel != "normal",
            "kind": kind != "box",
            "na_values": na_values is not None,
        }
        unused = [name for name in is_given if is_given[name]]
        if unused:
            raise ValueError(
                f"With by, the plot is one panel of proportions, which has no use for "
                f"{listing(unused)}. Leave that out, or leave out by."
            )
        proportions = missing_proportions_of_fit(dat, by, parlist, zm)
        panel = _draw_proportions(axes_for(cast("Axes | None", ax)), proportions, by)
        panel.set_ylim(bottom, top)
        return panel

    if ax is not None and np.asarray(ax).shape != (2,):
        raise ValueError("ax must hold two axes, such as those of pyplot.subplots(1, 2).")
    rows = read_entropies(dat, g, parlist, zm, na_values)
    table = missingness_curves(rows, bandwidth, range_x, kernel)

    panels = panels_for(cast("Panels | None", ax), 2)
    left, right = panels
    if kind == "box":
        _draw_box_plots(left, rows)
    else:
        _draw_ecdfs(left, rows)
    _draw_curves(right, rows, table)
    right.set_ylim(bottom, top)
    return panels


def _row_group(rows: Entropies, name: str, is_member: Array) -> _RowGroup:
    """Return the entropies and the weights of the rows that ``is_member`` marks."""
    counts = rows.counts[is_member]
    neg_log_entropy = np.minimum(rows.ease[is_member], _MAX_NEG_LOG_ENTROPY)
    return _RowGroup(f"{name} ({counts.sum():.10g})", np.exp(-neg_log_entropy), counts)


def _labelled_and_unlabelled(rows: Entropies) -> tuple[_RowGroup, _RowGroup]:
    """Split the rows by whether they have a label."""
    labelled = _row_group(rows, "labelled", ~rows.missing)
    unlabelled = _row_group(rows, "unlabelled", rows.missing)
    return labelled, unlabelled


def _box_statistics(group: _RowGroup) -> dict[str, Any]:
    """Return the weighted quantiles of a box plot, under the keys that ``Axes.bxp`` reads."""
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    lowest, q1, median, q3, highest = weighted_quantiles(group.entropy, group.counts, levels)
    return {
        "label": group.name.replace(" ", "\n"),
        "whislo": lowest,
        "q1": q1,
        "med": median,
        "q3": q3,
        "whishi": highest,
    }


def _draw_box_plots(ax: Axes, rows: Entropies) -> None:
    """Draw box plots of the entropy in the labelled and the unlabelled rows."""
    statistics = [_box_statistics(group) for group in _labelled_and_unlabelled(rows)]
    artists = ax.bxp(
        statistics, widths=0.5, showfliers=False, patch_artist=True, medianprops={"color": "black"}
    )
    labelled_box, unlabelled_box = artists["boxes"]
    labelled_box.set(facecolor="white")
    unlabelled_box.set(facecolor=GREY)

    # Entropies can span many orders of magnitude, and a box must not vanish into the axis.
    lowest_median = min(box["med"] for box in statistics)
    highest_whisker = max(box["whishi"] for box in statistics)
    if lowest_median < _MIN_RELATIVE_MEDIAN * highest_whisker:
        ax.set_yscale("log")
    ax.set_ylabel("entropy")


def _draw_ecdfs(ax: Axes, rows: Entropies) -> None:
    """Draw the distribution functions of the entropy in the labelled and the unlabelled rows."""
    labelled, unlabelled = _labelled_and_unlabelled(rows)
    _draw_ecdf(ax, labelled, shade="black", line_style="-")
    _draw_ecdf(ax, unlabelled, shade=GREY, line_style="--")
    ax.set(xlabel="entropy", ylabel="cumulative proportion")
    ax.legend(fontsize="small", frameon=False)


def _draw_ecdf(ax: Axes, group: _RowGroup, *, shade: str, line_style: str) -> None:
    """Draw the weighted empirical distribution function of one group, from the origin."""
    order = np.argsort(group.entropy)
    cumulative = np.cumsum(group.counts[order]) / group.counts.sum()
    ax.step(
        np.append(0, group.entropy[order]),
        np.append(0, cumulative),
        where="post",
        color=shade,
        linestyle=line_style,
        label=group.name,
    )


def _draw_curves(ax: Axes, rows: Entropies, table: pd.DataFrame) -> None:
    """Draw the two curves of `missingness_table`, with their confidence bands and the rugs."""
    grid = table["neg_log_entropy"].to_numpy()

    ax.plot(grid, table["kernel"].to_numpy(), color="black", label="kernel estimate")
    ax.fill_between(
        grid,
        table["kernel_low"],
        table["kernel_high"],
        color="black",
        alpha=0.12,
        linewidth=0,
        label=_band_label(table["kernel_low"]),
    )

    has_mechanism = rows.fitted_probabilities is not None
    curve_name = "missingness model" if has_mechanism else "logistic regression"
    ax.plot(grid, table["logistic"].to_numpy(), color=GREY, linestyle="--", label=curve_name)
    ax.fill_between(
        grid,
        table["logistic_low"],
        table["logistic_high"],
        facecolor="none",
        edgecolor=GREY,
        hatch="////",
        alpha=0.4,
        linewidth=0,
        label=_band_label(table["logistic_low"]),
    )

    is_in_range = (rows.ease >= grid[0]) & (rows.ease <= grid[-1])
    labelled = rows.ease[is_in_range & ~rows.missing]
    unlabelled = rows.ease[is_in_range & rows.missing]
    _draw_rug(ax, labelled, height=_LABELLED_RUG_HEIGHT, shade="black")
    _draw_rug(ax, unlabelled, height=_UNLABELLED_RUG_HEIGHT, shade=GREY)

    ax.set(xlabel="−log entropy", ylabel="probability of a missing label")
    between_rugs = (0, 0.04, 1, 0.92)  # left, bottom, width and height
    ax.legend(fontsize="x-small", frameon=False, loc="best", bbox_to_anchor=between_rugs)


def _band_label(lower_limits: pd.Series) -> str | None:
    """Return a band's entry in the legend, or None if the curve has no band."""
    if lower_limits.isna().all():
        return None
    return "95% confidence band"


def _draw_rug(ax: Axes, positions: Array, *, height: float, shade: str) -> None:
    """Mark the rows at a fraction of the panel's height, which does not depend on ``ylim``."""
    heights = np.full(len(positions), height)
    ax.plot(positions, heights, "|", color=shade, alpha=0.3, transform=ax.get_xaxis_transform())


def _draw_proportions(ax: Axes, table: pd.DataFrame, by: Hashable) -> Axes:
    """Draw the observed and the fitted proportion of missing labels at each value of ``by``."""
    positions = np.arange(len(table))
    below = table.missing - table.low
    above = table.high - table.missing
    ax.errorbar(
        positions,
        table.missing,
        yerr=[below, above],
        fmt="o",
        color="black",
        capsize=2,
        label="observed",
    )
    ax.plot(
        positions,
        table.fitted,
        "_",
        color=series_colour(2),
        markersize=16,
        markeredgewidth=2,
        label="fitted",
    )

    names = [_tick_label(value) for value in table.value]
    n_characters = sum(len(name) for name in names)
    if n_characters > _MAX_UPRIGHT_CHARACTERS:
        ax.set_xticks(positions, names, fontsize="small", rotation=40, ha="right")
    else:
        ax.set_xticks(positions, names, fontsize="small")
    ax.set_xlabel("predicted class" if by == "class" else literal(by))
    ax.set_ylabel("proportion of missing labels")
    ax.set_xlim(-0.5, len(table) - 0.5)
    legend(ax)
    return ax


def _tick_label(value: object) -> str:
    """Return the name of a class, of a level, or of an interval of a numeric variable."""
    if isinstance(value, pd.Interval):
        return f"{value.left:.3g} to {value.right:.3g}"
    return literal(value)
