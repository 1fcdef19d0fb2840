"""The protocol of a fitted classifier.

A kind of result must give ``p``, ``proportions`` and ``scores``. Whatever else it can do is listed
in its `Abilities`. A function such as `coef` or `rater_table` asks for the ability that it needs,
and refuses a result that lacks it. No function asks for a result's type.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.reading import STUDY_KEYWORDS
from gmmsslm._inputs.revising import revised
from gmmsslm._inputs.study import Study
from gmmsslm._record import Record
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.feature_summary import FeatureSummary, summarise_features
from gmmsslm._results.recipe import Recipe
from gmmsslm._results.report import Summary

if TYPE_CHECKING:
    from gmmsslm._results.likelihood_fit import LikelihoodFit
    from gmmsslm._results.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Abilities:
    """What a fitted classifier can do besides giving class scores.

    Attributes
    ----------
    has_density : bool
        Whether its scores are log π_k f_k(y). Otherwise only their differences mean anything.
    parameters : Parameters or None
        The parametric model that it is. An average of models is none.
    likelihood : LikelihoodFit or None
        The same model, if it is a maximum likelihood fit with standard errors.
    raters : LikelihoodFit or None
        The fit that holds the raters' confusion matrices, if it was fitted to votes.
    distances : Parameters or None
        The model whose Mahalanobis distances say how far a row is from the training data.
    prediction_sets : function or None
        From scores (g, n), a level, whether the rows are new, and whether the level is for each
        class, to whether each class is in each row's prediction set, (g, n).
    ranking : function or None
        For a classifier without probabilities: from rows to their ranking scores (g, n). A row with
        a higher score for a class is more likely to be in that class. The scale is arbitrary.
    decision : Decision or None
        The costs or the threshold that it applies to its probabilities, in place of Bayes' rule.
    positive
        The class that was named as the positive one when it was assessed, or None.
    """

    has_density: bool = False
    parameters: "Parameters | None" = None
    likelihood: "LikelihoodFit | None" = None
    raters: "LikelihoodFit | None" = None
    distances: "Parameters | None" = None
    prediction_sets: Callable[[Array, float, bool, bool], Array] | None = None
    ranking: Callable[[Features], Array] | None = None
    decision: Decision | None = None
    positive: Any = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Record, ABC):
    """A classifier, with the recipe and the study that it came from."""

    title: ClassVar[str]  # how a message refers to this kind of result
    why_no_parameters: ClassVar[str] = ""  # the end of the sentence that refuses `coef`

    classes: pd.Index
    features: pd.Index | None
    levels: dict[int, pd.Index] = field(default_factory=dict)  # of each factor, by its position
    ignored: tuple[int, ...] = ()  # the positions of the columns of dat that were left out
    recipe: Recipe | None = None
    study: Study | None = None
    derived: Derived = field(default_factory=Derived)

    @property
    @abstractmethod
    def p(self) -> int:
        """The number of features."""

    @property
    def g(self) -> int:
        """The number of classes."""
        return len(self.classes)

    @property
    @abstractmethod
    def proportions(self) -> Array:
        """The class proportions π, (g,)."""

    @property
    def method_name(self) -> str:
        """What a printout calls it."""
        return "model" if self.recipe is None else self.recipe.name

    @property
    def has_converged(self) -> bool:
        """Whether the search that fitted it reached a maximum."""
        return True

    @property
    def abilities(self) -> Abilities:
        """What it can do besides giving class scores."""
        return Abilities()

    @abstractmethod
    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Return log P(class | row), (g, n), up to a constant for each row.

        ``observed`` is the study of the same rows. If it is given, the probabilities also condition
        on a row's votes, or on the fact that the row was left unlabelled.
        """

    def classify(self, rows: Features, scores: Array) -> Array:
        """Return the code of each row's predicted class, (n,). By default this is Bayes' rule."""
        return bayes_codes(scores)

    def unwrapped(self, rows: Features) -> tuple["Fitted", Features]:
        """Return the model that computes the scores, with the columns of the rows that it uses."""
        return self, rows

    def origin(self, purpose: str) -> tuple[Recipe, Study]:
        """Return how its classifier was fitted, and to what, or refuse ``purpose``."""
        return recipe_of(self, purpose), training_data(self, purpose)

    # Like `Record._tidy`, each of the following gives the result of one public function.

    def _update(self, changes: dict[str, Any]) -> "Fitted":
        """Fit again, with some arguments changed."""
        study = training_data(self, "update")
        recipe = recipe_of(self, "update")
        data_keywords = ("dat", "zm", *STUDY_KEYWORDS)
        new_data = {name: changes.pop(name) for name in data_keywords if name in changes}
        if new_data:
            study = revised(study, new_data)
        return recipe.call(study, **changes)

    def _glance(self) -> dict[str, Any]:
        """Return the columns of `glance`."""
        return {"p": self.p, "g": self.g}

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        """Return the report of `summary`."""
        raise ValueError(f"summary needs one model's parameters, and {self.why_no_parameters}")

    def _citation(self) -> list[str]:
        """Return the keys of the works to cite."""
        return list((self.recipe or Recipe).references)


