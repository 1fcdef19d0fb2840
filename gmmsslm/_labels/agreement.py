"""A mechanism for labels that come from a consensus. It is this package's own.

Imagine R raters who each draw a class from the posterior probabilities τ. If they all agree, the
label is kept with the probability s. So

    P(label k | features) = s τ_k^R.

R need not be a whole number. With covariates z, logit s = ξ₀ − γ'z, so that a positive coefficient
means more missing labels, as it does in the other mechanisms.

A row of class k keeps its label with the probability exp L_k, where L_k = log s + (R − 1) log τ_k.
A row of unknown class has a label with the probability exp W, where W = log s + log Σ_k τ_k^R. So

    ℓ = Σ_k kept_k L_k + Σ_k late_k log(1 − exp L_k) + u log(1 − exp W),

where kept_k is the row's count labelled k from the start, late_k is its count labelled k later,
and u is its unlabelled count.

In the names of derivatives, ``s`` stands for log s and ``r`` for log(R − 1).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.logistic import EDGE_WEIGHT, Logistic, cross_products, edge_penalty

# The value of R − 1 at which its weak log prior is largest.
_TYPICAL_OTHER_RATERS = 10.0
# The limits on the starting value of s.
_MIN_START = 1e-3
_MAX_START = 0.9
# A floor on the probability of a missing label, which keeps its log and its reciprocal finite.
_MIN_PROBABILITY = 1e-100


@dataclass(slots=True)
class _Derivatives:
    """Running totals of ℓ and its derivatives by the scores, by log s and by r = log(R − 1)."""

    value: Array  # (B, n)
    by_s: Array  # (B, n)
    by_r: Array  # (B, n)
    by_s_s: Array  # (B, n)
    by_s_r: Array  # (B, n)
    by_r_r: Array  # (B, n)
    by_score: Array  # (g, B, n)
    by_s_score: Array  # (g, B, n)
    by_r_score: Array  # (g, B, n)
    # ∂²ℓ/∂a_k∂a_l is by_pair + tau_factor · τ_k τ_l. Every kind of row has a term of the second
    # form, so those terms are collected and multiplied out only once.
    by_pair: Array  # (pairs, B, n)
    tau_factor: Array  # (B, n)


def _missing_terms(log_kept: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return counts · log(1 − exp w), and its first two derivatives by w = ``log_kept``."""
    q = np.maximum(-np.expm1(log_kept), _MIN_PROBABILITY)
    slope = counts * (q - 1) / q
    return counts * np.log(q), slope, slope / q


