"""The profile likelihood of one entry of ξ.

The profile P(v) is the maximum of the objective over all other parameters, with the entry fixed at
the value v. It is reported as the signed root of the likelihood-ratio statistic,

    root(v) = sign(v − v̂) √(2 [P(v̂) − P(v)]),

where v̂ is the value with the highest profile. In large samples, the root at the true value is
standard normal. The way of choosing the values v is this package's own.
"""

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

# The artificial curvature that keeps the entry fixed, as a multiple of 1 / (its standard error)².
_STIFFNESS = 1e8
# The tolerance and the limit on the Newton steps of each refit.
_REFIT_REL_TOL = 1e-6
_REFIT_ITER_MAX = 50

# Steps along the profile are sized to raise the root by about this much.
_ROOT_INCREMENT = 0.8
# A step that raises the root by more than twice as much is divided by this factor and tried again.
# No step is longer than this factor times the step before it.
_STEP_FACTOR = 3
# A step is not tried again if it is already this many times shorter than the entry's scale.
_MOST_SHORTENING = 10
# A smaller increase of the root counts as this much, which avoids a division by zero.
_LEAST_INCREMENT = 1e-9
# The limit on the steps to each side, including those that are tried again.
_MOST_STEPS = 40
# The profile is followed to this multiple of |estimate| + standard error. If it has not fallen far
# enough by then, the data are taken not to bound the entry on that side.
_FARTHEST = 25.0


def objective_with_fixed_xi(
    family: Family, labels: LabelModel, entry: int, centre: float, error: float
) -> Objective:
    """Return an objective under which Newton steps leave one entry of ξ at its starting value.

    The entry gets a huge second derivative, in proportion to 1 / ``error``², which does not change
    the objective's value. Any penalty on the entry keeps the value that it has at ``centre``.
    Otherwise the penalty would bound an entry that the data do not bound.
    """
    is_fixed = np.arange(labels.size) == entry

    def log_prior(xi: Array) -> tuple[Array, Array, Array]:
        """Return the label model's penalty and its derivatives, with the added curvature."""
        if labels.is_penalised:
            penalty, slope, curvature = labels.log_prior(np.where(is_fixed, centre, xi))
        else:
            penalty = np.zeros(len(xi))
            slope = np.zeros_like(xi)
            curvature = np.zeros_like(xi)
        return penalty, slope, curvature - is_fixed * _STIFFNESS / error**2

    def separation_bound(n: Array, *_: object) -> Array:
        """Return no bound, so that a refit never stops because of separation."""
        return np.full(len(n), np.inf)

    # The copy is typed as Any because two of its methods are replaced.
    constrained_labels: Any = copy.copy(labels)
    constrained_labels.is_penalised = True
    constrained_labels.log_prior = log_prior
    constrained_labels.separation_bound = separation_bound
    return Objective(family, constrained_labels)


def refit_from(objective: Objective, points: Array, samples: Array) -> tuple[Array, Array]:
    """Maximise from each point (B, size), and return the last points and their values (B,).

    A run that collapses has the value −inf.
    """
    runs = maximise(objective, points, samples, _REFIT_REL_TOL, _REFIT_ITER_MAX)
    last_points = np.array([run.point for run in runs])
    values = np.array([run.value for run in runs])
    collapsed = np.array([run.status == Status.COLLAPSED for run in runs])
    return last_points, np.where(collapsed, -np.inf, values)


def trace_profile(information: Information, entry: int, error: float, max_root: float) -> Array:
    """Return m increasing values of an entry of ξ, on its free scale, and their roots: (2, m).

    Each side of the estimate is followed until the root exceeds ``max_root`` in size, or until the
    limits on the distance and the number of steps. Zero is always one of the values. ``error`` is
    the entry's standard error, or 0 if it has none. It only sets the scale of the steps.
    """
    profile = _Profile(information, entry, error, max_root)
    heights = {profile.estimate: profile.at_estimate.value}
    heights.update(profile.follow(direction=-1))
    heights.update(profile.follow(direction=1))
    if 0 not in heights:
        _, heights[0.0] = profile.refit(0.0, profile.at_estimate.point)

    values, sorted_heights = np.array(sorted(heights.items())).T
    # A refit may have found a higher maximum than the fit itself did.
    best_value = values[sorted_heights.argmax()]
    roots = np.sqrt(2 * (sorted_heights.max() - sorted_heights))
    return np.array([values, np.sign(values - best_value) * roots])


