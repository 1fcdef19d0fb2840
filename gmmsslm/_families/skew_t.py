"""Skew-t classes (Azzalini and Capitanio 2003). The last p coordinates are the slant η.

With r = y − μ, m = ν + p and Student's distribution function T, Student's density is multiplied by

    2 T_m(x),      where x = s √(m / (ν + Q)) and s = η'r.

Users see α = ωη, where ω² is the diagonal of the scale matrix Σ.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtr

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.missing_values import no_blanks
from gmmsslm._families.shared.mixture import squared_distances
from gmmsslm._families.shared.ties import Free, Tie
from gmmsslm._families.student import Student, StudentMixture, student_kernel

# Azzalini and Arellano-Valle's (2013) penalty c₁ log(1 + c₂ η'Ση) keeps the slant finite.
_C1, _C2 = 0.875913, 0.856250
_DF_STEP = 3e-4  # in log m, since T has no closed derivative by its degrees of freedom


def log_t_cdf(x: Array, df: Array) -> Array:
    """log T_df(x); where T underflows, from the leading term of Mills' ratio."""
    cdf = stdtr(df, x)
    if (far := cdf < 1e-300).any():
        tail = student_kernel(x**2, df, 1) + np.log((df + x**2) / (df * np.maximum(-x, 1)))
        return np.where(far, tail, np.log(np.maximum(cdf, 1e-300)))
    return np.log(cdf)


def _spreads(sigma: Array) -> Array:
    """ω (..., g or 1, p)."""
    return np.sqrt(sigma.diagonal(0, -2, -1))


class SkewMixture(NamedTuple):
    """The classes before skewing, whose ``mu`` is no mean, and ``alpha`` (..., g, p)."""

    student: StudentMixture
    alpha: Array

    @property
    def has_density(self) -> bool:
        return True

    @property
    def pi(self) -> Array:
        return self.student.pi

    @property
    def p(self) -> int:
        return self.student.p

    @property
    def slant(self) -> Array:
        return self.alpha / _spreads(self.student.sigma)

    def select(self, index: Any) -> "SkewMixture":
        return SkewMixture(self.student.select(index), self.alpha[index])

    def scores(self, rows: Array) -> Array:
        if np.isnan(rows.sum()):
            raise ValueError(no_blanks(SkewStudent.title))
        mu, df = self.student.mu, self.student.df[..., None]
        centre = mu[..., :1, :]  # keeps the digits of rows far from the origin
        s = self.slant @ (rows - transposed(centre))
        s -= (self.slant * (mu - centre)).sum(-1, keepdims=True)
        squares = np.moveaxis(squared_distances(self.student, rows), 0, -2)
        skewing = log_t_cdf(s * np.sqrt((df + self.p) / (df + squares)), df + self.p)
        return self.student.scores(rows) + np.log(2) + np.moveaxis(skewing, -2, 0)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """A normal residual, reflected unless η'r exceeds a standard normal, over √(χ²/ν)."""
        rows, classes = self.student.gaussian.draw(shape, rng)
        centres, df = transposed(self.student.mu[classes]), self.student.df[classes]
        s = (transposed(self.slant[classes]) * (rows - centres)).sum(-2)
        stretch = np.sign(s - rng.standard_normal(shape)) * np.sqrt(df / rng.chisquare(df))
        return centres + stretch[..., None, :] * (rows - centres), classes

    def blocks(self) -> list[Block]:
        return [*self.student.blocks(), Block("alpha", self.alpha, ("class", "feature"))]

    def marginal(self, columns: list[int]) -> "SkewMixture":
        """Its slant is that of s's regression on the columns, shrunk by what they leave of s."""
        student, pulls = self.student.marginal(columns), self.student.sigma @ self.slant[..., None]
        slopes = np.linalg.solve(student.sigma, pulls[:, columns])[..., 0]
        left = (self.slant * pulls[..., 0]).sum(1) - (slopes * pulls[:, columns, 0]).sum(1)
        return SkewMixture(student, _spreads(student.sigma) * slopes / np.sqrt(1 + left)[:, None])


