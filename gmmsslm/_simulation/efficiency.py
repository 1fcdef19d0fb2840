"""The relative efficiency of the full estimator at a given sample size, by simulation."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.methods import name_methods, read_methods
from gmmsslm._estimators.named import Methods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inference.performance_measures import METHOD_COLUMNS
from gmmsslm._inputs.arguments import choice, number, whole_number
from gmmsslm._inputs.options import read_control, read_spec
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._results.paralist import Model
from gmmsslm._results.parameters import require_gaussian
from gmmsslm._simulation.label_masking import read_truth_and_mechanism
from gmmsslm._simulation.performance import (
    FitDetails,
    RecipeMethod,
    calibrate,
    describe_batch,
    summarise_methods,
)
from gmmsslm._simulation.replication import (
    BayesRule,
    Experiment,
    Fits,
    Outcomes,
    Replicates,
    Samples,
    SimulatedMethod,
    plan_blocks,
    replicate,
)
from gmmsslm._types import Numbers, Seed
from gmmsslm._warnings import FitError

_FIT_TYPES = ("com", "ign", "full")
_ERROR_COLUMNS = (*_FIT_TYPES, "bayes")
# The number of bootstrap resamples behind the standard errors of the relative efficiencies.
_BOOTSTRAP_RESAMPLES = 1000

RATIOS = ("full_vs_com", "full_vs_com_se", "full_vs_ign", "full_vs_ign_se")
# The attributes of an `Efficiency` that are single numbers.
SCALARS = ("missing", *RATIOS, "failed")

_RATIO_NOTE = (
    "Each relative efficiency is the other fit's mean excess error divided by the full fit's. A "
    "value above 1 favours the full fit."
)
_METHODS_NOTE = (
    "excess is the mean error rate above that of the Bayes rule. pi_bias and pi_coverage are the "
    "bias of the first class proportion and the coverage of its 95% confidence interval. The "
    "attribute estimates has these for every term. Each _se is a Monte Carlo standard error."
)


@dataclass(frozen=True, eq=False, repr=False)
class Efficiency(Record):
    """The result of `simulate_efficiency`: relative efficiencies, and the fits behind them.

    Attributes
    ----------
    missing : float
        The mean proportion of missing labels.
    full_vs_com : float
        The mean excess error of the fit to completely labelled rows, divided by that of the full
        fit. A value above 1 favours the full fit.
    full_vs_com_se : float
        Its bootstrap standard error.
    full_vs_ign : float
        The same ratio for the fit that ignores the mechanism.
    full_vs_ign_se : float
        Its bootstrap standard error.
    failed : int
        How many fits of the three types did not converge, or had a class without labels.
    errors : pandas.DataFrame
        A row for each sample, with the error rates of "com", "ign", "full" and the Bayes rule.
    endings : pandas.DataFrame
        A row for each sample, which says how each of its three fits ended.
    true : Efficiency or None
        With a ``holdout``, the result for the same fits from their true error rates.
    methods : pandas.DataFrame or None
        A row for each of ``methods``. It has the mean ``excess`` error, the numbers of ``failed``
        and ``unconverged`` fits, and the bias and coverage for the first class proportion. Each
        column that ends in ``_se`` is a Monte Carlo standard error.
    estimates : pandas.DataFrame or None
        A row for each of ``methods`` and each ``term``, with the true value ``truth`` and these
        measures. The Monte Carlo standard error of each has the further suffix ``_se``.

        - ``bias``: the mean estimate minus the true value.
        - ``empirical_se``: the standard deviation of the estimates.
        - ``model_se``: the root mean square of the standard errors that the fits report.
        - ``rmse``: the root mean squared error of the estimates.
        - ``coverage``: the proportion of samples whose 95% interval covers the true value.
        - ``rejection``: the proportion of samples whose interval excludes zero.

        ``n_estimates`` and ``n_intervals`` count the samples that gave an estimate and an interval.
    """

    missing: float
    full_vs_com: float
    full_vs_com_se: float
    full_vs_ign: float
    full_vs_ign_se: float
    failed: int
    errors: pd.DataFrame
    endings: pd.DataFrame
    true: Efficiency | None
    methods: pd.DataFrame | None = None
    estimates: pd.DataFrame | None = None

    def _tidy(self) -> pd.DataFrame:
        """Return a row for each method and term or, without methods, one row of the ratios."""
        if self.methods is not None and self.estimates is not None:
            by_method = self.methods[list(METHOD_COLUMNS)].reset_index()
            table = by_method.merge(self.estimates, on="method", how="left")
            return table[[*self.estimates.columns, *METHOD_COLUMNS]]
        return pd.DataFrame([{name: self[name] for name in SCALARS}])

    def _heading(self) -> list[str]:
        """Return the lines that describe the samples and give the two ratios."""
        return [
            f"In {len(self.errors)} simulated samples, {self.missing:.1%} of the labels were "
            f"missing. Each sample had three fits (com, ign and full), and {self.failed} of these "
            f"{self.endings.size} fits failed.",
            f"Relative efficiency full_vs_com: {self.full_vs_com:.3g} "
            f"(standard error {self.full_vs_com_se:.2g})",
            f"Relative efficiency full_vs_ign: {self.full_vs_ign:.3g} "
            f"(standard error {self.full_vs_ign_se:.2g})",
            _RATIO_NOTE,
        ]

    def __repr__(self) -> str:
        """Show the ratios, and the table of methods if there is one."""
        if self.methods is None:
            return as_text(self._heading(), "", [])
        table = self.methods.drop(columns=["pi_coverage_se", "unconverged"]).round(4)
        table = table.replace(-0.0, 0.0)
        text = table.to_string(index_names=False, na_rep="")
        return as_text(self._heading(), text, [_METHODS_NOTE])

    def _repr_html_(self) -> str:
        """Show the same in a notebook."""
        if self.methods is None:
            return as_html(self._heading(), self._tidy(), [])
        return as_html(self._heading(), self.methods.reset_index(), [_METHODS_NOTE])


def simulate_efficiency(
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    n: int = 200,
    B: int = 1000,
    *,
    paralist: Model | None = None,
    methods: Methods | None = None,
    intervals: Literal["wald", "calibrated"] = "wald",
    missing: Callable[..., Numbers] | None = None,
    missing_rate: float | None = None,
    holdout: float | None = None,
    start: Literal["data", "truth"] = "data",
    starts: int | None = None,
    prior: float | None = None,
    iter_max: int = 200,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
) -> Efficiency:
    """Estimate by simulation how much is gained by modelling why labels are missing.

    This draws `B` samples of `n` rows from Gaussian classes, removes labels by the mechanism, and
    fits the types "com", "ign" and "full" to each sample. A fit's excess error is its error rate
    minus that of the Bayes rule. The relative efficiencies are equations 5.1 and 5.2 of Lyu
    (2023)::

        full_vs_com = mean excess error of "com" / mean excess error of "full"
        full_vs_ign = mean excess error of "ign" / mean excess error of "full"

    Parameters
    ----------
    pi : array_like, optional
        The true class proportions (g). A Series names the classes. A whole model may be given
        here instead of as `paralist`.
    mu : array_like, optional
        The true class means (p×g).
    sigma : array_like, optional
        The true covariances (p×p×g), or one common covariance (p×p).
    xi : array_like, optional
        The true parameters of the mechanism, by default (ξ₀, ξ₁) in
        logit P(label missing) = ξ₀ + ξ₁t. For two classes with a common covariance, t is the
        squared discriminant, and hard rows lose their labels if ξ₁ < 0. Otherwise t is the log
        entropy, and hard rows lose their labels if ξ₁ > 0. So ``sigma=1`` and ``sigma=[1, 1]``
        give different mechanisms.
    n : int, default 200
        The number of rows in a sample.
    B : int, default 1000
        The number of samples.
    paralist : fit, Parameters or dict, optional
        The whole true model. Any of `pi`, `mu`, `sigma` and `xi` that is also given replaces that
        part of it.
    methods : list or dict, optional
        Further methods, as in `cross_validate`. Each is fitted to every sample, and gets its
        excess error and the performance measures of its estimates, which `tidy` tabulates. By
        default there are none or, with `missing` or `missing_rate`, the three types. The names
        "com", "ign" and "full" are quick, because they reuse the fits behind the two ratios.
    intervals : {"wald", "calibrated"}, default "wald"
        The intervals whose coverage and rejection rate are measured. "calibrated" gives those that
        `confint` chooses by default, which differ only for ξ. With few labels they need a bootstrap
        in every sample, which is slow, so you may want ``progress=True``.
    missing : callable, optional
        Your own mechanism, in place of `xi`. ``missing(dat)`` or ``missing(dat, clust)`` returns
        each row's probability of a missing label. The full fit still assumes R's mechanism, and is
        then misspecified.
    missing_rate : float, optional
        Shift the log odds of a missing label so that this proportion of labels is missing on
        average. With neither `xi` nor `missing`, labels are missing completely at random.
    holdout : float, optional
        Estimate each error rate from ``holdout * n`` new rows, by equation 2.5 of the paper, which
        uses 0.2. By default the error rates come from `true_error`, which needs no test sample and
        so avoids its noise.
    start : {"data", "truth"}, default "data"
        Whether to find starting values from the data, as a user would, or to make one run from the
        true parameters.
    starts : int, optional
        The number of starting values, with the same default as in `gmmsslm`.
    prior : float, optional
        The number of pseudo-observations in each class, as in `gmmsslm`. By default there are none.
    iter_max : int, default 200
        The largest number of Newton steps in one run.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random numbers.
    n_jobs : int, default 1
        The number of processes that share the work. It does not change the result.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    Efficiency
        The two ratios with bootstrap standard errors, the error rates in every sample, and how each
        fit ended. With `methods`, it also has their excess errors and performance measures.

    See Also
    --------
    are : The same ratios in large samples, without simulation.
    simulate_grid : Run this function for many models.

    Notes
    -----
    No sample is left out. A fit that did not converge is scored where it stopped, and one that
    collapsed is scored by its refit with one more pseudo-observation in each class (``prior=1``).
    Both count in ``failed``. Any other method that fails is scored as a random guess.

    The measures for each term are those of Morris, White and Crowther (2019). ``bias``,
    ``empirical_se`` and ``rmse`` use every fit that did not fail, even if it did not converge.
    ``model_se`` is the root mean square of the standard errors that exist. ``coverage`` is the
    proportion of all `B` samples whose interval, at the nominal level of 95%, contains the true
    value. ``rejection`` is the proportion whose interval excludes zero, and is NaN for proportions
    and variances.

    A sample without an interval neither covers nor rejects. An unconverged fit can dominate the
    bias of ξ, so check the column ``unconverged`` of the result's ``methods``.

    References
    ----------
    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Morris, White and Crowther (2019), Using simulation studies to evaluate statistical methods,
    Statistics in Medicine 38, 2074–2102.

    Examples
    --------
    >>> result = gm.simulate_efficiency([0.5, 0.5], [1, -1], 1, [1, -0.5], n=500, B=200)
    >>> round(result.missing, 1), result.failed, result.full_vs_ign > result.full_vs_com > 1
    (0.3, 0, True)

    Although 30% of its labels are missing, the full fit has a smaller excess error than the fit
    that sees every label.
    """
    truth, custom_mechanism = read_truth_and_mechanism(
        pi, mu, sigma, xi, paralist=paralist, missing=missing, missing_rate=missing_rate
    )
    if methods is None and (missing is not None or missing_rate is not None):
        methods = _FIT_TYPES
    is_calibrated = choice("intervals", intervals, ("wald", "calibrated")) == "calibrated"
    recipes = {}
    batched_types = {}  # the type of each method that is one of the three batched fits
    if methods is not None:
        methods = name_methods(methods, "methods")
        for name, method in methods.items():
            if isinstance(method, str) and method in _FIT_TYPES:
                batched_types[name] = method
        # The built-in types of fit are told the form of the true model.
        form = {"ncov": truth.ncov, "mechanism": truth.mechanism}
        options = form | {"prior": prior, "starts": starts, "iter_max": iter_max}
        recipes = read_methods(methods, options, allow_unused=True)

    mixture = require_gaussian(truth, "simulate_efficiency")
    n = whole_number("n", n, mixture.mu.size + truth.g)
    blocks, bootstrap_seed = plan_blocks([n], whole_number("B", B, 2), rng)

    n_held_out = 0
    if holdout is not None:
        n_held_out = max(1, round(n * number("holdout", holdout, 0, 100, "(]")))
    starting_rule = None
    if choice("start", start, ("data", "truth")) == "truth":
        starting_rule = mixture.select(None)
    spec = read_spec("full", truth.g, ncov=truth.ncov, mechanism=truth.mechanism, prior=prior)
    control = read_control(starts, iter_max, Control().rel_tol)
    # Under the user's own mechanism, ξ has no true value.
    known = truth if custom_mechanism is None else truth._changed(_xi=None)
    starting_xi = None if starting_rule is None else known.xi

    asked_for = {
        name: RecipeMethod(recipe, known, is_calibrated) for name, recipe in recipes.items()
    }
    described = {fit_type: asked_for[name] for name, fit_type in batched_types.items()}
    simulated: dict[Hashable, SimulatedMethod] = {}
    for fit_type in _FIT_TYPES:
        simulated[fit_type] = _GaussianFit(
            fit_type, spec, control, starting_rule, starting_xi, described.get(fit_type)
        )
    simulated["bayes"] = BayesRule(mixture.select(None))
    for name in recipes:
        if name not in batched_types:
            simulated["user", name] = asked_for[name]

    experiment = Experiment(truth, spec, simulated, custom_mechanism, n_held_out=n_held_out)
    replicates = replicate(experiment, blocks, n_jobs, progress)

    result = _summarise(replicates, bootstrap_seed, on_held_out=False)
    if n_held_out:
        result = replace(_summarise(replicates, bootstrap_seed, on_held_out=True), true=result)
    if recipes:
        outcomes = {name: _outcomes_of(replicates, name, batched_types) for name in recipes}
        if is_calibrated and known.xi is not None:
            calibrate(outcomes, n_jobs, progress)
        by_method, by_term = summarise_methods(outcomes, replicates.outcomes["bayes"].errors, known)
        result = replace(result, methods=by_method, estimates=by_term)
    return result


def _outcomes_of(replicates: Replicates, name: str, batched_types: dict[str, str]) -> Outcomes:
    """Return the outcomes of one of the user's methods, with a `FitDetails` for each sample."""
    if name not in batched_types:
        return replicates.outcomes["user", name]
    outcomes = replicates.outcomes[batched_types[name]]
    return outcomes._replace(details=[report.details for report in outcomes.details])


