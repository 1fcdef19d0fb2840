"""Reading and checking verified classes, which the user gives as ``audit`` or as ``late``."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features, from_other_library, user_index, without_index
from gmmsslm._inputs.input_warnings import classes_like_missing_codes
from gmmsslm._inputs.labels import Labels, per_row, read_labels
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn, warn_of_suspicion

# From this similarity, by difflib's ratio, a new class may be a misspelling of a known one.
_SIMILAR_SPELLING = 0.7
# A class of which a sample should hold this many rows is absent with a probability under 1%.
_MAIN_CLASS_ROWS = 5
# A column's agreement with the classes only counts with this many rows outside the largest class.
_FEWEST_ROWS = 5
# A real test that is 95% accurate agrees with this many rows with a probability under 5%.
_MANY_ROWS = 60


def as_column(values: Any) -> Any:
    """Convert a dict or a table of one column to a Series. Anything else is returned as it is."""
    values = from_other_library(values)
    if isinstance(values, Mapping):
        return pd.Series(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series) and user_index(values) is None:
        return without_index(values)
    return values


def on_some_rows(values: Any, rows: Features, name: str) -> Any:
    """Read values as `per_row` does, but let a Series or a dict cover only some of the index.

    The other rows get a missing value.
    """
    is_dict = isinstance(values, Mapping)
    values = as_column(values)
    if not isinstance(values, pd.Series):
        if np.ndim(values) == 1 and len(values) < rows.n:
            raise ValueError(
                f"{name} has {len(values)} values but dat has {rows.n} rows. Say which rows they "
                "are for, as in pd.Series(classes, index=rows)."
            )
        return per_row(values, rows, name)

    row_index = pd.RangeIndex(rows.n) if rows.index is None else rows.index
    is_by_position = rows.user_index is None and len(values) == rows.n and not is_dict
    if is_by_position or values.index.equals(row_index):
        return per_row(values, rows, name)
    for argument, index in (("dat", row_index), (name, values.index)):
        if index.has_duplicates:
            repeated = index[index.duplicated()].unique()
            raise ValueError(
                f"{name} is matched to dat by index, which may not repeat a value, and {argument} "
                f"has the row {listing(repeated)} more than once."
            )
    unknown = values.index.difference(row_index, sort=False)
    if len(unknown):
        raise ValueError(f"{name} has the index {listing(unknown)}, which dat does not have.")
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    return per_row(values.reindex(row_index), rows, name)


def categories_of(values: Any) -> list[Any]:
    """Return all categories of a Categorical, used or not, and none for any other column."""
    dtype = getattr(as_column(values), "dtype", None)
    return dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else []


def all_classes(first: pd.Index, second: pd.Index, name: str) -> pd.Index:
    """Return the union of the classes of ``zm`` and those of the argument ``name``.

    The two must spell their classes alike, and have one in common if ``first`` has several.
    """
    first_classes = first.tolist()
    is_shared = [label in first_classes for label in second.tolist()]
    if len(first) > 1 and is_shared and not any(is_shared):
        raise ValueError(
            f"zm and {name} share no class: one has {listing(first)}, and the other has "
            f"{listing(second)}."
        )
    return class_union(first, second, name, [second.tolist()])


def class_union(
    first: pd.Index, second: pd.Index, name: str, orders: Sequence[list[Any]] = ()
) -> pd.Index:
    """Return the classes of ``zm`` with those that the argument ``name`` adds.

    If it adds any, the union is sorted. But the classes of a Categorical keep their order. An added
    class then has its place in the first of ``orders`` that agrees with them, or else comes last.
    """
    first_classes = first.tolist()
    added = [label for label in second.tolist() if label not in first_classes]
    if not added:
        return first
    union = [*first_classes, *added]
    # Reading the union as labels refuses a class that differs only in case, spaces or type.
    sorted_union = read_labels(np.array(union, dtype=object), f"zm and {name}").classes
    if not isinstance(first, pd.CategoricalIndex):
        return sorted_union

    for order in orders:
        has_all = all(label in order for label in added)
        if has_all and [label for label in order if label in first_classes] == first_classes:
            union.sort(key=order.index)
            break
    index = pd.Index(union, tupleize_cols=False)
    return pd.CategoricalIndex(index, categories=index, ordered=first.dtype.ordered)


def check_verified(
    argument: Any,
    verified: Labels,
    study: Study,
    name: str,
    listed: Sequence[Any] = (),
    has_design: bool = False,
) -> None:
    """Check the classes that were read from the argument ``name``, against the study's rows.

    ``listed`` holds any classes that the user named in another argument. ``has_design`` says that
    the rows came with their sampling design, and so need no check.
    """
    _check_new_classes(verified, study, name, [*listed, *categories_of(argument)])
    if not has_design:
        _warn_if_index_was_reset(argument, study.n, name)
        _warn_if_labels_were_added(verified.codes >= 0, study, name)
    _check_for_copies(verified, study.features, name, getattr(as_column(argument), "name", None))


def _check_new_classes(verified: Labels, study: Study, name: str, listed: list[Any]) -> None:
    """Check the classes that no label has: they may be codes, or other names of known classes.

    They are meant as further classes if ``listed`` has them beside all the known ones.
    """
    known = study.labels.classes.tolist()
    new = [label for label in verified.classes.tolist() if label not in known]
    if not new:
        return
    class_union(study.labels.classes, verified.classes, name)  # refuses another case or type

    na_values = study.source.na_values
    has_no_codes = pd.api.types.is_list_like(na_values) and len(na_values) == 0
    suspects = [] if has_no_codes else classes_like_missing_codes([*known, *new])
    codes = [label for label in new if label in suspects]
    others = [label for label in new if label not in suspects]
    if others and not all(label in listed for label in known + others):
        _check_for_renamed_classes(verified, others, study, name)
    if codes:
        warn(
            f"{name} has the value {listing(codes)}, which looks like a code for a missing class "
            "but is treated as a class. If it is such a code, blank it or fit with it in "
            "na_values. If it is a class, fit with na_values=[]."
        )


def _check_for_renamed_classes(verified: Labels, new: list[Any], study: Study, name: str) -> None:
    """Refuse new classes that take the place of a main class, and warn of doubtful ones."""
    known = study.labels.classes.tolist()
    present = verified.classes.tolist()
    values = verified.values().dropna()
    remedy = (
        "Use the names and codes of the labels. If it really is a further class, give "
        f"{name} as a Categorical whose categories are all the classes."
    )

    # If only positives are labelled, the other class is expected to be new.
    label_totals = study.labels.targets.sum(axis=1)  # (g,)
    is_absent = np.array([label not in present for label in known], dtype=bool)
    if len(known) > 1 and is_absent.any():
        expected_rows = len(values) * label_totals[is_absent].max() / label_totals.sum()
        n_new = values.isin(new).sum()
        is_mostly_new = 2 * n_new > len(values)
        message = (
            f"{name} has the class {listing(new)}, which no label has, and no row of the class "
            f"{listing(study.labels.classes[is_absent])}. {remedy}"
        )
        if expected_rows >= _MAIN_CLASS_ROWS or (is_mostly_new and n_new >= _MAIN_CLASS_ROWS):
            raise ValueError(message)
        if expected_rows >= 1 or is_mostly_new:
            warn(message)
            return

    spellings = [str(label).lower() for label in known]
    for label in new:
        similar = get_close_matches(str(label).lower(), spellings, n=1, cutoff=_SIMILAR_SPELLING)
        if similar:
            warn(
                f"{name} has the class {label!r}, which no label has, and which may be another "
                f"spelling of {listing(similar)}. {remedy}"
            )


def _warn_if_index_was_reset(argument: Any, n: int, name: str) -> None:
    """Warn if a Series for some of the n rows has the index 0, 1, 2, …."""
    column = as_column(argument)
    if isinstance(argument, Mapping) or not isinstance(column, pd.Series):
        return
    if 1 < len(column) < n and set(column.index) == set(range(len(column))):
        warn(
            f"{name} has the index 0 to {len(column) - 1}, as it would after reset_index, and is "
            "matched to the rows with that index. If it is for other rows, index it by the result "
            "of choose_rows, or give the whole sheet of audit_sheet. If those rows are meant, pass "
            f"{name}.to_dict()."
        )


def _warn_if_labels_were_added(is_verified: Array, study: Study, name: str) -> None:
    """Warn if every labelled row counts as verified, but few of the others do."""
    is_labelled = study.labels.as_given().codes >= 0
    n_labelled = is_labelled.sum()
    if not n_labelled or is_verified.all() or not is_verified[is_labelled].all():
        return
    n_others = is_verified[~is_labelled].sum()
    if n_others < n_labelled or 2 * n_others < study.n - n_labelled:
        warn_of_suspicion(
            f"{name} covers all",
            f"{n_labelled} labelled rows and {n_others} of the others, as it would after "
            "combine_first(zm), so every label counts as verified. Give only the rows whose class "
            "was verified.",
        )


def _check_for_copies(verified: Labels, features: Features, name: str, source: object) -> None:
    """Refuse features that hold the verified classes, or warn if they may only be very good.

    A column certainly holds them if they were taken from it, so that ``source`` is its name, or if
    its values are their text. Under another coding it must agree on many rows.
    """
    rows = np.flatnonzero(verified.codes >= 0)
    codes = verified.codes[rows]
    if len(rows) - np.bincount(codes, minlength=1).max() < _FEWEST_ROWS:
        return
    table = pd.DataFrame(features.take(rows).table())
    values = features.rows[:, rows].T
    if features.columns is UNREAD:
        values = table.astype(str).where(table.notna()).to_numpy()

    # Several columns may code the classes together, as indicators do.
    values = pd.DataFrame(values)
    by_class = values.groupby(codes)
    is_copy = (by_class.nunique() == 1).all() & (values.nunique() > 1)
    is_copy &= 2 * values.count() > len(rows)
    if not is_copy.any() or by_class.first().loc[:, is_copy].duplicated().any():
        return

    copies = table.loc[:, is_copy.to_numpy()]
    class_names = {label for label in verified.classes if isinstance(label, str)}
    holds_names = any(set(column.dropna()) == class_names for _, column in copies.items())
    subject = f"Column {listing(copies.columns)} of dat"
    finding = f"agrees with {name} on all {len(rows)} rows, and is used to predict the classes."
    if holds_names or source in copies.columns or len(rows) >= _MANY_ROWS:
        raise ValueError(
            f"{subject} {finding} It appears to hold the true classes, so drop it and fit again. "
            "If it is a test, measure its accuracy by giving the column to assess as method."
        )
    if len(rows) - np.bincount(codes).max() >= 2 * _FEWEST_ROWS:
        warn_of_suspicion(
            subject,
            f"{finding} A very good feature can agree on so few rows, but drop the column if it "
            "holds the true classes.",
        )
