"""Classifiers from outside the package as recipes: scikit-learn's, and the caller's functions."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import per_row, read_labels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._results.fitted import Abilities, Fitted, Wrapper, names_of, recipe_of
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.recipe import EVERY_PART, Recipe
from gmmsslm._warnings import FitError

_MOST_REPEATED = 10**7  # rows, where frequencies are given as repeats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExternalFit(Fitted):
    """Whatever an outside recipe returned. It is given the table, and answers in the classes."""

    title: ClassVar[str] = "a classifier from outside the package"
    why_no_parameters: ClassVar[str] = (
        "a classifier from outside the package has none that it can read."
    )

    model: Any
    width: int
    is_coded: bool = False  # whether it knows the classes as 0, 1, …

    @property
    def p(self) -> int:
        return self.width

    @property
    def proportions(self) -> Array:
        return np.full(self.g, np.nan)

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        if not hasattr(self.model, "predict_proba"):
            return np.full((self.g, rows.n), np.nan)
        with np.errstate(divide="ignore"):
            log_tau = np.log(np.asarray(self.model.predict_proba(self._table(rows)), dtype=float)).T
        return self._in_classes(log_tau, getattr(self.model, "classes_", self.classes), -np.inf)

    def classify(self, rows: Features, scores: Array) -> Array:
        if not hasattr(self.model, "predict"):
            return bayes_codes(scores)
        what = f"The prediction of {self._method}"
        labels = read_labels(per_row(self.model.predict(self._table(rows)), None, what), what)
        codes, names = labels.codes, labels.classes
        if len(codes) != rows.n:
            raise ValueError(
                f"{what} has {len(codes)} values for {rows.n} rows. It needs one per row."
            )
        return np.append(self._places(names), -1)[codes]

    def _table(self, rows: Features) -> Any:
        table, names = rows.table(), list(getattr(self.model, "feature_names_in_", ()))
        is_reordered = names and set(names) == set(getattr(table, "columns", ()))
        return table[names] if is_reordered else table

    @property
    def _method(self) -> str:
        return f"the method {recipe_of(self, '').name!r}"

    def _places(self, names: Any) -> Array:
        known = list(range(self.g)) if self.is_coded else self.classes.tolist()
        if strange := [name for name in names if name not in known]:
            raise ValueError(
                f"The classes are {listing(known)}, but {self._method} answers {listing(strange)}. "
                "It must answer in the labels that it is given; in a dict, give pi as a Series "
                "indexed by them."
            )
        return np.array([known.index(name) for name in names], dtype=int)

    def _in_classes(self, values: Array, names: Any, for_lacking: float) -> Array:
        found = np.full((self.g, *values.shape[1:]), for_lacking)
        found[self._places(names)] = values
        return found


class ReturnedFit(Wrapper, ExternalFit):
    """One of the package's own results, as the caller's function returned it."""

    @property
    def inner(self) -> Fitted:
        return self.model

    def _inner_rows(self, rows: Features) -> Features:
        return read_rows(rows.table(), self.inner)

    def _in_outer_classes(self, values: Array, for_absent_class: float) -> Array:
        return self._in_classes(values, self.inner.classes, for_absent_class)

    @property
    def p(self) -> int:
        return self.width

    @property
    def abilities(self) -> Abilities:
        # Its parameters may be in another order of classes, or of other columns.
        return Abilities(has_density=self.inner.abilities.has_density)

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        return super().scores(rows)  # the function was given only features and labels

    def classify(self, rows: Features, scores: Array) -> Array:
        return bayes_codes(scores)


class ConstantClassifier(ExternalFit):
    def classify(self, rows: Features, scores: Array) -> Array:
        return np.full(rows.n, self.model)


@dataclass(frozen=True)
class Majority(Recipe):
    """Always the commonest class of the labels, or of the votes."""

    reads = "nothing"

    @property
    def name(self) -> str:
        return "majority"

    @property
    def uses(self) -> frozenset[str]:
        return EVERY_PART - {"covariates"}

    def fit(self, study: Study) -> Fitted:
        if study.labels.unlabelled.all():
            raise FitError("No training row is labelled. Use more folds, or label more rows.")
        answer = (study.labels.targets @ study.counts).argmax()
        return ConstantClassifier(
            **names_of(study), recipe=self, model=answer, width=study.features.p
        )


@dataclass(frozen=True)
class ExternalMethod(Recipe):
    """A scikit-learn classifier, or a function ``f(dat, zm)`` that returns a model."""

    reads = "table"

    method: Any
    title: str | None = None

    @property
    def name(self) -> str:
        return self.title or getattr(self.method, "__name__", type(self.method).__name__)

    @property
    def uses(self) -> frozenset[str]:
        can_weigh = {"sampling_weights"} if self._weights_keyword else set()
        return frozenset({"weights", "groups", "late", "unseen"} | can_weigh)

    @property
    def _last_step(self) -> tuple[str, Any]:
        """The prefix of a pipeline's classifier, and that classifier."""
        prefix, last = "", self.method
        while hasattr(last, "steps"):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        return prefix, last

    @property
    def _weights_keyword(self) -> str | None:
        prefix, last = self._last_step
        can_weigh = (
            hasattr(last, "fit") and "sample_weight" in inspect.signature(last.fit).parameters
        )
        return f"{prefix}sample_weight" if can_weigh else None

    def refit(self, part: Study) -> Fitted:
        return self.fit(part)  # it may know classes that these labels lack

    def fit(self, study: Study) -> Fitted:
        named: Any = names_of(study) | {"recipe": self, "width": study.features.p}
        if study.design.weights is not None and not self._weights_keyword:
            study = _repeated(study)
        if hasattr(self.method, "fit"):
            return ExternalFit(**named, **self._fit_estimator(study))

        table, labels = table_and_labels(study)
        model = self.method(table, labels)
        if isinstance(model, Fitted | Mapping):
            return ReturnedFit(**named, model=as_fitted(model))
        if not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
            raise ValueError(
                f"The method {self.name!r} returned a {type(model).__name__}. It must return a "
                "fit, parameters, a dict of pi, mu and sigma, or an object with a predict method."
            )
        return ExternalFit(**named, model=model)

    def _fit_estimator(self, study: Study) -> dict[str, Any]:
        """A semi-supervised one gets −1 for a missing label, and any other the labelled rows."""
        last = self._last_step[1]
        inner = getattr(last, "estimator", last) if hasattr(last, "refit") else last  # of a search
        is_coded = type(inner).__module__.startswith(("sklearn.semi_supervised", "gmmsslm"))
        study = study if is_coded else study.take(~study.labels.unlabelled)
        codes = study.labels.codes
        labels = codes.astype(int) if is_coded else np.array(study.labels.classes.tolist())[codes]
        weights = (
            {}
            if study.design.weights is None
            else {str(self._weights_keyword): study.design.weights}
        )
        model = require("sklearn.base", "sklearn").clone(self.method)
        unseeded = [x for x, value in model.get_params().items() if value is None]
        model.set_params(**{x: 0 for x in unseeded if x.rpartition("__")[2] == "random_state"})
        try:
            model.fit(study.features.table(), labels, **weights)
        except ValueError as error:
            error.args = (f"{self.name} could not be fitted to dat as it is: {error}",)
            raise
        return {"model": model, "is_coded": is_coded}


def table_and_labels(study: Study) -> tuple[Any, pd.Series]:
    """``dat`` and ``zm``, for the caller's functions."""
    table, labels = study.features.table(), study.labels.values()
    return table, labels.set_axis(table.index) if isinstance(table, pd.DataFrame) else labels


def _repeated(study: Study) -> Study:
    if study.counts.sum() > _MOST_REPEATED:
        raise ValueError(f"weights would repeat the rows past {_MOST_REPEATED:,} for this method.")
    rows = np.repeat(np.arange(study.n), study.counts.astype(int))
    study = study.with_weights(None).take(rows)
    index = None if study.features.index is None else pd.RangeIndex(study.n)  # or it would repeat
    raw = study.features.raw
    raw = raw.set_axis(index) if isinstance(raw, pd.DataFrame) else raw
    return replace(study, features=replace(study.features, index=index, raw=raw))
