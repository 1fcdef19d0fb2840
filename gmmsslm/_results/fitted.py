"""The protocol of a fitted classifier. Every verb is written in its terms, or is refused by it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.reading import STUDY_KEYWORDS
from gmmsslm._inputs.revising import revised
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import VoteMatrix
from gmmsslm._record import Record
from gmmsslm._results.recipe import Recipe
from gmmsslm._results.report import Summary
from gmmsslm._warnings import FitError

if TYPE_CHECKING:
    from gmmsslm._results.likelihood_fit import LikelihoodFit
    from gmmsslm._results.parameters import Parameters


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted(Record, ABC):
    """A rule, with the recipe and the study that it came from."""

    kind: ClassVar[str]  # in saved files
    title: ClassVar[str]  # in messages
    lacks: ClassVar[str] = ""  # why it has no coefficients

    classes: pd.Index
    features: pd.Index | None
    levels: dict[int, pd.Index] = field(default_factory=dict)  # of the factors
    ignored: tuple[int, ...] = ()  # as in `Study`
    recipe: Recipe | None = None
    study: Study | None = None
    # Results that need the rows, by name: computed once, and saved when the rows are not.
    derived: dict[str, Any] = field(default_factory=dict)

    @property
    @abstractmethod
    def p(self) -> int: ...

    @property
    def g(self) -> int:
        return len(self.classes)

    @property
    @abstractmethod
    def shares(self) -> Array:
        """The classes' proportions (g,)."""

    @property
    def has_density(self) -> bool:
        """If not, only differences of scores mean anything."""
        return False

    @property
    def has_converged(self) -> bool:
        return True

    @abstractmethod
    def scores(self, rows: Features, records: Study | None = None) -> Array:
        """log P(class | row) (g, n), up to a constant of the row; log π_k f_k(y) for a density.

        ``records`` is the study of the same rows. A row's votes then count too, or that it was
        left unlabelled.
        """

    def answers(self, rows: Features, scores: Array) -> Array:
        """Each row's class, from 0."""
        return bayes_codes(scores)

    def possible(self, scores: Array, level: float, are_new: bool) -> Array:
        """Whether each class (g, n) cannot be ruled out at this level."""
        raise ValueError(
            "Sets of classes are calibrated on held-out rows and an audit. Give predict the "
            "result of assess."
        )

    def origin(self, purpose: str) -> tuple[Recipe, Study]:
        """How its classifier was made, and from what."""
        return recipe_of(self, purpose), training_data(self, purpose)

    def updated(self, changes: dict[str, Any]) -> "Fitted":
        """For `update`."""
        study, recipe = training_data(self, "update"), recipe_of(self, "update")
        rows = {
            name: changes.pop(name) for name in ("dat", "zm", *STUDY_KEYWORDS) if name in changes
        }
        return recipe.call(revised(study, rows) if rows else study, **changes)

    def missing_probabilities(self, scores: Array, covariates: Array | None) -> Array | None:
        """P(missing label | row, class) (g or 1, n), if it has a mechanism."""
        return None

    @property
    def panel(self) -> VoteMatrix | None:
        """The raters that it knows, without their votes."""
        return None

    @property
    def rater_model(self) -> "Fitted":
        """The model that holds their confusion matrices."""
        return self

    def distances(self, rows: Array) -> Array:
        """Each row's Mahalanobis distance from the nearest class, on its numeric cells."""
        return np.full(rows.shape[1], np.nan)

    @property
    def yardstick(self) -> "Fitted":
        """The model whose distances say that a new row is far from the training rows."""
        return self

    @property
    def single(self) -> "Parameters | None":
        """The one parametric model that it is, if it is one."""
        return None

    def parameters(self, purpose: str) -> "Parameters":
        if self.single is None:
            raise ValueError(f"{purpose} needs one model's parameters, and {self.lacks}")
        return self.single

    def likelihood_fit(self, purpose: str) -> "LikelihoodFit":
        single = self.parameters(purpose)
        if single is self:
            raise ValueError(
                f"{purpose} needs a result of gmmsslm, with its likelihood and standard errors, "
                f"and not {self.title}."
            )
        return single.likelihood_fit(purpose)

    def facts(self) -> dict[str, Any]:
        """For `glance`."""
        return {"p": self.p, "g": self.g}

    def report(self, level: float, sandwich: bool | None) -> Summary:
        """For `summary`."""
        raise ValueError(f"There is nothing to summarise: {self.lacks}")

    def references(self) -> list[str]:
        """Keys of the works to cite."""
        return list((self.recipe or Recipe).references)


def names_of(study: Study) -> dict[str, Any]:
    """What a `Fitted` keeps of the study's classes and columns."""
    features = study.features
    named = {"features": features.columns, "levels": features.levels, "ignored": study.ignored}
    return named | {"classes": study.labels.classes}


def model_columns(model: Fitted, study: Study) -> Features:
    """The columns that a model has kept of the study that it was fitted to, or of a part of it."""
    features = study.features
    if len(model.ignored) > len(study.ignored):
        kept = ~np.isin(study.original_columns, model.ignored)
        features = features.keep(np.flatnonzero(kept).tolist())
    return features if len(features.levels) == len(model.levels) else features.numeric()


def training_data(model: Fitted, purpose: str) -> Study:
    if model.study is None and model.recipe is None and not model.derived:
        raise ValueError(f"{purpose} needs training rows, and these parameters hold none.")
    if model.study is None:
        raise ValueError(
            f"{purpose} needs the training rows, and this fit was saved without them. "
            "Save it with write_fit(..., data=True), or fit again."
        )
    return model.study


def training_scores(model: Fitted) -> Array:
    """The training rows' scores (g, n), with all that is recorded of an unlabelled or voted row."""
    study = training_data(model, "predict without newdata")
    return model.scores(model_columns(model, study), study)


def recipe_of(model: Fitted, purpose: str) -> Recipe:
    if model.recipe is None and model.study is not None and model.single is None:
        raise ValueError(f"{purpose} needs a recipe to fit again, and {model.lacks}")
    if model.recipe is None:
        raise ValueError(
            f"{purpose} must know how the model was fitted, which these parameters do not say. "
            "Fit it again."
        )
    return model.recipe


def feature_names(model: Fitted) -> list[Any]:
    if model.features is None:
        return [f"x{j + 1}" for j in range(model.p)]
    return model.features.tolist()


class Unavailable(NamedTuple):
    """Why a derived result cannot be had."""

    reason: str


def derived(fit: Fitted, name: str, compute: Callable[[], Any]) -> Any:
    """A result that needs the rows, or its FitError: worked out once, and saved with the fit."""
    if name not in fit.derived:
        try:
            fit.derived[name] = compute()
        except FitError as error:
            fit.derived[name] = Unavailable(str(error))
    if isinstance(result := fit.derived[name], Unavailable):
        raise FitError(result.reason)
    return result
