"""Estimates, their covariance and their confidence intervals."""

from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtrit

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import coefficient_scales
from gmmsslm._core.scales import SCALES, rescale
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.information import MOST_PARAMETERS, Information
from gmmsslm._fitting.profile import profile_interval
from gmmsslm._fitting.rater_information import RaterInformation
from gmmsslm._inputs.arguments import choice, listing, number
from gmmsslm._labels.table import label_model, mechanism_of
from gmmsslm._results.fit import LikelihoodFit, require_fit, sample_of
from gmmsslm._results.fitted import derived, training_data
from gmmsslm._results.given import paraextract, require_xi
from gmmsslm._results.parameters import xi_names
from gmmsslm._warnings import FitError, warn


def free_parameters(fit: LikelihoodFit) -> int:
    xi = fit.own_xi
    return count_rule_parameters(fit.spec, fit.p, fit.g) + (0 if xi is None else len(xi))


def scales_of(fit: LikelihoodFit) -> list[str]:
    """The scale on which each of `coef` is unbounded."""
    labels = label_model(fit.spec, fit.g)
    return coefficient_scales(fit.rule, fit.spec) + (labels.scales if labels else [])


def require_maximum(fit: LikelihoodFit, what: str) -> None:
    if fit.convergence:
        raise FitError(f"{what} a maximum of the likelihood, and this fit has none: {fit.message}.")


def information_of(fit: LikelihoodFit) -> tuple[Information, RaterInformation | None]:
    sample, votes = sample_of(fit, "vcov"), training_data(fit, "vcov").votes
    information = Information(sample, fit.spec, fit.rule, fit.own_xi)
    if votes is None or fit.raters is None:
        return information, None
    raters = RaterInformation(sample, votes.matrix, fit.raters, fit.rule.scores(sample.rows[0]))
    information.profile_out(raters)
    return information, raters


def _compute_covariance(fit: LikelihoodFit, sandwich: bool) -> Array:
    require_maximum(fit, "Standard errors need a positive definite information matrix, at")
    if free_parameters(fit) > MOST_PARAMETERS:
        raise FitError(
            f"Standard errors are limited to {MOST_PARAMETERS} parameters, and this fit has "
            f"{free_parameters(fit)}. Use fewer features, or bootstrap_gmmsslm."
        )
    with suppress(np.linalg.LinAlgError), np.errstate(over="ignore", invalid="ignore"):
        covariance = information_of(fit)[0].covariance(sandwich, training_data(fit, "vcov").units)
        if np.diag(covariance).min() > 0 and np.isfinite(covariance).all():
            return covariance
    raise FitError(
        "The information matrix is not positive definite: the data do not determine some "
        "combination of the parameters, or rounding hides it. If a feature is very skewed or of "
        "extreme size, transform it, as by a logarithm. Else try a prior, ncov=1 or fewer features."
    )


def needs_sandwich(fit: LikelihoodFit) -> bool:
    return fit.density_weight < 1 or fit.n_units is not None


def has_fractional_weights(fit: LikelihoodFit) -> bool:
    if fit.study is None and "fractional" not in fit.derived:  # an old file, without its rows
        return not float(fit.n).is_integer()
    return bool(derived(fit, "fractional", lambda: bool((training_data(fit, "").counts % 1).any())))


def warn_of_fractional_weights(fit: LikelihoodFit) -> None:
    if fit.n_units is None and has_fractional_weights(fit):
        warn(
            "The weights are not whole numbers, but count as frequencies, so errors, p-values "
            "and criteria depend on their scale. If they come from a survey, pass them as "
            "sampling_weights=."
        )


def warn_of_doubtful_design(fit: LikelihoodFit) -> None:
    """For the functions that report how sure a fit is."""
    warn_of_fractional_weights(fit)
    if fit.n_units is not None and fit.n_units <= free_parameters(fit):
        warn(
            f"There are only {fit.n_units} groups for {free_parameters(fit)} parameters, so the "
            "standard errors are unreliable. Use fewer features, or ncov=1."
        )


