"""Batches of simulated samples, for the studies that refit a known model."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.measures import gap_chances

_ROWS_PER_BLOCK = 50_000


def replicates_per_block(n: int) -> int:
    """Enough to share the cost of each NumPy call, and few enough to keep memory small."""
    return max(1, min(250, _ROWS_PER_BLOCK // n))


def draw_samples(
    rule: Rule,
    spec: Spec,
    xi: Array,
    count: int,
    n: int,
    rng: np.random.Generator,
    observed: Array | None = None,
    covariates: Array | None = None,
) -> tuple[Sample, Sample]:
    """The same ``count`` samples twice: with labels lost by the mechanism, and with all labels.

    ``observed`` rows (p, n) lend their blanks; a rule without a density keeps them whole.
    """
    if rule.has_density or observed is None:
        rows, classes = rule.draw((count, n), rng)
        if observed is not None:
            rows = np.where(np.isnan(observed), np.nan, rows)
        log_tau = posterior(rule.scores(rows))[2]
    else:
        rows = observed[None]
        log_tau = posterior(rule.scores(rows))[2].repeat(count, axis=1)
        classes = bayes_codes(log_tau + rng.gumbel(size=log_tau.shape))
    chances = gap_chances(spec, xi, log_tau, covariates)  # (g or 1, count, n)
    own = chances[0] if len(chances) == 1 else np.take_along_axis(chances, classes[None], 0)[0]
    missing = rng.random(classes.shape) < own
    g = len(rule.pi)
    partial = Sample.from_codes(rows, np.where(missing, -1, classes), g)
    partial = partial._replace(covariates=None if covariates is None else covariates[None])
    return partial, Sample.from_codes(rows, classes, g)
