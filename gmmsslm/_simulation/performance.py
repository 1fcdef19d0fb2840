"""Any method in a simulation study: what is kept of each of its fits, and the tables of those.

The measures that summarise the fits are defined in ``_inference/performance_measures.py``.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.rule import Rule, coefficient_scales, flatten
from gmmsslm._core.sample import Sample
from gmmsslm._core.scales import rescale
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.fit_checks import final_status
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._fitting.information import MOST_PARAMETERS, batch_standard_errors
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Estimates
from gmmsslm._inference.intervals import coefficient_table, confint, normal_quantile
from gmmsslm._inference.performance_measures import LEVEL, performance_measures
from gmmsslm._labels.table import label_model
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._resampling.runner import run
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import require_fit
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._results.recipe import Recipe, attempt_fit
from gmmsslm._simulation.replication import Fits, Outcomes, Samples, study_of
from gmmsslm._warnings import FitError, collecting

_COLUMNS = ["estimate", "std_error", "lower", "upper"]
_NO_FIT = "A class had no labels, or its covariance collapsed."


class FitDetails(NamedTuple):
    """What is kept of one fit, for its k terms that may have a true value."""

    log: FitLog
    terms: tuple[str, ...] = ()
    can_be_zero: tuple[bool, ...] = ()  # a proportion or a variance cannot
    values: Array = np.empty((0, len(_COLUMNS)))  # (k, 4), the `_COLUMNS`, with Wald limits
    to_calibrate: Parameters | None = None  # the fit itself, if `calibrate` is to follow


class RecipeMethod(NamedTuple):
    """A method that the user asked for. It is fitted to one sample at a time."""

    recipe: Recipe
    # The true model. It has a ξ only if its own mechanism removed the labels.
    truth: Parameters
    is_calibrated: bool

    def fit(self, samples: Samples) -> Fits:
        """Fit every sample of a block. The details are `FitDetails`."""
        sample = samples.complete if self.recipe.needs_true_classes else samples.partial
        models: list[Rule | Fitted | None] = []
        details = []
        for index in range(len(sample.labelled)):
            attempt = attempt_fit(self.recipe, study_of(sample, index, self.truth))
            models.append(attempt.model)
            details.append(self._describe(attempt.model, FitLog.of(attempt)))
        return Fits(models, details)

    def _describe(self, model: Fitted | None, log: FitLog) -> FitDetails:
        """Keep the terms of a fit that mean the same as in the true model."""
        parameters = None if model is None else model.abilities.parameters
        if parameters is None or type(parameters.rule) is not type(self.truth.rule):
            return FitDetails(log)

        try:
            with collecting():
                table = coefficient_table(require_fit(parameters, "confint"), LEVEL, None, False)
        except ValueError:  # this fit has no standard errors
            table = parameters.estimates().to_frame()
        values = table.reindex(columns=_COLUMNS).to_numpy(dtype=float, copy=True)

        has_xi = parameters.estimated_xi is not None
        has_true_xi = has_xi and parameters.mechanism == self.truth.mechanism
        n_terms = len(table)
        if has_xi and not has_true_xi:
            n_terms -= len(xi_names(parameters))
        scales = _scales(parameters.rule, parameters.spec)[:n_terms]
        return FitDetails(
            log,
            terms=tuple(table.index[:n_terms]),
            can_be_zero=tuple(scale == "linear" for scale in scales),
            values=values[:n_terms],
            to_calibrate=parameters if self.is_calibrated and has_true_xi else None,
        )


def _scales(rule: Rule, spec: Spec) -> list[str]:
    """Return the name of the scale on which each coefficient is unbounded, with those of ξ last."""
    mechanism = label_model(spec, len(rule.pi))
    return coefficient_scales(rule, spec) + ([] if mechanism is None else mechanism.scales)


def describe_batch(
    sample: Sample, spec: Spec, estimates: Estimates, method: RecipeMethod
) -> list[FitDetails]:
    """Describe the fits of a method that were made as one batch, without making a result of each.

    The standard errors and Wald intervals are those of `confint` with ``method="wald"``.
    """
    recipe, truth, is_calibrated = method
    assert isinstance(recipe, Likelihood)
    has_labels = sample.labelled.sum(axis=2).min(axis=1) > 0  # (S,)
    fitted = np.flatnonzero(has_labels & (estimates.status != Status.COLLAPSED))
    details = [FitDetails(FitLog(1, [FitError(_NO_FIT)], 0, []))] * len(has_labels)
    if len(fitted) == 0:
        return details

    def result(index: int) -> Parameters:
        """Return the result that `gmmsslm` would make of one sample's estimates."""
        return recipe._result(study_of(sample, index, truth), spec, estimates, index)

    first = result(int(fitted[0]))
    terms = tuple(first.estimates().index)
    scales = _scales(first.rule, spec)
    can_be_zero = tuple(scale == "linear" for scale in scales)

    has_converged = estimates.status == Status.CONVERGED
    if estimates.xi is not None:
        for index in np.flatnonzero(has_converged).tolist():
            status = final_status(estimates, index, study_of(sample, index, truth), spec)
            has_converged[index] = status == Status.CONVERGED

    coefficients = flatten(estimates.rule, spec, estimates.xi)  # (S, k)
    errors = np.full(coefficients.shape, np.nan)
    if len(terms) <= MOST_PARAMETERS:
        at_maximum = np.flatnonzero(has_labels & has_converged)
        for chunk in chunks(len(at_maximum), len(terms) ** 2, least=1):
            batch = at_maximum[chunk]
            xi = None if estimates.xi is None else estimates.xi[batch]
            rules = estimates.rule.select(batch)
            errors[batch] = batch_standard_errors(sample.select(batch), spec, rules, xi)
    values = np.stack([coefficients, errors, *_wald_limits(coefficients, errors, scales)], axis=2)

    keeps_fits = is_calibrated and estimates.xi is not None
    for index in fitted.tolist():
        log = FitLog(fits=1, failures=[], unconverged=int(not has_converged[index]), notices=[])
        to_calibrate = result(index) if keeps_fits else None
        details[index] = FitDetails(log, terms, can_be_zero, values[index], to_calibrate)
    return details


