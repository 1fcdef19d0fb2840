"""The nearest mean classifier and LDA, each fitted in four ways to a batch of samples."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, moments, outer, transposed
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate

METHODS = ("supervised", "self_learning", "em", "constrained")
ITER_MAX = 10_000
_LDA = Spec(covariance="EEE")
# A variance this small, relative to the sum of squares it was taken from, is rounding error.
_SINGULAR = 1e-13
# EM has settled when no row's class probability moves by more than this.
_SETTLED = 1e-8


class Solved(NamedTuple):
    """One mixture per sample. Where ``status`` is ``COLLAPSED`` the numbers are placeholders."""

    mixture: Mixture
    status: Array


def fit_nmc(sample: Sample, method: str, iter_max: int = ITER_MAX) -> Solved:
    """Equal priors and one spherical covariance. Every class needs a labelled row."""
    if method == "supervised":
        sample = sample.only_labelled()
    counts = sample.counts
    centre = (sample.rows @ (counts / counts.sum(1, keepdims=True))[..., None])[..., 0]
    if len(sample.rows) == 1:
        centre = centre.mean(0, keepdims=True)
    sample = sample._replace(rows=sample.rows - centre[..., None])
    status = np.zeros(len(counts), dtype=int)
    if method in ("supervised", "constrained"):
        mu, variance, scale = _shifted_means(sample)
    else:
        step = partial(_nearest_mean_step, sample, method)
        weights, status = _iterate(sample, step, sample.labelled, iter_max)
        mu, variance, scale = _sphere(sample.rows, weights)
    failed = variance <= _SINGULAR * scale
    status[failed], variance[failed] = Status.COLLAPSED, 1
    sigma = variance[:, None, None, None] * np.eye(mu.shape[2])
    pi = np.full(mu.shape[:2], 1 / mu.shape[1])
    return Solved(Mixture(pi, mu + centre[:, None], sigma), status)


def fit_lda(sample: Sample, method: str, iter_max: int = ITER_MAX) -> Solved:
    """Free priors and one full covariance. Constant or collinear features raise LinAlgError."""
    if method in ("supervised", "em"):
        used = sample if method == "em" else sample.only_labelled()
        found = estimate(used, _LDA, Control(starts=1, iter_max=iter_max))
        return Solved(found.rule, found.status)
    white, whitening = whiten(sample)
    fitted = _constrained_lda(white) if method == "constrained" else _self_taught(white, iter_max)
    return Solved(whitening.undo(fitted.mixture), fitted.status)


def _class_means(rows: Array, weights: Array) -> tuple[Array, Array]:
    """The classes' shares (S, g) and means (S, g, p) under weights (S, g, n)."""
    sizes = weights.sum(2, dtype=float)
    return sizes / sizes.sum(1, keepdims=True), weights @ transposed(rows) / sizes[..., None]


