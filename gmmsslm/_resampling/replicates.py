"""Batches of samples that are simulated from a model, for the parametric bootstrap and planning."""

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
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows

# The limits on a block of samples that are fitted side by side. A larger block shares the cost of
# each NumPy call among more samples, but needs more memory.
_ROWS_PER_BLOCK = 50_000
_MOST_SAMPLES_PER_BLOCK = 250


def replicates_per_block(n: int) -> int:
    """Return how many samples of n rows to fit as one batch."""
    return max(1, min(_MOST_SAMPLES_PER_BLOCK, _ROWS_PER_BLOCK // n))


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
    """Simulate ``count`` samples of n rows, and return them partly labelled and fully labelled.

    Each label is missing with the probability that the mechanism of ``spec`` gives it under ξ and
    the ``covariates`` (c, n). If ``observed`` features (p, n) are given, every sample has their
    pattern of missing values. A rule without a density cannot simulate features, so it keeps the
    observed ones and draws only their classes.
    """
    if rule.has_density or observed is None:
        rows, classes = rule.draw((count, n), rng)  # (count, p, n) and (count, n)
        if observed is not None:
            rows = np.where(np.isnan(observed), np.nan, rows)
        log_tau = posterior(rule.scores(rows))[2]  # (g, count, n)
    else:
        rows = observed[None]  # (1, p, n)
        log_tau = posterior(rule.scores(rows))[2].repeat(count, axis=1)
        # With standard Gumbel noise added, log τ_k is the largest with probability τ_k.
        classes = bayes_codes(log_tau + rng.gumbel(size=log_tau.shape))

    q_by_class = missing_probabilities_by_class(spec, xi, log_tau, covariates)  # (g or 1, count, n)
    if len(q_by_class) == 1:
        q = q_by_class[0]
    else:
        q = np.take_along_axis(q_by_class, classes[None], axis=0)[0]
    is_missing = rng.random(classes.shape) < q

    g = len(rule.pi)
    partial = Sample.from_codes(rows, np.where(is_missing, -1, classes), g)
    if covariates is not None:
        partial = partial._replace(covariates=covariates[None])
    complete = Sample.from_codes(rows, classes, g)
    return partial, complete


def expanded_positions(fit: LikelihoodFit, study: Study) -> Array:
    """Return the positions of round(fit.n) rows of the study, in proportion to their weights.

    This is a systematic sample, so a row with the frequency w appears w times.
    """
    n = round(fit.n)
    midpoints = (np.arange(n) + 0.5) * fit.n / n
    return np.searchsorted(np.cumsum(study.counts), midpoints)


def draw_from_fit(
    fit: LikelihoodFit, count: int, rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """Simulate ``count`` samples from a fit, and return them partly labelled and fully labelled.

    They have the size, the covariates and the missing feature values of the training data. If the
    fit has no estimate of ξ, labels are missing completely at random, at the observed rate.
    """
    spec = fit.spec
    xi = fit.estimated_xi
    if xi is None:
        spec = spec._replace(mechanism=MCAR_MECHANISM)
        n_asked = fit.n - fit.n_unseen
        xi = logit([fit.n_missing / n_asked])

    observed = None
    covariates = None
    if fit.n_blank or spec.covariates or not fit.has_density:
        purpose = "A parametric bootstrap with missing values, covariates or no density"
        study = fitted_rows(fit, purpose)
        positions = expanded_positions(fit, study)
        observed = study.features.rows[:, positions]
        if study.covariates.terms is not None:
            covariates = study.covariates.terms[:, positions]

    partial, complete = draw_samples(
        fit.rule,
        spec,
        xi,
        count=count,
        n=round(fit.n),
        rng=rng,
        observed=observed,
        covariates=covariates,
    )
    if fit.n_unseen:
        partial = _with_unseen_rows(partial, fit.n_unseen / fit.n, rng)
    if fit.n_late:
        probability = fit.n_late / (fit.n_unlabelled + fit.n_late)
        partial = _with_late_labels(partial, complete, probability, rng)
    return partial, complete


def _with_unseen_rows(partial: Sample, probability: float, rng: np.random.Generator) -> Sample:
    """Make each row, with this probability, one that nobody was asked to label."""
    unseen = rng.random(partial.unlabelled.shape) < probability  # (S, n)
    return partial._replace(
        labelled=partial.labelled & ~unseen[:, None],
        unlabelled=partial.unlabelled | unseen,
        unseen=unseen,
    )


def _with_late_labels(
    partial: Sample, complete: Sample, probability: float, rng: np.random.Generator
) -> Sample:
    """Give each unlabelled row, with this probability, its true class as a late label."""
    is_chosen = rng.random(partial.unlabelled.shape) < probability  # (S, n)
    late = partial.unlabelled & is_chosen
    late_labels = complete.labelled & late[:, None]  # (S, g, n)
    return partial._replace(
        labelled=partial.labelled | late_labels,
        unlabelled=partial.unlabelled & ~late,
        late=late,
    )
