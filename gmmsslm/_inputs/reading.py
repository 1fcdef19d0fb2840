"""All that a fit can be given about its rows: labels of two rounds, covariates and votes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import (
    covariate_terms,
    describe_covariates,
    require_distinct_terms,
    split_covariates,
    warn_of_separation,
)
from gmmsslm._inputs.features import Features, as_table
from gmmsslm._inputs.labels import Labels, pairing, per_row, read_groups, read_labels, recoded
from gmmsslm._inputs.study import Study, read_training, split_columns, without_columns
from gmmsslm._inputs.votes import match_votes, read_votes
from gmmsslm._warnings import collecting, warn


def read_study(
    dat: Any,
    zm: Any,
    *,
    weights: Any = None,
    late: Any = None,
    covariates: Any = None,
    votes: Any = None,
    groups: Any = None,
    sampling_weights: Any = None,
    na_values: Any = None,
    drop_constant: bool = False,
) -> Study:
    """`read_training`, with blanks, factors and these."""
    if zm is None and votes is None:
        raise ValueError(
            "zm is required: the rows' labels, or the name of their column. Or give votes."
        )
    if sampling_weights is not None:
        if weights is not None:
            raise ValueError("Give weights (frequencies) or sampling_weights, not both.")
        weights = sampling_weights
    named = {"zm": zm, "weights": weights, "late": late, "groups": groups}
    table, (zm, weights, late, groups) = split_columns(as_table(dat, "dat"), **named)
    rows = pairing(table, zm)
    if covariates is not None:
        table, covariates = split_covariates(table, covariates, rows)
    zm = [None] * len(table) if zm is None else zm
    ignored: tuple[int, ...] = ()
    if drop_constant and (ignored := _constant_columns(table, rows, zm, votes, na_values)):
        table = without_columns(table, ignored)
    data = read_training(table, zm, weights, mixed=True, na_values=na_values)
    data = data._replace(ignored=ignored)
    if sampling_weights is not None:
        data = data._replace(
            weights=data.counts / data.counts[data.counts > 0].mean(), is_survey=True
        )
    if groups is not None:
        data = data._replace(groups=read_groups(groups, rows))
        if len(np.unique(data.groups[data.counts > 0])) < 2:  # type: ignore[index]
            raise ValueError(
                "groups has one group, from which no variation between groups can be had."
            )
    if covariates is not None and covariates.shape[1]:
        described = describe_covariates(covariates)
        data = data._replace(covariates=covariate_terms(covariates, described), described=described)
        require_distinct_terms(data.covariates, described, data.counts)  # type: ignore[arg-type]
    if late is not None:
        data = _with_late(data, read_labels(on_some_rows(late, rows, "late"), "late", na_values))
    if data.described and votes is None:
        warn_of_separation(covariates[data.counts > 0], data.missing[data.counts > 0])
    if votes is not None:
        votes = read_votes(votes, na_values)
        labels = recoded(
            data.labels, all_classes(votes.classes, data.labels.classes, "votes"), "zm"
        )
        data = data._replace(labels=labels, votes=match_votes(votes, rows, labels.classes))
    return data


def _constant_columns(
    table: Any, rows: Features, zm: Any, votes: Any, na_values: Any
) -> tuple[int, ...]:
    """Those that no label can be learnt from, with a warning; none if that would leave nothing."""
    with collecting():  # reading the labels again gives their warnings
        labelled = read_labels(per_row(zm, rows, "zm"), "zm", na_values).codes >= 0
    frame = pd.DataFrame(table)
    constant = np.flatnonzero(frame[labelled | (votes is not None)].nunique() < 2)
    if len(constant) in (0, frame.shape[1]):
        return ()
    warn(
        "These columns do not vary among the labelled training rows, and are left out: "
        f"{listing(frame.columns[constant])}."
    )
    return tuple(constant.tolist())


def on_some_rows(values: Any, rows: Features, name: str) -> Any:
    """`per_row`, but a Series or a dict may cover only a part of the index."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    elif isinstance(values, pd.Series) and rows.own_index is None and len(values) == rows.n:
        return per_row(values, rows, name)
    index = pd.RangeIndex(rows.n) if rows.index is None else rows.index
    if not isinstance(values, pd.Series) or values.index.equals(index):
        return per_row(values, rows, name)
    if index.has_duplicates or values.index.has_duplicates:
        raise ValueError(
            f"{name} is matched to dat by index, and neither index may repeat a value."
        )
    if len(strange := values.index.difference(index, sort=False)):
        raise ValueError(f"{name} has the index {listing(strange)}, which dat has not.")
    return per_row(values.astype(object).reindex(index), rows, name)


def all_classes(first: pd.Index, second: pd.Index, name: str) -> pd.Index:
    """Both sets of classes, which must share a spelling and, unless one is empty, a class."""
    more = [label for label in second.tolist() if label not in first.tolist()]
    if not more:
        return first
    if len(more) == len(second) and len(first) > 1:
        raise ValueError(
            f"zm and {name} share no class: {listing(first)} against {listing(second)}."
        )
    return read_labels(np.array([*first, *more], dtype=object), f"zm and {name}").classes


def _with_late(data: Study, late: Labels) -> Study:
    classes = all_classes(data.labels.classes, late.classes, "late")
    first, second = recoded(data.labels, classes, "zm").codes, recoded(late, classes, "late").codes
    if conflicts := int(((first >= 0) & (second >= 0) & (first != second)).sum()):
        raise ValueError(
            f"late contradicts zm in {conflicts} rows. It is for rows that zm leaves blank."
        )
    is_late = (first < 0) & (second >= 0)
    if second.max() >= 0 and not is_late.any():
        raise ValueError("Every row of late is labelled in zm too. Leave those rows blank in zm.")
    return data._replace(labels=Labels(np.where(is_late, second, first), classes), late=is_late)
