"""Held-out probabilities for choosing a threshold, where many rows have the same score.

With a feature such as a five-point scale, each fold's model gives one level a slightly different
probability. A threshold among those values would count some rows of the level as positive and some
as negative, which no threshold on the final model can do.

So within each fold, the tied rows are given the final model's probabilities of those same rows, in
the order of their held-out probabilities. The order still comes from a model that has not seen the
rows, but the values are ones that `predict` produces.
"""

import numpy as np

from gmmsslm._core.arrays import Array

# A score counts as tied if at least this proportion of the rows has it, and at least so many rows.
_MIN_PROPORTION = 0.01
_MIN_ROWS = 3
# Probabilities that agree to this many decimals are equal but for rounding.
DECIMALS = 12


def _is_tied(scores: Array) -> Array:
    """Return whether each row shares its score with many others, (n,)."""
    _, codes, sizes = np.unique(scores.round(DECIMALS), return_inverse=True, return_counts=True)
    is_large = sizes >= max(_MIN_ROWS, _MIN_PROPORTION * len(scores))
    return is_large[codes] & (scores > 0) & (scores < 1)  # every model agrees on 0 and on 1


def has_ties(tau: Array, folds: Array) -> bool:
    """Whether any fold has tied probabilities. ``tau`` is (g, repeats, n)."""
    first_repeat = tau[-1, 0]
    return any(_is_tied(first_repeat[folds[0] == fold]).any() for fold in np.unique(folds[0]))


def _match_quantiles(held_out: Array, final: Array) -> Array:
    """Give each row the value of ``final`` that has the row's midrank in ``held_out``."""
    _, codes, sizes = np.unique(held_out.round(DECIMALS), return_inverse=True, return_counts=True)
    midranks = sizes.cumsum() - (sizes + 1) // 2
    return np.sort(final)[midranks[codes]]


def on_final_scale(tau: Array, final_tau: Array, folds: Array) -> Array:
    """Move the tied rows' held-out probabilities (g, repeats, n) to the final model's (g, n)."""
    moved = tau.copy()
    for k, final in enumerate(final_tau):
        is_tied = _is_tied(final)
        for repeat, assigned in enumerate(folds):
            for fold in np.unique(assigned):
                rows = is_tied & (assigned == fold) & ~np.isnan(tau[k, repeat])
                moved[k, repeat, rows] = _match_quantiles(tau[k, repeat, rows], final[rows])
    return moved
