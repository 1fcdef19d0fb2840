"""Warnings about input that can be used, but may not mean what the user intends.

They concern a column of IDs among the features, a factor that is given as 0/1 columns, and codes
for "missing", such as 999, among the features or the labels. None of them changes the model. The
rules and their thresholds are this package's own heuristics.
"""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels, label_key, missing_label_keys
from gmmsslm._warnings import warn, warn_of_suspicion

# Surveys and instruments write these for "missing": 9, 99, 98, 997, 888, -1, -8, -999.9 and so on.
_NUMBER_CODE = re.compile(r"-?(9+[6-9]?|88+|77+|32767|32768|65535)(\.9+|\.25)?|-[1-8]")
_TEXT_CODES = {
    *("na", "nan", "nat", "nd", "null", "nil", "dk", "tbd", "unk", "value", "missing", "blank"),
    *("unknown", "notknown", "dontknow", "donotknow", "unsure", "notsure", "uncertain", "pending"),
    *("refused", "declined", "noanswer", "noresponse", "prefernottosay", "skipped", "nolabel"),
    *("notapplicable", "notavailable", "notrecorded", "notstated", "notreported", "notassessed"),
    *("unlabelled", "unlabeled", "unclassified", "unassigned", "undetermined", "indeterminate"),
}
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|mrn|rownames?)|id[\W_].*|row|(row[\W_])?index)|.*[a-z](ID|Id)"
)
# Punctuation that is written for "missing", including Stata's codes ".a" to ".z".
_MISSING_MARK = re.compile(r"\.[a-z]?|\?+|\*|-+")

# Fewer values than this are too few to show a pattern.
_FEWEST_VALUES = 10
# A column that is named like an ID must have a distinct value for every so many rows.
_MOST_ROWS_PER_ID = 20
# Distinct whole numbers look like row numbers if their range is under this multiple of n.
ROW_NUMBER_SPREAD = 1.2
# Whole numbers in this range are taken for years, unless the column is named like an ID.
_EARLIEST_YEAR = 1800
_LATEST_YEAR = 2100
# It is no coincidence that an event never occurs, if it is expected this many times.
_EXPECTED_OFTEN = 8
# A column may have this many codes, such as 97, 98 and 99, at each extreme.
_MOST_CODES = 3

# How far a value must lie outside the other values to be reported, in multiples of their range.
_DISTANCE_OF_ANY_REPEATED_VALUE = 5
_DISTANCE_OF_LONG_CODE = 0.5
_DISTANCE_OF_REPEATED_LONG_CODE = 0.2
_DISTANCE_OF_SHORT_CODE = 0.9
_DISTANCE_OF_SHORT_NEGATIVE_CODE = 0.3


def _is_number_code(value: float) -> bool:
    """Return whether a number is a usual code for "missing"."""
    return bool(_NUMBER_CODE.fullmatch(f"{value:.10g}"))


def warn_of_doubtful_columns(features: Features) -> None:
    """Warn of features that look like row numbers or IDs, or that seem to hold missing codes."""
    for j, low, high in _numeric_ranges(features):
        column_name = None if features.columns is None else features.columns[j]
        if _is_identifier(column_name, features.rows[j], low, high):
            warn_of_suspicion(
                f"Column {features.names([j])} of dat",
                "looks like row numbers or an ID, but is used as a feature. Drop it, or read the "
                "file with index_col=0.",
            )
        else:
            _warn_of_codes_in(features, "dat", j, extremes=(low, high))


def warn_of_codes(features: Features, name: str) -> None:
    """Warn of numeric columns of the argument ``name`` that seem to hold codes for "missing"."""
    for j, low, high in _numeric_ranges(features):
        _warn_of_codes_in(features, name, j, extremes=(low, high))


def _numeric_ranges(features: Features) -> list[tuple[int, float, float]]:
    """Return the position, the minimum and the maximum of each column that is not a factor."""
    minima = np.fmin.reduce(features.rows, axis=1).tolist()
    maxima = np.fmax.reduce(features.rows, axis=1).tolist()
    return [(j, minima[j], maxima[j]) for j in range(features.p) if j not in features.levels]


