"""The ROC, precision–recall, calibration and decision curves of an assessment."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gmmsslm._assessment.assessment import Assessment
from gmmsslm._assessment.curves import (
    CurveKind,
    calibration_table,
    class_auc,
    curve_with_band,
    decision_curve,
)
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.paper_tables import classifier_names, with_interval
from gmmsslm._assessment.printing import title
from gmmsslm._core.decision import Decision
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal
from gmmsslm._warnings import warn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT_RANGE = (-0.02, 1.02)
_GRID = np.linspace(0, 1, 201)
_THRESHOLD_PROBABILITIES = np.arange(1, 100) / 100
_BAND_OPACITY = 0.15
# Longer text is wrapped, so that it stays within a panel.
_LABEL_LENGTH = 40
# The line that a classifier was drawn as has an id of this prefix and its name. A later call on the
# same axes reads these, and chooses other names and colours.
_ID_PREFIX = "classifier: "


class _Series(NamedTuple):
    """A classifier as it is drawn."""

    classifier: HeldOutScores
    decision: Decision
    name: str
    colour: str
    is_comparator: bool

    @property
    def linestyle(self) -> str:
        """The comparator is dashed, so that it also differs in black and white."""
        return "--" if self.is_comparator else "-"

    @property
    def gid(self) -> str:
        """The id of its line."""
        return _ID_PREFIX + self.name


def _assessed(assessment: Assessment) -> HeldOutScores:
    """Check that the argument is an assessment, and return the classifier that it is about."""
    if not isinstance(assessment, Assessment):
        raise ValueError(
            f"assessment must be a result of assess, not this {type(assessment).__name__}."
        )
    return assessment._true_classes.classifiers[0]


def _wrapped(text: str) -> str:
    """Return a label that fits a panel, and that matplotlib shows unchanged."""
    return literal(fill(text, _LABEL_LENGTH))


def _names_drawn(ax: Axes) -> list[str]:
    """Return the name of the classifier of each curve that the axes have."""
    ids = [line.get_gid() or "" for line in ax.lines]
    return [gid.removeprefix(_ID_PREFIX) for gid in ids if gid.startswith(_ID_PREFIX)]


def _series(assessment: Assessment, label: str | None, ax: Axes) -> list[_Series]:
    """Give the classifier and any comparator a name and a colour that the axes do not have yet."""
    taken = _names_drawn(ax)
    names = classifier_names(assessment)
    if label is not None:
        names[0] = str(label)
    series = []
    for i, classifier in enumerate(assessment._true_classes.classifiers):
        name = names[i]
        copies = 1
        while name in taken:
            copies += 1
            name = f"{names[i]} ({copies})"
        series.append(
            _Series(classifier, assessment._decisions[i], name, colour(len(taken)), i > 0)
        )
        taken.append(name)
    return series


def _add_title(assessment: Assessment, name: str, ax: Axes) -> None:
    """Say what the limits are. An overlaid result of which that is untrue gets a further line."""
    text = title(assessment)
    if _names_drawn(ax) and ax.get_title():
        is_same = ax.get_title().splitlines()[0] == text
        text = ax.get_title() if is_same else f"{ax.get_title()}\n{_wrapped(f'{name}: {text}')}"
    ax.set_title(text, fontsize="medium")


def _axis_label(earlier: str, of_class: str, general: str) -> str:
    """Return the label that names the class, unless an earlier plot on the axes had another."""
    return _wrapped(of_class) if earlier in ("", _wrapped(of_class)) else general


def _draw_diagonal(ax: Axes) -> None:
    """Draw the diagonal of the unit square, unless an earlier call has done so."""
    if not _names_drawn(ax):
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)


def _draw_operating_point(
    assessment: Assessment, series: _Series, kind: CurveKind, k: int, ax: Axes
) -> None:
    """Mark the metrics of the classifier's rule for class k, with a bar for each interval."""
    columns = ["estimate", "low", "high"]
    if series.is_comparator:
        columns = ["against", "against_low", "against_high"]
    metrics = assessment._table[columns]
    sensitivity = metrics.loc["sensitivity", k].to_numpy()
    if kind == "roc":
        x = 1 - metrics.loc["specificity", k].to_numpy()
        y = sensitivity
    else:
        x = sensitivity
        y = metrics.loc["ppv", k].to_numpy()
    ax.hlines(y[0], x[1], x[2], series.colour, linewidth=0.8)
    ax.vlines(x[0], y[1], y[2], series.colour, linewidth=0.8)
    marker = "s" if series.is_comparator else "o"
    ax.scatter(x[0], y[0], 25, series.colour, marker=marker, edgecolors="white", zorder=3)


