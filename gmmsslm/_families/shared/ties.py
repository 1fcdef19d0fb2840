"""Ties: maps from the free parameters θ to the parameters of each class.

The score of a class depends on θ only through the parameters of that class, which are called its
*coordinates*. For a Gaussian class they are log π_k, μ_k and the entries of the precision matrix.
A *tie* maps one part of θ to some of the coordinates of every class. Constraints between the
classes, such as a common covariance or Σ_k π_k = 1, are imposed by the ties, so the code that
passes over the rows does not need to know about them.

In the shapes, B is the number of values of θ that are evaluated together, and g is the number of
classes.
"""

from abc import ABC, abstractmethod

import numpy as np

from gmmsslm._core.arrays import Array, outer


class Tie(ABC):
    """A map u(θ) from ``size`` entries of θ to ``width`` coordinates of each of g classes."""

    size: int
    width: int

    @abstractmethod
    def values(self, theta: Array) -> Array:
        """Return the coordinates u (B, g, width) for this tie's part of θ (B, size)."""

    @abstractmethod
    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Apply the chain rule: ∂F/∂θ = Σ_u (∂F/∂u)(∂u/∂θ).

        ``derivatives`` (B, m, g, width) holds ∂F/∂u for m functions F. The result is (B, m, size).
        """

    def second_order_term(self, theta: Array, derivatives: Array) -> Array | float:
        """Return Σ_u (∂F/∂u)(∂²u/∂θ²), the term that a nonlinear tie adds to the Hessian of F.

        ``derivatives`` (B, g, width) holds ∂F/∂u, and the result is (B, size, size). The default
        is zero, which is correct for a linear tie.
        """
        return 0.0


class Free(Tie):
    """No constraint: every coordinate of every class is an entry of θ."""

    def __init__(self, g: int, width: int) -> None:
        """Give each of g classes ``width`` free coordinates."""
        self.g = g
        self.width = width
        self.size = g * width

    def values(self, theta: Array) -> Array:
        """Split θ into the coordinates of each class."""
        return theta.reshape(len(theta), self.g, self.width)

    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Join the derivatives of the classes into one vector."""
        return derivatives.reshape(*derivatives.shape[:2], self.size)


class Fixed(Tie):
    """One coordinate that is known, and the same in every class. It uses no entry of θ."""

    def __init__(self, g: int, value: float) -> None:
        """Fix the coordinate at ``value`` in each of g classes."""
        self.g = g
        self.value = value
        self.width = 1
        self.size = 0

    def values(self, theta: Array) -> Array:
        """Return the known value for every class."""
        return np.full((len(theta), self.g, 1), self.value)

    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Return an empty array (B, m, 0), because there is no free parameter."""
        return derivatives[:, :, 0, :0]


class Proportions(Tie):
    """The log class proportions, from the log odds of each class against the first.

    As in a multinomial logistic regression, θ_k = log(π_k / π_1) for k = 2, …, g. With θ_1 = 0,

        log π_k = θ_k − log Σ_l exp θ_l.
    """

    def __init__(self, g: int) -> None:
        """Give g classes one coordinate each, from g − 1 log odds."""
        self.width = 1
        self.size = g - 1

    @staticmethod
    def pack(pi: Array) -> Array:
        """Return the log odds θ (B, g − 1) of the proportions π (B, g)."""
        return np.log(pi[:, 1:] / pi[:, :1])

    def values(self, theta: Array) -> Array:
        """Return log π_k, with shape (B, g, 1)."""
        reference_class = np.zeros((len(theta), 1))
        log_odds = np.concatenate([reference_class, theta], axis=1)  # (B, g)
        log_total = np.logaddexp.reduce(log_odds, axis=1, keepdims=True)
        return (log_odds - log_total)[..., None]

    def _later_proportions(self, theta: Array) -> Array:
        """Return π_2, …, π_g, with shape (B, g − 1)."""
        return np.exp(self.values(theta)[:, 1:, 0])

    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Apply the chain rule with ∂ log π_k / ∂θ_l = [k = l] − π_l."""
        pi = self._later_proportions(theta)
        total = derivatives.sum(axis=2)  # (B, m, 1)
        return derivatives[:, :, 1:, 0] - total * pi[:, None]

    def second_order_term(self, theta: Array, derivatives: Array) -> Array:
        """Use ∂² log π_k / ∂θ² = ππ' − diag(π), which is the same for every class k."""
        pi = self._later_proportions(theta)
        hessian = outer(pi, pi) - pi[..., None] * np.eye(self.size)  # (B, g − 1, g − 1)
        total = derivatives.sum(axis=1)  # (B, 1)
        return total[..., None] * hessian
