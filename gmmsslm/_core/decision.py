"""A decision rule, which turns class probabilities into predicted classes."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array

# A probability that equals a threshold may come back from the log scale smaller by this proportion.
_ROUNDING_ERROR = 1e-13


class Decision(NamedTuple):
    """A decision rule. With neither costs nor a threshold, it is the classifier's own rule."""

    costs: Array | None = None  # (true class, predicted class)
    positive: int = 1  # the class that the threshold is for
    threshold: float | None = None
    # If the threshold was chosen on the assessed rows: by how much they overstate the proportion of
    # each true class (rows) that gets each prediction (columns).
    optimism: Array | None = None
    # If it is also compared with another rule: how those proportions would change with the
    # thresholds that B other samples would have chosen, (B, g, g).
    variation: Array | None = None

    def threshold_probabilities(self, g: int) -> Array:
        """Return the probability at which each class begins to be predicted, or NaN, (g,)."""
        thresholds = np.full(g, np.nan)
        if self.threshold is not None:
            if g == 2:
                thresholds[:] = 1 - self.threshold
            thresholds[self.positive] = self.threshold
        elif g == 2 and self.costs is None:
            thresholds[:] = 0.5
        elif g == 2 and self.costs is not None:
            # What is lost by misclassifying a row of each class.
            losses = np.fliplr(self.costs).diagonal() - self.costs.diagonal()
            if (losses > 0).all():
                thresholds = losses[::-1] / losses.sum()
        return thresholds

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
            lowest_positive = self.threshold - _ROUNDING_ERROR * abs(self.threshold)
            is_positive = tau[self.positive] >= lowest_positive
            preference[self.positive] = np.where(is_positive, np.inf, -np.inf)
            codes = preference.argmax(axis=0)
        else:
            return own_codes
        return np.where(own_codes < 0, own_codes, codes)


def threshold_text(threshold: float) -> str:
    """Write a threshold with three digits beyond any leading nines, and keep a large one whole."""
    digits = 3
    if 0.9 < threshold < 1:
        digits += int(-np.log10(1 - threshold))
    elif abs(threshold) >= 100:
        digits += int(np.log10(abs(threshold))) - 1
    return f"{threshold:.{digits}g}"
