"""Batches of partly labelled samples."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array


class Sample(NamedTuple):
    """S samples, each a set of rows with how often every row was seen with and without a label.

    ``rows`` is (S, p, n), or (1, p, n) when all samples share their rows and differ in the
    counts, as bootstrap resamples do. ``labelled`` is (S, g, n) and ``unlabelled`` is (S, n);
    both may be boolean, and need not be whole numbers.

    The rest are optional, and have S or 1 on their first axis. ``late`` (S, n) marks the labelled
    rows that were gaps at first. ``covariates`` (S, c, n) bear on the chance of a gap.
    ``evidence`` (S, g, n) is log P(a row's votes | class). ``unseen`` (S, n) marks the rows that
    nobody was asked to label.
    """

    rows: Array
    labelled: Array
    unlabelled: Array
    late: Array | None = None
    covariates: Array | None = None
    evidence: Array | None = None
    unseen: Array | None = None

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
        rows, labelled, unlabelled, *others = self
        shared: Any = (x if x is None or len(x) == 1 else x[samples] for x in (rows, *others))
        return Sample(next(shared), labelled[samples], unlabelled[samples], *shared)

    def take(self, chosen: Array) -> "Sample":
        """Only these rows of every sample."""
        parts: Any = (None if part is None else part.take(chosen, axis=-1) for part in self)
        return Sample(*parts)

    def only_labelled(self) -> "Sample":
        return self._replace(unlabelled=np.zeros_like(self.unlabelled))


class LabelData(NamedTuple):
    """What is recorded about the rows' labels, laid out like scores: (g, S, n) or (S, n)."""

    labelled: Array  # c_k
    unlabelled: Array
    missing: Array  # the gaps that a mechanism explains: the unlabelled rows and the late ones
    counts: Array
    late: Array | None = None  # the part of c_k that came in a second round
    covariates: Array | None = None  # (c, S, n)
    evidence: Array | None = None  # (g, S, n)
    asked: Array | None = None  # 0 for a row that nobody was asked to label, else 1

    @classmethod
    def of(cls, sample: Sample) -> "LabelData":
        labelled, unlabelled = sample.labelled.swapaxes(0, 1), sample.unlabelled.astype(float)
        late = None if sample.late is None else 1.0 * labelled * sample.late
        missing = unlabelled if late is None else unlabelled + late.sum(0)
        others = (
            None if x is None else np.broadcast_to(x.swapaxes(0, 1), (x.shape[1], *missing.shape))
            for x in (sample.covariates, sample.evidence)
        )
        covariates, evidence = others
        asked = None if sample.unseen is None else ~sample.unseen * np.ones_like(missing)
        return cls(labelled, unlabelled, missing, sample.counts, late, covariates, evidence, asked)

    def for_mechanism(self) -> "LabelData":
        """What a label model sees: only the rows that someone was asked to label."""
        if self.asked is None:
            return self
        names = ("labelled", "unlabelled", "missing", "counts", "late")
        parts = {name: x * self.asked for name in names if (x := getattr(self, name)) is not None}
        return self._replace(asked=None, **parts)

    def take(self, samples: Any, rows: Any) -> "LabelData":
        parts: Any = (None if part is None else part[..., samples, rows] for part in self)
        return LabelData(*parts)