class _Report(NamedTuple):
    """What a `_GaussianFit` reports about one sample."""

    ending: str
    details: FitDetails | None


class _GaussianFit(NamedTuple):
    """One of the three types of fit, which fits all samples of a block as one batch."""

    fit_type: str
    spec: Spec  # that of the full fit
    control: Control
    starting_rule: Rule | None
    starting_xi: Array | None
    method: RecipeMethod | None  # if the user named this type, and so wants its estimates

    def fit(self, samples: Samples) -> Fits:
        """Fit every sample. The details are a `_Report` for each."""
        sample = samples.seen_by(self.fit_type)
        spec = self.spec if self.fit_type == "full" else self.spec.ignoring_mechanism()
        try:
            estimates = estimate(sample, spec, self.control, self.starting_rule, self.starting_xi)
        except np.linalg.LinAlgError:
            raise FitError(
                "The simulated features are collinear. Check sigma, and the scale of mu."
            ) from None

        details: Sequence[FitDetails | None] = [None] * len(estimates.status)
        if self.method is not None:
            details = describe_batch(sample, spec, estimates, self.method)

        collapsed = np.flatnonzero(estimates.status == Status.COLLAPSED)
        if len(collapsed):
            # A user whose fit collapses is told to add a prior, so the simulation does the same.
            # Leaving these samples out would make the method look better than it is.
            refits = estimate(
                sample.select(collapsed),
                spec._replace(prior=spec.prior + 1),
                self.control,
                start=self.starting_rule,
                xi=self.starting_xi,
            )
            for values, refitted_values in zip(estimates.rule, refits.rule, strict=True):
                values[collapsed] = refitted_values
        endings = _endings(estimates.status, sample)
        return Fits(estimates.rule, list(map(_Report, endings, details)))


