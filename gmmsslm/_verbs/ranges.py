"""Warn when much of a batch of new rows lies outside the training range of a column."""

import numpy as np
from scipy.special import gammaln

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.features import Features
from gmmsslm._results.feature_summary import numeric_positions, numeric_values
from gmmsslm._results.fitted import Fitted, training_summary
from gmmsslm._warnings import warn_of_suspicion

# A smaller proportion of the batch draws no warning, however significant it is.
_MIN_PROPORTION = 0.25
# The largest probability of a warning for a random batch from the training rows' population.
_FALSE_ALARM_RATE = 0.001


def probability_outside(k: Array, m: Array, n: Array) -> Array:
    """Return the probability that at least k of m new values lie outside the range of n old ones.

    All values are independent draws from one continuous distribution; ties make it smaller. The old
    values cut the line into n + 1 exchangeable gaps, so the two outer gaps hold as many new values
    as the two lowest do. Those hold at least k if at most one of the k + 1 lowest values is old:

        P = [C(m, k) · n + C(m, k + 1)] / C(m + n, k + 1).
    """
    log_ratio = _log_choose(m, k) - _log_choose(m + n, k + 1)
    return np.exp(log_ratio) * (n + (m - k) / (k + 1))


def _log_choose(n: Array, k: Array) -> Array:
    """Return the logarithm of the binomial coefficient."""
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def warn_of_shifted_columns(model: Fitted, features: Features) -> None:
    """Name the columns in which more new values are outside the training range than chance allows.

    The false alarm rate is divided between the columns, by Bonferroni's inequality.
    """
    model, features = model.unwrapped(features)
    summary = training_summary(model)
    if summary is None:
        return
    n_outside = summary.is_outside(features).sum(axis=1)
    if not n_outside.any():
        return
    n_observed = features.n - np.isnan(numeric_values(features)).sum(axis=1)
    proportions = n_outside / np.maximum(n_observed, 1)
    p_values = probability_outside(n_outside, n_observed, np.maximum(summary.sizes, 1))
    is_shifted = (proportions >= _MIN_PROPORTION) & (p_values <= _FALSE_ALARM_RATE / len(p_values))
    if not is_shifted.any():
        return

    positions = np.array(numeric_positions(features))
    worst = np.where(is_shifted, proportions, 0).argmax()
    worst_name = features.names([positions[worst]])
    warn_of_suspicion(
        f"Column {features.names(positions[is_shifted])} of newdata",
        f"has many values outside the training range. In column {worst_name}, "
        f"{n_outside[worst]} of {n_observed[worst]} are not between {summary.lower[worst]:g} and "
        f"{summary.upper[worst]:g}, so their predictions are extrapolations. Check that the units "
        "are those of the training data.",
    )
