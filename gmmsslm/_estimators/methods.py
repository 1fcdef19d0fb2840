"""Reading the methods that a user asks to fit or compare.

A method can be a name from `named.py`, a dict of `gmmsslm`'s options, a result, a scikit-learn
classifier or a function ``f(dat, zm)``. Several methods come as a list, or as a dict under the
user's own names. There are three ways in:

- `read_methods` gives a recipe under each name. Its two steps are `name_methods` and `read_recipe`,
  which `autofit` calls itself because it adjusts its candidates.
- `read_comparison` also reads the data, and gives each recipe the study that it is fitted to.
  Such a pair is a `Method`.
- `methods_of_results` gives the same pairs from results, which bring their own studies.

`read_reduce` reads the user's dimension reduction, which precedes every method in each fold.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.external import ExternalMethod, table_and_labels
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.named import NAMED, TYPES_OF_FIT, MethodLike, Methods, named_with_auto
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.factors import UNREAD, read_table
from gmmsslm._inputs.features import Features, as_table
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.options import SPEC_OPTIONS, check_options
from gmmsslm._inputs.reading import Data, read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Method, Reduce
from gmmsslm._results.fitted import Fitted, recipe_of, training_data
from gmmsslm._results.recipe import Recipe
from gmmsslm._types import LabelColumn

# The options that have no meaning for a type of fit, and are not passed on to it.
_UNUSED_OPTIONS = {
    "full": (),
    "ign": ("mechanism",),
    "com": ("mechanism", "density_weight"),
    "labelled": ("mechanism", "density_weight"),
}
_MOST_NAMES_SHOWN = 40  # enough for an error message to list every named method


# From the user's argument to recipes


def read_methods(
    methods: Methods, options: Mapping[str, Any], *, allow_unused: bool = False
) -> dict[str, Recipe]:
    """Return the recipe of each method, under the method's name.

    ``options`` are keywords of `gmmsslm`. They go only to the methods that are given as "com",
    "ign", "full" or "labelled". Options that reach no method are an error, unless ``allow_unused``.
    """
    named_methods = name_methods(methods, "methods")
    check_options(dict(options), "the folds' fits")

    recipes: dict[str, Recipe] = {}
    are_options_used = False
    for name, method in named_methods.items():
        if isinstance(method, str) and method in TYPES_OF_FIT:
            recipes[name] = _recipe_of_type(method, options)
            are_options_used = True
        else:
            recipes[name] = read_recipe(method, f"methods[{name!r}]", title=name)

    if options and not (are_options_used or allow_unused):
        raise ValueError(
            f"{listing(options)} would reach no fit, because options go only to the built-in "
            "fits of gmmsslm. Set it in the method itself."
        )
    return recipes


def _recipe_of_type(fit_type: str, options: Mapping[str, Any]) -> Likelihood:
    """Return the recipe of one of `TYPES_OF_FIT`, with the options that apply to that type."""
    unused = _UNUSED_OPTIONS[fit_type]
    applicable = {name: value for name, value in options.items() if name not in unused}
    if fit_type == "com":
        # Some true classes may be unknown, and the type "labelled" leaves those rows out.
        return Likelihood("labelled", needs_true_classes=True, **applicable)
    return Likelihood(fit_type, **applicable)


def name_methods(methods: Any, argument: str, *, allow_auto: bool = True) -> dict[str, MethodLike]:
    """Return one or several methods as a dict by name. The methods stay as they were given.

    The keys of the user's dict are kept. Otherwise a repeated name or dict of options is dropped,
    and other methods with the same name are numbered: "full", "full 2" and so on. ``argument`` is
    the name of the argument, for error messages. ``methods`` can be anything, and is checked here.
    """
    if isinstance(methods, Mapping) and not _is_dict_of_options(methods):
        named_methods = dict(methods)
    else:
        is_single = isinstance(methods, str | Mapping | Fitted) or hasattr(methods, "fit")
        if is_single or not isinstance(methods, Iterable):
            methods = [methods]
        named_methods = {}
        for method in methods:
            recipe = read_recipe(method, f"One of {argument}", allow_auto=allow_auto)
            name = _default_name(method, recipe)
            is_repeated = isinstance(method, str | Mapping) and name in named_methods
            if not is_repeated:
                named_methods[_unused_name(name, named_methods)] = method

    if not named_methods:
        raise ValueError(f"{argument} is empty. Name at least one, or leave it out.")
    return named_methods


def _is_dict_of_options(mapping: Mapping[str, Any]) -> bool:
    """Whether a dict holds the options of one method, and not several methods by name."""
    for key, value in mapping.items():
        if isinstance(value, Real):
            return True
        if isinstance(value, str) and key in ("type", *SPEC_OPTIONS):
            return True
    return False


def _default_name(method: MethodLike, recipe: Recipe) -> str:
    """Return the name of a method that the user did not name."""
    if isinstance(method, str):
        return method
    if isinstance(method, Mapping):
        settings = [f"{option}={value}" for option, value in method.items()]
        return ", ".join(settings) or "default"
    return recipe.name


def _unused_name(name: str, taken: Mapping[str, object]) -> str:
    """Return the name, with the first free number after it if it is taken."""
    numbered = name
    number = 1
    while numbered in taken:
        number += 1
        numbered = f"{name} {number}"
    return numbered


def read_recipe(
    method: object, argument: str, *, allow_auto: bool = True, title: str | None = None
) -> Recipe:
    """Return the recipe of one method.

    ``argument`` says where the method was given, for error messages. ``title`` is what later
    messages call a classifier or a function. ``allow_auto`` says whether "auto" is a valid name.
    """
    if isinstance(method, Recipe):
        return method
    if isinstance(method, Fitted):
        return recipe_of(method, "A method")
    if isinstance(method, Mapping):
        options = dict(method)
        fit_type = choice(f"The type of {argument}", options.pop("type", "full"), TYPES_OF_FIT)
        check_options(options, argument)
        return Likelihood(fit_type, **options)
    if isinstance(method, type) and hasattr(method, "fit"):
        raise ValueError(f"{argument} is a class. Give an instance: {method.__name__}().")
    if hasattr(method, "fit") or callable(method):
        return ExternalMethod(method, title)

    named_recipes = named_with_auto() if allow_auto else NAMED
    if not isinstance(method, str) or method not in named_recipes:
        choices = listing(named_recipes, _MOST_NAMES_SHOWN)
        raise ValueError(
            f"{argument} is {method!r}, but the choices are {choices}; or a dict of "
            "gmmsslm's options, a result, a scikit-learn classifier or a function f(dat, zm)."
        )
    return named_recipes[method]


# Methods that are fitted to the data of the call


def read_comparison(
    dat: Data,
    zm: LabelColumn | None,
    methods: Methods,
    keywords: Mapping[str, Any],
    is_reduced: bool = False,
) -> dict[str, Method]:
    """Read the data and the methods, and pair each recipe with the study that it is fitted to.

    ``keywords`` holds both those of `study` and the options of `read_methods`. ``is_reduced`` says
    that the user's dimension reduction comes first, so that it alone reads the table.
    """
    study_keywords, options = split_keywords(dict(keywords))
    named_methods = name_methods(methods, "methods")
    recipes = read_methods(named_methods, options)

    keep_table = is_reduced or any(recipe.reads != "numbers" for recipe in recipes.values())
    study = read_study(dat, zm, study_keywords, keep_table)
    if not is_reduced:
        refuse_results_of_other_data(named_methods, study)

    # Covariates go only to the methods that model missing labels. If there is no such method, they
    # stay in the study, so that the recipes refuse them instead of ignoring them.
    other_study = study
    if any("covariates" in recipe.uses for recipe in recipes.values()):
        other_study = study.without_covariates()
    return {
        name: Method(recipe, study if "covariates" in recipe.uses else other_study)
        for name, recipe in recipes.items()
    }


def refuse_results_of_other_data(named_methods: Mapping[str, MethodLike], study: Study) -> None:
    """Refuse a result that was fitted to other columns, or to a part that this study lacks.

    A result that is given beside data supplies only its options, so the rest would be lost.
    """
    for name, result in named_methods.items():
        if not isinstance(result, Fitted):
            continue
        result_parts = () if result.study is None else result.study.parts
        lost_parts = [part for part in result_parts if part not in study.parts]
        if not _has_columns(result, study):
            cause = "other columns"
        elif lost_parts:
            cause = f"a study with {listing(lost_parts, show=str)}"
        else:
            continue
        raise ValueError(
            f"{name!r} was fitted to {cause}, which would be lost here. Give results alone, as in "
            "cross_validate([one, other]) or assess(one), or give its options as a dict."
        )


def _has_columns(result: Fitted, study: Study) -> bool:
    """Whether the result was given the study's columns, of which it may have ignored some."""
    columns = study.features.columns
    if columns is UNREAD:
        return True  # if anything is wrong, reading the table for the fit will name it
    if result.p + len(result.ignored) != study.features.p + len(study.source.ignored):
        return False
    if columns is None or result.features is None or study.source.ignored:
        return True  # there are no names to compare
    return bool(result.features.isin(columns).all())


