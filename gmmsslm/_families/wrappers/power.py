"""A power transform of each numeric feature, which any family can use (Yeo and Johnson 2000).

With x = (y − centre)/scale and the power λ, the transformed value is

    ψ(x) = ((1 + x)^λ − 1)/λ                     for x ≥ 0,
    ψ(x) = −((1 − x)^(2 − λ) − 1)/(2 − λ)        for x < 0.

The centre and the scale are quantiles of the feature, so its units and its origin do not matter.
The powers are chosen first, to make each feature close to Gaussian within the classes. They are
then held fixed while the family is fitted. The choice of the centre and the scale, and the search
for the powers, are this package's own.
"""

from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.family import Family, State
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Block, Rule, optional
from gmmsslm._core.sample import Sample
from gmmsslm._families.shared.mixture import from_moments

FamilyT = TypeVar("FamilyT", bound=Family)

# The names under which the fields of `Powers` are reported and saved, and their scales.
BLOCK_NAMES = ("power", "power_centre", "power_scale", "power_low", "power_high")
_BLOCK_SCALES = ("linear", "linear", "log", "linear", "linear")

# Limits of the powers
_MIN_POWER = -3.0
_MAX_POWER = 5.0
_MAX_EXPONENT = 30.0  # The limit of λ log(1 + x), or its mirror image, in the training data.

# The choice of the centre and the scale
_QUANTILE_PROBABILITIES = np.array([0, 0.02, 0.06, 0.25, 0.5, 0.75, 0.94, 0.98, 1])
_EDGE_MARGIN = 2.0  # The log-likelihood that a centre at the edge must gain over the median.
_MIN_EDGE_SCALE = 0.01  # The least scale at an edge, relative to its distance from the median.

# The search for the powers. `choose_powers` describes the three stages.
_POOLED_STEPS = 3
_CLASSWISE_STEPS = 3
_FINAL_STEPS = 4
_DIFFERENCE_STEP = 0.01  # The step in λ for numerical derivatives.
_MAX_CORRELATED_FEATURES = 20  # With more features, the EM steps ignore their correlations.
_VARIANCE_PSEUDO_ROWS = 0.1  # The weight of the overall variance in the variance of a class.

_QUADRATURE_NODES = 31  # The number of Gauss–Hermite nodes for the mean of a missing value.

# Small numbers that only guard against rounding, division by zero and the logarithm of zero
_POWER_NUDGE = 1e-12
_EMPTY_CLASS_SIZE = 1e-12
_TOLERANCE = 1e-9
_ABOVE_MINUS_ONE = -1 + 1e-16
_MIN_VARIANCE = 1e-300


def _exponents(sign: Array, power: Array) -> Array:
    """Return the exponent of each value: λ if it is positive, and 2 − λ if it is negative.

    The transform divides by the exponent. So a power of exactly 0 or 2 is moved slightly towards 1,
    which gives the limiting logarithm with a negligible error.
    """
    offset = power - 1
    offset = np.where(np.abs(offset) == 1, offset * (1 - _POWER_NUDGE), offset)
    exponent = sign * offset
    exponent += 1
    return exponent


def _yeo_johnson(sign: Array, log_size: Array, power: Array) -> Array:
    """Return ψ(x), given the sign of x and ``log_size`` = log(1 + |x|).

    The arrays are as large as the data, so the steps are done in place.
    """
    exponent = _exponents(sign, power)
    transformed = np.expm1(exponent * log_size)
    transformed /= exponent
    transformed *= sign
    return transformed


