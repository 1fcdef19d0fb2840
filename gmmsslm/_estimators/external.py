"""Methods that are not mixture models of this package, in the form of recipes.

They are scikit-learn's classifiers, the user's functions ``f(dat, zm)``, and the baseline that
always predicts the most common class.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._estimators.meta_estimators import (
    fit_copy,
    is_semi_supervised,
    require_unlabelled_rows_arrive,
    takes_weights,
)
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import per_row, read_labels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._results.fitted import Abilities, Fitted, Wrapper, names_of, recipe_of
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.recipe import EVERY_PART, Recipe
from gmmsslm._warnings import FitError

# A method that takes no weights gets each row as often as its frequency, up to this many in all.
_MOST_REPEATED_ROWS = 10**7
_PREDICTING_METHODS = ("predict", "predict_proba", "decision_function")


# The results


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExternalFit(Fitted):
    """A fitted model from outside the package, with at least one of `_PREDICTING_METHODS`.

    The model is given the user's own table, and its predictions are matched to the classes by name.
    """

    title: ClassVar[str] = "a classifier from outside the package"
    why_no_parameters: ClassVar[str] = (
        "a classifier from outside the package has none that it can read."
    )

    model: Any
    width: int  # the number of features
    is_coded: bool = False  # whether the model knows the classes as 0, 1, …

    @property
    def p(self) -> int:
        """The number of features."""
        return self.width

    @property
    def proportions(self) -> Array:
        """The class proportions are unknown, and so NaN."""
        return np.full(self.g, np.nan)

    @property
    def abilities(self) -> Abilities:
        """A model without probabilities can still rank rows, if it has a ``decision_function``."""
        if hasattr(self.model, "predict_proba") or not hasattr(self.model, "decision_function"):
            return Abilities()
        return Abilities(ranking=self._ranking)

    def _ranking(self, rows: Features) -> Array:
        """Return the model's ``decision_function`` as a ranking score for each class, (g, n)."""
        values = np.asarray(self.model.decision_function(self._table(rows)), dtype=float)
        by_class = values.reshape(rows.n, -1).T
        if len(by_class) == 1:
            # With two classes, scikit-learn gives only the score of the second.
            by_class = np.vstack([-by_class, by_class])
        model_classes = getattr(self.model, "classes_", self.classes)
        is_pairwise = getattr(self.model, "decision_function_shape", None) == "ovo"
        if len(by_class) != len(model_classes) or (is_pairwise and len(model_classes) > 2):
            raise ValueError(
                f"The decision_function of {self._description} must give one score for each "
                "class. For an SVC, set decision_function_shape='ovr'."
            )
        return self._in_class_order(by_class, model_classes, for_absent_class=-np.inf)

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Return the model's log probabilities, (g, n), or NaN if it gives no probabilities."""
        if not hasattr(self.model, "predict_proba"):
            return np.full((self.g, rows.n), np.nan)
        with np.errstate(divide="ignore"):
            tau = np.asarray(self.model.predict_proba(self._table(rows)), dtype=float)  # (n, g)
            log_tau = np.log(tau).T
        model_classes = getattr(self.model, "classes_", self.classes)
        return self._in_class_order(log_tau, model_classes, for_absent_class=-np.inf)

    def classify(self, rows: Features, scores: Array) -> Array:
        """Return the codes of the model's own predictions, (n,), with −1 for a missing one."""
        if not hasattr(self.model, "predict"):
            has_probabilities = hasattr(self.model, "predict_proba")
            return bayes_codes(scores if has_probabilities else self._ranking(rows))
        subject = f"The prediction of {self._description}"
        values = per_row(self.model.predict(self._table(rows)), None, subject)
        predictions = read_labels(values, subject)
        if len(predictions.codes) != rows.n:
            raise ValueError(
                f"{subject} has {len(predictions.codes)} values for {rows.n} rows. "
                "It needs one per row."
            )
        new_codes = np.append(self._codes_of(predictions.classes), -1)
        return new_codes[predictions.codes]  # the code −1 reads the last entry

    def _table(self, rows: Features) -> pd.DataFrame | Array:
        """Return the rows as a table, with the columns in the order that the model expects."""
        table = rows.table()
        model_columns = list(getattr(self.model, "feature_names_in_", ()))
        if model_columns and set(model_columns) == set(getattr(table, "columns", ())):
            return table[model_columns]
        return table

    @property
    def _description(self) -> str:
        """How a message refers to the method."""
        return f"the method {recipe_of(self, '').name!r}"

    def _codes_of(self, model_classes: Iterable[Hashable]) -> Array:
        """Return the position among our classes of each class that the model names."""
        classes = list(range(self.g)) if self.is_coded else self.classes.tolist()
        unknown = [name for name in model_classes if name not in classes]
        if unknown:
            raise ValueError(
                f"The classes are {listing(classes)}, but {self._description} predicts "
                f"{listing(unknown)}. It must predict the labels that it is given; in a dict, give "
                "pi as a Series indexed by them."
            )
        return np.array([classes.index(name) for name in model_classes], dtype=int)

    def _in_class_order(
        self, values: Array, model_classes: Iterable[Hashable], for_absent_class: float
    ) -> Array:
        """Put values that have the model's classes on their first axis in the order of ours."""
        ordered = np.full((self.g, *values.shape[1:]), for_absent_class)
        ordered[self._codes_of(model_classes)] = values
        return ordered


