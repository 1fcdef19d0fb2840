"""Relative efficiency at a given sample size, by simulation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.methods import read_methods
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inputs.arguments import choice, number, whole
from gmmsslm._inputs.options import read_control, read_spec
from gmmsslm._r_functions.classify import weighted_error
from gmmsslm._record import Record, as_text
from gmmsslm._resampling.replicates import draw_samples, replicates_per_block
from gmmsslm._resampling.runner import block_sizes, run, spawn_seeds
from gmmsslm._results.paralist import require_xi
from gmmsslm._results.parameters import Parameters, require_gaussian
from gmmsslm._results.recipe import Recipe
from gmmsslm._simulation.integration import nodes_of, true_errors
from gmmsslm._simulation.label_masking import Losing, read_losing
from gmmsslm._simulation.performance import score_methods, summarise_methods
from gmmsslm._types import Seed
from gmmsslm._warnings import FitError

_TYPES = ("com", "ign", "full")
_NODES_PER_CLASS = 2**13
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Efficiency(Record):
    """The result of `simulate_efficiency`."""

    missing: float
    full_vs_com: float
    full_vs_com_se: float
    full_vs_ign: float
    full_vs_ign_se: float
    failed: int
    errors: pd.DataFrame
    endings: pd.DataFrame
    true: "Efficiency | None"
    methods: pd.DataFrame | None = None
    estimates: pd.DataFrame | None = None

    def _tidy(self) -> pd.DataFrame:
        if self.methods is not None:
            return self.methods.reset_index()
        return pd.DataFrame([{name: self[name] for name in self.keys()[:6]}])

    def __repr__(self) -> str:
        methods = ""
        if self.methods is not None:
            table = self.methods.drop(columns=["pi_coverage_se", "unconverged"]).round(4)
            note = (
                "excess is the error above the Bayes rule's. The bias and the coverage of the 95% "
                "interval are the first proportion's; .estimates has every term. Each _se is a "
                "Monte Carlo error."
            )
            methods = as_text([""], table.to_string(index_names=False, na_rep=""), [note])
        return (
            f"{len(self.errors)} samples, {self.missing:.1%} of labels missing, "
            f"{self.failed} of {self.endings.size} fits failed\n"
            f"full_vs_com {self.full_vs_com:.3g} (se {self.full_vs_com_se:.2g})\n"
            f"full_vs_ign {self.full_vs_ign:.3g} (se {self.full_vs_ign_se:.2g}){methods}"
        )


class _Plan(NamedTuple):
    truth: Mixture
    xi: Array
    n: int
    held_out: int
    from_truth: bool
    spec: Spec
    control: Control
    design: Parameters  # with a ξ only if that loses the labels
    losing: Losing | None
    recipes: dict[str, Recipe]


class _Block(NamedTuple):
    """A row per replicate; the errors have a column per type, then the Bayes rule's."""

    missing: Array
    endings: Array
    true_errors: Array
    held_out_errors: Array


def _fit(study: _Plan, sample: Sample, mechanism: bool) -> tuple[Mixture, Array]:
    spec = study.spec if mechanism else study.spec.ignoring_mechanism()
    start = (study.truth.select(None), study.design.xi) if study.from_truth else ()
    try:
        found = estimate(sample, spec, study.control, *start)
    except np.linalg.LinAlgError:
        raise FitError("The drawn features are collinear. Check sigma, and mu's scale.") from None
    collapsed = np.flatnonzero(found.status == Status.COLLAPSED)
    if len(collapsed):
        # What the error message tells a user to do; leaving them out would flatter the method.
        spec = spec._replace(prior=spec.prior + 1)
        rescued = estimate(sample.select(collapsed), spec, study.control, *start)
        for part, rescued_part in zip(found.rule, rescued.rule, strict=True):
            part[collapsed] = rescued_part
    endings = np.array([status.name.lower() for status in Status], dtype=object)[found.status]
    endings[sample.labelled.sum(2).min(1) == 0] = "class_without_labels"
    return found.rule, endings


def _held_out_errors(rules: Mixture, pi: Array, rows: Array, classes: Array) -> list[float]:
    wrong = bayes_codes(rules.scores(rows)) != classes
    return [weighted_error(pi, *replicate) for replicate in zip(classes, wrong, strict=True)]


def _simulate(study: _Plan, count: int, seed: np.random.SeedSequence) -> tuple[_Block, list[Any]]:
    rng, truth = np.random.default_rng(seed), study.truth
    partial, complete = draw_samples(truth, study.spec, study.xi, count, study.n, rng)
    if study.losing is not None:
        codes = complete.labelled.argmax(1)  # (count, n)
        chances = np.array([*map(study.losing.chances, complete.rows, codes)])
        codes = np.where(rng.random(codes.shape) < chances, -1, codes)
        partial = Sample.from_codes(complete.rows, codes, len(truth.pi))
    fits = [_fit(study, complete, False), _fit(study, partial, False), _fit(study, partial, True)]
    rules = [rule for rule, _ in fits] + [truth.select(None)]
    # Points shared by all blocks would add an error that neither averages out nor shows in the se.
    nodes = nodes_of(truth, _NODES_PER_CLASS, rng)
    true = np.broadcast_arrays(*(true_errors(rule, truth, nodes) for rule in rules))
    held_out = np.empty((count, 0))
    if study.held_out:
        test = truth.draw((count, study.held_out), rng)
        held_out = np.column_stack([_held_out_errors(rule, truth.pi, *test) for rule in rules])
    endings = np.column_stack([ending for _, ending in fits])
    lines = (
        score_methods(study.recipes, partial, complete, study.design, nodes)
        if study.recipes
        else []
    )
    return _Block(partial.unlabelled.mean(1), endings, np.column_stack(true), held_out), lines


