"""Dividing the rows of an audit between its strata."""

import numpy as np

from gmmsslm._assessment.true_classes import TrueClasses
from gmmsslm._core.arrays import Array

# The intervals' coverage was measured for audits of at least this many rows of a kind.
MIN_AUDIT = 10
# The advice guards against this proportion of wrong labels, since before an audit none is known.
_WRONG_LABELS = 0.1


def equal_allocation(size: int, available: Array) -> Array:
    """Divide a number of rows as equally as possible between strata with so many rows each."""
    allocation = np.zeros(len(available), dtype=int)
    for n_left, stratum in zip(range(len(available), 0, -1), available.argsort(), strict=True):
        allocation[stratum] = min(available[stratum], (size - allocation.sum()) // n_left)
    return allocation


def advised_split(size: int, true_classes: TrueClasses) -> tuple[int, int]:
    """Divide a new audit between the unlabelled and the labelled rows, by Neyman's allocation.

    Each kind gets rows in proportion to its total weight times the standard deviation of a row's
    error. That is √(mean of e(1 − e)) for the unlabelled rows, where e is a row's probability of
    being misclassified, and √(0.1 · 0.9) for the labelled ones. Each kind gets at least 10 rows.
    """
    data = true_classes.totals.data
    is_open = (data.known < 0) & (data.weights > 0)
    unlabelled = is_open & (data.labels < 0)
    labelled = is_open & (data.labels >= 0)
    size = min(size, int(is_open.sum()))

    predicted = true_classes.predictions[0].predicted
    p_right = (true_classes.preliminary * predicted).sum(axis=0)
    variances = np.where(labelled, _WRONG_LABELS * (1 - _WRONG_LABELS), p_right * (1 - p_right))
    # The total weight W times √(Σ w v / W).
    unlabelled_need, labelled_need = (
        np.sqrt(data.weights[rows].sum() * (data.weights * variances.clip(0))[rows].sum())
        for rows in (unlabelled, labelled)
    )
    n_labelled = round(size * labelled_need / max(unlabelled_need + labelled_need, 1e-9))
    n_labelled = min(max(n_labelled, MIN_AUDIT), max(size - MIN_AUDIT, 0))
    n_labelled = int(np.clip(n_labelled, size - unlabelled.sum(), labelled.sum()))
    return size - n_labelled, n_labelled
