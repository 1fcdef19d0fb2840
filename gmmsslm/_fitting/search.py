"""Estimate a model on a batch of samples: choose starting values, maximise, and keep the best run.

The likelihood of a mixture has local maxima, so several starting values are tried. The strategy is
this package's own. It is deterministic, and does not guarantee the global maximum.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.class_sums import min_reliable_labels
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

# Where the basic starting values leave doubt, scattered ones are added to make this many.
_DEFAULT_MOST_STARTS = 8
# Under a nonignorable mechanism, the unlabelled rows may belong mostly to one class. With at most
# this many classes, a further run tries each class in that role.
_MOST_ONE_CLASS_STARTS = 4
# Runs whose log-likelihoods per row differ by no more than this have found the same maximum.
_SAME_MAXIMUM = 1e-7
# This is added to the value of a converged run, so that it wins among runs to the same maximum.
_CONVERGENCE_BONUS = 1e-6
# The `rel_tol` of the ignorable fit that starts a full fit. It can be loose, because the last
# Newton step ends far closer to the maximum than the tolerance says.
_IGNORABLE_START_REL_TOL = 1e-3
# The allowance for rounding when a sum of weights is compared with a number of labels.
_COUNT_ROUNDING = 1e-9

# In a large sample, starting values are first tried on a pilot subsample. It has at least this
# many rows, and at least this many rows for each parameter.
_LEAST_PILOT_ROWS = 2500
_PILOT_ROWS_PER_PARAMETER = 40
# A sample counts as large if it has at least this many times the rows of the pilot.
_LARGE_SAMPLE_FACTOR = 4

RunsBySample = list[list[RunResult]]


class Control(NamedTuple):
    """The options of the search for the maximum."""

    starts: int | None = None  # None tries the basic starts, and more only where they leave doubt
    iter_max: int = 500  # the limit on the Newton steps of a run
    rel_tol: float = 1e-9  # a run converges when a step would gain less than this per row


class Estimates(NamedTuple):
    """The estimates for S samples. Where ``status`` is ``COLLAPSED``, they are placeholders."""

    rule: Any  # a batch of S rules, of the family's own type of `Rule`
    xi: Array | None  # (S, r), on the user's scale; None without a label model
    loglik: Array  # (S,), like all the fields below
    objective_value: Array  # the value that was maximised, up to a constant for each sample
    status: Array  # the `Status` of the best run
    iterations: Array  # the number of steps of the best run
    starts: Array  # the number of runs
    collapsed: Array  # the number of runs that collapsed


def estimate(
    sample: Sample,
    spec: Spec,
    control: Control = Control(),  # noqa: B008
    start: Rule | None = None,
    xi: Array | None = None,
    like: Rule | None = None,
    with_loglik: bool = True,
) -> Estimates:
    """Fit the model to each of the S samples of a batch.

    Parameters
    ----------
    sample : Sample
        The batch of samples.
    spec : Spec
        The model.
    control : Control
        The options of the search.
    start : Rule, optional
        Starting values, as a batch of S rules or of one. If they are given, no others are tried,
        and their transform of the features is kept.
    xi : array, optional
        Starting values of ξ, (r,) or (S, r).
    like : Rule, optional
        A batch of one rule, whose transform of the features is kept if there is no ``start``.
        With neither, each sample chooses its own transform.
    with_loglik : bool
        If false, ``loglik`` is NaN wherever it would need another pass over the rows.

    Raises
    ------
    LinAlgError
        If every sample has a constant or collinear feature. If only some samples have one, those
        are reported as collapsed.
    """
    n_samples = len(sample.labelled)
    try:
        return _estimate_batch(
            sample, spec, control, start=start, xi=xi, like=like, with_loglik=with_loglik
        )
    except np.linalg.LinAlgError:
        if n_samples == 1:
            raise

    # One degenerate sample stops its whole batch, so the samples are now fitted one at a time.
    fits: dict[int, Estimates] = {}
    for index in range(n_samples):
        sample_start = start
        if start is not None and len(start.pi) != 1:
            sample_start = start.select([index])
        sample_xi = xi
        if xi is not None and xi.ndim != 1:
            sample_xi = xi[index]
        with suppress(np.linalg.LinAlgError):
            fits[index] = _estimate_batch(
                sample.select(np.array([index])),
                spec,
                control,
                start=sample_start,
                xi=sample_xi,
                like=like,
                with_loglik=with_loglik,
            )
    if not fits:
        raise np.linalg.LinAlgError("Every sample is degenerate.")

    first_fit = next(iter(fits.values()))
    placeholder = first_fit._replace(status=np.array([Status.COLLAPSED]))
    all_fits = [fits.get(index, placeholder) for index in range(n_samples)]
    return _concatenate(all_fits, spec)


def _concatenate(fits: list[Estimates], spec: Spec) -> Estimates:
    """Join the estimates of single samples into one batch."""
    blocks_by_fit = [fit.rule.blocks() for fit in fits]
    rule_values = {}
    for matching_blocks in zip(*blocks_by_fit, strict=True):
        name = matching_blocks[0].name
        rule_values[name] = np.concatenate([block.values for block in matching_blocks])

    xis = [fit.xi for fit in fits if fit.xi is not None]
    return Estimates(
        rule=rule_from(spec, rule_values),
        xi=np.concatenate(xis) if xis else None,
        loglik=np.concatenate([fit.loglik for fit in fits]),
        objective_value=np.concatenate([fit.objective_value for fit in fits]),
        status=np.concatenate([fit.status for fit in fits]),
        iterations=np.concatenate([fit.iterations for fit in fits]),
        starts=np.concatenate([fit.starts for fit in fits]),
        collapsed=np.concatenate([fit.collapsed for fit in fits]),
    )


def _estimate_batch(
    sample: Sample,
    spec: Spec,
    control: Control,
    *,
    start: Rule | None,
    xi: Array | None,
    like: Rule | None,
    with_loglik: bool,
) -> Estimates:
    """Fit all samples together, as `estimate` describes. A degenerate one raises LinAlgError."""
    family = make_family(spec, sample, like if start is None else start)
    labels = label_model(spec, family.g)

    closed_form = None
    needs_iteration = labels is not None or spec.density_weight < 1 or sample.unlabelled.any()
    if not needs_iteration:
        closed_form = family.closed_form()

    if closed_form is not None:
        estimates = _closed_form_estimates(*closed_form)
        is_likelihood = not family.is_penalised
    else:
        objective = Objective(family, labels)
        if start is None:
            runs = _search_with_pilot(objective, control, xi)
        else:
            runs = _Search(objective, control, xi).from_theta(family.pack(start))
        estimates = _best_estimates(objective, runs)
        is_likelihood = objective.is_likelihood

    if is_likelihood:
        # The objective is the log-likelihood of the standardised rows, so only the units differ.
        loglik = estimates.objective_value - family.n * family.log_jacobian
    elif with_loglik:
        loglik = log_likelihoods(estimates.rule, spec, estimates.xi, sample).total
    else:
        loglik = np.full(len(family.n), np.nan)
    return estimates._replace(loglik=loglik)


def _closed_form_estimates(rule: Rule, value: Array, failed: Array) -> Estimates:
    """Report a closed-form solution as one run of no steps. The caller corrects ``loglik``."""
    return Estimates(
        rule=rule,
        xi=None,
        loglik=value,
        objective_value=value,
        status=np.where(failed, Status.COLLAPSED, Status.CONVERGED),
        iterations=np.zeros(len(failed), dtype=int),
        starts=np.ones(len(failed), dtype=int),
        collapsed=failed.astype(int),
    )


class _Search:
    """A search on a batch of samples, which collects the runs of each sample."""

    def __init__(self, objective: Objective, control: Control, xi: Array | None) -> None:
        """Begin with no runs. ``xi`` is the starting value of ξ for all runs, if there is one."""
        self.objective = objective
        self.family = objective.family
        self.control = control
        self.xi = xi
        self.samples = np.arange(len(objective.n))
        self.runs: RunsBySample = [[] for _ in self.samples]

    def from_theta(self, thetas: Array) -> RunsBySample:
        """Make one run on each sample, from θ (S or 1, s)."""
        shape = (len(self.samples), thetas.shape[1])
        self._add_runs(np.broadcast_to(thetas, shape), self.samples)
        return self.runs

    def from_default_starts(self) -> RunsBySample:
        """Run from the basic starting values, and then from scattered ones if more are needed."""
        family = self.family
        labels = self.objective.labels
        samples = self.samples

        from_labelled = labelled_start(family, samples)
        uses_unlabelled_rows = family.has_density or labels is not None
        if not (uses_unlabelled_rows and family.sample.unlabelled.any()):
            return self.from_theta(from_labelled)

        n_starts = self.control.starts
        is_wide_diagonal = family.spec.diagonal and not family.dense
        if n_starts is None and is_wide_diagonal and self._has_many_labels():
            # The labels determine so simple a model well, and each run is slow.
            n_starts = 1
        basic_starts = self._basic_starts(from_labelled, n_starts)
        repeated_samples = np.concatenate([samples] * len(basic_starts))
        self._add_runs(np.concatenate(basic_starts), repeated_samples)

        if n_starts is None:
            is_nonignorable = labels is not None and labels.is_nonignorable
            if is_nonignorable and family.g <= _MOST_ONE_CLASS_STARTS:
                self._add_runs(one_class_starts(family, samples), samples.repeat(family.g))
            # With many features a run is slow, and a random plane says little about the classes.
            n_starts = _DEFAULT_MOST_STARTS if family.dense and family.has_density else 0
            samples = samples[self._needs_more_starts()]

        n_scattered = n_starts - len(basic_starts)
        if n_scattered > 0 and len(samples):
            thetas = scattered_starts(family, samples, n_scattered)
            self._add_runs(thetas, samples.repeat(n_scattered))
        return self.runs

    def _add_runs(self, thetas: Array, samples: Array) -> None:
        """Run from each θ (B, s) on its sample (B,), and store the results."""
        points = self.objective.with_xi(thetas, samples, self.xi)
        runs = _run_from(self.objective, points, samples, self.control)
        for sample, run in zip(samples, runs, strict=True):
            self.runs[sample].append(run)

    def _basic_starts(self, from_labelled: Array, limit: int | None) -> list[Array]:
        """Return at most ``limit`` starting values of θ, each (S, s).

        In order, they are the ignorable fit (if there is a label model), the fit to the labelled
        rows, and the fit that divides each unlabelled row equally among the classes.
        """
        has_label_model = self.objective.labels is not None
        starts = []
        if has_label_model:
            starts.append(self._ignorable_fit(from_labelled))
        # Without a density, the fit to the labelled rows is only a rough copy of the ignorable fit.
        if self.family.has_density or not has_label_model:
            starts.append(from_labelled)
        if limit is None or len(starts) < limit:
            starts.append(even_start(self.family, self.samples))
        return starts[:limit]

    def _ignorable_fit(self, thetas: Array) -> Array:
        """Fit without the label model, from θ (S, s). A run that collapses keeps its start."""
        runs = maximise(
            Objective(self.family, None),
            thetas,
            self.samples,
            rel_tol=_IGNORABLE_START_REL_TOL,
            iter_max=self.control.iter_max,
        )
        is_usable = np.array([run.status < Status.COLLAPSED for run in runs])
        fitted_thetas = [run.point for run in runs]
        return np.where(is_usable[:, None], fitted_thetas, thetas)

    def _has_many_labels(self) -> bool:
        """Tell whether every class of every sample has enough labels for its own covariance."""
        p = self.family.sample.rows.shape[1]
        return bool(self.family.labels_per_class.min() >= min_reliable_labels(p))

    def _needs_more_starts(self) -> list[bool]:
        """Tell for each sample whether a class has few labels, or its runs failed or disagree."""
        family = self.family
        p = family.sample.rows.shape[1]
        fewest_labels = family.labels_per_class.min(axis=1) + family.spec.prior  # (S,)
        has_few_labels = (fewest_labels < min_reliable_labels(p) - _COUNT_ROUNDING).tolist()

        needs_more = []
        for index, n in enumerate(family.n.tolist()):
            needs_more.append(has_few_labels[index] or _leave_doubt(self.runs[index], n))
        return needs_more


def _leave_doubt(runs: list[RunResult], n: float) -> bool:
    """Tell whether any run on a sample of n rows did not converge, or found another maximum."""
    if any(run.status != Status.CONVERGED for run in runs):
        return True
    return any(abs(run.value - runs[0].value) > _SAME_MAXIMUM * n for run in runs)


def _run_from(
    objective: Objective, points: Array, samples: Array, control: Control
) -> list[RunResult]:
    """Run from each point (B, size). A spurious maximum beside a pole counts as a collapse."""
    runs = maximise(objective, points, samples, control.rel_tol, control.iter_max)
    last_points = np.array([run.point for run in runs])
    thetas = last_points[:, : objective.family.size]
    is_spurious = objective.family.spurious_maxima(thetas, samples)
    if is_spurious is not None:
        for index in np.flatnonzero(is_spurious):
            runs[index] = runs[index]._replace(status=Status.COLLAPSED)
    return runs


def _search_with_pilot(objective: Objective, control: Control, xi: Array | None) -> RunsBySample:
    """Run from the default starting values, on a pilot subsample first if the sample is large.

    Each distinct maximum of the pilot is then finished on all rows. A batch of several samples has
    no pilot. If the pilot's best run does not converge, the search begins again on all rows.
    """
    family = objective.family
    pilot_size = max(_LEAST_PILOT_ROWS, _PILOT_ROWS_PER_PARAMETER * objective.size)
    is_large = family.sample.rows.shape[2] >= _LARGE_SAMPLE_FACTOR * pilot_size
    if len(objective.n) > 1 or not is_large:
        return _Search(objective, control, xi).from_default_starts()

    pilot_family = family.on(subsample(family, pilot_size))
    pilot = Objective(pilot_family, objective.labels)
    (pilot_runs,) = _Search(pilot, control, xi).from_default_starts()
    collapsed = [run for run in pilot_runs if run.status == Status.COLLAPSED]
    usable = [run for run in pilot_runs if run.status < Status.COLLAPSED]
    usable.sort(key=_merit, reverse=True)
    if not usable or usable[0].status != Status.CONVERGED:
        return _Search(objective, control, xi).from_default_starts()

    # Runs that reached the same maximum of the pilot continue as one run.
    values = np.array([run.value for run in usable])
    drops = -np.diff(values)
    is_new_maximum = np.append(True, drops > _SAME_MAXIMUM * pilot.n[0])
    points = np.array([run.point for run in usable])[is_new_maximum]
    samples = np.zeros(len(points), dtype=int)
    finished = _run_from(objective, points, samples, control)

    # Each starting value still gets a result, so that the runs are counted correctly.
    maximum_of_run = is_new_maximum.cumsum() - 1
    runs = [finished[index] for index in maximum_of_run]
    return [runs + collapsed]


def _merit(run: RunResult) -> float:
    """Return the value by which runs are ranked. The highest is the best."""
    if run.status == Status.COLLAPSED:
        return -np.inf
    if run.status == Status.CONVERGED:
        return run.value + _CONVERGENCE_BONUS
    return run.value


def _count_collapsed(runs: list[RunResult]) -> int:
    """Count the runs that collapsed."""
    return sum(run.status == Status.COLLAPSED for run in runs)


def _best_estimates(objective: Objective, runs_by_sample: RunsBySample) -> Estimates:
    """Convert each sample's best run to the user's units. The caller corrects ``loglik``."""
    family = objective.family
    labels = objective.labels
    best_runs = [max(runs, key=_merit) for runs in runs_by_sample]
    points = np.array([run.point for run in best_runs])  # (S, size)
    values = np.array([run.value for run in best_runs])
    status = np.array([run.status for run in best_runs])
    theta = points[:, : family.size]
    free_xi = points[:, family.size :]

    samples = np.arange(len(best_runs))
    state = family.unpack(theta, samples)
    status[state.min_variance == 0] = Status.COLLAPSED
    failed = status == Status.COLLAPSED
    if failed.any():
        # A proper placeholder lets the batch be converted as a whole.
        theta[failed] = family.neutral()
        state = family.unpack(theta, samples)

    return Estimates(
        rule=family.rule(state),
        xi=None if labels is None else labels.bounded(free_xi),
        loglik=values,
        objective_value=values,
        status=status,
        iterations=np.array([run.iterations for run in best_runs]),
        starts=np.array([len(runs) for runs in runs_by_sample]),
        collapsed=np.array([_count_collapsed(runs) for runs in runs_by_sample]),
    )
