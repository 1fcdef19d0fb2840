"""Log-likelihoods at given parameters. They include all constants, such as log 2π."""

from __future__ import annotations

from typing import Literal

from gmmsslm._fitting.likelihoods import LogLikelihoods, log_likelihoods
from gmmsslm._inputs.arguments import choice, numbers
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.options import TYPES
from gmmsslm._inputs.reading import Data
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import read_test_data, require_complete, split_columns
from gmmsslm._r_functions.evaluation_rows import read_evaluation_rows
from gmmsslm._r_functions.packing import par2list
from gmmsslm._results.fitted import require_parameters
from gmmsslm._results.paralist import Model, as_fitted, read_parameters, require_xi
from gmmsslm._results.parameters import Parameters
from gmmsslm._types import FitType, LabelColumn, MissingCodes, Numbers, Table


def _terms(study: Study, parameters: Parameters, *, with_mechanism: bool) -> LogLikelihoods:
    """Return the terms of the study's log-likelihood, each as a batch of one, (1,)."""
    xi = require_xi(parameters)[None] if with_mechanism else None
    rules = parameters.rule.select(None)
    return log_likelihoods(rules, parameters.spec, xi, study.sample())


def _log_likelihood(study: Study, parameters: Parameters, *, with_mechanism: bool) -> float:
    """Return the full log-likelihood or, without the mechanism, the ignorable one."""
    terms = _terms(study, parameters, with_mechanism=with_mechanism)
    return float(terms.total[0])


def loglk_ig(
    dat: Data,
    zm: LabelColumn | None = None,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    *,
    paralist: Model | None = None,
    na_values: MissingCodes = None,
) -> float:
    """Compute the ignorable log-likelihood, which does not model why labels are missing.

    A labelled row contributes the joint density of its features y and its class z. An unlabelled
    row contributes the density of the mixture:

        log L_ig = Σ_labelled log π_z f_z(y) + Σ_unlabelled log Σ_k π_k f_k(y),

    where π_k is the proportion of class k and f_k is its density.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name. A `study` takes the place of
        ``dat`` and ``zm``, and its weights, late classes, unseen rows and covariates are used.
        If ``dat`` and ``zm`` are the training rows of the fit ``paralist``, they have those
        parts of the fit. Give ``study(dat, zm)`` to leave them out. Votes are refused.
    zm : (n,) labels or str
        Each row's class, or the name of the column of ``dat`` that holds the classes. None,
        NaN, NA and empty text mean that a row is unlabelled. If the model's classes have no
        names, they are 1, …, g.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes. A whole model may be given here in place of ``paralist``.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        The log-likelihood, with all of its constants.

    See Also
    --------
    loglk_miss : The log-likelihood of which labels are missing.
    loglk_full : The sum of the two.

    Examples
    --------
    >>> round(gm.loglk_ig([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1), 4)
    -3.031

    With φ the standard normal density, this is log 0.5φ(0) for the labelled row plus log φ(1) for
    the unlabelled one.
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    fit = pi if paralist is None else paralist
    study = read_evaluation_rows(dat, zm, parameters, fit, na_values, with_mechanism=False)
    return _log_likelihood(study, parameters, with_mechanism=False)


def loglk_miss(
    dat: Data,
    zm: LabelColumn | None = None,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
    na_values: MissingCodes = None,
) -> float:
    """Compute the log-likelihood of which labels are missing.

    Let m be 1 if a row's label is missing and 0 otherwise, and let q be the probability that m is
    1. As in a logistic regression, the log-likelihood is a sum over the rows:

        log L_miss = Σ [m log q + (1 − m) log(1 − q)].

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name. A `study` takes the place of
        ``dat`` and ``zm``, and its weights, late classes, unseen rows and covariates are used.
        If ``dat`` and ``zm`` are the training rows of the fit ``paralist``, they have those
        parts of the fit. Give ``study(dat, zm)`` to leave them out. Votes are refused.
    zm : (n,) labels or str
        Each row's class, or the name of the column of ``dat`` that holds the classes. None,
        NaN, NA and empty text mean that a row is unlabelled. If the model's classes have no
        names, they are 1, …, g.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes. A whole model may be given here in place of ``paralist``.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    xi : array, optional
        The parameters ξ of the missingness mechanism, by default those of ``paralist``. Unless
        another mechanism is named, they are (ξ₀, ξ₁) in logit q = ξ₀ + ξ₁t, where q is the
        probability that a row's label is missing. Usually t is the log entropy, and ξ₁ > 0
        means that hard rows lose their labels. But for two classes with a common ``sigma``, t
        is the squared discriminant, and hard rows lose their labels when ξ₁ < 0. So with one
        feature, ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
        A full fit also supplies its mechanism.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        The log-likelihood of the missing-label indicators.

    See Also
    --------
    loglk_ig : The log-likelihood of the features and the observed labels.
    loglk_full : The sum of the two.
    rlabel : Simulate the missing-label indicators.

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    >>> round(gm.loglk_miss([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1, xi=[0, -1]), 4)
    -0.7113

    The variance is common, so t is the squared discriminant, which is 4 for the labelled row and 0
    for the unlabelled one. Their q are 0.018 and 0.5, and the result is log 0.982 + log 0.5.
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi=xi)
    fit = pi if paralist is None else paralist
    study = read_evaluation_rows(dat, zm, parameters, fit, na_values, with_mechanism=True)
    terms = _terms(study, parameters, with_mechanism=True)
    return float(terms.missingness[0])


