"""Maximise an objective by damped Newton steps, from many starting values at once.

At a point with gradient u, the step d solves

    (H + λD) d = u.

H is minus the Hessian, D is a positive definite matrix of the same scale, and λ ≥ 0 is the damping.
With λ = 0 this is Newton's method, and a larger λ gives a shorter, safer step. The damping is
raised after a step that fails, and lowered after one that gains about as much as predicted.

The predicted gain of a step is u'd / 2. A run has converged when H is positive definite and an
undamped step is predicted to gain less than the tolerance, which is ``rel_tol`` times the number of
rows. The rules for the damping, and their constants, are this package's own.

A *run* is the sequence of steps from one starting value. A small fit spends its time on the
overhead of NumPy calls, so many runs share each call. Each run is a generator, which yields the
point that it needs next and is sent the objective there. `maximise` evaluates the points together.
"""

from collections import defaultdict
from collections.abc import Generator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._fitting.curvature import Curvature
from gmmsslm._fitting.objective import Evaluation, Objective

# A class has collapsed if its variance in some direction is below this fraction of the variance of
# all rows. Below it, rounding leaves the Hessian no correct digits.
LEAST_VARIANCE = 1e-8
# A run that stops unconverged with a variance below this was heading for a pole of the likelihood.
_NEARLY_COLLAPSED_VARIANCE = 1e-6

# The damping λ at the start. An undamped first step nearly always overshoots.
_FIRST_DAMPING = 0.5
# While H + λD is not positive definite, λ is multiplied by this factor and raised to this floor.
_INDEFINITE_FACTOR = 3
_INDEFINITE_FLOOR = 0.03
# If the matrix is still not positive definite at this λ, the run has stalled.
_MOST_DAMPING = 1e12
# λ is multiplied by this factor after a rejected step, and divided by it after a good step.
_DAMPING_FACTOR = 4
# After a rejected step, λ is at least this.
_REJECTED_FLOOR = 0.1
# After a good step, a λ that is no larger than this becomes zero.
_LEAST_DAMPING = 1e-3

# A step is good if it achieves more than this fraction of its predicted gain.
_GOOD_FRACTION = 0.6
# A run is near its maximum, and needs no damping, if the predicted gain is below this many
# tolerances.
_NEAR_TOLERANCES = 30
# A good step also ends the damping if its predicted gain in log-likelihood was at most this.
_SMALL_GAIN = 0.3
# A run that has not converged has stalled if a lightly damped step is predicted to gain less than
# this fraction of the tolerance.
_STALLED_FRACTION = 1e-6
# A step to an improper point is halved, but only while it is longer than this fraction of itself.
_SHORTEST_STEP = 1e-3
# The relative rounding error of the objective. A smaller decrease does not reject a step.
_ROUNDING = 1e-13

# A run with this `rel_tol` or more is only a starting value or a trial, so its end is not checked
# to be a maximum.
_ROUGH_REL_TOL = 1e-4
# A run that steps this close to a known maximum, in log-likelihood per row, would only end there.
_ARRIVAL_DISTANCE = 2e-5
# That distance is computed only if the run's value is within this many such distances of the
# maximum's value.
_ARRIVAL_SCREEN = 20


class Status(IntEnum):
    """How a run ended. The codes go from best to worst, and callers compare them."""

    CONVERGED = 0
    SEPARATED = 1  # The mechanism separates the labelled rows from the others, so ξ diverges.
    ITERATION_LIMIT = 2
    STALLED = 3  # No step makes progress, as at a saddle point or on a flat ridge.
    COLLAPSED = 4  # A variance went to zero. This is the only ending with no usable estimate.


class RunResult(NamedTuple):
    """The last point of a run, the objective's value there, and how the run ended."""

    point: Array  # θ, then ξ
    value: float
    status: Status
    iterations: int


class Maximum(NamedTuple):
    """A run that has converged, and the curvature at its end."""

    run: RunResult
    curvature: Curvature


# A run yields points. It is sent the objective at each, or None if the point is improper, which
# means that its parameters describe no distribution.
Run = Generator[Array, Evaluation | None, RunResult]


