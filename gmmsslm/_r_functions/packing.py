"""Convert between a model's parameters and R's unconstrained vector of them.

These functions are for scripts that use their own optimiser. `gmmsslm` does not use them.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import isqrt
from typing import Literal

import numpy as np
from scipy.special import log_expit

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inputs.arguments import check_sizes, choice, numbers, vector, whole_number
from gmmsslm._inputs.labels import MOST_CLASSES
from gmmsslm._inputs.options import TYPES, default_mechanism
from gmmsslm._results.paralist import (
    Model,
    gaussian_parameters,
    read_covariance,
    read_parameters,
    read_proportions,
    require_xi,
)
from gmmsslm._results.parameters import Parameters, numbered_classes, require_gaussian
from gmmsslm._types import FitType, Numbers

_XI_LENGTH = 2  # R's mechanisms have an intercept and a slope


def cov2vec(sigma: Numbers) -> Array:
    """Convert a covariance matrix to an unconstrained vector.

    Let Σ = R'R be the Cholesky factorisation, with R upper triangular. The vector holds the
    logarithms of the diagonal of R, and then the entries above the diagonal, column by column.

    Parameters
    ----------
    sigma : (p, p) array
        A symmetric, positive definite matrix. A single variance may be given as a number.

    Returns
    -------
    array
        A vector of length p(p + 1)/2.

    See Also
    --------
    vec2cov : The inverse.
    list2par : Convert all of a model's parameters.

    Examples
    --------
    >>> gm.cov2vec([[1, 3], [3, 10]])
    array([0., 0., 3.])

    Here R is [[1, 3], [0, 1]], so the vector is (log 1, log 1, 3).
    """
    matrix = np.atleast_2d(numbers("sigma", sigma))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"sigma must be one square matrix, but has shape {matrix.shape}.")
    # NumPy gives R', whose rows are the columns of R.
    lower = np.linalg.cholesky(read_covariance("sigma", matrix))
    log_diagonal = np.log(np.diag(lower))
    off_diagonal = lower[np.tril_indices(len(lower), k=-1)]
    return np.concatenate([log_diagonal, off_diagonal])


def vec2cov(par: Numbers) -> Array:
    """Convert an unconstrained vector to a covariance matrix.

    This is the inverse of `cov2vec`.

    Parameters
    ----------
    par : array
        A vector of length p(p + 1)/2. It holds the logarithms of the diagonal of an upper
        triangular matrix R, and then the entries above the diagonal, column by column.

    Returns
    -------
    (p, p) array
        The covariance matrix Σ = R'R.

    See Also
    --------
    cov2vec : The inverse.

    Examples
    --------
    >>> gm.vec2cov([0, 0, 3]).tolist()
    [[1.0, 3.0], [3.0, 10.0]]

    This is R'R for R = [[1, 3], [0, 1]].
    """
    values = vector("par", par)
    p = isqrt(2 * len(values))
    if p == 0 or p * (p + 1) != 2 * len(values):
        raise ValueError(f"par must have length p(p+1)/2, such as 1, 3 or 6, not {len(values)}.")
    # An overflow or underflow is reported by the checks below.
    with np.errstate(all="ignore"):
        lower = np.diag(np.exp(values[:p]))
        lower[np.tril_indices(p, k=-1)] = values[p:]
        sigma = lower @ lower.T
    name = "The covariance in par"
    return read_covariance(name, numbers(name, sigma))


def pro2vec(pro: Numbers) -> Array:
    """Convert class proportions to an unconstrained vector, by centred stick-breaking.

    For h = 1, …, g − 1, the entries are

        v_h = log(π_h / Σ_{k>h} π_k) + log(g − h).

    The first term is the log odds of class h against all later classes. The second term makes
    equal proportions correspond to a vector of zeros.

    Parameters
    ----------
    pro : (g,) array
        Two or more positive proportions that sum to 1.

    Returns
    -------
    array
        A vector of length g − 1.

    See Also
    --------
    vec2pro : The inverse.
    list2par : Convert all of a model's parameters.

    Examples
    --------
    >>> gm.pro2vec([0.2, 0.3, 0.5]).round(6)
    array([-0.693147, -0.510826])

    The entries are log(0.2/0.8) + log 2 and log(0.3/0.5).
    """
    pi = read_proportions("pro", pro)
    tail_sums = np.cumsum(pi[::-1])[::-1]  # Σ_{k≥h} π_k
    odds = pi[:-1] / tail_sums[1:]
    n_later_classes = np.arange(len(pi) - 1, 0, -1)  # g − h
    return np.log(odds * n_later_classes)


def vec2pro(vec: Numbers) -> Array:
    """Convert an unconstrained vector to class proportions.

    This is the inverse of `pro2vec`. A stick of length 1 is broken into g pieces. Class h takes the
    fraction expit(v_h − log(g − h)) of what the earlier classes left, and the last class takes the
    rest.

    Parameters
    ----------
    vec : array
        The vector v, of length g − 1.

    Returns
    -------
    (g,) array
        Proportions that sum to 1.

    See Also
    --------
    pro2vec : The inverse.

    Examples
    --------
    >>> gm.vec2pro([0, 0, 0])
    array([0.25, 0.25, 0.25, 0.25])

    A vector of three zeros gives four equal proportions.
    """
    values = vector("vec", vec)
    n_later_classes = np.arange(len(values), 0, -1)  # g − h
    log_odds = values - np.log(n_later_classes)
    log_remaining = np.append(0, np.cumsum(log_expit(-log_odds)))  # (g,)
    log_fractions = np.append(log_expit(log_odds), 0)  # (g,)
    return np.exp(log_remaining + log_fractions)


def list2par(
    p: int | None = None,
    g: int | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    type: FitType = "full",
    *,
    paralist: Model | None = None,
) -> Array:
    """Pack the parameters of a Gaussian mixture into one unconstrained vector.

    The vector holds, in this order:

    1. the means, one class after another;
    2. `cov2vec` of each covariance matrix, or of the common one;
    3. `pro2vec` of the proportions;
    4. ξ₀ and ξ₁, if ``type`` is "full".

    Parameters
    ----------
    p : int, optional
        The number of features. R requires it. Here it is only checked against the model.
    g : int, optional
        The number of classes, which is also only checked.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    xi : (2,) array, optional
        The parameters (ξ₀, ξ₁) in logit q = ξ₀ + ξ₁t, where q is the probability that a row's
        label is missing. By default they are those of ``paralist``. Usually t is the log entropy,
        and ξ₁ > 0 means that hard rows lose their labels. But for two classes with a common
        ``sigma``, t is the squared discriminant, and hard rows lose their labels when ξ₁ < 0. So
        with one feature, ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    type : {"full", "ign", "com"}, default "full"
        The likelihood, as in `gmmsslm`. Only "full" includes ξ. It refuses a model whose mechanism
        is not the default one, because the vector could not say which mechanism is meant.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    array
        The packed parameters.

    See Also
    --------
    par2list : The inverse.
    neg_objective_function : Minus the log-likelihood at such a vector.

    Examples
    --------
    >>> gm.list2par(pi=[0.5, 0.5], mu=[-1, 1], sigma=1, xi=[3, -4])
    array([-1.,  1.,  0.,  0.,  3., -4.])

    The entries are the two means, the log standard deviation, the log odds of class 1, and ξ.
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi=xi)
    check_sizes(p=(p, parameters.p), g=(g, parameters.g))
    mixture = require_gaussian(parameters, "list2par")
    spec = parameters.spec
    if type == "full" and spec.mechanism != default_mechanism(spec, parameters.g):
        raise ValueError(
            "R's vector of parameters cannot say which mechanism xi belongs to, and this model "
            "does not have the default one. Use type='ign' to leave out xi."
        )
    choice("type", type, TYPES)
    packed_xi = require_xi(parameters) if type == "full" else np.empty(0)
    packed_covariances = [cov2vec(covariance) for covariance in mixture.sigma]
    return np.concatenate([mixture.mu.ravel(), *packed_covariances, pro2vec(mixture.pi), packed_xi])


