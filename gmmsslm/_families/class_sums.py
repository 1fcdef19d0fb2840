"""Each class's sums of (1, y)(1, y)', from which Gaussian-like families start."""

from collections.abc import Callable

import numpy as np

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.mixture import Mixture, from_moments

_SPIKE_VARIANCE = 1e-3


def few_labels(p: int) -> int:
    """With fewer labels than this, a class has no reliable covariance of its own."""
    return 3 * (p + 1)


class ClassSums:
    """For standardised rows (S or 1, p, n). Every array ends in the axes (p + 1, p + 1)."""

    def __init__(self, rows: Array, sample: Sample, spec: Spec) -> None:
        self.rows, self.spec, self.p = rows, spec, rows.shape[1]
        weights = np.concatenate([sample.labelled, sample.unlabelled[:, None]], axis=1)
        sums = moments(rows, weights)
        self.unlabelled = sums[:, -1]  # (S, ...)
        self.total = sums.sum(1)  # (S, ...)
        self.average_row = self.total[:, None] / self.total[:, None, :1, :1]  # (S, 1, ...)
        # A prior is so many average rows more in each class.
        self.labelled = sums[:, :-1] + spec.prior * self.average_row  # (S, g, ...)

    def guess(self, shares: Array | None, samples: Array) -> Mixture:
        """Fits to the labelled rows and k guesses (B, k, g, n) at the others: a batch of B·k."""
        labelled = self.labelled[samples]
        # A class with few labels has no covariance of its own yet, so lend it one average row.
        few = labelled[..., :1, :1] < few_labels(self.p)
        sums = labelled + np.where(few, 1.0, 1e-3) * self.average_row[samples]
        if shares is not None:
            count, guesses, g, n = shares.shape
            rows = self.rows if len(self.rows) == 1 else self.rows[samples]
            guessed = moments(rows, shares.reshape(count, guesses * g, n))
            sums = sums.repeat(guesses, axis=0) + guessed.reshape(-1, *sums.shape[1:])
        return from_moments(sums, self.spec.common)

    def spikes(self, samples: Array, standardised: Callable[[], Mixture]) -> Array | None:
        """Fits with a thin class on a handful of rows, whose labels do not pin it down."""
        if self.spec.common or self.spec.prior or not self.p:
            return None
        loose = self.labelled[samples, :, 0, 0] <= self.p
        if not loose.any():
            return None
        mixture = standardised()
        small = mixture.pi * self.total[samples, :1, 0] < few_labels(self.p)
        thin = np.linalg.eigvalsh(mixture.sigma)[..., 0] < _SPIKE_VARIANCE
        return (loose & small & thin).any(1)
