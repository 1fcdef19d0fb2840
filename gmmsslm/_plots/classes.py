"""A fit on two features: its rows, class ellipses and decision boundary."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._extras import require
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.features import Features, locate_columns
from gmmsslm._inputs.tables import read_judged, read_rows
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal, marker
from gmmsslm._results.fitted import Fitted, feature_names, model_columns
from gmmsslm._results.paralist import as_fitted
from gmmsslm._verbs.coordinates import project

_OUTSIDE = 0.05  # the share of a class that lies outside its ellipse
_GRID, _MOST_PAIRS = 300, 6


class Projection(NamedTuple):
    """A model and its rows (2, n) in one plane."""

    scores: Callable[[Array], Array]  # of points in the plane
    outlines: Array | None  # (g, 2, points)
    rows: Array
    names: list[str]
    boundary: str  # what the plane's boundary is


def plot_fit(
    paralist: Any,
    dat: Any = None,
    zm: Any = None,
    *,
    features: Any = None,
    kind: str = "classes",
    ax: Any = None,
    na_values: Any = None,
) -> Any:
    """Draw rows by class, each class's 95% ellipse, and the decision boundary.

    A model with more than two features is shown in its first two `discriminant_coordinates`, or on
    the chosen two. The boundary is then that of a classifier that sees only that plane, and the
    legend says so. A model without a density holds the other features at their means. One with
    fewer than two numeric features is shown by its probabilities.

    Parameters
    ----------
    paralist : a fit, parameters or a dict
    dat : DataFrame or (n, p) array, optional
        Rows with all the model's features. By default a fit's training rows, else none.
    zm : labels, or the name of a column of ``dat``, optional
        Without it the rows of ``dat`` are drawn as unlabelled.
    features : two names or positions from 0, optional
        For "pairs", up to six; by default the first six.
    kind : {"classes", "uncertainty", "pairs"}
        "uncertainty" colours rows by their predicted class, and draws doubtful ones larger. "pairs"
        has a panel for every two features.
    ax : matplotlib axes, optional
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Axes

    See Also
    --------
    plot_missingness, discriminant_coordinates

    Examples
    --------
    >>> wdbc = gm.datasets.load_uci("wdbc")
    >>> fit = gm.gmmsslm(wdbc.dat, wdbc.zm, type="com")
    >>> gm.plot_fit(fit, features=["worst_perimeter", "worst_concave_points"]).get_xlabel()
    'worst_perimeter'
    """
    choice("kind", kind, ("classes", "uncertainty", "pairs"))
    model = as_fitted(paralist)
    rows, codes = _read_points(model, dat, zm, na_values)
    numeric = [j for j in range(model.p) if j not in model.levels]
    if len(numeric) < 2 and features is None and kind != "pairs":
        return _draw_chances(axes_for(ax, entries=model.g + 1), model, rows, codes, numeric)
    if kind == "pairs":
        return _draw_pairs(model, rows, codes, _read_columns(features, model, _MOST_PAIRS), ax)

    pair = _read_columns(features, model, 2)
    has_ellipses = model.abilities.parameters and optional(
        model.abilities.parameters.rule, "ellipses", rows.rows
    )
    if features is None and len(numeric) > 2 and (has_ellipses or rows.n):
        classes, coordinates = project(model, rows, 2)
        title = "boundary in this plane" if has_ellipses else "approximate boundary"
        view = Projection(
            classes.scores, classes.outlines(_OUTSIDE), coordinates, ["LD1", "LD2"], title
        )
    else:
        view = _on_features(model, rows, pair)
    ax = axes_for(ax, entries=model.g + 2)
    if kind == "uncertainty":
        _draw_uncertainty(ax, model, view.rows, posterior(model.scores(rows))[1])
    else:
        _draw_rows(ax, model, view.rows, codes)
    _draw_rule(ax, view)
    legend(ax)
    return ax


def _read_points(model: Fitted, dat: Any, zm: Any, na_values: Any) -> tuple[Features, Array]:
    """Rows, and the class of their label or of most of their votes."""
    if dat is not None and zm is not None:
        study = read_judged(dat, zm, model, "zm", na_values)
        rows, labels = study.features, study.labels
        return rows, labels.codes
    if zm is not None:
        raise ValueError("zm labels the rows of dat. Give dat too, or neither.")
    if dat is None and model.study is not None:
        study = model.study.take(model.study.counts > 0)
        return model_columns(model, study), study.labels.leading
    rows = Features(np.empty((model.p, 0)), model.features, None, model.levels)
    rows = rows if dat is None else read_rows(dat, model)
    return rows, np.full(rows.n, -1)


def _draw_chances(ax: Any, model: Fitted, rows: Features, codes: Array, numeric: list[int]) -> Any:
    """Each row's probability, against the one numeric feature or else against its rank."""
    if not rows.n:
        raise ValueError("With fewer than two numeric features, plot_fit draws rows. Give dat.")
    tau = posterior(model.scores(rows))[1]
    chances = tau[1] if model.g == 2 else tau.max(0)
    x = rows.rows[numeric[0]] if numeric else chances.argsort().argsort() + 1
    _draw_rows(ax, model, np.array([x, chances]), codes)
    of = literal(model.classes[1]) if model.g == 2 else "the predicted class"
    name = literal(feature_names(model)[numeric[0]]) if numeric else "rank of row"
    ax.set(xlabel=name, ylabel=f"probability of {of}", ylim=(-0.03, 1.03))
    legend(ax)
    return ax