def with_true_classes(study: Study, truth: Array) -> Study:
    """Return the study for the method "com", whose labels are the true classes.

    ``truth`` (n,) holds the code of each row's class, or −1 where the class is unknown.
    """
    return replace(study, labels=ObservedLabels(truth, study.labels.classes))


# Results, which bring their own data


def results_in(dat: object) -> dict[str, MethodLike] | None:
    """Return the methods by name if ``dat`` is a result, or a list or dict that begins with one."""
    first = dat
    if isinstance(dat, dict):
        first = next(iter(dat.values()), None)
    elif isinstance(dat, list | tuple):
        first = next(iter(dat), None)
    return name_methods(dat, "dat") if isinstance(first, Fitted) else None


def refuse_beside_results(**arguments: object) -> None:
    """Refuse the arguments that are not None, because a result has already fixed them."""
    names = [name for name, value in arguments.items() if value is not None]
    if names:
        raise ValueError(
            f"A result brings its own rows and options. Leave out {listing(names)}, or change the "
            "result with update."
        )


def methods_of_results(results: Methods, purpose: str) -> dict[str, Method]:
    """Pair each result's recipe with its own study, and any other method with the first study.

    ``results`` is a result, or a list or dict that begins with one. ``purpose`` names the caller,
    for the error if a result has not kept its data.
    """
    named_methods = name_methods(results, "dat")
    recipes = read_methods(named_methods, {})
    fits = {name: method for name, method in named_methods.items() if isinstance(method, Fitted)}
    first_name = next(iter(named_methods))
    first_study = training_data(fits[first_name], purpose)

    unfitted = [name for name in named_methods if name not in fits]
    needs_columns = any(recipes[name].reads != "nothing" for name in unfitted)
    if needs_columns and not all(_has_columns(fit, first_study) for fit in fits.values()):
        raise ValueError(
            f"The results have different columns, so it is not clear which {listing(unfitted)} "
            "should get. Compare it with each result in turn."
        )

    methods = {}
    for name, recipe in recipes.items():
        study = training_data(fits[name], purpose) if name in fits else first_study
        cause = why_not_comparable(study, first_study)
        if cause:
            raise ValueError(
                f"{name!r} and {first_name!r} were fitted to different {cause}, so "
                "they cannot share folds. Fit both to one study."
            )
        if name in unfitted and "covariates" not in recipe.uses:
            study = study.without_covariates()
        methods[name] = Method(recipe, study)
    return methods


