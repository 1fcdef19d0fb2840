"""Elliptical classes, with derivatives computed row by row. The base class is Gaussian.

A class has a proportion π, a location μ and a precision matrix P = Σ⁻¹. For a row y, write
r = y − μ for the residual and Q = r'Pr for the squared Mahalanobis distance. The class's score is

    a = log π + ½ log det P + ρ(Q).

The function ρ is called the kernel. A Gaussian class has ρ(Q) = −½(Q + p log 2π), and subclasses
replace it. The derivatives use the weight ω = −2ρ'(Q). It is 1 for a Gaussian class, and it is
small for a distant row if the class has heavy tails.

The d coordinates of a class are log π, μ and the free entries of P, followed by any parameters of
the kernel. E_e is the derivative of P with respect to its free entry e. Shapes are as in
``_core/family.py``: B parameter vectors, g classes, p features and n rows.

Gaussian classes use this module only where the faster ``gaussian/`` does not apply: with missing
values, with factors, or with a covariance form that is not linear in P.
"""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, consecutive, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.covariance import (
    LINEAR_FORMS,
    CovarianceForm,
    LinearForm,
    entries_of,
)
from gmmsslm._families.shared.eigen import EigenForm
from gmmsslm._families.shared.missing_values import MissingPatterns, missing_values_message
from gmmsslm._families.shared.mixture import Mixture, gaussian_kernel
from gmmsslm._families.shared.rowwise import Classes, RowwiseFamily
from gmmsslm._families.shared.ties import Free, Proportions, Tie
from gmmsslm._families.shared.whitening import has_missing_values, standardised

_TINY = 1e-300  # Prevents a division by zero, as when there are no numeric features.


class ClassParameters(NamedTuple):
    """The parameters of every class, for B parameter vectors, in standardised units.

    If a precision matrix is not positive definite, ``sigma`` and ``log_det`` of that parameter
    vector are finite but meaningless.
    """

    log_pi: Array  # (B, g)
    mu: Array  # (B, g, p)
    precision: Array  # (B, g, p, p)
    sigma: Array  # (B, g, p, p)
    log_det: Array  # log det P (B, g)


class MissingCovariances(NamedTuple):
    """The matrices C = (P_mm)⁻¹, where m is the set of features that a row lacks.

    In a Gaussian class, C is the covariance of the row's missing values given its observed ones.
    """

    by_group: list[Array]  # (B, g, rows, |m|, |m|), for the rows with each size of m
    by_entry: Array  # the same by the free entries of P, then a zero (B, g, entries + 1, n)


class RowTerms(NamedTuple):
    """The intermediate results of `Elliptical.scores` that later derivatives use again."""

    residuals: Array  # r (B, g, p, n)
    precision_residuals: Array  # Pr (B, g, p, n)
    residual_products: Array  # ½ ∂Q/∂P, by entry (B, g, entries, n)
    squared_distances: Array  # Q (B, g, n)
    dimension: int | Array  # p, or the number of observed features of each row (n,)
    omega: Array  # ω (B, g, n)
    missing: MissingCovariances | None  # None if no value is missing


