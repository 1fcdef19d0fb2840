"""Reading an audit that comes as a table with its sampling design.

There are two kinds. A sheet of `audit_sheet` has the columns ``row``, ``check`` and ``verified``. A
two-phase sample that was drawn elsewhere has ``verified``, ``probability`` and perhaps ``stratum``.
"""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import counted_noun, listing
from gmmsslm._inputs.check_codes import (
    Line,
    decode,
    key_hash,
    key_text,
    row_descriptions,
    row_index,
)
from gmmsslm._inputs.features import from_other_library, normalised_name
from gmmsslm._inputs.labels import label_key
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

COLUMNS = ("row", "check", "verified", "probability", "stratum")
# A date as a spreadsheet writes it, with the day and the month in either order.
_LOCAL_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")


class AuditDesign(NamedTuple):
    """How the rows of an audit were drawn. The arrays are (n,), for all rows of the study."""

    weights: Array  # how many rows each stands for, and 0 if it was not drawn
    strata: Array  # codes from 0, and −1 if it was not drawn
    # Whether a row's weight may say more about its class than the features and the labels do.
    is_informative: bool = False

    @property
    def is_drawn(self) -> Array:
        """Whether each row belongs to the audit."""
        return self.weights > 0

    def model_weights(self, is_labelled: Array) -> Array:
        """Return the weights for a regression on the audited rows, and 0 for the other rows.

        They are equal unless the design is informative, and have the mean 1 among the labelled
        rows and among the others.
        """
        weights = self.weights.copy() if self.is_informative else 1.0 * self.is_drawn
        for rows in (self.is_drawn & is_labelled, self.is_drawn & ~is_labelled):
            if rows.any():
                weights[rows] /= weights[rows].mean()
        return weights


def simple_random_design(is_drawn: Array, study: Study) -> AuditDesign:
    """Describe one simple random sample of the labelled rows, and one of the others."""
    is_labelled = study.labels.as_given().codes >= 0
    is_eligible = is_drawn | ((study.counts > 0) & ~study.labels.verified)
    weights = np.zeros(study.n)
    for members in (is_labelled, ~is_labelled):
        drawn = is_drawn & members
        weights[drawn] = (is_eligible & members).sum() / max(drawn.sum(), 1)
    return AuditDesign(weights, np.where(is_drawn, 1 * is_labelled, -1))


def is_audit_table(argument: Any) -> bool:
    """Whether an argument is a table of several columns, and not just the verified classes."""
    argument = from_other_library(argument)
    if not isinstance(argument, pd.DataFrame):
        return False
    # A file that was read with the wrong separator has all its headings in one column's name.
    headings = re.split(r"[;,\t]", ",".join(map(normalised_name, argument.columns)))
    return argument.shape[1] > 1 or len(set(headings) & set(COLUMNS)) > 1


def read_audit_table(argument: Any, study: Study, name: str) -> tuple[Any, AuditDesign]:
    """Return each row's verified class, which is missing if it has none, and the design."""
    table = _known_columns(from_other_library(argument), study.n, name)
    positions = _positions(table, study, name)
    if "check" in table:
        design = _design_of_sheets(table, positions, study, name)
    else:
        design = _given_design(table, positions, study, name)

    verified = _in_spelling_of(table["verified"], study.labels.classes)
    return verified.set_axis(positions).reindex(range(study.n)).array, design


def _known_columns(table: pd.DataFrame, n: int, name: str) -> pd.DataFrame:
    """Keep the columns that have a meaning, under their own names, and drop empty lines."""
    names = [normalised_name(column) for column in table.columns]
    known = table.set_axis(names, axis=1).loc[:, [column in COLUMNS for column in names]]
    if known.columns.has_duplicates:
        repeated = listing(known.columns[known.columns.duplicated()])
        raise ValueError(f"{name} has more than one column called {repeated}. Drop one.")
    if "verified" not in known or not {"check", "probability"} & set(known):
        raise ValueError(
            f"{name} is a table with the columns {listing(table.columns)}. It needs 'verified', "
            "and either the 'check' of audit_sheet or each row's sampling 'probability'. If it "
            "came from a file, check the sep and skiprows of read_csv."
        )
    if "row" not in known:
        if len(known) < n and known.index.equals(pd.RangeIndex(len(known))):
            raise ValueError(
                f"{name} does not say which rows it is for: it has no column 'row', and its index "
                "only numbers its lines. Give each row's key in the index of dat as 'row'."
            )
        known = known.assign(row=known.index.to_flat_index())

    # A line with none of these is empty, or is for a row that was not drawn.
    contents = known[["verified", "check" if "check" in known else "probability"]]
    known = known[(contents.notna() & ~contents.isin([""])).any(axis=1)]
    if known.empty:
        raise ValueError(f"{name} has no lines. Give the whole sheet, or leave out {name}.")
    return known


