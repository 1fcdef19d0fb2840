"""Changing some parts of a study for `update`, while the other parts stay with their rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import (
    as_table,
    from_other_library,
    locate_columns,
    normalised_name,
    user_index,
)
from gmmsslm._inputs.labels import rows_to_pair_with
from gmmsslm._inputs.named_columns import column_holding
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.row_order import check_row_order
from gmmsslm._inputs.study import Source, Study
from gmmsslm._inputs.tables import without_columns


def revised(study: Study, changes: dict[str, Any]) -> Study:
    """Read the study again, with ``changes`` in place of those arguments of `study`.

    Only ``late`` is added to, and not replaced. ``changes`` may itself be modified.
    """
    dat = from_other_library(changes.pop("dat", None))
    if isinstance(dat, Study):
        return read_study(dat, changes.pop("zm", None), changes)
    if "weights" in changes or "sampling_weights" in changes:
        # Either kind of weights replaces both.
        changes = {"weights": None, "sampling_weights": None} | changes
    if dat is not None:
        dat, changes = _reuse_named_columns(study.source, as_table(dat, "dat"), changes)

    kept_parts = [keyword for keyword in study.arguments() if keyword not in changes]
    adds_a_round = _adds_a_round(study, changes)
    if adds_a_round:
        kept_parts.append("late")
    if dat is not None and kept_parts:
        study = _in_order_of(study, dat, kept_parts)

    parts = study.arguments()
    kept = {keyword: parts[keyword] for keyword in kept_parts}
    kept["na_values"] = study.source.na_values
    if study.source.positive is not None:
        kept["positive"] = study.source.positive
    classes_still_apply = study.labels.hidden_class is not None or "zm" not in changes
    if study.source.has_named_classes and classes_still_apply:
        kept["classes"] = study.labels.classes.tolist()
    if study.covariates:
        dat = _carry_covariates(parts["covariates"], changes, dat)
    if dat is not None:
        changes |= _weights_among_new_columns(study, dat, kept)

    table = study.features.table() if dat is None else dat
    zm = changes["zm"] if "zm" in changes else kept.pop("zm")
    options = {keyword: value for keyword, value in changes.items() if keyword != "zm"}
    new_study = read_study(table, zm, options, kept=kept)
    if "late" in kept:
        new_study = _with_earlier_sheets(new_study, study.labels.sheet_weights)
    source = _revised_source(study.source, new_study.source, changes, adds_a_round)
    if dat is not None:
        return replace(new_study, source=source)
    # The table is the same, so its omitted columns and its folds still apply.
    source = replace(source, ignored=study.source.ignored)
    return replace(new_study, source=source).with_folds(study.design.folds)


def _with_earlier_sheets(study: Study, earlier_weights: Array | None) -> Study:
    """Keep the record of which rows the sheets of earlier rounds drew, and with what weights."""
    if earlier_weights is None:
        return study
    weights = study.labels.sheet_weights
    if weights is not None:
        earlier_weights = np.where(weights > 0, weights, earlier_weights)
    return replace(study, labels=replace(study.labels, sheet_weights=earlier_weights))


def _adds_a_round(study: Study, changes: dict[str, Any]) -> bool:
    """Return whether ``changes`` gives further late classes to a study that has some.

    The column that held all the earlier ones is no further round: it is read afresh.
    """
    late = changes.get("late")
    if late is None or not study.labels.verified.any():
        return False
    return not _is_name_of(late, study.source.columns.get("late"))


def _is_name_of(value: object, column: str | None) -> bool:
    """Return whether an argument is the name of this column."""
    if column is None or not isinstance(value, str):
        return False
    return normalised_name(value) == normalised_name(column)


def _revised_source(
    old: Source, new: Source, changes: dict[str, Any], adds_a_round: bool
) -> Source:
    """Record which columns hold the parts now, and which held one before."""
    unchanged = {keyword: name for keyword, name in old.columns.items() if keyword not in changes}
    columns = {**unchanged, **new.columns}
    if adds_a_round:
        columns.pop("late", None)  # No single column holds all the rounds.
    ever_used = dict.fromkeys([*old.former_columns, *old.columns.values(), *new.columns.values()])
    former_columns = tuple(name for name in ever_used if name not in columns.values())
    return replace(new, columns=columns, former_columns=former_columns)


def _reuse_named_columns(
    source: Source, dat: pd.DataFrame | Array, changes: dict[str, Any]
) -> tuple[pd.DataFrame | Array, dict[str, Any]]:
    """Let each column that holds a part of the study, such as its labels, hold it in the new table.

    If that part is now given in another way, the column is dropped, so that it does not become a
    feature. This returns the table, and the changes with those columns' names added.
    """
    available = [normalised_name(name) for name in getattr(dat, "columns", ())]
    reused = {
        keyword: column
        for keyword, column in source.columns.items()
        if normalised_name(column) in available
    }
    changes = reused | changes

    superseded = []
    for column in dict.fromkeys([*reused.values(), *source.former_columns]):
        is_named = any(_is_name_of(value, column) for value in _names_in(changes))
        if normalised_name(column) in available and not is_named:
            superseded.append(column)
    if superseded:
        dat = without_columns(dat, locate_columns(dat, superseded, "dat"))
    return dat, changes


def _names_in(changes: dict[str, Any]) -> list[Any]:
    """Return the values among the changes that may be names of columns."""
    covariates = changes.get("covariates")
    return [*changes.values(), *(covariates if isinstance(covariates, list) else [])]


def _weights_among_new_columns(
    study: Study, dat: pd.DataFrame | Array, kept: dict[str, Any]
) -> dict[str, Any]:
    """Return the kept weights as a new argument if a column that was no feature holds them.

    That column is then taken out of the table, as it would be in a new fit.
    """
    if not isinstance(dat, pd.DataFrame) or study.features.columns is None:
        return {}
    new_columns = dat.loc[:, ~dat.columns.isin(study.features.columns)]
    for keyword in kept.keys() & {"weights", "sampling_weights"}:
        position = column_holding(new_columns, kept[keyword], rows_to_pair_with(dat), keyword)
        if position is not None:
            return {
                keyword: pd.Series(kept[keyword], dat.index, name=new_columns.columns[position])
            }
    return {}


def _in_order_of(study: Study, dat: pd.DataFrame | Array, kept: list[str]) -> Study:
    """Match the study's rows to those of ``dat``, by index if both have one, else by position.

    ``kept`` names the parts that are carried over to the new table.
    """
    index = study.features.index
    new_index = user_index(dat)
    kept_parts = listing(kept, show=str)
    again = f"give {kept_parts} again"
    if "late" in kept:
        again += " (first clear the earlier late classes, with update(fit, late=None))"
    remedy = f"Keep dat's index, or {again}."

    matched = study
    if index is not None and new_index is not None and not new_index.equals(index):
        if index.has_duplicates:
            raise ValueError(
                "The fit's index repeats values, so the new dat cannot be matched to it. To use "
                f"it, {again}."
            )
        if not new_index.isin(index).all():
            raise ValueError(f"The new dat has rows that the fit does not know. {remedy}")
        matched = study.take(index.get_indexer(new_index))
    if len(dat) != matched.n:
        raise ValueError(
            f"The new dat has {len(dat)} rows and no index, but the fit has {study.n}. {remedy}"
        )
    check_row_order(dat, matched.features.table(), study.features.table(), kept_parts, again)
    return matched


def _carry_covariates(
    covariates: pd.DataFrame, changes: dict[str, Any], dat: pd.DataFrame | Array | None
) -> pd.DataFrame | Array | None:
    """Keep the study's covariates from becoming features of the new table, and return that table.

    A study holds its covariates apart from its features, but the user thinks of them as columns of
    ``dat``. So ``covariates`` takes, in place, the values of any such columns in the new table. And
    if ``changes`` names some of the old covariates, those names are replaced by their columns.
    """
    names: Any = changes.get("covariates")
    if isinstance(names, str):
        names = [names]
    are_names = isinstance(names, list) and all(isinstance(name, str) for name in names)

    if isinstance(dat, pd.DataFrame):
        in_new_table = covariates.columns.intersection(dat.columns)
        if are_names and set(names) <= set(dat.columns):
            return dat.drop(columns=in_new_table.difference(names))
        for name in in_new_table:
            covariates[name] = dat[name].array
        dat = dat.drop(columns=in_new_table)
    if are_names and set(names) <= set(covariates.columns):
        changes["covariates"] = covariates[names]
    return dat
