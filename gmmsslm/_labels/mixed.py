"""A share ε of labels lost at random, and the rest by entropy: q = ε + (1 − ε)·expit(ξ₀ + ξ₁t)."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import RowTerms
from gmmsslm._core.posterior import log_entropy
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.logistic import EDGE_WEIGHT, Entropy, edge_penalty, weighted_products


class Mixed(Entropy):
    """ε is the last entry of ξ."""

    link = "log entropy, or at random"
    formula = "P(label missing) = epsilon + (1 - epsilon) * expit(xi0 + xi1 * log entropy)"
    is_penalised = True
    rivals = ("class",)

    @property
    def scales(self) -> list[str]:
        return [*super().scales, "logit"]

    def names(self, classes: list[Any]) -> list[str]:
        return [*super().names(classes), "epsilon"]

    def start(self, log_tau: Array, records: LabelData) -> Array:
        """Half the share of gaps among the easier rows is put down to chance."""
        t = log_entropy(log_tau)
        centre = (records.counts * t).sum(1, keepdims=True) / records.counts.sum(1, keepdims=True)
        easy = t <= centre + 1e-9
        share = ((records.missing * easy).sum(1) + 0.5) / ((records.counts * easy).sum(1) + 1)
        return np.column_stack([super().start(log_tau, records), logit(share / 2)])

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        epsilon = expit(xi[:, -1:])
        return epsilon + (1 - epsilon) * super().missing_probability(log_tau, covariates, xi)

    def terms(self, log_tau: Array, records: LabelData, xi: Array) -> RowTerms:
        design, hardness = self.design(log_tau, records.covariates)
        log_odds, epsilon = self.log_odds(design, xi), expit(xi[:, -1:])
        chance = expit(log_odds)  # of a loss by entropy
        # ℓ depends on η and on e = logit ε through L = log(1 − q) alone.
        log_kept = log_expit(-log_odds) + log_expit(-xi[:, -1:])
        q = epsilon + (1 - epsilon) * chance
        odds_kept, kept = np.exp(log_kept) / q, records.counts - records.missing
        value = records.missing * np.log(q) + kept * log_kept
        by_l = kept - records.missing * odds_kept
        by_l_l = -records.missing * odds_kept / q

        curvature = by_l_l * chance**2 - by_l * chance * (1 - chance)
        own = self.chain(value, -by_l * chance, curvature, design, hardness, xi)
        by_e_eta = by_l_l * epsilon * chance  # (B, n)
        by_e_e = (by_l_l * epsilon**2 - by_l * epsilon * (1 - epsilon)).sum(1)
        assert hardness is not None
        by_e_score = by_e_eta * xi[:, 1:2] * hardness.by_score
        cross = weighted_products(design, by_e_eta[None])
        return own._replace(
            by_xi=np.concatenate([own.by_xi, [-by_l * epsilon]]),
            by_xi_score=np.concatenate([own.by_xi_score, [by_e_score]]),
            by_xi_xi=np.block([[own.by_xi_xi, cross], [transposed(cross), by_e_e[:, None, None]]]),
        )

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """The loss by entropy can become a step, so its coefficients get a faint ridge too."""
        ridge = np.zeros(self.size)
        ridge[:2] = EDGE_WEIGHT / 100
        value, slope, bend = (
            part * (np.arange(self.size) == self.size - 1) for part in edge_penalty(xi)
        )
        return (value - ridge * xi**2 / 2).sum(1), slope - ridge * xi, bend - ridge
