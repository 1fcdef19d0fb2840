"""Finding features that are copies of the labels or the votes, and so would predict themselves.

The rules and their thresholds are this package's own heuristics.
"""

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features, normalised_name
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

# Agreement only counts as evidence with this many rows outside the largest class.
_FEWEST_ROWS = 10
# On this many rows, even a test that is 97% accurate would rarely agree with every label.
_MANY_ROWS = 100
# These first rows rule out most real features, which saves reading all rows.
_SCREENING_ROWS = 40
# A column that is missing exactly where the labels are need only agree with this proportion.
_HIGH_AGREEMENT = 0.9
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
    """Refuse a column that holds the labels, or warn if it may only be a very good feature."""
    rows = _as_numbers(features)
    codes = labels.codes
    copies_with_missingness = _copies_with_missingness(rows, codes)
    copies = copies_with_missingness or _copies_on_labelled_rows(rows, codes)
    if not copies:
        return

    names = _column_names(features, copies)
    n_labelled = (codes >= 0).sum()
    if (
        copies_with_missingness
        or n_labelled >= min(_MANY_ROWS, len(codes))
        or any(normalised_name(column) in _LABEL_NAMES for column in names)
        or _holds_class_names(features, copies[0], labels)
    ):
        raise ValueError(
            f"Column {listing(names)} of dat holds the labels of {name}, and would be used to "
            f"predict them. Drop it, or give its name as {name}."
        )
    warn(
        f"Column {listing(names)} of dat agrees with all {n_labelled} labels of {name}. A very "
        "good feature can do that, but drop the column if it holds the classes themselves."
    )


def refuse_votes_as_features(study: Study) -> None:
    """Refuse a column of a rater's votes, the majority, or a class's count or proportion."""
    votes = study.labels.require_votes()
    g = study.g
    voted = np.flatnonzero(votes.has_vote)
    if len(voted) < 2 * _FEWEST_ROWS:
        return
    tallies = votes.tallies()[:, voted]
    summaries = np.vstack([tallies, tallies / tallies.sum(axis=0)])  # (2g, rows with votes)
    majority = study.labels.leading[:, None] == np.arange(g)  # (n, g)

    copies = []
    for j, values in enumerate(_as_numbers(study.features)):
        if _equals_a_summary(values, voted, summaries):
            copies.append(j)
        elif _could_be_classes(values, g):
            indicators = pd.get_dummies(values).to_numpy(float).T  # (levels, n)
            by_rater = (indicators @ votes.matrix).reshape(len(indicators), -1, g)
            by_majority = indicators @ majority  # (levels, g)
            if _is_one_to_one(np.hstack([by_rater, by_majority[:, None]])):
                copies.append(j)
    if copies:
        raise ValueError(
            f"Column {listing(_column_names(study.features, copies))} of dat holds a rater's votes "
            "or a summary of them, and would be used to predict them. Drop it."
        )


def _equals_a_summary(values: Array, voted: Array, summaries: Array) -> bool:
    """Return whether a column equals, in the rows ``voted``, a summary that is not constant."""
    first_values = values[voted[:_SCREENING_ROWS]]
    begins_alike = np.isclose(first_values, summaries[:, :_SCREENING_ROWS]).all(axis=1)
    candidates = summaries[begins_alike]
    return any(np.ptp(summary) and np.allclose(values[voted], summary) for summary in candidates)


def _could_be_classes(values: Array, g: int) -> bool:
    """Return whether a column has from 2 to g distinct values."""
    if pd.Series(values[:_SCREENING_ROWS]).nunique() > g:
        return False
    return 1 < pd.Series(values).nunique() <= g


def _is_one_to_one(tables: Array) -> bool:
    """Return whether any large table of counts (levels, tables, g) pairs levels with classes."""
    occurs = tables > 0
    one_level_per_class = occurs.sum(axis=0).max(axis=1) == 1  # (tables,)
    one_class_per_level = occurs.sum(axis=2).max(axis=0) == 1
    class_sizes = tables.sum(axis=0)  # (tables, g)
    totals = class_sizes.sum(axis=1)
    outside_largest_class = totals - class_sizes.max(axis=1)
    is_large = (outside_largest_class >= _FEWEST_ROWS) & (totals >= _MANY_ROWS / 2)
    return bool((one_level_per_class & one_class_per_level & is_large).any())


