"""Two tests of the missingness mechanism of a full fit.

The first asks whether the mechanism is needed: its null hypothesis is that labels are missing
completely at random. The second, Hausman's test, asks whether the mechanism fits the data.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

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
    mean_hausman_statistic,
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
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._results.fitted import Fitted, can_derive
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows, require_fit
from gmmsslm._types import Column
from gmmsslm._warnings import FitError, collecting

# What the null hypothesis of the first test means, without covariates and with them.
_COMPLETELY_AT_RANDOM = "labels missing completely at random"
_GIVEN_COVARIATES = "missing labels depend on the covariates alone"

# A printout interprets the sign of ξ₁ only if it is significant at this level.
_SIGNIFICANCE_LEVEL = 0.05
# Imperfect convergence may make a likelihood-ratio statistic negative by this much for each row.
_TOLERANCE_PER_ROW = 1e-6
# It may be lower by this much more if ξ has a weak penalty, which the null model does not have.
_PENALTY_ALLOWANCE = 1

# The largest model that gets Hausman's test, whose time grows with the cube of the model's size.
_MOST_HAUSMAN_PARAMETERS = 500
# The search for the ignorable fit in Hausman's test, which starts from the full fit's classes.
_HAUSMAN_CONTROL = Control(iter_max=100)
# If the statistic's expected value is below this, the two fits cannot differ and it is set to 0.
_NEGLIGIBLE_MEAN = 1e-6
_HAUSMAN_QUESTION = "whether the full and the ignorable fit agree"

# The columns of the table that has a row for each test.
_COLUMNS = ["statistic", "divisor", "reference", "p-value"]


@dataclass(frozen=True)
class MissingnessTest(Record):
    """The result of `missingness_test`: the statistics and the p-values of its two tests.

    Each p-value is the probability that its reference distribution exceeds the statistic divided
    by the divisor.

    Attributes
    ----------
    statistic : float
        The test statistic. With ``groups`` or ``sampling_weights``, a likelihood-ratio statistic
        has been divided by the design effect of the tested parameters.
    df : int
        The degrees of freedom of the statistic.
    pvalue : float
        The p-value. A small one is evidence that labels are not missing completely at random or,
        if ``by`` was given, that ξ₁ differs between the sites.
    method : str
        The name of the test.
    misfit : float or None
        Hausman's statistic, which is twice the decrease in the ignorable log-likelihood from its
        maximum to the full fit's classes. It is None if that test does not apply.
    misfit_pvalue : float or None
        The p-value of Hausman's test. A small one is evidence that the mechanism, or the
        distribution of the classes, is wrong.
    divisor : float
        The divisor of ``statistic``. It is 1 unless the test is calibrated by a bootstrap. It is
        then the mean of the bootstrap statistics, or ``df`` if that is larger.
    denominator_df : int or None
        For a calibrated test, the reference distribution is F(``df``, ``denominator_df``).
        Otherwise this is None, and the reference distribution is χ² on ``df`` degrees of freedom.
    misfit_df : float or None
        The degrees of freedom of the χ² reference distribution of Hausman's test. They come from
        Satterthwaite's approximation, and need not be a whole number.
    misfit_divisor : float or None
        The divisor of ``misfit``.
    """

    statistic: float
    df: int
    pvalue: float
    method: str
    misfit: float | None = None
    misfit_pvalue: float | None = None
    divisor: float = 1.0
    denominator_df: int | None = None
    misfit_df: float | None = None
    misfit_divisor: float | None = None
    _hypothesis: str = "xi1 = 0"
    _meaning: str = _COMPLETELY_AT_RANDOM

    @property
    def _reference(self) -> str:
        """The reference distribution of the first test."""
        if self.denominator_df is None:
            return f"chi-squared({self.df})"
        return f"F({self.df}, {self.denominator_df})"

    @property
    def _misfit_reference(self) -> str | None:
        """The reference distribution of Hausman's test, if it is known."""
        return None if self.misfit_df is None else f"chi-squared({self.misfit_df:.5g})"

    def _tidy(self) -> pd.DataFrame:
        """Return both tests in one row."""
        row = {
            "statistic": self.statistic,
            "df": self.df,
            "divisor": self.divisor,
            "reference": self._reference,
            "p_value": self.pvalue,
            "method": self.method,
            "hypothesis": self._hypothesis,
            "misfit": self.misfit,
            "misfit_divisor": self.misfit_divisor,
            "misfit_reference": self._misfit_reference,
            "misfit_p_value": self.misfit_pvalue,
        }
        return pd.DataFrame([row])

    def _table_by_test(self) -> pd.DataFrame:
        """Return the rows of the printout as numbers, for `to_latex`."""
        rows = [[self._hypothesis, self.statistic, self.divisor, self._reference, self.pvalue]]
        if self.misfit is not None:
            hausman = [self.misfit, self.misfit_divisor, self._misfit_reference, self.misfit_pvalue]
            rows.append(["Hausman", *hausman])
        table = pd.DataFrame(rows, columns=["test", *_COLUMNS])
        return table.assign(reference=table.reference.str.replace("chi-squared", "χ²"))

    def _title(self) -> str:
        """Name the first test and its null hypothesis."""
        return f"{self.method} test of {self._hypothesis} ({self._meaning})"

    def _printed_rows(self) -> dict[str, list[str]]:
        """Return the statistic, divisor, reference distribution and p-value of each test."""
        first = [f"{self.statistic:.5g}", f"{self.divisor:.5g}", self._reference]
        rows = {self._hypothesis: [*first, f"{self.pvalue:.3g}"]}
        if self.misfit is not None:
            # An older saved fit has only the statistic and the p-value.
            divisor = "not saved" if self.misfit_divisor is None else f"{self.misfit_divisor:.5g}"
            second = [f"{self.misfit:.5g}", divisor, self._misfit_reference or "not saved"]
            rows["Hausman"] = [*second, f"{self.misfit_pvalue:.3g}"]
        return rows

    def lines(self) -> list[str]:
        """Return one line for each test, for the summary of a fit."""
        titles = [self._title(), f"Hausman's test of {_HAUSMAN_QUESTION}"]
        lines = []
        for title, row in zip(titles, self._printed_rows().values(), strict=False):
            statistic, divisor, reference, pvalue = row
            ratio = statistic if divisor == "1" else f"{statistic} / divisor {divisor}"
            lines.append(f"{title}: statistic {ratio}, reference {reference}, p-value {pvalue}.")
        return lines

    def _sentences(self) -> list[str]:
        """Say what each row of the table tests, and how to read its columns."""
        sentences = [f"{self._title()}."]
        if self.misfit is not None:
            sentences.append(f"The second row tests {_HAUSMAN_QUESTION} (Hausman's test).")
        if "Rao–Scott" in self.method:
            sentences.append("The first statistic has already been divided by its design effect.")
        sentences.append("A p-value is P(reference > statistic / divisor).")
        return sentences

    def _notes(self) -> list[str]:
        """Return the same sentences as one note under the table in a paper."""
        return [" ".join(self._sentences())]

    def _printed_table(self) -> pd.DataFrame:
        """Return the table that is printed."""
        return pd.DataFrame.from_dict(self._printed_rows(), orient="index", columns=_COLUMNS)

    def __repr__(self) -> str:
        """Show the null hypotheses and a table of the tests."""
        return as_text(self._sentences(), self._printed_table().to_string(), [])

    def _repr_html_(self) -> str:
        """Show the same in a notebook."""
        return as_html(self._sentences(), self._printed_table(), [])


