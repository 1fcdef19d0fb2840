"""The models that `autofit` tries by default, and the reason for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.methods import name_methods, read_recipe, refuse_results_of_other_data
from gmmsslm._estimators.named import NAMED, MethodLike, Methods
from gmmsslm._families.shared.whitening import has_missing_values
from gmmsslm._families.table import (
    as_logistic,
    count_coordinates,
    count_rule_parameters,
    has_fast_path,
)
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._labels.table import MCAR_MECHANISM, MECHANISMS
from gmmsslm._results.recipe import Candidate, Recipe
from gmmsslm._types import Assumption

# Fits to the labelled rows alone, which assume nothing about the other rows.
_SUPERVISED = ("LDA", "QDA", "shrunk QDA, power", "quadratic logistic")
# The model of Lyu (2023), which does best where it holds.
_FULL = ("full", "full, common", "full, power")
# Mechanisms without a density: labels come from a consensus, or one class is hard to confirm.
_CLASS_DEPENDENT = (
    "agreement, linear",
    "agreement, quadratic",
    "by class, linear",
    "by class, quadratic",
)
# These are added if no mechanism can be fitted, because no label is missing or there are votes.
_WITHOUT_MECHANISM = ("linear logistic", "QDA, power")
# These are added if the features are many, or many for the number of labels.
_FOR_WIDE_DATA = ("shrunk LDA", "linear logistic", "diagonal, power")
_MIN_WIDE_FEATURES = 11

# A default candidate that forms its Hessian is left out beyond this many coefficients, as too slow.
_MAX_COORDINATES = 800
# A rule can fit any pattern of missing labels if it has more coefficients than the first number,
# and fewer rows for each than the second. Such a rule gets no mechanism.
_MAX_COEFFICIENTS = 150
_MIN_ROWS_PER_COEFFICIENT = 10
# If even a linear rule is that rich, its ridge penalty is the number of features divided by this.
_FEATURES_PER_RIDGE = 10

# The named methods that are fits of gmmsslm.
_LIKELIHOODS = {name: each for name, each in NAMED.items() if isinstance(each, Likelihood)}
# Unless the user says otherwise, such a candidate has a prior, and stops once it is nearly flat.
_CANDIDATE_OPTIONS: dict[str, Any] = {"prior": 1, "iter_max": 60, "rel_tol": 1e-5}


def read_candidates(candidates: Methods, study: Study | None = None) -> dict[str, Recipe]:
    """Turn the user's candidates into recipes. ``study`` is None when reading an old saved fit."""
    named = name_methods(candidates, "candidates", allow_auto=False)
    if study is not None:
        refuse_results_of_other_data(named, study)
    return {str(name): _read_candidate(method) for name, method in named.items()}


def _read_candidate(method: MethodLike) -> Recipe:
    """Read one candidate. A name or a dict gets the usual options of a candidate."""
    if isinstance(method, str) and method in _LIKELIHOODS:
        return _default(method)
    if isinstance(method, Mapping):
        if method.get("density_weight") == "cv":
            raise ValueError(
                "A candidate cannot have density_weight='cv'. Give each density_weight as a "
                "candidate of its own."
            )
        method = {**_CANDIDATE_OPTIONS, **method}
    return read_recipe(method, "a candidate", allow_auto=False)