def count_parameters(p: int, g: int, ncov: int, mechanism: bool) -> int:
    """Return the number of free parameters of R's model, with ξ if ``mechanism`` is true."""
    n_matrices = 1 if ncov == 1 else g
    n_covariance_entries = n_matrices * p * (p + 1) // 2
    n_xi = _XI_LENGTH if mechanism else 0
    return g * p + n_covariance_entries + (g - 1) + n_xi


def _find_sizes(
    length: int, *, g: int | None, p: int | None, ncov: int, type: FitType
) -> tuple[int, int]:
    """Return the only g and p that agree with those given and with the length of the vector."""
    possible_g: Sequence[int] = range(2, MOST_CLASSES + 1)
    if g is not None:
        possible_g = [whole_number("g", g, 2)]
    # One covariance matrix alone takes more than p²/2 entries.
    possible_p: Sequence[int] = range(1, isqrt(2 * length) + 1)
    if p is not None:
        possible_p = [whole_number("p", p)]

    matches = []
    for n_classes, n_features in product(possible_g, possible_p):
        if count_parameters(n_features, n_classes, ncov, mechanism=type == "full") == length:
            matches.append((n_classes, n_features))
    if len(matches) != 1:
        models = "several models" if matches else "no model"
        raise ValueError(
            f"par has length {length}, which fits {models} with g={g}, p={p}, ncov={ncov} and "
            f"type={type!r}. Give the values of these arguments that par was packed with."
        )
    return matches[0]


