"""Student t classes, each with its own degrees of freedom ν. log ν follows P's entries.

ρ(Q) = log Γ((ν + p)/2) − log Γ(ν/2) − (p/2) log πν − ((ν + p)/2) log(1 + Q/ν)
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, ndtr, stdtrit, zeta

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block
from gmmsslm._core.spec import Spec
from gmmsslm._families.elliptical import Elliptical
from gmmsslm._families.shared.mixture import (
    Mixture,
    blank_moments,
    elliptical_scores,
    outlines_at,
    squared_distances,
)
from gmmsslm._families.shared.ties import Fixed, Free, Tie

_STARTING_DF = 8.0
# The penalty c(ν/100 + 1/ν) keeps ν finite for Gaussian classes, and barely moves any other.
_PENALTY, _LARGE_DF = 0.01, 100.0


def student_kernel(squares: Array, df: Array, p: Any) -> Array:
    """The log density of a standard t row of p features, given its squared length."""
    constant = gammaln((df + p) / 2) - gammaln(df / 2) - p / 2 * np.log(np.pi * df)
    return constant - (df + p) / 2 * np.log1p(squares / df)


class StudentMixture(NamedTuple):
    """A `Mixture` whose ``sigma`` holds scale matrices, with degrees of freedom ``df`` (..., g)."""

    pi: Array
    mu: Array
    sigma: Array
    df: Array
    df_is_fixed: bool = False

    @property
    def has_density(self) -> bool:
        return True

    @property
    def p(self) -> int:
        return self.mu.shape[-1]

    @property
    def gaussian(self) -> Mixture:
        return Mixture(self.pi, self.mu, self.sigma)

    def select(self, index: Any) -> "StudentMixture":
        return StudentMixture(*self.gaussian.select(index), self.df[index], self.df_is_fixed)

    def scores(self, rows: Array) -> Array:
        def kernel(squares: Array, dimension: Any) -> Array:
            return student_kernel(squares, self.df[..., None], dimension)

        return elliptical_scores(self.gaussian, rows, kernel)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        rows, classes = self.gaussian.draw(shape, rng)
        centres, df = transposed(self.mu[classes]), self.df[classes]
        stretch = np.sqrt(df / rng.chisquare(df))[..., None, :]
        return centres + stretch * (rows - centres), classes

    def blocks(self) -> list[Block]:
        df = Block("df", self.df, ("class",), "log", estimated=not self.df_is_fixed)
        return [*self.gaussian.blocks(), df]

    def ellipses(self, rows: Array) -> tuple["StudentMixture", Array]:
        return self, rows

    def marginal(self, columns: list[int]) -> "StudentMixture":
        return StudentMixture(*self.gaussian.marginal(columns), self.df, self.df_is_fixed)

    def outlines(self, outside: float) -> Array:
        return outlines_at(self.gaussian, self.df * np.expm1(-2 * np.log(outside) / self.df))

    def expected_cells(self, rows: Array, tau: Array) -> Array:
        return self.gaussian.expected_cells(rows, tau)

    def cell_quantiles(self, rows: Array, normal_scores: Array) -> Array:
        """Given d cells at a squared distance Q, a blank is t with ν + d and a wider scale."""
        means, variances = blank_moments(self.gaussian, rows)
        df = self.df[:, None, None] + (~np.isnan(rows)).sum(0)
        widening = (self.df[:, None] + squared_distances(self, rows))[:, None] / df
        steps = normal_scores[:, None, None, None]
        steps = -np.sign(steps) * stdtrit(df, ndtr(-np.abs(steps)))
        return means + steps * np.sqrt(variances * widening)


class Student(Elliptical):
    title = "Student t classes"
    block_titles: ClassVar = {"pi": "proportion", "mu": "location", "sigma": "scale"}

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        df = Free(g, 1) if spec.df is None else Fixed(g, np.log(spec.df))
        return [*super().make_ties(spec, p, g), df]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Any:
        df = values.get("df", np.full_like(values["pi"], _STARTING_DF))  # a Gaussian start has none
        df = df if spec.df is None else np.full_like(df, spec.df)
        return StudentMixture(values["pi"], values["mu"], values["sigma"], df, spec.df is not None)

    @property
    def is_penalised(self) -> bool:
        return True

    @property
    def at_df(self) -> int:
        return self.at_precision.stop

    def _df(self, state: State) -> Array:
        return np.exp(state.classes.coordinates[..., self.at_df, None])  # (B, g, 1)

    def _with_df(self, theta: Array, df: Array | float) -> Array:
        log_df = np.broadcast_to(np.log(df), (len(theta), self.g))
        return np.hstack([theta, log_df]) if self.spec.df is None else theta

    def start(self, shares: Array | None, samples: Array) -> Array:
        guess = self.sums.guess(shares, samples)
        # A t class has the covariance Σν/(ν − 2).
        theta = self._theta(guess._replace(sigma=guess.sigma * (1 - 2 / _STARTING_DF)))
        return self._with_df(theta, _STARTING_DF)

    def pack(self, rule: Any) -> Array:
        return self._with_df(super().pack(rule.gaussian), rule.df)

    def rule(self, state: State) -> Any:
        values = self.whitening.undo(self._mixture(state))._asdict()
        return Student.rule_from(self.spec, values | {"df": self._df(state)[..., 0]})

    def kernel(self, state: State, squares: Array, dimension: Any) -> tuple[Array, Array]:
        df = self._df(state)
        return student_kernel(squares, df, dimension), (df + dimension) / (df + squares)

    def scores(self, state: State, rows: Any) -> ChunkScores:
        scored = super().scores(state, rows)
        df, squares, p = self._df(state), scored.work.squares, scored.work.dimension
        by_df = digamma((df + p) / 2) - digamma(df / 2) - np.log1p(squares / df)
        by_df += (scored.work.weights * squares - p) / df
        scored.jacobian[:, :, self.at_df] = df * by_df / 2  # ∂ρ/∂ log ν
        return scored

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> Array:
        hessian = super().curvature(state, rows, scored, weights)
        df, squares, p = self._df(state), scored.work.squares, scored.work.dimension
        spread = (df + squares) ** 2
        by_q_q = (df + p) / spread / 2  # ρ''
        by_q_df = df * (p - squares) / spread / 2  # ∂ρ'/∂ log ν
        trigammas = zeta(2, (df + p) / 2) - zeta(2, df / 2)
        by_df_df = df**2 * trigammas / 4 + df * (squares**2 + df * p) / spread / 2
        by_df_df += scored.jacobian[:, :, self.at_df]  # ∂²ρ/∂(log ν)²

        # ∂Q by μ and by P: (B, g, d − 2, n)
        q_slopes = 2 * np.concatenate([-scored.work.pulls, scored.work.products], axis=2)
        weighted = q_slopes * (weights * by_q_q)[:, :, None]
        at_df, at_q = self.at_df, slice(1, self.at_df)
        hessian[..., at_q, at_q] += weighted @ transposed(q_slopes)
        mixed = (q_slopes @ (weights * by_q_df)[..., None])[..., 0]
        hessian[..., at_q, at_df] = hessian[..., at_df, at_q] = mixed
        hessian[..., at_df, at_df] = (weights * by_df_df).sum(-1)
        return hessian

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        value, gradient, hessian = super().log_prior(state)
        df = self._df(state)[..., 0]
        penalty = _PENALTY * (df / _LARGE_DF + 1 / df)
        gradient[..., self.at_df] = -_PENALTY * (df / _LARGE_DF - 1 / df)
        hessian[..., self.at_df, self.at_df] = -penalty
        return value - penalty.sum(1), gradient, hessian

    def damping(self, state: State) -> Array:
        damping, df, p = super().damping(state), self._df(state)[..., 0], self.p
        # A row's information about log ν is about this, and exactly so as ν grows.
        per_row = p * (p + 6) / (2 * (df + p + 2) ** 2)
        information = self.class_counts(state) * per_row + _PENALTY * df / _LARGE_DF
        damping[..., self.at_df, self.at_df] = information
        return damping
