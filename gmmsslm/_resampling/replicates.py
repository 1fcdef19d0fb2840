"""Batches of simulated samples, for the studies that refit a known model."""

import numpy as np
from scipy.special import logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MCAR_MECHANISM
from gmmsslm._results.fitted import training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit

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
    chances = missing_probabilities_by_class(spec, xi, log_tau, covariates)  # (g or 1, count, n)
    own = chances[0] if len(chances) == 1 else np.take_along_axis(chances, classes[None], 0)[0]
    missing = rng.random(classes.shape) < own
    g = len(rule.pi)
    partial = Sample.from_codes(rows, np.where(missing, -1, classes), g)
    partial = partial._replace(covariates=None if covariates is None else covariates[None])
    return partial, Sample.from_codes(rows, classes, g)


def row_places(fit: LikelihoodFit, data: Study) -> Array:
    """A row of the data for each row that its weights stand for."""
    n = round(fit.n)
    return np.searchsorted(np.cumsum(data.counts), (np.arange(n) + 0.5) * fit.n / n)


def draw_like(fit: LikelihoodFit, count: int, rng: np.random.Generator) -> tuple[Sample, Sample]:
    """Samples from the fit, as recorded and fully labelled. Blanks and covariates stay."""
    spec, xi, gaps = fit.spec, fit.estimated_xi, fit.n_unlabelled + fit.n_late
    if xi is None:
        spec, xi = (
            spec._replace(mechanism=MCAR_MECHANISM),
            logit([fit.n_missing / (fit.n - fit.n_unseen)]),
        )
    observed = covariates = None
    if fit.n_blank or spec.covariates or not fit.has_density:
        data = training_data(
            fit, "A parametric bootstrap with missing values, covariates or no density"
        )
        observed = data.features.rows[:, row_places(fit, data)]
        covariates = (
            None
            if data.covariates.terms is None
            else data.covariates.terms[:, row_places(fit, data)]
        )
    partial, complete = draw_samples(
        fit.rule, spec, xi, count, round(fit.n), rng, observed, covariates
    )
    if fit.n_unseen:
        unseen = rng.random(partial.unlabelled.shape) < fit.n_unseen / fit.n
        labelled, unlabelled = partial.labelled & ~unseen[:, None], partial.unlabelled | unseen
        partial = partial._replace(labelled=labelled, unlabelled=unlabelled, unseen=unseen)
    if fit.n_late:
        late = partial.unlabelled & (rng.random(partial.unlabelled.shape) < fit.n_late / gaps)
        labelled = partial.labelled | (complete.labelled & late[:, None])
        partial = partial._replace(
            labelled=labelled, unlabelled=partial.unlabelled & ~late, late=late
        )
    return partial, complete
