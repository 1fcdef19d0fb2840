"""The covariance of a fit's estimates, and their confidence intervals.

Most intervals are Wald intervals. They are computed on each coefficient's *free* scale, on which
it is unbounded, such as the logit of a proportion. The intervals for ξ come from the profile
likelihood instead if there are few labels, or if the data barely determine ξ. So do those of a
logistic fit where R's ``glm`` would give them, and those of its infinite coefficients.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import coefficient_scales
from gmmsslm._core.scales import SCALES, rescale
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.contrast_profile import trace_contrast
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
from gmmsslm._inference.separation import separating_columns, unbounded_covariance, unbounded_sides
from gmmsslm._inputs.arguments import choice, int_if_whole, listing, number
from gmmsslm._labels.table import label_model, mechanism_of
from gmmsslm._results.fitted import Fitted, can_derive, training_data
from gmmsslm._results.likelihood_fit import (
    LikelihoodFit,
    fitted_rows,
    infinite_terms,
    require_fit,
    sample_of,
)
from gmmsslm._results.log_odds import (
    as_reported,
    count_log_odds,
    log_odds_terms,
    reported_contrasts,
    reports_log_odds,
)
from gmmsslm._results.paralist import paraextract, require_xi
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._warnings import FitError, warn

# The name or position of a term, the name of a parameter such as "mu", or several of those.
Terms: TypeAlias = str | int | np.integer | Iterable[str | int | np.integer]

# If an entry of ξ has a standard error this large on its free scale, the data may not bound it.
_LARGE_ERROR = 3.0
# The same limit for a mechanism whose probabilities can reach 0 or 1. It corresponds to a
# probability that is three standard errors from that boundary.
_LARGE_ERROR_NEAR_BOUNDARY = 1 / 3
# Profiles are traced as far as this normal score, which is enough for levels up to 99.9%.
_LARGEST_NORMAL_SCORE = 3.6
# A profile takes about 30 refits for each term, so a logistic fit gets Wald intervals by default
# if it has more terms than this, or if its rows times its terms exceed the second number.
_MOST_PROFILED_TERMS = 50
_MOST_PROFILED_VALUES = 10**6
# Tail probabilities are kept above this number, so that their normal scores are finite.
_SMALLEST_TAIL = 1e-300
# An error message lists at most this many terms.
_TERMS_LISTED = 12


def free_parameters(fit: LikelihoodFit) -> int:
    """Return the number of free parameters of the classes and the mechanism, without any raters."""
    xi = fit.estimated_xi
    xi_size = 0 if xi is None else len(xi)
    return count_rule_parameters(fit.spec, fit.p, fit.g) + xi_size


def _free_scales(fit: LikelihoodFit) -> list[str]:
    """Return the name of the scale on which each coefficient of `coef` is unbounded."""
    if reports_log_odds(fit):
        scales = ["linear"] * count_log_odds(fit)
    else:
        scales = coefficient_scales(fit.rule, fit.spec)
    mechanism = label_model(fit.spec, fit.g)
    if mechanism is None:
        return scales
    return scales + mechanism.scales


def require_maximum(fit: LikelihoodFit, opening: str) -> None:
    """Refuse a fit that did not converge. ``opening`` begins the message, as "The test needs"."""
    if not fit.has_converged:
        raise FitError(
            f"{opening} a maximum of the likelihood, and this fit did not reach one: {fit.message}."
        )


def warn_of_doubtful_design(fit: LikelihoodFit) -> None:
    """Warn if there are too few sampling units to estimate the sandwich covariance."""
    if fit.n_units is not None and fit.n_units <= free_parameters(fit):
        warn(
            f"There are only {fit.n_units} groups for {free_parameters(fit)} parameters, so the "
            "standard errors are unreliable, and so are AIC and BIC. Use fewer features, or a "
            "simpler covariance."
        )


def information_of(fit: LikelihoodFit) -> tuple[Information, RaterInformation | None]:
    """Return the observed information of a fit, and that of its raters if it has any.

    The first allows for the estimation of the raters' confusion matrices.
    """
    sample = sample_of(fit, "This inference")
    labels = training_data(fit, "vcov").labels
    information = Information(sample, fit.spec, fit.rule, fit.estimated_xi)
    if not labels.has_votes or fit.raters is None:
        return information, None

    votes = labels.require_votes().matrix
    class_scores = fit.rule.scores(sample.rows[0])  # (g, n)
    rater_information = RaterInformation(sample, votes, fit.raters, class_scores)
    information.profile_out(rater_information)
    return information, rater_information


def vcov(fit: Fitted, *, sandwich: bool | None = None) -> pd.DataFrame:
    """Return the covariance matrix of a fit's estimates.

    The estimates are those of `coef`. By default the matrix comes from the inverse of the observed
    information H, by the delta method. It then describes their sampling variation if the model is
    right.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm`.
    sandwich : bool, optional
        Whether to use the sandwich estimator H⁻¹(Σ s s')H⁻¹, where s is the score of a row. If the
        classes are not Gaussian, it describes the variation around the nearest Gaussian model. The
        parameters of that model need not be the classes' own.

        It is the default in two cases. With ``density_weight`` below 1, it is the only valid
        choice, and it treats a weight that was chosen by cross-validation as given. With ``groups``
        or ``sampling_weights``, the scores are summed within each of the G independent groups or
        rows, and the matrix is multiplied by G / (G − 1).

    Returns
    -------
    DataFrame
        The matrix, with the terms of `coef` as its index and its columns.

    See Also
    --------
    coef : The estimates.
    confint : Their confidence intervals.

    Notes
    -----
    With a ``prior``, the information includes the pseudo-observations. The standard errors are
    then approximate posterior standard deviations, and do not allow for the bias from the prior.

    The matrix is singular if the terms include the class proportions, which sum to one. If a
    logistic fit separates the classes, the entries of its infinite coefficients are NaN.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> round(float(gm.vcov(fit).loc["mu[x1, b]", "mu[x1, b]"]), 6)
    2.0

    Class b has two rows and an estimated variance of 4, so the variance of its mean is 4 / 2.
    """
    fit = require_fit(fit, "vcov")
    warn_of_doubtful_design(fit)
    terms = fit.estimates().index
    covariance = _reported_covariance(fit, sandwich)
    if separating_columns(fit):
        infinite = _infinite_coefficients(fit)
        covariance[infinite] = np.nan
        covariance[:, infinite] = np.nan
    return pd.DataFrame(covariance, index=terms, columns=terms)


def _reported_covariance(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the covariance CVC' of the terms of `coef`, where C is the map of `as_reported`."""
    return as_reported(fit, as_reported(fit, covariance_of(fit, sandwich)).T).T


def variances_of(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the variance of each term of `coef`, which even a large saved fit has."""
    # This comes first for a logistic fit too, because it checks ``sandwich``.
    covariance = _covariance_or_variances(fit, sandwich)
    if not reports_log_odds(fit):
        return covariance if covariance.ndim == 1 else np.diag(covariance)
    if sandwich is None:
        sandwich = _needs_sandwich(fit)
    cached = fit.derived.log_odds_sandwich if sandwich else fit.derived.log_odds_variances
    return cached.get(lambda: _reported_covariance(fit, sandwich).diagonal().copy())


def covariance_of(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the covariance of the rule's coefficients and ξ, in the order of `flatten`."""
    covariance = _covariance_or_variances(fit, sandwich)
    if covariance.ndim == 1:
        raise FitError(
            "To keep its file small, this fit was saved with standard errors but without their "
            "correlations. Save it with write_fit(..., covariances=True) or data=True."
        )
    return covariance


def _needs_sandwich(fit: LikelihoodFit) -> bool:
    """Return whether the sandwich estimator is the fit's default."""
    return fit.density_weight < 1 or fit.n_units is not None


def _covariance_or_variances(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return a copy of the covariance matrix, or its diagonal if a saved fit has no more."""
    if sandwich is None:
        sandwich = _needs_sandwich(fit)
    elif not sandwich and fit.density_weight < 1:
        raise ValueError(
            "With density_weight < 1 the objective is not a likelihood, so only the sandwich "
            "covariance is valid. Leave out sandwich=False."
        )
    cached = fit.derived.sandwich if sandwich else fit.derived.vcov
    covariance = cached.get(lambda: _compute_covariance(fit, sandwich=bool(sandwich)))
    return np.array(covariance)


def _compute_covariance(fit: LikelihoodFit, *, sandwich: bool) -> Array:
    """Compute the covariance matrix, or raise a `FitError` that says why there is none."""
    require_maximum(fit, "Standard errors need a positive definite information matrix at")
    n_parameters = free_parameters(fit)
    if n_parameters > MOST_PARAMETERS:
        raise FitError(
            f"Standard errors are limited to {MOST_PARAMETERS} parameters, and this fit has "
            f"{n_parameters}. Use fewer features, or bootstrap_gmmsslm."
        )

    with suppress(np.linalg.LinAlgError), np.errstate(over="ignore", invalid="ignore"):
        information, _ = information_of(fit)
        units = fitted_rows(fit, "vcov").units
        covariance = information.covariance(sandwich, units)
        if sandwich and separating_columns(fit):
            covariance += unbounded_covariance(fit)
        if sandwich and fit.type == "full" and mechanism_of(fit.spec, fit.g).is_penalised:
            covariance += _boundary_covariance(fit, information.covariance(False, units))
        if np.diag(covariance).min() > 0 and np.isfinite(covariance).all():
            return covariance
    raise FitError(
        "The information matrix is not positive definite. Either the data do not determine some "
        "combination of the parameters, or rounding errors are too large. If a feature is very "
        "skewed or of extreme size, transform it, for example by a logarithm. Otherwise try a "
        "prior, ncov=1 or fewer features."
    )


def _boundary_covariance(fit: LikelihoodFit, model_based: Array) -> Array:
    """Return what the sandwich lacks for entries of ξ whose probability has reached 0 or 1.

    The rows' scores for such an entry all vanish. So the sandwich gives it almost no variance,
    although the data do not bound it. Its design effect is taken as `_design_effect_of_copies`.
    """
    mechanism = mechanism_of(fit.spec, fit.g)
    xi = require_xi(fit)
    of_xi = slice(-len(xi), None)
    variances = np.diag(model_based)[of_xi]
    free_errors = np.sqrt(variances) / rescale(xi, mechanism.scales, "slope")
    # Only penalised entries count, since a covariate's standard error depends on its units.
    _, _, penalty_curvature = mechanism.log_prior(rescale(xi, mechanism.scales, "to_free")[None])
    is_at_boundary = (penalty_curvature[0] != 0) & (free_errors > _LARGE_ERROR)

    added = np.zeros(len(model_based))
    added[of_xi] = np.where(is_at_boundary, _design_effect_of_copies(fit) * variances, 0)
    return np.diag(added)


def _design_effect_of_copies(fit: LikelihoodFit) -> float:
    """Return n / G, the design effect that G groups would have if their rows were identical.

    It stands in for a design effect that the data cannot estimate. Without groups it is 1.
    """
    return fit.n / (fit.n_units or fit.n)


def _standard_errors(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the standard error of each coefficient.

    If ξ is infinite, the errors that do not exist are NaN. That is not treated as a failure,
    because the profile likelihood can still give intervals for ξ.
    """
    if fit.status == Status.SEPARATED and fit.density_weight == 1:
        return np.full(len(_free_scales(fit)), np.nan)
    variances = variances_of(fit, sandwich)
    is_infinite = fit.estimates().index.isin(infinite_terms(fit))
    return np.where(is_infinite, np.nan, np.sqrt(variances))


def _free_xi_errors(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the standard errors of ξ on its free scales, (r,), by the delta method."""
    scales = mechanism_of(fit.spec, fit.g).scales
    slopes = rescale(require_xi(fit), scales, "slope")
    xi_errors = _standard_errors(fit, sandwich)[-len(slopes) :]
    return xi_errors / slopes


def normal_quantile(level: float, name: str = "level") -> float:
    """Check a confidence level, and return its two-sided normal quantile, as 1.96 for 0.95."""
    level = number(name, level, 0, 1)
    return float(ndtri((1 + level) / 2))


def wald_quantile(fit: LikelihoodFit, level: float) -> float:
    """Return the multiple of the standard error that is the half-width of a Wald interval.

    It is a normal quantile or, for G sampling units, a t quantile with G − 1 degrees of freedom.
    """
    quantile = normal_quantile(level)
    if fit.n_units is None:
        return quantile
    return float(stdtrit(fit.n_units - 1, ndtr(quantile)))


def confint(
    fit: Fitted,
    *given: Terms | float,
    parm: Terms | None = None,
    level: float = 0.95,
    method: Literal["wald", "profile"] | None = None,
    sandwich: bool | None = None,
) -> pd.DataFrame:
    """Return confidence intervals for a fit's parameters.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm`.
    *given : str, int, list or float
        The arguments ``parm`` and ``level`` may be given without their names, in either order. A
        float is taken as the level.
    parm : str, int or list of them, optional
        The terms to include. Each is the name of a term, its position counted from 0, or the name
        of a whole parameter, such as "mu" or "xi". In a logistic fit of more than two classes, a
        name such as "age" selects that term for every class. The default is all terms or, for a
        full fit with ``method="profile"``, those of ξ.
    level : float, default 0.95
        The confidence level.
    method : {"wald", "profile"}, optional
        "wald" uses the logit scale for proportions and the log scale for variances, so that their
        limits stay in range. "profile" uses the profile likelihood, which refits all other
        parameters at each value. Profile intervals are available for ξ. They are also available for
        the coefficients of a logistic fit that has no votes, groups or sampling weights. The Notes
        give the default, and `summary` says which method was used.
    sandwich : bool, optional
        Whether to use the sandwich covariance, with the same default as in `vcov`. A profile
        interval is then widened by the ratio of the sandwich standard error to the usual one.

    Returns
    -------
    DataFrame
        One row for each term, with the confidence limits ``lower`` and ``upper``. A limit is
        infinite if the data do not bound the term on that side.

    See Also
    --------
    vcov : The covariance matrix of the estimates.
    bootstrap_gmmsslm : Bootstrap intervals.

    Notes
    -----
    By default the intervals are Wald intervals, with these exceptions.

    **The mechanism.** ξ gets profile intervals if there are few labels, or if the data say little
    about its size. "Few" means fewer than ten labels for each parameter of the classes. With
    ``groups``, the number of labels is first divided by the mean size of a group. With few labels,
    the profile intervals are calibrated by a parametric bootstrap, unless the fit is very large.
    See `gmmsslm` for the sign of ξ₁, which is reversed for two classes with a common covariance.

    The interval for ξ₁ can contain 0 although `missingness_test` rejects. That test uses the
    likelihood ratio, and a Wald interval can disagree with it if the log-likelihood is far from
    quadratic. ``method="profile"`` gives an interval that agrees more closely. But with ``groups``
    or ``sampling_weights``, even the profile interval can contain 0 if the p-value is near the
    significance level, because the interval uses a t quantile.

    **Logistic fits.** A logistic fit of two classes gets profile intervals, as from R's ``glm``.
    But it gets Wald intervals if it has a mechanism, votes or the sandwich covariance, if it has
    more than 50 terms, or if its rows times its terms exceed a million. A saved fit also gets Wald
    intervals if its file has neither the profiles nor the training rows. A fit of more than two
    classes gets Wald intervals, as from R's ``multinom``.

    **Separation.** If a feature separates the classes of a logistic fit, each infinite coefficient
    gets a one-sided profile interval, and `tidy` gives its likelihood-ratio test. With ``groups``
    or ``sampling_weights`` these intervals and tests are conservative, because each group or
    weighted row counts as at most one observation.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> gm.confint(fit, "pi[a]").round(3).to_dict("records")
    [{'lower': 0.123, 'upper': 0.877}]

    Four rows say little about the proportion of class a, which may be from 12% to 88%.
    """
    fit = require_fit(fit, "confint")
    selection, level = _read_unnamed_arguments(given, parm, level)
    if method is not None:
        choice("method", method, ("wald", "profile"))
    is_profile = method == "profile"

    xi_terms = xi_names(paraextract(fit))
    if selection is None and is_profile and xi_terms:
        selection = xi_terms
    positions = term_positions(selection, fit)
    is_xi = fit.estimates().index[positions].isin(xi_terms)
    is_available = fit.density_weight == 1 if is_xi.all() else _can_profile_log_odds(fit, sandwich)
    if is_profile and not is_available:
        raise ValueError(
            "method='profile' is available only for the terms of xi, in a full fit with "
            "density_weight=1, and for a logistic fit without groups, sampling weights, votes or "
            "sandwich=True. Use method='wald'."
        )

    # A profile is slow, so it is traced only if one of its terms is wanted.
    profiles_xi = None if method is None else is_profile
    table = coefficient_table(fit, level, sandwich, profiles_xi if is_xi.any() else False)
    profiles_log_odds = has_profile_limits(fit, sandwich) if method is None else is_profile
    if profiles_log_odds and not is_xi.all():
        table = with_profile_limits(table, fit, level)
    return table[["lower", "upper"]].iloc[positions]


def _read_unnamed_arguments(
    arguments: tuple[Terms | float, ...], parm: Terms | float | None, level: float
) -> tuple[Terms | float | None, float]:
    """Return the ``parm`` and ``level`` of `confint`, which may be among its unnamed arguments."""
    for value in map(int_if_whole, arguments):
        if isinstance(value, Real) and not isinstance(value, Integral):
            level = float(value)
        elif parm is None:
            parm = value
        else:
            raise ValueError(
                f"confint got both {parm!r} and {value!r} as terms. Put several terms in a list, "
                "and give the level as a fraction, such as 0.9."
            )
    return parm, level


def term_positions(parm: object, model: Parameters) -> list[int]:
    """Check the user's ``parm``, and return the positions in `coef` of the terms that it names."""
    terms = model.estimates().index
    if parm is None:
        return list(range(len(terms)))
    # The term "mu[x1, a]" belongs to the parameter "mu", and the term "b:age" to "age".
    without_brackets = terms.str.replace(r"(?s)\[.*", "", regex=True)
    parameters = np.where(terms.isin(xi_names(model)), "xi", without_brackets)
    if reports_log_odds(model) and model.g > 2:
        parameters[: count_log_odds(model)] = log_odds_terms(model) * (model.g - 1)

    if isinstance(parm, Iterable) and pd.api.types.is_list_like(parm):
        selectors = list(parm)
    else:
        selectors = [parm]
    positions = []
    for selector in map(int_if_whole, selectors):
        if isinstance(selector, Integral):
            matches = np.arange(len(terms)) == selector
        else:
            matches = (terms == selector) | (parameters == str(selector))
        if not matches.any():
            raise ValueError(
                f"parm has {selector!r}, which matches no term. The terms are "
                f"{listing(terms, _TERMS_LISTED)}."
            )
        positions += np.flatnonzero(matches).tolist()
    return positions


