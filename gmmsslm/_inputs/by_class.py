"""Arguments with a number for each class, or for each pair of a true and a predicted class."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, numbers
from gmmsslm._inputs.features import normalised_name

# Words by which the name of a cost table's axis says what that axis holds.
_PREDICTION_AXIS = re.compile(
    r"pred|answer|decid|decision|guess|assign|action|classified|estimat|called"
)
_TRUTH_AXIS = re.compile(r"tru|actual|real|observ|refer|gold|correct")


def read_by_class(name: str, value: Any, classes: pd.Index, axes: int) -> Array:
    """Read a vector (g,) if ``axes`` is 1, or a matrix (g, g) if it is 2.

    A dict, a Series or a DataFrame that names the classes is put in the order of ``classes``. Any
    other names are refused, except for pandas' default index 0, 1, ….
    """
    if isinstance(value, Mapping) and axes == 1:
        value = pd.Series(value)
    for axis, names in enumerate(getattr(value, "axes", [])):
        if len(names) == len(classes) and set(names) == set(classes):
            value = value.reindex(classes.tolist(), axis=axis)
        elif not isinstance(names, pd.RangeIndex):
            raise ValueError(
                f"{name} names {listing(names)}, but the classes are {listing(classes)}."
            )

    array = numbers(name, value)
    expected_shape = (len(classes),) * axes
    if array.shape != expected_shape:
        raise ValueError(f"{name} must have shape {expected_shape}, not {array.shape}.")
    return array


def read_costs(costs: object, classes: pd.Index) -> Array:
    """Read the costs (g, g), with a row for each true class and a column for each prediction.

    A DataFrame may be the other way round, if the names of its axes say so.
    """
    if isinstance(costs, pd.DataFrame) and _has_predictions_as_rows(costs):
        costs = costs.T
    matrix = read_by_class("costs", costs, classes, axes=2)

    cost_if_correct = np.diag(matrix)
    is_highest = cost_if_correct == matrix.max(axis=1)
    correct_is_worst = is_highest & (cost_if_correct > matrix.min(axis=1))
    if correct_is_worst.any():
        raise ValueError(
            "Under these costs the correct prediction costs most for class "
            f"{listing(classes[correct_is_worst])}. If the numbers are gains, put a minus sign "
            "before them."
        )
    return matrix


def _has_predictions_as_rows(costs: pd.DataFrame) -> bool:
    """Return whether the names of the axes say that the rows are the predicted classes."""
    rows_name = normalised_name(costs.index.name)
    columns_name = normalised_name(costs.columns.name)
    if _PREDICTION_AXIS.search(rows_name):
        return True
    if _PREDICTION_AXIS.search(columns_name):
        return False
    return _TRUTH_AXIS.search(columns_name) is not None
