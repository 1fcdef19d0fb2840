"""The error on all rows, from the labelled rows' losses and a judge's guesses at the others'."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logit

from gmmsslm._assessment.roc import wilson
from gmmsslm._core.arrays import Array

# Without an audit, the judge's odds of an error on unlabelled rows may be off by this factor.
DOUBT = 2.5
_MOST_GAIN = 2.0  # how many times its size an audit may count for, thanks to the judge


class Estimate(NamedTuple):
    error: float
    low: float
    high: float


def _exact_interval(share: float, size: float) -> Array:
    """Clopper and Pearson's 95% interval, for a size that need not be whole."""
    wrong, right = share * size, (1 - share) * size
    low = betaincinv(wrong, right + 1, 0.025) if wrong > 0 else 0.0
    return np.array([low, betaincinv(wrong + 1, right, 0.975) if right > 0 else 1.0])


def _sampling_reach(losses: Array, units: Array) -> Array:
    """How far down and up a mean of losses, each the chance of a 1, varies between samples."""
    mean, n = float(np.clip(losses.mean(), 0, 1)), len(losses)
    variance = standard_error(losses, units) ** 2 + (losses * (1 - losses)).clip(0).sum() / n**2
    size = min(mean * (1 - mean) / variance, n) if variance > 0 else n
    return np.abs(np.array(wilson(mean, size)) - mean)


def judged_error(losses: Array, unlabelled: Array, units: Array) -> Estimate:
    """``losses`` are the judge's chances of an error where ``unlabelled``, and known elsewhere."""
    error, share = float(losses.mean()), unlabelled.mean()
    judged = float(np.clip(losses[unlabelled].mean(), 1e-3, 1 - 1e-3)) if share else 0.5
    doubt = share * np.abs(expit(logit(judged) + np.log(DOUBT) * np.array([-1, 1])) - judged)
    down, up = np.hypot(doubt, _sampling_reach(losses, units))
    return Estimate(error, max(error - down, 0.0), min(error + up, 1.0))


def audited_error(
    losses: Array, unlabelled: Array, units: Array, audited: Array, found: Array
) -> Estimate:
    """Correct the judge by the ``found`` losses of the rows ``audited``, a random sample.

    This is prediction-powered inference, with the judge's weight tuned to the audit. The interval
    is an exact binomial one on the audit's effective size, so it holds where errors are rare.
    """
    guesses, size, share = losses[audited], len(found), unlabelled.mean()
    spread = guesses.var()
    trust = (
        np.clip(((found - found.mean()) * guesses).mean() / spread, 0, 1) if spread > 1e-12 else 0
    )
    rate = float(np.clip(found.mean() + trust * (losses[unlabelled].mean() - guesses.mean()), 0, 1))
    left = (found - trust * guesses).var() * (size + 1) / max(size - 2, 1)
    gain = np.clip(rate * (1 - rate) / left, 1, _MOST_GAIN) if left > 0 else 1
    unseen = 1 - size / unlabelled.sum()  # the correction for a finite population
    audit_reach = share * np.sqrt(unseen) * np.abs(_exact_interval(rate, gain * size) - rate)
    corrected = np.where(unlabelled, rate + trust * (losses - losses[unlabelled].mean()), losses)
    error = float(corrected.mean())
    down, up = np.hypot(audit_reach, _sampling_reach(corrected, units))
    return Estimate(error, max(error - down, 0.0), min(error + up, 1.0))


def standard_error(values: Array, units: Array) -> float:
    """Of the mean of values that are independent only between units."""
    count = len(np.unique(units))
    if count < 2:
        return np.nan
    totals = np.bincount(units, values - values.mean())
    return float(np.sqrt(count / (count - 1) * (totals @ totals)) / len(values))
