"""Warn when a prediction is an extrapolation, because its row is far from the training data.

A row's distance is its Mahalanobis distance from the nearest class. It counts as far if that
distance is large both in itself and compared with those of the training rows. This rule is the
package's own.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._results.fitted import Fitted, can_derive, model_columns, training_data, was_fitted
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import warn

# A typical row has a distance of about √p. A far row exceeds that by this many standard deviations.
_MIN_EXCESS_DISTANCE = 10.0
# A far row also exceeds the largest distance of a training row by this factor.
_MIN_DISTANCE_RATIO = 3
# The number of rows of lowest density that are checked first, to save computing every distance.
_N_SCREENED = 20


def largest_training_distance(model: Parameters) -> float:
    """Return the largest distance of a training row, or 0 if a saved fit cannot tell it."""
    if not can_derive(model, model.derived.largest_distance):
        return 0.0

    def largest_distance() -> float:
        """Compute it from the training rows that have a positive weight."""
        study = training_data(model, "A distance")
        rows = model_columns(model, study).rows[:, study.counts > 0]
        return float(np.nan_to_num(model.distances(rows)).max())

    return float(model.derived.largest_distance.get(largest_distance))


def _low_scores_mean_far(model: Fitted) -> bool:
    """Return whether the scores are log densities on the scale on which distances are measured."""
    parameters = model.abilities.parameters
    return parameters is not None and parameters.has_density and not parameters.spec.transform


def warn_of_far_rows(model: Fitted, features: Features, scores: Array) -> None:
    """Warn if any new row is far from every class. ``scores`` (g, n) are the model's for them."""
    fit = model.abilities.distances
    if fit is None or not features.n or not was_fitted(fit):
        return  # parameters that the user typed have no training rows to be far from
    limit = _MIN_EXCESS_DISTANCE + np.sqrt(fit.p)

    if _low_scores_mean_far(model) and features.n > _N_SCREENED:
        # A far row has a low density. So if the rows of lowest density are near, all are.
        lowest = np.argpartition(scores.max(axis=0), _N_SCREENED)[:_N_SCREENED]
        if fit.distances(features.rows[:, lowest]).max() <= limit:
            return

    distances = fit.distances(features.rows)
    largest = distances.max()
    if np.isnan(largest) or largest <= limit:
        return
    limit = max(limit, _MIN_DISTANCE_RATIO * largest_training_distance(fit))
    far_rows = np.flatnonzero(distances > limit)
    if len(far_rows):
        names = listing(far_rows if features.index is None else features.index[far_rows])
        warn(
            f"Row {names} of newdata lies far outside the training data, up to {largest:.3g} "
            "standard deviations from every class. Its probabilities are an extrapolation. Check "
            "its units, and look for missing-value codes such as -999."
        )
