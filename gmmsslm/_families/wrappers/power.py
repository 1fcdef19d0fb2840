"""A Yeo–Johnson power for each feature, ahead of any family.

Each feature is centred and scaled by its own quantiles, so units and offsets do not matter. The
powers are chosen first, to make each feature Gaussian within the classes, and then held fixed.
"""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.family import State
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Block, Rule, optional
from gmmsslm._core.sample import Sample
from gmmsslm._families.shared.mixture import from_moments

_POWER_RANGE = (-3.0, 5.0)
_LARGEST_EXPONENT = 30.0  # of any training row, so that nothing overflows
_DIFFERENCE_STEP = 0.01
# The centre is the median, or the edge of a skewed feature if that gains this much likelihood.
_EDGE_MARGIN = 2.0
_LEVELS = np.array([0, 0.02, 0.06, 0.25, 0.5, 0.75, 0.94, 0.98, 1])
_MOST_CORRELATED = 20  # features whose correlations help to share out the unlabelled rows
_NODES = 31  # of the quadrature for a blank cell's mean
BLOCK_NAMES = ("power", "power_centre", "power_scale", "power_low", "power_high")


def _exponents(sign: Array, power: Array) -> Array:
    """λ above zero and 2 − λ below it, and never 0 itself."""
    exponent = sign * np.where(np.abs(power - 1) == 1, (power - 1) * (1 - 1e-12), power - 1)
    exponent += 1
    return exponent


def _yeo_johnson(sign: Array, log_size: Array, power: Array) -> Array:
    """From sign x and log(1 + |x|): ((1 + x)^λ − 1)/λ, mirrored with 2 − λ below zero."""
    exponent = _exponents(sign, power)
    values = np.expm1(exponent * log_size)
    values /= exponent
    values *= sign
    return values


class Powers(NamedTuple):
    """Each (..., p). Beyond ``low`` and ``high``, the training range, the map goes straight on."""

    power: Array
    centre: Array
    scale: Array
    low: Array
    high: Array

    def forward(self, rows: Array) -> tuple[Array, Array]:
        """Rows (..., p, n) transformed, and the log of each value's slope."""
        power, centre, scale, low, high = (part[..., None] for part in self)
        inside = np.clip(rows, low, high)
        sign, log_size = np.sign(inside - centre), np.log1p(np.abs(inside - centre) / scale)
        log_slope = (power - 1) * sign * log_size - np.log(scale)
        return _yeo_johnson(sign, log_size, power) + (rows - inside) * np.exp(log_slope), log_slope

    def backward(self, values: Array) -> Array:
        """The inverse of `forward`."""
        power, centre, scale = (part[..., None] for part in self[:3])
        ends, _ = self.forward(np.stack([self.low, self.high], axis=-1))
        inside = np.clip(values, ends[..., :1], ends[..., 1:])
        sign = np.sign(inside)
        exponent = _exponents(sign, power)
        log_size = np.log1p(np.maximum(exponent * np.abs(inside), -1 + 1e-16)) / exponent
        slope = np.exp((power - 1) * sign * log_size) / scale
        return centre + scale * sign * np.expm1(log_size) + (values - inside) / slope


def _quantiles(sample: Sample) -> Array:
    """The weighted `_LEVELS` of each sample's columns: (levels, S, p)."""
    counts, p = sample.counts, sample.rows.shape[1]
    found = np.empty((len(counts), p, len(_LEVELS)))
    order = np.argsort(sample.rows, axis=2)
    for s, j in product(range(len(counts)), range(p)):
        values, ranked = (x[s % len(order), j] for x in (sample.rows, order))
        ranked = ranked[(counts[s, ranked] > 0) & ~np.isnan(values[ranked])]
        if not len(ranked) or values[ranked[0]] == values[ranked[-1]]:
            raise np.linalg.LinAlgError("a feature is constant")
        reached = np.cumsum(counts[s, ranked])
        # The mean of the two sides of a step makes a mirror image give the mirrored result.
        sides = np.searchsorted(reached, (_LEVELS + np.array([[-1e-9], [1e-9]])) * reached[-1])
        found[s, j] = values[ranked[np.minimum(sides, len(ranked) - 1)]].mean(0)
    return np.moveaxis(found, -1, 0)