def loglk_full(
    dat: Data,
    zm: LabelColumn | None = None,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
    na_values: MissingCodes = None,
) -> float:
    """Compute the full log-likelihood, which includes the model of why labels are missing.

    It is the sum of `loglk_ig` and `loglk_miss`:

        log L_full = log L_ig + log L_miss.

    On the training rows of a full fit, it equals the fit's ``loglik``.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name. A `study` takes the place of
        ``dat`` and ``zm``, and its weights, late classes, unseen rows and covariates are used.
        If ``dat`` and ``zm`` are the training rows of the fit ``paralist``, they have those
        parts of the fit. Give ``study(dat, zm)`` to leave them out. Votes are refused.
    zm : (n,) labels or str
        Each row's class, or the name of the column of ``dat`` that holds the classes. None,
        NaN, NA and empty text mean that a row is unlabelled. If the model's classes have no
        names, they are 1, …, g.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes. A whole model may be given here in place of ``paralist``.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    xi : array, optional
        The parameters ξ of the missingness mechanism, by default those of ``paralist``. Unless
        another mechanism is named, they are (ξ₀, ξ₁) in logit q = ξ₀ + ξ₁t, where q is the
        probability that a row's label is missing. Usually t is the log entropy, and ξ₁ > 0
        means that hard rows lose their labels. But for two classes with a common ``sigma``, t
        is the squared discriminant, and hard rows lose their labels when ξ₁ < 0. So with one
        feature, ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
        A full fit also supplies its mechanism.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        The log-likelihood, with all of its constants.

    See Also
    --------
    gmmsslm : Maximise this log-likelihood.
    loglk_ig, loglk_miss : Its two terms.

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    >>> round(gm.loglk_full([-1, 0], [1, None], [0.5, 0.5], [-1, 1], 1, xi=[0, -1]), 4)
    -3.7423

    This is the sum of −3.031 from `loglk_ig` and −0.7113 from `loglk_miss`.
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi=xi)
    fit = pi if paralist is None else paralist
    study = read_evaluation_rows(dat, zm, parameters, fit, na_values, with_mechanism=True)
    return _log_likelihood(study, parameters, with_mechanism=True)


def neg_objective_function(
    dat: Table,
    zm: LabelColumn,
    g: int | None = None,
    par: Numbers | None = None,
    ncov: Literal[1, 2] = 2,
    type: FitType = "full",
    *,
    na_values: MissingCodes = None,
) -> float:
    """Compute minus the log-likelihood at a vector of parameters, for use with an optimiser.

    The result is minus `loglk_full` for ``type="full"``, and minus `loglk_ig` for the other types.
    The type "com" also requires that every row is labelled.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation, and the columns in the order of ``par``.
    zm : (n,) labels or str
        Each row's class, from 1 to g, or the name of the column of ``dat`` that holds the classes.
        None, NaN, NA and empty text mean that a row is unlabelled.
    g : int, optional
        The number of classes. By default it is found from the length of ``par``.
    par : array
        The parameters, as `list2par` packs them. This argument is required.
    ncov : {1, 2}, default 2
        1 if the classes have a common covariance matrix, and 2 if each has its own.
    type : {"full", "ign", "com"}, default "full"
        The likelihood, as in `gmmsslm`. Only for "full" does ``par`` end with (ξ₀, ξ₁). Hard
        rows lose their labels when ξ₁ > 0. The exception is two classes with a common
        covariance (``ncov=1``), for which the mechanism uses the squared discriminant in place
        of the log entropy, and hard rows lose their labels when ξ₁ < 0.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        Minus the log-likelihood.

    See Also
    --------
    list2par, par2list : Convert between the parameters and the vector ``par``.

    Examples
    --------
    >>> par = gm.list2par(pi=[0.5, 0.5], mu=[-1, 1], sigma=1, type="ign")
    >>> round(gm.neg_objective_function([-1, 0], [1, None], 2, par, ncov=1, type="ign"), 4)
    3.031

    This is minus the value in the example of `loglk_ig`.
    """
    table, (zm,) = split_columns(as_table(dat, "dat"), zm=zm)
    choice("type", type, TYPES)
    parameters = par2list(numbers("par", par), g=g, p=table.shape[1], ncov=ncov, type=type)
    study = read_test_data(table, zm, parameters, "zm", na_values)
    if type == "com":
        require_complete(study.labels, "With type='com', zm", "Use type='full' or 'ign'.")
    return -_log_likelihood(study, parameters, with_mechanism=type == "full")


def mean_loglik(
    dat: Table, clust: LabelColumn, paralist: Model, *, na_values: MissingCodes = None
) -> float:
    """Compute the mean log-likelihood of rows whose classes are known.

    For n rows with the features y and the classes z, it is

        (1/n) Σ log π_z f_z(y),

    where π_z is the proportion of the class and f_z is its density. On held-out rows this is minus
    the surrogate loss of Loog, Krijthe and Jensen (2016), so larger values are better. Compare it
    only between fits to the same features.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
    clust : (n,) labels or str
        The true class of every row, or the name of the column of ``dat`` that holds them. If
        the model's classes have no names, they are 1, …, g.
    paralist : fitted model or dict
        A fit, its parameters, or a dict with the keys "pi", "mu" and "sigma". The model must have
        a density for the features, which a logistic fit lacks.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        The log-likelihood per row.

    See Also
    --------
    loglk_ig : The total log-likelihood, which allows unlabelled rows.
    erate : The error rate on the same rows.

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> round(gm.mean_loglik([-1, 1], [1, 2], {"pi": [0.5, 0.5], "mu": [-1, 1], "sigma": 1}), 4)
    -1.6121

    Both rows lie at the means of their classes, so each contributes log(0.5/√(2π)).
    """
    parameters = require_parameters(as_fitted(paralist), "mean_loglik")
    if not parameters.has_density:
        raise ValueError(
            "mean_loglik needs a density of the features, and a logistic fit has none."
        )
    study = read_test_data(dat, clust, parameters, "clust", na_values)
    require_complete(study.labels, "clust")
    if not study.n:
        raise ValueError("dat has no rows, so there is no mean log-likelihood.")
    return _log_likelihood(study, parameters, with_mechanism=False) / study.n
