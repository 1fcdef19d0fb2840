"""Finding features that are copies of the labels or the votes, and so would predict themselves.

A column is refused only if it repeats them in every row of the table. A column that agrees with
them in some or most rows may be a very good marker, so it draws a warning. The thresholds of the
warnings are this package's own.
"""

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features, normalised_name
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn_of_suspicion

# Agreement only counts as evidence with this many rows outside the largest class.
_FEWEST_ROWS = 10
# Among this many rows, one disagreement is few, and agreement with one of many raters is striking.
_MANY_ROWS = 50
# These first rows rule out most real features, which saves reading all rows.
_SCREENING_ROWS = 40
# A pattern with a smaller probability than this is not taken for a coincidence.
_NEGLIGIBLE_PROBABILITY = 1e-6
# A near copy makes at most this proportion of the errors of always predicting the largest class.
# With two equal classes it agrees with 98% of the labels.
_NEAR_COPY_ERRORS = 0.04
# The same for a column that is named like labels, or is missing exactly where the labels are.
_LOOKALIKE_ERRORS = 0.5
_LABEL_NAMES = {"label", "labels", "class", "clust", "truth", "target", "outcome", "y", "z", "zm"}


def refuse_labels_as_features(features: Features, labels: Labels, name: str) -> None:
    """Refuse a column that repeats the labels in every row, and warn of one that nearly does."""
    rows = _as_numbers(features)
    codes = labels.codes
    candidates = _columns_with_few_values(rows, codes)
    copies = _exact_copies(rows, codes, candidates)
    if copies:
        raise ValueError(
            f"Column {listing(_column_names(features, copies))} of dat holds the labels of {name}, "
            f"and would be used to predict them. Drop it, or give its name as {name}."
        )
    _warn_of_near_copies(features, codes, candidates, f"labels of {name}")


def refuse_votes_as_features(study: Study) -> None:
    """Refuse a column of a rater's votes, the majority, or a class's count or proportion.

    A column that agrees with them, but also varies in the rows without such votes, draws a warning.
    """
    votes = study.labels.require_votes()
    g = study.g
    voted = np.flatnonzero(votes.has_vote)
    if len(voted) < 2 * _FEWEST_ROWS:
        return
    tallies = votes.tallies()[:, voted]
    summaries = np.vstack([tallies, tallies / tallies.sum(axis=0)])  # (2g, rows with votes)
    leading = study.labels.leading
    majority = leading[:, None] == np.arange(g)  # (n, g)

    rows = _as_numbers(study.features)
    copies: list[int] = []
    suspects: list[int] = []
    for j, values in enumerate(rows):
        if _equals_a_summary(values, voted, summaries):
            varies_elsewhere = pd.Series(values[~votes.has_vote]).nunique() > 1
            (suspects if varies_elsewhere else copies).append(j)
        elif _could_be_classes(values, g):
            indicators = pd.get_dummies(values).to_numpy(float).T  # (levels, n)
            by_rater = (indicators @ votes.matrix).reshape(len(indicators), -1, g)
            by_majority = indicators @ majority  # (levels, g)
            n_agreeing = _largest_one_to_one(np.hstack([by_rater, by_majority[:, None]]))
            if np.isclose(n_agreeing, indicators.sum()):
                copies.append(j)
            elif n_agreeing:
                suspects.append(j)

    if copies:
        raise ValueError(
            f"Column {listing(_column_names(study.features, copies))} of dat holds a rater's votes "
            "or a summary of them, and would be used to predict them. Drop it."
        )
    if suspects:
        warn_of_suspicion(
            f"Column {listing(_column_names(study.features, suspects))} of dat",
            "agrees with all of a rater's votes, or with a summary of the votes. A very good "
            "feature can do that, but drop the column if it was made from the votes.",
        )
    else:
        candidates = _columns_with_few_values(rows, leading)
        _warn_of_near_copies(study.features, leading, candidates, "majority votes")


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


def _largest_one_to_one(tables: Array) -> float:
    """Return the total of the largest table of counts that pairs levels with classes, or else 0.

    ``tables`` has the shape (levels, tables, g). Small tables do not count.
    """
    occurs = tables > 0
    one_level_per_class = occurs.sum(axis=0).max(axis=1) == 1  # (tables,)
    one_class_per_level = occurs.sum(axis=2).max(axis=0) == 1
    class_sizes = tables.sum(axis=0)  # (tables, g)
    totals = class_sizes.sum(axis=1)
    outside_largest_class = totals - class_sizes.max(axis=1)
    is_large = (outside_largest_class >= _FEWEST_ROWS) & (totals >= _MANY_ROWS)
    return float(totals[one_level_per_class & one_class_per_level & is_large].max(initial=0))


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
    if features.raw is not None:
        return pd.DataFrame(features.raw).columns[positions]
    return pd.Index(positions) if features.columns is None else features.columns[positions]


def _columns_with_few_values(rows: Array, codes: Array) -> list[int]:
    """Find the columns that vary, and have at most two values more than there are classes.

    Only the values in labelled rows are counted. The two allow for a missing and a stray value.
    """
    labelled = np.flatnonzero(codes >= 0)
    if len(labelled) == 0:
        return []
    most_values = np.count_nonzero(np.bincount(codes[labelled])) + 2
    first_values = np.sort(_comparable(rows[:, labelled[:_SCREENING_ROWS]]), axis=1)
    n_first_values = 1 + (first_values[:, 1:] != first_values[:, :-1]).sum(axis=1)

    columns = []
    for j in np.flatnonzero(n_first_values <= most_values).tolist():
        values = _comparable(rows[j])
        if len(pd.unique(values[labelled])) <= most_values and (values != values[0]).any():
            columns.append(j)
    return columns


