"""From probabilities to decisions: costs, thresholds, targets and prediction sets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.tied_scores import DECIMALS
from gmmsslm._assessment.totals import NEGLIGIBLE
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, number
from gmmsslm._inputs.by_class import read_costs

# The arguments of `assess` that set the decision rule.
DECISION_OPTIONS = ("costs", "threshold", "sensitivity", "specificity", "ppv", "npv")


class Decision(NamedTuple):
    """A decision rule. With neither costs nor a threshold, it is the classifier's own rule."""

    costs: Array | None = None  # (true class, predicted class)
    positive: int = 1  # the class that the threshold is for
    threshold: float | None = None

    def classify(self, tau: Array, own_codes: Array) -> Array:
        """Predict from probabilities (g, …), given the classifier's own predictions (…).

        With costs, the prediction is the class of least expected cost. With a threshold, it is the
        positive class if that is at least so probable, and otherwise the most probable other class.
        A failed fit, which has the code −1, stays failed.
        """
        if self.costs is not None:
            expected_costs = np.tensordot(self.costs.T, tau, axes=1)
            codes = expected_costs.argmin(axis=0)
        elif self.threshold is not None:
            preference = tau.copy()
            is_positive = tau[self.positive] >= self.threshold
            preference[self.positive] = np.where(is_positive, np.inf, -np.inf)
            codes = preference.argmax(axis=0)
        else:
            return own_codes
        return np.where(own_codes < 0, own_codes, codes)


class DecisionTarget(NamedTuple):
    """What the user asked of the decision rule: one of `DECISION_OPTIONS`, or nothing."""

    name: str = ""
    value: Any = None  # the matrix of costs, or a number between 0 and 1
    positive: int = 1

    @property
    def costs(self) -> Array | None:
        """The matrix of costs, if that is what was given."""
        return self.value if self.name == "costs" else None

    def decision(self, scorings: Array, positives: Array, negatives: Array) -> Decision:
        """Return the rule that meets it. The arguments are those of `threshold_for`."""
        if self.name in ("", "costs"):
            return Decision(costs=self.costs)
        threshold = self.value
        if self.name != "threshold":
            threshold = threshold_for(self.name, self.value, scorings, positives, negatives)
        return Decision(positive=self.positive, threshold=threshold)


def read_decision_target(classes: pd.Index, **options: Any) -> DecisionTarget:
    """Check the user's `DECISION_OPTIONS`, of which at most one may be given."""
    options = {name: value for name, value in options.items() if value is not None}
    if len(options) > 1:
        raise ValueError(
            f"{listing(options, show=str)} each set the decision rule. Give only one of them."
        )
    if not options:
        return DecisionTarget()
    name, value = options.popitem()
    if name == "costs":
        return DecisionTarget(name, read_costs(value, classes))

    names = classes.tolist()
    if not isinstance(value, Mapping) and len(names) == 2:
        value = {names[1]: value}
    if not isinstance(value, Mapping) or len(value) != 1 or next(iter(value)) not in names:
        raise ValueError(
            f"{name} must be for one of the classes {listing(names)}, as in "
            f"{name}={{{names[-1]!r}: 0.9}}."
        )
    ((positive, value),) = value.items()
    return DecisionTarget(name, number(name, value, 0, 1, "[]"), names.index(positive))


def weight_at_least(cuts: Array, scores: Array, weights: Array) -> Array:
    """For each cut-off, sum the weights of the rows whose score is at least that."""
    order = scores.argsort()
    from_the_top = weights[order][::-1].cumsum()[::-1]
    return np.append(from_the_top, 0)[np.searchsorted(scores[order], cuts)]


def _metric_by_cut(
    name: str, cuts: Array, scores: Array, positives: Array, negatives: Array
) -> Array:
    """Return the sensitivity, specificity, PPV or NPV at each cut-off."""
    true_positives = weight_at_least(cuts, scores, positives)
    false_positives = weight_at_least(cuts, scores, negatives)
    false_negatives = positives.sum() - true_positives
    true_negatives = negatives.sum() - false_positives
    right, wrong = {
        "sensitivity": (true_positives, false_negatives),
        "specificity": (true_negatives, false_positives),
        "ppv": (true_positives, false_positives),
        "npv": (true_negatives, false_negatives),
    }[name]
    return right / np.maximum(right + wrong, NEGLIGIBLE)


def threshold_for(
    name: str, target: float, scorings: Array, positives: Array, negatives: Array
) -> float:
    """Return the threshold at which a metric just meets its target under every scoring.

    ``scorings`` (rules, n) holds the probabilities of the positive class. ``positives`` and
    ``negatives`` (n,) are each row's weight times its probability of truly being so.
    """
    scorings = scorings.round(DECIMALS)
    cuts = np.unique(scorings)
    by_rule = [_metric_by_cut(name, cuts, scores, positives, negatives) for scores in scorings]
    worst = np.min(by_rule, axis=0)
    meeting = cuts[worst >= target - NEGLIGIBLE]
    if not len(meeting):
        raise ValueError(
            f"No threshold gives {name}={target:g}. The highest possible is {worst.max():.6g}."
        )
    falls_with_threshold = name in ("sensitivity", "npv")
    cut = meeting.max() if falls_with_threshold else meeting.min()
    # Any threshold down to the next lower score gives the same predictions. The midpoint is the one
    # that rounding cannot move to the wrong side of a tied score.
    return float((cut + cuts[cuts < cut].max(initial=0)) / 2)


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