def _warn_of_codes_in(features: Features, name: str, j: int, extremes: tuple[float, float]) -> None:
    """Warn if column j, which has this minimum and maximum, seems to hold codes for "missing"."""
    # Checking the extremes first saves sorting most continuous features.
    if not any(value.is_integer() or _is_number_code(value) for value in extremes):
        return
    codes = _outlying_codes(features.rows[j])
    if codes:
        warn_of_suspicion(
            f"Column {features.names([j])} of {name}",
            f"holds {listing(codes, show='{:.10g}'.format)}, far from its other values. If that "
            "is a code for a missing value, replace it by NaN; it is now used as a measurement.",
        )


def warn_of_exclusive_columns(features: Features) -> None:
    """Warn of two-valued columns that are never 1 together, as the indicators of a factor are.

    This is for models that take factors to be independent within a class.
    """
    binary = [j for j, levels in features.levels.items() if len(levels) == 2]
    if len(binary) < 2:
        return
    is_one = (features.rows[binary] == 1).astype(float)  # (m, n)
    is_observed = ~np.isnan(features.rows[binary])
    together = is_one @ is_one.T  # (m, m)
    # How often two independent columns would be 1 together, in the rows that have both.
    ones_beside = is_one @ is_observed.T
    n_with_both = is_observed.astype(float) @ is_observed.T
    expected = ones_beside * ones_beside.T / np.maximum(n_with_both, 1)

    remaining = list(range(len(binary)))
    while remaining:
        members = [remaining.pop(0)]
        for other in remaining:
            if not together[other, members].any():
                members.append(other)
        expected_overlaps = np.triu(expected[np.ix_(members, members)], k=1).sum()
        # The second term allows for the number of sets of this size that could have been found.
        if expected_overlaps > _EXPECTED_OFTEN + len(members) * np.log(len(binary) / 2):
            remaining = [other for other in remaining if other not in members]
            warn_of_suspicion(
                f"The columns {features.names([binary[member] for member in members])} of dat",
                "exclude each other, as the 0/1 indicators of one factor do. This model takes "
                "them for independent factors, and so counts their evidence more than once. "
                "Replace them by one column of dtype 'category'.",
            )


def is_id_name(name: object) -> bool:
    """Return whether a column is named like an ID, such as "patient_id" or "Unnamed: 0"."""
    if not isinstance(name, str):
        return False
    return name.startswith("Unnamed: ") or bool(_ID_NAME.fullmatch(name.strip()))


def _is_identifier(name: object, values: Array, low: float, high: float) -> bool:
    """Return whether a column, with this minimum and maximum, looks like row numbers or an ID."""
    # R's write.csv and pandas' to_csv both add a column of row names, which is read in like this.
    if isinstance(name, str) and (name.startswith("Unnamed: ") or name in ("", "...1")):
        return True
    n = len(values)
    # Checking the extremes first saves a pass over most continuous features.
    if n < _FEWEST_VALUES or not (low.is_integer() and high.is_integer()):
        return False
    if (values % 1 != 0).any():
        return False

    n_distinct = len(np.unique(values))
    if is_id_name(name) and n_distinct >= max(_FEWEST_VALUES, n / _MOST_ROWS_PER_ID):
        return True
    are_years = low >= _EARLIEST_YEAR and high <= _LATEST_YEAR
    if n_distinct < n or are_years:
        return False
    if high - low < ROW_NUMBER_SPREAD * n:
        return True
    # The rows may be sorted by a measurement, but that would have ties unless its range is wide.
    expected_ties = n**2 / (2 * (high - low))
    steps = np.diff(values)
    is_monotone = bool((steps > 0).all() or (steps < 0).all())
    return is_monotone and expected_ties > _EXPECTED_OFTEN


