"""How a simulation loses labels: by the model's mechanism or the caller's, at a chosen rate."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inputs.arguments import number, vector
from gmmsslm._inputs.features import Features
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.paralist import read_parameters, require_xi
from gmmsslm._results.parameters import Parameters, xi_names
from gmmsslm._simulation.asymptotic import read_design

_ROWS = 200_000  # on which a rate is matched


class Losing(NamedTuple):
    """The caller's function for the chance of a missing label, and a shift of its log odds."""

    function: Any
    design: Parameters
    shift: float = 0.0

    def chances(self, rows: Array, codes: Array) -> Array:
        """For rows (p, n) and their classes."""
        design = self.design
        index = None if design.features is None else pd.RangeIndex(len(codes))
        features = Features(rows, design.features, index)
        arguments = [features.table(), features.by_row(design.classes.take(codes), "clust")]
        parameters = inspect.signature(self.function).parameters.values()
        count = sum(x.default is x.empty for x in parameters)
        chances = vector("The result of missing", self.function(*arguments[: max(count, 1)]))
        if len(chances) not in (1, len(codes)) or chances.min() < 0 or chances.max() > 1:
            raise ValueError("missing must return a chance, from 0 to 1, for each row.")
        return expit(logit(chances * np.ones(len(codes))) + self.shift)


def read_losing(
    model: tuple[Any, ...], missing: Any, missing_rate: Any
) -> tuple[Parameters, Losing | None]:
    """The design from (pi, mu, sigma, xi, paralist), and what loses labels if its ξ does not."""
    pi, mu, sigma, xi, paralist = model
    if missing is None and missing_rate is None:
        return read_design(*model), None
    if missing is not None and not callable(missing):
        raise ValueError("missing must be a function of the rows. For a share, give missing_rate.")
    if missing is not None and xi is not None:
        raise ValueError("xi and missing both say how labels are lost. Give one of the two.")

    given = read_parameters(pi, mu, sigma, paralist, xi)
    losing = None
    if missing is not None or given.xi is None:
        losing = Losing(missing or _at_random, given)
        design = given._changed(_xi=np.zeros(mechanism_of(given.spec, given.g).size))
    else:
        design = read_design(*model)
    if missing_rate is None:
        return design, losing

    rows, codes = design.rule.draw((_ROWS,), np.random.default_rng(0))
    rate = number("missing_rate", missing_rate, 0, 1)
    if losing is not None:
        log_odds = logit(losing.chances(rows, codes))
        return design, losing._replace(shift=_shift(lambda x: expit(log_odds + x).mean(), rate))
    intercepts = np.array([name.startswith("xi0") for name in xi_names(design)])
    _, tau, log_tau = posterior(design.rule.scores(rows))

    def share(shift: float) -> float:
        chances = missing_probabilities_by_class(
            design.spec, require_xi(design) + shift * intercepts, log_tau
        )
        return float((tau * chances).sum(0).mean())

    return design._changed(_xi=require_xi(design) + _shift(share, rate) * intercepts), None


def _at_random(dat: Any) -> float:
    return 0.5


def _shift(share: Callable[[float], float], rate: float) -> float:
    from scipy.optimize import brentq

    least, most = share(-50), share(50)
    if not least < rate < most:
        raise ValueError(
            f"missing_rate is {rate:g}, but a shift of the log odds gives only "
            f"{least:.3g} to {most:.3g}."
        )
    return brentq(lambda shift: share(shift) - rate, -50, 50, xtol=1e-6)
