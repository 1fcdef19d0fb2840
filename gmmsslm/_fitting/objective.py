"""The function that every likelihood fit maximises, with its first and second derivatives.

A family gives each row's class scores a_k = log π_k f_k(y), and the log prior. A label model gives
ℓ, the row's term for the missing-label mechanism. The objective is

    F = log prior + Σ_rows [Σ_k c_k a_k + d log f + ℓ],      f = Σ_k exp a_k.

Here c_k is how often the row is labelled k, and d = α·(the row's total count) − Σ_k c_k. The
density weight α is taken as 0 for a family without a density. With α = 1, d is how often the row
is unlabelled. If there is also no prior, F is the log-likelihood of Lyu (2023). The density weight
and the prior are this package's additions.

A *point* is the family's θ (s entries) followed by the label model's ξ (r entries, on their free
scales). B points are evaluated together, each on one of S samples of n rows with g classes.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gmmsslm._core.arrays import Array, chunks, transposed
from gmmsslm._core.family import Family, Products, Quadratic, State
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData, Sample
from gmmsslm._fitting.curvature import (
    Curvature,
    DenseCurvature,
    ImplicitCurvature,
    joint_implicit_curvature,
)
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._labels.raters import evidence_terms

# Points are evaluated together until their rows add up to this number.
_ROWS_PER_BATCH = 2**14
# In that sum, a point with a large Hessian counts as one row for this many of its entries.
_HESSIAN_ENTRIES_PER_ROW = 8
# The rows are summed in chunks of at least this many.
_LEAST_CHUNK_ROWS = 1024
# Shared rows are expanded only once if their temporaries have at most 2g times this many entries.
_CACHED_ENTRIES = 2**20

# The damping matrix for ξ is its information with the diagonal raised by this fraction and by this
# ridge. It then stays positive definite when the probability of a missing label is always 0 or 1.
_XI_INFLATION = 1e-6
_XI_RIDGE = 1e-9
# Where ℓ need not be concave in ξ, this is added to the absolute eigenvalues of the information,
# so that a damped step stays short.
_XI_FLOOR = 0.5

# Some rows, in whatever form `Family.expand` gives them, and their labels.
Chunk: TypeAlias = tuple[Any, LabelData]


class Evaluation(NamedTuple):
    """The objective and its derivatives at one point."""

    point: Array  # (size,)
    value: float
    label_value: float  # Σℓ, or −inf without a label model
    min_variance: float  # of any class in any direction, relative to the variance of all rows
    gradient: Array  # (size,)
    curvature: Curvature


class Objective:
    """The objective F for every sample in a family's batch.

    ``labels`` is the label model, or None to ignore why labels are missing. Rows that add nothing
    to the sums are left out, unless ``all_rows`` is true. In the methods, ``samples`` (B,) gives
    the index of each point's sample.
    """

    def __init__(self, family: Family, labels: LabelModel | None, all_rows: bool = False) -> None:
        """Choose the rows to sum over, and divide them into chunks."""
        self.family = family
        self.labels = labels
        self.n = family.n  # each sample's total count (S,)
        self.size = family.size  # the number of entries in a point
        if labels is not None:
            self.size += labels.size

        alpha = family.spec.density_weight if family.has_density else 0.0
        self._density_discount = 1 - alpha

        sample = family.sample if all_rows else self._contributing_rows()
        self._rows = sample.rows  # (S or 1, p, n)
        self._label_data = LabelData.of(sample)
        n = self._rows.shape[2]
        self._slices = list(chunks(n, family.entries_per_row, least=_LEAST_CHUNK_ROWS))

        # The number of points that are best evaluated together.
        self.capacity = 1
        if family.dense:
            rows_per_point = max(n, self.size**2 // _HESSIAN_ENTRIES_PER_ROW)
            self.capacity = max(1, _ROWS_PER_BATCH // rows_per_point)

        # Every evaluation needs the expanded rows, so they are kept if that takes little memory.
        self._cached_chunks: list[Chunk] | None = None
        rows_are_shared = len(self._rows) == 1
        is_small = n * family.entries_per_row <= _CACHED_ENTRIES * family.g * 2
        if rows_are_shared and is_small:
            self._cached_chunks = list(self._expand_chunks(slice(None)))

    @property
    def is_likelihood(self) -> bool:
        """Whether F is the log-likelihood itself, with no penalty and a density weight of 1."""
        if self.family.is_penalised or self._density_discount:
            return False
        return self.labels is None or not self.labels.is_penalised

    def separation_bounds(self) -> Array:
        """Return each sample's value of Σℓ above which ξ is taken to diverge: (S,)."""
        if self.labels is None:
            return np.full(len(self.n), np.inf)
        label_data = self._label_data.for_mechanism()
        n = label_data.counts.sum(axis=1)
        n_missing = label_data.missing.sum(axis=1)
        n_rows = self._rows.shape[2]
        return self.labels.separation_bound(n, n_missing, n_rows, self.family.rule_size)

    def with_xi(self, thetas: Array, samples: Array, xi_start: Array | None) -> Array:
        """Complete starting values of θ (B, s) with those of ξ, to make points (B, size).

        ``xi_start`` is (r,) or (S, r), on the user's scale. If it is None, the label model chooses
        ξ. It also does so where ``xi_start`` fits worse than a constant probability of a missing
        label: with a far outlier, such a ξ makes F so steep that the fit converges very slowly.
        """
        labels = self.labels
        if labels is None:
            return thetas

        xi = np.empty((len(thetas), labels.size))
        if xi_start is not None:
            xi_by_sample = np.broadcast_to(labels.free(xi_start), (len(self.n), labels.size))
            xi[:] = xi_by_sample[samples]

        for first in range(0, len(thetas), self.capacity):
            batch = slice(first, first + self.capacity)
            log_tau = self._log_posteriors(thetas[batch], samples[batch])
            label_data = self._label_data.for_mechanism()
            if len(self.n) > 1:
                label_data = label_data.take(samples[batch], slice(None))

            if xi_start is None:
                needs_start = np.ones(log_tau.shape[1], dtype=bool)
            else:
                n_missing = label_data.missing.sum(axis=1)
                null_loglik = bernoulli_loglik(n_missing, label_data.counts.sum(axis=1))
                start_loglik = labels.loglik(log_tau, label_data, xi[batch]).sum(axis=1)
                needs_start = start_loglik < null_loglik
            if needs_start.any():
                default_xi = labels.start(log_tau, label_data)
                np.copyto(xi[batch], default_xi, where=needs_start[:, None])
        return np.concatenate([thetas, xi], axis=1)

    def evaluate(self, state: State, xi: Array) -> list[Evaluation]:
        """Evaluate F and its derivatives at B proper points, with θ in ``state`` and ξ (B, r)."""
        labels = self.labels
        row_value, first_sums, second_sums, *label_sums = self._sum_over_rows(state, xi)
        quadratic = self.family.quadratic(state, first_sums, second_sums)
        value = quadratic.value + row_value  # (B,)
        points = state.theta
        gradient = quadratic.gradient[:, 0]  # (B, s)

        if labels is None:
            label_values = [-np.inf] * len(value)
            curvatures = self._theta_curvatures(quadratic)
        else:
            label_value, by_xi, by_xi_xi = label_sums
            label_values = label_value.tolist()
            value += label_value
            xi_gradient = by_xi.T  # (B, r)
            xi_information = -by_xi_xi  # (B, r, r)
            if labels.is_penalised:
                penalty, penalty_slope, penalty_curvature = labels.log_prior(xi)
                value += penalty
                xi_gradient += penalty_slope
                xi_information -= penalty_curvature[..., None] * np.eye(labels.size)
            points = np.concatenate([points, xi], axis=1)
            gradient = np.concatenate([gradient, xi_gradient], axis=1)
            curvatures = self._joint_curvatures(quadratic, xi_information)

        # The optimiser's arithmetic is quicker on Python's floats than on NumPy's.
        values = value.tolist()
        least_variances = state.min_variance.tolist()
        fields = (points, values, label_values, least_variances, gradient, curvatures)
        return list(map(Evaluation, *fields))

    def row_gradients(self, state: State, xi: Array) -> Iterator[tuple[slice, Array]]:
        """Yield each chunk's slice, and its rows' terms of ∂F/∂(θ, ξ) at one point: (rows, size).

        A row's term may be off by its count times a vector that is the same for all rows.
        Centring the terms removes that vector.
        """
        family = self.family
        for chunk in chunks(self._rows.shape[2], self.size):
            rows = family.expand(self._rows[..., chunk])
            scored = family.scores(state, rows)
            label_data = self._label_data.take(slice(None), chunk)
            _, weights, _, label_terms = self._row_terms(
                scored.scores, label_data, xi, with_labelled=True
            )
            gradients = family.row_gradients(state, rows, scored, weights[0])  # (rows, s)
            if label_terms is not None:
                xi_gradients = label_terms.by_xi[:, 0].T  # (rows, r)
                gradients = np.hstack([gradients, xi_gradients])
            yield chunk, gradients

    def _contributing_rows(self) -> Sample:
        """Return the family's sample without the rows that add nothing to the sums over rows."""
        family = self.family
        sample = family.sample
        if self.labels is not None:
            return sample
        if family.sums_labelled_rows and not self._density_discount:
            # A labelled row has only the term Σ c_k a_k, which the family adds by itself.
            is_unlabelled = sample.unlabelled.any(axis=0)
            return sample.take(np.flatnonzero(is_unlabelled))
        if not family.has_density and sample.evidence is None:
            # Without a density, a mechanism or votes, an unlabelled row has no term.
            is_labelled = sample.labelled.any(axis=(0, 1))
            return sample.take(np.flatnonzero(is_labelled))
        return sample

    def _chunks(self, samples: Array) -> Iterable[Chunk]:
        """Return the chunks of these samples, from the cache if there is one."""
        is_single_sample = len(self.n) == 1
        if self._cached_chunks is None:
            return self._expand_chunks(slice(None) if is_single_sample else samples)
        if is_single_sample:
            return self._cached_chunks
        return (
            (rows, label_data.take(samples, slice(None)))
            for rows, label_data in self._cached_chunks
        )

    def _expand_chunks(self, samples: Array | slice) -> Iterator[Chunk]:
        """Expand the rows of these samples, one chunk at a time."""
        row_sets = samples if len(self._rows) > 1 else slice(None)
        for chunk in self._slices:
            rows = self.family.expand(self._rows[row_sets, :, chunk])
            yield rows, self._label_data.take(samples, chunk)

    def _log_posteriors(self, thetas: Array, samples: Array) -> Array:
        """Return log τ (g, B, n) under B values of θ."""
        family = self.family
        state = family.unpack(thetas, samples)
        scores = [family.scores(state, rows).scores for rows, _ in self._chunks(samples)]
        _, _, log_tau = posterior(np.concatenate(scores, axis=2))
        return log_tau

    def _sum_over_rows(self, state: State, xi: Array) -> list[Any]:
        """Add up the terms of all chunks.

        The list holds the rows' value without ℓ (B,) and the two sums of `Family.row_sums`, whose
        form is the family's choice. With a label model it goes on with Σℓ (B,), its gradient by ξ
        (r, B) and its Hessian by ξ (B, r, r).
        """
        family = self.family
        with_labelled = not family.sums_labelled_rows
        totals: list[Any] = []
        for rows, label_data in self._chunks(state.samples):
            scored = family.scores(state, rows)
            value, weights, by_pair, label_terms = self._row_terms(
                scored.scores, label_data, xi, with_labelled
            )
            first_sums, second_sums = family.row_sums(state, rows, scored, weights, by_pair)
            sums = [value, first_sums, second_sums]
            if label_terms is not None:
                sums.append(label_terms.value.sum(axis=-1))
                sums.append(label_terms.by_xi.sum(axis=-1))
                sums.append(label_terms.by_xi_xi)

            if totals:
                for position, chunk_sum in enumerate(sums):
                    totals[position] += chunk_sum
            else:
                totals = sums
        return totals

    def _row_terms(
        self, scores: Array, label_data: LabelData, xi: Array, with_labelled: bool
    ) -> tuple[Array, Array, Array, RowTerms | None]:
        """Differentiate the rows' terms of F by their scores a_k (g, B, n).

        The term Σ c_k a_k is included only if ``with_labelled`` is true. The four results are:

        - the sum of the rows' terms other than ℓ (B,);
        - ∂F/∂a_k, followed by ∂²F/∂ξ∂a_k for each entry of ξ (1 + r, g, B, n);
        - ∂²F/∂a_k∂a_l for each pair of classes k < l (pairs, B, n);
        - ℓ with its derivatives, or None without a label model.
        """
        density_count = label_data.unlabelled  # d
        if self._density_discount:
            density_count = density_count - self._density_discount * label_data.counts

        # The term d log f. Arrays are updated in place where possible, which saves time.
        value, tau, log_tau = posterior(scores)
        value *= density_count  # (B, n)
        by_score = tau * density_count  # since ∂ log f / ∂a_k = τ_k
        minus_by_pair = pair_products(by_score, tau)  # since ∂τ_k/∂a_l = −τ_k τ_l

        if with_labelled:
            value += (label_data.labelled * scores).sum(axis=0)
            by_score += label_data.labelled

        if label_data.evidence is not None:
            # Votes add log Σ_k τ_k P(votes | k) for each unlabelled row.
            vote_value, vote_by_score, vote_by_pair = evidence_terms(tau, log_tau, label_data)
            value = value + vote_value
            by_score = by_score + vote_by_score
            minus_by_pair = minus_by_pair - vote_by_pair

        if self.labels is None:
            return value.sum(axis=-1), by_score[None], -minus_by_pair, None

        label_terms = self.labels.terms(log_tau, label_data.for_mechanism(), xi)
        by_score += label_terms.by_score
        weights = np.concatenate([by_score[None], label_terms.by_xi_score])
        by_pair = label_terms.by_pair - minus_by_pair
        return value.sum(axis=-1), weights, by_pair, label_terms

    def _theta_curvatures(self, quadratic: Quadratic) -> Iterable[Curvature]:
        """Return each point's curvature for a model without ξ."""
        information = quadratic.information
        if isinstance(information, Products):
            return [ImplicitCurvature(*information, self.family.size)]
        assert quadratic.damping is not None
        return map(DenseCurvature, information, quadratic.damping)

    def _joint_curvatures(self, quadratic: Quadratic, xi_information: Array) -> Iterable[Curvature]:
        """Return each point's curvature in θ and ξ, given −∂²F/∂ξ² (B, r, r)."""
        theta_information = quadratic.information
        cross_information = -quadratic.gradient[:, 1:]  # −∂²F/∂ξ∂θ (B, r, s)
        xi_damping = self._xi_damping(xi_information)
        if isinstance(theta_information, Products):
            # Such a family is evaluated at one point at a time.
            curvature = joint_implicit_curvature(
                theta_information, cross_information[0], xi_information[0], xi_damping[0]
            )
            return [curvature]

        s = self.family.size
        n_points = len(cross_information)
        information, damping = np.zeros((2, n_points, self.size, self.size))
        information[:, :s, :s] = theta_information
        information[:, s:, :s] = cross_information
        information[:, :s, s:] = transposed(cross_information)
        information[:, s:, s:] = xi_information
        damping[:, :s, :s] = quadratic.damping
        damping[:, s:, s:] = xi_damping
        return map(DenseCurvature, information, damping)

    def _xi_damping(self, information: Array) -> Array:
        """Return a positive definite matrix of the scale of the information for ξ: (B, r, r)."""
        if self.labels is not None and self.labels.is_penalised:
            # In these models ℓ need not be concave, so the information can be indefinite.
            eigenvalues, eigenvectors = np.linalg.eigh(np.nan_to_num(information))
            eigenvalues = np.abs(eigenvalues) + _XI_FLOOR
            information = (eigenvectors * eigenvalues[:, None]) @ transposed(eigenvectors)
        inflation, ridge = self._xi_inflation_and_ridge
        return information * inflation + ridge

    @cached_property
    def _xi_inflation_and_ridge(self) -> tuple[Array, Array]:
        """The factor and the addend (r, r) of `_xi_damping`, kept because every step uses them."""
        identity = np.eye(self.size - self.family.size)
        inflation = 1 + _XI_INFLATION * identity
        ridge = _XI_RIDGE * identity
        return inflation, ridge
