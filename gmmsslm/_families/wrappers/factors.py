"""Factors beside any row-wise family: each adds log P(level | k) to the scores.

Within a class they are independent of each other and of the numeric features. A factor's column
holds its level's position from 0, or NaN.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from gmmsslm._core.arrays import Array, chunks, consecutive, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block, optional
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.rowwise import Classes, RowwiseFamily
from gmmsslm._families.shared.ties import Free, Tie

_SMOOTHING = 0.5  # pseudo-rows of every level in every class


def split_columns_by_kind(levels: tuple[int, ...]) -> tuple[Array, Array, list[slice]]:
    """The numeric columns, the factors' columns, and each factor's place among all levels."""
    counts = np.array(levels)
    return np.flatnonzero(counts == 0), np.flatnonzero(counts), consecutive(counts[counts > 0])


def _indicators(codes: Array, parts: list[slice]) -> Array:
    """(..., factors, n) to (..., levels, n); a blank has none."""
    owner = np.concatenate([np.full(x.stop - x.start, j) for j, x in enumerate(parts)])
    level = np.concatenate([np.arange(x.stop - x.start) for x in parts])
    return (codes[..., owner, :] == level[:, None]).astype(float)


class FactorRule(NamedTuple):
    """A rule for the numeric features, and P(level | class) (..., g, levels).

    Without a density, ``probabilities`` holds the exponentials of the levels' effects.
    """

    inner: Any
    probabilities: Array
    levels: tuple[int, ...]

    @property
    def has_density(self) -> bool:
        return self.inner.has_density

    @property
    def pi(self) -> Array:
        return self.inner.pi

    @property
    def p(self) -> int:
        return len(self.levels)

    def select(self, index: Any) -> "FactorRule":
        return FactorRule(self.inner.select(index), self.probabilities[index], self.levels)

    def scores(self, rows: Array) -> Array:
        numeric, factors, parts = split_columns_by_kind(self.levels)
        scores = self.inner.scores(rows[..., numeric, :])
        for some in chunks(rows.shape[-1], parts[-1].stop):
            own = np.log(self.probabilities) @ _indicators(rows[..., factors, some], parts)
            scores[..., some] += np.moveaxis(own, -2, 0)
        return scores

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        numeric, factors, parts = split_columns_by_kind(self.levels)
        rows = np.empty((*shape[:-1], self.p, shape[-1]))
        rows[..., numeric, :], classes = self.inner.draw(shape, rng)
        for column, part in zip(factors, parts, strict=True):
            thresholds = self.probabilities[:, part].cumsum(1)[classes, :-1]
            rows[..., column, :] = (rng.random((*shape, 1)) > thresholds).sum(-1)
        return rows, classes

    def blocks(self) -> list[Block]:
        own = Block("level_prob", self.probabilities, ("class", "level"), "logit")
        if not self.has_density:
            own = Block("level_effect", np.log(self.probabilities), ("class", "level"))
        return [*self.inner.blocks(), own]

    def ellipses(self, rows: Array) -> Any:
        return optional(self.inner, "ellipses", rows[split_columns_by_kind(self.levels)[0]])

    def marginal(self, columns: list[int]) -> Any:
        numeric = split_columns_by_kind(self.levels)[0].tolist()
        return optional(self.inner, "marginal", [numeric.index(j) for j in columns])

    def expected_cells(self, rows: Array, tau: Array) -> Array | None:
        """A factor's is its most probable level."""
        numeric, factors, parts = split_columns_by_kind(self.levels)
        means = optional(self.inner, "expected_cells", rows[numeric], tau)
        if means is None:
            return None
        expected = np.empty_like(rows)
        expected[numeric] = means
        expected[factors] = [(self.probabilities[:, part].T @ tau).argmax(0) for part in parts]
        return expected


