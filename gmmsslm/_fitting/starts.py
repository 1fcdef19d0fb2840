"""Starting values for the search, and the subsample on which a large sample tries them.

A starting value is a guess at how each unlabelled row's count divides among the g classes. For B
samples and k guesses these class weights are (B, k, g, n), and `Family.start` turns them into θ
(B·k, s). In every function, ``samples`` (B,) gives the indices of the samples.

No starting value depends on the units, or on the order of the rows, columns or classes, so no fit
does. The constructions are this package's own.
"""

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.family import Family
from gmmsslm._core.sample import Sample

# The standard deviation of the intercept of a scattered start's linear score.
_INTERCEPT_SD = 0.7
# The root mean square length of that score's vector of slopes, on whitened rows.
_SLOPE_LENGTH = 1.5
# The scores are clipped to this size, so that their exponentials are finite and positive.
_LARGEST_SCORE = 30
# A one-class start gives the first fraction of each unlabelled row to its class, and divides the
# second fraction equally among all classes.
_ONE_CLASS_FRACTION = 0.9
_DIVIDED_FRACTION = 0.1
# The size of the term that orders different rows at the same distance from the centre.
_TIE_BREAK = 1e-9


def labelled_start(family: Family, samples: Array) -> Array:
    """Return the estimate of θ from the labelled rows alone: (B, s)."""
    return family.start(None, samples)


def even_start(family: Family, samples: Array) -> Array:
    """Return θ (B, s) with each unlabelled row divided equally among the classes.

    This suits data in which the unlabelled rows are the ones that are hard to classify.
    """
    weights = family.sample.unlabelled[samples, None, None] / family.g  # (B, 1, 1, n)
    return family.start(weights.repeat(family.g, axis=2), samples)


def one_class_starts(family: Family, samples: Array) -> Array:
    """Return g values of θ for each sample, each with most unlabelled rows in one class."""
    proportions = _ONE_CLASS_FRACTION * np.eye(family.g) + _DIVIDED_FRACTION / family.g
    unlabelled = family.sample.unlabelled[samples, None, None]  # (B, 1, 1, n)
    weights = unlabelled * proportions[..., None]  # (B, g, g, n)
    return family.start(weights, samples)


def scattered_starts(family: Family, samples: Array, count: int) -> Array:
    """Return ``count`` values of θ for each sample, which split the unlabelled rows along planes.

    Each class gets a linear score b₀ + b'u, where u holds the row's coordinates on the
    `_intrinsic_axes`. An unlabelled row is divided among the classes by the softmax of the scores.
    The coefficients are normal draws from a fixed seed, so they are the same in every fit.
    """
    sample = family.sample._replace(rows=family.standard_rows).select(samples)
    p = sample.rows.shape[1]
    axes = _intrinsic_axes(sample.rows, sample.counts)
    coordinates = transposed(axes) @ sample.rows  # (B, p, n)

    planes = np.random.default_rng(0).standard_normal((count, family.g, p + 1))
    planes[..., 0] *= _INTERCEPT_SD
    planes[..., 1:] *= _SLOPE_LENGTH / np.sqrt(p)

    # The planes go to the classes in the order of their labelled rows' totals on the last axis,
    # so that the names of the classes do not matter.
    class_totals = (sample.labelled @ coordinates[:, -1, :, None])[..., 0]  # (B, g)
    ranks = class_totals.argsort(axis=1).argsort(axis=1)
    planes = planes[:, ranks].swapaxes(0, 1)  # (B, count, g, p + 1)
    intercepts = planes[..., :1]
    slopes = planes[..., 1:]

    # The scores become weights in place, because the array (B, count, g, n) can be large.
    weights = intercepts + slopes @ coordinates[:, None]
    np.clip(weights, -_LARGEST_SCORE, _LARGEST_SCORE, out=weights)
    np.exp(weights, out=weights)
    weights *= sample.unlabelled[:, None, None] / weights.sum(axis=2, keepdims=True)
    return family.start(weights, samples)


def _intrinsic_axes(rows: Array, counts: Array) -> Array:
    """Return orthogonal axes, the columns of (S, p, p), that rotate with whitened rows (S, p, n).

    Whitened rows have the same variance in every direction, so higher moments must define the
    axes. They are the eigenvectors of the kurtosis matrix Σ c |y|² yy', for rows y with counts c.
    Each is signed so that its product with the skewness vector Σ c |y|² y is not negative.
    """
    squared_lengths = (rows**2).sum(axis=1, keepdims=True)  # (S, 1, n)
    weighted_moments = moments(rows, counts[:, None] * squared_lengths)[:, 0]
    kurtosis = weighted_moments[:, 1:, 1:]  # (S, p, p)
    skewness = weighted_moments[:, :1, 1:]  # (S, 1, p)
    _, axes = np.linalg.eigh(kurtosis)
    signs = np.where(skewness @ axes < 0, -1.0, 1.0)
    return axes * signs


def subsample(family: Family, size: int) -> Sample:
    """Return about ``size`` rows of a single sample, weighted to represent all of it.

    The strata are the labelled rows of each class, and the unlabelled rows. Each is thinned in
    proportion to its size, but not below half of an equal allocation, so a rare class keeps all
    its labels. Rows are chosen by their distance from the centre, so their order does not matter.
    """
    sample = family.sample
    rows = family.standard_rows[0]  # (p, n)
    p, n = rows.shape
    tie_break_direction = _TIE_BREAK * np.sin(np.arange(1, p + 1))
    distances = np.einsum("in,in->n", rows, rows) + tie_break_direction @ rows

    strata = [*sample.labelled[0], sample.unlabelled[0]]  # the counts (n,) in each
    least_allocation = size // (2 * len(strata))
    chosen_rows = []
    weight_blocks = []
    for stratum, counts in enumerate(strata):
        members = np.flatnonzero(counts)
        member_weights = counts[members]
        allocation = max(size * len(members) // n, least_allocation)
        if len(members) > allocation:
            members = members[np.argsort(distances[members])]
            positions, member_weights = _systematic_sample(counts[members], allocation)
            members = members[positions]
        block = np.zeros((len(strata), len(members)))
        block[stratum] = member_weights
        chosen_rows.append(members)
        weight_blocks.append(block)

    weights = np.concatenate(weight_blocks, axis=1)[None]  # (1, g + 1, chosen rows)
    thinned = sample.take(np.concatenate(chosen_rows))
    return thinned._replace(labelled=weights[:, :-1], unlabelled=weights[:, -1])


def _systematic_sample(counts: Array, size: int) -> tuple[Array, Array]:
    """Choose ``size`` positions at equal steps of the cumulative counts, and give their weights.

    The weights are equal, and have the same total as the counts.
    """
    cumulative_counts = np.cumsum(counts, dtype=float)
    weights = np.full(size, cumulative_counts[-1] / size)
    # An irrational offset keeps the steps off the boundaries between rows, where rounding decides.
    targets = np.cumsum(weights) - weights / np.e
    return np.searchsorted(cumulative_counts, targets), weights
