"""How the probability of a missing label varies with entropy: the numbers of `plot_missingness`.

The curves are functions of −log entropy, where the entropy is that of a row's posterior class
probabilities. It is large for the rows that are easy to classify.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from gmmsslm._assessment.missing_proportions import missing_proportions
from gmmsslm._assessment.totals import Z_95, wilson
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inference.intervals import covariance_of
from gmmsslm._inputs.arguments import check_sizes, choice, number, vector, whole_number
from gmmsslm._inputs.covariates import Covariates
from gmmsslm._inputs.features import as_table, read_features
from gmmsslm._inputs.input_warnings import warn_of_doubtful_classes
from gmmsslm._inputs.labels import per_row, read_labels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_test_data
from gmmsslm._labels.logistic import logistic
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import (
    Fitted,
    missing_probabilities,
    model_columns,
    require_likelihood_fit,
    require_parameters,
    training_data,
)
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._results.parameters import covariates_in
from gmmsslm._types import LabelColumn, MissingCodes, Numbers, Table, Values

# R's ksmooth puts the quartiles of a normal kernel at ± a quarter of the bandwidth, and truncates
# the kernel at 4 standard deviations.
_SD_PER_BANDWIDTH = 0.3706506
_TRUNCATION_IN_SD = 4
# The default range ends at this quantile of −log entropy. The long tail of very easy rows would
# otherwise squeeze all the other rows into a corner of the plot.
_LAST_QUANTILE = 0.95
# The grid has a point for each row, within these limits.
_FEWEST_POINTS = 100
_MOST_POINTS = 1000
# The user's entropies may exceed their maximum, log g, by this much, to allow for rounding.
_ENTROPY_TOLERANCE = 1e-3
# The tolerance of the optimiser in the logistic regression on log entropy.
_REGRESSION_TOLERANCE = 1e-9


class Entropies(NamedTuple):
    """The rows' entropies and missing-label indicators, with the model's mechanism if any."""

    # Each row's −log entropy, (n,).
    ease: Array
    # Whether its label is missing, (n,).
    missing: Array
    # Its weight, (n,).
    counts: Array
    # Its probability of a missing label under the model's mechanism, (n,).
    fitted_probabilities: Array | None = None
    # The mechanism's `design_from_entropy`.
    design: Callable[[Array], Array | None] | None = None
    # The mechanism's coefficients.
    xi: Array | None = None
    # The covariance of the fit's last two coefficients, which are ξ wherever a band is drawn.
    xi_covariance: Array | None = None


class _Curve(NamedTuple):
    """Probabilities on a grid, with their pointwise 95% confidence limits."""

    estimate: Array
    low: Array
    high: Array


def missingness_table(
    dat: Table | Fitted,
    g: int | None = None,
    parlist: Model | None = None,
    zm: LabelColumn | None = None,
    bandwidth: float | None = None,
    range_x: Numbers | None = None,
    *,
    kernel: Literal["normal", "box"] = "normal",
    by: Hashable | Values | None = None,
    na_values: MissingCodes = None,
) -> pd.DataFrame:
    """Tabulate how the proportion of missing labels varies with entropy, or with another variable.

    These are the numbers that `plot_missingness` draws, and the arguments are the same.

    Parameters
    ----------
    dat : fitted model, DataFrame, (n, p) array or (n,) array
        Any fitted model, whose training rows are then used; or features, with ``parlist`` and
        ``zm``; or a vector of entropies (with natural logarithms), with ``zm``.
    g : int, optional
        The number of classes. It is checked if it is given.
    parlist : fitted model or dict, optional
        The model that gives the entropies, if ``dat`` holds features.
    zm : array-like or str, optional
        The labels, or the name of their column in ``dat``. None, NaN, NA and empty text are
        missing labels.
    bandwidth : float, optional
        The bandwidth of the kernel, as in R's ``ksmooth``: the width of the box kernel, or 2.698
        standard deviations of the normal one. By default it is the length of the default range
        times n^(−1/5).
    range_x : (float, float), optional
        The lowest and highest −log entropy. By default the range covers all rows but the 5% that
        are easiest to classify.
    kernel : {"normal", "box"}, default "normal"
        The kernel of the smoother.
    by : str or array-like, optional
        "class", the name of a feature or a covariate, or a value for each row. The table then
        compares the observed and fitted proportions of missing labels in each predicted class, or
        at each level of that variable. A numeric variable with more than eight values is cut into
        eight bins at its quantiles. ``dat`` must be a fitted model.
    na_values : scalar or list, optional
        Further codes for a missing label.

    Returns
    -------
    DataFrame
        Without ``by``, there is a row for each point of an evenly spaced grid over ``range_x``. The
        grid has n points, but at least 100 and at most 1000. The columns are:

        - ``neg_log_entropy``, ``entropy``: the point of the grid.
        - ``kernel``: the Nadaraya–Watson estimate of the probability of a missing label. It is NaN
          where no row is near.
        - ``logistic``: that probability under the model's ξ or, if the model has no ξ, from a
          logistic regression on log entropy. If the entropy alone does not determine the model's
          probability, the rows' fitted probabilities are smoothed with the kernel.
        - ``ecdf_labelled``, ``ecdf_unlabelled``: the proportions of labelled and of unlabelled rows
          that have at most this entropy.
        - ``kernel_low``, ``kernel_high``, ``logistic_low``, ``logistic_high``: pointwise 95%
          confidence limits, which treat the entropies as known. The last two are NaN if the curve
          has no standard errors.

        With ``by``, there is a row for each level, with the columns:

        - ``value``, ``rows``: the level, and its number of rows.
        - ``missing``: the observed proportion of missing labels.
        - ``low``, ``high``: Wilson's 95% confidence limits for that proportion.
        - ``fitted``: the proportion that the model expects.

    See Also
    --------
    plot_missingness, missingness_test

    Examples
    --------
    >>> entropy = np.exp([-1, -1, -1, -1, -3, -3])
    >>> zm = [None, None, None, "a", None, "b"]
    >>> table = gm.missingness_table(entropy, zm=zm, bandwidth=1, range_x=(1, 3))
    >>> table.iloc[[0, -1], :4].round(3)
        neg_log_entropy  entropy  kernel  logistic
    0               1.0    0.368    0.75      0.75
    99              3.0    0.050    0.50      0.50

    Both estimates say that 75% of the labels are missing at the higher entropy, and 50% at the
    lower one.
    """
    if by is not None:
        return missing_proportions_of_fit(dat, by, parlist, zm)
    entropies = read_entropies(dat, g, parlist=parlist, zm=zm, na_values=na_values)
    return missingness_curves(entropies, bandwidth, range_x, kernel)


def missing_proportions_of_fit(
    fit: object, by: Hashable | Values, parlist: Model | None, zm: LabelColumn | None
) -> pd.DataFrame:
    """Check the arguments that accompany ``by``, and tabulate the missing labels by it."""
    if parlist is not None or zm is not None or not isinstance(fit, Fitted):
        raise ValueError(
            "by needs a fit alone, because it uses the fit's training rows. Give the fit as dat, "
            "and leave out parlist and zm."
        )
    return missing_proportions(fit, by)


def read_entropies(
    dat: Table | Fitted,
    g: int | None,
    parlist: Model | None,
    zm: LabelColumn | None,
    na_values: MissingCodes,
) -> Entropies:
    """Get the entropies from a fit, from features and a model, or from the user's own vector."""
    is_g_valid = g is None or np.isscalar(g)
    if not is_g_valid:
        raise ValueError(
            "The second argument is g, the number of classes, as in R. Pass the model and the "
            "labels by name, as parlist= and zm=."
        )

    if isinstance(dat, Fitted):
        if parlist is not None or zm is not None:
            raise ValueError(
                "A fit brings its own rows and labels, so it takes neither parlist nor zm. For "
                "other rows, pass their features as dat, with parlist= and zm=."
            )
        study = training_data(dat, "The missingness plot")
        study = replace(study, features=model_columns(dat, study))
        entropies = _entropies_under_model(dat, study, g)
    elif parlist is None:
        entropies = _entropies_from_vector(dat, zm, g, na_values)
    else:
        model = as_fitted(parlist)
        study = read_test_data(dat, zm, model, "zm", na_values)
        study = replace(study, covariates=Covariates(covariates_in(dat, model)))
        entropies = _entropies_under_model(model, study, g)

    if entropies.missing.all() or not entropies.missing.any():
        quantifier = "Every" if entropies.missing.any() else "No"
        raise ValueError(
            f"{quantifier} label in zm is missing, so there is nothing to compare. Give labels of "
            "which some are missing. To use a fit of type 'com', pass it as parlist=."
        )
    return entropies


