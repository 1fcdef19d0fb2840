"""A softmax regression with independent normal priors: its mode, and draws from its posterior."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior

_PROPOSALS, _OFFERED = 3, 64  # for each draw: how many are made, and how many it picks among


class SoftmaxRegression(NamedTuple):
    """Row i's score for class k is offset[k, i] + β · design[:, k, i], with β ~ N(0, diag sd²)."""

    offset: Array  # (g, m)
    design: Array  # (d, g, m)
    counts: Array  # how much of each row is of each class (g, m)
    sd: Array  # (d,)

    def log_density(self, betas: Array) -> Array:
        """Of the posterior at coefficients (S, d), less a constant."""
        total = -((betas / self.sd) ** 2).sum(1) / 2
        for part in chunks(self.counts.shape[1], len(betas) * len(self.counts), 16):
            scores = self.offset[:, None, part] + betas @ self.design[..., part].swapaxes(0, 1)
            total += np.einsum("ksi,ki->s", posterior(scores)[2], self.counts[:, part])
        return total

    def mode(self) -> tuple[Array, Array]:
        """By Newton's method; and the curvature there."""
        beta, sizes = np.zeros(len(self.sd)), self.counts.sum(0)
        for _ in range(50):
            tau = posterior(self.offset + np.tensordot(beta, self.design, 1))[1]
            slope = np.tensordot(self.design, self.counts - sizes * tau, 2) - beta / self.sd**2
            centred = self.design - (self.design * tau).sum(1, keepdims=True)
            root = (centred * np.sqrt(sizes * tau)).reshape(len(beta), -1)
            curvature = root @ root.T + np.diag(self.sd**-2.0)
            newton = np.linalg.solve(curvature, slope)
            if newton @ slope < 1e-10:
                break
            tried = beta + 0.25 ** np.arange(5)[:, None] * newton
            beta = tried[self.log_density(tried).argmax()]
        return beta, curvature

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """(size, d).

        A normal curve at the mode is far off where no row contradicts the offset. So it only
        proposes, and each draw picks one of some proposals by their importance weights.
        """
        mode, curvature = self.mode()
        noise = rng.standard_normal((_PROPOSALS * size, len(mode)))
        betas = mode + noise @ np.linalg.inv(np.linalg.cholesky(curvature))
        log_weights = self.log_density(betas) + (noise**2).sum(1) / 2
        offered = rng.integers(len(betas), size=(size, _OFFERED))
        # With Gumbel's trick, a slight change of the weights changes few picks.
        picks = (log_weights[offered] + rng.gumbel(size=offered.shape)).argmax(1)
        return betas[offered[np.arange(size), picks]]
