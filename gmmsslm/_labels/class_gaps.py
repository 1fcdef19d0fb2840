"""What the models share in which the chance q_k of a gap differs between the classes.

    ℓ = Σ_k kept_k log(1 − q_k) + Σ_k late_k log q_k + u log Σ_k τ_k q_k,

for a row that is u times unlabelled. Each q_k is a function of one number x_k.
"""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import Records


class Curve(NamedTuple):
    """A function of x_k and its first two derivatives, each (g, B, n) or a number."""

    value: Any
    slope: Any
    bend: Any


class GapTerms(NamedTuple):
    """ℓ and its derivatives by the scores a and by x, each with the other held fixed."""

    value: Array  # (B, n)
    tau: Array  # (g, B, n)
    by_score: Array  # (g, B, n)
    by_pair: Array  # (pairs, B, n)
    by_x: Array  # (g, B, n)
    by_x_x: Array  # (g, g, B, n)
    by_x_score: Array  # (g, g, B, n), x first


def gap_terms(log_tau: Array, records: Records, log_gap: Curve, log_kept: Curve) -> GapTerms:
    unlabelled, late = records.unlabelled, 0.0 if records.late is None else records.late
    kept, tau, each = records.labelled - late, np.exp(log_tau), np.arange(len(log_tau))
    log_chance, rho, _ = posterior(log_tau + log_gap.value)  # ρ_k = P(class k | row, gap)
    value = (kept * log_kept.value + late * log_gap.value).sum(0) + unlabelled * log_chance
    by_score = unlabelled * (rho - tau)
    by_pair = unlabelled * (pair_products(tau, tau) - pair_products(rho, rho))

    gaps = late + unlabelled * rho  # expected in each class
    by_x = kept * log_kept.slope + gaps * log_gap.slope
    pulled = unlabelled * rho * log_gap.slope
    by_x_score = -pulled[:, None] * rho  # since ∂ρ_k/∂a_l = ρ_k([k = l] − ρ_l)
    by_x_score[each, each] += pulled
    by_x_x = by_x_score * log_gap.slope
    by_x_x[each, each] += kept * log_kept.bend + gaps * log_gap.bend
    return GapTerms(value, tau, by_score, by_pair, by_x, by_x_x, by_x_score)
