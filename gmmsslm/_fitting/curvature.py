"""Two ways to solve (H + λF) step = gradient at one point.

H is minus the Hessian and F the complete-data information. A solver returns ``None`` when the
damped matrix is not positive definite.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import Products

_MOST_CG_STEPS = 100


class DenseCurvature(NamedTuple):
    """Both matrices in full."""

    hessian: Array
    damping_matrix: Array

    def solve(self, gradient: Array, damping: float) -> Array | None:
        matrix = self.hessian + damping * self.damping_matrix if damping else self.hessian
        _, step, failed = dposv(matrix, gradient, 1)
        return None if failed else step

    def is_maximum(self) -> bool:
        """Asked only after an undamped solve, whose Cholesky factor is the proof."""
        return True

    def distance(self, change: Array) -> float:
        """What moving from a maximum costs. Some damping keeps a flat direction from being free."""
        return change @ (self.hessian @ change + 0.1 * (self.damping_matrix @ change)) / 2


class ImplicitCurvature(NamedTuple):
    """Conjugate gradients, given products with H − F and with the inverse of F."""

    excess: Callable[[Array], Array]
    precondition: Callable[[Array], Array]
    size: int

    def solve(self, gradient: Array, damping: float, accuracy: float = 1e-3) -> Array | None:
        step, residual = np.zeros_like(gradient), gradient
        direction, damped_direction = self.precondition(residual), residual
        first = size = residual @ direction
        for _ in range(_MOST_CG_STEPS):
            if size <= accuracy * first:
                break
            image = self.excess(direction) + (1 + damping) * damped_direction
            bend = direction @ image
            if not bend > 0:
                return None
            step = step + size / bend * direction
            residual = residual - size / bend * image
            preconditioned = self.precondition(residual)
            previous, size = size, residual @ preconditioned
            direction = preconditioned + size / previous * direction
            # F·direction obeys the same recurrence, so F itself is never applied.
            damped_direction = residual + size / previous * damped_direction
        return step

    def is_maximum(self) -> bool:
        """Solve for a generic vector: its Krylov space meets any direction of ascent."""
        generic = np.sin(np.arange(1.0, self.size + 1) ** 2)
        return self.solve(generic, 0.0, accuracy=1e-6 / self.size) is not None

    def distance(self, change: Array) -> float:
        """Unknown, since F itself is never applied."""
        return np.inf


def bordered(
    theta: Products, cross: Array, information: Array, damping: Array
) -> ImplicitCurvature:
    """Products for (θ, ξ), from those for θ, the cross block (r, s) and the two (r, r) blocks."""
    r, s = cross.shape

    def excess(direction: Array) -> Array:
        for_theta = theta.excess(direction[:s]) + direction[s:] @ cross
        for_xi = cross @ direction[:s] + (information - damping) @ direction[s:]
        return np.concatenate([for_theta, for_xi])

    def precondition(vector: Array) -> Array:
        for_xi = np.linalg.solve(damping, vector[s:])
        return np.concatenate([theta.precondition(vector[:s]), for_xi])

    return ImplicitCurvature(excess, precondition, s + r)
