"""Posterior probabilities, entropies, predicted classes and error rates under given parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.mixture import Mixture, linear_error, linear_rule
from gmmsslm._inputs.arguments import check_sizes, listing, vector
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_rows, read_test_data, require_complete
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.outputs import classes, entropies, probabilities
from gmmsslm._results.paralist import Model, read_classifier, read_parameters
from gmmsslm._results.parameters import Parameters, require_gaussian
from gmmsslm._types import LabelColumn, MissingCodes, Numbers, Table
from gmmsslm._warnings import warn

_MAX_PRINTED_ROWS = 80


def _refuse_model_as_size(second_argument: object) -> None:
    """Refuse a model that was passed by position, where R's order has ``n`` or ``p``."""
    if isinstance(second_argument, Fitted | Mapping):
        raise ValueError(
            "The second argument is a size (n or p), as in R, but a model was given. "
            "Pass the model as paralist=."
        )


def _read_features(
    dat: Table, model: Fitted, *, n: int | None = None, p: int | None, g: int | None
) -> Features:
    """Read the model's features from ``dat``, and check the sizes that the user stated."""
    features = read_rows(dat, model)
    check_sizes(n=(n, features.n), p=(p, features.p), g=(g, model.g))
    return features


def get_clusterprobs(
    dat: Table,
    n: int | None = None,
    p: int | None = None,
    g: int | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    paralist: Model | None = None,
) -> pd.DataFrame | Array:
    """Compute each row's posterior probability of belonging to each class.

    For a row with the features y, the posterior probability of class k is

        τ_k = π_k f_k(y) / Σ_h π_h f_h(y),

    where π_k is the proportion of the class and f_k is its density.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
    n : int, optional
        The number of rows. R requires it. Here it is only checked against ``dat``.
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
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    DataFrame or (n, g) array
        One column for each class. Each row sums to 1. The result is a DataFrame if ``dat`` is one.

    See Also
    --------
    predict : The same probabilities from a fit, with confidence intervals on request.
    get_entropy : How uncertain each row's class is.

    Examples
    --------
    >>> gm.get_clusterprobs([0.0], pi=[0.25, 0.75], mu=[-1, 1], sigma=1).round(3)
    array([[0.25, 0.75]])

    The row lies halfway between the means, so its posterior probabilities are just the class
    proportions.
    """
    _refuse_model_as_size(p if n is None else n)
    model = read_classifier(pi, mu, sigma, paralist)
    features = _read_features(dat, model, n=n, p=p, g=g)
    return probabilities(model, features, model.scores(features))


def get_entropy(
    dat: Table,
    n: int | None = None,
    p: int | None = None,
    g: int | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    paralist: Model | None = None,
) -> pd.Series | Array:
    """Compute the Shannon entropy of each row's posterior class probabilities.

    The entropy measures how hard a row is to classify. With natural logarithms, it is

        e = −Σ_k τ_k log τ_k,

    where τ_k is the posterior probability of class k. It is 0 if the class is certain, and log g
    if all g classes are equally probable.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
    n : int, optional
        The number of rows. R requires it. Here it is only checked against ``dat``.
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
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    Series or (n,) array
        The entropies. The result is a Series if ``dat`` is a DataFrame.

    See Also
    --------
    get_clusterprobs : The posterior probabilities themselves.
    plot_missingness : How missing labels are related to the entropy.

    Examples
    --------
    >>> gm.get_entropy([0.0, 3.0], pi=[0.5, 0.5], mu=[-1, 1], sigma=1).round(3)
    array([0.693, 0.017])

    The first row lies on the boundary between the classes, so it has the largest possible entropy,
    log 2. The second row almost certainly belongs to class 2.
    """
    _refuse_model_as_size(p if n is None else n)
    model = read_classifier(pi, mu, sigma, paralist)
    features = _read_features(dat, model, n=n, p=p, g=g)
    return entropies(model, features, model.scores(features))


