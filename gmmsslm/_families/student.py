"""Multivariate Student t classes, each with its own degrees of freedom ν.

In the notation of ``elliptical.py``, the kernel and the weight of a row are

    ρ(Q) = log Γ((ν + p)/2) − log Γ(ν/2) − (p/2) log πν − ((ν + p)/2) log(1 + Q/ν),
    ω = −2ρ'(Q) = (ν + p)/(ν + Q).

Σ is the scale matrix. If ν > 2, the covariance is Σν/(ν − 2). The coordinate log ν follows the
entries of P.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, ndtr, stdtrit, zeta

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block, Rule
from gmmsslm._core.spec import Spec
from gmmsslm._families.elliptical import Elliptical, RowTerms
from gmmsslm._families.shared.missing_values import MissingPatterns
from gmmsslm._families.shared.mixture import (
    Mixture,
    conditional_moments,
    elliptical_scores,
    outlines_at,
    squared_distances,
)
from gmmsslm._families.shared.ties import Fixed, Free, Tie

_STARTING_DF = 8.0
# The likelihood of a Gaussian class may rise for ever with ν. To keep ν finite, this package
# subtracts the weak penalty _DF_PENALTY · (ν/_LARGE_DF + 1/ν) for each class.
_DF_PENALTY = 0.01
_LARGE_DF = 100.0


def student_kernel(squared_distances: Array, df: Array, p: int | Array) -> Array:
    """Return ρ(Q), the log density of a standard p-variate t at a point of squared length Q."""
    constant = gammaln((df + p) / 2) - gammaln(df / 2) - p / 2 * np.log(np.pi * df)
    return constant - (df + p) / 2 * np.log1p(squared_distances / df)


class StudentMixture(NamedTuple):
    """A fitted mixture of t classes, or a batch of them. It is the `Rule` of `Student`."""

    pi: Array  # (..., g)
    mu: Array  # the locations (..., g, p)
    sigma: Array  # the scale matrices (..., g or 1, p, p)
    df: Array  # ν (..., g)
    df_is_fixed: bool = False  # whether ν was specified instead of being estimated

    @property
    def has_density(self) -> bool:
        """True, because the model describes the distribution of the features."""
        return True

    @property
    def p(self) -> int:
        """The number of features."""
        return self.mu.shape[-1]

    @property
    def gaussian(self) -> Mixture:
        """The Gaussian mixture with the same π, μ and Σ."""
        return Mixture(self.pi, self.mu, self.sigma)

    def select(self, index: Any) -> "StudentMixture":
        """Index the batch."""
        return StudentMixture(*self.gaussian.select(index), self.df[index], self.df_is_fixed)

    def scores(self, rows: Array) -> Array:
        """Return a_k = log π_k + log t(y; μ_k, Σ_k, ν_k) for rows (..., p, n), as (g, ..., n)."""

        def kernel(distances: Array, dimension: int | Array) -> Array:
            """Evaluate ρ with the degrees of freedom of each class."""
            return student_kernel(distances, self.df[..., None], dimension)

        return elliptical_scores(self.gaussian, rows, kernel)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw rows and their classes, as y = μ + r √(ν/χ²_ν) with r from N(0, Σ)."""
        gaussian_rows, classes = self.gaussian.draw(shape, rng)
        locations = transposed(self.mu[classes])  # (..., p, n)
        df = self.df[classes]
        multiplier = np.sqrt(df / rng.chisquare(df))[..., None, :]
        return locations + multiplier * (gaussian_rows - locations), classes

    def blocks(self) -> list[Block]:
        """Return π, μ, Σ and ν as named blocks."""
        df = Block("df", self.df, ("class",), "log", estimated=not self.df_is_fixed)
        return [*self.gaussian.blocks(), df]

    def ellipses(self, rows: Array) -> tuple["StudentMixture", Array]:
        """Return the classes and the rows unchanged, since they are on the same scale."""
        return self, rows

    def marginal(self, columns: list[int]) -> "StudentMixture":
        """Return the marginal mixture of some columns, which has the same degrees of freedom."""
        return StudentMixture(*self.gaussian.marginal(columns), self.df, self.df_is_fixed)

    def outlines(self, outside: float) -> Array:
        """Return ellipses (g, 2, points) that leave out the proportion ``outside`` of each class.

        With two features P(Q > q) = (1 + q/ν)^(−ν/2), which is solved for q.
        """
        thresholds = self.df * np.expm1(-2 * np.log(outside) / self.df)
        return outlines_at(self.gaussian, thresholds)

    def expected_cells(self, rows: Array, tau: Array) -> Array:
        """Return the conditional means (p, n) of missing values, which do not depend on ν."""
        return self.gaussian.expected_cells(rows, tau)

    def cell_quantiles(self, rows: Array, normal_scores: Array) -> Array:
        """Return the quantiles (k, g, p, n) of each missing value, given its row and the class.

        Suppose that a row has d observed values, at the squared distance Q. Then a missing value
        has a t distribution with ν + d degrees of freedom. Its location is the Gaussian conditional
        mean, and its squared scale is the Gaussian conditional variance times (ν + Q)/(ν + d).
        The quantiles are at the probabilities Φ(z), for the k ``normal_scores`` z.
        """
        means, variances = conditional_moments(self.gaussian, rows)  # (g, p, n)
        n_observed = (~np.isnan(rows)).sum(axis=0)
        conditional_df = self.df[:, None, None] + n_observed  # (g, 1, n)
        inflation = (self.df[:, None] + squared_distances(self, rows))[:, None] / conditional_df
        z = normal_scores[:, None, None, None]
        # Working in the lower tail avoids probabilities that would be rounded to 1.
        t_quantiles = -np.sign(z) * stdtrit(conditional_df, ndtr(-np.abs(z)))
        return means + t_quantiles * np.sqrt(variances * inflation)