def missingness_test(fit: Fitted, *, by: Column | None = None) -> MissingnessTest:
    """Test whether labels are missing completely at random, and whether the mechanism fits.

    The first test is a likelihood-ratio test. Its null hypothesis is that every label has the same
    probability of being missing, apart from the effects of any covariates. For most mechanisms,
    that means ξ₁ = 0. A small p-value is evidence that labels are not missing completely at random.
    It does not show that the full fit will classify better, so use `cross_validate` or `assess` for
    that.

    The second test is Hausman's. If the model is right, the full fit and the ignorable fit estimate
    the same classes. A small p-value is evidence that they do not, because either the mechanism or
    the distribution of the classes is wrong.

    Parameters
    ----------
    fit : Fit
        A result of `gmmsslm` with ``type="full"``.
    by : str or array-like, optional
        The name of one of the fit's covariates, or the site of each row, such as its hospital. The
        function then tests instead whether ξ₁ differs between the sites.

        This is a score test, which holds the classes at their estimates. Its null model is a
        logistic regression of whether a label is missing. That regression has an intercept for each
        site, and one spline in t for all sites. Here t is the term that ξ₁ multiplies, such as the
        log entropy.

        The spline is needed because the log odds can be curved in t if the classes are not
        Gaussian. With a straight line, the test could mistake that curvature for a difference
        between the sites.

    Returns
    -------
    MissingnessTest
        The first test is in ``statistic``, ``df``, ``pvalue`` and ``method``. Hausman's test is in
        ``misfit`` and ``misfit_pvalue``. ``misfit`` and ``misfit_pvalue`` are None if ``by`` is
        given, if the mechanism depends on the class, if ``density_weight`` is below 1, or if the
        fit has no standard errors or more than 500 parameters.

    See Also
    --------
    compare_mechanisms : Fit and compare several mechanisms.
    plot_missingness : Plot the observed and the fitted proportions of missing labels.

    Notes
    -----
    Each p-value is the probability that the printed ``reference`` distribution exceeds
    ``statistic`` / ``divisor``. For an F distribution, R would compute it as ``pf(statistic /
    divisor, df1, df2, lower.tail = FALSE)``. The divisor corrects the first test for few labels,
    and scales the χ² approximation of Hausman's test.

    The first test is adapted to the fit, and ``method`` names the version that was used.

    - With a ``prior``, the likelihoods of both the fit and the null model include the prior.
    - With ``density_weight`` below 1 there is no likelihood, so a Wald test with the sandwich
      covariance is used.
    - With ``groups`` or ``sampling_weights``, the likelihood-ratio statistic is divided by the
      design effect of the tested parameters (Rao and Scott 1984).
    - With fewer than ten labels for each parameter of the classes, the p-value is calibrated by a
      parametric bootstrap, unless the fit is very large. With ``groups``, the number of labels is
      first divided by the mean size of a group.
    - For the mechanisms "mixed" and "agreement", the null model lies on the boundary of the
      parameter space, and the test is conservative.

    `tidy` also has a p-value for ξ₁, which can differ. That p-value and the interval of `confint`
    are usually Wald's, so the interval for ξ₁ can contain 0 although this test rejects. Report the
    p-value of this test. The interval of ``confint(fit, "xi1", method="profile")`` agrees with it
    more closely.

    The calibration uses only 30 to 100 simulated samples, and another order of the columns draws
    other samples. A calibrated p-value near 0.05 can change by a factor of two or more in that way,
    so do not rest a conclusion on which side of 0.05 it falls.

    The test is two-sided. If rows that are hard to classify lose their labels more often, ξ₁ is
    positive for the mechanism "entropy". It is negative for "margin", which is the default for two
    classes with a common covariance.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> test = gm.missingness_test(gm.gmmsslm(nodules.dat.iloc[:, :1], nodules.zm))
    >>> test.df, test.pvalue < 0.001
    (1, True)

    There is strong evidence that the nodules' labels are not missing completely at random.
    """
    fit = require_fit(fit, "missingness_test")
    if fit.type != "full":
        raise ValueError(f"missingness_test needs a fit of type='full', not {fit.type!r}.")
    warn_of_doubtful_design(fit)
    if by is not None:
        return _test_equal_slopes(fit, by)

    test = _test_completely_at_random(fit)
    hausman = hausman_test(fit)
    if not hausman:
        return test
    statistic, pvalue, *reference = hausman
    df, divisor = reference or (None, None)  # An older saved fit lacks these two.
    return replace(
        test, misfit=statistic, misfit_pvalue=pvalue, misfit_df=df, misfit_divisor=divisor
    )


