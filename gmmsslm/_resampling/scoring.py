"""Scoring a recipe by the labels that the user really has, and by which of them are missing.

The criterion is the Brier score of both, given the features. Their log-likelihood would let one row
in a heavy tail decide. With m for a missing label, q for its chance and t for the label's
indicators (or the shares of votes), a row scores

    (q − m)² + ½ Σ_k (τ_k − t_k)²,

where the first term needs a mechanism, and the second a label. If the chance of a missing label
depends on the class, τ is given that the label was kept, or came late. A failed fit scores ½.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import make_folds
from gmmsslm._results.fitted import Fitted, recipe_of, training_data


def observed_data_scores(held: HeldOut, study: Study) -> tuple[Array, Array]:
    """Each row's held-out Brier score and log-likelihood, for one repeat."""
    tau = np.exp(held.log_tau[:, 0])
    chances = np.where(study.labels.asked, held.predictions.missing[:, 0], np.nan)
    targets, is_labelled = study.labels.targets, ~study.labels.unlabelled

    brier = np.nan_to_num(((tau * chances).sum(0) - study.labels.missing) ** 2)
    joint = (
        tau * np.nan_to_num(np.where(study.labels.missing, chances, 1 - chances), nan=1) + 1e-300
    )
    brier += is_labelled * ((joint / joint.sum(0) - targets) ** 2).sum(0) / 2
    loglik = np.where(is_labelled, (targets * np.log(joint)).sum(0), np.log(joint.sum(0)))

    failed = held.predictions.answers[0] < 0
    return np.where(failed, 0.5, brier), np.where(failed, -np.log(study.g), loglik)


def mean_and_error(values: Array, counts: Array, units: Array | None) -> tuple[float, float]:
    """A weighted mean of rows, and its standard error.

    Rows are independent between ``units``. Without those, ``counts`` are frequencies.
    """
    total = counts.sum()
    mean = values @ counts / total
    if units is None:
        size, squares = total, (values - mean) ** 2 @ counts
    else:
        size = len(np.unique(units[counts > 0]))
        squares = (np.bincount(units, (values - mean) * counts) ** 2).sum()
    return float(mean), float(np.sqrt(size / (size - 1) * squares) / total) if size > 1 else np.nan


def held_out_label_probabilities(model: Fitted) -> Array:
    """Each labelled training row's posterior for its label, from a refit without its fold."""
    study = training_data(model, "augment")
    codes = study.labels.codes
    if codes.max() < 0:
        return np.full(study.n, np.nan)
    recipe = recipe_of(model, "augment").starting_at(model, rough=True)
    (held,) = cross_fit([Method(recipe, study)], make_folds(study))
    return np.where(codes >= 0, np.exp(held.log_tau[codes, 0, np.arange(study.n)]), np.nan)
