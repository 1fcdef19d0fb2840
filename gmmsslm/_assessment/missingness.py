"""How the chance of a missing label varies with entropy: the numbers of `plot_missingness`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from gmmsslm._assessment.imputed_totals import Z_95, wilson
from gmmsslm._assessment.missing_proportions import missing_shares
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inference.intervals import covariance_of
from gmmsslm._inputs.arguments import check_sizes, choice, number, vector, whole
from gmmsslm._inputs.covariates import Covariates
from gmmsslm._inputs.features import as_table, read_features
from gmmsslm._inputs.input_warnings import warn_of_doubtful_classes
from gmmsslm._inputs.labels import per_row, read_labels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_judged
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
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.parameters import covariates_in

# R's ksmooth puts a normal kernel's quartiles at ± a quarter of the bandwidth, and ends it at 4 sd.
_SD_PER_BANDWIDTH, _REACH_IN_SD = 0.3706506, 4


class Entropies(NamedTuple):
    """Each row's −log entropy, whether it lacks a label, and its weight."""

    ease: Array
    missing: Array
    counts: Array
    chances: Array | None = None  # of a gap in each row, if the model has a mechanism
    design: Any = None  # the label model's `design_from_entropy`
    xi: Array | None = None
    xi_covariance: Array | None = None


def missingness_table(
    dat: Any,
    g: int | None = None,
    parlist: Any = None,
    zm: Any = None,
    bandwidth: float | None = None,
    range_x: Any = None,
    *,
    kernel: str = "normal",
    by: Any = None,
    na_values: Any = None,
) -> pd.DataFrame:
    """The numbers behind `plot_missingness`, whose arguments it shares.

    Parameters
    ----------
    dat : features, any fitted model, or entropies
    g : int, optional
        The number of classes; checked if given.
    parlist : a model, optional
        It gives the entropies of features.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    bandwidth : float, optional
        Of the kernel.
    range_x : (low, high), optional
        Of −log entropy.
    kernel : {"normal", "box"}
    by : "class", or the name of a feature or a covariate, optional
        For a fit alone: the share of missing labels in each predicted class, level or eighth of
        the values, with Wilson's interval, beside the share that the fit expects there.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    DataFrame
        With ``by``: each ``value``, its ``rows``, the ``missing`` share with its ``low`` and
        ``high`` ends, and the ``fitted`` one. Otherwise a row per point of an even grid over
        ``range_x`` (n points, but from 100 to 1000):

        - ``neg_log_entropy``, ``entropy``: the point.
        - ``kernel``: the Nadaraya–Watson share of missing labels; NaN where no row is near.
        - ``logistic``: the chance of a missing label under the model's ξ or, if it has none,
          from a logistic regression on log entropy. Where entropy does not determine that chance,
          the rows' chances are smoothed like the missing labels.
        - ``ecdf_labelled``, ``ecdf_unlabelled``: the share of such rows with at most this entropy.
        - ``kernel_low``, ``logistic_low`` and their ``_high``: pointwise 95% bands, which take the
          entropies as known. The second is NaN where the curve has no standard errors.

    Examples
    --------
    >>> entropy, zm = np.exp([-1, -1, -1, -1, -3, -3]), [None, None, None, "a", None, "b"]
    >>> table = gm.missingness_table(entropy, zm=zm, bandwidth=1, range_x=(1, 3))
    >>> table.iloc[[0, -1], :4].round(3)
        neg_log_entropy  entropy  kernel  logistic
    0               1.0    0.368    0.75      0.75
    99              3.0    0.050    0.50      0.50
    """
    if by is not None:
        return shares_of_fit(dat, by, parlist, zm)
    return curves(read_entropies(dat, g, parlist, zm, na_values), bandwidth, range_x, kernel)


