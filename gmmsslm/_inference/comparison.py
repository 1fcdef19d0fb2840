"""The information criteria AIC and BIC, and the comparison of fits of the same data by them."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.table import has_density
from gmmsslm._inference.design_effects import design_penalties
from gmmsslm._inference.intervals import free_parameters, warn_of_doubtful_design
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._results.derived import Derived
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows, require_fit
from gmmsslm._warnings import FitError, warn

# This number stands for a missing value in the hash of a data set, since NaN never equals itself.
_MISSING_VALUE_CODE = 1e300
# The number that stands for a row's votes in that hash is rounded to this many decimals.
_VOTE_CODE_DECIMALS = 9


def aic(fit: Fitted) -> float:
    """Return Akaike's information criterion, −2 log L + 2k, for k free parameters.

    A smaller value is better. The likelihood of a full fit also covers which labels are missing,
    so its AIC cannot be compared with that of an ignorable fit. Use `compare` for that.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm`, with ``density_weight=1``.

    Returns
    -------
    float
        The criterion. With ``groups`` or ``sampling_weights``, it is the design-based AIC of Lumley
        and Scott (2015), in which the sum of the parameters' design effects takes the place of k.
        That sum is trace(H⁻¹J), for the information H and the variance J of the score under the
        design. For a logistic fit with ``prior=0``, the result is that of ``AIC(svyglm(...),
        null_has_intercept = FALSE)`` in R's survey package.

    See Also
    --------
    bic : The Bayesian information criterion.
    compare : Tabulate both criteria for several fits.

    References
    ----------
    Lumley and Scott (2015), AIC and BIC for modeling with complex survey data, Journal of Survey
    Statistics and Methodology 3.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> round(gm.aic(fit) + 2 * fit.loglik)
    10

    The penalty is 10 because there are five parameters: a proportion, two means and two variances.
    """
    return criteria(require_fit(fit, "aic"))["aic"]


def bic(fit: Fitted) -> float:
    """Return the Bayesian information criterion, −2 log L + k log n, for k free parameters.

    A smaller value is better, as in R's stats package. The BIC of mclust has the opposite sign.
    Use `compare` to compare a full fit with an ignorable one.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm`, with ``density_weight=1``.

    Returns
    -------
    float
        The criterion. With ``groups`` or ``sampling_weights``, the penalty is Σ δ log(n / δ),
        summed over the design effects δ that `aic` adds up. So each parameter has its own effective
        sample size n / δ. The penalty is at least k log n. This is the package's own form, and its
        values are not those of ``BIC`` in R's survey package, which needs one model that contains
        all the others.

    See Also
    --------
    aic : Akaike's information criterion.
    compare : Tabulate both criteria for several fits.

    Examples
    --------
    >>> round(gm.bic(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")), 2)
    26.6

    The value has a meaning only in comparison with that of another fit of the same data.
    """
    return criteria(require_fit(fit, "bic"))["bic"]


def count_all_parameters(fit: LikelihoodFit) -> int:
    """Return the number k of free parameters, including the raters' confusion matrices."""
    n_raters = 0 if fit.raters is None else len(fit.raters.confusion)
    return free_parameters(fit) + n_raters * fit.g * (fit.g - 1)


def criteria(fit: LikelihoodFit, *, with_missingness: bool = False) -> dict[str, float]:
    """Return a fit's columns of `compare`, from ``loglik`` to ``bic``.

    For n rows and k parameters with the design effects δ_j of ``design_effects.py``,

        AIC = −2 log L + 2 Σ δ_j,      BIC = −2 log L + Σ δ_j log(n / δ_j).

    In a simple random sample every δ_j is 1. It is also taken as 1 for the raters' parameters,
    which add the same penalty to every fit of the same votes. The penalty of BIC is kept at or
    above k log n, because a parameter that the data barely determine can have a δ near 0.

    If ``with_missingness`` is true, a fit without a mechanism gets the log-likelihood and the one
    parameter of a constant probability of a missing label. It is then comparable with a full fit.
    """
    if fit.density_weight < 1:
        raise ValueError(
            "AIC and BIC assume maximum likelihood, but a fit with density_weight < 1 does not "
            "maximise a likelihood. Compare such fits with cross_validate."
        )
    columns = _loglik_and_df(fit, with_missingness)
    effective_df = columns["df"]
    log_n = float(np.log(fit.n))
    bic_penalty = columns["df"] * log_n

    if fit.n_units is not None:
        penalties = design_penalties(fit, with_missingness=with_missingness and fit.type != "full")
        warn_of_doubtful_design(fit)
        rater_df = count_all_parameters(fit) - free_parameters(fit)
        effective_df = penalties.effective_df + rater_df
        bic_penalty = max(bic_penalty, penalties.bic + rater_df * log_n)
        columns["effective_df"] = effective_df
        columns["design_effect"] = effective_df / columns["df"]

    deviance = -2 * columns["loglik"]
    return columns | {"aic": deviance + 2 * effective_df, "bic": deviance + bic_penalty}


def criteria_or_nan(
    fit: LikelihoodFit, *, with_missingness: bool = False
) -> tuple[dict[str, float], str]:
    """Return `criteria` for a table, with NaN if the design effects are unknown, and the reason."""
    try:
        return criteria(fit, with_missingness=with_missingness), ""
    except FitError as reason:
        unknown = dict.fromkeys(("effective_df", "design_effect", "aic", "bic"), np.nan)
        return _loglik_and_df(fit, with_missingness) | unknown, str(reason)


def _loglik_and_df(fit: LikelihoodFit, with_missingness: bool) -> dict[str, float]:
    """Return the log-likelihood and the number of parameters that `criteria` uses."""
    loglik = fit.loglik
    df = count_all_parameters(fit)
    if with_missingness and fit.type != "full":
        n_asked = fit.n - fit.n_unseen
        loglik += float(bernoulli_loglik(fit.n_missing, n_asked))
        df += 1
    return {"loglik": loglik, "df": df}


def compare(*fits: Fitted, **named: Fitted) -> pd.DataFrame:
    """Tabulate the log-likelihood, AIC and BIC of several fits of the same data.

    The likelihood of a full fit also covers which labels are missing. The likelihood of an
    ignorable fit does not. So if any fit is full, each fit of another type is treated as a model in
    which labels are missing completely at random. Such a fit gets one more parameter, which is the
    constant probability of a missing label. The Bernoulli log-likelihood of which labels are
    missing is added to its log-likelihood.

    The fits must have the same rows, labels, weights and features. Logistic fits can be compared
    only with each other. Logistic fits may also differ in their features, provided that at least
    one feature is in all of them. If only some fits have ``groups``, those groups apply to all.

    Parameters
    ----------
    *fits : Fit
        Results of `gmmsslm`. Their rows in the table are numbered from 1.
    **named : Fit
        Further results, whose rows are named by the keywords.

    Returns
    -------
    DataFrame
        One row for each fit. The first columns describe the model, and ``loglik``, ``df``, ``aic``
        and ``bic`` follow. ``delta_aic`` and ``delta_bic`` are the differences from the smallest
        value, which is the best.

        With ``groups`` or ``sampling_weights``, the criteria are design-based, as `aic` and `bic`
        describe. ``effective_df`` is then the sum of the parameters' design effects, and
        ``design_effect`` is their mean. Divide ``delta_aic`` or ``delta_bic`` by ``design_effect``
        before you judge it by the usual rules of thumb. A fit that did not converge has no
        criteria.

    See Also
    --------
    aic, bic : The criteria of one fit.
    cross_validate : Compare any classifiers by their errors on held-out rows.

    Examples
    --------
    >>> rows, labels = [0, 2, 5, 9], list("aabb")
    >>> fits = [gm.gmmsslm(rows, labels, type="com", ncov=ncov) for ncov in (1, 2)]
    >>> gm.compare(*fits)["df"].tolist()
    [4, 5]

    The second model has one more parameter, because each class has its own variance.
    """
    results: dict[Hashable, Fitted] = dict(enumerate(fits, start=1))
    results.update(named.items())
    if not results:
        raise ValueError("compare needs at least one fit.")
    models = {name: require_fit(fit, "compare") for name, fit in results.items()}
    _require_same_data(models)
    if len({has_density(fit.spec) for fit in models.values()}) > 1:
        raise ValueError(
            "The likelihood of a logistic fit leaves out the density of the features, so it "
            "cannot be compared with a likelihood that includes it. Use cross_validate, or "
            "select with criterion='cv'."
        )

    any_is_full = any(fit.type == "full" for fit in models.values())
    models = _with_common_design(models)
    departures = pd.DataFrame([_departures_from_r(fit) for fit in models.values()])
    options = ["type", "ncov", *departures.columns[departures.any()], "convergence"]

    rows = []
    for name, fit in models.items():
        columns, failure = criteria_or_nan(fit, with_missingness=any_is_full)
        if failure:
            warn(f"Fit {name!r} has no criteria. {failure}")
        rows.append({option: fit[option] for option in options} | columns)
    table = pd.DataFrame(rows, index=pd.Index(list(models), name="model"))
    table["delta_aic"] = table["aic"] - table["aic"].min()
    table["delta_bic"] = table["bic"] - table["bic"].min()
    return table


def _with_common_design(models: dict[Hashable, LikelihoodFit]) -> dict[Hashable, LikelihoodFit]:
    """Give all fits the sampling design of the one with the fewest units.

    The design does not change the estimates, but criteria under different designs are not
    comparable.
    """
    coarsest = min(models.values(), key=lambda fit: fit.n_units or np.inf)
    common = dict(models)
    for name, fit in models.items():
        if fit.n_units == coarsest.n_units:
            continue
        if (
            fit.study is None
            or coarsest.study is None
            or not _is_aligned(fit.study, coarsest.study)
        ):
            raise ValueError(
                f"Fit {name!r} does not have the same groups as the others, so their criteria "
                "cannot be compared. Fit every model with the same groups."
            )
        study = replace(fit.study, design=coarsest.study.design)
        common[name] = replace(fit, study=study, n_units=coarsest.n_units, derived=Derived())
    return common


def _is_aligned(first: Study, second: Study) -> bool:
    """Return whether two studies of the same data list their rows in the same order."""
    if not np.array_equal(first.counts, second.counts):
        return False
    features = dict(_keyed_features(first))
    return np.array_equal(first.labels.codes, second.labels.codes) and all(
        np.array_equal(features[key], values)
        for key, values in _keyed_features(second)
        if key in features
    )


def _departures_from_r(fit: LikelihoodFit) -> dict[str, bool]:
    """Return whether each option departs from the R package's model, and so needs a column."""
    return {
        "family": fit.family != "gaussian",
        "covariance": fit.covariance not in ("EEE", "VVV"),
        "shrinkage": fit.shrinkage > 0,
        "transform": fit.transform is not None,
        "mechanism": fit.mechanism not in (None, default_mechanism(fit.spec, fit.g)),
    }


def _require_same_data(models: dict[Hashable, LikelihoodFit]) -> None:
    """Raise an error that names the first fit whose data differ from those of the first."""
    fits = list(models.values())
    hashes = [fingerprint(fit) for fit in fits]
    if len(set(hashes)) > 1 and not any(fit.has_density for fit in fits):
        # These likelihoods are of the labels alone, so the fits may have different features.
        common_keys = set.intersection(*[_feature_keys(fit) for fit in fits])
        if common_keys:
            hashes = [_hash_data(fit, common_keys) for fit in fits]

    for name, data_hash in zip(models, hashes, strict=True):
        if data_hash != hashes[0]:
            raise ValueError(
                f"Fit {name!r} was fitted to different data from the first fit: its rows, "
                "features, labels or weights differ, so the likelihoods cannot be compared. "
                "Use cross_validate."
            )


def fingerprint(fit: LikelihoodFit) -> str:
    """Return a hash of a fit's data, by which `compare` recognises fits of the same data."""
    return str(fit.derived.fingerprint.get(lambda: _hash_data(fit)))


def _hash_data(fit: LikelihoodFit, feature_keys: set[bytes] | None = None) -> str:
    """Hash the features, labels, votes and weights. ``feature_keys`` chooses some features only.

    The hash does not depend on the order of the rows, and a row with the weight w is the same as w
    copies of it. Saved fits contain the hash, so its definition must not change.
    """
    study = fitted_rows(fit, "compare")
    is_counted = study.counts > 0
    variables = []
    for key, values in _keyed_features(study):
        if feature_keys is None or key in feature_keys:
            variables.append(values)
    variables.append(_label_codes(fit, study)[is_counted])
    if study.labels.has_votes:
        variables.append(_vote_codes(study)[is_counted])
    table = np.array(variables)  # (variables, n)

    # Sort the rows, and replace each run of equal rows by one row with their total weight.
    order = np.lexsort(table)
    differs_from_previous = np.diff(table[:, order]).any(axis=0)
    run_starts = np.flatnonzero(np.append(True, differs_from_previous))
    run_counts = np.add.reduceat(study.counts[is_counted][order], run_starts)
    distinct_rows = np.vstack([table[:, order[run_starts]], run_counts])
    return hashlib.sha256(distinct_rows.tobytes()).hexdigest()


def _keyed_features(study: Study) -> list[tuple[bytes, Array]]:
    """Return a key and the values of each feature, in the order of the keys.

    The key is the feature's sorted values, so it identifies the feature whatever its name, its
    position and the order of the rows. Rows with zero weight are left out.
    """
    features = study.features.rows[:, study.counts > 0]
    # Adding zero turns −0.0 into 0.0, which is the same number but has other bytes.
    features = np.nan_to_num(features, nan=_MISSING_VALUE_CODE) + 0.0
    keyed = [(np.sort(values).tobytes(), values) for values in features]
    return sorted(keyed, key=lambda pair: pair[0])


def _feature_keys(fit: LikelihoodFit) -> set[bytes]:
    """Return the keys that identify a fit's features."""
    study = fitted_rows(fit, "compare")
    return {key for key, _ in _keyed_features(study)}


def _label_codes(fit: LikelihoodFit, study: Study) -> Array:
    """Return a number (n,) that encodes each row's label, and whether it was late or unseen.

    The classes are numbered in the order of their names, and a missing label is −1.
    """
    class_names = [str(name) for name in fit.classes]
    ranks = np.argsort(np.argsort(class_names))
    codes = np.append(ranks, -1)[study.labels.codes]  # The code −1 reads the last entry.
    if study.labels.late is not None:
        codes += fit.g * study.labels.late
    if study.labels.unseen is not None:
        codes += 2 * (fit.g + 1) * study.labels.unseen
    return codes


def _vote_codes(study: Study) -> Array:
    """Return a number (n,) that summarises each row's votes.

    Each pair of a rater and a class has its own square root, and a row sums those of its votes.
    """
    votes = study.labels.require_votes().matrix  # (n, raters·g)
    square_roots = np.sqrt(np.arange(2, votes.shape[1] + 2))
    return (votes @ square_roots).round(_VOTE_CODE_DECIMALS)
