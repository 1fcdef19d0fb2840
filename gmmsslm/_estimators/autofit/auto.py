"""``autofit``: try a few models on held-out rows, and average them."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.candidates import read_candidates, why_not
from gmmsslm._estimators.autofit.stacking import Stack, stack
from gmmsslm._estimators.autofit.trials import (
    Candidate,
    Trial,
    hides_class,
    run_trial,
    shared_powers,
    usable_rows,
)
from gmmsslm._estimators.fit_checks import require_every_class
from gmmsslm._estimators.fitting import fit_data, total_count
from gmmsslm._families.table import has_density
from gmmsslm._fitting.search import Control
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inputs.arguments import Seed, whole
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study, naming_degenerate_columns
from gmmsslm._resampling.held_out import orderless_folds
from gmmsslm._resampling.runner import run
from gmmsslm._results.average import AutoFit, average_of
from gmmsslm._results.fit import Fit
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import FitError, collecting

# The weights are well settled by this many rows; only the final fits use more.
_MOST_TRIAL_ROWS = 20_000
_SHOWN_OPTIONS = (
    "family",
    "covariance",
    "shrinkage",
    "transform",
    "mechanism",
    "prior",
    "density_weight",
)
_FINAL = Control(iter_max=60)


def autofit(
    dat: Any,
    zm: Any = None,
    *,
    candidates: Any = None,
    groups: Any = None,
    votes: Any = None,
    folds: int = 5,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    weights: Any = None,
    na_values: Any = None,
) -> AutoFit:
    """Fit a few models, score them on held-out rows, and return their weighted average.

    This is the call to use when you do not know whether the unlabelled rows will help. It uses only
    what you have: the features, the labels, and which labels are missing.

    Parameters
    ----------
    dat, zm, groups, votes, weights, na_values
        As in `gmmsslm`. A group stays in one fold. A column that is constant in the labelled
        rows is left out, with a warning.
    candidates : list or dict, optional
        Dicts of `gmmsslm`'s options, in a list or by name. ``prior`` is 1 unless given, and
        ``type="labelled"`` fits the labelled rows alone. A list may also name default candidates.
        By default up to 14, less those that cannot apply to these data.
    folds : int
    rng : seed or Generator, optional
        Draws other folds. Without it they depend only on the data, and not on the rows' order.
    n_jobs : int
        How many processes share the candidates.
    progress : bool
        Show a progress bar.

    Returns
    -------
    AutoFit
        For `predict`, `erate`, `summary`, `plot_fit` and `write_fit`. ``table`` has the candidates,
        and ``best`` the single fit with most weight. `assess` estimates its error.

    References
    ----------
    Breiman (1996), Stacked regressions, Machine Learning 24.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> auto = gm.autofit(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> len(auto.table), len(gm.predict(auto))
    (11, 639)
    """
    data = read_study(
        dat,
        zm,
        weights=weights,
        groups=groups,
        votes=votes,
        na_values=na_values,
        drop_constant=True,
    )
    require_every_class(data, "Label rows of every class.")
    listed = read_candidates(candidates, data)
    assigned = orderless_folds(data, whole("folds", folds, 2), rng)
    tried, chosen = _trial_rows(data)
    causes = [why_not(candidate, data) for candidate in listed]
    with naming_degenerate_columns(data):
        powers = shared_powers(tried) if any(x.spec.transform for x in listed) else None
        evidence, targets = _targets(tried)
    jobs = [
        (tried, evidence, x, assigned[chosen], powers)
        for x, cause in zip(listed, causes, strict=True)
        if not cause
    ]
    results = iter(list(run(run_trial, jobs, n_jobs, progress)))
    trials = [Trial(message=cause) if cause else next(results) for cause in causes]

    fits: dict[int, Fit] = {}
    while True:  # until every candidate with weight has its final fit
        usable = [i for i, trial in enumerate(trials) if trial.rule is not None]
        if not usable:
            raise FitError(
                f"No candidate could be fitted. The first, {listed[0].name}: {trials[0].message}"
            )
        hiders = np.array([hides_class(listed[i].spec) for i in usable])
        found = stack([trials[i] for i in usable], hiders, targets, tried.unlabelled, tried.counts)
        shares = pd.Series(found.weights, usable).sort_values(ascending=False, kind="stable")
        shares = _with_a_density(shares, listed)
        try:
            for i in shares.index.difference(list(fits)):
                fits[i] = _final_fit(data, listed[i], trials[i])
            break
        except FitError as error:
            trials[i] = Trial(message=str(error))

    chances = np.full(data.features.n, np.nan)
    chances[chosen] = np.where(tried.labels.codes >= 0, (found.tau * targets).sum(0), np.nan)
    return average_of(
        [fits[i] for i in shares.index],
        shares.to_numpy(),
        table=_table(listed, trials, usable, found, shares),
        n=total_count(data.counts),
        n_unlabelled=total_count(data.counts[data.unlabelled]),
        _own_label_chances=chances,
        study=data,
    )


def _with_a_density(shares: pd.Series, listed: list[Candidate]) -> pd.Series:
    """The shares above zero. One member must have a density, in case a new row has blanks."""
    densities = [i for i in shares.index if has_density(listed[i].spec)]
    if densities and not shares[densities].any():
        shares[densities[0]] = 1e-3
    return shares[shares > 0] / shares.sum()


def _trial_rows(data: Study) -> tuple[Study, Array]:
    """All rows, or an even thinning of each class and of the gaps, weighted back up."""
    if data.features.n <= _MOST_TRIAL_ROWS:
        return data, np.arange(data.features.n)
    order = np.lexsort([data.counts, *data.features.rows])
    codes, counts, chosen = data.labels.codes[order], data.counts.copy(), []
    for code in np.unique(codes):
        members = order[codes == code]
        step = int(np.clip(len(members) // 1000, 1, -(-len(order) // _MOST_TRIAL_ROWS)))
        chosen.append(members[::step])
        counts[members[::step]] *= counts[members].sum() / (counts[members[::step]].sum() or 1)
    rows = np.concatenate(chosen)
    return data._replace(weights=counts).take(rows), rows


def _targets(data: Study) -> tuple[Array | None, Array]:
    """The votes' evidence, if any, and what each row's record says of its class (g, n)."""
    sample = data.sample()
    certain = 1.0 * (data.labels.codes == np.arange(len(data.labels.classes))[:, None])
    if data.votes is None:
        return None, certain
    # One plain fit weighs the raters. The verdict then leaves out the features, which are on trial.
    spec = data.for_spec(Spec(covariance="EEE", prior=1.0, shrinkage=0.1, transform="power"))
    found, raters = estimate_with_votes(sample, data.votes.matrix, spec, _FINAL)
    evidence = raters.evidence(data.votes.matrix)
    verdict = posterior(np.log(found.rule.pi.T) + evidence)[1] * ~data.unlabelled
    return evidence[None], np.where(data.labels.codes >= 0, certain, verdict)


def _final_fit(data: Study, candidate: Candidate, trial: Trial) -> Fit:
    used = usable_rows(data, candidate)
    part = data if used.all() else data.take(np.flatnonzero(used))
    type = (
        "com"
        if candidate.type == "labelled" and data.votes is None
        else candidate.type.replace("labelled", "ign")
    )
    start = Parameters(
        candidate.spec, trial.rule, trial.xi, data.labels.classes, data.features.columns
    )
    with collecting():  # an unconverged member has earned its weight as it is, and says so itself
        return fit_data(part, type, candidate.spec, _FINAL, start)


def _table(
    listed: list[Candidate], trials: list[Trial], usable: list[int], found: Stack, shares: pd.Series
) -> pd.DataFrame:
    table = pd.DataFrame(
        [
            {"type": x.type, **{name: getattr(x.spec, name) for name in _SHOWN_OPTIONS}}
            for x in listed
        ]
    )
    table["score"] = pd.Series(found.record_scores, usable)
    table["label_score"] = pd.Series(found.label_scores, usable)
    table["gap_z"] = pd.Series(found.gap_z, usable)
    table["weight"] = shares.reindex(table.index, fill_value=0.0)
    for name in ("failed", "unconverged", "message"):
        table[name] = [getattr(trial, name) for trial in trials]
    table.index = pd.Index([x.name for x in listed], name="candidate")
    return table.iloc[[*shares.index, *pd.RangeIndex(len(table)).difference(shares.index)]]
