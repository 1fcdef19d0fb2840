"""What the mechanism is worth in large samples, and the true error of a rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.external import ExternalFit, ExternalMethod
from gmmsslm._families.shared.mixture import Mixture, linear_rule
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._fitting.likelihoods import NO_COVARIATES, missing_probability
from gmmsslm._inference.model_checks import warn_if_not_the_classes
from gmmsslm._inputs.arguments import choice, listing, vector, whole
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.options import plain_spec
from gmmsslm._inputs.tables import read_rows
from gmmsslm._r_functions.packing import count_parameters
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import as_fitted, paraextract, read_parameters, require_xi
from gmmsslm._results.parameters import Parameters, reordered, require_gaussian
from gmmsslm._simulation.excess import excess_by_integration, excess_by_quadrature
from gmmsslm._simulation.integration import Nodes, nodes_of, true_errors
from gmmsslm._types import Seed

_SHIFTS = 4


@dataclass(frozen=True)
class AsymptoticEfficiency(Record):
    """The result of `are`."""

    missing: float
    full_vs_com: float
    full_vs_ign: float
    full_vs_mcar: float
    relative_se: float

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame([dict(self)])


def read_design(pi: Any, mu: Any, sigma: Any, xi: Any, paralist: Any = None) -> Parameters:
    """A model with its mechanism. The ξ that an ignorable fit echoes is no estimate."""
    model = pi if paralist is None else paralist
    warn_if_not_the_classes(model)
    models = [paraextract(x) if isinstance(x, Fitted) else x for x in (pi, paralist)]
    parameters = read_parameters(models[0], mu, sigma, models[1], xi)
    require_xi(parameters)
    return parameters._changed(spec=parameters.spec._replace(prior=0.0, density_weight=1.0))


def _require_regular(truth: Mixture) -> None:
    (g, p), ncov = truth.mu.shape, min(len(truth.sigma), 2)
    if count_parameters(p, g, ncov, True) > MOST_PARAMETERS:
        raise ValueError(f"are is limited to {MOST_PARAMETERS} parameters. Use fewer features.")
    sigma = np.broadcast_to(truth.sigma, (g, p, p))
    for k, other in combinations(range(g), 2):
        if np.array_equal(truth.mu[k], truth.mu[other]) and np.array_equal(sigma[k], sigma[other]):
            raise ValueError(
                f"Columns {k} and {other} of mu and sigma are the same class, so there is no "
                "border between them and no first-order theory. Use simulate_efficiency."
            )


def are(
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    *,
    paralist: Any = None,
    method: str = "auto",
    points: int = 2**14,
    rng: Seed = 0,
) -> AsymptoticEfficiency:
    """The asymptotic relative efficiency of the full estimator's Bayes rule, for Gaussian classes.

    Each ratio is another rule's expected excess error over the full rule's, so 2 means that the
    other needs twice the rows.

    Parameters
    ----------
    pi, mu, sigma, xi, paralist
        The true model. ``are(fit)`` uses a full fit's estimates.
    method : {"auto", "quadrature", "qmc"}
        "auto" uses quadrature for two classes with a common covariance, else quasi-Monte Carlo.
    points, rng
        For "qmc": points per class, in each of four randomly shifted sets.

    Returns
    -------
    AsymptoticEfficiency
        ``missing``, the expected share of missing labels γ; ``full_vs_com``, against complete
        labels; ``full_vs_ign``, against ignoring the mechanism on the same sample;
        ``full_vs_mcar``, against a sample with as many labels missing completely at random; and
        ``relative_se``, the largest relative standard error of the three ratios from integration (0
        for quadrature).

    See Also
    --------
    are_curves, simulate_efficiency

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> result = gm.are([0.5, 0.5], [1, -1], 1, xi=[1, -0.5])
    >>> round(result.missing, 3), round(result.full_vs_com, 2), round(result.full_vs_ign, 2)
    (0.305, 2.79, 5.23)
    """
    design = read_design(pi, mu, sigma, xi, paralist)
    truth, xi = require_gaussian(design, "are"), require_xi(design)
    if design.covariates:
        raise ValueError(NO_COVARIATES)
    spec = plain_spec(truth)._replace(mechanism=design.mechanism)
    linear = design.g == 2 and spec.common and spec.mechanism == "margin"
    if choice("method", method, ("auto", "quadrature", "qmc")) == "quadrature" and not linear:
        raise ValueError(
            "Quadrature needs two classes, a common p×p sigma and R's link. Use method='qmc'."
        )
    _require_regular(truth)
    try:
        if linear and method != "qmc":
            delta = np.sqrt(linear_rule(truth)[1] @ (truth.mu[0] - truth.mu[1]))
            runs = excess_by_quadrature(truth.pi[0], delta, truth.mu.shape[1], xi)[None]
        else:
            count, generator = whole("points", points, 256), np.random.default_rng(rng)
            runs = np.array(
                [excess_by_integration(truth, spec, xi, count, generator) for _ in range(_SHIFTS)]
            )
    except np.linalg.LinAlgError:
        runs = np.zeros((1, 5))
    if not runs[:, 1:].min() > 0:
        raise ValueError(
            "The efficiency is undefined for this model: under xi nearly no label or every label "
            "is missing, or the classes have no border where there are rows. Raising points helps "
            "if few rows lie near the border."
        )
    missing, full, *others = runs.mean(0)
    log_ratios = np.log(runs[:, 2:] / runs[:, 1:2])
    error = log_ratios.std(0).max() / np.sqrt(_SHIFTS - 1)
    return AsymptoticEfficiency(*map(float, (missing, *(others / full), error)))


def are_curves(delta: Any, xi: Sequence[Any], pi1: Any = 0.5, p: int = 1) -> pd.DataFrame:
    """`are` for two classes with a common covariance, as in Lyu's (2023) Figures 1 and 2.

    There is a row for every Mahalanobis distance ``delta``, pair ``xi`` and proportion ``pi1``.
    With equal proportions the result does not depend on ``p``.

    Parameters
    ----------
    delta : numbers
        Mahalanobis distances between the classes.
    xi : list of pairs
        Intercepts and slopes.
    pi1 : numbers
        The first class's proportions.
    p : int
        The number of features.

    Returns
    -------
    DataFrame
        A row per combination, with the parts of `are`.

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> gm.are_curves([1, 2], xi=[(1, -0.5)])["full_vs_com"].round(2).tolist()
    [1.53, 2.79]
    """
    pairs = [vector("Each xi", pair, 2) for pair in np.atleast_2d(xi)]
    axis, rows = np.eye(whole("p", p))[:, :1], []
    for share, pair, distance in product(vector("pi1", pi1), pairs, vector("delta", delta)):
        result = are([share, 1 - share], axis * [distance, 0], np.eye(len(axis)), pair)
        rows.append({"pi1": share, "xi0": pair[0], "xi1": pair[1], "delta": distance, **result})
    return pd.DataFrame(rows).drop(columns="relative_se")


def missing_rate(
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    *,
    paralist: Any = None,
    rng: Seed = 0,
) -> float:
    """The expected share of missing labels, γ = E[q], by quasi-Monte Carlo.

    Parameters
    ----------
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
    rng : seed or Generator, optional
        The source of randomness.

    Returns
    -------
    float

    Examples
    --------
    >>> round(gm.missing_rate([0.5, 0.5], [1, -1], 1, xi=[1, -0.5]), 3)
    0.305
    """
    design = read_design(pi, mu, sigma, xi, paralist)
    truth = require_gaussian(design, "missing_rate")
    nodes = nodes_of(truth, 2**14, np.random.default_rng(rng))
    return float(
        nodes.weights @ missing_probability(truth, design.spec, require_xi(design), nodes.rows)
    )


def _order(theirs: pd.Index, ours: pd.Index, what: str) -> Array:
    """Where the rule's names are among the truth's."""
    order = pd.Index(theirs.tolist()).get_indexer(ours.tolist())
    if order.min() < 0:
        raise ValueError(
            f"The {what} of rule are {listing(ours)}, but of truth {listing(theirs)}. Name the "
            "truth's alike: give pi as a Series, and mu as a DataFrame of features by classes."
        )
    return order


def true_error(rule: Any, truth: Any, *, points: int = 2**16, rng: Seed = 0) -> float:
    """The error rate of a fitted rule when rows come from a known mixture, without a test sample.

    It is exact for a two-class linear rule. Otherwise it is the mean of 1 − τ_chosen(y) under the
    true posteriors, on ``points`` quasi-Monte Carlo points per class. The points depend only on
    ``truth`` and ``rng``, so differences between rules are far more accurate than the rates.
    ``true_error(truth, truth)`` is the Bayes error.

    Parameters
    ----------
    rule : any fitted model, a dict, a fitted scikit-learn classifier, or a function of the rows
    truth : a fit, parameters or a dict
        Any model with a density. Unless it is Gaussian, the points are random draws.
    points : int
        Per class.
    rng : seed or Generator, optional
        The source of randomness.

    Returns
    -------
    float

    See Also
    --------
    erate, errorrate

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [-1, 1], "sigma": [1, 1]}
    >>> round(gm.true_error(truth, truth), 4)
    0.1587
    """
    theirs = read_parameters(paralist=truth)
    nodes = nodes_under(theirs, whole("points", points, 256), np.random.default_rng(rng))
    is_outside = not isinstance(rule, Record | Mapping) and (
        hasattr(rule, "predict") or callable(rule)
    )
    if is_outside:
        model = rule if hasattr(rule, "predict") else SimpleNamespace(predict=rule)
        named: Any = {
            "classes": theirs.classes,
            "features": theirs.features,
            "levels": theirs.levels,
        }
        rule = ExternalFit(**named, recipe=ExternalMethod(rule), model=model, width=theirs.p)
    return error_on(nodes, as_fitted(rule), theirs)


def nodes_under(truth: Parameters, per_class: int, rng: np.random.Generator) -> Nodes:
    """Quasi-random for Gaussian classes, and drawn from any other density."""
    if isinstance(truth.rule, Mixture):
        return nodes_of(truth.rule, per_class, rng)
    rows = truth.rule.draw((per_class * truth.g,), rng)[0]
    return Nodes(
        rows, np.full(rows.shape[1], 1 / rows.shape[1]), posterior(truth.rule.scores(rows))[1]
    )


def error_on(nodes: Nodes, model: Fitted, truth: Parameters) -> float:
    if (model.p + len(model.ignored) != truth.p and model.p != truth.p) or model.g > truth.g:
        raise ValueError(
            f"rule has p = {model.p} and g = {model.g}, but truth has {truth.p} and {truth.g}."
        )
    classes = _order(truth.classes, model.classes, "classes")
    single = model.abilities.parameters
    if (
        single
        and isinstance(single.rule, Mixture)
        and isinstance(truth.rule, Mixture)
        and (model.p, model.g) == (truth.p, truth.g)
    ):
        if model.features is not None and truth.features is not None:
            single = reordered(
                single, "feature", _order(truth.features, model.features, "features").argsort()
            )
        single = reordered(single, "class", classes.argsort())
        return float(true_errors(single.rule.select(None), truth.rule, nodes)[0])

    index = None if truth.features is None else pd.RangeIndex(len(nodes.weights))
    rows = read_rows(
        Features(nodes.rows, truth.features, index, truth.levels).table(), model, "truth"
    )
    answers = model.classify(rows, model.scores(rows))
    is_right = np.where(answers < 0, 0, nodes.tau[classes[answers], np.arange(rows.n)])
    return float(1 - is_right @ nodes.weights)
