"""The base of families that are written as scores and their Jacobian, row by row.

Class k's score a_k depends on d coordinates u_k of its own, and ties give those from θ. With
J_k = ∂a_k/∂u_k, and sums over the rows,

    ∂F/∂u_k = Σ F_k J_k,      ∂²F/∂u_k∂u_l = Σ F_kl J_k J_l' + [k = l] Σ F_k ∂²a_k/∂u_k²,

where F_k and F_kl are the derivatives by the scores. The ties carry both back to θ.
"""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, consecutive, transposed
from gmmsslm._core.family import ChunkScores, Family, Quadratic, State
from gmmsslm._core.posterior import pairs_of
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.ties import Tie

_DIFFERENCE_STEP = 1e-5
# Keeps the damping positive definite along a direction that changes no class, per row.
_DAMPING_RIDGE = 1e-7


class Classes(NamedTuple):
    """What `RowwiseFamily.decode` makes of the coordinates."""

    coordinates: Array  # u (B, g, d)
    least_variance: Array  # (B,)
    parts: Any = None  # anything else that the scores need


class RowwiseFamily(Family):
    """A subclass gives its ties, `start`, `pack`, `rule`, and `scores` with J (B, g, d, n).

    `curvature`, `log_prior` and `damping` have defaults. Override them for speed, or for a prior.
    """

    title = "classes"  # in reports
    takes_blanks = True  # in numeric columns
    references: tuple[str, ...] = ()  # keys of the works to cite
    block_titles: ClassVar[dict[str, str]] = {"pi": "proportion", "mu": "mean", "sigma": "sd"}

    @classmethod
    def describe_form(cls, spec: Spec) -> str:
        words = {"EEE": "common covariance", "VVV": "distinct covariance"}
        return words.get(spec.covariance, f"covariance {spec.covariance}")

    def __init__(self, spec: Spec, sample: Sample, like: Rule | None = None) -> None:
        super().__init__(spec, sample, like)
        self.ties = self.make_ties(spec, sample.rows.shape[1], self.g)
        self.theta_parts = consecutive(tie.size for tie in self.ties)
        self.coordinate_parts = consecutive(tie.width for tie in self.ties)
        self.size, self.width = self.theta_parts[-1].stop, self.coordinate_parts[-1].stop
        self.rule_size = (self.g - 1) * sum(min(x.width, x.size // (self.g - 1)) for x in self.ties)
        self.entries_per_row = max(16, self.width * self.g // 2)

    @classmethod
    @abstractmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Their sizes add up to the number of free parameters."""

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        """The rule whose blocks have these values. Every family in the table has this."""
        raise NotImplementedError

    def decode(self, coordinates: Array) -> Classes:
        return Classes(coordinates, np.ones(len(coordinates)))

    def curvature(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array
    ) -> Array | float:
        """Σ w ∂²a_k/∂u_k² (B, g, d, d) for weights (B, g, n), by central differences of J."""

        def gradient(step: Array) -> Array:
            moved = state._replace(classes=self.decode(state.classes.coordinates + step))
            return (self.scores(moved, rows).jacobian @ weights[..., None])[..., 0]

        changes = [gradient(x) - gradient(-x) for x in _DIFFERENCE_STEP * np.eye(self.width)]
        curvature = np.stack(changes, axis=-1) / (2 * _DIFFERENCE_STEP)
        return (curvature + transposed(curvature)) / 2

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Its value (B,), gradient (B, g, d) and Hessian (B, g, d, d), as new arrays."""
        shape = state.classes.coordinates.shape
        return np.zeros(shape[0]), np.zeros(shape), np.zeros((*shape, shape[-1]))

    def damping(self, state: State) -> Array:
        """Roughly the information (B, g, d, d) that fully labelled rows would give."""
        per_class = np.outer(self.n[state.samples], np.full(self.g, 1 / self.g))
        return per_class[..., None, None] * np.eye(self.width)

    def unpack(self, theta: Array, samples: Array) -> State:
        pairs = zip(self.ties, self.theta_parts, strict=True)
        coordinates = np.concatenate([tie.values(theta[:, part]) for tie, part in pairs], axis=2)
        finite = np.isfinite(coordinates).all((1, 2))
        coordinates[~finite] = 0  # a wild trial point is refused, and must not stop its batch
        classes = self.decode(coordinates)
        return State(theta, samples, finite * classes.least_variance, classes)

    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Array]:
        jacobian, g = scored.jacobian, self.g  # (B, g, d, n)
        weights = weights.transpose(2, 1, 0, 3)  # (B, g, m, n)
        first = (weights @ transposed(jacobian)).swapaxes(1, 2)  # (B, m, g, d)
        pairs = pairs_of(g)
        # Adding a constant to all scores leaves τ as it is, so F_kk = −Σ_{l≠k} F_kl.
        by_own = -np.abs(pairs.contrast.T) @ by_pair.swapaxes(0, 1)  # (B, g, n)
        own = (jacobian * by_own[:, :, None]) @ transposed(jacobian)
        own += self.curvature(state, rows, scored, weights[:, :, 0])
        second = np.empty((len(own), g, self.width, g, self.width))
        for k in range(g):
            second[:, k, :, k] = own[:, k]
        for weight, k, other in zip(by_pair, pairs.first, pairs.second, strict=True):
            block = (jacobian[:, k] * weight[:, None]) @ transposed(jacobian[:, other])
            second[:, k, :, other] = block
            second[:, other, :, k] = transposed(block)
        return first, second

    def _pull(self, theta: Array, slopes: Array) -> Array:
        """Derivatives by the coordinates (B, m, g, d) as derivatives by θ (B, m, s)."""
        parts = zip(self.ties, self.theta_parts, self.coordinate_parts, strict=True)
        pulled = [tie.pull(theta[:, own], slopes[..., place]) for tie, own, place in parts]
        return np.concatenate(pulled, axis=2)

    def quadratic(self, state: State, first: Array, second: Array) -> Quadratic:
        theta, g, d = state.theta, self.g, self.width
        count, m = first.shape[:2]
        value, prior_gradient, prior_hessian = self.log_prior(state)
        first[:, 0] += prior_gradient
        by_class = self.damping(state)
        damping = np.zeros_like(second)
        for k in range(g):
            second[:, k, :, k] += prior_hessian[:, k]
            damping[:, k, :, k] = by_class[:, k]

        # The chain rule U'MU for both matrices, one side at a time, with U = ∂u/∂θ.
        stacked = [first, -second.reshape(count, -1, g, d), damping.reshape(count, -1, g, d)]
        once = self._pull(theta, np.concatenate(stacked, axis=1))
        turned = transposed(once[:, m:].reshape(count, 2, g * d, self.size))
        twice = self._pull(theta, turned.reshape(count, -1, g, d))
        information, damping = twice[:, : self.size], twice[:, self.size :]
        for tie, own, place in zip(self.ties, self.theta_parts, self.coordinate_parts, strict=True):
            information[:, own, own] -= tie.bend(theta[:, own], first[:, 0, :, place])
        damping += _DAMPING_RIDGE * self.n[state.samples, None, None] * np.eye(self.size)
        return Quadratic(value, once[:, :m], information, damping)

    def row_gradients(self, state: State, rows: Any, scored: ChunkScores, by_score: Array) -> Array:
        by_coordinate = scored.jacobian * by_score.swapaxes(0, 1)[:, :, None]  # (1, g, d, n)
        return self._pull(state.theta, by_coordinate.transpose(0, 3, 1, 2))[0]
