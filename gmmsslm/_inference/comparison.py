"""The information criteria AIC and BIC, and the comparison of fits of the same data by them."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.table import has_density
from gmmsslm._inference.intervals import free_parameters
from gmmsslm._inference.score_test import centred, with_squares
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._results.fitted import Fitted, can_derive
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows, require_fit

# A term whose range is no larger than this is constant, and has no design effect.
_NEGLIGIBLE_RANGE = 1e-9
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
        The criterion. With ``groups`` or ``sampling_weights``, log L is first divided by a design
        effect.

    See Also
    --------
    bic : The Bayesian information criterion.
    compare : Tabulate both criteria for several fits.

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
        The criterion. With ``groups`` or ``sampling_weights``, log L and n are first divided by a
        design effect.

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


def criteria(
    fit: LikelihoodFit, *, with_missingness: bool = False, design_effect: float | None = None
) -> dict[str, float]:
    """Return a fit's ``loglik``, ``df``, ``aic`` and ``bic``.

    For k parameters and the design effect d, which by default is the fit's `rows_per_unit`,

        AIC = 2k − 2 log L / d,      BIC = k log(n / d) − 2 log L / d.

    If ``with_missingness`` is true, a fit without a mechanism gets the log-likelihood and the one
    parameter of a constant probability of a missing label. It is then comparable with a full fit.
    """
    if fit.density_weight < 1:
        raise ValueError(
            "AIC and BIC assume maximum likelihood, but a fit with density_weight < 1 does not "
            "maximise a likelihood. Compare such fits with cross_validate."
        )
    loglik = fit.loglik
    df = count_all_parameters(fit)
    if with_missingness and fit.type != "full":
        n_asked = fit.n - fit.n_unseen
        loglik += float(bernoulli_loglik(fit.n_missing, n_asked))
        df += 1

    if design_effect is None:
        design_effect = rows_per_unit(fit)
    deviance = -2 * loglik / design_effect
    log_effective_n = float(np.log(fit.n / design_effect))
    return {
        "loglik": loglik,
        "df": df,
        "aic": 2.0 * df + deviance,
        "bic": log_effective_n * df + deviance,
    }


def rows_per_unit(fit: LikelihoodFit) -> float:
    """Return the design effect of AIC and BIC: how many rows are worth one independent row.

    It depends only on the data, so it is the same for all fits of one study. If a saved fit has
    neither the value nor its rows, the mean size of a sampling unit is used.
    """
    if fit.n_units is None:
        return 1.0
    if not can_derive(fit, fit.derived.rows_per_unit):
        return fit.n / fit.n_units
    return float(fit.derived.rows_per_unit.get(lambda: _mean_design_effect(fit)))


def _mean_design_effect(fit: LikelihoodFit) -> float:
    """Return the average design effect of the means of several terms, or 1 if that is larger.

    The terms are the numeric features, their squares, and the indicators of each label and of no
    label. This choice is the package's own. With the weights w, a centred term x has the effect

        Σ_units (Σ_{rows in the unit} wx)² / Σ_rows wx².
    """
    study = fitted_rows(fit, "AIC")
    counts = study.counts
    units = study.units
    assert units is not None

    numeric_features = np.delete(study.features.rows, list(fit.levels), axis=0)
    feature_terms = with_squares(numeric_features, counts)
    terms = np.vstack([feature_terms, study.labels.targets, study.labels.unlabelled])
    terms = centred(terms, counts)
    terms = terms[np.ptp(terms, axis=1) > _NEGLIGIBLE_RANGE]

    under_design = []
    for term in terms:
        unit_totals = np.bincount(units, weights=counts * term)
        under_design.append((unit_totals**2).sum())
    if_independent = terms**2 @ counts
    mean_effect = float(np.mean(under_design / if_independent))
    return max(mean_effect, 1.0)


def compare(*fits: Fitted, **named: Fitted) -> pd.DataFrame:
    """Tabulate the log-likelihood, AIC and BIC of several fits of the same data.

    The likelihood of a full fit also covers which labels are missing. So if any fit is full, each
    of the others gets the Bernoulli log-likelihood of a constant probability of a missing label,
    and one more parameter for that probability.

    The fits must have the same rows, labels, weights and features. Logistic fits may differ in
    their features, provided that they all have at least one in common.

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
    # All fits get the same design effect, because their criteria must be on the same scale.
    design_effect = max(rows_per_unit(fit) for fit in models.values())
    departures = pd.DataFrame([_departures_from_r(fit) for fit in models.values()])
    options = ["type", "ncov", *departures.columns[departures.any()], "convergence"]

    rows = []
    for fit in models.values():
        row = {option: fit[option] for option in options}
        row |= criteria(fit, with_missingness=any_is_full, design_effect=design_effect)
        rows.append(row)
    table = pd.DataFrame(rows, index=pd.Index(list(models), name="model"))
    table["delta_aic"] = table["aic"] - table["aic"].min()
    table["delta_bic"] = table["bic"] - table["bic"].min()
    return table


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
