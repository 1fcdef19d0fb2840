"""What `autofit`'s members make of rows that were left unlabelled.

Their mean is less sure than the truth, since a few members always dissent. Their median is surer
than the truth, since it ignores all dissent. The judge stands halfway.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.study import read_rows
from gmmsslm._results.average import AutoFit
from gmmsslm._verbs.prediction import scores_given_gaps


def weighted_median(values: Array, weights: Array) -> Array:
    """Along the first axis: the least value at which half of the weight is reached."""
    order = np.argsort(values, axis=0)
    reached = np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0).cumsum(0)
    middle = (reached < reached[-1] / 2).sum(0, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 0), 0)[0]


def judgement(auto: AutoFit, test: Any) -> Array:
    """log P(class | row, that it is unlabelled): (g, n)."""
    rows = read_rows(test, auto).rows
    blank = np.isnan(rows).any(0)
    opinions, says = [], []
    for member, weight in zip(auto.members, auto.rule.weights, strict=True):
        rule = member.rule
        scores = rule.scores(rows if rule.has_density else np.nan_to_num(rows))
        opinions.append(posterior(scores_given_gaps(member, scores, np.ones(1)))[2])
        says.append(weight * (rule.has_density | ~blank))  # blanks need a density
    log_tau, weights = np.array(opinions), np.array(says)[:, None]  # (m, g, n) and (m, 1, n)
    mean = (weights * np.exp(log_tau)).sum(0) / weights.sum(0)
    median = softmax(weighted_median(log_tau, weights), axis=0)
    with np.errstate(divide="ignore"):
        return np.log((mean + median) / 2)
