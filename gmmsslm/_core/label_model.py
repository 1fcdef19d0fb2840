"""The protocol of a label model, which is a model of the mechanism by which labels go missing.

A label model says how a row's label, or its absence, depends on the row's posterior
probabilities τ and on the parameters ξ. The row adds

    ℓ = log P(the observed label, or its absence | τ; ξ) − Σ_k c_k log τ_k

to the log-likelihood, where c_k is the row's count labelled k. The sum is subtracted because the
log-likelihood that ignores the mechanism already contains it.

ξ has r entries. Users see them on their natural scales, on which a probability lies in (0, 1).
The methods take ξ on the unconstrained `scales`, unless they say otherwise. ``log_tau`` always
has the shape (g, B, n) and ``xi`` the shape (B, r), for B problems on n rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import LabelData
from gmmsslm._core.scales import rescale
from gmmsslm._core.spec import Spec


class RowTerms(NamedTuple):
    """Each row's ℓ, with its exact derivatives by the class scores a_k and by ξ.

    Here and in the label models, a name such as ``by_x_y`` means the derivative ∂²ℓ/∂x∂y.
    """

    value: Array  # ℓ (B, n)
    by_score: Array  # ∂ℓ/∂a_k (g, B, n)
    by_pair: Array  # ∂²ℓ/∂a_k∂a_l for k < l (pairs, B, n)
    by_xi: Array  # ∂ℓ/∂ξ (r, B, n)
    by_xi_score: Array  # ∂²ℓ/∂ξ∂a_k (r, g, B, n)
    by_xi_xi: Array  # ∂²ℓ/∂ξ∂ξ', summed over the rows (B, r, r)


class LabelModel(ABC):
    """A missingness mechanism for g classes."""

    # The mechanism's name in a report.
    link: str
    # The mechanism's equation in a report.
    formula: str
    # The sign that xi1 has when the rows that are hard to classify lose their labels more often.
    # It is 0 if the mechanism has no xi1.
    expected_xi1_sign = 0
    # Whether `log_prior` penalises ξ. The optimiser then does not assume that ℓ is concave in ξ.
    is_penalised = False
    # Whether the mechanism is identified only if the family models the density of the features.
    needs_density = False
    # Whether the probability of a missing label depends on the class, given the features.
    depends_on_class = False
    # Whether each class has a missingness rate of its own, so that the unlabelled rows may
    # consist mostly of one class.
    is_nonignorable = False
    # The names of the mechanisms whose missing labels can be mistaken for those of this one.
    rivals: tuple[str, ...] = ()
    # The keys of the works that `citation` lists for this mechanism.
    references: tuple[str, ...] = ()
    # The null hypothesis under which labels are missing completely at random, given any covariates.
    hypothesis = "xi1 = 0"

    def __init__(self, spec: Spec, g: int) -> None:
        """Set up the mechanism, with the covariates that ``spec`` names."""
        self.spec = spec
        self.g = g
        self.size = len(self.scales)  # r

    @property
    @abstractmethod
    def scales(self) -> list[str]:
        """The name of the `Scale` on which each entry of ξ is unconstrained."""

    @abstractmethod
    def names(self, classes: Sequence[Hashable]) -> list[str]:
        """Return the name of each entry of ξ."""

    def null_contrasts(self) -> tuple[Array, Array]:
        """Return C (df, r) and c (df,) such that `hypothesis` is Cξ = c, on ξ's natural scales."""
        df = abs(self.expected_xi1_sign)
        selects_xi1 = np.eye(df, self.size, k=1)
        return selects_xi1, np.zeros(df)

    @property
    def covariate_names(self) -> list[str]:
        """The names of the covariates' coefficients in ξ."""
        return [f"xi[{name}]" for name in self.spec.covariates]

    def remark(self, xi: Array, classes: Sequence[Hashable]) -> list[str]:
        """Return sentences for a report that interpret ξ (r,), which is on its natural scales."""
        return []

    def classes_at_boundary(self, xi: Array, sizes: Array) -> list[tuple[int, int]]:
        """Return (k, q) for each class k whose probability q of a missing label is 0 or 1.

        ``xi`` (r,) is on its natural scales. ``sizes`` (g,) is the number of rows in each class.
        """
        return []

    def free(self, xi: Array) -> Array:
        """Convert ξ from its natural scales to the unconstrained scales."""
        return rescale(xi, self.scales, "to_free")

    def bounded(self, xi: Array) -> Array:
        """Convert ξ from the unconstrained scales to its natural scales."""
        return rescale(xi, self.scales, "from_free")

    @abstractmethod
    def start(self, log_tau: Array, labels: LabelData) -> Array:
        """Return starting values of ξ (B, r) for these posterior probabilities."""

    @abstractmethod
    def terms(self, log_tau: Array, labels: LabelData, xi: Array) -> RowTerms:
        """Return each row's ℓ with its first and second derivatives."""

    def loglik(self, log_tau: Array, labels: LabelData, xi: Array) -> Array:
        """Return each row's ℓ (B, n) without its derivatives."""
        # Only the derivatives can overflow, and they are discarded.
        with np.errstate(all="ignore"):
            return self.terms(log_tau, labels, xi).value

    @abstractmethod
    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """Return P(label missing | row, class k).

        The shape is (g, B, n), or (1, B, n) if the probability does not depend on the class.
        """

    def design_from_entropy(self, ease: Array) -> Array | None:
        """Return the design (r, n) of the log odds of a missing label, given −log entropy (n,).

        The log odds are ξ times this design. The result is None if the mechanism has no such
        form, or if the entropy alone does not determine the design.
        """
        return None

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """Return the log prior of ξ (B,), and its first and second derivatives by each entry.

        The derivatives have the shape (B, r). This is called only if `is_penalised` is true.
        """
        raise NotImplementedError

    def separation_bound(self, n: Array, n_missing: Array, rows: int, rule_size: int) -> Array:
        """Return each sample's value of Σℓ (S,) above which ξ is taken to diverge to infinity.

        ``n`` and ``n_missing`` (S,) are the total counts of rows and of missing labels. ``rows``
        is the unweighted number of rows, and ``rule_size`` is that of `Family`.
        """
        return np.full(len(n), np.inf)

    def separates(self, log_tau: Array, labels: LabelData, xi: Array) -> bool:
        """Say whether one fit separates the missing labels from the others, so ξ is infinite."""
        return False