def coefficient_table(
    fit: LikelihoodFit, level: float, sandwich: bool | None, profile: bool | None = None
) -> pd.DataFrame:
    """Tabulate each term's ``estimate``, ``std_error``, ``lower``, ``upper`` and ``statistic``.

    The statistic is the normal score for the hypothesis that the term is zero. ``profile`` says
    whether the limits and statistics of ξ come from the profile likelihood. By default they do
    if the fit needs it. The column ``is_profile`` marks those terms.
    """
    warn_of_doubtful_design(fit)
    table = fit.estimates().to_frame()
    quantile = wald_quantile(fit, level)
    estimates = table["estimate"].to_numpy()
    errors = _standard_errors(fit, sandwich)
    scales = _free_scales(fit)

    free_estimates = rescale(estimates, scales, "to_free")
    free_half_widths = quantile * errors / rescale(estimates, scales, "slope")
    # The upper limit of a variance that the data do not determine overflows to infinity.
    with np.errstate(over="ignore"):
        lower = rescale(free_estimates - free_half_widths, scales, "from_free")
        upper = rescale(free_estimates + free_half_widths, scales, "from_free")
        statistics = estimates / errors
    # If the interval for 1 / df reaches zero, the data do not rule out Gaussian tails.
    is_df = table.index.str.startswith("df[")
    upper[is_df & (free_half_widths > 1)] = np.inf

    table["is_profile"] = False
    if profile is None:
        profile = _needs_profile(fit)
    if profile:
        of_xi = _profile_intervals(fit, quantile, sandwich)  # (r, 3)
        xi_rows = slice(-len(of_xi), None)
        lower[xi_rows] = of_xi[:, 0]
        upper[xi_rows] = of_xi[:, 1]
        statistics[xi_rows] = of_xi[:, 2]
        table.loc[table.index[xi_rows], "is_profile"] = True

    # A proportion or a variance cannot be zero, so there is nothing to test.
    is_bounded = np.array(scales) != "linear"
    statistics[is_bounded] = np.nan
    table = table.assign(std_error=errors, lower=lower, upper=upper, statistic=statistics)
    if separating_columns(fit):
        table = _with_rows(table, _infinite_contrast_table(fit, quantile))
    return table