def _test_equal_slopes(fit: LikelihoodFit, by: Column) -> MissingnessTest:
    """Test whether ξ₁ is the same at every site."""
    statistic, df = slopes_by_site(fit, by)
    return MissingnessTest(
        statistic=statistic,
        df=df,
        pvalue=float(chdtrc(df, statistic)),
        method="Score",
        _hypothesis="one xi1",
        _meaning="the same slope at every site",
    )


def _test_completely_at_random(fit: LikelihoodFit) -> MissingnessTest:
    """Test whether labels are missing completely at random, given any covariates."""
    mechanism = mechanism_of(fit.spec, fit.g)
    contrasts, null_values = mechanism.null_contrasts()
    if len(null_values) == 0:
        raise FitError(
            f"mechanism={fit.mechanism!r} is itself the null model, so there is nothing to test."
        )

    derived = fit.derived
    if fit.density_weight < 1:
        method = "Sandwich Wald"
        df = len(null_values)
        statistic = derived.wald.get(lambda: _wald_statistic(fit, contrasts, null_values))
    else:
        method = "Likelihood-ratio"
        df = count_tested(fit)
        statistic = derived.likelihood_ratio.get(lambda: _likelihood_ratio(fit))
        if fit.n_units is not None:
            method = "Rao–Scott likelihood-ratio"
            statistic /= derived.design_effect.get(lambda: _design_effect(fit, contrasts))

    draws = count_draws(fit)
    if draws and can_derive(fit, derived.bartlett_factor):
        method = "Bootstrap-calibrated " + method.replace("Likelihood", "likelihood")
        divisor = df * inflation_of_test(fit)
        denominator_df = df * draws
        pvalue = fdtrc(df, denominator_df, statistic / divisor)
    else:
        divisor = 1.0
        denominator_df = None
        pvalue = chdtrc(df, statistic)
    return MissingnessTest(
        statistic=float(statistic),
        df=df,
        pvalue=float(pvalue),
        method=method,
        divisor=divisor,
        denominator_df=denominator_df,
        _hypothesis=mechanism.hypothesis,
        _meaning=_GIVEN_COVARIATES if fit.spec.covariates else _COMPLETELY_AT_RANDOM,
    )


