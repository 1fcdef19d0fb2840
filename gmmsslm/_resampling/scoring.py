"""Scores of held-out predictions that need only the observed data, and their standard errors."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import make_folds
from gmmsslm._results.fitted import Fitted, recipe_of, training_data

# Added to probabilities, so that their logs are finite and their sum is not zero.
_TINY = 1e-300
# The Brier score of each row of a fold whose fit failed.
_BRIER_OF_FAILED_FIT = 0.5


def observed_data_scores(held_out: HeldOut, study: Study) -> tuple[Array, Array]:
    """Return each row's Brier score and log-likelihood, both (n,), in the first repeat.

    Both measure how well the features predict what was observed: whether the label is missing and,
    if there is a label, which it is. Models are chosen by the Brier score, because one row in a
    heavy tail could decide a comparison of log-likelihoods. The criterion is this package's own.

    Let m indicate a missing label, and let q_k be its probability in class k. Let t_k be the
    indicators of the label, or the proportions of votes. The probability of class k and the
    observed m is w_k = τ_k q_k^m (1 − q_k)^(1 − m). Then

        Brier = (Σ_k τ_k q_k − m)² + ½ Σ_k (w_k / Σ_j w_j − t_k)²,

        log-likelihood = Σ_k t_k log w_k with a label, and log Σ_k w_k without one.

    The second term of the Brier score is left out if the row has no label. If the model has no
    mechanism, or nobody was asked to label the row, the first term is left out and w_k = τ_k. Where
    a fit failed, the Brier score is ½ and the log-likelihood is −log g.
    """
    labels = study.labels
    m = labels.missing  # (n,)
    is_labelled = ~labels.unlabelled  # (n,)
    targets = labels.targets  # (g, n)
    tau = np.exp(held_out.log_tau[:, 0])  # (g, n)
    # q is NaN wherever the mechanism does not apply.
    q = np.where(labels.asked, held_out.predictions.missing_probabilities[:, 0], np.nan)  # (g, n)

    probability_of_m = np.nan_to_num(np.where(m, q, 1 - q), nan=1)
    joint = tau * probability_of_m + _TINY  # w, (g, n)
    marginal = joint.sum(axis=0)  # (n,)

    missing_probability = (tau * q).sum(axis=0)
    missingness_term = np.nan_to_num((missing_probability - m) ** 2)
    label_term = ((joint / marginal - targets) ** 2).sum(axis=0) / 2
    brier = missingness_term + is_labelled * label_term

    labelled_loglik = (targets * np.log(joint)).sum(axis=0)
    loglik = np.where(is_labelled, labelled_loglik, np.log(marginal))

    has_failed = held_out.predictions.codes[0] < 0
    brier = np.where(has_failed, _BRIER_OF_FAILED_FIT, brier)
    loglik = np.where(has_failed, -np.log(study.g), loglik)
    return brier, loglik


def require_every_class_is_scored(study: Study, is_scored: Array, remedy: str) -> None:
    """Refuse to score only some rows (n,) if the labels, by design, are all of certain classes.

    In positive–unlabelled learning, always predicting the positive class makes no error on the
    labelled rows. A few verified classes among the other rows hardly change that.
    """
    labels = study.labels
    is_labelled_class = labels.as_given().targets.any(axis=1)  # (g,)
    is_one_sided = labels.hidden_class is not None or is_labelled_class.sum() == 1
    n_unscored = int((~is_scored & (study.counts > 0)).sum())
    if is_one_sided and n_unscored:
        raise ValueError(
            f"No label in zm is {listing(labels.classes[~is_labelled_class])}, and {n_unscored} "
            "rows have no class to be scored against. The error rate of the other rows would "
            f"favour a method that always predicts a labelled class. {remedy}"
        )


def mean_and_standard_error(
    values: Array, counts: Array, units: Array | None
) -> tuple[float, float]:
    """Return the mean of values y (n,) with weights w (n,), and its standard error.

    ``units`` (n,) codes the independently sampled unit of each row. With U units of positive
    weight, and the residual totals r_u = Σ_{i in u} w_i (y_i − ȳ), the standard error is

        √(U / (U − 1) · Σ_u r_u²) / Σ_i w_i.

    If ``units`` is None, the weights are frequencies, so a row stands for w_i units of weight 1.
    The standard error is NaN unless U > 1.
    """
    total = counts.sum()
    mean = values @ counts / total
    residuals = values - mean
    if units is None:
        n_units = total
        sum_of_squares = residuals**2 @ counts
    else:
        n_units = len(np.unique(units[counts > 0]))
        unit_totals = np.bincount(units, weights=residuals * counts)
        sum_of_squares = (unit_totals**2).sum()

    if n_units <= 1:
        return float(mean), np.nan
    standard_error = np.sqrt(n_units / (n_units - 1) * sum_of_squares) / total
    return float(mean), float(standard_error)


def held_out_label_probabilities(model: Fitted) -> Array:
    """Return the cross-validated posterior probability of each training row's label, (n,).

    It is NaN for a row without a label.
    """
    study = training_data(model, "augment")
    codes = study.labels.codes
    if codes.max() < 0:
        return np.full(study.n, np.nan)
    recipe = recipe_of(model, "augment").starting_at(model, rough=True)
    (held_out,) = cross_fit([Method(recipe, study)], make_folds(study))
    log_probabilities = held_out.log_tau[codes, 0, np.arange(study.n)]
    return np.where(codes >= 0, np.exp(log_probabilities), np.nan)