def _sphere(rows: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Class means, the variance about them, and the mean square that it is a part of."""
    shares, mu = _class_means(rows, weights)
    counts = weights.sum(1, dtype=float)
    scale = (counts * (rows**2).mean(1)).sum(1) / counts.sum(1)
    return mu, scale - (shares * (mu**2).mean(2)).sum(1), scale


def _shifted_means(sample: Sample) -> tuple[Array, Array, Array]:
    """`_sphere` of the labelled rows, with the means moved to average to that of all rows."""
    mu, variance, scale = _sphere(sample.rows, sample.labelled)
    both = np.stack([sample.labelled.sum(1), sample.counts], axis=1)
    shift = np.diff(_class_means(sample.rows, both)[1], axis=1)
    return mu + shift, variance + (shift**2).mean((1, 2)), scale


# From some samples of the batch and their class weights (S, g, n) to each row's class shares.
Step = Callable[[Array, Array], Array]


def _iterate(sample: Sample, step: Step, start: Array, iter_max: int) -> tuple[Array, Array]:
    """The class weights that ``step`` settles on from those of ``start``, and each status."""
    weights = start.astype(float)
    status = np.full(len(weights), Status.ITERATION_LIMIT, dtype=int)
    active, current = np.arange(len(weights)), weights
    labelled, unlabelled = sample.labelled, sample.unlabelled[:, None]
    for _ in range(iter_max):
        updated = labelled + unlabelled * step(active, current).astype(float, copy=False)
        moving = (np.abs(updated - current) > _SETTLED * unlabelled).any((1, 2))
        current = updated
        if not moving.all():
            weights[active], status[active[~moving]] = current, Status.CONVERGED
            active, current, labelled, unlabelled = (
                x[moving] for x in (active, current, labelled, unlabelled)
            )
            if not len(active):
                break
    weights[active] = current
    return weights, status


def _rows_of(sample: Sample, samples: Array) -> Array:
    return sample.rows if len(sample.rows) == 1 else sample.rows[samples]


def _winners(scores: Array) -> Array:
    """Indicators of the best class, for scores (S, g, n)."""
    return bayes_codes(scores.swapaxes(0, 1))[:, None] == np.arange(scores.shape[1])[:, None]


def _nearest_mean_step(sample: Sample, method: str, samples: Array, weights: Array) -> Array:
    rows = _rows_of(sample, samples)
    mu, variance, scale = _sphere(rows, weights)
    scores = mu @ rows - (mu**2).sum(2, keepdims=True) / 2
    if method == "self_learning":
        return _winners(scores)
    # One label per class has no variance yet, and then the first step is a hard one.
    variance = np.maximum(variance, _SINGULAR * scale)
    scores /= np.where(variance > 0, variance, 1)[:, None, None]
    return posterior(scores.swapaxes(0, 1))[1].swapaxes(0, 1)


def _second_moments(rows: Array, counts: Array) -> Array:
    """The mean of yy' (S, p, p) under counts (S, n)."""
    return moments(rows, (counts / counts.sum(1, keepdims=True))[:, None])[:, 0, 1:, 1:]


def _within(second: Array, pi: Array, mu: Array) -> Array:
    return second - transposed(mu) @ (pi[..., None] * mu)


def _is_singular(covariance: Array) -> Array:
    return np.linalg.eigvalsh(covariance)[:, 0] < _SINGULAR


def _lda_winners(rows: Array, pi: Array, mu: Array, sigma: Array) -> Array:
    # The ridge only keeps a singular sample, which is refused later, from stopping its batch.
    slopes = transposed(np.linalg.solve(sigma + _SINGULAR * np.eye(mu.shape[2]), transposed(mu)))
    return _winners(slopes @ rows + (np.log(pi) - (slopes * mu).sum(2) / 2)[..., None])


def _first_labelling(white: Sample, second: Array) -> Array:
    """Class weights by the supervised rule; a singular one borrows a row of the whole data's."""
    known = white.labelled.sum(1, dtype=float)
    pi, mu = _class_means(white.rows, white.labelled)
    sigma = _within(_second_moments(white.rows, known), pi, mu)
    overall = _within(second, *_class_means(white.rows, white.counts[:, None]))
    sigma += (_is_singular(sigma) / known.sum(1))[:, None, None] * overall
    return white.labelled + white.unlabelled[:, None] * _lda_winners(white.rows, pi, mu, sigma)


def _self_taught(white: Sample, iter_max: int) -> Solved:
    """Self-learning LDA. Relabelling leaves the second moments of all rows as they are."""
    second = _second_moments(white.rows, white.counts)

    def step(samples: Array, weights: Array) -> Array:
        rows = _rows_of(white, samples)
        pi, mu = _class_means(rows, weights)
        return _lda_winners(rows, pi, mu, _within(second[samples], pi, mu))

    weights, status = _iterate(white, step, _first_labelling(white, second), iter_max)
    pi, mu = _class_means(white.rows, weights)
    sigma = _within(second, pi, mu)
    failed = _is_singular(sigma)
    status[failed], sigma[failed] = Status.COLLAPSED, np.eye(mu.shape[2])
    return Solved(Mixture(pi, mu, sigma[:, None]), status)


def _constrained_lda(white: Sample) -> Solved:
    """LDA of the labelled rows mapped by y → A(y − m) + m*, where A T A' = T*.

    With T = LL', A = L (L⁻¹ T* L⁻ᵀ)^½ L⁻¹ is the same for every L, and so for any units.
    """
    (pi, mu, within), status = fit_lda(white, "supervised")
    deviations = mu - pi[:, None] @ mu
    between = transposed(deviations) @ (pi[..., None] * deviations)
    factor = np.linalg.cholesky(within[:, 0] + between)
    inverse = np.linalg.inv(factor)
    mean = _class_means(white.rows, white.counts[:, None])[1]
    total = _second_moments(white.rows, white.counts) - outer(mean[:, 0], mean[:, 0])
    values, vectors = np.linalg.eigh(inverse @ total @ transposed(inverse))
    values[status == Status.COLLAPSED] = 1
    root = (vectors * np.sqrt(values)[:, None]) @ transposed(vectors)
    stretch = factor @ root @ inverse
    sigma = stretch @ within[:, 0] @ transposed(stretch)
    return Solved(Mixture(pi, deviations @ transposed(stretch) + mean, sigma[:, None]), status)