def _positions(table: pd.DataFrame, study: Study, name: str) -> Array:
    """Find each key among the study's rows: as it is, or else as a file would have changed it."""
    keys = table["row"]
    index = row_index(study)
    if index.has_duplicates:
        raise ValueError(f"{name} is matched to dat by its index, which may not repeat a value.")
    # An index of dates would read text itself, and take 03.05.2020 for a day in March.
    by_key = {key: i for i, key in enumerate(index)}
    positions = np.array([by_key.get(key, -1) for key in keys])
    if (positions < 0).any():
        by_text = {key_text(key): i for i, key in enumerate(index)}
        for i in np.flatnonzero(positions < 0):
            matches = [by_text[text] for text in _readings(keys.iloc[i]) if text in by_text]
            if len(matches) > 1 and "check" in table:
                descriptions = row_descriptions(study, np.array(matches))
                is_right = [decode(table["check"].iloc[i], row) is not None for row in descriptions]
                matches = [matches[np.argmax(is_right)]]
            positions[i] = matches[0] if len(matches) == 1 else -1
    if (positions < 0).any():
        raise ValueError(
            f"{name} has the row {listing(keys[positions < 0])}, which dat does not have. Either "
            "the column 'row' was changed, or it belongs to another table. If a spreadsheet "
            "has spoilt the keys, take them from the original sheet by merging on 'check'."
        )
    is_repeated = pd.Index(positions).duplicated()
    if is_repeated.any():
        raise ValueError(
            f"{name} has the row {listing(keys[is_repeated].unique())} more than once. To draw a "
            "second sheet that repeats no row, use audit_sheet(..., after=first_sheet)."
        )
    return positions


def _readings(key: object) -> set[str]:
    """Return the `key_text` of each key that a file could have turned into this one."""
    text = key_text(key)
    readings = {text}
    if parts := _LOCAL_DATE.fullmatch(text):
        first, second, year = map(int, parts.groups())
        for month, day in ((first, second), (second, first)):
            with suppress(ValueError):
                readings.add(date(year, month, day).isoformat())
    return readings


def _in_spelling_of(verified: pd.Series, classes: pd.Index) -> pd.Series:
    """Read classes that were typed by hand, in another letter case or with stray spaces."""
    spellings = {label_key(name): name for name in classes.tolist()}
    if isinstance(verified.dtype, pd.CategoricalDtype) or len(spellings) < len(classes):
        return verified
    values = [
        spellings.get(label_key(value), value) if pd.notna(value) else None for value in verified
    ]
    return pd.Series(values, dtype=object)


def _given_design(table: pd.DataFrame, positions: Array, study: Study, name: str) -> AuditDesign:
    """Read the sampling probabilities, and any strata, of a sample that was drawn elsewhere."""
    probabilities = pd.to_numeric(table["probability"], errors="coerce").to_numpy(float)
    is_valid = (probabilities > 0) & (probabilities <= 1)
    if not is_valid.all():
        raise ValueError(
            f"The probability in {name} must be above 0 and at most 1, and is not in the row "
            f"{listing(table['row'][~is_valid])}."
        )
    weights = np.zeros(study.n)
    weights[positions] = 1 / probabilities
    _warn_if_weights_miss_the_table(weights, study, name)
    strata = np.full(study.n, -1)
    strata[positions] = 0
    if "stratum" in table:
        strata[positions], _ = pd.factorize(table["stratum"], use_na_sentinel=False)
    return AuditDesign(weights, strata, is_informative=True)


def _warn_if_weights_miss_the_table(weights: Array, study: Study, name: str) -> None:
    """Warn if the weights 1/π are far from adding up to the rows that the sample stands for.

    Those are the labelled rows, the others, or both. Their sum has the variance Σ (1 − π) / π².
    """
    is_labelled = study.labels.as_given().codes >= 0
    is_covered = np.isin(is_labelled, is_labelled[weights > 0])
    most = is_covered.sum()
    least = (is_covered & (study.counts > 0) & ~study.labels.verified).sum()
    tolerance = 3 * np.sqrt(weights @ (weights - 1)) + 0.05 * most
    # Rows that were drawn with a small probability may be absent, and their variance with them.
    if not least / 2 - tolerance <= weights.sum() <= study.n + tolerance:
        warn(
            f"By its probabilities, {name} stands for {weights.sum():.0f} rows, but it is a sample "
            f"of {most}. It should list all the rows that were drawn and no others, each with its "
            "probability of being drawn."
        )


