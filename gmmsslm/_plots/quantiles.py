"""The quantile–quantile plot of each class's Mahalanobis distances.

Let row i have the weight w_i, and the probability τ_ik of class k given all that is known of it.
If the model is right, the distribution function of the distances d_ik from class k is estimated by

    Σ_i w_i τ_ik 1(d_ik ≤ d) / Σ_i w_i τ_ik,

whichever rows lost their labels. Using only the labelled rows, or giving each unlabelled row to its
most probable class, would leave out the part of a class that lies near the others.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import betainc, betaincinv, chdtrc, chdtri

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.mixture import squared_distances
from gmmsslm._inputs.features import Features
from gmmsslm._plots.style import GREY, axes_for, colour, legend, literal, marker
from gmmsslm._results.fitted import (
    Fitted,
    missing_probabilities,
    model_columns,
    require_parameters,
    training_data,
    training_scores,
)
from gmmsslm._results.parameters import Parameters, has_class_dependent_missingness

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PURPOSE = 'plot_fit with kind="qq"'
# A large class is drawn at this many evenly spaced ranks, and at as many of its highest ranks.
_MOST_RANKS = 500


def plot_training_distances(model: Fitted, ax: Axes | None) -> Axes:
    """Draw the plot for the training rows, with their weights, labels and votes."""
    parameters = _read_parameters(model)
    study = training_data(model, f"Without dat, {_PURPOSE}")
    memberships = _memberships(training_scores(model), study.labels.codes)
    rows = model_columns(model, study)
    return _draw(model, parameters, rows, memberships * study.counts, ax)


def plot_new_distances(
    model: Fitted, rows: Features, codes: Array, has_labels: bool, ax: Axes | None
) -> Axes:
    """Draw the plot for other rows. Their class codes (n,) are −1 where the label is missing."""
    parameters = _read_parameters(model)
    scores = model.scores(rows)
    if has_labels and (codes < 0).any() and has_class_dependent_missingness(parameters):
        if parameters.covariates:
            raise ValueError(
                f"{_PURPOSE} cannot weight the unlabelled rows of dat, because this model's "
                "mechanism depends on the class and on covariates. Leave out zm."
            )
        # That a label is missing is then evidence of the class.
        scores = scores + np.log(np.asarray(missing_probabilities(model, scores, None)))
    return _draw(model, parameters, rows, _memberships(scores, codes), ax)


def _read_parameters(model: Fitted) -> Parameters:
    """Return the model's parameters, unless they do not describe the classes' distributions."""
    parameters = require_parameters(model, _PURPOSE)
    if not parameters.has_density:
        raise ValueError(
            f"{_PURPOSE} needs the distributions of the classes, and a logistic fit has none. "
            'Use kind="classes".'
        )
    if parameters.spec.density_weight < 1:
        raise ValueError(
            f"{_PURPOSE} needs the distributions of the classes, which mu and sigma do not "
            "describe if density_weight < 1. Fit with density_weight=1."
        )
    if parameters.p == len(parameters.levels):
        raise ValueError(f'{_PURPOSE} needs a numeric feature. Use kind="classes" for factors.')
    return parameters


def _memberships(scores: Array, codes: Array) -> Array:
    """Return τ (g, n): 0 or 1 for a labelled row, and the posterior probabilities otherwise."""
    _, tau, _ = posterior(scores)
    is_own_class = codes == np.arange(len(tau))[:, None]
    return np.where(codes >= 0, is_own_class, tau)


def _draw(
    model: Fitted, parameters: Parameters, rows: Features, weights: Array, ax: Axes | None
) -> Axes:
    """Draw each class's quantiles, given the weight w τ of each row in each class, (g, n)."""
    _, inner_rows = model.unwrapped(rows)
    ellipses = optional(parameters.rule, "ellipses", inner_rows.rows)
    if ellipses is None:
        raise ValueError(
            f'{_PURPOSE} needs Gaussian or t classes, and not skew-t ones. Use kind="classes".'
        )
    classes, features = ellipses  # The numeric features (p, n) are on the scale of the classes.
    p = len(features)
    n_observed = (~np.isnan(features)).sum(axis=0)  # (n,)
    squares = squared_distances(classes, features)  # (g, n)
    dfs = getattr(classes, "df", np.full(parameters.g, np.inf))

    ax = axes_for(ax, entries=model.g)
    for k, name in enumerate(model.classes):
        is_used = (weights[k] > 0) & (n_observed > 0)
        if not is_used.any() or name not in parameters.classes:
            continue
        inner_k = parameters.classes.tolist().index(name)
        df = dfs[inner_k]
        completed = _as_if_complete(squares[inner_k, is_used], n_observed[is_used], p, df)
        probabilities, observed = _weighted_quantiles(completed, weights[k, is_used])
        expected = _upper_quantile(1 - probabilities, p, df)
        x, y = np.sqrt([expected, observed])
        ax.scatter(
            x, y, s=12, c=colour(k), marker=marker(k), alpha=0.7, linewidths=0, label=literal(name)
        )
    ax.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlabel="distance expected under the model", ylabel="Mahalanobis distance")
    legend(ax)
    return ax


def _tail_probability(squares: Array, p: Array, df: float) -> Array:
    """Return P(D² > squares) for p features. In a t class, ν/(ν + D²) is Beta(ν/2, p/2)."""
    if np.isinf(df):
        return chdtrc(p, squares)
    return betainc(df / 2, p / 2, df / (df + squares))


def _upper_quantile(tail: Array, p: int, df: float) -> Array:
    """Return the squared distances that have these tail probabilities, for p features."""
    if np.isinf(df):
        return chdtri(p, tail)
    return df / betaincinv(df / 2, p / 2, tail) - df


def _as_if_complete(squares: Array, n_observed: Array, p: int, df: float) -> Array:
    """Convert squared distances on fewer than p features to equally improbable ones on all p."""
    tail = _tail_probability(squares, n_observed, df)
    # A row that is so far out that its tail probability underflows keeps its own distance.
    is_converted = (n_observed < p) & (tail > 0)
    completed = squares.copy()
    completed[is_converted] = _upper_quantile(tail[is_converted], p, df)
    return completed


def _weighted_quantiles(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return the probabilities (i − ½)/m for a total weight of m, and the values' quantiles there.

    With weights of 1 the quantiles are the sorted values, as in an ordinary plot of quantiles.
    """
    m = max(round(weights.sum()), 1)
    spaced_ranks = np.linspace(1, m, min(m, _MOST_RANKS)).round()
    highest_ranks = m - np.arange(min(m, _MOST_RANKS))
    probabilities = (np.union1d(spaced_ranks, highest_ranks) - 0.5) / m

    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    positions = np.searchsorted(cumulative, probabilities * cumulative[-1])
    return probabilities, values[order][positions]
