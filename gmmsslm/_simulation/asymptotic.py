"""What a mechanism implies in large samples: the missing labels, and the relative efficiencies."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.mixture import Mixture, linear_rule
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._fitting.likelihoods import NO_COVARIATES, missing_probability
from gmmsslm._inputs.arguments import choice, generator_of, vector, whole_number
from gmmsslm._inputs.options import plain_spec
from gmmsslm._r_functions.packing import count_parameters
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._results.paralist import Model, require_xi
from gmmsslm._results.parameters import require_gaussian
from gmmsslm._simulation.excess import ExcessErrors, excess_by_integration, excess_by_quadrature
from gmmsslm._simulation.integration import FEWEST_POINTS, gaussian_nodes
from gmmsslm._simulation.label_masking import read_truth
from gmmsslm._types import Numbers, Seed

# The integration is repeated with this many random shifts of its points, to estimate its error.
_N_SHIFTS = 4
# The number of points in each class over which `missing_rate` integrates.
_MISSING_RATE_POINTS = 2**14

_OTHER_FITS = {
    "full_vs_com": "all labels known",
    "full_vs_ign": "mechanism ignored",
    "full_vs_mcar": "labels missing completely at random",
}
_UNDEFINED = (
    "The efficiency could not be computed for this model. Under xi, almost no label or almost "
    "every label is missing, or few rows lie near the boundary between the classes. The "
    "integration may then be too coarse, so raise points. If that does not help, the efficiency is "
    "undefined."
)


@dataclass(frozen=True, repr=False)
class AsymptoticEfficiency(Record):
    """The result of `are`: how efficient the full fit is in large samples.

    Each ratio is another rule's expected excess error divided by that of the full fit's rule. A
    value above 1 favours the full fit.

    Attributes
    ----------
    missing : float
        The expected proportion of missing labels, γ.
    full_vs_com : float
        The ratio for the rule that is fitted to the same rows with all their labels.
    full_vs_ign : float
        The ratio for the rule that is fitted to the same sample but ignores the mechanism.
    full_vs_mcar : float
        The ratio for a sample in which as many labels are missing completely at random.
    relative_se : float
        The largest relative standard error that the integration causes in the three ratios. It is
        0 for quadrature.
    """

    missing: float
    full_vs_com: float
    full_vs_ign: float
    full_vs_mcar: float
    relative_se: float

    def _tidy(self) -> pd.DataFrame:
        """Return the attributes as one row."""
        return pd.DataFrame([dict(self)])

    def _report(self) -> tuple[list[str], pd.DataFrame, list[str]]:
        """Return the heading, the table and the notes of the printout."""
        heading = (
            f"Asymptotic relative efficiency of the full fit, with {self.missing:.1%} of the "
            "labels missing."
        )
        ratios = {name: self[name] for name in _OTHER_FITS}
        table = pd.DataFrame({"efficiency": ratios, "compared with": _OTHER_FITS})
        notes = ["An efficiency of 2 means that the other fit needs twice as many rows."]
        if self.relative_se:
            notes.append(
                f"The relative standard error of the integration is at most {self.relative_se:.2g}."
            )
        return [heading], table, notes

    def __repr__(self) -> str:
        """Show the three ratios, and say how to read them."""
        heading, table, notes = self._report()
        return as_text(heading, table.to_string(float_format=number_text), notes)

    def _repr_html_(self) -> str:
        """Show the same in a notebook."""
        return as_html(*self._report())


def are(
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
    method: Literal["auto", "quadrature", "qmc"] = "auto",
    points: int = 2**14,
    rng: Seed = 0,
) -> AsymptoticEfficiency:
    """Compute the asymptotic relative efficiency of modelling why labels are missing.

    The function compares the classification rule of the full fit with three other rules, for
    Gaussian classes. A rule's excess error is its error rate minus that of the Bayes rule, which is
    the best possible. In large samples its expectation is proportional to tr(C I⁻¹) / n, where I is
    the estimator's expected information and C is the Hessian of the error rate at the Bayes rule.
    Each efficiency is another rule's expected excess error divided by the full rule's. So 2 means
    that the other rule needs twice as many rows.

    Parameters
    ----------
    pi : array_like, optional
        The true class proportions (g). A Series names the classes. A whole model may be given
        here instead of as `paralist`.
    mu : array_like, optional
        The true class means (p×g).
    sigma : array_like, optional
        The true covariances (p×p×g), or one common covariance (p×p).
    xi : array_like, optional
        The true parameters of the mechanism, by default (ξ₀, ξ₁) in
        logit P(label missing) = ξ₀ + ξ₁t. For two classes with a common covariance, t is the
        squared discriminant, and hard rows lose their labels if ξ₁ < 0. Otherwise t is the log
        entropy, and hard rows lose their labels if ξ₁ > 0. So ``sigma=1`` and ``sigma=[1, 1]``
        give different mechanisms.
    paralist : fit, Parameters or dict, optional
        The whole true model. Any of `pi`, `mu`, `sigma` and `xi` that is also given replaces that
        part of it.
    method : {"auto", "quadrature", "qmc"}, default "auto"
        How to integrate. "auto" uses quadrature for two classes with a common covariance and the
        mechanism "margin", and otherwise quasi-Monte Carlo ("qmc").
    points : int, default 16384
        For "qmc", the number of points for each class, in each of four randomly shifted sets.
    rng : int, numpy.random.Generator or None, default 0
        For "qmc", the seed or source of the random shifts.

    Returns
    -------
    AsymptoticEfficiency
        ``missing`` is the expected proportion of missing labels, γ. ``full_vs_com`` compares the
        full fit with complete labels, ``full_vs_ign`` with ignoring the mechanism in the same
        sample, and ``full_vs_mcar`` with a sample in which as many labels are missing completely
        at random. ``relative_se`` is the largest relative standard error that the integration
        causes in these three ratios, and is 0 for quadrature.

    See Also
    --------
    are_curves : Tabulate the efficiencies for two classes with a common covariance.
    simulate_efficiency : Estimate them at a given sample size.

    Notes
    -----
    ``are(fit)`` takes the estimates of a full fit as the true model.

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> result = gm.are([0.5, 0.5], [1, -1], 1, xi=[1, -0.5])
    >>> round(result.missing, 3), round(result.full_vs_com, 2), round(result.full_vs_ign, 2)
    (0.305, 2.79, 5.23)

    About 30% of the labels are missing. To match the full fit, a completely labelled sample needs
    2.79 times as many rows, and a fit that ignores the mechanism needs 5.23 times as many.
    """
    truth = read_truth(pi, mu, sigma, xi, paralist=paralist)
    mixture = require_gaussian(truth, "are")
    true_xi = require_xi(truth)
    if truth.covariates:
        raise ValueError(NO_COVARIATES)

    spec = plain_spec(mixture)._replace(mechanism=truth.mechanism)
    allows_quadrature = truth.g == 2 and spec.common and spec.mechanism == "margin"
    choice("method", method, ("auto", "quadrature", "qmc"))
    if method == "quadrature" and not allows_quadrature:
        raise ValueError(
            "Quadrature needs two classes, a common p×p sigma and R's mechanism, which is the "
            "squared discriminant. Use method='qmc'."
        )
    _check_classes(mixture)

    runs = []
    try:
        if allows_quadrature and method != "qmc":
            _, slopes = linear_rule(mixture)
            delta = np.sqrt(slopes @ (mixture.mu[0] - mixture.mu[1]))  # the Mahalanobis distance
            runs.append(excess_by_quadrature(mixture.pi[0], delta, truth.p, true_xi))
        else:
            points = whole_number("points", points, FEWEST_POINTS)
            generator = generator_of(rng)
            for _ in range(_N_SHIFTS):
                runs.append(excess_by_integration(mixture, spec, true_xi, points, generator))
    except np.linalg.LinAlgError:
        raise ValueError(_UNDEFINED) from None
    return _efficiency_from(np.array(runs))


def _check_classes(mixture: Mixture) -> None:
    """Refuse a mixture that has too many parameters for `are`, or two identical classes."""
    g, p = mixture.mu.shape
    ncov = min(len(mixture.sigma), 2)
    if count_parameters(p, g, ncov, True) > MOST_PARAMETERS:
        raise ValueError(f"are is limited to {MOST_PARAMETERS} parameters. Use fewer features.")

    sigma = np.broadcast_to(mixture.sigma, (g, p, p))
    for k, other in combinations(range(g), 2):
        has_same_mean = np.array_equal(mixture.mu[k], mixture.mu[other])
        if has_same_mean and np.array_equal(sigma[k], sigma[other]):
            raise ValueError(
                f"Columns {k} and {other} of mu and sigma describe the same class, so there is no "
                "boundary between them and the large-sample theory does not apply. Use "
                "simulate_efficiency."
            )


def _efficiency_from(runs: Array) -> AsymptoticEfficiency:
    """Average the runs (1 or more, 5) of an integration. Each holds the fields of ExcessErrors."""
    excess = runs[:, 1:]  # the full fit's comes first
    if not excess.min() > 0:  # this also catches NaN
        raise ValueError(_UNDEFINED)

    mean = ExcessErrors(*runs.mean(axis=0))
    log_ratios = np.log(excess[:, 1:] / excess[:, :1])
    relative_se = log_ratios.std(axis=0).max() / np.sqrt(_N_SHIFTS - 1)
    return AsymptoticEfficiency(
        missing=float(mean.missing),
        full_vs_com=float(mean.complete / mean.full),
        full_vs_ign=float(mean.ignorable / mean.full),
        full_vs_mcar=float(mean.mcar / mean.full),
        relative_se=float(relative_se),
    )


def are_curves(delta: Numbers, xi: Numbers, pi1: Numbers = 0.5, p: int = 1) -> pd.DataFrame:
    """Tabulate the asymptotic relative efficiency for two classes with a common covariance.

    The efficiencies are those of `are`. They are the curves in Figures 1 and 2 of Lyu (2023).

    Parameters
    ----------
    delta : float or array_like
        The Mahalanobis distances between the classes.
    xi : sequence of pairs
        The values of (ξ₀, ξ₁) in logit P(label missing) = ξ₀ + ξ₁d², where d is the discriminant.
        Under this mechanism, hard rows lose their labels if ξ₁ < 0. Under the log entropy, which is
        the default for other models, the sign is the opposite.
    pi1 : float or array_like, default 0.5
        The proportions of the first class.
    p : int, default 1
        The number of features. With equal proportions, the result does not depend on it.

    Returns
    -------
    pandas.DataFrame
        A row for each combination of `pi1`, `xi` and `delta`, with the proportion of missing labels
        and the three efficiencies of `are`.

    See Also
    --------
    are : The efficiencies for one model.
    plot_efficiency : Plot this table.

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> gm.are_curves([1, 2], xi=[(1, -0.5)])["full_vs_com"].round(2).tolist()
    [1.53, 2.79]

    Under this mechanism, the full fit gains more at a distance of 2 than at a distance of 1.
    """
    pairs = [vector("Each xi", pair, 2) for pair in np.atleast_2d(xi)]
    identity = np.eye(whole_number("p", p))
    first_axis = identity[:, :1]

    rows = []
    for proportion, pair, distance in product(vector("pi1", pi1), pairs, vector("delta", delta)):
        means = first_axis * [distance, 0]  # (p, 2)
        result = are([proportion, 1 - proportion], means, identity, pair)
        rows.append(
            {"pi1": proportion, "xi0": pair[0], "xi1": pair[1], "delta": distance, **result}
        )
    return pd.DataFrame(rows).drop(columns="relative_se")


def missing_rate(
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
    rng: Seed = 0,
) -> float:
    """Compute the expected proportion of missing labels, for Gaussian classes.

    It is γ = E[q(y)], where q(y) is the probability that the row y has no label. The expectation
    comes from quasi-Monte Carlo integration.

    Parameters
    ----------
    pi : array_like, optional
        The true class proportions (g). A Series names the classes. A whole model may be given
        here instead of as `paralist`.
    mu : array_like, optional
        The true class means (p×g).
    sigma : array_like, optional
        The true covariances (p×p×g), or one common covariance (p×p).
    xi : array_like, optional
        The true parameters of the mechanism, by default (ξ₀, ξ₁) in
        logit P(label missing) = ξ₀ + ξ₁t. For two classes with a common covariance, t is the
        squared discriminant, and hard rows lose their labels if ξ₁ < 0. Otherwise t is the log
        entropy, and hard rows lose their labels if ξ₁ > 0. So ``sigma=1`` and ``sigma=[1, 1]``
        give different mechanisms.
    paralist : fit, Parameters or dict, optional
        The whole true model. Any of `pi`, `mu`, `sigma` and `xi` that is also given replaces that
        part of it.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random shift of the points.

    Returns
    -------
    float
        The proportion γ.

    See Also
    --------
    are : The efficiency of the full fit under this mechanism.
    rlabel : Simulate which labels are missing.

    Examples
    --------
    >>> round(gm.missing_rate([0.5, 0.5], [1, -1], 1, xi=[1, -0.5]), 3)
    0.305

    On average, this mechanism removes 30.5% of the labels.
    """
    truth = read_truth(pi, mu, sigma, xi, paralist=paralist)
    mixture = require_gaussian(truth, "missing_rate")
    nodes = gaussian_nodes(mixture, _MISSING_RATE_POINTS, generator_of(rng))
    q = missing_probability(mixture, truth.spec, require_xi(truth), nodes.rows)
    return float(nodes.weights @ q)
