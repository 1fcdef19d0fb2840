"""Choosing the density weight from the labels and gaps that the user really has."""

import numpy as np
import pandas as pd

from gmmsslm._core.spec import Spec
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.held_out import FOLDS, held_out_scores, mean_and_error, stratified_folds
from gmmsslm._warnings import FitError

_CANDIDATES = (1.0, 0.3, 0.1, 0.03, 0.01)


def choose_density_weight(
    data: Study, spec: Spec, control: Control, rng: np.random.Generator
) -> tuple[Spec, pd.DataFrame]:
    """The best weight, if it beats the paper's 1 by a standard error, and the scores of all."""
    if np.count_nonzero(data.counts) < 2 * FOLDS:
        raise FitError(f'density_weight="cv" needs {2 * FOLDS} rows or more. Give a number.')
    folds, shares = stratified_folds(data, rng), data.counts / data.counts.sum()
    specs = [spec._replace(density_weight=weight) for weight in _CANDIDATES]
    scores = [held_out_scores(data, candidate, control, folds) for candidate in specs]
    brier, loglik, failed = map(np.array, zip(*scores, strict=True))
    change, error = mean_and_error(brier - brier[0], data.counts)
    best = int(change.argmin())
    chosen = best if change[best] < -error[best] else 0
    path = {
        "density_weight": _CANDIDATES,
        "brier": brier @ shares,
        "change_se": error,
        "loglik": loglik @ shares,
        "failed": failed,
        "chosen": np.arange(len(specs)) == chosen,
    }
    return specs[chosen], pd.DataFrame(path)
