"""What any method makes of simulated samples: its excess error, bias and coverage."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.sample import Sample
from gmmsslm._estimators.methods import with_true_classes
from gmmsslm._inference.intervals import confint
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import plain_study
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._results.recipe import Recipe, attempt_fit
from gmmsslm._simulation.asymptotic import error_on
from gmmsslm._simulation.integration import Nodes
from gmmsslm._warnings import collecting


def score_methods(
    recipes: dict[str, Recipe], partly: Sample, whole: Sample, truth: Parameters, nodes: Nodes
) -> list[dict[str, Any]]:
    """A line for each sample and method. ``truth`` has a ξ only if that lost the labels."""
    best, true_values, lines = error_on(nodes, truth, truth), truth.estimates(), []
    for i, rows in enumerate(partly.rows):
        index = None if truth.features is None else pd.RangeIndex(rows.shape[1])
        codes = whole.labelled[i].argmax(0)
        complete = plain_study(Features(rows, truth.features, index), Labels(codes, truth.classes))
        study = with_true_classes(complete, np.where(partly.unlabelled[i], -1, codes))
        for name, recipe in recipes.items():
            attempt = attempt_fit(recipe, complete if recipe.needs_true_classes else study)
            model = attempt.model
            # Without a fit there are only guesses.
            error = 1 - 1 / truth.g if model is None else error_on(nodes, model, truth)
            line = {"method": name, "excess": error - best, "trouble": FitLog.of(attempt)}
            lines.append(line | _estimates(model, truth, true_values))
    return lines


def _estimates(model: Fitted | None, truth: Parameters, true_values: pd.Series) -> dict[str, Any]:
    """Each term's error, and whether its default interval holds it, where it means the same."""
    single = None if model is None else model.abilities.parameters
    if single is None or type(single.rule) is not type(truth.rule):
        return {}
    errors = (single.estimates() - true_values).dropna()
    if single.estimated_xi is not None and single.mechanism != truth.mechanism:
        errors = errors.drop(xi_names(single), errors="ignore")
    found: dict[str, Any] = {"errors": errors}
    with suppress(ValueError), collecting():  # then it has no intervals
        ends = confint(single, parm=errors.index.tolist())
        found["holds"] = true_values[ends.index].between(ends.lower, ends.upper)
    return found


def summarise_methods(
    lines: list[dict[str, Any]], truth: Parameters
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line for each method, and one for each method and term. Each _se is a Monte Carlo error."""
    methods, estimates = {}, []
    for name in dict.fromkeys(line["method"] for line in lines):
        own = [line for line in lines if line["method"] == name]
        fit_log, excess = (
            FitLog.total(x["trouble"] for x in own),
            pd.Series([x["excess"] for x in own]),
        )
        fit_log._replace(notices=[]).report(name, "samples, which count as guesses")
        methods[name] = {"excess": excess.mean(), "excess_se": excess.sem()}
        methods[name] |= {"failed": len(fit_log.failures), "unconverged": fit_log.unconverged}

        errors = pd.DataFrame([x["errors"] for x in own if "errors" in x])
        holds = pd.DataFrame([x["holds"] for x in own if "holds" in x], columns=errors.columns)
        # A sample that gave no interval did not cover.
        coverage = holds.sum() / len(own) if len(holds) else pd.Series(np.nan, errors.columns)
        columns = {
            "truth": truth.estimates()[errors.columns],
            "bias": errors.mean(),
            "bias_se": errors.sem(),
        }
        columns |= {
            "coverage": coverage,
            "coverage_se": (coverage * (1 - coverage) / len(own)) ** 0.5,
        }
        table = (
            pd.DataFrame(columns).astype(float).reindex(truth.estimates().index).dropna(how="all")
        )
        estimates.append(table.reset_index().assign(method=name))
        first = table.reindex(truth.estimates().index[:1]).iloc[0]
        methods[name] |= {f"pi_{key}": first[key] for key in list(columns)[1:]}
    by_term = pd.concat(estimates, ignore_index=True)
    by_term = by_term[["method", *by_term.columns.drop("method")]]
    return pd.DataFrame.from_dict(methods, "index").rename_axis("method"), by_term
