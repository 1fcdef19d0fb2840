"""The weights of `autofit`'s candidates, by stacking their held-out predictions (Breiman 1996).

Candidate j gives row i the held-out class probabilities τ_jki. Row i has the weight c_i and the
label indicators t_ki, and m_i is 1 if its label is missing. Two sets of weights w ≥ 0 with Σw = 1
are found, each by minimising a penalised Brier score of the weighted average.

1. The label weights predict the label of a labelled row:

       minimise  Σ_{labelled i} c_i Σ_k (Σ_j w_j τ_jki − t_ki)²  +  20 Σ_j w_j².

   This treats the labelled rows as typical of their features, which a nonignorable mechanism
   denies. So candidates with such a mechanism get no label weight, unless there are no others.

2. The outcome weights predict each row's observed outcome, which is one of g + 1: labelled as class
   k, or left unlabelled. With s_jki the candidate's probability that a row of class k gets a label,
   the outcome "labelled k" has the probability P_jki = τ_jki s_jki, and "unlabelled" has the rest.
   With o_ki the indicators of the outcome,

       minimise  Σ_i c_i Σ_{k=1}^{g+1} (Σ_j w_j P_jki − o_ki)²  +  7 Σ_j w_j².

   A candidate without a mechanism takes s from a logistic regression of m on the logarithm of its
   held-out entropy −Σ_k τ_jki log τ_jki. That regression has two coefficients, takes four Newton
   steps, and is not itself cross-validated. Rows that nobody was asked to label are left out.

A row whose class came late counts as labelled in the first score, and as unlabelled in the second.

Only the second score can detect class-dependent missingness. When a class is rare, however, it can
mistake hard cases for that class. So the two are mixed, by γ = Σ c_i m_i / Σ c_i over all rows:

    w = (1 − γ) · label weights + γ · outcome weights.

If one class has no labels at all, γ is 1. Weights below 0.005 are then set to 0, and the others
rescaled. The mixing rule is this package's own. It and the two penalties were tuned on the data
sets of docs/benchmarks.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.candidate_fits import CandidateFit
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import Logistic, logistic_regression
from gmmsslm._resampling.scoring import mean_and_standard_error

# The penalties on Σw², in units of one row's Brier score.
_LABEL_RIDGE = 20.0
_OUTCOME_RIDGE = 7.0
# A candidate with less weight than this is not worth fitting and storing.
_MIN_WEIGHT = 0.005
# Entropies are raised to this before their logarithm is taken.
_MIN_ENTROPY = 1e-4


class Weighting(NamedTuple):
    """The result of stacking J candidates. The first five parts are (J,)."""

    weights: Array
    outcome_scores: Array  # each candidate's own mean Brier score of the observed outcome
    label_scores: Array  # and of the labels
    missingness_z: Array  # by how many standard errors its mechanism beats a constant probability
    behind_z: Array  # by how many standard errors its outcome score is worse than the best
    tau: Array  # the average's held-out class probabilities, (g, n)
    tau_given_status: Array  # the same, given the row's votes or that it was left unlabelled


def _simplex_weights(errors: Array, counts: Array, ridge: float) -> tuple[Array, Array]:
    """Minimise the penalised Brier score of an average, given each candidate's errors.

    ``errors`` is (J, outcomes, n). Since the weights sum to 1, the average's error is Σ_j w_j e_j,
    and its score is w'Gw with G_jl = Σ_i c_i e_ji·e_li. Return the weights (J,), and each
    candidate's own mean score (J,).
    """
    from scipy.optimize import nnls  # slow to import, so only on use

    weighted_errors = (errors * np.sqrt(counts)).reshape(len(errors), -1)
    gram = weighted_errors @ weighted_errors.T
    # With A = G + ridge·I = LL', minimising w'Aw subject to Σw = 1 is the same as minimising
    # w'Aw − 2Σw and rescaling. That is the non-negative least squares problem |L'w − L⁻¹1|².
    root = np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
    weights, _ = nnls(root.T, np.linalg.solve(root, np.ones(len(gram))))
    return weights / weights.sum(), np.diag(gram) / counts.sum()


def _class_probabilities(fits: list[CandidateFit]) -> Array:
    """Return τ, (J, g, n). Where a candidate has no prediction, it gets the mean of the others."""
    tau = np.array([fit.tau for fit in fits])
    is_absent = np.isnan(tau[:, :1])  # (J, 1, n)
    g = tau.shape[1]
    # The small constants give every class 1/g in a row that no candidate predicts.
    mean = (np.nansum(tau, axis=0) + 1e-9) / ((~is_absent).sum(axis=0) + 1e-9 * g)
    return np.where(is_absent, mean, tau)


def _label_weights(
    fits: list[CandidateFit], tau: Array, targets: Array, study: Study
) -> tuple[Array, Array]:
    """Return the label weights (J,), and each candidate's score; NaN if it does not take part."""
    takes_part = ~np.array([fit.is_nonignorable for fit in fits])
    if not takes_part.any():
        takes_part[:] = True
    is_labelled = ~study.labels.unlabelled
    errors = (tau[takes_part] - targets)[..., is_labelled]

    weights = np.zeros(len(fits))
    scores = np.full(len(fits), np.nan)
    weights[takes_part], scores[takes_part] = _simplex_weights(
        errors, study.counts[is_labelled], _LABEL_RIDGE
    )
    return weights, scores