def _entropies_under_model(model: Fitted, study: Study, g: int | None) -> Entropies:
    """Compute the entropies of the rows that have some weight and whose label was sought."""
    check_sizes(g=(g, model.g))
    study = study.take((study.counts > 0) & study.labels.asked)
    scores = model.scores(study.features)
    _, tau, log_tau = posterior(scores)
    entropies = Entropies(-log_entropy(log_tau), study.labels.missing, study.counts)

    q = missing_probabilities(model, scores, study.covariates.terms)  # (g or 1, n)
    if q is None:
        return entropies
    parameters = require_parameters(model, "A mechanism")
    xi_covariance = None
    with suppress(ValueError):  # without standard errors, the curve has no confidence band
        fit = require_likelihood_fit(model, "A band")
        xi_covariance = covariance_of(fit, None)[-2:, -2:]
    return entropies._replace(
        fitted_probabilities=(tau * q).sum(axis=0),
        design=mechanism_of(parameters.spec, model.g).design_from_entropy,
        xi=parameters.xi,
        xi_covariance=xi_covariance,
    )


def _entropies_from_vector(
    dat: Any, zm: LabelColumn | None, g: int | None, na_values: MissingCodes
) -> Entropies:
    """Check the entropies and the labels that the user gave."""
    if isinstance(dat, dict) or np.ndim(dat) != 1 or zm is None:
        raise ValueError(
            "Give a fit alone, or features with parlist= and zm=, or a vector of entropies "
            "with zm=."
        )
    features = read_features(as_table(dat, "dat"))
    entropy = features.rows[0]
    label_values = per_row(zm, features, "zm")
    labels = read_labels(label_values, "zm", na_values)
    warn_of_doubtful_classes(labels, label_values, "zm", na_values)

    g = max(len(labels.classes), 2) if g is None else whole_number("g", g, 2)
    is_impossible = (entropy < 0) | (entropy > np.log(g) + _ENTROPY_TOLERANCE)
    if is_impossible.any():
        raise ValueError(
            f"Without parlist, dat must hold entropies in nats, from 0 to log({g}), but it runs "
            f"from {entropy.min():.3g} to {entropy.max():.3g}. If it is a feature, give parlist. "
            "If there are more classes, give g."
        )
    positive_entropy = np.maximum(entropy, np.finfo(float).tiny)
    return Entropies(-np.log(positive_entropy), labels.codes < 0, np.ones(features.n))