class Skewing(NamedTuple):
    """A chunk's L = log T_m(x), as a function of Q, log ν and s."""

    symmetric: ChunkScores
    slopes: Array  # of those three, by the coordinates (3, B, g, d, n)
    first: Array  # of L, by those three (3, B, g, n)
    second: Array  # (3, 3, B, g, n)


def _log_skewing(squares: Array, df: Array, s: Array, p: int) -> tuple[Array, Array, Array]:
    """L, and its first and second derivatives by Q, log ν and s."""
    m, spread = df + p, df + squares
    stretch = np.sqrt(m / spread)
    x, zero = s * stretch, np.zeros_like(s)

    # L by x and by log m
    nearby = m * np.exp(_DF_STEP * np.array([-1, 0, 1]))[:, None, None, None]
    below, value, above = logs = log_t_cdf(x, nearby)
    hazard_below, by_x, hazard_above = np.exp(student_kernel(x**2, nearby, 1) - logs)
    by_x_x = -by_x * (by_x + (m + 1) * x / (m + x**2))
    by_m, by_m_m = (above - below) / (2 * _DF_STEP), (above - 2 * value + below) / _DF_STEP**2
    by_x_m = (hazard_above - hazard_below) / (2 * _DF_STEP)

    # log m, log stretch and x by the three
    of_m, of_spread = df / m, df / spread
    m_slopes = np.array([zero, zero + of_m, zero])
    log_slopes = np.array([-1 / spread, of_m - of_spread, zero]) / 2
    x_slopes = x * log_slopes
    x_slopes[2] = stretch
    x_bends = x_slopes[:, None] * log_slopes
    x_bends[:, 2] = x_bends[2]
    x_bends[0, 0] += x / spread**2 / 2
    x_bends[[0, 1], [1, 0]] += x * of_spread / spread / 2
    x_bends[1, 1] += x * (of_m * (1 - of_m) - of_spread * (1 - of_spread)) / 2

    second = by_x * x_bends + x_slopes[:, None] * (by_x_x * x_slopes + by_x_m * m_slopes)
    second += m_slopes[:, None] * (by_x_m * x_slopes + by_m_m * m_slopes)
    second[1, 1] += by_m * of_m * (1 - of_m)
    return value, by_x * x_slopes + by_m * m_slopes, second


