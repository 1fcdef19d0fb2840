"""From a batch of samples to their estimates: choose starts, maximise, and keep the best run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.class_sums import few_labels
from gmmsslm._families.table import make_family, rule_from
from gmmsslm._fitting.likelihoods import log_likelihoods
from gmmsslm._fitting.newton import RunResult, Status, maximise
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.starts import (
    even_start,
    labelled_start,
    one_class_starts,
    scattered_starts,
    subsample,
)
from gmmsslm._labels.table import label_model

_DEFAULT_MOST_STARTS = 8
_MOST_SUSPECTS = 4  # classes, up to which each is tried as the one that hides among the gaps
# In log-likelihood per row; runs closer than this have found the same maximum.
_SAME_MAXIMUM = 1e-7

Runs = list[list[RunResult]]  # for each sample


class Control(NamedTuple):
    """``starts=None`` runs the named starts, and more only where they leave doubt."""

    starts: int | None = None
    iter_max: int = 500
    rel_tol: float = 1e-9


def _rank(run: RunResult) -> float:
    """Among runs to one maximum, one that converged comes first."""
    if run.status == Status.COLLAPSED:
        return -np.inf
    return run.value + (1e-6 if run.status == Status.CONVERGED else 0)


class Estimates(NamedTuple):
    """One estimate per sample. Where ``status`` is ``COLLAPSED`` the numbers are placeholders."""

    rule: Any
    xi: Array | None
    loglik: Array
    objective_value: Array  # what was maximised, up to a constant of the sample
    status: Array
    iterations: Array
    starts: Array
    collapsed: Array


def estimate(
    sample: Sample,
    spec: Spec,
    control: Control = Control(),  # noqa: B008
    start: Rule | None = None,
    xi: Array | None = None,
    like: Rule | None = None,
    with_loglik: bool = True,
) -> Estimates:
    """Fit every sample. ``start`` (a batch of S or 1) means one run; ``xi`` is (r,) or (S, r).

    The transform of ``start``, or of the single rule ``like``, is kept; otherwise each sample
    chooses its own. Without ``with_loglik``, a ``loglik`` that needs a pass over the rows is NaN.

    A sample with a constant or collinear feature counts as collapsed; LinAlgError if all have one.
    """
    count = len(sample.labelled)
    try:
        return _estimate(sample, spec, control, start, xi, like, with_loglik)
    except np.linalg.LinAlgError:
        if count == 1:
            raise
    alone = {}
    for i in range(count):
        own_start = start if start is None or len(start.pi) == 1 else start.select([i])
        estimated_xi = xi if xi is None or xi.ndim == 1 else xi[i]
        with suppress(np.linalg.LinAlgError):
            alone[i] = _estimate(
                sample.select(np.array([i])),
                spec,
                control,
                own_start,
                estimated_xi,
                like,
                with_loglik,
            )
    if not alone:
        raise np.linalg.LinAlgError("every sample is degenerate")
    failed = next(iter(alone.values()))._replace(status=np.array([Status.COLLAPSED]))
    return _joined([alone.get(i, failed) for i in range(count)], spec)


def _joined(parts: list[Estimates], spec: Spec) -> Estimates:
    rules, xis, *others = zip(*parts, strict=True)
    blocks = zip(*(rule.blocks() for rule in rules), strict=True)
    values = {same[0].name: np.concatenate([block.values for block in same]) for same in blocks}
    xi = None if xis[0] is None else np.concatenate(xis)
    return Estimates(rule_from(spec, values), xi, *map(np.concatenate, others))


def _estimate(
    sample: Sample,
    spec: Spec,
    control: Control,
    start: Rule | None,
    xi: Array | None,
    like: Rule | None,
    with_loglik: bool,
) -> Estimates:
    family = make_family(spec, sample, like if start is None else start)
    labels = label_model(spec, family.g)
    is_complete = not (labels or spec.density_weight < 1 or sample.unlabelled.any())
    if is_complete and (solution := family.closed_form()):
        found, is_likelihood = _in_closed_form(*solution), not family.is_penalised
    else:
        objective = Objective(family, labels)
        if start is None:
            runs = _explore(objective, control, xi)
        else:
            runs = _Search(objective, control, xi).from_points(family.pack(start))
        found, is_likelihood = _best(objective, runs), objective.is_likelihood
    if is_likelihood:
        return found._replace(loglik=found.loglik - family.n * family.log_jacobian)
    if not with_loglik:
        return found._replace(loglik=np.full(len(family.n), np.nan))
    return found._replace(loglik=log_likelihoods(found.rule, spec, found.xi, sample).total)


def _in_closed_form(rule: Rule, value: Array, failed: Array) -> Estimates:
    status = np.where(failed, Status.COLLAPSED, Status.CONVERGED)
    none = np.zeros(len(failed), dtype=int)
    return Estimates(rule, None, value, value, status, none, none + 1, none + failed)


class _Search:
    """The runs so far, as one list per sample."""

    def __init__(self, objective: Objective, control: Control, xi: Array | None) -> None:
        self.objective, self.family = objective, objective.family
        self.control, self.xi = control, xi
        self.samples = np.arange(len(objective.n))
        self.runs: Runs = [[] for _ in self.samples]

    def _run_from(self, thetas: Array, samples: Array) -> None:
        points = self.objective.with_xi(thetas, samples, self.xi)
        found = _runs_from(self.objective, points, samples, self.control)
        for sample, run in zip(samples, found, strict=True):
            self.runs[sample].append(run)

    def from_points(self, thetas: Array) -> Runs:
        self._run_from(np.broadcast_to(thetas, (len(self.samples), thetas.shape[1])), self.samples)
        return self.runs

    def from_own_starts(self) -> Runs:
        family, samples, wanted = self.family, self.samples, self.control.starts
        labelled = labelled_start(family, samples)
        has_guesses = family.has_density or self.objective.labels
        if not (has_guesses and family.sample.unlabelled.any()):
            return self.from_points(labelled)
        named: list[Callable[[], Array]] = [lambda: labelled, lambda: even_start(family, samples)]
        if self.objective.labels:
            # Without a density, the labelled start is only a rough copy of the ignorable fit.
            named[: int(not family.has_density)] = [lambda: self._ignorable_fit(labelled)]
        if wanted is None and family.spec.diagonal and not family.dense and self._has_many_labels():
            wanted = 1  # they pin down so simple a model, and each run is slow
        thetas = [make() for make in named[:wanted]]
        self._run_from(np.concatenate(thetas), np.concatenate([samples] * len(thetas)))
        labels = self.objective.labels
        if wanted is None and labels and labels.is_nonignorable and family.g <= _MOST_SUSPECTS:
            self._run_from(one_class_starts(family, samples), samples.repeat(family.g))
        if wanted is None:
            # With many features a run is slow, and a random plane says little about the classes.
            wanted = _DEFAULT_MOST_STARTS if family.dense and family.has_density else 0
            samples = samples[self._needs_more_starts()]
        if (more := wanted - len(thetas)) > 0 and len(samples):
            self._run_from(scattered_starts(family, samples, more), samples.repeat(more))
        return self.runs

    def _ignorable_fit(self, thetas: Array) -> Array:
        # Only a start, and the last Newton step makes it far closer than this tolerance.
        ignorable = Objective(self.family, None)
        found = maximise(ignorable, thetas, self.samples, 1e-3, self.control.iter_max)
        usable = [run.status < Status.COLLAPSED for run in found]
        return np.where(np.array(usable)[:, None], [run.point for run in found], thetas)

    def _has_many_labels(self) -> bool:
        return bool(
            self.family.labels_per_class.min() >= few_labels(self.family.sample.rows.shape[1])
        )

    def _needs_more_starts(self) -> list[bool]:
        """Whether a sample's runs disagree or failed, or one of its classes has few labels."""
        family = self.family
        fewest = family.labels_per_class.min(1) + family.spec.prior
        few = fewest < few_labels(family.sample.rows.shape[1]) - 1e-9
        return [
            scarce
            or any(run.status for run in runs)
            or any(abs(run.value - runs[0].value) > _SAME_MAXIMUM * n for run in runs)
            for scarce, runs, n in zip(few.tolist(), self.runs, family.n.tolist(), strict=True)
        ]