def _summarise(
    whole_run: _Block, errors: Array, seed: np.random.SeedSequence, true: Efficiency | None
) -> Efficiency:
    excess, rng = errors[:, :3] - errors[:, 3:], np.random.default_rng(seed)
    draws = [rng.integers(len(excess), size=len(excess)) for _ in range(_RESAMPLES)]
    means = np.array([excess.mean(0), *(excess[rows].mean(0) for rows in draws)])
    # With a small holdout the mean excess can be exactly zero, and the ratio is then infinite.
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = means[:, :2] / means[:, 2:]
        (com, ign), (com_se, ign_se) = ratios[0].tolist(), ratios[1:].std(0, ddof=1).tolist()
    return Efficiency(
        *(float(whole_run.missing.mean()), com, com_se, ign, ign_se),
        failed=int((whole_run.endings != "converged").sum()),
        errors=pd.DataFrame(errors, columns=[*_TYPES, "bayes"]),
        endings=pd.DataFrame(whole_run.endings, columns=list(_TYPES)),
        true=true,
    )


def simulate_efficiency(
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    n: int = 200,
    B: int = 1000,
    *,
    paralist: Any = None,
    methods: Any = None,
    missing: Any = None,
    missing_rate: float | None = None,
    holdout: float | None = None,
    start: str = "data",
    starts: int | None = None,
    prior: float | None = None,
    iter_max: int = 200,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
) -> Efficiency:
    """Lyu's (2023) simulated relative efficiencies (its equations 5.1 and 5.2).

    It draws ``B`` samples of ``n`` rows, hides labels by the mechanism, fits all three types, and
    divides the mean excess error of "com", and of "ign", by that of "full".

    Parameters
    ----------
    pi, mu, sigma, xi, paralist
        The true model.
    n, B : int
        The rows in a sample, and the number of samples.
    methods : list or dict, optional
        As in `cross_validate`. Each is fitted to every sample, and gets its excess error, and the
        bias and coverage of its estimates. With ``missing`` or ``missing_rate`` the default is the
        three types.
    missing : function, optional
        In place of ``xi``: ``missing(dat)`` or ``missing(dat, clust)`` gives each row's chance of
        a missing label. The full fit keeps R's mechanism, and is then wrong.
    missing_rate : float, optional
        Shift the log odds of a missing label so that this share is missing. With neither ``xi``
        nor ``missing``, labels are missing completely at random.
    holdout : float, optional
        Measure each error by equation 2.5 on ``holdout * n`` fresh rows, as the paper does with
        0.2. By default errors come from `true_error`, which adds no noise.
    start : {"data", "truth"}
        Fit as a user would, or run once from the true parameters.
    starts, prior, iter_max
        As in `gmmsslm`.
    rng : seed or Generator, optional
    n_jobs : int
        How many processes share the work.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Efficiency
        ``missing``; ``full_vs_com`` and ``full_vs_ign``, with bootstrap standard errors in
        ``full_vs_com_se`` and ``full_vs_ign_se``; ``errors``, a row per sample; ``endings``, how
        each fit ended; ``failed``, how many did not converge or had a class without labels; and
        with a holdout ``true``, the result for the same fits without one. With ``methods``,
        ``methods`` has a line for each and ``estimates`` one for each of its terms, with Monte
        Carlo errors.

    See Also
    --------
    are, simulate_grid

    Notes
    -----
    No sample is left out. A fit that did not converge is scored where it stopped, and one that
    collapsed is scored by its refit with ``prior=1``.

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> result = gm.simulate_efficiency([0.5, 0.5], [1, -1], 1, [1, -0.5], n=500, B=200)
    >>> round(result.missing, 1), result.failed, result.full_vs_ign > result.full_vs_com > 1
    (0.3, 0, True)
    """
    design, losing = read_losing((pi, mu, sigma, xi, paralist), missing, missing_rate)
    if methods is None and (missing is not None or missing_rate is not None):
        methods = _TYPES
    # The built-in types of fit are told the form of the true model.
    form = {"ncov": design.ncov, "mechanism": design.mechanism}
    options = form | {"prior": prior, "starts": starts, "iter_max": iter_max}
    recipes = {} if methods is None else read_methods(methods, options, allow_unused=True)
    truth, xi = require_gaussian(design, "simulate_efficiency"), require_xi(design)
    n = whole("n", n, truth.mu.size + len(truth.pi))
    sizes = block_sizes(whole("B", B, 2), replicates_per_block(n))
    resampling_seed, *seeds = spawn_seeds(rng, 1 + len(sizes))
    study = _Plan(
        truth,
        xi,
        n,
        0 if holdout is None else max(1, round(n * number("holdout", holdout, 0, 100, "(]"))),
        choice("start", start, ("data", "truth")) == "truth",
        read_spec("full", design.g, ncov=design.ncov, mechanism=design.mechanism, prior=prior),
        read_control(starts, iter_max, Control().rel_tol),
        design if losing is None else design._changed(_xi=None),
        losing,
        recipes,
    )
    jobs = [(study, size, seed) for size, seed in zip(sizes, seeds, strict=True)]
    blocks, lines = zip(*run(_simulate, jobs, n_jobs, progress), strict=True)
    whole_run = _Block(*map(np.concatenate, zip(*blocks, strict=True)))
    result = _summarise(whole_run, whole_run.true_errors, resampling_seed, None)
    if holdout is not None:
        result = _summarise(whole_run, whole_run.held_out_errors, resampling_seed, result)
    if not recipes:
        return result
    table, estimates = summarise_methods([line for block in lines for line in block], study.design)
    return replace(result, methods=table, estimates=estimates)
