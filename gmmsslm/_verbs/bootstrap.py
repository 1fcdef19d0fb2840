"""The parametric and nonparametric bootstrap of a model's coefficients."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, unflatten
from gmmsslm._core.sample import Sample
from gmmsslm._estimators.fit_checks import stability_remedies
from gmmsslm._estimators.maximum_likelihood import gmmsslm
from gmmsslm._families.table import rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import estimate
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inputs.arguments import number, whole_number
from gmmsslm._inputs.reading import Data, StudyAndModelOptions
from gmmsslm._inputs.study import Study
from gmmsslm._labels.raters import draw_votes
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._resampling.replicates import draw_from_fit, expanded_positions, replicates_per_block
from gmmsslm._resampling.runner import block_sizes, run, spawn_seeds
from gmmsslm._results.fitted import (
    Fitted,
    recipe_of,
    require_likelihood_fit,
    require_parameters,
    training_data,
)
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows
from gmmsslm._results.log_odds import as_reported
from gmmsslm._results.paralist import Model
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.recipe import fit_many
from gmmsslm._types import FitType, LabelColumn, Numbers, Seed, Unpack
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

# Frequency weights can make a parametric sample far larger than the table that was fitted. Such a
# sample may hold at most this many feature values.
_MAX_SIMULATED_VALUES = 10**7
# If a larger proportion of the refits fails, there is a warning.
_MAX_FAILED_PROPORTION = 0.01
_MAX_PRINTED_ROWS = 80


class BootstrapOptions(StudyAndModelOptions, total=False):
    """The keywords of `gmmsslm`, for when `bootstrap_gmmsslm` is given data instead of a fit."""

    zm: LabelColumn | None
    pi: Numbers | Model | None
    mu: Numbers | None
    sigma: Numbers | None
    paralist: Model | None
    xi: Numbers | None
    type: FitType


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Record):
    """The result of `bootstrap_gmmsslm`: standard errors, intervals and the replicates.

    The means and standard deviations are taken over the successful refits, entry by entry. They
    have the shapes and names of the fit's own parameters, and are None for a parameter that the
    model lacks. The standard deviations are the bootstrap standard errors.

    Attributes
    ----------
    pi_mean, pi_sd : Series or (g,) array
        The mean and standard deviation of the class proportions.
    mu_mean, mu_sd : DataFrame or (p, g) array
        The mean and standard deviation of the class means.
    sigma_mean, sigma_sd : (p, p, g) or (p, p) array
        The mean and standard deviation of the covariance matrices.
    xi_mean, xi_sd : array or None
        The mean and standard deviation of the parameters of the missingness mechanism. Hard rows
        lose their labels when ξ₁ > 0 under the log entropy, and when ξ₁ < 0 under the squared
        discriminant. The latter is the default for two classes with a common covariance.
    replicates : DataFrame
        One row for each refit, and one column for each term of `coef`. A failed refit is a row
        of NaN.
    intervals : DataFrame
        The percentile confidence limits ``lower`` and ``upper`` of each term.
    failed : int
        The number of refits that reached no maximum. They enter no statistic.
    """

    pi_mean: pd.Series | Array
    pi_sd: pd.Series | Array
    mu_mean: pd.DataFrame | Array
    mu_sd: pd.DataFrame | Array
    sigma_mean: Array
    sigma_sd: Array
    xi_mean: Array | None
    xi_sd: Array | None
    replicates: pd.DataFrame
    intervals: pd.DataFrame
    failed: int
    _estimates: pd.Series

    def _tidy(self) -> pd.DataFrame:
        """Return each term's estimate, with its bootstrap bias, standard error and interval."""
        columns = {
            "estimate": self._estimates,
            "bias": self.replicates.mean() - self._estimates,
            "std_error": self.replicates.std(),
            "conf_low": self.intervals.lower,
            "conf_high": self.intervals.upper,
        }
        return pd.DataFrame(columns).assign(failed=self.failed).reset_index()

    def _heading(self) -> list[str]:
        """Return the sentences above the printed table."""
        return [
            f"Bootstrap: {len(self.replicates)} refits, {self.failed} failed.",
            "Each term has its mean, standard deviation and percentile confidence interval.",
        ]

    def _table(self) -> pd.DataFrame:
        """Return the printed table."""
        moments = self.replicates.agg(["mean", "std"]).T
        table = moments.rename(columns={"std": "sd"}).join(self.intervals)
        return table.rename_axis(index=None)

    def __repr__(self) -> str:
        """Summarise the refits of each term."""
        table = self._table().to_string(float_format=number_text, max_rows=_MAX_PRINTED_ROWS)
        return as_text(self._heading(), table, [])

    def _repr_html_(self) -> str:
        """Return the same printout for a notebook."""
        return as_html(self._heading(), self._table(), [])


