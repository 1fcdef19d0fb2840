"""The fourteen covariance forms of mclust, and the six of them that are linear in θ.

The forms are those of Celeux and Govaert (1995). A form's name has one letter each for the volume,
the shape and the orientation of the classes. E means equal in all classes, V means varying, and I
means that of the identity matrix.

A form is implemented as a `Tie` from θ to the precision matrices P_k = Σ_k⁻¹. The eight forms whose
precisions are not linear in θ are in ``eigen.py``.
"""

from abc import abstractmethod
from functools import cached_property, lru_cache

import numpy as np

from gmmsslm._core.arrays import Array, outer
from gmmsslm._core.rule import matrix_entries
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.ties import Tie

_SPHERICAL_FORMS = ("EII", "VII")
_DIAGONAL_FORMS = ("EEI", "VEI", "EVI", "VVI")
_ELLIPSOIDAL_FORMS = ("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")
FORMS = _SPHERICAL_FORMS + _DIAGONAL_FORMS + _ELLIPSOIDAL_FORMS
# The forms whose precision matrices are linear in their free parameters.
LINEAR_FORMS = ("EII", "VII", "EEI", "VVI", "EEE", "VVV")


class Entries:
    """The free entries of a symmetric p×p matrix: its upper triangle, or only its diagonal.

    Entry e lies in row i = ``first[e]`` and column j = ``second[e]``. Let E_e be the matrix with
    ones at (i, j) and (j, i), and zeros elsewhere. A matrix whose free entries are v_e is then
    Σ_e v_e E_e, and E_e is its derivative with respect to v_e.
    """

    def __init__(self, p: int, diagonal: bool) -> None:
        """List the free entries. If ``diagonal`` is true, all other entries are zero."""
        self.p = p
        self.first, self.second = matrix_entries(p, diagonal)
        self.count = len(self.first)
        self.on_diagonal = self.first == self.second
        # With the unit vectors u_i, E_e = half_e (u_i u_j' + u_j u_i') for every entry.
        self.half = np.where(self.on_diagonal, 0.5, 1.0)

    @cached_property
    def at(self) -> Array:
        """The position (p, p) of each entry among the free ones, or ``count`` if it is not free."""
        positions = np.full((self.p, self.p), self.count)
        free_positions = np.arange(self.count)
        positions[self.first, self.second] = free_positions
        positions[self.second, self.first] = free_positions
        return positions

    def of(self, matrices: Array) -> Array:
        """Return the free entries (..., count) of matrices (..., p, p)."""
        return matrices[..., self.first, self.second]

    def matrices(self, values: Array) -> Array:
        """Return the symmetric matrices (..., p, p) whose free entries are ``values``."""
        matrices = np.zeros((*values.shape[:-1], self.p, self.p), dtype=values.dtype)
        matrices[..., self.first, self.second] = values
        matrices[..., self.second, self.first] = values
        return matrices

    def times(self, vectors: Array) -> Array:
        """Return E_e v for vectors v (..., p) and every entry e, as (..., p, count).

        This is the derivative of Pv with respect to the free entries of P.
        """
        products = np.zeros((*vectors.shape, self.count))
        entry = np.arange(self.count)
        products[..., self.first, entry] = vectors[..., self.second]
        products[..., self.second, entry] = vectors[..., self.first]
        return products

    def trace_products(self, matrices: Array) -> Array:
        """Return ½ tr(A E_e A E_f) for symmetric A (..., p, p), as (..., count, count).

        With A = Σ, this is minus the Hessian of ½ log det P with respect to the free entries of
        P. For e = (i, j) and f = (k, l) it equals half_e half_f (A_ik A_jl + A_il A_jk).
        """
        row_i = matrices[..., self.first, :]  # (..., count, p)
        row_j = matrices[..., self.second, :]
        ik_jl = row_i[..., self.first] * row_j[..., self.second]
        il_jk = row_i[..., self.second] * row_j[..., self.first]
        return (ik_jl + il_jk) * outer(self.half, self.half)


# Many small fits have the same dimensions, so the index arrays are kept between fits.
entries_of = lru_cache(maxsize=16)(Entries)


class CovarianceForm(Tie):
    """A tie whose coordinates are the free `Entries` of each class's precision matrix.

    In every form, θ = 0 gives the identity matrix.
    """

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        """Set up the form ``spec.covariance`` for p features and g classes."""
        self.spec = spec
        self.p = p
        self.g = g
        self.entries = entries_of(p, spec.diagonal)
        self.width = self.entries.count

    @abstractmethod
    def pack(self, mixture: Mixture) -> Array:
        """Return θ (B, size) for the covariances of a batch of B mixtures.

        Covariances that have this form are reproduced exactly, and others are approximated.
        """


class LinearForm(CovarianceForm):
    """A form in which θ holds the free entries of P − I.

    There is one matrix for each class, or one for all classes if the covariance is common. A
    spherical matrix is a multiple of the identity, and has a single parameter.
    """

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        """Count the matrices and the parameters of each."""
        super().__init__(spec, p, g)
        self.matrix_count = 1 if spec.common else g
        if spec.spherical:
            self.size_per_matrix = min(self.width, 1)  # zero if there are no numeric features
        else:
            self.size_per_matrix = self.width
        self.size = self.matrix_count * self.size_per_matrix
        self._has_tied_diagonal = self.size_per_matrix < self.width

    def pack(self, mixture: Mixture) -> Array:
        """Return θ. A diagonal form uses only the variances, and a spherical one their mean."""
        if self.spec.diagonal:
            variances = self.entries.of(mixture.sigma)
            if self._has_tied_diagonal:
                variances = variances.mean(axis=-1, keepdims=True)
            theta = 1 / variances - 1
        else:
            precision = np.linalg.inv(mixture.sigma)
            theta = self.entries.of(precision) - self.entries.on_diagonal
        return theta.reshape(len(theta), self.size)

    def values(self, theta: Array) -> Array:
        """Return the free entries of each class's precision matrix."""
        by_matrix = theta.reshape(len(theta), self.matrix_count, self.size_per_matrix)
        precision_entries = by_matrix + self.entries.on_diagonal
        return precision_entries.repeat(self.g // self.matrix_count, axis=1)

    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Add up the derivatives of the coordinates that have the same parameter."""
        if self.spec.common:
            derivatives = derivatives.sum(axis=2, keepdims=True)
        if self._has_tied_diagonal:
            derivatives = derivatives.sum(axis=3)
        return derivatives.reshape(*derivatives.shape[:2], self.size)
