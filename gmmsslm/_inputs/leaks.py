"""Columns of dat that hold the answers, and would be used to predict them."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features, plain
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

_FEWEST_ROWS = 10  # outside the largest class, for agreement to be more than chance
_MANY_ROWS = 100  # on which even a 97% accurate test would rarely agree throughout
_GLANCE = 40  # rows, a look at which spares almost every real feature the whole pass
_LABEL_NAMES = {
    "label",
    "labels",
    "class",
    "clust",
    "truth",
    "true",
    "target",
    "outcome",
    "y",
    "z",
    "zm",
}


def refuse_labels_as_features(features: Features, labels: Labels, name: str) -> None:
    rows, codes = _numbers(features), labels.codes
    found = _copies_of_record(rows, codes)
    is_certain = bool(found) or (codes >= 0).sum() >= min(_MANY_ROWS, len(codes))
    found = found or _copies_of_labels(rows, codes)
    if not found:
        return
    names = _names(features, found)
    if (
        is_certain
        or _LABEL_NAMES & {plain(x) for x in names}
        or _is_spelt_alike(features, found, labels)
    ):
        raise ValueError(
            f"Column {listing(names)} of dat holds the labels of {name}, and would be used to "
            f"predict them. Drop it, or give its name as {name}."
        )
    warn(
        f"Column {listing(names)} of dat agrees with all {(codes >= 0).sum()} labels of {name}. A "
        "very good feature can, but drop it if it holds the classes themselves."
    )


def refuse_votes_as_features(study: Study) -> None:
    """A rater's own column, the majority, or a class's count or share of the votes."""
    votes = study.labels.require_votes()
    rows, g, matrix = _numbers(study.features), study.g, votes.matrix
    voted = np.flatnonzero(np.diff(matrix.indptr))
    if len(voted) < 2 * _FEWEST_ROWS:
        return
    tallies = votes.tallies()[:, voted]
    majority = study.labels.leading[:, None] == np.arange(g)  # (n, g)
    summaries = np.vstack([tallies, tallies / tallies.sum(0)])
    found = []
    for j, values in enumerate(rows):
        is_same = np.isclose(values[voted[:_GLANCE]], summaries[:, :_GLANCE]).all(1)
        if any(np.ptp(x) and np.allclose(values[voted], x) for x in summaries[is_same]):
            found.append(j)
        elif pd.Series(values[:_GLANCE]).nunique() <= g >= pd.Series(values).nunique() > 1:
            indicators = pd.get_dummies(values).to_numpy(float).T  # (levels, n)
            by_rater = (indicators @ matrix).reshape(len(indicators), -1, g)
            by_majority = indicators @ majority
            if _is_one_to_one(np.hstack([by_rater, by_majority[:, None]])):
                found.append(j)
    if found:
        raise ValueError(
            f"Column {listing(_names(study.features, found))} of dat holds a rater's votes or a "
            "summary of them, and would be used to predict them. Drop it."
        )


def _is_one_to_one(tables: Array) -> bool:
    """Whether any of these tables of counts (levels, tables, classes) pairs the two exactly."""
    is_paired = ((tables > 0).sum(0).max(1) == 1) & ((tables > 0).sum(2).max(0) == 1)
    sizes = tables.sum(0)
    is_large = (sizes.sum(1) - sizes.max(1) >= _FEWEST_ROWS) & (sizes.sum(1) >= _MANY_ROWS / 2)
    return bool((is_paired & is_large).any())


def _numbers(features: Features) -> Array:
    if features.columns is not UNREAD:
        return features.rows
    columns = (pd.factorize(x)[0] for _, x in pd.DataFrame(features.raw).items())
    return np.array([np.where(x < 0, np.nan, x) for x in columns])


def _names(features: Features, positions: list[int]) -> pd.Index:
    return pd.DataFrame(features.table()).columns[positions]


def _is_spelt_alike(features: Features, positions: list[int], labels: Labels) -> bool:
    values = pd.DataFrame(features.table()).iloc[:, positions[0]].dropna().unique()
    return all(isinstance(x, str) and x in labels.classes for x in values)


def _beyond_largest(codes: Array) -> int:
    sizes = np.bincount(codes, minlength=1)
    return int(sizes.sum() - sizes.max())


def _copies_of_record(rows: Array, codes: Array) -> list[int]:
    """Columns with one value, or none, in all unlabelled rows, that elsewhere follow the label."""
    known, unknown = codes >= 0, np.flatnonzero(codes < 0)
    if not len(unknown) or not known.any():
        return []
    early = np.nan_to_num(rows[:, unknown[:_GLANCE]], nan=np.inf)
    found, classes = [], len(np.unique(codes[known]))
    for j in np.flatnonzero((early == early[:, :1]).all(1)).tolist():
        values = np.nan_to_num(rows[j], nan=np.inf)
        if (values[unknown] != early[j, 0]).any() or len(np.unique(values)) > classes + 2:
            continue
        table = pd.crosstab(codes[known], values[known])
        usual, agreement = table.idxmax(axis=1), table.max(axis=1).sum() / known.sum()
        # With one class labelled, a column can give away only which rows those are.
        tells = usual.nunique() > 1 if classes > 1 else usual.iloc[0] != early[j, 0]
        is_twin = (np.isinf(values) == ~known).all()  # as a raw column beside a corrected one
        telling = min(len(unknown), (values != early[j, 0]).sum())
        if tells and (
            (is_twin and agreement > 0.9) or (agreement == 1 and telling >= _FEWEST_ROWS)
        ):
            found.append(j)
    return found


def _copies_of_labels(rows: Array, codes: Array) -> list[int]:
    """Columns that are constant within each class, and together tell all classes apart."""
    known = np.flatnonzero(codes >= 0)
    present, firsts, codes = np.unique(codes[known], return_index=True, return_inverse=True)
    if len(present) < 2:
        return []

    def follows(j: Any) -> bool:
        values = pd.Series(rows[j, known])
        return bool(values.groupby(codes).nunique().max() == 1 < values.nunique())

    early, usual = rows[:, known[:_GLANCE]], rows[:, known[firsts]][:, codes[:_GLANCE]]
    found = [j for j in np.flatnonzero(~(np.abs(early - usual) > 0).any(1)).tolist() if follows(j)]
    values = rows[found][:, known]
    if not found or pd.DataFrame(values.T).groupby(codes).first().duplicated().any():
        return []
    return found if _beyond_largest(codes[~np.isnan(values).any(0)]) >= _FEWEST_ROWS else []
