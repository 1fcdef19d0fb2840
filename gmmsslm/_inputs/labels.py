"""Class labels as people have them: to codes 0..g-1, with -1 for a gap."""

import re
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features, from_other_library, own_index, plain
from gmmsslm._warnings import warn

MOST_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Array
    classes: pd.Index

    def values(self) -> pd.Series:
        """The caller's labels again, with pandas' gaps."""
        return pd.Series(self.classes).reindex(self.codes).reset_index(drop=True)


def pairing(table: Any, *columns: Any) -> Features:
    """Rows without values, to align by: the table's index or, if it has none, the first Series'."""
    rows = np.empty((0, len(table)))
    for given in (table, *columns):
        if (index := own_index(given)) is not None:
            return Features(rows, None, index)
    return Features(
        rows, None, table.index if isinstance(table, pd.DataFrame) else None, is_numbered=True
    )


def per_row(values: Any, features: Features | None, name: str) -> Any:
    """A 1-D array with a value for each row; a Series is aligned by its index."""
    values = from_other_library(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    index = own_index(values)
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    elif isinstance(values, np.ma.MaskedArray):
        values = np.array(values.tolist(), dtype=object)
    elif not isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        values = np.array(values, dtype=object)  # or NaN among text would become "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must hold one value per row, but has shape {values.shape}.")
    if features is None:
        return values
    if len(values) != features.n:
        raise ValueError(f"{name} has {len(values)} values but dat has {features.n} rows.")
    if index is None or features.own_index is None or index.equals(features.own_index):
        return values
    if index.is_unique and features.own_index.is_unique:
        order = index.get_indexer(features.own_index)
        if order.min() >= 0:
            return values[order]
    raise ValueError(
        f"The index of {name} is not a reordering of the index of dat (or of zm, for an array), so "
        f"the rows cannot be paired. If they are in the same order, pass {name}.to_numpy()."
    )


def _tidy(label: Any) -> Any:
    """Whole floats are integers that a gap turned into floats."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return int(label) if isinstance(label, float) and label.is_integer() else label


def label_key(label: Any) -> Any:
    """What is left of a label without the differences that typing and files add."""
    text = plain(label)
    whole_number = re.fullmatch(r"([+-]?\d{1,18})(\.0*|,00?)?", text.replace("−", "-"))
    return int(whole_number[1]) if whole_number else text


def missing_label_keys(na_values: Any) -> set[Any]:
    """The keys of the labels that are gaps: blank text, and those declared."""
    declared = na_values if pd.api.types.is_list_like(na_values) else [na_values]
    return {"", *(label_key(code) for code in declared if code is not None)}


def read_labels(values: Any, name: str, na_values: Any = None) -> Labels:
    """Code ``per_row``'s result. Classes are sorted, or in a Categorical's own order."""
    categorical = isinstance(values, pd.Categorical)
    try:
        codes, found = pd.factorize(values)
    except TypeError:
        raise ValueError(f"{name} must hold one label per row, not lists or the like.") from None
    gaps = missing_label_keys(na_values)
    seen = [_tidy(label) for label in found[: 4 * MOST_CLASSES]]
    classes = [label for label in seen if label_key(label) not in gaps]
    if len(classes) > MOST_CLASSES or len(found) > len(seen):
        raise ValueError(
            f"{name} has {len(found)} different values, and at most {MOST_CLASSES} classes are "
            "supported. It looks like an ID or a measurement: pass the column of class labels."
        )
    if categorical:
        ranked = [_tidy(label) for label in values.categories]
        classes.sort(key=ranked.index)
    else:
        classes.sort(key=lambda x: (0, x, "") if isinstance(x, Real) else (1, 0, str(x)))
    _check_spellings(classes, name, categorical)
    recode = np.array([*(classes.index(x) if x in classes else -1 for x in seen), -1], np.int8)
    index = pd.Index(classes, tupleize_cols=False)
    if categorical:
        index = pd.CategoricalIndex(index, categories=index, ordered=values.ordered)
    return Labels(recode[codes], index)


def _check_spellings(classes: list[Any], name: str, categorical: bool) -> None:
    spellings = defaultdict(list)
    for label in classes:
        spellings[label_key(label)].append(label)
    if alike := [label for same in spellings.values() if len(same) > 1 for label in same]:
        message = f"The labels {listing(alike)} in {name} differ only in case, spaces or type"
        if not categorical:
            raise ValueError(
                f"{message}. Make them one, as with .str.strip().str.lower(); if they really are "
                "different classes, pass them as a Categorical."
            )
        warn(f"{message}, and are treated as different classes.")
    if any(isinstance(label, float) and np.isinf(label) for label in classes):
        raise ValueError(f"{name} has infinite values. Mark a missing label with NaN or None.")


def recoded(labels: Labels, classes: pd.Index, name: str) -> Labels:
    """The same labels, coded by a model's classes."""
    known, seen = classes.tolist(), labels.classes.tolist()
    if strange := [label for label in seen if label not in known]:
        raise ValueError(
            f"{name} has the label {listing(strange)}, but the classes of the parameters are "
            f"{listing(known)}. Mark a missing label with NaN or na_values=. Recode the labels, or "
            "name the classes: a fit does, and so does a pi that is a Series indexed by them."
        )
    return Labels(np.array([*map(known.index, seen), -1], np.int8)[labels.codes], classes)


def read_groups(groups: Any, rows: Features) -> Array:
    """Each row's group, from 0 in the order of first appearance."""
    codes, found = pd.factorize(per_row(groups, rows, "groups"))
    blank = [i for i, name in enumerate(found) if isinstance(name, str) and not name.strip()]
    if gaps := int(np.isin(codes, [-1, *blank]).sum()):
        raise ValueError(
            f"groups is missing in {gaps} of the rows. Give each such row a group of its own."
        )
    if not pd.api.types.is_numeric_dtype(found.dtype):
        refuse_alike_names(pd.Series(found, dtype=object), "groups")
    return codes


def refuse_alike_names(names: pd.Series, what: str) -> None:
    """One patient or rater under two spellings would count as two."""
    alike = names[names.astype(str).str.strip().str.removesuffix(".0").duplicated(keep=False)]
    if len(alike):
        raise ValueError(
            f"The {what} {listing(alike)} differ only in spaces or type. Make them one."
        )