def _can_profile_log_odds(fit: LikelihoodFit, sandwich: bool | None) -> bool:
    """Return whether this is a logistic fit whose likelihood ratios are approximately χ²."""
    return reports_log_odds(fit) and fit.raters is None and fit.n_units is None and not sandwich


def has_profile_limits(fit: LikelihoodFit, sandwich: bool | None) -> bool:
    """Return whether a fit's log odds get profile intervals by default, as those of ``glm`` do."""
    if not _can_profile_log_odds(fit, sandwich) or fit.g > 2 or fit.type == "full":
        return False
    n_terms = count_log_odds(fit)
    is_small = n_terms <= _MOST_PROFILED_TERMS and fit.n * n_terms <= _MOST_PROFILED_VALUES
    return is_small and can_derive(fit, fit.derived.log_odds_profiles)


def with_profile_limits(table: pd.DataFrame, fit: LikelihoodFit, level: float) -> pd.DataFrame:
    """Give the finite log odds of a `coefficient_table` their profile limits.

    Their statistics remain Wald's, as in R.
    """
    quantile = normal_quantile(level)
    if quantile < _LARGEST_NORMAL_SCORE:
        kept = fit.derived.log_odds_profiles
        profiles = kept.get(lambda: _trace_log_odds(fit, _LARGEST_NORMAL_SCORE))
    else:
        profiles = _trace_log_odds(fit, quantile)

    table = table.copy()
    columns = table.columns.get_indexer(["lower", "upper"])
    for position, profile in zip(_finite_log_odds(fit), profiles, strict=True):
        lower, upper, _ = _read_profile(profile, quantile)
        table.iloc[position, columns] = [lower, upper]
    return table