def par2list(
    par: Numbers,
    g: int | None = None,
    p: int | None = None,
    ncov: Literal[1, 2] = 2,
    type: FitType = "full",
) -> Parameters:
    """Unpack a vector into the parameters of a Gaussian mixture.

    This is the inverse of `list2par`.

    Parameters
    ----------
    par : array
        The parameters, as `list2par` packs them.
    g : int, optional
        The number of classes. It may be left out if the length of ``par`` determines it.
    p : int, optional
        The number of features. It may be left out if the length of ``par`` determines it.
    ncov : {1, 2}, default 2
        1 if the classes have a common covariance matrix, and 2 if each has its own.
    type : {"full", "ign", "com"}, default "full"
        The likelihood, as in `gmmsslm`. Only for "full" does ``par`` end with (ξ₀, ξ₁). Hard
        rows lose their labels when ξ₁ > 0. The exception is two classes with a common
        covariance (``ncov=1``), for which the mechanism uses the squared discriminant in place
        of the log entropy, and hard rows lose their labels when ξ₁ < 0.

    Returns
    -------
    Parameters
        ``pi``, ``mu``, ``sigma`` and, for the type "full", ``xi``. The classes are 1, …, g.

    See Also
    --------
    list2par : The inverse.

    Examples
    --------
    >>> gm.par2list([-1, 1, 0, 0, 3, -4], g=2, ncov=1).mu
    array([[-1.,  1.]])

    With two classes and a common variance, six entries imply one feature. The means come first.
    """
    values = vector("par", par)
    choice("type", type, TYPES)
    ncov = choice("ncov", ncov, (1, 2))
    g, p = _find_sizes(len(values), g=g, p=p, ncov=ncov, type=type)

    has_xi = type == "full"
    xi_start = len(values) - _XI_LENGTH if has_xi else len(values)
    pi_start = xi_start - (g - 1)
    sigma_start = g * p
    mu, packed_sigma, packed_pi, xi = np.split(values, [sigma_start, pi_start, xi_start])

    packed_covariances = packed_sigma.reshape(-1, p * (p + 1) // 2)  # a row for each matrix
    sigma = np.array([vec2cov(packed) for packed in packed_covariances])
    pi = read_proportions("The proportions in par", vec2pro(packed_pi))
    mixture = Mixture(pi, mu.reshape(g, p), sigma)
    parameters = gaussian_parameters(mixture, numbered_classes(g), features=None)
    return read_parameters(paralist=parameters, xi=xi if has_xi else None)