def weighted_quantiles(values: Array, counts: Array, levels: ArrayLike) -> Array:
    """Return weighted quantiles, at levels that are strictly between 0 and 1.

    A quantile is where the weighted empirical distribution function crosses the level. If the
    function is flat at that level, it is the middle of the flat part.
    """
    order = np.argsort(values)
    cumulative_counts = np.cumsum(counts[order])
    wanted_counts = np.multiply(levels, cumulative_counts[-1])
    first = np.searchsorted(cumulative_counts, wanted_counts, side="left")
    last = np.searchsorted(cumulative_counts, wanted_counts, side="right")
    return (values[order[first]] + values[order[last]]) / 2


def missingness_curves(
    entropies: Entropies, bandwidth: float | None, range_x: Numbers | None, kernel: str
) -> pd.DataFrame:
    """Check the options of the smoother, and evaluate every curve of `missingness_table`."""
    choice("kernel", kernel, ("normal", "box"))
    n = entropies.counts.sum()
    default_width = _default_width(entropies)
    if bandwidth is None:
        bandwidth = default_width * n**-0.2
    else:
        bandwidth = number("bandwidth", bandwidth, 0)

    if range_x is None:
        low = entropies.ease.min()
        high = low + default_width
    else:
        low, high = vector("range_x", range_x, 2)
    if low >= high:
        raise ValueError(f"range_x must run from low to high, but is ({low:g}, {high:g}).")
    n_points = int(np.clip(n, _FEWEST_POINTS, _MOST_POINTS))
    grid = np.linspace(low, high, n_points)

    smoothed, effective_sizes = _smooth(entropies.missing, entropies, grid, bandwidth, kernel)
    kernel_low, kernel_high = wilson(smoothed, effective_sizes)
    model_curve = _model_curve(entropies, grid, bandwidth, kernel)
    return pd.DataFrame(
        {
            "neg_log_entropy": grid,
            "entropy": np.exp(-grid),
            "kernel": smoothed,
            "logistic": model_curve.estimate,
            "ecdf_labelled": _entropy_ecdf(entropies, ~entropies.missing, grid),
            "ecdf_unlabelled": _entropy_ecdf(entropies, entropies.missing, grid),
            "kernel_low": kernel_low,
            "kernel_high": kernel_high,
            "logistic_low": model_curve.low,
            "logistic_high": model_curve.high,
        }
    )


def _default_width(entropies: Entropies) -> float:
    """Return the length of the default range of −log entropy, which is never zero."""
    last = weighted_quantiles(entropies.ease, entropies.counts, _LAST_QUANTILE)
    width = float(last - entropies.ease.min())
    return width or np.ptp(entropies.ease) or 1.0


