"""Factors in a logistic regression, where only the contrasts between levels are identified.

Each level adds an effect to the score of each class. The effects sum to zero over the levels of a
factor, and over the classes. A missing value, or a level that was not in the training data, adds
nothing, and so counts as an average level. The notation is that of ``factors.py``.
"""

from functools import cached_property

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.spec import Spec
from gmmsslm._families.logistic import (
    LEAST_RIDGE,
    MAX_BERNOULLI_VARIANCE,
    Contrasts,
    contrasts_of,
)
from gmmsslm._families.shared.ties import Tie
from gmmsslm._families.wrappers.factors import FactorRows, Factors


class LevelEffects(Factors):
    """A family without a density for the numeric features, extended by factors.

    The coordinates of a class are those of the inner family, followed by a vector u. This holds
    the effect of each free level minus that of its reference level. The effects of all L levels are
    u'M, where M centres the levels of each factor.
    """

    has_density = False

    def make_ties(self, spec: Spec, p: int, g: int) -> list[Tie]:  # type: ignore[override]
        """Add a tie that makes the effects of each level sum to zero over the classes."""
        return [*self.inner.ties, Contrasts(g, len(self.free_levels))]

    @cached_property
    def _centring(self) -> Array:
        """The matrix M (free levels, L)."""
        factor_means = self.same_factor / self.same_factor.sum(axis=1)
        centring = np.eye(len(self.same_factor)) - factor_means
        return centring[self.free_levels]

    def _theta_from_log_odds(self, log_odds: Array) -> Array:
        """Return the contrasts between the classes of the log odds (B, g, free levels)."""
        return contrasts_of(log_odds)

    def _level_scores(self, level_coordinates: Array) -> Array:
        """Return the effects u'M (B, g, L)."""
        return level_coordinates @ self._centring

    def _level_jacobian(self, state: State, rows: FactorRows) -> Array:
        """Return M times the indicators (B, g, free levels, n), which is the same in each class."""
        jacobian = (self._centring @ rows.indicators)[:, None]
        return np.broadcast_to(jacobian, (len(state.theta), self.g, *jacobian.shape[2:]))

    def curvature(
        self, state: State, rows: FactorRows, scored: ChunkScores, weights: Array
    ) -> Array:
        """Extend the inner curvature by zeros, because the scores are linear in u."""
        inner = self.inner.curvature(self._inner_state(state), rows.numeric, scored.work, weights)
        return self._block_diagonal(state, inner, 0.0)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Subtract the ridge penalty (prior/2) Σ effect² from the inner family's log prior."""
        inner_value, inner_gradient, inner_hessian = self.inner.log_prior(self._inner_state(state))
        ridge = self.spec.prior + LEAST_RIDGE
        effects = state.classes.parts.level_scores  # (B, g, L)
        level_gradient = -ridge * effects @ self._centring.T
        level_hessian = -ridge * self._centring @ self._centring.T

        value = inner_value - ridge * (effects**2).sum(axis=(1, 2)) / 2
        gradient = np.concatenate([inner_gradient, level_gradient], axis=2)
        return value, gradient, self._block_diagonal(state, inner_hessian, level_hessian)

    def damping(self, state: State) -> Array:
        """Extend the inner damping by a rough information, as if all levels were equally common."""
        inner = self.inner.damping(self._inner_state(state))
        n = self.n[state.samples, None, None, None]
        factor_sizes = self.same_factor.sum(axis=1)  # (L,)
        information = n / (self.g / MAX_BERNOULLI_VARIANCE * factor_sizes)  # about each effect
        level_block = (self._centring * (information + self.spec.prior)) @ self._centring.T
        return self._block_diagonal(state, inner, level_block)
