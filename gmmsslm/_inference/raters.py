"""``rater_table``: how often each rater agrees with the panel on each class."""

from contextlib import suppress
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
from gmmsslm._inputs.arguments import choice
from gmmsslm._labels.raters import per_rater_sums
from gmmsslm._results.fitted import training_data, training_scores
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import as_fitted
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_FEWEST_VOTES = 10  # for a rater to be named among the worst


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
    weights = posterior(training_scores(fit))[1] * data.counts
    return per_rater_sums(data.labels.require_votes().matrix, weights.T).sum(2)


def rater_table(fit: Any, level: float = 0.95, *, by: str = "class") -> pd.DataFrame:
    """Each rater's agreement with the panel in each class, from a fit to votes.

    Parameters
    ----------
    fit : a result
        Of `autofit`, the heaviest member's raters are given.
    level : float
        Of the intervals.
    by : {"class", "rater"}
        "rater" gives one line for each, the least accurate first: the ``votes``, the ``accuracy``
        over them, and the ``worst_class``.

    Returns
    -------
    DataFrame
        A line per ``rater`` and true ``class``, with the expected number of ``votes`` on such rows,
        the ``accuracy`` with its ``lower`` and ``upper`` ends, and the class that it is most often
        ``confused_with``. `plot_raters` draws it.

    See Also
    --------
    as_votes, plot_raters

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
    fit = as_fitted(fit).abilities.raters
    if fit is None:
        raise ValueError("rater_table needs a fit to votes, as gmmsslm(dat, votes=...) gives.")
    raters, quantile = fit.raters, normal_quantile(level)
    if choice("by", by, ("class", "rater")) == "rater":
        return _by_rater(fit, raters.confusion.diagonal(0, 1, 2), fit.panel.raters)
    names, accuracy = fit.panel.raters, raters.confusion.diagonal(0, 1, 2).ravel()
    try:
        errors = np.ravel(fit.derived.rater_errors.get(lambda: _logit_errors(fit)))
    except FitError as reason:
        warn(str(reason), ConvergenceWarning)
        errors = np.full(len(accuracy), np.nan)
    return pd.DataFrame(
        {
            "rater": names.repeat(fit.g),
            "class": fit.classes.take(np.tile(np.arange(fit.g), len(names))),
            "votes": np.ravel(fit.derived.rater_votes.get(lambda: _expected_votes(fit))),
            "accuracy": accuracy,
            "lower": expit(logit(accuracy) - quantile * errors),
            "upper": expit(logit(accuracy) + quantile * errors),
            "confused_with": fit.classes.take((raters.confusion - np.eye(fit.g)).argmax(2).ravel()),
        }
    )


def _by_rater(fit: LikelihoodFit, accuracy: Array, names: pd.Index) -> pd.DataFrame:
    votes = np.asarray(fit.derived.rater_votes.get(lambda: _expected_votes(fit)))  # (raters, g)
    columns = {
        "rater": names,
        "votes": votes.sum(1).round(6),
        "accuracy": (votes * accuracy).sum(1) / np.maximum(votes.sum(1), 1e-300),
        "worst_class": fit.classes.take((votes * (1 - accuracy)).argmax(1)),  # by wrong votes
    }
    return pd.DataFrame(columns).sort_values("accuracy", kind="stable", ignore_index=True)


def krippendorff_alpha(fit: LikelihoodFit) -> float:
    """One less the share of pairs of votes that differ within rows, over that among all votes."""

    def compute() -> float:
        study = training_data(fit, "Krippendorff's alpha")
        tallies = study.labels.require_votes().tallies().T  # (n, g)
        is_paired = tallies.sum(1) > 1.5
        tallies, counts = tallies[is_paired], study.counts[is_paired]
        sizes, totals = tallies.sum(1), counts @ tallies
        within = counts @ ((sizes**2 - (tallies**2).sum(1)) / (sizes - 1))
        if not (among := totals.sum() ** 2 - totals @ totals):
            raise FitError(
                "Krippendorff's alpha needs rows with two votes, and two classes in them."
            )
        return float(1 - (totals.sum() - 1) * within / among)

    return fit.derived.krippendorff_alpha.get(compute)


def panel_notes(fit: LikelihoodFit) -> list[str]:
    """For the summary of a fit to votes."""
    if fit.raters is None:
        return []
    notes = []
    with suppress(ValueError):  # an old file has neither it nor the votes
        notes.append(f"Krippendorff's alpha is {krippendorff_alpha(fit):.3f}.")
    table = rater_table(fit, by="rater")
    if len(worst := table[table.votes >= _FEWEST_VOTES]) > 1:
        lines = (f"{x.rater} ({x.accuracy:.0%} of {x.votes:.0f})" for x in worst[:3].itertuples())
        notes.append(f"The raters who agree least with the panel: {', '.join(lines)}.")
    return notes
