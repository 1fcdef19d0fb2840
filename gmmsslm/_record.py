"""The base class of results, and the layout of their text and HTML forms.

The parts of a result can be read as ``x.pi`` or, like those of an R list, as ``x["pi"]``.
"""

import inspect
from collections.abc import Iterator
from dataclasses import Field, fields
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import pandas as pd

LINE_WIDTH = 80  # The sentences of a printout are wrapped at this column.
_MAX_HTML_ROWS = 80  # A longer table is shown without its middle.
# These CSS classes keep Jupyter's MathJax from reading a "$" in a name as the start of a formula.
_NO_MATHJAX = "tex2jax_ignore mathjax_ignore"

# Functions of the package that a user may try to call as methods, as in ``fit.summary()``.
_FUNCTIONS = {
    "aic",
    "augment",
    "bic",
    "citation",
    "coef",
    "confint",
    "drop1",
    "glance",
    "predict",
    "summary",
    "tidy",
    "to_latex",
    "update",
    "vcov",
}


class PaperTables(NamedTuple):
    """What `to_latex` typesets for a result that formats its own estimates."""

    estimates: pd.DataFrame  # of text, with one column, or with three if there is a comparator
    counts: pd.DataFrame
    notes: list[str]


class Record:
    """The base of the frozen dataclasses that functions return. ``dict(x)`` and ``**x`` work.

    The docstrings of a subclass and of its bases decide what tab completion shows: see `__dir__`.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]  # every subclass is a dataclass

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        return [field.name for field in fields(self) if not field.name.startswith("_")]

    def __getitem__(self, name: str) -> Any:
        """Return the part with this name."""
        if name not in self.keys():
            raise KeyError(f"{name!r} is not a part of this result. Its parts are {self.keys()}.")
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        """Iterate over the names of the parts, as a dict does."""
        return iter(self.keys())

    def __dir__(self) -> list[str]:
        """List the documented attributes and methods that this result has, for tab completion."""
        documented: set[str] = set()
        for cls in type(self).__mro__:
            documented.update(_documented_names(cls.__doc__))
        if not documented:  # ``python -OO`` removes all docstrings
            return self.keys()
        return [name for name in documented if self._has_attribute(name)]

    def _has_attribute(self, name: str) -> bool:
        """Return whether this result has an attribute, without evaluating any property."""
        return hasattr(type(self), name) or hasattr(self, name)

    def _tidy(self) -> pd.DataFrame | None:
        """Return the result as a table for `tidy`, or None if it has no such form."""
        return None

    def _coefficients(
        self, conf_int: bool, level: float, sandwich: bool | None
    ) -> pd.DataFrame | None:
        """Return the table of `tidy`. A result overrides this if the options affect its table."""
        return self._tidy()

    def _confidence_level(self, level: float | None) -> float:
        """Return the level that the user asked for, or else this result's default."""
        return 0.95 if level is None else level

    def _notes(self) -> list[str]:
        """Return the notes that belong under its table in a paper."""
        return []

    def _paper_tables(self, level: float | None, decimals: int | None) -> PaperTables | None:
        """Return its own tables for `to_latex`, or None if that should use the table of `tidy`."""
        return None

    def _repr_html_(self) -> str:
        """Return the form that Jupyter shows. By default this is its table, or else its text."""
        table = self._tidy()
        if table is None:
            return f'<pre class="{_NO_MATHJAX}">{escape(repr(self))}</pre>'
        return as_html([], table, [])

    # A type checker that saw this method would accept any misspelt attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Raise an error that names the function to call, if there is one."""
            raise AttributeError(no_such_part(self, name))


def _documented_names(docstring: str | None) -> list[str]:
    """Return the names in the Attributes and Methods sections of a numpydoc docstring.

    An entry is a line without indentation, such as ``low, high : float`` or ``transform(dat)``.
    """
    lines = inspect.cleandoc(docstring or "").splitlines()
    names = []
    section = None
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        if next_line.startswith("---"):
            section = line
        elif section in ("Attributes", "Methods") and line[:1].isalpha():
            without_type = line.partition(":")[0]
            without_arguments = without_type.partition("(")[0]
            names += [name.strip() for name in without_arguments.split(",")]
    return names


def no_such_part(result: Record, name: str) -> str:
    """Return the message for an attribute that a result lacks."""
    if name in _FUNCTIONS or name.startswith("plot"):
        function = "plot_fit" if name == "plot" else name
        return f"Results have no method {name!r}. As in R, call a function: gm.{function}(fit)."
    return f"This {type(result).__name__} has no attribute {name!r}."


def number_text(value: float, spec: str = ".4g") -> str:
    """Format a number, and leave out the minus sign of one that is rounded to zero."""
    text = format(value, spec)
    is_zero = float(text.removesuffix("%")) == 0
    return format(0.0, spec) if is_zero else text


def as_text(above: list[str], table: str, below: list[str]) -> str:
    """Lay out a printout: some sentences, a table, and more sentences.

    Each entry of ``above`` and ``below`` begins a new line and is wrapped. The table is not.
    """
    top = "\n".join(fill(line, LINE_WIDTH) for line in above)
    bottom = "\n".join(fill(line, LINE_WIDTH) for line in below)
    return f"{top}\n\n{table}\n\n{bottom}".rstrip()


def as_html(above: list[str], table: pd.DataFrame, below: list[str]) -> str:
    """Lay out the same three pieces as `as_text` for Jupyter, with all text escaped."""
    top = "<br>".join(escape(line) for line in above)
    bottom = "<br>".join(escape(line) for line in below)
    body = table.to_html(float_format=number_text, max_rows=_MAX_HTML_ROWS, escape=True)
    return f'<div class="{_NO_MATHJAX}"><p>{top}</p>{body}<p>{bottom}</p></div>'
