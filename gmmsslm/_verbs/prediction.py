"""``predict``: classes, probabilities and entropies from any fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._fitting.information import posterior_log_odds
from gmmsslm._fitting.measures import gap_chances
from gmmsslm._inference.intervals import (
    covariance_of,
    wald_quantile,
    warn_of_doubtful_design,
)
from gmmsslm._inputs.arguments import choice, listing, numbers
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study, read_rows
from gmmsslm._r_functions.classify import classes, entropies, log_probabilities, probabilities
from gmmsslm._record import Record
from gmmsslm._results.average import AutoFit
from gmmsslm._results.fit import Fit, fitted_xi, require_fit, training_data
from gmmsslm._results.given import read_parameters, read_proportions
from gmmsslm._results.parameters import Parameters, has_class_gaps
from gmmsslm._verbs.distances import warn_of_far_rows

_CERTAIN = 1000.0  # log odds that leave no doubt
_OUTPUTS = {
    "class": classes,
    "prob": probabilities,
    "log_prob": log_probabilities,
    "entropy": entropies,
}


@dataclass(frozen=True, eq=False)
class ProbabilityIntervals(Record):
    """Posterior probabilities and the ends of their intervals, each n×g."""

    prob: Any
    lower: Any
    upper: Any


def training_scores(fit: Parameters) -> Array:
    """The training rows' scores (g, n), with all that is recorded of an unlabelled or voted row."""
    data = training_data(fit, "predict without newdata")
    if not isinstance(fit, AutoFit):
        return _given_record(fit, data, data.features.rows)
    return fit.rule.combine(
        data.features.rows, [partial(_given_record, x, data) for x in fit.members]
    )


def _given_record(fit: Parameters, data: Study, rows: Array) -> Array:
    scores = fit.rule.scores(rows)
    if not isinstance(fit, Fit):
        return scores
    if fit.raters is not None and data.votes is not None:
        codes = data.labels.codes
        ruled_out = (codes >= 0) & (codes != np.arange(fit.g)[:, None])
        scores = scores + fit.raters.evidence(data.votes.matrix)
        return np.where(ruled_out, scores.min(0) - _CERTAIN, scores)
    return scores_given_gaps(fit, scores, data.unlabelled, data.covariates)


def scores_given_gaps(
    fit: Fit, scores: Array, gaps: Array, covariates: Array | None = None
) -> Array:
    """Add what it says of these rows' classes that they were left unlabelled."""
    if (xi := fitted_xi(fit)) is None or not has_class_gaps(fit):
        return scores
    chances = gap_chances(fit.spec, xi, posterior(scores)[2], covariates)
    return scores + gaps * np.log(np.maximum(chances, 1e-300))


