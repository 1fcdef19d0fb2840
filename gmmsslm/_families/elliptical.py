"""Classes with a location μ and a precision P, written row by row. By default they are Gaussian.

With r = y − μ and the squared distance Q = r'Pr, a class's score is

    a = log π + ½ log det P + ρ(Q),      where ρ(Q) = −½(Q + p log 2π) for a Gaussian.

Its coordinates are log π, μ and the entries of P, then any that a subclass's ρ adds.
"""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array, consecutive, outer, transposed
from gmmsslm._core.family import Scored, State
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.class_sums import ClassSums
from gmmsslm._families.covariance import LinearForm, entries_of
from gmmsslm._families.mixture import Mixture, gaussian_kernel
from gmmsslm._families.rowwise import Classes, RowwiseFamily
from gmmsslm._families.ties import Free, Proportions, Tie
from gmmsslm._families.whitening import whiten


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
    dimension: Any  # p
    weights: Any  # ω = −2ρ'(Q), 1 for a Gaussian (B, g, n)


class Elliptical(RowwiseFamily):
    title = "Gaussian classes"

    @classmethod
    def make_ties(cls, spec: Spec, p: int, g: int) -> list[Tie]:
        return [Proportions(g), Free(g, p), LinearForm(spec, p, g)]

    @classmethod
    def rule_from(cls, spec: Spec, values: dict[str, Array]) -> Rule:
        return Mixture(values["pi"], values["mu"], values["sigma"])

    def standardise(self, sample: Sample, like: Rule | None) -> Sample:
        white, self.whitening = whiten(sample)
        self.log_jacobian = self.whitening.log_det
        self.p = sample.rows.shape[1]
        self.entries = entries_of(self.p, self.spec.diagonal)
        _, self.at_mu, self.at_precision = consecutive([1, self.p, self.entries.count])
        return white

    def adopt(self, sample: Sample) -> None:
        super().adopt(sample)
        self.sums = ClassSums(self.standard_rows, sample, self.spec)

    def _theta(self, standardised: Mixture) -> Array:
        form: Any = self.ties[2]
        pi, mu, _ = standardised
        return np.hstack([Proportions.pack(pi), mu.reshape(len(mu), -1), form.pack(standardised)])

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
        return Classes(coordinates, proper / spectrum.max((1, 2), initial=1e-300), ellipses)

    def kernel(self, state: State, squares: Array, dimension: Any) -> tuple[Array, Any]:
        """ρ(Q) and ω = −2ρ'(Q), each (B, g, n)."""
        return gaussian_kernel(squares, dimension), np.ones_like(squares)

    def scores(self, state: State, rows: Any) -> Scored:
        ellipses, entries = state.classes.parts, self.entries
        residuals = rows[:, None] - ellipses.mu[..., None]
        dimension = self.p
        log_det = ellipses.log_det[..., None]
        variances = entries.of(ellipses.sigma)[..., None]  # ∂ log det P / ∂P
        pulls = ellipses.precision @ residuals
        squares = np.einsum("bkin,bkin->bkn", residuals, pulls)
        kernel, weights = self.kernel(state, squares, dimension)
        scores = ellipses.log_pi[..., None] + log_det / 2 + kernel

        half = entries.half[:, None]
        products = (residuals[:, :, entries.first] * half) * residuals[:, :, entries.second]
        jacobian = np.empty((*squares.shape[:2], self.width, squares.shape[2]))
        jacobian[:, :, 0] = 1
        jacobian[:, :, self.at_mu] = weights[:, :, None] * pulls  # ω P r
        # ½(Σ − ω r r'), twice for an entry off the diagonal
        jacobian[:, :, self.at_precision] = half * variances - weights[:, :, None] * products
        work = Distances(residuals, pulls, products, squares, dimension, weights)
        return Scored(scores.swapaxes(0, 1), jacobian, work)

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

    def curvature(self, state: State, rows: Any, scored: Scored, weights: Array) -> Array:
        """All but the part from ρ'', which is zero for a Gaussian."""
        distances = scored.work
        shrunk = weights * distances.weights
        residual = (distances.residuals @ shrunk[..., None])[..., 0]
        return self._hessian(state.classes.parts, weights.sum(-1), shrunk.sum(-1), residual)

    def log_prior(self, state: State) -> tuple[Array, Array, Array]:
        """The Gaussian scores of ``prior`` rows in each class, spread like the whole data."""
        if not self.spec.prior:
            return super().log_prior(state)
        ellipses, entries = state.classes.parts, self.entries
        rows = np.full(ellipses.log_pi.shape, self.spec.prior)  # (B, g)
        average = self.sums.average_row[state.samples]
        centre = average[..., 0, 1:]
        residual = centre - ellipses.mu  # (B, g, p)
        scatter = average[..., 1:, 1:] - outer(centre, centre) + outer(residual, residual)
        scatter = self.spec.prior * scatter  # Σ r r' (B, g, p, p)
        volume = rows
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
        damping = -self._hessian(ellipses, counts, counts, np.zeros_like(ellipses.mu))
        damping[..., 0, 0] = counts
        return damping
