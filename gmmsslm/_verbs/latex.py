"""Write any of the package's tables as LaTeX, split so that it fits an article's page."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import compress
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inference.intervals import profile_note, term_positions
from gmmsslm._inference.mechanism_tests import MissingnessTest
from gmmsslm._inputs.arguments import whole_number
from gmmsslm._record import PaperTables, Record, number_text
from gmmsslm._results.fitted import require_parameters
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._types import Unpack
from gmmsslm._verbs.broom import tidy
from gmmsslm._verbs.latex_escaping import engine_comment, escape_caption, escape_text

# Widths on an article's page, in units of the width of a digit.
_PAGE_WIDTH = 62
_COLUMN_SPACING = 2.4
_MAX_TEXT_WIDTH = 30  # a wider column of text is wrapped
# The number of characters that are taken to fit on one line of a wrapped cell, and of a note.
_WRAPPED_LINE_LENGTH = 24
_NOTE_LINE_LENGTH = 80
# Heights, in lines.
_PAGE_HEIGHT = 40
_TABULAR_OVERHEAD = 4  # the rules, the heading and the space above

# The columns of an assessment's table, as proportions of the line's width. They leave room for the
# spaces between the columns.
_WIDTHS_ALONE = (0.55, 0.3)
_WIDTHS_WITH_COMPARATOR = (0.27, 0.21, 0.21, 0.26)
# The same for its flow counts, of which so many columns fit side by side.
_STAGE_WIDTH = 0.36
_COUNT_WIDTH = 0.145
_COUNTS_ACROSS = 4
# In the footnote size, the characters that fit on a line, and the lines that fit on a page.
_SMALL_LINE_LENGTH = 90
_SMALL_PAGE_HEIGHT = 52

_DIGITS = 3
_MAX_DIGITS = 17
# Large numbers below this, such as counts and log-likelihoods, are written without an exponent.
_MAX_PLAIN_NUMBER = 1e7

_HEADINGS: dict[Hashable, str] = {
    "std_error": "std. error",
    "conf_low": "lower",
    "conf_high": "upper",
}


class LatexOptions(TypedDict, total=False):
    """The keywords of pandas' ``Styler.to_latex``."""

    caption: str | tuple[str, str] | None
    label: str | None
    environment: str | None
    position: str | None
    position_float: Literal["centering", "raggedleft", "raggedright"] | None
    column_format: str | None
    hrules: bool | None
    clines: str | None
    sparse_index: bool | None
    sparse_columns: bool | None
    multirow_align: str | None
    multicol_align: str | None
    siunitx: bool
    convert_css: bool


class _Column(NamedTuple):
    """One column of a table, with its text already written as LaTeX."""

    heading: str
    cells: list[str]
    format: str  # LaTeX's column specifier: "l", "r" or "p{…}"
    width: float
    cell_heights: list[int]  # the estimated number of lines that each cell takes


class _Tabular(NamedTuple):
    """A part of a table that fits on a page, and its height in lines."""

    columns: list[_Column]
    height: int