def _comparable(values: Array) -> Array:
    """Replace missing values by infinity, so that they are equal to each other."""
    return np.where(np.isnan(values), np.inf, values)


def _prediction_errors(predictor: Array, target: Array) -> int:
    """Count the errors of predicting ``target`` by its commonest value at each predictor value."""
    predictor_codes, predictor_values = pd.factorize(predictor)
    target_codes, target_values = pd.factorize(target)
    table = np.zeros((len(predictor_values), len(target_values)), dtype=int)
    np.add.at(table, (predictor_codes, target_codes), 1)
    return len(target) - int(table.max(axis=1, initial=0).sum())


def _outside_commonest(values: Array) -> int:
    """Count the values that differ from the commonest one."""
    return _prediction_errors(np.zeros(len(values)), values)


def _patterns(values: Array) -> Array:
    """Give each distinct column of the values (k, n) a code, (n,)."""
    _, codes = np.unique(values, axis=1, return_inverse=True)
    return codes.ravel()


def _exact_copies(rows: Array, codes: Array, candidates: list[int]) -> list[int]:
    """Find the columns whose value in every row follows from that row's label, or its absence.

    If every row is labelled, the columns must also tell all classes apart.
    """
    functions = [j for j in candidates if _prediction_errors(codes, _comparable(rows[j])) == 0]
    if not functions:
        return []
    if codes.min() < 0:
        return [j for j in functions if _follows_missing_labels(_comparable(rows[j]), codes)]
    tell_classes_apart = _prediction_errors(_patterns(_comparable(rows[functions])), codes) == 0
    return functions if tell_classes_apart and _outside_commonest(codes) >= _FEWEST_ROWS else []


def _follows_missing_labels(values: Array, codes: Array) -> bool:
    """Return whether it is no coincidence that a column has one value in all unlabelled rows.

    If a proportion f of the labelled rows have that value, then m unlabelled rows would all have it
    with probability f^m.
    """
    is_labelled = codes >= 0
    filler = values[~is_labelled][0]
    has_several_classes = _outside_commonest(codes[is_labelled]) > 0
    if has_several_classes and _outside_commonest(values[is_labelled]) == 0:
        return False  # It shows which rows are labelled, and nothing about their classes.
    if np.isinf(filler):
        return bool(np.isfinite(values[is_labelled]).all())
    n_unlabelled = (~is_labelled).sum()
    probability = (values[is_labelled] == filler).mean() ** n_unlabelled
    n_informative = min(n_unlabelled, (values != filler).sum())
    return bool(n_informative >= _FEWEST_ROWS and probability < _NEGLIGIBLE_PROBABILITY)


def _warn_of_near_copies(
    features: Features, codes: Array, candidates: list[int], what: str
) -> None:
    """Warn of a column, or a set of indicators, that gives nearly all of the classes ``codes``."""
    if not candidates:
        return
    rows = _as_numbers(features)
    is_labelled = codes >= 0
    names = _column_names(features, candidates)

    # Each trial is a list of columns, with the errors that it may make.
    trials = []
    indicators = []
    for j, name in zip(candidates, names, strict=True):
        is_observed = ~np.isnan(rows[j])
        has_same_missingness = not is_labelled.all() and (is_observed == is_labelled).all()
        is_lookalike = has_same_missingness or normalised_name(name) in _LABEL_NAMES
        trials.append(([j], _LOOKALIKE_ERRORS if is_lookalike else _NEAR_COPY_ERRORS))
        used = is_labelled & is_observed
        if _nearly_determines(codes[used], rows[j, used], _NEAR_COPY_ERRORS):
            indicators.append(j)
    if len(indicators) > 1:
        trials.append((indicators, _NEAR_COPY_ERRORS))

    reported: set[int] = set()
    for columns, tolerance in trials:
        used = is_labelled & ~np.isnan(rows[columns]).any(axis=0)
        values = rows[columns][:, used]
        patterns = values[0] if len(columns) == 1 else _patterns(values)
        if reported.isdisjoint(columns) and _nearly_determines(patterns, codes[used], tolerance):
            reported.update(columns)
            n_agreeing = used.sum() - _prediction_errors(patterns, codes[used])
            warn_of_suspicion(
                f"Column {listing(_column_names(features, columns))} of dat",
                f"agrees with {n_agreeing} of {used.sum()} {what}. A very good feature can do "
                "that, but drop the column if it is a copy of the labels or of the true classes, "
                "because the error rate would then be far too low.",
            )


def _nearly_determines(predictor: Array, target: Array, tolerance: float) -> bool:
    """Return whether a predictor leaves at most this proportion of the errors made without it."""
    errors_without = _outside_commonest(target)
    if errors_without < _FEWEST_ROWS:
        return False
    allowed = tolerance * errors_without
    if len(target) >= _MANY_ROWS:
        allowed = max(allowed, 1)
    return _prediction_errors(predictor, target) <= allowed
