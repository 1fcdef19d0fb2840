"""The one likelihood: its value and exact derivatives at a batch of points.

With α the density weight, it is

    Σ_labelled a_z + Σ_j c_j log f(y_j) + log L_miss − αn (Σ_k ∫exp a_k − 1),

where c_j is α for an unlabelled row and α − 1 for a labelled one. The last term replaces the
constraint Σπ_k = 1, which then holds at every maximum. A prior adds pseudo-rows to the first sum.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks, moments, transposed
from gmmsslm._core.posterior import pairs_of, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._families.natural import Components, layout_of
from gmmsslm._fitting.curvature import DenseCurvature, ImplicitCurvature
from gmmsslm._fitting.rowwise import FormBasis, RowTerms, TermBasis, row_terms
from gmmsslm._labels.logistic import Link, bernoulli_loglik, choose_link, logistic, start_xi

# Past either of these, conjugate gradients beat forming and factoring the Hessian.
_DENSE_COEFFICIENTS, _DENSE_FEATURES = 300, 15
_ROWS_PER_ROUND = 2**14
_CACHED_ENTRIES = 2**22


class Model(NamedTuple):
    """Which likelihood: common covariance, mechanism, pseudo-rows per class, density weight."""

    common: bool = False
    mechanism: bool = True
    prior: float = 0.0
    density_weight: float = 1.0

    @property
    def is_plain(self) -> bool:
        """Whether the objective is the log-likelihood itself."""
        return self.prior == 0 and self.density_weight == 1


class Evaluation(NamedTuple):
    """The objective around one point."""

    point: Array
    value: float
    log_miss: float  # −inf without a mechanism
    least_variance: float
    gradient: Array
    curvature: DenseCurvature | ImplicitCurvature


class Likelihood:
    """The objective of every sample of a whitened batch; ``owners`` name each point's sample."""

    def __init__(
        self, sample: Sample, model: Model, dense: bool | None = None, sums: Array | None = None
    ) -> None:
        g, p = sample.labelled.shape[1], sample.rows.shape[1]
        self.sample, self.model = sample, model
        self.layout = layout = layout_of(p, g, model.common)
        self.link: Link | None = choose_link(g, model.common) if model.mechanism else None
        self.size = layout.size + 2 * model.mechanism
        is_small = layout.size <= _DENSE_COEFFICIENTS and p <= _DENSE_FEATURES
        self.dense = is_small if dense is None else dense

        if sums is None:
            weights = np.concatenate([sample.labelled, sample.unlabelled[:, None]], axis=1)
            sums = moments(sample.rows, weights)
        self.sums, total = sums, sums.sum(1)
        self.n = total[:, 0, 0]
        self.average_row = total[:, None] / self.n[:, None, None, None]
        self.known = sums[:, :g] + model.prior * self.average_row
        self.mass = model.density_weight * self.n + g * model.prior
        self._linear = layout.pool(layout.distinct(self.known))
        if model.common:
            # The shared quadratic part of every log f(y) is linear in the point too.
            weighted = sums[:, g] + (model.density_weight - 1) * total
            self._linear[:, g * layout.own :] += layout.distinct(weighted)[:, layout.own :]

    def ignoring_mechanism(self) -> "Likelihood":
        return Likelihood(self.sample, self.model._replace(mechanism=False), self.dense, self.sums)

    @cached_property
    def _rows(self) -> tuple[Array, Array, Array, Array]:
        """The rows that need a pass, their weight on log f(y), and their two counts."""
        rows, missing = self.sample.rows, self.sample.unlabelled
        if self.link is None and self.model.density_weight == 1:
            needed = missing.any(0)
            missing = missing.compress(needed, axis=1).astype(float)
            return rows.compress(needed, axis=2), missing, missing, missing
        missing, counts = missing.astype(float), self.sample.counts
        shortfall = 1 - self.model.density_weight
        return rows, missing - shortfall * counts if shortfall else missing, missing, counts

    @cached_property
    def separation_bound(self) -> Array:
        """The log L_miss of each sample above which ξ is on its way to infinity.

        That is where the mechanism explains 95% of the gaps' deviance, and the rule has twenty
        coefficients for each nat that is left: more than enough to separate the remaining rows.
        """
        if self.link is None:
            return self.n
        coefficients = (self.layout.g - 1) * self.layout.own
        row_weight = np.minimum(1, self.n / self.sample.rows.shape[2])
        bound = np.maximum(self._null_log_miss, -coefficients * row_weight) / 20
        return np.minimum(bound, -1e-3 * row_weight)

    @cached_property
    def _null_log_miss(self) -> Array:
        return bernoulli_loglik(self.sums[:, -1, 0, 0], self.n)

    @property
    def capacity(self) -> int:
        """How many points are best evaluated together."""
        if not self.dense:
            return 1
        entries = max(self._rows[0].shape[2], self.size**2 // 8)
        return max(1, _ROWS_PER_ROUND // entries)

    def _basis(self, rows: Array) -> Any:
        expand = self.dense or self.model.common
        return (TermBasis if expand else FormBasis)(self.layout, rows)

    @cached_property
    def _shared_parts(self) -> list[tuple[Any, slice]] | None:
        """Chunks expanded once for all, where the rows are shared and few enough."""
        rows = self._rows[0]
        if len(rows) > 1 or rows.shape[2] * self.layout.own > _CACHED_ENTRIES:
            return None
        return [(self._basis(rows[..., part]), part) for part in self._slices()]

    def _slices(self) -> Iterator[slice]:
        width = self.layout.own if self.dense else self.layout.p
        return chunks(self._rows[0].shape[2], max(16, width * self.layout.g // 2), least=1024)

    def _parts(self, owners: Array) -> Iterator[tuple[Any, list[Array]]]:
        """Each chunk of the owners' rows, as a basis and the three weights."""
        rows, *weights = self._rows
        chosen = owners if len(self.n) > 1 else slice(None)
        parts = self._shared_parts or (
            (self._basis(rows[chosen if len(rows) > 1 else slice(None), :, part]), part)
            for part in self._slices()
        )
        for basis, part in parts:
            yield basis, [weight[chosen, part] for weight in weights]

    def with_xi(self, points: Array, owners: Array, given: Array | None) -> Array:
        """Points for θ, completed by a start for ξ if the model has one.

        A ``given`` ξ that is worse than no mechanism is replaced: with a far outlier it would
        make the objective so steep that a climb could only crawl.
        """
        if self.link is None:
            return points
        xi = np.empty((len(points), 2))
        if given is not None:
            xi[:] = np.broadcast_to(given, (len(self.n), 2))[owners]
        for first in range(0, len(points), self.capacity):
            some = slice(first, first + self.capacity)
            pieces = [
                (self.link.covariate(posterior(basis.project(points[some]))[2]), *weights[1:])
                for basis, weights in self._parts(owners[some])
            ]
            covariate, missing, counts = map(np.hstack, zip(*pieces, strict=True))
            poor = np.ones(len(covariate), dtype=bool)
            if given is not None:
                log_miss = logistic(xi[some, :1] + xi[some, 1:] * covariate, missing, counts)[0]
                poor = log_miss.sum(1) < self._null_log_miss[owners[some]]
            if poor.any():
                np.copyto(xi[some], start_xi(covariate, missing, counts), where=poor[:, None])
        return np.concatenate([points, xi], axis=1)

    def evaluate(self, points: Array, components: Components, owners: Array) -> list[Evaluation]:
        """The objective around proper points, each first scaled so that its masses sum to one."""
        layout, count = self.layout, len(points)
        g, own, size = layout.g, layout.own, layout.size
        log_total = np.logaddexp.reduce(components.log_mass, axis=1, keepdims=True)
        points = points.copy()
        points[:, layout.intercepts] -= log_total
        class_counts = np.exp(components.log_mass - log_total) * self.mass[owners, None]
        at_mean, expected = layout.expected_terms(components)

        totals = np.zeros((count, 8 if self.link else 1))
        slopes = np.zeros((count, 3 * g if self.link else g, own))
        bends = np.zeros((count, g * (g - 1) // 2, own, own) if self.dense else 0)
        kept = []
        for basis, (density, missing, counts) in self._parts(owners):
            joint = basis.project(points)
            terms = row_terms(joint, density, missing, counts, self.link, points[:, size:])
            totals += terms.totals
            slopes += basis.gather(terms.slopes)
            if self.dense:
                bends += basis.gather_squares(terms.bends)
            else:
                kept.append((basis, terms._replace(slopes=np.empty(0))))
        slopes = slopes.reshape(count, -1, g * own)

        linear = self._linear[owners]
        value = totals[:, 0] + (linear * points[:, :size]).sum(1)
        gradient = np.empty_like(points)
        gradient[:, :size] = linear - layout.pool(expected * class_counts[..., None])
        gradient[:, : g * own] += slopes[:, 0]
        gradient[:, size:] = totals[:, 2:4]
        curvatures: Any
        if self.dense:
            damping_matrix = layout.information(at_mean, expected, class_counts, self.size)
            curvatures = self._dense(damping_matrix, bends, slopes[:, 1:], totals[:, 4:])
        else:
            curvatures = [self._implicit(components, class_counts, kept, slopes[0], totals[0])]
        log_miss = totals[:, 1].tolist() if self.link else [-np.inf] * count
        least = components.least_variance.tolist()
        return list(map(Evaluation, points, value.tolist(), log_miss, least, gradient, curvatures))

    def _dense(self, damping_matrix: Array, bends: Array, cross: Array, by_xi: Array) -> Any:
        own, size, rowwise = self.layout.own, self.layout.size, self.layout.g * self.layout.own
        hessian = damping_matrix.copy()
        classes = [slice(first, first + own) for first in range(0, rowwise, own)]
        for pair, (one, other) in enumerate(combinations(classes, 2)):
            block = bends[:, pair]
            hessian[:, one, one] += block
            hessian[:, other, other] += block
            hessian[:, one, other] = hessian[:, other, one] = -block
        if self.link:
            hessian[:, size:, :rowwise] = cross
            hessian[:, :rowwise, size:] = transposed(cross)
            hessian[:, size:, size:] = by_xi.reshape(-1, 2, 2)
            damping_matrix[:, size:, size:] = _xi_metric(by_xi)
        return map(DenseCurvature, hessian, damping_matrix)

    def _implicit(
        self,
        components: Components,
        class_counts: Array,
        kept: list[tuple[Any, RowTerms]],
        slopes: Array,
        totals: Array,
    ) -> ImplicitCurvature:
        layout, contrast = self.layout, pairs_of(self.layout.g).contrast
        size, rowwise, cross = layout.size, layout.g * layout.own, slopes[1:]
        by_xi = totals[4:].reshape(len(cross), len(cross))
        xi_metric = _xi_metric(by_xi)[0] if self.link else by_xi

        def excess(direction: Array) -> Array:
            image = np.zeros_like(direction)
            for basis, terms in kept:
                change = contrast @ basis.project(direction[None])[:, 0]
                force = contrast.T @ (terms.bends[:, 0] * change)
                image[:rowwise] += basis.gather(force[:, None]).ravel()
            image[:rowwise] += direction[size:] @ cross
            image[size:] = cross @ direction[:rowwise] + (by_xi - xi_metric) @ direction[size:]
            return image

        def precondition(vector: Array) -> Array:
            mu, precision = components.mu[0], components.precision[0]
            theta = layout.solve_information(class_counts[0], mu, precision, vector)
            return np.concatenate([theta, np.linalg.solve(xi_metric, vector[size:])])

        return ImplicitCurvature(excess, precondition, self.size)


_XI_INFLATION = np.array([[1 + 1e-6, 1], [1, 1 + 1e-6]])
_XI_RIDGE = 1e-9 * np.eye(2)


def _xi_metric(by_xi: Array) -> Array:
    """The logistic information, kept positive definite when q is 0 or 1 in every row."""
    return by_xi.reshape(-1, 2, 2) * _XI_INFLATION + _XI_RIDGE
