"""The covariance forms whose precision matrices P = Σ⁻¹ are linear in θ."""

from abc import abstractmethod
from functools import lru_cache

import numpy as np

from gmmsslm._core.arrays import Array, outer
from gmmsslm._core.rule import matrix_entries
from gmmsslm._core.spec import Spec
from gmmsslm._families.mixture import Mixture
from gmmsslm._families.ties import Tie


class Entries:
    """The free entries e = (i, j) of a symmetric p×p matrix, which is Σ_e value_e E_e."""

    def __init__(self, p: int, diagonal: bool) -> None:
        self.p = p
        self.first, self.second = matrix_entries(p, diagonal)
        self.count = len(self.first)
        self.on_diagonal = self.first == self.second
        self.half = np.where(self.on_diagonal, 0.5, 1.0)  # E_e = half_e (e_i e_j' + e_j e_i')

    def of(self, matrices: Array) -> Array:
        return matrices[..., self.first, self.second]

    def matrices(self, values: Array) -> Array:
        matrices = np.zeros((*values.shape[:-1], self.p, self.p), values.dtype)
        matrices[..., self.first, self.second] = values
        matrices[..., self.second, self.first] = values
        return matrices

    def times(self, vectors: Array) -> Array:
        """E_e v for vectors (..., p): (..., p, entries)."""
        images, each = np.zeros((*vectors.shape, self.count)), np.arange(self.count)
        images[..., self.first, each] = vectors[..., self.second]
        images[..., self.second, each] = vectors[..., self.first]
        return images

    def pairing(self, matrices: Array) -> Array:
        """½ tr(A E_e A E_f) for symmetric A (..., p, p): (..., entries, entries)."""
        at_i, at_j = matrices[..., self.first, :], matrices[..., self.second, :]
        straight = at_i[..., self.first] * at_j[..., self.second]
        crossed = at_i[..., self.second] * at_j[..., self.first]
        return (straight + crossed) * outer(self.half, self.half)


entries_of = lru_cache(maxsize=16)(Entries)


class CovarianceForm(Tie):
    """A tie whose coordinates are the `Entries` of each class's precision. θ = 0 is P = I."""

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        self.spec, self.p, self.g = spec, p, g
        self.entries = entries_of(p, spec.diagonal)
        self.width = self.entries.count

    @abstractmethod
    def pack(self, mixture: Mixture) -> Array:
        """θ (B, size) of the form's nearest member, which is exact for a member."""


class LinearForm(CovarianceForm):
    """EEE and VVV."""

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        super().__init__(spec, p, g)
        self.owners = 1 if spec.common else g
        self.size = self.owners * self.width

    def pack(self, mixture: Mixture) -> Array:
        values = self.entries.of(np.linalg.inv(mixture.sigma)) - self.entries.on_diagonal
        return values.reshape(len(values), self.size)

    def values(self, theta: Array) -> Array:
        values = theta.reshape(len(theta), self.owners, self.size // self.owners)
        values = values + self.entries.on_diagonal
        return values.repeat(self.g // self.owners, axis=1)

    def pull(self, theta: Array, slopes: Array) -> Array:
        if self.spec.common:
            slopes = slopes.sum(2, keepdims=True)
        return slopes.reshape(*slopes.shape[:2], self.size)
