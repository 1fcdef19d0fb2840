"""Estimate the classes and the raters' confusion matrices together.

Each row has a hidden class k, on which both its features y and its votes depend. The votes follow
the model of Dawid and Skene (1979), so an unlabelled row has the likelihood

    Σ_k π_k f_k(y) P(votes | k).

There can be thousands of confusion probabilities, which is too many for Newton's method. Each round
therefore updates the confusion matrices by EM steps with the classes fixed, and then refits the
classes with the matrices fixed. This alternation is this package's own.

All functions take a single sample. ``votes`` (n, raters·g) counts how often each rater gave each
row each class. A row's *evidence* for class k is log P(votes | k).
"""

import numpy as np
from scipy.sparse import csr_array

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.likelihoods import log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._labels.raters import Raters, assignment_offsets, fit_raters, per_row_sums

# The number of EM steps for the raters between two fits of the classes, which cost far more.
_RATER_STEPS = 8
# The number of EM steps for the class proportions among each rater's rows.
_ASSIGNMENT_STEPS = 4
# The strength of the raters' shrinkage is chosen again in this many rounds, and then stays fixed.
_FREE_STRENGTH_ROUNDS = 5
# The rounds have converged when no row's class probability changes by more than this tolerance,
# or by more than this multiple of `rel_tol` if that is larger.
_PROBABILITY_TOLERANCE = 1e-5
_REL_TOL_FACTOR = 10
# The first guess adds this to a row's votes for each class, so that it rules out no class.
_PSEUDO_VOTES = 0.01
# This is added to the size of each class, so that the logarithm of its proportion is finite.
_PSEUDO_ROWS = 0.5


def estimate_with_votes(
    sample: Sample, votes: csr_array, spec: Spec, control: Control, start: Rule | None = None
) -> tuple[Estimates, Raters]:
    """Fit the classes and the raters to one sample, from the rule ``start`` if there is one.

    ``control.iter_max`` also limits the rounds, and ``iterations`` in the result counts them.
    """
    guess = _label_by_vote_proportions(sample, votes)
    weights = guess.labelled[0]  # (g, n)
    raters = fit_raters(votes, weights)
    if start is None:
        weights, raters = _fit_votes_alone(sample, votes, weights, raters)
        rule = estimate(guess._replace(labelled=weights[None]), spec, control).rule
    else:
        rule = start

    tolerance = max(_PROBABILITY_TOLERANCE, _REL_TOL_FACTOR * control.rel_tol)
    allowed_change = tolerance * sample.counts
    most_rounds = max(control.iter_max, 1)
    for n_rounds in range(1, most_rounds + 1):
        # Update the raters, with the classes fixed.
        previous_weights = weights
        scores = rule.scores(sample.rows)[:, 0]  # (g, n)
        scores = scores + offsets_for_raters(sample, votes, raters, scores)
        for _ in range(_RATER_STEPS):
            weights = class_weights(sample, scores + raters.evidence(votes))
            raters = fit_raters(votes, weights, raters.strength)
        if n_rounds <= _FREE_STRENGTH_ROUNDS:
            raters = fit_raters(votes, weights)

        # Refit the classes, with the raters fixed.
        with_evidence = sample._replace(evidence=raters.evidence(votes)[None])
        estimates = estimate(with_evidence, spec, control, start=rule, with_loglik=False)
        rule = estimates.rule

        is_unchanged = (np.abs(weights - previous_weights) <= allowed_change).all()
        has_converged = is_unchanged and n_rounds > 1
        if has_converged or estimates.status[0] != Status.CONVERGED:
            break
    else:
        estimates = estimates._replace(status=np.array([Status.ITERATION_LIMIT]))

    loglik = log_likelihoods(rule, spec, None, with_evidence).total
    estimates = estimates._replace(loglik=loglik, iterations=np.array([n_rounds]))
    return estimates, raters


def class_weights(sample: Sample, scores: Array) -> Array:
    """Return each row's expected count in each class (g, n), which is the E step.

    The ``scores`` (g, n) must already include the evidence. A labelled row stays in its class.
    """
    _, probabilities, _ = posterior(scores)
    return sample.labelled[0] + sample.unlabelled[0] * probabilities


def offsets_for_raters(sample: Sample, votes: csr_array, raters: Raters, scores: Array) -> Array:
    """Estimate the `assignment_offsets` (g, n), given scores that do not include the evidence.

    The offsets serve only to estimate the confusion matrices. No prediction includes them.
    """
    with_evidence = scores + raters.evidence(votes)
    offsets = np.zeros_like(with_evidence)
    for _ in range(_ASSIGNMENT_STEPS):
        weights = class_weights(sample, with_evidence + offsets)
        updated = assignment_offsets(votes, weights, raters)
        if updated is None:
            break
        offsets = updated
    return offsets


def training_evidence(sample: Sample, votes: csr_array, raters: Raters, scores: Array) -> Array:
    """Return the evidence (g, n) for the training rows, whose scores (g, n) do not include it.

    The raters were fitted to these rows, so each row's votes are left out of the confusion
    matrices that are used for that row.
    """
    weights = class_weights(sample, scores + raters.evidence(votes))
    return raters.held_out_evidence(votes, weights)


def _label_by_vote_proportions(sample: Sample, votes: csr_array) -> Sample:
    """Divide each unlabelled row that has votes among the classes, in proportion to its votes."""
    _, g, n = sample.labelled.shape
    n_raters = votes.shape[1] // g
    identities = np.tile(np.eye(g), (n_raters, 1, 1))
    vote_counts = per_row_sums(votes, identities).T  # (g, n), summed over the raters
    has_votes = vote_counts.sum(axis=0) > 0

    smoothed_counts = vote_counts + _PSEUDO_VOTES
    proportions = has_votes * smoothed_counts / smoothed_counts.sum(axis=0)
    labelled = sample.labelled + sample.unlabelled * proportions
    unlabelled = sample.unlabelled * ~has_votes
    return sample._replace(labelled=labelled.reshape(1, g, n), unlabelled=unlabelled)


def _fit_votes_alone(
    sample: Sample, votes: csr_array, weights: Array, raters: Raters
) -> tuple[Array, Raters]:
    """Improve the class weights (g, n) and the raters by EM steps that ignore the features.

    This finds the reliable raters before the distribution of the features can pull the classes
    away from the votes. A row with neither a label nor a vote keeps its weights of zero.
    """
    has_label_or_votes = (weights > 0).any(axis=0)
    for _ in range(_RATER_STEPS):
        class_sizes = weights.sum(axis=1, keepdims=True)
        log_pi = np.log(class_sizes + _PSEUDO_ROWS)  # up to a constant
        scores = log_pi + raters.evidence(votes) + offsets_for_raters(sample, votes, raters, log_pi)
        weights = class_weights(sample, scores) * has_label_or_votes
        raters = fit_raters(votes, weights)
    return weights, raters