def student_mixture_from(spec: Spec, values: dict[str, Array]) -> StudentMixture:
    """Build a t mixture from the values of its blocks. A fixed ``spec.df`` overrides their ν."""
    # Starting values that come from a Gaussian fit have no degrees of freedom.
    df = values.get("df", np.full_like(values["pi"], _STARTING_DF))
    if spec.df is not None:
        df = np.full_like(df, spec.df)
    return StudentMixture(
        pi=values["pi"],
        mu=values["mu"],
        sigma=values["sigma"],
        df=df,
        df_is_fixed=spec.df is not None,
    )


class Student(Elliptical):
    """The family of Student t classes. It adds the derivatives that involve ρ'' or ν."""

    title = "Student t classes"
    references: tuple[str, ...] = ("mclachlan",)
    block_titles: ClassVar = {"pi": "proportion", "mu": "location", "sigma": "scale"}

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Add a tie for log ν, which is free in each class unless ``spec.df`` fixes it."""
        log_df = Free(g, 1) if spec.df is None else Fixed(g, np.log(spec.df))
        return [*super().make_ties(spec, p, g), log_df]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        """Build the t mixture from the values of its blocks."""
        return student_mixture_from(spec, values)

    @property
    def is_penalised(self) -> bool:
        """True, because ν always has a penalty."""
        return True

    @property
    def at_df(self) -> int:
        """The position of log ν among the coordinates."""
        return self.at_precision.stop

    def _df(self, state: State) -> Array:
        """Return ν (B, g, 1)."""
        return np.exp(state.classes.coordinates[..., self.at_df, None])

    def _append_df(self, theta: Array, df: Array | float) -> Array:
        """Append each class's log ν to θ, unless ν is fixed."""
        if self.spec.df is not None:
            return theta
        log_df = np.broadcast_to(np.log(df), (len(theta), self.g))
        return np.hstack([theta, log_df])

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return starting values of θ, from the mean and covariance of each class."""
        gaussian = self.sums.starting_mixtures(memberships, samples)
        # A t class has the covariance Σν/(ν − 2).
        scale = gaussian.sigma * (1 - 2 / _STARTING_DF)
        theta = self._theta_from_mixture(gaussian._replace(sigma=scale))
        return self._append_df(theta, _STARTING_DF)

    def pack(self, rule: Any) -> Array:
        """Return θ for a batch of rules: a `StudentMixture` here, and a subclass's type there."""
        return self._append_df(super().pack(rule.gaussian), rule.df)

    def rule(self, state: State) -> Rule:
        """Return the t mixtures in the user's units."""
        return self._student_mixture(state)

    def _student_mixture(self, state: State) -> StudentMixture:
        """Return π, μ, Σ and ν in the user's units."""
        values = self.whitening.undo(self._standardised_mixture(state))._asdict()
        values["df"] = self._df(state)[..., 0]
        return student_mixture_from(self.spec, values)

    def kernel(
        self, state: State, squared_distances: Array, dimension: int | Array
    ) -> tuple[Array, Array]:
        """Return ρ(Q) and ω = (ν + p)/(ν + Q), each (B, g, n)."""
        df = self._df(state)
        rho = student_kernel(squared_distances, df, dimension)
        omega = (df + dimension) / (df + squared_distances)
        return rho, omega

    def scores(self, state: State, rows: Array | MissingPatterns) -> ChunkScores:
        """Return the scores and their Jacobian, including the derivative by log ν.

        With the digamma function ψ,

            ∂ρ/∂log ν = (ν/2) [ψ((ν + p)/2) − ψ(ν/2) − log(1 + Q/ν) + (ωQ − p)/ν].
        """
        scored = super().scores(state, rows)
        terms: RowTerms = scored.work
        df = self._df(state)
        q = terms.squared_distances
        p = terms.dimension
        bracket = digamma((df + p) / 2) - digamma(df / 2) - np.log1p(q / df)
        bracket += (terms.omega * q - p) / df
        scored.jacobian[:, :, self.at_df] = df * bracket / 2
        return scored

    def curvature(
        self, state: State, rows: Array | MissingPatterns, scored: ChunkScores, weights: Array
    ) -> Array:
        """Return the weighted sum (B, g, d, d) of the scores' Hessians.

        To the terms of `Elliptical` it adds, by the chain rule through Q, those in

            ∂²ρ/∂Q²        = (ν + p) / 2(ν + Q)²,
            ∂²ρ/∂Q ∂log ν  = ν(p − Q) / 2(ν + Q)²,
            ∂²ρ/∂(log ν)²  = (ν²/4) [ψ'((ν + p)/2) − ψ'(ν/2)] + ν(Q² + νp) / 2(ν + Q)² + ∂ρ/∂log ν.
        """
        hessian = super().curvature(state, rows, scored, weights)
        terms: RowTerms = scored.work
        df = self._df(state)
        q = terms.squared_distances
        p = terms.dimension
        at_df = self.at_df

        # The second derivatives of ρ by Q and log ν, each (B, g, n)
        denominator = (df + q) ** 2
        by_q_q = (df + p) / denominator / 2
        by_q_df = df * (p - q) / denominator / 2
        trigamma_difference = zeta(2, (df + p) / 2) - zeta(2, df / 2)  # ψ'(x) = ζ(2, x)
        by_df_df = df**2 * trigamma_difference / 4 + df * (q**2 + df * p) / denominator / 2
        by_df_df += scored.jacobian[:, :, at_df]

        # The gradient of Q by μ and P (B, g, p + entries, n)
        q_gradient = 2 * np.concatenate(
            [-terms.precision_residuals, terms.residual_products], axis=2
        )
        at_both = slice(1, at_df)  # μ and P
        weighted_gradient = q_gradient * (weights * by_q_q)[:, :, None]
        hessian[..., at_both, at_both] += weighted_gradient @ transposed(q_gradient)
        cross_terms = (q_gradient @ (weights * by_q_df)[..., None])[..., 0]
        hessian[..., at_both, at_df] = cross_terms
        hessian[..., at_df, at_both] = cross_terms
        hessian[..., at_df, at_df] = (weights * by_df_df).sum(axis=-1)
        return hessian

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Subtract the penalty on ν from the log prior, its gradient and its Hessian."""
        value, gradient, hessian = super().log_prior(state)
        df = self._df(state)[..., 0]  # (B, g)
        penalty = _DF_PENALTY * (df / _LARGE_DF + 1 / df)
        gradient[..., self.at_df] = -_DF_PENALTY * (df / _LARGE_DF - 1 / df)
        # The penalty equals its own second derivative by log ν.
        hessian[..., self.at_df, self.at_df] = -penalty
        return value - penalty.sum(axis=1), gradient, hessian

    def damping(self, state: State) -> Array:
        """Add the approximate information about log ν to the Gaussian information."""
        damping = super().damping(state)
        df = self._df(state)[..., 0]
        p = self.p
        # This approximation to the information in one row becomes exact as ν grows.
        per_row = p * (p + 6) / (2 * (df + p + 2) ** 2)
        information = self.class_counts(state) * per_row + _DF_PENALTY * df / _LARGE_DF
        damping[..., self.at_df, self.at_df] = information
        return damping