class Powers(NamedTuple):
    """The transform of each feature. Every field is (..., p).

    Outside the range of the training data, from ``low`` to ``high``, the transform continues along
    its tangent. It is therefore a one-to-one map of the whole real line.
    """

    power: Array
    centre: Array
    scale: Array
    low: Array
    high: Array

    def forward(self, rows: Array) -> tuple[Array, Array]:
        """Return the transformed rows (..., p, n), and the log derivative of each value.

        The log derivative is log dψ/dy = (λ − 1) sign(x) log(1 + |x|) − log scale.
        """
        power, centre, scale, low, high = (field[..., None] for field in self)
        clipped = np.clip(rows, low, high)
        # The centred rows get no name, so that no further copy of the data stays in memory.
        sign = np.sign(clipped - centre)
        log_size = np.log1p(np.abs(clipped - centre) / scale)
        log_derivative = (power - 1) * sign * log_size - np.log(scale)
        transformed = _yeo_johnson(sign, log_size, power)
        transformed += (rows - clipped) * np.exp(log_derivative)
        return transformed, log_derivative

    def backward(self, values: Array) -> Array:
        """Return transformed values (..., p, n) in the original units. This inverts `forward`."""
        power = self.power[..., None]
        centre = self.centre[..., None]
        scale = self.scale[..., None]
        limits, _ = self.forward(np.stack([self.low, self.high], axis=-1))  # (..., p, 2)
        clipped = np.clip(values, limits[..., :1], limits[..., 1:])
        sign = np.sign(clipped)
        exponent = _exponents(sign, power)
        log_size = np.log1p(np.maximum(exponent * np.abs(clipped), _ABOVE_MINUS_ONE)) / exponent
        derivative = np.exp((power - 1) * sign * log_size) / scale
        return centre + scale * sign * np.expm1(log_size) + (values - clipped) / derivative


def _weighted_quantiles(sample: Sample) -> Array:
    """Return the weighted quantiles (probabilities, S, p) of each column's observed values.

    The probabilities are `_QUANTILE_PROBABILITIES`. A constant column raises a LinAlgError.
    """
    counts = sample.counts  # (S, n)
    p = sample.rows.shape[1]
    orders = np.argsort(sample.rows, axis=2)
    # Where a probability falls exactly between two values, the quantile is their mean. That makes
    # the quantiles of −y the negatives of those of y. So look just below and just above it.
    probabilities = _QUANTILE_PROBABILITIES + np.array([[-_TOLERANCE], [_TOLERANCE]])

    quantiles = np.empty((len(counts), p, len(_QUANTILE_PROBABILITIES)))
    for s, j in product(range(len(counts)), range(p)):
        data_index = s % len(sample.rows)  # 0 if all samples have the same rows
        column = sample.rows[data_index, j]
        order = orders[data_index, j]
        order = order[(counts[s, order] > 0) & ~np.isnan(column[order])]
        if len(order) == 0 or column[order[0]] == column[order[-1]]:
            raise np.linalg.LinAlgError("a feature is constant")
        cumulative = np.cumsum(counts[s, order])
        ranks = np.searchsorted(cumulative, probabilities * cumulative[-1])
        ranks = np.minimum(ranks, len(order) - 1)
        quantiles[s, j] = column[order[ranks]].mean(axis=0)
    return np.moveaxis(quantiles, -1, 0)


def _candidate_centrings(sample: Sample) -> tuple[Powers, Powers]:
    """Return two starting transforms (S, p) with λ = 1: centred at the median, and at an edge.

    At the median, the scale is the interquartile range. The edge is the 2% quantile of a column
    that is skewed to the right, and the scale is its distance from the 6% quantile. For a column
    that is skewed to the left they are the 98% and 94% quantiles. Centring at the edge lets the
    transform act like a logarithm of almost the whole column.
    """
    low, q02, q06, q25, median, q75, q94, q98, high = _weighted_quantiles(sample)
    # Tied values can make a range zero, and then a wider one is used.
    wide_range = np.where(q98 > q02, q98 - q02, high - low)
    median_scale = np.where(q75 > q25, q75 - q25, wide_range)

    is_right_skewed = q94 - median >= median - q06
    edge = np.where(is_right_skewed, q02, q98)
    tail_width = np.where(is_right_skewed, q06 - q02, q98 - q94)
    least_scale = _MIN_EDGE_SCALE * np.abs(median - edge)
    edge_scale = np.where(tail_width > 0, np.maximum(tail_width, least_scale), median_scale)

    ones = np.ones_like(low)
    at_median = Powers(power=ones, centre=median, scale=median_scale, low=low, high=high)
    at_edge = Powers(power=ones, centre=edge, scale=edge_scale, low=low, high=high)
    return at_median, at_edge


