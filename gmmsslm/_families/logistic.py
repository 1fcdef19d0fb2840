"""Multinomial logistic regression: a rule for the classes, with no density of the features.

The score of class k is a_k = w_k·T(y), with the constraint Σ_k w_k = 0. The terms T(y) are an
intercept and the standardised features at ``ncov=1``. At ``ncov=2`` they also include the squares
and products of the features.

``prior`` is the weight of a ridge penalty, (prior/2) Σ w². The sum leaves out the intercepts, and
counts the coefficient of each quadratic term 20 times.

To predict a row, each missing value is replaced by its linear regression on the row's other
features. The same is done in fitting, but that biases the coefficients. So `gmmsslm` gives such
rows the weight zero, and only fits that serve to predict, such as those of `autofit`, use them.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import helmert

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.family import ChunkScores, Quadratic, State
from gmmsslm._core.posterior import pairs_of
from gmmsslm._core.rule import Block, Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.gaussian.natural import layout_of
from gmmsslm._families.gaussian.terms import TermBasis
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.covariance import entries_of
from gmmsslm._families.shared.missing_values import MissingPatterns
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.shared.ties import Tie
from gmmsslm._families.shared.whitening import has_missing_values, rescale_columns

# This is added to every ridge. It keeps the intercept of a class without labels finite.
LEAST_RIDGE = 1e-8
# A row's Bernoulli variance τ(1 − τ) is at most this. It sets the scale of the damping.
MAX_BERNOULLI_VARIANCE = 0.25
_QUADRATIC_RIDGE = 20.0  # The ridge on a quadratic term, relative to that on a linear term.
_IMPUTATION_STEPS = 4  # The number of times that missing values are imputed for the correlations.
_PROPORTION_SMOOTHING = 0.5  # Labels added to each class when its proportion is reported.

# The Helmert contrasts of g classes, as orthonormal rows (g − 1, g). Every Newton step uses them.
_helmert_basis = cache(helmert)


class LogisticRule(NamedTuple):
    """A fitted logistic regression, or a batch of them. It is the `Rule` of `LogisticFamily`.

    With x = y − centre, the score of class k is intercept_k + slope_k·x + x' quadratic_k x.
    """

    pi: Array  # the proportions among the labelled rows (..., g); the scores do not use them
    centre: Array  # (..., p)
    intercept: Array  # (..., g)
    slope: Array  # (..., g, p)
    quadratic: Array | None  # (..., g, p, p), or None for a linear rule
    spread: Array | None  # the covariance of the features (..., p, p), used for imputation

    @property
    def has_density(self) -> bool:
        """False, because the model describes only the class given the features."""
        return False

    @property
    def p(self) -> int:
        """The number of features."""
        return self.slope.shape[-1]

    def select(self, index: Any) -> "LogisticRule":
        """Index the batch."""
        return LogisticRule(
            pi=self.pi[index],
            centre=self.centre[index],
            intercept=self.intercept[index],
            slope=self.slope[index],
            quadratic=None if self.quadratic is None else self.quadratic[index],
            spread=None if self.spread is None else self.spread[index],
        )

    def scores(self, rows: Array) -> Array:
        """Return the scores (g, ..., n) of rows (..., p, n), after imputing missing values."""
        centred = _impute(rows - self.centre[..., None], self.spread)
        scores = self.intercept[..., None] + self.slope @ centred  # (..., g, n)
        if self.quadratic is not None:
            for chunk in chunks(centred.shape[-1], self.slope.size + 1):
                x = centred[..., None, :, chunk]
                scores[..., chunk] += (x * (self.quadratic @ x)).sum(axis=-2)
        return np.moveaxis(scores, -2, 0)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Raise a ValueError, because there is no distribution to draw features from."""
        raise ValueError(
            "family='logistic' has no density of the features, so it cannot draw rows. "
            "To simulate rows, fit another family, such as family='gaussian'."
        )

    def blocks(self) -> list[Block]:
        """Return the coefficients, and the summaries of the data, as named blocks."""
        blocks = [
            Block("pi", self.pi, ("class",), "logit", estimated=False),
            Block("centre", self.centre, ("feature",), estimated=False),
            Block("intercept", self.intercept, ("class",)),
            Block("slope", self.slope, ("class", "feature")),
        ]
        if self.quadratic is not None:
            blocks.append(Block("quadratic", self.quadratic, ("class", "feature", "feature")))
        if self.spread is not None:
            blocks.append(Block("spread", self.spread, ("feature", "feature"), estimated=False))
        return blocks


