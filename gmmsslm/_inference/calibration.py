"""Bartlett's correction of likelihood-ratio statistics, by a parametric bootstrap.

With few labels, a likelihood-ratio statistic W on d degrees of freedom tends to be larger than a
χ² variable. So B samples are drawn from the fitted model, the statistic W* is computed in each,
and W is divided by the *inflation factor*

    c = max(1, mean(W*) / d).

Because c has a Monte Carlo error of its own, W / (cd) is referred to the F distribution with d and
dB degrees of freedom. The rules for when to calibrate, and with how many samples, are this
package's own.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._families.table import count_rule_parameters, has_fast_path, make_family
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.profile import objective_with_fixed_xi, refit_from
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._resampling.replicates import draw_from_fit
from gmmsslm._results.fitted import training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import require_xi
from gmmsslm._warnings import FitError

# A fit with this many labels for each parameter of the classes needs no calibration.
_ENOUGH_LABELS = 10
# The limits on the number B of bootstrap samples.
_FEWEST_DRAWS = 30
_MOST_DRAWS = 100
# Work is measured as samples × rows × parameters. B aims at this much, which takes about a second.
_TARGET_WORK = 1e6
# A fit whose calibration would need more work than this is not calibrated.
_MOST_WORK = 2e7
# A fit that cannot use the fast code for plain Gaussian classes counts as this much more work.
_SLOW_PATH_FACTOR = 5
# The prior is raised by this many pseudo-observations in the model that the test's samples follow.
_PSEUDO_ROWS = 3.0
# Only a mean over the bootstrap samples is needed, so their fits have a loose tolerance.
_ROUGH_CONTROL = Control(iter_max=50, rel_tol=1e-6)
# A bootstrap statistic at or below this value shows that a refit stopped short of its maximum.
_LOWEST_STATISTIC = -1
# The null model gets at least this many Newton steps, even if the user allowed the fit fewer.
_NULL_ITER_MAX = 500


def count_draws(fit: LikelihoodFit) -> int:
    """Return the number B of bootstrap samples, or 0 if the fit is not to be calibrated.

    A fit is not calibrated if it has enough labels, is too large, or is not a maximum of a
    likelihood.
    """
    n_parameters = count_rule_parameters(fit.spec, fit.p, fit.g)
    # The rows of one sampling unit count as one row together.
    n_independent = fit.n_units or fit.n
    n_labels = (fit.n - fit.n_unlabelled) * n_independent / fit.n
    has_few_labels = n_labels < _ENOUGH_LABELS * n_parameters
    if not has_few_labels or fit.density_weight != 1 or not fit.has_converged:
        return 0

    work_per_draw = fit.n * n_parameters
    if not has_fast_path(fit.spec, fit.n_blank > 0):
        work_per_draw *= _SLOW_PATH_FACTOR
    draws = int(np.clip(_TARGET_WORK / work_per_draw, _FEWEST_DRAWS, _MOST_DRAWS))
    return draws if draws * work_per_draw <= _MOST_WORK else 0


def _samples(fit: LikelihoodFit) -> Sample:
    """Draw the B bootstrap samples from a fit.

    The rows are sorted first, and the seed comes from the numbers of labels. So the samples do not
    depend on the order of the rows, and yet different data sets get different random numbers.
    """
    study = training_data(fit, "The calibration")
    sort_keys = list(study.features.rows)
    if study.covariates.terms is not None:
        sort_keys.extend(study.covariates.terms)
    sorted_study = study.take(np.lexsort(sort_keys))

    label_totals = np.bincount(study.labels.codes + 1, weights=study.counts)
    seed = np.sort(label_totals).round().astype(int)
    rng = np.random.default_rng(seed)
    samples, _ = draw_from_fit(replace(fit, study=sorted_study), count_draws(fit), rng)
    return samples


@contextmanager
def _explaining_degenerate_samples() -> Iterator[None]:
    """Turn a failure to fit the bootstrap samples into a `FitError` that gives a remedy."""
    try:
        yield
    except np.linalg.LinAlgError:
        raise FitError(
            "With so few labels, tests and intervals are calibrated on samples drawn from the "
            "fit, but those samples are degenerate and cannot be fitted. Try a prior, or "
            'confint(method="wald").'
        ) from None


def _inflation(statistics: Array, df: int) -> float:
    """Return the inflation factor c from the bootstrap statistics W*, without any that failed."""
    is_usable = np.isfinite(statistics) & (statistics > _LOWEST_STATISTIC)
    usable = statistics[is_usable]
    if len(usable) == 0:
        return 1.0
    return float(max(usable.mean() / df, 1))


def _neither_collapsed(first: Estimates, second: Estimates) -> Array:
    """Return whether both fits of each bootstrap sample have a usable estimate, (B,)."""
    return np.maximum(first.status, second.status) < Status.COLLAPSED


def null_fit(fit: LikelihoodFit) -> LikelihoodFit:
    """Fit the null model, in which only the covariates can affect whether a label is missing.

    The result is a copy of ``fit`` with the null model's ``spec``, ``rule``, ξ and
    ``objective_value``. Its other fields still describe ``fit``.
    """
    sample = training_data(fit, "The test").sample()
    spec = fit.spec._replace(mechanism=MCAR_MECHANISM)
    iter_max = max(fit.control.iter_max, _NULL_ITER_MAX)
    control = fit.control._replace(starts=None, iter_max=iter_max)

    # One search uses the usual starting values, and the other starts from the fit's own classes.
    searches = []
    for start in (None, fit.rule.select(None)):
        with suppress(np.linalg.LinAlgError):
            searches.append(estimate(sample, spec, control, start, like=fit.rule.select(None)))
    maxima = [search for search in searches if search.status[0] == Status.CONVERGED]
    if not maxima:
        raise FitError(
            "The test needs the ignorable fit, but no maximum of its likelihood was found. "
            "Try a prior."
        )

    best = max(maxima, key=lambda maximum: maximum.objective_value[0])
    assert best.xi is not None
    return replace(
        fit,
        spec=spec,
        rule=best.rule.select(0),
        _xi=best.xi[0],
        objective_value=best.objective_value[0],
    )


def count_tested(fit: LikelihoodFit) -> int:
    """Return how many more parameters the fit has than its `null_fit`."""
    null_size = 1 + len(fit.spec.covariates)
    return len(require_xi(fit)) - null_size


def inflation_of_test(fit: LikelihoodFit) -> float:
    """Return the inflation factor of the likelihood-ratio test against `null_fit`."""
    factor = fit.derived.bartlett_factor.get(lambda: _inflation_under_null(fit, null_fit(fit)))
    return float(factor)


@_explaining_degenerate_samples()
def _inflation_under_null(fit: LikelihoodFit, null: LikelihoodFit) -> float:
    """Draw samples from the null model, fit both models to each, and return the factor c."""
    # Classes that are fitted to few labels differ more than the true classes do, which would make
    # the factor too small. So the samples come from a fit whose prior draws the classes together.
    sample = training_data(fit, "The test").sample()
    shrunk_spec = null.spec._replace(prior=null.prior + _PSEUDO_ROWS)
    shrunk = estimate(sample, shrunk_spec, _ROUGH_CONTROL, start=null.rule.select(None))
    null = replace(null, rule=shrunk.rule.select(0))

    samples = _samples(null)
    null_fits = estimate(
        samples, null.spec, _ROUGH_CONTROL, start=null.rule.select(None), xi=null._xi
    )
    full_fits = estimate(samples, fit.spec, _ROUGH_CONTROL, start=null_fits.rule)
    statistics = 2 * (full_fits.objective_value - null_fits.objective_value)
    is_usable = _neither_collapsed(null_fits, full_fits)
    return _inflation(statistics[is_usable], count_tested(fit))


@_explaining_degenerate_samples()
def mean_hausman_statistic(fit: LikelihoodFit) -> float:
    """Return the mean of Hausman's statistic over samples drawn from the fit."""
    samples = _samples(fit)
    ignorable_spec = fit.spec.ignoring_mechanism()
    full_fits = estimate(
        samples, fit.spec, _ROUGH_CONTROL, start=fit.rule.select(None), xi=fit.estimated_xi
    )
    ignorable_fits = estimate(samples, ignorable_spec, _ROUGH_CONTROL, start=full_fits.rule)
    # A search of no steps evaluates the ignorable likelihood at the full fits' classes.
    at_full_fits = estimate(samples, ignorable_spec, Control(iter_max=0), start=full_fits.rule)

    decreases = ignorable_fits.objective_value - at_full_fits.objective_value
    is_usable = _neither_collapsed(ignorable_fits, full_fits)
    n_usable = max(is_usable.sum(), 1)
    return float(2 * np.sum(decreases[is_usable]) / n_usable)


