"""Choosing ``density_weight`` by cross-validation. The procedure is this package's own."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, make_folds
from gmmsslm._resampling.scoring import mean_and_standard_error, observed_data_scores
from gmmsslm._warnings import FitError

if TYPE_CHECKING:
    from gmmsslm._estimators.maximum_likelihood import Likelihood

# The weights that are tried. The first is ordinary maximum likelihood, as in the paper.
_WEIGHTS = (1.0, 0.3, 0.1, 0.03, 0.01)
# The limit on the Newton steps of a fit that is only used for its held-out scores.
FOLD_ITER_MAX = 60
_LEAST_ROWS = 2 * FOLDS


def choose_density_weight(recipe: "Likelihood", study: Study) -> tuple[float, pd.DataFrame]:
    """Return the chosen weight, and a table with the held-out scores of every weight.

    The score is the Brier score of the labels and of which are missing, as defined in
    ``_resampling/scoring.py``, so no true class of an unlabelled row is needed. The weight with
    the lowest mean score is chosen if it beats the weight 1 by more than one standard error of the
    paired difference. Otherwise the weight is 1.
    """
    counts = study.counts
    if np.count_nonzero(counts) < _LEAST_ROWS:
        raise FitError(f'density_weight="cv" needs {_LEAST_ROWS} rows or more. Give a number.')

    rough = replace(recipe, start=None, xi=None, iter_max=min(recipe.iter_max, FOLD_ITER_MAX))
    methods = [Method(replace(rough, density_weight=weight), study) for weight in _WEIGHTS]
    held_out = cross_fit(methods, make_folds(study, rng=recipe.rng))

    units = independent_units(study)
    brier = np.empty((len(_WEIGHTS), study.n))
    loglik = np.empty((len(_WEIGHTS), study.n))
    change = np.empty(len(_WEIGHTS))  # in the mean Brier score, from that of the weight 1
    change_se = np.empty(len(_WEIGHTS))
    n_failed = []
    for i, predictions in enumerate(held_out):
        brier[i], loglik[i] = observed_data_scores(predictions, study)
        change[i], change_se[i] = mean_and_standard_error(brier[i] - brier[0], counts, units)
        n_failed.append(len(predictions.fit_log.failures) + predictions.fit_log.unconverged)

    best = int(change.argmin())
    chosen = best if change[best] < -change_se[best] else 0

    row_proportions = counts / counts.sum()
    columns = {
        "density_weight": _WEIGHTS,
        "brier": brier @ row_proportions,
        "change_se": change_se,
        "loglik": loglik @ row_proportions,
        "failed": n_failed,
        "chosen": np.arange(len(_WEIGHTS)) == chosen,
    }
    return _WEIGHTS[chosen], pd.DataFrame(columns)