def _entropy_ecdf(entropies: Entropies, is_chosen: Array, grid: Array) -> Array:
    """Return the proportion of the chosen rows whose entropy is at most that of each point."""
    neg_log_entropy = entropies.ease[is_chosen]
    counts = entropies.counts[is_chosen]
    cumulative_counts = [counts[neg_log_entropy >= point].sum() for point in grid]
    return np.array(cumulative_counts) / counts.sum()


def _smooth(
    response: Array, entropies: Entropies, grid: Array, bandwidth: float, kernel: str
) -> tuple[Array, Array]:
    """Return the Nadaraya–Watson regression of a response (n,) in [0, 1] on −log entropy.

    Let row i have the count c_i, and the kernel weight K_i at a point of the grid. The two results
    hold, for each point, the estimate and the effective number of rows behind it,

        Σ c_i K_i y_i / Σ c_i K_i    and    (Σ c_i K_i)² / Σ c_i K_i².

    Both are NaN where no row is within the kernel's support.
    """
    half_width = 0.5 if kernel == "box" else _TRUNCATION_IN_SD * _SD_PER_BANDWIDTH
    estimates = np.full(len(grid), np.nan)
    effective_sizes = np.full(len(grid), np.nan)
    for j, point in enumerate(grid):
        distances = (entropies.ease - point) / bandwidth
        is_near = np.abs(distances) <= half_width
        if not is_near.any():
            continue
        counts = entropies.counts[is_near]
        weights = counts
        if kernel == "normal":
            z = distances[is_near] / _SD_PER_BANDWIDTH
            weights = counts * np.exp(-(z**2) / 2)
        total = weights.sum()
        estimates[j] = weights @ response[is_near] / total
        effective_sizes[j] = total**2 / (weights**2 / counts).sum()
    # Rounding can put an estimate just outside [0, 1].
    return np.clip(estimates, 0, 1), effective_sizes


def _model_curve(entropies: Entropies, grid: Array, bandwidth: float, kernel: str) -> _Curve:
    """Return the model's probability of a missing label or, without a mechanism, a regression's."""
    if entropies.fitted_probabilities is None or entropies.xi is None or entropies.design is None:
        return _regression_curve(entropies, grid)
    design = entropies.design(grid)
    if design is not None:
        return _logistic_curve(entropies.xi, entropies.xi_covariance, design)
    # The entropy alone does not determine the probability, so the rows' own ones are smoothed.
    smoothed, _ = _smooth(entropies.fitted_probabilities, entropies, grid, bandwidth, kernel)
    return _without_band(smoothed)


def _without_band(estimate: Array) -> _Curve:
    """Return a curve whose confidence limits are NaN."""
    unknown = np.full(len(estimate), np.nan)
    return _Curve(estimate, low=unknown, high=unknown)


def _logistic_curve(coefficients: Array, covariance: Array | None, design: Array) -> _Curve:
    """Return expit(βᵀx) at each column x of a design (2, points).

    The confidence limits are expit(βᵀx ± 1.96 √(xᵀVx)), where V is the covariance of β.
    """
    log_odds = coefficients @ design
    if covariance is None:
        return _without_band(expit(log_odds))
    variance = (design * (covariance @ design)).sum(axis=0)
    half_width = Z_95 * np.sqrt(np.abs(variance))
    return _Curve(
        estimate=expit(log_odds),
        low=expit(log_odds - half_width),
        high=expit(log_odds + half_width),
    )


def _regression_curve(entropies: Entropies, grid: Array) -> _Curve:
    """Fit logit P(the label is missing) = β₀ + β₁x, where x is the standardised −log entropy.

    The covariance of β is the generalised inverse of the information Σ c_i q_i (1 − q_i) x_i x_iᵀ,
    where c_i is the row's count, q_i its fitted probability, and x_i includes the intercept.
    """
    from scipy.optimize import minimize

    centre = entropies.ease.mean()
    spread = entropies.ease.std() or 1.0

    def design_at(neg_log_entropy: Array) -> Array:
        """Return the intercept and the standardised predictor, (2, points)."""
        standardised = (neg_log_entropy - centre) / spread
        return np.array([np.ones(len(standardised)), standardised])

    design = design_at(entropies.ease)
    weights = entropies.counts / entropies.counts.sum()

    def loss(coefficients: Array) -> tuple[float, Array]:
        """Return minus the mean log-likelihood, and its gradient."""
        loglik, q = logistic(coefficients @ design, weights * entropies.missing, weights)
        gradient = design @ (weights * (q - entropies.missing))
        return -loglik.sum(), gradient

    coefficients = minimize(loss, np.zeros(2), jac=True, tol=_REGRESSION_TOLERANCE).x
    q = expit(coefficients @ design)
    information = (design * entropies.counts * q * (1 - q)) @ design.T
    return _logistic_curve(coefficients, np.linalg.pinv(information), design_at(grid))
