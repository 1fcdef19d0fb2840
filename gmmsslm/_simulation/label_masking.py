"""The true model of a simulation, and the mechanism that removes its labels.

The mechanism is either the model's own, with its ξ, or a function that the user gives. The log
odds of either can be shifted, so that a chosen proportion of the labels is missing.
"""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inference.model_checks import warn_if_not_the_classes
from gmmsslm._inputs.arguments import number, vector
from gmmsslm._inputs.features import Features
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model, paraextract, read_parameters, require_xi
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._types import Numbers

# The proportion of missing labels is matched to `missing_rate` on this many simulated rows.
_MATCHING_ROWS = 200_000
# The shift of the log odds is sought between plus and minus this limit, to this tolerance.
_LARGEST_SHIFT = 50
_SHIFT_TOLERANCE = 1e-6


class CustomMechanism(NamedTuple):
    """The user's function for the probability of a missing label, with a shift of its log odds."""

    function: Callable[..., Numbers]
    truth: Parameters  # it names the features and classes that the function sees
    shift: float = 0.0

    def probabilities(self, rows: Array, codes: Array) -> Array:
        """Return the probability (n,) of a missing label, for rows (p, n) of these classes (n,)."""
        n = len(codes)
        index = None if self.truth.features is None else pd.RangeIndex(n)
        features = Features(rows, self.truth.features, index)
        dat = features.table()
        if _count_required_arguments(self.function) > 1:
            clust = features.by_row(self.truth.classes.take(codes), "clust")
            result = self.function(dat, clust)
        else:
            result = self.function(dat)

        q = vector("The result of missing", result)
        if len(q) not in (1, n) or q.min() < 0 or q.max() > 1:
            raise ValueError("missing must return a probability, from 0 to 1, for each row.")
        return expit(logit(np.broadcast_to(q, n)) + self.shift)

    def remove_labels(self, complete: Sample, rng: np.random.Generator) -> Sample:
        """Remove labels at random from a batch of completely labelled samples."""
        codes = complete.labelled.argmax(axis=1)  # (S, n)
        q = np.empty(codes.shape)
        for index, rows in enumerate(complete.rows):
            q[index] = self.probabilities(rows, codes[index])
        is_missing = rng.random(codes.shape) < q
        return Sample.from_codes(complete.rows, np.where(is_missing, -1, codes), self.truth.g)


def read_truth(
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
) -> Parameters:
    """Check the arguments that give a true model, which must include its mechanism's ξ."""
    warn_if_not_the_classes(pi if paralist is None else paralist)
    # An ignorable fit only repeats the argument `xi`, which is no estimate. `paraextract` drops it.
    if isinstance(pi, Fitted):
        pi = paraextract(pi)
    if isinstance(paralist, Fitted):
        paralist = paraextract(paralist)

    truth = read_parameters(pi, mu, sigma, paralist=paralist, xi=xi)
    require_xi(truth)
    return truth._changed(spec=truth.spec._replace(prior=0.0, density_weight=1.0))


def read_truth_and_mechanism(
    pi: Numbers | Model | None,
    mu: Numbers | None,
    sigma: Numbers | None,
    xi: Numbers | None,
    *,
    paralist: Model | None,
    missing: Callable[..., Numbers] | None,
    missing_rate: float | None,
) -> tuple[Parameters, CustomMechanism | None]:
    """Check these arguments of `simulate_efficiency`.

    Return the true model, and the mechanism that replaces its own if there is one. In that case
    the model's ξ is zero, and is only a placeholder.
    """
    if missing is None and missing_rate is None:
        return read_truth(pi, mu, sigma, xi, paralist=paralist), None
    if missing is not None and not callable(missing):
        raise ValueError(
            "missing must be a function of the rows. For a proportion, give missing_rate."
        )
    if missing is not None and xi is not None:
        raise ValueError("xi and missing both say how labels are lost. Give only one of the two.")

    model = read_parameters(pi, mu, sigma, paralist=paralist, xi=xi)
    mechanism = None
    if missing is None and model.xi is not None:
        truth = read_truth(pi, mu, sigma, xi, paralist=paralist)
    else:
        mechanism = CustomMechanism(missing or _constant_probability, model)
        truth = model._changed(_xi=np.zeros(mechanism_of(model.spec, model.g).size))
    if missing_rate is None:
        return truth, mechanism

    # The seed is fixed, so that the shifted mechanism is the same in every simulation.
    rows, codes = truth.rule.draw((_MATCHING_ROWS,), np.random.default_rng(0))
    rate = number("missing_rate", missing_rate, 0, 1)
    if mechanism is None:
        return _shift_intercepts(truth, rows, rate), None
    log_odds = logit(mechanism.probabilities(rows, codes))
    shift = _solve_for_shift(lambda shift: expit(log_odds + shift).mean(), rate)
    return truth, mechanism._replace(shift=shift)


def _count_required_arguments(function: Callable[..., Numbers]) -> int:
    """Count the parameters of a function that have no default."""
    parameters = inspect.signature(function).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters)


def _constant_probability(dat: object) -> float:
    """Make labels missing completely at random. The shift then sets their proportion."""
    return 0.5


def _shift_intercepts(truth: Parameters, rows: Array, rate: float) -> Parameters:
    """Add one constant to every intercept in ξ, so that the mean of Σ_k τ_k q_k is ``rate``.

    Here q_k is the probability of a missing label in class k, and the mean is over rows (p, n).
    """
    xi = require_xi(truth)
    is_intercept = np.array([name.startswith("xi0") for name in xi_names(truth)])
    _, tau, log_tau = posterior(truth.rule.scores(rows))

    def rate_at(shift: float) -> float:
        """Return the expected proportion of missing labels after this shift."""
        q = missing_probabilities_by_class(truth.spec, xi + shift * is_intercept, log_tau)
        return float((tau * q).sum(axis=0).mean())

    return truth._changed(_xi=xi + _solve_for_shift(rate_at, rate) * is_intercept)


def _solve_for_shift(rate_at: Callable[[float], float], rate: float) -> float:
    """Find the shift of the log odds at which the proportion of missing labels is ``rate``."""
    from scipy.optimize import brentq

    lowest = rate_at(-_LARGEST_SHIFT)
    highest = rate_at(_LARGEST_SHIFT)
    if not lowest < rate < highest:
        raise ValueError(
            f"missing_rate is {rate:g}, but a shift of the log odds can only give proportions from "
            f"{lowest:.3g} to {highest:.3g}. Choose a missing_rate between them."
        )
    return brentq(
        lambda shift: rate_at(shift) - rate, -_LARGEST_SHIFT, _LARGEST_SHIFT, xtol=_SHIFT_TOLERANCE
    )
