"""The works to cite for a fit, as text and as BibTeX."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model, as_fitted


class Work(NamedTuple):
    """One entry of the bibliography."""

    kind: str  # BibTeX's entry type
    author: str  # in BibTeX's form, with "and" between the names
    year: int
    title: str
    source: dict[str, str]  # the remaining BibTeX fields

    def as_text(self) -> str:
        """Return the entry as a line of a reference list."""
        authors = self.author.replace(" and others", " et al.").replace(" and ", "; ")
        source = ", ".join(self.source.values())
        return f"{authors} ({self.year}). {self.title}. {source}."

    def as_bibtex(self, key: str) -> str:
        """Return the BibTeX entry. Its label is ``key`` followed by the year."""
        # A second pair of braces keeps BibTeX from changing the capitals of the title.
        title = "{" + self.title + "}"
        fields = {"author": self.author, "title": title, "year": self.year, **self.source}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@{self.kind}{{{key}{self.year},\n{lines}}}"


# Recipes, families and mechanisms list their ``references`` by these keys.
_WORKS = {
    "ahfock": Work(
        kind="article",
        author="Ahfock, Daniel and McLachlan, Geoffrey J.",
        year=2020,
        title="An apparent paradox: a classifier based on a partially classified sample may have "
        "smaller expected error rate than that if the sample were completely classified",
        source={"journal": "Statistics and Computing", "volume": "30", "pages": "1779–1790"},
    ),
    "lyu": Work(
        kind="misc",
        author="Lyu, Ziyang",
        year=2023,
        title="Analysis of estimating the Bayes rule for Gaussian mixture models with a specified "
        "missing-data mechanism",
        source={"note": "arXiv:2210.13785"},
    ),
    "gmmsslm": Work(
        kind="manual",
        author="Lyu, Ziyang and Ahfock, Daniel and Thompson, Ryan and McLachlan, Geoffrey J.",
        year=2023,
        title="gmmsslm: Semi-Supervised Gaussian Mixture Model with a Missing-Data Mechanism",
        source={"note": "R package version 1.1.5"},
    ),
    "loog": Work(
        kind="incollection",
        author="Loog, Marco and Krijthe, Jesse and Jensen, Are C.",
        year=2016,
        title="On measuring and quantifying performance: error rates, surrogate loss, and an "
        "example in SSL",
        source={
            "booktitle": "Handbook of Pattern Recognition and Computer Vision",
            "publisher": "World Scientific",
        },
    ),
    "sportisse": Work(
        kind="misc",
        author="Sportisse, Aude and others",
        year=2023,
        title="Are labels informative in semi-supervised learning? Estimating and leveraging the "
        "missing-data mechanism",
        source={"note": "arXiv:2302.07540"},
    ),
    "dawid": Work(
        kind="article",
        author="Dawid, A. P. and Skene, A. M.",
        year=1979,
        title="Maximum likelihood estimation of observer error-rates using the EM algorithm",
        source={"journal": "Applied Statistics", "volume": "28"},
    ),
    "yeo": Work(
        kind="article",
        author="Yeo, In-Kwon and Johnson, Richard A.",
        year=2000,
        title="A new family of power transformations to improve normality or symmetry",
        source={"journal": "Biometrika", "volume": "87"},
    ),
    "celeux": Work(
        kind="article",
        author="Celeux, Gilles and Govaert, Gérard",
        year=1995,
        title="Gaussian parsimonious clustering models",
        source={"journal": "Pattern Recognition", "volume": "28"},
    ),
    "lumley": Work(
        kind="article",
        author="Lumley, Thomas and Scott, Alastair",
        year=2015,
        title="AIC and BIC for modeling with complex survey data",
        source={
            "journal": "Journal of Survey Statistics and Methodology",
            "volume": "3",
            "pages": "1–18",
        },
    ),
    "breiman": Work(
        kind="article",
        author="Breiman, Leo",
        year=1996,
        title="Stacked regressions",
        source={"journal": "Machine Learning", "volume": "24", "pages": "49–64"},
    ),
    "harel": Work(
        kind="article",
        author="Harel, Ofer and Zhou, Xiao-Hua",
        year=2006,
        title="Multiple imputation for correcting verification bias",
        source={"journal": "Statistics in Medicine", "volume": "25", "pages": "3769–3786"},
    ),
    "alonzo": Work(
        kind="article",
        author="Alonzo, Todd A. and Pepe, Margaret Sullivan",
        year=2005,
        title="Assessing accuracy of a continuous screening test in the presence of verification "
        "bias",
        source={
            "journal": "Journal of the Royal Statistical Society, Series C",
            "volume": "54",
            "pages": "173–190",
        },
    ),
    "wilson": Work(
        kind="article",
        author="Wilson, Edwin B.",
        year=1927,
        title="Probable inference, the law of succession, and statistical inference",
        source={
            "journal": "Journal of the American Statistical Association",
            "volume": "22",
            "pages": "209–212",
        },
    ),
    "delong": Work(
        kind="article",
        author="DeLong, Elizabeth R. and DeLong, David M. and Clarke-Pearson, Daniel L.",
        year=1988,
        title="Comparing the areas under two or more correlated receiver operating characteristic "
        "curves: a nonparametric approach",
        source={"journal": "Biometrics", "volume": "44", "pages": "837–845"},
    ),
    "agresti": Work(
        kind="article",
        author="Agresti, Alan and Min, Yongyi",
        year=2005,
        title="Simple improved confidence intervals for comparing matched proportions",
        source={"journal": "Statistics in Medicine", "volume": "24", "pages": "729–740"},
    ),
    "donner": Work(
        kind="article",
        author="Donner, Allan and Zou, G. Y.",
        year=2012,
        title="Closed-form confidence intervals for functions of the normal mean and standard "
        "deviation",
        source={
            "journal": "Statistical Methods in Medical Research",
            "volume": "21",
            "pages": "347–359",
        },
    ),
    "cox": Work(
        kind="article",
        author="Cox, D. R.",
        year=1958,
        title="Two further applications of a model for binary regression",
        source={"journal": "Biometrika", "volume": "45", "pages": "562–565"},
    ),
    "vickers": Work(
        kind="article",
        author="Vickers, Andrew J. and Elkin, Elena B.",
        year=2006,
        title="Decision curve analysis: a novel method for evaluating prediction models",
        source={"journal": "Medical Decision Making", "volume": "26", "pages": "565–574"},
    ),
    "efron": Work(
        kind="article",
        author="Efron, Bradley",
        year=1983,
        title="Estimating the error rate of a prediction rule: improvement on cross-validation",
        source={
            "journal": "Journal of the American Statistical Association",
            "volume": "78",
            "pages": "316–331",
        },
    ),
}

_PACKAGE_REFERENCES = ["lyu", "ahfock", "gmmsslm", "loog"]


@dataclass(frozen=True, repr=False)
class Citation(Record):
    """The result of `citation`: the works to cite, in two forms.

    Attributes
    ----------
    text : str
        A reference list in plain text.
    bibtex : str
        The same works as BibTeX entries.
    """

    text: str
    bibtex: str

    def __repr__(self) -> str:
        """Show the reference list, and then the BibTeX entries."""
        return f"{self.text}\n\n{self.bibtex}"

    def _repr_html_(self) -> str:
        """Return the same printout for a notebook."""
        references = "".join(f"<p>{escape(work)}</p>" for work in self.text.split("\n\n"))
        return f"<div>{references}<pre>{escape(self.bibtex)}</pre></div>"


def citation(fit: Model | None = None) -> Citation:
    """List the works to cite for the methods that a fit used.

    Data sets have their own credits, which are in the documentation of their loaders.

    Parameters
    ----------
    fit : fitted model, optional
        The result whose methods you want to cite. For an assessment, the list includes the works
        behind its estimator and its intervals. By default, the works behind the package are listed.

    Returns
    -------
    Citation
        The references as ``text`` and as ``bibtex``. It prints as both. The entries have no DOIs,
        and some have no page numbers.

    See Also
    --------
    to_latex : A table of estimates for a paper.

    Notes
    -----
    The default estimator of `assess` resembles that of Harel and Zhou (2006), but is not theirs. In
    a paper, describe it as Bayesian multiple imputation as implemented in this package.

    Examples
    --------
    >>> references = gm.citation()
    >>> "Loog" in references.text, references.bibtex.count("@")
    (True, 4)

    The package itself has four references, and one of them is by Loog et al. (2016).
    """
    keys = _PACKAGE_REFERENCES if fit is None else _references_of(as_fitted(fit))
    works = {key: _WORKS[key] for key in keys}  # a repeated key is listed once
    texts = [work.as_text() for work in works.values()]
    entries = [work.as_bibtex(key) for key, work in works.items()]
    return Citation(text="\n\n".join(texts), bibtex="\n\n".join(entries))


def _references_of(model: Fitted) -> list[str]:
    """Return the keys of the works behind a model and, if it has one, its design-based AIC."""
    fit = model.abilities.likelihood
    if fit is not None and fit.n_units and fit.density_weight == 1:
        return [*model._citation(), "lumley"]
    return model._citation()
