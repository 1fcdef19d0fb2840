"""Classifiers that `assess` does not fit: columns of predictions, and models that are frozen.

They need no folds. Each is turned into predictions for all rows, in the form of held-out ones.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._estimators.external import ExternalFit, ExternalMethod
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features, from_other_library, locate_columns, normalised_name
from gmmsslm._inputs.labels import label_key, per_row
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._resampling.cross_fit import FoldPredictions, predict_fold
from gmmsslm._results.fitted import Fitted, names_of

# A table's probabilities may have been rounded, so that a row's sum is this far from 1.
_ROUNDING = 0.02


class FixedClassifier(NamedTuple):
    """A classifier's predictions for all rows, with the model that made them."""

    name: str
    model: Fitted
    predictions: FoldPredictions
    is_score: bool = False  # whether it ranks the rows, but has no classes of its own
    needs_positive: bool = False  # whether its values were read as being about the positive class
    own_decision: Decision | None = None  # a rule that it came with, and keeps as a comparator


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GivenPredictions(Fitted):
    """Stands for the unknown model behind a column of predictions."""

    title: ClassVar[str] = "a column of predictions"
    why_no_parameters: ClassVar[str] = "a column of predictions has none."

    width: int  # the number of features

    @property
    def p(self) -> int:
        return self.width

    @property
    def proportions(self) -> Array:
        return np.full(self.g, np.nan)

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        raise ValueError(
            "This assessment is of a column of predictions, so it has no model with which to "
            "predict. Apply its threshold to the scores of the new rows yourself."
        )


def is_column_or_table(method: object) -> bool:
    """Whether a method is given by its predictions."""
    return isinstance(from_other_library(method), pd.Series | pd.DataFrame | np.ndarray)


def is_frozen(method: Any) -> bool:
    """Whether a model cannot be refitted: it has no ``fit``, or is its own scikit-learn clone."""
    if isinstance(method, type | Fitted):
        return False
    if hasattr(method, "__sklearn_clone__"):
        return method.__sklearn_clone__() is method
    can_predict = hasattr(method, "predict") or hasattr(method, "predict_proba")
    return can_predict and not hasattr(method, "fit")


def read_fixed(method: Any, study: Study, positive: int | None, argument: str) -> FixedClassifier:
    """Read a frozen model, a table of probabilities, or a column of classes or of scores."""
    if is_frozen(method):
        name = type(getattr(method, "estimator", method)).__name__
        recipe = ExternalMethod(method, name)
        frozen = ExternalFit(**names_of(study), recipe=recipe, model=method, width=study.features.p)
        return FixedClassifier(name, frozen, predict_fold(frozen, study))

    values = from_other_library(method)
    model = GivenPredictions(**names_of(study), width=study.features.p)
    blank = predict_fold(None, study)
    if isinstance(values, pd.DataFrame) or np.ndim(values) == 2:
        tau = _read_probabilities(values, study, argument)
        with np.errstate(divide="ignore"):
            predictions = blank._replace(codes=tau.argmax(axis=0), scores=np.log(tau))
        return FixedClassifier("probabilities", model, predictions)

    column_name = getattr(values, "name", None)
    column = pd.Series(per_row(values, study.features, argument))
    _refuse_missing(column.isna().to_numpy(), study, argument)
    codes = _as_classes(column, study)
    if codes is not None:
        title = "classes" if column_name is None else str(column_name)
        return FixedClassifier(title, model, blank._replace(codes=codes))

    scores = _as_scores(column, study, argument)
    if study.g != 2:
        raise ValueError(
            f"{argument} is a column of scores, which can rank only two classes. Give a table of "
            "probabilities or a column of classes, or merge the other classes into one."
        )
    if positive is None:
        raise ValueError(
            f"{argument} is a column of scores, of which a higher one means positive. Name that "
            f"class, as in positive={study.labels.classes[0]!r}."
        )
    title = "scores" if column_name is None else str(column_name)
    if infer_dtype(column) == "boolean":
        codes = np.where(scores > 0, positive, 1 - positive)
        return FixedClassifier(title, model, blank._replace(codes=codes), needs_positive=True)

    ranking = np.array([-scores, -scores])
    ranking[positive] = scores
    # The imputation has terms in the predicted class. A split at the median supplies those.
    codes = np.where(scores > np.median(scores), positive, 1 - positive)
    predictions = blank._replace(codes=codes, ranking=ranking)
    return FixedClassifier(title, model, predictions, is_score=True, needs_positive=True)


def _refuse_missing(is_missing: Array, study: Study, argument: str) -> None:
    """Refuse predictions that some rows lack, since the classifiers must share their rows."""
    if is_missing.any():
        index = study.features.index
        rows = np.flatnonzero(is_missing) if index is None else index[is_missing]
        raise ValueError(
            f"{argument} is missing or infinite in the rows {listing(rows)}. Fill in what the test "
            "would say there, or leave those rows out of the study."
        )


