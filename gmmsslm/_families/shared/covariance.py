"""mclust's covariance forms, and those of them whose precisions P = Σ⁻¹ are linear in θ."""

from abc import abstractmethod
from functools import cached_property, lru_cache

import numpy as np

from gmmsslm._core.arrays import Array, outer
from gmmsslm._core.rule import matrix_entries
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.ties import Tie

# A letter each for the classes' volume, shape and orientation: Equal, Varying or the Identity's.
FORMS = (
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE"),
    *("VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
LINEAR_FORMS = ("EII", "VII", "EEI", "VVI", "EEE", "VVV")


class Entries:
    """The free entries e = (i, j) of a symmetric p×p matrix, which is Σ_e value_e E_e."""

    def __init__(self, p: int, diagonal: bool) -> None:
        self.p = p
        self.first, self.second = matrix_entries(p, diagonal)
        self.count = len(self.first)
        self.on_diagonal = self.first == self.second
        self.half = np.where(self.on_diagonal, 0.5, 1.0)  # E_e = half_e (e_i e_j' + e_j e_i')

    @cached_property
    def at(self) -> Array:
        """(p, p): where each entry is among the free ones, or ``count`` if it is not free."""
        places = np.full((self.p, self.p), self.count)
        places[self.first, self.second] = places[self.second, self.first] = np.arange(self.count)
        return places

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
    """θ is P − I, by entry or, if spherical, as one number; once, or for each class."""

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        super().__init__(spec, p, g)
        self.owners = 1 if spec.common else g
        self.each = min(self.width, 1) if spec.spherical else self.width
        self.size = self.owners * self.each

    def pack(self, mixture: Mixture) -> Array:
        if self.spec.diagonal:
            variances = self.entries.of(mixture.sigma)
            is_one = self.each < self.width
            values = 1 / (variances.mean(-1, keepdims=True) if is_one else variances) - 1
        else:
            values = self.entries.of(np.linalg.inv(mixture.sigma)) - self.entries.on_diagonal
        return values.reshape(len(values), self.size)

    def values(self, theta: Array) -> Array:
        values = theta.reshape(len(theta), self.owners, self.each) + self.entries.on_diagonal
        return values.repeat(self.g // self.owners, axis=1)

    def pull(self, theta: Array, slopes: Array) -> Array:
        if self.spec.common:
            slopes = slopes.sum(2, keepdims=True)
        if self.each < self.width:
            slopes = slopes.sum(3)
        return slopes.reshape(*slopes.shape[:2], self.size)
