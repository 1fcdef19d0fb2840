"""Estimates, their covariance and their confidence intervals."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from gmmsslm._core.arrays import Array
from gmmsslm._families.mixture import Mixture
from gmmsslm._fitting.information import MOST_PARAMETERS, Information, flatten
from gmmsslm._inputs.arguments import number
from gmmsslm._model.fit import Fit, derived, fitted_xi, require_fit, training_data
from gmmsslm._model.fitting import paraextract
from gmmsslm._model.packing import count_parameters
from gmmsslm._model.parameters import Parameters, feature_names
from gmmsslm._warnings import FitError


def free_parameters(fit: Fit) -> int:
    return count_parameters(fit.p, fit.g, fit.ncov, fit.type == "full")


def _terms(parameters: Parameters) -> pd.Index:
    features, classes = feature_names(parameters), parameters.classes.tolist()
    entries = [f"{a}, {b}" for i, a in enumerate(features) for b in features[i:]]
    owners = [""] if parameters.ncov == 1 else [f", {k}" for k in classes]
    names = [f"pi[{k}]" for k in classes]
    names += [f"mu[{feature}, {k}]" for k in classes for feature in features]
    names += [f"sigma[{entry}{owner}]" for owner in owners for entry in entries]
    return pd.Index(names + ["xi0", "xi1"] * (parameters._xi is not None), name="term")


def coef(fit: Any) -> pd.Series:
    """The estimates by name: π, μ, the distinct entries of Σ and, for a full fit, ξ.

    Names follow R's indexing, such as ``mu[feature, class]``. All g proportions are listed, so
    there is one coefficient more than there are free parameters.

    Examples
    --------
    >>> gm.coef(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", ncov=1)).round(3).to_dict()
    {'pi[a]': 0.5, 'pi[b]': 0.5, 'mu[x1, a]': 1.0, 'mu[x1, b]': 7.0, 'sigma[x1, x1]': 2.5}
    """
    parameters = paraextract(fit)
    values = flatten(parameters._mixture, parameters._xi)
    return pd.Series(values, _terms(parameters), name="estimate")


def require_maximum(fit: Fit, what: str) -> None:
    if fit.convergence:
        raise FitError(f"{what} a maximum of the likelihood, and this fit has none: {fit.message}.")


def _compute_covariance(fit: Fit, sandwich: bool) -> Array:
    require_maximum(fit, "Standard errors need a positive definite information matrix, at")
    if free_parameters(fit) > MOST_PARAMETERS:
        raise FitError(
            f"Standard errors are limited to {MOST_PARAMETERS} parameters, and this fit has "
            f"{free_parameters(fit)}. Use fewer features, or bootstrap_gmmsslm."
        )
    sample = training_data(fit, "vcov").sample()
    with suppress(np.linalg.LinAlgError):
        covariance = Information(sample, fit._model, fit._mixture, fitted_xi(fit)).covariance(
            sandwich
        )
        if np.diag(covariance).min() > 0:
            return covariance
    raise FitError(
        "The information matrix is not positive definite: the data do not determine some "
        "combination of the parameters. Try a prior, ncov=1 or fewer features."
    )


def covariance_of(fit: Fit, sandwich: bool | None) -> Array:
    if sandwich is None:
        sandwich = fit.density_weight < 1
    elif not sandwich and fit.density_weight < 1:
        raise ValueError(
            "With density_weight < 1 the objective is no likelihood, so only the sandwich "
            "covariance is valid. Leave out sandwich=False."
        )
    name = "sandwich" if sandwich else "vcov"
    return np.array(derived(fit, name, lambda: _compute_covariance(fit, bool(sandwich))))


def vcov(fit: Fit, *, sandwich: bool | None = None) -> pd.DataFrame:
    """The covariance of `coef`, from the observed information by the delta method.

    Parameters
    ----------
    sandwich : bool, optional
        True gives H⁻¹(Σ s s')H⁻¹, which stays valid when the classes are not Gaussian. It is the
        default, and the only choice, for ``density_weight`` below 1.

    Notes
    -----
    Under a ``prior`` the information includes the pseudo-observations, so the errors are
    approximate posterior standard deviations, and do not count the prior's bias. The matrix is
    singular in one direction, because the proportions sum to one.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> round(float(gm.vcov(fit).loc["mu[x1, b]", "mu[x1, b]"]), 6)
    2.0
    """
    terms = coef(require_fit(fit)).index
    return pd.DataFrame(covariance_of(fit, sandwich), terms, terms)


def normal_quantile(level: Any, name: str = "level") -> float:
    return float(ndtri((1 + number(name, level, 0, 1)) / 2))


def coefficient_table(fit: Fit, level: float, sandwich: bool | None) -> pd.DataFrame:
    """Estimates, standard errors and Wald intervals."""
    table, quantile = coef(require_fit(fit)).to_frame(), normal_quantile(level)
    estimate, error = table["estimate"].to_numpy(), np.sqrt(np.diag(covariance_of(fit, sandwich)))
    reach = quantile * error * np.array([[-1], [1]])
    bounds = estimate + reach
    pi, mu, sigma = fit._mixture
    bounds[:, : fit.g] = expit(logit(pi) + reach[:, : fit.g] / (pi * (1 - pi)))
    diagonals = Mixture(0 * pi, 0 * mu, 0 * sigma + np.eye(fit.p))
    variances = np.flatnonzero(flatten(diagonals, None))
    with np.errstate(over="ignore"):  # an undetermined variance has no upper end
        factors = np.exp(reach[:, variances] / estimate[variances])
        bounds[:, variances] = estimate[variances] * factors
    return table.assign(std_error=error, lower=bounds[0], upper=bounds[1])


def confint(fit: Fit, level: float = 0.95, *, sandwich: bool | None = None) -> pd.DataFrame:
    """Wald intervals for `coef`, in columns ``lower`` and ``upper``.

    Proportions are treated on the logit scale and variances on the log scale, so both stay in
    range. ``sandwich`` is as in `vcov`.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> gm.confint(fit).loc["pi[a]"].round(3).to_dict()
    {'lower': 0.123, 'upper': 0.877}
    """
    return coefficient_table(fit, level, sandwich)[["lower", "upper"]]