def read_entropies(dat: Any, g: Any, parlist: Any, zm: Any, na_values: Any) -> Entropies:
    if not (g is None or np.isscalar(g)):
        raise ValueError("The second argument is g, as in R. Pass the rest as parlist= and zm=.")
    if isinstance(dat, Fitted):
        if parlist is not None or zm is not None:
            raise ValueError("A fit brings its own rows. For others, pass dat, parlist= and zm=.")
        data = training_data(dat, "The missingness plot")
        rows = _under_model(dat, replace(data, features=model_columns(dat, data)), g)
    elif parlist is None:
        rows = _as_given(dat, zm, g, na_values)
    else:
        model = as_fitted(parlist)
        data = read_judged(dat, zm, model, "zm", na_values)
        rows = _under_model(
            model, replace(data, covariates=Covariates(covariates_in(dat, model))), g
        )
    if rows.missing.all() or not rows.missing.any():
        raise ValueError(
            f"{'Every' if rows.missing.any() else 'No'} label in zm is missing, so there is "
            "nothing to compare. Give labels of which some are missing; a fit of type 'com' goes "
            "in parlist=."
        )
    return rows


def _under_model(model: Fitted, data: Study, g: Any) -> Entropies:
    check_sizes(g=(g, model.g))
    data = data.take((data.counts > 0) & data.labels.asked)
    scores = model.scores(data.features)
    _, tau, log_tau = posterior(scores)
    rows = Entropies(-log_entropy(log_tau), data.labels.missing, data.counts)
    if (chances := missing_probabilities(model, scores, data.covariates.terms)) is None:
        return rows
    single, covariance = require_parameters(model, "A mechanism"), None
    with suppress(ValueError):  # then the curve has no band
        covariance = covariance_of(require_likelihood_fit(model, "A band"), None)[-2:, -2:]
    return rows._replace(
        chances=(tau * chances).sum(0),
        design=mechanism_of(single.spec, model.g).design_from_entropy,
        xi=single.xi,
        xi_covariance=covariance,
    )


def _as_given(dat: Any, zm: Any, g: Any, na_values: Any) -> Entropies:
    if isinstance(dat, dict) or np.ndim(dat) != 1 or zm is None:
        raise ValueError(
            "Give a fit alone, or features with parlist= and zm=, or a vector of entropies "
            "with zm=."
        )
    features = read_features(as_table(dat, "dat"))
    values, entropy = per_row(zm, features, "zm"), features.rows[0]
    labels = read_labels(values, "zm", na_values)
    warn_of_doubtful_classes(labels, values, "zm", na_values)
    g = max(len(labels.classes), 2) if g is None else whole("g", g, 2)
    if ((entropy < 0) | (entropy > np.log(g) + 1e-3)).any():
        raise ValueError(
            f"Without parlist, dat holds entropies in nats, from 0 to log({g}), but it runs from "
            f"{entropy.min():.3g} to {entropy.max():.3g}. If it is a feature, give parlist; if "
            "there are more classes, give g."
        )
    ease = -np.log(np.maximum(entropy, np.finfo(float).tiny))
    return Entropies(ease, labels.codes < 0, np.ones(features.n))


def quantiles(values: Array, counts: Array, levels: Any) -> Array:
    """Where the weighted ECDF crosses levels inside (0, 1); the middle if it is flat there."""
    order = np.argsort(values)
    reached = np.cumsum(counts[order])
    wanted = np.multiply(levels, reached[-1])
    first, last = np.searchsorted(reached, wanted), np.searchsorted(reached, wanted, "right")
    return (values[order[first]] + values[order[last]]) / 2


def curves(rows: Entropies, bandwidth: Any, range_x: Any, kernel: Any) -> pd.DataFrame:
    choice("kernel", kernel, ("normal", "box"))
    n, low = rows.counts.sum(), rows.ease.min()
    # −log entropy has a long tail of very easy rows, which would squeeze the rest into a corner.
    width = float(quantiles(rows.ease, rows.counts, 0.95) - low) or np.ptp(rows.ease) or 1.0
    bandwidth = width * n**-0.2 if bandwidth is None else number("bandwidth", bandwidth, 0)
    low, high = (low, low + width) if range_x is None else vector("range_x", range_x, 2)
    if low >= high:
        raise ValueError(f"range_x must run from low to high, but is ({low:g}, {high:g}).")
    grid = np.linspace(low, high, int(np.clip(n, 100, 1000)))
    shares, sizes = _smoothed(rows, grid, bandwidth, kernel)
    curve, band = _model_curve(rows, grid, bandwidth, kernel)
    return pd.DataFrame(
        {
            "neg_log_entropy": grid,
            "entropy": np.exp(-grid),
            "kernel": shares,
            "logistic": curve,
            "ecdf_labelled": _share_as_easy(rows, ~rows.missing, grid),
            "ecdf_unlabelled": _share_as_easy(rows, rows.missing, grid),
            **dict(zip(("kernel_low", "kernel_high"), wilson(shares, sizes), strict=True)),
            **dict(zip(("logistic_low", "logistic_high"), band, strict=True)),
        }
    )


