"""Logistic regression: the rule alone, with no density. a_k = w_k·T(y), and Σ_k w_k = 0.

T is linear at ``ncov=1`` and quadratic at ``ncov=2``. ``prior`` is a ridge on the coefficients of
the standardised features: the penalty is (prior/2) Σ w², with quadratic terms counted 20 times.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.linalg import helmert

from gmmsslm._core.arrays import Array, chunks, outer
from gmmsslm._core.family import Scored, State
from gmmsslm._core.posterior import pairs_of
from gmmsslm._core.rule import Block, Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.gaussian.natural import layout_of
from gmmsslm._families.gaussian.terms import TermBasis
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.covariance import entries_of
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.shared.ties import Tie
from gmmsslm._families.shared.whitening import has_blanks, rescale_columns

_QUADRATIC_RIDGE = 20.0
LEAST_RIDGE = 1e-8  # keeps the intercept of a class without labels finite


class Conditional(NamedTuple):
    """a_k = intercept + slope·x + x' quadratic x, with x = y − centre. ``pi`` only describes."""

    pi: Array
    centre: Array  # (..., p)
    intercept: Array  # (..., g)
    slope: Array  # (..., g, p)
    quadratic: Array | None  # (..., g, p, p)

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
        if np.isnan(rows.sum()):
            raise ValueError(NO_BLANKS)
        x = rows - self.centre[..., None]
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
        return blocks


NO_BLANKS = (
    "family='logistic' has no density of the features, so it cannot score a row with blank cells. "
    "Use another family, or fill the blanks, as impute does."
)


class Contrasts(Tie):
    """Coordinates that sum to zero over the classes."""

    def __init__(self, g: int, width: int) -> None:
        self.basis = helmert(g)  # (g − 1, g), orthonormal
        self.width, self.size = width, (g - 1) * width

    def values(self, theta: Array) -> Array:
        return self.basis.T @ theta.reshape(len(theta), -1, self.width)

    def pull(self, theta: Array, slopes: Array) -> Array:
        return (self.basis @ slopes).reshape(*slopes.shape[:2], self.size)


class Regression(RowwiseFamily):
    title = "logistic regression"
    has_density = takes_blanks = False
    block_titles: ClassVar = {"pi": "proportion"}

    @classmethod
    def describe_form(cls, spec: Spec) -> str:
        return "linear" if spec.common else "quadratic"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        return [Contrasts(g, p + 1 if spec.common else (p + 1) * (p + 2) // 2)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        parts = (values[name] for name in ("pi", "centre", "intercept", "slope"))
        return Conditional(*parts, None if spec.common else values["quadratic"])  # type: ignore[call-arg]

    @property
    def is_penalised(self) -> bool:
        return True

    def standardise(self, sample: Sample, like: Any) -> Sample:
        if has_blanks(sample.rows):
            raise ValueError(NO_BLANKS)
        scaled, whitening = rescale_columns(sample)
        self.centre, self.sd = whitening.centre[:, 0], whitening.factor[:, 0].diagonal(0, 1, 2)
        if like is not None:  # so that refits have coefficients of the same meaning
            scaled = scaled._replace(
                rows=scaled.rows + ((self.centre - like.centre) / self.sd)[..., None]
            )
            self.centre = like.centre
        self.p, self.log_jacobian = sample.rows.shape[1], np.zeros(1)
        self.layout = layout_of(self.p, self.g, self.spec.common)
        ridges = np.full(self.layout.terms_per_class, _QUADRATIC_RIDGE)
        ridges[: self.p + 1] = np.append(0, np.ones(self.p))
        self.ridges = self.spec.prior * ridges + LEAST_RIDGE
        return scaled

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
        pi, mu, sigma = self._sums.guess(shares, samples)
        slope = mu @ np.linalg.inv(sigma[:, 0] + np.eye(self.p))
        return self._theta(np.log(pi) - (slope * mu).sum(-1) / 2, slope, None)

    def adopt(self, sample: Sample) -> None:
        super().adopt(sample)
        self._sums = ClassSums(sample.rows, sample, Spec(covariance="EEE"))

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
        return Conditional(pi, centre, coordinates[..., 0], slope, quadratic)

    def expand(self, rows: Array) -> TermBasis:
        return TermBasis(self.layout, rows)

    def scores(self, state: State, rows: Any) -> Scored:
        coordinates = state.classes.coordinates
        jacobian = np.broadcast_to(rows.terms[:, None], (*coordinates.shape, rows.terms.shape[2]))
        return Scored((coordinates @ rows.terms).swapaxes(0, 1), jacobian)

    def curvature(self, state: State, rows: Any, scored: Scored, weights: Array) -> float:
        return 0.0

    def row_sums(
        self, state: State, rows: Any, scored: Scored, weights: Array, by_pair: Array
    ) -> tuple[Array, Array]:
        """Quicker than the default, since all classes have the same Jacobian."""
        count, g, d = state.classes.coordinates.shape
        first = rows.gradient(weights.reshape(-1, *weights.shape[2:])).reshape(count, -1, g, d)
        contrast = pairs_of(g).contrast
        signs = -outer(contrast, contrast).reshape(-1, g * g).T
        second = signs @ rows.squares(by_pair).reshape(count, -1, d * d)
        return first, np.ascontiguousarray(second.reshape(count, g, g, d, d).swapaxes(2, 3))

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        coordinates = state.classes.coordinates
        gradient = -self.ridges * coordinates
        hessian = np.tile(-np.diag(self.ridges), (*coordinates.shape[:2], 1, 1))
        return (gradient * coordinates).sum((1, 2)) / 2, gradient, hessian

    def damping(self, state: State) -> Array:
        per_class = self.labels_per_class.sum(1)[state.samples, None, None, None] / (4 * self.g)
        return (per_class * np.eye(self.width) + np.diag(self.ridges)).repeat(self.g, axis=1)
