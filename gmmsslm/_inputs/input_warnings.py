"""Warnings about input that can be used, but may not mean what the caller intends."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels, label_key, missing_label_keys
from gmmsslm._warnings import warn

# Surveys and instruments write these for "missing": 9, 99, 98, 997, 888, -1, -8, -999.9 and so on.
_NUMBER_CODE = re.compile(r"-?(9+[6-9]?|88+|77+|32767|32768|65535)(\.9+|\.25)?|-[1-8]")
_TEXT_CODES = {
    *("na", "nan", "nat", "nd", "null", "nil", "dk", "tbd", "unk", "value", "missing", "blank"),
    *("unknown", "notknown", "dontknow", "donotknow", "unsure", "notsure", "uncertain", "pending"),
    *("refused", "declined", "noanswer", "noresponse", "prefernottosay", "skipped", "nolabel"),
    *("notapplicable", "notavailable", "notrecorded", "notstated", "notreported", "notassessed"),
    *("unlabelled", "unlabeled", "unclassified", "unassigned", "undetermined", "indeterminate"),
}
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|mrn|index|row|rownames?)|id[\W_].*)|.*[a-z](ID|Id)")
_FEWEST_ROWS = 10


def _is_number_code(value: float) -> bool:
    return bool(_NUMBER_CODE.fullmatch(f"{value:.10g}"))


def warn_of_doubtful_columns(features: Features) -> None:
    """Row numbers and IDs, and codes for a missing value."""
    names = [None] * features.p if features.columns is None else features.columns.tolist()
    for j, low, high in _ranges(features):
        if _is_identifier(names[j], features.rows[j], low, high):
            warn(
                f"Column {features.names([j])} of dat looks like row numbers or an ID, but is used "
                "as a feature. Drop it, or read the file with index_col=0."
            )
        else:
            _warn_of_codes_in(features, "dat", j, low, high)


def warn_of_codes(features: Features, name: str) -> None:
    for column in _ranges(features):
        _warn_of_codes_in(features, name, *column)


def _ranges(features: Features) -> list[tuple[int, float, float]]:
    """Each numeric column's position, least value and greatest."""
    lows, highs = np.fmin.reduce(features.rows, 1), np.fmax.reduce(features.rows, 1)
    ranges = zip(range(features.p), lows.tolist(), highs.tolist(), strict=True)
    return [column for column in ranges if column[0] not in features.levels]


def _warn_of_codes_in(features: Features, name: str, j: int, *ends: float) -> None:
    is_possible = any(x.is_integer() or _is_number_code(x) for x in ends)
    if is_possible and (codes := _codes(features.rows[j])):
        warn(
            f"Column {features.names([j])} of {name} holds "
            f"{listing(codes, show='{:.10g}'.format)}, far from its other values. If that is a "
            "code for a missing value, replace it by NaN; it is now used as a measurement."
        )


def is_id_name(name: Any) -> bool:
    is_text = isinstance(name, str)
    return is_text and bool(name.startswith("Unnamed: ") or _ID_NAME.fullmatch(name.strip()))


def _is_identifier(name: Any, values: Array, low: float, high: float) -> bool:
    # R's write.csv and pandas' to_csv both add such a column.
    if isinstance(name, str) and (name.startswith("Unnamed: ") or name in ("", "...1")):
        return True
    n = len(values)
    # A cheap look at two values spares almost every real feature the sort.
    if n < _FEWEST_ROWS or not (low.is_integer() and high.is_integer()) or (values % 1 != 0).any():
        return False
    distinct = len(np.unique(values))
    if isinstance(name, str) and _ID_NAME.fullmatch(name.strip()) and distinct >= max(10, n / 20):
        return True
    steps = np.diff(values)
    is_monotone = n >= 2 * _FEWEST_ROWS and bool((steps > 0).all() or (steps < 0).all())
    return distinct == n and (high - low < 1.2 * n or is_monotone)


def _codes(values: Array) -> list[float]:
    """The values at either end of a column that stand apart, and look like codes."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    looks_like = [_is_number_code(x) for x in (*levels[:3], *levels[-3:])]
    is_code = dict(zip((*levels[:3], *levels[-3:]), looks_like, strict=True))
    # Up to three codes, such as 97, 98 and 99, may lie at each end.
    for below, above in sorted(product(range(4), repeat=2), key=sum, reverse=True)[:-1]:
        rest = levels[below : len(levels) - above]
        if len(rest) < 2 or len(levels) <= below + above or counts.sum() < _FEWEST_ROWS:
            continue
        ends = [*range(below), *range(len(levels) - above, len(levels))]
        if all(_stands_apart(levels[i], counts[i], is_code[levels[i]], rest) for i in ends):
            return levels[ends].tolist()
    return []


def _stands_apart(value: float, count: int, looks_like_code: bool, rest: Array) -> bool:
    gap = max(rest[0] - value, value - rest[-1]) / (rest[-1] - rest[0])
    if not looks_like_code:
        return count > 1 and len(rest) >= _FEWEST_ROWS and gap > 5
    if abs(value) >= 777 or value <= -77:
        return gap > (0.2 if count > 1 else 0.5) or (value < 0 <= rest[0] and count > 1)
    return count > 1 and gap > (0.3 if value < 0 <= rest[0] else 0.9) and abs(value) + len(rest) > 3


def _missing_codes(classes: list[Any]) -> list[Any]:
    """The classes that look like codes for a missing label."""
    keys = [label_key(label) for label in classes]
    is_code = [isinstance(key, int) and _is_number_code(key) for key in keys]
    others = [key for key, code in zip(keys, is_code, strict=True) if not code]
    numbers = [key for key in others if isinstance(key, int)]

    def is_doubtful(key: Any, is_number_code: bool) -> bool:
        if isinstance(key, str):
            is_mark = re.fullmatch(r"\.[a-z]?|\?+|\*|-+", key)  # Stata's codes are .a to .z
            return bool(is_mark and "+" not in keys) or re.sub(r"[\W_]", "", key) in _TEXT_CODES
        if not is_number_code:
            return False
        if key < 0:  # unless it is one end of a scale, such as −1 and 1, or −2 to 2
            return not (set(keys) == {-1, 1} or (-key in keys and {-2, -1, 1, 2} <= set(keys)))
        return (key > 98 or len(others) > 1) and all(abs(key - number) > 2 for number in numbers)

    return [
        x for x, key, code in zip(classes, keys, is_code, strict=True) if is_doubtful(key, code)
    ]


def warn_of_doubtful_classes(labels: Labels, values: Any, name: str, na_values: Any = None) -> None:
    """For labels that define a model's classes: codes for "missing", and unused categories."""
    classes = labels.classes.tolist()
    doubtful = _missing_codes(classes)
    if "None" in classes and labels.codes.min() >= 0:
        doubtful.append("None")
    if doubtful and not (pd.api.types.is_list_like(na_values) and not len(na_values)):
        warn(
            f"{name} has the value {listing(doubtful)}, which looks like a code for a missing "
            "label but is treated as a class. Only None, NaN, NA and blank text are "
            f"unlabelled: add na_values={doubtful} if these are too, or na_values=[] if not."
        )
    if isinstance(values, pd.Categorical):
        gaps = missing_label_keys(na_values)
        unused = [x for x in values.categories if x not in classes and label_key(x) not in gaps]
        if unused:
            warn(f"No row of {name} has the category {listing(unused)}, so it is not a class.")
