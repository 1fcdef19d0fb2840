"""The protocol of a recipe: how a study becomes a fitted classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD, read_table
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import FitError, Notice, collecting

if TYPE_CHECKING:
    from gmmsslm._results.fitted import Fitted

EVERY_PART = frozenset(
    {"weights", "sampling_weights", "groups", "late", "covariates", "votes", "unseen"}
)

_WHY_NOT = {
    "covariates": "they enter the chance of a missing label, which it does not model",
    "votes": "it has no model of raters. Use gmmsslm or autofit, or take the majority as zm",
    "sampling_weights": "it cannot weigh rows",
}


class Attempt(NamedTuple):
    """A fit, or why there is none. Workers' warnings would be lost, so they travel with it."""

    model: "Fitted | None"
    failure: ValueError | None = None
    notices: tuple[Notice, ...] = ()


class Recipe(ABC):
    """A frozen dataclass of options and a seed, named as its function's keywords, and no rows."""

    references: ClassVar[tuple[str, ...]] = ("lyu", "gmmsslm")  # keys of the works to cite
    reads: ClassVar[str] = "numbers"  # or "table", as the caller gave it; or "nothing"
    batches: ClassVar[bool] = False  # whether it has a `fit_batch` of its own
    failures: ClassVar[type[ValueError]] = FitError  # any other error is a mistake in the call

    needs_true_classes: bool = False  # whether it is fitted to every row's true class

    @property
    @abstractmethod
    def name(self) -> str:
        """In tables and messages."""

    @property
    def uses(self) -> frozenset[str]:
        """The parts of a study that it honours."""
        return EVERY_PART

    def check_parts(self, study: Study) -> None:
        for part in study.parts:
            if part not in self.uses:
                raise ValueError(f"{self.name} does not take {part}: {_WHY_NOT[part]}.")

    def check(self, study: Study) -> None:
        """Refuse a study on which every fit would fail, or of which a part would be ignored."""
        self.check_parts(study)
        self.check_readable(study)

    def check_readable(self, study: Study) -> None:
        if self.reads == "numbers" and study.features.columns is UNREAD:
            read_table(study.features.raw)  # which says why it could not be read

    @abstractmethod
    def fit(self, study: Study) -> "Fitted":
        """Fit a study that has passed `check_parts`."""

    def call(self, study: Study, **changes: Any) -> "Fitted":
        """What its public function returns for this study, with some arguments changed."""
        raise ValueError(f"{self.name} has no options to change. Fit it again yourself.")

    def starting_at(self, model: "Fitted") -> "Recipe":
        """The recipe of this very model, from its estimate where that makes refits quicker."""
        return self

    def rough(self, powers: Any = None) -> "Recipe":
        """The same, to the few digits that held-out scores need, sharing any transform."""
        return self

    def settings(self, study: Study) -> dict[str, Any]:
        """Its line in a table of candidates."""
        return {"type": self.name}

    def fit_batch(self, study: Study, counts: Array) -> Sequence["Fitted | None"]:
        """Fits under counts (S, n), side by side. None leaves that sample to `refit`."""
        return [None] * len(counts)

    def refit(self, part: Study) -> "Fitted":
        """Fit a resample, which may lack a class. It then classifies among the others."""
        return self.fit(part.without_absent_classes())

    def fit_many(self, study: Study, counts: Array) -> list[Attempt]:
        """A fit for each row of counts (S, n), which stand in for the study's weights."""
        with collecting():  # a fit's own record says whether it converged
            models = self.fit_batch(study, counts)
        return [
            self.attempt(study.counted(own)) if model is None else Attempt(model)
            for model, own in zip(models, counts, strict=True)
        ]

    def attempt(self, part: Study) -> Attempt:
        with collecting() as notices:
            try:
                return Attempt(self.refit(part), None, tuple(notices))
            except self.failures as error:
                return Attempt(None, error, tuple(notices))


def arguments_of(recipe: Any) -> dict[str, Any]:
    """A recipe's fields, without those that only steer a refit."""
    return {x.name: getattr(recipe, x.name) for x in fields(recipe) if x.repr}


def has_every_class(study: Study, counts: Array) -> Array:
    """For each sample (S,), whether all classes have a label or a vote in it."""
    return np.asarray(((counts @ study.labels.targets.T > 0) | study.labels.is_hidden).all(1))


def with_options(recipe: Any, changes: dict[str, Any]) -> Any:
    known = [name for name in arguments_of(recipe) if name != "rule"]
    if unknown := [name for name in changes if name not in known]:
        raise ValueError(
            f"{listing(unknown)} is no option of {recipe.name}, which has {listing(known)}."
        )
    return replace(recipe, **changes)
