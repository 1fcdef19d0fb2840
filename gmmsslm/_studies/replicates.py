"""Batches of simulated samples, for the studies that refit a known model."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture, draw
from gmmsslm._fitting.measures import chance_missing

_ROWS_PER_BLOCK = 50_000


def replicates_per_block(n: int) -> int:
    """Enough to share the cost of each NumPy call, and few enough to keep memory small."""
    return max(1, min(250, _ROWS_PER_BLOCK // n))


def draw_samples(
    mixture: Mixture, xi: Array, count: int, n: int, rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """The same ``count`` samples twice: with labels lost by the mechanism, and with all labels."""
    rows, classes = draw(mixture, (count, n), rng)
    missing = rng.random(classes.shape) < chance_missing(mixture, xi, rows)
    g = len(mixture.pi)
    partial = Sample.from_codes(rows, np.where(missing, -1, classes), g)
    return partial, Sample.from_codes(rows, classes, g)