def predict(
    object: Any,
    newdata: Any = None,
    type: str = "class",
    *,
    costs: Any = None,
    prevalence: Any = None,
    interval: bool = False,
    level: float = 0.95,
    sandwich: bool | None = None,
) -> Any:
    """Classify rows with a fit, or with any parameters.

    Parameters
    ----------
    object : Fit, AutoFit, Parameters, dict or t mixture
    newdata : DataFrame or array, optional
        Columns are matched by name, and a row far outside the training data draws a warning. By
        default, the unlabelled training rows, as in R; where a mechanism makes a gap likelier in
        some classes, their being unlabelled counts too. After a fit to votes it is every training
        row, by its votes and features together.
    type : {"class", "prob", "log_prob", "entropy"}
    costs : g×g matrix, optional
        The cost of each true class (rows) being given each answer (columns). The answer is then
        the class of least expected cost. A DataFrame is matched by name.
    prevalence : (g,) proportions, optional
        The classes' shares where the rule is to be used, in place of the fitted π. It trusts that
        π, so if gaps depend on the class, fit with ``mechanism="class"``.
    interval : bool
        With ``type="prob"``, return ``prob``, ``lower`` and ``upper``: delta-method intervals,
        formed on the log-odds scale.
    level, sandwich
        As in `confint`.

    Returns
    -------
    Series, DataFrame or array
        A value or a row of g for each row: pandas for a DataFrame, else an array.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 5, 9, 8], ["a", "a", None, "b", "b", None], type="ign")
    >>> gm.predict(fit).tolist(), gm.predict(fit, [6.5]).tolist()
    (['a', 'b'], ['b'])
    """
    output = _OUTPUTS[choice("type", type, tuple(_OUTPUTS))]
    if costs is not None and type != "class":
        raise ValueError("costs change the answer, not the probabilities. Use type='class'.")
    parameters, features, scores = _scored_rows(object, newdata)
    if interval:
        if type != "prob":
            raise ValueError("Intervals are for posterior probabilities. Add type='prob'.")
        fit = require_fit(object, "For intervals, object")
        if prevalence is not None or (newdata is None and (fit.raters or has_class_gaps(fit))):
            raise ValueError(
                "Intervals are for the fit's own probabilities, given the features alone. Give "
                "newdata, and no prevalence."
            )
        return _intervals(fit, features, level, sandwich)
    if prevalence is not None:
        shares = read_proportions(
            "prevalence", _by_class("prevalence", prevalence, parameters.classes, 1)
        )
        scores = scores + np.log(shares / parameters.rule.pi)[:, None]
    if costs is not None:
        scores = -_by_class("costs", costs, parameters.classes, 2).T @ posterior(scores)[1]
    return output(parameters, features, scores)


def _scored_rows(model: Any, newdata: Any) -> tuple[Parameters, Features, Array]:
    if isinstance(model, TMixture):
        if newdata is None:
            data = model._training("predict without newdata")
            features = data.features.take(data.unlabelled)
        else:
            features = read_rows(newdata, model._named, "newdata")
        scores = model._scores(features)
        if newdata is not None:
            warn_of_far_rows(model._named._changed(study=model.study), features, scores)
        return model._named, features, scores
    parameters = read_parameters(paralist=model)
    if newdata is not None:
        features = read_rows(newdata, parameters, "newdata")
        scores = parameters.rule.scores(features.rows)
        warn_of_far_rows(model, features, scores)
        return parameters, features, scores
    if not isinstance(model, Parameters):
        raise ValueError("These parameters hold no training rows. Give newdata.")
    data = training_data(model, "predict without newdata")
    chosen = data.unlabelled | (data.votes is not None)
    return parameters, data.features.take(chosen), training_scores(model)[:, chosen]


def _by_class(name: str, value: Any, classes: pd.Index, axes: int) -> Array:
    """Numbers in the classes' order along each axis. Names, if there are any, must be theirs."""
    value = pd.Series(value) if isinstance(value, Mapping) and axes == 1 else value
    for axis, names in enumerate(getattr(value, "axes", [])):
        if len(names) == len(classes) and set(names) == set(classes):
            value = value.reindex(classes.tolist(), axis=axis)
        elif not isinstance(names, pd.RangeIndex):
            raise ValueError(
                f"{name} names {listing(names)}, but the classes are {listing(classes)}."
            )
    array = numbers(name, value)
    if array.shape != (len(classes),) * axes:
        raise ValueError(f"{name} must have shape {(len(classes),) * axes}, not {array.shape}.")
    return array


def _intervals(
    fit: Fit, features: Features, level: float, sandwich: bool | None
) -> ProbabilityIntervals:
    warn_of_doubtful_design(fit)
    quantile, covariance = wald_quantile(fit, level), covariance_of(fit, sandwich)
    log_odds, error = posterior_log_odds(fit.rule, fit.spec, covariance, features.rows)
    ends = (expit(log_odds + side * quantile * error).T for side in (0, -1, 1))
    return ProbabilityIntervals(*(features.by_row(x, columns=fit.classes) for x in ends))
