"""Choosing between models: the test of the mechanism, and information criteria."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from gmmsslm._core.arrays import Array
from gmmsslm._families.table import has_density
from gmmsslm._inference.calibration import count_draws, count_tested, inflation_of_test, null_fit
from gmmsslm._inference.intervals import (
    coefficient_table,
    covariance_of,
    free_parameters,
    require_maximum,
    warn_of_doubtful_design,
)
from gmmsslm._inference.misfit import misfit_test
from gmmsslm._inference.sites import slopes_by_site
from gmmsslm._inference.terms import centred, with_squares
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._labels.table import mechanism_of
from gmmsslm._record import Record
from gmmsslm._results.fitted import can_derive, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit, require_fit
from gmmsslm._warnings import FitError, collecting

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class MissingnessTest(Record):
    """The result of `missingness_test`."""

    statistic: float
    df: int
    pvalue: float
    method: str
    misfit: float | None = None
    misfit_pvalue: float | None = None
    _hypothesis: str = "xi1 = 0"
    _meaning: str = "labels missing completely at random"

    def _tidy(self) -> pd.DataFrame:
        line = {"statistic": self.statistic, "df": self.df, "p_value": self.pvalue}
        misfit = {"misfit": self.misfit, "misfit_p_value": self.misfit_pvalue}
        return pd.DataFrame(
            [line | {"method": self.method, "hypothesis": self._hypothesis} | misfit]
        )

    def lines(self) -> list[str]:
        found = [
            f"{self.method} test of {self._hypothesis} ({self._meaning}): "
            f"statistic {self.statistic:.2f}, df {self.df}, p-value {self.pvalue:.3g}"
        ]
        if self.misfit is not None:
            found.append(
                f"Hausman test that the mechanism fits: statistic {self.misfit:.2f}, p-value "
                f"{self.misfit_pvalue:.3g}"
            )
        return found

    def __repr__(self) -> str:
        return "\n".join(fill(line, 80) for line in self.lines())


def _likelihood_ratio(fit: LikelihoodFit) -> float:
    require_maximum(fit, "The likelihood-ratio test needs")
    statistic = 2 * (fit.objective_value - null_fit(fit).objective_value)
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


def missingness_test(fit: Any, *, by: Any = None) -> MissingnessTest:
    """Are labels missing informatively? A likelihood-ratio test, by default of ξ₁ = 0.

    The null model is the ignorable fit with one chance of a missing label for all rows, but for any
    covariates. For "mixed" and "agreement" it lies at an edge, and the test is conservative. Under
    a ``prior`` both likelihoods include it. With ``density_weight`` below 1 there is no likelihood,
    and a Wald test on the sandwich covariance takes its place. With ``groups`` or
    ``sampling_weights`` the statistic is divided by the design effect (Rao and Scott 1984). With
    under ten labels for each parameter of the classes, a parametric bootstrap calibrates the
    p-value.

    A second test, Hausman's, asks whether the mechanism fits. If it does, the full and the
    ignorable fit estimate the same classes.

    Parameters
    ----------
    fit : Fit
        Of type "full".
    by : the name of one of the fit's covariates, or each row's site, optional
        Test instead whether ξ₁ differs between sites, each with its own intercept. It is a score
        test, which holds the classes at their estimates.

    Returns
    -------
    MissingnessTest
        ``statistic``, ``df``, ``pvalue`` and ``method``. ``misfit`` is twice the drop in the
        ignorable log-likelihood from its maximum to this fit's classes, and ``misfit_pvalue`` its
        p-value. Both are None where there is no such test: for a mechanism that depends on the
        class, ``density_weight`` below 1, or a fit without standard errors.

    See Also
    --------
    compare_mechanisms, plot_missingness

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
    if by is not None:
        statistic, df = slopes_by_site(fit, by)
        hypothesis = {"_hypothesis": "one xi1", "_meaning": "the same slope at every site"}
        return MissingnessTest(
            statistic, df, float(chdtrc(df, statistic)), "Score", None, None, **hypothesis
        )
    test = _against_chance(fit)
    if misfit := misfit_test(fit):
        return replace(test, misfit=misfit[0], misfit_pvalue=misfit[1])
    return test


def _against_chance(fit: LikelihoodFit) -> MissingnessTest:
    labels = mechanism_of(fit.spec, fit.g)
    contrasts, null = labels.null_contrasts()
    if not (df := len(null)):
        raise FitError(f"mechanism={fit.mechanism!r} is itself the null model of the test.")
    if fit.density_weight < 1:
        method = "Sandwich Wald"
        statistic = fit.derived.wald.get(lambda: _wald(fit, contrasts, null))
    else:
        method, df = "Likelihood-ratio", count_tested(fit)
        statistic = fit.derived.likelihood_ratio.get(lambda: _likelihood_ratio(fit))
        if fit.n_units is not None:
            method = "Rao–Scott likelihood-ratio"
            statistic /= fit.derived.design_effect.get(lambda: _design_effect(fit, contrasts))
    pvalue = chdtrc(df, statistic)
    if (draws := count_draws(fit)) and can_derive(fit, fit.derived.bartlett_factor):
        method = f"Bootstrap-calibrated {method.replace('Likelihood', 'likelihood')}"
        pvalue = fdtrc(df, df * draws, statistic / df / inflation_of_test(fit))
    return MissingnessTest(
        float(statistic), df, float(pvalue), method, _hypothesis=labels.hypothesis
    )


def clear_slope(fit: LikelihoodFit) -> int | None:
    """The sign of ξ₁ where a 5% test shows it, and else 0. None without that term, or a test."""
    if fit.type != "full" or not (labels := mechanism_of(fit.spec, fit.g)).expected_xi1_sign:
        return None
    with suppress(ValueError), collecting():  # printing is no time to fail or to warn
        if labels.depends_on_class:  # the test is then of the classes' chances too
            line = coefficient_table(fit, 1 - _SIGNIFICANT, None).loc["xi1"]
            return int(line.lower > 0) - int(line.upper < 0)
        return int(np.sign(fit.estimates()["xi1"])) * (_against_chance(fit).pvalue < _SIGNIFICANT)
    return None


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
