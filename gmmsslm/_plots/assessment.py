"""The ROC, precision–recall and calibration curves of an assessment."""

from typing import Any

import numpy as np

from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.curves import curve_and_band
from gmmsslm._assessment.printing import title
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal

_LIMITS = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


def _titled_axes(assessment: Any, ax: Any, has_legend: bool = True) -> Any:
    if not isinstance(assessment, Assessment):
        raise ValueError(
            f"assessment must be a result of assess, not this {type(assessment).__name__}."
        )
    if assessment.calibration.empty:
        raise ValueError("The assessed method gives no probabilities, so there is nothing to draw.")
    ax = axes_for(ax, entries=assessment.g * has_legend)
    ax.set_title(title(assessment), fontsize="medium")
    return ax


def _draw_curves(result: Assessment, kind: str, ax: Any) -> None:
    tally, ranking, grid = result._tally, result._scored[0].ranking(), np.linspace(0, 1, 201)
    for k in [1] if result.g == 2 else range(result.g):
        if not 0 < result.by_class.share.iloc[k] < 1:
            continue
        (x, y), band = curve_and_band(tally, kind, k, ranking[k], grid)
        area = f", AUC {np.diff(x) @ (y[1:] + y[:-1]) / 2:.3f}" * (kind == "roc")
        ax.fill_between(grid, *band, color=colour(k), alpha=0.4 / result.g, linewidth=0)
        ax.plot(x, y, color=colour(k), label=literal(result.classes[k]) + area)
    legend(ax)


def plot_roc(assessment: Assessment, *, ax: Any = None) -> Any:
    """Draw the held-out ROC curve of all rows, with a pointwise band.

    Parameters
    ----------
    assessment : the result of `assess`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        With two classes the second is the positive one; with more, each is drawn against the rest.
        The title says whether the band is of 95% intervals or, with no audit, of ranges.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_roc(gm.assess(nodules.dat, nodules.zm)).get_title()
    '777 rows, 0 audited: plausible range'
    """
    ax = _titled_axes(assessment, ax)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    _draw_curves(assessment, "roc", ax)
    ax.set(xlabel="1 − specificity", ylabel="sensitivity", **_LIMITS)
    return ax


def plot_precision_recall(assessment: Assessment, *, ax: Any = None) -> Any:
    """Draw the held-out precision–recall curve of all rows, with a pointwise band.

    Parameters
    ----------
    assessment : the result of `assess`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        With the classes and the title of `plot_roc`.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_precision_recall(gm.assess(nodules.dat, nodules.zm)).get_ylabel()
    'precision (ppv)'
    """
    ax = _titled_axes(assessment, ax)
    _draw_curves(assessment, "precision", ax)
    ax.set(xlabel="recall (sensitivity)", ylabel="precision (ppv)", **_LIMITS)
    return ax


def plot_calibration(assessment: Assessment, *, ax: Any = None) -> Any:
    """Draw how often held-out probabilities come true on all rows, with a pointwise band.

    Parameters
    ----------
    assessment : the result of `assess`
    ax : matplotlib axes, optional

    Returns
    -------
    Axes
        With the title of `plot_roc`. ``assessment.calibration`` has the numbers.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_calibration(gm.assess(nodules.dat, nodules.zm)).get_xlabel()
    'probability of malignant'
    """
    ax = _titled_axes(assessment, ax, has_legend=False)
    table, classes = assessment.calibration, assessment.classes
    shade, event = (
        (colour(1), literal(classes[1])) if len(classes) == 2 else ("black", "the answer")
    )
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    ax.fill_between(table.predicted, table.low, table.high, color=shade, alpha=0.12, linewidth=0)
    ax.vlines(table.predicted, table.low, table.high, shade, linewidth=0.8)
    ax.plot(table.predicted, table.observed, "o-", color=shade, markersize=4)
    ax.set(xlabel=f"probability of {event}", ylabel="observed share", **_LIMITS)
    return ax