def _as_numbers(features: Features) -> Array:
    """Return the features (p, n). If the table was not read as numbers, code its values."""
    if features.columns is not UNREAD:
        return features.rows
    coded = []
    for _, column in pd.DataFrame(features.raw).items():
        codes, _ = pd.factorize(column)
        coded.append(np.where(codes < 0, np.nan, codes))
    return np.array(coded)


def _column_names(features: Features, positions: list[int]) -> pd.Index:
    """Return the names that these columns have in the user's table."""
    return pd.DataFrame(features.table()).columns[positions]


def _holds_class_names(features: Features, j: int, labels: Labels) -> bool:
    """Return whether every value of column j is text that names a class."""
    column = pd.DataFrame(features.table()).iloc[:, j]
    values = column.dropna().unique()
    return all(isinstance(value, str) and value in labels.classes for value in values)


def _copies_with_missingness(rows: Array, codes: Array) -> list[int]:
    """Find the columns that follow the label, and have one value in all the unlabelled rows."""
    is_labelled = codes >= 0
    unlabelled = np.flatnonzero(~is_labelled)
    if len(unlabelled) == 0 or not is_labelled.any():
        return []
    n_classes = len(np.unique(codes[is_labelled]))
    # Missing values become infinity, so that they compare equal to each other.
    first_values = np.nan_to_num(rows[:, unlabelled[:_SCREENING_ROWS]], nan=np.inf)
    candidates = np.flatnonzero((first_values == first_values[:, :1]).all(axis=1))

    copies = []
    for j in candidates.tolist():
        values = np.nan_to_num(rows[j], nan=np.inf)
        filler = first_values[j, 0]  # the value in the unlabelled rows
        if (values[unlabelled] != filler).any() or len(np.unique(values)) > n_classes + 2:
            continue
        table = pd.crosstab(codes[is_labelled], values[is_labelled])
        commonest_by_class = table.idxmax(axis=1)
        agreement = table.max(axis=1).sum() / is_labelled.sum()
        if n_classes > 1:
            is_informative = commonest_by_class.nunique() > 1
        else:  # With one class labelled, a column can only reveal which rows are labelled.
            is_informative = commonest_by_class.iloc[0] != filler

        # The first case is that of raw labels beside corrected ones.
        has_same_missingness = (np.isinf(values) == ~is_labelled).all()
        is_near_copy = has_same_missingness and agreement > _HIGH_AGREEMENT
        n_informative = min(len(unlabelled), (values != filler).sum())
        is_exact_copy = agreement == 1 and n_informative >= _FEWEST_ROWS
        if is_informative and (is_near_copy or is_exact_copy):
            copies.append(j)
    return copies


def _copies_on_labelled_rows(rows: Array, all_codes: Array) -> list[int]:
    """Find the columns that are constant within each class, and together tell all classes apart."""
    labelled = np.flatnonzero(all_codes >= 0)
    present, first_of_class, codes = np.unique(
        all_codes[labelled], return_index=True, return_inverse=True
    )
    if len(present) < 2:
        return []

    first_values = rows[:, labelled[:_SCREENING_ROWS]]
    value_by_class = rows[:, labelled[first_of_class]]  # (p, classes)
    expected = value_by_class[:, codes[:_SCREENING_ROWS]]
    differs = np.abs(first_values - expected) > 0  # This is false for a missing value.
    copies = []
    for j in np.flatnonzero(~differs.any(axis=1)).tolist():
        column = pd.Series(rows[j, labelled])
        if column.groupby(codes).nunique().max() == 1 and column.nunique() > 1:
            copies.append(j)
    if not copies:
        return []

    values = rows[copies][:, labelled]
    class_patterns = pd.DataFrame(values.T).groupby(codes).first()
    if class_patterns.duplicated().any():
        return []
    is_complete = ~np.isnan(values).any(axis=0)
    class_sizes = np.bincount(codes[is_complete], minlength=1)
    outside_largest_class = class_sizes.sum() - class_sizes.max()
    return copies if outside_largest_class >= _FEWEST_ROWS else []
