"""The protocol of a recipe, which turns a study into a fitted classifier.

A recipe is a frozen dataclass of options and a seed. It holds no rows, so cross-validation, the
bootstrap and `update` can all fit it again. A kind of recipe must give ``name`` and ``fit``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD, read_table
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import FitError, Notice, collecting

if TYPE_CHECKING:
    from gmmsslm._results.fitted import Fitted

EVERY_PART = frozenset(
    {"weights", "sampling_weights", "groups", "late", "covariates", "votes", "unseen"}
)

# Why a recipe may refuse each part of a study.
_WHY_NOT = {
    "covariates": "Covariates enter the probability of a missing label, which it does not model",
    "votes": "It has no model of raters. Use gmmsslm or autofit, or give the majority vote as zm",
    "sampling_weights": "It cannot weight rows",
}


class Attempt(NamedTuple):
    """A fit, or the error that prevented it, with the warnings that it raised.

    The warnings are kept as values because those of a worker process would be lost.
    """

    model: "Fitted | None"
    failure: ValueError | None = None
    notices: tuple[Notice, ...] = ()


class Candidate(NamedTuple):
    """A recipe as `autofit` tries it on one study."""

    final: "Recipe"  # for the fit that joins the average
    rough: "Recipe"  # for the folds, where a few digits are enough
    settings: dict[str, Any]  # its line in the table of candidates
    takes_fixed_raters: bool = False  # whether it can share other candidates' confusion matrices
    is_supervised: bool = False  # whether it uses only the labelled rows
    is_discriminative: bool = False  # whether, besides, it assumes no distribution of the features


class Recipe(ABC):
    """How to fit one method. Its fields are named like the keywords of its public function."""

    # The keys of the works to cite.
    references: ClassVar[tuple[str, ...]] = ("lyu", "gmmsslm")
    # What it needs of the features: checked numbers, the user's own table, or nothing.
    reads: ClassVar[Literal["numbers", "table", "nothing"]] = "numbers"
    # Whether it has a `fit_batch` of its own.
    batches: ClassVar[bool] = False
    # Whether it is fitted to every row's true class, as the method "com" is.
    needs_true_classes: bool = False

    @property
    @abstractmethod
    def name(self) -> str:
        """Its name in tables and messages."""

    @property
    def uses(self) -> frozenset[str]:
        """The parts of a study that it takes into account."""
        return EVERY_PART

    @property
    def is_imputation_model(self) -> bool:
        """Whether `assess` can impute unknown classes from it, and need fit no other model."""
        return False

    def check_parts(self, study: Study) -> None:
        """Refuse a study that has a part which the fit would ignore."""
        for part in study.parts:
            if part not in self.uses:
                raise ValueError(f"{self.name} does not take {part}. {_WHY_NOT[part]}.")

    def check(self, study: Study) -> None:
        """Before resampling, also refuse a study on which every fit would fail."""
        self.check_parts(study)
        require_readable(self, study)

    @abstractmethod
    def fit(self, study: Study) -> "Fitted":
        """Fit a study that has passed `check_parts`."""

    def refit(self, resample: Study) -> "Fitted":
        """Fit a resample. If it lacks a class, the result classifies among the other classes."""
        return self.fit(resample.without_absent_classes())

    def fit_batch(self, study: Study, counts: Array) -> Sequence["Fitted | None"]:
        """Fit S resamples side by side, given how often each holds each row, (S, n).

        An entry of None leaves that resample to `refit`, whose error then names the cause.
        """
        return [None] * len(counts)

    def call(self, study: Study, **changes: Any) -> "Fitted":
        """Call its public function on this study, with some arguments changed."""
        raise ValueError(f"{self.name} has no options to change. Fit it again yourself.")

    def starting_at(self, model: "Fitted", rough: bool = False) -> "Recipe":
        """Return the recipe that starts from this estimate, if that makes refits quicker.

        With ``rough``, it may also stop at the few digits that held-out scores need.
        """
        return self

    def as_candidate(self, study: Study, shared_transform: Callable[[], Rule]) -> Candidate:
        """Prepare it for `autofit`. ``shared_transform()`` gives a rule with the common powers."""
        # The user's own classifier is taken to be an ordinary supervised one.
        is_users_own = self.reads == "table"
        return Candidate(
            final=self,
            rough=self,
            settings={"type": self.name},
            is_supervised=is_users_own,
            is_discriminative=is_users_own,
        )


def require_readable(recipe: Recipe, study: Study) -> None:
    """Refuse a table that is not numeric, unless the recipe reads the table for itself."""
    if recipe.reads == "numbers" and study.features.columns is UNREAD:
        read_table(study.features.raw)  # this raises the error that names the column


def attempt_fit(recipe: Recipe, resample: Study) -> Attempt:
    """Fit a resample, and return a failure instead of raising it."""
    # Our own code raises a FitError when the rows do not determine the model, and any other error
    # is a mistake in the call. The user's code, which reads the table, makes no such distinction.
    expected = ValueError if recipe.reads == "table" else FitError
    with collecting() as notices:
        try:
            model = recipe.refit(resample)
        except expected as error:
            return Attempt(None, error, tuple(notices))
    return Attempt(model, None, tuple(notices))


def fit_many(recipe: Recipe, study: Study, counts: Array) -> list[Attempt]:
    """Fit S resamples, whose counts (S, n) take the place of the study's weights."""
    with collecting():  # each fit records for itself whether it converged
        models = recipe.fit_batch(study, counts)
    attempts = []
    for model, resample_counts in zip(models, counts, strict=True):
        if model is None:
            attempts.append(attempt_fit(recipe, study.counted(resample_counts)))
        else:
            attempts.append(Attempt(model))
    return attempts


def arguments_of(recipe: Any) -> dict[str, Any]:
    """Return a recipe's options. The fields that only steer one refit have ``repr=False``."""
    return {field.name: getattr(recipe, field.name) for field in fields(recipe) if field.repr}


def has_every_class(study: Study, counts: Array) -> Array:
    """For each of S resamples with these counts (S, n), whether no class lacks a label or vote."""
    class_sizes = counts @ study.labels.targets.T  # (S, g)
    is_present = (class_sizes > 0) | study.labels.is_hidden
    return np.asarray(is_present.all(axis=1))


def with_options(recipe: Any, changes: dict[str, Any]) -> Any:
    """Return the recipe with some options changed, or refuse an option that it lacks."""
    known = [name for name in arguments_of(recipe) if name != "rule"]
    unknown = [name for name in changes if name not in known]
    if unknown:
        raise ValueError(
            f"{listing(unknown)} is not an option of {recipe.name}. Its options are "
            f"{listing(known)}."
        )
    return replace(recipe, **changes)
