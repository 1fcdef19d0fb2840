"""Factors (categorical features), added to any row-wise family of the numeric features.

Within a class, the factors are independent of each other and of the numeric features. So each
factor adds log P(level | class k) to the score a_k, and a missing value adds nothing.

In the rows, the column of a factor holds the position of its level, counted from 0, or NaN. In the
parameters, the levels of all factors lie one after another along a single axis, whose length is
written L in shapes. The first level of each factor is its reference, and the others are its *free*
levels.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from gmmsslm._core.arrays import Array, chunks, consecutive, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block, Rule, optional
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.rowwise import Classes, RowwiseFamily
from gmmsslm._families.shared.ties import Free, Tie

# The pseudo-rows of every level in every class. They keep each probability above zero.
_SMOOTHING = 0.5


def split_columns_by_kind(levels: tuple[int, ...]) -> tuple[Array, Array, list[slice]]:
    """Return the numeric columns, the factor columns, and each factor's slice of the L levels.

    ``levels`` has the number of levels of each column, which is 0 for a numeric column.
    """
    n_levels = np.array(levels)
    numeric_columns = np.flatnonzero(n_levels == 0)
    factor_columns = np.flatnonzero(n_levels)
    return numeric_columns, factor_columns, consecutive(n_levels[n_levels > 0])


def _indicators(codes: Array, level_slices: list[slice]) -> Array:
    """Convert level codes (..., factors, n) to indicators (..., L, n), which are 0 for NaN."""
    sizes = [levels.stop - levels.start for levels in level_slices]
    factor_of_level = np.repeat(np.arange(len(sizes)), sizes)
    code_of_level = np.concatenate([np.arange(size) for size in sizes])
    return (codes[..., factor_of_level, :] == code_of_level[:, None]).astype(float)


class FactorRule(NamedTuple):
    """A fitted rule for numeric features and factors, or a batch of them.

    If the rule has no density, ``probabilities`` holds the exponentials of the levels' effects
    instead (see ``level_effects.py``). In both cases their logarithms are added to the scores.
    """

    inner: Rule  # the rule for the numeric features
    probabilities: Array  # P(level | class) (..., g, L)
    levels: tuple[int, ...]  # the number of levels of each column, or 0 if it is numeric

    @property
    def has_density(self) -> bool:
        """Whether the model describes the distribution of the features."""
        return self.inner.has_density

    @property
    def pi(self) -> Array:
        """The class proportions (..., g)."""
        return self.inner.pi

    @property
    def p(self) -> int:
        """The number of features, with each factor counted once."""
        return len(self.levels)

    def select(self, index: Any) -> "FactorRule":
        """Index the batch."""
        return FactorRule(self.inner.select(index), self.probabilities[index], self.levels)

    def scores(self, rows: Array) -> Array:
        """Return the numeric features' scores plus Σ log P(level | class), as (g, ..., n)."""
        numeric_columns, factor_columns, level_slices = split_columns_by_kind(self.levels)
        scores = self.inner.scores(rows[..., numeric_columns, :])
        log_probabilities = np.log(self.probabilities)
        n_levels = level_slices[-1].stop
        for chunk in chunks(rows.shape[-1], n_levels):
            indicators = _indicators(rows[..., factor_columns, chunk], level_slices)
            scores[..., chunk] += np.moveaxis(log_probabilities @ indicators, -2, 0)
        return scores

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw the classes and the numeric features, and then each factor given the class."""
        numeric_columns, factor_columns, level_slices = split_columns_by_kind(self.levels)
        rows = np.empty((*shape[:-1], self.p, shape[-1]))
        rows[..., numeric_columns, :], classes = self.inner.draw(shape, rng)
        for column, levels in zip(factor_columns, level_slices, strict=True):
            cumulative = self.probabilities[:, levels].cumsum(axis=1)
            thresholds = cumulative[classes, :-1]
            rows[..., column, :] = (rng.random((*shape, 1)) > thresholds).sum(axis=-1)
        return rows, classes

    def blocks(self) -> list[Block]:
        """Return the blocks of the numeric features, followed by one for the levels."""
        axes = ("class", "level")
        if self.has_density:
            level_block = Block("level_prob", self.probabilities, axes, "logit")
        else:
            level_block = Block("level_effect", np.log(self.probabilities), axes)
        return [*self.inner.blocks(), level_block]

    def ellipses(self, rows: Array) -> tuple[Rule, Array] | None:
        """Return the elliptical classes of the numeric features, and the rows on their scale."""
        numeric_columns, _, _ = split_columns_by_kind(self.levels)
        return optional(self.inner, "ellipses", rows[numeric_columns])

    def marginal(self, columns: list[int]) -> Rule | None:
        """Return the marginal rule of some numeric columns, if the inner rule has one."""
        numeric_columns, _, _ = split_columns_by_kind(self.levels)
        numeric_list = numeric_columns.tolist()
        positions = [numeric_list.index(column) for column in columns]
        return optional(self.inner, "marginal", positions)

    def expected_cells(self, rows: Array, tau: Array) -> Array | None:
        """Return the values (p, n) to impute, given the posterior probabilities τ (g, n).

        A numeric feature gets its conditional mean. A factor gets its most probable level, which
        maximises Σ_k τ_k P(level | k).
        """
        numeric_columns, factor_columns, level_slices = split_columns_by_kind(self.levels)
        means = optional(self.inner, "expected_cells", rows[numeric_columns], tau)
        if means is None:
            return None
        imputed = np.empty_like(rows)
        imputed[numeric_columns] = means
        for column, levels in zip(factor_columns, level_slices, strict=True):
            imputed[column] = (self.probabilities[:, levels].T @ tau).argmax(axis=0)
        return imputed


class FactorParameters(NamedTuple):
    """The decoded parameters of a model with factors, for B parameter vectors."""

    inner: Classes  # those of the numeric features
    level_scores: Array  # what each level adds to each class's score (B, g, L)


class FactorRows(NamedTuple):
    """A chunk of rows, prepared for `Factors.scores`."""

    numeric: Any  # the numeric features, as the inner family's `expand` returns them
    indicators: Array  # 1 if the row has this level (B or 1, L, n)
    observed: Array  # 1 if the row has any level of this level's factor (B or 1, L, n)


class Factors(RowwiseFamily):
    """A family with a density for the numeric features, extended by factors.

    The coordinates of a class are those of the inner family, followed by the log odds of each free
    level against its reference level. Write φ for the probabilities of a factor's free levels and
    z for a row's indicators of them. If the factor is observed, it has the usual multinomial
    derivatives: the gradient z − φ and the Hessian −(diag(φ) − φφ').
    """

    def __init__(
        self, inner: type[RowwiseFamily], spec: Spec, sample: Sample, like: Rule | None
    ) -> None:
        """Build the family ``inner`` on the numeric columns, and lay out the factors' levels."""
        self.numeric_columns, self.factor_columns, self.level_slices = split_columns_by_kind(
            spec.levels
        )
        numeric_spec = spec._replace(levels=())
        numeric_sample = sample._replace(rows=sample.rows[:, self.numeric_columns])
        numeric_like = None
        if like is not None:
            assert isinstance(like, FactorRule)
            numeric_like = like.inner
        self.inner = inner(numeric_spec, numeric_sample, numeric_like)

        sizes = [levels.stop - levels.start for levels in self.level_slices]
        references = [levels.start for levels in self.level_slices]
        self.reference_of_level = np.repeat(references, sizes)  # (L,)
        self.free_levels = np.setdiff1d(np.arange(sum(sizes)), references)
        # (L, L), with 1 where two levels belong to the same factor
        is_same_factor = self.reference_of_level[:, None] == self.reference_of_level
        self.same_factor = is_same_factor.astype(float)
        super().__init__(spec, sample, like)

    # The ties depend on the inner family, so this cannot be a class method as it is in the base.
    def make_ties(self, spec: Spec, p: int, g: int) -> list[Tie]:  # type: ignore[override]
        """Add a tie for the log odds of the levels, which are free in each class."""
        return [*self.inner.ties, Free(g, len(self.free_levels))]

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        """Put the inner family's standardised columns first, and the factors' codes after them."""
        self.log_jacobian = self.inner.log_jacobian
        numeric = self.inner.sample.rows
        codes = sample.rows[:, self.factor_columns]
        # Samples that have the same rows may have been standardised differently.
        codes = np.broadcast_to(codes, (len(numeric), *codes.shape[1:]))
        return sample._replace(rows=np.concatenate([numeric, codes], axis=1))

    def adopt(self, sample: Sample) -> None:
        """Take a standardised sample, and pass its numeric columns to the inner family."""
        super().adopt(sample)
        numeric_sample = sample._replace(rows=self._numeric_of(sample.rows))
        self.inner = self.inner.on(numeric_sample)  # type: ignore[assignment]

    @property
    def is_penalised(self) -> bool:
        """True, because the parameters of the levels always have a prior."""
        return True

    @property
    def standard_rows(self) -> Array:
        """The standardised numeric features, followed by centred indicators of the free levels."""
        indicators = self._indicators_of(self.sample.rows)[:, self.free_levels]
        centred = indicators - indicators.mean(axis=2, keepdims=True)
        # Doubling gives unit variance to a level that half of the rows have.
        return np.concatenate([self.inner.standard_rows, 2 * centred], axis=1)

    def _numeric_of(self, rows: Array) -> Array:
        """Return the numeric columns of standardised rows (S, p, n)."""
        return rows[:, : len(self.numeric_columns)]

    def _indicators_of(self, rows: Array) -> Array:
        """Return the indicators (S, L, n) of the levels in standardised rows (S, p, n)."""
        return _indicators(rows[:, len(self.numeric_columns) :], self.level_slices)

    def _append_levels(self, inner_theta: Array, frequencies: Array) -> Array:
        """Append the levels' parameters to the inner θ, from probabilities or counts (B, g, L)."""
        log_odds = np.log(frequencies / frequencies[..., self.reference_of_level])
        level_theta = self._theta_from_log_odds(log_odds[..., self.free_levels])
        level_theta = np.broadcast_to(level_theta, (len(inner_theta), level_theta.shape[1]))
        return np.hstack([inner_theta, level_theta])

    def _theta_from_log_odds(self, log_odds: Array) -> Array:
        """Return the levels' part of θ for the log odds (B, g, free levels)."""
        return log_odds.reshape(len(log_odds), -1)

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return the inner family's starting values, and the smoothed frequencies of the levels."""
        sample = self.sample.select(samples)
        guessed = 0.0 if memberships is None else memberships
        weights = sample.labelled[:, None] + guessed  # (B, k, g, n), for k guesses
        counts = weights @ transposed(self._indicators_of(sample.rows))[:, None] + _SMOOTHING
        counts = counts.reshape(-1, *counts.shape[2:])  # (B·k, g, L)
        return self._append_levels(self.inner.start(memberships, samples), counts)

    def pack(self, rule: FactorRule) -> Array:
        """Return θ for a batch of rules."""
        return self._append_levels(self.inner.pack(rule.inner), rule.probabilities)

    def decode(self, coordinates: Array) -> Classes:
        """Decode the inner family's coordinates, and then those of the levels."""
        inner = self.inner.decode(coordinates[..., : self.inner.width])
        level_scores = self._level_scores(coordinates[..., self.inner.width :])
        return Classes(coordinates, inner.min_variance, FactorParameters(inner, level_scores))

    def _level_scores(self, level_coordinates: Array) -> Array:
        """Return log P(level | class) (B, g, L) from the log odds of the free levels."""
        log_odds = np.zeros((*level_coordinates.shape[:2], len(self.same_factor)))
        log_odds[..., self.free_levels] = level_coordinates
        by_factor = [log_softmax(log_odds[..., levels], axis=-1) for levels in self.level_slices]
        return np.concatenate(by_factor, axis=-1)

    def _free_probabilities(self, state: State) -> Array:
        """Return the probabilities φ of the free levels (B, g, free levels)."""
        return np.exp(state.classes.parts.level_scores)[..., self.free_levels]

    @staticmethod
    def _inner_state(state: State) -> State:
        """Return the state with the inner family's decoded parameters in place of this one's."""
        return state._replace(classes=state.classes.parts.inner)

    def rule(self, state: State) -> FactorRule:
        """Return the rules in the user's units."""
        inner = self.inner.rule(self._inner_state(state))
        probabilities = np.exp(state.classes.parts.level_scores)
        return FactorRule(inner, probabilities, self.spec.levels)

    def spurious_maxima(self, theta: Array, samples: Array) -> Array | None:
        """Flag the spurious maxima, which only the numeric features can cause."""
        return self.inner.spurious_maxima(theta[:, : self.inner.size], samples)

    def expand(self, rows: Array) -> FactorRows:
        """Prepare the numeric features of a chunk of rows, and the indicators of its levels."""
        indicators = self._indicators_of(rows)
        return FactorRows(
            numeric=self.inner.expand(self._numeric_of(rows)),
            indicators=indicators,
            observed=self.same_factor @ indicators,
        )

    def scores(self, state: State, rows: FactorRows) -> ChunkScores:
        """Add the levels' terms to the inner scores (g, B, n), and extend their Jacobian."""
        inner = self.inner.scores(self._inner_state(state), rows.numeric)
        factor_scores = state.classes.parts.level_scores @ rows.indicators  # (B, g, n)
        scores = inner.scores + factor_scores.swapaxes(0, 1)
        jacobian = np.concatenate([inner.jacobian, self._level_jacobian(state, rows)], axis=2)
        return ChunkScores(scores, jacobian, inner)

    def _level_jacobian(self, state: State, rows: FactorRows) -> Array:
        """Return z − φ (B, g, free levels, n), or 0 where the factor is missing."""
        probabilities = self._free_probabilities(state)[..., None]
        indicators = rows.indicators[:, None, self.free_levels]
        observed = rows.observed[:, None, self.free_levels]
        return indicators - observed * probabilities

    def _level_information(self, state: State, counts: Array) -> Array:
        """Return the multinomial information, counts · (diag(φ) − φφ'), of every factor.

        ``counts`` is the number of rows that observe each free level's factor, and broadcasts to
        (B, g, free levels). The result is (B, g, free levels, free levels).
        """
        probabilities = self._free_probabilities(state)
        same_factor = self.same_factor[np.ix_(self.free_levels, self.free_levels)]
        diagonal = probabilities[..., None] * np.eye(len(self.free_levels))
        covariance = diagonal - same_factor * outer(probabilities, probabilities)
        return counts[..., None] * covariance

    def _block_diagonal(
        self, state: State, inner_block: Array | float, level_block: Array | float
    ) -> Array:
        """Join a block for the inner coordinates and one for the levels, into (B, g, d, d)."""
        inner_width = self.inner.width
        matrix = np.zeros((len(state.theta), self.g, self.width, self.width))
        matrix[..., :inner_width, :inner_width] = inner_block
        matrix[..., inner_width:, inner_width:] = level_block
        return matrix

    def curvature(
        self, state: State, rows: FactorRows, scored: ChunkScores, weights: Array
    ) -> Array:
        """Return the weighted sum (B, g, d, d) of the scores' Hessians."""
        inner = self.inner.curvature(self._inner_state(state), rows.numeric, scored.work, weights)
        counts = weights @ transposed(rows.observed[:, self.free_levels])
        return self._block_diagonal(state, inner, self._level_information(state, -counts))

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Add the log-likelihood of the smoothing pseudo-rows to the inner family's log prior.

        That is ½ Σ log P(level | class), summed over all levels and classes.
        """
        inner_value, inner_gradient, inner_hessian = self.inner.log_prior(self._inner_state(state))
        log_probabilities = state.classes.parts.level_scores
        # The total of the pseudo-rows over all levels of each free level's factor
        counts = _SMOOTHING * self.same_factor.sum(axis=1)[self.free_levels]
        level_gradient = _SMOOTHING - counts * self._free_probabilities(state)
        level_hessian = self._level_information(state, -counts)

        value = inner_value + _SMOOTHING * log_probabilities.sum(axis=(1, 2))
        gradient = np.concatenate([inner_gradient, level_gradient], axis=2)
        return value, gradient, self._block_diagonal(state, inner_hessian, level_hessian)

    def damping(self, state: State) -> Array:
        """Extend the inner damping by the levels' information in classes of n/g rows each."""
        inner = self.inner.damping(self._inner_state(state))
        counts = self.n[state.samples, None, None] / self.g
        return self._block_diagonal(state, inner, self._level_information(state, counts))
