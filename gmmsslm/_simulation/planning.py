"""Planning a study by simulating it from a model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, logit

from gmmsslm._assessment.imputed_totals import Z_95
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.information import MOST_PARAMETERS, Information
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inference.model_checks import warn_if_not_the_classes
from gmmsslm._inputs.arguments import number, whole
from gmmsslm._inputs.covariates import covariate_table
from gmmsslm._labels.logistic import bernoulli_loglik
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._r_functions.draws import rlabel, rmix
from gmmsslm._resampling.replicates import draw_samples, replicates_per_block
from gmmsslm._resampling.runner import block_sizes, run, spawn_seeds
from gmmsslm._results.fitted import feature_names, require_parameters, training_data
from gmmsslm._results.paralist import as_fitted, paraextract, read_parameters, require_xi
from gmmsslm._results.parameters import Parameters
from gmmsslm._simulation.asymptotic import read_design
from gmmsslm._types import Seed
from gmmsslm.datasets._dataset import Dataset

_METHODS = ("com", "labelled", "ign", "full")
_TEST_ROWS, _MOST_INTERVALS = 20_000, 100
_MOST_VALUES = 10**8


def _design(model: Any) -> Parameters:
    """The model with a mechanism; an ignorable fit loses labels at its own constant rate."""
    single = require_parameters(as_fitted(model), "Simulating")
    if single.estimated_xi is None and "nobs" in (facts := single._glance()):
        warn_if_not_the_classes(model)
        xi = logit([np.clip(facts["n_unlabelled"] / facts["nobs"], 1e-300, 1 - 1e-16)])
        return read_parameters(paralist=paraextract(model), xi=xi, mechanism=MCAR_MECHANISM)
    return read_design(None, None, None, None, model)


def simulate(fit: Any, n: int | None = None, *, rng: Seed = None) -> Dataset:
    """Draw one data set from a model, with its missing labels.

    Parameters
    ----------
    fit : a fit, or parameters or a dict with ``xi``
        An ignorable fit loses labels at random, at its own rate.
    n : int
        The number of rows; by default a fit's own.
    rng : seed or Generator, optional

    Returns
    -------
    Dataset
        Simulated ``dat``, ``zm`` and ``clust``. No value is missing. A fit's
        covariates are drawn from its own rows, and are further columns of ``dat``.

    See Also
    --------
    rmix, power

    Examples
    --------
    >>> gm.simulate({"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 1], "xi": [1, 2]}, 50).dat.shape
    (50, 1)
    """
    design, generator = _design(fit), np.random.default_rng(rng)
    n = round(as_fitted(fit)._glance().get("nobs", 0)) or None if n is None else n
    rows = rmix(
        whole("n", n, 1, _MOST_VALUES // design.p, "which fills memory"),
        paralist=design,
        rng=generator,
    )
    dat = pd.DataFrame(rows.Y).set_axis(feature_names(design), axis=1)
    if design.covariates:
        data = training_data(fit, "Simulating covariates")
        places = generator.choice(data.features.n, len(dat), p=data.counts / data.counts.sum())
        dat = dat.join(covariate_table(data.covariates.terms[:, places], design.covariates))  # type: ignore[index]
    clust = pd.Series(rows.clust, name="clust")
    hidden = rlabel(dat, paralist=design, clust=clust, rng=generator)
    single = require_parameters(as_fitted(fit), "Simulating")
    if single.estimated_xi is not None and (unseen := single._glance().get("n_unseen")):
        hidden = hidden | (generator.random(len(dat)) < unseen / single._glance()["nobs"])
    return Dataset(dat, clust.mask(hidden == 1).rename("zm"), clust)


def _widths(sample: Sample, spec: Spec, rule: Rule, xi: Array) -> dict[str, float]:
    """Of the 95% Wald intervals: the mean over the proportions, and each of ξ."""
    errors = np.sqrt(np.diag(Information(sample, spec, rule, xi).covariance(False)))
    names = mechanism_of(spec, len(rule.pi)).names(list(range(1, len(rule.pi) + 1)))
    found = {
        "pi": errors[: len(rule.pi)].mean(),
        **dict(zip(names, errors[-len(xi) :], strict=True)),
    }
    return {f"width_{name}": 2 * Z_95 * error for name, error in found.items()}


def _block(
    design: Parameters, spec: Spec, n: int, count: int, test_seed: Any, seed: Any
) -> list[dict[str, float]]:
    """A line for each of ``count`` simulated studies."""
    truth, control = design.rule, Control(iter_max=100)
    test = truth.draw((_TEST_ROWS,), np.random.default_rng(test_seed))[0]
    tau = posterior(truth.scores(test))[1]
    partly, whole_sample = draw_samples(
        truth, spec, require_xi(design), count, n, np.random.default_rng(seed)
    )
    samples = dict(
        zip(_METHODS, (whole_sample, partly.only_labelled(), partly, partly), strict=True)
    )
    lines = [
        {"missing": share, "error_bayes": 1 - tau.max(0).mean()}
        for share in partly.unlabelled.mean(1)
    ]
    found = {}
    for method, sample in samples.items():
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            found[method] = estimate(
                sample, spec if method == "full" else spec.ignoring_mechanism(), control
            )
        for i, line in enumerate(lines):
            status = found[method].status[i] if method in found else Status.COLLAPSED
            line[f"failed_{method}"] = status != Status.CONVERGED
            # Without a fit there are only guesses.
            answers = (
                None
                if status == Status.COLLAPSED
                else bayes_codes(found[method].rule.select(i).scores(test))
            )
            right = 1 / design.g if answers is None else tau[answers, np.arange(_TEST_ROWS)].mean()
            line[f"error_{method}"] = 1 - right
    has_test = spec.mechanism != MCAR_MECHANISM  # which is the test's null model
    for i, line in enumerate(lines):
        line["pvalue"] = 1.0 if has_test else np.nan
        if line["failed_full"] or "ign" not in found:
            continue
        full = found["full"]
        assert full.xi is not None
        null = found["ign"].loglik[i] + bernoulli_loglik(partly.unlabelled[i].sum(), n)
        if has_test:
            line["pvalue"] = chdtrc(full.xi.shape[1] - 1, max(2 * (full.loglik[i] - null), 0))
        if (
            i < _MOST_INTERVALS
            and count_rule_parameters(spec, design.p, design.g) <= MOST_PARAMETERS
        ):
            with suppress(np.linalg.LinAlgError):
                line |= _widths(partly.select(np.array([i])), spec, full.rule.select(i), full.xi[i])
    return lines


def power(
    paralist: Any,
    n: int | Sequence[int] = (100, 200, 500, 1000),
    B: int = 200,
    *,
    alpha: float = 0.05,
    prior: float | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
) -> pd.DataFrame:
    """Simulate a planned study at several sizes: errors, the test's power, and intervals' widths.

    Parameters
    ----------
    paralist : a fit, or parameters or a dict with ``xi``
        The truth. Every method fits its family, form and mechanism, so this is the best case.
    n : int or list of int
        The numbers of rows.
    B : int
        How many studies to simulate at each.
    alpha : float
        The level of `missingness_test`.
    prior : float, optional
        As in `gmmsslm`, for all fits.
    rng, n_jobs, progress
        As in `cross_validate`.

    Returns
    -------
    DataFrame
        A row for each ``n``, which `plot_power` draws:

        - ``missing``: the share of labels missing.
        - ``error_com``, ``error_labelled``, ``error_ign``, ``error_full``: each method's mean true
          error, with its ``_se``. ``error_bayes`` is the least possible.
        - ``power``, ``power_se``: how often the test rejects; NaN if labels go missing at random.
        - ``width_pi``, ``width_xi1`` and so on: the median width of the full fit's 95% intervals.
        - ``failed_com`` and so on: fits that did not converge. They are scored where they stopped,
          or as guesses if they collapsed, and their test does not reject.

    See Also
    --------
    simulate, plot_power

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 2], "xi": [3, 4]}
    >>> gm.power(truth, n=[200], B=20).power.tolist()
    [1.0]
    """
    design, alpha = _design(paralist), number("alpha", alpha, 0, 1)
    spec = design.spec._replace(
        prior=0.0 if prior is None else number("prior", prior, 0, ends="[)"), density_weight=1.0
    )
    most = _MOST_VALUES // (10 * design.p)
    sizes = sorted(
        {
            whole("Each n", size, design.p + design.g + 1, most, "for memory")
            for size in np.ravel(n).tolist()
        }
    )
    if not sizes:
        raise ValueError("n is empty. Give at least one number of rows.")
    blocks = [
        (size, count)
        for size in sizes
        for count in block_sizes(whole("B", B, 2), replicates_per_block(size))
    ]
    test_seed, *seeds = spawn_seeds(rng, 1 + len(blocks))
    jobs = [
        (design, spec, *block, test_seed, seed) for block, seed in zip(blocks, seeds, strict=True)
    ]
    results = zip(blocks, run(_block, jobs, n_jobs, progress), strict=True)
    studies = pd.DataFrame([line | {"n": size} for (size, _), lines in results for line in lines])
    pvalues = studies.pop("pvalue")
    by_size = studies.assign(power=(pvalues < alpha).where(pvalues.notna()).astype(float)).groupby(
        "n"
    )
    means = [f"error_{method}" for method in _METHODS] + ["power"]
    parts = [
        by_size[["missing", "error_bayes", *means]].mean(),
        by_size[means].sem().add_suffix("_se"),
        by_size[list(studies.filter(like="width_"))].median(),
        by_size[[f"failed_{method}" for method in _METHODS]].sum(),
    ]
    return pd.concat(parts, axis=1).reset_index()
