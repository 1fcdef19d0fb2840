"""A fit as tidy tables, with the column names of R's broom and underscores for its dots."""

from typing import Any

import pandas as pd
from scipy.special import ndtr

from gmmsslm._fitting.measures import chance_missing
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.data import read_rows
from gmmsslm._inputs.features import Features, from_other_library
from gmmsslm._model.classify import classes, entropies, probabilities
from gmmsslm._model.comparison import aic, bic
from gmmsslm._model.fit import Fit, require_fit, training_data
from gmmsslm._model.fitting import paraextract
from gmmsslm._model.inference import coefficient_table, free_parameters
from gmmsslm._model.parameters import Parameters, feature_names


def tidy(
    fit: Fit, conf_int: bool = False, conf_level: float = 0.95, *, sandwich: bool | None = None
) -> pd.DataFrame:
    """A row per coefficient, with its Wald test against zero and, on request, its interval.

    Examples
    --------
    >>> list(gm.tidy(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), conf_int=True))
    ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
    """
    table = coefficient_table(fit, conf_level, sandwich).reset_index()
    statistic = table.estimate / table.std_error
    tidied = table[["term", "estimate", "std_error"]]
    tidied = tidied.assign(statistic=statistic, p_value=2 * ndtr(-statistic.abs()))
    return tidied.assign(conf_low=table.lower, conf_high=table.upper) if conf_int else tidied


def glance(fit: Fit) -> pd.DataFrame:
    """One row about the whole fit. AIC and BIC are left out for ``density_weight`` below 1.

    Examples
    --------
    >>> list(gm.glance(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['type', 'ncov', 'df', 'logLik', 'AIC', 'BIC', 'nobs', 'n_unlabelled', 'converged']
    """
    row = {"type": require_fit(fit).type, "ncov": fit.ncov, "df": free_parameters(fit)}
    row["logLik"] = fit.loglik
    if fit.density_weight == 1:
        row |= {"AIC": aic(fit), "BIC": bic(fit)}
    row |= {"nobs": fit.n, "n_unlabelled": fit.n_unlabelled, "converged": not fit.convergence}
    return pd.DataFrame([row])


def augment(fit: Any, newdata: Any = None) -> pd.DataFrame:
    """The training rows, or ``newdata``, with what the fit makes of each.

    It adds ``_class``, ``_uncertainty`` (one minus the largest posterior), ``_entropy`` and a
    ``_prob_<class>`` for each class; for a full fit ``_missing_prob``; and for training rows
    their ``_label``.

    Examples
    --------
    >>> list(gm.augment(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    ['x1', '_label', '_class', '_uncertainty', '_entropy', '_prob_a', '_prob_b']
    """
    parameters, added = paraextract(fit), {}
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
    unnamed = Features(features.rows, None, None)
    tau = probabilities(parameters, unnamed)
    added["_class"] = pd.Series(classes(parameters, features)).array
    added |= {"_uncertainty": 1 - tau.max(1), "_entropy": entropies(parameters, unnamed)}
    added |= {f"_prob_{label}": tau[:, k] for k, label in enumerate(parameters.classes)}
    if parameters._xi is not None:
        added["_missing_prob"] = chance_missing(
            parameters._rule, parameters._spec, parameters._xi, features.rows
        )
    if taken := [name for name in added if name in table.columns]:
        raise ValueError(f"The data already have a column {listing(taken)}. Drop or rename it.")
    return table.assign(**added)
