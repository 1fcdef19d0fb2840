"""Mechanisms in which the probability q of a missing label follows a logistic regression.

With t a measure of how hard the row is to classify (see ``hardness.py``), and any covariates z,

    logit q = η = ξ₀ + ξ₁t + γ'z,      ℓ = m log q + (c − m) log(1 − q),

for a row whose label is missing m times out of c. The vector ξ holds ξ₀, ξ₁ and γ. The model is
that of Ahfock and McLachlan (2020) and Lyu (2023), to which this package adds the covariates.

This module also has the functions that the other mechanisms have in common with these.
"""

from abc import abstractmethod
from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import expit, log_expit, xlogy

from gmmsslm._core.arrays import Array
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import log_entropy, pair_products
from gmmsslm._core.regression import BinomialRegression, newton_maximise
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.hardness import Hardness, entropy_hardness, margin_hardness

# The weight of the penalties that keep a parameter away from the boundary of its range.
EDGE_WEIGHT = 0.01

# The number of Newton steps in `logistic_regression`.
_START_STEPS = 4
# This is added to the diagonal of the information, which a constant covariate would make singular.
_START_RIDGE = 1e-6 / 4

# A fit counts as separated when it leaves less than one part in this many of the null deviance,
# and has more than this many coefficients for each unit of log-likelihood that is left.
_SEPARATION_RATIO = 20
# It counts as separated in any case when Σℓ is this close to its upper limit of zero.
_NEGLIGIBLE_LOGLIK = 1e-3
# Log odds whose range is no wider than this are too nearly constant to separate the rows.
_MIN_SEPARATING_RANGE = 1
# Log odds that are this close count as tied, and a tie does not prevent separation.
_TIE_TOLERANCE = 1e-6

# The number of grid points at which `Margin` tabulates the entropy against the discriminant.
_GRID_POINTS = 5000


def logistic(log_odds: Array, missing: Array, counts: Array) -> tuple[Array, Array]:
    """Return each row's log-likelihood mη − c log(1 + exp η), and its probability q.

    Here η is ``log_odds``, and the row's label is missing m = ``missing`` times out of
    c = ``counts``.
    """
    # log(1 + exp η) = max(η, 0) + log(1 + exp(−|η|)), which cannot overflow.
    positive_part = np.maximum(log_odds, 0)
    log_normaliser = np.log1p(np.exp(log_odds - 2 * positive_part))
    log_normaliser += positive_part
    loglik = missing * log_odds - counts * log_normaliser
    q = np.exp(log_odds - log_normaliser)
    return loglik, q


def bernoulli_loglik(missing: Array | float, total: Array | float) -> Array:
    """Return the maximised log-likelihood of a constant probability of a missing label.

    If m labels out of n are missing, it is m log(m / n) + (n − m) log(1 − m / n).
    """
    labelled = np.maximum(total - missing, 0)
    return xlogy(missing, missing / total) + xlogy(labelled, labelled / total)


def logistic_regression(design: Array, missing: Array, counts: Array) -> Array:
    """Return approximate coefficients (B, r) of B logistic regressions of the missing labels.

    ``design`` is (r, B, n), and its first term must be the constant 1. ``missing`` and ``counts``
    are (B or 1, n). Only a few Newton steps are taken from the model with an intercept alone. That
    is enough for a starting value, and the result is finite even if the rows are separated.
    """
    r, n_problems, _ = design.shape
    # Half a row of each kind keeps the log odds finite if no label or every label is missing.
    proportion = (missing.sum(axis=-1) + 0.5) / (counts.sum(axis=-1) + 1)
    start = np.zeros((n_problems, r))
    start[:, 0] = np.log(proportion / (1 - proportion))

    regression = BinomialRegression(design.swapaxes(0, 1), missing, counts, ridge=_START_RIDGE)
    return newton_maximise(regression, start, max_steps=_START_STEPS, full_steps=True).beta


def edge_penalty(log_odds: Array, applies: Array) -> tuple[Array, Array, Array]:
    """Return w log[q(1 − q)] for each entry, and its first two derivatives by the log odds.

    The weight w is `EDGE_WEIGHT`. This log prior keeps a probability q away from 0 and 1, and
    otherwise barely moves it. ``log_odds`` and the results are (B, r). The results are zero for
    the entries that the mask ``applies`` (r,) leaves out.
    """
    q = expit(log_odds)
    value = EDGE_WEIGHT * (log_expit(log_odds) + log_expit(-log_odds))
    slope = EDGE_WEIGHT * (1 - 2 * q)
    curvature = -2 * EDGE_WEIGHT * q * (1 - q)
    return value * applies, slope * applies, curvature * applies


