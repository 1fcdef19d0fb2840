"""The bootstrap, refitted in batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, unflatten
from gmmsslm._core.sample import Sample
from gmmsslm._families.table import rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import estimate
from gmmsslm._inputs.arguments import Seed, number, whole
from gmmsslm._model.fit import Fit, fitted_xi, training_data
from gmmsslm._model.fitting import gmmsslm
from gmmsslm._model.inference import coef
from gmmsslm._model.parameters import Parameters
from gmmsslm._record import Record
from gmmsslm._studies.replicates import draw_samples, replicates_per_block
from gmmsslm._studies.runner import block_sizes, run, spawn_seeds
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_MOST_DRAWN = 10**7


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Record):
    """The result of `bootstrap_gmmsslm`."""

    pi_mean: Any
    pi_sd: Any
    mu_mean: Any
    mu_sd: Any
    sigma_mean: Array
    sigma_sd: Array
    xi_mean: Array | None
    xi_sd: Array | None
    replicates: pd.DataFrame
    intervals: pd.DataFrame
    failed: int

    def __repr__(self) -> str:
        table = self.replicates.agg(["mean", "std"]).T.rename(columns={"std": "sd"})
        text = table.join(self.intervals).to_string(
            float_format="{:.4g}".format, max_rows=80, index_names=False
        )
        return f"Bootstrap: {len(self.replicates)} refits, {self.failed} failed\n\n{text}"


def _resample(fit: Fit, count: int, parametric: bool, rng: np.random.Generator) -> Sample:
    n = round(fit.n)
    if parametric:
        spec, xi = fit._spec, fitted_xi(fit)
        if xi is None:
            spec, xi = spec._replace(mechanism="constant"), logit([fit.n_unlabelled / fit.n])
        observed = None
        if fit.n_blank or not spec.has_density:
            data = training_data(fit, "A parametric bootstrap of blanks, or of a logistic fit,")
            places = np.searchsorted(np.cumsum(data.counts), (np.arange(n) + 0.5) * fit.n / n)
            observed = data.features.rows[:, places]
        return draw_samples(fit._rule, spec, xi, count, n, rng, observed)[0]
    data = training_data(fit, "The nonparametric bootstrap")
    return data.sample(rng.multinomial(n, data.counts / data.counts.sum(), count).astype(float))


def _refit(fit: Fit, count: int, parametric: bool, seed: np.random.SeedSequence) -> Array:
    """The coefficients of ``count`` refits, NaN where one failed."""
    sample = _resample(fit, count, parametric, np.random.default_rng(seed))
    try:
        found = estimate(sample, fit._spec, fit._control, fit._rule.select(None), fitted_xi(fit))
    except np.linalg.LinAlgError:  # a rare value of a feature is in none of these resamples
        return np.full((count, len(coef(fit))), np.nan)
    converged = found.status == Status.CONVERGED
    return np.where(converged[:, None], flatten(found.rule, fit._spec, found.xi), np.nan)


def _shaped(values: Array, like: Fit) -> Parameters:
    """The inverse of `flatten`, which gives a statistic the shapes and names of the fit."""
    blocks, xi = unflatten(values, like._rule, like._spec)
    return like._changed(_rule=rule_from(like._spec, blocks), _xi=xi if len(xi) else None)


def bootstrap_gmmsslm(
    dat: Any,
    *arguments: Any,
    B: int = 2000,
    parametric: bool = False,
    level: float = 0.95,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Any,
) -> Bootstrap:
    """Bootstrap a fit. Every refit is one run from the fit's estimate.

    Parameters
    ----------
    dat : Fit, or data
        A fit; or, as in R, the data followed by ``zm`` and other arguments of `gmmsslm`.
    B : int
        The number of refits.
    parametric : bool
        False resamples rows with replacement, unstratified. True draws new rows from the fit and
        redraws which labels are missing, at a constant rate for an ignorable fit.
    level : float
        Of the percentile intervals.

    Returns
    -------
    ``pi_mean``, ``pi_sd``, and the same for ``mu``, ``sigma`` and ``xi``, elementwise;
    ``replicates``, a row per refit and a column per `coef`; ``intervals``; and ``failed``, the
    number of refits that reached no maximum. Those are rows of NaN, and enter no statistic.

    Examples
    --------
    >>> rows = gm.rmix(200, [0.5, 0.5], [0, 3], 1, rng=0)
    >>> result = gm.bootstrap_gmmsslm(rows.Y, rows.clust, type="com", ncov=1, B=500)
    >>> result.failed, result.mu_sd.round(1)
    (0, array([[0.1, 0.1]]))
    """
    count, tail = whole("B", B, 2), (1 - number("level", level, 0, 1)) / 2
    if isinstance(dat, Fit) and (arguments or options):
        raise ValueError("A fit is refitted as it was fitted. Give only B=, parametric= and so on.")
    fit = dat if isinstance(dat, Fit) else gmmsslm(dat, *arguments, **options)
    if round(fit.n) <= fit.p:
        raise ValueError(f"weights are frequencies, and these sum to only {fit.n:g} rows.")
    rows = round(fit.n) if parametric or fit._data is None else fit._data.features.n
    if rows * fit.p > _MOST_DRAWN and (fit._data is None or rows > fit._data.features.n):
        raise ValueError(
            f"A parametric bootstrap would draw {rows:,} rows for each refit, as the weights count "
            f"them, and is limited to {_MOST_DRAWN:,} values. Use parametric=False."
        )
    sizes = block_sizes(count, replicates_per_block(rows))
    seeds = spawn_seeds(rng, len(sizes))
    jobs = [(fit, size, parametric, seed) for size, seed in zip(sizes, seeds, strict=True)]
    values = np.concatenate(list(run(_refit, jobs, n_jobs, progress)))

    usable = values[~np.isnan(values[:, 0])]
    failed = count - len(usable)
    message = f"{failed} of {count} refits reached no maximum"
    if len(usable) < 2:
        raise FitError(f"{message}. A prior, ncov=1 or fewer features may help.")
    if failed > 0.01 * count:
        warn(f"{message}, so the spread of the rest may be too small.", ConvergenceWarning)
    mean, sd = _shaped(usable.mean(0), fit), _shaped(usable.std(0, ddof=1), fit)
    statistics: dict[str, Any] = {}
    for name in ("pi", "mu", "sigma", "xi"):
        statistics[f"{name}_mean"] = getattr(mean, name, None)
        statistics[f"{name}_sd"] = getattr(sd, name, None)
    terms = coef(fit).index
    return Bootstrap(
        **statistics,
        replicates=pd.DataFrame(values, columns=terms),
        intervals=pd.DataFrame(
            np.quantile(usable, [tail, 1 - tail], 0).T, terms, ["lower", "upper"]
        ),
        failed=failed,
    )