class ReturnedFit(Wrapper, ExternalFit):
    """One of the package's own results, which the user's function returned."""

    @property
    def inner(self) -> Fitted:
        """The result that the function returned."""
        return self.model

    def _inner_rows(self, rows: Features) -> Features:
        """Read the user's table as that result reads new data."""
        return read_rows(rows.table(), self.inner)

    def _in_outer_classes(self, values: Array, for_absent_class: float) -> Array:
        """Match that result's classes to ours by name."""
        return self._in_class_order(values, self.inner.classes, for_absent_class)

    @property
    def p(self) -> int:
        """The number of features that the function was given, of which it may use fewer."""
        return self.width

    @property
    def abilities(self) -> Abilities:
        """Its parameters are not offered, since their classes or columns may differ from ours."""
        return Abilities(has_density=self.inner.abilities.has_density)

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Score the rows by their features alone, since the function saw no votes or covariates."""
        return super().scores(rows)

    def classify(self, rows: Features, scores: Array) -> Array:
        """Apply Bayes' rule."""
        return bayes_codes(scores)


class ConstantClassifier(ExternalFit):
    """The classifier that always predicts one class. Its ``model`` is the code of that class."""

    def classify(self, rows: Features, scores: Array) -> Array:
        """Return the same code for every row."""
        return np.full(rows.n, self.model)


# The recipes


@dataclass(frozen=True)
class Majority(Recipe):
    """The baseline that always predicts the most common class of the labels, or of the votes."""

    reads = "nothing"

    @property
    def name(self) -> str:
        """Its name as a method."""
        return "majority"

    @property
    def uses(self) -> frozenset[str]:
        """It does not model the missing labels, and so has no use for covariates."""
        return EVERY_PART - {"covariates"}

    def fit(self, study: Study) -> Fitted:
        """Find the class with the largest total weight."""
        if study.labels.unlabelled.all():
            raise FitError("No training row is labelled. Use more folds, or label more rows.")
        class_totals = study.labels.targets @ study.counts  # (g,)
        return ConstantClassifier(
            **names_of(study), recipe=self, model=class_totals.argmax(), width=study.features.p
        )


