"""Ties: how a part of θ gives some coordinates of every class.

A class's score depends on θ only through its own coordinates. Constraints between the classes,
such as a shared covariance or Σπ_k = 1, live here and never touch the rows.
"""

from abc import ABC, abstractmethod

import numpy as np

from gmmsslm._core.arrays import Array, outer


class Tie(ABC):
    """A map from ``size`` entries of θ to ``width`` coordinates of each of g classes."""

    size: int
    width: int

    @abstractmethod
    def values(self, theta: Array) -> Array:
        """(B, size) to (B, g, width)."""

    @abstractmethod
    def pull(self, theta: Array, slopes: Array) -> Array:
        """Derivatives by the coordinates (B, m, g, width) as derivatives by θ (B, m, size)."""

    def bend(self, theta: Array, slopes: Array) -> Array | float:
        """Σ slopes·∂²values/∂θ² for slopes (B, g, width): (B, size, size), or 0 if linear."""
        return 0.0


class Free(Tie):
    """Each class has coordinates of its own."""

    def __init__(self, g: int, width: int) -> None:
        self.g, self.width, self.size = g, width, g * width

    def values(self, theta: Array) -> Array:
        return theta.reshape(len(theta), self.g, self.width)

    def pull(self, theta: Array, slopes: Array) -> Array:
        return slopes.reshape(*slopes.shape[:2], self.size)


class Fixed(Tie):
    """One coordinate that is known, and the same in every class."""

    def __init__(self, g: int, value: float) -> None:
        self.g, self.value, self.width, self.size = g, value, 1, 0

    def values(self, theta: Array) -> Array:
        return np.full((len(theta), self.g, 1), self.value)

    def pull(self, theta: Array, slopes: Array) -> Array:
        return slopes[:, :, 0, :0]


class Proportions(Tie):
    """log π_k, from the log odds of each later class against the first."""

    def __init__(self, g: int) -> None:
        self.width, self.size = 1, g - 1

    @staticmethod
    def pack(pi: Array) -> Array:
        return np.log(pi[:, 1:] / pi[:, :1])

    def values(self, theta: Array) -> Array:
        log_odds = np.concatenate([np.zeros((len(theta), 1)), theta], axis=1)
        return (log_odds - np.logaddexp.reduce(log_odds, axis=1, keepdims=True))[..., None]

    def _later_shares(self, theta: Array) -> Array:
        return np.exp(self.values(theta)[:, 1:, 0])

    def pull(self, theta: Array, slopes: Array) -> Array:
        # ∂ log π_k / ∂θ_l = [k = l] − π_l
        return slopes[:, :, 1:, 0] - slopes.sum(2) * self._later_shares(theta)[:, None]

    def bend(self, theta: Array, slopes: Array) -> Array:
        pi = self._later_shares(theta)
        return slopes.sum(1)[..., None] * (outer(pi, pi) - pi[..., None] * np.eye(self.size))