def _impute(centred: Array, covariance: Array | None) -> Array:
    """Replace each missing value of centred rows (..., p, n) by its regression on the others.

    If a row has the missing features m and the observed features o, then x_m = V_mo V_oo⁻¹ x_o,
    where V is ``covariance`` (..., p, p). Without a covariance, x_m = 0.
    """
    if not np.isnan(centred.sum()):
        return centred
    if covariance is None:
        return np.nan_to_num(centred)
    # These are the conditional means in a single Gaussian class whose mean is zero.
    precision = np.linalg.inv(covariance)[..., None, :, :]
    mean = np.zeros((1, centred.shape[-2]))
    completed = MissingPatterns(centred).complete(mean, precision)
    return completed.residuals[..., 0, :, :]


def _correlations(standard_sample: Sample) -> Array:
    """Estimate the correlations (S, p, p) of standardised features that may have missing values.

    This package alternates between imputing the missing values and computing the correlations.
    These are shrunk by n/(n + p), as if there were p more rows with uncorrelated features, which
    keeps the matrix positive definite.
    """
    counts = standard_sample.counts  # (S, n)
    weights = counts / counts.sum(axis=1, keepdims=True)
    n = (counts > 0).sum(axis=1)[:, None, None]
    p = standard_sample.rows.shape[1]
    n_steps = _IMPUTATION_STEPS if has_missing_values(standard_sample.rows) else 1

    correlations = np.eye(p)
    for _ in range(n_steps):
        rows = _impute(standard_sample.rows, correlations)
        second_moments = (rows * weights[:, None]) @ transposed(rows)
        correlations = second_moments * n / (n + p)
        variances = correlations.diagonal(axis1=1, axis2=2)
        correlations[:, range(p), range(p)] = np.maximum(variances, 1)
    return correlations


class Contrasts(Tie):
    """Coordinates that sum to zero over the classes. θ holds their g − 1 Helmert contrasts."""

    def __init__(self, g: int, width: int) -> None:
        """Tie ``width`` coordinates of each of g classes."""
        self.basis = _helmert_basis(g)  # H (g − 1, g)
        self.width = width
        self.size = (g - 1) * width

    def values(self, theta: Array) -> Array:
        """Return the coordinates H'θ (B, g, width)."""
        return self.basis.T @ theta.reshape(len(theta), -1, self.width)

    def chain_rule(self, theta: Array, slopes: Array) -> Array:
        """Convert derivatives by the coordinates (B, m, g, width) to derivatives by θ."""
        return (self.basis @ slopes).reshape(*slopes.shape[:2], self.size)


def contrasts_of(coordinates: Array) -> Array:
    """Return the θ of `Contrasts` for coordinates (B, g, width).

    They need not sum to zero, because adding a constant in all classes leaves the result unchanged.
    """
    n_points, g, width = coordinates.shape
    return (_helmert_basis(g) @ coordinates).reshape(n_points, (g - 1) * width)


