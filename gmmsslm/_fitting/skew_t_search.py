"""Fitting t and skew-t mixtures to whitened, partly labelled rows, by quasi-Newton runs."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.posterior import posterior
from gmmsslm._families.skew_t import SkewT, log_joint_t, standard_density

DF_RANGE = (1.0, 200.0)
# Azzalini and Arellano-Valle's (2013) penalty c₁ log(1 + c₂ slant'slant) keeps the slant finite.
_C1, _C2 = 0.875913, 0.856250
_FLAT_BELOW = 1e-5  # the slope of the log-likelihood per row
_COLLAPSED_ABOVE = 1e6  # the whole data's spread over a class's
_ROUNDS, _STEPS = 10, 200


class Problem(NamedTuple):
    """Whitened ``rows`` (p, n), their ``codes`` with -1 for no label, and what to estimate."""

    rows: Array
    codes: Array
    skew: bool
    fixed_df: bool
    prior: float


class SkewTRun(NamedTuple):
    mixture: SkewT
    objective_value: float
    converged: bool


def responsibilities(joint: Array, codes: Array) -> tuple[float, Array]:
    """The ignorable log-likelihood, and each row's share in each class given its label."""
    possible = (codes < 0) | (codes == np.arange(len(joint))[:, None])
    log_density, tau, _ = posterior(np.where(possible, joint, -np.inf))
    return float(log_density.sum()), tau


def _packed(logits: Array, shift: Array, turn: Array, slant: Array, log_df: Array) -> Array:
    """A row per class; ``turn`` (g, p, p) holds the logs of its diagonal."""
    lower = turn[(slice(None), *np.tril_indices(shift.shape[1]))]
    return np.column_stack([logits, shift, lower, slant, log_df])


def moved(origin: SkewT, step: Array) -> tuple[SkewT, Array]:
    """The mixture whose z is turn·(z of ``origin`` − shift), and that turn.

    Steps in each class's own standard units keep the search well conditioned.
    """
    g, p = origin.mu.shape
    logits, shift, lower, slant, log_df = np.split(step.reshape(g, -1), [1, 1 + p, -1 - p, -1], 1)
    turn, diagonal = np.zeros((g, p, p)), np.arange(p)
    turn[(slice(None), *np.tril_indices(p))] = lower
    turn[:, diagonal, diagonal] = np.exp(turn[:, diagonal, diagonal])
    pi = softmax(np.log(origin.pi) + logits[:, 0])
    mu = origin.mu + np.linalg.solve(origin.root, shift[..., None])[..., 0]
    df = origin.df * np.exp(log_df[:, 0])
    return SkewT(pi, mu, turn @ origin.root, origin.slant + slant, df), turn


def descent(step: Array, origin: SkewT, problem: Problem) -> tuple[float, Array]:
    """Minus the penalised log-likelihood per row after ``step``, and its gradient."""
    mixture, turn = moved(origin, step)
    (p, n), z = problem.rows.shape, mixture.standardised(problem.rows)
    density = standard_density(z, mixture.slant if problem.skew else None, mixture.df)
    joint = (np.log(mixture.pi) + mixture.log_det)[:, None] + density.value
    objective_value, tau = responsibilities(joint, problem.codes)
    size = 1 + _C2 * (mixture.slant**2).sum(1)
    objective_value += problem.prior * (mixture.log_det.sum() - (mixture.root**2).sum() / 2)
    objective_value -= _C1 * np.log(size).sum()

    counts, by_z, diagonal = tau.sum(1), tau[:, None] * density.by_z, np.arange(p)
    by_turn = by_z @ transposed(z) - problem.prior * mixture.root @ transposed(mixture.root)
    by_turn = by_turn @ transposed(np.linalg.inv(turn))
    by_turn[:, diagonal, diagonal] *= turn[:, diagonal, diagonal]
    by_turn[:, diagonal, diagonal] += (counts + problem.prior)[:, None]
    gradient = _packed(
        counts - n * mixture.pi,
        -(by_z.sum(2)[:, None] @ turn)[:, 0],
        by_turn,
        (tau[:, None] * density.by_slant).sum(2) - 2 * _C1 * _C2 * mixture.slant / size[:, None],
        (tau * density.by_df).sum(1) * mixture.df,
    )
    return -objective_value / n, -gradient.ravel() / n


def _bounds(origin: SkewT, problem: Problem) -> Array:
    """How far one round may go: (entries, 2). Finite limits keep trial steps from overflowing."""
    g, p = origin.mu.shape
    slant = np.full((g, p), 10.0 * problem.skew)
    logits, log_df = np.full(g, 3.0), np.zeros(g)
    reach = _packed(logits, np.full((g, p), 10.0), np.full((g, p, p), 3.0), slant, log_df)
    bounds = np.stack([-reach, reach], axis=-1)
    if not problem.fixed_df:
        bounds[:, -1] = np.log(np.array(DF_RANGE) / origin.df[:, None])
    return bounds.reshape(-1, 2)


def _maximise(mixture: SkewT, problem: Problem) -> SkewTRun | None:
    """A local maximum near ``mixture``, or None if a class collapses on the way."""
    from scipy.optimize import minimize

    options = {"maxiter": _STEPS, "maxcor": 30, "ftol": 0, "gtol": _FLAT_BELOW / 10}
    for _ in range(_ROUNDS):
        bounds = _bounds(mixture, problem)
        start = np.zeros(len(bounds))
        value, gradient = descent(start, mixture, problem)
        if np.abs(np.clip(-gradient, *bounds.T)).max() < _FLAT_BELOW:
            return SkewTRun(mixture, -value, True)
        found = minimize(
            descent, start, (mixture, problem), "L-BFGS-B", True, bounds=bounds, options=options
        )
        mixture = moved(mixture, found.x)[0]
        if np.abs(mixture.root).max() > _COLLAPSED_ABOVE:
            return None
    return SkewTRun(mixture, -found.fun, False)


def _slanted(mixture: SkewT, problem: Problem) -> SkewT:
    """A start that leans the way each class's rows do, since no slant is nearly a saddle."""
    tau = responsibilities(log_joint_t(mixture, problem.rows), problem.codes)[1]
    z = mixture.standardised(problem.rows)
    lean = (z * (tau * np.minimum((z**2).sum(1), 3 * z.shape[1]))[:, None]).sum(2)
    lean /= np.maximum(np.linalg.norm(lean, axis=1, keepdims=True), 1e-300)
    # A unit slant moves the mean by about 0.6 standard units, which the location takes back.
    shift = np.linalg.solve(mixture.root, 0.6 * lean[..., None])[..., 0]
    return mixture._replace(mu=mixture.mu - shift, slant=lean)


def best_run(starts: list[SkewT], problem: Problem) -> SkewTRun | None:
    """The highest of the runs, converged ones first. Skewed runs start from symmetric ones."""
    runs = [x for start in starts if (x := _maximise(start, problem._replace(skew=False)))]
    if problem.skew:
        distinct = {round(x.objective_value, 6): x.mixture for x in runs}.values()
        starts = [start for mixture in distinct for start in (_slanted(mixture, problem), mixture)]
        runs = [x for start in starts if (x := _maximise(start, problem))]
    return max(runs, key=lambda x: (x.converged, x.objective_value), default=None)
