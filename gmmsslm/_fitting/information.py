"""The covariance of the estimates, from the observed information and the delta method.

The observed information H is minus the Hessian of the objective. It is computed at the optimiser's
*point*, which holds the family's θ and then ξ on its free scales. Users see the *coefficients* of
`flatten` instead, such as π, μ and Σ, and the delta method carries the covariance over to those.

A *unit* is a group of rows that is independent of the other groups. ``units`` (n,) gives the index
of each row's unit. A row's *score* in this module is the gradient of its term of the objective.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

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
from gmmsslm._fitting.rater_information import RATER_AXES, RaterInformation
from gmmsslm._labels.table import label_model

# The largest model that gets standard errors. Their memory grows with the square of its size.
MOST_PARAMETERS = 2000
# The step of central differences, in standard errors.
_DIFFERENCE_STEP = 1e-3


class Information:
    """The observed information of one sample, at one rule and its ξ.

    ``matrix`` is H (size, size). ``state`` and ``xi`` (1, r) are the point, as the ``objective``
    takes it.
    """

    def __init__(self, sample: Sample, spec: Spec, rule: Rule, xi: Array | None) -> None:
        """Evaluate the Hessian. ``xi`` (r,) is on the user's scale."""
        rules = rule.select(None)  # a batch of one
        family = make_family(spec, sample, rules)
        family.dense = True  # The matrix is needed even if the fit did without it.
        labels = label_model(spec, family.g)

        self.spec = spec
        self.family = family
        self.labels = labels
        self.objective = Objective(family, labels, all_rows=True)
        self.state = family.unpack(family.pack(rules), np.zeros(1, dtype=int))
        if labels is None or xi is None:
            self.xi = np.empty((1, 0))
        else:
            self.xi = labels.free(xi)[None]

        (evaluation,) = self.objective.evaluate(self.state, self.xi)
        assert isinstance(evaluation.curvature, DenseCurvature)
        self.matrix = evaluation.curvature.hessian
        self._raters: RaterInformation | None = None

    def profile_out(self, raters: RaterInformation) -> None:
        """Allow for the estimation of the raters' parameters φ. Call this before any `solve`.

        With J the information for φ and K = ∂²F/∂φ∂θ, H becomes the Schur complement H − K'J⁻¹K.
        The attribute ``response`` is set to J⁻¹K, the derivative of the best φ by θ.
        """
        cross = raters.cross(self.family, self.state)  # K (raters, g, g, s)
        self._raters = raters
        self.response, self.matrix = raters.profile(cross, self.matrix)

    def solve(self, right: Array) -> Array:
        """Return H⁻¹ times a matrix. If H is not positive definite, raise LinAlgError."""
        return cho_solve(self._cholesky, right)

    def covariance(self, sandwich: bool, units: Array | None = None) -> Array:
        """Return the covariance matrix of the coefficients.

        With G the derivatives of the coefficients by the point, it is G'H⁻¹G. The sandwich
        estimator is G'H⁻¹(Σ s s')H⁻¹G, where s is the centred score of a row, or of a unit if
        ``units`` is given.
        """
        jacobian = self._jacobian()  # G
        influence = self.solve(jacobian)  # H⁻¹G
        if sandwich:
            covariance = influence.T @ (self._score_scatter(units) @ influence)
        else:
            covariance = influence.T @ jacobian
        return (covariance + covariance.T) / 2

    def unit_influences(self, units: Array) -> Array:
        """Return H⁻¹s for each unit's score s, which is its effect on the point: (units, size)."""
        unit_scores = self._unit_totals(self._row_scores(), units, self.objective.size)
        return self.solve(unit_scores.T).T

    def rater_sandwich(self, raters: RaterInformation, units: Array) -> Array:
        """Return the sandwich covariances of the logits of a rater's accuracies: (raters, g, g).

        A row influences a logit directly through φ, and indirectly through θ. The variance is the
        sum of the squares of the units' total influences. `profile_out` must have been called.
        """
        slopes = raters.logit_slopes()  # (raters, g, g, raters·g)
        slopes_by_theta = np.tensordot(self.response, slopes, axes=(RATER_AXES, RATER_AXES))
        through_theta = self.solve(slopes_by_theta)  # (s, raters·g)
        through_phi = raters.solve(slopes)
        row_influences = (
            (chunk, scores @ through_theta + raters.row_changes(through_phi, chunk))
            for chunk, scores in self._row_scores()
        )
        unit_influences = self._unit_totals(row_influences, units, slopes.shape[-1])
        by_rater = unit_influences.reshape(-1, *slopes.shape[:2])  # (units, raters, g)
        return np.einsum("urk,url->rkl", by_rater, by_rater)

    @cached_property
    def _cholesky(self) -> tuple[Array, bool]:
        """The Cholesky factor of H, in the form that `cho_solve` takes."""
        return cho_factor(self.matrix, check_finite=False)

    def _jacobian(self) -> Array:
        """Return G, the derivatives of the coefficients by the point: (size, coefficients)."""
        exact_slopes = self.family.rule_slopes(self.state)
        if exact_slopes is None:
            by_theta = self._numerical_jacobian()
        else:
            by_theta = flatten(exact_slopes, self.spec)
        if self.labels is None:
            return by_theta

        user_xi = self.labels.bounded(self.xi[0])
        by_xi = rescale(user_xi, self.labels.scales, "slope")
        return block_diag(by_theta, np.diag(by_xi))

    def _numerical_jacobian(self) -> Array:
        """Differentiate the rule's coefficients by θ, by central differences: (s, coefficients)."""
        family = self.family
        # The standard error of an entry is taken as 1 / √H_jj, but as at most 1.
        diagonal = np.abs(np.diag(self.matrix))[: family.size]
        steps = _DIFFERENCE_STEP / np.sqrt(np.maximum(diagonal, 1))

        def coefficients(sign: int) -> Array:
            """Return the coefficients after a step up (1) or down (−1) in each entry of θ."""
            thetas = self.state.theta + sign * np.diag(steps)
            state = family.unpack(thetas, np.zeros(family.size, dtype=int))
            return flatten(family.rule(state), self.spec)

        return (coefficients(1) - coefficients(-1)) / (2 * steps[:, None])

    def _row_scores(self) -> Iterator[tuple[slice, Array]]:
        """Yield each chunk's slice, and its rows' scores times their counts: (rows, size).

        The scores may be off by a vector that is the same for all rows, so they must be centred.
        If the raters are profiled out, the scores include the change of φ with θ.
        """
        for chunk, scores in self.objective.row_gradients(self.state, self.xi):
            if self._raters is not None:
                scores = scores + self._raters.row_changes(self.response, chunk)
            yield chunk, scores

    def _unit_totals(
        self, row_values: Iterator[tuple[slice, Array]], units: Array, size: int
    ) -> Array:
        """Sum chunks of values (rows, size) within units, and centre the sums: (units, size).

        For m units the result is multiplied by √(m / (m − 1)), the small-sample correction.
        """
        unit_counts = np.bincount(units, weights=self.family.sample.counts[0])
        totals = np.zeros((len(unit_counts), size))
        for chunk, values in row_values:
            np.add.at(totals, units[chunk], values)

        mean_per_count = totals.sum(axis=0) / unit_counts.sum()
        totals -= outer(unit_counts, mean_per_count)
        n_units = np.count_nonzero(unit_counts)
        return totals * np.sqrt(n_units / (n_units - 1))

    def _score_scatter(self, units: Array | None) -> Array:
        """Return Σ s s' (size, size) over the centred scores of the units, or else of the rows.

        Without units, a row with the count c is taken as c independent rows.
        """
        size = self.objective.size
        if units is not None:
            unit_scores = self._unit_totals(self._row_scores(), units, size)
            return unit_scores.T @ unit_scores

        counts = self.family.sample.counts[0]
        total = np.zeros(size)
        scatter = np.zeros((size, size))
        for chunk, scores in self._row_scores():
            total += scores.sum(axis=0)
            # Both factors of the product include the count, which must enter only once.
            divisors = np.where(counts[chunk] > 0, counts[chunk], 1)
            scatter += (scores.T / divisors) @ scores
        return scatter - outer(total, total) / self.family.n[0]