@dataclass(frozen=True)
class ExternalMethod(Recipe):
    """A scikit-learn classifier, or a function ``f(dat, zm)`` that returns a fitted model."""

    reads = "table"

    method: Any
    title: str | None = None  # its name in a comparison of methods

    @property
    def name(self) -> str:
        """Its title, or else the name of the function or of the classifier's type."""
        return self.title or getattr(self.method, "__name__", type(self.method).__name__)

    @property
    def uses(self) -> frozenset[str]:
        """Any method can take frequencies, as repeated rows, but not all take sampling weights."""
        parts = {"weights", "groups", "late", "unseen"}
        if takes_weights(self.method):
            parts.add("sampling_weights")
        return frozenset(parts)

    def check_parts(self, study: Study) -> None:
        """Also refuse a semi-supervised classifier that the unlabelled rows cannot reach."""
        super().check_parts(study)
        if study.labels.unlabelled.any() and is_semi_supervised(self.method):
            require_unlabelled_rows_arrive(self.method)

    def refit(self, resample: Study) -> Fitted:
        """Fit a resample with all its classes, since the method may know those that it lacks."""
        return self.fit(resample)

    def fit(self, study: Study) -> Fitted:
        """Fit a copy of the classifier, or call the function."""
        fields = names_of(study)
        fields["recipe"] = self
        fields["width"] = study.features.p
        if study.design.weights is not None and not takes_weights(self.method):
            study = _with_repeated_rows(study)
        if hasattr(self.method, "fit"):
            model = self._fit_classifier(study)
            return ExternalFit(**fields, model=model, is_coded=is_semi_supervised(self.method))

        table, labels = table_and_labels(study)
        model = self.method(table, labels)
        if isinstance(model, Fitted | Mapping):
            return ReturnedFit(**fields, model=as_fitted(model))
        if not any(hasattr(model, name) for name in _PREDICTING_METHODS):
            raise ValueError(
                f"The method {self.name!r} returned a {type(model).__name__}. It must return a "
                "fit, parameters, a dict of pi, mu and sigma, or an object with a predict method."
            )
        return ExternalFit(**fields, model=model)

    def _fit_classifier(self, study: Study) -> Any:
        """Fit a copy of the classifier to all rows if it is semi-supervised, or to the labelled."""
        if is_semi_supervised(self.method):
            if study.labels.unlabelled.any():
                require_unlabelled_rows_arrive(self.method)
            labels = study.labels.codes.astype(int)
        else:
            study = study.take(~study.labels.unlabelled)
            labels = np.array(study.labels.classes.tolist())[study.labels.codes]

        table = study.features.table()
        design = study.design
        try:
            classifier = fit_copy(self.method, table, labels, design.weights, design.groups)
        except ValueError as error:
            error.args = (f"{self.name} could not be fitted to dat as it is: {error}",)
            raise
        if not any(hasattr(classifier, name) for name in _PREDICTING_METHODS):
            raise ValueError(
                f"{self.name} has no predict method once it is fitted. Give a classifier, or a "
                "search with refit=True."
            )
        return classifier


def table_and_labels(study: Study) -> tuple[pd.DataFrame | Array, pd.Series]:
    """Return the arguments ``dat`` and ``zm`` for a function of the user's."""
    table = study.features.table()
    labels = study.labels.values()
    if isinstance(table, pd.DataFrame):
        labels = labels.set_axis(table.index)
    return table, labels


def _with_repeated_rows(study: Study) -> Study:
    """Return the study without weights, and with each row as often as its frequency."""
    if study.counts.sum() > _MOST_REPEATED_ROWS:
        raise ValueError(
            "This method takes no weights, and repeating each row by its weight would give more "
            f"than {_MOST_REPEATED_ROWS:,} rows."
        )
    positions = np.repeat(np.arange(study.n), study.counts.astype(int))
    study = study.with_weights(None).take(positions)

    # The rows are numbered anew, because the user's index would now have duplicates.
    index = None if study.features.index is None else pd.RangeIndex(study.n)
    raw = study.features.raw
    if isinstance(raw, pd.DataFrame):
        raw = raw.set_axis(index)
    return replace(study, features=replace(study.features, index=index, raw=raw))