def _centrings(sample: Sample) -> tuple[Powers, Powers]:
    """Powers of 1, with every column centred at its median, and at its short edge."""
    low, q02, q06, q25, median, q75, q94, q98, high = _quantiles(sample)
    spread = np.where(q75 > q25, q75 - q25, np.where(q98 > q02, q98 - q02, high - low))
    rises = q94 - median >= median - q06
    edge, width = np.where(rises, q02, q98), np.where(rises, q06 - q02, q98 - q94)
    width = np.where(width > 0, np.maximum(width, 0.01 * np.abs(median - edge)), spread)
    one = np.ones_like(low)
    return Powers(one, median, spread, low, high), Powers(one, edge, width, low, high)


def _class_shares(sample: Sample, values: Array, weights: Array) -> Array:
    """The class weights (S, g, n) after one EM step of Gaussian classes on these values."""
    if not sample.unlabelled.any():
        return weights
    counts = sample.counts[:, None] / sample.counts.sum(1)[:, None, None]
    values = values - (values * counts).sum(2, keepdims=True)
    values = values / np.sqrt((values**2 * counts).sum(2, keepdims=True))
    p = values.shape[1]
    if p <= _MOST_CORRELATED:  # each class borrows one average row
        scores = from_moments(moments(values, weights) + np.eye(p + 1), False).scores(values)
    else:
        sizes = weights.sum(2, keepdims=True) + 1
        mu = weights @ transposed(values) / sizes  # (S, g, p)
        variances = (weights @ transposed(values**2) + 1) / sizes - mu**2
        constant = (mu**2 / variances + np.log(variances)).sum(2, keepdims=True)
        distances = (1 / variances) @ values**2 - 2 * (mu / variances) @ values + constant
        scores = (np.log(sizes) - distances / 2).swapaxes(0, 1)
    tau = posterior(scores)[1].swapaxes(0, 1)
    return sample.labelled + sample.unlabelled[:, None] * tau


def choose_powers(sample: Sample) -> Powers:
    """Each sample's own (S, p), by Newton steps on each column's likelihood, between EM steps."""
    counts, shares = sample.counts[:, None], sample.labelled.astype(float)
    median, edge = (_Columns(sample.rows, powers, counts) for powers in _centrings(sample))

    # Roughly, as if all rows were one class.
    for _ in range(3):
        at_edge = edge.improve(counts) > median.improve(counts) + _EDGE_MARGIN
    # With classes, and still at both centres.
    for _ in range(3):
        values = np.where(at_edge[..., None], edge.transformed(), median.transformed())
        shares = _class_shares(sample, values, shares)
        at_edge = edge.improve(shares) > median.improve(shares) + _EDGE_MARGIN
    # At each column's better centre.
    chosen = _Columns(sample.rows, Powers(*np.where(at_edge, edge.powers, median.powers)), counts)
    for _ in range(4):
        shares = _class_shares(sample, chosen.transformed(), shares)
        chosen.improve(shares)
    return chosen.powers


class _Columns:
    """Centred and scaled columns (S, p, n), with a blank as 0, and their powers so far."""

    def __init__(self, rows: Array, powers: Powers, counts: Array) -> None:
        self.powers = powers
        _, centre, scale, low, high = (part[..., None] for part in powers)
        self.seen = transposed(~np.isnan(rows)).astype(float)
        inside = np.clip(rows, low, high)  # rows that a fold does not count may lie outside
        x = np.nan_to_num((inside - centre) / scale)
        self.sign, self.log_size = np.sign(x), np.log1p(np.abs(x))
        self.signed_logs = (counts * self.sign * self.log_size).sum(2)
        self.log_scales = (counts @ self.seen)[:, 0] * np.log(powers.scale)
        below, above = (
            np.log1p(np.abs(end - centre) / scale)[..., 0] + 1e-9 for end in (low, high)
        )
        # Two values are two values under any power.
        is_free = ((inside > low) & (inside < high) & (counts > 0)).any(2)
        least = np.clip(2 - _LARGEST_EXPONENT / below, _POWER_RANGE[0], 1)
        most = np.clip(_LARGEST_EXPONENT / above, 1, _POWER_RANGE[1])
        self.limits = np.where(is_free, least, 1), np.where(is_free, most, 1)

    def transformed(self, change: float = 0.0) -> Array:
        return _yeo_johnson(self.sign, self.log_size, self.powers.power[..., None] + change)

    def improve(self, weights: Array) -> Array:
        """Take a Newton step of at most 1 in each power. Returns the log-likelihoods before it."""
        step = _DIFFERENCE_STEP
        below, here, above = (self._loglik(change, weights) for change in (-step, 0, step))
        slope = (above - below) / (2 * step)
        bend = np.maximum((2 * here - above - below) / step**2, np.abs(slope) + 1e-9)
        power = np.clip(self.powers.power + slope / bend, *self.limits)
        self.powers = self.powers._replace(power=power)
        return here

    def _loglik(self, change: float, weights: Array) -> Array:
        """(S, p), with one Gaussian per class, whose means and variances are at their best."""
        power, values = self.powers.power + change, transposed(self.transformed(change))
        sizes = weights @ self.seen + 1e-12  # (S, k, p)
        first, second = weights @ values, weights @ values**2
        total = sizes.sum(1, keepdims=True)
        overall = second.sum(1, keepdims=True) / total - (first.sum(1, keepdims=True) / total) ** 2
        # A class of one row, or of tied rows, borrows a little of the overall variance.
        variances = (second - first**2 / sizes + 0.1 * overall) / (sizes + 0.1)
        log_jacobian = (power - 1) * self.signed_logs - self.log_scales
        return log_jacobian - (sizes * np.log(np.maximum(variances, 1e-300))).sum(1) / 2


