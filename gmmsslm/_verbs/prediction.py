"""``predict``: classes, probabilities and entropies from any fitted model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._fitting.information import posterior_log_odds
from gmmsslm._inference.intervals import (
    covariance_of,
    wald_quantile,
    warn_of_doubtful_design,
)
from gmmsslm._inputs.arguments import choice, number
from gmmsslm._inputs.by_class import read_by_class, read_costs
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._inputs.votes import votes_for
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted, require_likelihood_fit, training_data, training_scores
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.outputs import OUTPUTS
from gmmsslm._results.paralist import as_fitted, read_proportions
from gmmsslm._results.parameters import has_class_dependent_missingness
from gmmsslm._verbs.distances import warn_of_far_rows


@dataclass(frozen=True, eq=False)
class ProbabilityIntervals(Record):
    """Posterior probabilities and the ends of their intervals, each n×g."""

    prob: Any
    lower: Any
    upper: Any

    def _tidy(self) -> pd.DataFrame:
        prob = pd.DataFrame(self.prob)
        rows = prob.index.to_flat_index().repeat(prob.shape[1])
        places = {"row": rows, "class": np.tile(prob.columns, len(prob))}
        return pd.DataFrame(places | {name: np.ravel(self[name]) for name in self})


def predict(
    object: Any,
    newdata: Any = None,
    type: str = "class",
    *,
    votes: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    interval: bool = False,
    level: float = 0.95,
    sandwich: bool | None = None,
) -> Any:
    """Classify rows with a fit, or with any parameters.

    Parameters
    ----------
    object : any fitted model, or a dict of parameters
    newdata : DataFrame or array, optional
        Columns are matched by name, and a row far outside the training data draws a warning. By
        default, the unlabelled training rows, as in R; where a mechanism makes a missing label
        likelier in some classes, their being unlabelled counts too. After a fit to votes it is
        every training row, by its votes and features together.
    type : {"class", "prob", "log_prob", "entropy", "set"}
        "set" is for the result of `assess`: whether each class cannot be ruled out. The sets hold
        the true class in a share ``level`` of rows.
    votes : as in `study`, optional
        Votes on the rows of ``newdata``, by raters that the fit knows. They add to the features.
    costs : g×g matrix, optional
        The cost of each true class (rows) being given each answer (columns). The answer is then
        the class of least expected cost. A DataFrame is matched by name, and so are axes
        with names such as "truth" and "predicted".
    prevalence : (g,) proportions, optional
        The classes' shares where the rule is to be used, in place of the fitted π. It trusts that
        π, so if missing labels depend on the class, fit with ``mechanism="class"``.
    interval : bool
        With ``type="prob"``, return ``prob``, ``lower`` and ``upper``: delta-method intervals,
        formed on the log-odds scale.
    level, sandwich
        As in `confint`.

    Returns
    -------
    Series, DataFrame or array
        A value or a row of g for each row: pandas for a DataFrame, else an array.

    See Also
    --------
    augment, bayesclassifier, assess

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 5, 9, 8], ["a", "a", None, "b", "b", None], type="ign")
    >>> gm.predict(fit).tolist(), gm.predict(fit, [6.5]).tolist()
    (['a', 'b'], ['b'])
    """
    choice("type", type, (*OUTPUTS, "set"))
    if costs is not None and type != "class":
        raise ValueError("costs change the answer, not the probabilities. Use type='class'.")
    model = as_fitted(object)
    features, scores = _scored_rows(model, newdata)
    if votes is not None:
        scores = model.scores(features, _with_votes(model, features, votes, newdata is not None))
    if interval:
        if type != "prob":
            raise ValueError("Intervals are for posterior probabilities. Add type='prob'.")
        fit = require_likelihood_fit(model, "An interval")
        has_record = votes is not None or (
            newdata is None and (fit.raters or has_class_dependent_missingness(fit))
        )
        if prevalence is not None or has_record:
            raise ValueError(
                "Intervals are for the fit's own probabilities, given the features alone. Give "
                "newdata, and neither prevalence nor votes."
            )
        return _intervals(fit, features, level, sandwich)
    if prevalence is not None:
        shares = read_proportions(
            "prevalence", read_by_class("prevalence", prevalence, model.classes, 1)
        )
        scores = scores + np.log(shares / model.proportions)[:, None]
    if costs is not None:
        expected = read_costs(costs, model.classes).T @ posterior(scores)[1]
        return features.by_row(model.classes.take(expected.argmin(0)), "class")
    if type == "set":
        if votes is not None:
            raise ValueError(
                "Sets for new rows are calibrated on the features alone. Leave out votes."
            )
        prediction_sets = model.abilities.prediction_sets
        if prediction_sets is None:
            raise ValueError(
                "Prediction sets are calibrated on held-out rows and an audit. Give predict the "
                "result of assess."
            )
        possible = prediction_sets(scores, number("level", level, 0, 1), newdata is not None)
        return features.by_row(possible.T, columns=model.classes)
    return OUTPUTS[type](model, features, scores)


def _scored_rows(model: Fitted, newdata: Any) -> tuple[Features, Array]:
    if newdata is not None:
        features = read_rows(newdata, model, "newdata")
        scores = model.scores(features)
        warn_of_far_rows(model, features, scores)
        return features, scores
    study = training_data(model, "predict without newdata")
    chosen = study.labels.unlabelled | (study.labels.votes is not None)
    return study.features.take(chosen), training_scores(model)[:, chosen]


def _with_votes(model: Fitted, rows: Features, votes: Any, are_new: bool) -> Study:
    fit = model.abilities.raters
    if fit is None or fit.panel is None or not are_new:
        raise ValueError("votes needs newdata, and a model that was fitted to votes.")
    na_values = model.study and model.study.source.na_values
    ballots = votes_for(fit.panel, votes, rows, model.classes, na_values)
    return Study(rows, ObservedLabels(np.full(rows.n, -1), model.classes, votes=ballots))


def _intervals(
    fit: LikelihoodFit, features: Features, level: float, sandwich: bool | None
) -> ProbabilityIntervals:
    warn_of_doubtful_design(fit)
    quantile, covariance = wald_quantile(fit, level), covariance_of(fit, sandwich)
    log_odds, error = posterior_log_odds(fit.rule, fit.spec, covariance, features.rows)
    ends = (expit(log_odds + side * quantile * error).T for side in (0, -1, 1))
    return ProbabilityIntervals(*(features.by_row(x, columns=fit.classes) for x in ends))
