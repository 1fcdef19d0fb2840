"""Reading the delimited text files of the data sets, and checking their columns.

A file may have passed through R or a spreadsheet, so the reader accepts other separators, other
letter case, and a title above the header. A value that it does not understand is an error that
names the line.
"""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing
from gmmsslm.datasets._files import File

# The texts that stand for a missing value.
MISSING = ("", "NA")
_SEPARATORS = ",;\t|"
_NUMBER_WITH_DECIMAL_POINT = r"[-+]?\d*\.\d+"


@dataclass(frozen=True)
class TextTable:
    """The cells of a file as text, with methods that check and convert one column.

    Attributes
    ----------
    path : pathlib.Path
        The file, for error messages.
    cells : pandas.DataFrame
        The text of the cells without surrounding spaces, indexed by line number in the file.
    separator : str
        The character that separates the fields.
    """

    path: Path
    cells: pd.DataFrame
    separator: str

    def identifiers(self, column: str) -> pd.Series:
        """Return a column of text in which no cell may be empty."""
        text = self.cells[column]
        self._refuse_invalid(column, text == "", "a name")
        return text

    def choices(self, column: str, allowed: Sequence[object]) -> pd.Series:
        """Return a column of the `allowed` values, which the file may have in any letter case."""
        value_of_text = {str(value).casefold(): value for value in allowed}
        text = self.cells[column].str.casefold()
        # A program that stores the classes as floating-point numbers writes the class 1 as 1.0.
        text = text.str.replace(r"[.,]0$", "", regex=True)
        values = text.map(value_of_text)
        self._refuse_invalid(column, values.isna(), f"one of {listing(allowed)}")
        return values

    def numbers(self, column: str, missing: Sequence[str] = ()) -> pd.Series:
        """Return a column of finite numbers, with NaN for the texts in `missing`."""
        text = self._with_decimal_points(column)
        is_missing = text.isin(missing)
        text = text.mask(is_missing, "nan")
        is_finite = np.isfinite(pd.to_numeric(text, errors="coerce").astype(float))
        is_invalid = ~is_finite & ~is_missing
        self._refuse_invalid(column, is_invalid, "a plain number, with a point for decimals")
        # astype gives the nearest floating-point number, which to_numeric does not always do.
        return text.astype(float)

    def integers(self, column: str) -> pd.Series:
        """Return a column of whole numbers."""
        text = self._with_decimal_points(column)
        values = pd.to_numeric(text, errors="coerce").astype(float)
        self._refuse_invalid(column, ~values.map(float.is_integer), "a whole number")
        return values.astype("int64")

    def refuse_repeats(self, keys: pd.DataFrame) -> None:
        """Raise an error if two rows of `keys`, which is indexed by line number, are equal."""
        repeats = keys[keys.duplicated()]
        if len(repeats) == 0:
            return
        line = repeats.index[0]
        key = ", ".join(f"{name} {value}" for name, value in repeats.iloc[0].items())
        raise ValueError(f"{self.path}, line {line}: {key} is listed again. Keep one line.")

    def _with_decimal_points(self, column: str) -> pd.Series:
        """Return the text of a column, with any decimal commas replaced by points.

        Only a table that is separated by semicolons, as R's write.csv2 saves it, may have them.
        """
        text = self.cells[column]
        if self.separator != ";" or not text.str.contains(",").any():
            return text
        # If the table has a decimal point anywhere, then a comma would mark thousands.
        if self.cells.stack().str.fullmatch(_NUMBER_WITH_DECIMAL_POINT).any():
            return text
        return text.str.replace(",", ".")

    def _refuse_invalid(self, column: str, is_invalid: pd.Series, expected: str) -> None:
        """Raise an error that names the first invalid cell of a column, if there is one."""
        if is_invalid.any():
            line = is_invalid.idxmax()
            raise ValueError(
                f"{self.path}, line {line}: column {column!r} holds "
                f"{self.cells.at[line, column]!r}. Replace it with {expected}."
            )


def read_table(file: File, columns: Sequence[str], optional: Sequence[str] = ()) -> TextTable:
    """Read the required `columns` of a file, and those `optional` columns that it has.

    The header is the first line that names all the required columns. The lines above it, empty
    lines and other columns are ignored.
    """
    # The cells that matter are ASCII, so invalid bytes in other text do no harm.
    text = file.read().decode("utf-8-sig", errors="replace")
    lines = io.StringIO(text, newline=None).readlines()
    header_position = _find_header(file.path, lines, columns)
    cells, separator = _split_into_cells(file.path, lines[header_position:])
    cells.index += header_position + 1  # Line numbers count from 1.

    header = cells.iloc[0].map(_normalised_name).to_list()
    body = cells.iloc[1:].set_axis(header, axis="columns")
    has_text = (body != "").any(axis="columns")
    body = body[has_text]

    optional_present = [name for name in optional if _normalised_name(name) in header]
    selected = _select_columns(file.path, body, [*columns, *optional_present])
    return TextTable(file.path, selected, separator)


def _normalised_name(name: str) -> str:
    """Remove from a column name the case and punctuation that R and spreadsheets may change."""
    return re.sub(r"""[\s_."'-]+""", "", name.casefold())


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> int:
    """Return the position, from 0, of the first line that names all the `columns`.

    If there is none, the error names the columns that are missing from the best line.
    """
    normalised_names = {name: _normalised_name(name) for name in columns}
    fewest_missing = list(columns)
    for position, line in enumerate(lines):
        fields = {_normalised_name(field) for field in re.split(f"[{_SEPARATORS}]", line)}
        missing = [name for name in columns if normalised_names[name] not in fields]
        if not missing:
            return position
        if len(missing) < len(fewest_missing):
            fewest_missing = missing
    raise ValueError(
        f"{path} has no column {listing(fewest_missing)}. It must be UTF-8 text, separated by "
        f"commas, semicolons or tabs, with a header that names {listing(columns, 10, str)}."
    )


def _split_into_cells(path: Path, lines: list[str]) -> tuple[pd.DataFrame, str]:
    """Split `lines`, of which the first is the header, and return the cells and the separator."""
    try:
        separator = csv.Sniffer().sniff(lines[0], _SEPARATORS).delimiter
        cells = pd.read_csv(
            io.StringIO("".join(lines)),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,  # This keeps the line numbers right.
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"{path} is not a regular table. With lines counted from its header, the problem is: "
            f"{str(error).strip()}. Give every line the same fields as the header."
        ) from error
    return cells.apply(lambda column: column.str.strip()), separator


def _select_columns(path: Path, body: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Take the `columns` from a table with normalised names, and restore their spelling."""
    header = list(body.columns)
    for name in columns:
        count = header.count(_normalised_name(name))
        if count != 1:
            raise ValueError(f"{path} has {count} columns named {name!r}. It must have one.")
    if body.empty:
        raise ValueError(f"{path} has a header and no rows. Get the file again.")
    normalised_names = [_normalised_name(name) for name in columns]
    return body[normalised_names].set_axis(list(columns), axis="columns")