def _read_lines(table: pd.DataFrame, positions: Array, study: Study, name: str) -> list[Line]:
    """Decode every check code, and refuse those that do not belong to their row."""
    descriptions = row_descriptions(study, positions)
    lines = [decode(code, row) for code, row in zip(table["check"], descriptions, strict=True)]
    is_wrong = np.array([line is None for line in lines], dtype=bool)
    if is_wrong.all():
        raise ValueError(
            f"No check code in {name} matches its row, such as {listing(table['row'], 3)}. The "
            "sheet was drawn from a table with other rows or columns, or its column 'row' was "
            "renumbered. Use the table that it was drawn from."
        )
    if is_wrong.any():
        raise ValueError(
            f"The check code in {name} does not match the row {listing(table['row'][is_wrong])}. "
            "The key or the code on that line was changed, or that row of dat was. Restore it."
        )
    return [line for line in lines if line is not None]


def _require_every_line(lines: list[Line], keys: pd.Index, study: Study, name: str) -> None:
    """Refuse one sheet from which lines were deleted, since they may be the hard cases."""
    n_deleted = lines[0].n_lines - len(lines)
    if n_deleted == 0:
        return
    absent = {line.next_row for line in lines} - {key_hash(key) for key in keys}
    deleted = [key for key in row_index(study) if key_hash(key) in absent]
    raise ValueError(
        f"{name} lacks {counted_noun(n_deleted, 'line')} of the {lines[0].n_lines} on its sheet, "
        f"such as the row {listing(deleted)}. Put every line back. If a row could not be verified, "
        "leave its cell blank."
    )


def _design_of_sheets(
    table: pd.DataFrame, positions: Array, study: Study, name: str
) -> AuditDesign:
    """Check one sheet or several rounds of sheets, and compute the weights of their rows."""
    lines = _read_lines(table, positions, study, name)
    keys = row_index(study)[positions]
    members = defaultdict(list)
    for i, line in enumerate(lines):
        members[line.sheet, line.n_earlier].append(i)
    for sheet in members.values():
        _require_every_line([lines[i] for i in sheet], keys[sheet], study, name)

    fields = pd.DataFrame(lines)
    n_late = study.labels.verified.sum() - study.labels.verified[positions].sum()
    if fields.n_earlier.min() > n_late and name == "audit":
        warn(
            f"{name} was drawn after {fields.n_earlier.min()} other rows, which it lacks. Unless "
            "those were a simple random sample, join both sheets with pd.concat."
        )
    is_relabelled = fields.stratum.to_numpy() % 2 != (study.labels.as_given().codes[positions] >= 0)
    if is_relabelled.any():
        warn(
            f"The row {listing(keys[is_relabelled])} has gained or lost its label since {name} was "
            "drawn. If verified classes were copied into the labels, the results are biased: fit "
            "with the labels as they were, and give the sheet as late."
        )
    weights = np.zeros(study.n)
    weights[positions] = _weights_of_rounds(fields)
    strata = np.full(study.n, -1)
    strata[positions] = fields.groupby(["sheet", "n_earlier", "stratum"]).ngroup()
    return AuditDesign(weights, strata, bool(fields.is_informative.any()))


def _weights_of_rounds(fields: pd.DataFrame) -> Array:
    """Return each line's weight, from a table with the fields of `Line`.

    Each round gives an unbiased estimator of a total: its own rows stand for N/n rows of their
    stratum, and the rows of earlier rounds for themselves. The rounds' estimators are averaged in
    proportion to their sizes, apart for the labelled rows and for the others. With one round, the
    weight is just N/n.
    """
    fields = fields.assign(is_labelled=fields.stratum % 2)
    n_drawn = fields.groupby(["sheet", "n_earlier", "stratum"]).stratum.transform("size")
    weights = np.empty(len(fields))
    for _, part in fields.groupby("is_labelled"):
        round_size = part.groupby(["sheet", "n_earlier"]).stratum.transform("size")
        n_later = len(part) - part.n_earlier.rank(method="max")
        own_round = round_size * part.stratum_size / n_drawn[part.index]
        weights[part.index] = (own_round + n_later) / len(part)
    return weights
