"""A fit on two features: its rows, class ellipses and decision boundary."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._extras import require
from gmmsslm._families.average import Average
from gmmsslm._families.student import StudentMixture
from gmmsslm._families.wrappers.power import PowerRule
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.study import read_judged, read_rows
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal, marker
from gmmsslm._results.average import AutoFit
from gmmsslm._results.given import read_parameters
from gmmsslm._results.parameters import Parameters, feature_names, reordered
from gmmsslm._verbs.coordinates import project

_OUTSIDE = 0.05  # the share of a class that lies outside its ellipse
_GRID, _MOST_PAIRS = 300, 6


class View(NamedTuple):
    """A model and its rows (2, n) in one plane."""

    rule: Any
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
    legend says so. A logistic model holds the other features at their means.

    Parameters
    ----------
    paralist : a fit, parameters or a dict
    dat : DataFrame or (n, p) array, optional
        Rows with all the model's features. By default a fit's training rows, else none.
    zm : labels with gaps, or the name of a column of ``dat``, optional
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

    Examples
    --------
    >>> wdbc = gm.datasets.load_uci("wdbc")
    >>> fit = gm.gmmsslm(wdbc.dat, wdbc.zm, type="com")
    >>> gm.plot_fit(fit, features=["worst_perimeter", "worst_concave_points"]).get_xlabel()
    'worst_perimeter'
    """
    choice("kind", kind, ("classes", "uncertainty", "pairs"))
    parameters = read_parameters(paralist=paralist)
    rows, codes = _read_points(paralist, parameters, dat, zm, na_values)
    model = paralist if isinstance(paralist, AutoFit) else parameters
    if kind == "pairs":
        return _draw_pairs(model, rows, codes, _read_columns(features, parameters, _MOST_PAIRS), ax)
    pair = _read_columns(features, parameters, 2)
    view = _on_features(model, rows, pair)
    has_more = parameters.p - len(parameters.levels) > 2
    if features is None and has_more and (parameters.rule.has_density or rows.size):
        classes, coordinates = project(parameters, rows, 2)
        title = "boundary in this plane" if parameters.rule.has_density else "approximate boundary"
        view = View(classes, coordinates, ["LD1", "LD2"], title)
    ax = axes_for(ax, entries=parameters.g + 2)
    if kind == "uncertainty":
        _draw_uncertainty(ax, parameters, view.rows, posterior(parameters.rule.scores(rows))[1])
    else:
        _draw_rows(ax, parameters, view.rows, codes)
    _draw_rule(ax, view)
    legend(ax)
    return ax


def _on_features(model: Parameters, rows: Array, pair: list[int]) -> View:
    rule, names = _on_two_features(model, pair), feature_names(model)
    title = "marginal boundary" if rule.has_density else "boundary in this plane"
    return View(
        rule, rows[pair], [literal(names[j]) for j in pair], "boundary" if model.p == 2 else title
    )


def _draw_rows(ax: Any, parameters: Parameters, rows: Array, codes: Array) -> None:
    if (codes < 0).any():
        ax.scatter(*rows[:, codes < 0], 8, GREY, marker="x", linewidths=0.5, label="unlabelled")
    for k, name in enumerate(parameters.classes):
        style = {"marker": marker(k), "alpha": 0.7, "linewidths": 0, "label": literal(name)}
        ax.scatter(*rows[:, codes == k], 12, colour(k), **style)


def _draw_uncertainty(ax: Any, parameters: Parameters, rows: Array, tau: Array) -> None:
    """The whole model's answers, with an area that grows with 1 − their probability."""
    sizes, answers = 7 + 110 * (1 - tau.max(0)), tau.argmax(0)
    for k, name in enumerate(parameters.classes):
        style = {"marker": marker(k), "alpha": 0.6, "linewidths": 0, "label": literal(name)}
        ax.scatter(*rows[:, answers == k], sizes[answers == k], colour(k), **style)
    ax.set_title("predicted class; larger is less sure", fontsize="medium")