class Elliptical(RowwiseFamily):
    """Gaussian classes, and the base of the other elliptical families.

    A subclass overrides `kernel`, and adds the derivatives that involve ρ'' or the kernel's own
    parameters. ``at_mu`` and ``at_precision`` are the positions of μ and P among the coordinates.
    """

    title = "Gaussian classes"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        """Return the ties of the proportions, the locations and the precisions, in that order."""
        is_linear = spec.covariance in LINEAR_FORMS or p == 0
        form = LinearForm if is_linear else EigenForm
        return [Proportions(g), Free(g, p), form(spec, p, g)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        """Build the Gaussian mixture from the values of its blocks."""
        return Mixture(values["pi"], values["mu"], values["sigma"])

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        """Standardise the features by a linear map, and lay out the coordinates."""
        standard_sample, self.whitening = standardised(sample, self.spec)
        self.log_jacobian = self.whitening.log_det
        self.p = sample.rows.shape[1]
        self.has_missing_values = has_missing_values(sample.rows)
        if self.has_missing_values:
            if not self.allows_missing_values:
                raise ValueError(missing_values_message(self.title))
            self.log_jacobian = self._log_jacobian_of_observed(sample)
        self.entries = entries_of(self.p, self.spec.diagonal)
        _, self.at_mu, self.at_precision = consecutive([1, self.p, self.entries.count])
        return standard_sample

    def _log_jacobian_of_observed(self, sample: Sample) -> Array:
        """Return the mean log Jacobian of a row (S,), counting only its observed values.

        With missing values each column is scaled separately. So the result is Σ_j o_j log s_j,
        where s_j is the scale of column j and o_j is the proportion of its values that is observed.
        """
        counts = sample.counts  # (S, n)
        is_observed = ~np.isnan(sample.rows[0].T)  # (n, p)
        proportion_observed = counts @ is_observed / counts.sum(axis=1, keepdims=True)
        scales = self.whitening.factor[:, 0].diagonal(axis1=1, axis2=2)
        return (proportion_observed * np.log(scales)).sum(axis=1)

    def adopt(self, sample: Sample) -> None:
        """Take a standardised sample, and compute the moments of its classes."""
        super().adopt(sample)
        self.sums = ClassSums(sample.rows, sample, self.spec)
        # Some covariance forms allow only one scale for all columns, so these need not be 1.
        # `decode` compares a class's variance with that of the same column.
        self.column_variances = self.sums.average_row[0, 0].diagonal()[1:]

    @property
    def standard_rows(self) -> Array:
        """The standardised rows, with 0 in place of a missing value."""
        return self.sums.rows

    def expand(self, rows: Array) -> Array | MissingPatterns:
        """Locate the missing values of a chunk of rows, if the sample has any."""
        return MissingPatterns(rows) if self.has_missing_values else rows

    def _theta_from_mixture(self, mixture: Mixture) -> Array:
        """Return the part of θ that holds π, μ and P, for B mixtures in standardised units."""
        form = self.ties[2]
        assert isinstance(form, CovarianceForm)
        log_odds = Proportions.pack(mixture.pi)
        locations = mixture.mu.reshape(len(mixture.mu), self.g * self.p)
        return np.hstack([log_odds, locations, form.pack(mixture)])

    def _standardised_mixture(self, state: State) -> Mixture:
        """Return π, μ and Σ in standardised units."""
        classes: ClassParameters = state.classes.parts
        sigma = classes.sigma[:, :1] if self.spec.common else classes.sigma
        return Mixture(np.exp(classes.log_pi), classes.mu, sigma)

    def start(self, memberships: Array | None, samples: Array) -> Array:
        """Return starting values of θ, from the mean and covariance of each class."""
        return self._theta_from_mixture(self.sums.starting_mixtures(memberships, samples))

    def pack(self, rule: Any) -> Array:
        """Return θ for a batch of rules: a `Mixture` here, and a subclass's own type there."""
        return self._theta_from_mixture(self.whitening.apply(rule))

    def rule(self, state: State) -> Rule:
        """Return the mixtures in the user's units."""
        return self.whitening.undo(self._standardised_mixture(state))

    def spurious_maxima(self, theta: Array, samples: Array) -> Array | None:
        """Flag the spurious maxima, at which a class has almost collapsed on a few rows."""

        def mixture() -> Mixture:
            """Decode θ. This is deferred, because most fits can be cleared without it."""
            return self._standardised_mixture(self.unpack(theta, samples))

        return self.sums.spurious_maxima(samples, mixture)

    def decode(self, coordinates: Array) -> Classes:
        """Compute the parameters of each class from its coordinates (B, g, d).

        The least variance is the smallest conditional variance 1/P_jj of any feature in any class,
        divided by that feature's overall variance. It is 0 if any P is not positive definite.
        """
        precision = self.entries.matrices(coordinates[..., self.at_precision])
        eigenvalues, eigenvectors = np.linalg.eigh(precision)
        is_proper = (eigenvalues > 0).all(axis=(1, 2))  # (B,)
        eigenvalues[~is_proper] = 1  # An improper point must not stop the rest of its batch.
        classes = ClassParameters(
            log_pi=coordinates[..., 0],
            mu=coordinates[..., self.at_mu],
            precision=precision,
            sigma=(eigenvectors / eigenvalues[..., None, :]) @ transposed(eigenvectors),
            log_det=np.log(eigenvalues).sum(axis=-1),
        )
        relative_precisions = np.abs(precision.diagonal(axis1=2, axis2=3)) * self.column_variances
        min_variance = is_proper / relative_precisions.max(axis=(1, 2), initial=_TINY)
        return Classes(coordinates, min_variance, classes)

    def kernel(
        self, state: State, squared_distances: Array, dimension: int | Array
    ) -> tuple[Array, Array]:
        """Return ρ(Q) and ω = −2ρ'(Q), each (B, g, n), for rows with ``dimension`` features."""
        return gaussian_kernel(squared_distances, dimension), np.ones_like(squared_distances)

    def scores(self, state: State, rows: Array | MissingPatterns) -> ChunkScores:
        """Return the scores (g, B, n) and their Jacobian (B, g, d, n) by the coordinates.

        The derivatives of a class's score are

            ∂a/∂log π = 1,      ∂a/∂μ = ωPr,      ∂a/∂P = ½(Σ − ωrr'),

        where an entry of P off the diagonal counts twice. A row with missing values is scored by
        the marginal density of its observed values. Then r is completed by conditional means,
        log det C is added to log det P, and Σ − C replaces Σ (see `MissingCovariances`).
        """
        classes: ClassParameters = state.classes.parts
        entries = self.entries
        log_det = classes.log_det[..., None]
        sigma_entries = entries.of(classes.sigma)[..., None]  # (B, g, entries, 1)
        dimension: int | Array
        if isinstance(rows, MissingPatterns):
            completed = rows.complete(classes.mu, classes.precision)
            missing = MissingCovariances(
                by_group=completed.covariances,
                by_entry=rows.by_entry(completed, entries.at, entries.count),
            )
            residuals = completed.residuals
            dimension = rows.dimension
            log_det = log_det + completed.log_det
            sigma_entries = sigma_entries - missing.by_entry[:, :, :-1]
        else:
            missing = None
            residuals = rows[:, None] - classes.mu[..., None]
            dimension = self.p

        precision_residuals = classes.precision @ residuals
        squared_distances = np.einsum("bkin,bkin->bkn", residuals, precision_residuals)
        rho, omega = self.kernel(state, squared_distances, dimension)
        scores = classes.log_pi[..., None] + log_det / 2 + rho  # (B, g, n)

        half = entries.half[:, None]  # ½ on the diagonal of P, and 1 off it
        products = (residuals[:, :, entries.first] * half) * residuals[:, :, entries.second]
        n_points, g, n = scores.shape
        jacobian = np.zeros((n_points, g, self.width, n))
        jacobian[:, :, 0] = 1
        jacobian[:, :, self.at_mu] = omega[:, :, None] * precision_residuals
        jacobian[:, :, self.at_precision] = half * sigma_entries - omega[:, :, None] * products

        terms = RowTerms(
            residuals=residuals,
            precision_residuals=precision_residuals,
            residual_products=products,
            squared_distances=squared_distances,
            dimension=dimension,
            omega=omega,
            missing=missing,
        )
        return ChunkScores(scores.swapaxes(0, 1), jacobian, terms)

    def _gaussian_hessian(
        self,
        classes: ClassParameters,
        *,
        log_det_weight: Array,
        weight_sum: Array,
        residual_sum: Array,
    ) -> Array:
        """Return the Hessian (B, g, d, d) of ½ v log det P − ½ Σ_rows w Q, for fixed v and w.

        Its blocks are −(Σw)P for μ and μ, E_e Σwr for μ and entry e of P, and −½ v tr(ΣE_eΣE_f)
        for entries e and f. ``log_det_weight`` is v (B, g), ``weight_sum`` is Σw (B, g), and
        ``residual_sum`` is Σwr (B, g, p).
        """
        at_mu = self.at_mu
        at_precision = self.at_precision
        hessian = np.zeros((*log_det_weight.shape, self.width, self.width))
        hessian[..., at_mu, at_mu] = -weight_sum[..., None, None] * classes.precision
        hessian[..., at_mu, at_precision] = self.entries.times(residual_sum)
        hessian[..., at_precision, at_mu] = transposed(hessian[..., at_mu, at_precision])
        half_traces = self.entries.trace_products(classes.sigma)
        hessian[..., at_precision, at_precision] = -log_det_weight[..., None, None] * half_traces
        return hessian

    def curvature(
        self, state: State, rows: Array | MissingPatterns, scored: ChunkScores, weights: Array
    ) -> Array:
        """Return the sum (B, g, d, d) of the scores' Hessians, with weights w (B, g, n).

        The term in ρ'' is zero for a Gaussian class, and is left for a subclass to add.
        """
        classes: ClassParameters = state.classes.parts
        terms: RowTerms = scored.work
        omega_weights = weights * terms.omega
        hessian = self._gaussian_hessian(
            classes,
            log_det_weight=weights.sum(axis=-1),
            weight_sum=omega_weights.sum(axis=-1),
            residual_sum=(terms.residuals @ omega_weights[..., None])[..., 0],
        )
        if isinstance(rows, MissingPatterns) and terms.missing is not None:
            # Missing values lose information, which makes the Hessian less negative.
            at_precision = self.at_precision
            at_both = slice(1, at_precision.stop)  # μ and P
            hessian[..., at_precision, at_precision] += self._missing_log_det_hessian(
                terms.missing.by_entry, weights
            )
            self._add_missing_distance_hessian(
                hessian[..., at_both, at_both],
                rows,
                precision=classes.precision,
                residuals=terms.residuals,
                covariances=terms.missing.by_group,
                omega_weights=omega_weights,
            )
        return hessian

    def _missing_log_det_hessian(self, covariance_entries: Array, weights: Array) -> Array:
        """Return the Hessian of ½ Σ_rows w log det C by the entries of P.

        For entries e = (i, j) and f = (k, l), it is Σ_rows ½ w tr(C E_e C E_f). The half trace is
        C_ik C_jl + C_il C_jk, halved for each of e and f that lies on the diagonal.
        ``covariance_entries`` is `MissingCovariances.by_entry`.
        """
        entries = self.entries
        i = entries.first
        j = entries.second
        # Σ w C_e C_f for every two entries (B, g, entries + 1, entries + 1)
        sums = (covariance_entries * weights[:, :, None]) @ transposed(covariance_entries)
        ik_jl = sums[..., entries.at[np.ix_(i, i)], entries.at[np.ix_(j, j)]]
        il_jk = sums[..., entries.at[np.ix_(i, j)], entries.at[np.ix_(j, i)]]
        return (ik_jl + il_jk) * outer(entries.half, entries.half)

    def _add_missing_distance_hessian(
        self,
        hessian: Array,
        rows: MissingPatterns,
        *,
        precision: Array,
        residuals: Array,
        covariances: list[Array],
        omega_weights: Array,
    ) -> None:
        """Add Σ_rows wω G'CG in place to the block of the Hessian for μ and P.

        This term arises because the conditional means that complete r depend on the parameters.
        G is the derivative of the missing features' elements of Pr: −P by μ, and E_e r by entry e.
        """
        p = self.p
        i = self.entries.first
        j = self.entries.second
        n_points, g, _ = omega_weights.shape

        # For e = (i, j), the vector E_e r has r_j in place i, r_i in place j, and zeros elsewhere.
        # With a zero appended to r as its element p, E_e r is therefore r[source[:, e]].
        features = np.arange(p)[:, None]
        source = np.where(j == features, i, p)
        source = np.where(i == features, j, source)  # (p, entries)
        padded = np.pad(transposed(residuals), [(0, 0), (0, 0), (0, 0), (0, 1)])
        padded = padded.reshape(n_points, g, -1)  # (B, g, n·(p + 1))

        for group, covariance in zip(rows.groups, covariances, strict=True):
            positions = group.rows[:, None, None] * (p + 1) + source[group.columns]
            by_mu = -precision[:, :, group.columns]
            by_precision = padded.take(positions, axis=-1)
            # G (B, g, rows, missing features, p + entries)
            derivatives = np.concatenate([by_mu, by_precision], axis=-1)
            weighted = (covariance * omega_weights[:, :, group.rows, None, None]) @ derivatives
            # One matrix product sums over both the rows and their missing features.
            shape = (n_points, g, -1, derivatives.shape[-1])
            hessian += transposed(derivatives.reshape(shape)) @ weighted.reshape(shape)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """Return the log prior (B,), its gradient (B, g, d) and its Hessian (B, g, d, d).

        The prior adds c = ``spec.prior`` labelled pseudo-rows to each class. They have the mean ȳ
        and the covariance V of all rows, and are scored as Gaussian whatever the kernel is.
        Shrinkage adds h more pseudo-rows, which say only that the covariance is a diagonal target
        D. So a class contributes

            c(log π − ½ p log 2π) + ½ (c + h) log det P − ½ tr(PW),

        with the scatter matrix W = c(V + (ȳ − μ)(ȳ − μ)') + hD.
        """
        if not (self.spec.prior or self.sums.shrinks):
            return super().log_prior(state)
        classes: ClassParameters = state.classes.parts
        prior = self.spec.prior
        prior_counts = np.full(classes.log_pi.shape, prior)  # c (B, g)

        moments = self.sums.average_row[state.samples]  # the mean of (1, y)(1, y)'
        overall_mean = moments[..., 0, 1:]
        overall_covariance = moments[..., 1:, 1:] - outer(overall_mean, overall_mean)
        mean_residual = overall_mean - classes.mu  # (B, g, p)
        residual_sum = prior * mean_residual
        scatter = prior * (overall_covariance + outer(mean_residual, mean_residual))
        log_det_weight = prior_counts
        if self.sums.shrinks:
            shrinkage_counts = self.sums.pseudo_rows[state.samples]  # h (B, g)
            log_det_weight = prior_counts + shrinkage_counts
            scatter = scatter + shrinkage_counts[..., None, None] * self.sums.target[state.samples]

        trace = (classes.precision * scatter).sum(axis=(2, 3))
        value = prior_counts * (classes.log_pi - self.p * LOG_2PI / 2)
        value += (log_det_weight * classes.log_det - trace) / 2

        gradient = np.zeros_like(state.classes.coordinates)
        gradient[..., 0] = prior_counts
        gradient[..., self.at_mu] = (classes.precision @ residual_sum[..., None])[..., 0]
        scatter_deficit = log_det_weight[..., None, None] * classes.sigma - scatter
        gradient[..., self.at_precision] = self.entries.half * self.entries.of(scatter_deficit)

        hessian = self._gaussian_hessian(
            classes,
            log_det_weight=log_det_weight,
            weight_sum=prior_counts,
            residual_sum=residual_sum,
        )
        return value.sum(axis=1), gradient, hessian

    def class_counts(self, state: State) -> Array:
        """Return the expected number of rows (B, g) from which each class's density is estimated.

        It is π_k(αn + gc), for the density weight α and c pseudo-rows of the prior in each class.
        """
        total = self.spec.density_weight * self.n[state.samples, None] + self.g * self.spec.prior
        return total * np.exp(state.classes.parts.log_pi)

    def damping(self, state: State) -> Array:
        """Return the expected information (B, g, d, d) of fully labelled Gaussian classes."""
        classes: ClassParameters = state.classes.parts
        counts = self.class_counts(state)
        log_det_weight = counts
        if self.sums.shrinks:
            log_det_weight = counts + self.sums.pseudo_rows[state.samples]
        information = -self._gaussian_hessian(
            classes,
            log_det_weight=log_det_weight,
            weight_sum=counts,
            residual_sum=np.zeros_like(classes.mu),
        )
        information[..., 0, 0] = counts
        return information