class Factors(RowwiseFamily):
    """The last coordinates are the log odds of each later level against its factor's first."""

    def __init__(self, inner: type[RowwiseFamily], spec: Spec, sample: Sample, like: Any) -> None:
        self.numeric, self.factors, self.parts = split_columns_by_kind(spec.levels)
        numeric = sample._replace(rows=sample.rows[:, self.numeric])
        self.inner = inner(spec._replace(levels=()), numeric, like and like.inner)
        sizes = [part.stop - part.start for part in self.parts]
        self.factor_of = np.repeat(np.arange(len(sizes)), sizes)
        self.later = np.setdiff1d(np.arange(sum(sizes)), [part.start for part in self.parts])
        self.members = 1.0 * (self.factor_of[:, None] == self.factor_of)  # levels of one factor
        super().__init__(spec, sample, like)

    def make_ties(self, spec: Spec, p: int, g: int) -> list[Tie]:  # type: ignore[override]
        return [*self.inner.ties, Free(g, len(self.later))]

    def standardise(self, sample: Sample, like: Any) -> Sample:
        self.log_jacobian = self.inner.log_jacobian
        white, codes = self.inner.sample.rows, sample.rows[:, self.factors]
        codes = np.broadcast_to(codes, (len(white), *codes.shape[1:]))
        return sample._replace(rows=np.concatenate([white, codes], axis=1))

    def adopt(self, sample: Sample) -> None:
        super().adopt(sample)
        self.inner = self.inner.on(sample._replace(rows=sample.rows[:, : len(self.numeric)]))  # type: ignore[assignment]

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def standard_rows(self) -> Array:
        indicators = self._levels_in(self.sample.rows)[:, self.later]
        centred = indicators - indicators.mean(2, keepdims=True)
        return np.concatenate([self.inner.standard_rows, 2 * centred], axis=1)

    def _levels_in(self, rows: Array) -> Array:
        return _indicators(rows[:, len(self.numeric) :], self.parts)

    def _theta(self, inner: Array, probabilities: Array) -> Array:
        firsts = np.array([part.start for part in self.parts])[self.factor_of]
        log_odds = np.log(probabilities / probabilities[..., firsts])[..., self.later]
        own = self._tied(log_odds)
        return np.hstack([inner, np.broadcast_to(own, (len(inner), own.shape[1]))])

    def _tied(self, log_odds: Array) -> Array:
        """(B, g, later levels) as their part of θ."""
        return log_odds.reshape(len(log_odds), -1)

    def start(self, shares: Array | None, samples: Array) -> Array:
        sample = self.sample.select(samples)
        weights = sample.labelled[:, None] + (0.0 if shares is None else shares)
        counts = weights @ transposed(self._levels_in(sample.rows))[:, None] + _SMOOTHING
        return self._theta(self.inner.start(shares, samples), counts.reshape(-1, *counts.shape[2:]))

    def pack(self, rule: FactorRule) -> Array:
        return self._theta(self.inner.pack(rule.inner), rule.probabilities)

    def decode(self, coordinates: Array) -> Classes:
        inner = self.inner.decode(coordinates[..., : self.inner.width])
        log_odds = np.zeros((*coordinates.shape[:2], len(self.factor_of)))
        log_odds[..., self.later] = coordinates[..., self.inner.width :]
        log_chances = [log_softmax(log_odds[..., part], axis=-1) for part in self.parts]
        return Classes(coordinates, inner.least_variance, (inner, np.concatenate(log_chances, -1)))

    @staticmethod
    def _inner_state(state: State) -> State:
        return state._replace(classes=state.classes.parts[0])

    def rule(self, state: State) -> FactorRule:
        inner = self.inner.rule(self._inner_state(state))
        return FactorRule(inner, np.exp(state.classes.parts[1]), self.spec.levels)

    def spikes(self, theta: Array, samples: Array) -> Array | None:
        return self.inner.spikes(theta[:, : self.inner.size], samples)

    def expand(self, rows: Array) -> tuple[Any, Array, Array]:
        """The numeric rows, each level's indicator, and whether its factor is seen."""
        indicators = self._levels_in(rows)
        return (
            self.inner.expand(rows[:, : len(self.numeric)]),
            indicators,
            self.members @ indicators,
        )

    def scores(self, state: State, rows: Any) -> ChunkScores:
        (numeric, indicators, seen), log_chances = rows, state.classes.parts[1]
        inner = self.inner.scores(self._inner_state(state), numeric)
        jacobian = np.concatenate(
            [inner.jacobian, self._level_jacobian(state, indicators, seen)], 2
        )
        return ChunkScores(
            inner.scores + (log_chances @ indicators).swapaxes(0, 1), jacobian, inner
        )

    def _level_jacobian(self, state: State, indicators: Array, seen: Array) -> Array:
        chances = np.exp(state.classes.parts[1])[..., self.later, None]
        return indicators[:, None, self.later] - seen[:, None, self.later] * chances

    def _block_diagonal(self, inner: Any, own: Any, state: State) -> Array:
        width = self.inner.width
        matrix = np.zeros((len(state.theta), self.g, self.width, self.width))
        matrix[..., :width, :width] = inner
        matrix[..., width:, width:] = own
        return matrix

    def _bordered(self, inner: Any, state: State, counts: Array) -> Array:
        """A matrix by the inner coordinates, then the covariance of so many rows' indicators."""
        chances = np.exp(state.classes.parts[1])[..., self.later]
        same_factor = self.members[np.ix_(self.later, self.later)]
        covariance = chances[..., None] * np.eye(len(self.later)) - same_factor * outer(
            chances, chances
        )
        return self._block_diagonal(inner, counts[..., None] * covariance, state)

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> Array:
        inner = self.inner.curvature(self._inner_state(state), rows[0], scored.work, weights)
        return self._bordered(inner, state, -weights @ transposed(rows[2][:, self.later]))

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        value, gradient, hessian = self.inner.log_prior(self._inner_state(state))
        log_chances, counts = state.classes.parts[1], _SMOOTHING * self.members.sum(1)[self.later]
        slopes = _SMOOTHING - counts * np.exp(log_chances)[..., self.later]
        value = value + _SMOOTHING * log_chances.sum((1, 2))
        return value, np.concatenate([gradient, slopes], 2), self._bordered(hessian, state, -counts)

    def damping(self, state: State) -> Array:
        counts = self.n[state.samples, None, None] / self.g
        return self._bordered(self.inner.damping(self._inner_state(state)), state, counts)
