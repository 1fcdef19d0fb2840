"""Labels from a consensus: P(label k | row) = s·τ_k^R.

R imagined raters each draw a class from τ. If they agree, the label is kept with chance s. So a row
of class k keeps its label with chance exp L_k, where L_k = log s + (R − 1) log τ_k.

    ℓ = Σ_k kept_k L_k + Σ_k late_k log(1 − exp L_k) + u log(1 − s Σ_k τ_k^R),

for a row that is u times unlabelled.
"""

from typing import Any

import numpy as np
from scipy.special import log_expit, logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.logistic import EDGE_WEIGHT, Logistic, edge_penalty, weighted_products

_TYPICAL_PANEL = 10.0


def _losing(log_kept: Array, counts: Array) -> tuple[Array, Array, Array]:
    """counts·log(1 − exp w), and its first two derivatives by w = ``log_kept``."""
    q = np.maximum(-np.expm1(log_kept), 1e-100)
    slope = counts * (q - 1) / q
    return counts * np.log(q), slope, slope / q


class Agreement(LabelModel):
    """ξ is s, the covariates' coefficients, and R. Covariates lower the logit of s."""

    link = "agreement"
    formula = "P(label k) = s * posterior_k ** R"
    hypothesis = "R = 1"
    is_penalised = depends_on_class = True

    @property
    def scales(self) -> list[str]:
        return ["logit", *["linear"] * len(self.spec.covariates), "log above 1"]

    def names(self, classes: list[Any]) -> list[str]:
        return ["s", *self.covariate_names, "R"]

    def null_contrasts(self) -> tuple[Array, Array]:
        return np.eye(self.size)[-1:], np.ones(1)

    def _parts(self, log_tau: Array, covariates: Any, xi: Array) -> tuple[Array, Array, Array]:
        """What logit s is linear in (r − 1, B, n), log s (B, n or 1), and R − 1 (B, 1)."""
        design, log_odds = np.ones((self.size - 1, *log_tau.shape[1:])), xi[:, :1]
        if self.spec.covariates:
            design[1:] = -covariates
            log_odds = Logistic.log_odds(design, xi)
        return design, log_expit(log_odds), np.exp(xi[:, -1:])

    def start(self, log_tau: Array, records: LabelData) -> Array:
        """R = 2, and the s that then gives about the right number of labels."""
        agreeing = (records.counts * np.exp(2 * log_tau).sum(0)).sum(1)
        xi = np.zeros((len(agreeing), self.size))
        xi[:, 0] = logit(np.clip((records.counts - records.missing).sum(1) / agreeing, 1e-3, 0.9))
        return xi

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        _, log_s, others = self._parts(log_tau, covariates, xi)
        return -np.expm1(log_s + others * log_tau)

    def terms(self, log_tau: Array, records: LabelData, xi: Array) -> RowTerms:
        design, log_s, others = self._parts(log_tau, records.covariates, xi)
        tau, panel = np.exp(log_tau), others + 1
        y = others * log_tau  # L_k − log s, and also its derivative by r = log(R − 1)

        # Unlabelled rows, through w = log s + log Σ τ_k^R. Here by_s is by log s.
        log_agreeing, omega, _ = posterior(log_tau + y)
        value, by_s, by_s_s = _losing(log_s + log_agreeing, records.unlabelled)
        w_by_score, w_by_r = panel * (omega - tau), (omega * y).sum(0)
        omega_by_r = omega * (y - w_by_r)
        by_score, by_r = by_s * w_by_score, by_s * w_by_r
        by_s_score, by_s_r = by_s_s * w_by_score, by_s_s * w_by_r
        by_r_score = by_s_score * w_by_r + by_score * (others / panel) + by_s * panel * omega_by_r
        by_r_r = by_s_r * w_by_r + by_r + by_s * (omega_by_r * y).sum(0)
        by_pair = pair_products(by_s_score, w_by_score)
        by_pair -= pair_products(by_s * panel**2 * omega, omega)
        on_taus = by_s * panel  # what multiplies τ_k τ_l in by_pair

        # Rows of known class, through L_k, where ∂L_k/∂a_l = (R − 1)([k = l] − τ_l).
        slope = records.labelled if records.late is None else records.labelled - records.late
        value += (slope * (log_s + y)).sum(0)
        if records.late is not None:
            late_value, late_slope, bend = _losing(log_s + y, records.late)
            value, slope = value + late_value.sum(0), slope + late_slope
            by_s_s, by_s_r = by_s_s + bend.sum(0), by_s_r + (bend * y).sum(0)
            by_r_r += (bend * y**2).sum(0)
            by_s_score += others * (bend - tau * bend.sum(0))
            by_r_score += others * (bend * y - tau * (bend * y).sum(0))
            by_pair -= others**2 * (pair_products(bend, tau) + pair_products(tau, bend))
            on_taus += others**2 * bend.sum(0)
        total, known_by_r = slope.sum(0), (slope * y).sum(0)
        known_by_score = others * (slope - tau * total)
        by_pair += pair_products((on_taus + others * total) * tau, tau)
        by_s += total

        lost = -np.expm1(log_s)  # 1 − s
        slopes = lost * design  # of log s, by the entries in logit s
        by_xi = np.concatenate([slopes * by_s, [by_r + known_by_r]])
        by_xi_score = np.concatenate([slopes[:, None] * by_s_score, [by_r_score + known_by_score]])
        by_xi_xi = np.empty((len(xi), self.size, self.size))
        by_xi_xi[:, :-1, :-1] = weighted_products(
            slopes * (lost * by_s_s - (1 - lost) * by_s), design
        )
        by_xi_xi[:, -1, :-1] = by_xi_xi[:, :-1, -1] = (slopes * by_s_r).sum(2).T
        by_xi_xi[:, -1, -1] = (by_r_r + known_by_r).sum(1)
        return RowTerms(value, by_score + known_by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        value, slope, bend = (part * (np.arange(self.size) == 0) for part in edge_penalty(xi))
        # R − 1 is kept off 0 and infinity.
        large, small = EDGE_WEIGHT * np.exp(xi[:, -1]) / _TYPICAL_PANEL, EDGE_WEIGHT * xi[:, -1]
        value[:, -1], slope[:, -1], bend[:, -1] = small - large, EDGE_WEIGHT - large, -large
        return value.sum(1), slope, bend
