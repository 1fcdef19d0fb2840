"""Posterior probabilities, entropies, classes and error rates under given parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.mixture import linear_error, linear_rule
from gmmsslm._inputs.arguments import check_sizes, listing, vector
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_judged, read_rows, require_complete
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.outputs import classes, entropies, probabilities
from gmmsslm._results.paralist import read_classifier, read_parameters
from gmmsslm._results.parameters import Parameters, require_gaussian
from gmmsslm._warnings import warn


def _read_model(size: Any, pi: Any, mu: Any, sigma: Any, paralist: Any) -> Fitted:
    if isinstance(size, Fitted | Mapping):
        raise ValueError("The second argument is a size, as in R. Pass the model as paralist=.")
    return read_classifier(pi, mu, sigma, paralist)


def _read(dat: Any, n: Any, p: Any, g: Any, *model: Any) -> tuple[Fitted, Features, Array]:
    parameters = _read_model(p if n is None else n, *model)
    features = read_rows(dat, parameters)
    check_sizes(n=(n, features.n), p=(p, features.p), g=(g, parameters.g))
    return parameters, features, parameters.scores(features)


def get_clusterprobs(
    dat: Any,
    n: int | None = None,
    p: int | None = None,
    g: int | None = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
) -> Any:
    """The n×g posterior probabilities τ_k = π_k f_k(y) / Σ_h π_h f_h(y).

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    n : int, optional
        The number of rows, as in R; checked if given.
    p : int, optional
        The number of features; checked if given.
    g : int, optional
        The number of classes; checked if given.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    DataFrame or (n, g) array

    See Also
    --------
    predict, get_entropy

    Examples
    --------
    >>> gm.get_clusterprobs([0.0], pi=[0.25, 0.75], mu=[-1, 1], sigma=1).round(3)
    array([[0.25, 0.75]])
    """
    return probabilities(*_read(dat, n, p, g, pi, mu, sigma, paralist))


def get_entropy(
    dat: Any,
    n: int | None = None,
    p: int | None = None,
    g: int | None = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
) -> Any:
    """Each row's Shannon entropy −Σ_k τ_k log τ_k, in nats.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    n : int, optional
        The number of rows, as in R; checked if given.
    p : int, optional
        The number of features; checked if given.
    g : int, optional
        The number of classes; checked if given.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    Series or (n,) array

    See Also
    --------
    get_clusterprobs, plot_missingness

    Examples
    --------
    >>> gm.get_entropy([0.0, 3.0], pi=[0.5, 0.5], mu=[-1, 1], sigma=1).round(3)
    array([0.693, 0.017])
    """
    return entropies(*_read(dat, n, p, g, pi, mu, sigma, paralist))


def bayesclassifier(
    dat: Any,
    p: int | None = None,
    g: int | None = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
) -> Any:
    """Each row's most probable class; an exact tie goes to the first.

    A plain vector is one row, unless the model has a single feature.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    p : int, optional
        The number of features; checked if given.
    g : int, optional
        The number of classes; checked if given.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    Series or array
        Each row's class.

    See Also
    --------
    predict, erate

    Examples
    --------
    >>> gm.bayesclassifier([-0.5, 3.0], pi=[0.5, 0.5], mu=[-1, 1], sigma=1)
    array([1, 2])
    """
    return classes(*_read(dat, None, p, g, pi, mu, sigma, paralist))


def weighted_error(pi: Array, truth: Array, wrong: Array) -> float:
    """Σ_k π_k r_k over the classes present in the codes ``truth``, with π renormalised."""
    counts = np.bincount(truth, minlength=len(pi))
    present = counts > 0
    rates = np.bincount(truth, wrong, len(pi))[present] / counts[present]
    return float(rates @ pi[present] / pi[present].sum())


def erate(
    dat: Any,
    p: int | None = None,
    g: int | None = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
    clust: Any = None,
    *,
    na_values: Any = None,
) -> float:
    """R's error rate Σ_k π_k r_k, where r_k is the share of class k's rows assigned elsewhere.

    The weights are the model's π, so this is not the plain share of errors. A class absent from
    ``clust`` is left out and the weights are renormalised, with a warning.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    p : int, optional
        The number of features; checked if given.
    g : int, optional
        The number of classes; checked if given.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    clust : labels, or the name of a column of ``dat``
        Every row's true class.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    See Also
    --------
    errorrate, true_error, assess

    Examples
    --------
    >>> gm.erate([-2, 1, 3], pi=[0.5, 0.5], mu=[-1, 1], sigma=1, clust=[1, 1, 2])
    0.25
    """
    parameters = _read_model(p, pi, mu, sigma, paralist)
    study = read_judged(dat, clust, parameters, "clust", na_values)
    features, labels = study.features, study.labels
    check_sizes(p=(p, features.p), g=(g, parameters.g))
    require_complete(labels, "clust")
    if not features.n:
        raise ValueError("dat has no rows, so there is no error rate.")
    absent = np.bincount(labels.codes, minlength=parameters.g) == 0
    if absent.any():
        warn(
            f"clust has no row of class {listing(parameters.classes[absent])}; the error rate "
            "is over the other classes, with their weights renormalised."
        )
    wrong = parameters.classify(features, parameters.scores(features)) != labels.codes
    return weighted_error(parameters.proportions, labels.codes, wrong)


@dataclass(frozen=True, eq=False)
class Discriminant(Record):
    """The linear rule that favours the first class where ``beta0 + y @ beta`` is positive."""

    beta0: float
    beta: Any


def _read_linear(name: str, *model: Any) -> Parameters:
    parameters = read_parameters(*model)
    require_gaussian(parameters, name)
    if parameters.g != 2 or parameters.ncov != 1:
        raise ValueError(f"{name} needs two classes and a common p×p sigma (ncov=1).")
    return parameters


def discriminant_beta(
    pi: Any = None, mu: Any = None, sigma: Any = None, *, paralist: Any = None
) -> Discriminant:
    """The Bayes rule of two classes with a common covariance: ``beta0``, and ``beta`` (p×1).

    β = Σ⁻¹(μ₁ − μ₂) and β₀ = log(π₁/π₂) − β'(μ₁ + μ₂)/2.

    Parameters
    ----------
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    Discriminant

    Examples
    --------
    >>> gm.discriminant_beta([0.5, 0.5], [3, 1], 1)
    Discriminant(beta0=-4.0, beta=array([[2.]]))
    """
    parameters = _read_linear("discriminant_beta", pi, mu, sigma, paralist)
    beta0, beta = linear_rule(parameters.rule)
    if parameters.features is None:
        return Discriminant(float(beta0), beta[:, None])
    return Discriminant(float(beta0), pd.DataFrame({"beta": beta}, parameters.features))


def errorrate(
    beta0: float,
    beta: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    *,
    paralist: Any = None,
) -> float:
    """The exact error rate of a linear rule, for two classes with a common covariance.

    It is π₁Φ(−(β₀ + β'μ₁)/s) + π₂Φ((β₀ + β'μ₂)/s), with s² = β'Σβ.

    Parameters
    ----------
    beta0 : float
        The rule's intercept.
    beta : (p,) array
        Its slopes.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    float

    See Also
    --------
    erate, true_error

    Examples
    --------
    >>> round(gm.errorrate(0, [1], [0.5, 0.5], [1, -1], 1), 4)
    0.1587
    """
    parameters = _read_linear("errorrate", pi, mu, sigma, paralist)
    names = parameters.features
    if isinstance(beta, pd.Series | pd.DataFrame) and names is not None:
        beta = beta.loc[names] if set(beta.index) == set(names) else beta
    intercept, slopes = vector("beta0", beta0, 1), vector("beta", beta, parameters.p)
    return float(linear_error(intercept, slopes[None], parameters.rule)[0])
