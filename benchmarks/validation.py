"""Do the tests, intervals and checks of a fit behave as stated, when the classes are Gaussian?

Each part is a simulation. Samples without a result are counted, and left out of the percentages.
MCAR means missing completely at random, and SE is a Monte Carlo standard error.

- `calibration`: the coverage of `confint`, and the type I error of `missingness_test`.
- `few_test` and `few_intervals`: the same with few labels, beside the χ² test and Wald intervals.
- `misfit`: how often the Hausman test rejects and a fit warns, under right and wrong mechanisms.
- `false_alarms`: how often a fit warns although its model is right.
- `check_time`: the CPU time that those checks add to a fit.
- `dropping`: how often `drop1` finds that a feature of pure noise matters.
- `starts`: how often a fit misses the maximum that it reaches from the true parameters.
- `are`: the asymptotic relative efficiency, by integration and by simulation.

Name parts on the command line to run only those. `few_test` and `few_intervals` need the gastro
data in GMMSSLM_DATA.
"""

import itertools
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from common import cpu_seconds, gaussian, run_parts, save, simulate, size
from joblib import Parallel, delayed
from scipy.special import expit

import gmmsslm as gm

HALVES, THIRDS, UNEQUAL = [0.5, 0.5], [1 / 3] * 3, [0.5, 0.35, 0.15]
COMMON = gaussian(HALVES, [0, 2], [1], 2, [1, -0.5])
DISTINCT = gaussian(HALVES, [0, 2], [1, 2], 2, [3, 4])
THREE_COMMON = gaussian(THIRDS, [-2, 0, 2], [1], 2, [1, 2])
THREE_DISTINCT = gaussian(UNEQUAL, [-1, 1, 1], [0.5, 1, 4], 2, [3, 7])
SETTINGS = {
    "2 classes, common covariance": COMMON,
    "2 classes, unequal covariances": DISTINCT,
    "3 classes, common covariance": THREE_COMMON,
    "3 classes, unequal covariances": THREE_DISTINCT,
}
CLOSE = gaussian(HALVES, [0, 1], [1, 2], 2, [3, 1])
APART = gaussian(HALVES, [0, 2], [1, 2], 2, [3, 1])
SAMPLES = size(2000, quick=2)
FITS = {"full": "full", "ign": "ignorable"}
SUBSCRIPTED = {"xi0": "ξ₀", "xi1": "ξ₁"}


