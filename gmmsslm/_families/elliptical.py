"""Classes with a location μ and a precision P, written row by row. By default they are Gaussian.

With r = y − μ and the squared distance Q = r'Pr, a class's score is

    a = log π + ½ log det P + ρ(Q),      where ρ(Q) = −½(Q + p log 2π) for a Gaussian.

Its coordinates are log π, μ and the entries of P, then any that a subclass's ρ adds.
"""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, consecutive, outer, transposed
from gmmsslm._core.family import ChunkScores, State
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.class_sums import ClassSums
from gmmsslm._families.shared.covariance import LINEAR_FORMS, LinearForm, entries_of
from gmmsslm._families.shared.eigen import EigenForm
from gmmsslm._families.shared.missing_values import Blanks, no_blanks
from gmmsslm._families.shared.mixture import Mixture, gaussian_kernel
from gmmsslm._families.shared.rowwise import Classes, RowwiseFamily
from gmmsslm._families.shared.ties import Free, Proportions, Tie
from gmmsslm._families.shared.whitening import has_missing_values, standardised


class Ellipses(NamedTuple):
    """Each class of B points. Those of an improper point are finite but meaningless."""

    log_pi: Array  # (B, g)
    mu: Array  # (B, g, p)
    precision: Array  # (B, g, p, p)
    sigma: Array  # (B, g, p, p)
    log_det: Array  # of the precision (B, g)


class Distances(NamedTuple):
    """A chunk of rows, as each class sees it."""

    residuals: Array  # r (B, g, p, n)
    pulls: Array  # Pr (B, g, p, n)
    products: Array  # ½ ∂Q/∂P, by entry (B, g, entries, n)
    squares: Array  # Q (B, g, n)
    dimension: Any  # p, less each row's blanks
    weights: Any  # ω = −2ρ'(Q), 1 for a Gaussian (B, g, n)
    blanks: Any  # if there are any: their `Completed`, and its C by entry


