"""Arguments with a number for each class, or for each pair of a true and a predicted class."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, numbers
from gmmsslm._inputs.features import normalised_name
from gmmsslm._warnings import warn, warn_of_suspicion

# The names by which the user declares what an axis of a cost table holds. "class" may follow.
_AXIS_NAMES = {
    "truth": "truth",
    "true": "truth",
    "actual": "truth",
    "predicted": "predicted",
    "prediction": "predicted",
}
# Words in any other name that suggest what the axis holds. They only decide whether to warn.
_LIKE_PREDICTED = re.compile(
    r"(?<![a-z])(pred|answer|deci[ds]|guess|assign|action|classified|estimat|called)"
)
_LIKE_TRUTH = re.compile(r"(?<![a-z])(tru[et]|actual|real|observ|refer|gold|correct)")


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

    A DataFrame may be the other way round, if its axes are named "predicted" and "truth".
    """
    if isinstance(costs, pd.DataFrame) and _has_predictions_as_rows(costs):
        costs = costs.T
    matrix = read_by_class("costs", costs, classes, axes=2)

    cost_if_correct = np.diag(matrix)
    is_highest = cost_if_correct == matrix.max(axis=1)
    correct_is_worst = is_highest & (cost_if_correct > matrix.min(axis=1))
    advice = "If the numbers are gains, put a minus sign before them."
    if correct_is_worst.all():
        raise ValueError(f"Under these costs the correct prediction always costs most. {advice}")
    if correct_is_worst.any():
        warn_of_suspicion(
            "Under these costs",
            f"the correct prediction costs most for class {listing(classes[correct_is_worst])}. "
            f"{advice}",
        )
    return matrix


def _has_predictions_as_rows(costs: pd.DataFrame) -> bool:
    """Return whether the axes' names declare that the rows are the predicted classes.

    If the names declare nothing but suggest it, this warns and returns False.
    """
    rows_name = normalised_name(costs.index.name)
    columns_name = normalised_name(costs.columns.name)
    in_rows = _AXIS_NAMES.get(re.sub(r"[ _]class$", "", rows_name))
    in_columns = _AXIS_NAMES.get(re.sub(r"[ _]class$", "", columns_name))
    names = listing([costs.index.name, costs.columns.name])
    remedy = (
        "Say which is which with costs.rename_axis(index='truth', columns='predicted'), or with "
        "those names exchanged."
    )
    if in_rows and in_rows == in_columns:
        raise ValueError(f"The axes of costs are named {names}, which mean the same. {remedy}")
    if in_rows or in_columns:
        return in_rows == "predicted" or in_columns == "truth"

    seems_usual = _LIKE_TRUTH.search(rows_name) and _LIKE_PREDICTED.search(columns_name)
    seems_transposed = _LIKE_PREDICTED.search(rows_name) or _LIKE_TRUTH.search(columns_name)
    if seems_transposed and not seems_usual:
        warn(
            f"The axes of costs are named {names}, but its rows are read as the true classes and "
            f"its columns as the predictions. {remedy}"
        )
    return False
