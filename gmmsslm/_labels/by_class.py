"""Gaps whose chance depends on the hidden class: logit q_k = ξ₀ₖ + ξ₁t + covariates.

Without t this is the model of Sportisse and others (2023), arXiv:2302.07540.
"""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products
from gmmsslm._core.sample import Records
from gmmsslm._labels.class_gaps import Curve, gap_terms
from gmmsslm._labels.hardness import entropy_hardness
from gmmsslm._labels.logistic import Logistic, edge_penalty, weighted_products


class ByClass(LabelModel):
    """ξ is an intercept for each class, then the coefficients that all classes share."""

    link = "class"
    formula = "logit P(label missing) = xi0[class]"
    hypothesis = "equal xi0"
    is_penalised = depends_on_class = singles_out_classes = True
    references: tuple[str, ...] = ("sportisse",)

    @property
    def scales(self) -> list[str]:
        return ["linear"] * (self.g + self.hard_sign + len(self.spec.covariates))

    def names(self, classes: list[Any]) -> list[str]:
        return [f"xi0[{k}]" for k in classes] + ["xi1"] * self.hard_sign + self.covariate_names

    def null_contrasts(self) -> tuple[Array, Array]:
        contrasts = np.eye(self.g - 1 + self.hard_sign, self.size, 1)
        contrasts[: self.g - 1, 0] = -1
        return contrasts, np.zeros(len(contrasts))

    def remark(self, xi: Array, classes: list[Any]) -> list[str]:
        if self.size > self.g:
            return []
        shares = ", ".join(f"{k} {q:.1%}" for k, q in zip(classes, expit(xi), strict=True))
        return [f"Chance of a missing label: {shares}."]

    def _log_odds(self, log_tau: Array, covariates: Any, xi: Array) -> tuple[Array, Array, Any]:
        """η_k (g, B, n), what the shared coefficients multiply (r − g, B, n), and t."""
        design = np.empty((self.size - self.g, *log_tau.shape[1:]))
        hardness = entropy_hardness(log_tau) if self.hard_sign else None
        if hardness is not None:
            design[0] = hardness.value
        if self.spec.covariates:
            design[self.hard_sign :] = covariates
        shared = np.einsum("bj,jbn->bn", xi[:, self.g :], design)
        return xi.T[: self.g, :, None] + shared, design, hardness

    def start(self, log_tau: Array, records: Records) -> Array:
        late = 0.0 if records.late is None else records.late
        gaps = (records.unlabelled * np.exp(log_tau) + late).sum(2) + 0.5
        kept = (records.labelled - late).sum(2) + 0.5
        return np.pad(np.log(gaps / kept).T, [(0, 0), (0, self.size - self.g)])

    def chance_missing(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        return expit(self._log_odds(log_tau, covariates, xi)[0])

    def terms(self, log_tau: Array, records: Records, xi: Array) -> RowTerms:
        log_odds, design, hardness = self._log_odds(log_tau, records.covariates, xi)
        log_q = log_expit(log_odds)
        q = np.exp(log_q)
        bend = q * (q - 1)
        own = gap_terms(
            log_tau, records, Curve(log_q, 1 - q, bend), Curve(log_q - log_odds, -q, bend)
        )

        # The shared part s of the log odds moves every η_k alike.
        by_s = own.by_x.sum(0)  # (B, n)
        by_x_s = own.by_x_x.sum(1)  # (g, B, n)
        by_s_s = by_x_s.sum(0)
        by_s_score = own.by_x_score.sum(0)  # (g, B, n)
        by_score, by_pair, by_x_score = own.by_score, own.by_pair, own.by_x_score
        if hardness is not None:
            xi1 = xi[:, self.g, None]
            s_by_score = xi1 * hardness.by_score  # (g, B, n)
            by_score += by_s * s_by_score
            by_pair += by_s * xi1 * hardness.by_pair + pair_products(s_by_score, by_s_score)
            by_s_score = by_s_score + by_s_s * s_by_score
            by_pair += pair_products(by_s_score, s_by_score)
            by_x_score = by_x_score + by_x_s[:, None] * s_by_score
        by_xi_score = np.concatenate([by_x_score, design[:, None] * by_s_score])
        if hardness is not None:
            by_xi_score[self.g] += by_s * hardness.by_score
        cross = weighted_products(by_x_s, design)
        by_xi_xi = np.block(
            [
                [own.by_x_x.sum(3).transpose(2, 0, 1), cross],
                [transposed(cross), weighted_products(by_s_s * design, design)],
            ]
        )
        by_xi = np.concatenate([own.by_x, by_s * design])
        return RowTerms(own.value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        is_intercept = np.arange(self.size) < self.g
        value, slope, bend = (part * is_intercept for part in edge_penalty(xi))
        return value.sum(1), slope, bend


class ByClassAndEntropy(ByClass):
    link = "class and log entropy"
    formula = "logit P(label missing) = xi0[class] + xi1 * log entropy"
    hypothesis = "equal xi0 and xi1 = 0"
    hard_sign = 1
    needs_density = True
    references = ("ahfock", "sportisse")

    separation_bound = Logistic.separation_bound