def maximise(
    objective: Objective, starts: Array, samples: Array, rel_tol: float, iter_max: int
) -> list[RunResult]:
    """Run from each of B starting values, and return the results in the same order.

    ``starts`` is (B, size), and ``samples`` (B,) gives the index of the sample that each run fits.
    At most ``objective.capacity`` runs advance together. When one ends, a waiting run begins.
    """
    runs = _make_runs(objective, starts, samples, rel_tol, iter_max)
    theta_size = objective.family.size
    waiting = list(reversed(range(len(runs))))  # reversed, so that `pop` takes the first
    requested_points: dict[int, Array] = {}
    results: dict[int, RunResult] = {}

    def advance(index: int, evaluation: Evaluation | None) -> None:
        """Send a run its evaluation, and store its next point or its result."""
        try:
            requested_points[index] = runs[index].send(evaluation)
        except StopIteration as finished:
            results[index] = finished.value
            del requested_points[index]

    # A distant trial point may overflow. Its value is then not finite, and the step is rejected.
    with np.errstate(all="ignore"):
        while requested_points or waiting:
            while waiting and len(requested_points) < objective.capacity:
                advance(waiting.pop(), None)  # A generator is started by sending it None.

            active = list(requested_points)
            points = np.array(list(requested_points.values()))  # (active runs, size)
            state = objective.family.unpack(points[:, :theta_size], samples.take(active))
            all_proper = all(state.min_variance.tolist())
            if all_proper:
                evaluations = objective.evaluate(state, points[:, theta_size:])
                for index, evaluation in zip(active, evaluations, strict=True):
                    advance(index, evaluation)
            else:
                # The other runs keep their points until the whole batch can be evaluated.
                for position in np.flatnonzero(state.min_variance == 0):
                    advance(active[position], None)
    return [results[index] for index in range(len(runs))]


def _make_runs(
    objective: Objective, starts: Array, samples: Array, rel_tol: float, iter_max: int
) -> list[Run]:
    """Create a run for each starting value. Runs on one sample share a list of its maxima."""
    row_counts = objective.n.tolist()
    separation_bounds = objective.separation_bounds().tolist()
    maxima: dict[int, list[Maximum]] = defaultdict(list)
    runs = []
    for start, sample in zip(starts, samples.tolist(), strict=True):
        run = _newton_run(
            start,
            n=row_counts[sample],
            separation_bound=separation_bounds[sample],
            maxima=maxima[sample],
            rel_tol=rel_tol,
            iter_max=iter_max,
        )
        runs.append(run)
    return runs


def _newton_run(
    start: Array,
    *,
    n: float,
    separation_bound: float,
    maxima: list[Maximum],
    rel_tol: float,
    iter_max: int,
) -> Run:
    """Take damped Newton steps from one starting value, on a sample of n rows.

    ``maxima`` holds the maxima that other runs on this sample have reached. If this run converges,
    it adds its own.
    """
    current = yield start
    if current is None:
        return RunResult(start, -np.inf, Status.COLLAPSED, 0)

    tolerance = rel_tol * n
    near_gain = _NEAR_TOLERANCES * tolerance
    damping = _FIRST_DAMPING
    iteration = 0
    while True:
        status = _reason_to_stop(current, separation_bound, iteration >= iter_max)
        if status is not None:
            return _unconverged(current, status, iteration)

        # Choose a step.
        step, damping = _damped_step(current, damping)
        if step is None:
            return _unconverged(current, Status.STALLED, iteration)
        gain = _predicted_gain(current, step)
        if iteration == 0 and gain < near_gain:
            # The starting value is nearly a maximum, and an undamped step may end the run at once.
            undamped_step = current.curvature.solve(current.gradient, 0)
            if undamped_step is not None:
                step = undamped_step
                gain = _predicted_gain(current, step)
                damping = 0.0
        iteration += 1

        # End the run if there is no need to try the step.
        is_stationary = gain < tolerance and damping == 0
        is_rough = rel_tol >= _ROUGH_REL_TOL
        if is_stationary and (is_rough or _is_maximum(current, gain, maxima, tolerance)):
            last_point = current.point + step
            result = RunResult(last_point, current.value + gain, Status.CONVERGED, iteration)
            maxima.append(Maximum(result, current.curvature))
            return result
        known_result = _known_maximum_reached(current, step, maxima, n)
        if known_result is not None:
            return known_result
        if _has_stalled(gain, damping, tolerance):
            return _unconverged(current, Status.STALLED, iteration)

        # Try the step, and adjust the damping to its success.
        trial, length = yield from _first_proper_trial(current.point, step)
        increase = _observed_increase(current, trial, n)
        if trial is not None and increase > 0:
            current = trial
            if increase > _GOOD_FRACTION * length * gain:
                damping = _lowered_damping(damping, gain, near_gain)
        else:
            damping = max(_DAMPING_FACTOR * damping, _REJECTED_FLOOR)