def _as_classes(column: pd.Series, study: Study) -> Array | None:
    """Return the codes (n,) of a column whose values are all classes, and otherwise None."""
    classes = study.labels.classes.tolist()
    # True equals 1 in Python, but it means the positive class, which need not be the class 1.
    if infer_dtype(column) == "boolean" and infer_dtype(classes) == "integer":
        return None
    value_codes, values = pd.factorize(column)
    by_key = {label_key(name): k for k, name in enumerate(classes)}
    codes = []
    for value in values:
        code = classes.index(value) if value in classes else by_key.get(label_key(value))
        if code is None:
            return None
        codes.append(code)
    return np.array(codes)[value_codes]


def _as_scores(column: pd.Series, study: Study, argument: str) -> Array:
    """Return numbers (n,). Ordered categories count from 0, unless they are increasing numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        categories = column.cat.categories
        if not (is_numeric_dtype(categories) and categories.is_monotonic_increasing):
            return column.cat.codes.to_numpy(float)
    numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    if np.isnan(numbers).any():
        raise ValueError(
            f"{argument} has the values {listing(column.unique())}, which are neither all numbers "
            f"nor all among the classes {listing(study.labels.classes)}. Recode them."
        )
    _refuse_missing(np.isinf(numbers), study, argument)
    return numbers


def _read_probabilities(table: pd.DataFrame | Array, study: Study, argument: str) -> Array:
    """Return τ (g, n) from a column for each class, or with two classes for one of them."""
    classes = study.labels.classes.tolist()
    if not isinstance(table, pd.DataFrame):
        raise ValueError(
            f"{argument} is an array, whose columns do not say which class each is for. Give a "
            "DataFrame whose columns are named as the classes."
        )
    available = {normalised_name(column) for column in table.columns}
    given = [k for k, name in enumerate(classes) if normalised_name(name) in available]
    # Default column names say nothing of the classes: column 1 of [0, 1] is not for the class 1.
    has_one_named_column = table.shape[1] == 1 and not isinstance(table.columns, pd.RangeIndex)
    if len(given) < study.g and not (study.g == 2 and given and has_one_named_column):
        raise ValueError(
            f"{argument} has the columns {listing(table.columns)}. A table of probabilities needs "
            f"a column for each of the classes {listing(classes)}. Name its columns so, or give "
            "scores as a Series."
        )

    tau = np.empty((study.g, study.n))
    positions = locate_columns(table, [classes[k] for k in given], argument)
    for k, position in zip(given, positions, strict=True):
        column = pd.Series(per_row(table.iloc[:, position], study.features, argument))
        _refuse_missing(column.isna().to_numpy(), study, argument)
        tau[k] = _as_scores(column, study, argument)
    if len(given) == 1:
        tau[1 - given[0]] = 1 - tau[given[0]]
    if tau.min() < 0 or np.abs(tau.sum(axis=0) - 1).max() > _ROUNDING:
        raise ValueError(
            f"The probabilities of {argument} must lie between 0 and 1, and sum to 1 in each row. "
            "Divide percentages by 100, and give other scores as a Series."
        )
    return tau / tau.sum(axis=0)


def for_model(study: Study, model: Fitted) -> Study:
    """Return a new study with the model's columns, and with the model's classes first."""
    known = model.classes.tolist()
    unknown = [name for name in study.labels.classes.tolist() if name not in known]
    if unknown:
        raise ValueError(
            f"newdata has the label {listing(unknown)}, but the model's classes are "
            f"{listing(known)}. Recode the labels, or leave out those rows."
        )
    features = read_rows(study, model, "newdata")
    source = replace(study.source, ignored=model.ignored)
    study = replace(study, features=features, source=source)
    return study.without_covariates().with_classes(model.classes)


def applied(model: Fitted, new_study: Study, study: Study) -> FixedClassifier:
    """Apply a fitted model to its columns of ``new_study``, with the classes of ``study``."""
    name = model.method_name
    rows = for_model(new_study, model)
    if not model.classes.isin(study.labels.classes).all():
        raise ValueError(f"{name!r} has other classes than the model that it is compared with.")
    predictions = predict_fold(model, rows.with_classes(study.labels.classes))
    return FixedClassifier(name, model, predictions, own_decision=_own_decision(model, study))


def _own_decision(model: Fitted, study: Study) -> Decision | None:
    """Return the rule of a model that has a threshold or costs, in terms of the study's classes."""
    decision = model.abilities.decision
    if decision is None:
        return None
    if decision.threshold is not None:
        positive = study.labels.classes.tolist().index(model.classes.tolist()[decision.positive])
        return Decision(positive=positive, threshold=decision.threshold)
    # Its own predicted classes already follow from any costs.
    return None if decision.costs is None else Decision()