def _draw_rule(ax: Any, view: View) -> None:
    ellipses = _ellipses(view.rule)
    for k, ellipse in enumerate(ellipses):
        ax.plot(*ellipse, color=colour(k), linewidth=1.2)
    points = np.hstack([view.rows, *ellipses])
    points = points[:, ~np.isnan(points).any(0)]
    if not points.size:
        raise ValueError("A model without a density has no ellipses to set the axes by. Give dat.")
    _draw_boundary(ax, view.rule, points)
    ax.plot([], [], color="black", linestyle="--", linewidth=1, label=view.boundary)
    ax.set(xlabel=view.names[0], ylabel=view.names[1])


def _draw_pairs(model: Parameters, rows: Array, codes: Array, columns: list[int], axes: Any) -> Any:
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


def _read_columns(features: Any, parameters: Parameters, most: int) -> list[int]:
    names = feature_names(parameters)
    numeric = [j for j in range(parameters.p) if j not in parameters.levels]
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


def _on_two_features(parameters: Parameters, pair: list[int]) -> Rule:
    """The marginal rule, in the user's units."""
    if isinstance(parameters, AutoFit):
        rules = tuple(_on_two_features(member, pair) for member in parameters.members)
        return Average(rules, parameters.rule.weights)
    places = [j - sum(factor < j for factor in parameters.levels) for j in pair]
    numeric = parameters._changed(spec=parameters.spec._replace(levels=()))
    return reordered(numeric, "feature", np.array(places)).rule


def _read_points(
    paralist: Any, parameters: Parameters, dat: Any, zm: Any, na_values: Any
) -> tuple[Array, Array]:
    """Rows (p, n) and their class codes."""
    if dat is not None and zm is None:
        rows = read_rows(dat, parameters).rows
        return rows, np.full(rows.shape[1], -1)
    if dat is None and zm is not None:
        raise ValueError("zm labels the rows of dat. Give dat too, or neither.")
    data = paralist.study if isinstance(paralist, Parameters) else None
    if dat is not None:
        data = read_judged(dat, zm, parameters, "zm", na_values)
    if data is None:
        return np.empty((parameters.p, 0)), np.empty(0, dtype=int)
    return data.features.rows[:, data.counts > 0], data.labels.codes[data.counts > 0]


def _ellipses(rule: Any) -> Array:
    """(g, 2, points)."""
    if not rule.has_density:
        return np.empty((len(rule.pi), 2, 0))
    if isinstance(rule, PowerRule):
        return rule.powers.backward(_ellipses(rule.inner))
    angles = np.linspace(0, 2 * np.pi, 200)
    squared_radius = np.full(len(rule.pi), -2 * np.log(_OUTSIDE))
    if isinstance(rule, StudentMixture):
        squared_radius = rule.df * np.expm1(squared_radius / rule.df)
    circles = np.sqrt(squared_radius)[:, None, None] * np.array([np.cos(angles), np.sin(angles)])
    return rule.mu[..., None] + np.linalg.cholesky(rule.sigma) @ circles


def _draw_boundary(ax: Any, rule: Rule, points: Array) -> None:
    margin = 0.04 * np.ptp(points, axis=1)
    x, y = np.linspace(points.min(1) - margin, points.max(1) + margin, _GRID).T
    joint = rule.scores(np.reshape(np.meshgrid(x, y), (2, -1))).reshape(-1, _GRID, _GRID)
    # Each class is drawn against the later ones only, or dashes would be drawn over each other.
    for k in range(len(joint) - 1):
        lead = joint[k] - joint[k + 1 :].max(0)
        lead = np.ma.masked_where(joint.argmax(0) < k, lead)
        if lead.count() and lead.min() < 0 < lead.max():
            ax.contour(x, y, lead, [0], colors="black", linestyles="--", linewidths=1)
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
