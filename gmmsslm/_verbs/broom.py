"""Report a result: `summary` and `coef` as in R, and tables with the column names of R's broom."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inference.performance_measures import has_measures, lengthen_grid
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features, from_other_library
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._record import Record
from gmmsslm._resampling.scoring import held_out_label_probabilities
from gmmsslm._results.fitted import (
    Fitted,
    feature_names,
    missing_probabilities,
    model_columns,
    require_parameters,
    training_data,
)
from gmmsslm._results.log_odds import reports_log_odds
from gmmsslm._results.outputs import classes
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._results.parameters import covariates_in
from gmmsslm._results.report import Summary
from gmmsslm._types import Table


def tidy(
    fit: Model | Record | pd.DataFrame | pd.Series,
    conf_int: bool = False,
    conf_level: float | None = None,
    *,
    sandwich: bool | None = None,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """Return a table with one row for each coefficient, as R's ``broom::tidy`` does.

    Each coefficient has its estimate, its standard error and a test of whether it is zero.
    Proportions, variances and other terms that cannot be zero have no test. A model without
    standard errors gives only its estimates.

    Parameters
    ----------
    fit : fitted model, another result, or a table
        Usually a fitted model. Any other result, such as an assessment, a bootstrap or a test,
        gives its own table. A DataFrame or a Series is returned as a DataFrame, with any row names
        as columns.
    conf_int : bool, default False
        Whether to add the confidence limits ``conf_low`` and ``conf_high``.
    conf_level : float, optional
        The confidence level. The default is 0.95 or, for an assessment, the level that it has.
    sandwich : bool, optional
        Whether to use sandwich (robust) standard errors. The default is that of `vcov`.
    exponentiate : bool, default False
        Whether to exponentiate the estimates and confidence limits of a logistic fit, which turns
        log odds ratios into odds ratios. The rows and all other columns, including ``std_error``,
        stay as they are. The fit's ridge penalty shrinks the odds ratios towards 1. Fit with
        ``prior=0`` to get those of R's ``glm`` and ``multinom``.

    Returns
    -------
    DataFrame
        For a fit, the columns are ``term``, ``estimate``, ``std_error``, ``statistic`` and
        ``p_value``, followed by any confidence limits. The limits are those of `confint`.

        The statistic is usually Wald's, which is the estimate divided by its standard error. If a
        column ``test`` says "profile likelihood", it is instead the signed square root of the
        likelihood-ratio statistic. That is more reliable with few labels, and has the same
        corrections as the term's confidence interval.

        The p-value is two-sided, and comes from the standard normal distribution. With ``groups``
        or ``sampling_weights`` it comes from Student's t, whose degrees of freedom are in a further
        column, ``df``. The p-value of ``xi1`` can differ from that of `missingness_test`, because
        the statistic or its reference distribution differs. To say whether labels are missing
        completely at random, report the p-value of `missingness_test`.

        The table of a logistic fit begins with the column ``class``. Its terms are the log odds of
        that class against the first class, as in `coef`.

        An assessment gives a row for each metric, as `Assessment` describes. A result of
        `simulate_efficiency` or `simulate_grid` with ``methods`` gives a row for each design,
        ``method`` and ``term``.

    See Also
    --------
    glance : One row about the whole fit.
    augment : One row for each observation.
    to_latex : The table as LaTeX.

    Notes
    -----
    The meaning of the term ``xi1`` depends on the mechanism. Under the log entropy, hard rows lose
    their labels when ξ₁ > 0. But for two classes with a common covariance, the default mechanism
    uses the squared discriminant, and hard rows lose their labels when ξ₁ < 0. The fit's
    ``mechanism`` says which was used.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")
    >>> table = gm.tidy(fit, conf_int=True).set_index("term")
    >>> table.loc["mu[x1, b]", ["estimate", "conf_low", "conf_high"]].round(2).tolist()
    [7.0, 4.23, 9.77]

    The mean of class b is estimated as 7, with a 95% confidence interval from 4.23 to 9.77.
    """
    if exponentiate:
        if not reports_log_odds(require_parameters(as_fitted(fit), "exponentiate")):
            raise ValueError(
                "exponentiate=True needs coefficients that are log odds. Fit with "
                "family='logistic', and with ncov=1 for odds ratios that are constant."
            )
        table = tidy(fit, conf_int, conf_level, sandwich=sandwich)
        columns = table.columns.intersection(["estimate", "conf_low", "conf_high"])
        with np.errstate(over="ignore"):
            table[columns] = np.exp(table[columns])
        return table
    if isinstance(fit, pd.DataFrame | pd.Series):
        table = pd.DataFrame(fit)
        is_numbered = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
        table = table.reset_index(drop=is_numbered, allow_duplicates=True)
        return lengthen_grid(table) if has_measures(table) else table

    result = fit if isinstance(fit, Record) else as_fitted(fit)
    table = result._coefficients(conf_int, result._confidence_level(conf_level), sandwich)
    if table is None:
        raise ValueError(
            f"This {type(fit).__name__} has no form as one table. Print it, or use its parts."
        )
    return table


def glance(fit: Model) -> pd.DataFrame:
    """Return a table of one row that describes the whole fit, as R's ``broom::glance`` does.

    Parameters
    ----------
    fit : fitted model or dict
        Any fitted model, or a dict of parameters.

    Returns
    -------
    DataFrame
        One row, whose columns depend on the kind of model. AIC and BIC are left out for a fit whose
        ``density_weight`` is below 1. The likelihood of a full fit also covers which labels are
        missing. So its ``logLik``, AIC and BIC cannot be compared with those of an ignorable fit.
        Use `compare` for that.

    See Also
    --------
    tidy : One row for each coefficient.
    compare : Compare several fits of the same data.

    Examples
    --------
    >>> list(gm.glance(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['type', 'ncov', 'df', 'logLik', 'AIC', 'BIC', 'nobs', 'n_unlabelled', 'converged']

    As in R, ``df`` is the number of free parameters, and ``nobs`` is the number of rows.
    """
    return pd.DataFrame([as_fitted(fit)._glance()])


def augment(fit: Model, newdata: Table | None = None) -> pd.DataFrame:
    """Add a model's predictions and diagnostics to the data, as R's ``broom::augment`` does.

    Parameters
    ----------
    fit : fitted model or dict
        A fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
    newdata : DataFrame or (n, p) array, optional
        The rows to describe. By default they are the training rows.

    Returns
    -------
    DataFrame
        The rows, with these further columns:

        ``_label``
            The observed label. Only training rows have it.
        ``_class``
            The predicted class.
        ``_uncertainty``
            One minus the largest posterior probability.
        ``_entropy``
            The entropy of the posterior probabilities.
        ``_prob_<class>``
            The posterior probability of each class.
        ``_missing_prob``
            The probability that the label is missing, if the model has a missingness mechanism.
        ``_distance``
            The Mahalanobis distance from the nearest class.
        ``_label_prob``
            The posterior probability of the row's own label, by five-fold cross-validation. The
            rows with the lowest values are the most likely to be mislabelled, although the rows of
            a rare class have low values even if their labels are right. Only training rows have it.

    See Also
    --------
    predict : The predictions alone.
    tidy : One row for each coefficient.

    Examples
    --------
    >>> table = gm.augment(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"))
    >>> list(table)
    ['x1', '_label', '_class', '_uncertainty', '_entropy', '_prob_a', '_prob_b', '_distance',
     '_label_prob']
    >>> table["_class"].tolist()
    ['a', 'a', 'b', 'b']

    Every training row is assigned to the class of its own label.
    """
    model = as_fitted(fit)
    added: dict[str, object] = {}
    if newdata is None:
        study = training_data(model, "augment without newdata")
        features = model_columns(model, study)
        covariates = study.covariates.terms
        added["_label"] = study.labels.values().array
    else:
        study = None
        features = read_rows(newdata, model, "newdata")
        covariates = covariates_in(newdata, model)
    table = from_other_library(newdata)
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(features.table()).set_axis(feature_names(model), axis=1)

    added |= _prediction_columns(model, features, study)
    q = _missing_label_probability(model, features, covariates, study)
    if q is not None:
        added["_missing_prob"] = q
    distance_model = model.abilities.distances
    if distance_model is None:
        added["_distance"] = np.nan
    else:
        added["_distance"] = distance_model.distances(features.rows)
    if study is not None:
        if model.derived.label_probabilities.is_known:
            added["_label_prob"] = model.derived.label_probabilities.value
        elif model.recipe is not None:
            added["_label_prob"] = held_out_label_probabilities(model.abilities.parameters or model)

    clashes = [name for name in added if name in table.columns]
    if clashes:
        raise ValueError(f"The data already have a column {listing(clashes)}. Drop or rename it.")
    return table.assign(**added)


def _prediction_columns(
    model: Fitted, features: Features, study: Study | None
) -> dict[str, object]:
    """Return the columns of `augment` that come from the posterior probabilities.

    ``study`` is the training study if these are its rows, and otherwise None.
    """
    scores = model.scores(features, study)
    _, tau, log_tau = posterior(scores)  # (g, n)
    columns = {
        # The index is dropped, so that the classes are added to the table by position.
        "_class": pd.Series(classes(model, features, scores)).array,
        "_uncertainty": 1 - tau.max(axis=0),
        "_entropy": np.exp(log_entropy(log_tau)),
    }
    for k, label in enumerate(model.classes):
        columns[f"_prob_{label}"] = tau[k]
    return columns


def _missing_label_probability(
    model: Fitted, features: Features, covariates: Array | None, study: Study | None
) -> Array | None:
    """Return q = Σ_k τ_k P(the label is missing | row, class k), (n,), if there is a mechanism.

    Here τ is given the features alone. A training row that nobody was asked to label has q = 1.
    """
    scores = model.scores(features)
    q_by_class = missing_probabilities(model, scores, covariates)
    if q_by_class is None:
        return None
    _, tau, _ = posterior(scores)
    q = (tau * q_by_class).sum(axis=0)
    return q if study is None else np.where(study.labels.asked, q, 1)


def summary(object: Model, *, level: float | None = None, sandwich: bool | None = None) -> Summary:
    """Report a fitted model's estimates, confidence intervals, tests and checks.

    For a result of `gmmsslm`, the report gives the estimates with their standard errors and
    confidence intervals. For a full fit it adds the result of `missingness_test`. It ends with a
    caution if the model does not suit the data, and ``checks`` lists every check.

    Parameters
    ----------
    object : fitted model or dict
        Any fitted model, or a dict of parameters.
    level : float, optional
        The confidence level of the intervals. The default is 0.95 or, for an assessment, the level
        that it has.
    sandwich : bool, optional
        Whether to use sandwich (robust) standard errors. The default is that of `vcov`.

    Returns
    -------
    Summary
        A result that prints as the report. Its ``checks`` is a table of the checks of the model.

    See Also
    --------
    tidy : The estimates as a DataFrame.
    confint : The confidence intervals alone.
    to_latex : The estimates as a LaTeX table.

    Notes
    -----
    **The sign of ξ₁.** ξ₁ is the slope of the log odds of a missing label on a measure of how hard
    a row is to classify. If that measure is the log entropy, hard rows lose their labels when
    ξ₁ > 0. But for two classes with a common covariance, the default measure is the squared
    discriminant, and hard rows lose their labels when ξ₁ < 0. The report names the measure.

    **Checks of the model.** `gmmsslm` checks every fit that has unlabelled rows and no votes,
    except the refits of a bootstrap or a cross-validation. If any of the following checks fail,
    there is a `ModelWarning` about the first failed check in the list. But if both checks of
    missingness fail, the warning reports the one with the smaller p-value.
    ``summary(fit).checks`` has the outcomes of all checks. The printout of the fit and its summary
    repeat the warning as a caution. `to_latex` puts the finding in a note, without the advice.

    - *Tied values*: a numeric column has one value in over 80% of the rows. The statistic is that
      proportion. Make the column a factor.
    - *Outliers*: values that lie far from every Gaussian class account for over half of a class's
      variance. The statistic is that proportion. If the proportion is over 15%, a warning about
      another check also names the outlying rows. Correct or drop those rows, or use ``family="t"``.
    - *Labels by feature*: a score test for adding a numeric column, or its square, to the log odds
      of a class. Try ``density_weight="cv"`` or `autofit`. If the column has only a few distinct
      values, try making it a factor.
    - *Missingness by class*: a score test for adding a class's posterior probability to the log
      odds of a missing label. Try ``mechanism="class"``, if `compare_mechanisms` supports it.
    - *Missingness by feature*: a score test for adding a numeric column, or its square, to the log
      odds of a missing label. If the column itself affects which rows get a label, add a copy of it
      as a covariate (see `study`). Otherwise try another mechanism, ``density_weight="cv"`` or
      `autofit`.
    - *Class proportions*: a score test of whether each class has as many labels as the fit
      predicts. Try another mechanism, ``density_weight="cv"`` or `autofit`.
    - *Hausman*: a test of whether the full and the ignorable fit estimate the same classes. The
      statistic is that of `missingness_test`, divided by its divisor. The test needs a further fit,
      so `gmmsslm` runs it only if *Class proportions* or *Missingness by class* has a p-value below
      0.04. If neither has, ``checks`` still shows Hausman's test, but never marks it as failed. Try
      another mechanism, ``density_weight="cv"`` or `autofit`.

    A test fails if its p-value is below 0.003, after Bonferroni's correction for the number of
    terms that it tries. The score tests use at most 20,000 random rows. Unlabelled rows can harm a
    classifier even if no check fails.

    Two further checks give a printed caution, but no warning:

    - *Sign of xi1*: the easy rows lose their labels significantly more often than the hard rows.
      The statistic is ξ₁.
    - *Number of labels*: there are fewer than 75 labels in all, or some class has fewer than 3(p +
      1) labels, where p is the number of features. The intervals of the class proportions, means
      and covariances are then likely to be too short. The statistic is the number of labels in the
      smallest class. With ``groups``, each number of labels is first divided by the mean size of a
      group. With weights, each label counts as its weight.

    Under the mechanisms "class" and "class+entropy", there is also a caution if a class's
    probability of a missing label is estimated as 0 or 1. That caution has no row in ``checks``.

    A logistic fit with ``prior=0`` is also checked for *separation*. The statistic is the number of
    features that separate the classes. Results of `lda`, `nmc` and `autofit` have no checks.

    Examples
    --------
    >>> print(gm.summary(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    gmmsslm fit, type com (every row labelled)
    ...
    mu[x1, b]                7      1.414   4.228  9.772
    ...

    The mean of class b is estimated as 7, with a standard error of 1.414 and a 95% confidence
    interval from 4.228 to 9.772.
    """
    model = as_fitted(object)
    return model._summary(model._confidence_level(level), sandwich)


def coef(fit: Model) -> pd.Series:
    """Return a model's estimates as one named vector.

    For Gaussian classes these are the proportions π, the means μ, the distinct entries of the
    covariances Σ and, for a full fit, ξ. All g proportions are listed although they sum to 1, so
    there is one coefficient more than there are free parameters. Every entry that a covariance form
    leaves non-zero is listed, so entries that the form makes equal are repeated.

    For a logistic fit they are the coefficients of R's ``glm`` and ``multinom``: the log odds of
    each class against the first class, with each level of a factor against its first level. They
    have names such as "(Intercept)", "age", "site=b", "age^2" and "age:dose". With more than two
    classes, each name begins with its class, as in "severe:age". To choose the reference class or
    level, put it first among the categories of a Categorical.

    Parameters
    ----------
    fit : fitted model or dict
        A fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".

    Returns
    -------
    Series
        The estimates, indexed by term. The names follow R's indexing, as in ``mu[feature, class]``.

    See Also
    --------
    tidy : The estimates with their standard errors.
    paraextract : The estimates as vectors and matrices.

    Notes
    -----
    Under the log entropy, hard rows lose their labels when ``xi1`` is above 0. But for two classes
    with a common covariance, the default mechanism uses the squared discriminant, and hard rows
    lose their labels when ``xi1`` is below 0.

    Examples
    --------
    >>> gm.coef(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", ncov=1)).round(3).to_dict()
    {'pi[a]': 0.5, 'pi[b]': 0.5, 'mu[x1, a]': 1.0, 'mu[x1, b]': 7.0, 'sigma[x1, x1]': 2.5}

    The classes have the means 1 and 7. Their variance is common, so its name has no class.
    """
    return require_parameters(as_fitted(fit), "coef").estimates()