def _on_features(model: Fitted, rows: Features, pair: list[int]) -> Projection:
    names = [literal(feature_names(model)[j]) for j in pair]
    if rule := model.abilities.parameters and optional(
        model.abilities.parameters.rule, "marginal", pair
    ):
        title = "boundary" if model.p == 2 else "marginal boundary"
        return Projection(
            rule.scores, optional(rule, "outlines", _OUTSIDE), rows.rows[pair], names, title
        )

    # The other features stay at their means, and factors at their commonest levels.
    table = pd.DataFrame(rows.rows.T)
    typical = [x.mode().min() if j in model.levels else x.mean() for j, x in table.items()]

    def scores(points: Array) -> Array:
        whole = np.tile(np.array(typical)[:, None], points.shape[1])
        whole[pair] = points
        index = None if rows.index is None else pd.RangeIndex(points.shape[1])
        grid = replace(rows, rows=whole, index=index)
        own = model.scores(grid)
        answered = model.classify(grid, own) == np.arange(model.g)[:, None]
        # A threshold or costs move the boundary from where the scores are equal.
        return own if (answered.argmax(0) == own.argmax(0)).all() else 1.0 * answered

    title = "boundary" if model.p == 2 else "boundary in this plane"
    return Projection(scores, None, rows.rows[pair], names, title)


def _draw_rows(ax: Any, model: Fitted, rows: Array, codes: Array) -> None:
    if (codes < 0).any():
        ax.scatter(*rows[:, codes < 0], 8, GREY, marker="x", linewidths=0.5, label="unlabelled")
    for k, name in enumerate(model.classes):
        style = {"marker": marker(k), "alpha": 0.7, "linewidths": 0, "label": literal(name)}
        ax.scatter(*rows[:, codes == k], 12, colour(k), **style)


def _draw_uncertainty(ax: Any, model: Fitted, rows: Array, tau: Array) -> None:
    """The whole model's answers, with an area that grows with 1 − their probability."""
    sizes, answers = 7 + 110 * (1 - tau.max(0)), tau.argmax(0)
    for k, name in enumerate(model.classes):
        style = {"marker": marker(k), "alpha": 0.6, "linewidths": 0, "label": literal(name)}
        ax.scatter(*rows[:, answers == k], sizes[answers == k], colour(k), **style)
    ax.set_title("predicted class; larger is less sure", fontsize="medium")


def _draw_rule(ax: Any, view: Projection) -> None:
    ellipses: Any = [] if view.outlines is None else view.outlines
    for k, ellipse in enumerate(ellipses):
        ax.plot(*ellipse, color=colour(k), linewidth=1.2)
    points = np.hstack([view.rows, *ellipses])
    points = points[:, ~np.isnan(points).any(0)]
    if not points.size:
        raise ValueError("A model without a density has no ellipses to set the axes by. Give dat.")
    _draw_boundary(ax, view.scores, points)
    ax.plot([], [], color="black", linestyle="--", linewidth=1, label=view.boundary)
    ax.set(xlabel=view.names[0], ylabel=view.names[1])


def _draw_pairs(model: Fitted, rows: Features, codes: Array, columns: list[int], axes: Any) -> Any:
    """The lower triangle of a grid, with the legend in its empty corner."""
    side = len(columns) - 1
    if axes is None:
        size = (1.5 + 1.8 * side, 1.2 + 1.8 * side)
        figure = require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")
        axes = figure.subplots(side, side, squeeze=False)
    if np.shape(axes) != (side, side):
        raise ValueError(f"ax must be a {side}×{side} array of axes, as pyplot.subplots gives.")
    for (i, j), ax in np.ndenumerate(axes):
        if j > i:
            ax.set_axis_off()
            continue
        view = _on_features(model, rows, [columns[j], columns[i + 1]])
        _draw_rows(ax, model, view.rows, codes)
        _draw_rule(ax, view)
        ax.set(xlabel=view.names[0] * (i == side - 1), ylabel=view.names[1] * (j == 0))
    axes[0, -1].legend(*axes[0, 0].get_legend_handles_labels(), fontsize="small", loc="upper right")
    return axes


def _read_columns(features: Any, model: Fitted, most: int) -> list[int]:
    names = feature_names(model)
    numeric = [j for j in range(model.p) if j not in model.levels]
    if len(numeric) < 2:
        raise ValueError("plot_fit needs a model with two features or more that are numeric.")
    if features is None:
        return numeric[:most]
    chosen: list[Any] = [features] if np.isscalar(features) else list(features)
    if not 2 <= len(set(chosen)) == len(chosen) <= most:
        count = "two" if most == 2 else f"two to {most}"
        raise ValueError(f"features must be {count} different features, not {listing(chosen)}.")
    positions = all(isinstance(x, Integral) and x in range(len(names)) for x in chosen)
    if positions and not all(x in names for x in chosen):
        chosen = [int(x) for x in chosen]
    else:
        chosen = locate_columns(pd.DataFrame(columns=names), chosen, "The model")
    if not set(chosen) <= set(numeric):
        raise ValueError("features must be numeric; a factor has no axis.")
    return chosen


def _draw_boundary(ax: Any, scores: Callable[[Array], Array], points: Array) -> None:
    margin = 0.04 * np.ptp(points, axis=1)
    x, y = np.linspace(points.min(1) - margin, points.max(1) + margin, _GRID).T
    joint = scores(np.reshape(np.meshgrid(x, y), (2, -1))).reshape(-1, _GRID, _GRID)
    # Each class is drawn against the later ones only, or dashes would be drawn over each other.
    for k in range(len(joint) - 1):
        lead = joint[k] - joint[k + 1 :].max(0)
        lead = np.ma.masked_where(joint.argmax(0) < k, lead)
        if lead.count() and lead.min() < 0 < lead.max():
            ax.contour(x, y, lead, [0], colors="black", linestyles="--", linewidths=1)
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