def _stored_covariance(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """The matrix, or just its diagonal if the fit was saved without the rest."""
    if sandwich is None:
        sandwich = needs_sandwich(fit)
    elif not sandwich and fit.density_weight < 1:
        raise ValueError(
            "With density_weight < 1 the objective is no likelihood, so only the sandwich "
            "covariance is valid. Leave out sandwich=False."
        )
    name = "sandwich" if sandwich else "vcov"
    return np.array(derived(fit, name, lambda: _compute_covariance(fit, bool(sandwich))))


def covariance_of(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    covariance = _stored_covariance(fit, sandwich)
    if covariance.ndim == 1:
        raise FitError(
            "To keep its file small, this fit was saved with standard errors but without their "
            "correlations. Save it with write_fit(..., covariances=True) or data=True."
        )
    return covariance


def vcov(fit: Any, *, sandwich: bool | None = None) -> pd.DataFrame:
    """The covariance of `coef`, from the observed information by the delta method.

    Parameters
    ----------
    fit : Fit
    sandwich : bool, optional
        True gives H⁻¹(Σ s s')H⁻¹, which stays valid when the classes are not Gaussian. It is the
        default, and the only choice, for ``density_weight`` below 1. It is the default too with
        ``groups`` or ``sampling_weights``, and then sums the scores by group, with the factor G/(G
        − 1).

    Returns
    -------
    DataFrame
        With the terms of `coef` along both axes.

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
    fit = require_fit(fit, "vcov")
    warn_of_doubtful_design(fit)
    terms = fit.estimates().index
    return pd.DataFrame(covariance_of(fit, sandwich), terms, terms)


def normal_quantile(level: Any, name: str = "level") -> float:
    return float(ndtri((1 + number(name, level, 0, 1)) / 2))


def wald_quantile(fit: LikelihoodFit, level: Any) -> float:
    """Student's where the errors rest on the variation between so many units."""
    quantile = normal_quantile(level)
    return quantile if fit.n_units is None else float(stdtrit(fit.n_units - 1, ndtr(quantile)))


def coefficient_table(fit: LikelihoodFit, level: float, sandwich: bool | None) -> pd.DataFrame:
    """Estimates, standard errors and Wald intervals."""
    warn_of_doubtful_design(fit)
    table, quantile = fit.estimates().to_frame(), wald_quantile(fit, level)
    covariance = _stored_covariance(fit, sandwich)
    error = np.sqrt(covariance if covariance.ndim == 1 else np.diag(covariance))
    estimate, scales = table["estimate"].to_numpy(), scales_of(fit)
    reach = quantile * error / rescale(estimate, scales, "slope")  # on the free scale
    ends = rescale(estimate, scales, "to_free") + reach * np.array([[-1], [1]])
    with np.errstate(over="ignore"):  # an undetermined variance has no upper end
        lower, upper = rescale(ends, scales, "from_free")
    return table.assign(std_error=error, lower=lower, upper=upper)


def confint(
    fit: Any,
    level: float = 0.95,
    *,
    parm: Any = None,
    method: str = "wald",
    sandwich: bool | None = None,
) -> pd.DataFrame:
    """Confidence intervals for `coef`.

    Parameters
    ----------
    fit : Fit
    level : float
    parm : a term's name or position from 0, a part such as "mu" or "xi", or a list, optional
        By default all terms, or for "profile" those of ξ.
    method : {"wald", "profile"}
        Wald's treats proportions on the logit scale and variances on the log scale, so both stay
        in range. "profile", for ξ only, refits everything else at each value; it is the better one
        with few labels, and an end may be infinite.
    sandwich : bool, optional
        As in `vcov`. A profile is then widened by the ratio of the two variances.

    Returns
    -------
    DataFrame
        A row per term, with the columns ``lower`` and ``upper``.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> gm.confint(fit).loc["pi[a]"].round(3).to_dict()
    {'lower': 0.123, 'upper': 0.877}
    """
    fit = require_fit(fit, "confint")
    is_profile = choice("method", method, ("wald", "profile")) == "profile"
    table = coefficient_table(fit, level, sandwich)
    xi_terms = xi_names(paraextract(fit))
    chosen = term_positions(
        xi_terms if parm is None and is_profile else parm, table.index, xi_terms
    )
    ends = table[["lower", "upper"]].iloc[chosen].copy()
    if not is_profile:
        return ends
    if fit.density_weight < 1 or not xi_terms or not set(ends.index) <= set(xi_terms):
        raise ValueError(
            "method='profile' is for the terms of xi in a full fit, at density_weight=1."
        )
    information, labels = information_of(fit)[0], mechanism_of(fit.spec, fit.g)
    plain_errors = np.sqrt(np.diag(covariance_of(fit, False)))
    slopes = rescale(require_xi(fit), labels.scales, "slope")
    for line, position in enumerate(chosen):
        entry, error = position - len(table) + labels.size, plain_errors[position]
        drop = (wald_quantile(fit, level) * table.std_error.iloc[position] / error) ** 2 / 2
        free = profile_interval(information, entry, error / slopes[entry], drop)
        ends.iloc[line] = SCALES[labels.scales[entry]].from_free(free)
    return ends


def term_positions(parm: Any, terms: pd.Index, xi_terms: list[str]) -> list[int]:
    if parm is None:
        return list(range(len(terms)))
    parts = np.where(terms.isin(xi_terms), "xi", terms.str.replace(r"(?s)\[.*", "", regex=True))
    found = []
    for wanted in parm if pd.api.types.is_list_like(parm) else [parm]:
        matches = (terms == wanted) | (parts == str(wanted))
        if isinstance(wanted, Integral):
            matches = np.arange(len(terms)) == wanted
        if not matches.any():
            raise ValueError(f"parm has {wanted!r}, but the terms are {listing(terms, 12)}.")
        found += np.flatnonzero(matches).tolist()
    return found
