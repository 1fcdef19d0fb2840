"""A hash of each row that does not depend on how the table is presented.

The keys stay the same if the rows or columns are reordered, if a feature changes its units or its
sign, and if classes or levels are renamed. Rows are sorted by their keys before they are assigned
to folds, so the folds have the same invariance. The construction is this package's own.

Keys are unsigned 64-bit integers, and their sums wrap around. A sum does not depend on the order
of its terms, which is why keys are always combined by adding them.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.study import Study

# The constants of the SplitMix64 generator.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)

# A column is symmetric if its third central moment is at most this fraction of its third absolute
# moment. The sign of so small a skewness could be rounding error.
_SYMMETRY_TOLERANCE = 1e-7
# Proportions of votes are multiplied by this and rounded, because only integers can be hashed.
_VOTE_RESOLUTION = 2**20
# How many times the keys are refined.
_ROUNDS = 3


def row_keys(study: Study, strata: Array) -> Array:
    """Return each row's key, (n,). ``strata`` (n,) is one more factor, such as the classes.

    The name of a level must not matter, so a value is identified by the sum of the keys of the rows
    that have it. Likewise, a column is identified by the sum over its cells. A row's new key is a
    hash of its old key and of all its cells, and each such round distinguishes more rows.
    """
    # Each column has codes, which only say which rows have equal values, and invariant numbers.
    columns = [(_dense_ranks(strata), np.zeros(study.n, dtype=int))]
    for j, values in enumerate(study.features.rows):
        codes = _dense_ranks(values)
        is_factor = j in study.features.levels
        invariants = np.isnan(values) if is_factor else _signless_ranks(values, codes)
        columns.append((codes, invariants))

    keys = _initial_keys(study)
    for _ in range(_ROUNDS):
        refined = keys.copy()
        for codes, invariants in columns:
            value_keys = sums_by(codes, keys)
            cell_keys = _hash(invariants.astype(np.uint64) + value_keys[codes])
            column_key = cell_keys.sum(keepdims=True)
            refined += _hash(cell_keys + column_key)
        keys = _hash(refined)
    return keys


def sums_by(codes: Array, keys: Array) -> Array:
    """Sum the keys (n,) of the rows with each code, where the codes (n,) start at 0."""
    totals = np.zeros(codes.max() + 1, dtype=np.uint64)
    np.add.at(totals, codes, keys)
    return totals


def _initial_keys(study: Study) -> Array:
    """Hash each row's weight, whether its label was sought and is missing, and its votes, (n,)."""
    labels = study.labels
    state = 2 * _dense_ranks(study.counts) + labels.missing
    # The rows that nobody was asked to label take the negative numbers.
    state = np.where(labels.asked, state, -state - 1)
    keys = _hash(state)
    if labels.has_votes:
        rounded_votes = np.rint(labels.targets * _VOTE_RESOLUTION)  # (g, n)
        keys += _hash(rounded_votes).sum(axis=0)
    return keys


def _signless_ranks(values: Array, ranks: Array) -> Array:
    """Turn a column's dense ranks (n,) into ranks that stay the same if its sign is reversed.

    A skewed column is ranked from its short tail, and a symmetric one from the nearer extreme.
    These ranks start at 1, and a missing value gets 0.
    """
    is_observed = ~np.isnan(values)
    if not is_observed.any():
        return np.zeros(len(values), dtype=int)

    centred = values[is_observed] - values[is_observed].mean()
    scale = np.abs(centred).max() or 1  # so that the cubes cannot overflow
    cubes = (centred / scale) ** 3
    skew = cubes.sum()

    reversed_ranks = ranks[is_observed].max() - ranks
    if abs(skew) <= _SYMMETRY_TOLERANCE * np.abs(cubes).sum():
        signless = np.minimum(ranks, reversed_ranks)
    elif skew > 0:
        signless = ranks
    else:
        signless = reversed_ranks
    return np.where(is_observed, signless + 1, 0)


def _dense_ranks(values: Array) -> Array:
    """Number the distinct values 0, 1, … in increasing order, and return each row's number."""
    _, ranks = np.unique(values, return_inverse=True)
    return ranks


def _hash(values: Array) -> Array:
    """Scatter whole numbers over the 64-bit integers, by Steele, Lea and Flood's SplitMix64."""
    bits = np.asarray(values).astype(np.uint64) + _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))