def _draw_curve(
    assessment: Assessment, series: _Series, kind: CurveKind, k: int, label: str, ax: Axes
) -> None:
    """Draw one classifier's curve of class k against the rest, with its band."""
    if not series.classifier.has_ranking:
        # It has only an operating point, which this empty line puts in the legend.
        ax.plot([], [], "s", color=series.colour, label=_wrapped(label), gid=series.gid)
        return
    true_classes = assessment._true_classes
    level = assessment.conf_level
    scores = series.classifier.ranking_scores()[k]
    x, y, low, high = curve_with_band(true_classes, kind, k, scores, _GRID, level)
    if kind == "roc":
        area = f"AUC {with_interval(*class_auc(true_classes, k, scores, level))}"
        label += ", " + area.replace(" ", "\N{NO-BREAK SPACE}")
    ax.fill_between(_GRID, low, high, color=series.colour, alpha=_BAND_OPACITY, linewidth=0)
    ax.plot(x, y, series.linestyle, color=series.colour, label=_wrapped(label), gid=series.gid)


def _plot_curves(
    assessment: Assessment, kind: CurveKind, label: str | None, ax: Axes | None
) -> Axes:
    """Draw the curves of the positive class, or else of each class against the rest."""
    assessed = _assessed(assessment)
    if not assessed.has_ranking:
        raise ValueError(
            f"{assessed.name} gives no probabilities or other scores, so there is no curve."
        )
    classes = assessment._settings.ranked_classes(assessment.g)
    ax = axes_for(ax, entries=len(classes) * len(assessment._decisions))
    n_earlier = len(_names_drawn(ax))
    all_series = _series(assessment, label, ax)
    _add_title(assessment, all_series[0].name, ax)
    if kind == "roc":
        _draw_diagonal(ax)

    for k in classes:
        if not 0 < assessment.by_class.share.iloc[k] < 1:
            continue
        for series in all_series:
            text = series.name
            if len(classes) > 1:
                series = series._replace(colour=colour(n_earlier + k))
                text = f"{series.name}: {assessment.classes[k]}"
            _draw_curve(assessment, series, kind, k, text, ax)
            if series.classifier.gives_classes(series.decision):
                _draw_operating_point(assessment, series, kind, k, ax)

    x_name, y_name = "1 − specificity", "sensitivity"
    if kind == "precision":
        x_name, y_name = "recall (sensitivity)", "precision (ppv)"
    if len(classes) == 1:
        of_class = f"{y_name} for {assessment.classes[classes[0]]}"
        y_name = _axis_label(ax.get_ylabel(), of_class, y_name)
    ax.set(xlim=_UNIT_RANGE, ylim=_UNIT_RANGE, xlabel=x_name, ylabel=y_name)
    legend(ax)
    return ax


