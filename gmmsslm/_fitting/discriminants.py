"""The nearest mean classifier and linear discriminant analysis (LDA), on a batch of samples.

Each can be fitted by four methods, which follow Loog, Krijthe and Jensen (2016):

- "supervised" uses the labelled rows alone.
- "self_learning" labels the other rows by the current fit and refits, until no label changes.
- "em" maximises the likelihood of all rows, starting from the supervised fit.
- "constrained" moves the supervised fit until it agrees with the moments of all rows.

There are S samples of n rows, with p features and g classes. Rows are (S or 1, p, n). *Class
weights* (S, g, n) give the count with which each row enters each class.
"""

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
# The default limit on the steps of self-learning or EM.
ITER_MAX = 10_000
# LDA is the Gaussian mixture with one full covariance for all classes.
_LDA = Spec(covariance="EEE")
# A variance this small, relative to the mean square that it was computed from, is rounding error.
_SINGULAR = 1e-13
# The iterations have converged when no row's class probability changes by more than this.
_PROBABILITY_TOLERANCE = 1e-8

# One step of self-learning or EM. It takes the indices (B,) of some samples and their class
# weights (B, g, n), and returns each row's new class probabilities (B, g, n).
Step = Callable[[Array, Array], Array]


class DiscriminantEstimates(NamedTuple):
    """One mixture for each sample. Where ``status`` is ``COLLAPSED``, it is a placeholder."""

    mixture: Mixture
    status: Array  # (S,)


class _SphericalFit(NamedTuple):
    """Class means with the common covariance σ²I."""

    mu: Array  # (S, g, p)
    variance: Array  # σ² (S,)
    mean_square: Array  # of the rows' entries (S,), which sets the rounding error of σ²


def fit_nmc(sample: Sample, method: str, iter_max: int = ITER_MAX) -> DiscriminantEstimates:
    """Fit the nearest mean classifier, with equal priors and the covariance σ²I in every class.

    Every class must have a labelled row.
    """
    if method == "supervised":
        sample = sample.only_labelled()

    # The variance is computed as a difference of mean squares, which centring keeps accurate.
    counts = sample.counts
    row_proportions = counts / counts.sum(axis=1, keepdims=True)
    centre = (sample.rows @ row_proportions[..., None])[..., 0]  # (S, p)
    if len(sample.rows) == 1:
        centre = centre.mean(axis=0, keepdims=True)  # so that the samples still share their rows
    sample = sample._replace(rows=sample.rows - centre[..., None])

    if method in ("supervised", "constrained"):
        # The supervised sample has only labelled rows, so its shift is zero.
        mu, variance, mean_square = _shifted_spherical_fit(sample)
        status = np.full(len(counts), Status.CONVERGED, dtype=int)
    else:
        step = partial(_nearest_mean_step, sample, method)
        weights, status = _iterate(sample, step, sample.labelled, iter_max)
        mu, variance, mean_square = _spherical_fit(sample.rows, weights)

    failed = variance <= _SINGULAR * mean_square
    status[failed] = Status.COLLAPSED
    variance[failed] = 1

    n_samples, g, p = mu.shape
    pi = np.full((n_samples, g), 1 / g)
    sigma = variance[:, None, None, None] * np.eye(p)  # (S, 1, p, p)
    return DiscriminantEstimates(Mixture(pi, mu + centre[:, None], sigma), status)


def fit_lda(sample: Sample, method: str, iter_max: int = ITER_MAX) -> DiscriminantEstimates:
    """Fit LDA, with estimated priors and one full covariance for all classes.

    The method "em" uses Newton steps, as `estimate` does. Constant or collinear features raise
    LinAlgError.
    """
    if method in ("supervised", "em"):
        if method == "supervised":
            sample = sample.only_labelled()
        estimates = estimate(sample, _LDA, Control(starts=1, iter_max=iter_max))
        return DiscriminantEstimates(estimates.rule, estimates.status)

    whitened, whitening = whiten(sample)
    if method == "constrained":
        mixture, status = _constrained_lda(whitened)
    else:
        mixture, status = _self_learning_lda(whitened, iter_max)
    return DiscriminantEstimates(whitening.undo(mixture), status)


# Steps that both classifiers use.


def _class_means(rows: Array, weights: Array) -> tuple[Array, Array]:
    """Return the class proportions (S, g) and means (S, g, p) under these class weights."""
    sizes = weights.sum(axis=2, dtype=float)
    pi = sizes / sizes.sum(axis=1, keepdims=True)
    mu = weights @ transposed(rows) / sizes[..., None]
    return pi, mu


def _rows_of(sample: Sample, samples: Array) -> Array:
    """Return the rows of the samples with these indices, without copying rows that they share."""
    return sample.rows if len(sample.rows) == 1 else sample.rows[samples]


