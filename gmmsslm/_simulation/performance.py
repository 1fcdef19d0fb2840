"""Any method in a simulation study: its excess error, and the bias and coverage of its estimates.

For B samples, the bias of an estimate is the mean of its differences from the true value, over the
samples that gave an estimate. The coverage c is the proportion of all B samples whose 95%
confidence interval contains the true value, and has the Monte Carlo error √(c(1 − c)/B).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._inference.intervals import confint
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._results.recipe import Recipe, attempt_fit
from gmmsslm._simulation.replication import Fits, Outcomes, Samples, study_of
from gmmsslm._warnings import collecting


class _FitDetails(NamedTuple):
    """What is kept of one fit. Each Series has an entry for each term that has a true value."""

    log: FitLog
    deviations: pd.Series | None = None  # the estimates minus the true values
    covers: pd.Series | None = None  # whether each confidence interval contains the true value


class RecipeMethod(NamedTuple):
    """A method that the user asked for. It is fitted to one sample at a time."""

    recipe: Recipe
    # The true model. It has a ξ only if its own mechanism removed the labels.
    truth: Parameters

    def fit(self, samples: Samples) -> Fits:
        """Fit every sample of a block, and compare the estimates with the true values."""
        sample = samples.complete if self.recipe.needs_true_classes else samples.partial
        true_values = self.truth.estimates()

        models: list[Rule | Fitted | None] = []
        details = []
        for index in range(len(sample.labelled)):
            attempt = attempt_fit(self.recipe, study_of(sample, index, self.truth))
            models.append(attempt.model)
            details.append(self._describe(attempt.model, FitLog.of(attempt), true_values))
        return Fits(models, details)

    def _describe(self, model: Fitted | None, log: FitLog, true_values: pd.Series) -> _FitDetails:
        """Compare a fit with the truth, in the terms that mean the same in both models."""
        parameters = None if model is None else model.abilities.parameters
        if parameters is None or type(parameters.rule) is not type(self.truth.rule):
            return _FitDetails(log)

        deviations = (parameters.estimates() - true_values).dropna()
        if parameters.estimated_xi is not None and parameters.mechanism != self.truth.mechanism:
            deviations = deviations.drop(xi_names(parameters), errors="ignore")

        try:
            with collecting():
                limits = confint(parameters, parm=deviations.index.tolist())
        except ValueError:  # this fit has no confidence intervals
            return _FitDetails(log, deviations)
        covers = true_values[limits.index].between(limits.lower, limits.upper)
        return _FitDetails(log, deviations, covers)


def summarise_methods(
    outcomes: dict[str, Outcomes], bayes_errors: Array, truth: Parameters
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table with a row for each method, and one with a row for each method and term.

    ``outcomes`` are those of each `RecipeMethod`, by name. A method that failed raises a warning.
    """
    true_values = truth.estimates()
    method_rows = {}
    term_tables = []
    for name, outcome in outcomes.items():
        log = FitLog.total(fit.log for fit in outcome.details)
        log._replace(notices=[]).report(name, "samples, which count as guesses")

        terms = _bias_and_coverage(outcome.details, true_values)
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
    by_term = pd.concat(term_tables, ignore_index=True)
    return by_method, by_term[["method", *by_term.columns.drop("method")]]


def _bias_and_coverage(fits: list[_FitDetails], true_values: pd.Series) -> pd.DataFrame:
    """Summarise one method's fits, with a row for each term that it estimates."""
    deviations = pd.DataFrame([fit.deviations for fit in fits if fit.deviations is not None])
    terms = deviations.columns
    covers = pd.DataFrame([fit.covers for fit in fits if fit.covers is not None], columns=terms)

    coverage = pd.Series(np.nan, index=terms)
    if len(covers):
        # A sample that gave no interval counts as one whose interval did not cover.
        coverage = covers.sum() / len(fits)

    table = pd.DataFrame(
        {
            "truth": true_values[terms],
            "bias": deviations.mean(),
            "bias_se": deviations.sem(),
            "coverage": coverage,
            "coverage_se": (coverage * (1 - coverage) / len(fits)) ** 0.5,
        }
    )
    return table.astype(float).reindex(true_values.index).dropna(how="all")