def plot_roc(assessment: Assessment, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the ROC curve of an assessment, with a pointwise band and the AUC.

    The curve comes from the held-out scores of all rows, and is for the positive class. If no class
    was named, it is for the second of two classes. With more classes, each has a curve against the
    rest. A comparator's curve is dashed. The band has the confidence level of the assessment. The
    title says whether the limits are confidence intervals or, with no audit, plausible ranges.

    A point with error bars marks the sensitivity and specificity of each classifier's rule. If its
    threshold was chosen on these rows, the point is corrected for optimism, and so can lie a
    little below the curve.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    label : str, optional
        The classifier's name in the legend. By default it is the name of its method.
    ax : matplotlib Axes, optional
        The axes to draw on. By default a new figure is made. Results that are drawn on the same
        axes get different colours and names.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> gm.plot_roc(gm.assess(nodules.dat, nodules.zm)).get_title()
    '777 rows, 0 audited: plausible range'

    No row was verified, so the band is only a plausible range.
    """
    return _plot_curves(assessment, "roc", label, ax)


def plot_precision_recall(
    assessment: Assessment, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the precision–recall curve of an assessment, with a pointwise band.

    Precision is the positive predictive value, and recall is the sensitivity. The curve comes from
    the held-out scores of all rows. The classes, the comparator, the operating points and the title
    are those of `plot_roc`.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    label : str, optional
        The classifier's name in the legend. By default it is the name of its method.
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
    'precision (ppv) for malignant'

    No positive class was named, so the curve is for the second class.
    """
    return _plot_curves(assessment, "precision", label, ax)


def plot_calibration(
    assessment: Assessment, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the calibration curve of an assessment, with a pointwise band.

    The curve shows observed proportions against held-out probabilities. For a well calibrated
    classifier it lies on the diagonal. The probability is that of the positive class. If no class
    was named, it is that of the second of two classes. With more classes, it is that of each row's
    predicted class. The numbers are in the assessment's ``calibration``. A comparator is drawn too
    if it gives probabilities, and the title is that of `plot_roc`.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`.
    label : str, optional
        The classifier's name in the legend. By default it is the name of its method.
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

    No positive class was named, so the curve is for the second class.
    """
    assessed = _assessed(assessment)
    if not assessed.has_probabilities:
        raise ValueError(
            f"plot_calibration needs probabilities, and {assessed.name} gives none. Use plot_roc."
        )
    ax = axes_for(ax)
    all_series = _series(assessment, label, ax)
    _add_title(assessment, all_series[0].name, ax)
    _draw_diagonal(ax)

    classes = assessment._settings.ranked_classes(assessment.g)
    k = classes[0] if len(classes) == 1 else None
    for series in all_series:
        if not series.classifier.has_probabilities:
            continue
        tau = np.exp(series.classifier.mean_log_tau())
        table = calibration_table(assessment._true_classes, tau, k, assessment.conf_level)
        limits = (table.predicted, table.low, table.high)
        ax.fill_between(*limits, color=series.colour, alpha=_BAND_OPACITY, linewidth=0)
        ax.vlines(*limits, series.colour, linewidth=0.8)
        ax.plot(
            table.predicted,
            table.observed,
            "o" + series.linestyle,
            color=series.colour,
            markersize=4,
            label=_wrapped(series.name),
            gid=series.gid,
        )
    event = "the predicted class" if k is None else assessment.classes[k]
    x_name = _axis_label(ax.get_xlabel(), f"probability of {event}", "predicted probability")
    ax.set(xlim=_UNIT_RANGE, ylim=_UNIT_RANGE, xlabel=x_name, ylabel="observed proportion")
    legend(ax)
    return ax


def _draw_default_strategies(prevalence: float, name: str, ax: Axes) -> None:
    """Draw the net benefit of treating all rows and of treating none, unless the axes have it."""
    odds = _THRESHOLD_PROBABILITIES / (1 - _THRESHOLD_PROBABILITIES)
    treat_all = prevalence - (1 - prevalence) * odds
    earlier = [line for line in ax.lines if line.get_gid() == "treat all"]
    if not any(np.allclose(line.get_ydata(), treat_all) for line in earlier):
        label = _wrapped(f"treat all, for {name}") if earlier else "treat all"
        style = "-." if earlier else "-"
        ax.plot(
            _THRESHOLD_PROBABILITIES,
            treat_all,
            style,
            color=GREY,
            linewidth=1,
            label=label,
            gid="treat all",
        )
    if not earlier:
        ax.plot([0, 1], [0, 0], ":", color="black", linewidth=1, label="treat none")
    # Far below zero a rule is useless, and the detail is of no interest.
    top = max(1.1 * prevalence, ax.get_ylim()[1] if earlier else 0)
    ax.set(xlim=(0, 1), ylim=(-top / 5, top))


def plot_decision_curve(
    assessment: Assessment, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the decision curve of an assessment: the net benefit at each threshold probability.

    Suppose that you would treat a patient whose probability of the positive class is at least t.
    That choice implies that the harm of a false positive is t / (1 − t) times the benefit of a true
    positive. For example, at t = 0.2, one true positive is worth four false positives. With TP true
    positives and FP false positives among n rows, the net benefit is TP/n − (FP/n) · t / (1 − t). A
    classifier is useful at those t where its curve lies above both "treat all" and "treat none".
    The curve has a pointwise band.

    A classifier or comparator with probabilities treats the rows whose probability is at least t.
    One without probabilities treats the same rows at every t. The legend then says "at its own
    threshold" for a score, or "with its own predictions" for predicted classes. The title is that
    of `plot_roc`. The curves are for the prevalence of the assessed rows, whatever ``prevalence``
    was given to `assess`.

    Parameters
    ----------
    assessment : Assessment
        The result of `assess`. It must have a positive class.
    label : str, optional
        The classifier's name in the legend. By default it is the name of its method.
    ax : matplotlib Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on. Use their ``set_xlim`` to show only the thresholds that matter.

    References
    ----------
    Vickers and Elkin (2006), Decision curve analysis: a novel method for evaluating prediction
    models, Medical Decision Making 26.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> result = gm.assess(nodules.dat, nodules.zm, positive="malignant")
    >>> gm.plot_decision_curve(result).get_ylabel()
    'net benefit'
    """
    assessed = _assessed(assessment)
    k = assessment._settings.positive
    if k is None:
        raise ValueError(
            "A decision curve is for one class. Name it, as in "
            f"update(result, positive={assessment.classes.tolist()[0]!r})."
        )
    if not assessed.gives_classes(assessment._decision):
        raise ValueError(
            f"{assessed.name!r} is a score without a threshold, so it has no net benefit. Give "
            "assess or update a threshold, or a target such as sensitivity."
        )
    ax = axes_for(ax)
    all_series = _series(assessment, label, ax)
    _add_title(assessment, all_series[0].name, ax)
    for series in all_series:
        if not series.classifier.gives_classes(series.decision):
            warn(
                f"The comparator {series.name!r} is a score without a threshold, so it has no net "
                "benefit and is not drawn. Give assess or update an against_threshold."
            )
            continue
        x, y, low, high = decision_curve(
            assessment._true_classes,
            series.classifier,
            series.decision,
            k,
            _THRESHOLD_PROBABILITIES,
            assessment.conf_level,
        )
        if series.classifier.has_probabilities:
            text = series.name
        elif series.decision.threshold is None:
            text = f"{series.name}, with its own predictions"
        else:
            text = f"{series.name}, at its own threshold"
        ax.fill_between(x, low, high, color=series.colour, alpha=_BAND_OPACITY, linewidth=0)
        ax.plot(x, y, series.linestyle, color=series.colour, label=_wrapped(text), gid=series.gid)
    _draw_default_strategies(assessment.by_class.share.iloc[k], all_series[0].name, ax)
    x_name = "threshold probability"
    x_name = _axis_label(ax.get_xlabel(), f"{x_name} of {assessment.positive}", x_name)
    ax.set(xlabel=x_name, ylabel="net benefit")
    legend(ax)
    return ax