def _best_class_indicators(scores: Array) -> Array:
    """Mark each row's class with the highest score. Scores and indicators are (S, g, n)."""
    g = scores.shape[1]
    best_classes = bayes_codes(scores.swapaxes(0, 1))  # (S, n)
    return best_classes[:, None] == np.arange(g)[:, None]


def _iterate(sample: Sample, step: Step, start: Array, iter_max: int) -> tuple[Array, Array]:
    """Repeat ``step`` from the class weights ``start``, and return the last weights and statuses.

    Labelled rows keep their classes. A sample leaves the batch as soon as it has converged.
    """
    weights = start.astype(float)
    status = np.full(len(weights), Status.ITERATION_LIMIT, dtype=int)

    # These four arrays cover only the samples that have not yet converged.
    active = np.arange(len(weights))
    current = weights
    labelled = sample.labelled
    unlabelled = sample.unlabelled[:, None]
    for _ in range(iter_max):
        probabilities = step(active, current).astype(float, copy=False)
        updated = labelled + unlabelled * probabilities
        has_changed = np.abs(updated - current) > _PROBABILITY_TOLERANCE * unlabelled
        is_moving = has_changed.any(axis=(1, 2))
        current = updated
        if is_moving.all():
            continue

        weights[active] = current
        status[active[~is_moving]] = Status.CONVERGED
        active = active[is_moving]
        current = current[is_moving]
        labelled = labelled[is_moving]
        unlabelled = unlabelled[is_moving]
        if len(active) == 0:
            break
    weights[active] = current
    return weights, status


# The nearest mean classifier.


def _spherical_fit(rows: Array, weights: Array) -> _SphericalFit:
    """Estimate the class means, and σ² = (mean of |y|² − Σ_k π_k |μ_k|²) / p."""
    pi, mu = _class_means(rows, weights)
    counts = weights.sum(axis=1, dtype=float)  # (S, n)
    row_squares = (rows**2).mean(axis=1)
    mean_square = (counts * row_squares).sum(axis=1) / counts.sum(axis=1)
    class_squares = (mu**2).mean(axis=2)  # (S, g)
    variance = mean_square - (pi * class_squares).sum(axis=1)
    return _SphericalFit(mu, variance, mean_square)


def _shifted_spherical_fit(sample: Sample) -> _SphericalFit:
    """Fit the labelled rows, and shift the class means by m* − m.

    Here m* is the mean of all rows, and m that of the labelled rows. The variance of the labelled
    rows about the shifted means is larger by |m* − m|² / p.
    """
    mu, variance, mean_square = _spherical_fit(sample.rows, sample.labelled)
    labelled_counts = sample.labelled.sum(axis=1)
    both_counts = np.stack([labelled_counts, sample.counts], axis=1)  # (S, 2, n)
    _, both_means = _class_means(sample.rows, both_counts)  # m and m*
    shift = np.diff(both_means, axis=1)  # (S, 1, p)
    added_variance = (shift**2).mean(axis=(1, 2))
    return _SphericalFit(mu + shift, variance + added_variance, mean_square)


def _nearest_mean_step(sample: Sample, method: str, samples: Array, weights: Array) -> Array:
    """Make a `Step` with the scores (μ_k'y − |μ_k|² / 2) / σ².

    Self-learning chooses the class with the highest score, and EM takes the scores' softmax.
    """
    rows = _rows_of(sample, samples)
    mu, variance, mean_square = _spherical_fit(rows, weights)
    scores = mu @ rows - (mu**2).sum(axis=2, keepdims=True) / 2  # (B, g, n)
    if method == "self_learning":
        return _best_class_indicators(scores)

    # With one label in each class the variance is zero. The floor then makes the first step assign
    # each row to its nearest mean.
    variance = np.maximum(variance, _SINGULAR * mean_square)
    scores /= np.where(variance > 0, variance, 1)[:, None, None]
    _, tau, _ = posterior(scores.swapaxes(0, 1))
    return tau.swapaxes(0, 1)


# Linear discriminant analysis, on whitened rows.


def _second_moments(rows: Array, counts: Array) -> Array:
    """Return the mean of yy' (S, p, p) under the counts (S, n)."""
    row_proportions = counts / counts.sum(axis=1, keepdims=True)
    return moments(rows, row_proportions[:, None])[:, 0, 1:, 1:]


def _within_covariance(second_moments: Array, pi: Array, mu: Array) -> Array:
    """Return the pooled covariance (S, p, p), which is the mean of yy' less Σ_k π_k μ_k μ_k'."""
    return second_moments - transposed(mu) @ (pi[..., None] * mu)


def _is_singular(covariance: Array) -> Array:
    """Tell which covariances (S, p, p) of whitened rows are singular up to rounding."""
    smallest_eigenvalues = np.linalg.eigvalsh(covariance)[:, 0]
    return smallest_eigenvalues < _SINGULAR


