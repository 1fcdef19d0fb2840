"""The protocol of a family of classes: how rows become class scores a_k, given θ.

Shapes: B points, each on one of S samples of n rows; g classes; s entries in θ. Methods are called
once for a chunk of rows of a whole batch. Most families need not implement all of this:
``_families/rowwise.py`` builds it from scores and their Jacobian.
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
    """B points of θ, decoded once for all chunks of rows."""

    theta: Array  # (B, s); a family may move it to an equivalent point
    samples: Array  # (B,), the sample of each point
    least_variance: Array  # (B,), relative to the data's; 0 where a point is improper
    classes: Any  # the family's own description


class ChunkScores(NamedTuple):
    """A chunk of rows under a `State`."""

    scores: Array  # a_k (g, B, n)
    jacobian: Any = None  # as the family needs it
    work: Any = None  # anything else worth keeping for the second derivatives


class Products(NamedTuple):
    """Curvature too large to form, for one point: with H the information and F the damping."""

    excess: Callable[[Array], Array]  # v to (H − F)v
    precondition: Callable[[Array], Array]  # v to F⁻¹v


class Quadratic(NamedTuple):
    """The objective to second order in θ."""

    value: Array  # (B,), of the terms that needed no pass over the rows
    gradient: Array  # (B, m, s): ∂F/∂θ, then ∂²F/∂ξ∂θ
    information: Array | Products  # −∂²F/∂θ² (B, s, s)
    damping: Array | None  # positive definite, and of the information's scale (B, s, s)


class Family(ABC):
    """A family on a batch of samples, whose rows it standardises. θ is unconstrained.

    ``like`` is a rule whose preparation of the rows is to be kept.
    """

    size: int  # s
    rule_size: int  # how many coefficients the differences of the scores have
    entries_per_row: int  # of one problem's temporaries, which sets the size of a chunk
    log_jacobian: Array  # (S or 1,), what standardising takes from a row's log density
    has_density = True  # if not, only differences of scores mean anything
    dense = True  # whether the information is formed, or given as `Products`
    sums_labelled_rows = False  # whether `quadratic` adds Σ c_k a_k by itself

    def __init__(self, spec: Spec, sample: Sample, like: Rule | None = None) -> None:
        self.spec, self.g = spec, sample.labelled.shape[1]
        self.adopt(self.standardise(sample, like))

    @abstractmethod
    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        """Choose the units to work in, and set the sizes."""

    def adopt(self, sample: Sample) -> None:
        """Take a standardised sample, and work out what depends only on it."""
        self.sample = sample
        self.labels_per_class = sample.labelled.sum(2, dtype=float)  # (S, g)
        self.n = self.labels_per_class.sum(1) + sample.unlabelled.sum(1)  # (S,)

    def on(self, sample: Sample) -> "Family":
        """The same family, in the same units, on a part of its standardised sample."""
        other = copy.copy(self)
        other.adopt(sample)
        return other

    @property
    def standard_rows(self) -> Array:
        """Finite rows (S or 1, p, n) of unit size, on which starts and subsamples are laid out."""
        return self.sample.rows

    @property
    def is_penalised(self) -> bool:
        return self.spec.prior > 0 or self.spec.shrinkage > 0

    @abstractmethod
    def start(self, shares: Array | None, samples: Array) -> Array:
        """θ (B·k, s) from the labelled rows and k guesses (B, k, g, n) at the others' classes."""

    def closed_form(self) -> tuple[Rule, Array, Array] | None:
        """If every row is labelled: the rules, their objective values and which have failed."""
        return None

    def neutral(self) -> Array:
        """A proper θ (s,), which stands in for a failed fit."""
        return np.zeros(self.size)

    @abstractmethod
    def pack(self, rule: Any) -> Array:
        """θ (B, s) of a batch of rules."""

    @abstractmethod
    def unpack(self, theta: Array, samples: Array) -> State: ...

    @abstractmethod
    def rule(self, state: State) -> Rule:
        """The inverse of `pack`, for a point on each sample or any number on a single one."""

    def rule_slopes(self, state: State) -> Rule | None:
        """The derivatives of one point's `rule` by θ, as a batch of s, if they are known."""
        return None

    def spikes(self, theta: Array, samples: Array) -> Array | None:
        """Which maxima (B,) are meaningless, because they lie beside a pole of the likelihood."""
        return None

    def expand(self, rows: Array) -> Any:
        """A chunk (B or 1, p, n) as the other methods want their ``rows``; cached if shared."""
        return rows

    @abstractmethod
    def scores(self, state: State, rows: Any) -> ChunkScores: ...

    @abstractmethod
    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Any, Any]:
        """A chunk's part in the first and second derivatives, in any form that adds up.

        ``weights`` (m, g, B, n) holds ∂F/∂a_k, then ∂²F/∂ξ∂a_k. ``by_pair`` is ∂²F/∂a_k∂a_l.
        """

    @abstractmethod
    def quadratic(self, state: State, first: Any, second: Any) -> Quadratic:
        """From the totals of `row_sums`, with the prior added."""

    @abstractmethod
    def row_gradients(self, state: State, rows: Any, scored: ChunkScores, by_score: Array) -> Array:
        """Σ_k by_score_k ∂a_k/∂θ of each row under one point: (n, s)."""
