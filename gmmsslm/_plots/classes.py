"""The plot of a fitted classifier: its rows, its class ellipses and its decision boundary."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast, overload

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._inputs.arguments import choice, int_if_whole, listing
from gmmsslm._inputs.features import Features, locate_columns
from gmmsslm._inputs.reading import Data
from gmmsslm._inputs.tables import read_rows, read_test_data
from gmmsslm._plots.quantiles import plot_new_distances, plot_training_distances
from gmmsslm._plots.style import (
    GREY,
    AxesArray,
    axes_for,
    colour,
    legend,
    literal,
    marker,
    new_grid,
)
from gmmsslm._results.fitted import Fitted, feature_names, model_columns
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._types import LabelColumn, MissingCodes
from gmmsslm._verbs.coordinates import project

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The proportion of a class that lies outside its ellipse.
_OUTSIDE_ELLIPSE = 0.05
# The decision boundary is traced on a grid with this many points along each axis.
_GRID_SIZE = 300
# The axes extend beyond the rows and the ellipses by this fraction of their range.
_MARGIN = 0.04
_MAX_FEATURES_IN_PAIRS = 6
# The width and the height of one panel of kind="pairs", in inches.
_PAIRS_PANEL_SIZE = 1.8
# With kind="uncertainty", a marker's area in points² is a linear function of the probability
# that its predicted class is wrong.
_AREA_IF_CERTAIN = 7
_AREA_PER_UNCERTAINTY = 110


class Projection(NamedTuple):
    """A model and its rows in one plane."""

    scores: Callable[[Array], Array]  # from points of the plane (2, m) to class scores (g, m)
    outlines: Array | None  # the ellipses (g, 2, points), if the model has any
    rows: Array  # (2, n)
    axis_labels: list[str]
    boundary_label: str  # what the boundary in this plane is, for the legend


@overload
def plot_fit(
    paralist: Model,
    dat: Data | None = None,
    zm: LabelColumn | None = None,
    *,
    features: Iterable[Hashable] | None = None,
    kind: Literal["classes", "uncertainty", "qq"] = "classes",
    ax: Axes | None = None,
    na_values: MissingCodes = None,
) -> Axes: ...


@overload
def plot_fit(
    paralist: Model,
    dat: Data | None = None,
    zm: LabelColumn | None = None,
    *,
    features: Iterable[Hashable] | None = None,
    kind: Literal["pairs"],
    ax: AxesArray | None = None,
    na_values: MissingCodes = None,
) -> AxesArray: ...


def plot_fit(
    paralist: Model,
    dat: Data | None = None,
    zm: LabelColumn | None = None,
    *,
    features: Iterable[Hashable] | None = None,
    kind: Literal["classes", "uncertainty", "pairs", "qq"] = "classes",
    ax: Axes | AxesArray | None = None,
    na_values: MissingCodes = None,
) -> Axes | AxesArray:
    """Plot the rows by class, with each class's 95% ellipse and the decision boundary.

    A model with more than two numeric features is shown in its first two
    `discriminant_coordinates`, or on the two features that you choose. The boundary is then that
    of a classifier that sees only this plane, and the legend says so. Some models, such as a
    logistic fit, cannot leave features out. For those, the other features are held at their means,
    and factors at their most common levels.

    If the model has fewer than two numeric features, the plot shows each row's posterior
    probability instead.

    Parameters
    ----------
    paralist : fitted model, Parameters or dict
        The model to plot.
    dat : DataFrame or array_like of shape (n, p), optional
        The rows to draw, with all of the model's features. By default the training rows are drawn,
        if the model has any.
    zm : array_like or str, optional
        The class labels of ``dat``, or the name of their column. Without it, the rows of ``dat``
        are drawn as unlabelled.
    features : list of str or list of int, optional
        The names of two numeric features, or their positions counted from 0. With ``kind="pairs"``
        there may be up to six, and the default is the first six.
    kind : {"classes", "uncertainty", "pairs", "qq"}, default "classes"
        "classes" colours the rows by their labels. "uncertainty" colours them by their predicted
        class, which follows any threshold or costs, and draws them larger the less probable that
        class is. "pairs" draws a panel for each pair of features. "qq" plots the quantiles of each
        class's Mahalanobis distances against those that the model implies; see the Notes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. For "pairs" of m features, this is an (m − 1) × (m − 1) array of axes.
        By default a new figure is opened.
    na_values : scalar or list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot. With ``kind="pairs"``, the result is a square array of axes.

    See Also
    --------
    plot_missingness : Show which rows have missing labels.
    discriminant_coordinates : The coordinates in which many features are shown.

    Notes
    -----
    With ``kind="qq"``, a class that the model describes lies along the diagonal, and one with
    heavier tails bends upwards. For p numeric features, the squared distance is χ² with p degrees
    of freedom in a Gaussian class, and p times F(p, ν) in a t class. Distances are measured after
    any transform, and leave out factors. Skew-t classes, logistic fits, averages of models and fits
    with ``density_weight < 1`` are refused.

    The labelled rows alone are not a random sample of their class, since those near the boundary
    tend to lose their labels. So an unlabelled row counts in each class by its posterior
    probability, and ``dat`` should include such rows. Training rows also count by their weights.

    For a row with missing values, the distance is computed from its observed features. It is then
    converted to the same quantile of the distribution for all p features. That assumes that the
    values are missing completely at random.

    The reference distribution treats the parameters as known, so the training rows of a
    small class look better than new rows would.

    Examples
    --------
    >>> wdbc = gm.datasets.load_uci("wdbc")
    >>> fit = gm.gmmsslm(wdbc.dat, wdbc.zm, type="com")
    >>> gm.plot_fit(fit, features=["worst_perimeter", "worst_concave_points"]).get_xlabel()
    'worst_perimeter'

    The dashed line shows how these two features alone would separate the classes.
    """
    choice("kind", kind, ("classes", "uncertainty", "pairs", "qq"))
    model = as_fitted(paralist)
    rows, codes = _read_rows_and_labels(model, dat, zm, na_values)
    if kind == "qq":
        if features is not None:
            raise ValueError('kind="qq" uses all of the numeric features. Leave out features.')
        if dat is None:
            return plot_training_distances(model, cast("Axes | None", ax))
        return plot_new_distances(model, rows, codes, zm is not None, cast("Axes | None", ax))

    # Only the overloads can say that "pairs" goes with an array of axes, and the rest with one.
    if kind == "pairs":
        columns = _read_columns(features, model, _MAX_FEATURES_IN_PAIRS)
        return _draw_pairs(cast("AxesArray | None", ax), model, rows, codes, columns)
    ax = cast("Axes | None", ax)

    if features is None and len(_numeric_columns(model)) < 2:
        ax = axes_for(ax, entries=model.g + 1)  # the classes and "unlabelled"
        _draw_probabilities(ax, model, rows, codes)
        return ax

    projection = _choose_projection(model, rows, features)
    ax = axes_for(ax, entries=model.g + 2)  # the classes, "unlabelled" and the boundary
    if kind == "uncertainty":
        _draw_uncertainty(ax, model, rows, projection.rows)
    else:
        _draw_rows(ax, model.classes, projection.rows, codes)
    _draw_model(ax, projection)
    legend(ax)
    return ax


# Reading the arguments


def _read_rows_and_labels(
    model: Fitted, dat: Data | None, zm: LabelColumn | None, na_values: MissingCodes
) -> tuple[Features, Array]:
    """Return the rows to draw and their class codes (n,), which are −1 for unlabelled rows.

    A training row that has votes instead of a label gets the class with the most votes.
    """
    if zm is not None:
        if dat is None:
            raise ValueError("zm holds the labels of the rows of dat. Give dat too, or neither.")
        study = read_test_data(dat, zm, model, "zm", na_values)
        return study.features, study.labels.codes

    if dat is not None:
        rows = read_rows(dat, model)
    elif model.study is not None:
        study = model.study.take(model.study.counts > 0)
        return model_columns(model, study), study.labels.leading
    else:
        no_rows = np.empty((model.p, 0))
        rows = Features(no_rows, model.features, None, model.levels)
    return rows, np.full(rows.n, -1)


def _numeric_columns(model: Fitted) -> list[int]:
    """Return the positions of the features that are not factors."""
    return [j for j in range(model.p) if j not in model.levels]


def _read_columns(features: Iterable[Hashable] | None, model: Fitted, max_count: int) -> list[int]:
    """Return the positions of the chosen features, or else of the first numeric ones."""
    numeric = _numeric_columns(model)
    if len(numeric) < 2:
        raise ValueError("plot_fit needs a model with at least two numeric features.")
    if features is None:
        return numeric[:max_count]

    chosen: list[Any] = [features] if np.isscalar(features) else list(features)
    chosen = [int_if_whole(key) for key in chosen]
    has_repeats = len(set(chosen)) < len(chosen)
    if has_repeats or not 2 <= len(chosen) <= max_count:
        count = "two" if max_count == 2 else f"two to {max_count}"
        raise ValueError(f"features must be {count} different features, not {listing(chosen)}.")

    # Whole numbers are positions, unless they are all names of columns.
    names = feature_names(model)
    are_positions = all(isinstance(key, Integral) and key in range(model.p) for key in chosen)
    if are_positions and not all(key in names for key in chosen):
        columns = [int(key) for key in chosen]
    else:
        columns = locate_columns(pd.DataFrame(columns=names), chosen, "The model")

    if not set(columns) <= set(numeric):
        raise ValueError("features must be numeric, because a factor cannot be drawn on an axis.")
    return columns


# Projecting the model on a plane


def _call_rule(model: Fitted, method: str, argument: object) -> Any:
    """Call an `optional` method of the model's rule. Return None if there is no such method."""
    parameters = model.abilities.parameters
    if parameters is None:
        return None
    return optional(parameters.rule, method, argument)