def _outlying_codes(values: Array) -> list[float]:
    """Return the lowest and highest values of a column, if they look like codes for "missing"."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_symmetric_scale = np.array_equal(distinct, -distinct[::-1])  # such as −2, −1, 1 and 2
    if counts.sum() < _FEWEST_VALUES or is_symmetric_scale:
        return []
    n_distinct = len(distinct)
    extremes = [*distinct[:_MOST_CODES], *distinct[-_MOST_CODES:]]
    is_usual_code = {value: _is_number_code(value) for value in extremes}

    # Try every number of codes below and above the measurements, with the largest total first.
    splits = sorted(product(range(_MOST_CODES + 1), repeat=2), key=sum, reverse=True)
    splits.remove((0, 0))
    for n_below, n_above in splits:
        if n_distinct - n_below - n_above < 2:
            continue
        others = distinct[n_below : n_distinct - n_above]
        suspects = [*range(n_below), *range(n_distinct - n_above, n_distinct)]
        if all(
            _stands_apart(distinct[i], counts[i], is_usual_code[distinct[i]], others)
            for i in suspects
        ):
            return distinct[suspects].tolist()
    return []


def _stands_apart(value: float, count: int, is_usual_code: bool, others: Array) -> bool:
    """Return whether a value that occurs ``count`` times is far enough out to be reported.

    ``others`` holds the column's other distinct values, sorted. The more a value looks like a code,
    the closer to them it may be.
    """
    low = others[0]
    high = others[-1]
    gap = max(low - value, value - high)
    distance = gap / (high - low)
    is_repeated = count > 1
    is_only_negative = value < 0 <= low

    if not is_usual_code:
        is_far = distance > _DISTANCE_OF_ANY_REPEATED_VALUE
        return is_repeated and is_far and len(others) >= _FEWEST_VALUES

    is_long_code = value >= 777 or value <= -77
    if is_long_code and is_repeated:
        return is_only_negative or distance > _DISTANCE_OF_REPEATED_LONG_CODE
    if is_long_code:
        return distance > _DISTANCE_OF_LONG_CODE

    least_distance = _DISTANCE_OF_SHORT_CODE
    if is_only_negative:
        least_distance = _DISTANCE_OF_SHORT_NEGATIVE_CODE
    continues_the_scale = gap <= np.diff(others).max()  # as −1 does beside 0, 1 and 2
    mirrors_the_scale = value == -high  # as −2 does beside 0, 1 and 2
    is_on_the_scale = continues_the_scale or mirrors_the_scale
    return is_repeated and distance > least_distance and not is_on_the_scale


def warn_of_doubtful_classes(
    labels: Labels, values: object, name: str, na_values: Any = None
) -> None:
    """Warn of classes that look like codes for a missing label, and of categories without a row.

    This is for labels that define a model's classes. ``values`` are the labels before coding. The
    user says that all classes are intended by passing ``na_values=[]``.
    """
    classes = labels.classes.tolist()
    suspects = classes_like_missing_codes(classes)
    if "None" in classes and labels.codes.min() >= 0:
        suspects.append("None")  # Conversion to text may have hidden every missing label.
    if suspects:
        are_intended = pd.api.types.is_list_like(na_values) and len(na_values) == 0
        if not are_intended:
            warn(
                f"{name} has the value {listing(suspects)}, which looks like a code for a missing "
                "label but is treated as a class. Only None, NaN, NA and blank text are "
                f"unlabelled: add na_values={suspects} if these are too, or na_values=[] if not."
            )

    if isinstance(values, pd.Categorical):
        missing_keys = missing_label_keys(na_values)
        unused = []
        for category in values.categories:
            if category not in classes and label_key(category) not in missing_keys:
                unused.append(category)
        if unused:
            warn(
                f"No row of {name} has the category {listing(unused)}, so it is not a class. If "
                "that is as you intend, use .cat.remove_unused_categories()."
            )


def classes_like_missing_codes(classes: list[object]) -> list[object]:
    """Return the classes that look like codes for a missing label."""
    keys = [label_key(label) for label in classes]
    suspects = []
    for label, key in zip(classes, keys, strict=True):
        if isinstance(key, str):
            is_suspect = _is_text_code(key, keys)
        else:
            is_suspect = _is_number_code(key) and not _belongs_to_scale(key, keys)
        if is_suspect:
            suspects.append(label)
    return suspects


def _is_text_code(key: str, keys: list[int | str]) -> bool:
    """Return whether one of the classes' keys is a word or a mark that means "missing"."""
    if _MISSING_MARK.fullmatch(key) and "+" not in keys:  # Beside "+", "-" is a real class.
        return True
    letters = re.sub(r"[\W_]", "", key)
    return letters in _TEXT_CODES


def _belongs_to_scale(code: int, keys: list[int | str]) -> bool:
    """Return whether a number that looks like a code fits in with the keys of the other classes."""
    if code < 0:
        is_sign = set(keys) == {-1, 1}
        is_symmetric_scale = -code in keys and {-2, -1, 1, 2} <= set(keys)
        return is_sign or is_symmetric_scale

    ordinary = [key for key in keys if isinstance(key, str) or not _is_number_code(key)]
    if code < 99 and len(ordinary) < 2:  # It is needed as a second class, as with digits 4 and 9.
        return True
    return any(isinstance(key, int) and abs(code - key) <= 2 for key in ordinary)
