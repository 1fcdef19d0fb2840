"""Covariances of the estimates: information, sandwich and the delta method."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from gmmsslm._core.arrays import Array, chunks, outer
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule, coefficient_scales, flatten, unflatten
from gmmsslm._core.sample import Sample
from gmmsslm._core.scales import rescale
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import make_family, rule_from
from gmmsslm._fitting.curvature import DenseCurvature
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.rater_information import RaterInformation
from gmmsslm._labels.table import label_model

# The Hessian and the delta method take memory in the square of this.
MOST_PARAMETERS = 2000
# Central differences step this many standard errors.
_STEP = 1e-3


class Information:
    """One sample's objective to second order around one rule, in the family's own θ."""

    def __init__(self, sample: Sample, spec: Spec, rule: Rule, xi: Array | None) -> None:
        self.spec = spec
        self.family = family = make_family(spec, sample, rule.select(None))
        family.dense = True
        self.labels = labels = label_model(spec, family.g)
        self.objective = Objective(family, labels, all_rows=True)
        self.state = family.unpack(family.pack(rule.select(None)), np.zeros(1, dtype=int))
        self.xi = np.empty((1, 0)) if labels is None or xi is None else labels.free(xi)[None]
        (evaluation,) = self.objective.evaluate(self.state, self.xi)
        assert isinstance(evaluation.curvature, DenseCurvature)
        self.matrix = evaluation.curvature.hessian
        self._raters: RaterInformation | None = None

    def profile_out(self, raters: RaterInformation) -> None:
        """Allow for the raters' having been estimated too, by the Schur complement."""
        cross = raters.cross(self.family, self.state)
        self._raters, self.response = raters, raters.solve(cross)  # how their φ follows θ
        self.matrix = self.matrix - np.tensordot(cross, self.response, ([0, 1, 2], [0, 1, 2]))

    def solve(self, right: Array) -> Array:
        """The inverse information times a matrix; LinAlgError unless it is positive definite."""
        return cho_solve(self._factor, right)

    @cached_property
    def _factor(self) -> Any:
        return cho_factor(self.matrix, check_finite=False)

    def covariance(self, sandwich: bool, units: Array | None = None) -> Array:
        """The covariance of `flatten`'s coefficients: G'H⁻¹G, or G'H⁻¹(Σ s s')H⁻¹G."""
        jacobian = self._jacobian()  # G
        influence = self.solve(jacobian)
        right = self._score_scatter(units) @ influence if sandwich else jacobian
        covariance = influence.T @ right
        return (covariance + covariance.T) / 2

    def _jacobian(self) -> Array:
        """The coefficients' derivatives by the point: (size, coefficients)."""
        slopes = self.family.rule_slopes(self.state)
        by_theta = self._differences() if slopes is None else flatten(slopes, self.spec)
        if self.labels is None:
            return by_theta
        by_xi = rescale(self.labels.bounded(self.xi[0]), self.labels.scales, "slope")
        return block_diag(by_theta, np.diag(by_xi))

    def _differences(self) -> Array:
        family = self.family
        information = np.abs(np.diag(self.matrix))[: family.size]
        steps = _STEP / np.sqrt(np.maximum(information, 1))

        def coefficients(sign: int) -> Array:
            thetas = self.state.theta + sign * np.diag(steps)
            state = family.unpack(thetas, np.zeros(family.size, dtype=int))
            return flatten(family.rule(state), self.spec)

        return (coefficients(1) - coefficients(-1)) / (2 * steps[:, None])

    def _row_scores(self) -> Iterator[tuple[slice, Array]]:
        """Each row's score, times its count and but for a constant times its count: (n, size)."""
        for part, gradients in self.objective.row_gradients(self.state, self.xi):
            if self._raters is not None:
                gradients = gradients + self._raters.row_changes(self.response, part)
            yield part, gradients

    def unit_influences(self, units: Array) -> Array:
        """How far each unit moves the estimate: (units, size)."""
        return self.solve(self._unit_totals(self._row_scores(), units, self.objective.size).T).T

    def rater_sandwich(self, raters: RaterInformation, units: Array) -> Array:
        """The variance of each accuracy's logit, from the units' totals of its influence."""
        slopes = raters.logit_slopes()
        through_theta = self.solve(np.tensordot(self.response, slopes, ([0, 1, 2], [0, 1, 2])))
        direct = raters.solve(slopes)
        influence = (
            (part, scores @ through_theta + raters.row_changes(direct, part))
            for part, scores in self._row_scores()
        )
        return (self._unit_totals(influence, units, slopes.shape[-1]) ** 2).sum(0)

    def _unit_totals(self, parts: Iterator[tuple[slice, Array]], units: Array, size: int) -> Array:
        """The rows' values summed by unit and centred, with the factor √(G/(G − 1))."""
        sizes = np.bincount(units, self.family.sample.counts[0])
        totals = np.zeros((len(sizes), size))
        for part, values in parts:
            np.add.at(totals, units[part], values)
        totals -= outer(sizes, totals.sum(0) / sizes.sum())
        count = np.count_nonzero(sizes)
        return totals * np.sqrt(count / (count - 1))

    def _score_scatter(self, units: Array | None) -> Array:
        """Σ (s − s̄)(s − s̄)' over the rows, repeats counted apart; or over the units' totals."""
        size, counts = self.objective.size, self.family.sample.counts[0]
        if units is not None:
            totals = self._unit_totals(self._row_scores(), units, size)
            return totals.T @ totals
        total, scatter = np.zeros(size), np.zeros((size, size))
        for part, gradients in self._row_scores():
            total += gradients.sum(0)
            scatter += (gradients.T / np.where(counts[part] > 0, counts[part], 1)) @ gradients
        return scatter - outer(total, total) / self.family.n[0]


def _log_odds(scores: Array) -> Array:
    """Each class against all others."""
    others = [posterior(np.delete(scores, k, axis=0))[0] for k in range(len(scores))]
    return scores - np.array(others)


def posterior_log_odds(
    rule: Rule, spec: Spec, covariance: Array, rows: Array
) -> tuple[Array, Array]:
    """Each class's log odds against all others, and its delta-method standard error: (g, n).

    With the coefficients' covariance Σ_j v_j v_j', the variance is the sum of the squared
    derivatives along the v_j.
    """
    centre = flatten(rule, spec)
    covariance = covariance[: len(centre), : len(centre)]
    errors = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / outer(errors, errors))
    directions = (vectors * np.sqrt(np.maximum(values, 0))).T * errors
    # A coefficient that is known very poorly must still stay in its range.
    bounded = np.array(coefficient_scales(rule, spec)) != "linear"
    step = _STEP / np.max(errors[bounded] / centre[bounded], initial=1)
    variance = np.zeros((len(rule.pi), rows.shape[1]))
    for some in chunks(len(directions), max(variance.size, 1), least=1):
        ends = []
        for move in (step * directions[some], -step * directions[some]):
            moved = rule_from(spec, unflatten(centre + move, rule, spec)[0])
            ends.append(_log_odds(moved.scores(rows[None])))
        variance += (((ends[0] - ends[1]) / (2 * step)) ** 2).sum(1)
    return _log_odds(rule.scores(rows)), np.sqrt(variance)
