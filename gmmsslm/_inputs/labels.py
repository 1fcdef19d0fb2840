"""Reading class labels and groups, and pairing any column of values with the rows of a table.

The g classes are coded 0, …, g − 1, and a missing label is coded −1.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import int_if_whole, listing
from gmmsslm._inputs.features import (
    Features,
    from_other_library,
    normalised_name,
    user_index,
    without_index,
)
from gmmsslm._warnings import warn_of_suspicion

MOST_CLASSES = 30
# Labels may have more distinct values than classes, since several can mean "missing". Beyond this
# number the values are not examined one by one.
_MOST_DISTINCT_VALUES = 4 * MOST_CLASSES
# A whole number as files write it: 2, +2, 2.0, or 2,00 with a decimal comma.
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(\.0*|,00?)?")


@dataclass(frozen=True, eq=False)
class Labels:
    """The class labels of n rows.

    Attributes
    ----------
    codes : (n,) array
        The position of each row's class among ``classes``, or −1 for a missing label.
    classes : Index
        The names of the classes.
    """

    codes: Array
    classes: pd.Index

    def values(self) -> pd.Series:
        """Return the labels by name, with missing values for missing labels, indexed from 0."""
        return pd.Series(self.classes).reindex(self.codes).reset_index(drop=True)


def rows_to_pair_with(table: Any, *columns: object) -> Features:
    """Return the table's rows without any features, for `per_row` to pair other arguments with.

    They have the table's index or, if it has none, that of the first of ``columns`` that has one.
    """
    no_features = np.empty((0, len(table)))
    for candidate in (table, *columns):
        index = user_index(candidate)
        if index is not None:
            return Features(no_features, columns=None, index=index)
    added_index = table.index if isinstance(table, pd.DataFrame) else None
    return Features(no_features, columns=None, index=added_index, is_numbered=True)


def per_row(values: Any, features: Features | None, name: str) -> Any:
    """Read an argument that has one value for each row, and return the values in the rows' order.

    Values are paired with rows by index if both have one, and otherwise by position. The result is
    a one-dimensional array of NumPy or pandas. If ``features`` is None, any length is accepted.
    """
    values = from_other_library(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    index = user_index(values)
    values = _one_dimensional(values, name)
    if features is None:
        return values
    if len(values) != features.n:
        raise ValueError(f"{name} has {len(values)} values but dat has {features.n} rows.")

    row_index = features.user_index
    if index is None or row_index is None or index.equals(row_index):
        return values
    if index.is_unique and row_index.is_unique:
        order = index.get_indexer(row_index)
        if order.min() >= 0:
            return values[order]
    raise ValueError(
        f"The index of {name} is not a reordering of the index of dat (or of zm, for an array), so "
        f"the rows cannot be paired. If they are in the same order, pass {name}.to_numpy()."
    )


def _one_dimensional(values: Any, name: str) -> Any:
    """Convert a column of any kind to a one-dimensional array of NumPy or pandas."""
    if isinstance(values, pd.Series | pd.Index):
        values = without_index(values)
    elif isinstance(values, np.ma.MaskedArray):
        values = np.array(values.tolist(), dtype=object)  # Masked values become None.
    elif not isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        values = np.array(values, dtype=object)  # Otherwise NaN among text would become "nan".
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value per row, but has shape {values.shape}.")
    return values


def _python_label(label: Any) -> Any:
    """Convert a label to a plain Python value, and a float such as 2.0 to an int.

    A column of integers becomes a column of floats as soon as it has a missing value.
    """
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    return int_if_whole(label)


def label_key(label: object) -> int | str:
    """Normalise a label, so that "Yes " and "yes" have the same key, as do 2, 2.0 and "2"."""
    text = normalised_name(label)
    whole_number = _WHOLE_NUMBER.fullmatch(text.replace("−", "-"))
    return int(whole_number[1]) if whole_number else text


def missing_label_keys(na_values: Any) -> set[int | str]:
    """Return the keys of the values that mean a missing label: empty text, and ``na_values``."""
    declared = na_values if pd.api.types.is_list_like(na_values) else [na_values]
    keys = {label_key(code) for code in declared if code is not None}
    return keys | {""}


def read_labels(values: Any, name: str, na_values: object = None) -> Labels:
    """Code the labels that `per_row` returned.

    The classes are the labels that occur. They are sorted, or keep the order of a Categorical.
    """
    is_categorical = isinstance(values, pd.Categorical)
    try:
        value_codes, distinct_values = pd.factorize(values)
    except TypeError:
        raise ValueError(f"{name} must hold one label per row, not lists or the like.") from None

    missing_keys = missing_label_keys(na_values)
    distinct = [_python_label(value) for value in distinct_values[:_MOST_DISTINCT_VALUES]]
    classes = [label for label in distinct if label_key(label) not in missing_keys]
    if len(classes) > MOST_CLASSES or len(distinct_values) > _MOST_DISTINCT_VALUES:
        raise ValueError(
            f"{name} has {len(distinct_values)} different values, and at most {MOST_CLASSES} "
            "classes are supported. It looks like an ID or a measurement. Pass the column of "
            "class labels."
        )
    if is_categorical:
        categories = [_python_label(label) for label in values.categories]
        classes.sort(key=categories.index)
    else:
        classes.sort(key=_numbers_before_text)
    _check_class_names(classes, name, is_categorical)

    class_codes = [classes.index(label) if label in classes else -1 for label in distinct]
    index = pd.Index(classes, tupleize_cols=False)
    if is_categorical:
        index = pd.CategoricalIndex(index, categories=index, ordered=values.ordered)
    return Labels(_translated(value_codes, class_codes), index)


def _numbers_before_text(label: object) -> tuple[int, Real | int, str]:
    """Return a key that sorts numbers by value, and all other labels after them as text."""
    if isinstance(label, Real):
        return (0, label, "")
    return (1, 0, str(label))


def _translated(codes: Array, new_codes: list[int]) -> Array:
    """Replace each code k by ``new_codes[k]``. The code −1 reads the last entry, so it stays −1."""
    return np.array([*new_codes, -1], dtype=np.int8)[codes]


def _check_class_names(classes: list[Any], name: str, is_categorical: bool) -> None:
    """Refuse infinite labels, and two spellings of a label. A Categorical's only draw a warning."""
    spellings_by_key = defaultdict(list)
    for label in classes:
        spellings_by_key[label_key(label)].append(label)
    similar = []
    for spellings in spellings_by_key.values():
        if len(spellings) > 1:
            similar += spellings

    if similar:
        subject = f"The labels {listing(similar)} in {name}"
        problem = "differ only in case, spaces or type"
        if not is_categorical:
            raise ValueError(
                f"{subject} {problem}. Give them one spelling, as with .str.strip().str.lower(). "
                "If they really are different classes, pass them as a Categorical."
            )
        warn_of_suspicion(subject, f"{problem}, and are treated as different classes.")
    if any(isinstance(label, float) and np.isinf(label) for label in classes):
        raise ValueError(f"{name} has infinite values. Mark a missing label with NaN or None.")


