"""The models that `autofit` tries: a few, with a reason each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.methods import name_methods, read_recipe, refuse_results_of_other_data
from gmmsslm._estimators.named import NAMED
from gmmsslm._families.shared.whitening import has_missing_values
from gmmsslm._families.table import (
    as_logistic,
    count_coordinates,
    count_rule_parameters,
    has_fast_path,
)
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._results.recipe import Recipe

DEFAULTS = (
    # The labelled rows alone, which no wrong claim about the others can harm.
    *("LDA", "QDA", "shrunk QDA, power", "quadratic logistic"),
    # The paper's model, which wins where it holds.
    *("full", "full, common", "full, power"),
    # Missing labels without a density: from a consensus, or from a class that is hard to confirm.
    *("agreement, linear", "agreement, quadratic", "by class, linear", "by class, quadratic"),
)
# These stand in where candidates above cannot apply.
_WITHOUT_GAPS = ("linear logistic", "QDA, power")
_WIDE = ("shrunk LDA", "linear logistic", "diagonal, power")
# A class without labels is found only through a density. These then have the mechanism by class.
_ONE_SIDED = ("full", "full, common", "full, power")
_WIDE_FROM = 11  # features
# Past this many coefficients over the classes, a default candidate that forms a Hessian is slow.
_MOST_COORDINATES = 800
# A rule with more coefficients than this, and fewer rows for each, can fit any missing labels.
_FEW_COEFFICIENTS, _ROWS_PER_COEFFICIENT = 150, 10
_FEATURES_PER_RIDGE = 10  # for such a rule


def read_candidates(candidates: Any, study: Study | None = None) -> dict[str, Recipe]:
    named = name_methods(candidates, "candidates", allow_auto=False)
    if study is not None:
        refuse_results_of_other_data(named, study)
    return {str(name): _candidate(given) for name, given in named.items()}


def _candidate(given: Any) -> Recipe:
    """Unless the caller says otherwise, it has a prior, and leaves off where its fit is flat."""
    recipe = read_recipe(given, "a candidate", allow_auto=False)
    if not isinstance(recipe, Likelihood) or not isinstance(given, str | Mapping):
        return recipe
    if recipe.density_weight == "cv":
        raise ValueError("Give each density_weight as a candidate of its own.")
    usual: dict[str, Any] = {"prior": 1, "iter_max": 60, "rel_tol": 1e-5}
    stated = given if isinstance(given, Mapping) else ()
    return replace(recipe, **{name: x for name, x in usual.items() if name not in stated})


def default_candidates(study: Study) -> dict[str, Recipe]:
    p, g = study.features.p, study.g
    blanks = has_missing_values(study.features.rows[None])
    has_gaps = study.labels.votes is None and study.labels.missing.any()
    is_wide = p >= _WIDE_FROM or label_counts(study)[1:].sum() < 2 * (p + g)
    if study.labels.hidden_class is not None:
        return {name: _candidate(name) for name in _ONE_SIDED}
    chosen: dict[str, Recipe] = {}
    for name in DEFAULTS + _WITHOUT_GAPS * (not has_gaps) + _WIDE * bool(is_wide):
        recipe: Any = _candidate(name)
        if (
            recipe.type == "full"
            and not has_gaps
            and (recipe.mechanism or study.labels.asked.all())
        ):
            continue
        spec = recipe.spec(study)
        is_cheap = has_fast_path(spec, blanks) and (spec.common or recipe.type == "labelled")
        if name == "LDA" or is_cheap or count_coordinates(spec, p, g) <= _MOST_COORDINATES:
            chosen[name] = recipe
    return _within_means(chosen, study)


def _within_means(chosen: dict[str, Any], study: Study) -> dict[str, Recipe]:
    """Without the mechanisms that so few rows cannot inform, which are also the slowest."""

    def is_too_rich(name: str) -> bool:
        spec = as_logistic(NAMED[name].spec(study))  # type: ignore[attr-defined]
        most = max(_FEW_COEFFICIENTS, study.n / _ROWS_PER_COEFFICIENT)
        return count_rule_parameters(spec, study.features.p, study.g) > most

    if is_too_rich("LDA"):
        ridge = max(1, study.features.p / _FEATURES_PER_RIDGE)
        for name in chosen.keys() & {"linear logistic", "by class, linear"}:
            chosen[name] = replace(chosen[name], prior=ridge)
        dropped = [x for x in chosen if chosen[x].type == "full" and x != "by class, linear"]
    elif is_too_rich("QDA") or "agreement, quadratic" not in chosen:
        dropped = ["agreement, quadratic", "by class, quadratic"]
    else:
        dropped = ["agreement, linear"]
    return {name: recipe for name, recipe in chosen.items() if name not in dropped}
