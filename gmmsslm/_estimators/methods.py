"""The methods that cross-validation compares: each a recipe, with its own view of the rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.external import ExternalMethod
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.named import (
    NAMED,
    TYPES_OF_FIT,
    by_name,
    has_columns,
    read_recipe,
    refuse_other_views,
)
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.options import check_options
from gmmsslm._inputs.reading import read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Method
from gmmsslm._results.fitted import Fitted, training_data
from gmmsslm._results.recipe import Recipe

METHODS_BY_NAME = NAMED | {"auto": Stack()}

# The options that have no meaning for a type of fit.
_UNUSED = {
    "ign": ("mechanism",),
    **dict.fromkeys(("com", "labelled"), ("mechanism", "density_weight")),
}


def read_methods(methods: Any, options: dict[str, Any]) -> dict[str, Recipe]:
    """``options`` go to the names of `gmmsslm`'s types."""
    listed = by_name(methods, "methods", METHODS_BY_NAME)
    check_options(options, "the folds' fits")
    recipes, has_reached = {}, False
    for name, given in listed.items():
        recipe = read_recipe(given, f"methods[{name!r}]", METHODS_BY_NAME)
        if isinstance(given, str) and given in TYPES_OF_FIT:
            own = {key: x for key, x in options.items() if key not in _UNUSED.get(given, ())}
            recipe, has_reached = (
                Likelihood(
                    given.replace("com", "labelled"), needs_true_classes=given == "com", **own
                ),
                True,
            )
        recipes[name] = (
            replace(recipe, title=name) if isinstance(recipe, ExternalMethod) else recipe
        )
    if options and not has_reached:
        raise ValueError(
            f"{listing(options)} would reach no fit, because options go only to the built-in "
            "fits of gmmsslm. Set it in the method itself."
        )
    return recipes


def views_of(recipes: dict[str, Recipe], study: Study) -> dict[str, Method]:
    """Covariates go to the methods that model missing labels, of which there must be one."""
    is_taken = any("covariates" in recipe.uses for recipe in recipes.values())
    bare = study.without_covariates() if is_taken else study
    return {
        name: Method(recipe, study if "covariates" in recipe.uses else bare)
        for name, recipe in recipes.items()
    }


def with_true_classes(study: Study, truth: Array) -> Study:
    """The view of the method "com": the rows' true classes, where known, and no record."""
    return replace(study, labels=ObservedLabels(truth, study.labels.classes))


def results_in(dat: Any) -> dict[str, Any] | None:
    """By name, if ``dat`` is a result, or a list or dict that begins with one."""
    first = (
        next(iter(dat.values() if isinstance(dat, dict) else dat), None)
        if isinstance(dat, list | tuple | dict)
        else dat
    )
    return by_name(dat, "dat", METHODS_BY_NAME) if isinstance(first, Fitted) else None


def methods_of_results(results: dict[str, Any], purpose: str) -> dict[str, Method]:
    """Each result is refitted to its own study, and any other method to that of the first."""
    recipes = read_methods(results, {})
    first = training_data(next(iter(results.values())), purpose)
    methods, bare = {}, [name for name, x in results.items() if not isinstance(x, Fitted)]
    if any(recipes[name].reads != "nothing" for name in bare) and not all(
        has_columns(x, first) for x in results.values() if isinstance(x, Fitted)
    ):
        raise ValueError(
            f"The results have different columns, so it is not clear which {listing(bare)} should "
            "get. Compare it with each result in turn."
        )
    for name, given in results.items():
        study = training_data(given, purpose) if isinstance(given, Fitted) else first
        if cause := difference(study, first):
            raise ValueError(
                f"{name!r} and {next(iter(results))!r} were fitted to different {cause}, so "
                "they cannot share folds. Fit both to one study."
            )
        if not isinstance(given, Fitted) and "covariates" not in recipes[name].uses:
            study = study.without_covariates()
        methods[name] = Method(recipes[name], study)
    return methods


def difference(one: Study, other: Study) -> str:
    """What keeps two studies from sharing folds, if anything."""
    index, other_index = one.features.index, other.features.index
    if one.n != other.n or not (index is None or other_index is None or index.equals(other_index)):
        return "rows"
    same = {
        "labels": one.labels.classes.tolist() == other.labels.classes.tolist()
        and np.array_equal(one.labels.targets, other.labels.targets),
        "weights": np.allclose(one.counts, other.counts)
        and one.design.is_survey == other.design.is_survey,
        "groups": np.array_equal(one.design.groups, other.design.groups),  # type: ignore[arg-type]
    }
    return next((name for name, is_same in same.items() if not is_same), "")


def read_comparison(
    dat: Any, zm: Any, methods: Any, keywords: dict[str, Any], is_reduced: bool = False
) -> dict[str, Method]:
    """From a study or `study`'s arguments, methods and their options."""
    about_rows, options = split_keywords(keywords)
    listed = by_name(methods, "methods", METHODS_BY_NAME)
    recipes = read_methods(listed, options)
    keep_table = is_reduced or any(recipe.reads != "numbers" for recipe in recipes.values())
    study = read_study(dat, zm, about_rows, keep_table)
    if not is_reduced:
        refuse_other_views(listed, study)
    return views_of(recipes, study)


def refuse_beside_results(**arguments: Any) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise ValueError(
            f"A result brings its own rows and options. Leave out {listing(given)}, or change the "
            "result with update."
        )