class PowerRule(NamedTuple):
    """A rule for the transformed features."""

    inner: Any
    powers: Powers

    @property
    def has_density(self) -> bool:
        return self.inner.has_density

    @property
    def pi(self) -> Array:
        return self.inner.pi

    @property
    def p(self) -> int:
        return self.inner.p

    def select(self, index: Any) -> "PowerRule":
        return PowerRule(self.inner.select(index), Powers(*(part[index] for part in self.powers)))

    def scores(self, rows: Array) -> Array:
        values, log_slopes = self.powers.forward(rows)
        return self.inner.scores(values) + self.has_density * np.nansum(log_slopes, axis=-2)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        values, classes = self.inner.draw(shape, rng)
        return self.powers.backward(values), classes

    def blocks(self) -> list[Block]:
        scales = ("linear", "linear", "log", "linear", "linear")
        parts = zip(BLOCK_NAMES, self.powers, scales, strict=True)
        own = [Block(name, x, ("feature",), scale, estimated=False) for name, x, scale in parts]
        return [*self.inner.blocks(), *own]

    def ellipses(self, rows: Array) -> Any:
        return optional(self.inner, "ellipses", self.powers.forward(rows)[0])

    def marginal(self, columns: list[int]) -> "PowerRule | None":
        inner = optional(self.inner, "marginal", columns)
        return inner and PowerRule(inner, Powers(*(part[columns] for part in self.powers)))

    def outlines(self, outside: float) -> Array | None:
        curves = optional(self.inner, "outlines", outside)
        return None if curves is None else self.powers.backward(curves)

    def expected_cells(self, rows: Array, tau: Array) -> Array | None:
        """The mean does not pass through a power, so integrate over each cell's distribution."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
        values = optional(self.inner, "cell_quantiles", self.powers.forward(rows)[0], nodes)
        if values is None:
            return None
        means = np.tensordot(weights / weights.sum(), self.powers.backward(values), 1)
        return (tau[:, None] * means).sum(0)


@cache
def with_powers(family: Any) -> Any:
    """A family's class, working on transformed features."""

    class Powered(family):
        def standardise(self, sample: Sample, like: Any) -> Sample:
            self.powers = choose_powers(sample) if like is None else like.powers
            values, log_slopes = self.powers.forward(sample.rows)
            white = super().standardise(sample._replace(rows=values), like and like.inner)
            gained = (np.nansum(log_slopes, axis=1) * sample.counts).sum(1) / sample.counts.sum(1)
            self.log_jacobian: Array = self.log_jacobian - gained
            return white

        def _wrapped(self, inner: Any) -> PowerRule:
            shape = (len(inner.pi), inner.p)
            return PowerRule(inner, Powers(*(np.broadcast_to(x, shape) for x in self.powers)))

        def pack(self, rule: PowerRule) -> Array:
            return super().pack(rule.inner)

        def rule(self, state: State) -> PowerRule:
            return self._wrapped(super().rule(state))

        def closed_form(self) -> tuple[Rule, Array, Array] | None:
            solution = super().closed_form()
            return solution and (self._wrapped(solution[0]), *solution[1:])

    return Powered
