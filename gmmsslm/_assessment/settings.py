"""The arguments of `assess` that need no refitting, and that `update` can therefore change."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from gmmsslm._assessment.decisions import DECISION_OPTIONS, DecisionTarget, read_decision_target
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, number
from gmmsslm._inputs.columns import read_categories
from gmmsslm._inputs.positive import class_position, natural_positive
from gmmsslm._inputs.study import Study

Estimator = Literal["imputation", "aipw"]
RuleName = Literal["deployed", "training"]

SETTINGS = (
    "estimator",
    "rule",
    "positive",
    *DECISION_OPTIONS,
    "against_threshold",
    "prevalence",
    "by",
    "conf_level",
)
_MAX_SUBGROUPS = 20


class Settings(NamedTuple):
    """The checked `SETTINGS`."""

    arguments: dict[str, Any]  # as the user gave them
    estimator: Estimator
    rule: RuleName
    # The class that is reported: the one that was named, that of a target, or the natural one.
    positive: int | None
    is_positive_named: bool
    target: DecisionTarget
    against_threshold: float | None
    prevalence: float | None
    subgroup_codes: Array  # (n,), all zero without subgroups
    subgroups: pd.Index  # empty without subgroups
    level: float

    @property
    def event(self) -> int:
        """The class whose probability the curves are about: the positive, or else the second."""
        return 1 if self.positive is None else self.positive

    def ranked_classes(self, g: int) -> list[int]:
        """Return the classes of the AUC: just one, unless g > 2 and none was named."""
        return [self.event] if g == 2 or self.is_positive_named else list(range(g))

    def changed(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments with these changes. A new decision rule replaces the old one."""
        arguments = dict(self.arguments)
        if any(name in changes for name in DECISION_OPTIONS):
            arguments |= dict.fromkeys(DECISION_OPTIONS)
        return arguments | dict(changes)


def read_settings(study: Study, arguments: Mapping[str, Any], is_score: bool) -> Settings:
    """Check the `SETTINGS`. If the classifier ``is_score``, a threshold may be any number."""
    classes = study.labels.classes
    named = arguments["positive"]
    if named is None:
        named = study.source.positive
    positive = natural_positive(classes) if named is None else class_position(named, classes)

    decision_options = {name: arguments[name] for name in DECISION_OPTIONS}
    target = read_decision_target(classes, positive, decision_options, is_score)
    if named is None and target.sets_threshold:
        positive = target.positive

    prevalence = arguments["prevalence"]
    if prevalence is not None:
        prevalence = number("prevalence", prevalence, 0, 1)
    against_threshold = arguments["against_threshold"]
    if against_threshold is not None:
        against_threshold = number("against_threshold", against_threshold, -np.inf, np.inf)
    for name in ("prevalence", "against_threshold"):
        if arguments[name] is not None and positive is None:
            raise ValueError(f"{name} is for one class. Name it, as in positive={classes[0]!r}.")

    subgroup_codes = np.zeros(study.n, dtype=int)
    subgroups = pd.Index([])
    if arguments["by"] is not None:
        subgroup_codes, subgroups = read_categories(arguments["by"], study, "by", _MAX_SUBGROUPS)

    return Settings(
        arguments=dict(arguments),
        estimator=choice("estimator", arguments["estimator"], get_args(Estimator)),
        rule=choice("rule", arguments["rule"], get_args(RuleName)),
        positive=positive,
        is_positive_named=named is not None,
        target=target,
        against_threshold=against_threshold,
        prevalence=prevalence,
        subgroup_codes=subgroup_codes,
        subgroups=subgroups,
        level=number("conf_level", arguments["conf_level"], 0, 1),
    )
