"""Whether ξ₁ differs between sites: a score test in the regression of missing labels on hardness.

Each site has its own intercept. With q the chances under one common ξ₁, and x the products of
hardness and site less their regression on the null model's terms,

    U = Σ w (m − q) x,    V = Σ w q(1 − q) xx',    statistic = U' V⁻¹ U.

With groups or sampling weights, V is the variance of U between the units. The classes are held at
their estimates.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.factors import MOST_LEVELS
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._labels.logistic import Logistic
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import require_xi
from gmmsslm._warnings import FitError

_STEPS = 25


def slopes_by_site(fit: LikelihoodFit, by: Any) -> tuple[float, int]:
    """The statistic and its degrees of freedom."""
    study, labels = training_data(fit, "A test between sites"), mechanism_of(fit.spec, fit.g)
    if (
        labels.depends_on_class
        or labels.is_penalised
        or not isinstance(labels, Logistic)
        or not labels.expected_xi1_sign
    ):
        raise ValueError(
            f"by compares xi1 in a logistic link, and mechanism={fit.mechanism!r} has none."
        )
    sites = _read_sites(by, study)
    # A site with no missing label, or no other, says nothing of a slope.
    is_used = study.labels.asked & (study.counts > 0)
    is_used &= (
        pd.Series(study.labels.missing)
        .where(is_used)
        .groupby(sites)
        .transform("nunique")
        .to_numpy()
        > 1
    )
    study, (sites, names) = study.take(is_used), pd.factorize(sites[is_used])
    if len(names) < 2:
        raise FitError("by needs two or more sites that have both labels and missing labels.")

    log_tau = posterior(fit.scores(study.features))[2][:, None]
    covariates = None if study.covariates.terms is None else study.covariates.terms[:, None]
    design = labels.design(log_tau, covariates)[0][:, 0]  # 1, hardness and any covariates
    indicators = sites == np.arange(1, len(names))[:, None]
    null, tested = np.vstack([design, indicators]).T, (design[1] * indicators).T

    counts, log_odds = study.counts, require_xi(fit) @ design
    for _ in range(_STEPS):  # iteratively reweighted least squares, from the fit's own ξ
        q = expit(log_odds)
        information = (null.T * counts * q * (1 - q)) @ null
        step = (
            null
            @ np.linalg.lstsq(information, null.T @ (counts * (study.labels.missing - q)), 1e-12)[0]
        )
        log_odds = log_odds + step / max(1, np.average(np.abs(step), weights=counts * q * (1 - q)))

    variances = counts * q * (1 - q)
    tested = tested - null @ np.linalg.lstsq(information, (null.T * variances) @ tested, 1e-12)[0]
    scores = tested * (counts * (study.labels.missing - q))[:, None]
    covariance = (tested.T * variances) @ tested
    if study.units is not None:
        by_unit = pd.DataFrame(scores).groupby(study.units).sum().to_numpy()
        covariance = by_unit.T @ by_unit
    return float(scores.sum(0) @ np.linalg.pinv(covariance) @ scores.sum(0)), len(names) - 1


def _read_sites(by: Any, study: Study) -> Array:
    if isinstance(by, str):
        if study.covariates.terms is None:
            raise ValueError(f"by={by!r} is no covariate of this fit. Give each row's site.")
        table = study.covariates.table()
        by = table.iloc[:, locate_columns(table, [by], "The table of covariates")[0]].to_numpy()
    codes, names = pd.factorize(per_row(by, study.features, "by"))
    if codes.min() < 0 or len(names) > MOST_LEVELS:
        raise ValueError(f"by must give every row one of at most {MOST_LEVELS} sites.")
    return codes