def _choose_projection(
    model: Fitted, rows: Features, features: Iterable[Hashable] | None
) -> Projection:
    """Project on two features, or on the discriminant coordinates if there are more to show."""
    pair = _read_columns(features, model, 2)
    if features is not None or len(_numeric_columns(model)) == 2:
        return _project_on_features(model, rows, pair)

    # If the classes are not elliptical, `project` estimates their moments from the rows.
    has_ellipses = _call_rule(model, "ellipses", rows.rows) is not None
    if not has_ellipses and rows.n == 0:
        return _project_on_features(model, rows, pair)

    mixture, coordinates = project(model, rows, 2)
    return Projection(
        scores=mixture.scores,
        outlines=mixture.outlines(_OUTSIDE_ELLIPSE),
        rows=coordinates,
        axis_labels=["LD1", "LD2"],
        boundary_label="boundary in this plane" if has_ellipses else "approximate boundary",
    )


def _project_on_features(model: Fitted, rows: Features, pair: list[int]) -> Projection:
    """Return the marginal model of two features if there is one, or else a slice of the model."""
    marginal = _call_rule(model, "marginal", pair)
    if marginal is None:
        scores = _scores_on_slice(model, rows, pair)
        outlines = None
        boundary_label = "boundary in this plane"
    else:
        scores = marginal.scores
        outlines = optional(marginal, "outlines", _OUTSIDE_ELLIPSE)
        boundary_label = "boundary for these\ntwo features"
    if model.p == 2:
        boundary_label = "decision boundary"

    names = feature_names(model)
    return Projection(
        scores=scores,
        outlines=outlines,
        rows=rows.rows[pair],
        axis_labels=[literal(names[j]) for j in pair],
        boundary_label=boundary_label,
    )


