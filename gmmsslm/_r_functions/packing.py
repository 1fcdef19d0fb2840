"""R's unconstrained parameter vector, for scripts that use their own optimiser."""

from math import isqrt
from typing import Any

import numpy as np
from scipy.special import log_expit

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inputs.arguments import check_sizes, choice, numbers, vector, whole
from gmmsslm._inputs.labels import MOST_CLASSES
from gmmsslm._inputs.options import TYPES, default_mechanism
from gmmsslm._results.paralist import (
    gaussian_parameters,
    read_covariance,
    read_parameters,
    read_proportions,
    require_xi,
)
from gmmsslm._results.parameters import Parameters, numbered_classes, require_gaussian


def cov2vec(sigma: Any) -> Array:
    """Pack Σ = R'R: the logs of R's diagonal, then the entries above it, column by column.

    Parameters
    ----------
    sigma : (p, p) array
        A covariance.

    Returns
    -------
    array
        Of length p(p + 1)/2.

    Examples
    --------
    >>> gm.cov2vec([[1, 3], [3, 10]])
    array([0., 0., 3.])
    """
    matrix = np.atleast_2d(numbers("sigma", sigma))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"sigma must be one square matrix, but has shape {matrix.shape}.")
    lower = np.linalg.cholesky(read_covariance("sigma", matrix))
    return np.concatenate([np.log(np.diag(lower)), lower[np.tril_indices(len(lower), -1)]])


def vec2cov(par: Any) -> Array:
    """The inverse of `cov2vec`.

    Parameters
    ----------
    par : array
        Packed parameters.

    Returns
    -------
    (p, p) array

    Examples
    --------
    >>> gm.vec2cov([0, 0, 3]).tolist()
    [[1.0, 3.0], [3.0, 10.0]]
    """
    values = vector("par", par)
    p = isqrt(2 * len(values))
    if p == 0 or p * (p + 1) != 2 * len(values):
        raise ValueError(f"par must have length p(p+1)/2, such as 1, 3 or 6, not {len(values)}.")
    with np.errstate(all="ignore"):
        lower = np.diag(np.exp(values[:p]))
        lower[np.tril_indices(p, -1)] = values[p:]
        sigma = lower @ lower.T
    return read_covariance("The covariance in par", numbers("The covariance in par", sigma))


def pro2vec(pro: Any) -> Array:
    """Pack proportions by centred stick-breaking: log(π_h / Σ_{k>h} π_k) + log(g − h).

    Parameters
    ----------
    pro : (g,) array
        Proportions.

    Returns
    -------
    array
        Of length g − 1.

    Examples
    --------
    >>> gm.pro2vec([0.2, 0.3, 0.5]).round(6)
    array([-0.693147, -0.510826])
    """
    pi = read_proportions("pro", pro)
    later = np.cumsum(pi[::-1])[::-1][1:]
    return np.log(pi[:-1] / later * np.arange(len(pi) - 1, 0, -1))


def vec2pro(vec: Any) -> Array:
    """The inverse of `pro2vec`.

    Parameters
    ----------
    vec : array
        Of length g − 1.

    Returns
    -------
    (g,) array

    Examples
    --------
    >>> gm.vec2pro([0, 0, 0])
    array([0.25, 0.25, 0.25, 0.25])
    """
    values = vector("vec", vec)
    log_odds = values - np.log(np.arange(len(values), 0, -1))
    log_left = np.append(0, np.cumsum(log_expit(-log_odds)))
    return np.exp(log_left + np.append(log_expit(log_odds), 0))


def list2par(
    p: int | None = None,
    g: int | None = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    type: str = "full",
    *,
    paralist: Any = None,
) -> Array:
    """One vector: the means, `cov2vec` of each covariance, `pro2vec`, and ξ for "full".

    Parameters
    ----------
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
    xi : array, optional
        The mechanism's parameters: by default its intercept and slope.
    type : {"full", "ign", "com"}
        Only "full" has ξ.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.

    Returns
    -------
    array

    Examples
    --------
    >>> gm.list2par(pi=[0.5, 0.5], mu=[-1, 1], sigma=1, xi=[3, 4])
    array([-1.,  1.,  0.,  0.,  3.,  4.])
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi)
    check_sizes(p=(p, parameters.p), g=(g, parameters.g))
    pi, mu, sigma = require_gaussian(parameters, "list2par")
    if type == "full" and parameters.spec.mechanism != default_mechanism(parameters.spec, len(pi)):
        raise ValueError("R's vector cannot say which mechanism xi belongs to. Use type='ign'.")
    tail = require_xi(parameters) if choice("type", type, TYPES) == "full" else np.empty(0)
    return np.concatenate([mu.ravel(), *map(cov2vec, sigma), pro2vec(pi), tail])


def count_parameters(p: int, g: int, ncov: int, mechanism: bool) -> int:
    return g * p + (1 if ncov == 1 else g) * p * (p + 1) // 2 + g - 1 + 2 * mechanism


def par2list(
    par: Any, g: int | None = None, p: int | None = None, ncov: int = 2, type: str = "full"
) -> Parameters:
    """The inverse of `list2par`. ``g`` or ``p`` may be left out where the length decides it.

    Parameters
    ----------
    par : array
        Packed parameters.
    g : int, optional
        The number of classes.
    p : int, optional
        The number of features.
    ncov : {1, 2}
        1 for a common covariance, and 2 for one per class.
    type : {"full", "ign", "com"}
        Only "full" has ξ.

    Returns
    -------
    Parameters

    Examples
    --------
    >>> gm.par2list([-1, 1, 0, 0, 3, 4], g=2, ncov=1).mu
    array([[-1.,  1.]])
    """
    values, full = vector("par", par), choice("type", type, TYPES) == "full"
    choice("ncov", ncov, (1, 2))
    sizes = [
        (classes, features)
        for classes in (range(2, MOST_CLASSES + 1) if g is None else [whole("g", g, 2)])
        for features in (range(1, isqrt(2 * len(values)) + 1) if p is None else [whole("p", p)])
        if count_parameters(features, classes, ncov, full) == len(values)
    ]
    if len(sizes) != 1:
        raise ValueError(
            f"par has length {len(values)}, which fits {'several models' if sizes else 'no model'} "
            f"with g={g}, p={p}, ncov={ncov} and type={type!r}. Give those that it was packed with."
        )
    g, p = sizes[0]
    end = len(values) - 2 * full
    mu, factors, sticks, xi = np.split(values, [g * p, end - g + 1, end])
    sigma = np.array([vec2cov(factor) for factor in factors.reshape(-1, p * (p + 1) // 2)])
    pi = read_proportions("The proportions in par", vec2pro(sticks))
    mixture = Mixture(pi, mu.reshape(g, p), sigma)
    return read_parameters(
        gaussian_parameters(mixture, numbered_classes(g), None), xi=xi if full else None
    )