def _lda_indicators(rows: Array, pi: Array, mu: Array, sigma: Array) -> Array:
    """Mark each row's class with the highest log π_k + μ_k'Σ⁻¹y − μ_k'Σ⁻¹μ_k / 2: (S, g, n)."""
    # The ridge only keeps a singular sample, which is refused later, from stopping its batch.
    ridge = _SINGULAR * np.eye(mu.shape[2])
    slopes = transposed(np.linalg.solve(sigma + ridge, transposed(mu)))  # (S, g, p)
    intercepts = np.log(pi) - (slopes * mu).sum(axis=2) / 2  # (S, g)
    return _best_class_indicators(slopes @ rows + intercepts[..., None])


def _supervised_weights(whitened: Sample, second_moments: Array) -> Array:
    """Label the unlabelled rows by supervised LDA, and return the class weights of all rows.

    ``second_moments`` are those of all rows. If the labelled rows' covariance is singular, the
    covariance of all rows is added to it, with the weight of one row.
    """
    rows = whitened.rows
    labelled_counts = whitened.labelled.sum(axis=1, dtype=float)  # (S, n)
    pi, mu = _class_means(rows, whitened.labelled)
    sigma = _within_covariance(_second_moments(rows, labelled_counts), pi, mu)

    one_class_pi, overall_mean = _class_means(rows, whitened.counts[:, None])
    total_covariance = _within_covariance(second_moments, one_class_pi, overall_mean)
    weight_of_one_row = 1 / labelled_counts.sum(axis=1)
    added_weight = np.where(_is_singular(sigma), weight_of_one_row, 0.0)
    sigma += added_weight[:, None, None] * total_covariance

    indicators = _lda_indicators(rows, pi, mu, sigma)
    return whitened.labelled + whitened.unlabelled[:, None] * indicators


def _self_learning_lda(whitened: Sample, iter_max: int) -> DiscriminantEstimates:
    """Fit LDA by self-learning, starting from the supervised fit."""
    # Relabelling does not change the second moments of all rows, so they are computed once.
    second_moments = _second_moments(whitened.rows, whitened.counts)

    def step(samples: Array, weights: Array) -> Array:
        """Refit LDA to these samples, and classify their rows."""
        rows = _rows_of(whitened, samples)
        pi, mu = _class_means(rows, weights)
        sigma = _within_covariance(second_moments[samples], pi, mu)
        return _lda_indicators(rows, pi, mu, sigma)

    start = _supervised_weights(whitened, second_moments)
    weights, status = _iterate(whitened, step, start, iter_max)
    pi, mu = _class_means(whitened.rows, weights)
    sigma = _within_covariance(second_moments, pi, mu)

    failed = _is_singular(sigma)
    status[failed] = Status.COLLAPSED
    sigma[failed] = np.eye(mu.shape[2])
    return DiscriminantEstimates(Mixture(pi, mu, sigma[:, None]), status)


def _constrained_lda(whitened: Sample) -> DiscriminantEstimates:
    """Fit LDA to the labelled rows after the map y → A(y − m) + m*.

    The labelled rows have the mean m and covariance T, and all rows have m* and T*. The matrix A
    must satisfy A T A' = T*. With T = LL', this package takes

        A = L (L⁻¹ T* L⁻ᵀ)^½ L⁻¹.

    That matrix is the same for every factor L, so the fit does not depend on the units.
    """
    supervised, status = fit_lda(whitened, "supervised")
    pi = supervised.pi
    within = supervised.sigma[:, 0]  # (S, p, p)
    deviations = supervised.mu - pi[:, None] @ supervised.mu  # μ_k − m (S, g, p)
    between = transposed(deviations) @ (pi[..., None] * deviations)
    factor = np.linalg.cholesky(within + between)  # L
    inverse_factor = np.linalg.inv(factor)

    _, overall_mean = _class_means(whitened.rows, whitened.counts[:, None])  # m* (S, 1, p)
    second_moments = _second_moments(whitened.rows, whitened.counts)
    total_covariance = second_moments - outer(overall_mean[:, 0], overall_mean[:, 0])  # T*

    relative_covariance = inverse_factor @ total_covariance @ transposed(inverse_factor)
    eigenvalues, eigenvectors = np.linalg.eigh(relative_covariance)
    eigenvalues[status == Status.COLLAPSED] = 1  # so that a placeholder has a square root
    square_root = (eigenvectors * np.sqrt(eigenvalues)[:, None]) @ transposed(eigenvectors)
    linear_map = factor @ square_root @ inverse_factor  # A

    mu = deviations @ transposed(linear_map) + overall_mean
    sigma = linear_map @ within @ transposed(linear_map)
    return DiscriminantEstimates(Mixture(pi, mu, sigma[:, None]), status)
