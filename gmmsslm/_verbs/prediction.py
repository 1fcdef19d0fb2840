"""Predict classes, probabilities, entropies and prediction sets from any fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, overload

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
from gmmsslm._inference.separation import separation_caution
from gmmsslm._inputs.arguments import choice, number
from gmmsslm._inputs.by_class import read_by_class, read_costs
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._inputs.votes import Votes, votes_for
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._results.fitted import Fitted, require_likelihood_fit, training_data, training_scores
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.outputs import OUTPUTS
from gmmsslm._results.paralist import Model, as_fitted, read_proportions
from gmmsslm._results.parameters import has_class_dependent_missingness
from gmmsslm._types import Numbers, Table
from gmmsslm._verbs.distances import warn_of_far_rows
from gmmsslm._verbs.ranges import warn_of_shifted_columns
from gmmsslm._warnings import ModelWarning, warn

PredictionType: TypeAlias = Literal["class", "prob", "log_prob", "entropy", "set"]
# Numbers in the order of the classes, or under the names of the classes.
ByClass: TypeAlias = Numbers | Mapping[Any, Any]

_MAX_PRINTED_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityIntervals(Record):
    """Posterior class probabilities with confidence intervals, from `predict`.

    Attributes
    ----------
    prob : DataFrame or (n, g) array
        The estimated probability of each class, for each row.
    lower : DataFrame or (n, g) array
        The lower confidence limits.
    upper : DataFrame or (n, g) array
        The upper confidence limits.
    """

    prob: pd.DataFrame | Array
    lower: pd.DataFrame | Array
    upper: pd.DataFrame | Array
    _classes: pd.Index

    def _tidy(self) -> pd.DataFrame:
        """Return a long table, with one line for each combination of a row and a class."""
        prob = pd.DataFrame(self.prob)
        n, g = prob.shape
        columns = {
            "row": prob.index.to_flat_index().repeat(g),
            "class": np.tile(self._classes, n),
            "prob": np.ravel(self.prob),
            "lower": np.ravel(self.lower),
            "upper": np.ravel(self.upper),
        }
        return pd.DataFrame(columns)

    def _heading(self) -> list[str]:
        """Return the sentences above the printed table."""
        lines = ["Posterior class probabilities, with their lower and upper confidence limits."]
        if not isinstance(self.prob, pd.DataFrame):
            lines.append("Rows are shown by their positions, counted from 0.")
        return lines

    def __repr__(self) -> str:
        """Show the first and last rows."""
        table = self._tidy().to_string(
            float_format=number_text, max_rows=_MAX_PRINTED_ROWS, index=False
        )
        return as_text(self._heading(), table, [])

    def _repr_html_(self) -> str:
        """Return the same printout for a notebook."""
        return as_html(self._heading(), self._tidy(), [])


@overload
def predict(
    object: Model,
    newdata: Table | None = ...,
    type: Literal["class", "entropy"] = ...,
    *,
    votes: Votes | Table | None = ...,
    costs: ByClass | None = ...,
    prevalence: ByClass | None = ...,
    interval: Literal[False] = ...,
    level: float = ...,
    sandwich: bool | None = ...,
) -> pd.Series | Array: ...


@overload
def predict(
    object: Model,
    newdata: Table | None = ...,
    type: Literal["prob", "log_prob", "set"] = ...,
    *,
    votes: Votes | Table | None = ...,
    costs: ByClass | None = ...,
    prevalence: ByClass | None = ...,
    interval: Literal[False] = ...,
    level: float = ...,
    by_class: bool = ...,
    sandwich: bool | None = ...,
) -> pd.DataFrame | Array: ...


@overload
def predict(
    object: Model,
    newdata: Table | None = ...,
    type: Literal["prob"] = ...,
    *,
    interval: Literal[True],
    level: float = ...,
    sandwich: bool | None = ...,
) -> ProbabilityIntervals: ...


@overload
def predict(
    object: Model,
    newdata: Table | None = ...,
    type: PredictionType = ...,
    *,
    votes: Votes | Table | None = ...,
    costs: ByClass | None = ...,
    prevalence: ByClass | None = ...,
    interval: bool = ...,
    level: float = ...,
    by_class: bool = ...,
    sandwich: bool | None = ...,
) -> pd.Series | pd.DataFrame | Array | ProbabilityIntervals: ...


def predict(
    object: Model,
    newdata: Table | None = None,
    type: PredictionType = "class",
    *,
    votes: Votes | Table | None = None,
    costs: ByClass | None = None,
    prevalence: ByClass | None = None,
    interval: bool = False,
    level: float = 0.95,
    by_class: bool = False,
    sandwich: bool | None = None,
) -> pd.Series | pd.DataFrame | Array | ProbabilityIntervals:
    """Predict the classes of rows, or their posterior class probabilities.

    Parameters
    ----------
    object : fitted model or dict
        Any fitted model, or a dict of parameters with the keys "pi", "mu" and "sigma". A result of
        `assess` predicts with its own threshold or costs.
    newdata : DataFrame or (n, p) array, optional
        The rows to classify. Columns are matched by name. New rows are classified from their
        features alone, unless you give ``votes``.

        By default, as in R, the unlabelled training rows are classified. Under a class-dependent
        mechanism, those predictions also use the fact that the rows are unlabelled, so they can
        differ from those for the same rows given as ``newdata``. After a fit to votes, the default
        is every training row, and the predictions use both its votes and its features.
    type : {"class", "prob", "log_prob", "entropy", "set"}, default "class"
        What to return for each row:

        - "class": the predicted class.
        - "prob", "log_prob": the posterior probabilities τ_k of the classes, or their logarithms.
        - "entropy": −Σ τ_k log τ_k, which is high for a row that is hard to classify.
        - "set": a prediction set, which is True for each class that cannot be ruled out. ``object``
          must then be a result of `assess`.
    votes : Votes or DataFrame, optional
        Votes on the rows of ``newdata``, in any form that `study` takes, by raters whom the fit
        knows. The predictions then use both the votes and the features.
    costs : (g, g) array or DataFrame, optional
        The cost of each prediction (columns) for each true class (rows). The predicted class is
        then the one of least expected cost. A DataFrame is matched to the classes by name.

        A DataFrame may also have the true classes in its columns, if the names of its axes say so.
        Name one axis "truth", "true" or "actual", and the other "predicted" or "prediction". The
        word "class" may follow either name.
    prevalence : (g,) array, Series or dict, optional
        The class proportions in the population where the classifier is to be used. Each τ_k is
        multiplied by prevalence_k / π_k, and the results are rescaled to sum to 1. This assumes
        that only the class proportions differ between the populations. It also relies on the fitted
        proportions π. So if the probability of a missing label depends on the class, fit with
        ``mechanism="class"``.
    interval : bool, default False
        Whether to add confidence intervals, for ``type="prob"``. They are computed by the delta
        method, on the scale of the log odds.
    level : float, default 0.95
        The confidence level of the intervals, or the coverage of the prediction sets.
    by_class : bool, default False
        Whether the prediction sets must have the coverage ``level`` within each true class. By
        default they have it over all rows, and may then seldom cover a rare class. With
        ``by_class=True``, a class that has fewer than level / (1 − level) assessed rows is in every
        set. At a level of 0.95, that is fewer than 19 rows.
    sandwich : bool, optional
        Whether to use sandwich (robust) standard errors. The default is that of `vcov`.

    Returns
    -------
    Series, DataFrame, array or ProbabilityIntervals
        The types "class" and "entropy" give one value for each row, and the others give one column
        for each class. A DataFrame of rows gives a Series or a DataFrame, and an array gives an
        array. With ``interval=True`` the result has the parts ``prob``, ``lower`` and ``upper``.

    Warns
    -----
    DataWarning
        If the predictions are extrapolations, which often means that the units have changed. One
        warning names a row that is over 10 + √p standard deviations from every class, and over
        three times as far as any training row. Another names a column in which at least a quarter
        of the values lie outside the training range, unless so many could occur by chance.

    See Also
    --------
    augment : Add predictions and diagnostics to the data.
    bayesclassifier : The R package's function for given parameters.
    assess : Estimate how accurate the predictions are.

    Notes
    -----
    **Prediction sets.** A set holds the most probable class, and every other class whose
    probability reaches a cut-off. The cut-off is chosen on the assessment's held-out rows. With
    ``level=0.95``, it is the highest cut-off at which 95% of their sets contain the true class.
    That proportion is raised slightly, to allow for the limited number of held-out rows. If the
    assessment has no audit, the coverage can be far lower than ``level``.

    **Missing values.** A row is classified from the features that it has. If all of its features
    are missing, its probabilities are the class proportions. A logistic fit predicts each missing
    value by a linear regression on the row's other numeric features. A confidence interval treats
    that predicted value as if it had been observed.

    **Factors.** Levels are matched by value, and numbers are compared to the precision of float32.
    A level that the fit has not seen counts as missing, with a warning. In a logistic fit, such a
    level gets the average effect of the known levels.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 5, 9, 8], ["a", "a", None, "b", "b", None], type="ign")
    >>> gm.predict(fit).tolist()
    ['a', 'b']
    >>> gm.predict(fit, [6.5]).tolist()
    ['b']

    The first call classifies the two unlabelled training rows, whose values are 1 and 8. The second
    classifies a new row.
    """
    choice("type", type, (*OUTPUTS, "set"))
    if costs is not None and type != "class":
        raise ValueError(
            "costs change the predicted class, but not the probabilities. Use type='class'."
        )
    if choice("by_class", by_class, (False, True)) and type != "set":
        raise ValueError("by_class is for prediction sets. Add type='set'.")
    model = as_fitted(object)
    is_new = newdata is not None
    features, scores = _rows_and_scores(model, newdata)
    if votes is not None:
        scores = model.scores(features, _study_with_votes(model, features, votes, is_new=is_new))

    needs_probabilities = type != "class" or costs is not None or prevalence is not None
    if needs_probabilities and features.n > 0 and np.isnan(scores).all():
        raise ValueError(
            "This classifier gives no probabilities for these rows, so it can only predict their "
            "classes. Use type='class', without costs or prevalence."
        )

    if interval:
        if type != "prob":
            raise ValueError("Intervals are for posterior probabilities. Add type='prob'.")
        fit = require_likelihood_fit(model, "An interval")
        uses_labelling = not is_new and (
            fit.raters is not None or has_class_dependent_missingness(fit)
        )
        if prevalence is not None or votes is not None or uses_labelling:
            raise ValueError(
                "Intervals are for the fit's own probabilities, given the features alone. Give "
                "newdata, and neither prevalence nor votes."
            )
        return _probability_intervals(fit, features, level, sandwich)

    if prevalence is not None:
        in_class_order = read_by_class("prevalence", prevalence, model.classes, 1)
        new_pi = read_proportions("prevalence", in_class_order)
        scores = scores + np.log(new_pi / model.proportions)[:, None]
    if costs is not None:
        cost_matrix = read_costs(costs, model.classes)  # (true class, predicted class)
        _, tau, _ = posterior(scores)
        expected_costs = cost_matrix.T @ tau  # (g, n)
        return features.by_row(model.classes.take(expected_costs.argmin(axis=0)), "class")
    if type == "set":
        if votes is not None:
            raise ValueError(
                "Prediction sets for new rows are calibrated on the features alone. "
                "Leave out votes."
            )
        is_in_set = _prediction_sets(model, scores, level, is_new=is_new, by_class=by_class)
        return features.by_row(is_in_set.T, columns=model.classes)
    return OUTPUTS[type](model, features, scores)


def _rows_and_scores(model: Fitted, newdata: Table | None) -> tuple[Features, Array]:
    """Return the rows to classify, and their class scores (g, n)."""
    if newdata is not None:
        features = read_rows(newdata, model, "newdata")
        scores = model.scores(features)
        warn_of_shifted_columns(model, features)
        warn_of_far_rows(model, features, scores)
        return features, scores
    study = training_data(model, "predict without newdata")
    is_chosen = np.ones(study.n, dtype=bool) if study.labels.has_votes else study.labels.unlabelled
    return study.features.take(is_chosen), training_scores(model)[:, is_chosen]


def _study_with_votes(
    model: Fitted, features: Features, votes: Votes | Table, *, is_new: bool
) -> Study:
    """Return a study of new, unlabelled rows with these votes by the model's raters."""
    fit = model.abilities.raters
    if fit is None or fit.panel is None or not is_new:
        raise ValueError("votes needs newdata, and a model that was fitted to votes.")
    na_values = None if model.study is None else model.study.source.na_values
    vote_matrix = votes_for(fit.panel, votes, features, model.classes, na_values)
    no_labels = np.full(features.n, -1)
    return Study(features, ObservedLabels(no_labels, model.classes, votes=vote_matrix))