def cross_products(left: Array, right: Array) -> Array:
    """Sum left_i · right_j over the rows, from arrays (a, B, n) and (b, B, n) to (B, a, b)."""
    return left.transpose(1, 0, 2) @ right.transpose(1, 2, 0)


def logistic_separation_bound(n: Array, n_missing: Array, rows: int, rule_size: int) -> Array:
    """Return the `LabelModel.separation_bound` of a logistic mechanism.

    Above the bound, two things hold. The mechanism explains 95% of the deviance of the missing
    labels. And the rule has twenty coefficients for each unit of log-likelihood that is left,
    which is more than enough to separate the remaining rows. The criterion is this package's own.
    """
    # Small weights shrink the log-likelihood, so the absolute limits shrink with the mean weight.
    row_weight = np.minimum(1, n / rows)
    null_loglik = bernoulli_loglik(n_missing, n)
    bound = np.maximum(null_loglik, -rule_size * row_weight) / _SEPARATION_RATIO
    return np.minimum(bound, -_NEGLIGIBLE_LOGLIK * row_weight)


class Logistic(LabelModel):
    """A logistic mechanism, whose probability q is the same for all classes given the features.

    A subclass defines t.
    """

    @abstractmethod
    def hardness(self, log_tau: Array) -> Hardness | None:
        """Return t with its derivatives, or None if the mechanism has no such term."""

    @property
    def width(self) -> int:
        """The number of entries of ξ that are coefficients of the log odds."""
        return 1 + abs(self.expected_xi1_sign) + len(self.spec.covariates)

    @property
    def scales(self) -> list[str]:
        """The coefficients are unconstrained as they are."""
        return ["linear"] * self.width

    def names(self, classes: Sequence[Hashable]) -> list[str]:
        """Name the intercept, any coefficient of t, and the coefficients of the covariates."""
        if self.expected_xi1_sign:
            return ["xi0", "xi1", *self.covariate_names]
        return ["xi0", *self.covariate_names]

    def design(self, log_tau: Array, covariates: Array | None) -> tuple[Array, Hardness | None]:
        """Return the design (width, B, n), whose terms are 1, t and z, and t's derivatives."""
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
        """Return η = ξ·design (B, n). Any entries of ξ beyond the design's terms are ignored."""
        coefficients = xi[:, None, : len(design)]  # (B, 1, width)
        return (coefficients @ design.swapaxes(0, 1))[:, 0]

    def start(self, log_tau: Array, labels: LabelData) -> Array:
        """Start from a logistic regression in which t is held fixed."""
        design, _ = self.design(log_tau, labels.covariates)
        return logistic_regression(design, labels.missing, labels.counts)

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """Return q (1, B, n)."""
        design, _ = self.design(log_tau, covariates)
        return expit(self.log_odds(design, xi))[None]

    def terms(self, log_tau: Array, labels: LabelData, xi: Array) -> RowTerms:
        """Return the binomial log-likelihood ℓ with its derivatives."""
        design, hardness = self.design(log_tau, labels.covariates)
        log_odds = self.log_odds(design, xi)
        value, q = logistic(log_odds, labels.missing, labels.counts)
        expected = labels.counts * q
        residual = labels.missing - expected  # ∂ℓ/∂η
        curvature = expected * (q - 1)  # ∂²ℓ/∂η²
        return self.chain(value, residual, curvature, design=design, hardness=hardness, xi=xi)

    def chain(
        self,
        value: Array,
        residual: Array,
        curvature: Array,
        *,
        design: Array,
        hardness: Hardness | None,
        xi: Array,
    ) -> RowTerms:
        """Apply the chain rule through η = ξ·design, given ℓ, ∂ℓ/∂η and ∂²ℓ/∂η², each (B, n)."""
        by_xi = residual * design  # (r, B, n)
        by_xi_eta = curvature * design  # (r, B, n)
        by_xi_xi = cross_products(by_xi_eta, design)  # (B, r, r)

        if hardness is None:
            # Without t, ℓ does not depend on the scores.
            n_pairs = self.g * (self.g - 1) // 2
            by_score = np.zeros((self.g, *value.shape))
            by_pair = np.zeros((n_pairs, *value.shape))
            by_xi_score = np.zeros((len(design), self.g, *value.shape))
            return RowTerms(value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

        xi1 = xi[:, 1:2]
        eta_by_score = xi1 * hardness.by_score  # ∂η/∂a_k (g, B, n)
        by_score = residual * eta_by_score  # (g, B, n)
        by_xi_score = by_xi_eta[:, None] * eta_by_score  # (r, g, B, n)
        by_eta_score = by_xi_score[0]  # since ∂η/∂ξ₀ = 1
        by_pair = pair_products(by_eta_score, eta_by_score)
        by_pair += residual * xi1 * hardness.by_pair  # (pairs, B, n)
        by_xi_score[1] += residual * hardness.by_score  # since ∂²η/∂ξ₁∂a_k = ∂t/∂a_k
        return RowTerms(value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def separation_bound(self, n: Array, n_missing: Array, rows: int, rule_size: int) -> Array:
        """Return the bound of `logistic_separation_bound`."""
        return logistic_separation_bound(n, n_missing, rows, rule_size)

    def separates(self, log_tau: Array, labels: LabelData, xi: Array) -> bool:
        """Say whether no labelled row has higher log odds than any row whose label is missing."""
        design, _ = self.design(log_tau, labels.covariates)
        log_odds = self.log_odds(design, xi)
        lowest_missing = log_odds[labels.missing > 0].min()
        highest_labelled = log_odds[labels.counts > labels.missing].max()
        is_ordered = lowest_missing >= highest_labelled - _TIE_TOLERANCE
        varies = np.ptp(log_odds[labels.counts > 0]) > _MIN_SEPARATING_RANGE
        return bool(varies and is_ordered)


class Entropy(Logistic):
    """The mechanism in which t is the log entropy. Hard rows lose their labels if ξ₁ > 0."""

    link = "log entropy"
    formula = "logit P(label missing) = xi0 + xi1 * log entropy"
    expected_xi1_sign = 1
    rivals: tuple[str, ...] = ("class", "class+entropy")
    references = ("ahfock",)

    def hardness(self, log_tau: Array) -> Hardness:
        """Return the log entropy with its derivatives."""
        return entropy_hardness(log_tau)

    def design_from_entropy(self, ease: Array) -> Array | None:
        """Return the terms 1 and log entropy, or None if ξ has further entries."""
        if self.size != 2:
            return None
        return np.array([np.ones_like(ease), -ease])


class Margin(Logistic):
    """The mechanism in which t is the squared discriminant. Hard rows lose labels if ξ₁ < 0."""

    link = "squared discriminant"
    formula = "logit P(label missing) = xi0 + xi1 * squared discriminant"
    expected_xi1_sign = -1
    rivals = ("class",)
    references = ("ahfock",)

    def hardness(self, log_tau: Array) -> Hardness:
        """Return the squared discriminant with its derivatives."""
        return margin_hardness(log_tau)

    def design_from_entropy(self, ease: Array) -> Array | None:
        """Return the terms 1 and d², or None if there are covariates or more than two classes.

        For two classes, −log entropy is an increasing function of the size |d| of the
        discriminant. That function is inverted by interpolation on a grid.
        """
        if self.size > 2 or self.g > 2:
            return None
        # −log entropy is about |d| − log(1 + |d|), so a grid up to this |d| covers every row.
        largest_d = 2 * max(ease.max(), 0) + 10
        # Squaring puts more of the points near zero.
        grid_d = np.linspace(0, np.sqrt(largest_d), _GRID_POINTS) ** 2
        grid_log_tau = log_expit(np.array([grid_d, -grid_d]))
        grid_ease = -log_entropy(grid_log_tau)
        squared_d = np.interp(ease, grid_ease, grid_d**2)
        return np.array([np.ones_like(ease), squared_d])


class Constant(Logistic):
    """The mechanism without t: labels are missing completely at random, given any covariates."""

    link = "constant"
    formula = "logit P(label missing) = xi0"

    def hardness(self, log_tau: Array) -> None:
        """Return None, because q does not depend on the posterior probabilities."""
        return None
