"""From probabilities to decisions: costs, thresholds, targets and prediction sets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.totals import NEGLIGIBLE
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, number
from gmmsslm._inputs.by_class import read_costs

# The arguments of `assess` that set the decision rule.
DECISION_OPTIONS = ("costs", "threshold", "sensitivity", "specificity", "ppv", "npv")


class DecisionTarget(NamedTuple):
    """What the user asked of the decision rule: one of `DECISION_OPTIONS`, "youden" or nothing."""

    name: str = ""
    value: Any = None  # the matrix of costs, or a number
    positive: int = 1

    @property
    def costs(self) -> Array | None:
        """The matrix of costs, if that is what was given."""
        return self.value if self.name == "costs" else None

    @property
    def sets_threshold(self) -> bool:
        """Whether the rule has a threshold, which is either given or chosen."""
        return self.name not in ("", "costs")

    @property
    def chooses_threshold(self) -> bool:
        """Whether the threshold is chosen on the assessed rows."""
        return self.sets_threshold and self.name != "threshold"


class UnreachableError(ValueError):
    """No threshold meets a target."""


def read_decision_target(
    classes: pd.Index, positive: int | None, options: Mapping[str, Any], is_score: bool
) -> DecisionTarget:
    """Check the user's `DECISION_OPTIONS`, of which at most one may be given.

    A bare value is for the class ``positive``. A threshold on a score may be any number.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if len(given) > 1:
        raise ValueError(
            f"{listing(given, show=str)} each set the decision rule. Give only one of them."
        )
    if not given:
        return DecisionTarget()
    name, value = given.popitem()
    if name == "costs":
        return DecisionTarget(name, read_costs(value, classes))

    names = classes.tolist()
    if not isinstance(value, Mapping) and positive is not None:
        value = {names[positive]: value}
    if not isinstance(value, Mapping) or len(value) != 1 or next(iter(value)) not in names:
        raise ValueError(
            f"{name} must be for one of the classes {listing(names)}. Name the positive class, as "
            f"in positive={names[0]!r}, or give {name}={{{names[0]!r}: 0.9}}."
        )
    ((its_class, value),) = value.items()
    k = names.index(its_class)
    if name == "threshold" and isinstance(value, str):
        return DecisionTarget(choice("A threshold that is text", value, ("youden",)), None, k)
    if name == "threshold" and is_score:
        return DecisionTarget(name, number(name, value, -np.inf, np.inf), k)
    return DecisionTarget(name, number(name, value, 0, 1, "[]"), k)


def weight_at_least(cuts: Array, scores: Array, weights: Array) -> Array:
    """For each cut-off, sum the weights of the rows whose score is at least that."""
    order = scores.argsort()
    from_the_top = weights[order][::-1].cumsum()[::-1]
    return np.append(from_the_top, 0)[np.searchsorted(scores[order], cuts)]


def _metric_by_cut(
    name: str, true_positives: Array, false_positives: Array, n_positive: float, n_negative: float
) -> Array:
    """Return the sensitivity, specificity, PPV, NPV or Youden's index at each cut-off."""
    if name == "youden":
        sensitivity = true_positives / max(n_positive, NEGLIGIBLE)
        return sensitivity - false_positives / max(n_negative, NEGLIGIBLE)
    false_negatives = n_positive - true_positives
    true_negatives = n_negative - false_positives
    right, wrong = {
        "sensitivity": (true_positives, false_negatives),
        "specificity": (true_negatives, false_positives),
        "ppv": (true_positives, false_positives),
        "npv": (true_negatives, false_negatives),
    }[name]
    return right / np.maximum(right + wrong, NEGLIGIBLE)


def threshold_for(
    target: DecisionTarget,
    scores: Array,
    positives: Array,
    negatives: Array,
    excess: tuple[float, float],
) -> float:
    """Return the threshold at which a metric just meets its target, or Youden's index is largest.

    ``scores`` (n,) are for the positive class. ``positives`` and ``negatives`` (n,) are each row's
    weight times its probability of truly being so. ``excess`` holds the optimism of the true and
    of the false positives, which is taken off them.
    """
    cuts, codes = np.unique(scores, return_inverse=True)
    true_positives = np.bincount(codes, positives)[::-1].cumsum()[::-1] - excess[0]
    false_positives = np.bincount(codes, negatives)[::-1].cumsum()[::-1] - excess[1]
    metric = _metric_by_cut(
        target.name, true_positives, false_positives, positives.sum(), negatives.sum()
    )
    required = metric.max() if target.name == "youden" else target.value
    meeting = np.flatnonzero(metric >= required - NEGLIGIBLE)
    if not len(meeting):
        raise UnreachableError(
            f"No threshold gives {target.name}={required:g}. The highest possible is "
            f"{metric.max():.6g}."
        )
    falls_with_threshold = target.name in ("sensitivity", "npv")
    i = meeting.max() if falls_with_threshold else meeting.min()
    # Any threshold down to the next lower score gives the same predictions. The midpoint is the one
    # that rounding cannot move to the wrong side of a tied score.
    next_lower = cuts[i - 1] if i else min(2 * cuts[0], 0)
    return float((cuts[i] + next_lower) / 2)


def set_scores(tau: Array) -> Array:
    """Return τ (g, n) with 1 for the most probable class, which is in every prediction set."""
    return np.where(tau == tau.max(axis=0), 1.0, tau)


def cut_for_sets(tau: Array, class_weights: Array, level: float) -> float:
    """Return the highest cut-off on `set_scores` whose sets cover the true class at this level.

    ``class_weights`` is each row's weight times its probability of each true class. It may have
    more classes than τ (g, n) has, and no set covers those.
    """
    g, n = tau.shape
    scores = set_scores(tau).ravel()
    cuts = np.unique(scores)
    covered = weight_at_least(cuts, scores, class_weights[:g].ravel())
    coverage = covered / (class_weights.sum() or 1)
    required = level * (1 + 1 / n)  # one row more, as in conformal prediction
    return float(cuts[coverage >= required].max(initial=0))


def cuts_by_class(tau: Array, indicators: Array, weights: Array, level: float) -> Array:
    """Return each class's highest cut-off on `set_scores` that covers it at this level, (g, 1).

    ``indicators`` (classes, n) are the probabilities π of the true classes, and ``weights`` (n,)
    are w. As in class-conditional conformal prediction, a class of m rows must be covered in a
    proportion level · (1 + 1/m) of them. Here m is the effective number (Σ wπ)² / Σ w²π.
    """
    cuts = np.zeros((len(tau), 1))
    for k, scores in enumerate(set_scores(tau)):
        class_weights = indicators[k] * weights
        total = class_weights.sum()
        if total <= 0:
            continue
        one_row = max(class_weights @ weights, 0) / total**2  # 1/m
        coverage = weight_at_least(scores, scores, class_weights) / total
        cuts[k] = scores[coverage >= level * (1 + one_row) - NEGLIGIBLE].max(initial=0)
    return cuts
