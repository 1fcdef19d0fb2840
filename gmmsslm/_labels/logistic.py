"""Gaps whose log odds are linear in a row's hardness: logit q = ξ₀ + ξ₁t + covariates."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, xlogy

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import log_entropy, pair_products
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.hardness import Hardness, entropy_hardness, margin_hardness

_START_STEPS = 4
EDGE_WEIGHT = 0.01


def logistic(log_odds: Array, missing: Array, counts: Array) -> tuple[Array, Array]:
    """Each row's binomial log-likelihood of ``missing`` out of ``counts``, and its q."""
    positive = np.maximum(log_odds, 0)
    softplus = np.log1p(np.exp(log_odds - 2 * positive))
    softplus += positive
    return missing * log_odds - counts * softplus, np.exp(log_odds - softplus)


def bernoulli_loglik(missing: Any, total: Any) -> Array:
    """log L_miss when every label has the same chance of being missing, at its best value."""
    labelled = np.maximum(total - missing, 0)
    return xlogy(missing, missing / total) + xlogy(labelled, labelled / total)


def logistic_regression(design: Array, missing: Array, counts: Array) -> Array:
    """ξ (B, r) after a few Newton steps, on a design (r, B, n) whose first row is 1."""
    design = design.swapaxes(0, 1)
    count, r, _ = design.shape
    share = (missing.sum(-1) + 0.5) / (counts.sum(-1) + 1)
    xi = np.zeros((count, 1, r))
    xi[:, 0, 0] = np.log(share / (1 - share))
    missing, counts, columns = missing[:, None], counts[:, None], transposed(design)
    ridge = 1e-6 * np.eye(r)  # a constant covariate must not make the system singular
    twice_missing = 2 * missing
    for _ in range(_START_STEPS):
        half = np.tanh(xi @ design / 2)  # 2q − 1
        twice_expected = counts * (1 + half)
        information = (design * (twice_expected * (1 - half))) @ columns + ridge
        score = (twice_missing - twice_expected) @ columns
        xi += 2 * score @ np.linalg.inv(information)
    return xi[:, 0]


def edge_penalty(log_odds: Array) -> tuple[Array, Array, Array]:
    """c·log q(1 − q), with its derivatives: it keeps a chance off 0 and 1, and barely moves it."""
    q = expit(log_odds)
    value = log_expit(log_odds) + log_expit(-log_odds)
    return EDGE_WEIGHT * value, EDGE_WEIGHT * (1 - 2 * q), -2 * EDGE_WEIGHT * q * (1 - q)


def weighted_products(left: Array, right: Array) -> Array:
    """Σ over the rows of left_i · right_j, for (r, B, n) each: (B, r, r)."""
    return left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)