class LogisticFamily(RowwiseFamily):
    """The family of logistic regressions. The d coordinates of class k are its coefficients w_k.

    All classes have the same Jacobian T(y). So `row_sums` and `quadratic` work directly with θ,
    which is cheaper than the general method. With factors, `LevelEffects` uses the general method,
    and calls `curvature`, `log_prior` and `damping` for it.
    """

    title = "logistic regression"
    has_density = False

    @classmethod
    def describe_form(cls, spec: Spec) -> str:
        """Name the form of the rule for reports."""
        return "linear" if spec.common else "quadratic"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Return one tie, which makes each coefficient sum to zero over the classes."""
        n_terms = p + 1 if spec.common else (p + 1) * (p + 2) // 2
        return [Contrasts(g, n_terms)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        """Build the logistic rule from the values of its blocks."""
        return LogisticRule(
            pi=values["pi"],
            centre=values["centre"],
            intercept=values["intercept"],
            slope=values["slope"],
            quadratic=None if spec.common else values["quadratic"],
            spread=values.get("spread"),
        )

    @property
    def is_penalised(self) -> bool:
        """True, because there is always a ridge of at least `LEAST_RIDGE`."""
        return True

    def standardise(self, sample: Sample, like: Any) -> Sample:
        """Centre and scale the features, impute their missing values, and set the ridges.

        ``like`` is None or a `LogisticRule`. The centre and the covariance of that rule are kept,
        so that the coefficients of a refit have the same meaning as its own.
        """
        # The ridge depends on the units, so each sample is standardised as if it were alone.
        standard_sample, whitening = rescale_columns(sample, per_sample=True)
        self.centre = whitening.centre[:, 0]  # (S, p)
        self.sd = whitening.factor[:, 0].diagonal(axis1=1, axis2=2)  # (S, p)
        sd_products = outer(self.sd, self.sd)
        rows = standard_sample.rows
        if like is None:
            self.covariance = _correlations(standard_sample) * sd_products
        else:
            rows += ((self.centre - like.centre) / self.sd)[..., None]
            self.centre = like.centre
            self.covariance = like.spread
        standard_covariance = None if self.covariance is None else self.covariance / sd_products
        rows = _impute(rows, standard_covariance)

        self.p = sample.rows.shape[1]
        self.log_jacobian = np.zeros(1)
        self.layout = layout_of(self.p, self.g, self.spec.common)
        relative_ridges = np.full(self.layout.terms_per_class, _QUADRATIC_RIDGE)
        relative_ridges[0] = 0  # the intercept
        relative_ridges[1 : self.p + 1] = 1  # the linear terms
        self.ridges = self.spec.prior * relative_ridges + LEAST_RIDGE  # (d,)
        return standard_sample._replace(rows=rows)

    def _theta_from_coefficients(
        self, intercept: Array, slope: Array, quadratic: Array | None
    ) -> Array:
        """Return θ for coefficients of the standardised features, shaped as in `LogisticRule`."""
        coordinates = np.zeros((*slope.shape[:2], self.width))
        coordinates[..., 0] = intercept
        coordinates[..., 1 : self.p + 1] = slope
        if quadratic is not None:
            # The product of two different features occurs twice in x'Ax, and once in T.
            entries = entries_of(self.p, False)
            coordinates[..., self.p + 1 :] = 2 * entries.half * entries.of(quadratic)
        return contrasts_of(coordinates)

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return starting values of θ from a regularised linear discriminant analysis.

        The slope is b_k = (Σ + I)⁻¹μ_k and the intercept is log π_k − ½ b_k'μ_k. Adding I keeps
        the slopes moderate, even if the classes are well separated.
        """
        sums = ClassSums(self.sample.rows, self.sample, Spec(covariance="EEE"))
        pi, mu, sigma = sums.starting_mixtures(memberships, samples)
        slope = mu @ np.linalg.inv(sigma[:, 0] + np.eye(self.p))
        intercept = np.log(pi) - (slope * mu).sum(axis=-1) / 2
        return self._theta_from_coefficients(intercept, slope, quadratic=None)

    def pack(self, rule: LogisticRule) -> Array:
        """Return θ for a batch of logistic rules that have this family's centre."""
        sd = self.sd[:, None]
        quadratic = None if rule.quadratic is None else rule.quadratic * outer(sd, sd)
        return self._theta_from_coefficients(rule.intercept, rule.slope * sd, quadratic)

    def rule(self, state: State) -> LogisticRule:
        """Return the logistic rules in the user's units."""
        coordinates = state.classes.coordinates
        n_points = len(coordinates)
        p = self.p
        sd = self.sd[:, None]

        quadratic = None
        if not self.spec.common:
            entries = entries_of(p, False)
            standard_quadratic = entries.matrices(coordinates[..., p + 1 :] / (2 * entries.half))
            quadratic = standard_quadratic / outer(sd, sd)
        covariance = None
        if self.covariance is not None:
            covariance = np.broadcast_to(self.covariance, (n_points, p, p))
        counts = self.labels_per_class[state.samples] + _PROPORTION_SMOOTHING
        return LogisticRule(
            pi=counts / counts.sum(axis=1, keepdims=True),
            centre=np.broadcast_to(self.centre, (n_points, p)),
            intercept=coordinates[..., 0],
            slope=coordinates[..., 1 : p + 1] / sd,
            quadratic=quadratic,
            spread=covariance,
        )

    def expand(self, rows: Array) -> TermBasis:
        """Compute the terms T(y) of a chunk of rows."""
        return TermBasis(self.layout, rows)

    def scores(self, state: State, rows: TermBasis) -> ChunkScores:
        """Return the scores w_k·T(y) (g, B, n) and their Jacobian T(y) (B, g, d, n)."""
        coordinates = state.classes.coordinates
        n = rows.terms.shape[2]
        scores = coordinates @ rows.terms  # (B, g, n)
        jacobian = np.broadcast_to(rows.terms[:, None], (*coordinates.shape, n))
        return ChunkScores(scores.swapaxes(0, 1), jacobian)

    def curvature(
        self, state: State, rows: TermBasis, scored: ChunkScores, weights: Array
    ) -> float:
        """Return zero, because the scores are linear in the coefficients."""
        return 0.0

    def row_sums(
        self, state: State, rows: TermBasis, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Array]:
        """Return a chunk's contributions to the gradient and the information of θ.

        Let H be the Helmert basis and θ_a the d coefficients of contrast a. Let F_k and F_kl be the
        derivatives of the objective by the scores (``weights`` and ``by_pair``). Then

            ∂F/∂θ_a        = Σ_rows Σ_k H_ak F_k T,
            −∂²F/∂θ_a∂θ_b  = Σ_rows Σ_{k<l} (H_ak − H_al)(H_bk − H_bl) F_kl TT'.

        The first result is (B, m, s). The second is (B, pairs, d, d), with a block for each a ≤ b.
        """
        m, g, n_points, n = weights.shape
        basis = _helmert_basis(g)

        by_contrast = basis @ weights.reshape(m, g, -1)
        gradient = rows.gradient(by_contrast.reshape(-1, n_points, n))

        differences = basis @ pairs_of(g).contrast.T  # H_ak − H_al (g − 1, pairs of classes)
        contrast_pairs = entries_of(g - 1, False)
        products = differences[contrast_pairs.first] * differences[contrast_pairs.second]
        by_contrast_pair = products @ by_pair.reshape(len(by_pair), -1)
        information = rows.squares(by_contrast_pair.reshape(-1, n_points, n))
        return gradient.reshape(n_points, m, self.size), information

    def quadratic(self, state: State, first: Array, second: Array) -> Quadratic:
        """Assemble the totals of `row_sums`, and add the ridge penalty.

        The contrasts are orthonormal, so the ridge and the damping are diagonal in θ, just as they
        are in the coefficients.
        """
        theta = state.theta
        ridges = np.tile(self.ridges, self.g - 1)  # (s,)
        log_prior = -(theta**2 @ ridges) / 2
        first[:, 0] -= ridges * theta

        blocks = second[:, entries_of(self.g - 1, False).at]  # (B, g − 1, g − 1, d, d)
        information = blocks.swapaxes(2, 3).reshape(len(theta), self.size, self.size)
        diagonal = np.arange(self.size)
        information[:, diagonal, diagonal] += ridges
        damping = np.zeros(information.shape)
        damping[:, diagonal, diagonal] = self._rough_information(state)[:, None] + ridges
        return Quadratic(log_prior, first, information, damping)

    def _rough_information(self, state: State) -> Array:
        """Return a rough information (B,) about one coefficient: the number of labels over 4g."""
        n_labels = self.labels_per_class.sum(axis=1)[state.samples]
        return n_labels / (self.g / MAX_BERNOULLI_VARIANCE)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Return minus the ridge penalty (B,), with its gradient and Hessian by the coordinates."""
        coordinates = state.classes.coordinates
        gradient = -self.ridges * coordinates
        value = (gradient * coordinates).sum(axis=(1, 2)) / 2
        hessian = np.tile(-np.diag(self.ridges), (*coordinates.shape[:2], 1, 1))
        return value, gradient, hessian

    def damping(self, state: State) -> Array:
        """Return a diagonal approximation (B, g, d, d) to the penalised information."""
        information = self._rough_information(state)[:, None, None, None]
        one_class = information * np.eye(self.width) + np.diag(self.ridges)
        return one_class.repeat(self.g, axis=1)
