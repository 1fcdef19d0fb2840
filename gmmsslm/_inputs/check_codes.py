"""The check code on each line of an audit sheet.

A code ties its line to one row of one table, and carries the sampling design, so that a sheet needs
no second file. The design would show which rows share a predicted class, so it is scrambled with a
hash of the row's data. That hides it from a reader, and is not meant to stop an attacker.

A code is the letter "c", which keeps a spreadsheet from reading it as a number or a date, and then
18 bytes in base 32. The first 3 bytes are a hash of the row and the `Line`, and the rest are the
`Line`. Filled-in sheets must stay readable, so none of this may change.
"""

import base64
import hashlib
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.labels import label_key
from gmmsslm._inputs.study import Study

_HASH_BYTES = 3
_LINE_BYTES = 15
_DECIMAL = re.compile(r"[+-]?(\d*[.,]\d+|\d([.,]\d+)?e[+-]\d\d)")


class Line(NamedTuple):
    """What a code says about its line and its sheet."""

    sheet: int  # a number that all lines of the sheet have
    n_lines: int
    n_earlier: int  # how many rows could not be drawn, because an earlier round had them
    is_informative: int  # 1 if the strata may say more about the class than the features do
    stratum: int  # an odd number for a stratum of labelled rows, and an even one for the others
    stratum_size: int  # how many rows it was drawn from
    next_row: int  # the `key_hash` of another line's row. Together the lines form a ring.


# How many bits each field has. They fill _LINE_BYTES.
BITS = Line(
    sheet=14, n_lines=18, n_earlier=24, is_informative=1, stratum=11, stratum_size=30, next_row=22
)


def key_text(key: object) -> str:
    """Return a row's key as text that is the same after a trip through a CSV file.

    A reader may drop zeros from a number, change its last digits, or write a decimal comma.
    """
    normalised = label_key(key)
    if isinstance(normalised, int):
        return str(normalised)
    if _DECIMAL.fullmatch(normalised):
        return f"{float(normalised.replace(',', '.')):.12g}"
    return normalised.removesuffix(" 00:00:00")


def key_hash(key: object) -> int:
    """Return a short hash of a row's key."""
    digest = hashlib.shake_128(key_text(key).encode()).digest(4)
    return int.from_bytes(digest, "big") >> (32 - BITS.next_row)


def row_index(study: Study) -> pd.Index:
    """Return the keys of the rows: the table's index, or for an array the positions from 0."""
    index = study.features.index
    return pd.RangeIndex(study.n) if index is None else index.to_flat_index()


def _cell_texts(column: pd.Series) -> list[str]:
    """Write a column's values so that reading the table from a file again does not change them."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        # A CSV reader may change the last bit of a number, which single precision drops.
        with np.errstate(over="ignore"):
            values = column.to_numpy(float, na_value=np.nan).astype(np.float32) + np.float32(0)
        return [float(value).hex() for value in values]
    return ["nan" if pd.isna(value) else key_text(value) for value in column]


def row_descriptions(study: Study, positions: Array) -> list[bytes]:
    """Describe each of these rows by its key, its features and the size of the table."""
    features = study.features
    table = pd.DataFrame(features.take(positions).table())
    if features.columns is not UNREAD:
        # autofit leaves out a column that is constant among the labelled rows, and other fits do
        # not.
        labelled = features.rows[:, study.labels.as_given().codes >= 0]
        if labelled.size == 0:
            labelled = features.rows
        table = table.loc[:, np.fmax.reduce(labelled, axis=1) > np.fmin.reduce(labelled, axis=1)]
    columns = [_cell_texts(column) for _, column in table.items()]

    descriptions = []
    for i, key in enumerate(row_index(study)[positions]):
        cells = sorted(column[i] for column in columns)  # the order of the columns does not matter
        descriptions.append("\n".join([str(study.n), key_text(key), *cells]).encode())
    return descriptions


def _hash(description: bytes, suffix: bytes, length: int) -> bytes:
    """Hash a row's description together with further bytes."""
    return hashlib.shake_128(description + suffix).digest(length)


def _scrambled(data: bytes, description: bytes, check: bytes) -> bytes:
    """Scramble the bytes of a `Line`. Doing so twice restores them."""
    mask = _hash(description, check, _LINE_BYTES)
    return bytes(byte ^ mask_byte for byte, mask_byte in zip(data, mask, strict=True))


def encode(line: Line, description: bytes) -> str:
    """Return the check code of a line, for the row with this description."""
    number = 0
    for value, bits in zip(line, BITS, strict=True):
        number = (number << bits) + int(value)
    data = number.to_bytes(_LINE_BYTES, "big")
    check = _hash(description, data, _HASH_BYTES)
    text = base64.b32encode(check + _scrambled(data, description, check)).decode()
    return "c" + text.rstrip("=").lower()


def decode(code: object, description: bytes) -> Line | None:
    """Read a check code, or return None if it is not one of the row with this description."""
    text = str(code).strip().lower()
    with suppress(ValueError):
        raw = base64.b32decode(text[1:] + "===", casefold=True)
        number = int.from_bytes(
            _scrambled(raw[_HASH_BYTES:], description, raw[:_HASH_BYTES]), "big"
        )
        values = []
        for bits in reversed(BITS):
            number, value = divmod(number, 2**bits)
            values.append(value)
        line = Line(*reversed(values))
        if encode(line, description) == text:
            return line
    return None
