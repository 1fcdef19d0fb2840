"""Starting values, as guesses (B, k, g, n) at how the unlabelled rows share out among the classes.

No start depends on the units, or on the order of rows, columns or classes, so no fit does.
"""

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.family import Family
from gmmsslm._core.sample import Sample


def labelled_start(family: Family, samples: Array) -> Array:
    """The estimate from the labelled rows alone."""
    return family.start(None, samples)


def even_start(family: Family, samples: Array) -> Array:
    """The unlabelled rows shared equally, as suits rows that are hard to classify."""
    shares = family.sample.unlabelled[samples, None, None] / family.g
    return family.start(shares.repeat(family.g, axis=2), samples)


def _intrinsic_axes(rows: Array, counts: Array) -> Array:
    """Axes (S, p, p) of whitened rows that turn with them: by kurtosis, signed by skewness."""
    tails = moments(rows, counts[:, None] * (rows**2).sum(1, keepdims=True))[:, 0]
    axes = np.linalg.eigh(tails[:, 1:, 1:])[1]
    return axes * np.where(tails[:, :1, 1:] @ axes < 0, -1.0, 1.0)


def scattered_starts(family: Family, samples: Array, count: int) -> Array:
    """``count`` starts per sample that split the unlabelled rows along a fixed list of planes."""
    sample = family.sample._replace(rows=family.standard_rows).select(samples)
    p = sample.rows.shape[1]
    coordinates = transposed(_intrinsic_axes(sample.rows, sample.counts)) @ sample.rows
    # A class's plane goes by its place along the last axis, not by its name.
    places = (sample.labelled @ coordinates[:, -1, :, None])[..., 0]
    ranks = places.argsort(1).argsort(1)
    planes = np.random.default_rng(0).standard_normal((count, family.g, p + 1))
    planes[..., 0] *= 0.7
    planes[..., 1:] *= 1.5 / np.sqrt(p)
    planes = planes[:, ranks].swapaxes(0, 1)  # (B, count, g, p + 1)
    shares = np.exp(np.clip(planes[..., :1] + planes[..., 1:] @ coordinates[:, None], -30, 30))
    shares *= sample.unlabelled[:, None, None] / shares.sum(2, keepdims=True)
    return family.start(shares, samples)


def subsample(family: Family, size: int) -> Sample:
    """About ``size`` rows of one sample, weighted up to its totals, to try starts on.

    Each class and the unlabelled rows are thinned separately, so rare labels are all kept. Rows
    are taken at even steps of their distance from the centre, so their order does not matter.
    """
    sample, rows = family.sample, family.standard_rows[0]
    # The second term only decides between different rows at the same distance.
    distances = (
        np.einsum("in,in->n", rows, rows) + 1e-9 * np.sin(np.arange(1, len(rows) + 1)) @ rows
    )
    strata = [*sample.labelled[0], sample.unlabelled[0]]
    chosen, weights = [], []
    for k, counts in enumerate(strata):
        members = np.flatnonzero(counts)
        kept = counts[members]
        wanted = max(size * len(members) // len(distances), size // (2 * len(strata)))
        if len(members) > wanted:
            members = members[np.argsort(distances[members])]
            reached = np.cumsum(counts[members], dtype=float)
            kept = np.full(wanted, reached[-1] / wanted)
            members = members[np.searchsorted(reached, np.cumsum(kept) - kept / np.e)]
        weight = np.zeros((len(strata), len(members)))
        weight[k] = kept
        chosen.append(members)
        weights.append(weight)
    joined = np.concatenate(weights, axis=1)[None]
    return sample.take(np.concatenate(chosen))._replace(
        labelled=joined[:, :-1], unlabelled=joined[:, -1]
    )


def one_class_starts(family: Family, samples: Array) -> Array:
    """g starts per sample, each with nearly all the unlabelled rows in one class."""
    shares = 0.9 * np.eye(family.g) + 0.1 / family.g
    return family.start(family.sample.unlabelled[samples, None, None] * shares[..., None], samples)