def bayesclassifier(
    dat: Table,
    p: int | None = None,
    g: int | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    paralist: Model | None = None,
) -> pd.Series | Array:
    """Assign each row to its most probable class, by Bayes' rule.

    A row with the features y goes to the class k with the largest π_k f_k(y), where π_k is the
    proportion of the class and f_k is its density. An exact tie goes to the earliest class.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
        A plain vector is read as one row, unless the model has a single feature.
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
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    Series or (n,) array
        Each row's predicted class. If the model's classes have no names, they are 1, …, g. The
        result is a Series if ``dat`` is a DataFrame.

    See Also
    --------
    predict : Classify with a fit, allowing for costs or for another prevalence.
    erate : The error rate of these predictions.

    Examples
    --------
    >>> gm.bayesclassifier([-0.5, 3.0], pi=[0.5, 0.5], mu=[-1, 1], sigma=1)
    array([1, 2])

    The classes have equal proportions and variances, so each row goes to the nearer mean.
    """
    _refuse_model_as_size(p)
    model = read_classifier(pi, mu, sigma, paralist)
    features = _read_features(dat, model, p=p, g=g)
    return classes(model, features, model.scores(features))


def weighted_error(pi: Array, true_codes: Array, is_wrong: Array) -> float:
    """Return Σ_k π_k r_k / Σ_k π_k, where r_k is the error rate among the rows of class k.

    ``pi`` is (g,), and the other arrays are (n,). The sums omit any class that has no rows.
    """
    g = len(pi)
    class_sizes = np.bincount(true_codes, minlength=g)
    class_errors = np.bincount(true_codes, weights=is_wrong, minlength=g)
    is_present = class_sizes > 0
    error_rates = class_errors[is_present] / class_sizes[is_present]
    return float(error_rates @ pi[is_present] / pi[is_present].sum())


def erate(
    dat: Table,
    p: int | None = None,
    g: int | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    paralist: Model | None = None,
    clust: LabelColumn | None = None,
    *,
    na_values: MissingCodes = None,
) -> float:
    """Estimate the error rate of a classifier on rows whose true classes are known.

    As in R, the estimate is

        Σ_k π_k r_k,

    where r_k is the proportion of the rows of class k that are assigned to another class. The
    weights π_k are the model's class proportions, and not those of ``clust``. So the result usually
    differs from the plain proportion of misclassified rows. It is optimistic if the model was
    fitted to the same rows.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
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
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
    clust : (n,) labels or str
        The true class of every row, or the name of the column of ``dat`` that holds them. If
        the model's classes have no names, they are 1, …, g.
        This argument is required.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    float
        The error rate, between 0 and 1.

    Warns
    -----
    DataWarning
        If ``clust`` has no row of some class. That class is left out, and the other weights are
        rescaled to sum to 1.

    See Also
    --------
    errorrate : The exact error rate of a linear rule.
    true_error : The error rate of a classifier under a known model.
    assess : Cross-validated accuracy, with confidence intervals.

    Examples
    --------
    >>> gm.erate([-2, 1, 3], pi=[0.5, 0.5], mu=[-1, 1], sigma=1, clust=[1, 1, 2])
    0.25

    One of the two rows of class 1 is misclassified, and the row of class 2 is not. So the error
    rate is 0.5 × 1/2 + 0.5 × 0, although a third of the rows are misclassified.
    """
    _refuse_model_as_size(p)
    model = read_classifier(pi, mu, sigma, paralist)
    study = read_test_data(dat, clust, model, "clust", na_values)
    features = study.features
    check_sizes(p=(p, features.p), g=(g, model.g))
    require_complete(study.labels, "clust")
    if not features.n:
        raise ValueError("dat has no rows, so there is no error rate.")

    true_codes = study.labels.codes
    is_absent = np.bincount(true_codes, minlength=model.g) == 0
    if is_absent.any():
        warn(
            f"clust has no row of class {listing(model.classes[is_absent])}. The error rate is "
            "that of the other classes, with their weights renormalised to sum to 1."
        )
    predicted_codes = model.classify(features, model.scores(features))
    return weighted_error(model.proportions, true_codes, predicted_codes != true_codes)


@dataclass(frozen=True, eq=False, repr=False)
class Discriminant(Record):
    """The result of `discriminant_beta`: a linear rule for two classes.

    The rule predicts the first class for the features y if ``beta0 + y @ beta`` is positive.

    Attributes
    ----------
    beta0 : float
        The intercept β₀.
    beta : DataFrame or (p, 1) array
        The slopes β, as one column. This is a DataFrame if the features have names.
    """

    beta0: float
    beta: pd.DataFrame | Array

    def _heading(self) -> list[str]:
        """Return the sentence above the printed table."""
        return ["Linear discriminant: predict the first class if beta0 + y @ beta is positive."]

    def _table(self) -> pd.DataFrame:
        """Return the intercept and the slopes, one to a row."""
        if isinstance(self.beta, pd.DataFrame):
            names = self.beta.index.tolist()
        else:
            names = [f"x{j + 1}" for j in range(len(self.beta))]
        terms = ["beta0"] + [f"beta[{name}]" for name in names]
        return pd.DataFrame({"coefficient": np.append(self.beta0, self.beta)}, index=terms)

    def __repr__(self) -> str:
        """Describe the rule, and list its coefficients."""
        table = self._table().to_string(float_format=number_text, max_rows=_MAX_PRINTED_ROWS)
        return as_text(self._heading(), table, [])

    def _repr_html_(self) -> str:
        """Return the same printout for a notebook."""
        return as_html(self._heading(), self._table(), [])