def bootstrap_gmmsslm(
    dat: Fitted | Data,
    *arguments: LabelColumn | Numbers | Model | None,
    B: int = 2000,
    parametric: bool = False,
    level: float = 0.95,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Unpack[BootstrapOptions],
) -> Bootstrap:
    """Estimate standard errors and confidence intervals by the bootstrap.

    The model is fitted again to each of ``B`` new samples. Each refit starts from the original
    estimate, and tries no other starting values. So the bootstrap does not reveal other maxima of
    the likelihood. The powers of ``transform="power"`` are held fixed.

    Parameters
    ----------
    dat : fitted model, DataFrame, array or Study
        A fitted model that has coefficients. Or, as in R, the data, which are first fitted by
        `gmmsslm`.
    *arguments
        If ``dat`` is data, ``zm`` and any further positional arguments of `gmmsslm`.
    B : int, default 2000
        The number of refits.
    parametric : bool, default False
        If False, resample the rows with replacement, without stratifying. If the fit has groups,
        whole groups are resampled. If True, simulate new rows from the fit, and simulate which of
        their labels are missing. For an ignorable fit they are missing at a constant rate. A
        logistic fit keeps its rows, and only their labels are simulated. The parametric bootstrap
        does not allow groups or sampling weights.
    level : float, default 0.95
        The confidence level of the percentile intervals.
    rng : int or numpy.random.Generator, default 0
        The seed or the source of the random numbers.
    n_jobs : int, default 1
        The number of processes that do the refits. It does not change the result.
    progress : bool, default False
        Whether to show a progress bar.
    **options
        If ``dat`` is data, keywords of `gmmsslm`, such as ``type`` and ``ncov``.

    Returns
    -------
    Bootstrap
        The means and standard deviations of the parameters (``pi_mean``, ``pi_sd``, and likewise
        for ``mu``, ``sigma`` and ``xi``), the ``replicates``, the ``intervals``, and the number of
        refits that ``failed`` to reach a maximum. Failed refits enter no statistic.

    Warns
    -----
    ConvergenceWarning
        If more than 1% of the refits fail.

    See Also
    --------
    confint : Wald and profile-likelihood intervals.

    Examples
    --------
    >>> rows = gm.rmix(200, [0.5, 0.5], [0, 3], 1, rng=0)
    >>> result = gm.bootstrap_gmmsslm(rows.Y, rows.clust, type="com", ncov=1, B=500)
    >>> result.failed, result.mu_sd.round(1)
    (0, array([[0.1, 0.1]]))

    No refit failed. Each class has about 100 rows of variance 1, so the standard error of its mean
    is close to 1/√100.
    """
    n_refits = whole_number("B", B, 2)
    level = number("level", level, 0, 1)
    if not isinstance(dat, Fitted):
        fit_data: Callable[..., Fitted] = gmmsslm  # it checks the arguments itself
        model = fit_data(dat, *arguments, **options)
    elif arguments or options:
        raise ValueError(
            "A fit is refitted as it was fitted, so the arguments of gmmsslm do not apply. Give "
            "only B=, parametric=, level=, rng=, n_jobs= and progress=."
        )
    else:
        model = dat

    fit = require_parameters(model, "The bootstrap")
    refit_block: Callable[..., Array]
    if parametric:
        n_rows = _simulated_sample_size(require_likelihood_fit(model, "A parametric bootstrap"))
        refit_block = _refit_simulated
    else:
        n_rows = training_data(fit, "The nonparametric bootstrap").n
        refit_block = _refit_resampled

    # The refits are made in blocks, each with its own seed, so n_jobs cannot change the result.
    sizes = block_sizes(n_refits, replicates_per_block(n_rows))
    seeds = spawn_seeds(rng, len(sizes))
    jobs = [(fit, size, seed) for size, seed in zip(sizes, seeds, strict=True)]
    blocks = list(run(refit_block, jobs, n_jobs, progress))
    return _summarise(fit, np.concatenate(blocks), level)


def _simulated_sample_size(fit: LikelihoodFit) -> int:
    """Return the number of rows in a parametric sample, or say why none can be simulated."""
    if fit.n_units is not None:
        raise ValueError(
            "A parametric bootstrap draws independent rows. With groups or sampling weights, "
            "use parametric=False."
        )
    n_rows = round(fit.n)
    may_exceed_table = fit.study is None or n_rows > fit.study.n
    if n_rows * fit.p > _MAX_SIMULATED_VALUES and may_exceed_table:
        raise ValueError(
            f"A parametric bootstrap would draw {n_rows:,} rows for each refit, which is the sum "
            f"of the weights, but it is limited to {_MAX_SIMULATED_VALUES:,} values. "
            "Use parametric=False."
        )
    return n_rows


def _empty_replicates(fit: Parameters, n_refits: int) -> Array:
    """Return an array (refits, coefficients) of NaN, which is what a failed refit keeps."""
    n_coefficients = len(flatten(fit.rule, fit.spec, fit.estimated_xi))
    return np.full((n_refits, n_coefficients), np.nan)


