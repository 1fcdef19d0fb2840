"""The one optimiser: runs of damped Newton steps, advanced side by side.

Each run is a generator that yields the next point it wants and is sent the objective there.
`maximise` gathers the points of many runs into one batched evaluation.
"""

from collections import defaultdict
from collections.abc import Generator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._fitting.curvature import DenseCurvature, ImplicitCurvature
from gmmsslm._fitting.objective import Evaluation, Objective

# Relative to the whole data's variance. Thinner classes leave the Hessian no correct digits.
LEAST_VARIANCE = 1e-8
# A run that gives up at a class this thin was on its way to a pole.
_NEAR_COLLAPSE = 1e-6
_LEAST_DAMPING, _MOST_DAMPING = 1e-3, 1e12
_ROUNDING = 1e-13
# In tolerances. With no more than this left to gain, a step needs no damping.
_NEAR = 30
_ROUGH = 1e-4  # a run to this tolerance is only a start or a trial, and needs no proof
# In log-likelihood per row. A run that steps this close to a known maximum would only end there.
_ARRIVED = 2e-5


class Status(IntEnum):
    """How a run ended. From ``COLLAPSED`` on there is no usable estimate."""

    CONVERGED = 0
    SEPARATED = 1
    ITERATION_LIMIT = 2
    STALLED = 3
    COLLAPSED = 4


class RunResult(NamedTuple):
    point: Array
    value: float
    status: Status
    iterations: int


class Maximum(NamedTuple):
    """One that a run has proved, with the curvature there."""

    run: RunResult
    curvature: DenseCurvature | ImplicitCurvature


Steps = Generator[Array, Evaluation | None, RunResult]


def _newton_steps(
    start: Array, n: float, separated: float, maxima: list[Maximum], rel_tol: float, iter_max: int
) -> Steps:
    """``maxima`` holds those that other runs on this sample have reached."""
    here = yield start
    if here is None:
        return RunResult(start, -np.inf, Status.COLLAPSED, 0)
    # An undamped first step nearly always overshoots.
    tolerance, damping, iteration = rel_tol * n, 0.5, 0
    near = _NEAR * tolerance
    while (status := _obstacle(here, separated, iteration >= iter_max)) is None:
        while (step := here.curvature.solve(here.gradient, damping)) is None:
            damping = max(3 * damping, 0.03)
            if damping > _MOST_DAMPING:
                return _given_up(here, Status.STALLED, iteration)
        gain = float(step.dot(here.gradient)) / 2
        if (
            iteration == 0
            and gain < near
            and (bold := here.curvature.solve(here.gradient, 0)) is not None
        ):
            step, gain, damping = bold, float(bold.dot(here.gradient)) / 2, 0.0
        iteration += 1
        is_flat = gain < tolerance and damping == 0
        if is_flat and (rel_tol >= _ROUGH or _is_maximum(here, gain, maxima, tolerance)):
            run = RunResult(here.point + step, here.value + gain, Status.CONVERGED, iteration)
            maxima.append(Maximum(run, here.curvature))
            return run
        for known, curvature in maxima:
            is_close = 0 <= known.value - here.value < 20 * _ARRIVED * n
            if is_close and curvature.distance(here.point + step - known.point) < _ARRIVED * n:
                return known
        if not gain < np.inf or (gain < tolerance * 1e-6 and damping <= 0.03):
            return _given_up(here, Status.STALLED, iteration)
        length, trial = 1.0, None
        while length > 1e-3 and (trial := (yield here.point + step)) is None:
            length, step = length / 2, step / 2
        rise = -np.inf if trial is None else trial.value - here.value
        rise += _ROUNDING * (abs(here.value) + n)
        if trial is not None and rise > 0:
            here = trial
            if rise > 0.6 * length * gain:
                damping = damping / 4 if damping > _LEAST_DAMPING and gain > max(near, 0.3) else 0.0
        else:
            damping = max(4 * damping, 0.1)
    return _given_up(here, status, iteration)


def _is_maximum(here: Evaluation, gain: float, maxima: list[Maximum], tolerance: float) -> bool:
    """Without a Hessian the proof is dear, so it is made once for each maximum."""
    is_known = any(abs(here.value + gain - known.value) < tolerance for known, _ in maxima)
    return is_known or here.curvature.is_maximum()


def _given_up(here: Evaluation, status: Status, iteration: int) -> RunResult:
    if status != Status.SEPARATED and here.least_variance < _NEAR_COLLAPSE:
        status = Status.COLLAPSED
    return RunResult(here.point, here.value, status, iteration)


def _obstacle(here: Evaluation, separated: float, is_late: bool) -> Status | None:
    if here.least_variance < LEAST_VARIANCE or not abs(here.value) < np.inf:
        return Status.COLLAPSED
    if here.label_value > separated:
        return Status.SEPARATED
    return Status.ITERATION_LIMIT if is_late else None


def maximise(
    objective: Objective, starts: Array, samples: Array, rel_tol: float, iter_max: int
) -> list[RunResult]:
    """A run from every start (B, size) on its own sample, stopped by the Newton decrement."""
    sizes, bounds = objective.n[samples].tolist(), objective.separation_bounds()[samples].tolist()
    maxima: dict[int, list[Maximum]] = defaultdict(list)
    steppers = [
        _newton_steps(start, n, bound, maxima[sample], rel_tol, iter_max)
        for start, n, bound, sample in zip(starts, sizes, bounds, samples.tolist(), strict=True)
    ]
    waiting, capacity = list(range(len(starts)))[::-1], objective.capacity
    s = objective.family.size
    pending_points: dict[int, Array] = {}
    runs: dict[int, RunResult] = {}

    def answer(index: int, evaluation: Evaluation | None) -> None:
        try:
            pending_points[index] = steppers[index].send(evaluation)
        except StopIteration as finished:
            runs[index] = finished.value
            del pending_points[index]

    # A wild trial point may overflow; its value is then not finite and the step is refused.
    with np.errstate(all="ignore"):
        while pending_points or waiting:
            while waiting and len(pending_points) < capacity:
                answer(waiting.pop(), None)
            active, points = list(pending_points), np.array(list(pending_points.values()))
            state = objective.family.unpack(points[:, :s], samples.take(active))
            if all(state.least_variance.tolist()):
                found = objective.evaluate(state, points[:, s:])
                for index, evaluation in zip(active, found, strict=True):
                    answer(index, evaluation)
            else:
                for improper in np.flatnonzero(state.least_variance == 0):
                    answer(active[improper], None)
    return [runs[index] for index in range(len(starts))]
