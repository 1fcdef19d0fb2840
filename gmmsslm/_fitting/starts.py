"""Starting values, as guesses about the classes of the unlabelled rows.

No start depends on the units, or on the order of rows, columns or classes, so no fit does.
"""

import numpy as np

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture, from_moments
from gmmsslm._fitting.likelihood import Likelihood


def _mixtures(likelihood: Likelihood, samples: Array, guessed: Array | float) -> Mixture:
    """Fits to the labelled rows plus guessed moments (S, k, g, p+1, p+1), as a batch of S·k."""
    known = likelihood.known[samples]
    # A class with few labels has no covariance of its own yet, so lend it one average row.
    few = known[..., :1, :1] < 3 * (likelihood.layout.p + 1)
    sums = (known + np.where(few, 1.0, 1e-3) * likelihood.average_row[samples])[:, None] + guessed
    return from_moments(sums.reshape(-1, *sums.shape[2:]), likelihood.model.common)


def labelled_start(likelihood: Likelihood, samples: Array) -> Mixture:
    """The estimate from the labelled rows alone."""
    return _mixtures(likelihood, samples, 0.0)


def even_start(likelihood: Likelihood, samples: Array) -> Mixture:
    """The unlabelled rows shared equally, as suits rows that are hard to classify."""
    return _mixtures(likelihood, samples, likelihood.sums[samples, None, -1:] / likelihood.layout.g)


def _intrinsic_axes(rows: Array, counts: Array) -> Array:
    """Axes (S, p, p) of whitened rows that turn with them: by kurtosis, signed by skewness."""
    tails = moments(rows, counts[:, None] * (rows**2).sum(1, keepdims=True))[:, 0]
    axes = np.linalg.eigh(tails[:, 1:, 1:])[1]
    return axes * np.where(tails[:, :1, 1:] @ axes < 0, -1.0, 1.0)


def scattered_starts(likelihood: Likelihood, samples: Array, count: int) -> Mixture:
    """``count`` starts per sample that split the unlabelled rows along a fixed list of planes."""
    g, p = likelihood.layout.g, likelihood.layout.p
    sample = likelihood.sample.select(samples)
    axes = _intrinsic_axes(sample.rows, sample.counts)
    order = (likelihood.known[samples][:, :, :1, 1:] @ axes[:, None, :, -1:])[:, :, 0, 0]
    ranks = order.argsort(1).argsort(1)
    planes = np.random.default_rng(0).standard_normal((count, g, p + 1))
    planes[..., 0] *= 0.7
    planes[..., 1:] *= 1.5 / np.sqrt(p)
    coordinates = transposed(axes) @ sample.rows
    guessed = []
    for plane in planes:
        shares = np.exp(np.clip(plane[ranks, :1] + plane[ranks, 1:] @ coordinates, -30, 30))
        shares *= (sample.unlabelled / shares.sum(1))[:, None]
        guessed.append(moments(sample.rows, shares))
    return _mixtures(likelihood, samples, np.stack(guessed, axis=1))


def subsample(sample: Sample, size: int) -> Sample:
    """About ``size`` rows of one sample, weighted up to its totals, to try starts on.

    Each class and the unlabelled rows are subsample separately, so rare labels are all kept.
    """
    strata = [*sample.labelled[0], sample.unlabelled[0]]
    rng, share = np.random.default_rng(0), size / sample.rows.shape[2]
    chosen, weights = [], []
    for k, counts in enumerate(strata):
        members = np.flatnonzero(counts)
        wanted = max(int(share * len(members)), size // (2 * len(strata)))
        if len(members) > wanted:
            members = members[rng.choice(len(members), wanted, replace=False)]
        weight = np.zeros((len(strata), len(members)))
        weight[k] = counts[members] * (counts.sum() / (counts[members].sum() or 1))
        chosen.append(members)
        weights.append(weight)
    joined = np.concatenate(weights, axis=1)[None]
    return Sample(sample.rows[..., np.concatenate(chosen)], joined[:, :-1], joined[:, -1])
