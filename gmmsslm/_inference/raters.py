"""The agreement of raters with the inferred class and with each other, from a fit to votes."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array, outer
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
from gmmsslm._record import number_text
from gmmsslm._results.fitted import Fitted, can_derive, training_data, training_scores
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows
from gmmsslm._results.paralist import as_fitted
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

# A summary names this many of the least accurate raters, among those with enough votes.
_RATERS_NAMED = 3
_ENOUGH_VOTES = 10
# A rater's expected votes sum to a whole number, once they are rounded to this many decimals.
_VOTE_DECIMALS = 6


def rater_table(
    fit: Fitted, level: float = 0.95, *, by: Literal["class", "rater"] = "class"
) -> pd.DataFrame:
    """Tabulate how often each rater agrees with the class that the fit infers.

    Parameters
    ----------
    fit : Fit or AutoFit
        A result that was fitted with ``votes``. For a result of `autofit`, the table comes from the
        candidate with the largest weight.
    level : float, default 0.95
        The confidence level of the intervals.
    by : {"class", "rater"}, default "class"
        Whether the table has a row for each rater in each class, or one row for each rater.

    Returns
    -------
    DataFrame
        With ``by="class"``, there is a row for each ``rater`` and true ``class``. ``votes`` is the
        expected number of the rater's votes on rows of that class. ``accuracy`` is the probability
        that such a vote is for that class, with the confidence limits ``lower`` and ``upper``.
        ``confused_with`` is the other class that the rater most often votes for.

        With ``by="rater"``, the least accurate rater comes first. The columns are ``rater``, the
        number of ``votes``, the ``accuracy`` over those votes with its confidence limits ``lower``
        and ``upper``, and the ``worst_class``, in which the rater has the largest expected number
        of wrong votes.

    See Also
    --------
    as_votes : Read the votes of several raters.
    plot_raters : Plot the accuracies and their intervals.

    Notes
    -----
    ``accuracy`` measures agreement with the inferred class, which is the class to which a row's
    features and the votes of all raters point. That need not be the true class. Errors that the
    raters make together cannot be detected.

    The intervals are Wald intervals on the logit scale. They allow for the uncertainty about the
    rows' classes, and for ``groups`` and ``sampling_weights``. An interval of ``by="rater"`` is for
    the rater's accuracy on the mix of classes that the rater saw. It is wider than necessary for a
    very large panel, and for an older saved fit without its rows. With over 1000 accuracies in the
    table, the interval of each leaves out the uncertainty about the other raters. If the raters
    tend to make the same errors, the intervals cover their true accuracies too seldom.

    Raters who only ever report one class share one confusion matrix, and so have the same accuracy
    in each class, unless they are named in ``saw_every_row`` of `as_votes`.

    References
    ----------
    Dawid and Skene (1979), Maximum likelihood estimation of observer error-rates using the EM
    algorithm, Applied Statistics 28.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> table = gm.rater_table(gm.gmmsslm(nodules.dat, votes=nodules.votes))
    >>> table[["rater", "class", "accuracy", "lower", "upper"]].round(2)
      rater      class  accuracy  lower  upper
    0   all     benign      0.86   0.83   0.89
    1   all  malignant      0.85   0.83   0.87

    These votes do not identify the radiologists, who are therefore pooled. In either class, about
    85% of the votes agree with the inferred class.
    """
    fit_to_votes = as_fitted(fit).abilities.raters
    if fit_to_votes is None:
        raise ValueError("rater_table needs a fit to votes, such as gmmsslm(dat, votes=...).")
    quantile = normal_quantile(level)
    if choice("by", by, ("class", "rater")) == "rater":
        return _table_by_rater(fit_to_votes, quantile)
    return _table_by_class(fit_to_votes, quantile)


def _table_by_class(fit: LikelihoodFit, quantile: float) -> pd.DataFrame:
    """Tabulate each rater in each class. The limits are expit(logit(accuracy) ± quantile·SE)."""
    assert fit.raters is not None and fit.panel is not None
    names = fit.panel.raters
    confusion = fit.raters.confusion  # (raters, true class, vote)
    accuracy = confusion.diagonal(axis1=1, axis2=2).ravel()  # (raters·g,)
    try:
        errors = np.ravel(fit.derived.rater_errors.get(lambda: _logit_errors(fit)))
    except FitError as reason:
        warn(str(reason), ConvergenceWarning)
        errors = np.full(len(accuracy), np.nan)

    true_classes = np.tile(np.arange(fit.g), len(names))
    # Subtracting the identity matrix rules out the correct vote.
    commonest_errors = (confusion - np.eye(fit.g)).argmax(axis=2).ravel()
    columns = {
        "rater": names.repeat(fit.g),
        "class": fit.classes.take(true_classes),
        "votes": _expected_votes(fit).ravel(),
        "accuracy": accuracy,
        "lower": expit(logit(accuracy) - quantile * errors),
        "upper": expit(logit(accuracy) + quantile * errors),
        "confused_with": fit.classes.take(commonest_errors),
    }
    return pd.DataFrame(columns)


def _table_by_rater(fit: LikelihoodFit, quantile: float) -> pd.DataFrame:
    """Tabulate each rater's accuracy over all classes, with a Wald interval on the logit scale.

    That accuracy is A = Σ_k w_k A_k, where w_k is the proportion of the rater's votes that fell on
    class k. With w fixed, the delta method gives logit A the variance d'Vd. Here V is the
    covariance of the logits of the A_k, and d_k = w_k A_k (1 − A_k) / [A (1 − A)].
    """
    assert fit.raters is not None
    table = _overall_accuracies(fit)
    overall = table["accuracy"].to_numpy()  # A (raters,)
    by_class = fit.raters.confusion.diagonal(axis1=1, axis2=2)  # A_k (raters, g)
    slopes = _class_mix(fit) * by_class * (1 - by_class) / (overall * (1 - overall))[:, None]
    try:
        covariances = _logit_covariances(fit)
        errors = np.sqrt(np.einsum("rk,rkl,rl->r", slopes, covariances, slopes))
    except FitError as reason:
        warn(str(reason), ConvergenceWarning)
        errors = np.full(len(overall), np.nan)

    table.insert(3, "lower", expit(logit(overall) - quantile * errors))
    table.insert(4, "upper", expit(logit(overall) + quantile * errors))
    return table.sort_values("accuracy", kind="stable", ignore_index=True)


def _overall_accuracies(fit: LikelihoodFit) -> pd.DataFrame:
    """Tabulate each rater's accuracy, averaged over the classes with the votes as weights."""
    assert fit.raters is not None and fit.panel is not None
    accuracy = fit.raters.confusion.diagonal(axis1=1, axis2=2)  # (raters, g)
    votes = _expected_votes(fit)  # (raters, g)
    wrong_votes_by_class = votes * (1 - accuracy)
    columns = {
        "rater": fit.panel.raters,
        "votes": votes.sum(axis=1).round(_VOTE_DECIMALS),
        "accuracy": (_class_mix(fit) * accuracy).sum(axis=1),
        "worst_class": fit.classes.take(wrong_votes_by_class.argmax(axis=1)),
    }
    return pd.DataFrame(columns)


