"""Factors in a model without a density, where only contrasts between levels are identified.

Each level adds an effect to each class's score. The effects sum to zero over a factor's levels and
over the classes, so a level that the fit has not seen counts as an average one.
"""

from functools import cached_property
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.spec import Spec
from gmmsslm._families.logistic import LEAST_RIDGE, Contrasts
from gmmsslm._families.shared.rowwise import Classes
from gmmsslm._families.shared.ties import Tie
from gmmsslm._families.wrappers.factors import Factors


class LevelEffects(Factors):
    """The last coordinates are each later level's effect, less that of its factor's first."""

    has_density = False

    def make_ties(self, spec: Spec, p: int, g: int) -> list[Tie]:  # type: ignore[override]
        return [*self.inner.ties, Contrasts(g, len(self.later))]

    @cached_property
    def _to_effects(self) -> Array:
        """(later levels, levels): centre within each factor."""
        return (np.eye(len(self.members)) - self.members / self.members.sum(1))[self.later]

    def _tied(self, log_odds: Array) -> Array:
        return self.ties[-1].pull(log_odds, log_odds[:, None])[:, 0]

    def decode(self, coordinates: Array) -> Classes:
        inner = self.inner.decode(coordinates[..., : self.inner.width])
        effects = coordinates[..., self.inner.width :] @ self._to_effects  # (B, g, levels)
        return Classes(coordinates, inner.least_variance, (inner, effects))

    def _level_jacobian(self, state: State, indicators: Array, seen: Array) -> Array:
        slopes = (self._to_effects @ indicators)[:, None]  # the same for every class
        return np.broadcast_to(slopes, (len(state.theta), self.g, *slopes.shape[2:]))

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> Array:
        inner = self.inner.curvature(self._inner_state(state), rows[0], scored.work, weights)
        return self._block_diagonal(inner, 0.0, state)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """The ridge (prior/2) Σ effect²."""
        value, gradient, hessian = self.inner.log_prior(self._inner_state(state))
        ridge, effects = self.spec.prior + LEAST_RIDGE, state.classes.parts[1]
        value = value - ridge * (effects**2).sum((1, 2)) / 2
        gradient = np.concatenate([gradient, -ridge * effects @ self._to_effects.T], axis=2)
        own = -ridge * self._to_effects @ self._to_effects.T
        return value, gradient, self._block_diagonal(hessian, own, state)

    def damping(self, state: State) -> Array:
        per_level = self.n[state.samples, None, None, None] / (4 * self.g * self.members.sum(1))
        own = (self._to_effects * (per_level + self.spec.prior)) @ self._to_effects.T
        return self._block_diagonal(self.inner.damping(self._inner_state(state)), own, state)
