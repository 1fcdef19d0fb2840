"""A warning when a new row's posterior rests on extrapolation."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._results.fitted import Fitted, can_derive, model_columns, training_data, was_fitted
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import warn

_LEAST_FAR = 10.0  # standard deviations beyond a typical row's √p
_SUSPECTS = 20


def reach(model: Parameters) -> float:
    """The largest distance of a training row; 0 if a file holds neither it nor the rows."""
    if not can_derive(model, model.derived.largest_distance):
        return 0.0

    def largest() -> float:
        study = training_data(model, "A distance")
        distances = model.distances(model_columns(model, study).rows[:, study.counts > 0])
        return float(np.nan_to_num(distances).max())

    return float(model.derived.largest_distance.get(largest))


def warn_of_far_rows(model: Fitted, features: Features, scores: Array) -> None:
    fit = model.abilities.distances
    if fit is None or not features.n or not was_fitted(fit):
        return  # bare parameters have no training rows to be far from
    limit, single = _LEAST_FAR + np.sqrt(fit.p), model.abilities.parameters
    if single and single.has_density and not single.spec.transform and features.n > _SUSPECTS:
        # A far row has a low density, so a few rows clear all the others.
        suspects = np.argpartition(scores.max(0), _SUSPECTS)[:_SUSPECTS]
        if fit.distances(features.rows[:, suspects]).max() <= limit:
            return
    found = fit.distances(features.rows)
    if found.max() > limit and len(far := np.flatnonzero(found > max(limit, 3 * reach(fit)))):
        names = listing(far if features.index is None else features.index[far])
        warn(
            f"Row {names} of newdata lies far outside the training data, up to {found.max():.3g} "
            "standard deviations from every class. Its probabilities are an extrapolation: check "
            "its units, and for codes such as -999."
        )
