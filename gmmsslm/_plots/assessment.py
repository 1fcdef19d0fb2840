"""The ROC curve and the calibration of an assessment."""

from typing import Any

import numpy as np

from gmmsslm._assessment.assessment import Assessment, rows_used
from gmmsslm._assessment.roc import roc_points
from gmmsslm._core.arrays import Array
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal

_BAND_DRAWS = 200


def _require(assessment: Any) -> Assessment:
    if not isinstance(assessment, Assessment):
        raise ValueError(
            f"assessment must be a result of assess, not this {type(assessment).__name__}."
        )
    if not assessment._log_odds.size:
        raise ValueError("The assessed method gives no probabilities, so there is nothing to draw.")
    return assessment


def _roc_band(scores: Array, shares: Array, grid: Array, units: Array) -> Array:
    """Pointwise 95% ends, from random weights on the units and random classes for judged rows."""
    rng, place, curves = np.random.default_rng(0), np.unique(-scores, return_inverse=True)[1], []
    for _ in range(_BAND_DRAWS):
        weights, positive = (
            rng.exponential(size=units.max() + 1)[units],
            rng.random(len(shares)) < shares,
        )
        false, true = (
            np.append(0, np.bincount(place, weights * x).cumsum()) for x in (~positive, positive)
        )
        if false[-1] and true[-1]:
            curves.append(np.interp(grid, false / false[-1], true / true[-1]))
    return np.quantile(curves, [0.025, 0.975], axis=0)


def plot_roc(assessment: Assessment, *, ax: Any = None) -> Any:
    """Draw the held-out ROC curve with a pointwise 95% band.

    Parameters
    ----------
    assessment : the result of `assess`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        With two classes the second is the positive one; with more, each is drawn against the rest.
        The title says which rows the curve rests on.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_roc(gm.assess(nodules.dat, nodules.zm)).get_title()
    '138 labelled, 639 judged rows'
    """
    result, ax = _require(assessment), axes_for(ax)
    classes, grid = result.by_class.index, np.linspace(0, 1, 201)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    for k in [1] if len(classes) == 2 else np.flatnonzero(result._shares.sum(1)).tolist():
        scores, shares = result._log_odds[k], result._shares[k]
        false, true = roc_points(scores, shares)
        auc = np.diff(false) @ (true[1:] + true[:-1]) / 2
        ax.fill_between(
            grid,
            *_roc_band(scores, shares, grid, result._units),
            color=colour(k),
            alpha=0.2,
            linewidth=0,
        )
        ax.plot(false, true, color=colour(k), label=f"{literal(classes[k])}, AUC {auc:.3f}")
    ax.set(xlabel="1 − specificity", ylabel="sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    ax.set_title(rows_used(result), fontsize="medium")
    legend(ax)
    return ax


def plot_calibration(assessment: Assessment, *, ax: Any = None) -> Any:
    """Draw how often held-out probabilities come true, with a pointwise 95% band.

    Parameters
    ----------
    assessment : the result of `assess`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        Only rows whose class is known take part, and an audited row stands for its share of the
        unlabelled ones. ``assessment.calibration`` has the numbers.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_calibration(gm.assess(nodules.dat, nodules.zm)).get_title()
    '138 labelled rows'
    """
    result, ax = _require(assessment), axes_for(ax)
    table, classes = result.calibration, result.by_class.index
    shade, event = (
        (colour(1), literal(classes[1])) if len(classes) == 2 else ("black", "the answer")
    )
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    ax.fill_between(table.predicted, table.low, table.high, color=shade, alpha=0.12, linewidth=0)
    ax.vlines(table.predicted, table.low, table.high, shade, linewidth=0.8)
    ax.plot(table.predicted, table.observed, "o-", color=shade, markersize=4)
    ax.set(
        xlabel=f"probability of {event}",
        ylabel="observed share",
        xlim=(-0.02, 1.02),
        ylim=(-0.02, 1.02),
    )
    ax.set_title(rows_used(result, judged_too=False), fontsize="medium")
    return ax