def _typical_row(model: Fitted, rows: Features) -> Array:
    """Return the mean of each numeric feature and the most common level of each factor, (p,)."""
    values = []
    for j, column in pd.DataFrame(rows.rows.T).items():
        if j in model.levels:
            values.append(column.mode().min())
        else:
            values.append(column.mean())
    return np.array(values)


def _scores_on_slice(model: Fitted, rows: Features, pair: list[int]) -> Callable[[Array], Array]:
    """Return the class scores as a function of two features, with the others at typical values."""
    typical_row = _typical_row(model, rows)

    def scores_at(points: Array) -> Array:
        """Return scores (g, m) that are highest for the predicted class of each point (2, m)."""
        n_points = points.shape[1]
        values = np.tile(typical_row[:, None], n_points)  # (p, m)
        values[pair] = points
        index = None if rows.index is None else pd.RangeIndex(n_points)
        grid = replace(rows, rows=values, index=index)

        scores = model.scores(grid)  # (g, m)
        is_predicted = model.classify(grid, scores) == np.arange(model.g)[:, None]  # (g, m)
        if (is_predicted.argmax(axis=0) == scores.argmax(axis=0)).all():
            return scores
        # A threshold or misclassification costs have moved the boundary from where the scores are
        # equal. So it is traced from the predictions themselves, which is less smooth.
        return is_predicted.astype(float)

    return scores_at


