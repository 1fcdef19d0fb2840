"""Newton's method for logistic regressions, and the binomial regression itself.

A logistic regression has a concave log-likelihood, so it needs none of the precautions that
``_fitting/newton.py`` takes for mixtures. With the score U and the information I, a step is

    β ← β + I⁻¹U.

For the logit link this is also Fisher scoring, or iteratively reweighted least squares, as in
R's ``glm``. The multinomial regression is in ``_inference/softmax_posterior.py``.
"""

from typing import NamedTuple, Protocol

import numpy as np

from gmmsslm._core.arrays import Array, transposed

# Singular values of the information below this fraction of the largest are taken to be zero.
_RANK_TOLERANCE = 1e-12
# `BinomialRegression.fit` stops once a step is shorter than 1e-12 standard errors.
_FULL_PRECISION = 1e-24
# It stops after this many steps in any case, as it must if the estimate is infinite.
_MAX_STEPS = 25


class ConcaveModel(Protocol):
    """A log-likelihood or log posterior density that is concave in d coefficients β."""

    def derivatives(self, beta: Array) -> tuple[Array, Array]:
        """Return the score (..., d) and the information (..., d, d) at β (..., d)."""

    def shorten(self, beta: Array, step: Array) -> Array:
        """Return the Newton step from β, shortened if it may overshoot the maximum."""


class NewtonResult(NamedTuple):
    """The coefficients at which Newton's method stopped."""

    beta: Array  # (..., d)
    # The information (..., d, d). It is that at β if the method converged, and otherwise that
    # before the last step.
    information: Array


def newton_maximise(
    model: ConcaveModel,
    start: Array,
    *,
    max_steps: int,
    tolerance: float | None = None,
    full_steps: bool = False,
    full_rank: bool = True,
) -> NewtonResult:
    """Maximise a concave function by Newton's method, for one problem or for a batch of them.

    Parameters
    ----------
    model : ConcaveModel
        The function to maximise.
    start : ndarray of shape (..., d)
        The starting coefficients. Any leading axes hold independent problems.
    max_steps : int
        The largest number of steps, at least 1. Reaching it is not an error.
    tolerance : float, optional
        The method stops when U'I⁻¹U, summed over the problems, is below this value. That is the
        squared length of the next step in standard errors. By default all steps are taken.
    full_steps : bool, default False
        Whether to take every step at its full length, which is cheaper but may overshoot.
    full_rank : bool, default True
        Whether the information is known to be invertible. If not, its pseudo-inverse is used, so
        that combinations of coefficients that are not identified keep their starting values.
    """
    beta = start
    for _ in range(max_steps):
        score, information = model.derivatives(beta)
        if full_rank:
            inverse = np.linalg.inv(information)
        else:
            inverse = np.linalg.pinv(information, _RANK_TOLERANCE)
        step = (score[..., None, :] @ inverse)[..., 0, :]

        if tolerance is not None and np.vdot(score, step) < tolerance:
            break
        if not full_steps:
            step = model.shorten(beta, step)
        beta = beta + step
    return NewtonResult(beta, information)


class BinomialRegression:
    """The logistic regression of m events in c trials for each row x, with logit q = β'x.

    Its score and information are

        U = Σ (m − cq) x,      I = Σ cq(1 − q) xx'.

    ``design`` is (..., d, n), and ``events`` and ``trials`` are (..., n). Any leading axes hold
    independent regressions. The counts need not be whole numbers, so they can carry weights.

    ``ridge`` is added to the diagonal of I. It keeps I invertible, and it changes the steps but
    not the maximum.
    """

    def __init__(self, design: Array, events: Array, trials: Array, ridge: float = 0.0) -> None:
        """Store the data in the forms that every Newton step needs."""
        self._design = design  # (..., d, n)
        self._design_transposed = transposed(design)  # (..., n, d)
        self._events = events[..., None, :]  # (..., 1, n)
        self._half_trials = trials[..., None, :] / 2  # (..., 1, n)
        self._ridge = ridge * np.eye(design.shape[-2])

    def _moments(self, beta: Array) -> tuple[Array, Array]:
        """Return each row's mean cq and twice its variance, 2cq(1 − q), both (..., 1, n)."""
        # tanh(η / 2) equals 2q − 1, and is faster to compute than the logistic function.
        centred = np.tanh(beta[..., None, :] @ self._design / 2)
        mean = self._half_trials * (1 + centred)
        return mean, mean * (1 - centred)

    def derivatives(self, beta: Array) -> tuple[Array, Array]:
        """Return the score (..., d) and the information (..., d, d) at β (..., d)."""
        mean, twice_variance = self._moments(beta)
        score = (self._events - mean) @ self._design_transposed
        information = (self._design * twice_variance) @ self._design_transposed / 2
        return score[..., 0, :], information + self._ridge

    def shorten(self, beta: Array, step: Array) -> Array:
        """Shorten a step so that it changes the log odds by at most 1 on average.

        The average weights each row by its variance.
        """
        _, weights = self._moments(beta)
        changes = np.abs(step[..., None, :] @ self._design)  # (..., 1, n)
        mean_change = (weights * changes).sum(axis=-1) / weights.sum(axis=-1)  # (..., 1)
        return step / np.maximum(mean_change, 1)

    def fit(self, start: Array) -> NewtonResult:
        """Find the maximum likelihood estimate to full precision, from a start (..., d).

        The design may be rank deficient. β is then one of many solutions, all of which give the
        same fitted probabilities.
        """
        return newton_maximise(
            self, start, max_steps=_MAX_STEPS, tolerance=_FULL_PRECISION, full_rank=False
        )
