"""Forward selection of features by cross-validation, for `select`.

The procedure is this package's own. Each step adds the column that gives the lowest held-out Brier
score. The first column is always kept. The search stops when the next column would not lower the
score by more than one standard error of the paired difference.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._estimators.ranking import held_out_brier
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._resampling.folds import independent_units
from gmmsslm._resampling.scoring import mean_and_standard_error


def select_features(
    study: Study, recipes: list[Likelihood], folds: Array
) -> tuple[Study, pd.DataFrame]:
    """Return the study with only the chosen columns, and a table with a row for each step.

    ``recipes`` are the models that will be ranked afterwards. Only a few guide this search.
    """
    screening_recipes = _screening_recipes(recipes)
    counts = study.counts
    units = independent_units(study)
    p = study.features.p
    names = range(p) if study.features.columns is None else study.features.columns

    chosen: list[int] = []
    remaining = list(range(p))
    current_brier = np.full(study.n, np.nan)
    steps = []
    while remaining:
        brier = {}
        for j in remaining:
            trial_study = _with_columns(study, [*chosen, j])
            brier[j] = _best_brier(trial_study, screening_recipes, folds)
        best = min(remaining, key=lambda j: brier[j] @ counts)

        change, change_se = mean_and_standard_error(brier[best] - current_brier, counts, units)
        is_added = not chosen or change < -change_se
        step = {
            "feature": names[best],
            "cv": np.average(brier[best], weights=counts),
            "change_se": change_se,
            "chosen": is_added,
        }
        steps.append(step)
        if not is_added:
            break
        chosen.append(best)
        remaining.remove(best)
        current_brier = brier[best]
    return _with_columns(study, chosen), pd.DataFrame(steps)


def _with_columns(study: Study, columns: list[int]) -> Study:
    """Keep only the features at these positions."""
    return study.without_columns([j for j in range(study.features.p) if j not in columns])


def _best_brier(study: Study, recipes: list[Likelihood], folds: Array) -> Array:
    """Return the rows' held-out Brier scores, (n,), under the recipe with the lowest total."""
    scores = [held_out_brier(study, recipe, folds) for recipe in recipes]
    return min(scores, key=study.counts.dot)


def _screening_recipes(recipes: list[Likelihood]) -> list[Likelihood]:
    """Return the few models under which the columns are chosen.

    They are the first recipe, with one start and a prior, in the covariance forms "EEE" and "VVV"
    if those are among the recipes; and a linear logistic model, if the mechanism allows one.
    """
    first = recipes[0]
    stabilised = replace(first, prior=first.prior or 1.0, starts=1)
    forms = []
    for recipe in recipes:
        is_like_first = recipe.family == first.family and recipe.transform == first.transform
        if is_like_first and recipe.covariance in ("EEE", "VVV") and recipe.covariance not in forms:
            forms.append(recipe.covariance)
    screening = [replace(stabilised, covariance=form) for form in forms] or [stabilised]

    # A density treats factors as independent within a class. It counts twice the information that
    # related factors have in common, which can hide what a column adds. A logistic model does not.
    needs_density = first.mechanism and MECHANISMS[first.mechanism].needs_density
    if first.family != "logistic" and not needs_density:
        linear_logistic = Likelihood(
            first.type,
            ncov=1,
            transform=first.transform,
            family="logistic",
            mechanism=first.mechanism,
            starts=1,
            imputes=True,
        )
        screening.append(linear_logistic)
    return screening
