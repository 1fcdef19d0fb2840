"""A test of whether verified classes belong to the rows that they were given for.

Classes that are paired with the wrong rows agree with the labels and the predictions only by
chance. So do valid ones, if the classifier is weak. The warning therefore needs all of these:

1. The predictions are strong enough that a valid sample is expected to agree with them.
2. Neither the labels nor the predictions agree with the verified classes better than by chance.
3. The predictions agree with them significantly less than they would in a valid sample.

The first and the third are judged on the labelled rows alone. On the unlabelled rows of real data,
even a good classifier can be confident and no better than chance.

Agreement is T = Σ_i s_i(c_i), where c_i is row i's verified class, and s_i(k) is its probability of
class k less the mean over the verified rows. If each c_i is drawn from probabilities π_i, then T is
approximately normal, with mean Σ_i E s_i(c_i) and variance Σ_i Var s_i(c_i). By chance, every π_i
is q, the class proportions of the verified rows. In a valid sample, π_i is at least as informative
as λ τ_i + (1 − λ) q, where τ_i is the row's prediction. λ is 0.8 times the calibration slope of τ
on the labels, which allows for overconfidence.

The test is this package's own. ``benchmarks/mispaired_audits.py`` measures how often it warns.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import Fitted, training_scores
from gmmsslm._warnings import is_collecting, warn

# Each test is one-sided at the level 0.005.
_CRITICAL_VALUE = ndtri(0.995)
# The z score against chance that a valid sample must be expected to have.
_LEAST_EXPECTED_Z = ndtri(0.95)
# Chosen on the sets of the benchmark, as a balance of false warnings against missed ones.
_TRUST = 0.8
_FEWEST_ROWS = 10
_SCALING_STEPS = 50
_TINY = 1e-12  # avoids dividing by zero


def warn_if_mispaired(verified: Array, study: Study, tau: Array, name: str) -> None:
    """Warn if the verified classes seem to belong to other rows.

    ``verified`` holds their codes (n,), with −1 for the other rows. ``tau`` holds the predicted
    class probabilities (g, n), and ``name`` is the argument that gave the classes.
    """
    labels = study.labels.as_given().leading
    is_verified = (verified >= 0) & (verified < study.g) & np.isfinite(tau).all(axis=0)
    is_used = is_verified & (labels >= 0)
    present = np.unique(verified[is_used])
    if is_used.sum() < _FEWEST_ROWS or len(present) < 2:
        return
    observed = 1.0 * (verified[is_used] == present[:, None])  # (classes present, m)
    proportions = observed.mean(axis=1, keepdims=True)

    trust = _TRUST * _calibration_slope(labels, tau)
    expected = trust * tau[present][:, is_used] + (1 - trust) * proportions
    expected = _with_class_proportions(expected, proportions)
    if _z_against_chance(expected, observed=expected) < _LEAST_EXPECTED_Z:
        return

    z_of_labels = _z_against_chance(1.0 * (labels[is_used] == present[:, None]), observed)
    all_observed = 1.0 * (verified[is_verified] == np.arange(study.g)[:, None])
    z_of_predictions = _z_against_chance(tau[:, is_verified], all_observed)
    if max(z_of_labels, z_of_predictions) > _CRITICAL_VALUE:
        return

    groups = study.design.groups
    units = np.arange(is_used.sum()) if groups is None else pd.factorize(groups[is_used])[0]
    if _z_score(expected - proportions, observed, expected, units) < -_CRITICAL_VALUE:
        warn(
            f"{name} agrees with the labels and the predictions no better than by chance, and far "
            f"less than the predictions agree with the labels. Check that {name} has the index of "
            "the rows that were verified, that the table is in the order in which they were "
            "chosen, and that the classes are coded alike. If all that is so, the labels say "
            "little about these classes, and the result stands."
        )


def warn_if_late_is_mispaired(study: Study, tau: Array) -> None:
    """Apply `warn_if_mispaired` to a study's late classes, except in a resample."""
    if not is_collecting():
        late = np.where(study.labels.sampled, study.labels.codes, -1)
        warn_if_mispaired(late, study, tau, "late")


def check_late_classes(fit: Fitted) -> None:
    """Test a fit's late classes against its own predictions, which favour them."""
    if fit.study is not None and fit.study.labels.verified.any():
        _, tau, _ = posterior(training_scores(fit))
        warn_if_late_is_mispaired(fit.study, tau)


def _calibration_slope(labels: Array, tau: Array) -> float:
    """Regress the labels' indicators on τ, and limit the slope to the range from 0 to 1.

    It is near 0 for a classifier that is confident without being accurate.
    """
    is_used = (labels >= 0) & np.isfinite(tau).all(axis=0)
    indicators = labels[is_used] == np.arange(len(tau))[:, None]
    centred = tau[:, is_used] - tau[:, is_used].mean(axis=1, keepdims=True)
    slope = (centred * indicators).sum() / max((centred**2).sum(), _TINY)
    return float(np.clip(slope, 0, 1))


def _with_class_proportions(probabilities: Array, proportions: Array) -> Array:
    """Rescale probabilities (g, m) to have these means (g, 1), by iterative proportional fitting.

    A classifier that is only wrong about the class proportions then draws no warning.
    """
    for _ in range(_SCALING_STEPS):
        probabilities = probabilities * proportions / probabilities.mean(axis=1, keepdims=True)
        probabilities = probabilities / probabilities.sum(axis=0)
    return probabilities


def _z_against_chance(predicted: Array, observed: Array) -> float:
    """Return the z score of the agreement of predictions with class indicators, both (g, m)."""
    m = observed.shape[1]
    scores = predicted - predicted.mean(axis=1, keepdims=True)
    return _z_score(scores, observed, observed.mean(axis=1, keepdims=True), np.arange(m))


def _z_score(scores: Array, observed: Array, probabilities: Array, units: Array) -> float:
    """Standardise T, if the classes are drawn from these probabilities.

    The rows of a unit are taken to be perfectly correlated, which gives the largest variance.
    """
    means = (probabilities * scores).sum(axis=0)  # (m,)
    variances = (probabilities * (scores - means) ** 2).sum(axis=0)
    unit_sds = np.bincount(units, np.sqrt(variances))
    agreement = (observed * scores).sum()
    return float((agreement - means.sum()) / np.sqrt(max((unit_sds**2).sum(), _TINY)))
