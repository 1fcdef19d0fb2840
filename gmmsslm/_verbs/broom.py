"""A result as a report, or as tidy tables with the column names of R's broom."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inference.intervals import odds_ratios
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.tables import read_rows
from gmmsslm._record import Record
from gmmsslm._resampling.scoring import held_out_label_probabilities
from gmmsslm._results.fitted import (
    feature_names,
    missing_probabilities,
    model_columns,
    require_parameters,
    training_data,
)
from gmmsslm._results.likelihood_fit import require_fit
from gmmsslm._results.outputs import classes
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.parameters import covariates_in
from gmmsslm._results.report import Summary


def tidy(
    fit: Any,
    conf_int: bool = False,
    conf_level: float = 0.95,
    *,
    sandwich: bool | None = None,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """A row per coefficient, with its test against zero and, on request, its interval.

    Proportions, variances and other terms that cannot be zero get no test. Models without standard
    errors give their estimates alone; a bootstrap, a test or another result gives its own table.

    Parameters
    ----------
    fit : a fitted model, or another result
    conf_int : bool
        Add ``conf_low`` and ``conf_high``.
    conf_level : float
        Their level.
    sandwich : bool, optional
        As in `vcov`.
    exponentiate : bool
        For a linear logistic fit: the odds ratios of each ``class`` against the first, per unit of
        a feature or against a factor's first level. ``std_error`` stays that of the log odds. The
        ridge shrinks them, and ``prior=0`` gives those of R's ``glm`` and ``multinom``.

    Returns
    -------
    DataFrame

    See Also
    --------
    glance, augment, to_latex

    Examples
    --------
    >>> list(gm.tidy(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), conf_int=True))
    ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
    """
    if exponentiate:
        table = odds_ratios(require_fit(fit, "exponentiate"), conf_level, sandwich)
        return table if conf_int else table.drop(columns=["conf_low", "conf_high"])
    if isinstance(fit, pd.DataFrame | pd.Series):
        table = pd.DataFrame(fit)
        is_unnamed = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
        return table.reset_index(drop=is_unnamed, allow_duplicates=True)
    result = fit if isinstance(fit, Record) else as_fitted(fit)
    if (table := result._coefficients(conf_int, conf_level, sandwich)) is None:
        raise ValueError(
            f"This {type(fit).__name__} has no form as one table. Print it, or use its parts."
        )
    return table


def glance(fit: Any) -> pd.DataFrame:
    """One row about the whole fit. AIC and BIC are left out for ``density_weight`` below 1.

    Parameters
    ----------
    fit : any fitted model

    Returns
    -------
    DataFrame
        Of one row.

    See Also
    --------
    tidy, compare

    Examples
    --------
    >>> list(gm.glance(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['type', 'ncov', 'df', 'logLik', 'AIC', 'BIC', 'nobs', 'n_unlabelled', 'converged']
    """
    return pd.DataFrame([as_fitted(fit)._glance()])


def augment(fit: Any, newdata: Any = None) -> pd.DataFrame:
    """The training rows, or ``newdata``, with what the fit makes of each.

    It adds ``_class``, ``_uncertainty`` (one minus the largest posterior), ``_entropy`` and a
    ``_prob_<class>`` for each class; for a full fit ``_missing_prob``; and for training rows
    their ``_label``. ``_distance`` is the Mahalanobis distance from the nearest class.
    ``_label_prob`` is the probability of a row's own label, under a refit without its fold of five;
    the lowest are the likeliest to be mislabelled.

    Parameters
    ----------
    fit : a fit, parameters or a dict
    newdata : DataFrame or array, optional
        By default the training rows.

    Returns
    -------
    DataFrame
        The rows, with the further columns.

    See Also
    --------
    predict, tidy

    Examples
    --------
    >>> list(gm.augment(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['x1', '_label', '_class', '_uncertainty', '_entropy', '_prob_a', '_prob_b', '_distance',
     '_label_prob']
    """
    model = as_fitted(fit)
    added: dict[str, Any] = {}
    if newdata is None:
        study = training_data(model, "augment without newdata")
        features, observed, covariates = model_columns(model, study), study, study.covariates.terms
        added["_label"] = study.labels.values().array
    else:
        features, observed = read_rows(newdata, model, "newdata"), None
        covariates = covariates_in(newdata, model)
    table = from_other_library(newdata)
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(features.table()).set_axis(feature_names(model), axis=1)

    scores = model.scores(features, observed)
    _, tau, log_tau = posterior(scores)
    added["_class"] = pd.Series(classes(model, features, scores)).array
    added |= {"_uncertainty": 1 - tau.max(0), "_entropy": np.exp(log_entropy(log_tau))}
    added |= {f"_prob_{label}": tau[k] for k, label in enumerate(model.classes)}
    alone = model.scores(features)
    if (chances := missing_probabilities(model, alone, covariates)) is not None:
        is_asked = True if observed is None else observed.labels.asked
        added["_missing_prob"] = np.where(is_asked, (posterior(alone)[1] * chances).sum(0), 1)
    nearest = model.abilities.distances
    added["_distance"] = np.nan if nearest is None else nearest.distances(features.rows)
    if newdata is None and model.derived.label_probabilities.is_known:
        added["_label_prob"] = model.derived.label_probabilities.value
    elif newdata is None and model.recipe is not None:
        added["_label_prob"] = held_out_label_probabilities(model.abilities.parameters or model)
    if taken := [name for name in added if name in table.columns]:
        raise ValueError(f"The data already have a column {listing(taken)}. Drop or rename it.")
    return table.assign(**added)


def summary(object: Any, *, level: float = 0.95, sandwich: bool | None = None) -> Summary:
    """Estimates with standard errors and intervals, `missingness_test`, and signs of a wrong model.

    The result prints as a report. ``level`` and ``sandwich`` are as in `confint`.

    Parameters
    ----------
    object : any fitted model
    level : float
        Of the intervals.
    sandwich : bool, optional
        As in `vcov`.

    Returns
    -------
    Summary

    See Also
    --------
    tidy, confint, to_latex

    Examples
    --------
    >>> print(gm.summary(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    gmmsslm fit, type com (every row labelled)
    ...
    mu[x1, b]                7      1.414   4.228  9.772
    ...
    """
    return as_fitted(object)._summary(level, sandwich)


def coef(fit: Any) -> pd.Series:
    """The estimates by name: π, μ, the distinct entries of Σ and, for a full fit, ξ.

    Names follow R's indexing, such as ``mu[feature, class]``. All g proportions are listed, so
    there is one coefficient more than there are free parameters.

    Parameters
    ----------
    fit : a fit, parameters or a dict

    Returns
    -------
    Series
        Indexed by term.

    See Also
    --------
    tidy, paraextract

    Examples
    --------
    >>> gm.coef(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", ncov=1)).round(3).to_dict()
    {'pi[a]': 0.5, 'pi[b]': 0.5, 'mu[x1, a]': 1.0, 'mu[x1, b]': 7.0, 'sigma[x1, x1]': 2.5}
    """
    return require_parameters(as_fitted(fit), "coef").estimates()
