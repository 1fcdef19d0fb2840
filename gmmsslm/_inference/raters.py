"""``rater_table``: how often each rater agrees with the panel on each class."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._inference.intervals import (
    free_parameters,
    information_of,
    normal_quantile,
    require_maximum,
)
from gmmsslm._labels.raters import per_rater_sums
from gmmsslm._results.fit import LikelihoodFit, require_fit
from gmmsslm._results.fitted import derived, training_data, training_scores
from gmmsslm._warnings import ConvergenceWarning, FitError, warn


def _logit_errors(fit: LikelihoodFit) -> Array:
    require_maximum(fit, "The raters' intervals need")
    if free_parameters(fit) > MOST_PARAMETERS:
        raise FitError(
            f"The raters' intervals are limited to fits of {MOST_PARAMETERS} parameters."
        )
    try:
        information, raters = information_of(fit)
        assert raters is not None
        covariance = information.solve(np.eye(len(information.matrix)))
        variances = raters.logit_variances(information.response, covariance)
        if (units := training_data(fit, "rater_table").units) is not None:
            if not raters.is_exact:
                raise FitError(
                    "With groups or sampling weights, so many raters and votes get no intervals."
                )
            # The sandwich alone is too small for a rater with few votes, or with no errors.
            sandwich = information.rater_sandwich(raters, units).reshape(variances.shape)
            variances = np.maximum(variances, sandwich)
        return np.sqrt(variances)
    except np.linalg.LinAlgError:
        raise FitError("The votes and features do not determine the raters' accuracies.") from None


def _expected_votes(fit: LikelihoodFit) -> Array:
    data = training_data(fit, "rater_table")
    assert data.votes is not None
    weights = posterior(training_scores(fit))[1] * data.counts
    return per_rater_sums(data.votes.matrix, weights.T).sum(2)


def rater_table(fit: Any, level: float = 0.95) -> pd.DataFrame:
    """Each rater's agreement with the panel in each class, from a fit to votes.

    Parameters
    ----------
    fit : Fit
    level : float
        Of the intervals.

    Returns
    -------
    DataFrame
        A line per ``rater`` and true ``class``, with the expected number of ``votes`` on such rows,
        the ``accuracy`` with its ``lower`` and ``upper`` ends, and the class that it is most often
        ``confused_with``. `plot_raters` draws it.

    Notes
    -----
    ``accuracy`` is agreement with the class that the whole panel and the features point to, and
    not with the truth: what raters get wrong together cannot be seen. Intervals are Wald's on the
    logit scale, and allow for the classes' being unknown, for ``groups`` and for
    ``sampling_weights``.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
    algorithm, Applied Statistics 28.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> list(gm.rater_table(gm.gmmsslm(nodules.dat, votes=nodules.votes)))
    ['rater', 'class', 'votes', 'accuracy', 'lower', 'upper', 'confused_with']
    """
    fit = require_fit(fit, "rater_table")
    raters, names, quantile = fit.raters, fit.rater_names, normal_quantile(level)
    if raters is None or names is None:
        raise ValueError("rater_table needs a fit to votes, as gmmsslm(dat, votes=...) gives.")
    accuracy = raters.confusion.diagonal(0, 1, 2).ravel()
    try:
        errors = np.ravel(derived(fit, "rater_errors", lambda: _logit_errors(fit)))
    except FitError as reason:
        warn(str(reason), ConvergenceWarning)
        errors = np.full(len(accuracy), np.nan)
    return pd.DataFrame(
        {
            "rater": names.repeat(fit.g),
            "class": fit.classes.take(np.tile(np.arange(fit.g), len(names))),
            "votes": np.ravel(derived(fit, "rater_votes", lambda: _expected_votes(fit))),
            "accuracy": accuracy,
            "lower": expit(logit(accuracy) - quantile * errors),
            "upper": expit(logit(accuracy) + quantile * errors),
            "confused_with": fit.classes.take((raters.confusion - np.eye(fit.g)).argmax(2).ravel()),
        }
    )
