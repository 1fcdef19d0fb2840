"""Estimates, their covariance and their confidence intervals."""

from collections.abc import Iterator
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import coefficient_scales, unflatten
from gmmsslm._core.scales import SCALES, rescale
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.information import MOST_PARAMETERS, Information
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.profile import trace_profile
from gmmsslm._fitting.rater_information import RaterInformation
from gmmsslm._inference.calibration import (
    count_draws,
    count_tested,
    inflation_of_profiles,
    inflation_of_test,
)
from gmmsslm._inputs.arguments import choice, listing, number
from gmmsslm._labels.table import label_model, mechanism_of
from gmmsslm._results.fitted import can_derive, feature_names, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit, infinite_terms, require_fit, sample_of
from gmmsslm._results.paralist import paraextract, require_xi
from gmmsslm._results.parameters import xi_names
from gmmsslm._warnings import FitError, warn

# Standard errors on ξ's free scales, past which the data may not bound an entry. The second is for
# mechanisms whose chances can reach 0 or 1, and puts a chance three standard errors from there.
_VAGUE, _NEAR_EDGE = 3.0, 1 / 3
_REACH = 3.6  # the normal score to which profiles are traced, which serves levels up to 99.9%


def free_parameters(fit: LikelihoodFit) -> int:
    xi = fit.estimated_xi
    return count_rule_parameters(fit.spec, fit.p, fit.g) + (0 if xi is None else len(xi))


def scales_of(fit: LikelihoodFit) -> list[str]:
    """The scale on which each of `coef` is unbounded."""
    labels = label_model(fit.spec, fit.g)
    return coefficient_scales(fit.rule, fit.spec) + (labels.scales if labels else [])


def require_maximum(fit: LikelihoodFit, what: str) -> None:
    if fit.convergence:
        raise FitError(f"{what} a maximum of the likelihood, and this fit has none: {fit.message}.")


def information_of(fit: LikelihoodFit) -> tuple[Information, RaterInformation | None]:
    sample, votes = sample_of(fit, "This inference"), training_data(fit, "vcov").labels.votes
    information = Information(sample, fit.spec, fit.rule, fit.estimated_xi)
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


def warn_of_doubtful_design(fit: LikelihoodFit) -> None:
    """For the functions that report how sure a fit is."""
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
    matrix = fit.derived.sandwich if sandwich else fit.derived.vcov
    return np.array(matrix.get(lambda: _compute_covariance(fit, bool(sandwich))))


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

    See Also
    --------
    confint, coef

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


