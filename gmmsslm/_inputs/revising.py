"""A study with some parts given anew. A part that is kept must still belong to its rows."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import (
    as_table,
    from_other_library,
    locate_columns,
    own_index,
    plain,
)
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import without_columns


def revised(study: Study, changes: dict[str, Any]) -> Study:
    dat = from_other_library(changes.pop("dat", None))
    if isinstance(dat, Study):
        return read_study(dat, changes.pop("zm", None), changes)
    if {"weights", "sampling_weights"} & set(changes):
        changes = {"weights": None, "sampling_weights": None} | changes
    if dat is not None:
        dat = as_table(dat, "dat")
        # The columns that held a part before hold it again, and are still no features.
        columns = [plain(name) for name in getattr(dat, "columns", ())]
        named = {key: x for key, x in study.source.columns.items() if plain(x) in columns}
        replaced = [x for key, x in named.items() if key in changes and not _names(changes[key], x)]
        if replaced:
            dat = without_columns(dat, locate_columns(dat, replaced, "dat"))
        changes = named | changes
    if dat is not None and (kept := [name for name in study.arguments() if name not in changes]):
        study = _matched(study, dat, kept)

    arguments = study.arguments() | {"na_values": study.source.na_values}
    if study.source.has_named_classes and (
        study.labels.hidden_class is not None or "zm" not in changes
    ):
        arguments["classes"] = study.labels.classes.tolist()
    if study.covariates:
        dat = _carry_covariates(arguments["covariates"], changes, dat)
    arguments |= changes
    found = read_study(
        study.features.table() if dat is None else dat, arguments.pop("zm"), arguments
    )
    source = replace(found.source, columns={**study.source.columns, **found.source.columns})
    if dat is not None:
        return replace(found, source=source)
    source = replace(source, ignored=study.source.ignored)
    return replace(found, source=source).with_folds(study.design.folds)


def _names(value: Any, column: str) -> bool:
    return isinstance(value, str) and plain(value) == plain(column)


def _matched(study: Study, dat: Any, kept: list[str]) -> Study:
    """The study's rows in the order of dat's: by index if both have one, else by position."""
    index, new_index = study.features.index, own_index(dat)
    remedy = f"Keep dat's index, or give {listing(kept, show=str)} anew."
    matched = study
    if index is not None and new_index is not None and not new_index.equals(index):
        if index.has_duplicates:
            raise ValueError(
                "The fit's index repeats values, so the new dat cannot be matched to it. Give "
                f"{listing(kept, show=str)} anew."
            )
        if not new_index.isin(index).all():
            raise ValueError(f"The new dat has rows that the fit does not know. {remedy}")
        matched = study.take(index.get_indexer(new_index))
    if len(dat) != matched.n:
        raise ValueError(
            f"The new dat has {len(dat)} rows and no index, and the fit {study.n}. {remedy}"
        )
    if _have_moved(dat, matched.features.table(), study.features.table()):
        raise ValueError(
            "The new dat does not hold the fit's values in the same rows, as after a sort with "
            f"reset_index, so {listing(kept, show=str)} may no longer belong to them. {remedy}"
        )
    return matched


def _have_moved(dat: Any, matched: Any, whole: Any) -> bool:
    """Whether a column has its old values in other rows, or none follows an old column at all."""
    new, old, whole = (pd.DataFrame(x).reset_index(drop=True) for x in (dat, matched, whole))
    is_by_name = isinstance(dat, pd.DataFrame) and isinstance(matched, pd.DataFrame)
    if is_by_name:
        names = old.columns.intersection(new.columns[~new.columns.duplicated(keep=False)])
        if len(names):
            new, old = new[names], old[names]
        elif dat.index.equals(pd.RangeIndex(len(dat))):  # which any new table has
            is_by_name = False
        else:
            return False
    for name, column in new.items():
        values, own = column.astype(object), column.dropna()
        for other in [name] if is_by_name else old.columns:
            is_reordered = own.nunique() > 10 and own.isin(whole[other]).all()
            if (
                is_reordered
                and (values.notna() & (values != old[other].astype(object))).mean() > 0.2
            ):
                return True
    ranks = pd.concat([new, old], axis=1, ignore_index=True).apply(_ranks)
    return bool(ranks.corr().iloc[: new.shape[1], new.shape[1] :].abs().max(axis=None) < 0.5)


def _ranks(column: pd.Series) -> pd.Series:
    is_numeric = pd.api.types.is_numeric_dtype(column.dtype)
    return column.astype(float).rank() if is_numeric else pd.Series(pd.factorize(column)[0])


def _carry_covariates(table: pd.DataFrame, changes: dict[str, Any], dat: Any) -> Any:
    """The study holds its covariates apart, while the caller thinks of them as columns of dat."""
    names: Any = changes.get("covariates")
    names = [names] if isinstance(names, str) else names
    is_by_name = isinstance(names, list) and all(isinstance(x, str) for x in names)
    if isinstance(dat, pd.DataFrame):
        given = table.columns.intersection(dat.columns)
        if is_by_name and set(names) <= set(dat.columns):
            return dat.drop(columns=given.difference(names))
        for name in given:
            table[name] = dat[name].array
        dat = dat.drop(columns=given)
    if is_by_name and set(names) <= set(table.columns):
        changes["covariates"] = table[names]
    return dat