def _wald_limits(coefficients: Array, errors: Array, scales: list[str]) -> tuple[Array, Array]:
    """Return the lower and upper limits (S, k) of intervals that are symmetric on free scales."""
    with np.errstate(all="ignore"):  # the estimates of a collapsed fit are only placeholders
        centres = rescale(coefficients, scales, "to_free")
        half_widths = normal_quantile(LEVEL) * errors / rescale(coefficients, scales, "slope")
        lower = rescale(centres - half_widths, scales, "from_free")
        upper = rescale(centres + half_widths, scales, "from_free")
    return lower, upper


def calibrate(outcomes: Mapping[str, Outcomes], n_jobs: int, progress: bool) -> None:
    """Replace the Wald limits in the methods' `FitDetails` by those that `confint` chooses."""
    details = [fit for outcome in outcomes.values() for fit in outcome.details]
    waiting = [fit for fit in details if fit.to_calibrate is not None]
    jobs = [(fit.to_calibrate,) for fit in waiting]
    for fit, limits in zip(waiting, run(_default_limits, jobs, n_jobs, progress), strict=True):
        fit.values[:, -2:] = limits


def _default_limits(fit: Parameters) -> Array | float:
    """Return the limits (k, 2) that `confint` gives by default, or NaN if the fit has none."""
    with suppress(ValueError), collecting():
        return confint(fit, level=LEVEL).to_numpy()
    return np.nan


def summarise_methods(
    outcomes: Mapping[str, Outcomes], bayes_errors: Array, truth: Parameters
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table with a row for each method, and one with a row for each method and term.

    The details of the ``outcomes`` are `FitDetails`. A method that failed raises a warning.
    """
    true_values = truth.estimates()
    method_rows = {}
    term_tables = []
    for name, outcome in outcomes.items():
        log = FitLog.total(fit.log for fit in outcome.details)
        log._replace(notices=[]).report(name, "samples, which give no estimates")

        terms = performance_measures(_stack(outcome.details), true_values, len(outcome.details))
        term_tables.append(terms.reset_index().assign(method=name))

        excess = pd.Series(outcome.errors - bayes_errors)
        row = {
            "excess": excess.mean(),
            "excess_se": excess.sem(),
            "failed": len(log.failures),
            "unconverged": log.unconverged,
        }
        first_proportion = terms.reindex(true_values.index[:1]).iloc[0]
        for column in ("bias", "bias_se", "coverage", "coverage_se"):
            row[f"pi_{column}"] = first_proportion[column]
        method_rows[name] = row

    by_method = pd.DataFrame.from_dict(method_rows, orient="index").rename_axis("method")
    by_term = pd.concat([table for table in term_tables if len(table)] or term_tables)
    return by_method, by_term[["method", *by_term.columns.drop("method")]].reset_index(drop=True)


def _stack(fits: list[FitDetails]) -> pd.DataFrame:
    """Tabulate one method's fits, with a row for each sample and term."""
    table = pd.DataFrame(np.concatenate([fit.values for fit in fits]), columns=_COLUMNS)
    terms = [term for fit in fits for term in fit.terms]
    can_be_zero = [flag for fit in fits for flag in fit.can_be_zero]
    return table.assign(
        term=pd.Series(terms, dtype=object), can_be_zero=np.array(can_be_zero, bool)
    )
