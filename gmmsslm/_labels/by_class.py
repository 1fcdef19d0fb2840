"""Gaps whose chance depends on the hidden class: logit q_k = ξ₀ₖ + ξ₁t + covariates.

    ℓ = Σ_k kept_k log(1 − q_k) + Σ_k late_k log q_k + u log Σ_k τ_k q_k,

for a row that is u times unlabelled. Without t this is the model of Sportisse and others (2023),
arXiv:2302.07540.
"""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.hardness import entropy_hardness
from gmmsslm._labels.logistic import Logistic, edge_penalty, weighted_products

_FEWEST_ROWS = 0.5  # expected of a class with a label, and without one, short of the edge


class ByClass(LabelModel):
    """ξ is an intercept for each class, then the coefficients that all classes share."""

    link = "class"
    formula = "logit P(label missing) = xi0[class]"
    hypothesis = "equal xi0"
    is_penalised = depends_on_class = is_nonignorable = True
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

    def remark(self, xi: Array, classes: list[Any], sizes: Array) -> list[str]:
        if self.hard_sign:
            return []
        chances = expit(xi[: self.g])
        shares = ", ".join(f"{k} {q:.1%}" for k, q in zip(classes, chances, strict=True))
        at_edge = [
            f"The chance of a missing label in class {k} ran to {q:.0f}, so it is not identified: "
            "only a penalty keeps its xi0 finite, and the classes of the unlabelled rows rest on "
            "the model's form alone. Label some of those rows, and give them as late."
            for k, q, size in zip(classes, chances, sizes, strict=True)
            if size * min(q, 1 - q) < _FEWEST_ROWS
        ]
        return [f"Chance of a missing label: {shares}."] * (self.size == self.g) + at_edge

    def _log_odds(self, log_tau: Array, covariates: Any, xi: Array) -> tuple[Array, Array, Any]:
        """x_k (g, B, n or 1), what the shared coefficients multiply (r − g, B, n), and t."""
        design = np.empty((self.size - self.g, *log_tau.shape[1:]))
        hardness = entropy_hardness(log_tau) if self.hard_sign else None
        if hardness is not None:
            design[0] = hardness.value
        if self.spec.covariates:
            design[self.hard_sign :] = covariates
        shared = np.einsum("bj,jbn->bn", xi[:, self.g :], design) if len(design) else 0
        return xi.T[: self.g, :, None] + shared, design, hardness

    def start(self, log_tau: Array, records: LabelData) -> Array:
        late = 0.0 if records.late is None else records.late
        gaps = (records.unlabelled * np.exp(log_tau) + late).sum(2) + 0.5
        kept = (records.labelled - late).sum(2) + 0.5
        return np.pad(np.log(gaps / kept).T, [(0, 0), (0, self.size - self.g)])

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        return expit(self._log_odds(log_tau, covariates, xi)[0]) * np.ones(log_tau.shape[1:])

    def terms(self, log_tau: Array, records: LabelData, xi: Array) -> RowTerms:
        log_odds, design, hardness = self._log_odds(log_tau, records.covariates, xi)
        log_q = log_expit(log_odds)
        q, tau, g = np.exp(log_q), np.exp(log_tau), self.g
        log_chance, rho, _ = posterior(log_tau + log_q)  # ρ_k = P(class k | row, no label)
        hidden, late = records.unlabelled * rho, 0.0 if records.late is None else records.late
        kept = records.labelled - late
        value = (records.labelled * log_q - kept * log_odds).sum(0)
        value += records.unlabelled * log_chance
        expected = records.unlabelled * tau
        by_score = hidden - expected
        by_pair = pair_products(expected, tau) - pair_products(hidden, rho)

        # By the log odds x_k, since ∂ρ_k/∂a_l = ρ_k([k = l] − ρ_l) and ∂ log q_k/∂x_k = 1 − q_k
        pulled, rho_slope, sizes = hidden * (1 - q), rho * (1 - q), records.labelled + hidden
        by_x = hidden + late - sizes * q  # (g, B, n)
        by_xi_score = np.empty((self.size, *tau.shape))
        by_x_score = np.multiply(-pulled[:, None], rho, out=by_xi_score[:g])
        by_x_score[range(g), range(g)] += pulled
        own_bend = (pulled - sizes * q) * (1 - q)  # ∂²ℓ/∂x_k∂x_l is [k = l]·this − pulled·rho_slope
        by_xi_xi = np.zeros((len(xi), self.size, self.size))
        by_xi_xi[:, range(g), range(g)] = own_bend.sum(2).T
        by_xi_xi[:, :g, :g] -= weighted_products(pulled, rho_slope)
        if not len(design):
            return RowTerms(value, by_score, by_pair, by_x, by_xi_score, by_xi_xi)

        # The shared part s of the log odds moves every x_k alike.
        by_s, by_s_score = by_x.sum(0), by_x_score.sum(0)
        by_x_s = own_bend - pulled * rho_slope.sum(0)  # (g, B, n)
        by_s_s = by_x_s.sum(0)
        if hardness is not None:
            xi1 = xi[:, self.g, None]
            s_by_score = xi1 * hardness.by_score  # (g, B, n)
            by_score += by_s * s_by_score
            by_pair += by_s * xi1 * hardness.by_pair + pair_products(s_by_score, by_s_score)
            by_s_score = by_s_score + by_s_s * s_by_score
            by_pair += pair_products(by_s_score, s_by_score)
            by_x_score += by_x_s[:, None] * s_by_score
        by_xi_score[g:] = design[:, None] * by_s_score
        if hardness is not None:
            by_xi_score[g] += by_s * hardness.by_score
        by_xi_xi[:, :g, g:] = weighted_products(by_x_s, design)
        by_xi_xi[:, g:, :g] = transposed(by_xi_xi[:, :g, g:])
        by_xi_xi[:, g:, g:] = weighted_products(by_s_s * design, design)
        by_xi = np.concatenate([by_x, by_s * design])
        return RowTerms(value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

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
