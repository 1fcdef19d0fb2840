"""A score test of whether the slope ξ₁ of the missingness mechanism differs between sites.

Let t be the term that ξ₁ multiplies, such as a row's log entropy. The null model is the logistic
regression

    logit P(label missing) = (the site's intercept) + f(t) + (the terms of any covariates),

where f is a linear spline that all sites share. The test adds the product of t with the indicator
of each site but the first. The classes, and hence t, are held at their estimates.
``score_test.py`` gives the statistic.

The mechanism itself has f(t) = ξ₁t. But if the distribution of the classes is wrong, the log odds
are curved in the estimated t. Sites with different intercepts or different rows are informative
about different parts of that curve, so a straight line would give them different slopes. For the
same reason, the variance of the score is estimated from the residuals, and not from the model.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.regression import BinomialRegression
from gmmsslm._inference.score_test import ScoreTest
from gmmsslm._inputs.factors import MOST_LEVELS
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import Logistic
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows
from gmmsslm._types import Column
from gmmsslm._warnings import FitError

# The knots of the spline are these quantiles of t.
_KNOT_LEVELS = np.array([0.1, 0.35, 0.65])
# The null model has converged if no standardised score is larger than this.
_SCORE_TOLERANCE = 1e-3


def slopes_by_site(fit: LikelihoodFit, by: Column) -> tuple[float, int]:
    """Return the score statistic for equal slopes at all sites, and its degrees of freedom."""
    study = fitted_rows(fit, "A test between sites")
    mechanism = _require_logistic_slope(fit)
    sites = _read_sites(by, study)

    is_informative = _informative_rows(study, sites)
    study = study.take(is_informative)
    sites, distinct_sites = pd.factorize(sites[is_informative])
    n_sites = len(distinct_sites)
    if n_sites < 2:
        raise FitError(
            "by needs two or more sites that each have both labelled rows and rows with a "
            "missing label."
        )

    design = _mechanism_design(fit, mechanism, study)  # (r, n)
    indicators = sites == np.arange(1, n_sites)[:, None]  # (sites − 1, n)
    null_terms = np.vstack([design, indicators, _spline_terms(design[1], study.counts)])
    interactions = design[1] * indicators

    counts = study.counts
    missing = study.labels.missing
    q = _null_probabilities(null_terms, missing, counts)

    test = ScoreTest(
        interactions,
        null_terms,
        residuals=counts * (missing - q),
        variances=counts * q * (1 - q),
        units=study.units,
    )
    return test.joint_statistic(counts * (missing - q) ** 2), n_sites - 1


def _null_probabilities(terms: Array, missing: Array, counts: Array) -> Array:
    """Fit the null model with the terms (k, n), and return each row's P(label missing), (n,)."""
    # Newton's method can diverge from the fit's own ξ, which may give probabilities near 0 or 1.
    beta, _ = BinomialRegression(terms, counts * missing, counts).fit(np.zeros(len(terms)))
    q = expit(beta @ terms)
    scores = terms @ (counts * (missing - q))
    if not np.all(np.abs(scores) <= _SCORE_TOLERANCE * np.sqrt(terms**2 @ counts)):
        raise FitError(
            "The test between the sites of by needs a logistic regression of the missing labels, "
            "and that regression did not converge. Merge the smallest sites."
        )
    return q


def _spline_terms(t: Array, counts: Array) -> Array:
    """Return max(t, knot) for each knot, (knots, n). With 1 and t, these span the splines."""
    order = np.argsort(t)
    cumulative = np.cumsum(counts[order])
    knots = t[order][np.searchsorted(cumulative, _KNOT_LEVELS * cumulative[-1])]
    return np.maximum(t, knots[:, None])


def _require_logistic_slope(fit: LikelihoodFit) -> Logistic:
    """Return the fit's mechanism, if it is a plain logistic regression that has the slope ξ₁."""
    mechanism = mechanism_of(fit.spec, fit.g)
    if (
        not isinstance(mechanism, Logistic)
        or mechanism.depends_on_class
        or mechanism.is_penalised
        or not mechanism.expected_xi1_sign
    ):
        raise ValueError(
            "by compares the slope xi1 of a plain logistic regression between sites, and "
            f"mechanism={fit.mechanism!r} has no such slope."
        )
    return mechanism


def _read_sites(by: Column, study: Study) -> Array:
    """Return the code of each row's site, (n,), from the rows' sites or a covariate's name."""
    if isinstance(by, str):
        if study.covariates.terms is None:
            raise ValueError(
                f"by={by!r} is not a covariate of this fit. Give the site of each row instead."
            )
        covariates = study.covariates.table()
        (position,) = locate_columns(covariates, [by], "The table of covariates")
        by = covariates.iloc[:, position].to_numpy()

    codes, names = pd.factorize(per_row(by, study.features, "by"))
    if codes.min() < 0 or len(names) > MOST_LEVELS:
        raise ValueError(
            f"by must give a site for every row, and can have at most {MOST_LEVELS} sites."
        )
    return codes


def _informative_rows(study: Study, sites: Array) -> Array:
    """Return whether each row has information about its site's slope, (n,).

    A site has none if all of its labels are missing, or if none is.
    """
    is_counted = study.labels.asked & (study.counts > 0)
    missing = pd.Series(study.labels.missing).where(is_counted)
    outcomes_at_site = missing.groupby(sites).transform("nunique").to_numpy()
    return is_counted & (outcomes_at_site > 1)


def _mechanism_design(fit: LikelihoodFit, mechanism: Logistic, study: Study) -> Array:
    """Return the terms that ξ multiplies, (r, n): the constant 1, then t, then any covariates."""
    _, _, log_tau = posterior(fit.scores(study.features))
    # The mechanism works on a batch of problems, so the rows become a batch of one.
    covariates = study.covariates.terms
    if covariates is not None:
        covariates = covariates[:, None]
    design, _ = mechanism.design(log_tau[:, None], covariates)  # (r, 1, n)
    return design[:, 0]
