"""Recipes as JSON objects, and those that are inferred for files which hold none."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.autofit.candidates import read_candidates
from gmmsslm._estimators.discriminants import DiscriminantAnalysis
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.heavy_tails import HeavyTails
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.named import NAMED
from gmmsslm._estimators.selection import Best
from gmmsslm._inputs.json_section import one_of
from gmmsslm._inputs.options import SPEC_OPTIONS, default_mechanism
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.recipe import Recipe, arguments_of, attempt_fit
from gmmsslm._verbs.broom import coef

# What the key "function" of a saved recipe holds.
_KINDS: dict[str, type[Recipe]] = {
    "gmmsslm": Likelihood,
    "discriminant": DiscriminantAnalysis,
    "t_mixture": HeavyTails,
    "autofit": Stack,
    "select": Best,
}
_FUNCTIONS = {kind: function for function, kind in _KINDS.items()}


def encode_recipe(recipe: Recipe | None) -> dict[str, Any] | None:
    """None for one that holds the caller's own function or classifier."""
    if recipe is None or type(recipe) not in _FUNCTIONS:
        return None
    arguments = arguments_of(recipe)
    if arguments.get("candidates"):
        candidates = {name: encode_recipe(x) for name, x in arguments["candidates"].items()}
        if None in candidates.values():
            return None
        arguments["candidates"] = candidates
    return {"function": _FUNCTIONS[type(recipe)], **arguments}


def decode_recipe(stored: Any) -> Recipe:
    arguments = dict(stored)
    kind = _KINDS[one_of(arguments.pop("function"), _KINDS)]
    if arguments.get("candidates"):
        arguments["candidates"] = {k: decode_recipe(x) for k, x in arguments["candidates"].items()}
    return kind(**arguments)


def inferred_for_fit(fit: Fit) -> Recipe:
    options = {name: getattr(fit.spec, name) for name in SPEC_OPTIONS[1:]}
    if options["mechanism"] == default_mechanism(fit.spec, fit.g):
        options["mechanism"] = None
    if fit.density_path is not None:
        options["density_weight"] = "cv"
    return Likelihood(fit.type, **options, **fit.control._asdict())


def inferred_for_average(table: pd.DataFrame) -> Recipe:
    """Its table has every candidate's options, but not its folds or their seed."""
    lines = table[["type", *SPEC_OPTIONS[1:]]].iterrows()
    return Stack(read_candidates({name: line.dropna().to_dict() for name, line in lines}))


def inferred_for_discriminant(model: Parameters) -> Recipe | None:
    """The method of `lda` or `nmc` that gives these estimates again."""
    for recipe in NAMED.values():
        if model.study is not None and isinstance(recipe, DiscriminantAnalysis):
            again = attempt_fit(recipe, model.study).model
            if again and np.allclose(coef(again), coef(model), rtol=1e-9, atol=0):
                return recipe
    return None
