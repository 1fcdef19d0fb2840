"""Hausman's test: if the mechanism fits, the full and the ignorable fit estimate the same classes.

D is twice the drop in the ignorable log-likelihood from its maximum to the full fit's classes. It
is then a sum of χ²₁ variables, weighted by the eigenvalues of H·Var(θ_ign − θ_full), where H is
the ignorable information. For independent rows that matrix is I − H·V_full.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from gmmsslm._core.arrays import Array
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inference.calibration import (
    count_draws,
    count_tested,
    inflation_of_test,
    mean_misfit,
    null_fit,
)
from gmmsslm._inference.intervals import (
    coefficient_table,
    covariance_of,
    free_parameters,
    information_of,
    require_maximum,
    warn_of_doubtful_design,
)
from gmmsslm._inference.sites import slopes_by_site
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


_MOST_PARAMETERS = 500  # the eigenvalues take time in the cube of this


def _hausman(fit: LikelihoodFit, calibrate: bool) -> list[float]:
    study, spec = training_data(fit, "The test"), fit.spec.ignoring_mechanism()
    sample, full = study.sample(), information_of(fit)[0]
    found = estimate(sample, spec, Control(iter_max=100), fit.rule.select(None))
    if found.status[0] != Status.CONVERGED:
        return []
    at_full = Information(sample, spec, fit.rule, None)
    (there,) = at_full.objective.evaluate(at_full.state, at_full.xi)
    statistic = max(2 * (found.objective_value[0] - there.value), 0)

    size = at_full.family.size
    if study.units is None:
        root = np.linalg.cholesky(full.solve(np.eye(len(full.matrix)))[:size, :size])
        weights = np.clip(1 - np.linalg.eigvalsh(root.T @ at_full.matrix @ root), 0, 1)
    else:
        own = Information(sample, spec, found.rule.select(0), None)
        moves = own.unit_influences(study.units) - full.unit_influences(study.units)[:, :size]
        weights = np.linalg.svd(moves @ np.linalg.cholesky(own.matrix), compute_uv=False) ** 2
    # Satterthwaite's scaled chi-squared variable has the same mean and variance.
    mean, half_variance = weights.sum(), weights @ weights
    if mean < 1e-6:
        return [statistic, 1.0]
    df = mean**2 / half_variance
    if calibrate and count_draws(fit):  # few labels raise the mean, as they do a likelihood ratio's
        mean = max(mean, mean_misfit(fit))
    return [statistic, chdtrc(df, statistic * df / mean)]


def misfit_test(fit: LikelihoodFit, quick: bool = False) -> list[float]:
    """The statistic and its p-value, or nothing where the ignorable fit is no yardstick.

    A quick test is not calibrated for few labels.
    """
    if fit.type != "full" or fit.convergence or fit.density_weight < 1:
        return []
    if mechanism_of(fit.spec, fit.g).depends_on_class or free_parameters(fit) > _MOST_PARAMETERS:
        return []
    with suppress(np.linalg.LinAlgError, FitError):
        if quick:
            return _hausman(fit, False)
        if can_derive(fit, fit.derived.hausman):
            return [float(x) for x in fit.derived.hausman.get(lambda: _hausman(fit, True))]
    return []