def _require_linear_rule(parameters: Parameters, function: str) -> Mixture:
    """Return the mixture if its Bayes rule is one linear function, or refuse ``function``."""
    mixture = require_gaussian(parameters, function)
    if parameters.g != 2 or parameters.ncov != 1:
        raise ValueError(f"{function} needs two classes and a common p×p sigma (ncov=1).")
    return mixture


def discriminant_beta(
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    *,
    paralist: Model | None = None,
) -> Discriminant:
    """Compute the linear discriminant of two Gaussian classes with a common covariance.

    The discriminant is the posterior log odds of the first class, log(τ₁/τ₂) = β₀ + β'y, with

        β = Σ⁻¹(μ₁ − μ₂),      β₀ = log(π₁/π₂) − β'(μ₁ + μ₂)/2.

    Bayes' rule predicts the first class where the discriminant is positive.

    Parameters
    ----------
    pi : (2,) array, optional
        The two class proportions. A whole model may be given here in place of ``paralist``.
    mu : (p, 2) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features.
    sigma : (p, p) array, optional
        The common covariance matrix, or one variance if there is a single feature.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    Discriminant
        The intercept ``beta0``, and the slopes ``beta`` as a p×1 column.

    See Also
    --------
    errorrate : The exact error rate of such a rule.

    Examples
    --------
    >>> rule = gm.discriminant_beta([0.5, 0.5], [3, 1], 1)
    >>> rule.beta0, rule.beta
    (-4.0, array([[2.]]))

    The log odds of the first class are −4 + 2y, so that class is predicted when y is above 2.
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    mixture = _require_linear_rule(parameters, "discriminant_beta")
    beta0, beta = linear_rule(mixture)
    if parameters.features is None:
        return Discriminant(float(beta0), beta[:, None])
    return Discriminant(float(beta0), pd.DataFrame({"beta": beta}, index=parameters.features))


def errorrate(
    beta0: float,
    beta: Numbers,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    *,
    paralist: Model | None = None,
) -> float:
    """Compute the exact error rate of a linear rule, for two classes with a common covariance.

    The rule predicts the first class if β₀ + β'y is positive. When the rows come from the given
    Gaussian mixture, its error rate is

        π₁ Φ(−(β₀ + β'μ₁)/s) + π₂ Φ((β₀ + β'μ₂)/s),      s² = β'Σβ,

    where Φ is the standard normal distribution function. The rule need not be the Bayes rule of
    that mixture. For example, it may have been estimated from a sample.

    Parameters
    ----------
    beta0 : float
        The rule's intercept β₀.
    beta : (p,) or (p, 1) array
        The rule's slopes β. A Series or DataFrame whose index holds the names of the model's
        features is matched to them by name.
    pi : (2,) array, optional
        The two class proportions. A whole model may be given here in place of ``paralist``.
    mu : (p, 2) array, optional
        The class means, with one column for each class.
    sigma : (p, p) array, optional
        The common covariance matrix, or one variance if there is a single feature.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.

    Returns
    -------
    float
        The probability that the rule misclassifies a new row.

    See Also
    --------
    discriminant_beta : The coefficients of the Bayes rule.
    erate : The error rate on a sample.
    true_error : The error rate of other classifiers, under other models.

    Examples
    --------
    >>> round(gm.errorrate(0, [1], [0.5, 0.5], [1, -1], 1), 4)
    0.1587

    Each mean lies one standard deviation from the boundary y = 0, so the error rate is Φ(−1).
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    mixture = _require_linear_rule(parameters, "errorrate")
    names = parameters.features
    if (
        isinstance(beta, pd.Series | pd.DataFrame)
        and names is not None
        and set(beta.index) == set(names)
    ):
        beta = beta.loc[names]
    intercept = vector("beta0", beta0, 1)
    slopes = vector("beta", beta, parameters.p)
    error_rates = linear_error(intercept, slopes[None], mixture)  # for a batch of one rule
    return float(error_rates[0])