def _prediction_sets(
    model: Fitted, scores: Array, level: float, *, is_new: bool, by_class: bool
) -> Array:
    """Return whether each class is in each row's prediction set, (g, n)."""
    prediction_sets = model.abilities.prediction_sets
    if prediction_sets is None:
        raise ValueError(
            "Prediction sets are calibrated on held-out rows and an audit. Give predict the "
            "result of assess."
        )
    return prediction_sets(scores, number("level", level, 0, 1), is_new, by_class)


def _probability_intervals(
    fit: LikelihoodFit, features: Features, level: float, sandwich: bool | None
) -> ProbabilityIntervals:
    """Return the posterior probabilities τ with the confidence limits expit(logit τ ± c·se).

    Here se is the delta-method standard error of logit τ, and c is the Wald critical value.
    """
    warn_of_doubtful_design(fit)
    if separation := separation_caution(fit):
        warn(f"{separation} The interval of a separated row runs from 0 to 1.", ModelWarning)
    critical_value = wald_quantile(fit, level)
    covariance = covariance_of(fit, sandwich)
    log_odds, standard_error = posterior_log_odds(fit.rule, fit.spec, covariance, features.rows)

    half_width = critical_value * standard_error

    def probabilities(values: Array) -> pd.DataFrame | Array:
        """Convert log odds (g, n) to a table of probabilities (n, g)."""
        return features.by_row(expit(values).T, columns=fit.classes)

    return ProbabilityIntervals(
        prob=probabilities(log_odds),
        lower=probabilities(log_odds - half_width),
        upper=probabilities(log_odds + half_width),
        _classes=fit.classes,
    )