def default_candidates(
    study: Study, assume: Assumption | None = None, may_be_biased: bool = False
) -> dict[str, Recipe]:
    """Choose the default candidates that suit a study, and what the user assumes of it.

    ``may_be_biased`` says that the features predict well which rows are labelled.
    """
    if study.labels.hidden_class is not None:
        # A class without labels can be found only through a density.
        return {name: _read_candidate(name) for name in _FULL}

    names = [*_SUPERVISED, *_FULL, *_CLASS_DEPENDENT]
    has_mechanism = not study.labels.has_votes and study.labels.missing.any()
    if not has_mechanism or assume == "MCAR":
        names += _WITHOUT_MECHANISM
    n_labels = label_counts(study)[1:].sum()
    p = study.features.p
    if p >= _MIN_WIDE_FEATURES or n_labels < 2 * (p + study.g):
        names += _FOR_WIDE_DATA
    if may_be_biased or assume == "MAR":
        names.append("linear logistic")

    chosen = {}
    for name in names:
        recipe = _default(name)
        # Without a mechanism, a full fit still has a use if it can learn from unseen rows.
        uses_unseen_rows = not recipe.mechanism and not study.labels.asked.all()
        if recipe.type == "full" and not has_mechanism and not uses_unseen_rows:
            continue
        if assume is not None and name in _CLASS_DEPENDENT:
            continue  # these mechanisms depend on the class
        if assume == "MCAR" and name in _FULL:
            name = name.replace("full", "ign")
            recipe = replace(recipe, type="ign")
        if name == "LDA" or _is_quick(recipe, study):
            chosen[name] = recipe
    return dict(_without_overfitted_mechanisms(chosen, study))


def selection_models(study: Study) -> list[Likelihood]:
    """Return the regressions for which rows have a label: linear, and quadratic if rows allow."""
    spec = _default("quadratic logistic").spec(study)
    n_coefficients = count_rule_parameters(spec, study.features.p, 2)
    if n_coefficients > min(_MAX_COEFFICIENTS, study.n / _MIN_ROWS_PER_COEFFICIENT):
        return [_default("linear logistic")]
    return [_default("linear logistic"), _default("quadratic logistic")]


def refuse_contradiction(candidates: dict[str, Candidate], assume: Assumption | None) -> None:
    """Refuse a candidate whose mechanism the user's assumption rules out."""
    for name, candidate in candidates.items():
        mechanism = candidate.settings.get("mechanism")
        if assume is None or mechanism in (None, MCAR_MECHANISM):
            continue
        if assume == "MCAR" or MECHANISMS[str(mechanism)].depends_on_class:
            raise ValueError(
                f"The candidate {name!r} has mechanism={mechanism!r}, which contradicts "
                f"assume={assume!r}. Leave out one of the two."
            )


def _default(name: str) -> Likelihood:
    """Return the default candidate of this name."""
    return replace(_LIKELIHOODS[name], **_CANDIDATE_OPTIONS)


def _is_quick(recipe: Likelihood, study: Study) -> bool:
    """Whether a candidate can be fitted to this many features in reasonable time."""
    spec = recipe.spec(study)
    has_missing = has_missing_values(study.features.rows[None])
    if has_fast_path(spec, has_missing) and (spec.common or recipe.type == "labelled"):
        return True
    return count_coordinates(spec, study.features.p, study.g) <= _MAX_COORDINATES


def _is_too_rich(name: str, study: Study) -> bool:
    """Whether the rule of "LDA" or "QDA" has too many coefficients to be given a mechanism."""
    spec = as_logistic(_LIKELIHOODS[name].spec(study))
    limit = max(_MAX_COEFFICIENTS, study.n / _MIN_ROWS_PER_COEFFICIENT)
    return count_rule_parameters(spec, study.features.p, study.g) > limit


def _without_overfitted_mechanisms(
    chosen: dict[str, Likelihood], study: Study
) -> dict[str, Likelihood]:
    """Drop the mechanisms that so few rows cannot inform, which are also the slowest to fit."""
    chosen = dict(chosen)
    if _is_too_rich("LDA", study):
        ridge = max(1, study.features.p / _FEATURES_PER_RIDGE)
        for name in chosen.keys() & {"linear logistic", "by class, linear"}:
            chosen[name] = replace(chosen[name], prior=ridge)
        dropped = {name for name in chosen if chosen[name].type == "full"} - {"by class, linear"}
    elif _is_too_rich("QDA", study) or "agreement, quadratic" not in chosen:
        dropped = {"agreement, quadratic", "by class, quadratic"}
    else:
        dropped = {"agreement, linear"}  # it only stands in for the quadratic one
    return {name: recipe for name, recipe in chosen.items() if name not in dropped}
