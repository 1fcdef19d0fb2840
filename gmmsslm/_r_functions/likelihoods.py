"""Log-likelihoods at given parameters, with all constants kept."""

from dataclasses import replace
from typing import Any

from gmmsslm._fitting.likelihoods import LogLikelihoods, log_likelihoods
from gmmsslm._inputs.arguments import choice
from gmmsslm._inputs.covariates import Covariates
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.options import TYPES
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_judged, require_complete, split_columns
from gmmsslm._r_functions.packing import par2list
from gmmsslm._results.fitted import require_parameters
from gmmsslm._results.paralist import as_fitted, read_parameters, require_xi
from gmmsslm._results.parameters import Parameters, covariates_in


def _parts(data: Study, parameters: Parameters, mechanism: bool) -> LogLikelihoods:
    xi = require_xi(parameters)[None] if mechanism else None
    return log_likelihoods(parameters.rule.select(None), parameters.spec, xi, data.sample())


def _with_covariates(dat: Any, zm: Any, parameters: Parameters, na_values: Any) -> Study:
    data = read_judged(dat, zm, parameters, "zm", na_values)
    return replace(data, covariates=Covariates(covariates_in(dat, parameters)))


def _total(data: Study, parameters: Parameters, mechanism: bool) -> float:
    return float(_parts(data, parameters, mechanism).total[0])


def loglk_ig(
    dat: Any,
    zm: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    *,
    paralist: Any = None,
    na_values: Any = None,
) -> float:
    """The ignorable log-likelihood: Σ_labelled log π_z f_z(y) + Σ_unlabelled log Σ_k π_k f_k(y).

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    Examples
    --------
    >>> round(gm.loglk_ig([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1), 4)
    -3.031
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    return _total(read_judged(dat, zm, parameters, "zm", na_values), parameters, False)


def loglk_miss(
    dat: Any,
    zm: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    *,
    paralist: Any = None,
    na_values: Any = None,
) -> float:
    """The log-likelihood of which labels are missing: Σ m log q + (1 − m) log(1 − q).

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    xi : array, optional
        The mechanism's parameters: by default its intercept and slope.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    >>> round(gm.loglk_miss([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1, xi=[0, -1]), 4)
    -0.7113
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi)
    return float(
        _parts(_with_covariates(dat, zm, parameters, na_values), parameters, True).missingness[0]
    )


def loglk_full(
    dat: Any,
    zm: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    *,
    paralist: Any = None,
    na_values: Any = None,
) -> float:
    """The full log-likelihood, the sum of `loglk_ig` and `loglk_miss`.

    As in R, it knows only ``dat`` and ``zm``. With other parts of a study, see a fit's ``loglik``.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    xi : array, optional
        The mechanism's parameters: by default its intercept and slope.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    >>> round(gm.loglk_full([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1, xi=[0, -1]), 4)
    -3.7423
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi)
    return _total(_with_covariates(dat, zm, parameters, na_values), parameters, True)


def neg_objective_function(
    dat: Any,
    zm: Any,
    g: int | None = None,
    par: Any = None,
    ncov: int = 2,
    type: str = "full",
    *,
    na_values: Any = None,
) -> float:
    """Minus the log-likelihood of this ``type``, at parameters packed by `list2par`.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    g : int, optional
        The number of classes; checked if given.
    par : array
        Packed parameters.
    ncov : {1, 2}
        1 for a common covariance, and 2 for one per class.
    type : {"full", "ign", "com"}
        Only "full" has ξ.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    Examples
    --------
    >>> par = gm.list2par(pi=[0.5, 0.5], mu=[-1, 1], sigma=1, type="ign")
    >>> round(gm.neg_objective_function([-1, 0], [1, None], 2, par, ncov=1, type="ign"), 4)
    3.031
    """
    table, (zm,) = split_columns(as_table(dat, "dat"), zm=zm)
    parameters = par2list(par, g, table.shape[1], ncov, choice("type", type, TYPES))
    data = read_judged(table, zm, parameters, "zm", na_values)
    if type == "com":
        require_complete(data.labels, "With type='com', zm", "Use type='full' or 'ign'.")
    return -_total(data, parameters, type == "full")


def mean_loglik(dat: Any, clust: Any, paralist: Any, *, na_values: Any = None) -> float:
    """The mean of log π_z f_z(y) over labelled rows: on held-out rows, the surrogate loss negated.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    clust : labels, or the name of a column of ``dat``
        Every row's true class.
    paralist : a fit, parameters or a dict
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    float

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> round(gm.mean_loglik([-1, 1], [1, 2], {"pi": [0.5, 0.5], "mu": [-1, 1], "sigma": 1}), 4)
    -1.6121
    """
    parameters = require_parameters(as_fitted(paralist), "mean_loglik")
    if not parameters.has_density:
        raise ValueError(
            "mean_loglik needs a density of the features, and a logistic fit has none."
        )
    data = read_judged(dat, clust, parameters, "clust", na_values)
    require_complete(data.labels, "clust")
    if not data.features.n:
        raise ValueError("dat has no rows, so there is no mean.")
    return _total(data, parameters, False) / data.features.n
