"""Small array helpers.

Throughout the core the rows of a data set lie along the last axis, so data are (p, n). A leading
axis stacks B independent problems, except in scores and posteriors, which are (g, B, n).
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


LOG_2PI = float(np.log(2 * np.pi))


_CHUNK_ENTRIES = 2**16
_WIDE = 20  # features, past which products cost more than picking rows does


def chunks(n: int, entries_per_row: int, least: int = 256) -> Iterator[slice]:
    """Slices of n rows, each small enough for its temporaries to stay in the cache."""
    size = max(least, _CHUNK_ENTRIES // entries_per_row)
    return (slice(first, first + size) for first in range(0, n, size))


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def outer(left: Array, right: Array) -> Array:
    return left[..., :, None] * right[..., None, :]


def with_intercept(rows: Array) -> Array:
    """(..., p, n) to (..., p + 1, n), with a leading row of ones."""
    extended = np.empty((*rows.shape[:-2], rows.shape[-2] + 1, rows.shape[-1]))
    extended[..., 0, :] = 1
    extended[..., 1:, :] = rows
    return extended


def moments(rows: Array, weights: Array) -> Array:
    """Σ_j w_j (1, y_j)(1, y_j)' for rows (S, p, n) and weights (S, k, n): (S, k, p+1, p+1)."""
    p, n = rows.shape[-2:]
    count, kinds = max(len(rows), len(weights)), weights.shape[1]
    if kinds > 1 and p > _WIDE:  # each kind may weigh few of the rows
        used = [np.flatnonzero(weights[:, k].any(0)) for k in range(kinds)]
        sums = [moments(rows[..., x], weights[:, [k]][..., x]) for k, x in enumerate(used)]
        return np.concatenate(sums, axis=1)
    total = np.zeros((count, kinds, p + 1, p + 1))
    for part in chunks(n, count * kinds * (p + 1)):
        extended = with_intercept(rows[:, None, :, part])
        total += (extended * weights[:, :, None, part]) @ transposed(extended)
    return total


def consecutive(lengths: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after another from 0."""
    ends = np.cumsum([0, *lengths]).tolist()
    return list(map(slice, ends[:-1], ends[1:]))
