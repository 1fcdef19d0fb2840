"""The one objective: a family and a label model, with exact derivatives at a batch of points.

With c_k a row's count labelled k, α the density weight and d = α·(its whole count) − Σ_k c_k,

    F = log prior + Σ_rows [Σ_k c_k a_k + d log f + ℓ],      f = Σ_k exp a_k.

The family gives the scores a_k and the prior, and the label model gives ℓ. A point is θ, then ξ.
"""

import operator
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks, transposed
from gmmsslm._core.family import Family, Products, Quadratic, State
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._fitting.curvature import DenseCurvature, ImplicitCurvature, bordered
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._labels.raters import evidence_terms

_ROWS_PER_ROUND = 2**14
_CACHED_ENTRIES = 2**20
# The label model's information, kept positive definite when q is 0 or 1 in every row.
_XI_INFLATION, _XI_RIDGE = 1e-6, 1e-9
_XI_FLOOR = 0.5  # where ℓ is not concave in ξ, so that a damped step stays short


class Evaluation(NamedTuple):
    """The objective around one point."""

    point: Array
    value: float
    label_value: float  # Σℓ; −inf without a label model
    least_variance: float
    gradient: Array
    curvature: DenseCurvature | ImplicitCurvature


class Objective:
    """F for every sample of a family's batch; ``samples`` name each point's sample."""

    def __init__(self, family: Family, labels: LabelModel | None, all_rows: bool = False) -> None:
        self.family, self.labels, self.n = family, labels, family.n
        self.size = family.size + (labels.size if labels else 0)
        self._shortfall = 1 - family.spec.density_weight * family.has_density
        sample = family.sample
        if family.sums_labelled_rows and not (labels or self._shortfall or all_rows):
            sample = sample.take(np.flatnonzero(sample.unlabelled.any(0)))
        elif not (family.has_density or labels or all_rows or sample.evidence is not None):
            sample = sample.take(np.flatnonzero(sample.labelled.any((0, 1))))
        self._rows, self._records = sample.rows, LabelData.of(sample)
        n = self._rows.shape[2]
        self._slices = list(chunks(n, family.entries_per_row, least=1024))
        # How many points are best evaluated together.
        entries = max(n, self.size**2 // 8)
        self.capacity = max(1, _ROWS_PER_ROUND // entries) if family.dense else 1
        self._cached: list[tuple[Any, Any]] | None = None
        if len(self._rows) == 1 and n * family.entries_per_row <= _CACHED_ENTRIES * family.g * 2:
            self._cached = [
                (family.expand(self._rows[..., part]), self._records.take(slice(None), part))
                for part in self._slices
            ]

    @property
    def is_likelihood(self) -> bool:
        """Whether F is the log-likelihood itself."""
        penalised = self.family.is_penalised or (self.labels and self.labels.is_penalised)
        return not (penalised or self._shortfall)

    def separation_bounds(self) -> Array:
        """Each sample's Σℓ above which ξ is on its way to infinity."""
        if self.labels is None:
            return np.full(len(self.n), np.inf)
        records, rows = self._records.for_mechanism(), self._rows.shape[2]
        n, gaps = records.counts.sum(1), records.missing.sum(1)
        return self.labels.separation_bound(n, gaps, rows, self.family.rule_size)

    def _chunks(self, samples: Array) -> Iterable[tuple[Any, LabelData]]:
        """Each chunk of these samples' rows, expanded, with its records."""
        if self._cached is not None and len(self.n) == 1:
            return self._cached
        chosen = samples if len(self.n) > 1 else slice(None)
        if self._cached is not None:
            return ((rows, x.take(chosen, slice(None))) for rows, x in self._cached)
        owners = chosen if len(self._rows) > 1 else slice(None)
        return (
            (self.family.expand(self._rows[owners, :, part]), self._records.take(chosen, part))
            for part in self._slices
        )

    def with_xi(self, thetas: Array, samples: Array, given: Array | None) -> Array:
        """Points for θ, completed by a start for ξ if the model has one.

        A ``given`` ξ that is worse than no mechanism is replaced: with a far outlier it would
        make the objective so steep that the fit would converge very slowly.
        """
        labels, family = self.labels, self.family
        if labels is None:
            return thetas
        xi = np.empty((len(thetas), labels.size))
        if given is not None:
            xi[:] = np.broadcast_to(labels.free(given), (len(self.n), labels.size))[samples]
        for first in range(0, len(thetas), self.capacity):
            some = slice(first, first + self.capacity)
            state = family.unpack(thetas[some], samples[some])
            scores = [family.scores(state, rows).scores for rows, _ in self._chunks(samples[some])]
            log_tau = posterior(np.concatenate(scores, axis=2))[2]
            records = self._records.for_mechanism()
            if len(self.n) > 1:
                records = records.take(samples[some], slice(None))
            poor = np.ones(log_tau.shape[1], dtype=bool)
            if given is not None:
                null = bernoulli_loglik(records.missing.sum(1), records.counts.sum(1))
                poor = labels.loglik(log_tau, records, xi[some]).sum(1) < null
            if poor.any():
                np.copyto(xi[some], labels.start(log_tau, records), where=poor[:, None])
        return np.concatenate([thetas, xi], axis=1)

    def _row_terms(
        self, scores: Array, records: LabelData, xi: Array, with_labelled: bool
    ) -> tuple[Array, Array, Array, RowTerms | None]:
        """All but ℓ's value (B,); ∂F/∂a_k, then ∂²F/∂ξ∂a_k (m, g, B, n); ∂²F/∂a_k∂a_l; and ℓ."""
        log_density, tau, log_tau = posterior(scores)
        density = records.unlabelled  # d
        if self._shortfall:
            density = density - self._shortfall * records.counts
        log_density *= density
        by_score = tau * density  # ∂ log f / ∂a_k = τ_k
        by_pair = pair_products(by_score, tau)  # and ∂τ_k/∂a_l = −τ_k τ_l
        if with_labelled:
            log_density += (records.labelled * scores).sum(0)
            by_score += records.labelled
        if records.evidence is not None:
            value, slope, bend = evidence_terms(tau, log_tau, records)
            log_density, by_score, by_pair = log_density + value, by_score + slope, by_pair - bend
        if self.labels is None:
            return log_density.sum(-1), by_score[None], -by_pair, None
        terms = self.labels.terms(log_tau, records.for_mechanism(), xi)
        by_score += terms.by_score
        weights = np.concatenate([by_score[None], terms.by_xi_score])
        return log_density.sum(-1), weights, terms.by_pair - by_pair, terms

    def evaluate(self, state: State, xi: Array) -> list[Evaluation]:
        """The objective around proper points."""
        family, labels = self.family, self.labels
        totals: list[Any] = []
        for rows, records in self._chunks(state.samples):
            scored = family.scores(state, rows)
            value, weights, by_pair, terms = self._row_terms(
                scored.scores, records, xi, not family.sums_labelled_rows
            )
            sums = [value, *family.row_sums(state, rows, scored, weights, by_pair)]
            if terms is not None:
                sums += [terms.value.sum(-1), terms.by_xi.sum(-1), terms.by_xi_xi]
            totals = list(map(operator.iadd, totals, sums)) if totals else sums
        row_value, first, second, *label_totals = totals
        quadratic = family.quadratic(state, first, second)
        value = quadratic.value + row_value
        points, gradient = state.theta, quadratic.gradient[:, 0]
        label_value, xi_information = [-np.inf] * len(value), None
        if labels is not None:
            total, by_xi, by_xi_xi = label_totals
            value += total
            label_value, by_xi, xi_information = total.tolist(), by_xi.T, -by_xi_xi
            if labels.is_penalised:
                penalty, slope, curvature = labels.log_prior(xi)
                value += penalty
                by_xi += slope
                xi_information -= curvature[..., None] * np.eye(labels.size)
            points = np.concatenate([points, xi], axis=1)
            gradient = np.concatenate([gradient, by_xi], axis=1)
        curvatures = self._curvatures(quadratic, xi_information)
        least = state.least_variance.tolist()
        return list(
            map(Evaluation, points, value.tolist(), label_value, least, gradient, curvatures)
        )

    def _curvatures(self, quadratic: Quadratic, xi_information: Array | None) -> Iterable[Any]:
        """The family's matrices for θ, bordered by those for ξ."""
        s, information = self.family.size, quadratic.information
        if xi_information is None:
            if isinstance(information, Products):
                return [ImplicitCurvature(*information, s)]
            return map(DenseCurvature, information, quadratic.damping)  # type: ignore[arg-type]
        cross = -quadratic.gradient[:, 1:]  # −∂²F/∂ξ∂θ (B, r, s)
        xi_damping = self._xi_damping(xi_information)
        if isinstance(information, Products):
            return [bordered(information, cross[0], xi_information[0], xi_damping[0])]
        hessian, damping = np.zeros((2, len(cross), self.size, self.size))
        hessian[:, :s, :s] = information
        hessian[:, s:, :s] = cross
        hessian[:, :s, s:] = transposed(cross)
        hessian[:, s:, s:] = xi_information
        damping[:, :s, :s] = quadratic.damping
        damping[:, s:, s:] = xi_damping
        return map(DenseCurvature, hessian, damping)

    @cached_property
    def _xi_cushion(self) -> tuple[Array, Array]:
        identity = np.eye(self.size - self.family.size)
        return 1 + _XI_INFLATION * identity, _XI_RIDGE * identity

    def _xi_damping(self, information: Array) -> Array:
        inflation, ridge = self._xi_cushion
        if self.labels is not None and self.labels.is_penalised:
            values, axes = np.linalg.eigh(np.nan_to_num(information))
            information = (axes * (np.abs(values) + _XI_FLOOR)[:, None]) @ transposed(axes)
        return information * inflation + ridge

    def row_gradients(self, state: State, xi: Array) -> Iterator[tuple[slice, Array]]:
        """Each row's ∂F/∂(θ, ξ) at one point (n, size), but for a constant times its count."""
        family = self.family
        for part in chunks(self._rows.shape[2], self.size):
            rows = family.expand(self._rows[..., part])
            scored = family.scores(state, rows)
            records = self._records.take(slice(None), part)
            _, weights, _, terms = self._row_terms(scored.scores, records, xi, True)
            gradients = family.row_gradients(state, rows, scored, weights[0])
            yield part, gradients if terms is None else np.hstack([gradients, terms.by_xi[:, 0].T])