# Drawing


def _draw_probabilities(ax: Axes, model: Fitted, rows: Features, codes: Array) -> None:
    """Draw each row's posterior probability against the numeric feature, or else its rank."""
    if rows.n == 0:
        raise ValueError(
            "The model has fewer than two numeric features, so plot_fit can only draw the "
            "probabilities of rows, and there are no rows. Give dat."
        )
    scores = model.scores(rows)
    _, tau, _ = posterior(scores)
    if model.g == 2:
        probabilities = tau[1]
        event = literal(model.classes[1])
    else:
        probabilities = tau[model.classify(rows, scores), np.arange(rows.n)]
        event = "the predicted class"

    numeric = _numeric_columns(model)
    if numeric:
        positions = rows.rows[numeric[0]]
        axis_label = literal(feature_names(model)[numeric[0]])
    else:
        positions = probabilities.argsort().argsort() + 1
        axis_label = "rank of row"

    _draw_rows(ax, model.classes, np.array([positions, probabilities]), codes)
    ax.set(xlabel=axis_label, ylabel=f"probability of {event}", ylim=(-0.03, 1.03))
    legend(ax)


def _draw_rows(ax: Axes, classes: pd.Index, points: Array, codes: Array) -> None:
    """Draw points (2, n) in the colours of their classes, and unlabelled ones as grey crosses."""
    is_unlabelled = codes < 0
    if is_unlabelled.any():
        x, y = points[:, is_unlabelled]
        ax.scatter(x, y, s=8, c=GREY, marker="x", linewidths=0.5, label="unlabelled")
    for k, name in enumerate(classes):
        x, y = points[:, codes == k]
        ax.scatter(
            x, y, s=12, c=colour(k), marker=marker(k), alpha=0.7, linewidths=0, label=literal(name)
        )


def _draw_uncertainty(ax: Axes, model: Fitted, rows: Features, points: Array) -> None:
    """Draw the rows at points (2, n), by their predicted class c, with areas linear in 1 − τ_c.

    The predictions and the posterior probabilities τ come from all features, and not only from this
    plane. Under a threshold or costs, c need not be the most probable class.
    """
    scores = model.scores(rows)
    predicted = model.classify(rows, scores)
    _, tau, _ = posterior(scores)
    uncertainty = 1 - tau[predicted, np.arange(rows.n)]
    areas = _AREA_IF_CERTAIN + _AREA_PER_UNCERTAINTY * uncertainty
    for k, name in enumerate(model.classes):
        in_class = predicted == k
        x, y = points[:, in_class]
        ax.scatter(
            x,
            y,
            s=areas[in_class],
            c=colour(k),
            marker=marker(k),
            alpha=0.6,
            linewidths=0,
            label=literal(name),
        )
    ax.set_title("predicted class (larger is less certain)", fontsize="medium")


