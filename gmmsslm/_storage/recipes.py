"""The recipe of a saved fit, which says how to fit it again.

A file may lack the key "recipe". The recipe is then inferred from the rest of the file.
"""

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

# The kind of recipe for each value of the key "function".
_KINDS: dict[str, type[Recipe]] = {
    "gmmsslm": Likelihood,
    "discriminant": DiscriminantAnalysis,
    "t_mixture": HeavyTails,
    "autofit": Stack,
    "select": Best,
}
_FUNCTIONS = {kind: function for function, kind in _KINDS.items()}
# The options that are also fields of a `Spec`. The covariance form already implies ``ncov``.
_SPEC_FIELDS = [name for name in SPEC_OPTIONS if name != "ncov"]
# Two fits have the same estimates if these agree to this relative tolerance.
_SAME_ESTIMATES = 1e-9


def encode_recipe(recipe: Recipe | None) -> dict[str, Any] | None:
    """Encode a recipe, or return None if it involves the user's own function or classifier."""
    if recipe is None or type(recipe) not in _FUNCTIONS:
        return None
    arguments = arguments_of(recipe)
    candidates = arguments.get("candidates")
    if candidates:
        encoded = {name: encode_recipe(candidate) for name, candidate in candidates.items()}
        if None in encoded.values():
            return None
        arguments["candidates"] = encoded
    return {"function": _FUNCTIONS[type(recipe)], **arguments}


def decode_recipe(stored: dict[str, Any]) -> Recipe:
    """Invert `encode_recipe`."""
    arguments = dict(stored)
    function = one_of(arguments.pop("function"), _KINDS)
    candidates = arguments.get("candidates")
    if candidates:
        decoded = {name: decode_recipe(candidate) for name, candidate in candidates.items()}
        arguments["candidates"] = decoded
    return _KINDS[function](**arguments)


def inferred_for_fit(fit: Fit) -> Recipe:
    """Infer the recipe of a result of `gmmsslm` from its model and its search options."""
    options = {name: getattr(fit.spec, name) for name in _SPEC_FIELDS}
    if options["mechanism"] == default_mechanism(fit.spec, fit.g):
        options["mechanism"] = None
    if fit.density_path is not None:
        options["density_weight"] = "cv"
    return Likelihood(fit.type, **options, **fit.control._asdict())


def inferred_for_average(table: pd.DataFrame) -> Recipe:
    """Infer the recipe of a result of `autofit` from its table of candidates.

    The table has the options of every candidate, but neither the folds nor their seed.
    """
    options = table[["type", *_SPEC_FIELDS]]
    candidates = {name: row.dropna().to_dict() for name, row in options.iterrows()}
    return Stack(read_candidates(candidates))


def inferred_for_discriminant(model: Parameters) -> Recipe | None:
    """Find the method of `lda` or `nmc` that gives the same estimates on the training rows.

    The result is None if no method does, or if the file has no rows.
    """
    if model.study is None:
        return None
    for recipe in NAMED.values():
        if not isinstance(recipe, DiscriminantAnalysis):
            continue
        refit = attempt_fit(recipe, model.study).model
        if refit is None:
            continue
        if np.allclose(coef(refit), coef(model), rtol=_SAME_ESTIMATES, atol=0):
            return recipe
    return None
