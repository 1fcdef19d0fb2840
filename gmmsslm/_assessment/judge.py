"""What `autofit`'s members make of rows that were left unlabelled.

Their mean is less sure than the truth, since a few members always dissent. Their median is surer
than the truth, since it ignores all dissent. The judge stands halfway.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.methods import with_truth
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import own_rows


def weighted_median(values: Array, weights: Array) -> Array:
    """Along the first axis: the least value at which half of the weight is reached."""
    order = np.argsort(values, axis=0)
    reached = np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0).cumsum(0)
    middle = (reached < reached[-1] / 2).sum(0, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 0), 0)[0]


def judgement(model: Any, rows: Study) -> Any:
    """log P(class | row, that it is unlabelled) (g, n), if the model is an average."""
    if not hasattr(model, "opinions"):
        return None
    unlabelled = with_truth(rows, np.full(rows.n, -1))
    log_tau, weights = (
        model.opinions(own_rows(model, rows), unlabelled),
        model.weights[:, None, None],
    )
    mean = (weights * np.exp(log_tau)).sum(0)
    median = softmax(weighted_median(log_tau, weights), axis=0)
    with np.errstate(divide="ignore"):
        return np.log((mean + median) / 2)