def _p_labelled_by_entropy(tau: Array, missing: Array, counts: Array) -> Array:
    """Return P(a row gets a label), (1, n), by a logistic regression on held-out log entropy."""
    entropy = -xlogy(tau, tau).sum(axis=0)
    log_entropy = np.log(np.maximum(entropy, _MIN_ENTROPY))
    centred = log_entropy - log_entropy.mean()
    design = np.array([np.ones_like(centred), centred])[:, None]  # (2, 1, n)
    xi = logistic_regression(design, (missing * counts)[None], counts[None])
    return expit(-Logistic.log_odds(design, xi))


def _p_labelled(fit: CandidateFit, tau: Array, missing: Array, counts: Array) -> Array:
    """Return a candidate's s: by its own mechanism where it has one, and else by its entropy."""
    if fit.p_labelled is None:
        return _p_labelled_by_entropy(tau, missing, counts)
    has_failed = np.isnan(fit.p_labelled)
    if not has_failed.any():
        return fit.p_labelled
    return np.where(has_failed, _p_labelled_by_entropy(tau, missing, counts), fit.p_labelled)


def _outcome_errors(
    fits: list[CandidateFit], tau: Array, targets: Array, missing: Array, counts: Array
) -> Array:
    """Return P − o, (J, g + 1, n), in which the last outcome is a missing label."""
    n_candidates, g, n = tau.shape
    errors = np.empty((n_candidates, g + 1, n))
    for j, fit in enumerate(fits):
        p_labelled = _p_labelled(fit, tau[j], missing, counts)
        errors[j, :g] = tau[j] * p_labelled - targets * ~missing
        errors[j, g] = -errors[j, :g].sum(axis=0)  # P and o each sum to 1
    return errors


def _z_score(differences: Array, study: Study) -> float:
    """Return the mean of the rows' differences in Brier score, in standard errors."""
    counts = study.counts * study.labels.asked
    mean, standard_error = mean_and_standard_error(differences, counts, study.units)
    return float(mean / standard_error) if standard_error else 0.0


def _missingness_z(fits: list[CandidateFit], errors: Array, study: Study) -> Array:
    """Compare each mechanism with a constant probability, in predicting the missing labels."""
    missing = study.labels.missing
    constant = np.average(missing, weights=study.counts * study.labels.asked)
    constant_loss = (missing - constant) ** 2
    z = np.full(len(fits), np.nan)
    for j, fit in enumerate(fits):
        if fit.p_labelled is not None:
            z[j] = _z_score(constant_loss - errors[j, -1] ** 2, study)
    return z


def _behind_z(errors: Array, scores: Array, study: Study) -> Array:
    """Compare each candidate's outcome score with the best one."""
    losses = (errors**2).sum(axis=1)  # (J, n)
    best_loss = losses[scores.argmin()]
    return np.array([_z_score(loss - best_loss, study) for loss in losses])


def _average_given_status(
    fits: list[CandidateFit], tau: Array, weights: Array, study: Study
) -> Array:
    """Average the candidates' P(class | features, and the votes or that there is no label)."""
    votes_likelihood: Array | float = 1.0
    if study.labels.evidence is not None:
        _, votes_likelihood, _ = posterior(study.labels.evidence)
    average = np.zeros(tau.shape[1:])
    for j, fit in enumerate(fits):
        likelihood = votes_likelihood
        if fit.p_labelled is not None:
            likelihood = 1 - np.nan_to_num(fit.p_labelled)
        joint = tau[j] * likelihood + 1e-300
        average += weights[j] * joint / joint.sum(axis=0)
    return average


def stack(fits: list[CandidateFit], targets: Array, study: Study) -> Weighting:
    """Weight the candidates.

    ``targets`` is t, (g, n): the indicators of each row's label, or the class probabilities that
    its votes imply. It is zero for a row with neither.
    """
    tau = _class_probabilities(fits)
    label_weights, label_scores = _label_weights(fits, tau, targets, study)

    missing = study.labels.missing
    gamma = study.counts @ missing / study.counts.sum()
    if study.labels.hidden_class is not None:
        gamma = 1.0

    if gamma == 0:
        weights = label_weights
        outcome_scores = label_scores
        missingness_z = behind_z = np.full(len(fits), np.nan)
    else:
        counts = study.counts * study.labels.asked
        errors = _outcome_errors(fits, tau, targets, missing, counts)
        outcome_weights, outcome_scores = _simplex_weights(errors, counts, _OUTCOME_RIDGE)
        weights = (1 - gamma) * label_weights + gamma * outcome_weights
        missingness_z = _missingness_z(fits, errors, study)
        behind_z = _behind_z(errors, outcome_scores, study)

    weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    return Weighting(
        weights=weights,
        outcome_scores=outcome_scores,
        label_scores=label_scores,
        missingness_z=missingness_z,
        behind_z=behind_z,
        tau=np.tensordot(weights, tau, axes=1),
        tau_given_status=_average_given_status(fits, tau, weights, study),
    )