def _errors(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """The standard errors; NaN where ξ is infinite, so that its intervals can still be had."""
    if fit.status == Status.SEPARATED and fit.density_weight == 1:
        return np.full(len(scales_of(fit)), np.nan)
    covariance = _stored_covariance(fit, sandwich)
    errors = np.sqrt(covariance if covariance.ndim == 1 else np.diag(covariance))
    return np.where(fit.estimates().index.isin(infinite_terms(fit)), np.nan, errors)


def _free_errors(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Those of ξ, on its free scales."""
    slopes = rescale(require_xi(fit), mechanism_of(fit.spec, fit.g).scales, "slope")
    return _errors(fit, sandwich)[-len(slopes) :] / slopes


def _widening(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """By how much the sandwich widens each profile; without one, the most that groups could."""
    ratios = _free_errors(fit, sandwich) / _free_errors(fit, False)
    return np.nan_to_num(ratios, nan=np.sqrt(fit.n / (fit.n_units or fit.n)))


def _trace_profiles(fit: LikelihoodFit) -> list[Array]:
    """For each entry of ξ, its free values and their calibrated normal scores: (2, m)."""
    training_data(fit, "A profile interval")
    information, errors = information_of(fit)[0], np.nan_to_num(_free_errors(fit, False))
    labels, draws = mechanism_of(fit.spec, fit.g), count_draws(fit)
    at_estimate = inflation_of_profiles(fit, errors) if draws else np.ones(labels.size)
    at_zero = np.array(at_estimate)
    if draws and labels.expected_xi1_sign and count_tested(fit) == 1:
        with suppress(FitError):  # ξ₁'s interval then holds zero just when the test does not reject
            at_zero[1] = inflation_of_test(fit)
    reaches = _REACH * np.sqrt(np.maximum(at_zero, at_estimate)) * _widening(fit, True).clip(1)
    curves = []
    for j, centre in enumerate(labels.free(require_xi(fit))):
        values, roots = trace_profile(information, j, errors[j], reaches[j])
        inflation = np.interp(values / (centre or 1), [0, 1], [at_zero[j], at_estimate[j]])
        scores = roots / np.sqrt(inflation)
        if draws:
            scores = -np.sign(scores) * ndtri(stdtr(draws, -np.abs(scores)).clip(1e-300))
        curves.append(np.array([values, scores]))
    return curves


def uses_profile(fit: LikelihoodFit) -> bool:
    """Whether ξ needs more than Wald's intervals: labels are few, or the data barely bound it."""
    if fit.type != "full" or fit.density_weight < 1 or free_parameters(fit) > MOST_PARAMETERS:
        return False
    limit = _NEAR_EDGE if mechanism_of(fit.spec, fit.g).is_penalised else _VAGUE
    is_vague = not _free_errors(fit, False).max() < limit
    return can_derive(fit, fit.derived.profiles) and (is_vague or count_draws(fit) > 0)


def _profile_lines(
    fit: LikelihoodFit, quantile: float, sandwich: bool | None
) -> Iterator[list[float]]:
    """For each entry of ξ, the ends of its interval and its normal score against zero."""
    from scipy.interpolate import PchipInterpolator

    curves = fit.derived.profiles.get(lambda: _trace_profiles(fit))
    scales = mechanism_of(fit.spec, fit.g).scales
    for (values, scores), scale, widening in zip(
        curves, scales, _widening(fit, sandwich), strict=True
    ):
        curve = PchipInterpolator(values, scores / widening, extrapolate=False)
        lower = curve.solve(-quantile).min() if curve(values[0]) < -quantile else -np.inf
        upper = curve.solve(quantile).max() if curve(values[-1]) > quantile else np.inf
        yield [*SCALES[scale].from_free(np.array([lower, upper])), -curve(0)]


def coefficient_table(
    fit: LikelihoodFit, level: float, sandwich: bool | None, profile: bool | None = None
) -> pd.DataFrame:
    """Estimates, standard errors, intervals, and each term's normal score against zero."""
    warn_of_doubtful_design(fit)
    table, quantile = fit.estimates().to_frame(), wald_quantile(fit, level)
    estimate, error, scales = table["estimate"].to_numpy(), _errors(fit, sandwich), scales_of(fit)
    reach = quantile * error / rescale(estimate, scales, "slope")  # on the free scale
    ends = rescale(estimate, scales, "to_free") + reach * np.array([[-1], [1]])
    with np.errstate(over="ignore"):  # an undetermined variance has no upper end
        lines = np.vstack([rescale(ends, scales, "from_free"), estimate / error]).T
    # Where the interval for 1/df reaches zero, the data do not rule out Gaussian tails.
    lines[table.index.str.startswith("df[") & (reach > 1), 1] = np.inf
    if uses_profile(fit) if profile is None else profile:
        of_xi = list(_profile_lines(fit, quantile, sandwich))
        lines[-len(of_xi) :] = of_xi
    # A proportion or a variance cannot be zero, so there is nothing to test.
    lines[np.array(scales) != "linear", 2] = np.nan
    return table.assign(
        std_error=error, lower=lines[:, 0], upper=lines[:, 1], statistic=lines[:, 2]
    )


def interval_note(fit: LikelihoodFit, level: float, sandwich: bool | None) -> str:
    """How `coefficient_table` was worked out."""
    if fit.status == Status.SEPARATED:
        note = "Without a maximum there are no standard errors."
    else:
        robust = needs_sandwich(fit) if sandwich is None else sandwich
        source = "the sandwich estimator" if robust else "the observed information"
        source += ", prior included" if fit.prior else ""
        note = f"Standard errors and {100 * level:g}% intervals are from {source}."
    if uses_profile(fit):
        draws = count_draws(fit)
        calibrated = f", calibrated by a parametric bootstrap of {draws} samples" * bool(draws)
        note += f" The intervals for xi are from the profile likelihood{calibrated}."
    return note


def confint(
    fit: Any,
    *given: Any,
    parm: Any = None,
    level: float = 0.95,
    method: str | None = None,
    sandwich: bool | None = None,
) -> pd.DataFrame:
    """Confidence intervals for `coef`.

    Parameters
    ----------
    fit : Fit
    *given
        ``parm``, ``level`` or both, without their names: a float is the level.
    parm : a term's name or position from 0, a part such as "mu" or "xi", or a list, optional
        By default all terms, or for "profile" those of ξ.
    level : float
    method : {"wald", "profile"}, optional
        Wald's treats proportions on the logit scale and variances on the log scale, so both stay
        in range. "profile", for ξ only, refits everything else at each value, and an end is
        infinite where the data do not bound it. With under ten labels for each parameter of the
        classes, a parametric bootstrap calibrates it. By default ξ gets the profile then, or if
        the data barely bound it, and all else is Wald's. `summary` says which was used.
    sandwich : bool, optional
        As in `vcov`. A profile is then widened by the ratio of the two standard errors.

    Returns
    -------
    DataFrame
        A row per term, with the columns ``lower`` and ``upper``.

    See Also
    --------
    vcov, bootstrap_gmmsslm

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> gm.confint(fit, "pi[a]").round(3).to_dict("records")
    [{'lower': 0.123, 'upper': 0.877}]
    """
    fit = require_fit(fit, "confint")
    for value in given:
        if isinstance(value, Real) and not isinstance(value, Integral):
            level = float(value)
        elif parm is None:
            parm = value
        else:
            raise ValueError(
                f"confint got {parm!r} and {value!r} as terms. Put several terms in a list, and "
                "give the level as a fraction, such as 0.9."
            )
    is_profile = method is not None and choice("method", method, ("wald", "profile")) == "profile"
    terms, xi_terms = fit.estimates().index, xi_names(paraextract(fit))
    chosen = term_positions(xi_terms if parm is None and is_profile else parm, terms, xi_terms)
    is_xi = terms[chosen].isin(xi_terms)
    if is_profile and (fit.density_weight < 1 or not xi_terms or not is_xi.all()):
        raise ValueError(
            "method='profile' is for the terms of xi in a full fit, at density_weight=1."
        )
    profile = None if method is None and is_xi.any() else is_profile
    return coefficient_table(fit, level, sandwich, profile)[["lower", "upper"]].iloc[chosen]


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


def odds_ratios(fit: LikelihoodFit, level: float, sandwich: bool | None) -> pd.DataFrame:
    """Each is a contrast of the fit's own coefficients, which sum to zero."""
    if fit.has_density or not fit.spec.common or fit.transform:
        raise ValueError(
            "Odds ratios are constant only in a linear logistic fit of the raw features. Fit with "
            "family='logistic' and ncov=1, and no transform."
        )
    warn_of_doubtful_design(fit)
    estimates = fit.estimates().to_numpy()
    # Each block's entries as linear functions of the k coefficients: (k, g, ...).
    blocks, _ = unflatten(np.eye(len(estimates)), fit.rule, fit.spec)
    intercept = blocks["intercept"] - blocks["slope"] @ blocks["centre"][0]
    slopes = iter(np.moveaxis(blocks["slope"], 2, 0))
    effects = iter(np.moveaxis(blocks["level_effect"], 2, 0) if fit.levels else ())
    terms = []
    for j, name in enumerate(feature_names(fit)):
        if j not in fit.levels:
            terms.append((str(name), next(slopes)))
            continue
        reference: Array = next(effects)
        intercept = intercept + reference
        terms += [(f"{name}={x}", next(effects) - reference) for x in fit.levels[j][1:]]
    names, by_class = zip(("(Intercept)", intercept), *terms, strict=True)
    contrasts = np.array([x[:, k] - x[:, 0] for k in range(1, fit.g) for x in by_class])

    log_odds = contrasts @ estimates
    errors = np.sqrt(((contrasts @ covariance_of(fit, sandwich)) * contrasts).sum(1))
    reach, statistic = wald_quantile(fit, level) * errors, log_odds / errors
    with np.errstate(over="ignore"):
        ratios, lower, upper = np.exp([log_odds, log_odds - reach, log_odds + reach])
    columns = {
        "class": fit.classes[1:].repeat(len(names)),
        "term": names * (fit.g - 1),
        "estimate": ratios,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(fit.n_units - 1 if fit.n_units else np.inf, -np.abs(statistic)),
    }
    return pd.DataFrame(columns).assign(conf_low=lower, conf_high=upper)
