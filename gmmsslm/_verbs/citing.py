"""The works to cite for a fit, as text and as BibTeX."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from gmmsslm._inference.calibration import count_draws
from gmmsslm._inference.mechanism_tests import hausman_test
from gmmsslm._labels.table import MCAR_MECHANISM
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._version import __version__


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
        parts = [f"doi:{text}" if name == "doi" else text for name, text in self.source.items()]
        return f"{authors.strip('{}')} ({self.year}). {self.title}. {', '.join(parts)}."

    def as_bibtex(self, key: str) -> str:
        """Return the BibTeX entry. Its label is ``key`` followed by the year."""
        # A second pair of braces keeps BibTeX from changing the capitals of the title.
        title = "{" + self.title + "}"
        fields = {"author": self.author, "title": title, "year": self.year, **self.source}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@{self.kind}{{{key}{self.year},\n{lines}}}"


# Recipes, families and mechanisms list their ``references`` by these keys.
_WORKS = {
    "gmmsslm-python": Work(
        kind="manual",
        author="{The gmmsslm developers}",  # The braces keep BibTeX from looking for a surname.
        year=2026,
        title="gmmsslm: Gaussian mixture classifiers for partly labelled data, with a model of "
        "which labels are missing",
        source={"note": f"Python package version {__version__}"},
    ),
    "ahfock": Work(
        kind="article",
        author="Ahfock, Daniel and McLachlan, Geoffrey J.",
        year=2020,
        title="An apparent paradox: a classifier based on a partially classified sample may have "
        "smaller expected error rate than that if the sample were completely classified",
        source={
            "journal": "Statistics and Computing",
            "volume": "30",
            "pages": "1779–1790",
            "doi": "10.1007/s11222-020-09971-5",
        },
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
        source={
            "journal": "Applied Statistics",
            "volume": "28",
            "pages": "20–28",
            "doi": "10.2307/2346806",
        },
    ),
    "yeo": Work(
        kind="article",
        author="Yeo, In-Kwon and Johnson, Richard A.",
        year=2000,
        title="A new family of power transformations to improve normality or symmetry",
        source={
            "journal": "Biometrika",
            "volume": "87",
            "pages": "954–959",
            "doi": "10.1093/biomet/87.4.954",
        },
    ),
    "celeux": Work(
        kind="article",
        author="Celeux, Gilles and Govaert, Gérard",
        year=1995,
        title="Gaussian parsimonious clustering models",
        source={
            "journal": "Pattern Recognition",
            "volume": "28",
            "pages": "781–793",
            "doi": "10.1016/0031-3203(94)00125-6",
        },
    ),
    "mclachlan": Work(
        kind="book",
        author="McLachlan, G. J. and Peel, D.",
        year=2000,
        title="Finite Mixture Models",
        source={"publisher": "Wiley", "doi": "10.1002/0471721182"},
    ),
    "azzalini": Work(
        kind="article",
        author="Azzalini, A. and Capitanio, A.",
        year=2003,
        title="Distributions generated by perturbation of symmetry with emphasis on a "
        "multivariate skew t-distribution",
        source={
            "journal": "Journal of the Royal Statistical Society, Series B",
            "volume": "65",
            "pages": "367–389",
            "doi": "10.1111/1467-9868.00391",
        },
    ),
    "white": Work(
        kind="article",
        author="White, H.",
        year=1982,
        title="Maximum likelihood estimation of misspecified models",
        source={
            "journal": "Econometrica",
            "volume": "50",
            "pages": "1–25",
            "doi": "10.2307/1912526",
        },
    ),
    "rao": Work(
        kind="article",
        author="Rao, J. N. K. and Scott, A. J.",
        year=1984,
        title="On chi-squared tests for multiway contingency tables with cell proportions "
        "estimated from survey data",
        source={
            "journal": "The Annals of Statistics",
            "volume": "12",
            "pages": "46–60",
            "doi": "10.1214/aos/1176346391",
        },
    ),
    "bartlett": Work(
        kind="article",
        author="Bartlett, M. S.",
        year=1937,
        title="Properties of sufficiency and statistical tests",
        source={
            "journal": "Proceedings of the Royal Society of London, Series A",
            "volume": "160",
            "pages": "268–282",
        },
    ),
    "hausman": Work(
        kind="article",
        author="Hausman, J. A.",
        year=1978,
        title="Specification tests in econometrics",
        source={"journal": "Econometrica", "volume": "46", "pages": "1251–1271"},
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
    "robins": Work(
        kind="article",
        author="Robins, J. M. and Rotnitzky, A. and Zhao, L. P.",
        year=1994,
        title="Estimation of regression coefficients when some regressors are not always observed",
        source={
            "journal": "Journal of the American Statistical Association",
            "volume": "89",
            "pages": "846–866",
            "doi": "10.1080/01621459.1994.10476818",
        },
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
            "doi": "10.1111/j.1467-9876.2005.00477.x",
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
        source={
            "journal": "Biometrics",
            "volume": "44",
            "pages": "837–845",
            "doi": "10.2307/2531595",
        },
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
    """List this package, with its version, and the works behind the methods that a fit used.

    Data sets have their own credits, which are in the documentation of their loaders.

    Parameters
    ----------
    fit : fitted model, optional
        The result whose methods you want to cite. For a result of `gmmsslm`, the list includes the
        works behind the standard errors and the tests of its `summary`. For an assessment, it
        includes the works behind the estimator and the intervals. By default, the works behind the
        package are listed.

    Returns
    -------
    Citation
        The references as ``text`` and as ``bibtex``. It prints as both. The first entry is this
        package. Some entries have no DOI.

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
    (True, 5)

    The entries are this package and the four works behind it. One of those is Loog et al. (2016).
    """
    keys = _PACKAGE_REFERENCES if fit is None else _references_of(as_fitted(fit))
    works = {key: _WORKS[key] for key in ["gmmsslm-python", *keys]}  # each is listed once
    texts = [work.as_text() for work in works.values()]
    entries = [work.as_bibtex(key) for key, work in works.items()]
    return Citation(text="\n\n".join(texts), bibtex="\n\n".join(entries))


def _references_of(model: Fitted) -> list[str]:
    """Return the keys of the works behind a model and, for a likelihood fit, its summary."""
    fit = model.abilities.likelihood
    if fit is None:
        return model._citation()
    return [*model._citation(), *_references_of_summary(fit)]


def _references_of_summary(fit: LikelihoodFit) -> list[str]:
    """Return the keys of the works behind a fit's standard errors, criteria and tests."""
    has_likelihood = fit.density_weight == 1
    has_design = fit.n_units is not None
    is_full = fit.type == "full"
    has_likelihood_ratio = (
        is_full and has_likelihood and fit.has_converged and fit.mechanism != MCAR_MECHANISM
    )
    is_used = {
        "white": has_design or not has_likelihood,
        "lumley": has_design and has_likelihood,
        "rao": has_design and has_likelihood_ratio,
        "bartlett": is_full and count_draws(fit) > 0,
        "hausman": fit.mechanism != MCAR_MECHANISM and bool(hausman_test(fit)),
    }
    return [key for key in is_used if is_used[key]]