def batch_standard_errors(sample: Sample, spec: Spec, rules: Rule, xi: Array | None) -> Array:
    """Return the standard errors (S, coefficients) of S fits, whose Hessians are one batch.

    They are the roots of the diagonal of G'H⁻¹G, as in `Information.covariance`, with G from
    central differences. A fit whose H is not positive definite has NaN. ``xi`` is (S, r).
    """
    family = make_family(spec, sample, rules)
    family.dense = True
    labels = label_model(spec, family.g)
    thetas = family.pack(rules)  # (S, s)
    fits = np.arange(len(thetas))
    free_xi = np.empty((len(fits), 0)) if labels is None or xi is None else labels.free(xi)

    hessians = []
    objective = Objective(family, labels, all_rows=True)
    for evaluation in objective.evaluate(family.unpack(thetas, fits), free_xi):
        assert isinstance(evaluation.curvature, DenseCurvature)
        hessians.append(evaluation.curvature.hessian)

    def coefficients(points: Array) -> Array:
        """Return the coefficients at each fit's point, which holds θ and then the free ξ."""
        rule = family.rule(family.unpack(points[:, : family.size], fits))
        user_xi = None if labels is None else labels.bounded(points[:, family.size :])
        return flatten(rule, spec, user_xi)

    points = np.hstack([thetas, free_xi])  # (S, size)
    diagonals = np.abs(np.diagonal(hessians, axis1=1, axis2=2))
    steps = _DIFFERENCE_STEP / np.sqrt(np.maximum(diagonals, 1))
    slopes = []
    for j, direction in enumerate(np.eye(points.shape[1])):
        move = steps * direction
        difference = coefficients(points + move) - coefficients(points - move)
        slopes.append(difference / (2 * steps[:, [j]]))
    jacobians = np.stack(slopes, axis=1)  # (S, size, coefficients)

    variances = np.full(jacobians[:, 0].shape, np.nan)
    for fit, (hessian, jacobian) in enumerate(zip(hessians, jacobians, strict=True)):
        with suppress(np.linalg.LinAlgError):
            whitened = np.linalg.solve(np.linalg.cholesky(hessian), jacobian)
            variances[fit] = (whitened**2).sum(axis=0)
    return np.sqrt(variances)