class Logistic(LabelModel):
    """The same chance q of a gap in every class. Subclasses say what t is."""

    @abstractmethod
    def hardness(self, log_tau: Array) -> Hardness | None: ...

    @property
    def width(self) -> int:
        """How many entries of ξ are in the log odds."""
        return 1 + abs(self.hard_sign) + len(self.spec.covariates)

    @property
    def scales(self) -> list[str]:
        return ["linear"] * self.width

    def names(self, classes: list[Any]) -> list[str]:
        return ["xi0", "xi1"][: 1 + abs(self.hard_sign)] + self.covariate_names

    def design(self, log_tau: Array, covariates: Array | None) -> tuple[Array, Hardness | None]:
        """What ξ multiplies (r, B, n), and t with its derivatives."""
        hardness = self.hardness(log_tau)
        design = np.empty((self.width, *log_tau.shape[1:]))
        design[0] = 1
        if hardness is not None:
            design[1] = hardness.value
        if self.spec.covariates:
            design[-len(self.spec.covariates) :] = covariates
        return design, hardness

    @staticmethod
    def log_odds(design: Array, xi: Array) -> Array:
        """η = ξ·design (B, n)."""
        return (xi[:, None, : len(design)] @ design.swapaxes(0, 1))[:, 0]

    def start(self, log_tau: Array, records: LabelData) -> Array:
        design, _ = self.design(log_tau, records.covariates)
        return logistic_regression(design, records.missing, records.counts)

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        return expit(self.log_odds(self.design(log_tau, covariates)[0], xi))[None]

    def terms(self, log_tau: Array, records: LabelData, xi: Array) -> RowTerms:
        design, hardness = self.design(log_tau, records.covariates)
        value, q = logistic(self.log_odds(design, xi), records.missing, records.counts)
        expected = records.counts * q
        residual = records.missing - expected  # ∂ℓ/∂η
        curvature = expected * (q - 1)  # ∂²ℓ/∂η²
        return self.chain(value, residual, curvature, design, hardness, xi)

    def chain(
        self,
        value: Array,
        residual: Array,
        curvature: Array,
        design: Array,
        hardness: Hardness | None,
        xi: Array,
    ) -> RowTerms:
        """The chain rule through η = ξ·design, given ℓ, ∂ℓ/∂η and ∂²ℓ/∂η², each (B, n)."""
        by_xi = residual * design  # (r, B, n)
        by_xi_eta = curvature * design  # (r, B, n)
        by_xi_xi = weighted_products(by_xi_eta, design)
        if hardness is None:
            by_xi_score = np.zeros((len(design), self.g, *value.shape))
            by_pair = np.zeros((self.g * (self.g - 1) // 2, *value.shape))
            return RowTerms(value, by_xi_score[0].copy(), by_pair, by_xi, by_xi_score, by_xi_xi)
        xi1 = xi[:, 1:2]
        eta_by_score = xi1 * hardness.by_score  # ∂η/∂a_k (g, B, n)
        by_score = residual * eta_by_score  # (g, B, n)
        by_xi_score = by_xi_eta[:, None] * eta_by_score  # (r, g, B, n)
        by_pair = pair_products(by_xi_score[0], eta_by_score)
        by_pair += residual * xi1 * hardness.by_pair  # (pairs, B, n)
        by_xi_score[1] += residual * hardness.by_score  # since ∂²η/∂ξ₁∂a_k = ∂t/∂a_k
        return RowTerms(value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def separation_bound(self, n: Array, gaps: Array, rows: int, rule_size: int) -> Array:
        """Where the mechanism explains 95% of the gaps' deviance, and the rule has twenty
        coefficients for each nat that is left: more than enough to separate the remaining rows.
        """
        row_weight = np.minimum(1, n / rows)
        bound = np.maximum(bernoulli_loglik(gaps, n), -rule_size * row_weight) / 20
        return np.minimum(bound, -1e-3 * row_weight)

    def separates(self, log_tau: Array, records: LabelData, xi: Array) -> bool:
        log_odds = self.log_odds(self.design(log_tau, records.covariates)[0], xi)
        lowest_gap = log_odds[records.missing > 0].min()
        highest_label = log_odds[records.counts > records.missing].max()
        return bool(np.ptp(log_odds[records.counts > 0]) > 1 and lowest_gap >= highest_label - 1e-6)


class Entropy(Logistic):
    link = "log entropy"
    formula = "logit P(label missing) = xi0 + xi1 * log entropy"
    hard_sign = 1
    rivals: tuple[str, ...] = ("class", "class+entropy")
    references = ("ahfock",)

    def hardness(self, log_tau: Array) -> Hardness:
        return entropy_hardness(log_tau)

    def design_by_ease(self, ease: Array) -> Array | None:
        return np.array([np.ones_like(ease), -ease]) if self.size == 2 else None


class Margin(Logistic):
    link = "squared discriminant"
    formula = "logit P(label missing) = xi0 + xi1 * squared discriminant"
    hard_sign = -1
    rivals = ("class",)
    references = ("ahfock",)

    def hardness(self, log_tau: Array) -> Hardness:
        return margin_hardness(log_tau)

    def design_by_ease(self, ease: Array) -> Array | None:
        if self.size > 2 or self.g > 2:
            return None
        # With two classes the entropy determines the size of the discriminant.
        sizes = np.linspace(0, np.sqrt(2 * max(ease.max(), 0) + 10), 5000) ** 2
        squares = np.interp(ease, -log_entropy(log_expit(np.array([sizes, -sizes]))), sizes**2)
        return np.array([np.ones_like(ease), squares])


class Constant(Logistic):
    link = "constant"
    formula = "logit P(label missing) = xi0"

    def hardness(self, log_tau: Array) -> None:
        return None
