"""A fit as tidy tables, with the column names of R's broom and underscores for its dots."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gmmsslm._estimators.fitting import paraextract
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._fitting.measures import chance_missing, log_likelihoods
from gmmsslm._inference.comparison import aic, count_all_parameters, criteria
from gmmsslm._inference.intervals import coef, coefficient_table, scales_of
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features, from_other_library
from gmmsslm._inputs.study import read_rows
from gmmsslm._r_functions.classify import classes, entropies, probabilities
from gmmsslm._record import Record
from gmmsslm._resampling.held_out import own_label_chances
from gmmsslm._results.average import AutoFit
from gmmsslm._results.fit import Fit, require_fit, training_data
from gmmsslm._results.parameters import Parameters, covariates_in, feature_names
from gmmsslm._verbs.distances import distances
from gmmsslm._verbs.prediction import training_scores


def tidy(
    fit: Any, conf_int: bool = False, conf_level: float = 0.95, *, sandwich: bool | None = None
) -> pd.DataFrame:
    """A row per coefficient, with its Wald test against zero and, on request, its interval.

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

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> list(gm.tidy(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), conf_int=True))
    ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
    """
    if not isinstance(fit, Fit):
        own = fit._tidy() if isinstance(fit, Record) else None
        return coef(fit).reset_index() if own is None else own
    table = coefficient_table(fit, conf_level, sandwich).reset_index()
    # A proportion or a variance cannot be zero, so there is nothing to test.
    statistic = (table.estimate / table.std_error).where(np.array(scales_of(fit)) == "linear")
    tidied = table[["term", "estimate", "std_error"]]
    tidied = tidied.assign(
        statistic=statistic,
        p_value=2 * stdtr(fit.n_units - 1 if fit.n_units else np.inf, -statistic.abs()),
    )
    return tidied.assign(conf_low=table.lower, conf_high=table.upper) if conf_int else tidied


def model_facts(model: Any) -> dict[str, Any]:
    """What can be said of a model that is no `Fit`."""
    named = model._named if isinstance(model, TMixture) else paraextract(model)
    facts: dict[str, Any] = {"p": named.p, "g": named.g}
    facts |= getattr(named if isinstance(model, TMixture) else model, "_facts", {})
    data = getattr(model, "study", None)
    if isinstance(model, AutoFit):
        facts |= {
            "members": len(model.members),
            "nobs": model.n,
            "n_unlabelled": model.n_unlabelled,
        }
    elif isinstance(model, TMixture):
        facts |= {"logLik": model.loglik, "converged": not model.convergence}
    elif data is not None:
        parts = log_likelihoods(named.rule.select(None), named.spec, None, data.sample())
        facts["logLik"] = float(parts.total[0])
    if data is not None and not isinstance(model, AutoFit):
        facts |= {"nobs": data.features.n, "n_unlabelled": int(data.unlabelled.sum())}
    return facts


def glance(fit: Any) -> pd.DataFrame:
    """One row about the whole fit. AIC and BIC are left out for ``density_weight`` below 1.

    Parameters
    ----------
    fit : any fitted model

    Returns
    -------
    DataFrame
        Of one row.

    Examples
    --------
    >>> list(gm.glance(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['type', 'ncov', 'df', 'logLik', 'AIC', 'BIC', 'nobs', 'n_unlabelled', 'converged']
    """
    if not isinstance(fit, Fit):
        return pd.DataFrame([model_facts(fit)])
    row = {"type": require_fit(fit).type, "ncov": fit.ncov, "df": count_all_parameters(fit)}
    row["logLik"] = fit.loglik
    if fit.density_weight == 1:
        row |= {"AIC": aic(fit), "BIC": criteria(fit)["bic"]}  # one warning is enough
    row |= {"nobs": fit.n, "n_unlabelled": fit.n_unlabelled, "converged": not fit.convergence}
    return pd.DataFrame([row])


def augment(fit: Any, newdata: Any = None) -> pd.DataFrame:
    """The training rows, or ``newdata``, with what the fit makes of each.

    It adds ``_class``, ``_uncertainty`` (one minus the largest posterior), ``_entropy`` and a
    ``_prob_<class>`` for each class; for a full fit ``_missing_prob``; and for training rows
    their ``_label``. ``_distance`` is the Mahalanobis distance from the nearest class.
    ``_label_prob`` is the probability of a row's own label, under a refit without its fold of five;
    the lowest are the likeliest to be mislabelled. Only `gmmsslm` and `autofit` give it.

    Parameters
    ----------
    fit : a fit, parameters or a dict
    newdata : DataFrame or array, optional
        By default the training rows.

    Returns
    -------
    DataFrame
        The rows, with the further columns.

    Examples
    --------
    >>> list(gm.augment(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['x1', '_label', '_class', '_uncertainty', '_entropy', '_prob_a', '_prob_b', '_distance',
     '_label_prob']
    """
    parameters = paraextract(fit)
    added: dict[str, Any] = {}
    if newdata is None:
        data = training_data(
            fit if isinstance(fit, Parameters) else parameters, "augment without newdata"
        )
        features, added["_label"] = data.features, data.labels.values().array
    else:
        features = read_rows(newdata, parameters, "newdata")
    table = from_other_library(newdata)
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(features.table()).set_axis(feature_names(parameters), axis=1)
    scores = training_scores(fit) if newdata is None else parameters.rule.scores(features.rows)
    unnamed = Features(features.rows, None, None)
    tau = probabilities(parameters, unnamed, scores)
    added["_class"] = pd.Series(classes(parameters, features, scores)).array
    added |= {"_uncertainty": 1 - tau.max(1), "_entropy": entropies(parameters, unnamed, scores)}
    added |= {f"_prob_{label}": tau[:, k] for k, label in enumerate(parameters.classes)}
    if parameters._xi is not None:
        covariates = data.covariates if newdata is None else covariates_in(newdata, parameters)
        added["_missing_prob"] = chance_missing(
            parameters.rule, parameters.spec, parameters._xi, features.rows, covariates
        )
    added["_distance"] = distances(
        fit if isinstance(fit, Parameters) else parameters, features.rows
    )
    if newdata is None and isinstance(fit, Fit | AutoFit):
        added["_label_prob"] = (
            own_label_chances(fit) if isinstance(fit, Fit) else fit._own_label_chances
        )
    if taken := [name for name in added if name in table.columns]:
        raise ValueError(f"The data already have a column {listing(taken)}. Drop or rename it.")
    return table.assign(**added)
