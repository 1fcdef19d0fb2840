"""Changing some parts of a study for `update`, while the other parts stay with their rows."""

from dataclasses import replace
from typing import Any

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
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import without_columns

# A column seems reordered if it has over this many distinct values, all of them old ones, and yet
# over this proportion of its rows have changed.
_MANY_VALUES = 10
_MANY_CHANGED = 0.2
# A new table seems unrelated if none of its columns has this rank correlation with an old one.
_LEAST_CORRELATION = 0.5


def revised(study: Study, changes: dict[str, Any]) -> Study:
    """Read the study again, with ``changes`` in place of those arguments of `study`.

    ``changes`` may itself be modified.
    """
    dat = from_other_library(changes.pop("dat", None))
    if isinstance(dat, Study):
        return read_study(dat, changes.pop("zm", None), changes)
    if "weights" in changes or "sampling_weights" in changes:
        # Either kind of weights replaces both.
        changes = {"weights": None, "sampling_weights": None} | changes
    if dat is not None:
        dat, changes = _reuse_named_columns(study, as_table(dat, "dat"), changes)
        kept = [keyword for keyword in study.arguments() if keyword not in changes]
        if kept:
            study = _in_order_of(study, dat, kept)

    arguments = study.arguments() | {"na_values": study.source.na_values}
    classes_still_apply = study.labels.hidden_class is not None or "zm" not in changes
    if study.source.has_named_classes and classes_still_apply:
        arguments["classes"] = study.labels.classes.tolist()
    if study.covariates:
        dat = _carry_covariates(arguments["covariates"], changes, dat)
    arguments |= changes

    table = study.features.table() if dat is None else dat
    zm = arguments.pop("zm")
    new_study = read_study(table, zm, arguments)
    columns = {**study.source.columns, **new_study.source.columns}
    source = replace(new_study.source, columns=columns)
    if dat is not None:
        return replace(new_study, source=source)
    # The table is the same, so its omitted columns and its folds still apply.
    source = replace(source, ignored=study.source.ignored)
    return replace(new_study, source=source).with_folds(study.design.folds)


def _reuse_named_columns(
    study: Study, dat: pd.DataFrame | Array, changes: dict[str, Any]
) -> tuple[pd.DataFrame | Array, dict[str, Any]]:
    """Let each column that held a part of the study, such as its labels, hold it in the new table.

    If ``changes`` gives that part in another way, the column is dropped, so that it does not become
    a feature. This returns the table, and the changes with those columns' names added.
    """
    available = [normalised_name(name) for name in getattr(dat, "columns", ())]
    reused = {}
    superseded = []
    for keyword, column in study.source.columns.items():
        if normalised_name(column) not in available:
            continue
        reused[keyword] = column
        new_value = changes.get(keyword, column)
        if not (
            isinstance(new_value, str) and normalised_name(new_value) == normalised_name(column)
        ):
            superseded.append(column)
    if superseded:
        dat = without_columns(dat, locate_columns(dat, superseded, "dat"))
    return dat, reused | changes


def _in_order_of(study: Study, dat: pd.DataFrame | Array, kept: list[str]) -> Study:
    """Match the study's rows to those of ``dat``, by index if both have one, else by position.

    ``kept`` names the parts that are carried over to the new table.
    """
    index = study.features.index
    new_index = user_index(dat)
    kept_parts = listing(kept, show=str)
    remedy = f"Keep dat's index, or give {kept_parts} again."

    matched = study
    if index is not None and new_index is not None and not new_index.equals(index):
        if index.has_duplicates:
            raise ValueError(
                "The fit's index repeats values, so the new dat cannot be matched to it. Give "
                f"{kept_parts} again."
            )
        if not new_index.isin(index).all():
            raise ValueError(f"The new dat has rows that the fit does not know. {remedy}")
        matched = study.take(index.get_indexer(new_index))
    if len(dat) != matched.n:
        raise ValueError(
            f"The new dat has {len(dat)} rows and no index, but the fit has {study.n}. {remedy}"
        )
    if _have_moved(dat, matched.features.table(), study.features.table()):
        raise ValueError(
            "The new dat does not hold the fit's values in the same rows, as after a sort with "
            f"reset_index, so {kept_parts} may no longer belong to them. {remedy}"
        )
    return matched


def _have_moved(
    dat: pd.DataFrame | Array, matched: pd.DataFrame | Array, original: pd.DataFrame | Array
) -> bool:
    """Guess whether the rows of ``dat`` are not those of the old table ``matched``.

    They are not if a column has its old values in other rows, or if no column is correlated with
    an old one. ``original`` is the old table with all its rows.
    """
    new = pd.DataFrame(dat).reset_index(drop=True)
    old = pd.DataFrame(matched).reset_index(drop=True)
    all_old = pd.DataFrame(original)

    is_by_name = False
    if isinstance(dat, pd.DataFrame) and isinstance(matched, pd.DataFrame):
        unique_names = new.columns[~new.columns.duplicated(keep=False)]
        common_names = old.columns.intersection(unique_names)
        if len(common_names):
            is_by_name = True
            new = new[common_names]
            old = old[common_names]
        elif not dat.index.equals(pd.RangeIndex(len(dat))):
            return False  # The index is not the default one, so it can be trusted.

    for name, column in new.items():
        old_names = [name] if is_by_name else old.columns
        for old_name in old_names:
            if _is_reordered(column, old[old_name], all_old[old_name]):
                return True

    ranks = pd.concat([new, old], axis=1, ignore_index=True).apply(_ranks)
    n_new = new.shape[1]
    correlations = ranks.corr().iloc[:n_new, n_new:]
    return bool(correlations.abs().max(axis=None) < _LEAST_CORRELATION)


def _is_reordered(new: pd.Series, old: pd.Series, all_old_values: pd.Series) -> bool:
    """Return whether a new column has the values of an old one, but in other rows."""
    observed = new.dropna()
    if observed.nunique() <= _MANY_VALUES or not observed.isin(all_old_values).all():
        return False
    has_changed = new.notna() & (new.astype(object) != old.astype(object))
    return bool(has_changed.mean() > _MANY_CHANGED)


def _ranks(column: pd.Series) -> pd.Series:
    """Rank a numeric column, or code any other in the order in which its values appear."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        return column.astype(float).rank()
    codes, _ = pd.factorize(column)
    return pd.Series(codes)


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
