"""The works to cite for a fit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gmmsslm._record import Record
from gmmsslm._results.paralist import as_fitted

# LaTeX's default font prints these three as other signs, and pandas leaves them as they are.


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
    keys = ["lyu", "ahfock", "gmmsslm", "loog"] if fit is None else as_fitted(fit)._citation()
    for key in dict.fromkeys(keys):
        kind, author, year, title, source = _WORKS[key]
        authors = author.replace(" and others", " et al.").replace(" and ", "; ")
        parts = [f"{authors} ({year})", title, ", ".join(source.values())]
        texts.append(". ".join(filter(None, parts)) + ".")
        entry = {"author": author, "title": f"{{{title}}}", "year": year, **source}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in entry.items())
        entries.append(f"@{kind}{{{key}{year},\n{lines}}}")
    return Citation("\n\n".join(texts), "\n\n".join(entries))
