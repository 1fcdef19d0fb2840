"""The protocol of a label model: how the recorded labels depend on the posteriors τ, given ξ.

A row adds ℓ = log P(its record | τ; ξ) − Σ_k c_k log τ_k to the log-likelihood, where c_k is how
often it is labelled k. ξ has r entries, and is on its free `scales` in all methods.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import LabelData
from gmmsslm._core.scales import rescale
from gmmsslm._core.spec import Spec


class RowTerms(NamedTuple):
    """ℓ and its exact derivatives, for B problems on n rows."""

    value: Array  # (B, n)
    by_score: Array  # ∂ℓ/∂a_k (g, B, n)
    by_pair: Array  # ∂²ℓ/∂a_k∂a_l for k < l (pairs, B, n)
    by_xi: Array  # (r, B, n)
    by_xi_score: Array  # (r, g, B, n)
    by_xi_xi: Array  # (B, r, r), summed over the rows


class LabelModel(ABC):
    """A label model for g classes."""

    link: str  # its name in a report
    formula: str  # the same as an equation
    hard_sign = 0  # that of xi1 when hard rows lose their labels; 0 if there is no xi1
    is_penalised = False  # if so, ℓ need not be concave in ξ either
    needs_density = False  # to be identified
    depends_on_class = False  # whether the chance of a gap does, given the features
    is_nonignorable = False  # whether one class may hide among the gaps
    rivals: tuple[str, ...] = ()  # the mechanisms that can pass for this one
    references: tuple[str, ...] = ()  # keys of the works to cite
    hypothesis = "xi1 = 0"  # under which labels are missing completely at random

    def __init__(self, spec: Spec, g: int) -> None:
        self.spec, self.g = spec, g
        self.size = len(self.scales)

    @property
    @abstractmethod
    def scales(self) -> list[str]:
        """The `Scale` of each entry of ξ."""

    @abstractmethod
    def names(self, classes: list[Any]) -> list[str]:
        """The name of each entry of ξ."""

    def null_contrasts(self) -> tuple[Array, Array]:
        """C (df, r) and c (df,) such that the ``hypothesis`` is Cξ = c, with ξ as users see it."""
        df = abs(self.hard_sign)
        return np.eye(df, self.size, 1), np.zeros(df)

    @property
    def covariate_names(self) -> list[str]:
        return [f"xi[{name}]" for name in self.spec.covariates]

    def remark(self, xi: Array, classes: list[Any], sizes: Array) -> list[str]:
        """What ξ, as users see it, means in plain numbers, for classes of so many rows."""
        return []

    def free(self, xi: Array) -> Array:
        """From ξ as users see it."""
        return rescale(xi, self.scales, "to_free")

    def bounded(self, xi: Array) -> Array:
        """To ξ as users see it."""
        return rescale(xi, self.scales, "from_free")

    @abstractmethod
    def start(self, log_tau: Array, records: LabelData) -> Array:
        """ξ (B, r) for log τ (g, B, n)."""

    @abstractmethod
    def terms(self, log_tau: Array, records: LabelData, xi: Array) -> RowTerms: ...

    def loglik(self, log_tau: Array, records: LabelData, xi: Array) -> Array:
        """ℓ alone (B, n)."""
        with np.errstate(all="ignore"):  # only the derivatives can overflow
            return self.terms(log_tau, records, xi).value

    @abstractmethod
    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """P(gap | row, class k): (g, B, n), or (1, B, n) if the class does not matter."""

    def design_by_ease(self, ease: Array) -> Array | None:
        """What ξ multiplies (r, n) in the log odds of a gap, if −log entropy determines that."""
        return None

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """If ``is_penalised``: the penalty (B,), and its slope and curvature by entry (B, r)."""
        raise NotImplementedError

    def separation_bound(self, n: Array, gaps: Array, rows: int, rule_size: int) -> Array:
        """The Σℓ (S,) above which ξ is on its way to infinity, given each sample's counts."""
        return np.full(len(n), np.inf)

    def separates(self, log_tau: Array, records: LabelData, xi: Array) -> bool:
        """Whether one fit orders all gaps after all labels, so that ξ is infinite."""
        return False
