"""The one reader of delimited text, and checks of its columns."""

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

_SEPARATORS = ",;\t|"
MISSING = ("", "NA")


@dataclass(frozen=True)
class Table:
    """Trimmed text cells, indexed by line number, with the file's name for messages."""

    path: Path
    cells: pd.DataFrame
    separator: str

    def names(self, column: str) -> pd.Series:
        """A column of identifiers."""
        self._refuse(column, self.cells[column] == "", "a name")
        return self.cells[column]

    def choices(self, column: str, allowed: Sequence[object]) -> pd.Series:
        """A column of the `allowed` values, in any letter case."""
        spellings = {str(value).casefold(): value for value in allowed}
        # A round trip through a float column turns the class 1 into 1.0.
        values = (
            self.cells[column].str.casefold().str.replace(r"[.,]0$", "", regex=True).map(spellings)
        )
        self._refuse(column, values.isna(), f"one of {listing(allowed)}")
        return values

    def numbers(self, column: str, missing: Sequence[str] = ()) -> pd.Series:
        """A column of finite numbers, with NaN for the texts in `missing`."""
        text = self._with_points(column)
        text = text.mask(is_missing := text.isin(missing), "nan")
        finite = np.isfinite(pd.to_numeric(text, errors="coerce").astype(float))
        self._refuse(column, ~finite & ~is_missing, "a plain number, with a point for decimals")
        return text.astype(float)  # exact, which to_numeric is not

    def integers(self, column: str) -> pd.Series:
        """A column of whole numbers."""
        values = pd.to_numeric(self._with_points(column), errors="coerce").astype(float)
        self._refuse(column, ~values.map(float.is_integer), "a whole number")
        return values.astype("int64")

    def refuse_repeats(self, keys: pd.DataFrame) -> None:
        """Stop if two lines have the same `keys`."""
        repeats = keys[keys.duplicated()]
        if len(repeats):
            key = ", ".join(f"{name} {value}" for name, value in repeats.iloc[0].items())
            raise ValueError(
                f"{self.path}, line {repeats.index[0]}: {key} is listed again. Keep one line."
            )

    def _with_points(self, column: str) -> pd.Series:
        """A table separated by semicolons, as R's write.csv2 saves it, may have decimal commas."""
        text = self.cells[column]
        # Beside a decimal point anywhere in the table, a comma would mark thousands.
        has_commas = self.separator == ";" and text.str.contains(",").any()
        if has_commas and not self.cells.stack().str.fullmatch(r"[-+]?\d*\.\d+").any():
            return text.str.replace(",", ".")
        return text

    def _refuse(self, column: str, wrong: pd.Series, expected: str) -> None:
        if wrong.any():
            line = wrong.idxmax()
            raise ValueError(
                f"{self.path}, line {line}: column {column!r} holds "
                f"{self.cells.at[line, column]!r}. Replace it with {expected}."
            )


def read_table(file: File, columns: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The `columns`, and any `optional` ones, below the first line that names all the former."""
    # The cells that matter are ASCII, so stray bytes in free text do no harm.
    lines = io.StringIO(file.read().decode("utf-8-sig", errors="replace"), None).readlines()
    start = _header_line(file.path, lines, columns)
    try:
        separator = csv.Sniffer().sniff(lines[start], _SEPARATORS).delimiter
        cells = pd.read_csv(
            io.StringIO("".join(lines[start:])),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"{file.path} is not a regular table: counting from its header, "
            f"{str(error).strip()}. Give every line the header's fields."
        ) from error
    cells = cells.apply(lambda column: column.str.strip())
    cells.index += start + 1
    body = cells.iloc[1:].set_axis(cells.iloc[0].map(_plain).to_list(), axis="columns")
    filled = body[(body != "").any(axis="columns")]
    present = [column for column in optional if _plain(column) in filled.columns]
    return Table(file.path, _select(file.path, filled, [*columns, *present]), separator)


def _plain(name: str) -> str:
    """A column name without case and punctuation, which R and spreadsheets change."""
    return re.sub(r"""[\s_."'-]+""", "", name.casefold())


def _header_line(path: Path, lines: list[str], columns: Sequence[str]) -> int:
    wanted = {_plain(column): column for column in columns}
    fewest = list(columns)
    for number, line in enumerate(lines):
        fields = {_plain(field) for field in re.split(f"[{_SEPARATORS}]", line)}
        absent = [column for plain, column in wanted.items() if plain not in fields]
        if not absent:
            return number
        fewest = min(fewest, absent, key=len)
    raise ValueError(
        f"{path} has no column {listing(fewest)}. It must be UTF-8 text, separated by "
        f"commas, semicolons or tabs, with a header that names {listing(columns, 10, str)}."
    )


def _select(path: Path, body: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    for column in columns:
        count = list(body.columns).count(_plain(column))
        if count != 1:
            raise ValueError(f"{path} has {count} columns named {column!r}. It must have one.")
    if body.empty:
        raise ValueError(f"{path} has a header and no rows. Get the file again.")
    return body[[_plain(column) for column in columns]].set_axis(list(columns), axis="columns")
