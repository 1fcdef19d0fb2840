"""From a batch of samples to their estimates: choose starts, climb, and keep the best run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import LOG_2PI, Array
from gmmsslm._core.sample import Sample
from gmmsslm._families.mixture import Mixture, from_moments
from gmmsslm._families.whitening import whiten
from gmmsslm._fitting.likelihood import Likelihood, Model
from gmmsslm._fitting.measures import log_likelihoods
from gmmsslm._fitting.newton import RunResult, Status, maximise
from gmmsslm._fitting.starts import even_start, labelled_start, scattered_starts, subsample

_DEFAULT_MOST_STARTS = 8
# In log-likelihood per row; climbs closer than this have found the same maximum.
_SAME_MAXIMUM = 1e-7
_SINGULAR = 1e-13
_SPIKE_VARIANCE = 1e-3


class Control(NamedTuple):
    """``starts=None`` runs the named starts, and more only where they leave doubt."""

    starts: int | None = None
    iter_max: int = 500
    rel_tol: float = 1e-9


class Estimates(NamedTuple):
    """One estimate per sample. Where ``status`` is ``COLLAPSED`` the numbers are placeholders."""

    mixture: Mixture
    xi: Array | None
    loglik: Array
    objective_value: Array  # what was maximised, up to a constant of the sample
    status: Array
    iterations: Array
    starts: Array
    collapsed: Array


def estimate(
    sample: Sample,
    model: Model,
    control: Control = Control(),  # noqa: B008
    start: Mixture | None = None,
    xi: Array | None = None,
) -> Estimates:
    """Fit every sample. ``start`` (a batch of S or 1) means one climb; ``xi`` is (2,) or (S, 2)."""
    white, whitening = whiten(sample)
    likelihood = Likelihood(white, model)
    if not (model.mechanism or model.density_weight < 1 or sample.unlabelled.any()):
        found = _closed_form(likelihood)
    elif start is not None:
        points = likelihood.layout.points(whitening.apply(start))
        found = _best(likelihood, _Search(likelihood, control, xi).from_points(points))
    else:
        found = _best(likelihood, _explore(likelihood, control, xi))
    loglik = found.loglik
    if not model.is_plain:
        loglik = np.sum(log_likelihoods(found.mixture, found.xi, white), axis=0)
    return found._replace(
        mixture=whitening.undo(found.mixture), loglik=loglik - likelihood.n * whitening.log_det
    )


def _closed_form(likelihood: Likelihood) -> Estimates:
    known, p = likelihood.known, likelihood.layout.p
    absent = known[..., :1, :1] == 0
    mixture = from_moments(known + absent * likelihood.average_row, likelihood.model.common)
    spectrum = np.linalg.eigvalsh(mixture.sigma)
    failed = absent.any((1, 2, 3)) | (spectrum.min((1, 2)) < _SINGULAR)
    mixture.sigma[failed], spectrum[failed] = np.eye(p), 1
    per_row = np.log(mixture.pi) - (np.log(spectrum).sum(-1) + p * (LOG_2PI + 1)) / 2
    loglik = (known[..., 0, 0] * per_row).sum(-1)
    status = np.where(failed, Status.COLLAPSED, Status.CONVERGED)
    none = np.zeros(len(failed), dtype=int)
    return Estimates(mixture, None, loglik, loglik, status, none, none + 1, none + failed)


class _Search:
    """The runs found so far, as one list per sample."""

    def __init__(self, likelihood: Likelihood, control: Control, xi: Array | None) -> None:
        self.likelihood, self.control, self.xi = likelihood, control, xi
        self.samples = np.arange(len(likelihood.n))
        self.runs: list[list[RunResult]] = [[] for _ in self.samples]

    def _maximise(self, thetas: Array, owners: Array) -> None:
        likelihood = self.likelihood
        points = likelihood.with_xi(thetas, owners, self.xi)
        found = maximise(likelihood, points, owners, self.control.rel_tol, self.control.iter_max)
        for owner, run in zip(owners, _without_spikes(likelihood, found, owners), strict=True):
            self.runs[owner].append(run)

    def from_points(self, thetas: Array) -> list[list[RunResult]]:
        self._maximise(np.broadcast_to(thetas, (len(self.samples), thetas.shape[1])), self.samples)
        return self.runs

    def from_own_starts(self) -> list[list[RunResult]]:
        likelihood, samples, wanted = self.likelihood, self.samples, self.control.starts
        points = likelihood.layout.points
        labelled = points(labelled_start(likelihood, samples))
        named: list[Callable[[], Array]] = [
            lambda: labelled,
            lambda: points(even_start(likelihood, samples)),
        ]
        if likelihood.link:
            named.insert(0, lambda: self._ignorable_fit(labelled))
        thetas = [make() for make in named[:wanted]]
        self._maximise(np.concatenate(thetas), np.tile(samples, len(thetas)))
        if wanted is None:
            # With many features a climb is slow, and a random plane says little about the classes.
            wanted = _DEFAULT_MOST_STARTS if likelihood.dense else 0
            samples = samples[self._needs_more_starts()]
        if (more := wanted - len(thetas)) > 0 and len(samples):
            self._maximise(
                points(scattered_starts(likelihood, samples, more)), samples.repeat(more)
            )
        return self.runs

    def _ignorable_fit(self, thetas: Array) -> Array:
        # Only a start, and the last Newton step makes it far closer than this tolerance.
        ignorable = self.likelihood.ignoring_mechanism()
        found = maximise(ignorable, thetas, self.samples, 1e-3, self.control.iter_max)
        usable = [run.status < Status.COLLAPSED for run in found]
        return np.where(np.array(usable)[:, None], [run.point for run in found], thetas)

    def _needs_more_starts(self) -> list[bool]:
        """Whether a sample's climbs disagree or failed, or one of its classes has few labels."""
        likelihood = self.likelihood
        few = likelihood.known[:, :, 0, 0].min(1) < 3 * (likelihood.layout.p + 1)
        return [
            scarce
            or any(run.status for run in runs)
            or any(abs(run.value - runs[0].value) > _SAME_MAXIMUM * n for run in runs)
            for scarce, runs, n in zip(few, self.runs, likelihood.n, strict=True)
        ]


