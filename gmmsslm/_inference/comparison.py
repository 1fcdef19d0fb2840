"""Choosing between models: the test of the mechanism, and information criteria."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gmmsslm._core.arrays import Array
from gmmsslm._families.table import has_density
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import estimate
from gmmsslm._inference.intervals import (
    covariance_of,
    free_parameters,
    require_maximum,
    warn_of_doubtful_design,
    warn_of_fractional_weights,
)
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._labels.table import mechanism_of
from gmmsslm._record import Record
from gmmsslm._results.fit import LikelihoodFit, require_fit
from gmmsslm._results.fitted import derived, training_data
from gmmsslm._warnings import FitError


@dataclass(frozen=True)
class MissingnessTest(Record):
    """A chi-squared test that labels are missing completely at random; ``method`` says which."""

    statistic: float
    df: int
    pvalue: float
    method: str
    _hypothesis: str = "xi1 = 0"

    def _tidy(self) -> pd.DataFrame:
        line = {"statistic": self.statistic, "df": self.df, "p_value": self.pvalue}
        return pd.DataFrame([line | {"method": self.method, "hypothesis": self._hypothesis}])

    def __repr__(self) -> str:
        return (
            f"{self.method} test of {self._hypothesis} (labels missing completely at random): "
            f"statistic {self.statistic:.2f}, df {self.df}, p-value {self.pvalue:.3g}"
        )


def _likelihood_ratio(fit: LikelihoodFit) -> float:
    require_maximum(fit, "The likelihood-ratio test needs")
    sample = training_data(fit, "The test").sample()
    spec = fit.spec._replace(mechanism="constant")
    control = fit.control._replace(starts=None, iter_max=max(fit.control.iter_max, 500))
    nulls = []
    for start in (None, fit.rule.select(None)):
        with suppress(np.linalg.LinAlgError):
            nulls.append(estimate(sample, spec, control, start, like=fit.rule.select(None)))
    values = [null.objective_value[0] for null in nulls if null.status[0] == Status.CONVERGED]
    if not values:
        raise FitError("The test needs the ignorable fit, which has no maximum. Try a prior.")
    statistic = 2 * (fit.objective_value - max(values))
    # A weak penalty on ξ may leave the fit a little below a null that it nests.
    if statistic < -1e-6 * fit.n - mechanism_of(fit.spec, fit.g).is_penalised:
        raise FitError(
            "The ignorable model fits better than this full fit, which is thus only a local "
            "maximum. Fit again with more starts."
        )
    return max(float(statistic), 0.0)


def _wald(fit: LikelihoodFit, contrasts: Array, null: Array) -> float:
    r = contrasts.shape[1]
    distance = contrasts @ fit._xi - null
    covariance = contrasts @ covariance_of(fit, True)[-r:, -r:] @ contrasts.T
    return float(distance @ np.linalg.solve(covariance, distance))


def _design_effect(fit: LikelihoodFit, contrasts: Array) -> float:
    """How many times larger the tested terms' variance is than for independent rows."""
    r = contrasts.shape[1]
    plain, robust = (
        contrasts @ covariance_of(fit, x)[-r:, -r:] @ contrasts.T for x in (False, True)
    )
    return float(np.trace(np.linalg.solve(plain, robust)) / len(contrasts))


def missingness_test(fit: Any) -> MissingnessTest:
    """Are labels missing informatively? A likelihood-ratio test, by default of ξ₁ = 0.

    The null model is the ignorable fit with one chance of a missing label for all rows, but for any
    covariates. For "mixed" and "agreement" it lies at an edge, and the test is conservative. Under
    a ``prior`` both likelihoods include it. With ``density_weight`` below 1 there is no likelihood,
    and a Wald test on the sandwich covariance takes its place. With ``groups`` or
    ``sampling_weights`` the statistic is divided by the design effect (Rao and Scott 1984).

    Parameters
    ----------
    fit : Fit
        Of type "full".

    Returns
    -------
    MissingnessTest
        ``statistic``, ``df``, ``pvalue`` and ``method``.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> test = gm.missingness_test(gm.gmmsslm(nodules.dat.iloc[:, :1], nodules.zm))
    >>> test.df, test.pvalue < 0.001
    (1, True)
    """
    fit = require_fit(fit, "missingness_test")
    if fit.type != "full":
        raise ValueError(f"missingness_test needs a fit of type='full', not {fit.type!r}.")
    warn_of_doubtful_design(fit)
    labels = mechanism_of(fit.spec, fit.g)
    contrasts, null = labels.null_contrasts()
    if not (df := len(null)):
        raise FitError(f"mechanism={fit.mechanism!r} is itself the null model of the test.")
    if fit.density_weight < 1:
        method, statistic = (
            "Sandwich Wald",
            derived(fit, "wald", lambda: _wald(fit, contrasts, null)),
        )
    else:
        method = "Likelihood-ratio"
        df = labels.size - 1 - len(fit.spec.covariates)
        statistic = derived(fit, "likelihood_ratio", lambda: _likelihood_ratio(fit))
        if fit.n_units is not None:
            method = "Rao–Scott likelihood-ratio"
            statistic /= derived(fit, "design_effect", lambda: _design_effect(fit, contrasts))
    pvalue = float(chdtrc(df, statistic))
    return MissingnessTest(float(statistic), df, pvalue, method, labels.hypothesis)


