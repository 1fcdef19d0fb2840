"""Likelihood ratios with few labels, where they are larger than chi-squared variables.

Each is divided by its mean over samples drawn from the model: Bartlett's correction, by a
parametric bootstrap. That mean has an error of its own, so the reference is F and not chi-squared.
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
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._resampling.replicates import draw_like
from gmmsslm._results.fitted import training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import require_xi
from gmmsslm._warnings import FitError

_ENOUGH_LABELS = 10  # for each parameter of the classes
_FEWEST_DRAWS, _MOST_DRAWS = 30, 100
_WORK = 1e6  # in draws times rows times parameters; a second or so
_MOST_WORK = 2e7
_SLOWER = 5  # a fit off the Gaussian fast path
_PSEUDO_ROWS = 3.0
_ROUGH = Control(iter_max=50, rel_tol=1e-6)


def count_draws(fit: LikelihoodFit) -> int:
    """How many samples calibrate this fit: none if it has enough labels, or is too large."""
    size = count_rule_parameters(fit.spec, fit.p, fit.g)
    labels = (fit.n - fit.n_unlabelled) * (fit.n_units or fit.n) / fit.n
    work = fit.n * size * (1 if has_fast_path(fit.spec, fit.n_blank > 0) else _SLOWER)
    draws = int(np.clip(_WORK / work, _FEWEST_DRAWS, _MOST_DRAWS))
    is_wanted = labels < _ENOUGH_LABELS * size and fit.density_weight == 1 and not fit.convergence
    return draws if is_wanted and draws * work <= _MOST_WORK else 0


def _samples(fit: LikelihoodFit) -> Sample:
    """Drawn from the fit, whatever the order of its rows. Other data get other random numbers."""
    study = training_data(fit, "The calibration")
    covariates = () if study.covariates.terms is None else tuple(study.covariates.terms)
    ordered = study.take(np.lexsort([*study.features.rows, *covariates]))
    counts = np.bincount(study.labels.codes + 1, study.counts)
    rng = np.random.default_rng(np.sort(counts).round().astype(int))
    return draw_like(replace(fit, study=ordered), count_draws(fit), rng)[0]


@contextmanager
def _refitting() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        raise FitError(
            "With so few labels, tests and intervals are calibrated on samples from the fit, and "
            'those are degenerate. Try a prior, or confint(method="wald").'
        ) from None


def _mean(ratios: Array, df: int) -> float:
    """Per degree of freedom, and at least 1. A refit that collapsed or fell short has no ratio."""
    usable = ratios[np.isfinite(ratios) & (ratios > -1)]
    return float(max(usable.mean() / df, 1)) if len(usable) else 1.0


def null_fit(fit: LikelihoodFit) -> LikelihoodFit:
    """The fit under a constant chance of a missing label."""
    sample = training_data(fit, "The test").sample()
    spec = fit.spec._replace(mechanism=MCAR_MECHANISM)
    control = fit.control._replace(starts=None, iter_max=max(fit.control.iter_max, 500))
    nulls = []
    for start in (None, fit.rule.select(None)):
        with suppress(np.linalg.LinAlgError):
            nulls.append(estimate(sample, spec, control, start, like=fit.rule.select(None)))
    nulls = [null for null in nulls if null.status[0] == Status.CONVERGED]
    if not nulls:
        raise FitError("The test needs the ignorable fit, which has no maximum. Try a prior.")
    rule, xi, _, value, *_ = max(nulls, key=lambda null: null.objective_value[0])
    assert xi is not None
    return replace(fit, spec=spec, rule=rule.select(0), _xi=xi[0], objective_value=value[0])


def count_tested(fit: LikelihoodFit) -> int:
    """How many more parameters the fit has than `null_fit`."""
    return len(require_xi(fit)) - 1 - len(fit.spec.covariates)


def inflation_of_test(fit: LikelihoodFit) -> float:
    """The mean likelihood ratio against `null_fit`, where that is true."""
    return float(fit.derived.bartlett_factor.get(lambda: _under_null(fit, null_fit(fit))))


@_refitting()
def _under_null(fit: LikelihoodFit, null: LikelihoodFit) -> float:
    # Classes fitted to few labels differ more than the true ones, and would inflate too little.
    # So the samples come from a fit whose prior draws them together.
    sample = training_data(fit, "The test").sample()
    shrunk = null.spec._replace(prior=null.prior + _PSEUDO_ROWS)
    null = replace(
        null, rule=estimate(sample, shrunk, _ROUGH, null.rule.select(None)).rule.select(0)
    )
    samples = _samples(null)
    narrow = estimate(samples, null.spec, _ROUGH, null.rule.select(None), null._xi)
    wide = estimate(samples, fit.spec, _ROUGH, narrow.rule)
    is_usable = np.maximum(narrow.status, wide.status) < Status.COLLAPSED
    return _mean(2 * (wide.objective_value - narrow.objective_value)[is_usable], count_tested(fit))


@_refitting()
def mean_misfit(fit: LikelihoodFit) -> float:
    """Of Hausman's statistic, where the fit is true."""
    samples, spec = _samples(fit), fit.spec.ignoring_mechanism()
    full = estimate(samples, fit.spec, _ROUGH, fit.rule.select(None), fit.estimated_xi)
    own, at_full = (estimate(samples, spec, x, full.rule) for x in (_ROUGH, Control(iter_max=0)))
    is_usable = np.maximum(own.status, full.status) < Status.COLLAPSED
    return float(
        2
        * np.sum((own.objective_value - at_full.objective_value)[is_usable])
        / max(is_usable.sum(), 1)
    )


@_refitting()
def inflation_of_profiles(fit: LikelihoodFit, errors: Array) -> list[float]:
    """For each entry of ξ, the mean likelihood ratio of its true value, where the fit is true."""
    samples, labels = _samples(fit), mechanism_of(fit.spec, fit.g)
    family = make_family(fit.spec, samples, fit.rule.select(None))
    each, xi = np.arange(len(samples.labelled)), labels.free(require_xi(fit))
    truth = np.empty((len(each), family.size + labels.size))
    truth[:, : family.size] = family.pack(fit.rule.select(None))
    truth[:, family.size :] = xi
    _, top = refit_from(Objective(family, labels), truth, each)
    top[np.isinf(top)] = np.nan
    return [
        _mean(
            2
            * (
                top
                - refit_from(
                    objective_with_fixed_xi(family, labels, j, xi[j], errors[j]), truth, each
                )[1]
            ),
            1,
        )
        for j in range(labels.size)
    ]
