"""The profile likelihood of an entry of ξ: all else is refitted at each of its values."""

import copy
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import Family
from gmmsslm._core.label_model import LabelModel
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.newton import Status, maximise
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.starts import even_start, labelled_start

_STIFFNESS = 1e8  # of the curvature that holds the entry, in units of its own information
_RISE = 0.8  # the wanted step in the root of the likelihood ratio
_MOST_STEPS = 40
_FARTHEST = 25.0  # times |estimate| + error; a profile that has not fallen by then is open


def held(family: Family, labels: LabelModel, entry: int, centre: float, error: float) -> Objective:
    """An objective under which Newton steps leave one entry of ξ where it starts.

    Any penalty on that entry stays as at ``centre``, or it would bound what the data do not.
    """
    is_held = np.arange(labels.size) == entry

    def log_prior(xi: Array) -> tuple[Array, Array, Array]:
        penalty, slope, bend = np.zeros(len(xi)), np.zeros_like(xi), np.zeros_like(xi)
        if labels.is_penalised:
            penalty, slope, bend = labels.log_prior(np.where(is_held, centre, xi))
        return penalty, slope, bend - is_held * _STIFFNESS / error**2

    stiff: Any = copy.copy(labels)
    stiff.log_prior, stiff.is_penalised = log_prior, True
    stiff.separation_bound = lambda n, *_: np.full(len(n), np.inf)
    return Objective(family, stiff)


def climb(objective: Objective, points: Array, samples: Array) -> tuple[Array, Array]:
    """Where a run from each point ends, and its value: −inf if it collapsed."""
    runs = maximise(objective, points, samples, 1e-6, 50)
    ends, values, status, _ = map(np.array, zip(*runs, strict=True))
    return ends, np.where(status == Status.COLLAPSED, -np.inf, values)


def trace_profile(information: Information, entry: int, error: float, reach: float) -> Array:
    """Values of the entry on its free scale, and the signed root of the likelihood ratio: (2, m).

    Each side is followed until the root passes ``reach``, and zero is one of the values. ``error``
    is the entry's standard error, or 0 if it has none, and only sets the steps.
    """
    family, labels, one = information.family, information.labels, np.zeros(1, dtype=int)
    assert labels is not None
    (top,) = information.objective.evaluate(information.state, information.xi)
    place = family.size + entry
    centre = top.point[place]
    first_step = min(error or np.inf, max(abs(centre), 1) / 2)
    objective = held(family, labels, entry, centre, first_step)
    # Another local maximum may be the higher one out there.
    thetas = np.concatenate([labelled_start(family, one), even_start(family, one)])
    rivals = information.objective.with_xi(thetas, one.repeat(2), None)
    heights = {centre: top.value}

    def refit(value: float, near: Array) -> tuple[Array, float, float]:
        points = np.vstack([near, rivals])
        points[:, place] = value
        ends, values = climb(objective, points, one.repeat(len(points)))
        height = max(values.max(), top.value - 2 * reach**2 - (value - centre) ** 2 / first_step**2)
        return ends[values.argmax()], height, np.sqrt(2 * max(top.value - height, 0))

    for sign in (-1, 1):
        point, root, step = top.point, 0.0, sign * _RISE * first_step
        slope = np.zeros_like(point)  # of the path, by the entry
        for _ in range(_MOST_STEPS):
            value = point[place] + step
            near = np.array([point + step * slope, point])
            if value * point[place] > 0:  # a steep mechanism stays steep at the same place
                near[1, family.size :] *= value / point[place]
            found, height, further = refit(value, near)
            if further > root + 2 * _RISE and abs(step) > first_step / 10:
                step /= 3
                continue
            heights[value], slope = height, (found - point) / step
            step *= min(_RISE / max(further - root, 1e-9), 3)
            point, root = found, further
            if root > reach or abs(value - centre) > _FARTHEST * (abs(centre) + (error or 1)):
                break
    if 0 not in heights:
        heights[0.0] = refit(0.0, top.point)[1]
    values, levels = np.array(sorted(heights.items())).T
    sides = np.sign(values - values[levels.argmax()])
    return np.array([values, sides * np.sqrt(2 * (levels.max() - levels))])
