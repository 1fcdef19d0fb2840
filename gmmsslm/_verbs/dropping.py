"""Measure the importance of each feature, by refitting the classifier without it."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gmmsslm._core.arrays import Array
from gmmsslm._inference.comparison import criteria
from gmmsslm._inference.intervals import free_parameters
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, read_folds
from gmmsslm._resampling.scoring import mean_and_standard_error, require_every_class_is_scored
from gmmsslm._results.fitted import Fitted, recipe_of
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows, require_fit
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Folds, Seed
from gmmsslm._warnings import FitError, collecting

# Probabilities are raised to this value, so that one row in a heavy tail cannot decide the loss.
_MIN_PROBABILITY = 1e-6
_NO_TEST = dict.fromkeys(("df", "deviance", "aic", "statistic", "p_value"), np.nan)


def drop1(
    result: Fitted, *, folds: Folds = FOLDS, repeats: int = 1, rng: Seed = 0, n_jobs: int = 1
) -> pd.DataFrame:
    """Refit a classifier without each feature in turn, and report how much worse it predicts.

    The classifiers with and without a feature are cross-validated on the same folds. They are
    scored on the held-out rows that have a label or votes. A factor counts as one feature. Data in
    which only positives are labelled are refused, as in `cross_validate`.

    Parameters
    ----------
    result : fitted model
        Any fitted classifier that holds its training rows. For a classifier from another package,
        pass the result of `assess`.
    folds : int, scikit-learn splitter or (n,) array, default 5
        The number of folds, a splitter, or the fold of each row, as in `cross_validate`.
    repeats : int, default 1
        The number of random divisions into folds to average over.
    rng : int or numpy.random.Generator, default 0
        The seed or the source of the random numbers that choose the folds.
    n_jobs : int, default 1
        The number of processes that fit the folds.

    Returns
    -------
    DataFrame
        One row for each feature. A logistic fit to independent rows has a first row, "<none>", for
        the fit with all features, as in R. The columns are:

        ``error_change``, ``log_loss_change``
            How much the error rate and the log loss increase when the feature is left out.
        ``error_change_se``, ``log_loss_change_se``
            The standard errors of those paired differences.
        ``failed``
            The number of folds that could not be fitted without the feature. Their rows count as
            misclassified, and get equal probabilities for all classes.
        ``df``, ``deviance``, ``aic``, ``statistic``, ``p_value``
            The columns of R's ``drop1(fit, test="LRT")``, only for a logistic fit to independent
            rows. The deviance is −2 times the log-likelihood. The likelihood-ratio statistic
            includes the ridge penalty, and the deviance does not, so fit with ``prior=0`` to get
            R's numbers. All fits use the rows that are complete in all features, and the test
            remains valid if a feature separates the classes. A model with a density has no such
            test, because its likelihoods with and without a feature are those of different data.

    See Also
    --------
    select : Choose features by forward selection.
    cross_validate : Compare any classifiers on held-out rows.

    Examples
    --------
    >>> rows = gm.rmix(300, [0.5, 0.5], [[0, 2], [0, 0]], np.eye(2), rng=0)
    >>> table = gm.drop1(gm.lda(rows.Y, rows.clust))
    >>> (table.error_change > 2 * table.error_change_se).to_dict()
    {'x1': True, 'x2': False}

    The class means differ only in the first feature, and only its removal raises the error rate by
    more than two standard errors.
    """
    model = as_fitted(result)
    recipe, study = model.origin("drop1")
    p = study.features.p
    if p < 2:
        raise ValueError("drop1 needs two features or more, and this result has one.")
    names = study.features.columns
    if names is None:
        names = [f"x{j + 1}" for j in range(p)]
    names = pd.Index(names, name="feature")

    remedy = "Use assess with an audit, and give the fit without a feature as against."
    require_every_class_is_scored(study, ~study.labels.unlabelled, remedy)

    reduced_studies = [study.without_columns([j]) for j in range(p)]
    fold_of_row = read_folds(folds, study, repeats, rng)
    methods = [Method(recipe, each) for each in (study, *reduced_studies)]
    with_all, *without_each = cross_fit(methods, fold_of_row, n_jobs=n_jobs)
    with_all.fit_log.report(recipe.name, "folds")

    weights = np.where(study.labels.unlabelled, 0, study.counts)
    units = independent_units(study)
    losses_with_all = _losses(with_all, study)
    tested_fit = _fit_to_test(model)
    table_rows = []
    for j, (name, held_out) in enumerate(zip(names, without_each, strict=True)):
        held_out.fit_log.report(f"{recipe.name} without {name}", "folds")
        row = {} if tested_fit is None else _likelihood_ratio_test(tested_fit, j)
        for loss, values in _losses(held_out, study).items():
            change, standard_error = mean_and_standard_error(
                values - losses_with_all[loss], weights, units
            )
            row[f"{loss}_change"] = change
            row[f"{loss}_change_se"] = standard_error
        row["failed"] = len(held_out.fit_log.failures)
        table_rows.append(row)
    if tested_fit is None:
        return pd.DataFrame(table_rows, index=names)

    nothing_dropped = dict.fromkeys(table_rows[0], 0.0) | _NO_TEST | _deviance_and_aic(tested_fit)
    nothing_dropped["failed"] = len(with_all.fit_log.failures)
    index = pd.Index(["<none>", *names], name="feature")
    return pd.DataFrame([nothing_dropped, *table_rows], index=index)


def _losses(held_out: HeldOut, study: Study) -> dict[str, Array]:
    """Return each row's held-out error and log loss, (n,) each, averaged over the repeats.

    Let z_k be the indicator of the row's label, or else its proportion of votes for class k. The
    error is 1 − z_k for the predicted class k, and the log loss is −Σ_k z_k log τ_k.
    """
    predicted = held_out.predictions.codes  # (repeats, n)
    has_failed = predicted < 0
    targets = study.labels.targets  # (g, n)
    agreement = np.where(has_failed, 0, targets[predicted, np.arange(study.n)])
    log_tau = held_out.log_tau.clip(min=np.log(_MIN_PROBABILITY))  # (g, repeats, n)
    log_tau = np.where(has_failed, -np.log(study.g), log_tau)
    return {
        "error": 1 - agreement.mean(axis=0),
        "log_loss": -(targets * log_tau.mean(axis=1)).sum(axis=0),
    }


def _fit_to_test(model: Fitted) -> LikelihoodFit | None:
    """Return the model as a fit if it has likelihood-ratio tests of its features, or else None.

    The fits with and without a feature must maximise the same likelihood, that of independent
    labels given the features, and must not impute missing values.
    """
    is_single_model = model.abilities.parameters is model
    if not is_single_model or model.abilities.has_density:
        return None
    fit = require_fit(model)
    return None if fit.n_units is not None or fit.n_blank else fit


def _deviance_and_aic(fit: LikelihoodFit) -> dict[str, float]:
    """Return a fit's deviance and AIC."""
    return {"deviance": -2 * fit.loglik, "aic": criteria(fit)["aic"]}


def _likelihood_ratio_test(fit: LikelihoodFit, column: int) -> dict[str, float]:
    """Test a fit against its refit without one feature, by the χ² approximation.

    The statistic is twice the difference of the penalised log-likelihoods. If either fit reached no
    maximum, the values are NaN.
    """
    # A row whose only missing value is in this column must stay out of both fits.
    reduced_study = fitted_rows(fit, "drop1").without_columns([column])
    with suppress(FitError), collecting():
        reduced_fit = require_fit(recipe_of(fit, "drop1").fit(reduced_study))
        if fit.has_converged and reduced_fit.has_converged:
            df = free_parameters(fit) - free_parameters(reduced_fit)
            statistic = max(2 * (fit.objective_value - reduced_fit.objective_value), 0)
            test = {"statistic": statistic, "p_value": chdtrc(df, statistic)}
            return {"df": df} | _deviance_and_aic(reduced_fit) | test
    return dict(_NO_TEST)
