"""The second paper's estimators: the nearest mean classifier and LDA."""

from typing import Any

import numpy as np

from gmmsslm._estimators.fit_checks import require_every_class, require_more_rows_than_features
from gmmsslm._fitting.discriminants import ITER_MAX, METHODS, Solved, fit_lda, fit_nmc
from gmmsslm._fitting.newton import Status
from gmmsslm._inputs.arguments import choice, whole
from gmmsslm._inputs.study import Study, read_training, require_full_rank
from gmmsslm._results.given import gaussian_parameters
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_ENDINGS = {
    Status.ITERATION_LIMIT: "it was still moving after iter_max steps. Raise iter_max",
    Status.STALLED: "it stopped where the likelihood is flat or has a saddle. Try another method",
}


def nmc(
    dat: Any,
    zm: Any,
    method: str = "constrained",
    *,
    iter_max: int = ITER_MAX,
    na_values: Any = None,
) -> Parameters:
    """Fit the nearest mean classifier: equal priors, and σ²I as every class's covariance.

    It needs no more than a few labelled rows, however many or collinear the features are. It
    measures plain distances, so the features' units matter.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels, or the name of a column of ``dat``
        Only gaps (None, NaN, NA or blank text) are unlabelled.
    method : {"constrained", "supervised", "self_learning", "em"}
        "supervised" uses the labelled rows alone. From there, "self_learning" labels the other
        rows and refits until no label changes, and "em" does so with class probabilities.
        "constrained" shifts the supervised means by m* − m, the mean of all rows less that of
        the labelled ones; σ² is then the labelled rows' mean squared deviation from them. It
        assumes that the labelled rows are a random sample of all rows.
    iter_max : int
        The most steps of self-learning or EM.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Parameters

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
    data = _read(dat, zm, method, na_values)
    fitted = fit_nmc(data.sample(), method, whole("iter_max", iter_max))
    if fitted.status[0] == Status.COLLAPSED:
        raise FitError(
            "The rows do not vary within their classes, so there is no variance to estimate. "
            "Label two different rows of one class."
        )
    return _parameters(fitted, data, method)


def lda(
    dat: Any,
    zm: Any,
    method: str = "constrained",
    *,
    iter_max: int = ITER_MAX,
    na_values: Any = None,
) -> Parameters:
    """Fit linear discriminant analysis: free priors and means, and one covariance (divisor n).

    No method depends on the units of the features.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels, or the name of a column of ``dat``
        Only gaps (None, NaN, NA or blank text) are unlabelled.
    method : {"constrained", "supervised", "self_learning", "em"}
        "supervised" uses the labelled rows alone. From there, "self_learning" labels the other
        rows and refits until no label changes, and "em" maximises the ignorable likelihood, as
        ``gmmsslm(type="ign", ncov=1, starts=1)`` does. "constrained" maps the labelled rows
        linearly to the mean and covariance of all rows, and fits LDA to them. It assumes that
        the labelled rows are a random sample of all rows.
    iter_max : int
        The most steps of self-learning or EM.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Parameters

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
    data = _read(dat, zm, method, na_values)
    require_more_rows_than_features(data)
    try:
        fitted = fit_lda(data.sample(), method, whole("iter_max", iter_max))
    except np.linalg.LinAlgError:
        raise _singular(data, method) from None
    if fitted.status[0] == Status.COLLAPSED:
        raise _singular(data, method)
    return _parameters(fitted, data, method)


def _read(dat: Any, zm: Any, method: str, na_values: Any) -> Study:
    choice("method", method, METHODS)
    data = read_training(dat, zm, na_values=na_values)
    require_every_class(data, "Label rows of every class.")
    return data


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


def _parameters(fitted: Solved, data: Study, method: str) -> Parameters:
    if (status := Status(fitted.status[0])) != Status.CONVERGED:
        warn(f"method={method!r} did not converge: {_ENDINGS[status]}.", ConvergenceWarning)
    mixture = fitted.mixture.select(0)
    return gaussian_parameters(mixture, data.labels.classes, data.features.columns)._changed(
        study=data
    )
