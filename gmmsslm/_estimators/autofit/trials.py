"""One candidate of `autofit` on trial: fitted to all rows, and in one batch without each fold."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import has_density
from gmmsslm._families.wrappers.factors import FactorRule
from gmmsslm._families.wrappers.power import PowerRule, choose_powers
from gmmsslm._fitting.measures import gap_chances
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS

# Held-out probabilities need few digits, and a run that is still rising by then predicts much
# the same.
_CONTROL = Control(iter_max=30, rel_tol=1e-5)


class Candidate(NamedTuple):
    """``type`` is `gmmsslm`'s, or "labelled" for a fit to the labelled rows alone."""

    name: str
    type: str
    spec: Spec


class Trial(NamedTuple):
    """NaN marks the rows that a candidate cannot score."""

    rule: Any = None  # fitted to all rows
    xi: Array | None = None
    tau: Any = None  # held-out posteriors (g, n)
    kept: Array | None = None  # held-out P(label kept | row, class), if it has a mechanism
    failed: int = 0  # folds
    unconverged: int = 0
    message: str = ""  # why there is no rule


def hides_class(spec: Spec) -> bool:
    return spec.mechanism is not None and MECHANISMS[spec.mechanism].singles_out_classes


def usable_rows(data: Study, candidate: Candidate) -> Array:
    """The rows that a candidate learns from."""
    used = (
        ~data.unlabelled if candidate.type == "labelled" else np.ones(data.features.n, dtype=bool)
    )
    return used if has_density(candidate.spec) else used & ~np.isnan(data.features.rows).any(0)


def shared_powers(data: Study) -> Any:
    """A stand-in rule that holds only the transform, which all candidates and folds then share."""
    levels = data.features.level_counts
    numeric = [j for j in range(data.features.p) if j not in data.features.levels]
    sample = data.sample()
    like: Any = PowerRule(None, choose_powers(sample._replace(rows=sample.rows[:, numeric])))
    return FactorRule(like, np.empty(0), levels) if levels else like


def run_trial(
    data: Study, evidence: Array | None, candidate: Candidate, folds: Array, powers: Any
) -> Trial:
    spec, used = candidate.spec, np.flatnonzero(usable_rows(data, candidate))
    counts = data.counts * (folds != np.arange(-1, folds.max() + 1)[:, None])  # all, then each fold
    samples = data.sample(counts)._replace(evidence=evidence).take(used)
    try:
        whole_fit = _fit_all_rows(samples.select(np.zeros(1, dtype=int)), spec, powers)
        if whole_fit.status[0] == Status.COLLAPSED:
            return Trial(message="every start collapsed to a singular covariance.")
    except np.linalg.LinAlgError:
        return Trial(message="a feature is constant or collinear in its rows.")
    trial = Trial(whole_fit.rule.select(0), None if whole_fit.xi is None else whole_fit.xi[0])
    tau = np.full((len(data.labels.classes), len(folds)), np.nan)
    kept = None if spec.mechanism is None else tau.copy()
    seen = np.flatnonzero(samples.counts[1:].any(1))
    try:
        found = estimate(samples.select(seen + 1), spec, _CONTROL, whole_fit.rule, trial.xi)
    except np.linalg.LinAlgError:
        return trial._replace(tau=tau, kept=kept, failed=len(counts) - 1)
    scorable = usable_rows(data, candidate._replace(type="ign"))
    for i in np.flatnonzero(found.status != Status.COLLAPSED):
        rows = np.flatnonzero((folds == seen[i]) & scorable)
        _, tau[:, rows], log_tau = posterior(
            found.rule.select(i).scores(data.features.rows[:, rows])
        )
        if kept is not None and found.xi is not None:
            kept[:, rows] = 1 - gap_chances(spec, found.xi[i], log_tau)
    fitted = int((found.status != Status.COLLAPSED).sum())
    unconverged = fitted - int((found.status == Status.CONVERGED).sum())
    return trial._replace(
        tau=tau, kept=kept, failed=len(counts) - 1 - fitted, unconverged=unconverged
    )


def _fit_all_rows(sample: Sample, spec: Spec, powers: Any) -> Estimates:
    """One start, unless a class may hide in the gaps: a poor maximum only costs a candidate its
    weight.
    """
    starts = None if hides_class(spec) else 1
    return estimate(
        sample, spec, _CONTROL._replace(starts=starts), like=powers if spec.transform else None
    )