class SkewStudent(Student):
    title = "skew-t classes"
    takes_blanks = False
    block_titles: ClassVar = Student.block_titles | {"alpha": "slant"}

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        return [*super().make_ties(spec, p, g), Free(g, p)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> SkewMixture:
        alpha = values.get("alpha", np.zeros_like(values["mu"]))  # a symmetric start has none
        return SkewMixture(super().rule_from(spec, values), alpha)

    @property
    def at_slant(self) -> slice:
        return slice(self.at_df + 1, None)

    def start(self, shares: Array | None, samples: Array) -> Array:
        """Each class leans the way its rows do, since no slant is nearly a stationary point."""
        sample, guess = self.sample.select(samples), self.sums.guess(shares, samples)
        weights = sample.labelled[:, None] + (0.0 if shares is None else shares)  # (B, k, g, n)
        rows = sample.rows if len(sample.rows) == 1 else sample.rows.repeat(weights.shape[1], 0)
        residuals = rows[:, None] - guess.mu[..., None]
        precision = np.linalg.inv(guess.sigma + 1e-12 * np.eye(self.p))
        squares = np.minimum((residuals * (precision @ residuals)).sum(2), 3 * self.p)
        lean = residuals @ (weights.reshape(squares.shape) * squares)[..., None]  # (B·k, g, p, 1)
        lean /= np.sqrt(transposed(lean) @ precision @ lean + 1e-300)
        theta = super().start(shares, samples)
        # A unit slant moves the mean by about 0.6 standard units, which the location takes back.
        theta[:, self.theta_parts[1]] -= 0.6 * lean.reshape(len(theta), -1)
        return np.hstack([theta, (precision @ lean).reshape(len(theta), -1)])

    def pack(self, rule: SkewMixture) -> Array:
        slant = rule.slant @ self.whitening.factor[:, 0]
        return np.hstack([super().pack(rule.student), slant.reshape(len(slant), -1)])

    def rule(self, state: State) -> SkewMixture:
        student = super().rule(state)
        slant = state.classes.coordinates[..., self.at_slant] @ self.whitening.inverse[:, 0]
        return SkewMixture(student, _spreads(student.sigma) * slant)

    def scores(self, state: State, rows: Any) -> ChunkScores:
        symmetric = super().scores(state, rows)
        distances, slant = symmetric.work, state.classes.coordinates[..., self.at_slant, None]
        s = (slant * distances.residuals).sum(2)
        value, first, second = _log_skewing(distances.squares, self._df(state), s, self.p)
        by_q, by_df, by_s = slopes = np.zeros((3, *symmetric.jacobian.shape))
        by_q[:, :, self.at_mu] = -2 * distances.pulls
        by_q[:, :, self.at_precision] = 2 * distances.products
        by_df[:, :, self.at_df] = 1
        by_s[:, :, self.at_mu], by_s[:, :, self.at_slant] = -slant, distances.residuals
        jacobian = symmetric.jacobian + np.einsum("abkn,abkdn->bkdn", first, slopes)
        scores = symmetric.scores + np.log(2) + value.swapaxes(0, 1)
        return ChunkScores(scores, jacobian, Skewing(symmetric, slopes, first, second))

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> Array:
        symmetric, slopes, (by_q, _, by_s), second = scored.work
        hessian = super().curvature(state, rows, symmetric, weights)
        weighted = np.einsum("acbkn,abkdn->cbkdn", second * weights, slopes)
        hessian += (weighted @ transposed(slopes)).sum(0)
        # What the bends of Q and of s add
        shrunk = -2 * weights * by_q
        residual = (symmetric.work.residuals @ shrunk[..., None])[..., 0]
        no_volume = np.zeros(shrunk.shape[:2])
        hessian += self._hessian(state.classes.parts, no_volume, shrunk.sum(-1), residual)
        cross = (weights * by_s).sum(-1)[..., None, None] * np.eye(self.p)
        hessian[..., self.at_mu, self.at_slant] -= cross
        hessian[..., self.at_slant, self.at_mu] -= cross
        return hessian

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        value, gradient, hessian = super().log_prior(state)
        sigma, at_p, at_slant = state.classes.parts.sigma, self.at_precision, self.at_slant
        slant = state.classes.coordinates[..., at_slant]
        # u = η'Ση by the coordinates, through v = Ση and dΣ = −Σ dP Σ
        v = (sigma @ slant[..., None])[..., 0]
        turned = self.entries.times(v)  # E_e v (B, g, p, entries)
        slopes, bends = np.zeros_like(gradient), np.zeros_like(hessian)
        slopes[..., at_p], slopes[..., at_slant] = -(v[..., None] * turned).sum(-2), 2 * v
        bends[..., at_p, at_p] = 2 * transposed(turned) @ sigma @ turned
        bends[..., at_slant, at_p] = -2 * sigma @ turned
        bends[..., at_p, at_slant] = transposed(bends[..., at_slant, at_p])
        bends[..., at_slant, at_slant] = 2 * sigma
        size = 1 + _C2 * np.abs((slant * v).sum(-1))
        slopes *= _C2 / size[..., None]
        hessian -= _C1 * (_C2 * bends / size[..., None, None] - outer(slopes, slopes))
        return value - _C1 * np.log(size).sum(1), gradient - _C1 * slopes, hessian

    def damping(self, state: State) -> Array:
        damping, sigma = super().damping(state), state.classes.parts.sigma
        slant = state.classes.coordinates[..., self.at_slant, None]
        # Only the rows near the edge that a large slant makes say anything about it.
        rows = self.class_counts(state)[..., None, None] / (1 + transposed(slant) @ sigma @ slant)
        damping[..., self.at_slant, self.at_slant] = (rows / 2 + _C1) * sigma
        return damping
