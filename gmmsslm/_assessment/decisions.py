"""From probabilities to decisions: costs, thresholds, targets, and sets of classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, number
from gmmsslm._inputs.by_class import read_costs

DECISION_OPTIONS = ("costs", "threshold", "sensitivity", "specificity", "ppv", "npv")


class Decision(NamedTuple):
    """The class of least expected cost; or one class from a threshold on, else the likeliest."""

    costs: Array | None = None  # truth by answer
    positive: int = 1
    threshold: float | None = None

    def answers(self, tau: Array, own: Array) -> Array:
        """The classifier's ``own`` answers stand if nothing is decided, and where it failed."""
        if self.costs is not None:
            return np.where(own < 0, own, np.tensordot(self.costs.T, tau, 1).argmin(0))
        if self.threshold is None:
            return own
        moved = tau.copy()
        moved[self.positive] = np.where(tau[self.positive] >= self.threshold, 2, -1)
        return np.where(own < 0, own, moved.argmax(0))


class DecisionTarget(NamedTuple):
    """What the caller asked for: one of `DECISION_OPTIONS`, or nothing."""

    name: str = ""
    value: Any = None
    positive: int = 1

    def decision(self, scorings: Array, positives: Array, negatives: Array) -> Decision:
        if self.name in ("", "costs"):
            return Decision(self.value)
        if self.name == "threshold":
            return Decision(None, self.positive, self.value)
        cut = threshold_for(self.name, self.value, scorings, positives, negatives)
        return Decision(None, self.positive, cut)


def read_decision_target(classes: pd.Index, **aims: Any) -> DecisionTarget:
    given = {name: value for name, value in aims.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"{listing(given, show=str)} each set the rule. Give one of them.")
    if not given:
        return DecisionTarget()
    ((name, value),), names = given.items(), classes.tolist()
    if name == "costs":
        return DecisionTarget(name, read_costs(value, classes))
    if not isinstance(value, Mapping) and len(names) == 2:
        value = {names[1]: value}
    if not isinstance(value, Mapping) or len(value) != 1 or next(iter(value)) not in names:
        raise ValueError(
            f"{name} must be for one of the classes {listing(names)}, as in "
            f"{name}={{{names[-1]!r}: 0.9}}."
        )
    ((positive, value),) = value.items()
    return DecisionTarget(name, number(name, value, 0, 1, "[]"), names.index(positive))


def mass_from(cuts: Array, scores: Array, masses: Array) -> Array:
    """For each cut, the mass of the rows whose score is at least that."""
    order = scores.argsort()
    above = np.append(masses[order][::-1].cumsum()[::-1], 0)
    return above[np.searchsorted(scores[order], cuts)]


def threshold_for(
    name: str, target: float, scorings: Array, positives: Array, negatives: Array
) -> float:
    """The threshold that just meets a target under each way of scoring the rows (n,)."""
    cuts, reached = np.unique(scorings), []
    for scores in scorings:
        hits, false = mass_from(cuts, scores, positives), mass_from(cuts, scores, negatives)
        misses, rightly_not = positives.sum() - hits, negatives.sum() - false
        right, wrong = {
            "sensitivity": (hits, misses),
            "specificity": (rightly_not, false),
            "ppv": (hits, false),
            "npv": (rightly_not, misses),
        }[name]
        reached.append(right / np.maximum(right + wrong, 1e-9))
    worst = np.min(reached, axis=0)
    meeting = cuts[worst >= target - 1e-9]
    if not len(meeting):
        raise ValueError(f"No threshold gives {name}={target:g}. The most is {worst.max():.6g}.")
    return float(meeting.max() if name in ("sensitivity", "npv") else meeting.min())


def set_scores(tau: Array) -> Array:
    """The likeliest class is never ruled out."""
    return np.where(tau == tau.max(0), 1.0, tau)


def cut_for_sets(tau: Array, masses: Array, level: float) -> float:
    """The highest cut on `set_scores` that keeps this share of the true classes' masses.

    Those may go on, past τ's (g, n), to classes that no set holds.
    """
    scores = set_scores(tau).ravel()
    cuts = np.unique(scores)
    kept = mass_from(cuts, scores, masses[: len(tau)].ravel()) / (masses.sum() or 1)
    # One row more is asked for, as in conformal prediction.
    return float(cuts[kept >= level * (1 + 1 / tau.shape[1])].max(initial=0))
