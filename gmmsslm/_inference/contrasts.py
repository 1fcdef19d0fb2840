"""The contrasts that a logistic fit reports: linear combinations of its rule's coefficients."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, unflatten
from gmmsslm._results.fitted import feature_names
from gmmsslm._results.likelihood_fit import LikelihoodFit


def has_odds_ratios(fit: LikelihoodFit) -> bool:
    """Return whether this is a linear logistic fit of the raw features."""
    return not fit.has_density and fit.spec.common and not fit.transform


def reported_contrasts(fit: LikelihoodFit) -> Array:
    """Return the coefficients themselves, and then any log odds ratios: (t, coefficients)."""
    identity = np.eye(len(flatten(fit.rule, fit.spec)))
    if not has_odds_ratios(fit):
        return identity
    _, contrasts = reference_contrasts(fit)
    return np.vstack([identity, contrasts])


def reference_contrasts(fit: LikelihoodFit) -> tuple[list[str], Array]:
    """Return the names of R's t terms, and their contrasts: ((g − 1)·t, coefficients).

    The contrasts of the second class come first, then those of the third, and so on.
    """
    # Unflattening the identity matrix gives each parameter as a linear function of the
    # coefficients. Every term below is such a function for each class: (coefficients, g).
    n_coefficients = len(flatten(fit.rule, fit.spec))
    blocks, _ = unflatten(np.eye(n_coefficients), fit.rule, fit.spec)
    # The fit's slopes apply to the centred features, and R's to the raw features.
    intercept = blocks["intercept"] - blocks["slope"] @ blocks["centre"][0]
    slopes = iter(np.moveaxis(blocks["slope"], 2, 0))
    level_effects = iter(np.moveaxis(blocks["level_effect"], 2, 0) if fit.levels else ())

    names = []
    terms = []
    for j, feature in enumerate(feature_names(fit)):
        if j not in fit.levels:
            names.append(str(feature))
            terms.append(next(slopes))
            continue
        reference_effect: Array = next(level_effects)
        intercept = intercept + reference_effect
        for factor_level in fit.levels[j][1:]:
            names.append(f"{feature}={factor_level}")
            terms.append(next(level_effects) - reference_effect)

    contrasts = []
    for k in range(1, fit.g):
        for term in [intercept, *terms]:
            contrasts.append(term[:, k] - term[:, 0])
    return ["(Intercept)", *names], np.array(contrasts)
