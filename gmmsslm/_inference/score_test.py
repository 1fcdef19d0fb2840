"""The numeric columns as terms of a score test or a design effect."""

import numpy as np

from gmmsslm._core.arrays import Array


def centred(rows: Array, counts: Array) -> Array:
    """Each line (k, n) less its weighted mean, with 0 for a missing value."""
    means = np.nan_to_num(rows) @ counts / (~np.isnan(rows) @ counts)
    return np.nan_to_num(rows - means[:, None])


def with_squares(rows: Array, counts: Array) -> Array:
    """The lines (p, n), centred and scaled to at most 1, then their squares: (2p, n)."""
    rows = centred(rows, counts)
    rows /= np.abs(rows).max(1, keepdims=True).clip(1e-300)
    return np.vstack([rows, rows**2])
