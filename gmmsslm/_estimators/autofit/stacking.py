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

If one class has no labels at all, γ is 1, and if the user assumes that labels are missing
completely at random it is 0. ``selection_bias.py`` may then move weight to the supervised or
discriminative candidates, among which it is shared by the first score.

Weights below 0.005 are then set to 0, and the others
rescaled. The mixing rule is this package's own. It and the two penalties were tuned on the data
sets of docs/benchmarks.md.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.candidate_fits import CandidateFit
from gmmsslm._estimators.autofit.selection_bias import Guard, LabelSelection, choose_guard
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import Logistic, logistic_regression
from gmmsslm._resampling.scoring import mean_and_standard_error
from gmmsslm._types import Assumption

# The penalties on Σw², in units of one row's Brier score.
_LABEL_RIDGE = 20.0
_OUTCOME_RIDGE = 7.0
# A candidate with less weight than this is not worth fitting and storing.
_MIN_WEIGHT = 0.005
# Entropies are raised to this before their logarithm is taken.
_MIN_ENTROPY = 1e-4
# A difference in held-out score is clear from this many standard errors.
_CLEAR_Z = 2.0


class Weighting(NamedTuple):
    """The result of stacking J candidates. The first five parts are (J,)."""

    weights: Array
    outcome_scores: Array  # each candidate's own mean Brier score of the observed outcome
    label_scores: Array  # and of the labels
    missingness_z: Array  # by how many standard errors its mechanism beats a constant probability
    behind_z: Array  # by how many standard errors its outcome score is worse than the best
    # Each candidate's mean class probabilities of the rows whose label is missing, (J, g).
    unlabelled_proportions: Array
    guard: Guard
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
    takes_part: Array, tau: Array, targets: Array, study: Study
) -> tuple[Array, Array]:
    """Return the label weights (J,) and scores of the candidates that take part; else 0 and NaN."""
    is_labelled = ~study.labels.unlabelled
    errors = (tau[takes_part] - targets)[..., is_labelled]

    weights = np.zeros(len(tau))
    scores = np.full(len(tau), np.nan)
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
    if not missing.any():
        return np.ones((1, len(missing)))
    if fit.p_labelled is None:
        return _p_labelled_by_entropy(tau, missing, counts)
    has_failed = np.isnan(fit.p_labelled)
    if not has_failed.any():
        return fit.p_labelled
    return np.where(has_failed, _p_labelled_by_entropy(tau, missing, counts), fit.p_labelled)


def _outcome_errors(tau: Array, p_labelled: Array, targets: Array, missing: Array) -> Array:
    """Return one model's P − o, (g + 1, n), in which the last outcome is a missing label."""
    labelled_outcomes = tau * p_labelled - targets * ~missing
    # P and o each sum to 1 over the outcomes.
    return np.vstack([labelled_outcomes, -labelled_outcomes.sum(axis=0)])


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


def _given_status(fits: list[CandidateFit], tau: Array, study: Study) -> Array:
    """Return P(class | features, and the votes or that there is no label), (J, g, n)."""
    votes_likelihood: Array | float = 1.0
    if study.labels.evidence is not None:
        _, votes_likelihood, _ = posterior(study.labels.evidence)
    joint = np.empty_like(tau)
    for j, fit in enumerate(fits):
        likelihood = votes_likelihood
        if fit.p_labelled is not None:
            likelihood = 1 - np.nan_to_num(fit.p_labelled)
        joint[j] = tau[j] * likelihood + 1e-300
    return joint / joint.sum(axis=1, keepdims=True)


def _against_reference(
    stacked_errors: Array,
    reference_tau: Array,
    selection: LabelSelection,
    targets: Array,
    study: Study,
) -> tuple[float, float]:
    """Compare the stack, whose P − o is given, with the model that is missing at random.

    Return by how many standard errors the stack scores better on the outcomes, and on the labels of
    the rows that got one.
    """
    missing = study.labels.missing
    reference_errors = _outcome_errors(reference_tau, selection.p_labelled, targets, missing)
    outcome_gain = (reference_errors**2).sum(axis=0) - (stacked_errors**2).sum(axis=0)

    joint = stacked_errors[:-1] + targets * ~missing + 1e-12  # P(labelled k)
    given_labelled = joint / joint.sum(axis=0)
    label_gain = ((reference_tau - targets) ** 2 - (given_labelled - targets) ** 2).sum(axis=0)
    return _z_score(outcome_gain, study), _z_score(label_gain * ~missing, study)


def _fit_to_extrapolate(
    fits: list[CandidateFit], tau: Array, targets: Array, study: Study
) -> Array:
    """Return which discriminative candidates (J,) may predict where no row has a label.

    A curved rule extrapolates with a large variance, which the labelled rows do not show. So beside
    a linear logistic regression, another candidate must predict the labels clearly better.
    """
    takes_part = np.array([fit.is_discriminative for fit in fits])
    linear = [j for j, fit in enumerate(fits) if fit.is_discriminative and fit.is_linear]
    if not linear:
        return takes_part
    losses = ((tau - targets) ** 2).sum(axis=1) * ~study.labels.unlabelled  # (J, n)
    for j in np.flatnonzero(takes_part):
        gain_z = _z_score(losses[linear[0]] - losses[j], study)
        takes_part[j] = j in linear or gain_z >= _CLEAR_Z
    return takes_part