def _likelihood_ratio(fit: LikelihoodFit) -> float:
    """Return twice the difference between the maximised objectives of the fit and its null."""
    require_maximum(fit, "The likelihood-ratio test needs")
    statistic = 2 * (fit.objective_value - null_fit(fit).objective_value)

    lowest_possible = -_TOLERANCE_PER_ROW * fit.n
    if mechanism_of(fit.spec, fit.g).is_penalised:
        lowest_possible -= _PENALTY_ALLOWANCE
    if statistic < lowest_possible:
        raise FitError(
            "The ignorable model fits better than this full fit, so the full fit is only a local "
            "maximum. Fit it again with more starts."
        )
    return max(float(statistic), 0.0)


def _contrast_covariance(fit: LikelihoodFit, contrasts: Array, *, sandwich: bool) -> Array:
    """Return CVC' (df, df), for the contrasts C (df, r) and the covariance V of the estimated ξ."""
    r = contrasts.shape[1]
    xi_covariance = covariance_of(fit, sandwich)[-r:, -r:]
    return contrasts @ xi_covariance @ contrasts.T


def _wald_statistic(fit: LikelihoodFit, contrasts: Array, null_values: Array) -> float:
    """Return (Cξ − c)'(CVC')⁻¹(Cξ − c), which tests Cξ = c with the sandwich covariance V."""
    difference = contrasts @ fit._xi - null_values
    covariance = _contrast_covariance(fit, contrasts, sandwich=True)
    return float(difference @ np.linalg.solve(covariance, difference))


def _design_effect(fit: LikelihoodFit, contrasts: Array) -> float:
    """Return the mean design effect of the tested contrasts (Rao and Scott 1984).

    It is trace(A⁻¹B) / df, where A is the contrasts' covariance if the rows were independent, and
    B is their sandwich covariance.
    """
    if_independent = _contrast_covariance(fit, contrasts, sandwich=False)
    under_design = _contrast_covariance(fit, contrasts, sandwich=True)
    ratio = np.linalg.solve(if_independent, under_design)
    return float(np.trace(ratio) / len(contrasts))


def significant_slope_sign(fit: LikelihoodFit) -> int | None:
    """Return the sign of ξ₁ if it is significant at the 5% level, and otherwise 0.

    The result is None if the fit has no ξ₁, or if it cannot be tested.
    """
    if fit.type != "full":
        return None
    mechanism = mechanism_of(fit.spec, fit.g)
    if not mechanism.expected_xi1_sign:
        return None

    # This runs while a fit is printed, which must neither fail nor warn.
    with suppress(ValueError), collecting():
        if mechanism.depends_on_class:
            # The likelihood-ratio test would also cover the differences between the classes.
            table = coefficient_table(fit, level=1 - _SIGNIFICANCE_LEVEL, sandwich=None)
            interval = table.loc["xi1"]
            return int(interval.lower > 0) - int(interval.upper < 0)
        sign = int(np.sign(fit.estimates()["xi1"]))
        is_significant = _test_completely_at_random(fit).pvalue < _SIGNIFICANCE_LEVEL
        return sign if is_significant else 0
    return None


