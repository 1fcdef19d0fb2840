"""Any table of the package as LaTeX."""

import re
import unicodedata
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inference.intervals import term_positions
from gmmsslm._inputs.arguments import whole
from gmmsslm._record import Record
from gmmsslm._results.fitted import require_parameters
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.parameters import xi_names
from gmmsslm._verbs.broom import tidy

# pdflatex stops at these signs or, in its default font, prints others.
_IN_TEXT = {"<": "textless", ">": "textgreater", "|": "textbar", "\\": "textbackslash"}
_IN_TEXT |= {"~": "textasciitilde", "^": "textasciicircum"}
_IN_MATHS = {"≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "∞": "infty", "√": "surd"}
_IN_MATHS |= {"→": "rightarrow", "←": "leftarrow", "′": "prime", "∼": "sim", "∑": "sum"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?(\w+)")
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"  # the others look Latin, and have no command
_PAGE_WIDTH, _GUTTER, _WIDEST_TEXT = 62, 2.4, 30  # in digits, on an article's page
_PAGE_HEIGHT, _HEAD = 40, 4  # in lines; a tabular's rules, heading and skip


_HEADINGS = {"std_error": "std. error", "conf_low": "lower", "conf_high": "upper"}


def to_latex(
    fit: Any, *, parm: Any = None, level: float = 0.95, digits: int = 3, **options: Any
) -> str:
    r"""A table of estimates, standard errors and intervals, for LaTeX with the booktabs package.

    Parameters
    ----------
    fit : a fit, any other result that `tidy` takes, or a table
    parm : terms or parts, optional
        As in `confint`.
    level : float
        Of the intervals.
    digits : int
        Significant digits.
    **options
        For pandas' ``Styler.to_latex``, such as ``caption`` and ``label``.

    Returns
    -------
    str
        Names of classes and columns are escaped, so they print as they are. A table too wide or
        long for the page goes on below, and any cautions follow in a note. It needs
        the ``latex`` extra.

    See Also
    --------
    tidy, citation

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], ["a_1", "a_1", "b", "b"], type="com")
    >>> print(gm.to_latex(fit, parm="pi"))
    \begin{tabular}{lrrrr}
    ...
    pi[a\_1] & 0.500 & 0.250 & 0.123 & 0.877 \\
    ...
    """
    require("jinja2", "latex")
    table, places = tidy(fit, True, level), whole("digits", digits, 1, 17, "a float's precision")
    if "term" in table:
        table = table.drop(columns=["statistic", "p_value"], errors="ignore")
    if parm is not None:
        single = require_parameters(as_fitted(fit), "parm")
        if "term" not in table:
            raise ValueError("parm chooses among the terms of a fit, and this table has none.")
        table = table.iloc[term_positions(parm, pd.Index(table.term), xi_names(single))]
    if isinstance(options.get("caption"), str):
        options["caption"] = _caption(options["caption"])

    names = [" ".join(map(str, x)) if isinstance(x, tuple) else _HEADINGS.get(x, x) for x in table]
    columns = [_column(str(name), table.iloc[:, j], places) for j, name in enumerate(names)]
    can_break = options.get("environment") == "longtable"
    (first, height), *others = [x for block in _blocks(columns) for x in _pieces(block, can_break)]
    below = [(_tabular(piece, {}), lines) for piece, lines in others]
    for note in fit._notes() if isinstance(fit, Record) else []:
        below.append(
            (f"\\parbox{{\\linewidth}}{{\\footnotesize {_escaped(note)}}}\n", len(note) // 80 + 2)
        )

    head, end, tail = re.split(
        r"(\\end\{(?:tabular|longtable)\}\n)", _tabular(first, options), maxsplit=1
    )
    text = head + end
    for part, lines in below:
        # A float cannot break across pages, so a full one is closed and another begun.
        is_full = tail and height + lines > _PAGE_HEIGHT
        text += (tail + head.partition("\n")[0] + "\n" if is_full else "\\par\\medskip\n") + part
        height = lines if is_full else height + lines
    return text + tail


def _caption(text: str) -> str:
    """It may hold LaTeX of its own: commands with their arguments, and maths."""
    parts = re.split(r"(\$[^$]*\$|\\\w+\{[^{}]*\})", re.sub(r"(?<!\\)([%&#])", r"\\\1", text))
    parts[::2] = [re.sub(r"(?<!\\)([_$])", r"\\\1", x) for x in parts[::2]]
    return "".join(map(_sign, "".join(parts)))


class Column(NamedTuple):
    heading: str
    cells: list[str]
    format: str
    width: float

    @property
    def lines(self) -> list[int]:
        """How many each cell takes."""
        is_wrapped = self.format.startswith("p")
        return [len(x) // (_WIDEST_TEXT - 6) + 1 if is_wrapped else 1 for x in self.cells]


def _sign(character: str) -> str:
    if character in _IN_MATHS:
        return f"\\ensuremath{{\\{_IN_MATHS[character]}}}"
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        name = greek[2].lower().replace("lamda", "lambda")
        if name == "omicron" or (greek[1] == "CAPITAL" and character not in _GREEK_CAPITALS):
            return {"eta": "H", "rho": "P", "chi": "X"}.get(
                name, name[0].upper() if character.isupper() else "o"
            )
        return f"\\ensuremath{{\\{name if greek[1] == 'SMALL' else name.title()}}}"
    if (form := unicodedata.decomposition(character)).startswith(("<sub>", "<super>")):
        raised = unicodedata.normalize("NFKC", character).replace("−", "-")
        return f"\\ensuremath{{{'_' if '<sub>' in form else '^'}{{{raised}}}}}"
    return r"\ensuremath{-}" if character == "−" else character


def _escaped(text: str) -> str:
    parts = (
        f"\\{_IN_TEXT[x]}{{}}" if x in _IN_TEXT else "\\" + x if x in "&%$#_{}" else _sign(x)
        for x in text
    )
    # After the end of a line, LaTeX would take a leading [ or * for an option.
    return re.sub(r"^([\[*])", r"{\1}", "".join(parts))


def _column(name: str, values: pd.Series, places: int) -> Column:
    if not pd.api.types.is_numeric_dtype(values.dtype) or pd.api.types.is_bool_dtype(values.dtype):
        texts = ["" if x is None or x is pd.NA or x != x else str(x) for x in values]
        width = max(map(len, [name, *texts]))
        format = "l" if width <= _WIDEST_TEXT else f"p{{{_WIDEST_TEXT / 2:g}em}}"
        return Column(_escaped(name), [*map(_escaped, texts)], format, min(width, _WIDEST_TEXT))
    is_whole = pd.api.types.is_integer_dtype(values.dtype)
    texts = ["" if pd.isna(x) else str(x) if is_whole else _number(x, places) for x in values]
    cells = [re.sub(r"e\+?(-?)0*(\d+)$", r"$\\times 10^{\1\2}$", x) for x in texts]
    cells = [re.sub("^-", "$-$", x).replace("inf", r"$\infty$") for x in cells]
    width = max([len(name), *(len(x) + 2 * ("e" in x) for x in texts)])
    return Column(_escaped(name), cells, "r", width)


def _number(value: float, places: int) -> str:
    is_large = 10**places <= abs(value) < 1e7  # as a count or a log-likelihood is
    return f"{value:.0f}" if is_large else f"{value:#.{places}g}".rstrip(".")


def _blocks(columns: list[Column]) -> list[list[Column]]:
    """Runs of columns that fit the page's width, each led by the first."""
    blocks = [columns[:1]]
    for column in columns[1:]:
        width = sum(x.width + _GUTTER for x in [*blocks[-1], column])
        if len(blocks[-1]) > 1 and width > _PAGE_WIDTH:
            is_error = column.heading == rf"{blocks[-1][-1].heading}\_se" and len(blocks[-1]) > 2
            blocks.append([columns[0], blocks[-1].pop()] if is_error else columns[:1])
        blocks[-1].append(column)
    return blocks


def _pieces(block: list[Column], can_break: bool) -> list[tuple[list[Column], int]]:
    """Runs of its rows that fit the page's height, and the lines that each takes."""
    lines = np.max([column.lines for column in block], 0)
    if can_break or lines.sum() + _HEAD <= _PAGE_HEIGHT:
        return [(block, lines.sum() + _HEAD)]
    pages = lines.cumsum() // (_PAGE_HEIGHT - _HEAD)
    return [
        ([x._replace(cells=[*compress(x.cells, rows)]) for x in block], lines[rows].sum() + _HEAD)
        for rows in pages == np.unique(pages)[:, None]
    ]


def _tabular(columns: list[Column], options: dict[str, Any]) -> str:
    table = pd.DataFrame({j: x.cells for j, x in enumerate(columns)})
    style = table.style.hide(axis="index").format_index(
        lambda j: columns[j].heading, axis="columns"
    )
    usual = {"hrules": True, "column_format": "".join(x.format for x in columns)}
    return style.to_latex(**(usual | options))