def why_not_comparable(one: Study, other: Study) -> str:
    """Name what keeps two studies from sharing folds, or return "" if nothing does."""
    if one.n != other.n:
        return "rows"
    index = one.features.index
    other_index = other.features.index
    if index is not None and other_index is not None and not index.equals(other_index):
        return "rows"

    has_same_classes = one.labels.classes.tolist() == other.labels.classes.tolist()
    if not (has_same_classes and np.array_equal(one.labels.targets, other.labels.targets)):
        return "labels"
    if one.design.is_survey != other.design.is_survey or not np.allclose(one.counts, other.counts):
        return "weights"
    if not np.array_equal(np.asarray(one.design.groups), np.asarray(other.design.groups)):
        return "groups"
    return ""


# The user's dimension reduction


def read_reduce(reduce: Callable[..., Any], study: Study) -> Reduce:
    """Check the argument ``reduce``, and return the function that applies it to one fold."""
    if not callable(reduce):
        raise ValueError(
            "reduce must be a function, such as lambda dat, labels: gm.datasets.pca(dat, 3)."
        )
    return partial(_reduce_fold, reduce, study)


def _reduce_fold(
    reduce: Callable[..., Any], study: Study, held_out: Array
) -> tuple[Features, Features] | ValueError:
    """Fit the reduction to the training rows, and transform them and the held-out rows.

    If the reduction cannot be fitted, its error is returned, so that only this fold fails.
    """
    training = study.take(~held_out)
    test = study.take(held_out)
    try:
        reduction = reduce(*table_and_labels(training))
    except ValueError as error:
        return error
    if not hasattr(reduction, "transform") or isinstance(reduction, pd.DataFrame | pd.Series):
        raise ValueError(
            f"reduce returned a {type(reduction).__name__}. It must return a fitted reduction "
            "with a transform method, as datasets.pca does."
        )

    tables = []
    for subset in (training, test):
        table = as_table(reduction.transform(subset.features.table()), "The result of transform")
        if len(table) != subset.n:
            raise ValueError(
                f"The transform of reduce turned {subset.n} rows into {len(table)}. "
                "It must keep every row."
            )
        tables.append(table)

    # The two tables are read as one, so that their factors are coded in the same way.
    join = pd.concat if isinstance(tables[0], pd.DataFrame) else np.concatenate
    features = read_table(join(tables), keep_table=True)
    is_training = np.arange(features.n) < training.n
    return features.take(is_training), features.take(~is_training)