def recoded(labels: Labels, classes: pd.Index, name: str) -> Labels:
    """Code the same labels by other classes, such as a model's, which must include their own."""
    new_classes = classes.tolist()
    old_classes = labels.classes.tolist()
    unknown = [label for label in old_classes if label not in new_classes]
    if unknown:
        raise ValueError(
            f"{name} has the label {listing(unknown)}, but the classes of the parameters are "
            f"{listing(new_classes)}. Mark a missing label with NaN or na_values=. Recode the "
            "labels, or name the classes: pass a fit, or give pi as a Series indexed by them."
        )
    new_codes = [new_classes.index(label) for label in old_classes]
    return Labels(_translated(labels.codes, new_codes), classes)


def read_groups(groups: object, rows: Features) -> Array:
    """Code each row's group, (n,), counting from 0 in the order in which the groups appear."""
    codes, names = pd.factorize(per_row(groups, rows, "groups"))
    missing_codes = [-1]
    for code, name in enumerate(names):
        if isinstance(name, str) and not name.strip():
            missing_codes.append(code)
    n_missing = int(np.isin(codes, missing_codes).sum())
    if n_missing:
        raise ValueError(
            f"groups is missing in {n_missing} of the rows. Give each such row a group of its own."
        )
    if not pd.api.types.is_numeric_dtype(names.dtype):
        refuse_alike_names(pd.Series(names, dtype=object), "groups")
    return codes


def refuse_alike_names(names: pd.Series, what: str) -> None:
    """Refuse two spellings of a name, which would make one patient or rater count as two."""
    normalised = names.astype(str).str.strip().str.removesuffix(".0")
    similar = names[normalised.duplicated(keep=False)]
    if len(similar):
        raise ValueError(
            f"The {what} {listing(similar)} differ only in spaces or type. Give them one spelling."
        )