@_explaining_degenerate_samples()
def inflation_of_profiles(fit: LikelihoodFit, errors: Array) -> list[float]:
    """Return the inflation factor of the profile likelihood of each entry of ξ.

    The samples are drawn from the fit, so its estimates are their true parameters. In each sample,
    W* compares the maximum over all parameters with the maximum when one entry of ξ is fixed at
    its true value. ``errors`` (r,) holds the standard errors of ξ on its free scales.
    """
    samples = _samples(fit)
    mechanism = mechanism_of(fit.spec, fit.g)
    family = make_family(fit.spec, samples, fit.rule.select(None))
    n_samples = len(samples.labelled)
    every_sample = np.arange(n_samples)

    xi = mechanism.free(require_xi(fit))
    true_points = np.empty((n_samples, family.size + mechanism.size))
    true_points[:, : family.size] = family.pack(fit.rule.select(None))
    true_points[:, family.size :] = xi

    _, maxima = refit_from(Objective(family, mechanism), true_points, every_sample)
    maxima[np.isinf(maxima)] = np.nan  # These refits collapsed.

    factors = []
    for j in range(mechanism.size):
        objective = objective_with_fixed_xi(family, mechanism, j, centre=xi[j], error=errors[j])
        _, constrained_maxima = refit_from(objective, true_points, every_sample)
        statistics = 2 * (maxima - constrained_maxima)
        factors.append(_inflation(statistics, df=1))
    return factors
