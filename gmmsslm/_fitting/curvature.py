"""Two ways to solve (H + λD) d = u for the damped Newton step d at one point.

H is minus the Hessian of the objective, u is its gradient, and λ ≥ 0 is the damping. The damping
matrix D is positive definite and has the scale of H. For Gaussian classes it is the complete-data
information. A small model forms both matrices. A large model only multiplies vectors by them.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.lapack import dposv

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import Products

# The limit on the iterations of conjugate gradients for one step.
_MOST_CG_STEPS = 100
# Conjugate gradients stop when the squared norm of the residual has fallen by this factor.
_STEP_ACCURACY = 1e-3
# The same factor when checking for a maximum, before it is divided by the number of parameters.
_CHECK_ACCURACY = 1e-6
# The damping in `DenseCurvature.distance`. Without it, a flat direction would have no length.
_DISTANCE_DAMPING = 0.1


class DenseCurvature(NamedTuple):
    """H and D as matrices (size, size), for steps by Cholesky factorisation."""

    hessian: Array  # H, which is minus the Hessian
    damping_matrix: Array  # D

    def solve(self, gradient: Array, damping: float) -> Array | None:
        """Return the step, or None if H + λD is not positive definite."""
        matrix = self.hessian
        if damping:
            matrix = matrix + damping * self.damping_matrix
        # LAPACK is called directly, because SciPy's checks take longer than a small solve.
        _, step, failed = dposv(matrix, gradient, lower=1)
        return None if failed else step

    def is_maximum(self) -> bool:
        """Return True, since this is asked only after an undamped solve has factorised H."""
        return True

    def distance(self, change: Array) -> float:
        """Return v'(H + 0.1 D)v / 2, roughly the loss from moving by v away from a maximum."""
        undamped = self.hessian @ change
        damped = undamped + _DISTANCE_DAMPING * (self.damping_matrix @ change)
        return change @ damped / 2


class ImplicitCurvature(NamedTuple):
    """H and D as products with vectors, for steps by preconditioned conjugate gradients."""

    excess: Callable[[Array], Array]  # maps v to (H − D)v
    precondition: Callable[[Array], Array]  # maps v to D⁻¹v
    size: int  # the number of parameters

    def solve(
        self, gradient: Array, damping: float, accuracy: float = _STEP_ACCURACY
    ) -> Array | None:
        """Return an approximate step, or None if H + λD proves not to be positive definite.

        The iterations stop when r'D⁻¹r, for the residual r, is ``accuracy`` times its first value.
        """
        step = np.zeros_like(gradient)
        residual = gradient
        direction = self.precondition(residual)  # v
        damped_direction = residual  # Dv
        squared_norm = residual @ direction  # r'D⁻¹r
        target = accuracy * squared_norm
        for _ in range(_MOST_CG_STEPS):
            if squared_norm <= target:
                break
            product = self.excess(direction) + (1 + damping) * damped_direction  # (H + λD)v
            curvature = direction @ product
            if not curvature > 0:
                return None
            length = squared_norm / curvature
            step = step + length * direction
            residual = residual - length * product

            preconditioned = self.precondition(residual)
            previous_norm = squared_norm
            squared_norm = residual @ preconditioned
            ratio = squared_norm / previous_norm
            direction = preconditioned + ratio * direction
            # Dv follows the same recurrence as v, so no product with D is ever needed.
            damped_direction = residual + ratio * damped_direction
        return step

    def is_maximum(self) -> bool:
        """Check that H is positive definite, by solving accurately for an arbitrary vector.

        The vector is fixed but has no pattern. It therefore has a component along any direction
        of negative curvature, which conjugate gradients should then meet.
        """
        arbitrary = np.sin(np.arange(1.0, self.size + 1) ** 2)
        solution = self.solve(arbitrary, 0.0, accuracy=_CHECK_ACCURACY / self.size)
        return solution is not None

    def distance(self, change: Array) -> float:
        """Return infinity, because the distance needs a product with D, which is not available."""
        return np.inf


Curvature: TypeAlias = DenseCurvature | ImplicitCurvature


def joint_implicit_curvature(
    theta_products: Products, cross_information: Array, xi_information: Array, xi_damping: Array
) -> ImplicitCurvature:
    """Extend the products for θ, of s entries, to products for θ and the r entries of ξ.

    ``cross_information`` (r, s) is the off-diagonal block of H. ``xi_information`` and
    ``xi_damping`` (r, r) are the blocks of H and D for ξ. D has no off-diagonal block.
    """
    r, s = cross_information.shape

    def excess(direction: Array) -> Array:
        """Multiply a vector by H − D."""
        theta_direction = direction[:s]
        xi_direction = direction[s:]
        for_theta = theta_products.excess(theta_direction) + xi_direction @ cross_information
        xi_excess = xi_information - xi_damping
        for_xi = cross_information @ theta_direction + xi_excess @ xi_direction
        return np.concatenate([for_theta, for_xi])

    def precondition(vector: Array) -> Array:
        """Multiply a vector by D⁻¹."""
        for_xi = np.linalg.solve(xi_damping, vector[s:])
        for_theta = theta_products.precondition(vector[:s])
        return np.concatenate([for_theta, for_xi])

    return ImplicitCurvature(excess, precondition, s + r)
