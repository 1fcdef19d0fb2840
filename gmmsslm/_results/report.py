"""What `summary` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._record import Record, as_html, as_text

_MOST_LINES = 30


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
        shown = self.coefficients
        hidden: list[str] = []
        # The longest parts go first, until the rest fits a screen.
        parts = shown.index.astype(str).str.replace(r"(?s)\[.*", "", regex=True)
        for part, size in parts.value_counts().items():
            if (~parts.isin(hidden)).sum() > _MOST_LINES and size > 1 and part not in ("pi", "xi"):
                hidden.append(part)
        shown = shown[~parts.isin(hidden)]
        table = shown.to_string(
            float_format="{:.4g}".format, max_rows=40, index_names=False, na_rep=""
        )
        left_out = (
            f"The {len(parts) - len(shown)} terms of {', '.join(hidden)} are in .coefficients."
        )
        return as_text(self._above, table, [left_out] * bool(hidden) + self._below + self.cautions)

    def _repr_html_(self) -> str:
        return as_html(self._above, self.coefficients, self._below + self.cautions)
