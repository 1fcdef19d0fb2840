"""Gaussian classes on the fast path, where a_k = w_k·T(y) is linear in θ.

The constraint Σπ_k = 1 is replaced by the term −m(Σ_k ∫exp a_k − 1), with m = αn plus the prior's
rows; it then holds at every maximum. That term, the labelled rows' Σ c_k a_k and a quadratic part
that all classes share come from moments. So the Jacobian is never formed, and an ignorable fit
visits only its unlabelled rows.
"""

from functools import partial
from typing import Any

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, outer
from gmmsslm._core.family import ChunkScores, Family, Products, Quadratic, State
from gmmsslm._core.posterior import pairs_of
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._families.gaussian.diagonal import diagonal_layout_of
from gmmsslm._families.gaussian.natural import layout_of
from gmmsslm._families.gaussian.terms import FormBasis, TermBasis
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.whitening import standardised

# Past either of these, conjugate gradients beat forming and factoring the Hessian.
_DENSE_COEFFICIENTS, _DENSE_FEATURES = 300, 15
_SINGULAR = 1e-13


class Gaussian(Family):
    sums_labelled_rows = True

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        spec, p = self.spec, sample.rows.shape[1]
        white, self.whitening = standardised(sample, spec)
        self.log_jacobian = self.whitening.log_det
        self.layout = layout = (
            diagonal_layout_of(p, self.g, spec.common, spec.spherical)
            if spec.diagonal
            else layout_of(p, self.g, spec.common)
        )
        self.size = layout.size
        self.rule_size = (self.g - 1) * layout.terms_per_class
        self.dense = layout.size <= _DENSE_COEFFICIENTS and layout.p <= _DENSE_FEATURES
        width = layout.terms_per_class if self.dense else layout.p
        self.entries_per_row = max(16, width * self.g // 2)
        return white

    def adopt(self, sample: Sample) -> None:
        layout, spec = self.layout, self.spec
        self.sample = sample
        self.sums = sums = ClassSums(sample.rows, sample, spec)
        self.n = sums.total[:, 0, 0]
        self.labels_per_class = sums.labelled[:, :, 0, 0] - spec.prior
        self.mass = spec.density_weight * self.n + self.g * spec.prior  # m
        # Σ c_k a_k is θ times these sums: (S, s).
        self.labelled_sums = layout.pool(layout.distinct(sums.labelled))
        if spec.common:
            # The shared quadratic part of every log f(y) is linear in θ too.
            weighted = sums.unlabelled + (spec.density_weight - 1) * sums.total
            own = layout.terms_per_class
            self.labelled_sums[:, self.g * own :] += layout.distinct(weighted)[:, own:]

    def start(self, shares: Array | None, samples: Array) -> Array:
        return self.layout.points(self.sums.guess(shares, samples))

    def closed_form(self) -> tuple[Rule, Array, Array]:
        sums, p = self.sums.labelled, self.layout.p
        absent = sums[..., :1, :1] == 0
        mixture = self.sums.fit(sums + absent * self.sums.average_row, slice(None))
        mixture = self.layout.constrain(mixture)
        spectrum = np.linalg.eigvalsh(mixture.sigma)
        failed = absent.any((1, 2, 3)) | (spectrum.min((1, 2)) < _SINGULAR)
        mixture.sigma[failed], spectrum[failed] = np.eye(p), 1
        per_row = np.log(mixture.pi) - (np.log(spectrum).sum(-1) + p * (LOG_2PI + 1)) / 2
        return self.whitening.undo(mixture), (sums[..., 0, 0] * per_row).sum(-1), failed

    def neutral(self) -> Array:
        g, p = self.g, self.layout.p
        standard = Mixture(np.full(g, 1 / g), np.zeros((g, p)), np.eye(p)[None])
        return self.layout.points(standard.select(None))[0]

    def pack(self, rule: Mixture) -> Array:
        return self.layout.points(self.whitening.apply(rule))

    def unpack(self, theta: Array, samples: Array) -> State:
        """Each point is scaled so that its masses ∫exp a_k sum to one."""
        classes = self.layout.components(theta)
        log_total = np.logaddexp.reduce(classes.log_mass, axis=1, keepdims=True)
        np.subtract(classes.log_mass, log_total, out=classes.log_mass)
        theta = theta.copy()
        theta[:, self.layout.intercepts] -= log_total
        return State(theta, samples, classes.least_variance, classes)

    def rule(self, state: State) -> Mixture:
        return self.whitening.undo(state.classes.mixture())

    def rule_slopes(self, state: State) -> Mixture | None:
        if self.spec.diagonal:
            return None
        layout, factor = self.layout, self.whitening.factor[0, 0]
        pi, mu, sigma = state.classes.mixture().select(0)
        steps = np.eye(self.size)
        forms = layout.forms(steps)
        d_precision = -2 * forms[..., 1:, 1:]
        d_mu = sigma @ (2 * forms[..., 1:, :1] - d_precision @ mu[..., None])
        d_sigma = -sigma @ d_precision[:, : len(sigma)] @ sigma
        expected = layout.expected_terms(state.classes)[1][0]
        d_log_mass = (steps[:, layout.position] * expected).sum(-1)
        d_pi = pi * (d_log_mass - (d_log_mass @ pi)[:, None])
        return Mixture(d_pi, d_mu[..., 0] @ factor.T, factor @ d_sigma @ factor.T)

    def spikes(self, theta: Array, samples: Array) -> Array | None:
        return self.sums.spikes(samples, lambda: self.layout.components(theta).mixture())

    def expand(self, rows: Array) -> TermBasis | FormBasis:
        is_few = self.dense or self.layout.p <= _DENSE_FEATURES
        is_narrow = is_few or self.spec.common or self.spec.diagonal
        return (TermBasis if is_narrow else FormBasis)(self.layout, rows)

    def scores(self, state: State, rows: Any) -> ChunkScores:
        return ChunkScores(rows.scores(state.theta))

    def row_sums(
        self, state: State, rows: Any, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Any]:
        first = rows.gradient(weights.reshape(-1, *weights.shape[2:]))  # (B, m·g, terms)
        return first, rows.squares(by_pair) if self.dense else [(rows, by_pair)]

    def quadratic(self, state: State, first: Array, second: Any) -> Quadratic:
        layout, count = self.layout, len(state.theta)
        own = layout.terms_per_class
        class_counts = (
            np.exp(state.classes.log_mass) * self.mass.take(state.samples)[:, None]
        )  # (B, g)
        at_mean, expected = layout.expected_terms(state.classes)
        labelled_sums = self.labelled_sums.take(state.samples, axis=0)
        value = (labelled_sums[:, None] @ state.theta[..., None]).ravel()
        gradient = first.reshape(count, -1, self.g * own)
        if self.spec.common:
            shared = np.zeros((*gradient.shape[:2], self.size - self.g * own))
            gradient = np.concatenate([gradient, shared], axis=2)
        # Observed less expected sums of T.
        gradient[:, 0] += labelled_sums - layout.pool(expected * class_counts[..., None])
        if self.sums.shrinks:
            penalty, slope, centred = self._shrinkage(state)
            value += penalty
            gradient[:, 0] += slope
        if not self.dense:
            return Quadratic(value, gradient, self._products(state, class_counts[0], second), None)

        complete = layout.information(at_mean, expected, class_counts)
        if self.sums.shrinks:
            pseudo_rows = self.sums.pseudo_rows[state.samples, :, None, None]
            complete += layout.pool_matrices(pseudo_rows * layout.square_covariance(centred))
        information = complete.copy()
        # Each pair adds Σ by_pair (J_k − J_l)(J_k − J_l)', and J_k is T in class k's own place.
        for pair, (one, other) in enumerate(layout.class_pairs):
            block = second[:, pair]
            information[:, one, one] += block
            information[:, other, other] += block
            information[:, one, other] = information[:, other, one] = -block
        return Quadratic(value, gradient, information, complete)

    def _shrinkage(self, state: State) -> tuple[Array, Array, Array]:
        """The penalty Σ_k (m_k/2)(log det P − tr PD) (B,), its gradient, and Σ by term of T."""
        classes, layout = state.classes, self.layout
        pseudo_rows, target = self.sums.pseudo_rows[state.samples], self.sums.target[state.samples]
        fit = np.linalg.slogdet(classes.precision)[1] - (classes.precision * target).sum((2, 3))
        both = np.zeros((2, len(fit), self.g, layout.p + 1, layout.p + 1))
        both[..., 1:, 1:] = target, classes.sigma
        wanted, centred = layout.distinct(both)
        slope = layout.pool(pseudo_rows[..., None] * (wanted - centred))
        return (pseudo_rows * fit).sum(1) / 2, slope, centred

    def _products(self, state: State, counts: Array, parts: list[tuple[Any, Array]]) -> Products:
        layout, contrast = self.layout, pairs_of(self.g).contrast

        def excess(direction: Array) -> Array:
            image = np.zeros_like(direction)
            for rows, by_pair in parts:
                change = contrast @ rows.scores(direction[None])[:, 0]  # of a_k − a_l (pairs, n)
                force = contrast.T @ (by_pair[:, 0] * change)  # (g, n)
                image[: self.g * layout.terms_per_class] += rows.gradient(force[:, None]).ravel()
            return image

        mu, precision = state.classes.mu[0], state.classes.precision[0]
        pseudo_rows = self.sums.pseudo_rows[state.samples[0]] if self.sums.shrinks else 0
        return Products(
            excess, partial(layout.solve_information, counts, pseudo_rows, mu, precision)
        )

    def row_gradients(self, state: State, rows: Any, scored: ChunkScores, by_score: Array) -> Array:
        terms = TermBasis(self.layout, rows.rows, shared_too=True).terms[0]
        return self.layout.pool(outer(by_score[:, 0].T, terms.T))
