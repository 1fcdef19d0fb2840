"""Results whose parts can be read as ``x.pi`` or, like an R list, as ``x["pi"]``."""

from collections.abc import Iterator
from dataclasses import fields
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

_FUNCTIONS = {
    *("summary", "predict", "coef", "vcov", "confint", "tidy", "glance", "augment", "update"),
    *("aic", "bic", "drop1", "to_latex", "citation"),
}


class Record:
    """Base of the frozen dataclasses that functions return; ``dict(x)`` and ``**x`` work."""

    def keys(self) -> list[str]:
        """The names of the parts."""
        return [field.name for field in fields(self) if not field.name.startswith("_")]  # type: ignore[arg-type]

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(f"{name!r} is not a part of this result, which has {self.keys()}")
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def _tidy(self) -> Any:
        """The result as a DataFrame, for `tidy` and for notebooks; None if it has no such form."""
        return None

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> Any:
        """`_tidy`, for a result whose table depends on `tidy`'s options."""
        return self._tidy()

    def _notes(self) -> list[str]:
        """What a reader of its table in a paper must be told."""
        return []

    def _repr_html_(self) -> str | None:
        table = self._tidy()
        return None if table is None else as_html([], table, [])

    if not TYPE_CHECKING:  # or the checker would accept any misspelt attribute

        def __getattr__(self, name):
            raise AttributeError(no_such_part(self, name))


def no_such_part(result: Record, name: str) -> str:
    if name in _FUNCTIONS or name.startswith("plot"):
        function = "plot_fit" if name == "plot" else name
        return f"Results have no method {name!r}. As in R, call a function: gm.{function}(fit)."
    return f"This {type(result).__name__} has no {name!r}."


def as_text(above: list[str], table: str, below: list[str]) -> str:
    blocks = ["\n".join(fill(line, 80) for line in lines) for lines in (above, below)]
    return "\n\n".join([blocks[0], table, blocks[1]]).rstrip()


def as_html(above: list[str], table: pd.DataFrame, below: list[str]) -> str:
    """For Jupyter. The two classes keep MathJax from reading ``$`` in a name as a formula."""
    top, bottom = ("<br>".join(map(escape, lines)) for lines in (above, below))
    body = table.to_html(float_format="{:.4g}".format, max_rows=80, escape=True)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{top}</p>{body}<p>{bottom}</p></div>'
