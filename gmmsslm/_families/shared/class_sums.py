"""Each class's sums of (1, y)(1, y)', from which Gaussian-like families start."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._families.shared.whitening import has_missing_values

_SPIKE_VARIANCE = 1e-3
_PILOT_STEPS = 6


def few_labels(p: int) -> int:
    """With fewer labels than this, a class has no reliable covariance of its own."""
    return 3 * (p + 1)


class ClassSums:
    """For standardised rows (S or 1, p, n). Every array ends in the axes (p + 1, p + 1)."""

    def __init__(self, rows: Array, sample: Sample, spec: Spec) -> None:
        self.spec, self.p = spec, rows.shape[1]
        self.blank = np.isnan(rows[0]) if has_missing_values(rows) else None
        self.rows = rows if self.blank is None else np.nan_to_num(rows)
        weights = np.concatenate([sample.labelled, sample.unlabelled[:, None]], axis=1)
        sums = self._moments(self.rows, weights)
        self.unlabelled = sums[:, -1]  # (S, ...)
        self.total = sums.sum(1)  # (S, ...)
        self.average_row = self.total[:, None] / self.total[:, None, :1, :1]  # (S, 1, ...)
        # A prior is so many average rows more in each class.
        self.labelled = sums[:, :-1] + spec.prior * self.average_row  # (S, g, ...)
        # Shrinkage is ``pseudo_rows`` (S, g) more, which say only that the covariance is
        # ``target``.
        self.pseudo_rows = self.target = np.zeros(0)
        self.shrinks = spec.shrinkage > 0 and not spec.diagonal
        if self.shrinks:
            counts, variances = self._diagonal_pilot(sample)
            odds = spec.shrinkage / (1 - spec.shrinkage)
            self.pseudo_rows = spec.density_weight * odds * counts
            self.target = variances[..., None] * np.eye(self.p)  # (S, g or 1, p, p)

    def _moments(self, rows: Array, weights: Array) -> Array:
        """A blank counts as a value of mean 0 and variance 1: enough for a start, or a prior."""
        sums = moments(rows, weights)
        if self.blank is not None:
            each = np.arange(1, self.p + 1)
            sums[..., each, each] += weights @ self.blank.T.astype(float)
        return sums

    def _diagonal_pilot(self, sample: Sample) -> tuple[Array, Array]:
        """Class sizes (S, g) and variances (S, g or 1, p), from a short diagonal EM."""
        seen = np.ones(self.rows.shape[1:]) if self.blank is None else 1.0 - self.blank
        terms = np.stack(np.broadcast_arrays(seen, self.rows, self.rows**2))  # (3, S, p, n)
        average = (terms @ sample.counts[..., None] / self.total[:, :1, :1]).swapaxes(2, 3)
        weights, unlabelled = sample.labelled.astype(float), sample.unlabelled[:, None]
        for steps_left in reversed(range(_PILOT_STEPS if unlabelled.any() else 1)):
            lent = self.spec.prior + (1.0 if steps_left else 1e-12)  # average rows in each class
            counts = weights.sum(2) + lent
            sizes, first, second = weights @ transposed(terms) + lent * average  # (S, g, p) each
            mu = first / sizes
            variances = np.maximum(second / sizes - mu**2, 1e-30)
            if self.spec.common:
                variances = (sizes * variances).sum(1, keepdims=True) / sizes.sum(1, keepdims=True)
            if steps_left:
                # −2 log N(y; μ, σ²) is linear in 1, y and y².
                slopes = [np.log(variances) + mu**2 / variances, -2 * mu / variances, 1 / variances]
                scores = np.log(counts)[..., None] - sum(map(np.matmul, slopes, terms)) / 2
                weights = sample.labelled + unlabelled * softmax(scores, axis=1)
        return counts, variances

    def fit(self, sums: Array, samples: Any) -> Mixture:
        """The mixture of each class's sums, shrunk but not yet of the spec's covariance form."""
        mixture = from_moments(sums, self.spec.common)
        if not self.shrinks:
            return mixture
        share = self.spec.shrinkage
        return mixture._replace(sigma=(1 - share) * mixture.sigma + share * self.target[samples])

    def guess(self, shares: Array | None, samples: Array) -> Mixture:
        """Fits to the labelled rows and k guesses (B, k, g, n) at the others: a batch of B·k."""
        labelled = self.labelled[samples]
        # A class with few labels has no covariance of its own yet, so lend it one average row.
        few = labelled[..., :1, :1] < few_labels(self.p)
        sums = labelled + np.where(few, 1.0, 1e-3) * self.average_row[samples]
        if shares is not None:
            count, guesses, g, n = shares.shape
            rows = self.rows if len(self.rows) == 1 else self.rows[samples]
            guessed = self._moments(rows, shares.reshape(count, guesses * g, n))
            sums = sums.repeat(guesses, axis=0) + guessed.reshape(-1, *sums.shape[1:])
            samples = samples.repeat(guesses)
        return self.fit(sums, samples)

    def spikes(self, samples: Array, standardised: Callable[[], Mixture]) -> Array | None:
        """Fits with a thin class on a handful of rows, whose labels do not pin it down."""
        if self.spec.covariance != "VVV" or self.spec.prior or self.shrinks or not self.p:
            return None
        loose = self.labelled[samples, :, 0, 0] <= self.p
        if not loose.any():
            return None
        mixture = standardised()
        small = mixture.pi * self.total[samples, :1, 0] < few_labels(self.p)
        thin = np.linalg.eigvalsh(mixture.sigma)[..., 0] < _SPIKE_VARIANCE
        return (loose & small & thin).any(1)
