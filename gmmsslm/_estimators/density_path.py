"""Choosing the density weight from the labels and gaps that the user really has."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, make_folds
from gmmsslm._resampling.scoring import mean_and_error, observed_data_scores
from gmmsslm._warnings import FitError

_CANDIDATES = (1.0, 0.3, 0.1, 0.03, 0.01)


def choose_density_weight(recipe: Any, study: Study) -> tuple[float, pd.DataFrame]:
    """The best weight, if it beats the paper's 1 by a standard error, and the scores of all."""
    if np.count_nonzero(study.counts) < 2 * FOLDS:
        raise FitError(f'density_weight="cv" needs {2 * FOLDS} rows or more. Give a number.')
    rough = replace(recipe, start=None, xi=None, iter_max=min(recipe.iter_max, 60))
    methods = [Method(replace(rough, density_weight=weight), study) for weight in _CANDIDATES]
    held = cross_fit(methods, make_folds(study, rng=recipe.rng))
    brier, loglik = map(np.array, zip(*(observed_data_scores(x, study) for x in held), strict=True))

    units, shares = independent_units(study), study.counts / study.counts.sum()
    change, error = np.array([mean_and_error(x - brier[0], study.counts, units) for x in brier]).T
    best = int(change.argmin())
    chosen = best if change[best] < -error[best] else 0
    path = {
        "density_weight": _CANDIDATES,
        "brier": brier @ shares,
        "change_se": error,
        "loglik": loglik @ shares,
        "failed": [len(x.fit_log.failures) + x.fit_log.unconverged for x in held],
        "chosen": np.arange(len(held)) == chosen,
    }
    return _CANDIDATES[chosen], pd.DataFrame(path)
