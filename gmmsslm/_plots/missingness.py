"""Do the rows that are hard to classify lose their labels?"""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.missingness import (
    Entropies,
    curves,
    quantiles,
    read_entropies,
    shares_of_fit,
)
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, vector
from gmmsslm._plots.style import GREY, axes_for, legend, literal, series_colour


def plot_missingness(
    dat: Any,
    g: int | None = None,
    parlist: Any = None,
    zm: Any = None,
    bandwidth: float | None = None,
    range_x: Any = None,
    ylim: Any = None,
    kernel: str = "normal",
    *,
    kind: str = "box",
    by: Any = None,
    ax: Any = None,
    na_values: Any = None,
) -> Any:
    """Show whether labels go missing where entropy is high.

    The left panel compares the entropies of labelled and unlabelled rows. The right one has the
    Nadaraya–Watson share of missing labels against −log entropy, the logistic curve, each with a
    95% band, and a rug of the rows. Falling curves that agree support the model of ``type="full"``.

    Parameters
    ----------
    dat : features, a fit, a `TMixture`, or entropies
        Features need ``parlist`` and ``zm``. A vector of entropies, in nats, needs ``zm``.
    g : int, optional
        The number of classes, checked if given.
    parlist : a fit, parameters, a dict or a `TMixture`, optional
        The model that gives the entropies. The logistic curve is that of its ξ if it has one,
        else of a regression on log entropy.
    zm : labels, or the name of a column of ``dat``, optional
    bandwidth : float, optional
        As in R: the width of the box kernel, or 2.698 standard deviations of the normal one.
        By default the length of the default range times n^(−1/5).
    range_x : (low, high), optional
        Of −log entropy. By default it covers all rows but the easiest 5%.
    ylim : (low, high), optional
        The limits of the right panel's vertical axis.
    kernel : {"normal", "box"}
    kind : {"box", "ecdf"}
        Box plots with whiskers to 5% and 95%, on a log axis if a median is tiny; or empirical
        distribution functions.
    by : "class", or the name of a feature or a covariate, optional
        For a fit alone: the share of missing labels in each predicted class, level or eighth of
        the values, with Wilson's interval, beside the share that the fit expects there.
    ax : two matplotlib axes, or one with ``by``, optional
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    two Axes, or one with ``by``
        `missingness_table` gives the numbers.

    See Also
    --------
    missingness_table, missingness_test

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(300, **truth, rng=1)
    >>> zm = np.where(gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2), np.nan, rows.clust)
    >>> left, right = gm.plot_missingness(gm.gmmsslm(rows.Y, zm))
    >>> right.get_xlabel()
    '−log entropy'
    """
    if by is not None:
        return _draw_shares(shares_of_fit(dat, by, parlist, zm), by, axes_for(ax))
    draw_entropies = _draw_boxes if choice("kind", kind, ("box", "ecdf")) == "box" else _draw_ecdfs
    if ax is not None and np.shape(ax) != (2,):
        raise ValueError("ax must hold two axes, as pyplot.subplots(1, 2) gives.")
    limits = (-0.05, 1.05) if ylim is None else vector("ylim", ylim, 2)
    rows = read_entropies(dat, g, parlist, zm, na_values)
    table = curves(rows, bandwidth, range_x, kernel)
    left, right = axes = axes_for(ax, 2)
    draw_entropies(left, rows)
    _draw_curves(right, rows, table)
    right.set_ylim(*limits)
    return axes


def _sides(rows: Entropies) -> list[tuple[str, Array, Array]]:
    """The name, entropies and weights of the labelled rows, then of the unlabelled."""
    return [
        (
            f"{name} ({rows.counts[side].sum():.10g})",
            np.exp(-np.minimum(rows.ease[side], 700)),
            rows.counts[side],
        )
        for name, side in (("labelled", ~rows.missing), ("unlabelled", rows.missing))
    ]