class Elliptical(RowwiseFamily):
    title = "Gaussian classes"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        form = LinearForm if spec.covariance in LINEAR_FORMS or not p else EigenForm
        return [Proportions(g), Free(g, p), form(spec, p, g)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        return Mixture(values["pi"], values["mu"], values["sigma"])

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        white, self.whitening = standardised(sample, self.spec)
        self.log_jacobian = self.whitening.log_det
        self.p = sample.rows.shape[1]
        self.has_missing_values = has_missing_values(sample.rows)
        if self.has_missing_values and not self.takes_blanks:
            raise ValueError(no_blanks(self.title))
        if self.has_missing_values:  # only the cells that a row has are rescaled
            seen = sample.counts @ ~np.isnan(sample.rows[0].T) / sample.counts.sum(1, keepdims=True)
            self.log_jacobian = (seen * np.log(self.whitening.factor[:, 0].diagonal(0, 1, 2))).sum(
                1
            )
        self.entries = entries_of(self.p, self.spec.diagonal)
        _, self.at_mu, self.at_precision = consecutive([1, self.p, self.entries.count])
        return white

    def adopt(self, sample: Sample) -> None:
        super().adopt(sample)
        self.sums = ClassSums(sample.rows, sample, self.spec)
        # Under one scale for all columns, a class is thin only beside its own column's spread.
        self.column_variances = self.sums.average_row[0, 0].diagonal()[1:]

    @property
    def standard_rows(self) -> Array:
        return self.sums.rows

    def expand(self, rows: Array) -> Any:
        return Blanks(rows) if self.has_missing_values else rows

    def _theta(self, standardised: Mixture) -> Array:
        form: Any = self.ties[2]
        pi, mu, _ = standardised
        return np.hstack(
            [Proportions.pack(pi), mu.reshape(len(mu), self.g * self.p), form.pack(standardised)]
        )

    def _mixture(self, state: State) -> Mixture:
        ellipses = state.classes.parts
        sigma = ellipses.sigma[:, :1] if self.spec.common else ellipses.sigma
        return Mixture(np.exp(ellipses.log_pi), ellipses.mu, sigma)

    def start(self, shares: Array | None, samples: Array) -> Array:
        return self._theta(self.sums.guess(shares, samples))

    def pack(self, rule: Any) -> Array:
        return self._theta(self.whitening.apply(rule))

    def rule(self, state: State) -> Rule:
        return self.whitening.undo(self._mixture(state))

    def spikes(self, theta: Array, samples: Array) -> Array | None:
        return self.sums.spikes(samples, lambda: self._mixture(self.unpack(theta, samples)))

    def decode(self, coordinates: Array) -> Classes:
        precision = self.entries.matrices(coordinates[..., self.at_precision])
        spectrum, axes = np.linalg.eigh(precision)
        proper = (spectrum > 0).all((1, 2))
        spectrum[~proper] = 1
        sigma = (axes / spectrum[..., None, :]) @ transposed(axes)
        log_pi, mu = coordinates[..., 0], coordinates[..., self.at_mu]
        ellipses = Ellipses(log_pi, mu, precision, sigma, np.log(spectrum).sum(-1))
        sharpest = np.abs(precision.diagonal(0, 2, 3)) * self.column_variances
        return Classes(coordinates, proper / sharpest.max((1, 2), initial=1e-300), ellipses)

    def kernel(self, state: State, squares: Array, dimension: Any) -> tuple[Array, Any]:
        """ρ(Q) and ω = −2ρ'(Q), each (B, g, n)."""
        return gaussian_kernel(squares, dimension), np.ones_like(squares)

    def scores(self, state: State, rows: Any) -> ChunkScores:
        ellipses, entries = state.classes.parts, self.entries
        log_det = ellipses.log_det[..., None]
        variances = entries.of(ellipses.sigma)[..., None]  # ∂ log det P / ∂P
        if self.has_missing_values:
            completed = rows.complete(ellipses.mu, ellipses.precision)
            unseen = rows.by_entry(completed, entries.at, entries.count)  # C
            residuals, dimension, blanks = completed.residuals, rows.dimension, (completed, unseen)
            log_det, variances = log_det + completed.log_det, variances - unseen[:, :, :-1]
        else:
            residuals, dimension, blanks = rows[:, None] - ellipses.mu[..., None], self.p, None
        pulls = ellipses.precision @ residuals
        squares = np.einsum("bkin,bkin->bkn", residuals, pulls)
        kernel, weights = self.kernel(state, squares, dimension)
        scores = ellipses.log_pi[..., None] + log_det / 2 + kernel

        half = entries.half[:, None]
        products = (residuals[:, :, entries.first] * half) * residuals[:, :, entries.second]
        jacobian = np.zeros((*squares.shape[:2], self.width, squares.shape[2]))
        jacobian[:, :, 0] = 1
        jacobian[:, :, self.at_mu] = weights[:, :, None] * pulls  # ω P r
        # ½(Σ − ω r r'), twice for an entry off the diagonal
        jacobian[:, :, self.at_precision] = half * variances - weights[:, :, None] * products
        work = Distances(residuals, pulls, products, squares, dimension, weights, blanks)
        return ChunkScores(scores.swapaxes(0, 1), jacobian, work)

    def _hessian(self, ellipses: Ellipses, volume: Array, weight: Array, residual: Array) -> Array:
        """Of ½ volume·log det P − ½ Σ w Q, given Σ w (B, g) and Σ w r (B, g, p)."""
        mu, precision = self.at_mu, self.at_precision
        hessian = np.zeros((*volume.shape, self.width, self.width))
        hessian[..., mu, mu] = -weight[..., None, None] * ellipses.precision
        hessian[..., mu, precision] = self.entries.times(residual)
        hessian[..., precision, mu] = transposed(hessian[..., mu, precision])
        by_precision = self.entries.pairing(ellipses.sigma)
        hessian[..., precision, precision] = -volume[..., None, None] * by_precision
        return hessian

    def curvature(self, state: State, rows: Any, scored: ChunkScores, weights: Array) -> Array:
        """All but the part from ρ'', which is zero for a Gaussian."""
        distances = scored.work
        shrunk = weights * distances.weights
        residual = (distances.residuals @ shrunk[..., None])[..., 0]
        hessian = self._hessian(state.classes.parts, weights.sum(-1), shrunk.sum(-1), residual)
        if self.has_missing_values:
            self._add_blanks(hessian, state.classes.parts.precision, rows, distances, weights)
        return hessian

    def _add_blanks(
        self, hessian: Array, precision: Array, blanks: Blanks, distances: Distances, weights: Array
    ) -> None:
        """The information that blanks lose: Σ w [½ tr(C E_e C E_f) + ω G'CG], with G = ∂(Pr)."""
        entries, (completed, unseen) = self.entries, distances.blanks
        i, j, at = entries.first, entries.second, entries.at
        sums = (unseen * weights[:, :, None]) @ transposed(unseen)
        straight = sums[..., at[np.ix_(i, i)], at[np.ix_(j, j)]]
        crossed = sums[..., at[np.ix_(i, j)], at[np.ix_(j, i)]]
        halves = outer(entries.half, entries.half)
        hessian[..., self.at_precision, self.at_precision] += (straight + crossed) * halves

        # Row j of E_e r is r at e's other index, or the zero that pads it.
        columns = np.arange(self.p)[:, None]
        partner = np.where(i == columns, j, np.where(j == columns, i, self.p))  # (p, entries)
        padded = np.pad(transposed(distances.residuals), [(0, 0)] * 3 + [(0, 1)])
        padded = padded.reshape(*weights.shape[:2], -1)
        shrunk, both = weights * distances.weights, slice(1, self.at_precision.stop)
        for group, covariance in zip(blanks.groups, completed.covariances, strict=True):
            places = group.rows[:, None, None] * (self.p + 1) + partner[group.columns]
            parts = [-precision[:, :, group.columns], padded.take(places, axis=-1)]
            slopes = np.concatenate(parts, axis=-1)  # G (B, g, n_m, m, d − 1)
            weighted = (covariance * shrunk[:, :, group.rows, None, None]) @ slopes
            flat = (*slopes.shape[:2], -1, slopes.shape[-1])
            hessian[..., both, both] += transposed(slopes.reshape(flat)) @ weighted.reshape(flat)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """The Gaussian scores of ``prior`` rows in each class, spread like the whole data.

        Shrinkage adds pseudo-rows that bear on the covariance alone.
        """
        if not (self.spec.prior or self.sums.shrinks):
            return super().log_prior(state)
        ellipses, entries = state.classes.parts, self.entries
        rows = np.full(ellipses.log_pi.shape, self.spec.prior)  # (B, g)
        average = self.sums.average_row[state.samples]
        centre = average[..., 0, 1:]
        residual = centre - ellipses.mu  # (B, g, p)
        scatter = average[..., 1:, 1:] - outer(centre, centre) + outer(residual, residual)
        scatter = self.spec.prior * scatter  # Σ r r' (B, g, p, p)
        volume = rows
        if self.sums.shrinks:
            pseudo_rows = self.sums.pseudo_rows[state.samples]
            volume = rows + pseudo_rows
            scatter = scatter + pseudo_rows[..., None, None] * self.sums.target[state.samples]
        value = rows * (ellipses.log_pi - self.p * LOG_2PI / 2)
        value += (volume * ellipses.log_det - (ellipses.precision * scatter).sum((2, 3))) / 2
        residual = self.spec.prior * residual
        gradient = np.zeros_like(state.classes.coordinates)
        gradient[..., 0] = rows
        gradient[..., self.at_mu] = (ellipses.precision @ residual[..., None])[..., 0]
        surplus = volume[..., None, None] * ellipses.sigma - scatter
        gradient[..., self.at_precision] = entries.half * entries.of(surplus)
        return value.sum(1), gradient, self._hessian(ellipses, volume, rows, residual)

    def class_counts(self, state: State) -> Array:
        """The expected rows (B, g) behind each class's density."""
        mass = self.spec.density_weight * self.n[state.samples, None] + self.g * self.spec.prior
        return mass * np.exp(state.classes.parts.log_pi)

    def damping(self, state: State) -> Array:
        ellipses, counts = state.classes.parts, self.class_counts(state)
        volume = counts + self.sums.pseudo_rows[state.samples] if self.sums.shrinks else counts
        damping = -self._hessian(ellipses, volume, counts, np.zeros_like(ellipses.mu))
        damping[..., 0, 0] = counts
        return damping