def to_latex(
    fit: Model | Record | pd.DataFrame | pd.Series,
    *,
    parm: str | int | Iterable[str | int] | None = None,
    level: float | None = None,
    digits: int | None = None,
    **options: Unpack[LatexOptions],
) -> str:
    r"""Write a table of estimates, standard errors and confidence intervals as LaTeX.

    The LaTeX document must load the package booktabs. This function needs the ``latex`` extra.

    Parameters
    ----------
    fit : fitted model, another result, or a table
        Anything that `tidy` takes. A result of `assess` gives its ``table`` for a paper. Below that
        come the numbers of rows at each stage of the study, and notes on the methods. For all of
        its metrics, pass ``tidy(result)``. A result of `missingness_test` gives a row for each
        test, as in its printout.
    parm : str, int or list, optional
        The terms to include, as in `confint`: their names, their positions from 0, or parameters
        such as "mu" and "xi". By default all terms are included.
    level : float, optional
        The confidence level of the intervals. The default is 0.95 or, for an assessment, the level
        that it has.
    digits : int, optional
        The number of significant digits, by default 3. For an assessment it is the number of
        decimal places, by default 2, and the Brier score and the net benefit get one more.
    **options
        Keywords of pandas' ``Styler.to_latex``, such as ``caption`` and ``label``. Two things in
        a caption are passed to LaTeX unchanged: mathematics in ``$…$``, and commands such as
        ``~\cite[p.~3]{key}``. Everything else prints as it is written. The same holds for both
        parts of a tuple of a full and a short caption.

    Returns
    -------
    str
        The LaTeX code. The names of classes and columns are escaped, so they print as they are. A
        table that is too wide or too long for the page continues below. If some of a fit's
        intervals are from the profile likelihood, a note says which. Any cautions about the result
        also follow in notes, without their advice on the software. The code compiles with pdflatex,
        unless it has characters such as Cyrillic or Chinese ones. Its first lines then say that it
        needs XeLaTeX or LuaLaTeX.

    See Also
    --------
    tidy : The table as a DataFrame.
    citation : The references for a fit, as BibTeX.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], ["a_1", "a_1", "b", "b"], type="com")
    >>> print(gm.to_latex(fit, parm="pi"))
    \begin{tabular}{lrrrr}
    ...
    pi[a\_1] & 0.500 & 0.250 & 0.123 & 0.877 \\
    ...

    The line gives the proportion of the class a_1, its standard error and its confidence limits.
    """
    require("jinja2", "latex")
    if digits is not None:
        digits = whole_number("digits", digits, 1, _MAX_DIGITS, "a float's precision")
    if isinstance(parm, Iterator):
        parm = list(parm)  # It is read for the table, and again for the notes.
    caption = options.get("caption")
    if isinstance(caption, str):
        options["caption"] = escape_caption(caption)
    elif caption is not None:
        options["caption"] = _escape_both_captions(caption)

    own_tables = fit._paper_tables(level, digits) if isinstance(fit, Record) else None
    if own_tables is not None:
        if parm is not None:
            raise ValueError("parm chooses among the terms of a fit, and an assessment has none.")
        code = _assessment_code(own_tables, options)
    else:
        table = _estimates(fit, parm, level)
        digits = _DIGITS if digits is None else digits
        columns = [_format_column(_heading(name), values, digits) for name, values in table.items()]
        notes = fit._notes() if isinstance(fit, Record) else []
        if isinstance(fit, LikelihoodFit):
            notes = profile_note(fit, sandwich=None, parm=parm) + notes
        # The table of the tests always fits the page, even if its estimated width does not.
        groups = [columns] if isinstance(fit, MissingnessTest) else _split_by_width(columns)
        code = _assemble(groups, notes, options, _PAGE_HEIGHT)
    return engine_comment(code) + code


def _estimates(
    fit: Model | Record | pd.DataFrame | pd.Series,
    parm: str | int | Iterable[str | int] | None,
    level: float | None,
) -> pd.DataFrame:
    """Return the table of `tidy` with its intervals, without its tests, and for these terms."""
    if isinstance(fit, MissingnessTest):
        table = fit._table_by_test()
    else:
        table = tidy(fit, conf_int=True, conf_level=level)
    if "term" in table:
        table = table.drop(columns=["statistic", "p_value", "df", "test"], errors="ignore")
    if parm is None:
        return table
    parameters = require_parameters(as_fitted(fit), "parm")
    if "term" not in table:
        raise ValueError("parm chooses among the terms of a fit, and this table has none.")
    return table.iloc[term_positions(parm, parameters)]


def _assessment_code(tables: PaperTables, options: LatexOptions) -> str:
    """Write an assessment's table in one piece across the page, and its flow counts below."""
    table = tables.estimates.reset_index()
    widths = _WIDTHS_ALONE if table.shape[1] == len(_WIDTHS_ALONE) else _WIDTHS_WITH_COMPARATOR
    columns = [_paragraph_column(table.iloc[:, j], width) for j, width in enumerate(widths)]
    groups = [columns]

    flow = tables.counts
    stages = _paragraph_column(flow.index.to_series(), _STAGE_WIDTH)
    counts = [
        _paragraph_column(values.astype(str), _COUNT_WIDTH, "raggedleft")
        for _, values in flow.items()
    ]
    for start in range(0, len(counts), _COUNTS_ACROSS):
        groups.append([stages, *counts[start : start + _COUNTS_ACROSS]])

    code = _assemble(groups, tables.notes, options, _SMALL_PAGE_HEIGHT)
    # The smaller type lets three columns of intervals stand side by side.
    code = re.sub(r"\\begin\{(tabular|longtable)\}", r"{\\footnotesize\\noindent\g<0>", code)
    return re.sub(r"\\end\{(tabular|longtable)\}", r"\g<0>\\par}", code)