def _box(name: str, entropy: Array, counts: Array) -> dict[str, Any]:
    q1, median, q3 = quantiles(entropy, counts, [0.25, 0.5, 0.75])
    low, high = quantiles(entropy, counts, [0.05, 0.95])
    return {
        "label": name.replace(" ", "\n"),
        "q1": q1,
        "med": median,
        "q3": q3,
        "whislo": low,
        "whishi": high,
    }


def _draw_boxes(ax: Any, rows: Entropies) -> None:
    boxes = [_box(*side) for side in _sides(rows)]
    drawn = ax.bxp(
        boxes, widths=0.5, showfliers=False, patch_artist=True, medianprops={"color": "black"}
    )
    for k, box in enumerate(drawn["boxes"]):
        box.set(facecolor=("white", GREY)[k])
    # Entropies can span many orders of magnitude, and a box must not vanish into the axis.
    if min(box["med"] for box in boxes) < 0.02 * max(box["whishi"] for box in boxes):
        ax.set_yscale("log")
    ax.set_ylabel("entropy")


def _draw_ecdfs(ax: Any, rows: Entropies) -> None:
    for k, (name, entropy, counts) in enumerate(_sides(rows)):
        order = np.argsort(entropy)
        x, y = np.append(0, entropy[order]), np.append(0, np.cumsum(counts[order]) / counts.sum())
        ax.step(x, y, where="post", color=("black", GREY)[k], linestyle=("-", "--")[k], label=name)
    ax.set(xlabel="entropy", ylabel="cumulative share of rows")
    ax.legend(fontsize="small", frameon=False)


def _draw_curves(ax: Any, rows: Entropies, table: pd.DataFrame) -> None:
    x = table["neg_log_entropy"].to_numpy()
    source = "logistic regression" if rows.chances is None else "the model's curve"
    styles = (("kernel", "kernel estimate", "black", None), ("logistic", source, GREY, "////"))
    for curve, name, shade, hatch in styles:
        ends = table[f"{curve}_low"], table[f"{curve}_high"]
        fill = (
            {"facecolor": "none", "edgecolor": shade, "alpha": 0.4}
            if hatch
            else {"color": shade, "alpha": 0.12}
        )
        label = None if ends[0].isna().all() else "its band"
        ax.plot(
            x, table[curve].to_numpy(), color=shade, linestyle="--" if hatch else "-", label=name
        )
        ax.fill_between(x, *ends, hatch=hatch, linewidth=0, label=label, **fill)
    # The rug sits at the panel's edges whatever ylim is: unlabelled rows above, labelled below.
    for shade, side, height in (("black", ~rows.missing, 0.02), (GREY, rows.missing, 0.98)):
        ease = rows.ease[side & (rows.ease >= x[0]) & (rows.ease <= x[-1])]
        style = {"color": shade, "alpha": 0.3, "transform": ax.get_xaxis_transform()}
        ax.plot(ease, np.full(len(ease), height), "|", **style)
    ax.set(xlabel="−log entropy", ylabel="chance of a missing label")
    ax.legend(fontsize="x-small", frameon=False, loc="best", bbox_to_anchor=(0, 0.04, 1, 0.92))


def _draw_shares(table: pd.DataFrame, by: Any, ax: Any) -> Any:
    x, reach = np.arange(len(table)), [table.missing - table.low, table.high - table.missing]
    ax.errorbar(x, table.missing, reach, fmt="o", color="black", capsize=2, label="observed")
    ax.plot(
        x,
        table.fitted,
        "_",
        color=series_colour(2),
        markersize=16,
        markeredgewidth=2,
        label="fitted",
    )
    names = [
        f"{value.left:.3g} to {value.right:.3g}"
        if isinstance(value, pd.Interval)
        else literal(value)
        for value in table.value
    ]
    slanted = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 30 else {}
    ax.set_xticks(x, names, fontsize="small", **slanted)
    ax.set_xlabel("predicted class" if by == "class" else literal(by))
    ax.set(ylabel="share of missing labels", xlim=(-0.5, len(x) - 0.5), ylim=(-0.03, 1.03))
    legend(ax)
    return ax
