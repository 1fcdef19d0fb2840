"""The base class of families that compute their scores and the scores' derivatives row by row.

The score a_k of class k depends on the d *coordinates* u_k of that class, and ties (``ties.py``)
give the coordinates from the free parameters θ. A subclass supplies each row's Jacobian
J_k = ∂a_k/∂u_k. Let F be the objective, and write F_k = ∂F/∂a_k and F_kl = ∂²F/∂a_k∂a_l for one
row. By the chain rule, with sums over the rows,

    ∂F/∂u_k = Σ F_k J_k,
    ∂²F/∂u_k∂u_l = Σ F_kl J_k J_l' + [k = l] Σ F_k ∂²a_k/∂u_k².

The ties then convert both to derivatives with respect to θ.

In the shapes, B is the number of values of θ that are evaluated together, g the number of classes,
n the number of rows and s the length of θ. An axis of length m holds the gradient of F, followed by
the gradient of ∂F/∂ξ_j for each parameter ξ_j of the label model.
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

# The step of the central differences that give second derivatives by default.
_DIFFERENCE_STEP = 1e-5
# A ridge of this size for each row keeps the damping matrix positive definite along any direction
# of θ that changes no class.
_DAMPING_RIDGE = 1e-7
# When the size of a chunk is chosen, a row is taken to need at least this many temporary numbers.
_MIN_ENTRIES_PER_ROW = 16


class Classes(NamedTuple):
    """The classes at B values of θ, as `RowwiseFamily.decode` describes them."""

    coordinates: Array  # u (B, g, d)
    min_variance: Array  # relative to the data's variance; 0 if the classes are invalid (B,)
    parts: Any = None  # whatever else the family computes once for all rows; its type varies


class RowwiseFamily(Family):
    """A family that is defined by its ties, its scores and their Jacobian.

    A subclass implements `make_ties`, `standardise`, `start`, `pack`, `rule` and `scores`, which
    must return the Jacobian with shape (B, g, d, n). It may override `curvature` for speed,
    `log_prior` to add a prior, and `decode` and `damping` to describe its classes more precisely.
    The type of the argument ``rows`` is whatever the subclass's `expand` returns.
    """

    title = "classes"  # the name of the family in reports
    allows_missing_values = True  # whether numeric features may have missing values
    references: tuple[str, ...] = ()  # the keys of the works to cite
    # What reports call each block of parameters.
    block_titles: ClassVar[dict[str, str]] = {"pi": "proportion", "mu": "mean", "sigma": "sd"}

    @classmethod
    def describe_form(cls, spec: Spec) -> str:
        """Return the words with which reports describe the covariance form."""
        if spec.covariance == "EEE":
            return "common covariance"
        if spec.covariance == "VVV":
            return "distinct covariance"
        return f"covariance {spec.covariance}"

    def __init__(self, spec: Spec, sample: Sample, like: Rule | None = None) -> None:
        """Standardise the sample, and give each tie its part of θ and of the coordinates."""
        super().__init__(spec, sample, like)
        p = sample.rows.shape[1]
        self.ties = self.make_ties(spec, p, self.g)
        self.theta_parts = consecutive(tie.size for tie in self.ties)
        self.coordinate_parts = consecutive(tie.width for tie in self.ties)
        self.size = self.theta_parts[-1].stop  # s
        self.width = self.coordinate_parts[-1].stop  # d

        # The classifier depends on g − 1 differences of scores. A tie gives each difference at
        # most one coefficient for each coordinate, and at most ``tie.size`` to all of them.
        differences = self.g - 1
        per_difference = sum(min(tie.width, tie.size // differences) for tie in self.ties)
        self.rule_size = differences * per_difference
        self.entries_per_row = max(_MIN_ENTRIES_PER_ROW, self.width * self.g // 2)

    @classmethod
    @abstractmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Return the ties, in the order of θ. Their sizes add up to the number of parameters."""

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        """Return the rule whose blocks have these values. Every named family implements this."""
        raise NotImplementedError

    def decode(self, coordinates: Array) -> Classes:
        """Describe the classes with the coordinates (B, g, d). By default they are always valid."""
        return Classes(coordinates, min_variance=np.ones(len(coordinates)))

    def curvature(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array
    ) -> Array | float:
        """Return Σ_rows w_k ∂²a_k/∂u_k², with shape (B, g, d, d), for the weights w (B, g, n).

        By default it is found by central differences of the Jacobian.
        """

        def gradient_after(step: Array) -> Array:
            """Return Σ_rows w_k J_k (B, g, d), with ``step`` added to every class's coordinates."""
            classes = self.decode(state.classes.coordinates + step)
            jacobian = self.scores(state._replace(classes=classes), rows).jacobian
            return (jacobian @ weights[..., None])[..., 0]

        steps = _DIFFERENCE_STEP * np.eye(self.width)
        differences = [gradient_after(step) - gradient_after(-step) for step in steps]
        hessian = np.stack(differences, axis=-1) / (2 * _DIFFERENCE_STEP)
        return (hessian + transposed(hessian)) / 2

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Return the log prior (B,), its gradient (B, g, d) and its Hessian (B, g, d, d).

        The default is a flat prior. The arrays are new, so the caller may modify them.
        """
        batch_size, g, d = state.classes.coordinates.shape
        value = np.zeros(batch_size)
        gradient = np.zeros((batch_size, g, d))
        hessian = np.zeros((batch_size, g, d, d))
        return value, gradient, hessian

    def damping(self, state: State) -> Array:
        """Return roughly the information (B, g, d, d) about u_k if every row were labelled.

        Newton's method damps its steps with this matrix. The default is n/g times the identity.
        """
        class_sizes = np.outer(self.n[state.samples], np.full(self.g, 1 / self.g))  # (B, g)
        return class_sizes[..., None, None] * np.eye(self.width)

    def unpack(self, theta: Array, samples: Array) -> State:
        """Compute the classes' coordinates from θ (B, s), and decode them."""
        by_tie = []
        for tie, theta_part in zip(self.ties, self.theta_parts, strict=True):
            by_tie.append(tie.values(theta[:, theta_part]))
        coordinates = np.concatenate(by_tie, axis=2)  # (B, g, d)

        # A trial step can overflow. It is marked as invalid by a least variance of zero, and is
        # given finite coordinates so that the rest of the batch can still be decoded.
        is_finite = np.isfinite(coordinates).all(axis=(1, 2))
        coordinates[~is_finite] = 0
        classes = self.decode(coordinates)
        min_variance = is_finite * classes.min_variance
        return State(theta, samples, min_variance, classes)

    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Array]:
        """Return a chunk's gradient (B, m, g, d) and Hessian (B, g, d, g, d) by the coordinates.

        ``weights`` (m, g, B, n) holds F_k and its derivatives by ξ, and ``by_pair`` (pairs, B, n)
        holds F_kl for k < l. The equations are in the module's docstring.
        """
        g = self.g
        pairs = pairs_of(g)
        jacobian = scored.jacobian  # (B, g, d, n)
        weights = weights.transpose(2, 1, 0, 3)  # (B, g, m, n)
        gradient = (weights @ transposed(jacobian)).swapaxes(1, 2)

        # Adding a constant to all scores does not change τ, so F_kk = −Σ_{l≠k} F_kl.
        class_in_pair = np.abs(pairs.contrast.T)  # (g, pairs)
        by_same_class = -class_in_pair @ by_pair.swapaxes(0, 1)  # F_kk (B, g, n)
        diagonal_blocks = (jacobian * by_same_class[:, :, None]) @ transposed(jacobian)
        diagonal_blocks += self.curvature(state, rows, scored, weights[:, :, 0])

        hessian = np.empty((len(diagonal_blocks), g, self.width, g, self.width))
        for k in range(g):
            hessian[:, k, :, k] = diagonal_blocks[:, k]
        for pair_weight, k, other in zip(by_pair, pairs.first, pairs.second, strict=True):
            block = (jacobian[:, k] * pair_weight[:, None]) @ transposed(jacobian[:, other])
            hessian[:, k, :, other] = block
            hessian[:, other, :, k] = transposed(block)
        return gradient, hessian

    def _chain_to_theta(self, theta: Array, derivatives: Array) -> Array:
        """Convert derivatives by the coordinates (B, m, g, d) to derivatives by θ (B, m, s)."""
        by_tie = []
        for tie, theta_part, coordinate_part in zip(
            self.ties, self.theta_parts, self.coordinate_parts, strict=True
        ):
            by_tie.append(tie.chain_rule(theta[:, theta_part], derivatives[..., coordinate_part]))
        return np.concatenate(by_tie, axis=2)

    def quadratic(self, state: State, gradient: Array, hessian: Array) -> Quadratic:
        """Add the prior to the totals of `row_sums`, in place, and convert them to θ.

        With U = ∂u/∂θ, and with H the Hessian by the coordinates,

            ∂F/∂θ = U' ∂F/∂u,      information = −U'HU − Σ_u (∂F/∂u)(∂²u/∂θ²).

        The damping matrix D becomes U'DU, plus a small ridge.
        """
        theta = state.theta
        batch_size, m, g, d = gradient.shape

        value, prior_gradient, prior_hessian = self.log_prior(state)
        gradient[:, 0] += prior_gradient
        class_damping = self.damping(state)
        damping = np.zeros_like(hessian)
        for k in range(g):
            hessian[:, k, :, k] += prior_hessian[:, k]
            damping[:, k, :, k] = class_damping[:, k]

        # The arrays are stacked so that each tie is called only twice. The first pass multiplies
        # by U on the right, and the second multiplies the two matrices by U' on the left.
        row_shape = (batch_size, -1, g, d)
        stacked = [gradient, -hessian.reshape(row_shape), damping.reshape(row_shape)]
        first_pass = self._chain_to_theta(theta, np.concatenate(stacked, axis=1))
        theta_gradient = first_pass[:, :m]
        matrices = first_pass[:, m:].reshape(batch_size, 2, g * d, self.size)  # −HU and DU
        second_pass = self._chain_to_theta(theta, transposed(matrices).reshape(row_shape))
        information = second_pass[:, : self.size]
        damping = second_pass[:, self.size :]

        for tie, theta_part, coordinate_part in zip(
            self.ties, self.theta_parts, self.coordinate_parts, strict=True
        ):
            second_order = tie.second_order_term(
                theta[:, theta_part], gradient[:, 0, :, coordinate_part]
            )
            information[:, theta_part, theta_part] -= second_order
        damping += _DAMPING_RIDGE * self.n[state.samples, None, None] * np.eye(self.size)
        return Quadratic(value, theta_gradient, information, damping)

    def row_gradients(self, state: State, rows: Any, scored: ChunkScores, by_score: Array) -> Array:
        """Return each row's Σ_k F_k ∂a_k/∂θ (n, s) at one θ, from the F_k in ``by_score``."""
        by_coordinate = scored.jacobian * by_score.swapaxes(0, 1)[:, :, None]  # (1, g, d, n)
        by_row = by_coordinate.transpose(0, 3, 1, 2)  # (1, n, g, d)
        return self._chain_to_theta(state.theta, by_row)[0]
