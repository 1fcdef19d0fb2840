"""The nearest mean classifier and linear discriminant analysis (LDA), with unlabelled rows.

The methods follow Loog, Krijthe and Jensen (2016). They are computed in
``_fitting/discriminants.py``.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._estimators.fit_checks import require_every_class, require_more_rows_than_features
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._fitting.discriminants import (
    ITER_MAX,
    METHODS,
    DiscriminantEstimates,
    fit_lda,
    fit_nmc,
)
from gmmsslm._fitting.newton import Status
from gmmsslm._inputs.arguments import choice, whole_number
from gmmsslm._inputs.features import read_features
from gmmsslm._inputs.options import plain_spec
from gmmsslm._inputs.reading import Data, StudyOptions, read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import require_full_rank
from gmmsslm._results.fitted import names_of
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.recipe import EVERY_PART, Recipe, has_every_class, with_options
from gmmsslm._types import LabelColumn, Unpack
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_NO_VARIANCE = (
    "The rows do not vary within their classes, so there is no variance to estimate. Label two "
    "different rows of one class."
)
_WHY_NOT_CONVERGED = {
    Status.ITERATION_LIMIT: "the fit was still changing after iter_max steps. Raise iter_max",
    Status.STALLED: "it stopped where the likelihood is flat or has a saddle. Try another method",
}


def nmc(
    dat: Data,
    zm: LabelColumn | None = None,
    method: Literal["constrained", "supervised", "self_learning", "em"] = "constrained",
    *,
    iter_max: int = ITER_MAX,
    **about_rows: Unpack[StudyOptions],
) -> Parameters:
    """Fit the nearest mean classifier, which assigns a row to the class with the closest mean.

    As a Gaussian model, it has equal class proportions and the covariance σ²I in every class. It
    needs only a few labelled rows, even if the features are collinear or outnumber the rows. Its
    distances are Euclidean, so the result depends on the units of the features.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        Numeric features, without factors or missing values. A study takes the place of ``dat``,
        ``zm`` and ``about_rows``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them, as in `study`.
    method : {"constrained", "supervised", "self_learning", "em"}, default "constrained"
        How the unlabelled rows are used.

        - "supervised" does not use them. The other methods start from this fit.
        - "self_learning" gives them their predicted classes and refits, until no class changes.
        - "em" does the same with their class probabilities, which is the EM algorithm.
        - "constrained" adds m* − m to every class mean, where m* is the mean of all rows and m that
          of the labelled rows. σ² is then the labelled rows' mean squared deviation from the
          shifted means. This assumes that labels are missing completely at random.
    iter_max : int, default 10000
        The largest number of steps of self-learning or EM.
    **about_rows
        The keywords of `study`, except ``covariates`` and ``votes``.

    Returns
    -------
    Parameters
        The estimates ``pi``, ``mu`` and ``sigma``, which `predict` accepts.

    See Also
    --------
    lda : The same methods, with estimated proportions and a full covariance matrix.
    learning_curve : Compare the methods as the number of unlabelled rows grows.

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> x = [0, 2, 6, 8, 14]
    >>> zm = ["a", "a", "b", "b", None]
    >>> gm.nmc(x, zm, "supervised").mu.round(6)
    array([[1., 7.]])
    >>> fit = gm.nmc(x, zm, "constrained")
    >>> fit.mu.round(6), fit.sigma.round(6)
    (array([[3., 9.]]), array([[5.]]))

    The mean of all rows is 6 and that of the labelled rows is 4, so the constrained method raises
    both class means by 2.
    """
    study = read_study(dat, zm, about_rows)
    return DiscriminantAnalysis("nmc").call(study, method=method, iter_max=iter_max)


def lda(
    dat: Data,
    zm: LabelColumn | None = None,
    method: Literal["constrained", "supervised", "self_learning", "em"] = "constrained",
    *,
    iter_max: int = ITER_MAX,
    **about_rows: Unpack[StudyOptions],
) -> Parameters:
    """Fit linear discriminant analysis (LDA) to partly labelled rows.

    Each class is Gaussian with its own proportion and mean. All classes share one covariance
    matrix, whose estimate has the divisor n. No method depends on the units of the features.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        Numeric features, without factors or missing values. For p features and g classes, the
        supervised and the constrained method need at least p + g labelled rows. A study takes the
        place of ``dat``, ``zm`` and ``about_rows``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them, as in `study`.
    method : {"constrained", "supervised", "self_learning", "em"}, default "constrained"
        How the unlabelled rows are used.

        - "supervised" does not use them. The other methods start from this fit.
        - "self_learning" gives them their predicted classes and refits, until no class changes.
        - "em" maximises the ignorable likelihood, as ``gmmsslm(type="ign", ncov=1, starts=1)``
          does. It takes Newton steps, which may reach another local maximum than EM steps would.
        - "constrained" maps the labelled rows linearly so that they have the mean and covariance of
          all rows, and fits LDA to them. This assumes that labels are missing completely at random.
          If a missing label depends on the features, use "supervised" or `autofit`.
    iter_max : int, default 10000
        The largest number of steps of self-learning or EM.
    **about_rows
        The keywords of `study`, except ``covariates`` and ``votes``.

    Returns
    -------
    Parameters
        The estimates ``pi``, ``mu`` and ``sigma``, which `predict` accepts.

    See Also
    --------
    nmc : The same methods, for a classifier that needs fewer labels.
    learning_curve : Compare the methods as the number of unlabelled rows grows.

    Notes
    -----
    Let m and T be the mean and covariance of the labelled rows, and m* and T* those of all rows.
    The constrained method maps each labelled row y to A(y − m) + m*, where

        A = T^½ (T^−½ T* T^−½)^½ T^−½.

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> x = [0, 2, 6, 8, 10]
    >>> zm = ["a", "a", "b", "b", None]
    >>> fit = gm.lda(x, zm, "self_learning")
    >>> fit.pi.round(6), fit.mu.round(6), fit.sigma.round(6)
    (array([0.4, 0.6]), array([[1., 8.]]), array([[2.]]))

    The unlabelled row joins class "b", which then has three of the five rows and the mean 8.
    """
    study = read_study(dat, zm, about_rows)
    return DiscriminantAnalysis("lda").call(study, method=method, iter_max=iter_max)


@dataclass(frozen=True)
class DiscriminantAnalysis(Recipe):
    """The recipe of `lda` and of `nmc`."""

    references: ClassVar[tuple[str, ...]] = ("loog",)
    batches: ClassVar[bool] = True

    rule: str  # "lda" or "nmc"
    method: str = "constrained"
    iter_max: int = ITER_MAX

    def __post_init__(self) -> None:
        """Check the options."""
        choice("rule", self.rule, ("lda", "nmc"))
        choice("method", self.method, METHODS)
        object.__setattr__(self, "iter_max", whole_number("iter_max", self.iter_max))

    @property
    def name(self) -> str:
        """The classifier and the method, such as "lda_em"."""
        return f"{self.rule}_{self.method}"

    @property
    def uses(self) -> frozenset[str]:
        """It models neither the missing labels nor any raters."""
        return EVERY_PART - {"covariates", "votes"}

    def check(self, study: Study) -> None:
        """Also refuse features to which no resample could be fitted."""
        super().check(study)
        numeric_study = self._numeric_study(study)
        if self.rule == "lda":
            require_full_rank(numeric_study)

    def call(self, study: Study, **changes: Any) -> Parameters:
        """Fit the study with some options changed."""
        recipe = with_options(self, changes)
        recipe.check_parts(study)
        return recipe.fit(study)

    def fit(self, study: Study) -> Parameters:
        """Fit the classifier, and warn if its iterations did not converge."""
        numeric_study = self._numeric_study(study)
        require_every_class(study, "Label rows of every class.")
        try:
            estimates = self._estimate(numeric_study.sample())
        except np.linalg.LinAlgError:
            raise _singular_covariance_error(numeric_study, self.method) from None

        status = Status(estimates.status[0])
        if status == Status.COLLAPSED:
            if self.rule == "lda":
                raise _singular_covariance_error(numeric_study, self.method)
            raise FitError(_NO_VARIANCE)
        if status != Status.CONVERGED:
            cause = _WHY_NOT_CONVERGED[status]
            warn(f"method={self.method!r} did not converge: {cause}.", ConvergenceWarning)
        return self._result(study, estimates.mixture.select(0))

    def fit_batch(self, study: Study, counts: Array) -> Sequence[Parameters | None]:
        """Fit side by side those resamples that have labels of every class."""
        fits: list[Parameters | None] = [None] * len(counts)
        batched = np.flatnonzero(has_every_class(study, counts))
        if len(batched) == 0:
            return fits

        # After an error each resample is fitted alone, which names the cause for that resample.
        with suppress(np.linalg.LinAlgError, FitError):
            samples = self._numeric_study(study).sample(counts[batched])
            estimates = self._estimate(samples)
            for index in np.flatnonzero(estimates.status == Status.CONVERGED):
                resample = study.with_weights(counts[batched[index]])
                fits[batched[index]] = self._result(resample, estimates.mixture.select(index))
        return fits

    def _numeric_study(self, study: Study) -> Study:
        """Read columns with two values as numbers, and refuse other factors and missing values."""
        study = study.numeric()
        if study.features.levels or np.isnan(study.features.rows.sum()):
            read_features(study.features.table())  # this raises the error that names the column
        if self.rule == "lda":
            require_more_rows_than_features(study)
        return study

    def _estimate(self, sample: Sample) -> DiscriminantEstimates:
        """Fit each sample of a batch."""
        fit_classifier = fit_lda if self.rule == "lda" else fit_nmc
        return fit_classifier(sample, self.method, int(self.iter_max))

    def _result(self, study: Study, mixture: Mixture) -> Parameters:
        """Give one mixture the names of the study's classes and features."""
        names = names_of(study)
        names["levels"] = {}  # the columns with two values were fitted as numbers
        return Parameters(plain_spec(mixture), mixture, None, **names, recipe=self, study=study)


def _singular_covariance_error(study: Study, method: str) -> FitError:
    """Return the error that says why LDA's covariance is singular.

    If some columns are constant or collinear over all rows, an error that names them is raised.
    """
    require_full_rank(study)
    p = study.features.p
    n_labelled = int((study.labels.codes >= 0).sum())
    n_needed = p + study.g  # each class mean costs one degree of freedom
    if n_labelled < n_needed and method in ("supervised", "constrained"):
        cause = f"{p} features need at least {n_needed} labelled rows, and zm has {n_labelled}"
    else:
        cause = "a feature, or a combination of features, is constant within the classes"
    return FitError(
        f"The covariance within the classes is singular: {cause}. Label more rows, choose fewer "
        "features, or use nmc."
    )
