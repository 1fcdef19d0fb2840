"""Which features matter: the classifier refitted without each in turn."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gmmsslm._core.arrays import Array
from gmmsslm._inference.intervals import free_parameters
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, read_folds
from gmmsslm._resampling.scoring import mean_and_error
from gmmsslm._results.fitted import Fitted, recipe_of
from gmmsslm._results.likelihood_fit import require_fit
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Seed
from gmmsslm._warnings import FitError, collecting

_LEAST_CHANCE = 1e-6  # so that one row in a heavy tail cannot decide the log loss


def drop1(
    result: Any, *, folds: Any = FOLDS, repeats: int = 1, rng: Seed = 0, n_jobs: int = 1
) -> pd.DataFrame:
    """What each feature adds: the result is made again without it. A factor is one feature.

    Parameters
    ----------
    result : any fitted classifier, with its rows
        For one from outside the package, pass its `assess`.
    folds, repeats, rng, n_jobs
        As in `cross_validate`.

    Returns
    -------
    DataFrame
        A row per feature. ``error_change`` and ``log_loss_change`` are the rises without it, on
        held-out rows that have a label or votes, each with its paired standard error. ``failed``
        counts folds without a fit, whose rows are all wrong and get equal probabilities.

        A logistic fit of independent rows also gets the likelihood-ratio test: ``df``,
        ``statistic`` and ``p_value``. Its ridge is in both fits, so ``prior=0`` gives R's numbers.
        Likelihoods with a density have no such test, since they are of different data.

    Examples
    --------
    >>> rows = gm.rmix(300, [0.5, 0.5], [[0, 2], [0, 0]], np.eye(2), rng=0)
    >>> table = gm.drop1(gm.lda(rows.Y, rows.clust))
    >>> (table.error_change > 2 * table.error_change_se).to_dict()
    {'x1': True, 'x2': False}
    """
    model = as_fitted(result)
    recipe, study = model.origin("drop1")
    if (p := study.features.p) < 2:
        raise ValueError("drop1 needs two features or more, and this result has one.")
    names = study.features.columns
    names = pd.Index([f"x{j + 1}" for j in range(p)] if names is None else names, name="feature")
    parts = [study.without_columns([j]) for j in range(p)]
    assigned = read_folds(folds, study, repeats, rng)
    whole, *others = cross_fit(
        [Method(recipe, x) for x in (study, *parts)], assigned, n_jobs=n_jobs
    )
    whole.fit_log.report(recipe.name, "folds")

    counts, units, lines = study.counts * ~study.labels.unlabelled, independent_units(study), []
    with_all = _losses(whole, study)
    for name, part, held in zip(names, parts, others, strict=True):
        held.fit_log.report(f"{recipe.name} without {name}", "folds")
        line: dict[str, float] = _likelihood_ratio(model, part)
        changes = _losses(held, study) - with_all
        for loss, change in zip(("error_change", "log_loss_change"), changes, strict=True):
            line[loss], line[f"{loss}_se"] = mean_and_error(change, counts, units)
        lines.append(line | {"failed": len(held.fit_log.failures)})
    return pd.DataFrame(lines, names)


def _losses(held: HeldOut, study: Study) -> Array:
    """Each row's error and log loss (2, n), averaged over the repeats."""
    answers, targets = held.predictions.answers, study.labels.targets
    is_right = np.where(answers < 0, 0, targets[answers, np.arange(study.n)])
    log_tau = np.where(answers < 0, -np.log(study.g), held.log_tau.clip(np.log(_LEAST_CHANCE)))
    return np.array([1 - is_right.mean(0), -(targets * log_tau.mean(1)).sum(0)])


def _likelihood_ratio(model: Fitted, part: Study) -> dict[str, float]:
    """Nothing, unless both are maxima of one likelihood: that of the labels given the features."""
    if (
        model.abilities.parameters is not model
        or model.abilities.has_density
        or part.units is not None
    ):
        return {}
    wide = require_fit(model)
    line = dict.fromkeys(("df", "statistic", "p_value"), np.nan)
    with suppress(FitError), collecting():
        narrow = require_fit(recipe_of(wide, "drop1").fit(part))
        if wide.has_converged and narrow.has_converged:
            df = free_parameters(wide) - free_parameters(narrow)
            statistic = max(2 * (wide.objective_value - narrow.objective_value), 0)
            line = {"df": df, "statistic": statistic, "p_value": chdtrc(df, statistic)}
    return line
