"""What estimating the raters costs in precision: the observed information of their log chances φ.

Its matrix has (raters·g²)² entries, so it is only applied, and solved by conjugate gradients.
"""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.family import Family, State
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._labels.raters import POOLED_VOTES, Raters, per_rater_sums, per_row_sums

_MOST_STEPS, _ACCURACY = 200, 1e-8
_MOST_ENTRIES = 2**22  # of one product
# Past this many votes times accuracies, each accuracy's error leaves out the other estimates'.
_MOST_EXACT_WORK = 2e7


class RaterInformation:
    """Directions in φ are (raters, g, g, m), for m at a time."""

    def __init__(self, sample: Sample, votes: Any, raters: Raters, scores: Array) -> None:
        self.votes, self.chances = votes, raters.confusion[..., None]
        self.unlabelled = sample.unlabelled[0].astype(float)
        self.rho = posterior(scores + raters.evidence(votes))[1]  # (g, n)
        self.weights = sample.labelled[0] + self.unlabelled * self.rho
        self.tallies = per_rater_sums(votes, self.weights.T)
        self.sizes = self.tallies.sum(2) + raters.strength  # (raters, g)
        self.complete = self.sizes[..., None, None] * self.chances
        self._bind(raters)

    def _bind(self, raters: Raters) -> None:
        """What shrinkage adds to the information, less what fitting its target takes back."""
        chances, (count, g) = raters.confusion, self.sizes.shape
        self.binding = raters.strength * (chances[..., None] * np.eye(g) - outer(chances, chances))
        # A rater's habits move φ along each answer and along the diagonal: (g, g, g + 1).
        habits = np.dstack([np.tile(np.eye(g), (g, 1, 1)), np.eye(g)])
        pulls = (self.binding @ habits).reshape(count, g * g, -1)
        values, axes = np.linalg.eigh((1 + 1 / g) * habits.reshape(g * g, -1).T @ pulls)
        self.freed = pulls @ axes / np.sqrt(np.where(values > 1e-9, values, np.inf))[:, None]
        # The pooled matrix moves all raters alike.
        plain = block_diag(*self.binding.sum(0))
        total = plain * (1 + POOLED_VOTES / (raters.strength * count))
        total -= np.tensordot(self.freed, self.freed, ([0, 2], [0, 2]))
        self.to_pooled = np.linalg.pinv(total, 1e-12, hermitian=True)  # (g², g²)

    def _bound(self, directions: Array) -> Array:
        """Shrinkage's information times the directions, with the pooled matrix held."""
        flat = directions.reshape(len(directions), -1, directions.shape[-1])
        bound = self.binding @ directions
        return bound - (self.freed @ (transposed(self.freed) @ flat)).reshape(bound.shape)

    def centred(self, directions: Array) -> Array:
        """The change of log C, whose rows must still sum to one."""
        return directions - (self.chances * directions).sum(2, keepdims=True)

    def gradient(self, by_evidence: Array) -> Array:
        """Derivatives by the rows' evidence (n, g, m) as derivatives by φ."""
        return self.uncentred(per_rater_sums(self.votes, by_evidence))

    def uncentred(self, sums: Array) -> Array:
        return sums - self.chances * sums.sum(2, keepdims=True)

    def times(self, directions: Array) -> Array:
        """The complete-data information, less what the unknown classes take from it."""
        centred, rho = self.centred(directions), self.rho.T[..., None]
        change = per_row_sums(self.votes, centred)  # (n, g, m)
        spread = rho * (change - (rho * change).sum(1, keepdims=True))
        lost = self.gradient(self.unlabelled[:, None, None] * spread)
        bound = self._bound(directions)
        pooled = self.to_pooled @ bound.sum(0).reshape(len(self.to_pooled), -1)  # how it follows
        follows = self._bound(pooled.reshape(1, *directions.shape[1:]))
        return self.complete * centred - lost - self.binding @ directions + bound - follows

    def solve(self, right: Array) -> Array:
        parts = chunks(right.shape[-1], max(1, self.rho.size * 2**16 // _MOST_ENTRIES), least=1)
        return np.concatenate([self._conjugate_gradients(right[..., part]) for part in parts], -1)

    def _conjugate_gradients(self, right: Array) -> Array:
        solution, residual = np.zeros_like(right), right
        direction = residual / self.complete
        first = size = (residual * direction).sum((0, 1, 2)) + 1e-300
        for _ in range(_MOST_STEPS):
            if not (active := size > _ACCURACY * first + 1e-200).any():
                break
            image = self.times(direction)
            bend = np.where(active, (direction * image).sum((0, 1, 2)), 1)
            if not bend.min() > 0:
                raise np.linalg.LinAlgError("the raters' information is not positive definite")
            solution = solution + active * size / bend * direction
            residual = residual - active * size / bend * image
            previous, size = size, (residual**2 / self.complete).sum((0, 1, 2)) + 1e-300
            direction = residual / self.complete + size / previous * direction
        return solution

    def cross(self, family: Family, state: State) -> Array:
        """∂²F/∂φ∂θ: (raters, g, g, s)."""
        (g, n), sums = self.rho.shape, np.zeros((*self.tallies.shape, family.size))
        for part in chunks(n, g * family.size // 16 + 1):
            rows, rho = family.expand(family.sample.rows[..., part]), self.rho[:, None, part]
            scored = family.scores(state, rows)
            by_score = self.unlabelled[part] * rho[:, None] * (np.eye(g)[..., None, None] - rho)
            by_class = [family.row_gradients(state, rows, scored, weights) for weights in by_score]
            sums += per_rater_sums(self.votes[part], np.stack(by_class, axis=1))
        return self.uncentred(sums)

    def row_changes(self, directions: Array, part: slice) -> Array:
        """How each of these rows' log-likelihoods changes along each direction: (n, m)."""
        change = per_row_sums(self.votes[part], self.centred(directions))
        return np.einsum("kn,nkm->nm", self.weights[:, part], change)

    @property
    def is_exact(self) -> bool:
        """Whether each accuracy's error allows for every other estimate's."""
        return self.sizes.size <= 1000 and self.votes.nnz * self.sizes.size <= _MOST_EXACT_WORK

    def logit_slopes(self) -> Array:
        """Each logit C[rater, k, k] by φ: (raters, g, g, raters·g)."""
        count, g = self.sizes.shape
        accuracy = self.chances[..., 0].diagonal(0, 1, 2)
        own = np.eye(count * g).reshape(count, g, 1, -1)
        return own * (np.eye(g)[..., None] - self.chances) / (1 - accuracy[..., None, None])

    def logit_variances(self, response: Array, theta_covariance: Array) -> Array:
        """Of each logit C[rater, k, k], where ``response`` is how φ follows θ: (raters, g)."""
        count, g = self.sizes.shape
        accuracy = self.chances[..., 0].diagonal(0, 1, 2)
        follows = self.centred(response).diagonal(0, 1, 2).swapaxes(1, 2) / (
            1 - accuracy[..., None]
        )
        through_theta = ((follows @ theta_covariance) * follows).sum(-1)
        if not self.is_exact:
            lost = per_rater_sums(
                self.votes.power(2), (self.unlabelled * self.rho * (1 - self.rho)).T
            )
            lost = (lost * (np.eye(g) - accuracy[..., None]) ** 2).sum(2)
            complete = self.sizes * accuracy * (1 - accuracy)
            return through_theta + 1 / np.maximum(complete - lost, complete / 10)
        slopes = self.logit_slopes()
        return through_theta + (slopes * self.solve(slopes)).sum((0, 1, 2)).reshape(count, g)
