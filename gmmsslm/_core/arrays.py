"""Small functions on arrays.

The rows (observations) of a data set lie along the last axis, so data have the shape (p, n).
Any leading axes hold independent problems.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LOG_2PI = float(np.log(2 * np.pi))

# The number of entries in one chunk's temporary array, which should fit in the processor's cache.
_CHUNK_ENTRIES = 2**16
# With more features than this, dropping rows of weight zero costs less than multiplying them.
_MANY_FEATURES = 20


def chunks(n: int, entries_per_row: int, least: int = 256) -> Iterator[slice]:
    """Divide n rows into slices that are small enough to be processed within the cache.

    ``entries_per_row`` is the number of temporary values that the caller needs for each row.
    Every slice but the last has at least ``least`` rows.
    """
    size = max(least, _CHUNK_ENTRIES // entries_per_row)
    return (slice(first, first + size) for first in range(0, n, size))


def transposed(matrices: Array) -> Array:
    """Transpose each matrix of a stack, from (..., a, b) to (..., b, a)."""
    return matrices.swapaxes(-1, -2)


def outer(left: Array, right: Array) -> Array:
    """Return the outer products (..., a, b) of two stacks of vectors, (..., a) and (..., b)."""
    return left[..., :, None] * right[..., None, :]


def with_intercept(rows: Array) -> Array:
    """Put a constant feature of ones before the others, from (..., p, n) to (..., p + 1, n)."""
    *batch_shape, p, n = rows.shape
    extended = np.empty((*batch_shape, p + 1, n))
    extended[..., 0, :] = 1
    extended[..., 1:, :] = rows
    return extended


def moments(rows: Array, weights: Array) -> Array:
    """Return the weighted sums Σ_j w_j (1, y_j)(1, y_j)' over the rows y_j.

    ``rows`` is (S, p, n), and ``weights`` is (S, k, n), with k sets of weights such as one for
    each class. Either may have 1 in place of S. The result is (S, k, p + 1, p + 1). Each matrix
    holds the total weight, the weighted sums, and the weighted sums of squares and products.
    """
    p, n = rows.shape[-2:]
    n_samples = max(len(rows), len(weights))
    n_sets = weights.shape[1]
    if n_sets > 1 and p > _MANY_FEATURES:
        return _moments_of_each_set(rows, weights)

    total = np.zeros((n_samples, n_sets, p + 1, p + 1))
    for chunk in chunks(n, n_samples * n_sets * (p + 1)):
        extended = with_intercept(rows[:, None, :, chunk])  # (S, 1, p + 1, rows)
        total += (extended * weights[:, :, None, chunk]) @ transposed(extended)
    return total


def _moments_of_each_set(rows: Array, weights: Array) -> Array:
    """Compute `moments` for one set of weights at a time, without its rows of weight zero."""
    sums = []
    for k in range(weights.shape[1]):
        used = np.flatnonzero(weights[:, k].any(axis=0))
        one_set = weights[:, [k]]  # (S, 1, n)
        sums.append(moments(rows[..., used], one_set[..., used]))
    return np.concatenate(sums, axis=1)


def consecutive(lengths: Iterable[int]) -> list[slice]:
    """Return slices of these lengths, one after another, with the first starting at 0."""
    boundaries = accumulate(map(int, lengths), initial=0)
    return [slice(start, stop) for start, stop in pairwise(boundaries)]
