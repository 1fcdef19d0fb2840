"""Choosing between models by information criteria."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.table import has_density
from gmmsslm._inference.intervals import (
    free_parameters,
)
from gmmsslm._inference.score_test import centred, with_squares
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._results.fitted import can_derive, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit, require_fit


def count_all_parameters(fit: LikelihoodFit) -> int:
    raters = 0 if fit.raters is None else len(fit.raters.confusion)
    return free_parameters(fit) + raters * fit.g * (fit.g - 1)


def criteria(
    fit: LikelihoodFit, with_gaps: bool = False, effect: float | None = None
) -> dict[str, float]:
    if fit.density_weight < 1:
        raise ValueError(
            "AIC and BIC assume maximum likelihood, and density_weight < 1 maximises something "
            "else. Compare such fits with cross_validate."
        )
    loglik, df = fit.loglik, count_all_parameters(fit)
    if with_gaps and fit.type != "full":
        loglik, df = loglik + float(bernoulli_loglik(fit.n_missing, fit.n - fit.n_unseen)), df + 1
    effect = effect or rows_per_unit(fit)
    penalties = {"aic": 2.0, "bic": float(np.log(fit.n / effect))}
    found = {name: df * x - 2 * loglik / effect for name, x in penalties.items()}
    return {"loglik": loglik, "df": df} | found


def rows_per_unit(fit: LikelihoodFit) -> float:
    """How many rows are worth one independent row. It is the same for all fits of one study."""
    if fit.n_units is None:
        return 1.0
    if not can_derive(fit, fit.derived.rows_per_unit):
        return fit.n / fit.n_units
    return float(fit.derived.rows_per_unit.get(lambda: _mean_design_effect(fit)))


def _mean_design_effect(fit: LikelihoodFit) -> float:
    """Over the means of the numeric columns, of their squares, and of the labels' indicators."""
    study: Any = training_data(fit, "AIC")
    counts, numeric = study.counts, np.delete(study.features.rows, list(fit.levels), 0)
    terms = np.vstack(
        [with_squares(numeric, counts), study.labels.targets, study.labels.unlabelled]
    )
    terms = centred(terms, counts)
    terms = terms[np.ptp(terms, 1) > 1e-9]
    between = [(np.bincount(study.units, counts * x) ** 2).sum() for x in terms]
    return max(float(np.mean(between / (terms**2 @ counts))), 1.0)


def aic(fit: Any) -> float:
    """−2 log L + 2k for k free parameters; smaller is better. Use `compare` across types.

    With ``groups`` or ``sampling_weights``, log L is first divided by a design effect.

    Parameters
    ----------
    fit : Fit
        The result of `gmmsslm`.

    Returns
    -------
    float

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> round(gm.aic(fit) + 2 * fit.loglik)
    10
    """
    fit = require_fit(fit, "aic")
    return criteria(fit)["aic"]


def bic(fit: Any) -> float:
    """−2 log L + k log n; smaller is better, as in R's stats and unlike in mclust.

    With ``groups`` or ``sampling_weights``, log L and n are first divided by a design effect.

    Parameters
    ----------
    fit : Fit
        The result of `gmmsslm`.

    Returns
    -------
    float

    Examples
    --------
    >>> round(gm.bic(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")), 2)
    26.6
    """
    fit = require_fit(fit, "bic")
    return criteria(fit)["bic"]


def _columns(fit: LikelihoodFit) -> list[tuple[bytes, Array]]:
    """Each feature's values, after a key that does not depend on the order of the rows."""
    data = training_data(fit, "compare")
    columns = np.nan_to_num(data.features.rows[:, data.counts > 0], nan=1e300) + 0.0
    return sorted(((np.sort(x).tobytes(), x) for x in columns), key=lambda pair: pair[0])


