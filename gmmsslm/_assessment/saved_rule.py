"""What a file keeps of an assessment: the classifier, its decision rule and its positive class."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision, threshold_text
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._record import as_text
from gmmsslm._results.fitted import Abilities, Fitted, Wrapper, feature_names


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedRule(Wrapper):
    """A result of `assess` that was read from a file. It predicts with its threshold or costs.

    Attributes
    ----------
    model : fitted model
        The classifier, without the threshold or the costs.
    threshold : float or None
        The probability from which the class of the threshold is predicted.
    costs : DataFrame or None
        The cost of each prediction (columns) for each true class (rows).
    positive : class or None
        The class of the threshold, or else the class that was named as the positive one.
    classes : Index
        The classes that it can predict.
    """

    title: ClassVar[str] = "a saved rule"
    why_no_parameters: ClassVar[str] = (
        "a saved rule only predicts. Use its attribute model, or validate the rule on new rows "
        "with assess(rule, newdata=...)."
    )

    model: Fitted
    _method_name: str
    _decision: Decision
    _named_positive: Any

    @property
    def inner(self) -> Fitted:
        return self.model

    @property
    def method_name(self) -> str:
        return self._method_name

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive class is predicted."""
        return self._decision.threshold

    @property
    def costs(self) -> pd.DataFrame | None:
        """The cost of each prediction (columns) for each true class (rows)."""
        if self._decision.costs is None:
            return None
        true = self.classes.rename("true")
        return pd.DataFrame(self._decision.costs, true, self.classes.rename("predicted"))

    @property
    def positive(self) -> Any:
        """The class of the threshold, or else the one that was named as positive."""
        if self.threshold is None:
            return self._named_positive
        return self.classes.tolist()[self._decision.positive]

    @property
    def abilities(self) -> Abilities:
        inner = self.model.abilities
        return Abilities(
            raters=inner.raters,
            distances=inner.distances,
            prediction_sets=_refuse_prediction_sets,
            decision=self._decision,
            positive=self._named_positive,
        )

    def classify(self, rows: Features, scores: Array) -> Array:
        _, tau, _ = posterior(scores)
        return self._decision.classify(tau, self.model.classify(rows, scores))

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        return ["model", "threshold", "costs", "positive", "classes"]

    def _update(self, changes: dict[str, Any]) -> Fitted:
        raise ValueError(f"update cannot change the rule, since {self.why_no_parameters}")

    def _glance(self) -> dict[str, Any]:
        return super()._glance() | {"positive": self.positive, "threshold": self.threshold}

    def _citation(self) -> list[str]:
        return self.model._citation()

    def __repr__(self) -> str:
        lines = [
            f"Saved rule of {self.method_name!r}, for the classes {listing(self.classes)}",
            f"Features: {listing(feature_names(self))}",
        ]
        if self._named_positive is not None:
            lines.append(f"The positive class is {listing([self._named_positive])}")
        if self.costs is not None:
            lines.append("The prediction is the class of least expected cost")
        elif self.threshold is not None:
            predicted = listing([self.positive])
            threshold = threshold_text(self.threshold)
            lines.append(f"{predicted} is predicted if its probability is at least {threshold}")
        else:
            lines.append("The most probable class is predicted")
        return as_text(lines, "" if self.costs is None else self.costs.to_string(), [])


def _refuse_prediction_sets(scores: Array, level: float, are_new: bool, by_class: bool) -> NoReturn:
    """Stand in for `Abilities.prediction_sets`."""
    raise ValueError(
        "Prediction sets are calibrated on held-out rows, which a saved rule does not keep. "
        "Give predict the result of assess(rule, newdata=...), which calibrates them on new rows."
    )


def without_decision(model: Fitted) -> Fitted:
    """Return the classifier inside an assessment or a saved rule, and any other model as it is."""
    while isinstance(model, Wrapper) and model.abilities.decision is not None:
        model = model.inner
    return model