class _Profile:
    """The refits along the profile of one entry of ξ. A *height* is a value of the profile."""

    def __init__(self, information: Information, entry: int, error: float, max_root: float) -> None:
        """Prepare the constrained objective, and the starting values that every refit tries."""
        family = information.family
        labels = information.labels
        assert labels is not None
        self.max_root = max_root
        self.theta_size = family.size
        self.position = family.size + entry  # of the entry within a point

        (self.at_estimate,) = information.objective.evaluate(information.state, information.xi)
        self.estimate = self.at_estimate.point[self.position]
        # The scale of the entry is its standard error, unless that is missing or very large.
        largest_scale = max(abs(self.estimate), 1) / 2
        self.scale = min(error or np.inf, largest_scale)
        self.farthest = _FARTHEST * (abs(self.estimate) + (error or 1))
        self.objective = objective_with_fixed_xi(
            family, labels, entry, centre=self.estimate, error=self.scale
        )

        # Far from the estimate, another local maximum may be the higher one.
        sample = np.zeros(1, dtype=int)
        thetas = np.concatenate([labelled_start(family, sample), even_start(family, sample)])
        self.fresh_starts = information.objective.with_xi(thetas, sample.repeat(2), None)

    def refit(self, value: float, nearby_starts: Array) -> tuple[Array, float]:
        """Maximise with the entry fixed at ``value``, and return the best point and its height."""
        starts = np.vstack([nearby_starts, self.fresh_starts])
        starts[:, self.position] = value
        samples = np.zeros(len(starts), dtype=int)
        points, heights = refit_from(self.objective, starts, samples)

        # The floor keeps the height finite if every run collapses. Its root is over 2·max_root.
        squared_distance = (value - self.estimate) ** 2 / self.scale**2
        floor = self.at_estimate.value - 2 * self.max_root**2 - squared_distance
        return points[heights.argmax()], max(heights.max(), floor)

    def follow(self, direction: int) -> dict[float, float]:
        """Step down (−1) or up (1) from the estimate, and return the height at each value."""
        heights = {}
        point = self.at_estimate.point
        root = 0.0
        step = direction * _ROOT_INCREMENT * self.scale
        slope = np.zeros_like(point)  # the derivative of the best point by the entry
        for _ in range(_MOST_STEPS):
            value = point[self.position] + step
            next_point, height = self.refit(value, self._nearby_starts(point, step, slope))
            next_root = np.sqrt(2 * max(self.at_estimate.value - height, 0))

            is_too_long = next_root > root + 2 * _ROOT_INCREMENT
            if is_too_long and abs(step) > self.scale / _MOST_SHORTENING:
                step /= _STEP_FACTOR
                continue

            heights[value] = height
            slope = (next_point - point) / step
            increment = max(next_root - root, _LEAST_INCREMENT)
            step *= min(_ROOT_INCREMENT / increment, _STEP_FACTOR)
            point = next_point
            root = next_root
            if root > self.max_root or abs(value - self.estimate) > self.farthest:
                break
        return heights

    def _nearby_starts(self, point: Array, step: float, slope: Array) -> Array:
        """Return two starting values (2, size) for the refit one step beyond ``point``.

        The first extrapolates the path of the refits linearly. The second is ``point`` itself. If
        the entry keeps its sign, all of ξ is scaled with it there, so that a steep mechanism
        keeps its threshold.
        """
        starts = np.array([point + step * slope, point])
        value = point[self.position]
        next_value = value + step
        if next_value * value > 0:
            starts[1, self.theta_size :] *= next_value / value
        return starts