def _paragraph_column(
    values: pd.Series, proportion: float, alignment: str = "raggedright"
) -> _Column:
    """Write a column of text that takes this proportion of the line, and wraps within it."""
    cells = []
    for text in [str(values.name), *values]:
        # A line should break before an interval, and not inside it.
        code = re.sub(r"\([^()]*\)$", lambda limits: limits[0].replace(" ", "~"), escape_text(text))
        # The alignment redefines the command that ends a row, so \let restores it.
        cells.append(rf"\{alignment}\let\\\tabularnewline {code}" if code else "")
    line_length = round(proportion * _SMALL_LINE_LENGTH)
    heights = [len(text) // line_length + 1 for text in values]
    column_format = rf"@{{}}p{{{proportion}\linewidth}}@{{\hspace{{4pt}}}}"
    return _Column(cells[0], cells[1:], column_format, proportion * _PAGE_WIDTH, heights)


def _escape_both_captions(captions: tuple[str, str]) -> tuple[str, str]:
    """Escape a full caption, and the short one for the list of tables."""
    if not isinstance(captions, tuple) or [isinstance(x, str) for x in captions] != [True, True]:
        raise ValueError("caption must be text, or a tuple of a full and a short caption.")
    full = escape_caption(captions[0])
    short = escape_caption(captions[1])
    if "]" in short:  # It would end the optional argument in which the short caption stands.
        short = f"{{{short}}}"
    return full, short


def _heading(name: Hashable) -> str:
    """Return the printed name of a column. The levels of a MultiIndex are joined by spaces."""
    if isinstance(name, tuple):
        return " ".join(str(level) for level in name)
    return _HEADINGS.get(name, str(name))


def _format_column(heading: str, values: pd.Series, digits: int) -> _Column:
    """Write a column as LaTeX. Numbers are aligned to the right, and all else to the left."""
    if pd.api.types.is_numeric_dtype(values.dtype) and not pd.api.types.is_bool_dtype(values.dtype):
        return _number_column(heading, values, digits)
    return _text_column(heading, values)


def _text_column(heading: str, values: pd.Series) -> _Column:
    """Write a column of text, which is wrapped if it is wide. Missing values are left empty."""
    texts = []
    for value in values:
        is_missing = value is None or value is pd.NA or value != value
        texts.append("" if is_missing else str(value))
    cells = [escape_text(text) for text in texts]
    width = max(len(text) for text in [heading, *texts])
    if width <= _MAX_TEXT_WIDTH:
        return _Column(escape_text(heading), cells, "l", width, [1] * len(cells))
    width_in_em = _MAX_TEXT_WIDTH / 2  # a digit is half an em wide
    heights = [len(cell) // _WRAPPED_LINE_LENGTH + 1 for cell in cells]
    return _Column(escape_text(heading), cells, f"p{{{width_in_em:g}em}}", _MAX_TEXT_WIDTH, heights)


def _number_column(heading: str, values: pd.Series, digits: int) -> _Column:
    """Write a column of numbers. Integers are not rounded, and missing values are left empty."""
    is_integer = pd.api.types.is_integer_dtype(values.dtype)
    cells = []
    width = len(heading)
    for value in values:
        if pd.isna(value):
            text = ""
        elif is_integer:
            text = str(value)
        else:
            text = _rounded(value, digits)
        cells.append(_typeset_number(text))
        # A power of ten prints about two digits wider than Python's exponent.
        width = max(width, len(text) + 2 if "e" in text else len(text))
    return _Column(escape_text(heading), cells, "r", width, [1] * len(cells))


def _rounded(value: float, digits: int) -> str:
    """Round to significant digits and keep trailing zeros, but write a large number in full."""
    if 10**digits <= abs(value) < _MAX_PLAIN_NUMBER:
        return f"{value:.0f}"
    return number_text(value, f"#.{digits}g").rstrip(".")


def _typeset_number(text: str) -> str:
    """Replace Python's exponent, minus sign and infinity by those of LaTeX."""
    text = re.sub(r"e\+?(-?)0*(\d+)$", r"$\\times 10^{\1\2}$", text)
    text = re.sub("^-", "$-$", text)
    return text.replace("inf", r"$\infty$")


def _split_by_width(columns: list[_Column]) -> list[list[_Column]]:
    """Divide the columns into groups that fit the page's width. Each repeats the first column."""
    groups = [columns[:1]]
    for column in columns[1:]:
        group = groups[-1]
        width = sum(member.width + _COLUMN_SPACING for member in [*group, column])
        if len(group) > 1 and width > _PAGE_WIDTH:
            next_group = columns[:1]
            if _belong_together(group[-1].heading, column.heading) and len(group) > 2:
                next_group.append(group.pop())
            groups.append(next_group)
        groups[-1].append(column)
    return groups


def _belong_together(first: str, second: str) -> bool:
    """Whether these headings are of an estimate and its standard error, or of two limits."""
    standard_error = rf"{first}\_se"
    upper_limit = first.replace("lower", "upper").replace("low", "high")
    return second in (standard_error, upper_limit)


def _split_by_height(
    columns: list[_Column], page_height: int, *, can_break: bool
) -> list[_Tabular]:
    """Divide the rows into tabulars that fit the page's height, unless LaTeX can break them."""
    row_heights = np.max([column.cell_heights for column in columns], axis=0)
    height = row_heights.sum() + _TABULAR_OVERHEAD
    if can_break or height <= page_height:
        return [_Tabular(columns, height)]

    page_of_row = row_heights.cumsum() // (page_height - _TABULAR_OVERHEAD)
    tabulars = []
    for page in np.unique(page_of_row):
        is_on_page = page_of_row == page
        page_columns = []
        for column in columns:
            cells = list(compress(column.cells, is_on_page))
            page_columns.append(column._replace(cells=cells))
        used_height = row_heights[is_on_page].sum() + _TABULAR_OVERHEAD
        tabulars.append(_Tabular(page_columns, used_height))
    return tabulars


def _assemble(
    groups: list[list[_Column]], notes: list[str], options: LatexOptions, page_height: int
) -> str:
    """Stack the tabulars and then the notes. The user's options apply to the first tabular."""
    can_break = options.get("environment") == "longtable"
    tabulars = []
    for group in groups:
        tabulars += _split_by_height(group, page_height, can_break=can_break)
    first, *later = tabulars
    blocks = []  # the code and the height of everything below the first tabular
    for tabular in later:
        blocks.append((_render(tabular.columns, {}), tabular.height))
    for note in notes:
        box = f"\\noindent\\parbox{{\\linewidth}}{{\\footnotesize {escape_text(note)}}}\n"
        blocks.append((box, len(note) // _NOTE_LINE_LENGTH + 2))  # with its last line and a space

    # With an option such as a caption, pandas puts the tabular in a float. The other blocks go
    # inside that float. Without a float, ``end_of_float`` is empty.
    first_code = _render(first.columns, options)
    body, end_of_tabular, end_of_float = re.split(
        r"(\\end\{(?:tabular|longtable)\}\n)", first_code, maxsplit=1
    )
    start_of_float = body.partition("\n")[0] + "\n"

    code = body + end_of_tabular
    used_height = first.height
    for block, height in blocks:
        if end_of_float and used_height + height > page_height:
            # A float cannot break across pages, so a full one is closed and another is begun.
            code += end_of_float + start_of_float + block
            used_height = height
        else:
            code += "\\par\\medskip\n" + block
            used_height += height
    return code + end_of_float


def _render(columns: list[_Column], options: LatexOptions) -> str:
    """Return the LaTeX code of one tabular."""
    # The columns are numbered, because their headings need not be distinct.
    table = pd.DataFrame({j: column.cells for j, column in enumerate(columns)})
    style = table.style.hide(axis="index")
    style = style.format_index(lambda j: columns[j].heading, axis="columns")
    defaults: LatexOptions = {
        "hrules": True,
        "column_format": "".join(column.format for column in columns),
    }
    return style.to_latex(**(defaults | options))
