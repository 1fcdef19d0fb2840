"""The sampling design of a study: how much each row counts, and which rows belong together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.json_section import Section, one_of, or_null, shaped


@dataclass(frozen=True, eq=False)
class Design:
    """Weights, groups and folds. Each is None unless the user gave it.

    Attributes
    ----------
    weights : (n,) array
        Frequencies, or sampling weights scaled to a mean of 1.
    is_survey : bool
        Whether the weights are sampling weights.
    groups : (n,) array
        Codes from 0. Rows with the same code are not independent.
    folds : (1, n) array
        The cross-validation fold that the user assigned to each row. It belongs to the rows, so
        that `autofit` can still honour it when it is fitted to a subset of them.
    """

    weights: Array | None = None
    is_survey: bool = False
    groups: Array | None = None
    folds: Array | None = None

    def take(self, chosen: Array) -> "Design":
        """Keep the chosen rows, and number their groups from 0 again."""
        weights = None if self.weights is None else self.weights[chosen]
        groups = None if self.groups is None else pd.factorize(self.groups[chosen])[0]
        folds = None if self.folds is None else self.folds[:, chosen]
        return Design(weights, self.is_survey, groups, folds)

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of `study` that give this design."""
        weights_keyword = "sampling_weights" if self.is_survey else "weights"
        return {weights_keyword: self.weights, "groups": self.groups}

    def stored(self) -> dict[str, Any]:
        """Return its keys of a saved fit."""
        return {
            "weights": self.weights,
            "is_survey": self.is_survey,
            "groups": self.groups,
            "folds": self.folds,
        }

    @classmethod
    def from_stored(cls, section: Section, n: int) -> "Design":
        """Read the design of n rows from a saved fit."""
        groups = section.read("groups", or_null, shaped, n, absent=None)
        folds = section.read("folds", or_null, shaped, 1, n, absent=None)
        return cls(
            weights=section.read("weights", or_null, _read_weights, n),
            is_survey=section.read("is_survey", one_of, (False, True), absent=False),
            groups=None if groups is None else pd.factorize(groups)[0],
            folds=None if folds is None else folds.astype(int),
        )


def _read_weights(stored: Any, n: int) -> Array:
    """Check n stored weights."""
    weights = shaped(stored, n)
    if np.any(weights < 0):
        raise ValueError("a weight is negative")
    return weights