def _update_class_weights(sample: Sample, transformed: Array, weights: Array) -> Array:
    """Return each row's weight in each class (S, g, n), after one EM step for Gaussian classes.

    The classes are fitted to the transformed rows (S, p, n) with the current ``weights``. Then the
    unlabelled rows are divided among the classes by their posterior probabilities. Each class has
    one pseudo-row with the overall mean and variances, which keeps its covariance invertible.
    """
    if not sample.unlabelled.any():
        return weights
    row_weights = sample.counts[:, None] / sample.counts.sum(axis=1)[:, None, None]
    # The name is reused, so that each earlier copy of the data can be freed.
    transformed = transformed - (transformed * row_weights).sum(axis=2, keepdims=True)
    sd = np.sqrt((transformed**2 * row_weights).sum(axis=2, keepdims=True))
    transformed = transformed / sd

    p = transformed.shape[1]
    if p <= _MAX_CORRELATED_FEATURES:
        class_moments = moments(transformed, weights) + np.eye(p + 1)
        scores = from_moments(class_moments, common=False).scores(transformed)
    else:
        scores = _diagonal_gaussian_scores(transformed, weights)
    tau = posterior(scores)[1]  # (g, S, n)
    return sample.labelled + sample.unlabelled[:, None] * tau.swapaxes(0, 1)


def _diagonal_gaussian_scores(rows: Array, weights: Array) -> Array:
    """Fit Gaussian classes with independent features, and return their scores (g, S, n).

    ``rows`` (S, p, n) are standardised, and ``weights`` is (S, g, n). Each class has one pseudo-row
    of mean 0 and variance 1. Up to a constant,

        a_k = log n_k − ½ Σ_j [(y_j − μ_kj)²/σ_kj² + log σ_kj²].
    """
    class_sizes = weights.sum(axis=2, keepdims=True) + 1
    mu = weights @ transposed(rows) / class_sizes  # (S, g, p)
    variances = (weights @ transposed(rows**2) + 1) / class_sizes - mu**2
    # Expanding the square avoids an array of shape (S, g, p, n).
    constant = (mu**2 / variances + np.log(variances)).sum(axis=2, keepdims=True)
    deviances = (1 / variances) @ rows**2 - 2 * (mu / variances) @ rows + constant
    return (np.log(class_sizes) - deviances / 2).swapaxes(0, 1)


def choose_powers(sample: Sample) -> Powers:
    """Choose the transform (S, p) of every column of every sample.

    Each power takes a fixed number of Newton steps on the likelihood of its own column, which has
    one Gaussian distribution for each class. EM steps in between divide the unlabelled rows among
    the classes. There are three stages:

    1. Treat all rows as one class, and improve the powers for both candidate centres.
    2. Use the classes, still for both centres.
    3. Keep the better centre of each column, and improve its power further.
    """
    counts = sample.counts[:, None]  # (S, 1, n)
    at_median, at_edge = _candidate_centrings(sample)
    median_search = _PowerSearch(sample.rows, at_median, counts)
    edge_search = _PowerSearch(sample.rows, at_edge, counts)

    def step_at_both_centres(weights: Array) -> Array:
        """Improve both sets of powers, and flag the columns (S, p) whose edge fits better."""
        edge_loglik = edge_search.newton_step(weights)
        median_loglik = median_search.newton_step(weights)
        return edge_loglik > median_loglik + _EDGE_MARGIN

    for _ in range(_POOLED_STEPS):
        prefers_edge = step_at_both_centres(counts)

    class_weights = sample.labelled.astype(float)
    for _ in range(_CLASSWISE_STEPS):
        transformed = np.where(
            prefers_edge[..., None], edge_search.transformed(), median_search.transformed()
        )
        class_weights = _update_class_weights(sample, transformed, class_weights)
        prefers_edge = step_at_both_centres(class_weights)

    chosen = Powers._make(np.where(prefers_edge, edge_search.powers, median_search.powers))
    search = _PowerSearch(sample.rows, chosen, counts)
    for _ in range(_FINAL_STEPS):
        class_weights = _update_class_weights(sample, search.transformed(), class_weights)
        search.newton_step(class_weights)
    return search.powers