class _Consensus:
    """The three terms of ℓ, for given posterior probabilities, s and R."""

    def __init__(self, log_tau: Array, log_s: Array, other_raters: Array) -> None:
        """Take log τ (g, B, n), log s (B, n or 1) and R − 1 (B, 1)."""
        self.log_tau = log_tau
        self.tau = np.exp(log_tau)
        self.log_s = log_s
        self.other_raters = other_raters
        # The log probability that the other raters all choose class k. It equals L_k − log s,
        # and it is its own derivative by r.
        self.log_agree = other_raters * log_tau  # (g, B, n)

    def unlabelled_terms(self, unlabelled: Array) -> _Derivatives:
        """Return u log(1 − exp W) with its derivatives, by the chain rule through W."""
        raters = self.other_raters + 1
        # ω_k = τ_k^R / Σ_l τ_l^R is the probability of class k, given that the raters agree.
        log_unanimous, omega, _ = posterior(self.log_tau + self.log_agree)
        w_by_score = raters * (omega - self.tau)
        w_by_r = (omega * self.log_agree).sum(axis=0)
        omega_by_r = omega * (self.log_agree - w_by_r)

        # Since ∂W/∂log s = 1, the derivatives by W are also those by log s.
        value, by_s, by_s_s = _missing_terms(self.log_s + log_unanimous, unlabelled)
        by_score = by_s * w_by_score
        by_r = by_s * w_by_r
        by_s_score = by_s_s * w_by_score
        by_s_r = by_s_s * w_by_r

        by_r_score = by_s_score * w_by_r
        by_r_score += by_score * (self.other_raters / raters)
        by_r_score += by_s * raters * omega_by_r
        by_r_r = by_s_r * w_by_r + by_r
        by_r_r += by_s * (omega_by_r * self.log_agree).sum(axis=0)
        by_pair = pair_products(by_s_score, w_by_score)
        by_pair -= pair_products(by_s * raters**2 * omega, omega)
        return _Derivatives(
            value=value,
            by_s=by_s,
            by_r=by_r,
            by_s_s=by_s_s,
            by_s_r=by_s_r,
            by_r_r=by_r_r,
            by_score=by_score,
            by_s_score=by_s_score,
            by_r_score=by_r_score,
            by_pair=by_pair,
            tau_factor=by_s * raters,
        )

    def add_labelled_terms(self, totals: _Derivatives, labels: LabelData) -> None:
        """Add the terms of the rows whose class is known, by the chain rule through L_k.

        The rule uses ∂L_k/∂a_l = (R − 1)([k = l] − τ_l).
        """
        log_kept = self.log_s + self.log_agree  # L_k (g, B, n)
        kept = labels.labelled if labels.late is None else labels.labelled - labels.late
        totals.value += (kept * log_kept).sum(axis=0)
        by_l = kept  # ∂ℓ/∂L_k
        if labels.late is not None:
            late_value, late_by_l, by_l_l = _missing_terms(log_kept, labels.late)
            totals.value += late_value.sum(axis=0)
            by_l = by_l + late_by_l
            self._add_curvature(totals, by_l_l)

        by_s = by_l.sum(axis=0)
        by_r = (by_l * self.log_agree).sum(axis=0)
        by_score = self.other_raters * (by_l - self.tau * by_s)
        totals.by_s += by_s
        totals.by_r += by_r
        totals.by_score += by_score
        totals.tau_factor += self.other_raters * by_s
        # Both of these first derivatives are proportional to R − 1, which is its own derivative.
        totals.by_r_r += by_r
        totals.by_r_score += by_score

    def _add_curvature(self, totals: _Derivatives, by_l_l: Array) -> None:
        """Add the second derivatives that come from ∂²ℓ/∂L_k², which only late labels have."""
        tau = self.tau
        by_l_r = by_l_l * self.log_agree  # (g, B, n)
        by_s_s = by_l_l.sum(axis=0)
        by_s_r = by_l_r.sum(axis=0)
        totals.by_s_s += by_s_s
        totals.by_s_r += by_s_r
        totals.by_r_r += (by_l_l * self.log_agree**2).sum(axis=0)
        totals.by_s_score += self.other_raters * (by_l_l - tau * by_s_s)
        totals.by_r_score += self.other_raters * (by_l_r - tau * by_s_r)
        cross_terms = pair_products(by_l_l, tau) + pair_products(tau, by_l_l)
        totals.by_pair -= self.other_raters**2 * cross_terms
        totals.tau_factor += self.other_raters**2 * by_s_s


