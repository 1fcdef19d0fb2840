"""Batches of partly labelled samples."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array


class Sample(NamedTuple):
    """S samples, each a set of rows with how often every row was seen with and without a label.

    ``rows`` is (S, p, n), or (1, p, n) when all samples share their rows and differ in the
    counts, as bootstrap resamples do. ``labelled`` is (S, g, n) and ``unlabelled`` is (S, n);
    both may be boolean, and need not be whole numbers.
    """

    rows: Array
    labelled: Array
    unlabelled: Array

    @classmethod
    def from_codes(cls, rows: Array, codes: Array, g: int, counts: Array | None = None) -> "Sample":
        """From class codes (S or 1, n) in 0..g-1, with -1 for no label, and counts (S, n)."""
        labelled, unlabelled = codes[:, None, :] == np.arange(g)[:, None], codes < 0
        if counts is None:
            return cls(rows, labelled, unlabelled)
        return cls(rows, labelled * counts[:, None, :], unlabelled * counts)

    @property
    def counts(self) -> Array:
        return self.labelled.sum(1, dtype=float) + self.unlabelled

    def select(self, samples: Array) -> "Sample":
        rows = self.rows if len(self.rows) == 1 else self.rows[samples]
        return Sample(rows, self.labelled[samples], self.unlabelled[samples])

    def take(self, chosen: Array) -> "Sample":
        """Only these rows of every sample."""
        return Sample(*(part.take(chosen, axis=-1) for part in self))

    def only_labelled(self) -> "Sample":
        return self._replace(unlabelled=np.zeros_like(self.unlabelled))


class Records(NamedTuple):
    """What is recorded about the rows' labels, laid out like scores: (g, S, n) or (S, n)."""

    labelled: Array  # c_k
    unlabelled: Array
    missing: Array  # the gaps that a mechanism explains
    counts: Array

    @classmethod
    def of(cls, sample: Sample) -> "Records":
        unlabelled = sample.unlabelled.astype(float)
        return cls(sample.labelled.swapaxes(0, 1), unlabelled, unlabelled, sample.counts)

    def take(self, samples: Any, rows: Any) -> "Records":
        return Records(*(part[..., samples, rows] for part in self))
