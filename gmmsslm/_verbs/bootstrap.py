"""The bootstrap, refitted in batches."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, unflatten
from gmmsslm._core.sample import Sample
from gmmsslm._estimators.fit_checks import steadier
from gmmsslm._estimators.maximum_likelihood import gmmsslm
from gmmsslm._families.table import rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import estimate
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inputs.arguments import number, whole
from gmmsslm._labels.raters import draw_votes
from gmmsslm._record import Record
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._resampling.replicates import draw_like, replicates_per_block, row_places
from gmmsslm._resampling.runner import block_sizes, run, spawn_seeds
from gmmsslm._results.fitted import (
    Fitted,
    recipe_of,
    require_likelihood_fit,
    require_parameters,
    training_data,
)
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._results.parameters import Parameters
from gmmsslm._results.recipe import fit_many
from gmmsslm._types import Seed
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
    _estimates: pd.Series

    def _tidy(self) -> pd.DataFrame:
        columns = {
            "estimate": self._estimates,
            "bias": self.replicates.mean() - self._estimates,
            "std_error": self.replicates.std(),
            "conf_low": self.intervals.lower,
            "conf_high": self.intervals.upper,
        }
        return pd.DataFrame(columns).assign(failed=self.failed).reset_index()

    def __repr__(self) -> str:
        table = self.replicates.agg(["mean", "std"]).T.rename(columns={"std": "sd"})
        text = table.join(self.intervals).to_string(
            float_format="{:.4g}".format, max_rows=80, index_names=False
        )
        return f"Bootstrap: {len(self.replicates)} refits, {self.failed} failed\n\n{text}"


def _refit_drawn(fit: LikelihoodFit, count: int, seed: np.random.SeedSequence) -> Array:
    """The coefficients of ``count`` refits to samples from the fit, NaN where one failed."""
    rng, start = np.random.default_rng(seed), fit.rule.select(None)
    values = np.full((count, len(fit.estimates())), np.nan)
    if fit.raters is None:
        with suppress(np.linalg.LinAlgError):
            found = estimate(
                draw_like(fit, count, rng)[0], fit.spec, fit.control, start, fit.estimated_xi
            )
            converged = found.status == Status.CONVERGED
            values[converged] = flatten(found.rule, fit.spec, found.xi)[converged]
        return values

    # Who voted on which row stays as it is.
    data = training_data(fit, "A bootstrap of votes")
    for line in values:
        places, complete = row_places(fit, data), draw_like(fit, 1, rng)[1]
        classes = complete.labelled[0].argmax(0)
        votes = draw_votes(data.labels.require_votes().matrix[places], fit.raters, classes, rng)
        codes = np.where(data.labels.codes[places] >= 0, classes, -1)
        sample = Sample.from_codes(complete.rows, codes[None], fit.g)
        with suppress(np.linalg.LinAlgError):
            found, _ = estimate_with_votes(sample, votes, fit.spec, fit.control, start)
            if found.status[0] == Status.CONVERGED:
                line[:] = flatten(found.rule, fit.spec)[0]
    return values


def _refit_resampled(fit: Parameters, count: int, seed: np.random.SeedSequence) -> Array:
    """The same, for resamples of its rows or of its units."""
    rng, study = np.random.default_rng(seed), training_data(fit, "The nonparametric bootstrap")
    if study.units is None:
        total = study.counts.sum()
        counts = rng.multinomial(round(total), study.counts / total, count).astype(float)
    else:
        present = np.bincount(study.units, study.counts) > 0
        drawn = rng.multinomial(present.sum(), present / present.sum(), count)
        counts = drawn[:, study.units] * study.counts

    recipe = recipe_of(fit, "The bootstrap").starting_at(fit)
    values = np.full((count, len(fit.estimates())), np.nan)
    for line, attempt in zip(values, fit_many(recipe, study, counts), strict=True):
        refit: Any = attempt.model and attempt.model.abilities.parameters
        if (
            refit
            and not FitLog.of(attempt).unconverged
            and (refit.g, refit.spec) == (fit.g, fit.spec)
        ):
            line[:] = flatten(refit.rule, refit.spec, refit.estimated_xi)
    return values


def _shaped(values: Array, like: Parameters) -> Parameters:
    """The inverse of `flatten`, which gives a statistic the shapes and names of the fit."""
    blocks, xi = unflatten(values, like.rule, like.spec)
    return like._changed(rule=rule_from(like.spec, blocks), _xi=xi if len(xi) else None)


def _rows_to_draw(fit: LikelihoodFit) -> int:
    if fit.n_units is not None:
        raise ValueError(
            "A parametric bootstrap draws independent rows. With groups or sampling weights, "
            "use parametric=False."
        )
    rows = round(fit.n)
    if rows * fit.p > _MOST_DRAWN and (fit.study is None or rows > fit.study.n):
        raise ValueError(
            f"A parametric bootstrap would draw {rows:,} rows for each refit, as the weights count "
            f"them, and is limited to {_MOST_DRAWN:,} values. Use parametric=False."
        )
    return rows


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
    dat : a fitted model, or data
        A result with coefficients; or, as in R, the data followed by ``zm`` and other arguments of
        `gmmsslm`.
    B : int
        The number of refits.
    parametric : bool
        False resamples rows, or the fit's groups, with replacement, unstratified. True draws new
        rows from the fit and redraws which labels are missing, at a constant rate for an ignorable
        fit.
    level : float
        Of the percentile intervals.
    rng : seed or Generator, optional
    n_jobs : int
        How many processes share the work.
    progress : bool
        Show a progress bar.
    *arguments, **options
        For `gmmsslm`, if ``dat`` is data.

    Returns
    -------
    Bootstrap
        ``pi_mean``, ``pi_sd``, and the same for ``mu``, ``sigma`` and ``xi``, elementwise;
        ``replicates``, a row per refit and a column per `coef`; ``intervals``; and ``failed``, the
        number of refits that reached no maximum. Those are rows of NaN, and enter no statistic.

    See Also
    --------
    confint

    Examples
    --------
    >>> rows = gm.rmix(200, [0.5, 0.5], [0, 3], 1, rng=0)
    >>> result = gm.bootstrap_gmmsslm(rows.Y, rows.clust, type="com", ncov=1, B=500)
    >>> result.failed, result.mu_sd.round(1)
    (0, array([[0.1, 0.1]]))
    """
    count, tail = whole("B", B, 2), (1 - number("level", level, 0, 1)) / 2
    if isinstance(dat, Fitted) and (arguments or options):
        raise ValueError("A fit is refitted as it was fitted. Give only B=, parametric= and so on.")
    model = dat if isinstance(dat, Fitted) else gmmsslm(dat, *arguments, **options)
    fit = require_parameters(model, "The bootstrap")
    if parametric:
        rows = _rows_to_draw(require_likelihood_fit(model, "A parametric bootstrap"))
    else:
        rows = training_data(fit, "The nonparametric bootstrap").n

    sizes = block_sizes(count, replicates_per_block(rows))
    seeds = spawn_seeds(rng, len(sizes))
    jobs = [(fit, size, seed) for size, seed in zip(sizes, seeds, strict=True)]
    values = np.concatenate(
        list(run(_refit_drawn if parametric else _refit_resampled, jobs, n_jobs, progress))
    )

    usable = values[~np.isnan(values[:, 0])]
    failed = count - len(usable)
    message = f"{failed} of {count} refits reached no maximum"
    if len(usable) < 2:
        raise FitError(f"{message}. Try {steadier(fit.spec)}.")
    if failed > 0.01 * count:
        warn(f"{message}, so the spread of the rest may be too small.", ConvergenceWarning)
    mean, sd = _shaped(usable.mean(0), fit), _shaped(usable.std(0, ddof=1), fit)
    statistics: dict[str, Any] = {}
    for name in ("pi", "mu", "sigma", "xi"):
        statistics[f"{name}_mean"] = getattr(mean, name, None)
        statistics[f"{name}_sd"] = getattr(sd, name, None)
    terms = fit.estimates().index
    return Bootstrap(
        **statistics,
        replicates=pd.DataFrame(values, columns=terms),
        intervals=pd.DataFrame(
            np.quantile(usable, [tail, 1 - tail], 0).T, terms, ["lower", "upper"]
        ),
        failed=failed,
        _estimates=fit.estimates(),
    )
