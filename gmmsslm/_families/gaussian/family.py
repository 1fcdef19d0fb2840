"""Gaussian classes, fitted in their natural parameters θ.

This family is used when the rows are numeric and complete, and the covariance form is one of
``LINEAR_FORMS``. The scores are then linear in θ, a_k = w_k·T(y), as ``natural.py`` explains. With
c_k a row's count labelled k, α the density weight and d = α·(the row's count) − Σ_k c_k, the
objective is

    F = log prior + Σ_rows [Σ_k c_k a_k + d log Σ_k exp a_k + ℓ] − m (Σ_k ∫exp a_k − 1),

where ℓ comes from the label model. The last term replaces the constraint Σ_k π_k = 1. If m is αn
plus the number of the prior's pseudo-rows, the constraint holds at every maximum.

The last term is known in closed form. The sum of Σ_k c_k a_k needs only the sufficient statistics,
and so does a quadratic part that all classes share. So no Jacobian is formed for each row, and a
fit that ignores the missingness mechanism, with α = 1, visits only the unlabelled rows.

In the shapes, S is the number of samples, B the number of values of θ that are evaluated together,
g the number of classes, p the number of features and s the length of θ.
"""

from functools import partial
from typing import TypeAlias

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, outer
from gmmsslm._core.family import ChunkScores, Family, Products, Quadratic, State
from gmmsslm._core.posterior import pairs_of
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._families.gaussian.diagonal import diagonal_layout_of
from gmmsslm._families.gaussian.natural import Layout, layout_of
from gmmsslm._families.gaussian.terms import FormBasis, TermBasis
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.whitening import standardised

Basis: TypeAlias = TermBasis | FormBasis
# Chunks of rows, each with its ∂²F/∂a_k∂a_l. They take the place of a Hessian that is not formed.
WeightedChunks: TypeAlias = list[tuple[Basis, Array]]

# With more coefficients or more features than this, conjugate gradients are faster than forming
# and factoring the Hessian.
_DENSE_COEFFICIENTS = 300
_DENSE_FEATURES = 15
# A covariance of the standardised features is singular if it has an eigenvalue below this.
_SINGULAR_BELOW = 1e-13
# When the size of a chunk is chosen, a row is taken to need at least this many temporary numbers.
_MIN_ENTRIES_PER_ROW = 16


