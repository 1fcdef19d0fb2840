"""The ROC, precision–recall and calibration curves of an assessment."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.curves import CurveKind, curve_with_band
from gmmsslm._assessment.printing import title
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT_RANGE = (-0.02, 1.02)
_GRID = np.linspace(0, 1, 201)


def _titled_axes(assessment: Assessment, ax: Axes | None, is_calibration: bool = False) -> Axes:
    """Check the assessment, and return axes on the unit square with its title."""
    if not isinstance(assessment, Assessment):
        raise ValueError(
            f"assessment must be a result of assess, not this {type(assessment).__name__}."
        )
    classifier = assessment._true_classes.classifiers[0]
    if not classifier.has_ranking:
        raise ValueError(
            f"{classifier.name} gives no probabilities or other scores, so there is no curve."
        )
    if is_calibration and not classifier.has_probabilities:
        raise ValueError(
            f"plot_calibration needs probabilities, and {classifier.name} gives none. Use plot_roc."
        )
    ax = axes_for(ax, entries=0 if is_calibration else assessment.g)
    ax.set_title(title(assessment), fontsize="medium")
    ax.set(xlim=_UNIT_RANGE, ylim=_UNIT_RANGE)
    return ax


def _draw_curves(assessment: Assessment, kind: CurveKind, ax: Axes) -> None:
    """Draw the curve of the second of two classes, or of each class against the rest."""
    scores = assessment._true_classes.classifiers[0].ranking_scores()
    for k in [1] if assessment.g == 2 else range(assessment.g):
        if not 0 < assessment.by_class.share.iloc[k] < 1:
            continue
        x, y, low, high = curve_with_band(assessment._true_classes, kind, k, scores[k], _GRID, 0.95)
        label = literal(assessment.classes[k])
        if kind == "roc":
            area = np.diff(x) @ (y[1:] + y[:-1]) / 2
            label += f", AUC {area:.3f}"
        ax.fill_between(_GRID, low, high, color=colour(k), alpha=0.4 / assessment.g, linewidth=0)
        ax.plot(x, y, color=colour(k), label=label)
    legend(ax)


def plot_roc(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out ROC curve of all rows, with a pointwise band.

    With two classes, the second is the positive one. With more, each class is drawn against the
    rest. The title says whether the band is made of 95% intervals or, with no audit, of plausible
    ranges.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    ax : matplotlib Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_roc(gm.assess(nodules.dat, nodules.zm)).get_title()
    '777 rows, 0 audited: plausible range'
    """
    ax = _titled_axes(assessment, ax)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    _draw_curves(assessment, "roc", ax)
    ax.set(xlabel="1 − specificity", ylabel="sensitivity")
    return ax


def plot_precision_recall(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out precision–recall curve of all rows, with a pointwise band.

    The classes and the title are those of `plot_roc`.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    ax : matplotlib Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_precision_recall(gm.assess(nodules.dat, nodules.zm)).get_ylabel()
    'precision (ppv)'
    """
    ax = _titled_axes(assessment, ax)
    _draw_curves(assessment, "precision", ax)
    ax.set(xlabel="recall (sensitivity)", ylabel="precision (ppv)")
    return ax


def plot_calibration(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw observed proportions against held-out probabilities, with a pointwise band.

    A well calibrated classifier lies on the diagonal. The numbers are in the assessment's
    ``calibration``, and the title is that of `plot_roc`.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    ax : matplotlib Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_calibration(gm.assess(nodules.dat, nodules.zm)).get_xlabel()
    'probability of malignant'
    """
    ax = _titled_axes(assessment, ax, is_calibration=True)
    table = assessment.calibration
    if assessment.g == 2:
        shade = colour(1)
        event = literal(assessment.classes[1])
    else:
        shade = "black"
        event = "the predicted class"
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    ax.fill_between(table.predicted, table.low, table.high, color=shade, alpha=0.12, linewidth=0)
    ax.vlines(table.predicted, table.low, table.high, shade, linewidth=0.8)
    ax.plot(table.predicted, table.observed, "o-", color=shade, markersize=4)
    ax.set(xlabel=f"probability of {event}", ylabel="observed proportion")
    return ax
