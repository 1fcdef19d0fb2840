"""What `summary` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._record import Record, as_html, as_text


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Record):
    """Print it, or read ``coefficients``, ``test`` (None if there is none) and ``cautions``."""

    coefficients: pd.DataFrame
    test: Any
    cautions: list[str]
    _above: list[str]
    _below: list[str]

    def _tidy(self) -> pd.DataFrame:
        return self.coefficients.reset_index()

    def _notes(self) -> list[str]:
        return self.cautions

    def __repr__(self) -> str:
        table = self.coefficients.to_string(
            float_format="{:.4g}".format, max_rows=80, index_names=False, na_rep=""
        )
        return as_text(self._above, table, self._below + self.cautions)

    def _repr_html_(self) -> str:
        return as_html(self._above, self.coefficients, self._below + self.cautions)