def _draw_model(ax: Axes, projection: Projection) -> None:
    """Draw the class ellipses and the decision boundary, and label the axes."""
    visible = [projection.rows]
    if projection.outlines is not None:
        for k, ellipse in enumerate(projection.outlines):
            ax.plot(ellipse[0], ellipse[1], color=colour(k), linewidth=1.2)
            visible.append(ellipse)

    points = np.hstack(visible)  # (2, m)
    is_complete = ~np.isnan(points).any(axis=0)
    if not is_complete.any():
        raise ValueError(
            "The model has no density, so it has no ellipses, and there are no rows to set the "
            "limits of the axes. Give dat."
        )
    _draw_boundary(ax, projection.scores, points[:, is_complete])

    # Contours get no entry in a legend, so an empty line stands for the boundary.
    ax.plot([], [], color="black", linestyle="--", linewidth=1, label=projection.boundary_label)
    x_label, y_label = projection.axis_labels
    ax.set(xlabel=x_label, ylabel=y_label)


def _draw_boundary(ax: Axes, scores_at: Callable[[Array], Array], points: Array) -> None:
    """Draw the curves on which the two highest class scores are equal, around the points (2, m)."""
    margin = _MARGIN * np.ptp(points, axis=1)
    lower_left = points.min(axis=1) - margin
    upper_right = points.max(axis=1) + margin
    x, y = np.linspace(lower_left, upper_right, _GRID_SIZE).T
    grid = np.reshape(np.meshgrid(x, y), (2, -1))
    scores = scores_at(grid).reshape(-1, _GRID_SIZE, _GRID_SIZE)  # (g, y, x)
    predicted = scores.argmax(axis=0)

    # Each class is compared with the later classes only. Otherwise each boundary would be drawn
    # twice, and the two sets of dashes would merge.
    for k in range(len(scores) - 1):
        difference = scores[k] - scores[k + 1 :].max(axis=0)
        difference = np.ma.masked_where(predicted < k, difference)
        if difference.count() and difference.min() < 0 < difference.max():
            ax.contour(x, y, difference, levels=[0], colors="black", linestyles="--", linewidths=1)
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))


def _draw_pairs(
    axes: AxesArray | None, model: Fitted, rows: Features, codes: Array, columns: list[int]
) -> AxesArray:
    """Draw each pair of features in the lower triangle of a grid, with a legend at the top."""
    side = len(columns) - 1
    if axes is None:
        # The constants leave room for the labels of the axes.
        width = 1.5 + _PAIRS_PANEL_SIZE * side
        height = 1.2 + _PAIRS_PANEL_SIZE * side
        axes = new_grid(side, side, size=(width, height))
    axes = np.asarray(axes, dtype=object)
    if axes.shape != (side, side):
        raise ValueError(
            f"ax must be a {side}×{side} array of axes, such as that of pyplot.subplots."
        )

    for (i, j), ax in np.ndenumerate(axes):
        if j > i:
            ax.set_axis_off()
            continue
        projection = _project_on_features(model, rows, [columns[j], columns[i + 1]])
        _draw_rows(ax, model.classes, projection.rows, codes)
        _draw_model(ax, projection)
        # Only the bottom row and the left column keep their labels.
        if i < side - 1:
            ax.set_xlabel("")
        if j > 0:
            ax.set_ylabel("")

    handles, labels = axes[0, 0].get_legend_handles_labels()
    axes[0, -1].legend(handles, labels, fontsize="small", loc="upper right")
    return axes
