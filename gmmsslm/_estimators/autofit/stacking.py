"""The candidates' weights, from what they made of held-out rows.

The labels alone cannot show that a class hides among the gaps. The record, which is each row's
label or its gap, can; but where a class is rare it takes "hard rows" for "that class". So there are
two sets of weights, and the record's count in proportion to the share of rows that only it can see.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.candidate_fits import CandidateFit
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import Logistic, logistic_regression
from gmmsslm._resampling.scoring import mean_and_error

# Penalties on the weights' sum of squares, in rows' worth of Brier score.
_LABEL_RIDGE, _RECORD_RIDGE = 20.0, 7.0
_LEAST_WEIGHT = 0.005  # below which a member is not worth fitting and keeping
_LEAST_ENTROPY = 1e-4


class Weighting(NamedTuple):
    weights: Array
    observed_data_scores: Array
    label_scores: Array
    gap_z: Array
    behind_z: Array
    tau: Array  # the average's own held-out posteriors (g, n)
    tau_left: Array  # the same, given the row's votes or that it was left unlabelled


def _simplex_weights(errors: Array, counts: Array, ridge: float) -> tuple[Array, Array]:
    """For errors (m, outcomes, n): the weights whose average has the least penalised Brier score,
    and each candidate's own mean score.
    """
    from scipy.optimize import nnls

    flat = (errors * np.sqrt(counts)).reshape(len(errors), -1)
    gram = flat @ flat.T
    # Minimising w'Gw with Σw = 1 is minimising w'Gw − 2Σw, and then rescaling.
    factor = np.linalg.cholesky(gram + ridge * np.eye(len(gram)))
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(gram))))[0]
    return weights / weights.sum(), np.diag(gram) / counts.sum()


def _kept_by_entropy(tau: Array, missing: Array, counts: Array) -> Array:
    """For a candidate without a mechanism: a logistic regression on its held-out log entropy."""
    t = np.log(np.maximum(-xlogy(tau, tau).sum(0), _LEAST_ENTROPY))
    design = np.array([np.ones_like(t), t - t.mean()])[:, None]
    xi = logistic_regression(design, (missing * counts)[None], counts[None])
    return expit(-Logistic.log_odds(design, xi))


def _z_score(differences: Array, study: Study) -> float:
    """The rows' mean difference in Brier score, in standard errors."""
    mean, error = mean_and_error(differences, study.counts * study.labels.asked, study.units)
    return float(mean / error) if error else 0.0


def stack(
    trials: list[CandidateFit], is_nonignorable: Array, targets: Array, study: Study
) -> Weighting:
    """``targets`` (g, n) is each row's label, or its votes' verdict, and zero for a gap."""
    missing, labelled, counts = study.labels.missing, ~study.labels.unlabelled, study.counts
    tau = np.array([trial.tau for trial in trials])  # (m, g, n)
    unscored = np.isnan(tau[:, :1])
    # Where a candidate has no say, the others speak for it, as they will in predicting.
    others = (np.nansum(tau, 0) + 1e-9) / ((~unscored).sum(0) + 1e-9 * tau.shape[1])
    tau = np.where(unscored, others, tau)

    is_judged = ~is_nonignorable if not is_nonignorable.all() else is_nonignorable
    by_labels, label_scores = np.zeros(len(tau)), np.full(len(tau), np.nan)
    errors = (tau[is_judged] - targets)[..., labelled]
    by_labels[is_judged], label_scores[is_judged] = _simplex_weights(
        errors, counts[labelled], _LABEL_RIDGE
    )

    share = counts @ missing / counts.sum()
    share = (
        1.0 if study.labels.hidden_class is not None else share
    )  # labels of one side show nothing
    counts = counts * study.labels.asked
    by_record, observed_data_scores, gap_z = by_labels, label_scores, np.full(len(tau), np.nan)
    behind_z = gap_z.copy()
    if share:
        errors = np.empty((len(tau), tau.shape[1] + 1, len(counts)))
        for own, own_tau, trial in zip(errors, tau, trials, strict=True):
            kept = trial.kept
            if kept is None or np.isnan(kept).any():
                usual = _kept_by_entropy(own_tau, missing, counts)
                kept = usual if kept is None else np.where(np.isnan(kept), usual, kept)
            own[:-1] = own_tau * kept - targets * ~missing
            own[-1] = -own[:-1].sum(0)  # the gap's, since chances and outcomes both sum to one
        of_constant = (missing - np.average(missing, weights=counts)) ** 2
        for i in np.flatnonzero([trial.kept is not None for trial in trials]):
            gap_z[i] = _z_score(of_constant - errors[i, -1] ** 2, study)
        by_record, observed_data_scores = _simplex_weights(errors, counts, _RECORD_RIDGE)
        losses = (errors**2).sum(1)
        behind_z[:] = [
            _z_score(own - losses[observed_data_scores.argmin()], study) for own in losses
        ]
    weights = (1 - share) * by_labels + share * by_record
    weights[weights < min(_LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    record = 1 if study.labels.evidence is None else posterior(study.labels.evidence)[1]
    left = np.zeros(tau.shape[1:])
    for weight, own_tau, trial in zip(weights, tau, trials, strict=True):
        joint = own_tau * (record if trial.kept is None else 1 - np.nan_to_num(trial.kept)) + 1e-300
        left += weight * joint / joint.sum(0)
    average = np.tensordot(weights, tau, 1)
    return Weighting(weights, observed_data_scores, label_scores, gap_z, behind_z, average, left)