def _refit_simulated(fit: LikelihoodFit, n_refits: int, seed: np.random.SeedSequence) -> Array:
    """Refit samples that are simulated from the fit, and return (refits, coefficients)."""
    rng = np.random.default_rng(seed)
    start = fit.rule.select(None)
    replicates = _empty_replicates(fit, n_refits)
    if fit.raters is None:
        with suppress(np.linalg.LinAlgError):
            samples, _ = draw_from_fit(fit, n_refits, rng)
            refits = estimate(samples, fit.spec, fit.control, start, fit.estimated_xi)
            converged = refits.status == Status.CONVERGED
            replicates[converged] = flatten(refits.rule, fit.spec, refits.xi)[converged]
        return replicates

    # Votes are refitted one sample at a time. Which raters voted on each row stays as it was
    # observed, and so does which rows have a label.
    study = fitted_rows(fit, "A bootstrap of votes")
    source_rows = expanded_positions(fit, study)
    observed_votes = study.labels.require_votes().matrix[source_rows]
    has_label = study.labels.codes[source_rows] >= 0
    for replicate in replicates:
        _, complete = draw_from_fit(fit, 1, rng)
        true_codes = complete.labelled[0].argmax(axis=0)
        votes = draw_votes(observed_votes, fit.raters, true_codes, rng)
        codes = np.where(has_label, true_codes, -1)
        sample = Sample.from_codes(complete.rows, codes[None], fit.g)
        with suppress(np.linalg.LinAlgError):
            refit, _ = estimate_with_votes(sample, votes, fit.spec, fit.control, start)
            if refit.status[0] == Status.CONVERGED:
                replicate[:] = flatten(refit.rule, fit.spec)[0]
    return replicates


def _resample_counts(study: Study, n_resamples: int, rng: np.random.Generator) -> Array:
    """Draw resamples with replacement, and return each row's weight in each, (resamples, n)."""
    if study.units is None:
        # A row with the frequency w stands for w independent rows.
        total = study.counts.sum()
        return rng.multinomial(round(total), study.counts / total, size=n_resamples).astype(float)
    has_weight = np.bincount(study.units, weights=study.counts) > 0  # (units,)
    n_units = has_weight.sum()
    unit_counts = rng.multinomial(n_units, has_weight / n_units, size=n_resamples)
    return unit_counts[:, study.units] * study.counts


def _refit_resampled(fit: Parameters, n_refits: int, seed: np.random.SeedSequence) -> Array:
    """Refit resamples of the fit's rows or groups, and return (refits, coefficients)."""
    study = training_data(fit, "The nonparametric bootstrap")
    counts = _resample_counts(study, n_refits, np.random.default_rng(seed))
    recipe = recipe_of(fit, "The bootstrap").starting_at(fit)
    replicates = _empty_replicates(fit, n_refits)
    for replicate, attempt in zip(replicates, fit_many(recipe, study, counts), strict=True):
        refit = None if attempt.model is None else attempt.model.abilities.parameters
        if refit is None or FitLog.of(attempt).unconverged:
            continue
        # A resample that lacks a class, for example, gives a model with other coefficients.
        if refit.g == fit.g and refit.spec == fit.spec:
            replicate[:] = flatten(refit.rule, refit.spec, refit.estimated_xi)
    return replicates


def _summarise(fit: Parameters, replicates: Array, level: float) -> Bootstrap:
    """Compute the statistics of the successful refits among the rows of ``replicates``."""
    n_refits = len(replicates)
    successful = replicates[~np.isnan(replicates[:, 0])]
    n_failed = n_refits - len(successful)
    failures = f"{n_failed} of {n_refits} refits reached no maximum"
    if len(successful) < 2:
        raise FitError(f"{failures}. Try {stability_remedies(fit.spec)}.")
    if n_failed > _MAX_FAILED_PROPORTION * n_refits:
        warn(f"{failures}, so the spread of the rest may be too small.", ConvergenceWarning)

    mean = _as_parameters(successful.mean(axis=0), like=fit)
    sd = _as_parameters(successful.std(axis=0, ddof=1), like=fit)
    moments: dict[str, Any] = {}  # None for a parameter that the model lacks
    for name in ("pi", "mu", "sigma", "xi"):
        moments[f"{name}_mean"] = getattr(mean, name, None)
        moments[f"{name}_sd"] = getattr(sd, name, None)

    tail = (1 - level) / 2
    limits = np.quantile(as_reported(fit, successful), [tail, 1 - tail], axis=0)  # (2, terms)
    estimates = fit.estimates()
    return Bootstrap(
        **moments,
        replicates=pd.DataFrame(as_reported(fit, replicates), columns=estimates.index),
        intervals=pd.DataFrame(limits.T, index=estimates.index, columns=["lower", "upper"]),
        failed=n_failed,
        _estimates=estimates,
    )


def _as_parameters(statistics: Array, like: Parameters) -> Parameters:
    """Give one statistic for each coefficient the shapes and names of the parameters ``like``."""
    blocks, xi = unflatten(statistics, like.rule, like.spec)
    return like._changed(rule=rule_from(like.spec, blocks), _xi=xi if len(xi) else None)
