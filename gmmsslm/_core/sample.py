"""Batches of partly labelled samples, as arrays."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array


class Sample(NamedTuple):
    """S samples of n rows, with how often each row was observed with each label and without one.

    Weights, bootstrap resamples and folds are all expressed as these counts. The counts may be
    boolean, and need not be whole numbers.

    The features and the optional fields may have 1 in place of S. They are then common to all
    samples, as they are for bootstrap resamples, which differ only in their counts.
    """

    # The features (S, p, n).
    rows: Array
    # Each row's count with each label (S, g, n).
    labelled: Array
    # Each row's count without a label (S, n).
    unlabelled: Array
    # Marks the labelled rows whose labels were missing at first and obtained later (S, n).
    late: Array | None = None
    # The c covariates of the missingness mechanism (S, c, n).
    covariates: Array | None = None
    # log P(the raters' votes on the row | class) (S, g, n).
    evidence: Array | None = None
    # Marks the rows that nobody was asked to label (S, n).
    unseen: Array | None = None

    @classmethod
    def from_codes(cls, rows: Array, codes: Array, g: int, counts: Array | None = None) -> "Sample":
        """Build samples from class codes (S or 1, n) and, optionally, the rows' counts (S, n).

        The codes are 0 to g − 1 for the classes, and −1 for a missing label.
        """
        labelled = codes[:, None, :] == np.arange(g)[:, None]  # (S or 1, g, n)
        unlabelled = codes < 0
        if counts is None:
            return cls(rows, labelled, unlabelled)
        return cls(rows, labelled * counts[:, None, :], unlabelled * counts)

    @property
    def counts(self) -> Array:
        """Each row's total count, with or without a label (S, n)."""
        return self.labelled.sum(axis=1, dtype=float) + self.unlabelled

    def select(self, samples: Array) -> "Sample":
        """Keep only these samples. An array that is common to all samples is not copied."""

        def selected(values: Array | None) -> Array | None:
            """Index an optional field by sample, unless it is absent or common to all samples."""
            if values is None or len(values) == 1:
                return values
            return values[samples]

        return Sample(
            rows=self.rows if len(self.rows) == 1 else self.rows[samples],
            labelled=self.labelled[samples],
            unlabelled=self.unlabelled[samples],
            late=selected(self.late),
            covariates=selected(self.covariates),
            evidence=selected(self.evidence),
            unseen=selected(self.unseen),
        )

    def take(self, chosen: Array) -> "Sample":
        """Keep only the rows at these positions, in every sample."""
        fields: list[Any] = [
            None if field is None else field.take(chosen, axis=-1) for field in self
        ]
        return Sample(*fields)

    def only_labelled(self) -> "Sample":
        """Return the samples with every count of unlabelled rows set to zero."""
        return self._replace(unlabelled=np.zeros_like(self.unlabelled))


class LabelData(NamedTuple):
    """What a `Sample` says about its labels, with the classes first as they are in the scores."""

    # c_k, each row's count with each label (g, S, n).
    labelled: Array
    # Each row's count without a label (S, n).
    unlabelled: Array
    # The missing labels that a mechanism explains: the unlabelled count plus the late one (S, n).
    missing: Array
    # Each row's total count (S, n).
    counts: Array
    # How much of c_k was missing at first and obtained later (g, S, n).
    late: Array | None = None
    # The c covariates of the missingness mechanism (c, S, n).
    covariates: Array | None = None
    # log P(the raters' votes on the row | class) (g, S, n).
    evidence: Array | None = None
    # 0 for a row that nobody was asked to label, and 1 for any other row (S, n).
    asked: Array | None = None

    @classmethod
    def of(cls, sample: Sample) -> "LabelData":
        """Extract the label data of a batch of samples."""
        labelled = sample.labelled.swapaxes(0, 1)
        unlabelled = sample.unlabelled.astype(float)

        late = None
        missing = unlabelled
        if sample.late is not None:
            late = 1.0 * labelled * sample.late  # the 1.0 converts boolean counts to numbers
            missing = unlabelled + late.sum(axis=0)

        asked = None
        if sample.unseen is not None:
            asked = ~sample.unseen * np.ones_like(missing)

        return cls(
            labelled=labelled,
            unlabelled=unlabelled,
            missing=missing,
            counts=sample.counts,
            late=late,
            covariates=_samples_second(sample.covariates, missing.shape),
            evidence=_samples_second(sample.evidence, missing.shape),
            asked=asked,
        )

    def for_mechanism(self) -> "LabelData":
        """Set the counts to zero for the rows that nobody was asked to label.

        Those rows say nothing about why labels are missing, so a label model must not count them.
        """
        if self.asked is None:
            return self
        return self._replace(
            labelled=self.labelled * self.asked,
            unlabelled=self.unlabelled * self.asked,
            missing=self.missing * self.asked,
            counts=self.counts * self.asked,
            late=None if self.late is None else self.late * self.asked,
            asked=None,
        )

    def take(self, samples: Array | slice, rows: Array | slice) -> "LabelData":
        """Keep only these samples and these rows. At least one of the two must be a slice."""
        fields: list[Any] = [None if field is None else field[..., samples, rows] for field in self]
        return LabelData(*fields)


def _samples_second(values: Array | None, shape: tuple[int, ...]) -> Array | None:
    """View an optional array (S or 1, k, n) as (k, S, n), where ``shape`` is (S, n)."""
    if values is None:
        return None
    return np.broadcast_to(values.swapaxes(0, 1), (values.shape[1], *shape))
