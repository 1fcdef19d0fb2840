"""Fitting classes and raters together, by turns: each is easy once the other is held fixed."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.likelihoods import log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._labels.raters import Raters, fit_raters, per_row_sums

_RATER_STEPS = 8  # between two fits of the classes, which cost far more
_FREE_STRENGTH_ROUNDS = 5
_SETTLED = 1e-5  # the largest change in a row's class probability


def class_weights(sample: Sample, scores: Array) -> Array:
    """Each row's expected count in each class (g, n), for scores that include the evidence."""
    return sample.labelled[0] + sample.unlabelled[0] * posterior(scores)[1]


def own_evidence(sample: Sample, votes: Any, raters: Raters, scores: Array) -> Array:
    """What the votes say of the rows that the raters were fitted to, each row's own left out."""
    return raters.held_out_evidence(votes, class_weights(sample, scores + raters.evidence(votes)))


def _first_guess(sample: Sample, votes: Any) -> Sample:
    """Rows with votes, labelled softly by their shares of them."""
    g, n = sample.labelled.shape[1:]
    tallies = per_row_sums(votes, np.tile(np.eye(g), (votes.shape[1] // g, 1, 1))).T
    voted = tallies.sum(0) > 0
    shares = voted * (tallies + 0.01) / (tallies + 0.01).sum(0)
    labelled = sample.labelled + sample.unlabelled * shares
    return sample._replace(
        labelled=labelled.reshape(1, g, n), unlabelled=sample.unlabelled * ~voted
    )


def estimate_with_votes(
    sample: Sample, votes: Any, spec: Spec, control: Control, start: Rule | None = None
) -> tuple[Estimates, Raters]:
    """One sample. ``iter_max`` limits the rounds; ``iterations`` counts them."""
    guess = _first_guess(sample, votes)
    raters, weights = fit_raters(votes, guess.labelled[0]), guess.labelled[0]
    found, rule = None, start
    if start is None:
        # The votes alone sort out the raters, before the features' shape can pull the classes.
        for _ in range(_RATER_STEPS):
            log_pi = np.log(weights.sum(1, keepdims=True) + 0.5)
            weights = class_weights(sample, log_pi + raters.evidence(votes)) * (
                guess.labelled[0] > 0
            ).any(0)
            raters = fit_raters(votes, weights)
        rule = estimate(guess._replace(labelled=weights[None]), spec, control).rule
    for done in range(1, max(control.iter_max, 1) + 1):
        assert rule is not None
        scores, before = rule.scores(sample.rows)[:, 0], weights
        for _ in range(_RATER_STEPS):
            weights = class_weights(sample, scores + raters.evidence(votes))
            raters = fit_raters(votes, weights, raters.strength)
        if done <= _FREE_STRENGTH_ROUNDS:
            raters = fit_raters(votes, weights)
        found = estimate(
            sample._replace(evidence=raters.evidence(votes)[None]),
            spec,
            control,
            rule,
            with_loglik=False,
        )
        allowed = max(_SETTLED, 10 * control.rel_tol) * sample.counts
        rule, settled = found.rule, (np.abs(weights - before) <= allowed).all()
        if (settled and done > 1) or found.status[0] != Status.CONVERGED:
            break
    else:
        found = found._replace(status=np.array([Status.ITERATION_LIMIT]))  # type: ignore[union-attr]
    assert found is not None
    with_votes = sample._replace(evidence=raters.evidence(votes)[None])
    loglik = log_likelihoods(found.rule, spec, None, with_votes).total
    return found._replace(loglik=loglik, iterations=np.array([done])), raters
