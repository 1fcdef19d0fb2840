"""Posteriors, entropy, and the links that tie a missing label to how hard its row is.

Every function takes the classes on the first axis. Because only differences between the a_k
matter, a second derivative is known from its entries for the pairs of classes k < l.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, pairs_of, split_pairs


def _log_entropy_derivatives(log_tau: Array, covariate: Array) -> tuple[Array, Array]:
    first, second = split_pairs(log_tau)
    log_product = first + second
    ratio = np.exp(log_product - covariate)
    flow = (second - first) * ratio
    contrast = pairs_of(len(log_tau)).contrast
    slope = (contrast.T @ flow.reshape(len(flow), -1)).reshape(log_tau.shape)
    log_product += 1 + 2 * np.exp(covariate)
    return slope, ratio * log_product - np.multiply(*split_pairs(slope))


def _squared_discriminant(log_tau: Array) -> Array:
    return (log_tau[0] - log_tau[1]) ** 2


def _squared_discriminant_derivatives(log_tau: Array, covariate: Array) -> tuple[Array, Array]:
    return 2 * (log_tau - log_tau[::-1]), np.full_like(covariate, -2.0)[None]


class Link(NamedTuple):
    """The covariate t of the logistic model for a missing label.

    ``covariate`` maps log τ to t, and ``derivatives`` maps log τ and t to ∂t/∂a_k and
    ∂²t/∂a_k∂a_l. ``hard_sign`` is the sign of ξ₁ when hard rows lose their labels.
    """

    name: str
    hard_sign: int
    covariate: Callable[[Array], Array]
    derivatives: Callable[[Array, Array], tuple[Array, Array]]


LOG_ENTROPY = Link("log entropy", 1, log_entropy, _log_entropy_derivatives)
SQUARED_DISCRIMINANT = Link(
    "squared discriminant", -1, _squared_discriminant, _squared_discriminant_derivatives
)


def choose_link(g: int, common: bool) -> Link:
    """The link that R gmmsslm uses for this model."""
    return SQUARED_DISCRIMINANT if g == 2 and common else LOG_ENTROPY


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


def start_xi(covariate: Array, missing: Array, counts: Array, steps: int = 4) -> Array:
    """ξ (B, 2) after a few Newton steps of the logistic regression on a fixed covariate (B, n)."""
    design = np.ones((len(covariate), 2, covariate.shape[1]))
    design[:, 1] = covariate
    share = (missing.sum(-1) + 0.5) / (counts.sum(-1) + 1)
    xi = np.zeros((len(covariate), 1, 2))
    xi[:, 0, 0] = np.log(share / (1 - share))
    missing, counts, columns = missing[:, None], counts[:, None], design.swapaxes(1, 2)
    ridge = 1e-6 * np.eye(2)  # a constant covariate must not make the system singular
    for _ in range(steps):
        half = np.tanh(xi @ design / 2)  # 2q − 1
        expected = counts * (1 + half)
        information = (design * (expected * (1 - half))) @ columns + ridge
        score = (2 * missing - expected) @ columns
        xi += 2 * score @ np.linalg.inv(information)
    return xi[:, 0]