def _finite_log_odds(fit: LikelihoodFit) -> Array:
    """Return the positions in `coef` of a logistic fit's finite log odds."""
    if separating_columns(fit):
        return np.flatnonzero(~unbounded_sides(fit).any(axis=1))
    return np.arange(count_log_odds(fit))


def _trace_log_odds(fit: LikelihoodFit, max_root: float) -> list[Array]:
    """Return values and signed roots, (2, m), along the profile of each finite log odds."""
    training_data(fit, "A profile interval")  # This refuses a fit that was saved without its rows.
    information, _ = information_of(fit)
    contrasts = reported_contrasts(fit)[_finite_log_odds(fit)]
    return [trace_contrast(information, contrast, max_root) for contrast in contrasts]


def _with_rows(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Replace some rows of a table. The index of ``rows`` gives their positions."""
    columns = {name: table[name].to_numpy(copy=True) for name in table}
    for name, values in columns.items():
        values[rows.index] = rows[name]
    return pd.DataFrame(columns, index=table.index)


def _infinite_coefficients(fit: LikelihoodFit) -> Array:
    """Return the positions in `coef` of a separated fit's infinite coefficients."""
    return np.flatnonzero(unbounded_sides(fit).any(axis=1))


def _infinite_contrast_table(fit: LikelihoodFit, quantile: float) -> pd.DataFrame:
    """Return the rows of `coefficient_table` for a separated fit's infinite contrasts.

    The index gives their positions among the `reported_contrasts`. A contrast that is unbounded on
    one side has an infinite estimate, and a profile limit on the other side. One that is unbounded
    on both sides has no estimate, because every value fits equally well.
    """
    sides = unbounded_sides(fit)
    profiles = iter(fit.derived.one_sided_profiles.get(lambda: _trace_one_sided(fit)))
    rows = {}
    for position in np.flatnonzero(sides.any(axis=1)):
        below, above = sides[position]
        if below and above:
            estimate = np.nan
            lower, upper, statistic = -np.inf, np.inf, 0.0
        else:
            estimate = np.inf if above else -np.inf
            lower, upper, statistic = _read_profile(next(profiles), quantile)
        rows[position] = [estimate, np.nan, lower, upper, statistic]
    columns = ["estimate", "std_error", "lower", "upper", "statistic"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).assign(is_profile=True)


def _trace_one_sided(fit: LikelihoodFit) -> list[Array]:
    """Return values and normal scores (2, m) of each contrast that is unbounded on one side only.

    Separated rows have no residuals, from which a design effect could be estimated. So with groups
    or sampling weights, the likelihood ratio is divided by the largest total weight of a unit.
    That is the design effect if all units are that large and consist of identical rows.
    """
    study = fitted_rows(fit, "A profile interval")
    widening = 1.0
    if study.units is not None:
        widening = np.sqrt(np.bincount(study.units, weights=study.counts).max())
    if fit.raters is not None:
        raise FitError(
            "The classes are separated, and a fit to votes has no profile intervals. Keep the "
            "ridge penalty, with prior=1."
        )

    information, _ = information_of(fit)
    max_root = _LARGEST_NORMAL_SCORE * widening
    profiles = []
    for contrast, (below, above) in zip(reported_contrasts(fit), unbounded_sides(fit), strict=True):
        if below != above:
            bounded_direction = 1 if below else -1
            values, roots = trace_contrast(information, contrast, max_root, (bounded_direction,))
            profiles.append(np.array([values, roots / widening]))
    return profiles


def interval_note(fit: LikelihoodFit, level: float, sandwich: bool | None) -> str:
    """Say how the standard errors and intervals of `coefficient_table` were computed."""
    if fit.status == Status.SEPARATED:
        note = "The likelihood has no maximum, so there are no standard errors."
    else:
        if sandwich is None:
            sandwich = _needs_sandwich(fit)
        source = "the sandwich estimator" if sandwich else "the observed information"
        if fit.prior:
            source += ", including the prior"
        note = f"Standard errors and {100 * level:g}% confidence intervals are from {source}."
        if has_profile_limits(fit, sandwich):
            note = (
                f"Standard errors are from {source}. The {100 * level:g}% confidence intervals are "
                "from the profile likelihood."
            )

    if _needs_profile(fit):
        note += f" {_note_on_xi(fit)}"
    if separating_columns(fit):
        note += f" {_note_on_infinite_coefficients(fit)}"
    return note


def profile_note(fit: LikelihoodFit, sandwich: bool | None, parm: object = None) -> list[str]:
    """Say which of the terms in ``parm`` have profile intervals, if any do, for a paper."""
    if has_profile_limits(fit, sandwich):
        return ["The intervals are from the profile likelihood."]
    positions = term_positions(parm, fit)
    is_profile = np.zeros(len(positions), dtype=bool)
    sentences = []
    is_xi = fit.estimates().index[positions].isin(xi_names(fit))
    if is_xi.any() and _needs_profile(fit):
        is_profile |= is_xi
        sentences.append(_note_on_xi(fit))
    if separating_columns(fit):
        is_infinite = np.isin(positions, _infinite_coefficients(fit))
        is_profile |= is_infinite
        if is_infinite.any():
            sentences.append(_note_on_infinite_coefficients(fit))
    if not sentences:
        return []
    # If ξ is infinite, the other terms have no intervals.
    if not is_profile.all() and fit.status != Status.SEPARATED:
        sentences.append("The other intervals are Wald intervals.")
    return [" ".join(sentences)]


def _note_on_xi(fit: LikelihoodFit) -> str:
    """Describe the profile intervals for ξ."""
    source = "the profile likelihood"
    draws = count_draws(fit)
    if draws:
        source += f", calibrated by a parametric bootstrap of {draws} samples"
    return f"The intervals for xi are from {source}."


def _note_on_infinite_coefficients(fit: LikelihoodFit) -> str:
    """Describe the intervals of a separated logistic fit's infinite coefficients."""
    note = "The intervals of infinite coefficients are from the profile likelihood."
    if fit.n_units:
        note += " They are conservative, because they count each unit as one row at most."
    return note


def _needs_profile(fit: LikelihoodFit) -> bool:
    """Return whether ξ gets profile intervals, because labels are few or barely bound it."""
    if fit.type != "full" or fit.density_weight < 1 or free_parameters(fit) > MOST_PARAMETERS:
        return False
    if mechanism_of(fit.spec, fit.g).is_penalised:
        limit = _LARGE_ERROR_NEAR_BOUNDARY
    else:
        limit = _LARGE_ERROR
    # This is false if any standard error is NaN.
    is_well_determined = _free_xi_errors(fit, sandwich=False).max() < limit
    if not can_derive(fit, fit.derived.profiles):
        return False
    return not is_well_determined or count_draws(fit) > 0


def _profile_intervals(fit: LikelihoodFit, quantile: float, sandwich: bool | None) -> Array:
    """Return the lower limit, the upper limit and the statistic of each entry of ξ, (r, 3)."""
    profiles = fit.derived.profiles.get(lambda: _trace_profiles(fit))
    scales = mechanism_of(fit.spec, fit.g).scales
    widenings = _sandwich_widening(fit, sandwich)

    rows = []
    for (values, scores), scale, widening in zip(profiles, scales, widenings, strict=True):
        *free_limits, statistic = _read_profile(np.array([values, scores / widening]), quantile)
        lower, upper = SCALES[scale].from_free(np.array(free_limits))
        rows.append([lower, upper, statistic])
    return np.array(rows)


def _read_profile(profile: Array, quantile: float) -> tuple[float, float, float]:
    """Return the lower limit, the upper limit and the statistic from values and scores (2, m).

    The limits are the outermost values at which the profile's normal score is ±``quantile``. If the
    profile does not get that far, the limit is infinite.
    """
    # This import is slow, and few fits need it.
    from scipy.interpolate import PchipInterpolator

    values, normal_scores = profile
    curve = PchipInterpolator(values, normal_scores, extrapolate=False)
    lower = -np.inf
    upper = np.inf
    if normal_scores[0] < -quantile:
        lower = curve.solve(-quantile).min()
    if normal_scores[-1] > quantile:
        upper = curve.solve(quantile).max()
    # The score at zero is negative for a positive estimate, unlike a Wald statistic.
    return lower, upper, -float(curve(0))


def _sandwich_widening(fit: LikelihoodFit, sandwich: bool | None) -> Array:
    """Return the ratio of the chosen standard error to the usual one, for each entry of ξ.

    For an entry without standard errors it is the square root of `_design_effect_of_copies`.
    """
    ratios = _free_xi_errors(fit, sandwich) / _free_xi_errors(fit, sandwich=False)
    return np.nan_to_num(ratios, nan=np.sqrt(_design_effect_of_copies(fit)))


def _trace_profiles(fit: LikelihoodFit) -> list[Array]:
    """Return, for each entry of ξ, m values on its free scale and their normal scores: (2, m).

    The normal score is the signed root of the likelihood-ratio statistic. With few labels, that
    root is divided by the root of the inflation factor of ``calibration.py``. It is then taken to
    have a t distribution with B degrees of freedom, for B bootstrap samples, and is converted to
    the normal score with the same tail probability.
    """
    training_data(fit, "A profile interval")  # This refuses a fit that was saved without its rows.
    information, _ = information_of(fit)
    errors = np.nan_to_num(_free_xi_errors(fit, sandwich=False))
    free_xi = mechanism_of(fit.spec, fit.g).free(require_xi(fit))
    draws = count_draws(fit)
    at_zero, at_estimate = _profile_inflations(fit, errors)

    # The profiles are kept with the fit, so they must go far enough for the sandwich too.
    largest_inflations = np.maximum(at_zero, at_estimate)
    widenings = _sandwich_widening(fit, sandwich=True).clip(min=1)
    max_roots = _LARGEST_NORMAL_SCORE * np.sqrt(largest_inflations) * widenings

    profiles = []
    for j, estimate in enumerate(free_xi):
        values, roots = trace_profile(information, j, errors[j], max_roots[j])
        # The factor changes linearly between zero and the estimate, and is constant elsewhere.
        fractions = values / (estimate or 1)
        inflations = np.interp(fractions, [0, 1], [at_zero[j], at_estimate[j]])
        scores = roots / np.sqrt(inflations)
        if draws:
            tails = stdtr(draws, -np.abs(scores)).clip(min=_SMALLEST_TAIL)
            scores = -np.sign(scores) * ndtri(tails)
        profiles.append(np.array([values, scores]))
    return profiles


def _profile_inflations(fit: LikelihoodFit, errors: Array) -> tuple[Array, Array]:
    """Return the inflation factors (r,) of the profiles at zero, and those at the estimate."""
    mechanism = mechanism_of(fit.spec, fit.g)
    if count_draws(fit) == 0:
        return np.ones(mechanism.size), np.ones(mechanism.size)

    at_estimate = np.array(inflation_of_profiles(fit, errors))
    at_zero = at_estimate.copy()
    if mechanism.expected_xi1_sign and count_tested(fit) == 1:
        # With the factor of `missingness_test`, the interval for ξ₁ contains zero exactly when
        # that test does not reject.
        with suppress(FitError):
            at_zero[1] = inflation_of_test(fit)
    return at_zero, at_estimate