def _runs_from(
    objective: Objective, points: Array, samples: Array, control: Control
) -> list[RunResult]:
    """A run from each point. One that ends on a spike counts as collapsed."""
    runs = maximise(objective, points, samples, control.rel_tol, control.iter_max)
    thetas = np.array([run.point for run in runs])[:, : objective.family.size]
    spikes = objective.family.spikes(thetas, samples)
    for index in () if spikes is None else np.flatnonzero(spikes):
        runs[index] = runs[index]._replace(status=Status.COLLAPSED)
    return runs


def _explore(objective: Objective, control: Control, xi: Array | None) -> Runs:
    """Run from our own starts; with many rows, explore a subsample and finish on all."""
    family, size = objective.family, max(2500, 40 * objective.size)
    if len(objective.n) > 1 or family.sample.rows.shape[2] < 4 * size:
        return _Search(objective, control, xi).from_own_starts()
    pilot = Objective(family.on(subsample(family, size)), objective.labels)
    (piloted,) = _Search(pilot, control, xi).from_own_starts()
    discarded = [run for run in piloted if run.status == Status.COLLAPSED]
    usable = sorted((x for x in piloted if x.status < Status.COLLAPSED), key=_rank, reverse=True)
    if not usable or usable[0].status != Status.CONVERGED:
        return _Search(objective, control, xi).from_own_starts()
    # Runs that met on the subsample go on as one.
    values = np.array([run.value for run in usable])
    leads = np.append(True, -np.diff(values) > _SAME_MAXIMUM * pilot.n[0])
    points = np.array([run.point for run in usable])[leads]
    finished = _runs_from(objective, points, np.zeros(len(points), dtype=int), control)
    return [[finished[lead] for lead in leads.cumsum() - 1] + discarded]


def _best(objective: Objective, runs: Runs) -> Estimates:
    family, labels, samples = objective.family, objective.labels, np.arange(len(runs))
    best = [max(found, key=_rank) for found in runs]
    points, value, status, iterations = map(np.array, zip(*best, strict=True))
    theta, xi = points[:, : family.size], points[:, family.size :]
    state = family.unpack(theta, samples)
    status[state.least_variance == 0] = Status.COLLAPSED
    if (failed := status == Status.COLLAPSED).any():
        theta[failed] = family.neutral()
        state = family.unpack(theta, samples)
    return Estimates(
        family.rule(state),
        labels.bounded(xi) if labels else None,
        value,
        value,
        status,
        iterations,
        np.array([len(found) for found in runs]),
        np.array([sum(x.status == Status.COLLAPSED for x in found) for found in runs]),
    )
