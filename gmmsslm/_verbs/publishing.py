"""For a paper: a fit as a LaTeX table, and the works to cite for it."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._estimators.fitting import paraextract
from gmmsslm._extras import require
from gmmsslm._inference.intervals import term_positions
from gmmsslm._inputs.arguments import whole
from gmmsslm._record import Record
from gmmsslm._results.average import AutoFit
from gmmsslm._results.fit import Fit
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._verbs.broom import model_facts, tidy

# LaTeX's default font prints these three as other signs, and pandas leaves them as they are.
_SIGNS = str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"})
_HEADINGS = {"std_error": "std. error", "conf_low": "lower", "conf_high": "upper"}


def to_latex(
    fit: Any, *, parm: Any = None, level: float = 0.95, digits: int = 3, **options: Any
) -> str:
    r"""A table of estimates, standard errors and intervals, for LaTeX with the booktabs package.

    Parameters
    ----------
    fit : a fit, or any other result that `tidy` takes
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
        Names of classes and columns are escaped, so they print as they are. It needs the ``latex``
        extra.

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
    if isinstance(fit, Fit):
        table = table.drop(columns=["statistic", "p_value"])
        table = table.iloc[term_positions(parm, pd.Index(table.term), xi_names(paraextract(fit)))]
    elif parm is not None:
        raise ValueError("parm chooses among the terms of a fit by gmmsslm.")

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:#.{places}g}".rstrip(".").replace("-", "$-$")
        # After the end of a line, LaTeX would take a leading [ or * for an option.
        return re.sub(r"^([\[*])", r"{\1}", str(value).translate(_SIGNS))

    style = table.rename(columns=_HEADINGS).style.hide(axis="index").format(cell, escape="latex")
    return style.format_index(escape="latex", axis="columns").to_latex(
        **({"hrules": True} | options)
    )


class Work(NamedTuple):
    kind: str
    author: str
    year: int
    title: str
    source: dict[str, str]


_WORKS = {
    "ahfock": Work(
        "article",
        "Ahfock, Daniel and McLachlan, Geoffrey J.",
        2020,
        "An apparent paradox: a classifier based on a partially classified sample may have smaller "
        "expected error rate than that if the sample were completely classified",
        {"journal": "Statistics and Computing", "volume": "30", "pages": "1779–1790"},
    ),
    "lyu": Work(
        "misc",
        "Lyu, Ziyang",
        2023,
        "Analysis of estimating the Bayes rule for Gaussian mixture models with a specified "
        "missing-data mechanism",
        {"note": "arXiv:2210.13785"},
    ),
    "gmmsslm": Work(
        "manual",
        "Lyu, Ziyang and Ahfock, Daniel and Thompson, Ryan and McLachlan, Geoffrey J.",
        2023,
        "gmmsslm: Semi-Supervised Gaussian Mixture Model with a Missing-Data Mechanism",
        {"note": "R package version 1.1.5"},
    ),
    "loog": Work(
        "incollection",
        "Loog, Marco and Krijthe, Jesse and Jensen, Are C.",
        2016,
        "On measuring and quantifying performance: error rates, surrogate loss, and an example "
        "in SSL",
        {
            "booktitle": "Handbook of Pattern Recognition and Computer Vision",
            "publisher": "World Scientific",
        },
    ),
    "sportisse": Work(
        "misc",
        "Sportisse, Aude and others",
        2023,
        "Are labels informative in semi-supervised learning? Estimating and leveraging the "
        "missing-data mechanism",
        {"note": "arXiv:2302.07540"},
    ),
    "dawid": Work(
        "article",
        "Dawid, A. P. and Skene, A. M.",
        1979,
        "Maximum likelihood estimation of observer error-rates using the EM algorithm",
        {"journal": "Applied Statistics", "volume": "28"},
    ),
    "yeo": Work(
        "article",
        "Yeo, In-Kwon and Johnson, Richard A.",
        2000,
        "A new family of power transformations to improve normality or symmetry",
        {"journal": "Biometrika", "volume": "87"},
    ),
    "celeux": Work(
        "article",
        "Celeux, Gilles and Govaert, Gérard",
        1995,
        "Gaussian parsimonious clustering models",
        {"journal": "Pattern Recognition", "volume": "28"},
    ),
}


@dataclass(frozen=True, repr=False)
class Citation(Record):
    """The result of `citation`: the same works as ``text`` and as ``bibtex``."""

    text: str
    bibtex: str

    def __repr__(self) -> str:
        return f"{self.text}\n\n{self.bibtex}"


def _keys_for(model: Any) -> list[str]:
    if isinstance(model, AutoFit):
        return [key for member in model.members for key in _keys_for(member)]
    if model is None:
        return ["lyu", "ahfock", "gmmsslm", "loog"]
    if not isinstance(model, Fit):
        is_discriminant = isinstance(model, Parameters) and "nobs" in model_facts(model)
        return ["loog"] if is_discriminant else ["lyu", "gmmsslm"]
    uses = {
        "lyu": True,
        "gmmsslm": True,
        "ahfock": model.mechanism in ("entropy", "margin", "mixed", "class+entropy"),
        "sportisse": model.mechanism in ("class", "class+entropy"),
        "dawid": model.raters is not None,
        "yeo": model.transform is not None,
        "celeux": model.covariance not in ("EEE", "VVV"),
    }
    return [key for key, is_used in uses.items() if is_used]


def citation(fit: Any = None) -> Citation:
    """The papers behind a fit's methods.

    Parameters
    ----------
    fit : a fitted model, optional
        By default, the papers behind the package. Data sets have credits of their own, in their
        loaders' documentation.

    Returns
    -------
    Citation
        It prints as text and BibTeX. Most entries leave out pages and DOIs.

    Examples
    --------
    >>> "Loog" in gm.citation().text, gm.citation().bibtex.count("@")
    (True, 4)
    """
    texts, entries = [], []
    for key in dict.fromkeys(_keys_for(fit)):
        kind, author, year, title, source = _WORKS[key]
        authors = author.replace(" and others", " et al.").replace(" and ", "; ")
        parts = [f"{authors} ({year})", title, ", ".join(source.values())]
        texts.append(". ".join(filter(None, parts)) + ".")
        entry = {"author": author, "title": f"{{{title}}}", "year": year, **source}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in entry.items())
        entries.append(f"@{kind}{{{key}{year},\n{lines}}}")
    return Citation("\n\n".join(texts), "\n\n".join(entries))
