"""A mixture of two reasons for a missing label. This mechanism is this package's own.

A proportion ε of the labels is missing completely at random. The entropy mechanism applies to the
others. So the probability of a missing label is

    q = ε + (1 − ε) expit(η),      η = ξ₀ + ξ₁t + γ'z,

where t is the log entropy and z holds any covariates. A row whose label is missing m times out of
c has ℓ = m log q + (c − m) log(1 − q).
"""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import expit, log_expit, logit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import RowTerms
from gmmsslm._core.posterior import log_entropy
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.logistic import EDGE_WEIGHT, Entropy, cross_products, edge_penalty

# The weight of the ridge penalty on ξ₀ and ξ₁.
_RIDGE = EDGE_WEIGHT / 100
# A log entropy this close to the mean counts as equal to it, so that rounding cannot matter.
_TIE_TOLERANCE = 1e-9


class Mixed(Entropy):
    """The entropy mechanism with a lower limit ε on q. The last entry of ξ is e = logit ε."""

    link = "log entropy, or at random"
    formula = "P(label missing) = epsilon + (1 - epsilon) * expit(xi0 + xi1 * log entropy)"
    is_penalised = True
    rivals = ("class",)

    @property
    def scales(self) -> list[str]:
        """The probability ε is unconstrained on the logit scale."""
        return [*super().scales, "logit"]

    def names(self, classes: Sequence[Hashable]) -> list[str]:
        """Name the coefficients of the log odds, and then ε."""
        return [*super().names(classes), "epsilon"]

    def start(self, log_tau: Array, labels: LabelData) -> Array:
        """Start ε at half the proportion of missing labels among the rows that are easier.

        Those are the rows whose log entropy is at most the mean. The other entries start as they
        do in the entropy mechanism.
        """
        t = log_entropy(log_tau)  # (B, n)
        total_count = labels.counts.sum(axis=1, keepdims=True)
        mean_t = (labels.counts * t).sum(axis=1, keepdims=True) / total_count
        is_easy = t <= mean_t + _TIE_TOLERANCE
        easy_missing = (labels.missing * is_easy).sum(axis=1)
        easy_count = (labels.counts * is_easy).sum(axis=1)
        # Half a row of each kind keeps the proportion away from 0 and 1.
        proportion = (easy_missing + 0.5) / (easy_count + 1)
        return np.column_stack([super().start(log_tau, labels), logit(proportion / 2)])

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """Return q (1, B, n)."""
        epsilon = expit(xi[:, -1:])
        q_entropy = super().missing_probability(log_tau, covariates, xi)
        return epsilon + (1 - epsilon) * q_entropy

    def terms(self, log_tau: Array, labels: LabelData, xi: Array) -> RowTerms:
        """Return ℓ with its derivatives.

        ℓ depends on η and on e only through L = log(1 − q) = log expit(−η) + log expit(−e). The
        chain rule uses ∂L/∂η = −expit(η) and ∂L/∂e = −ε.
        """
        design, hardness = self.design(log_tau, labels.covariates)
        assert hardness is not None
        eta = self.log_odds(design, xi)  # (B, n)
        e = xi[:, -1:]  # (B, 1)
        epsilon = expit(e)
        q_entropy = expit(eta)
        q = epsilon + (1 - epsilon) * q_entropy

        # ℓ and its derivatives by L, each (B, n).
        log_kept = log_expit(-eta) + log_expit(-e)  # L
        odds_kept = np.exp(log_kept) / q
        kept = labels.counts - labels.missing
        value = labels.missing * np.log(q) + kept * log_kept
        by_l = kept - labels.missing * odds_kept
        by_l_l = -labels.missing * odds_kept / q

        # The derivatives through η, by the scores and by the coefficients of the log odds.
        by_eta = -by_l * q_entropy
        by_eta_eta = by_l_l * q_entropy**2 - by_l * q_entropy * (1 - q_entropy)
        through_eta = self.chain(value, by_eta, by_eta_eta, design=design, hardness=hardness, xi=xi)

        # The derivatives that involve e.
        by_e = -by_l * epsilon  # (B, n)
        by_e_eta = by_l_l * epsilon * q_entropy  # (B, n)
        by_e_score = by_e_eta * xi[:, 1:2] * hardness.by_score  # (g, B, n)
        by_e_e = (by_l_l * epsilon**2 - by_l * epsilon * (1 - epsilon)).sum(axis=1)  # (B,)
        by_coefficient_e = cross_products(design, by_e_eta[None])  # (B, r − 1, 1)
        by_xi_xi = np.block(
            [
                [through_eta.by_xi_xi, by_coefficient_e],
                [transposed(by_coefficient_e), by_e_e[:, None, None]],
            ]
        )
        return through_eta._replace(
            by_xi=np.concatenate([through_eta.by_xi, [by_e]]),
            by_xi_score=np.concatenate([through_eta.by_xi_score, [by_e_score]]),
            by_xi_xi=by_xi_xi,
        )

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """Keep ε away from 0 and 1, and put a weak ridge penalty on ξ₀ and ξ₁.

        Without the ridge, expit(η) could become a step function with infinite coefficients.
        """
        is_epsilon = np.arange(self.size) == self.size - 1
        value, slope, curvature = edge_penalty(xi, is_epsilon)

        ridge = np.zeros(self.size)
        ridge[:2] = _RIDGE
        value -= ridge * xi**2 / 2
        slope -= ridge * xi
        curvature -= ridge
        return value.sum(axis=1), slope, curvature