def _damped_step(current: Evaluation, damping: float) -> tuple[Array | None, float]:
    """Solve (H + λD) d = u, raising λ until the matrix is positive definite.

    Return the step d and the λ that gave it. The step is None if λ has grown past its limit.
    """
    while True:
        step = current.curvature.solve(current.gradient, damping)
        if step is not None:
            return step, damping
        damping = max(_INDEFINITE_FACTOR * damping, _INDEFINITE_FLOOR)
        if damping > _MOST_DAMPING:
            return None, damping


def _predicted_gain(current: Evaluation, step: Array) -> float:
    """Return u'd / 2, the increase that the damped quadratic approximation predicts."""
    return float(step.dot(current.gradient)) / 2


def _first_proper_trial(
    point: Array, step: Array
) -> Generator[Array, Evaluation | None, tuple[Evaluation | None, float]]:
    """Halve a step until it leads to a proper point.

    Return the objective there, or None if there is no such point, and the fraction of the step
    that is left.
    """
    length = 1.0
    while length > _SHORTEST_STEP:
        trial = yield point + step
        if trial is not None:
            return trial, length
        length = length / 2
        step = step / 2
    return None, length


def _observed_increase(current: Evaluation, trial: Evaluation | None, n: float) -> float:
    """Return the increase of the objective at a trial point, plus an allowance for rounding."""
    if trial is None:
        return -np.inf
    allowance = _ROUNDING * (abs(current.value) + n)
    return trial.value - current.value + allowance


def _lowered_damping(damping: float, gain: float, near_gain: float) -> float:
    """Return the damping after a good step. It drops to zero if it or the gain is small."""
    is_far_from_maximum = gain > max(near_gain, _SMALL_GAIN)
    if damping > _LEAST_DAMPING and is_far_from_maximum:
        return damping / _DAMPING_FACTOR
    return 0.0


def _reason_to_stop(
    current: Evaluation, separation_bound: float, is_at_limit: bool
) -> Status | None:
    """Return the reason why no step may be taken from this point, or None if there is none."""
    is_finite = abs(current.value) < np.inf
    if current.min_variance < LEAST_VARIANCE or not is_finite:
        return Status.COLLAPSED
    if current.label_value > separation_bound:
        return Status.SEPARATED
    if is_at_limit:
        return Status.ITERATION_LIMIT
    return None


def _is_maximum(current: Evaluation, gain: float, maxima: list[Maximum], tolerance: float) -> bool:
    """Check that a stationary point is a maximum, and not a saddle point.

    The check is slow when the Hessian is not formed. It is therefore skipped if another run has
    converged to the same value.
    """
    for maximum in maxima:
        if abs(current.value + gain - maximum.run.value) < tolerance:
            return True
    return current.curvature.is_maximum()


def _known_maximum_reached(
    current: Evaluation, step: Array, maxima: list[Maximum], n: float
) -> RunResult | None:
    """Return the result of an earlier run if this step lands next to its maximum, or else None."""
    for result, curvature in maxima:
        shortfall = result.value - current.value
        if 0 <= shortfall < _ARRIVAL_SCREEN * _ARRIVAL_DISTANCE * n:
            offset = current.point + step - result.point
            if curvature.distance(offset) < _ARRIVAL_DISTANCE * n:
                return result
    return None


def _has_stalled(gain: float, damping: float, tolerance: float) -> bool:
    """Tell whether the predicted gain is infinite or NaN, or negligible despite light damping."""
    if not gain < np.inf:
        return True
    return gain < tolerance * _STALLED_FRACTION and damping <= _INDEFINITE_FLOOR


def _unconverged(current: Evaluation, status: Status, iteration: int) -> RunResult:
    """End a run at this point. Unless it is separated, a tiny variance makes it a collapse."""
    if status != Status.SEPARATED and current.min_variance < _NEARLY_COLLAPSED_VARIANCE:
        status = Status.COLLAPSED
    return RunResult(current.point, current.value, status, iteration)
