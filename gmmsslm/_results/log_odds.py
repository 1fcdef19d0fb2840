"""The coefficients that a logistic model reports, which are those of R's ``glm`` and ``multinom``.

A logistic rule's own coefficients apply to centred features, and sum to zero over the classes and
over the levels of a factor. R's apply to the raw features, and compare each class with the first
class and each level with the first level. They are linear functions, or *contrasts*, of the rule's.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, matrix_entries, unflatten
from gmmsslm._results.fitted import feature_names

if TYPE_CHECKING:
    from gmmsslm._results.parameters import Parameters


def reports_log_odds(model: Parameters) -> bool:
    """Return whether this is a logistic model."""
    return model.family == "logistic"


def log_odds_terms(model: Parameters) -> list[str]:
    """Name the t terms that each class but the first has, in the order of `as_reported`."""
    terms = ["(Intercept)"]
    numeric = []
    for j, feature in enumerate(feature_names(model)):
        if j in model.levels:
            terms += [f"{feature}={level}" for level in model.levels[j][1:]]
        else:
            terms.append(str(feature))
            numeric.append(feature)
    if not model.spec.common:
        for i, j in zip(*matrix_entries(len(numeric), model.spec.diagonal), strict=True):
            terms.append(f"{numeric[i]}^2" if i == j else f"{numeric[i]}:{numeric[j]}")
    return terms


def as_reported(model: Parameters, vectors: Array) -> Array:
    """Convert vectors in the order of `flatten`, along the last axis, to the terms of `coef`.

    They change only for a logistic model. The terms of its second class come first, then those of
    the third, and so on. Any ξ stays at the end. With the centre c, a class's score is

        a + b'(y − c) + (y − c)'Q(y − c) = (a − b'c + c'Qc) + (b − 2Qc)'y + y'Qy.
    """
    if not reports_log_odds(model):
        return vectors
    blocks, xi = unflatten(vectors, model.rule, model.spec)
    centre = next(block.values for block in model.rule.blocks() if block.name == "centre")
    intercept = blocks["intercept"] - blocks["slope"] @ centre  # (..., g)
    slope = blocks["slope"]  # (..., g, numeric features)

    products = []
    if "quadratic" in blocks:
        quadratic = blocks["quadratic"]
        intercept = intercept + quadratic @ centre @ centre
        slope = slope - 2 * quadratic @ centre
        for i, j in zip(*matrix_entries(len(centre), model.spec.diagonal), strict=True):
            # The product of two different features occurs twice in y'Qy.
            products.append(quadratic[..., i, j] * (1 if i == j else 2))

    slopes = iter(np.moveaxis(slope, -1, 0))
    level_effects = iter(np.moveaxis(blocks["level_effect"], -1, 0) if model.levels else ())
    main_effects = []
    for column in range(model.p):
        if column not in model.levels:
            main_effects.append(next(slopes))
            continue
        reference_effect: Array = next(level_effects)
        intercept = intercept + reference_effect
        for _ in model.levels[column][1:]:
            main_effects.append(next(level_effects) - reference_effect)

    by_class = np.stack([intercept, *main_effects, *products], axis=-1)  # (..., g, t)
    log_odds = by_class[..., 1:, :] - by_class[..., :1, :]
    return np.concatenate([log_odds.reshape(*vectors.shape[:-1], -1), xi], axis=-1)


def reported_contrasts(model: Parameters) -> Array:
    """Return the matrix that turns the rule's coefficients into the terms of `coef`, without ξ."""
    identity = np.eye(len(flatten(model.rule, model.spec)))
    return as_reported(model, identity).T


def count_log_odds(model: Parameters) -> int:
    """Return the number of terms of a logistic model's `coef`, without ξ."""
    return (model.g - 1) * len(log_odds_terms(model))
