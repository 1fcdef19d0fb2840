"""Cox's (1958) measures of calibration: a logistic regression of the class on its log odds.

With x = logit τ, the model is logit P(y = 1) = a + b x. Well calibrated probabilities have the
intercept a = 0 and the slope b = 1, and a slope below 1 means that they are too extreme. The
calibration in the large is a when b is fixed at 1.

The estimate θ solves Σ_i w_i x_i (y_i − μ_i) = 0. To first order, other classes y change it by
I⁻¹ Σ_i w_i x_i (y_i − μ_i), where I is the information. That is a total, so the estimators of
totals give its imputations and its variance, which is the sandwich variance.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from gmmsslm._assessment.totals import Metric, Totals
from gmmsslm._core.arrays import Array
from gmmsslm._inference.softmax_posterior import SoftmaxRegression

CALIBRATION = ("calibration_slope", "calibration_intercept", "calibration_in_the_large")

# The prior standard deviation of a coefficient. It is so wide that only separated classes feel it,
# and these are recognised by a standard error above the second number.
_FLAT_PRIOR = 1e4
_MAX_STANDARD_ERROR = 100


def _coefficients(totals: Totals, k: int, offset: Array, terms: Array) -> list[Metric]:
    """Regress [y = k] on ``terms`` (d, n). No metric is returned if no finite estimate exists."""
    weights = totals.data.weights
    regression = SoftmaxRegression(
        offset=np.array([np.zeros_like(offset), offset]),
        design=np.stack([np.zeros_like(terms), terms], axis=1),
        counts=weights * np.array([1 - totals.indicators[k], totals.indicators[k]]),
        sd=np.full(len(terms), _FLAT_PRIOR),
    )
    coefficients, information = regression.mode()
    inverse = np.linalg.pinv(information, rcond=0, hermitian=True)
    if not (np.abs(inverse.diagonal()) < _MAX_STANDARD_ERROR**2).all():
        return []

    fitted = expit(offset + coefficients @ terms)  # μ
    columns = inverse @ terms  # I⁻¹ x, (d, n)
    metrics = []
    for value, column, observed in zip(
        coefficients, columns, totals.class_totals(k, *columns), strict=True
    ):
        change = observed - totals.total(column * fitted)
        metrics.append(replace(change, value=value, draws=value + change.draws - change.value))
    return metrics


def calibration_metrics(totals: Totals, k: int, log_odds: Array) -> dict[str, Metric]:
    """Return those of `CALIBRATION` that exist, for class k's log odds (n,).

    None exists if a probability is exactly 0 or 1.
    """
    log_odds = np.where(totals.data.weights > 0, log_odds, 0)
    if not np.isfinite(log_odds).all():
        return {}
    ones = np.ones_like(log_odds)
    slope_and_intercept = _coefficients(totals, k, 0 * ones, np.array([log_odds, ones]))
    in_the_large = _coefficients(totals, k, log_odds, ones[None])
    metrics = dict(zip(CALIBRATION, slope_and_intercept, strict=False))
    if in_the_large:
        metrics["calibration_in_the_large"] = in_the_large[0]
    return metrics
