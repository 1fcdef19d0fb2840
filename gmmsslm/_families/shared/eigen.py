"""The eight covariance forms that tie volume, shape and orientation: P_k = A_k diag(e^−l_k) A_k'.

The log variances l_k are a volume plus a shape that sums to zero. The axes A_k are the identity for
VEI and EVI, and a rotation for EVE, VVE, EEV and VEV. VEE and EVV tie shape and orientation alike,
so there a unit triangular A_k gives the same matrices, and is unique where a rotation is not.
"""

import numpy as np
from scipy.linalg import block_diag, helmert

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.covariance import CovarianceForm
from gmmsslm._families.shared.mixture import Mixture

_DIFFERENCE_STEP = 1e-5


class EigenForm(CovarianceForm):
    """θ holds the volumes, the shapes, then the lower triangle of A or of Cayley's K."""

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        super().__init__(spec, p, g)
        volume, shape, orientation = (
            np.eye(g) if x == "V" else np.ones((g, 1)) for x in spec.covariance
        )
        self.rotates = spec.covariance not in ("VEE", "EVV")
        self.below = np.tril_indices(0 if spec.diagonal else p, -1)
        self.turns = len(self.below[0])
        self.shares_axes = spec.covariance[2] != "V"
        # From θ to each class's own parameters: l_k, then those of A_k.
        self.logs = np.hstack([np.kron(volume, np.ones((p, 1))), np.kron(shape, helmert(p).T)])
        by_part = block_diag(self.logs, np.kron(orientation, np.eye(self.turns)))
        self.size = by_part.shape[1]
        logs, turns = by_part[: g * p].reshape(g, p, -1), by_part[g * p :]
        self.to_own = np.hstack([logs, turns.reshape(g, self.turns, self.size)])  # (g, q, size)

    def _own(self, theta: Array) -> Array:
        return np.einsum("kqs,bs->bkq", self.to_own, theta)

    def _axes(self, own: Array) -> tuple[Array, Array]:
        """A (..., p, p), and R = (I − K)⁻¹ of a rotation A = 2R − I."""
        identity = np.eye(self.p)
        lower = np.zeros((*own.shape[:-1], self.p, self.p))
        lower[(..., *self.below)] = own[..., self.p :]
        if not self.rotates:
            return identity + lower, identity
        half = np.linalg.inv(identity - lower + transposed(lower))
        return 2 * half - identity, half

    def values(self, theta: Array) -> Array:
        own = self._own(theta)
        axes, _ = self._axes(own)
        return self.entries.of((axes * np.exp(-own[..., None, : self.p])) @ transposed(axes))

    def _pull_own(self, own: Array, slopes: Array) -> Array:
        """Derivatives by P's entries as derivatives by a class's own parameters (..., q)."""
        axes, half = self._axes(own)
        by_precision = self.entries.matrices(slopes / (2 * self.entries.half))  # dF = tr(M dP)
        by_axes = 2 * by_precision @ (axes * np.exp(-own[..., None, : self.p]))
        by_logs = -(axes * by_axes).sum(-2) / 2
        if self.rotates:
            by_axes = 2 * transposed(half) @ by_axes @ transposed(half)  # since dA = 2 R dK R
            by_axes = by_axes - transposed(by_axes)
        return np.concatenate([by_logs, by_axes[(..., *self.below)]], axis=-1)

    def pull(self, theta: Array, slopes: Array) -> Array:
        by_own = self._pull_own(self._own(theta)[:, None], slopes)
        return by_own.reshape(*slopes.shape[:2], -1) @ self.to_own.reshape(-1, self.size)

    def bend(self, theta: Array, slopes: Array) -> Array:
        own = self._own(theta)[:, :, None]
        steps = _DIFFERENCE_STEP * np.eye(own.shape[-1])
        above, below = (self._pull_own(own + x, slopes[:, :, None]) for x in (steps, -steps))
        by_own = (above - below) / (2 * _DIFFERENCE_STEP)  # (B, g, q, q)
        by_own = (by_own + transposed(by_own)) / 2
        return (transposed(self.to_own) @ by_own @ self.to_own).sum(1)

    def pack(self, mixture: Mixture) -> Array:
        pi, _, sigma = mixture
        axes = self._starting_axes(pi, sigma)
        if self.rotates and self.turns:
            identity = np.eye(self.p)
            lower = identity - 2 * np.linalg.inv(axes + identity)
        else:
            lower = axes
        turns = lower[(..., *self.below)].reshape(len(pi), -1)
        log_variances = _log_variances(axes, sigma).reshape(len(pi), -1, 1)
        weighted = self.logs.T * pi.repeat(self.p, axis=1)[:, None]
        logs = np.linalg.solve(weighted @ self.logs, weighted @ log_variances)[..., 0]
        return np.hstack([logs, turns])

    def _starting_axes(self, pi: Array, sigma: Array) -> Array:
        """(B, g or 1, p, p)."""
        if not self.turns:
            return np.broadcast_to(np.eye(self.p), (len(pi), 1, self.p, self.p))
        pooled = (pi[..., None, None] * sigma).sum(1, keepdims=True)
        if not self.rotates:
            factor = np.linalg.cholesky(np.linalg.inv(pooled if self.shares_axes else sigma))
            return factor / factor.diagonal(0, -2, -1)[..., None, :]
        if not self.shares_axes:
            return _near_identity(np.linalg.eigh(sigma)[1])
        # Of the pooled axes and each class's own, those that leave the least correlation.
        choices = np.linalg.eigh(np.concatenate([pooled, sigma], axis=1))[1][:, :, None]
        log_volumes = _log_variances(choices, sigma[:, None]).sum(-1)
        best = (log_volumes * pi[:, None]).sum(-1).argmin(1)
        return _near_identity(choices[np.arange(len(pi)), best])


def _log_variances(axes: Array, sigma: Array) -> Array:
    """Along each axis. Collinear features leave one at zero, give or take rounding."""
    return np.log(np.maximum((axes * (sigma @ axes)).sum(-2), 1e-16))


def _near_identity(axes: Array) -> Array:
    """The same axes, signed so that A + I is far from singular and K is small.

    In the elimination of A + S, each sign of the diagonal S is chosen to enlarge its pivot.
    """
    work, signs = axes.copy(), np.empty(axes.shape[:-1])
    for j in range(axes.shape[-1]):
        signs[..., j] = np.where(work[..., j, j] < 0, -1, 1)
        pivot = work[..., j, j] + signs[..., j]
        work = work - outer(work[..., :, j] / pivot[..., None], work[..., j, :])
    return axes * signs[..., None, :]
