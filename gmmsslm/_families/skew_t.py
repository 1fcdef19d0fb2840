"""Multivariate skew-t classes (Azzalini and Capitanio 2003).

The density of a class is that of ``student.py``, multiplied by the skewing factor

    2 T_m(x),      where x = s √(m/(ν + Q)),   s = η'r   and   m = ν + p.

Here T_m is the distribution function of Student's t with m degrees of freedom, r = y − μ, and Q is
the squared Mahalanobis distance. The vector η is the slant, and makes up the last p coordinates of
the class. Results report α_j = η_j √Σ_jj instead, which does not depend on the features' units.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import stdtr

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Block
from gmmsslm._core.spec import Spec
from gmmsslm._families.elliptical import RowTerms
from gmmsslm._families.shared.missing_values import MissingPatterns, missing_values_message
from gmmsslm._families.shared.mixture import squared_distances
from gmmsslm._families.shared.ties import Free, Tie
from gmmsslm._families.student import (
    Student,
    StudentMixture,
    student_kernel,
    student_mixture_from,
)

# The penalty c₁ log(1 + c₂ η'Ση) of Azzalini and Arellano-Valle (2013) keeps the slant finite.
_PENALTY_C1 = 0.875913
_PENALTY_C2 = 0.856250
# T_m has no derivative by m in closed form, so we take central differences with this step in log m.
_LOG_DF_STEP = 3e-4
_TINY = 1e-300  # Smaller numbers are close to underflow.

# For starting values, Q is capped at this multiple of p, so that outliers do not decide the slant.
_START_DISTANCE_CAP = 3
_START_RIDGE = 1e-12  # Keeps a starting covariance invertible.
# A slant with η'Ση = 1 moves the mean from the location by about this Mahalanobis distance.
_UNIT_SLANT_SHIFT = 0.6

# The skewing factor depends on the coordinates only through three variables, indexed in this order.
_Q = 0
_LOG_DF = 1
_S = 2


def log_t_cdf(x: Array, df: Array) -> Array:
    """Return log T_ν(x), the log of Student's distribution function, without underflow.

    Far in the lower tail it uses the leading term of Mills' ratio, T_ν(x) ≈ t_ν(x)(ν + x²)/(ν|x|),
    where t_ν is the density.
    """
    cdf = stdtr(df, x)
    underflows = cdf < _TINY
    if not underflows.any():
        return np.log(cdf)
    # The two lower bounds affect only the elements that np.where discards.
    mills_ratio = (df + x**2) / (df * np.maximum(-x, 1))
    log_tail = student_kernel(x**2, df, 1) + np.log(mills_ratio)
    return np.where(underflows, log_tail, np.log(np.maximum(cdf, _TINY)))


def _feature_scales(sigma: Array) -> Array:
    """Return √Σ_jj (..., g or 1, p), which converts between η and α."""
    return np.sqrt(sigma.diagonal(axis1=-2, axis2=-1))


class SkewMixture(NamedTuple):
    """A fitted mixture of skew-t classes, or a batch of them. It is the `Rule` of `SkewStudent`."""

    student: StudentMixture  # the classes before skewing, so μ is a location and not the mean
    alpha: Array  # α (..., g, p)

    @property
    def has_density(self) -> bool:
        """True, because the model describes the distribution of the features."""
        return True

    @property
    def pi(self) -> Array:
        """The class proportions (..., g)."""
        return self.student.pi

    @property
    def p(self) -> int:
        """The number of features."""
        return self.student.p

    @property
    def slant(self) -> Array:
        """The slant η (..., g, p), in the user's units."""
        return self.alpha / _feature_scales(self.student.sigma)

    def select(self, index: Any) -> "SkewMixture":
        """Index the batch."""
        return SkewMixture(self.student.select(index), self.alpha[index])

    def scores(self, rows: Array) -> Array:
        """Return the t scores plus log 2T_m(x) for rows (..., p, n), as (g, ..., n)."""
        if np.isnan(rows.sum()):
            raise ValueError(missing_values_message(SkewStudent.title))
        mu = self.student.mu
        df = self.student.df[..., None]
        m = df + self.p

        # Measuring from the first class's location keeps s accurate for rows far from zero.
        origin = mu[..., :1, :]
        s = self.slant @ (rows - transposed(origin))  # (..., g, n)
        s -= (self.slant * (mu - origin)).sum(axis=-1, keepdims=True)
        q = np.moveaxis(squared_distances(self.student, rows), 0, -2)
        log_cdf = log_t_cdf(s * np.sqrt(m / (df + q)), m)
        return self.student.scores(rows) + np.log(2) + np.moveaxis(log_cdf, -2, 0)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw rows and their classes, as y = μ ± r √(ν/χ²_ν) with r from N(0, Σ).

        The sign is positive if η'r exceeds an independent standard normal variable.
        """
        gaussian_rows, classes = self.student.gaussian.draw(shape, rng)
        locations = transposed(self.student.mu[classes])  # (..., p, n)
        df = self.student.df[classes]
        s = (transposed(self.slant[classes]) * (gaussian_rows - locations)).sum(axis=-2)
        multiplier = np.sign(s - rng.standard_normal(shape))
        multiplier *= np.sqrt(df / rng.chisquare(df))
        return locations + multiplier[..., None, :] * (gaussian_rows - locations), classes

    def blocks(self) -> list[Block]:
        """Return π, μ, Σ, ν and α as named blocks."""
        return [*self.student.blocks(), Block("alpha", self.alpha, ("class", "feature"))]

    def marginal(self, columns: list[int]) -> "SkewMixture":
        """Return the marginal mixture of some columns, whose classes are again skew-t.

        Let b be the coefficients and v the residual variance of the regression of s = η'r on those
        columns, when r has the covariance Σ. The marginal slant is b/√(1 + v).
        """
        student = self.student.marginal(columns)
        covariance_with_s = self.student.sigma @ self.slant[..., None]  # Ση (g, p, 1)
        coefficients = np.linalg.solve(student.sigma, covariance_with_s[:, columns])[..., 0]
        total_variance = (self.slant * covariance_with_s[..., 0]).sum(axis=1)
        explained_variance = (coefficients * covariance_with_s[:, columns, 0]).sum(axis=1)
        residual_variance = total_variance - explained_variance
        divisor = np.sqrt(1 + residual_variance)[:, None]
        return SkewMixture(student, _feature_scales(student.sigma) * coefficients / divisor)


class SkewTerms(NamedTuple):
    """The intermediate results of `SkewStudent.scores` that the second derivatives use again.

    L = log T_m(x) is taken as a function of the three variables Q, log ν and s.
    """

    symmetric: ChunkScores  # the scores of the t classes before skewing
    variable_gradients: Array  # of the three variables by the coordinates (3, B, g, d, n)
    gradient: Array  # of L by the three variables (3, B, g, n)
    hessian: Array  # of L by the three variables (3, 3, B, g, n)


class _LogCdf(NamedTuple):
    """L = log T_m(x) and its derivatives by x and by log m (written ``m``), each (B, g, n)."""

    value: Array
    by_x: Array
    by_m: Array
    by_x_x: Array
    by_x_m: Array
    by_m_m: Array


def _log_cdf_derivatives(x: Array, m: Array) -> _LogCdf:
    """Return log T_m(x) with its first and second derivatives.

    The derivative by x is h = t_m(x)/T_m(x), and that of h is −h(h + (m + 1)x/(m + x²)). The
    derivatives by log m are central differences.
    """
    step = _LOG_DF_STEP
    nearby_m = m * np.exp(step * np.array([-1, 0, 1]))[:, None, None, None]
    log_cdf = log_t_cdf(x, nearby_m)  # (3, B, g, n)
    below, value, above = log_cdf
    h_below, h, h_above = np.exp(student_kernel(x**2, nearby_m, 1) - log_cdf)
    return _LogCdf(
        value=value,
        by_x=h,
        by_m=(above - below) / (2 * step),
        by_x_x=-h * (h + (m + 1) * x / (m + x**2)),
        by_x_m=(h_above - h_below) / (2 * step),
        by_m_m=(above - 2 * value + below) / step**2,
    )


def _log_skewing(q: Array, df: Array, s: Array, p: int) -> tuple[Array, Array, Array]:
    """Return L = log T_m(x), with its gradient and Hessian by the variables Q, log ν and s.

    This is the chain rule through log m and x = cs, where c = √(m/(ν + Q)). ``q`` and ``s`` are
    (B, g, n), and ``df`` is (B, g, 1). The results are (B, g, n), (3, B, g, n) and (3, 3, B, g, n).
    """
    m = df + p
    df_plus_q = df + q
    c = np.sqrt(m / df_plus_q)
    x = s * c
    log_cdf = _log_cdf_derivatives(x, m)

    # The gradients of log m, log c and x, each (3, B, g, n)
    zero = np.zeros_like(s)
    m_rate = df / m  # ∂log m/∂log ν
    q_rate = df / df_plus_q  # ∂log(ν + Q)/∂log ν
    log_m_gradient = np.array([zero, zero + m_rate, zero])
    log_c_gradient = np.array([-1 / df_plus_q, m_rate - q_rate, zero]) / 2
    x_gradient = x * log_c_gradient
    x_gradient[_S] = c

    # The Hessian of x is ∂x ∂log c + x ∂²log c. Its column for s follows by symmetry.
    x_hessian = x_gradient[:, None] * log_c_gradient
    x_hessian[:, _S] = x_hessian[_S]
    x_hessian[_Q, _Q] += x / df_plus_q**2 / 2
    x_hessian[[_Q, _LOG_DF], [_LOG_DF, _Q]] += x * q_rate / df_plus_q / 2
    x_hessian[_LOG_DF, _LOG_DF] += x * (m_rate * (1 - m_rate) - q_rate * (1 - q_rate)) / 2

    gradient = log_cdf.by_x * x_gradient + log_cdf.by_m * log_m_gradient
    gradient_of_by_x = log_cdf.by_x_x * x_gradient + log_cdf.by_x_m * log_m_gradient
    gradient_of_by_m = log_cdf.by_x_m * x_gradient + log_cdf.by_m_m * log_m_gradient
    hessian = log_cdf.by_x * x_hessian + x_gradient[:, None] * gradient_of_by_x
    hessian += log_m_gradient[:, None] * gradient_of_by_m
    hessian[_LOG_DF, _LOG_DF] += log_cdf.by_m * m_rate * (1 - m_rate)
    return log_cdf.value, gradient, hessian


class SkewStudent(Student):
    """The family of skew-t classes. It adds the log skewing factor to the scores of `Student`."""

    title = "skew-t classes"
    references = ("azzalini",)
    allows_missing_values = False
    block_titles: ClassVar = Student.block_titles | {"alpha": "slant"}

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Add a tie for the slant, which is free in each class."""
        return [*super().make_ties(spec, p, g), Free(g, p)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> SkewMixture:
        """Build the skew-t mixture from the values of its blocks."""
        # Starting values that come from a symmetric fit have no slant.
        alpha = values.get("alpha", np.zeros_like(values["mu"]))
        return SkewMixture(student_mixture_from(spec, values), alpha)

    @property
    def at_slant(self) -> slice:
        """The positions of η among the coordinates."""
        return slice(self.at_df + 1, None)

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return starting values of θ, with each class slanted in the direction of its skewness.

        A slant of zero would be a poor start, because it is almost a stationary point. So this
        package starts from η = Pu, where u is proportional to the sum of min(Q, 3p) r over the
        class's rows and has u'Pu = 1.
        """
        sample = self.sample.select(samples)
        gaussian = self.sums.starting_mixtures(
            memberships, samples
        )  # a batch of B·k, for k guesses
        guessed = 0.0 if memberships is None else memberships
        weights = sample.labelled[:, None] + guessed  # (B, k, g, n)
        rows = sample.rows
        if len(rows) > 1:
            rows = rows.repeat(weights.shape[1], axis=0)

        residuals = rows[:, None] - gaussian.mu[..., None]  # (B·k, g, p, n)
        precision = np.linalg.inv(gaussian.sigma + _START_RIDGE * np.eye(self.p))
        q = (residuals * (precision @ residuals)).sum(axis=2)
        q = np.minimum(q, _START_DISTANCE_CAP * self.p)
        direction = residuals @ (weights.reshape(q.shape) * q)[..., None]  # u (B·k, g, p, 1)
        direction /= np.sqrt(transposed(direction) @ precision @ direction + _TINY)
        slant = precision @ direction

        theta = super().start(memberships, samples)
        # The slant moves the class's mean, so the location moves the other way to compensate.
        locations = self.theta_parts[1]
        theta[:, locations] -= _UNIT_SLANT_SHIFT * direction.reshape(len(theta), -1)
        return np.hstack([theta, slant.reshape(len(theta), -1)])

    def pack(self, rule: SkewMixture) -> Array:
        """Return θ for a batch of skew-t mixtures."""
        slant = rule.slant @ self.whitening.factor[:, 0]  # in standardised units
        return np.hstack([super().pack(rule.student), slant.reshape(len(slant), -1)])

    def rule(self, state: State) -> SkewMixture:
        """Return the skew-t mixtures in the user's units."""
        student = self._student_mixture(state)
        slant = state.classes.coordinates[..., self.at_slant] @ self.whitening.inverse[:, 0]
        return SkewMixture(student, _feature_scales(student.sigma) * slant)

    def scores(self, state: State, rows: Array | MissingPatterns) -> ChunkScores:
        """Add log 2 + L to the t scores, and the gradient of L = log T_m(x) to their Jacobian."""
        symmetric = super().scores(state, rows)
        terms: RowTerms = symmetric.work
        slant = state.classes.coordinates[..., self.at_slant, None]  # (B, g, p, 1)
        s = (slant * terms.residuals).sum(axis=2)
        df = self._df(state)
        log_cdf, gradient, hessian = _log_skewing(terms.squared_distances, df, s, self.p)

        variable_gradients = np.zeros((3, *symmetric.jacobian.shape))
        q_gradient, log_df_gradient, s_gradient = variable_gradients  # views, each (B, g, d, n)
        q_gradient[:, :, self.at_mu] = -2 * terms.precision_residuals
        q_gradient[:, :, self.at_precision] = 2 * terms.residual_products
        log_df_gradient[:, :, self.at_df] = 1
        s_gradient[:, :, self.at_mu] = -slant
        s_gradient[:, :, self.at_slant] = terms.residuals

        scores = symmetric.scores + np.log(2) + log_cdf.swapaxes(0, 1)
        jacobian = symmetric.jacobian + np.einsum("abkn,abkdn->bkdn", gradient, variable_gradients)
        skew_terms = SkewTerms(symmetric, variable_gradients, gradient, hessian)
        return ChunkScores(scores, jacobian, skew_terms)

    def curvature(
        self, state: State, rows: Array | MissingPatterns, scored: ChunkScores, weights: Array
    ) -> Array:
        """Return the weighted sum (B, g, d, d) of the scores' Hessians.

        With v = (Q, log ν, s), the skewing adds Σ_ab L_ab ∂v_a ∂v_b' + L_Q ∂²Q + L_s ∂²s to the
        Hessian of a t score. Subscripts of L are its derivatives, and ∂ is by the coordinates.
        """
        terms: SkewTerms = scored.work
        hessian = super().curvature(state, rows, terms.symmetric, weights)

        # Σ_ab L_ab ∂v_a ∂v_b'
        weighted = np.einsum(
            "acbkn,abkdn->cbkdn", terms.hessian * weights, terms.variable_gradients
        )
        hessian += (weighted @ transposed(terms.variable_gradients)).sum(axis=0)

        # L_Q ∂²Q is the Hessian of a Gaussian's −½Q with the weight −2L_Q.
        q_weights = -2 * weights * terms.gradient[_Q]
        residuals = terms.symmetric.work.residuals
        hessian += self._gaussian_hessian(
            state.classes.parts,
            log_det_weight=np.zeros(q_weights.shape[:2]),
            weight_sum=q_weights.sum(axis=-1),
            residual_sum=(residuals @ q_weights[..., None])[..., 0],
        )

        # L_s ∂²s, where the only second derivative of s is ∂²s/∂μ∂η = −I.
        s_weight_sum = (weights * terms.gradient[_S]).sum(axis=-1)
        cross_terms = s_weight_sum[..., None, None] * np.eye(self.p)
        hessian[..., self.at_mu, self.at_slant] -= cross_terms
        hessian[..., self.at_slant, self.at_mu] -= cross_terms
        return hessian

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Subtract c₁ log(1 + c₂u), where u = η'Ση, from the log prior and its derivatives."""
        value, gradient, hessian = super().log_prior(state)
        at_precision = self.at_precision
        at_slant = self.at_slant
        sigma = state.classes.parts.sigma
        slant = state.classes.coordinates[..., at_slant]

        # The derivatives of u follow from v = Ση and dΣ = −Σ dP Σ.
        v = (sigma @ slant[..., None])[..., 0]  # (B, g, p)
        u = np.abs((slant * v).sum(axis=-1))  # (B, g)
        e_v = self.entries.times(v)  # E_e v (B, g, p, entries)
        u_gradient = np.zeros_like(gradient)
        u_gradient[..., at_precision] = -(v[..., None] * e_v).sum(axis=-2)
        u_gradient[..., at_slant] = 2 * v
        cross_terms = -2 * sigma @ e_v
        u_hessian = np.zeros_like(hessian)
        u_hessian[..., at_precision, at_precision] = 2 * transposed(e_v) @ sigma @ e_v
        u_hessian[..., at_slant, at_precision] = cross_terms
        u_hessian[..., at_precision, at_slant] = transposed(cross_terms)
        u_hessian[..., at_slant, at_slant] = 2 * sigma

        # The derivatives of log(1 + c₂u)
        argument = 1 + _PENALTY_C2 * u
        log_gradient = u_gradient * (_PENALTY_C2 / argument[..., None])
        log_hessian = _PENALTY_C2 * u_hessian / argument[..., None, None]
        log_hessian -= outer(log_gradient, log_gradient)

        value = value - _PENALTY_C1 * np.log(argument).sum(axis=1)
        gradient -= _PENALTY_C1 * log_gradient
        hessian -= _PENALTY_C1 * log_hessian
        return value, gradient, hessian

    def damping(self, state: State) -> Array:
        """Add a rough information about the slant to the damping of the t classes."""
        damping = super().damping(state)
        sigma = state.classes.parts.sigma
        slant = state.classes.coordinates[..., self.at_slant, None]
        # A large slant gives the class a sharp edge, and only rows near that edge are informative.
        counts = self.class_counts(state)[..., None, None]
        informative_counts = counts / (1 + transposed(slant) @ sigma @ slant)
        damping[..., self.at_slant, self.at_slant] = (informative_counts / 2 + _PENALTY_C1) * sigma
        return damping