class Gaussian(Family):
    """The `Family` of Gaussian classes whose scores are linear in θ."""

    sums_labelled_rows = True

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        """Standardise the rows, lay out θ, and decide whether the Hessian is to be formed."""
        spec = self.spec
        p = sample.rows.shape[1]
        standard_sample, self.whitening = standardised(sample, spec)
        self.log_jacobian = self.whitening.log_det

        if spec.diagonal:
            self.layout: Layout = diagonal_layout_of(p, self.g, spec.common, spec.spherical)
        else:
            self.layout = layout_of(p, self.g, spec.common)
        self.size = self.layout.size
        self.rule_size = (self.g - 1) * self.layout.terms_per_class
        self.dense = self.size <= _DENSE_COEFFICIENTS and p <= _DENSE_FEATURES
        width = self.layout.terms_per_class if self.dense else p
        self.entries_per_row = max(_MIN_ENTRIES_PER_ROW, width * self.g // 2)
        return standard_sample

    def adopt(self, sample: Sample) -> None:
        """Compute the sufficient statistics for the part of the objective that is linear in θ."""
        layout = self.layout
        spec = self.spec
        sums = ClassSums(sample.rows, sample, spec)
        self.sample = sample
        self.sums = sums
        self.n = sums.total[:, 0, 0]
        self.labels_per_class = sums.labelled[:, :, 0, 0] - spec.prior
        self.total_mass = spec.density_weight * self.n + self.g * spec.prior  # m (S,)

        # Σ c_k a_k, over the labelled rows and the prior's, is θ times these sums (S, s).
        self.linear_sums = layout.pool(layout.to_terms(sums.labelled))
        if spec.common:
            # The quadratic part that all classes share comes out of log Σ_k exp a_k as a separate
            # term. It is linear in θ too, and each row gives it the weight d.
            density_sums = sums.unlabelled + (spec.density_weight - 1) * sums.total
            per_class = layout.terms_per_class
            shared_sums = layout.to_terms(density_sums)[:, per_class:]
            self.linear_sums[:, self.g * per_class :] += shared_sums

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return θ of the closed-form fit to each provisional classification of the rows."""
        return self.layout.points(self.sums.starting_mixtures(memberships, samples))

    def closed_form(self) -> tuple[Rule, Array, Array]:
        """Fit samples in which every row is labelled.

        The result is the mixtures, the values of the objective (S,), and which fits failed (S,)
        because a class is empty or a covariance is singular. In standardised units, the value is

            Σ_k n_k [log π_k − ½ (log det Σ_k + p log 2π + p)].
        """
        p = self.layout.p
        sums = self.sums.labelled
        # An empty class is given one average row, so that the rest of the batch can be computed.
        is_empty = sums[..., :1, :1] == 0  # (S, g, 1, 1)
        mixture = self.sums.fit(sums + is_empty * self.sums.average_row, slice(None))
        mixture = self.layout.constrain(mixture)

        eigenvalues = np.linalg.eigvalsh(mixture.sigma)  # (S, g or 1, p)
        is_singular = eigenvalues.min(axis=(1, 2)) < _SINGULAR_BELOW
        failed = is_empty.any(axis=(1, 2, 3)) | is_singular
        mixture.sigma[failed] = np.eye(p)
        eigenvalues[failed] = 1

        log_det = np.log(eigenvalues).sum(axis=-1)
        mean_score = np.log(mixture.pi) - (log_det + p * (LOG_2PI + 1)) / 2  # (S, g)
        class_sizes = sums[..., 0, 0]
        value = (class_sizes * mean_score).sum(axis=-1)
        return self.whitening.undo(mixture), value, failed

    def neutral(self) -> Array:
        """Return θ of g standard normal classes with equal proportions."""
        g = self.g
        p = self.layout.p
        standard = Mixture(pi=np.full(g, 1 / g), mu=np.zeros((g, p)), sigma=np.eye(p)[None])
        return self.layout.points(standard.select(None))[0]

    def pack(self, rule: Mixture) -> Array:
        """Return θ (B, s) of a batch of mixtures in the user's units."""
        return self.layout.points(self.whitening.apply(rule))

    def unpack(self, theta: Array, samples: Array) -> State:
        """Decode θ (B, s), and shift its intercepts so that the masses ∫exp a_k sum to one."""
        classes = self.layout.components(theta)
        log_total = np.logaddexp.reduce(classes.log_mass, axis=1, keepdims=True)
        np.subtract(classes.log_mass, log_total, out=classes.log_mass)
        theta = theta.copy()
        theta[:, self.layout.intercepts] -= log_total
        return State(theta, samples, classes.min_variance, classes)

    def rule(self, state: State) -> Mixture:
        """Return the mixtures in the user's units."""
        return self.whitening.undo(state.classes.mixture())

    def rule_slopes(self, state: State) -> Mixture | None:
        """Return the derivatives of π, μ and Σ by each entry of one θ, as a batch of s.

        For changes db and dP in the natural parameters, and dw in all of a class's coefficients,

            dμ = Σ (db − dP μ),      dΣ = −Σ dP Σ,      d log mass = dw·E[T].

        The derivatives are not implemented for the diagonal forms, which return None.
        """
        if self.spec.diagonal:
            return None
        layout = self.layout
        pi, mu, sigma = state.classes.mixture().select(0)
        unit_steps = np.eye(self.size)
        d_forms = layout.forms(unit_steps)  # (s, g, p + 1, p + 1)
        d_linear = 2 * d_forms[..., 1:, :1]
        d_precision = -2 * d_forms[..., 1:, 1:]
        d_mu = sigma @ (d_linear - d_precision @ mu[..., None])  # (s, g, p, 1)
        d_sigma = -sigma @ d_precision[:, : len(sigma)] @ sigma  # (s, g or 1, p, p)

        _, expected = layout.expected_terms(state.classes)
        d_log_mass = (unit_steps[:, layout.position] * expected[0]).sum(axis=-1)  # (s, g)
        d_pi = pi * (d_log_mass - (d_log_mass @ pi)[:, None])

        factor = self.whitening.factor[0, 0]  # converts to the user's units
        return Mixture(pi=d_pi, mu=d_mu[..., 0] @ factor.T, sigma=factor @ d_sigma @ factor.T)

    def spurious_maxima(self, theta: Array, samples: Array) -> Array | None:
        """Say which maxima are spurious, by the rule of `ClassSums.spikes`."""
        return self.sums.spurious_maxima(samples, lambda: self.layout.components(theta).mixture())

    def expand(self, rows: Array) -> Basis:
        """Compute the terms T(y) of a chunk of rows, unless there would be too many of them."""
        has_few_features = self.dense or self.layout.p <= _DENSE_FEATURES
        if has_few_features or self.spec.common or self.spec.diagonal:
            return TermBasis(self.layout, rows)
        return FormBasis(self.layout, rows)

    def scores(self, state: State, rows: Basis) -> ChunkScores:
        """Return the scores (g, B, n), without any quadratic part that all classes share."""
        return ChunkScores(rows.scores(state.theta))

    def row_sums(
        self, state: State, rows: Basis, scored: ChunkScores, weights: Array, by_pair: Array
    ) -> tuple[Array, Array | WeightedChunks]:
        """Return a chunk's weighted sums of T, for the gradient, and of TT', for the Hessian.

        The sums of TT' (B, pairs, terms, terms) have the weights ∂²F/∂a_k∂a_l. If the Hessian is
        not formed, the chunk and its weights are returned in a list instead. Adding these lists
        collects all the chunks.
        """
        stacked_weights = weights.reshape(-1, *weights.shape[2:])  # ((1 + len(ξ))·g, B, n)
        term_sums = rows.gradient(stacked_weights)
        if not self.dense:
            return term_sums, [(rows, by_pair)]
        assert isinstance(rows, TermBasis)
        return term_sums, rows.squares(by_pair)

    def quadratic(
        self, state: State, term_sums: Array, pair_sums: Array | WeightedChunks
    ) -> Quadratic:
        """Add the terms that are known in closed form to the totals of `row_sums`.

        Let n_k = m ∫exp a_k be the expected size of class k. The term that replaces the constraint
        is zero, because `unpack` has normalised the masses. By w_k, its gradient is −n_k E_k[T]
        and its Hessian is −n_k E_k[TT']. The latter is minus the complete-data information, which
        also serves as the damping matrix.
        """
        layout = self.layout
        total_mass = self.total_mass.take(state.samples)
        class_sizes = np.exp(state.classes.log_mass) * total_mass[:, None]  # (B, g)
        extra_moments, expected = layout.expected_terms(state.classes)
        linear_sums = self.linear_sums.take(state.samples, axis=0)  # (B, s)

        value = (linear_sums[:, None] @ state.theta[..., None]).ravel()
        gradient = self._gradient_of_rows(term_sums)
        gradient[:, 0] += linear_sums - layout.pool(expected * class_sizes[..., None])
        if self.sums.shrinks:
            log_prior, prior_gradient, sigma_terms = self._shrinkage(state)
            value += log_prior
            gradient[:, 0] += prior_gradient

        if isinstance(pair_sums, list):
            products = self._information_products(state, class_sizes[0], pair_sums)
            return Quadratic(value, gradient, products, damping=None)

        complete_information = layout.information(extra_moments, expected, class_sizes)
        if self.sums.shrinks:
            pseudo_rows = self.sums.pseudo_rows[state.samples, :, None, None]
            prior_information = pseudo_rows * layout.paired_moments(sigma_terms)
            complete_information += layout.pool_matrices(prior_information)
        information = self._observed_information(complete_information, pair_sums)
        return Quadratic(value, gradient, information, damping=complete_information)

    def _gradient_of_rows(self, term_sums: Array) -> Array:
        """Arrange the weighted sums of T as derivatives (B, 1 + len(ξ), s) by θ."""
        specific_size = self.g * self.layout.terms_per_class
        gradient = term_sums.reshape(len(term_sums), -1, specific_size)
        if not self.spec.common:
            return gradient
        # The shared quadratic coefficients enter only through ``linear_sums`` and the masses.
        shared = np.zeros((*gradient.shape[:2], self.size - specific_size))
        return np.concatenate([gradient, shared], axis=2)

    def _observed_information(self, complete_information: Array, pair_sums: Array) -> Array:
        """Return −∂²F/∂θ² (B, s, s), by adding the rows' part to the complete-data information.

        Each pair of classes k < l adds Σ_rows (∂²F/∂a_k∂a_l)(J_k − J_l)(J_k − J_l)'. Here
        J_k = ∂a_k/∂θ, which is T(y) in the part of θ that belongs to class k.
        """
        information = complete_information.copy()
        for pair, (first_class, second_class) in enumerate(self.layout.class_pairs):
            block = pair_sums[:, pair]
            information[:, first_class, first_class] += block
            information[:, second_class, second_class] += block
            cross_block = -block
            information[:, first_class, second_class] = cross_block
            information[:, second_class, first_class] = cross_block
        return information

    def _shrinkage(self, state: State) -> tuple[Array, Array, Array]:
        """Return the log prior of shrinkage (B,), its gradient (B, s), and the Σ_k as terms.

        With m_k pseudo-rows and the diagonal target D_k, the log prior is

            Σ_k (m_k / 2) [log det P_k − tr(P_k D_k)].

        Its derivative by the quadratic coefficients of class k is m_k (D_k − Σ_k). The third
        result (B, g, terms) holds the entries of Σ_k at the quadratic terms, and zero elsewhere.
        """
        classes = state.classes
        layout = self.layout
        pseudo_rows = self.sums.pseudo_rows[state.samples]  # (B, g)
        target = self.sums.target[state.samples]  # (B, g or 1, p, p)

        _, log_det = np.linalg.slogdet(classes.precision)
        trace = (classes.precision * target).sum(axis=(2, 3))
        log_prior = (pseudo_rows * (log_det - trace)).sum(axis=1) / 2

        bordered = np.zeros((2, len(log_det), self.g, layout.p + 1, layout.p + 1))
        bordered[0, ..., 1:, 1:] = target
        bordered[1, ..., 1:, 1:] = classes.sigma
        target_terms, sigma_terms = layout.to_terms(bordered)
        gradient = layout.pool(pseudo_rows[..., None] * (target_terms - sigma_terms))
        return log_prior, gradient, sigma_terms

    def _information_products(
        self, state: State, class_sizes: Array, row_chunks: WeightedChunks
    ) -> Products:
        """Describe the information at one θ by its products with vectors, without forming it."""
        layout = self.layout
        contrast = pairs_of(self.g).contrast  # (pairs, g)
        specific_size = self.g * layout.terms_per_class

        def times_rows_part(vector: Array) -> Array:
            """Multiply a vector (s,) by the part that `_observed_information` would add."""
            product = np.zeros_like(vector)
            for rows, by_pair in row_chunks:
                differences = contrast @ rows.scores(vector[None])[:, 0]  # (J_k − J_l)'v (pairs, n)
                weights = contrast.T @ (by_pair[:, 0] * differences)  # (g, n)
                product[:specific_size] += rows.gradient(weights[:, None]).ravel()
            return product

        pseudo_rows = self.sums.pseudo_rows[state.samples[0]] if self.sums.shrinks else 0
        solve_complete_information = partial(
            layout.solve_information,
            counts=class_sizes,
            pseudo_rows=pseudo_rows,
            mu=state.classes.mu[0],
            precision=state.classes.precision[0],
        )
        return Products(times_rows_part, solve_complete_information)

    def row_gradients(
        self, state: State, rows: Basis, scored: ChunkScores, by_score: Array
    ) -> Array:
        """Return each row's Σ_k (∂F/∂a_k)(∂a_k/∂θ) at one θ, as (n, s)."""
        terms = TermBasis(self.layout, rows.rows, include_shared=True).terms[0]  # (terms, n)
        by_class = outer(by_score[:, 0].T, terms.T)  # (n, g, terms)
        return self.layout.pool(by_class)