class _PowerSearch:
    """Newton's method for the power of each column, with the centres and scales held fixed.

    ``powers`` is the current transform. The other attributes do not depend on λ, and so are
    computed only once.
    """

    def __init__(self, rows: Array, powers: Powers, counts: Array) -> None:
        """Start from ``powers`` (S, p), for rows (S or 1, p, n) with the counts (S, 1, n)."""
        self.powers = powers
        _, centre, scale, low, high = (field[..., None] for field in powers)
        self.observed = transposed(~np.isnan(rows)).astype(float)  # (S or 1, n, p)
        # Rows with a count of zero, such as those held out of a fold, may lie outside the range.
        clipped = np.clip(rows, low, high)
        # A missing value becomes x = 0, which adds nothing to any sum under any power.
        x = np.nan_to_num((clipped - centre) / scale)
        self.sign = np.sign(x)
        self.log_size = np.log1p(np.abs(x))

        # The log Jacobian of a column is (λ − 1)·signed_log_sum − log_scale_sum.
        self.signed_log_sum = (counts * self.sign * self.log_size).sum(axis=2)
        self.log_scale_sum = (counts @ self.observed)[:, 0] * np.log(powers.scale)

        # The powers are limited so that the most extreme training values cannot overflow.
        low_log_size = np.log1p(np.abs(low - centre) / scale)[..., 0] + _TOLERANCE
        high_log_size = np.log1p(np.abs(high - centre) / scale)[..., 0] + _TOLERANCE
        min_power = np.clip(2 - _MAX_EXPONENT / low_log_size, _MIN_POWER, 1)
        max_power = np.clip(_MAX_EXPONENT / high_log_size, 1, _MAX_POWER)
        # No power changes the shape of a column with only two values, so its power stays at 1.
        has_inner_values = ((clipped > low) & (clipped < high) & (counts > 0)).any(axis=2)
        self.min_power = np.where(has_inner_values, min_power, 1)
        self.max_power = np.where(has_inner_values, max_power, 1)

    def transformed(self, change: float = 0.0) -> Array:
        """Return the columns (S, p, n), transformed with the current powers plus ``change``."""
        return _yeo_johnson(self.sign, self.log_size, self.powers.power[..., None] + change)

    def newton_step(self, weights: Array) -> Array:
        """Improve each power by one step, and return the log-likelihoods (S, p) before the step.

        ``weights`` (S, classes, n) is each row's weight in each class.
        """
        h = _DIFFERENCE_STEP
        below = self._profile_loglik(-h, weights)
        current = self._profile_loglik(0, weights)
        above = self._profile_loglik(h, weights)
        slope = (above - below) / (2 * h)
        information = (2 * current - above - below) / h**2
        # This bound makes the step go uphill, and limits its length to 1.
        information = np.maximum(information, np.abs(slope) + _TOLERANCE)
        power = np.clip(self.powers.power + slope / information, self.min_power, self.max_power)
        self.powers = self.powers._replace(power=power)
        return current

    def _profile_loglik(self, change: float, weights: Array) -> Array:
        """Return each column's profile log-likelihood (S, p) at the current power plus ``change``.

        Up to a constant it is log Jacobian − ½ Σ_k n_k log σ_k², where class k has n_k observed
        values, and σ_k² is their variance after the transform.
        """
        power = self.powers.power + change
        transformed = transposed(self.transformed(change))  # (S, n, p)
        class_sizes = weights @ self.observed + _EMPTY_CLASS_SIZE  # (S, classes, p)
        sums = weights @ transformed
        sums_of_squares = weights @ transformed**2

        n = class_sizes.sum(axis=1, keepdims=True)
        overall_mean = sums.sum(axis=1, keepdims=True) / n
        overall_variance = sums_of_squares.sum(axis=1, keepdims=True) / n - overall_mean**2
        # A class with one row, or with tied rows, would otherwise have a variance of zero.
        scatter = sums_of_squares - sums**2 / class_sizes + _VARIANCE_PSEUDO_ROWS * overall_variance
        variances = scatter / (class_sizes + _VARIANCE_PSEUDO_ROWS)
        log_variances = np.log(np.maximum(variances, _MIN_VARIANCE))

        log_jacobian = (power - 1) * self.signed_log_sum - self.log_scale_sum
        return log_jacobian - (class_sizes * log_variances).sum(axis=1) / 2


