"""Profile-likelihood intervals for an entry of ξ: all else is refitted at each of its values."""

import copy
from functools import cache
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.label_model import LabelModel
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.newton import Status, maximise
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.starts import even_start, labelled_start

_STIFFNESS = 1e6  # of the penalty that holds the entry, in units of its own information
_MOST_STEPS = 12
_FARTHEST = 1000.0  # on the free scale; an end beyond it is infinite


def _pinned(labels: LabelModel, entry: int, value: float, stiffness: float) -> LabelModel:
    """The same label model, with one entry of ξ held at a value."""

    def log_prior(xi: Array) -> tuple[Array, Array, Array]:
        zeros = np.zeros(len(xi)), np.zeros_like(xi), np.zeros_like(xi)
        penalty, slope, bend = labels.log_prior(xi) if labels.is_penalised else zeros
        pull = stiffness * (np.arange(labels.size) == entry)
        return (
            penalty - (pull * (xi - value) ** 2).sum(1) / 2,
            slope - pull * (xi - value),
            bend - pull,
        )

    held: Any = copy.copy(labels)
    held.log_prior, held.is_penalised = log_prior, True
    held.separation_bound = lambda n, *_: np.full(len(n), np.inf)
    return held


def profile_interval(information: Information, entry: int, error: float, drop: float) -> Array:
    """Where the objective has fallen by ``drop`` on each side, on ξ's free scale.

    ``error`` is the entry's standard error there, and only sets the steps.
    """
    from scipy.optimize import brentq

    family, labels, one = information.family, information.labels, np.zeros(1, dtype=int)
    assert labels is not None
    (top,) = information.objective.evaluate(information.state, information.xi)
    place, starts = family.size + entry, [top.point]
    if family.sample.unlabelled.any():  # another local maximum may be the higher one out there
        thetas = np.concatenate([labelled_start(family, one), even_start(family, one)])
        starts += list(information.objective.with_xi(thetas, one.repeat(2), None))
    starts.append(top.point)

    @cache
    def surplus(value: float) -> float:
        points = np.array(starts)
        points[:, place] = value
        objective = Objective(family, _pinned(labels, entry, value, _STIFFNESS / error**2))
        runs = maximise(objective, points, one.repeat(len(points)), 1e-8, 100)
        best = max(runs, key=lambda run: -np.inf if run.status == Status.COLLAPSED else run.value)
        if best.status == Status.COLLAPSED:
            return -drop
        starts[-1] = best.point
        return best.value - top.value + drop

    ends = np.array([-np.inf, np.inf])
    for side, sign in enumerate((-1, 1)):
        inside = centre = float(top.point[place])
        for step in range(_MOST_STEPS):
            outside = centre + sign * min(error * 2**step, _FARTHEST)
            if surplus(outside) < 0:
                ends[side] = (
                    brentq(surplus, inside, outside, xtol=1e-3 * error)
                    if surplus(inside) > 0
                    else inside
                )
                break
            inside = outside
    return ends