class Agreement(LabelModel):
    """The consensus mechanism. ξ holds s, the coefficients of any covariates, and R.

    On the unconstrained scales, its first entry is ξ₀ and its last is r = log(R − 1).
    """

    link = "agreement"
    formula = "P(label k) = s * posterior_k ** R"
    hypothesis = "R = 1"
    is_penalised = True
    depends_on_class = True

    @property
    def scales(self) -> list[str]:
        """The scales keep s between 0 and 1, and R above 1."""
        covariate_scales = ["linear"] * len(self.spec.covariates)
        return ["logit", *covariate_scales, "log above 1"]

    def names(self, classes: Sequence[Hashable]) -> list[str]:
        """Name s, the coefficients of the covariates, and R."""
        return ["s", *self.covariate_names, "R"]

    def null_contrasts(self) -> tuple[Array, Array]:
        """State that R = 1, under which every row keeps its label with the probability s."""
        return np.eye(self.size)[-1:], np.ones(1)

    def _unpack(
        self, log_tau: Array, covariates: Array | None, xi: Array
    ) -> tuple[Array, Array, Array]:
        """Return the design of logit s (size − 1, B, n), log s (B, n or 1), and R − 1 (B, 1)."""
        design = np.ones((self.size - 1, *log_tau.shape[1:]))
        logit_s = xi[:, :1]
        if self.spec.covariates:
            assert covariates is not None
            design[1:] = -covariates
            logit_s = Logistic.log_odds(design, xi)
        return design, log_expit(logit_s), np.exp(xi[:, -1:])

    def start(self, log_tau: Array, labels: LabelData) -> Array:
        """Start from R = 2, and from the s that then gives about the observed number of labels."""
        two_agree = np.exp(2 * log_tau).sum(axis=0)  # Σ_k τ_k² (B, n)
        n_agreeing = (labels.counts * two_agree).sum(axis=1)
        n_kept = (labels.counts - labels.missing).sum(axis=1)
        s = np.clip(n_kept / n_agreeing, _MIN_START, _MAX_START)
        xi = np.zeros((len(s), self.size))
        xi[:, 0] = logit(s)
        return xi

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """Return 1 − exp L_k (g, B, n)."""
        _, log_s, other_raters = self._unpack(log_tau, covariates, xi)
        return -np.expm1(log_s + other_raters * log_tau)

    def terms(self, log_tau: Array, labels: LabelData, xi: Array) -> RowTerms:
        """Return ℓ with its derivatives."""
        design, log_s, other_raters = self._unpack(log_tau, labels.covariates, xi)
        consensus = _Consensus(log_tau, log_s, other_raters)
        totals = consensus.unlabelled_terms(labels.unlabelled)
        consensus.add_labelled_terms(totals, labels)
        by_pair = totals.by_pair
        by_pair += pair_products(totals.tau_factor * consensus.tau, consensus.tau)

        # The chain rule from log s to the coefficients of logit s, with ∂log s/∂logit s = 1 − s.
        one_minus_s = -np.expm1(log_s)
        s_by_xi = one_minus_s * design  # (size − 1, B, n)
        by_xi = np.concatenate([s_by_xi * totals.by_s, [totals.by_r]])
        by_xi_score = np.concatenate([s_by_xi[:, None] * totals.by_s_score, [totals.by_r_score]])

        # ∂²ℓ/∂(logit s)² is this factor times 1 − s.
        factor = one_minus_s * totals.by_s_s - (1 - one_minus_s) * totals.by_s
        by_coefficient_r = (s_by_xi * totals.by_s_r).sum(axis=2).T  # (B, size − 1)
        by_xi_xi = np.empty((len(xi), self.size, self.size))
        by_xi_xi[:, :-1, :-1] = cross_products(s_by_xi * factor, design)
        by_xi_xi[:, :-1, -1] = by_coefficient_r
        by_xi_xi[:, -1, :-1] = by_coefficient_r
        by_xi_xi[:, -1, -1] = totals.by_r_r.sum(axis=1)
        return RowTerms(totals.value, totals.by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """Keep s away from 0 and 1, and keep R − 1 away from 0 and infinity.

        The term for R is w [log(R − 1) − (R − 1) / 10], where w is `EDGE_WEIGHT`.
        """
        is_s = np.arange(self.size) == 0
        value, slope, curvature = edge_penalty(xi, is_s)

        r = xi[:, -1]
        linear_term = EDGE_WEIGHT * np.exp(r) / _TYPICAL_OTHER_RATERS
        value[:, -1] = EDGE_WEIGHT * r - linear_term
        slope[:, -1] = EDGE_WEIGHT - linear_term
        curvature[:, -1] = -linear_term
        return value.sum(axis=1), slope, curvature