def attempt(analysis, *arguments):
    """Return an analysis's result, or None if it has no estimate or no maximum."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.GmmsslmWarning)
        try:
            return analysis(*arguments)
        except gm.FitError:
            return None


def replicate(analysis, jobs):
    """Return the results of the analyses that succeeded, and the number that failed."""
    results = Parallel(n_jobs=-1)(delayed(attempt)(analysis, *job) for job in jobs)
    done = [result for result in results if result is not None]
    return done, len(results) - len(done)


def own_fit(model, rows, zm, **options):
    """Fit the covariance structure of the true model."""
    return gm.gmmsslm(rows, zm, ncov=np.ndim(model["sigma"]) - 1, **options)


def covers(model, n, seed):
    """Return whether each 95% interval covers its parameter."""
    rows, zm, _ = simulate(model, n, np.random.default_rng([1, seed]))
    interval, truth = gm.confint(own_fit(model, rows, zm)), gm.coef(model)
    return (interval.lower <= truth) & (truth <= interval.upper)


def simulate_mcar(model, n, proportion, rng):
    """Simulate rows whose labels are missing completely at random."""
    rows, _, clust = simulate(model, n, rng)
    return rows, np.where(rng.random(n) < proportion, np.nan, clust)


def rejects(model, n, proportion, seed):
    """Return whether the 5% test rejects, although the labels are MCAR."""
    rows, zm = simulate_mcar(model, n, proportion, np.random.default_rng([2, seed]))
    return gm.missingness_test(own_fit(model, rows, zm)).pvalue < 0.05


def calibration():
    """Save the range of coverage for each kind of parameter, and the type I error."""
    lines = []
    cases = [(*setting, 500) for setting in SETTINGS.items()]
    for name, model, n in [*cases, ("2 close classes, unequal covariances", CLOSE, 2000)]:
        proportion = gm.missing_rate(**model)
        covered, failed = replicate(covers, [(model, n, seed) for seed in range(SAMPLES)])
        jobs = [(model, n, proportion, seed) for seed in range(SAMPLES)]
        rejected, untested = replicate(rejects, jobs)
        cover = 100 * pd.DataFrame(covered).mean()
        line = {"design": name, "n": n, "missing labels (%)": f"{100 * proportion:.0f}"}
        for kind, symbol in {"mu": "μ", "pi": "π", "sigma": "Σ"}.items():
            rates = cover.filter(like=f"{kind}[")
            line[f"coverage of {symbol} (%)"] = f"{rates.min():.1f}–{rates.max():.1f}"
        line["coverage of ξ₁ (%)"] = f"{cover['xi1']:.1f}"
        line["samples without intervals"] = failed
        line["type I error (%)"] = f"{100 * np.mean(rejected):.1f}"
        line["samples without a test"] = untested
        lines.append(line)
    save("calibration", pd.DataFrame(lines))


def percent(hits):
    """Format a percentage, with its Monte Carlo standard error in brackets."""
    proportion = np.mean(hits)
    return (
        f"{100 * proportion:.1f} ({100 * np.sqrt(proportion * (1 - proportion) / len(hits)):.1f})"
    )


def gastro_design():
    """Return the parameters of the full fit to the gastro data."""
    gastro = gm.datasets.load_gastro()
    fit = gm.gmmsslm(gastro.dat.to_numpy(), gastro.zm)
    return {name: np.asarray(value) for name, value in dict(gm.paraextract(fit)).items()}


def rejects_both_ways(model, n, labels, seed):
    """Return whether the χ² test rejects, and whether the default test does."""
    rows, zm = simulate_mcar(model, n, 1 - labels / n, np.random.default_rng([2, seed]))
    fit, ignorable = own_fit(model, rows, zm), own_fit(model, rows, zm, type="ign")
    loglik = gm.compare(fit, ignorable).loglik
    if not fit.convergence and 2 * (loglik[1] - loglik[2]) < 3.84:
        return False, False  # calibrating can only raise a p-value, so spare its time
    test = gm.missingness_test(fit)
    return test.statistic > 3.8415, test.pvalue < 0.05


def few_test():
    """Save the type I error of both tests, with few labels."""
    cases = [
        ("2 SD apart", APART, 200, 20),
        ("2 SD apart, common covariance", COMMON, 200, 20),
        ("1 SD apart", CLOSE, 200, 20),
        ("1 SD apart", CLOSE, 500, 50),
        ("1 SD apart", CLOSE, 500, 130),
        ("three classes", THREE_DISTINCT, 200, 50),
        ("as fitted to the gastro data", gastro_design(), 76, 35),
    ]
    lines = []
    for name, model, n, labels in cases:
        jobs = [(model, n, labels, seed) for seed in range(size(1000, quick=2))]
        rejected, untested = replicate(rejects_both_ways, jobs)
        by_chi_squared, by_default = map(percent, np.transpose(rejected))
        lines.append(
            {
                "classes": name,
                "n": n,
                "expected labels": labels,
                "χ² test: type I error, % (SE)": by_chi_squared,
                "default test: type I error, % (SE)": by_default,
                "samples without a test": untested,
            }
        )
    save("calibration_few_labels", pd.DataFrame(lines))


def covers_xi(model, n, seed):
    """Return whether the Wald and the default intervals cover ξ, and whether one is unbounded."""
    rows, zm, _ = simulate(model, n, np.random.default_rng([5, seed]))
    fit, line = own_fit(model, rows, zm), {"labels": np.isfinite(zm).sum()}
    for name, method in (("Wald", "wald"), ("default", None)):
        limits = gm.confint(fit, "xi", method=method)
        hits = (limits.lower <= model["xi"]) & (model["xi"] <= limits.upper)
        line |= {
            f"{name}: coverage of {SUBSCRIPTED[term]}, % (SE)": hit for term, hit in hits.items()
        }
    return line | {"default: unbounded, % (SE)": np.isinf(limits).any(axis=None)}


def few_intervals():
    """Save the coverage of both kinds of interval for ξ, with few labels."""
    cases = [
        ("2 SD apart, ξ = (3, 1)", APART, 140),
        ("2 SD apart, ξ = (1.5, 0)", APART | {"xi": [1.5, 0]}, 140),
        ("1 SD apart, ξ = (3, 1)", CLOSE, 260),
        ("as fitted to the gastro data", gastro_design(), 76),
    ]
    lines = []
    for name, model, n in cases:
        jobs = [(model, n, seed) for seed in range(size(400, quick=2))]
        found, failed = replicate(covers_xi, jobs)
        found = pd.DataFrame(found)
        line = {"classes": name, "n": n, "mean labels": round(found.pop("labels").mean())}
        lines.append(line | dict(found.apply(percent)) | {"samples without intervals": failed})
    save("calibration_xi", pd.DataFrame(lines))


def with_warning(rows, zm, **options):
    """Return a fit, and whether it raised a ModelWarning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = gm.gmmsslm(rows, zm, **options)
    return fit, any(x.category is gm.ModelWarning for x in caught)


