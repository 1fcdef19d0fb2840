"""A number for each row that depends on its contents alone.

It is the same under another order of rows or columns, other units and signs, and other names of
classes and levels. Folds dealt in the order of these keys then share that.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.study import Study


def _mixed(values: Array) -> Array:
    """Steele, Lea and Flood's SplitMix64, which scatters 64-bit integers. Sums wrap around."""
    x = np.asarray(values).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def sums_by(codes: Array, keys: Array) -> Array:
    """The sum of the keys of each code from 0."""
    totals = np.zeros(codes.max() + 1, dtype=np.uint64)
    np.add.at(totals, codes, keys)
    return totals


def _codes(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _signless_ranks(values: Array, codes: Array) -> Array:
    """Ranks from the short tail; in a symmetric column, from the nearer end. 0 for no value."""
    seen = ~np.isnan(values)
    if not seen.any():
        return np.zeros(len(values), dtype=int)
    centred = values[seen] - values[seen].mean()
    cubes = (centred / (np.abs(centred).max() or 1)) ** 3
    upward, downward = codes, codes[seen].max() - codes
    ranks = upward if cubes.sum() > 0 else downward
    if abs(cubes.sum()) <= 1e-7 * np.abs(cubes).sum():
        ranks = np.minimum(upward, downward)
    return np.where(seen, ranks + 1, 0)


def row_keys(study: Study, strata: Array) -> Array:
    """(n,). ``strata`` is one more column of names, such as the classes."""
    features = study.features
    columns = [(_codes(strata), np.zeros(study.n, dtype=int))]
    for j, values in enumerate(features.rows):
        codes = _codes(values)
        own = np.isnan(values) if j in features.levels else _signless_ranks(values, codes)
        columns.append((codes, own))

    keys = _mixed(
        (2 * _codes(study.counts) + study.labels.missing) * np.where(study.labels.asked, 1, -1)
        - ~study.labels.asked
    )
    if study.labels.votes is not None:
        keys += _mixed(np.rint(study.labels.targets * 2**20)).sum(0)
    # A value is known by the rows that hold it, and a column by all its values. Each round of
    # that tells apart more of the rows, where names alone differ.
    for _ in range(3):
        refined = keys.copy()
        for codes, own in columns:
            cells = _mixed(own.astype(np.uint64) + sums_by(codes, keys)[codes])
            refined += _mixed(cells + cells.sum(keepdims=True))
        keys = _mixed(refined)
    return keys
