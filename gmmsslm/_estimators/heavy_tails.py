"""Student t and skew-t mixtures, whose entropies do not rest on the Gaussian assumption."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.fit_checks import require_every_class
from gmmsslm._estimators.maximum_likelihood import Likelihood
from gmmsslm._families.table import FAMILIES
from gmmsslm._inputs.arguments import choice, number
from gmmsslm._inputs.reading import Data, StudyOptions, read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_rows
from gmmsslm._record import as_html, as_text, number_text
from gmmsslm._results.fitted import names_of, training_data
from gmmsslm._results.outputs import OUTPUTS, entropies
from gmmsslm._results.parameters import Parameters, class_frame, class_table
from gmmsslm._results.recipe import EVERY_PART, Recipe, with_options
from gmmsslm._types import LabelColumn, Unpack

# The largest value of the argument ``df``. Such a t distribution is Gaussian for any practical use.
_MOST_DF = 1e6


@dataclass(frozen=True, eq=False, repr=False)
class TMixture(Parameters):
    """The result of `t_mixture`: a Student t or skew-t distribution for each class.

    Where two types are listed, the attribute is a pandas object if the features have names, and
    otherwise an array.

    Attributes
    ----------
    pi : pandas.Series or numpy.ndarray
        The class proportions, (g,).
    mu : pandas.DataFrame or numpy.ndarray
        The locations, (p, g).
    sigma : numpy.ndarray
        The scale matrices, (p, p, g). They are not the covariance matrices.
    df : pandas.Series or numpy.ndarray
        The degrees of freedom, (g,).
    alpha : pandas.DataFrame or numpy.ndarray
        The slants, (p, g). They are zero unless ``skew=True``.
    classes : pandas.Index
        The class labels, in the order of the last axis.
    entropy : pandas.Series or numpy.ndarray
        The entropy of each training row's posterior probabilities, (n,). They are computed from
        the row's features, without its label.
    loglik : float
        The ignorable log-likelihood, without any penalty or prior.
    convergence : int
        0 if the search ended at a local maximum, and otherwise 1.

    Methods
    -------
    predict(newdata, type="class")
        Classify new rows.
    """

    title: ClassVar[str] = "one of t_mixture; gmmsslm(type='ign', family='t') fits the same model"

    loglik: float
    convergence: int

    @property
    def has_converged(self) -> bool:
        """Whether the search ended at a local maximum."""
        return not self.convergence

    @property
    def alpha(self) -> pd.DataFrame | Array:
        """The slants, (p, g)."""
        if hasattr(self.rule, "alpha"):
            return self._part("alpha")
        return self.mu * 0.0  # zeros with the same shape and names

    @property
    def entropy(self) -> pd.Series | Array:
        """The entropy of each training row, (n,)."""
        rows = training_data(self, "entropy").features
        return entropies(self, rows, self.scores(rows))

    def predict(
        self, newdata: Data, type: Literal["class", "prob", "log_prob", "entropy"] = "class"
    ) -> pd.Series | pd.DataFrame | Array:
        """Classify new rows.

        Parameters
        ----------
        newdata : DataFrame or (n, p) array
            The features of the rows.
        type : {"class", "prob", "log_prob", "entropy"}, default "class"
            Whether to return each row's predicted class, its posterior probabilities, their
            logarithms, or their entropy.

        Returns
        -------
        Series, DataFrame or array
            One value for each row, or (n, g) values for "prob" and "log_prob".
        """
        rows = read_rows(newdata, self, "newdata")
        output = OUTPUTS[choice("type", type, tuple(OUTPUTS))]
        return output(self, rows, self.scores(rows))

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        return ["pi", "mu", "sigma", "df", "alpha", "classes", "entropy", "loglik", "convergence"]

    def _glance(self) -> dict[str, Any]:
        """Return the columns of `glance`."""
        return super()._glance() | {"logLik": self.loglik, "converged": self.has_converged}

    def _citation(self) -> list[str]:
        """Return the keys of the works to cite, with any for the family."""
        return [*super()._citation(), *FAMILIES[self.family].references]

    def _heading(self) -> str:
        """Return the line above the printed table."""
        loglik = number_text(self.loglik, ".3f")
        line = f"Mixture of {FAMILIES[self.family].title}, log-likelihood {loglik}"
        return line if self.has_converged else f"{line}, NOT CONVERGED"

    def __repr__(self) -> str:
        """Describe the fit, and tabulate its classes."""
        return as_text([self._heading()], class_table(self), [])

    def _repr_html_(self) -> str:
        """Return the same printout for Jupyter."""
        return as_html([self._heading()], class_frame(self), [])


def t_mixture(
    dat: Data,
    zm: LabelColumn | None = None,
    *,
    skew: bool = False,
    df: float | None = None,
    prior: float | None = None,
    **about_rows: Unpack[StudyOptions],
) -> TMixture:
    """Fit a Student t or skew-t distribution to each class, ignoring why labels are missing.

    The entropies of this fit show whether the rows that are hard to classify lose their labels.
    Outliers and skewness distort them less than those of a Gaussian fit. To see them, pass the
    result to `plot_missingness`. The estimates are those of ``gmmsslm(type="ign")`` with the family
    "t" or "skew_t", which also gives standard errors.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, as in `study`. A study takes the place of ``dat``, ``zm`` and ``about_rows``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them.
    skew : bool, default False
        Whether to fit skew-t distributions, which are defined in the Notes.
    df : float, optional
        The degrees of freedom ν of all classes. By default they are estimated for each class.
    prior : float, optional
        The number of pseudo-observations that are added to each class. They have the covariance of
        the whole data, and keep the scale matrices positive definite when a class has few labels.
        By default there are none.
    **about_rows
        The keywords of `study`, except ``covariates`` and ``votes``.

    Returns
    -------
    TMixture
        The estimates, and the entropy of each row.

    See Also
    --------
    plot_missingness : Compare the entropies of the labelled and the unlabelled rows.
    gmmsslm : Fit the same families with standard errors, or with a missingness mechanism.

    Notes
    -----
    The skew-t distribution is that of Azzalini and Capitanio (2003), which is also called the
    restricted skew-t. Its density is

        2 t_p(y; μ, Σ, ν) T_{ν+p}(α'ω⁻¹(y − μ) √((ν + p) / (ν + Q))).

    Here t_p is the p-variate t density, and T_{ν+p} is the distribution function of Student's t
    with ν + p degrees of freedom. ω² is the diagonal of Σ, and Q is the squared Mahalanobis
    distance of y from μ. A mild penalty keeps the slants α finite, but the fit may still fail to
    converge if a class has a sharp edge.

    References
    ----------
    Azzalini and Capitanio (2003), Distributions generated by perturbation of symmetry with emphasis
    on a multivariate skew t-distribution, Journal of the Royal Statistical Society B 65.

    Examples
    --------
    >>> y = np.random.default_rng(0).standard_t(3, 2000) + np.repeat([0, 5], 1000)
    >>> mixture = gm.t_mixture(y, np.repeat(["a", None, "b", None], 500))
    >>> (mixture.mu[0] + 0.5).astype(int).tolist(), mixture.df.round().tolist()
    ([0, 5], [3.0, 3.0])
    >>> mixture.predict([1.0, 4.0]).tolist()
    ['a', 'b']

    With half of the labels missing, the fit recovers the true locations, 0 and 5, and the three
    degrees of freedom of each class.
    """
    study = read_study(dat, zm, about_rows)
    return HeavyTails().call(study, skew=skew, df=df, prior=prior)


@dataclass(frozen=True)
class HeavyTails(Recipe):
    """The recipe of `t_mixture`."""

    skew: bool = False
    df: float | None = None
    prior: float | None = None

    @property
    def name(self) -> str:
        """The name of its public function."""
        return "t_mixture"

    @property
    def uses(self) -> frozenset[str]:
        """It models neither the missing labels nor any raters."""
        return EVERY_PART - {"covariates", "votes"}

    def call(self, study: Study, **changes: Any) -> TMixture:
        """Fit the study with some options changed."""
        recipe = with_options(self, changes)
        recipe.check_parts(study)
        return recipe.fit(study)

    def fit(self, study: Study) -> TMixture:
        """Check the options, and maximise the ignorable likelihood."""
        skew = bool(self.skew) if isinstance(self.skew, np.bool_) else self.skew
        choice("skew", skew, (False, True))
        family = "skew_t" if skew else "t"
        df = None if self.df is None else number("df", self.df, 0, _MOST_DF, "(]")
        require_every_class(study, "Label rows of every class.")

        fit = Likelihood("ign", family=family, prior=self.prior, df=df).fit(study)
        return TMixture(
            spec=fit.spec,
            rule=fit.rule,
            _xi=None,
            loglik=fit.loglik,
            convergence=fit.convergence,
            **names_of(study),
            recipe=self,
            study=study,
        )