def _class_mix(fit: LikelihoodFit) -> Array:
    """Return the proportion of each rater's votes on each class (raters, g), or NaN if none."""
    votes = _expected_votes(fit)
    totals = votes.sum(axis=1, keepdims=True)
    return votes / np.where(totals > 0, totals, np.nan)


def _expected_votes(fit: LikelihoodFit) -> Array:
    """Return the expected number of each rater's votes on rows of each true class, (raters, g)."""

    def compute() -> Array:
        """Sum the rows' posterior probabilities, given their votes, over each rater's votes."""
        study = fitted_rows(fit, "rater_table")
        _, tau, _ = posterior(training_scores(fit))
        weights = tau * study.counts  # (g, n)
        votes = study.labels.require_votes().matrix
        return per_rater_sums(votes, weights.T).sum(axis=2)

    return np.asarray(fit.derived.rater_votes.get(compute))


def _logit_errors(fit: LikelihoodFit) -> Array:
    """Return the standard errors of the logits of the raters' accuracies, (raters, g)."""
    return np.sqrt(_logit_covariances(fit).diagonal(axis1=1, axis2=2))


def _logit_covariances(fit: LikelihoodFit) -> Array:
    """Return the covariances of the logits of each rater's accuracies, (raters, g, g)."""
    derived = fit.derived
    if not can_derive(fit, derived.rater_covariances) and derived.rater_errors.is_known:
        # An older file has only standard errors. Correlations of 1 give the widest intervals.
        errors = derived.rater_errors.get(lambda: _logit_errors(fit))
        return outer(errors, errors)
    return derived.rater_covariances.get(lambda: _compute_covariances(fit))