class Wrapper(Fitted):
    """A result that classifies through another fitted model, its ``inner`` one."""

    @property
    @abstractmethod
    def inner(self) -> Fitted:
        """The model that gives the scores."""

    def _inner_rows(self, rows: Features) -> Features:
        """Return the rows with the columns that the inner model expects."""
        return rows

    def unwrapped(self, rows: Features) -> tuple[Fitted, Features]:
        return self.inner.unwrapped(self._inner_rows(rows))

    def _in_outer_classes(self, values: Array, for_absent_class: float) -> Array:
        """Put values that have the inner model's classes on their first axis in its own order."""
        return values

    @property
    def p(self) -> int:
        return self.inner.p

    @property
    def proportions(self) -> Array:
        return self._in_outer_classes(self.inner.proportions, 0.0)

    @property
    def has_converged(self) -> bool:
        return self.inner.has_converged

    @property
    def abilities(self) -> Abilities:
        return self.inner.abilities

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        scores = self.inner.scores(self._inner_rows(rows), observed)
        return self._in_outer_classes(scores, -np.inf)


def require_parameters(model: Fitted, purpose: str) -> "Parameters":
    """Return the parametric model that a result is, or say why ``purpose`` cannot be had."""
    parameters = model.abilities.parameters
    if parameters is None:
        raise ValueError(f"{purpose} needs one model's parameters, and {model.why_no_parameters}")
    return parameters


def require_likelihood_fit(model: Fitted, purpose: str) -> "LikelihoodFit":
    """Return the maximum likelihood fit that a result is, or say why ``purpose`` cannot be had."""
    parameters = require_parameters(model, purpose)
    fit = parameters.abilities.likelihood
    if fit is None:
        raise ValueError(
            f"{purpose} needs a result of gmmsslm, with its likelihood and standard errors, "
            f"and not {parameters.title}."
        )
    return fit


def missing_probabilities(model: Fitted, scores: Array, covariates: Array | None) -> Array | None:
    """Return P(the label is missing | row, class), or None if the model has no mechanism.

    The shape is (g, n), or (1, n) if the probability does not depend on the class.
    """
    parameters = model.abilities.parameters
    if parameters is None:
        return None
    return parameters.missing_probabilities(scores, covariates)


def names_of(study: Study) -> dict[str, Any]:
    """Return the fields of a `Fitted` that name the study's classes and columns."""
    return {
        "classes": study.labels.classes,
        "features": study.features.columns,
        "levels": study.features.levels,
        "ignored": study.source.ignored,
    }


def model_columns(model: Fitted, study: Study) -> Features:
    """Return the features that a model uses, from its training study or a subset of its rows."""
    features = study.features
    if len(model.ignored) > len(study.source.ignored):
        is_kept = ~np.isin(study.original_columns, model.ignored)
        features = features.keep(np.flatnonzero(is_kept).tolist())
    if len(features.levels) == len(model.levels):
        return features
    return features.numeric()


def can_derive(model: Fitted, result: Lazy[Any]) -> bool:
    """Whether one of its `Derived` results can be had. A file may lack both it and the rows."""
    return model.study is not None or result.is_known


def was_fitted(model: Fitted) -> bool:
    """Whether the model came from data, unlike parameters that the user typed."""
    return model.study is not None or model.recipe is not None or not model.derived.is_empty


def training_data(model: Fitted, purpose: str) -> Study:
    """Return the study that a model was fitted to, or say why ``purpose`` cannot be had."""
    if not was_fitted(model):
        raise ValueError(f"{purpose} needs training rows, and these parameters hold none.")
    if model.study is None:
        raise ValueError(
            f"{purpose} needs the training rows, and this fit was saved without them. "
            "Save it with write_fit(..., data=True), or fit again."
        )
    return model.study


def training_summary(model: Fitted) -> FeatureSummary | None:
    """Return the summary of the training features, or None if neither it nor they are at hand."""
    study = model.study
    if study is None or model.features is UNREAD:
        return model.derived.feature_summary.value
    return model.derived.feature_summary.get(
        lambda: summarise_features(model_columns(model, study), study)
    )


def training_scores(model: Fitted) -> Array:
    """Score the training rows, (g, n), given also their votes or that they were left unlabelled."""
    study = training_data(model, "predict without newdata")
    return model.scores(model_columns(model, study), study)


def recipe_of(model: Fitted, purpose: str) -> Recipe:
    """Return how a model was fitted, or say why ``purpose`` cannot be had."""
    if model.recipe is not None:
        return model.recipe
    if model.study is not None and model.why_no_parameters:
        raise ValueError(
            f"{purpose} needs a method that it can fit again, and {model.why_no_parameters}"
        )
    raise ValueError(
        f"{purpose} must know how the model was fitted, which these parameters do not say. "
        "Fit it again."
    )


def feature_names(model: Fitted) -> list[Any]:
    """Return the names of the features, or x1, x2, … if the data had none."""
    if model.features is None:
        return [f"x{j + 1}" for j in range(model.p)]
    return model.features.tolist()