def posterior_log_odds(
    rule: Rule, spec: Spec, covariance: Array, rows: Array
) -> tuple[Array, Array]:
    """Return log τ_k / (1 − τ_k) and its delta-method standard error, each (g, n), for rows (p, n).

    The covariance of the rule's coefficients is written as Σ_j v_j v_j'. The variance of the log
    odds is then the sum of their squared derivatives along the v_j, which are found by central
    differences. Any entries of ``covariance`` for ξ are ignored.
    """
    coefficients = flatten(rule, spec)
    size = len(coefficients)
    covariance = covariance[:size, :size]
    errors = np.sqrt(np.diag(covariance))
    correlation = covariance / outer(errors, errors)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    standard_deviations = np.sqrt(np.maximum(eigenvalues, 0))
    directions = (eigenvectors * standard_deviations).T * errors  # the v_j, as rows

    # The step is shortened so that a poorly estimated proportion or variance stays in its range.
    is_bounded = np.array(coefficient_scales(rule, spec)) != "linear"
    relative_errors = errors[is_bounded] / coefficients[is_bounded]
    step = _DIFFERENCE_STEP / np.max(relative_errors, initial=1)

    def log_odds_at(moved_coefficients: Array) -> Array:
        """Return the log odds (g, B, n) under B vectors of coefficients."""
        blocks, _ = unflatten(moved_coefficients, rule, spec)
        return _log_odds(rule_from(spec, blocks).scores(rows[None]))

    variance = np.zeros((len(rule.pi), rows.shape[1]))
    for batch in chunks(len(directions), max(variance.size, 1), least=1):
        moves = step * directions[batch]
        difference = log_odds_at(coefficients + moves) - log_odds_at(coefficients - moves)
        derivatives = difference / (2 * step)
        variance += (derivatives**2).sum(axis=1)
    return _log_odds(rule.scores(rows)), np.sqrt(variance)


def _log_odds(class_scores: Array) -> Array:
    """Return a_k − log Σ_{l ≠ k} exp a_l, the log odds of each class, from the a_k (g, ...)."""
    log_other_totals = []
    for k in range(len(class_scores)):
        log_total, _, _ = posterior(np.delete(class_scores, k, axis=0))
        log_other_totals.append(log_total)
    return class_scores - np.array(log_other_totals)
