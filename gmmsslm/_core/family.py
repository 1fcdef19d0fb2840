"""The protocol of a family of class distributions, such as the Gaussian or Student's t.

Given the parameters θ, a family turns each row y into the class scores a_k = log π_k f_k(y),
where π_k is the proportion of class k and f_k is its density. It also carries the derivatives of
the objective F by the scores over to θ. ``_fitting/objective.py`` defines F.

A *point* is one value of θ, which has s entries. The methods work on B points at once. Each point
belongs to one of S samples of n rows and g classes. The rows are passed one chunk at a time.

Most families need not implement all of this protocol. `RowwiseFamily`, in
``_families/shared/rowwise.py``, builds it from the scores and their Jacobian.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec


class State(NamedTuple):
    """B points, with the quantities that are computed once and used for every chunk of rows."""

    # The points (B, s). A family may replace a point by another that gives the same classes.
    theta: Array
    # The index of the sample to which each point belongs (B,).
    samples: Array
    # The smallest variance of any class, relative to the variance of the data (B,). It is 0 for
    # an invalid point, such as one whose covariance is not positive definite.
    min_variance: Array
    # The classes' parameters, in a form that each family chooses for itself.
    classes: Any


class ChunkScores(NamedTuple):
    """The scores of a chunk of rows at the points of a `State`."""

    scores: Array  # a_k (g, B, n)
    jacobian: Any = None  # the scores' derivatives, in a form that each family chooses
    work: Any = None  # intermediate results that the second derivatives can use again


class Products(NamedTuple):
    """The curvature at one point, as products with a vector v, if its matrices are too large.

    Write H for the information matrix and D for the damping matrix (see `Quadratic`).
    """

    excess: Callable[[Array], Array]  # returns (H − D)v
    precondition: Callable[[Array], Array]  # returns D⁻¹v


class Quadratic(NamedTuple):
    """The second-order expansion of the objective F in θ, at B points."""

    # The terms of F that need no pass over the rows, such as the log prior (B,).
    value: Array
    # ∂F/∂θ, followed by ∂²F/∂ξ∂θ for each of the r entries of ξ (B, 1 + r, s).
    gradient: Array
    # The observed information −∂²F/∂θ² (B, s, s).
    information: Array | Products
    # A positive definite matrix on the scale of the information (B, s, s). Newton's method adds
    # a multiple of it to shorten a step. It is not needed if the information is `Products`.
    damping: Array | None


class Family(ABC):
    """A family of class distributions, attached to a batch of samples.

    The family standardises the rows, and θ describes the classes in those standard units. The
    optimiser treats θ as unconstrained. If ``like`` is given, the family keeps the preparation
    of the rows that this fitted rule has.
    """

    # The number of entries in θ, s.
    size: int
    # The number of coefficients in the differences of the scores, which define the classifier.
    rule_size: int
    # The number of temporary values for one row and one point. It sets the size of a chunk.
    entries_per_row: int
    # Subtracting this from a row's log density in standard units gives that in the user's units.
    log_jacobian: Array  # (S or 1,)
    # Whether the family models the features' density. If not, only differences of scores matter.
    has_density = True
    # Whether the information is a matrix. If not, it is given as `Products`.
    dense = True
    # Whether `quadratic` itself adds Σ c_k a_k, where c_k is a row's count labelled k.
    sums_labelled_rows = False

    def __init__(self, spec: Spec, sample: Sample, like: Rule | None = None) -> None:
        """Standardise the sample and attach the family to it."""
        self.spec = spec
        self.g = sample.labelled.shape[1]
        self.adopt(self.standardise(sample, like))

    @abstractmethod
    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        """Choose the units to work in, set the sizes, and return the sample in those units."""

    def adopt(self, sample: Sample) -> None:
        """Store a standardised sample, and compute the quantities that depend only on it."""
        self.sample = sample
        self.labels_per_class = sample.labelled.sum(axis=2, dtype=float)  # (S, g)
        self.n = self.labels_per_class.sum(axis=1) + sample.unlabelled.sum(axis=1)  # (S,)

    def on(self, sample: Sample) -> "Family":
        """Return the same family, in the same units, on a subset of its standardised sample."""
        family = copy.copy(self)
        family.adopt(sample)
        return family

    @property
    def standard_rows(self) -> Array:
        """Finite rows (S or 1, p, n) on a unit scale, from which to choose starts or subsamples."""
        return self.sample.rows

    @property
    def is_penalised(self) -> bool:
        """Whether the family adds a prior or a penalty to the log-likelihood."""
        return self.spec.prior > 0 or self.spec.shrinkage > 0

    @abstractmethod
    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return k starting values of θ for each of these B samples, with the shape (B·k, s).

        Each start uses the labelled rows, and one guess at how each row's unlabelled count is
        divided among the classes. ``memberships`` (B, k, g, n) holds these guesses. If it is None,
        there is one start for each sample, from its labelled rows alone.
        """

    def closed_form(self) -> tuple[Rule, Array, Array] | None:
        """Fit completely labelled samples directly, or return None if the family cannot.

        The result is the batch of rules, their objective values (S,), and which fits failed (S,).
        """
        return None

    def neutral(self) -> Array:
        """Return a valid θ (s,), which holds the place of a failed fit in a batch."""
        return np.zeros(self.size)

    @abstractmethod
    def pack(self, rule: Any) -> Array:
        """Convert a batch of this family's rules, in the user's units, to θ (B, s)."""

    @abstractmethod
    def unpack(self, theta: Array, samples: Array) -> State:
        """Prepare the points θ (B, s) for scoring. ``samples`` (B,) gives each point's sample."""

    @abstractmethod
    def rule(self, state: State) -> Rule:
        """Convert points to a batch of rules in the user's units. This is the inverse of `pack`.

        There must be one point for each sample, or any number of points on a single sample.
        """

    def rule_slopes(self, state: State) -> Rule | None:
        """Return the derivatives of one point's `rule` by θ, as a batch of s rules.

        The result is None if the family has no formula for them.
        """
        return None

    def spurious_maxima(self, theta: Array, samples: Array) -> Array | None:
        """Mark the spurious maxima (B,), or return None if there are none to look for.

        A spurious maximum lies next to a point where the likelihood is infinite, because a class
        has collapsed on a few rows.
        """
        return None

    def expand(self, rows: Array) -> Any:
        """Convert a chunk of rows (B or 1, p, n) to the ``rows`` that the methods below take.

        The objective may cache the result if all samples have the same rows.
        """
        return rows

    @abstractmethod
    def scores(self, state: State, rows: Any) -> ChunkScores:
        """Compute the class scores of a chunk of rows at each point."""

    @abstractmethod
    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Any, Any]:
        """Return a chunk's contributions to the first and second derivatives of F.

        They may have any form that can be added up over the chunks. ``weights`` (1 + r, g, B, n)
        holds ∂F/∂a_k, followed by ∂²F/∂ξ∂a_k. ``by_pair`` (pairs, B, n) holds ∂²F/∂a_k∂a_l for
        the pairs of classes k < l.
        """

    @abstractmethod
    def quadratic(self, state: State, first: Any, second: Any) -> Quadratic:
        """Build the expansion of F from the totals of `row_sums`, and add the prior to it."""

    @abstractmethod
    def row_gradients(self, state: State, rows: Any, scored: ChunkScores, by_score: Array) -> Array:
        """Return each row's Σ_k by_score_k ∂a_k/∂θ at a single point, with the shape (n, s)."""