def hidden_by(way, rows, clust, rng):
    """Return which labels are missing. ``way`` is a name, or the ξ of the entropy mechanism."""
    x = rows[:, 0]
    if isinstance(way, tuple):
        return gm.rlabel(rows, paralist=APART, xi=way, rng=rng) == 1
    probabilities = {
        "completely at random": 0.5,
        "in a band beside the boundary": expit(2 - 2 * (x - 1.6) ** 2),
        "on one side": expit(x - 1),
        "by class, 80% and 20%": np.where(clust == 1, 0.8, 0.2),
    }
    return rng.random(len(x)) < probabilities[way]


def finds_misfit(way, n, copies, seed):
    """Return whether the Hausman test rejects, and whether the fit warns.

    Each subject has ``copies`` rows, which differ by 0.1 standard deviations.
    """
    rng = np.random.default_rng([7, seed])
    rows, _, clust = simulate(APART, n, rng)
    zm = np.where(hidden_by(way, rows, clust, rng), np.nan, clust)
    groups = np.arange(n).repeat(copies)
    rows = rows[groups] + 0.1 * (copies > 1) * rng.normal(size=(len(groups), 2))
    fit, warned = with_warning(rows, zm[groups], groups=groups if copies > 1 else None)
    return (gm.missingness_test(fit).misfit_pvalue or 1) < 0.05, warned


def misfit():
    """Save how often the checks find a misfit, under right and wrong mechanisms."""
    right = [((1, 1), 300, 1), ((3, 4), 300, 1), ("completely at random", 300, 1), ((3, 4), 300, 3)]
    wrong = ("in a band beside the boundary", "on one side", "by class, 80% and 20%")
    cases = [
        *((*x, 1000) for x in right),
        ((3, 1), 140, 1, 400),
        *((x, 300, 1, 200) for x in wrong),
    ]
    lines = []
    for way, n, copies, full_count in cases:
        count = size(full_count, quick=2)
        found, failed = replicate(finds_misfit, [(way, n, copies, seed) for seed in range(count)])
        name = f"by entropy, ξ = {way}" if isinstance(way, tuple) else way
        rejected, warned = map(percent, np.transpose(found))
        lines.append(
            {
                "labels are missing": name + ", in groups of 3" * (copies > 1),
                "n": n,
                "samples": count,
                "Hausman test rejects, % (SE)": rejected,
                "fit warns, % (SE)": warned,
                "samples without a test": failed,
            }
        )
    save("misfit", pd.DataFrame(lines))


def warns(model, n, type, seed):
    """Return whether a fit of the true model raises a ModelWarning."""
    rows, zm, _ = simulate(model, n, np.random.default_rng([8, seed]))
    return with_warning(rows, zm, type=type, ncov=np.ndim(model["sigma"]) - 1)[1]


def false_alarms():
    """Save how often a fit warns, over six true models."""
    models = [*SETTINGS.values(), APART, gaussian(HALVES, [0, 2], [1, 2], 5, [1, 1])]
    lines = []
    for n, count in size([(100, 200), (1000, 100), (10_000, 30)], quick=[(100, 1)]):
        line, failed = {"n": n, "samples": count * len(models)}, 0
        for type, fit in FITS.items():
            jobs = [(x, n, type, k * count + i) for k, x in enumerate(models) for i in range(count)]
            warned, lost = replicate(warns, jobs)
            line[f"{fit} fit warns, % (SE)"] = percent(warned)
            failed += lost
        lines.append(line | {"failed fits": failed})
    save("false_alarms", pd.DataFrame(lines))


