"""Planning a study by simulating it from a model."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from gmmsslm._assessment.totals import Z_95
from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.information import MOST_PARAMETERS, Information
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._inference.mechanism_tests import missingness_test
from gmmsslm._inference.model_checks import warn_if_not_the_classes
from gmmsslm._inputs.arguments import generator_of, number, whole_number
from gmmsslm._inputs.covariates import covariate_table
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._r_functions.draws import rlabel, rmix
from gmmsslm._results.fitted import Fitted, feature_names, require_parameters, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import Model, paraextract, read_parameters
from gmmsslm._results.parameters import Parameters
from gmmsslm._simulation.integration import random_nodes
from gmmsslm._simulation.label_masking import read_truth
from gmmsslm._simulation.replication import (
    BayesRule,
    Experiment,
    Fits,
    Replicates,
    Samples,
    SimulatedMethod,
    plan_blocks,
    replicate,
    study_of,
)
from gmmsslm._types import Numbers, Seed
from gmmsslm._warnings import FitError, collecting
from gmmsslm.datasets._dataset import Dataset

_FIT_TYPES = ("com", "labelled", "ign", "full")
_CONTROL = Control(iter_max=100)
# Every fit is scored on one set of this many new rows.
_TEST_ROWS = 20_000
# Confidence intervals are computed for at most this many samples of each block.
_MOST_INTERVALS = 100
# To protect memory, a simulated table has at most this many values. `power` also fits its tables,
# and allows a tenth as many.
_MOST_VALUES = 10**8
# A proportion of missing labels is kept within these limits, so that its log odds are finite.
_PROPORTION_LIMITS = (1e-300, 1 - 1e-16)


def simulate(
    paralist: Model | None = None,
    n: int | None = None,
    *,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    rng: Seed = None,
) -> Dataset:
    """Draw one data set from a model, and remove labels by the model's mechanism.

    Parameters
    ----------
    paralist : fit, Parameters or dict, optional
        The model. Parameters and dicts must have ``xi``. An ignorable fit loses labels completely
        at random, at the rate of its own data.

        Under the log entropy, hard rows lose their labels if ξ₁ > 0. But for two classes with a
        common covariance, the default mechanism uses the squared discriminant, and hard rows lose
        their labels if ξ₁ < 0. So ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    n : int, optional
        The number of rows. By default it is that of the fit.
    pi, mu, sigma, xi : array_like, optional
        The parts of the model, as in `are`. Each replaces that part of a whole model.
    rng : int or numpy.random.Generator, optional
        The seed or source of the random numbers. By default each call gives new data.

    Returns
    -------
    Dataset
        The features ``dat``, the observed labels ``zm`` and the true classes ``clust``. No feature
        value is missing. If the fit has covariates, they are resampled from its own rows and are
        further columns of ``dat``. `gmmsslm` takes the whole data set in place of ``dat``.

    See Also
    --------
    rmix : Draw rows with all their labels.
    power : Simulate and analyse many data sets.

    Examples
    --------
    >>> gm.simulate({"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 1], "xi": [1, 2]}, 50).dat.shape
    (50, 1)

    The model has one feature, so the table has 50 rows and one column.
    """
    truth = _truth_of(paralist, pi, mu, sigma, xi)
    generator = generator_of(rng)
    fitted = paralist if isinstance(paralist, Fitted) else truth
    if n is None:
        n = round(fitted._glance().get("nobs", 0)) or None
    n = whole_number("n", n, 1, _MOST_VALUES // truth.p, "which fills memory")

    rows = rmix(n, paralist=truth, rng=generator)
    dat = pd.DataFrame(rows.Y).set_axis(feature_names(truth), axis=1)
    covariates = None
    if truth.covariates:
        covariates = _resample_covariates(fitted, truth, n, generator)
        dat = dat.join(covariates)
    clust = pd.Series(rows.clust, name="clust")

    is_missing = rlabel(dat, paralist=truth, clust=clust, rng=generator) == 1
    parameters = require_parameters(fitted, "Simulating")
    if parameters.estimated_xi is not None:
        # The mechanism does not describe the rows that nobody was asked to label.
        counts = parameters._glance()
        if counts.get("n_unseen"):
            is_unseen = generator.random(n) < counts["n_unseen"] / counts["nobs"]
            is_missing = is_missing | is_unseen
    return Dataset(dat, clust.mask(is_missing).rename("zm"), clust, covariates=covariates)


def _truth_of(
    model: Model | None,
    pi: Numbers | None,
    mu: Numbers | None,
    sigma: Numbers | None,
    xi: Numbers | None,
) -> Parameters:
    """Return the model with a mechanism. An ignorable fit gets a constant one, at its own rate."""
    if isinstance(model, Fitted) and xi is None:
        parameters = require_parameters(model, "Simulating")
        counts = parameters._glance() if parameters.estimated_xi is None else {}
        if "nobs" in counts:
            warn_if_not_the_classes(model)
            proportion = np.clip(counts["n_unlabelled"] / counts["nobs"], *_PROPORTION_LIMITS)
            xi = logit([proportion])
            return read_parameters(pi, mu, sigma, paraextract(model), xi, MCAR_MECHANISM)
    return read_truth(pi, mu, sigma, xi, paralist=model)


def _resample_covariates(
    fit: Fitted, truth: Parameters, n: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw the covariates of n rows from the fit's own rows, in proportion to their weights."""
    study = training_data(fit, "Simulating covariates")
    terms = study.covariates.terms
    assert terms is not None
    positions = rng.choice(study.features.n, n, p=study.counts / study.counts.sum())
    return covariate_table(terms[:, positions], truth.covariates)


def power(
    paralist: Model | None = None,
    n: int | Sequence[int] | NDArray[np.integer] = (100, 200, 500, 1000),
    B: int = 200,
    *,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    alpha: float = 0.05,
    prior: float | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
) -> pd.DataFrame:
    """Estimate the error rates and the power of a planned study, at several sample sizes.

    The function simulates many studies of each size. It reports the error rates of four types of
    fit, the power of `missingness_test`, and the widths of confidence intervals. Every fit uses the
    family, the covariance form and the mechanism of the true model, so the results are the best
    case.

    Parameters
    ----------
    paralist : fit, Parameters or dict, optional
        The true model. Parameters and dicts must have ``xi``.

        Under the log entropy, hard rows lose their labels if ξ₁ > 0. But for two classes with a
        common covariance, the default mechanism uses the squared discriminant, and hard rows lose
        their labels if ξ₁ < 0. So ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    n : int or sequence of int, default (100, 200, 500, 1000)
        The numbers of rows.
    B : int, default 200
        The number of studies to simulate at each size.
    pi, mu, sigma, xi : array_like, optional
        The parts of the model, as in `are`. Each replaces that part of a whole model.
    alpha : float, default 0.05
        The significance level of `missingness_test`.
    prior : float, optional
        The number of pseudo-observations in each class for all fits, as in `gmmsslm`. By default
        there are none.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random numbers.
    n_jobs : int, default 1
        The number of processes that share the work. It does not change the result.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each `n`, which `plot_power` draws. The other columns are:

        - ``missing``: the mean proportion of missing labels.
        - ``error_com``, ``error_labelled``, ``error_ign``, ``error_full``: the mean true error rate
          of each type of fit. ``error_bayes`` is the least possible error rate.
        - ``power``: the proportion of studies in which `missingness_test` rejects. It is NaN if the
          mechanism is "constant", which is the null model of the test.
        - ``error_com_se``, ``power_se`` and so on: Monte Carlo standard errors.
        - ``width_pi``, ``width_xi1`` and so on: the median widths of the full fit's 95% Wald
          intervals. ``width_pi`` averages over the classes.
        - ``failed_com`` and so on: the numbers of fits that did not converge. They are scored where
          they stopped, or as random guesses if they collapsed, and their test does not reject.

    See Also
    --------
    simulate : Draw one such data set.
    plot_power : Plot the result.

    Notes
    -----
    Each study is tested by `missingness_test` itself. With under ten labels for each parameter of
    the classes, that test is calibrated by a bootstrap, which then takes most of the time. A study
    in which the test cannot be made counts as one in which it does not reject.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 2], "xi": [3, 4]}
    >>> gm.power(truth, n=[200], B=20).power.tolist()
    [1.0]

    With 200 rows, the test detected this strong mechanism in all 20 simulated studies.
    """
    truth = _truth_of(paralist, pi, mu, sigma, xi)
    alpha = number("alpha", alpha, 0, 1)
    prior = 0.0 if prior is None else number("prior", prior, 0, brackets="[)")
    spec = truth.spec._replace(prior=prior, density_weight=1.0)
    blocks, test_seed = plan_blocks(_read_sample_sizes(n, truth), whole_number("B", B, 2), rng)

    methods: dict[Hashable, SimulatedMethod] = {"bayes": BayesRule([truth.rule])}
    for fit_type in _FIT_TYPES:
        methods[fit_type] = _PlannedFit(fit_type, spec, truth, alpha)
    test_rows = random_nodes(truth.rule, _TEST_ROWS, np.random.default_rng(test_seed))
    experiment = Experiment(truth, spec, methods, nodes=test_rows)
    replicates = replicate(experiment, blocks, n_jobs, progress)
    return _summarise(replicates, has_test=spec.mechanism != MCAR_MECHANISM)


def _read_sample_sizes(
    n: int | Sequence[int] | NDArray[np.integer], truth: Parameters
) -> list[int]:
    """Check the argument ``n`` of `power`, and return its distinct values in increasing order."""
    smallest = truth.p + truth.g + 1
    largest = _MOST_VALUES // (10 * truth.p)
    sizes = set()
    for size in np.ravel(n).tolist():
        sizes.add(whole_number("Each n", size, smallest, largest, "for memory"))
    if not sizes:
        raise ValueError("n is empty. Give at least one number of rows.")
    return sorted(sizes)


class _FitDetails(NamedTuple):
    """What `power` keeps of one fit."""

    has_converged: bool
    widths: dict[str, float]  # of the confidence intervals, under the names of their columns
    rejects: bool  # whether the test of the mechanism rejects


class _PlannedFit(NamedTuple):
    """One type of fit of the true model's own form, which fits a block as one batch."""

    fit_type: str
    spec: Spec  # that of the full fit
    truth: Parameters
    alpha: float

    def fit(self, samples: Samples) -> Fits:
        """Fit every sample. A fit that collapsed gives no classifier."""
        sample = samples.seen_by(self.fit_type)
        n_samples = len(sample.labelled)
        spec = self.spec if self.fit_type == "full" else self.spec.ignoring_mechanism()
        try:
            with np.errstate(all="ignore"):
                estimates = estimate(sample, spec, _CONTROL)
        except np.linalg.LinAlgError:  # every sample is degenerate
            failure = _FitDetails(has_converged=False, widths={}, rejects=False)
            return Fits([None], [failure] * n_samples)

        rules: list[Rule | Fitted | None] = []
        details = []
        for index, status in enumerate(estimates.status):
            rules.append(None if status == Status.COLLAPSED else estimates.rule.select(index))
            details.append(self._describe(sample, estimates, index))
        return Fits(rules, details)

    def _describe(self, sample: Sample, estimates: Estimates, index: int) -> _FitDetails:
        """Report on the fit to one sample. Only a converged full fit has intervals and a test."""
        has_converged = estimates.status[index] == Status.CONVERGED
        if not has_converged or estimates.xi is None:
            return _FitDetails(has_converged, widths={}, rejects=False)

        widths = {}
        n_parameters = count_rule_parameters(self.spec, self.truth.p, self.truth.g)
        if index < _MOST_INTERVALS and n_parameters <= MOST_PARAMETERS:
            one_sample = sample.select(np.array([index]))
            rule = estimates.rule.select(index)
            with suppress(np.linalg.LinAlgError):
                widths = _interval_widths(one_sample, self.spec, rule, estimates.xi[index])

        # This is the result that `gmmsslm` would make of these estimates.
        recipe = Likelihood(iter_max=_CONTROL.iter_max)
        fit = recipe._result(study_of(sample, index, self.truth), self.spec, estimates, index)
        return _FitDetails(has_converged, widths, rejects=_test_rejects(fit, self.alpha))


def _interval_widths(sample: Sample, spec: Spec, rule: Rule, xi: Array) -> dict[str, float]:
    """Return the widths 2 × 1.96 × se of a full fit's 95% Wald intervals.

    There is one width for each entry of ξ, and the mean width for the class proportions.
    """
    g = len(rule.pi)
    covariance = Information(sample, spec, rule, xi).covariance(False)
    standard_errors = np.sqrt(np.diag(covariance))  # the proportions come first, and ξ last

    widths = {"width_pi": 2 * Z_95 * standard_errors[:g].mean()}
    names = mechanism_of(spec, g).names(list(range(1, g + 1)))
    for name, standard_error in zip(names, standard_errors[-len(xi) :], strict=True):
        widths[f"width_{name}"] = 2 * Z_95 * standard_error
    return widths


def _test_rejects(fit: LikelihoodFit, alpha: float) -> bool:
    """Return whether `missingness_test` rejects. A test that cannot be made does not reject."""
    # Hausman's test is not needed. Marking it as not applicable saves its time.
    fit.derived.hausman.value = []
    try:
        with collecting(), np.errstate(all="ignore"):
            # The bootstrap for few labels is slow, and can only divide the statistic by a factor
            # of 1 or more. So it is needed only if the test rejects when that factor is 1.
            fit.derived.bartlett_factor.value = 1.0
            if missingness_test(fit).pvalue >= alpha:
                return False
            fit.derived.bartlett_factor.value = None
            return missingness_test(fit).pvalue < alpha
    except FitError:
        return False


def _summarise(replicates: Replicates, has_test: bool) -> pd.DataFrame:
    """Make the table that `power` returns, with a row for each sample size."""
    outcomes = replicates.outcomes
    # Each of these four tables has a row for each simulated study.
    context = pd.DataFrame({"missing": replicates.missing, "error_bayes": outcomes["bayes"].errors})
    widths = pd.DataFrame([fit.widths for fit in outcomes["full"].details], index=context.index)
    metrics = pd.DataFrame()
    failures = pd.DataFrame()
    for fit_type in _FIT_TYPES:
        outcome = outcomes[fit_type]
        metrics[f"error_{fit_type}"] = outcome.errors
        failures[f"failed_{fit_type}"] = [not fit.has_converged for fit in outcome.details]
    rejections = [float(fit.rejects) for fit in outcomes["full"].details]
    metrics["power"] = rejections if has_test else np.nan

    n = pd.Series(replicates.n, name="n")
    summaries = [
        context.groupby(n).mean(),
        metrics.groupby(n).mean(),
        metrics.groupby(n).sem().add_suffix("_se"),
        widths.groupby(n).median(),
        failures.groupby(n).sum(),
    ]
    return pd.concat(summaries, axis=1).reset_index()