class PowerRule(NamedTuple):
    """A fitted rule that transforms the features first, or a batch of such rules."""

    # The `Rule` for the transformed features. It is None in the result of `shared_transform`.
    inner: Any
    powers: Powers

    @property
    def has_density(self) -> bool:
        """Whether the model describes the distribution of the features."""
        return self.inner.has_density

    @property
    def pi(self) -> Array:
        """The class proportions (..., g)."""
        return self.inner.pi

    @property
    def p(self) -> int:
        """The number of features."""
        return self.inner.p

    def select(self, index: Any) -> "PowerRule":
        """Index the batch."""
        powers = Powers._make(field[index] for field in self.powers)
        return PowerRule(self.inner.select(index), powers)

    def scores(self, rows: Array) -> Array:
        """Return the scores (g, ..., n) of rows (..., p, n) that are in the original units.

        A density includes the Jacobian of the transform of the row's observed values.
        """
        transformed, log_derivatives = self.powers.forward(rows)
        scores = self.inner.scores(transformed)
        if not self.has_density:
            return scores
        return scores + np.nansum(log_derivatives, axis=-2)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw rows and their classes from the inner rule, and undo the transform."""
        transformed, classes = self.inner.draw(shape, rng)
        return self.powers.backward(transformed), classes

    def blocks(self) -> list[Block]:
        """Return the inner rule's blocks, and then the transform's, which are treated as known."""
        blocks = list(self.inner.blocks())
        for name, values, scale in zip(BLOCK_NAMES, self.powers, _BLOCK_SCALES, strict=True):
            blocks.append(Block(name, values, ("feature",), scale, estimated=False))
        return blocks

    def ellipses(self, rows: Array) -> tuple[Rule, Array] | None:
        """Return the inner rule's elliptical classes, if it has any, and the transformed rows."""
        transformed = self.powers.forward(rows)[0]
        return optional(self.inner, "ellipses", transformed)

    def marginal(self, columns: list[int]) -> "PowerRule | None":
        """Return the marginal rule of some columns, if the inner rule has one."""
        inner = optional(self.inner, "marginal", columns)
        if inner is None:
            return None
        return PowerRule(inner, Powers._make(field[columns] for field in self.powers))

    def outlines(self, outside: float) -> Array | None:
        """Return the inner rule's contours (g, 2, points) in the original units, if it has any."""
        contours = optional(self.inner, "outlines", outside)
        return None if contours is None else self.powers.backward(contours)

    def expected_cells(self, rows: Array, tau: Array) -> Array | None:
        """Return the conditional means (p, n) of missing values, given the posteriors τ (g, n).

        The mean in the original units is not the inverse transform of the transformed mean. So it
        is computed as Σ_k τ_k E[ψ⁻¹(value) | row, class k], by Gauss–Hermite quadrature.
        """
        nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODES)
        transformed = self.powers.forward(rows)[0]
        quantiles = optional(self.inner, "cell_quantiles", transformed, nodes)  # (nodes, g, p, n)
        if quantiles is None:
            return None
        class_means = np.tensordot(weights / weights.sum(), self.powers.backward(quantiles), axes=1)
        return (tau[:, None] * class_means).sum(axis=0)


def with_powers(family: type[FamilyT]) -> type[FamilyT]:
    """Return a subclass of a family that transforms the features before it fits them."""
    return _transforming_subclass(family)


@cache
def _transforming_subclass(family: Any) -> Any:
    """Define the subclass, once for each family. A type checker cannot follow a variable base."""

    class Transformed(family):
        """The family on transformed features. Its rules are of the type `PowerRule`."""

        def standardise(self, sample: Sample, like: PowerRule | None) -> Sample:
            """Choose the powers or take those of ``like``, then transform and standardise."""
            if like is None:
                self.powers = choose_powers(sample)
                inner_like = None
            else:
                self.powers = like.powers
                inner_like = like.inner
            transformed, log_derivatives = self.powers.forward(sample.rows)
            standard_sample = super().standardise(sample._replace(rows=transformed), inner_like)

            # The transform adds its log Jacobian to a row's log density, whereas `log_jacobian` is
            # the mean amount to subtract.
            counts = sample.counts
            total = (np.nansum(log_derivatives, axis=1) * counts).sum(axis=1)
            self.log_jacobian: Array = self.log_jacobian - total / counts.sum(axis=1)
            return standard_sample

        def _attach_powers(self, inner: Rule) -> PowerRule:
            """Attach the transform to a batch of rules for the transformed features."""
            shape = (len(inner.pi), inner.p)
            powers = Powers._make(np.broadcast_to(field, shape) for field in self.powers)
            return PowerRule(inner, powers)

        def pack(self, rule: PowerRule) -> Array:
            """Return θ for a batch of rules. The powers are not part of θ."""
            return super().pack(rule.inner)

        def rule(self, state: State) -> PowerRule:
            """Return the rules with their transform."""
            return self._attach_powers(super().rule(state))

        def closed_form(self) -> tuple[Rule, Array, Array] | None:
            """Return the family's solution in closed form, if it has one, with the transform."""
            solution = super().closed_form()
            if solution is None:
                return None
            rules, objective_values, has_failed = solution
            return self._attach_powers(rules), objective_values, has_failed

    return Transformed