def _local_share(rows: Entropies, distances: Array, kernel: str) -> tuple[float, float]:
    """The share of gaps near a point, and how many rows it is worth."""
    near = np.abs(distances) <= (0.5 if kernel == "box" else _REACH_IN_SD * _SD_PER_BANDWIDTH)
    weights = rows.counts[near]
    if kernel == "normal":
        weights = weights * np.exp(-((distances[near] / _SD_PER_BANDWIDTH) ** 2) / 2)
    if not near.any():
        return np.nan, np.nan
    size = weights.sum() ** 2 / (weights**2 / rows.counts[near]).sum()
    return float(np.clip(weights @ rows.missing[near] / weights.sum(), 0, 1)), float(size)


def _share_as_easy(rows: Entropies, chosen: Array, grid: Array) -> Array:
    ease, counts = rows.ease[chosen], rows.counts[chosen]
    return np.array([counts[ease >= x].sum() for x in grid]) / counts.sum()


def _smoothed(rows: Entropies, grid: Array, bandwidth: float, kernel: str) -> Array:
    return np.array([_local_share(rows, (rows.ease - x) / bandwidth, kernel) for x in grid]).T


def _with_band(coefficients: Array, covariance: Array | None, design: Array) -> tuple[Array, Array]:
    """A logistic curve on a design (2, n), and the ends (2, n) of its band."""
    log_odds = coefficients @ design
    error = (
        np.nan if covariance is None else np.sqrt(np.abs((design * (covariance @ design)).sum(0)))
    )
    return expit(log_odds), expit(log_odds + Z_95 * error * np.array([[-1], [1]]))


def _model_curve(
    rows: Entropies, grid: Array, bandwidth: float, kernel: str
) -> tuple[Array, Array]:
    if rows.chances is None or rows.xi is None:
        return _regression_curve(rows, grid)
    if (design := rows.design(grid)) is None:
        smoothed = _smoothed(rows._replace(missing=rows.chances), grid, bandwidth, kernel)[0]
        return smoothed, np.full((2, len(grid)), np.nan)
    return _with_band(rows.xi, rows.xi_covariance, design)


def _regression_curve(rows: Entropies, grid: Array) -> tuple[Array, Array]:
    from scipy.optimize import minimize

    centre, spread = rows.ease.mean(), rows.ease.std() or 1.0
    design = np.array([np.ones(len(rows.ease)), (rows.ease - centre) / spread])
    shares = rows.counts / rows.counts.sum()

    def loss(coefficients: Array) -> tuple[float, Array]:
        loglik, chance = logistic(coefficients @ design, shares * rows.missing, shares)
        return -loglik.sum(), design @ (shares * (chance - rows.missing))

    coefficients = minimize(loss, np.zeros(2), jac=True, tol=1e-9).x
    chance = expit(coefficients @ design)
    information = (design * rows.counts * chance * (1 - chance)) @ design.T
    at_grid = np.array([np.ones(len(grid)), (grid - centre) / spread])
    return _with_band(coefficients, np.linalg.pinv(information), at_grid)


def shares_of_fit(fit: Any, by: Any, parlist: Any, zm: Any) -> pd.DataFrame:
    if parlist is not None or zm is not None or not isinstance(fit, Fitted):
        raise ValueError("by needs a fit alone, which brings its own rows.")
    return missing_shares(fit, by)
