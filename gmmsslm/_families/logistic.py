"""Logistic regression: the rule alone, with no density. a_k = w_k·T(y), and Σ_k w_k = 0.

T is linear at ``ncov=1`` and quadratic at ``ncov=2``. ``prior`` is a ridge on the coefficients of
the standardised features: the penalty is (prior/2) Σ w², with quadratic terms counted 20 times.
A missing value is replaced by its linear regression on the row's other features.
"""

from functools import cache
from typing import Any, ClassVar, NamedTuple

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
from gmmsslm._families.shared.missing_values import Blanks
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.shared.ties import Tie
from gmmsslm._families.shared.whitening import has_missing_values, rescale_columns

_QUADRATIC_RIDGE = 20.0
_FILLING_STEPS = 4
LEAST_RIDGE = 1e-8  # keeps the intercept of a class without labels finite
helmert_basis = cache(helmert)


class Conditional(NamedTuple):
    """a_k = intercept + slope·x + x' quadratic x, with x = y − centre. ``pi`` only describes."""

    pi: Array
    centre: Array  # (..., p)
    intercept: Array  # (..., g)
    slope: Array  # (..., g, p)
    quadratic: Array | None  # (..., g, p, p)
    spread: Array | None  # the features' covariance (..., p, p); without it a blank is the centre

    @property
    def has_density(self) -> bool:
        return False

    @property
    def p(self) -> int:
        return self.slope.shape[-1]

    def select(self, index: Any) -> "Conditional":
        parts: Any = (None if part is None else part[index] for part in self)
        return Conditional(*parts)

    def scores(self, rows: Array) -> Array:
        x = _filled(rows - self.centre[..., None], self.spread)
        scores = self.intercept[..., None] + self.slope @ x
        if self.quadratic is not None:
            for part in chunks(x.shape[-1], self.slope.size + 1):
                some = x[..., None, :, part]
                scores[..., part] += (some * (self.quadratic @ some)).sum(-2)
        return np.moveaxis(scores, -2, 0)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        raise ValueError(
            "family='logistic' has no density of the features, so it cannot draw rows."
        )

    def blocks(self) -> list[Block]:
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


def _filled(centred: Array, spread: Array | None) -> Array:
    """Centred rows (..., p, n), with each blank at its regression on the row's other cells."""
    if not np.isnan(centred.sum()):
        return centred
    if spread is None:
        return np.nan_to_num(centred)
    precision = np.linalg.inv(spread)[..., None, :, :]
    origin = np.zeros((1, centred.shape[-2]))
    return Blanks(centred).complete(origin, precision).residuals[..., 0, :, :]


def _correlations(scaled: Sample) -> Array:
    """(S, p, p), by turns with the blanks' values. p more rows, uncorrelated, keep it proper."""
    counts, p = scaled.counts, scaled.rows.shape[1]
    correlations = np.eye(p)
    shares = counts / counts.sum(1, keepdims=True)
    n = (counts > 0).sum(1)[:, None, None]
    for _ in range(_FILLING_STEPS if has_missing_values(scaled.rows) else 1):
        rows = _filled(scaled.rows, correlations)
        correlations = (rows * shares[:, None]) @ transposed(rows) * n / (n + p)
        correlations[:, range(p), range(p)] = np.maximum(correlations.diagonal(0, 1, 2), 1)
    return correlations


class Contrasts(Tie):
    """Coordinates that sum to zero over the classes."""

    def __init__(self, g: int, width: int) -> None:
        self.basis = helmert_basis(g)  # (g − 1, g), orthonormal
        self.width, self.size = width, (g - 1) * width

    def values(self, theta: Array) -> Array:
        return self.basis.T @ theta.reshape(len(theta), -1, self.width)

    def pull(self, theta: Array, slopes: Array) -> Array:
        return (self.basis @ slopes).reshape(*slopes.shape[:2], self.size)