def _without_spikes(
    likelihood: Likelihood, runs: list[RunResult], owners: Array
) -> list[RunResult]:
    """Count as collapsed a thin class on a handful of rows whose labels do not pin it down.

    Such maxima lie beside the poles of the likelihood, and are high but meaningless.
    """
    p, model = likelihood.layout.p, likelihood.model
    loose = likelihood.known[owners, :, 0, 0] <= p
    if model.common or model.prior or not loose.any():
        return runs
    mixture = likelihood.layout.components(np.array([x.point for x in runs])).mixture()
    small = mixture.pi * likelihood.n[owners, None] < 3 * (p + 1)
    thin = np.linalg.eigvalsh(mixture.sigma)[..., 0] < _SPIKE_VARIANCE
    return [
        run._replace(status=Status.COLLAPSED) if spike else run
        for run, spike in zip(runs, (loose & small & thin).any(1), strict=True)
    ]


def _objective_value(run: RunResult) -> float:
    """Ranks runs; among climbs to one maximum, one that converged comes first."""
    if run.status == Status.COLLAPSED:
        return -np.inf
    return run.value + (1e-6 if run.status == Status.CONVERGED else 0)


def _explore(likelihood: Likelihood, control: Control, xi: Array | None) -> list[list[RunResult]]:
    """Climb from our own starts; with many rows, explore a subsample and finish on all."""
    size = max(2500, 40 * likelihood.size)
    if len(likelihood.n) > 1 or likelihood.sample.rows.shape[2] < 4 * size:
        return _Search(likelihood, control, xi).from_own_starts()
    pilot = Likelihood(subsample(likelihood.sample, size), likelihood.model)
    (piloted,) = _Search(pilot, control, xi).from_own_starts()
    discarded = [run for run in piloted if run.status == Status.COLLAPSED]
    usable = sorted(
        (x for x in piloted if x.status < Status.COLLAPSED), key=_objective_value, reverse=True
    )
    if not usable or usable[0].status != Status.CONVERGED:
        return _Search(likelihood, control, xi).from_own_starts()
    # Climbs that met on the subsample go on as one.
    heights = np.array([run.value for run in usable])
    leads = np.append(True, -np.diff(heights) > _SAME_MAXIMUM * pilot.n[0])
    points = np.array([run.point for run in usable])[leads]
    owners = np.zeros(len(points), dtype=int)
    finished = maximise(likelihood, points, owners, control.rel_tol, control.iter_max)
    finished = _without_spikes(likelihood, finished, owners)
    return [[finished[lead] for lead in leads.cumsum() - 1] + discarded]


def _best(likelihood: Likelihood, runs: list[list[RunResult]]) -> Estimates:
    best = [max(found, key=_objective_value) for found in runs]
    points, value, status, iterations = map(np.array, zip(*best, strict=True))
    components = likelihood.layout.components(points)
    status[components.least_variance == 0] = Status.COLLAPSED
    mixture = components.mixture()
    if (failed := status == Status.COLLAPSED).any():
        mixture.pi[failed], mixture.mu[failed] = 1 / likelihood.layout.g, 0
        mixture.sigma[failed] = np.eye(likelihood.layout.p)
    return Estimates(
        mixture,
        points[:, likelihood.layout.size :] if likelihood.link else None,
        value,
        value,
        status,
        iterations,
        np.array([len(found) for found in runs]),
        np.array([sum(x.status == Status.COLLAPSED for x in found) for found in runs]),
    )