def _digest(fit: LikelihoodFit, shared: set[bytes] | None = None) -> str:
    """Of all features, or only of those with these keys."""
    data = training_data(fit, "compare")
    used = data.counts > 0
    columns = [values for key, values in _columns(fit) if shared is None or key in shared]
    ranks = np.append(np.argsort(np.argsort([str(label) for label in fit.classes])), -1)
    table = np.array([*columns, ranks[data.labels.codes[used]]])
    if data.labels.late is not None:
        table[-1] += fit.g * data.labels.late[used]
    if data.labels.unseen is not None:
        table[-1] += 2 * (fit.g + 1) * data.labels.unseen[used]
    if data.labels.votes is not None:
        marks = np.sqrt(np.arange(2, data.labels.votes.matrix.shape[1] + 2))
        table = np.vstack([table, (data.labels.votes.matrix @ marks)[used].round(9)])
    order = np.lexsort(table)
    firsts = np.flatnonzero(np.append(True, np.diff(table[:, order]).any(0)))
    counts = np.add.reduceat(data.counts[used][order], firsts)
    return hashlib.sha256(np.vstack([table[:, order[firsts]], counts]).tobytes()).hexdigest()


def fingerprint(fit: LikelihoodFit) -> str:
    """A hash of the rows and labels, whatever their order, with weights as repeats."""
    return str(fit.derived.fingerprint.get(lambda: _digest(fit)))


def _own_options(fit: LikelihoodFit) -> dict[str, bool]:
    """Which options depart from R's model, and so need a column."""
    return {
        "family": fit.family != "gaussian",
        "covariance": fit.covariance not in ("EEE", "VVV"),
        "shrinkage": fit.shrinkage > 0,
        "transform": fit.transform is not None,
        "mechanism": fit.mechanism not in (None, default_mechanism(fit.spec, fit.g)),
    }


def compare(*fits: Any, **named: Any) -> pd.DataFrame:
    """Tabulate fits of the same data by log-likelihood, AIC and BIC; keywords name the rows.

    A full likelihood also covers which labels are missing. So beside a full fit, an ignorable one
    gets the Bernoulli term and the parameter of a constant chance of a missing label. Logistic
    fits may differ in their features, if they share one.

    Parameters
    ----------
    *fits : Fit
        Numbered from 1.
    **named : Fit
        By name.

    Returns
    -------
    DataFrame
        A row per fit, with the differences from the best in ``delta_aic`` and ``delta_bic``.

    See Also
    --------
    aic, bic, cross_validate

    Examples
    --------
    >>> rows, labels = [0, 2, 5, 9], list("aabb")
    >>> fits = [gm.gmmsslm(rows, labels, type="com", ncov=ncov) for ncov in (1, 2)]
    >>> gm.compare(*fits)["df"].tolist()
    [4, 5]
    """
    models: dict[object, LikelihoodFit] = dict(enumerate(fits, 1))
    models.update(named.items())
    if not models:
        raise ValueError("compare needs at least one fit.")
    models = {name: require_fit(fit, "compare") for name, fit in models.items()}
    prints = [fingerprint(fit) for fit in models.values()]
    if len(set(prints)) > 1 and not any(fit.has_density for fit in models.values()):
        # These likelihoods are of the labels alone, so the fits may have different features.
        shared = set.intersection(*({key for key, _ in _columns(fit)} for fit in models.values()))
        prints = [_digest(fit, shared) for fit in models.values()] if shared else prints
    if len(set(prints)) > 1:
        other = next(name for name, x in zip(models, prints, strict=True) if x != prints[0])
        raise ValueError(
            f"Fit {other!r} is of different data than the first: its rows, features, labels or "
            "weights differ, so the likelihoods cannot be compared. Use cross_validate."
        )
    if len({has_density(fit.spec) for fit in models.values()}) > 1:
        raise ValueError(
            "A logistic fit's likelihood leaves out the features, so it cannot be set beside a "
            "density's. Use cross_validate, or select with criterion='cv'."
        )
    with_gaps = any(fit.type == "full" for fit in models.values())
    effect = max(map(rows_per_unit, models.values()))  # one for all, or their scales would differ
    options = pd.DataFrame([_own_options(fit) for fit in models.values()])
    differing = options.columns[options.any()]
    table = pd.DataFrame(
        [
            {name: fit[name] for name in ("type", "ncov", *differing, "convergence")}
            | criteria(fit, with_gaps, effect)
            for fit in models.values()
        ],
        pd.Index(list(models), name="model"),
    )
    return table.assign(
        delta_aic=table.aic - table.aic.min(), delta_bic=table.bic - table.bic.min()
    )
