"""A fit on two features: its rows, class ellipses and decision boundary."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._families.average import Average
from gmmsslm._families.power import PowerRule
from gmmsslm._families.student import StudentMixture
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.data import read_judged, read_rows
from gmmsslm._inputs.features import locate_columns
from gmmsslm._model.average import AutoFit
from gmmsslm._model.given import read_parameters
from gmmsslm._model.parameters import Parameters, feature_names, reordered
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal, marker

_OUTSIDE = 0.05  # the share of a class that lies outside its ellipse
_GRID = 300


def plot_fit(
    paralist: Any,
    dat: Any = None,
    zm: Any = None,
    *,
    features: Any = None,
    ax: Any = None,
    na_values: Any = None,
) -> Any:
    """Draw rows by class, each class's 95% ellipse, and the decision boundary.

    A model with more than two features is reduced to its marginal on the chosen two. The boundary
    is then that of a classifier that sees only those, and the legend says so.

    Parameters
    ----------
    paralist : a fit, parameters or a dict
    dat : DataFrame or (n, p) array, optional
        Rows with all the model's features. By default a fit's training rows, else none.
    zm : labels with gaps, or the name of a column of ``dat``, optional
        Without it the rows of ``dat`` are drawn as unlabelled.
    features : two names or positions from 0, optional
        By default the first two.
    ax : matplotlib axes, optional
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    The axes.

    Examples
    --------
    >>> wdbc = gm.datasets.load_uci("wdbc")
    >>> fit = gm.gmmsslm(wdbc.dat, wdbc.zm, type="com")
    >>> gm.plot_fit(fit, features=["worst_perimeter", "worst_concave_points"]).get_xlabel()
    'worst_perimeter'
    """
    parameters = read_parameters(paralist=paralist)
    pair = _read_pair(features, parameters)
    rows, codes = _read_points(paralist, parameters, dat, zm, na_values)
    marginal = _on_two_features(paralist if isinstance(paralist, AutoFit) else parameters, pair)
    ax, rows, ellipses = axes_for(ax), rows[pair], _ellipses(marginal)
    if (codes < 0).any():
        ax.scatter(*rows[:, codes < 0], 14, GREY, marker="x", linewidths=0.7, label="unlabelled")
    for k, name in enumerate(parameters.classes):
        style = {"marker": marker(k), "alpha": 0.7, "linewidths": 0, "label": literal(name)}
        ax.scatter(*rows[:, codes == k], 18, colour(k), **style)
        ax.plot(*ellipses[k], color=colour(k))
    points = np.hstack([rows, *ellipses])
    points = points[:, ~np.isnan(points).any(0)]
    if not points.size:
        raise ValueError("A logistic fit has no ellipses to set the axes by. Give dat.")
    _draw_boundary(ax, marginal, points)
    label = "marginal boundary" if marginal.has_density else "boundary at the others' means"
    label = "boundary" if parameters.p == 2 else label
    ax.plot([], [], color="black", linestyle="--", linewidth=1, label=label)
    names = feature_names(parameters)
    ax.set(xlabel=literal(names[pair[0]]), ylabel=literal(names[pair[1]]))
    legend(ax)
    return ax


def _read_pair(features: Any, parameters: Parameters) -> list[int]:
    names = feature_names(parameters)
    numeric = [j for j in range(parameters.p) if j not in parameters._levels]
    if len(numeric) < 2:
        raise ValueError("plot_fit needs a model with two features or more that are numeric.")
    if features is None:
        return numeric[:2]
    pair: list[Any] = [features] if np.isscalar(features) else list(features)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"features must be two different features, not {listing(pair)}.")
    positions = all(isinstance(x, Integral) and x in range(len(names)) for x in pair)
    if positions and not all(x in names for x in pair):
        pair = [int(x) for x in pair]
    else:
        pair = locate_columns(pd.DataFrame(columns=names), pair, "The model")
    if not set(pair) <= set(numeric):
        raise ValueError("features must be numeric; a factor has no axis.")
    return pair


def _on_two_features(parameters: Parameters, pair: list[int]) -> Rule:
    """The marginal rule, in the user's units."""
    if isinstance(parameters, AutoFit):
        rules = tuple(_on_two_features(member, pair) for member in parameters._members)
        return Average(rules, parameters._rule.weights)
    places = [j - sum(factor < j for factor in parameters._levels) for j in pair]
    numeric = parameters._changed(_spec=parameters._spec._replace(levels=()))
    return reordered(numeric, "feature", np.array(places))._rule


def _read_points(
    paralist: Any, parameters: Parameters, dat: Any, zm: Any, na_values: Any
) -> tuple[Array, Array]:
    """Rows (p, n) and their class codes."""
    if dat is not None and zm is None:
        rows = read_rows(dat, parameters).rows
        return rows, np.full(rows.shape[1], -1)
    if dat is None and zm is not None:
        raise ValueError("zm labels the rows of dat. Give dat too, or neither.")
    data = paralist._data if isinstance(paralist, Parameters) else None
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