def hausman_test(fit: LikelihoodFit, *, calibrate: bool = True) -> list[float]:
    """Return Hausman's statistic, p-value, df and divisor, or [] if the test does not apply.

    The test needs the ignorable fit to be consistent, which it is not if the mechanism depends on
    the class. ``calibrate=False`` saves the time of the bootstrap for few labels, and that result
    is not kept with the fit.
    """
    if fit.type != "full" or not fit.has_converged or fit.density_weight < 1:
        return []
    if mechanism_of(fit.spec, fit.g).depends_on_class:
        return []
    if free_parameters(fit) > _MOST_HAUSMAN_PARAMETERS:
        return []

    with suppress(np.linalg.LinAlgError, FitError):
        if not calibrate:
            return _compute_hausman(fit, calibrate=False)
        if can_derive(fit, fit.derived.hausman):
            result = fit.derived.hausman.get(lambda: _compute_hausman(fit, calibrate=True))
            return [float(value) for value in result]
    return []


def _compute_hausman(fit: LikelihoodFit, *, calibrate: bool) -> list[float]:
    """Return Hausman's statistic, p-value, df and divisor, or [] if the ignorable fit fails.

    With L the ignorable log-likelihood and θ the parameters of the classes, the statistic is

        D = 2 [L(θ_ign) − L(θ_full)].

    If the model is right, D is a weighted sum of χ²₁ variables. The weights are the eigenvalues of
    H·Var(θ_ign − θ_full), where H is the information of L.
    """
    study = fitted_rows(fit, "The test")
    sample = study.sample()
    ignorable_spec = fit.spec.ignoring_mechanism()
    full_information, _ = information_of(fit)

    ignorable = estimate(sample, ignorable_spec, _HAUSMAN_CONTROL, start=fit.rule.select(None))
    if ignorable.status[0] != Status.CONVERGED:
        return []
    at_full_fit = Information(sample, ignorable_spec, fit.rule, xi=None)
    (evaluation,) = at_full_fit.objective.evaluate(at_full_fit.state, at_full_fit.xi)
    statistic = max(2 * (ignorable.objective_value[0] - evaluation.value), 0)

    if study.units is None:
        weights = _weights_for_rows(at_full_fit, full_information)
    else:
        at_maximum = Information(sample, ignorable_spec, ignorable.rule.select(0), xi=None)
        weights = _weights_for_units(at_maximum, full_information, study.units)

    # Satterthwaite's approximation is the scaled χ² variable with the same mean and variance as D.
    mean = weights.sum()
    if mean < _NEGLIGIBLE_MEAN:
        return [0.0, 1.0, 1.0, 1.0]
    half_variance = weights @ weights
    df = mean**2 / half_variance
    if calibrate and count_draws(fit):
        # Few labels raise the mean of D, as they raise that of a likelihood-ratio statistic.
        mean = max(mean, mean_hausman_statistic(fit))
    divisor = mean / df
    return [statistic, chdtrc(df, statistic / divisor), df, divisor]


def _weights_for_rows(ignorable: Information, full: Information) -> Array:
    """Return the weights of Hausman's statistic for independent rows.

    The full fit is then efficient, so Var(θ_ign − θ_full) = H⁻¹ − V, where V is the covariance of
    θ_full. The weights are therefore the eigenvalues of I − HV, which are kept within [0, 1].
    """
    size = ignorable.family.size
    identity = np.eye(len(full.matrix))
    covariance = full.solve(identity)[:size, :size]  # V
    # With V = RR', the symmetric matrix R'HR has the same eigenvalues as HV.
    root = np.linalg.cholesky(covariance)
    eigenvalues = np.linalg.eigvalsh(root.T @ ignorable.matrix @ root)
    return np.clip(1 - eigenvalues, 0, 1)


def _weights_for_units(ignorable: Information, full: Information, units: Array) -> Array:
    """Return the weights of Hausman's statistic for rows that were sampled in units.

    Var(θ_ign − θ_full) is estimated by M'M, where a row of M is the difference between one unit's
    influences on the two estimates. With H = RR', the weights are the squares of the singular
    values of MR.
    """
    size = ignorable.family.size
    on_ignorable = ignorable.unit_influences(units)  # (units, size)
    on_full = full.unit_influences(units)[:, :size]
    root = np.linalg.cholesky(ignorable.matrix)
    singular_values = np.linalg.svd((on_ignorable - on_full) @ root, compute_uv=False)
    return singular_values**2
