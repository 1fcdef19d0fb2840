"""The profile likelihood of one linear combination of a logistic rule's coefficients.

Such a *contrast* may be a single coefficient, or a log odds ratio against the first class. Its
profile and the signed root are defined as in ``profile.py``. The objective is the fit's own, so it
includes any ridge penalty and any mechanism.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import State
from gmmsslm._core.rule import flatten
from gmmsslm._fitting.curvature import DenseCurvature
from gmmsslm._fitting.information import Information
from gmmsslm._fitting.newton import maximise
from gmmsslm._fitting.objective import Evaluation, Objective

# The tolerance and the limit on the Newton steps of each refit.
_REFIT_REL_TOL = 1e-8
_REFIT_ITER_MAX = 200
# Values are added until the roots of neighbours differ by at most this.
_ROOT_INCREMENT = 0.4
# The limit on the values of one profile.
_MOST_VALUES = 100


class _Refit(NamedTuple):
    """The maximum of the objective at one value of the contrast."""

    point: Array
    root: float  # without its sign


class _ObjectiveWithFixedContrast(Objective):
    """An objective under which Newton steps leave a contrast at its starting value.

    For the contrast's unit vector u and P = I − uu', the gradient g becomes Pg, and each curvature
    matrix H becomes PHP + uu'. A step then has no component along u.
    """

    def __init__(self, information: Information, contrast: Array) -> None:
        """Fix ``contrast`` @ point."""
        super().__init__(information.family, information.labels)
        self._along = np.outer(contrast, contrast) / (contrast @ contrast)  # uu'
        self._across = np.eye(self.size) - self._along  # P

    def separation_bounds(self) -> Array:
        """Return no bound, so that a refit never stops because ξ diverges."""
        return np.full(len(self.n), np.inf)

    def evaluate(self, state: State, xi: Array) -> list[Evaluation]:
        """Evaluate the objective, and project its derivatives."""
        evaluations = []
        for evaluation in super().evaluate(state, xi):
            assert isinstance(evaluation.curvature, DenseCurvature)
            matrices = [
                self._across @ matrix @ self._across + self._along
                for matrix in evaluation.curvature
            ]
            projected = evaluation._replace(
                gradient=self._across @ evaluation.gradient, curvature=DenseCurvature(*matrices)
            )
            evaluations.append(projected)
        return evaluations


def trace_contrast(
    information: Information,
    contrast: Array,
    max_root: float,
    directions: tuple[int, ...] = (-1, 1),
) -> Array:
    """Return m increasing values of a contrast, and their signed roots: (2, m).

    ``contrast`` has a weight for each of the rule's coefficients, in the order of `flatten`. The
    profile is followed down (−1) and up (1) from the estimate, as ``directions`` says, until the
    root exceeds ``max_root`` in size. Leave out a direction in which the estimate is infinite.
    Zero is always one of the values, so the result also gives the likelihood-ratio test.
    """
    profile = _ContrastProfile(information, contrast)
    profile.refit(0.0)
    for direction in directions:
        profile.extend(direction, max_root)
    profile.refine(max_root)

    values = np.array(sorted(profile.refits))
    roots = np.array([profile.refits[value].root for value in values])
    return np.array([values, np.sign(values - profile.estimate) * roots])


class _ContrastProfile:
    """The refits along the profile of one contrast, by its value."""

    def __init__(self, information: Information, contrast: Array) -> None:
        """Express the contrast as a function of the point, and begin with the fit itself."""
        family = information.family
        # The coefficients are linear in θ, so their values at the unit vectors are the derivatives.
        unit_vectors = family.unpack(np.eye(family.size), np.zeros(family.size, dtype=int))
        by_theta = flatten(family.rule(unit_vectors), information.spec) @ contrast
        self.theta_size = family.size
        self.contrast = np.append(by_theta, np.zeros(information.xi.size))
        self.objective = _ObjectiveWithFixedContrast(information, self.contrast)

        (at_estimate,) = information.objective.evaluate(information.state, information.xi)
        self.maximum = at_estimate.value
        self.estimate = float(self.contrast @ at_estimate.point)
        self.refits = {self.estimate: _Refit(at_estimate.point, 0.0)}

    def refit(self, value: float) -> None:
        """Maximise with the contrast fixed at ``value``, and keep the result."""
        lower = [known for known in self.refits if known < value]
        higher = [known for known in self.refits if known > value]
        if lower and higher:
            midpoint = (self.refits[max(lower)].point + self.refits[min(higher)].point) / 2
            starts = np.array([midpoint])
        else:
            # A neighbour with huge coefficients may be a poor start, so θ = 0 is tried too.
            neighbour = self.refits[max(lower) if lower else min(higher, default=value)].point
            starts = np.array([neighbour, neighbour])
            starts[1, : self.theta_size] = 0
        shortfalls = value - starts @ self.contrast
        starts += np.outer(shortfalls, self.contrast) / (self.contrast @ self.contrast)

        samples = np.zeros(len(starts), dtype=int)
        runs = maximise(self.objective, starts, samples, _REFIT_REL_TOL, _REFIT_ITER_MAX)
        best = max(runs, key=lambda run: run.value)
        root = np.sqrt(2 * max(self.maximum - best.value, 0))
        self.refits[value] = _Refit(best.point, root)

    def extend(self, direction: int, max_root: float) -> None:
        """Step outwards, by doubling steps, until the root exceeds ``max_root``."""
        value = max(self.refits) if direction > 0 else min(self.refits)
        step = direction * float(np.linalg.norm(self.contrast))  # a step of length 1 in θ
        while self.refits[value].root <= max_root and len(self.refits) < _MOST_VALUES / 2:
            value += step
            self.refit(value)
            step *= 2

    def refine(self, max_root: float) -> None:
        """Halve the intervals between values, until the roots up to ``max_root`` are close."""
        while len(self.refits) < _MOST_VALUES:
            values = np.array(sorted(self.refits))
            roots = np.array([self.refits[value].root for value in values])
            is_needed = np.minimum(roots[:-1], roots[1:]) <= max_root
            increments = np.abs(np.diff(roots)) * is_needed
            widest = increments.argmax()
            if increments[widest] <= _ROOT_INCREMENT:
                return
            self.refit((values[widest] + values[widest + 1]) / 2)