def _endings(status: Array, sample: Sample) -> list[str]:
    """Name how the fit to each sample ended, given its `Status` (S,)."""
    names = np.array([member.name.lower() for member in Status], dtype=object)
    endings = names[status]
    labels_per_class = sample.labelled.sum(axis=2)  # (S, g)
    endings[labels_per_class.min(axis=1) == 0] = "class_without_labels"
    return list(endings)


def _summarise(
    replicates: Replicates, seed: np.random.SeedSequence, on_held_out: bool
) -> Efficiency:
    """Compute the relative efficiencies, from the true error rates or the held-out ones."""
    columns = []
    for name in _ERROR_COLUMNS:
        outcomes = replicates.outcomes[name]
        columns.append(outcomes.held_out_errors if on_held_out else outcomes.errors)
    errors = np.column_stack(columns)  # (B, 4)
    ratios, standard_errors = _ratios_of_mean_excess(errors, np.random.default_rng(seed))

    endings = pd.DataFrame()
    for name in _FIT_TYPES:
        endings[name] = [report.ending for report in replicates.outcomes[name].details]
    return Efficiency(
        missing=float(replicates.missing.mean()),
        full_vs_com=float(ratios[0]),
        full_vs_com_se=float(standard_errors[0]),
        full_vs_ign=float(ratios[1]),
        full_vs_ign_se=float(standard_errors[1]),
        failed=int((endings.to_numpy() != "converged").sum()),
        errors=pd.DataFrame(errors, columns=list(_ERROR_COLUMNS)),
        endings=endings,
        true=None,
    )


def _ratios_of_mean_excess(errors: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the two relative efficiencies (2,), and their bootstrap standard errors (2,).

    The columns of ``errors`` (B, 4) belong to "com", "ign", "full" and the Bayes rule. The
    bootstrap resamples its rows.
    """
    excess = errors[:, :3] - errors[:, 3:]  # (B, 3)
    n_samples = len(excess)
    means = np.empty((1 + _BOOTSTRAP_RESAMPLES, 3))
    means[0] = excess.mean(axis=0)
    for resample in range(1, len(means)):
        rows = rng.integers(n_samples, size=n_samples)
        means[resample] = excess.T.take(rows, axis=1).mean(axis=1)

    # With a small holdout the mean excess can be exactly zero, and the ratio is then infinite.
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = means[:, :2] / means[:, 2:]
        return ratios[0], ratios[1:].std(axis=0, ddof=1)