def count_all_parameters(fit: LikelihoodFit) -> int:
    raters = 0 if fit.raters is None else len(fit.raters.confusion)
    return free_parameters(fit) + raters * fit.g * (fit.g - 1)


def criteria(fit: LikelihoodFit, with_gaps: bool = False) -> dict[str, float]:
    if fit.density_weight < 1:
        raise ValueError(
            "AIC and BIC assume maximum likelihood, and density_weight < 1 maximises something "
            "else. Compare such fits with cross_validate."
        )
    loglik, df = fit.loglik, count_all_parameters(fit)
    if with_gaps and fit.type != "full":
        loglik, df = loglik + float(bernoulli_loglik(fit.n_missing, fit.n - fit.n_unseen)), df + 1
    penalties = {"aic": 2.0, "bic": float(np.log(fit.n))}
    return {"loglik": loglik, "df": df} | {k: df * x - 2 * loglik for k, x in penalties.items()}


def aic(fit: Any) -> float:
    """−2 log L + 2k for k free parameters; smaller is better. Use `compare` across types.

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
    warn_of_fractional_weights(fit)
    return criteria(fit)["aic"]


def bic(fit: Any) -> float:
    """−2 log L + k log n; smaller is better, as in R's stats and unlike in mclust.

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
    warn_of_fractional_weights(fit)
    return criteria(fit)["bic"]


def _digest(fit: LikelihoodFit) -> str:
    data = training_data(fit, "compare")
    used = data.counts > 0
    columns = sorted(
        np.nan_to_num(data.features.rows[:, used], nan=1e300) + 0.0,
        key=lambda x: np.sort(x).tobytes(),
    )
    ranks = np.append(np.argsort(np.argsort([str(label) for label in fit.classes])), -1)
    table = np.array([*columns, ranks[data.labels.codes[used]]])
    if data.late is not None:
        table[-1] += fit.g * data.late[used]
    if data.unseen is not None:
        table[-1] += 2 * (fit.g + 1) * data.unseen[used]
    if data.votes is not None:
        marks = np.sqrt(np.arange(2, data.votes.matrix.shape[1] + 2))
        table = np.vstack([table, (data.votes.matrix @ marks)[used].round(9)])
    order = np.lexsort(table)
    firsts = np.flatnonzero(np.append(True, np.diff(table[:, order]).any(0)))
    counts = np.add.reduceat(data.counts[used][order], firsts)
    return hashlib.sha256(np.vstack([table[:, order[firsts]], counts]).tobytes()).hexdigest()


def fingerprint(fit: LikelihoodFit) -> str:
    """A hash of the rows and labels, whatever their order, with weights as repeats."""
    return str(derived(fit, "fingerprint", lambda: _digest(fit)))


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
    gets the Bernoulli term and the parameter of a constant chance of a missing label.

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
    warn_of_fractional_weights(next(iter(models.values())))
    with_gaps = any(fit.type == "full" for fit in models.values())
    options = pd.DataFrame([_own_options(fit) for fit in models.values()])
    differing = options.columns[options.any()]
    table = pd.DataFrame(
        [
            {name: fit[name] for name in ("type", "ncov", *differing, "convergence")}
            | criteria(fit, with_gaps)
            for fit in models.values()
        ],
        pd.Index(list(models), name="model"),
    )
    return table.assign(
        delta_aic=table.aic - table.aic.min(), delta_bic=table.bic - table.bic.min()
    )
