"""The second paper's estimators: the nearest mean classifier and LDA."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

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
from gmmsslm._inputs.arguments import choice, whole
from gmmsslm._inputs.features import read_features
from gmmsslm._inputs.options import plain_spec
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import require_full_rank
from gmmsslm._results.fitted import names_of
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.recipe import EVERY_PART, Recipe, has_every_class, with_options
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_NO_VARIANCE = (
    "The rows do not vary within their classes, so there is no variance to estimate. Label two "
    "different rows of one class."
)
_ENDINGS = {
    Status.ITERATION_LIMIT: "it was still moving after iter_max steps. Raise iter_max",
    Status.STALLED: "it stopped where the likelihood is flat or has a saddle. Try another method",
}


def nmc(
    dat: Any,
    zm: Any = None,
    method: str = "constrained",
    *,
    iter_max: int = ITER_MAX,
    **about_rows: Any,
) -> Parameters:
    """Fit the nearest mean classifier: equal priors, and σ²I as every class's covariance.

    It needs no more than a few labelled rows, however many or collinear the features are. It
    measures plain distances, so the features' units matter.

    Parameters
    ----------
    dat, zm
        Numeric features without missing values, and their labels, as in `study`; or a study alone.
    method : {"constrained", "supervised", "self_learning", "em"}
        "supervised" uses the labelled rows alone. From there, "self_learning" labels the other
        rows and refits until no label changes, and "em" does so with class probabilities.
        "constrained" shifts the supervised means by m* − m, the mean of all rows less that of
        the labelled ones; σ² is then the labelled rows' mean squared deviation from them. It
        assumes that the labelled rows are a random sample of all rows.
    iter_max : int
        The most steps of self-learning or EM.
    **about_rows
        The keywords of `study`, but for ``covariates`` and ``votes``.

    Returns
    -------
    Parameters

    See Also
    --------
    lda, learning_curve

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> x, zm = [0, 2, 6, 8, 14], ["a", "a", "b", "b", None]
    >>> gm.nmc(x, zm, "supervised").mu.round(6)
    array([[1., 7.]])
    >>> fit = gm.nmc(x, zm, "constrained")
    >>> fit.mu.round(6), fit.sigma.round(6)
    (array([[3., 9.]]), array([[5.]]))
    """
    return DiscriminantAnalysis("nmc").call(
        read_study(dat, zm, about_rows), method=method, iter_max=iter_max
    )


def lda(
    dat: Any,
    zm: Any = None,
    method: str = "constrained",
    *,
    iter_max: int = ITER_MAX,
    **about_rows: Any,
) -> Parameters:
    """Fit linear discriminant analysis: free priors and means, and one covariance (divisor n).

    No method depends on the units of the features.

    Parameters
    ----------
    dat, zm
        Numeric features without missing values, and their labels, as in `study`; or a study alone.
    method : {"constrained", "supervised", "self_learning", "em"}
        "supervised" uses the labelled rows alone. From there, "self_learning" labels the other
        rows and refits until no label changes, and "em" maximises the ignorable likelihood, as
        ``gmmsslm(type="ign", ncov=1, starts=1)`` does. "constrained" maps the labelled rows
        linearly to the mean and covariance of all rows, and fits LDA to them. It assumes that
        the labelled rows are a random sample of all rows.
    iter_max : int
        The most steps of self-learning or EM.
    **about_rows
        The keywords of `study`, but for ``covariates`` and ``votes``.

    Returns
    -------
    Parameters

    See Also
    --------
    nmc, learning_curve

    Notes
    -----
    With m and T the mean and covariance of the labelled rows, and m* and T* those of all rows,
    the map is y → A(y − m) + m*, where A = T^½ (T^−½ T* T^−½)^½ T^−½.

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> x, zm = [0, 2, 6, 8, 10], ["a", "a", "b", "b", None]
    >>> fit = gm.lda(x, zm, "self_learning")
    >>> fit.pi.round(6), fit.mu.round(6), fit.sigma.round(6)
    (array([0.4, 0.6]), array([[1., 8.]]), array([[2.]]))
    """
    return DiscriminantAnalysis("lda").call(
        read_study(dat, zm, about_rows), method=method, iter_max=iter_max
    )


@dataclass(frozen=True)
class DiscriminantAnalysis(Recipe):
    references: ClassVar[tuple[str, ...]] = ("loog",)
    batches: ClassVar[bool] = True

    rule: str  # "lda" or "nmc"
    method: str = "constrained"
    iter_max: int = ITER_MAX

    def __post_init__(self) -> None:
        choice("rule", self.rule, ("lda", "nmc"))
        choice("method", self.method, METHODS)
        whole("iter_max", self.iter_max)

    @property
    def name(self) -> str:
        return f"{self.rule}_{self.method}"

    @property
    def uses(self) -> frozenset[str]:
        return EVERY_PART - {"covariates", "votes"}

    def check(self, study: Study) -> None:
        super().check(study)
        if self.rule == "lda":
            require_full_rank(self._numbers(study))
        else:
            self._numbers(study)

    def call(self, study: Study, **changes: Any) -> Parameters:
        recipe = with_options(self, changes)
        recipe.check_parts(study)
        return recipe.fit(study)

    def fit(self, study: Study) -> Parameters:
        numbers = self._numbers(study)
        require_every_class(study, "Label rows of every class.")
        try:
            solved = self._solve(numbers.sample())
        except np.linalg.LinAlgError:
            raise _singular(numbers, self.method) from None
        status = Status(solved.status[0])
        if status == Status.COLLAPSED:
            raise _singular(numbers, self.method) if self.rule == "lda" else FitError(_NO_VARIANCE)
        if status != Status.CONVERGED:
            warn(
                f"method={self.method!r} did not converge: {_ENDINGS[status]}.", ConvergenceWarning
            )
        return self._result(study, solved.mixture.select(0))

    def fit_batch(self, study: Study, counts: Array) -> Sequence[Parameters | None]:
        fits: list[Parameters | None] = [None] * len(counts)
        if len(chosen := np.flatnonzero(has_every_class(study, counts))):
            with suppress(np.linalg.LinAlgError, FitError):  # each alone then names its own cause
                solved = self._solve(self._numbers(study).sample(counts[chosen]))
                for i in np.flatnonzero(solved.status == Status.CONVERGED):
                    own = study.with_weights(counts[chosen[i]])
                    fits[chosen[i]] = self._result(own, solved.mixture.select(i))
        return fits

    def _numbers(self, study: Study) -> Study:
        study = study.numeric()
        if study.features.levels or np.isnan(study.features.rows.sum()):
            read_features(study.features.table())  # which names the factor or the missing value
        if self.rule == "lda":
            require_more_rows_than_features(study)
        return study

    def _solve(self, sample: Sample) -> DiscriminantEstimates:
        return (fit_lda if self.rule == "lda" else fit_nmc)(sample, self.method, int(self.iter_max))

    def _result(self, study: Study, mixture: Mixture) -> Parameters:
        names: Any = names_of(study) | {"levels": {}}
        return Parameters(plain_spec(mixture), mixture, None, **names, recipe=self, study=study)


def _singular(data: Study, method: str) -> FitError:
    """Why LDA has no covariance; columns that are at fault in all rows are named instead."""
    require_full_rank(data)
    labelled, p = int((data.labels.codes >= 0).sum()), data.features.p
    least = p + len(data.labels.classes)
    cause = "a feature, or a combination of features, is constant within the classes"
    if labelled < least and method in ("supervised", "constrained"):
        cause = f"{p} features need at least {least} labelled rows, and zm has {labelled}"
    return FitError(
        f"The covariance within the classes is singular: {cause}. Label more rows, choose fewer "
        "features, or use nmc."
    )