class LogisticFamily(RowwiseFamily):
    title = "logistic regression"
    has_density = False
    block_titles: ClassVar = {"pi": "proportion"}

    @classmethod
    def describe_form(cls, spec: Spec) -> str:
        return "linear" if spec.common else "quadratic"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        return [Contrasts(g, p + 1 if spec.common else (p + 1) * (p + 2) // 2)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        pi, centre, intercept, slope = (values[name] for name in Conditional._fields[:4])
        quadratic = None if spec.common else values["quadratic"]
        return Conditional(pi, centre, intercept, slope, quadratic, values.get("spread"))

    @property
    def is_penalised(self) -> bool:
        return True

    def standardise(self, sample: Sample, like: Any) -> Sample:
        scaled, whitening = rescale_columns(sample, apart=True)  # the ridge depends on the units
        self.centre, self.sd = whitening.centre[:, 0], whitening.factor[:, 0].diagonal(0, 1, 2)
        rows, units = scaled.rows, outer(self.sd, self.sd)
        if like is None:
            self.spread = _correlations(scaled) * units
        else:  # so that refits have coefficients of the same meaning
            rows += ((self.centre - like.centre) / self.sd)[..., None]
            self.centre, self.spread = like.centre, like.spread
        rows = _filled(rows, None if self.spread is None else self.spread / units)
        self.p, self.log_jacobian = sample.rows.shape[1], np.zeros(1)
        self.layout = layout_of(self.p, self.g, self.spec.common)
        ridges = np.full(self.layout.terms_per_class, _QUADRATIC_RIDGE)
        ridges[: self.p + 1] = np.append(0, np.ones(self.p))
        self.ridges = self.spec.prior * ridges + LEAST_RIDGE
        return scaled._replace(rows=rows)

    def _theta(self, intercept: Array, slope: Array, quadratic: Array | None) -> Array:
        """From coefficients of the standardised features."""
        coordinates = np.zeros((*slope.shape[:2], self.width))
        coordinates[..., 0], coordinates[..., 1 : self.p + 1] = intercept, slope
        if quadratic is not None:
            entries = entries_of(self.p, False)
            coordinates[..., self.p + 1 :] = 2 * entries.half * entries.of(quadratic)
        return self.ties[0].pull(coordinates, coordinates[:, None])[:, 0]

    def start(self, shares: Array | None, samples: Array) -> Array:
        """A cautious linear discriminant."""
        sums = ClassSums(self.sample.rows, self.sample, Spec(covariance="EEE"))
        pi, mu, sigma = sums.guess(shares, samples)
        slope = mu @ np.linalg.inv(sigma[:, 0] + np.eye(self.p))
        return self._theta(np.log(pi) - (slope * mu).sum(-1) / 2, slope, None)

    def pack(self, rule: Conditional) -> Array:
        sd = self.sd[:, None]
        quadratic = None if rule.quadratic is None else rule.quadratic * outer(sd, sd)
        return self._theta(rule.intercept, rule.slope * sd, quadratic)

    def rule(self, state: State) -> Conditional:
        coordinates, sd, p = state.classes.coordinates, self.sd[:, None], self.p
        quadratic = None
        if not self.spec.common:
            entries = entries_of(p, False)
            quadratic = entries.matrices(coordinates[..., p + 1 :] / (2 * entries.half)) / outer(
                sd, sd
            )
        counts = self.labels_per_class[state.samples] + 0.5
        centre = np.broadcast_to(self.centre, (len(counts), p))
        slope = coordinates[..., 1 : p + 1] / sd
        pi = counts / counts.sum(1, keepdims=True)
        spread = None if self.spread is None else np.broadcast_to(self.spread, (len(pi), p, p))
        return Conditional(pi, centre, coordinates[..., 0], slope, quadratic, spread)

    def expand(self, rows: Array) -> TermBasis:
        return TermBasis(self.layout, rows)

    def scores(self, state: State, rows: Any) -> ChunkScores:
        coordinates = state.classes.coordinates
        jacobian = np.broadcast_to(rows.terms[:, None], (*coordinates.shape, rows.terms.shape[2]))
        return ChunkScores((coordinates @ rows.terms).swapaxes(0, 1), jacobian)

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> float:
        return 0.0

    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Array]:
        """By θ itself. All classes have the Jacobian T, so the contrasts act on the weights."""
        basis, contrast = helmert_basis(self.g), pairs_of(self.g).contrast
        m, g, count, n = weights.shape
        by_theta = (basis @ weights.reshape(m, g, -1)).reshape(-1, count, n)
        # −∂²F by two contrasts a ≤ b is Σ_pairs by_pair·gap_a·gap_b, with gap = basis(e_k − e_l).
        gaps, entries = basis @ contrast.T, entries_of(g - 1, False)
        by_two = (gaps[entries.first] * gaps[entries.second]) @ by_pair.reshape(len(by_pair), -1)
        first = rows.gradient(by_theta).reshape(count, m, self.size)
        return first, rows.squares(by_two.reshape(-1, count, n))

    def quadratic(self, state: State, first: Array, second: Array) -> Quadratic:
        """The contrasts are orthonormal, so the ridge and the damping are diagonal in θ too."""
        theta, ridges = state.theta, np.tile(self.ridges, self.g - 1)
        first[:, 0] -= ridges * theta
        blocks = second[:, entries_of(self.g - 1, False).at]  # (B, g − 1, g − 1, d, d)
        information = blocks.swapaxes(2, 3).reshape(len(theta), self.size, self.size)
        damping, each = np.zeros(information.shape), np.arange(self.size)
        information[:, each, each] += ridges
        damping[:, each, each] = self._labels_per_contrast(state)[:, None] + ridges
        return Quadratic(-(theta**2 @ ridges) / 2, first, information, damping)

    def _labels_per_contrast(self, state: State) -> Array:
        return self.labels_per_class.sum(1)[state.samples] / (4 * self.g)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        coordinates = state.classes.coordinates
        gradient = -self.ridges * coordinates
        hessian = np.tile(-np.diag(self.ridges), (*coordinates.shape[:2], 1, 1))
        return (gradient * coordinates).sum((1, 2)) / 2, gradient, hessian

    def damping(self, state: State) -> Array:
        per_class = self._labels_per_contrast(state)[:, None, None, None]
        return (per_class * np.eye(self.width) + np.diag(self.ridges)).repeat(self.g, axis=1)