def _guarded(
    weights: Array, guard: Guard, fits: list[CandidateFit], tau: Array, targets: Array, study: Study
) -> Array:
    """Move weight to the candidates that selection by the features biases least."""
    if guard == "discriminative":
        takes_part = _fit_to_extrapolate(fits, tau, targets, study)
        return _label_weights(takes_part, tau, targets, study)[0]
    if guard == "half supervised":
        is_supervised = np.array([fit.is_supervised for fit in fits])
        return (weights + _label_weights(is_supervised, tau, targets, study)[0]) / 2
    return weights


def _outcome_losses(
    errors: Array,
    fits: list[CandidateFit],
    tau: Array,
    selection: LabelSelection,
    targets: Array,
    study: Study,
) -> Array:
    """Return each row's outcome score under each candidate, (J, n), for the table.

    A discriminative candidate is also valid with the s of the features, and gets the better of the
    two. Otherwise a mechanism would seem to help wherever the features predict the missing labels.
    """
    counts = study.counts * study.labels.asked
    losses = (errors**2).sum(axis=1)
    for j in np.flatnonzero([fit.is_discriminative for fit in fits]):
        by_features = _outcome_errors(tau[j], selection.p_labelled, targets, study.labels.missing)
        loss = (by_features**2).sum(axis=0)
        if loss @ counts < losses[j] @ counts:
            losses[j] = loss
    return losses


def stack(
    fits: list[CandidateFit],
    targets: Array,
    study: Study,
    selection: LabelSelection,
    assume: Assumption | None,
) -> Weighting:
    """Weight the candidates.

    ``targets`` is t, (g, n): the indicators of each row's label, or the class probabilities that
    its votes imply. It is zero for a row with neither.
    """
    tau = _class_probabilities(fits)
    missing = study.labels.missing
    counts = study.counts * study.labels.asked

    is_ignorable = ~np.array([fit.is_nonignorable for fit in fits])
    takes_part = is_ignorable if is_ignorable.any() else ~is_ignorable
    label_weights, label_scores = _label_weights(takes_part, tau, targets, study)

    errors = np.array(
        [
            _outcome_errors(tau[j], _p_labelled(fit, tau[j], missing, counts), targets, missing)
            for j, fit in enumerate(fits)
        ]
    )  # (J, g + 1, n)
    outcome_weights, _ = _simplex_weights(errors, counts, _OUTCOME_RIDGE)
    gamma = _outcome_proportion(study, assume)
    weights = (1 - gamma) * label_weights + gamma * outcome_weights

    guard: Guard = "none"
    is_discriminative = np.array([fit.is_discriminative for fit in fits])
    if selection.may_bias and is_discriminative.any():
        reference_weights, _ = _label_weights(is_discriminative, tau, targets, study)
        reference_tau = np.tensordot(reference_weights, tau, axes=1)
        stacked_errors = np.tensordot(outcome_weights, errors, axes=1)
        z_scores = _against_reference(stacked_errors, reference_tau, selection, targets, study)
        guard = choose_guard(selection, *z_scores, assume)
    weights = _guarded(weights, guard, fits, tau, targets, study)
    weights[weights < min(_MIN_WEIGHT, weights.max())] = 0
    weights /= weights.sum()

    outcome_scores = label_scores
    missingness_z = behind_z = np.full(len(fits), np.nan)
    given_status = _given_status(fits, tau, study)
    unlabelled_proportions = np.full(tau.shape[:2], np.nan)
    if gamma > 0:
        losses = _outcome_losses(errors, fits, tau, selection, targets, study)
        outcome_scores = losses @ counts / counts.sum()
        missingness_z = _missingness_z(fits, errors, study)
        best_loss = losses[outcome_scores.argmin()]
        behind_z = np.array([_z_score(loss - best_loss, study) for loss in losses])
        unlabelled_proportions = np.average(given_status, axis=2, weights=counts * missing)
    return Weighting(
        weights=weights,
        outcome_scores=outcome_scores,
        label_scores=label_scores,
        missingness_z=missingness_z,
        behind_z=behind_z,
        unlabelled_proportions=unlabelled_proportions,
        guard=guard,
        tau=np.tensordot(weights, tau, axes=1),
        tau_given_status=np.tensordot(weights, given_status, axes=1),
    )


def _outcome_proportion(study: Study, assume: Assumption | None) -> float:
    """Return γ, the proportion in which the outcome weights count."""
    if study.labels.hidden_class is not None:
        return 1.0
    if assume == "MCAR":
        return 0.0
    return float(study.counts @ study.labels.missing / study.counts.sum())