def check_time():
    """Save the CPU time of the checks, as a percentage of the time of the rest of the fit."""
    from gmmsslm._inference.model_checks import sign_of_misfit
    from gmmsslm._results.derived import Derived

    def added_time(n, type):
        whole = checks = 0.0
        for seed in range(size(40, quick=1)):
            rows, zm, _ = simulate(DISTINCT, n, np.random.default_rng(seed))
            seconds, (fit, _) = cpu_seconds(partial(with_warning, rows, zm, type=type), once=True)
            fit = replace(fit, derived=Derived())
            whole += seconds
            checks += cpu_seconds(partial(sign_of_misfit, fit), once=True)[0]
        return f"{100 * checks / (whole - checks):.0f}"

    lines = []
    for n in (100, 1000, 10_000):
        cells = {f"time added to {fit} fit (%)": added_time(n, type) for type, fit in FITS.items()}
        lines.append({"n": n} | cells)
    save("check_time", pd.DataFrame(lines))


def drops_noise(model, seed):
    """Return whether each test finds that the second feature, which is pure noise, matters."""
    rows, zm, _ = simulate(model, 300, np.random.default_rng([9, seed]))
    line = gm.drop1(gm.gmmsslm(rows, zm, type="ign", family="logistic", ncov=1)).iloc[2]
    rises = (line[x] > 1.645 * line[f"{x}_se"] for x in ("error_change", "log_loss_change"))
    return line.p_value < 0.05, *rises


def dropping():
    """Save how often each test of `drop1` finds that the feature of noise matters."""
    found, failed = replicate(drops_noise, [(COMMON, seed) for seed in range(size(600, quick=2))])
    tests = "likelihood ratio", "rise in error", "rise in log loss"
    names = [f"{test}: type I error, % (SE)" for test in tests]
    rates = dict(zip(names, map(percent, np.transpose(found)), strict=True))
    save("dropping", pd.DataFrame([rates | {"failed samples": failed}]))


def falls_short(model, seed):
    """Return whether each number of starts ends below the fit from the true parameters."""
    rows, zm, _ = simulate(model, 200, np.random.default_rng(seed))
    if len(set(zm[zm > 0])) < 3:
        raise gm.FitError("a class has no label")
    best = gm.gmmsslm(rows, zm, paralist=model).loglik
    return [gm.gmmsslm(rows, zm, starts=k).loglik < best - 0.01 for k in (1, 3, None)]


def starts():
    """Save how often a fit ends at a lower maximum, in 54 designs with three classes."""
    grid = itertools.product([UNEQUAL, THIRDS], [0.5, 1.5, 2.5], [1, 2, 3], [2, 4, 6])
    designs = list(grid)[: size(None, quick=2)]
    samples = size(50, quick=2)
    rates, failed = [], 0
    for k, (pi, *scales) in enumerate(designs):
        model = gaussian(pi, [-1, 1, 1], scales, 2, [3, 7])
        short, lost = replicate(falls_short, [(model, [k, seed]) for seed in range(samples)])
        rates.append(np.mean(short, axis=0))
        failed += lost
    table = {
        "starts": ["1", "3", "default"],
        "fits at a lower maximum (%)": [f"{100 * x:.1f}" for x in np.mean(rates, axis=0)],
        "in the worst design (%)": [f"{100 * x:.0f}" for x in np.max(rates, axis=0)],
        "failed samples": failed,
    }
    save("starts", pd.DataFrame(table))


def are():
    """Save the relative efficiency by each method of `are`, and by simulation."""
    n, samples = size((5000, 3000), quick=(500, 5))
    ratios = {"full_vs_com": "complete fit", "full_vs_ign": "ignorable fit"}
    lines = []
    for seed, (name, model) in enumerate(SETTINGS.items()):
        theory = gm.are(**model, method="qmc")
        simulated = gm.simulate_efficiency(**model, n=n, B=samples, starts=1, rng=seed, n_jobs=-1)
        for ratio, other in ratios.items():
            standard_error = simulated[f"{ratio}_se"]
            lines.append(
                {
                    "design": name,
                    "full fit relative to": other,
                    "ARE by quadrature": f"{gm.are(**model)[ratio]:.3f}"
                    if model is COMMON
                    else "–",
                    "ARE by quasi-Monte Carlo": f"{theory[ratio]:.3f}",
                    "relative SE of quasi-Monte Carlo (%)": f"{100 * theory.relative_se:.2f}",
                    "simulated efficiency (SE)": f"{simulated[ratio]:.2f} ({standard_error:.2f})",
                    "failed samples": simulated.failed,
                }
            )
    save("are_accuracy", pd.DataFrame(lines))


if __name__ == "__main__":
    run_parts(
        calibration,
        few_test,
        few_intervals,
        misfit,
        false_alarms,
        check_time,
        dropping,
        starts,
        are,
    )
