"""Numbers given for each class, or for each pair of a true class and an answer."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing, numbers
from gmmsslm._inputs.features import plain

_ANSWER_AXIS = re.compile(
    r"pred|answer|decid|decision|guess|assign|action|classified|estimat|called"
)
_TRUTH_AXIS = re.compile(r"tru|actual|real|observ|refer|gold|correct")


def read_by_class(name: str, value: Any, classes: pd.Index, axes: int) -> Array:
    """Numbers in the classes' order along each axis. Names, if there are any, must be theirs."""
    value = pd.Series(value) if isinstance(value, Mapping) and axes == 1 else value
    for axis, names in enumerate(getattr(value, "axes", [])):
        if len(names) == len(classes) and set(names) == set(classes):
            value = value.reindex(classes.tolist(), axis=axis)
        elif not isinstance(names, pd.RangeIndex):
            raise ValueError(
                f"{name} names {listing(names)}, but the classes are {listing(classes)}."
            )
    array = numbers(name, value)
    if array.shape != (len(classes),) * axes:
        raise ValueError(f"{name} must have shape {(len(classes),) * axes}, not {array.shape}.")
    return array


def read_costs(costs: Any, classes: pd.Index) -> Array:
    """(true class, answer). Axes that say which they are may come in either order."""
    if isinstance(costs, pd.DataFrame):
        down, across = (plain(axis.name) for axis in costs.axes)
        if _ANSWER_AXIS.search(down) or (
            _TRUTH_AXIS.search(across) and not _ANSWER_AXIS.search(across)
        ):
            costs = costs.T
    table = read_by_class("costs", costs, classes, 2)
    is_worst = (np.diag(table) == table.max(1)) & (np.diag(table) > table.min(1))
    if is_worst.any():
        raise ValueError(
            f"Under these costs the right answer costs most for class {listing(classes[is_worst])}."
            " If they are gains, give minus them."
        )
    return table