def _compute_covariances(fit: LikelihoodFit) -> Array:
    """Compute `_logit_covariances` from the training rows, or say why that is impossible."""
    require_maximum(fit, "The raters' intervals need")
    if free_parameters(fit) > MOST_PARAMETERS:
        raise FitError(
            f"The raters' intervals are limited to fits of at most {MOST_PARAMETERS} parameters."
        )
    assert fit.raters is not None
    try:
        return _covariances_by_matrix(fit)[fit.raters.matrix_numbers]
    except np.linalg.LinAlgError:
        raise FitError("The votes and features do not determine the raters' accuracies.") from None


def _covariances_by_matrix(fit: LikelihoodFit) -> Array:
    """Return the covariances for each distinct matrix, allowing for the estimated classes."""
    information, rater_information = information_of(fit)
    assert rater_information is not None
    covariance = information.solve(np.eye(len(information.matrix)))
    model_based = rater_information.logit_covariances(information.response, covariance)

    units = fitted_rows(fit, "rater_table").units
    if units is None:
        return model_based
    if not rater_information.is_exact:
        raise FitError(
            "With groups or sampling weights, the raters' intervals cannot be computed for so "
            "many raters and votes."
        )
    sandwich = information.rater_sandwich(rater_information, units)
    # The sandwich variance alone is too small for a rater with few votes, or with no errors.
    return np.maximum(model_based, sandwich)


def krippendorff_alpha(fit: LikelihoodFit) -> float:
    """Return Krippendorff's α of the votes that a fit was fitted to."""
    return fit.derived.krippendorff_alpha.get(lambda: _compute_alpha(fit))


def _compute_alpha(fit: LikelihoodFit) -> float:
    """Return Krippendorff's α for nominal classes, from the rows that have two or more votes.

    It is one minus the ratio of the disagreement within rows to that among all votes. Let a row
    have m votes, of which m_k are for class k. Let N and N_k be their totals over the rows. Then

        α = 1 − (N − 1) Σ_rows [(m² − Σ_k m_k²) / (m − 1)] / (N² − Σ_k N_k²).

    All sums over the rows use the rows' weights.
    """
    study = training_data(fit, "Krippendorff's alpha")
    tallies = study.labels.require_votes().tallies().T  # m_k (n, g)
    has_two_votes = tallies.sum(axis=1) > 1.5
    tallies = tallies[has_two_votes]
    counts = study.counts[has_two_votes]

    row_totals = tallies.sum(axis=1)  # m
    class_totals = counts @ tallies  # N_k
    total = class_totals.sum()  # N
    discordant_pairs = row_totals**2 - (tallies**2).sum(axis=1)
    within_rows = counts @ (discordant_pairs / (row_totals - 1))
    among_all = total**2 - class_totals @ class_totals
    if among_all == 0:
        raise FitError(
            "Krippendorff's alpha needs rows with two or more votes, and at least two classes "
            "among those votes."
        )
    return float(1 - (total - 1) * within_rows / among_all)


def panel_notes(fit: LikelihoodFit) -> list[str]:
    """Return the sentences about the raters in a summary. There are none without votes."""
    if fit.raters is None:
        return []
    notes = []
    # α may be undefined, and an older saved fit may have neither α nor the votes.
    with suppress(ValueError):
        notes.append(f"Krippendorff's alpha is {number_text(krippendorff_alpha(fit), '.3f')}.")

    table = _overall_accuracies(fit).sort_values("accuracy", kind="stable")
    table = table[table["votes"] >= _ENOUGH_VOTES]
    if len(table) > 1:
        descriptions = [
            f"{row.rater} ({row.accuracy:.0%} of {row.votes:.0f} votes)"
            for row in table.head(_RATERS_NAMED).itertuples()
        ]
        listed = ", ".join(descriptions)
        notes.append(f"The raters who agree least with the inferred classes are {listed}.")
    return notes
