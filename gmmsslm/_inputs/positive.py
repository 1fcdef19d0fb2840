"""The positive class: the one, such as a disease, that a test is meant to detect."""

from collections.abc import Hashable
from numbers import Real

import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.labels import label_key


def class_position(positive: Hashable, classes: pd.Index) -> int:
    """Return the position of the class that the user named, whatever its case or spaces."""
    names = classes.tolist()
    if isinstance(positive, Hashable) and positive in names:
        return names.index(positive)
    alike = [k for k, name in enumerate(names) if label_key(name) == label_key(positive)]
    if len(alike) != 1:
        raise ValueError(f"positive is {positive!r}, but the classes are {listing(names, 30)}.")
    return alike[0]


def natural_positive(classes: pd.Index) -> int | None:
    """Return the position of the larger of two classes that have an order of their own.

    Truth values, numbers and an ordered Categorical have one. The alphabet does not count.
    """
    if len(classes) != 2:
        return None
    if isinstance(classes, pd.CategoricalIndex) and classes.ordered:
        return 1
    first, second = classes.tolist()
    if isinstance(first, Real) and isinstance(second, Real):
        return int(float(second) > float(first))
    return None
