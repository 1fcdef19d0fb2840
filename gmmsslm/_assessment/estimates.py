"""Intervals of differences and ratios, from the intervals of their two parts.

This is the method of variance estimates recovery (MOVER) of Donner and Zou (2012).
For two proportions of different rows it gives Newcombe's hybrid score interval. Unlike
Wald's, its intervals keep the asymmetry of their parts, and exist where a count is zero.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._assessment.totals import NEGLIGIBLE, UNDEFINED, Interval, Metric, Totals


class Estimate(NamedTuple):
    """A metric with its interval."""

    metric: Metric
    interval: Interval
    # Whether it is a ratio or a function of one, so that Wald's interval does not suit a
    # difference.
    is_skewed: bool = False

    @property
    def value(self) -> float:
        """The point estimate."""
        return self.interval.estimate

    @property
    def below(self) -> float:
        """The distance to the lower limit."""
        return self.value - self.interval.low

    @property
    def above(self) -> float:
        """The distance to the upper limit."""
        return self.interval.high - self.value

    def scaled(self, factor: float) -> "Estimate":
        """Multiply it by a number that is not negative."""
        interval = Interval(*(factor * limit for limit in self.interval))
        return Estimate(self.metric * factor, interval, self.is_skewed)


def _correlation(totals: Totals, first: Metric, second: Metric) -> float:
    """Return the correlation of two estimates, from Var(a − b) = Var a + Var b − 2 Cov(a, b)."""
    first_se = totals.standard_error(first)
    second_se = totals.standard_error(second)
    if not first_se * second_se > NEGLIGIBLE**2:
        return 0.0
    covariance = (first_se**2 + second_se**2 - totals.standard_error(first - second) ** 2) / 2
    return float(np.clip(covariance / (first_se * second_se), -1, 1))


def _combined_distance(one: float, other: float, correlation: float) -> float:
    """Return √(e₁² + e₂² − 2 r e₁ e₂) for two distances to a limit."""
    if not np.isfinite(one + other):
        return np.inf
    return float(np.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0)))


def difference_of(totals: Totals, first: Estimate, second: Estimate) -> Estimate:
    """Return ``first`` minus ``second``. It is undefined if either is infinite."""
    metric = first.metric - second.metric
    if not np.isfinite([first.value, second.value]).all():
        return Estimate(metric, UNDEFINED)
    value = first.value - second.value
    correlation = _correlation(totals, first.metric, second.metric)
    low = value - _combined_distance(first.below, second.above, correlation)
    high = value + _combined_distance(first.above, second.below, correlation)
    return Estimate(metric, Interval(value, low, high))


def _lower_limit_of_ratio(numerator: Estimate, denominator: Estimate, correlation: float) -> float:
    """Return the R at which the lower limit of p₁ − R p₂ is zero.

    That is the root of (p₂² − e₂²) R² − 2 (p₁ p₂ − r e₁ e₂) R + (p₁² − e₁²), where e₁ is the
    distance to the lower limit of p₁, and e₂ that to the upper limit of p₂.
    """
    quadratic = denominator.value**2 - denominator.above**2
    linear = numerator.value * denominator.value - correlation * numerator.below * denominator.above
    constant = numerator.value**2 - numerator.below**2
    divisor = linear + np.sqrt(max(linear**2 - quadratic * constant, 0))
    if constant <= 0 or divisor <= 0:
        return 0.0
    return float(constant / divisor)


def ratio_of(totals: Totals, numerator: Estimate, denominator: Estimate) -> Estimate:
    """Return the ratio of two proportions, which is infinite if only the denominator is zero."""
    metric = numerator.metric / denominator.metric
    if not numerator.value + denominator.value > NEGLIGIBLE:
        return Estimate(metric, UNDEFINED, is_skewed=True)
    value = numerator.value / denominator.value if denominator.value > NEGLIGIBLE else np.inf
    correlation = _correlation(totals, numerator.metric, denominator.metric)
    low = _lower_limit_of_ratio(numerator, denominator, correlation)
    inverse_low = _lower_limit_of_ratio(denominator, numerator, correlation)
    high = 1 / inverse_low if inverse_low > NEGLIGIBLE else np.inf
    return Estimate(metric, Interval(value, min(low, value), max(high, value)), is_skewed=True)
