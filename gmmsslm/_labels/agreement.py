"""Labels from a consensus: P(label k | row) = s·τ_k^R.

R imagined raters each draw a class from τ. If they agree, the label is kept with chance s. So a row
of class k keeps its label with chance exp L_k, where L_k = log s + (R − 1) log τ_k.
"""

from typing import Any

import numpy as np
from scipy.special import log_expit, logit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, pairs_of
from gmmsslm._core.sample import Records
from gmmsslm._labels.class_gaps import Curve, gap_terms
from gmmsslm._labels.logistic import EDGE_WEIGHT, Logistic, edge_penalty, weighted_products

_TYPICAL_PANEL = 10.0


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
        """What logit s is linear in (r − 1, B, n), log s (B, n), and R − 1 (B, 1)."""
        design = np.ones((self.size - 1, *log_tau.shape[1:]))
        if self.spec.covariates:
            design[1:] = -covariates
        return design, log_expit(Logistic.log_odds(design, xi)), np.exp(xi[:, -1:])

    def start(self, log_tau: Array, records: Records) -> Array:
        """R = 2, and the s that then gives about the right number of labels."""
        agreeing = (records.counts * np.exp(2 * log_tau).sum(0)).sum(1)
        xi = np.zeros((len(agreeing), self.size))
        xi[:, 0] = logit(np.clip((records.counts - records.missing).sum(1) / agreeing, 1e-3, 0.9))
        return xi

    def chance_missing(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        _, log_s, others = self._parts(log_tau, covariates, xi)
        return -np.expm1(log_s + others * log_tau)

    def terms(self, log_tau: Array, records: Records, xi: Array) -> RowTerms:
        design, log_s, others = self._parts(log_tau, records.covariates, xi)
        by_r = others * log_tau  # ∂L_k/∂r, with r = log(R − 1)
        log_kept = log_s + by_r
        q = np.maximum(-np.expm1(log_kept), 1e-100)
        odds_kept = (1 - q) / q
        own = gap_terms(
            log_tau, records, Curve(np.log(q), -odds_kept, -odds_kept / q), Curve(log_kept, 1, 0)
        )
        tau, total = own.tau, own.by_x.sum(0)

        def through_scores(by_x: Array) -> Array:
            """By a in place of L on the first axis: ∂L_k/∂a_l = (R − 1)([k = l] − τ_l)."""
            return others * (by_x - (tau[:, None] if by_x.ndim == 4 else tau) * by_x.sum(0))

        by_x_score = own.by_x_score + through_scores(own.by_x_x).swapaxes(0, 1)  # (g, g, B, n)
        square = through_scores(by_x_score) + through_scores(own.by_x_score).swapaxes(0, 1)
        pairs = pairs_of(self.g)
        by_pair = own.by_pair + square[pairs.first, pairs.second]
        by_pair += others * total * pair_products(tau, tau)
        indirect = through_scores(own.by_x)

        lost = -np.expm1(log_s)  # 1 − s
        by_s = lost * design  # ∂L_k by the entries in logit s, for every k
        by_x_r = np.einsum("klbn,lbn->kbn", own.by_x_x, by_r)
        by_xi = np.concatenate([by_s * total, [(own.by_x * by_r).sum(0)]])
        r_by_score = np.einsum("klbn,kbn->lbn", by_x_score, by_r) + indirect
        by_xi_score = np.concatenate([by_s[:, None] * by_x_score.sum(0), [r_by_score]])
        bend = lost * own.by_x_x.sum((0, 1)) - (1 - lost) * total
        cross = weighted_products(by_s, by_x_r.sum(0)[None])
        r_r = ((by_x_r + own.by_x) * by_r).sum((0, 2))[:, None, None]
        by_xi_xi = np.block(
            [[weighted_products(by_s * bend, design), cross], [transposed(cross), r_r]]
        )
        return RowTerms(own.value, own.by_score + indirect, by_pair, by_xi, by_xi_score, by_xi_xi)

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        value, slope, bend = (part * (np.arange(self.size) == 0) for part in edge_penalty(xi))
        # R − 1 is kept off 0 and infinity.
        large, small = EDGE_WEIGHT * np.exp(xi[:, -1]) / _TYPICAL_PANEL, EDGE_WEIGHT * xi[:, -1]
        value[:, -1], slope[:, -1], bend[:, -1] = small - large, EDGE_WEIGHT - large, -large
        return value.sum(1), slope, bend
