"""The simulations of docs/validation.md. Name any of those at the end of this file."""

import itertools
import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from common import cpu_seconds, gaussian, save, simulate
from joblib import Parallel, delayed
from scipy.special import expit

import gmmsslm as gm

HALVES, THIRDS, UNEQUAL = [0.5, 0.5], [1 / 3] * 3, [0.5, 0.35, 0.15]
SETTINGS = {
    "g 2, common (squared discriminant)": gaussian(HALVES, [0, 2], [1], 2, [1, -0.5]),
    "g 2, distinct (log entropy)": gaussian(HALVES, [0, 2], [1, 2], 2, [3, 4]),
    "g 3, common (log entropy)": gaussian(THIRDS, [-2, 0, 2], [1], 2, [1, 2]),
    "g 3, distinct (log entropy)": gaussian(UNEQUAL, [-1, 1, 1], [0.5, 1, 4], 2, [3, 7]),
}
FEW_LABELS = "g 2, distinct, close classes", gaussian(HALVES, [0, 1], [1, 2], 2, [3, 1])
APART = gaussian(HALVES, [0, 2], [1, 2], 2, [3, 1])
SAMPLES = 2000


def attempt(analysis, *arguments):
    """An analysis's result, or None where it has no estimate or no maximum."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.GmmsslmWarning)
        try:
            return analysis(*arguments)
        except gm.FitError:
            return None


def replicate(analysis, jobs):
    """The results of the analyses that succeeded, and how many did not."""
    results = Parallel(n_jobs=-1)(delayed(attempt)(analysis, *job) for job in jobs)
    done = [result for result in results if result is not None]
    return done, len(results) - len(done)


def own_fit(model, rows, zm, **options):
    return gm.gmmsslm(rows, zm, ncov=np.ndim(model["sigma"]) - 1, **options)


def covers(model, n, seed):
    rows, zm, _ = simulate(model, n, np.random.default_rng([1, seed]))
    interval, truth = gm.confint(own_fit(model, rows, zm)), gm.coef(model)
    return (interval.lower <= truth) & (truth <= interval.upper)


def missing_at_random(model, n, share, rng):
    rows, _, clust = simulate(model, n, rng)
    return rows, np.where(rng.random(n) < share, np.nan, clust)


def rejects(model, n, share, seed):
    rows, zm = missing_at_random(model, n, share, np.random.default_rng([2, seed]))
    return gm.missingness_test(own_fit(model, rows, zm)).pvalue < 0.05


def calibration():
    lines = []
    cases = [(*setting, 500) for setting in SETTINGS.items()]
    for name, model, n in [*cases, (*FEW_LABELS, 2000)]:
        share = gm.missing_rate(**model)
        covered, failed = replicate(covers, [(model, n, seed) for seed in range(SAMPLES)])
        jobs = [(model, n, share, seed) for seed in range(SAMPLES)]
        rejected, untested = replicate(rejects, jobs)
        cover = 100 * pd.DataFrame(covered).mean()
        line = {"setting": name, "n": n, "missing": f"{share:.0%}"}
        for kind in ("mu", "pi", "sigma"):
            rates = cover.filter(like=f"{kind}[")
            line[f"cover {kind}"] = f"{rates.min():.1f}–{rates.max():.1f}"
        line |= {"cover xi1": f"{cover['xi1']:.1f}", "failed": failed}
        lines.append(line | {"test rejects": f"{100 * np.mean(rejected):.1f}", "no test": untested})
    save("calibration", pd.DataFrame(lines))


def percent(hits):
    """With its Monte Carlo standard error."""
    share = np.mean(hits)
    return f"{100 * share:.1f} ({100 * np.sqrt(share * (1 - share) / len(hits)):.1f})"


def gastro_design():
    gastro = gm.datasets.load_gastro()
    fit = gm.gmmsslm(gastro.dat.to_numpy(), gastro.zm)
    return {name: np.asarray(value) for name, value in dict(gm.paraextract(fit)).items()}


def rejects_both_ways(model, n, labels, seed):
    """By chi-squared, and by default."""
    rows, zm = missing_at_random(model, n, 1 - labels / n, np.random.default_rng([2, seed]))
    fit, ignorable = own_fit(model, rows, zm), own_fit(model, rows, zm, type="ign")
    loglik = gm.compare(fit, ignorable).loglik
    if not fit.convergence and 2 * (loglik[1] - loglik[2]) < 3.84:
        return False, False  # calibrating can only raise a p-value, so spare its time
    test = gm.missingness_test(fit)
    return test.statistic > 3.8415, test.pvalue < 0.05


def few_test():
    cases = [
        ("2 SD apart", APART, 200, 20),
        ("2 SD apart, common covariance", next(iter(SETTINGS.values())), 200, 20),
        ("1 SD apart", FEW_LABELS[1], 200, 20),
        ("1 SD apart", FEW_LABELS[1], 500, 50),
        ("1 SD apart", FEW_LABELS[1], 500, 130),
        ("three classes", SETTINGS["g 3, distinct (log entropy)"], 200, 50),
        ("the gastro fit", gastro_design(), 76, 35),
    ]
    lines = []
    for name, model, n, labels in cases:
        jobs = [(model, n, labels, seed) for seed in range(1000)]
        rejected, untested = replicate(rejects_both_ways, jobs)
        rates = dict(
            zip(("chi-squared", "default"), map(percent, np.transpose(rejected)), strict=True)
        )
        lines.append({"classes": name, "n": n, "labels": labels, **rates, "no test": untested})
    save("calibration_few_labels", pd.DataFrame(lines))


def covers_xi(model, n, seed):
    rows, zm, _ = simulate(model, n, np.random.default_rng([5, seed]))
    fit, line = own_fit(model, rows, zm), {"labels": np.isfinite(zm).sum()}
    for name, method in (("Wald", "wald"), ("default", None)):
        ends = gm.confint(fit, "xi", method=method)
        hits = (ends.lower <= model["xi"]) & (model["xi"] <= ends.upper)
        line |= {f"{name}, {term}": hit for term, hit in hits.items()}
    return line | {"open": np.isinf(ends).any(axis=None)}


def few_intervals():
    cases = [
        ("2 SD apart, xi (3, 1)", APART, 140),
        ("2 SD apart, xi (1.5, 0)", APART | {"xi": [1.5, 0]}, 140),
        ("1 SD apart, xi (3, 1)", FEW_LABELS[1], 260),
        ("the gastro fit", gastro_design(), 76),
    ]
    lines = []
    for name, model, n in cases:
        found, failed = replicate(covers_xi, [(model, n, seed) for seed in range(400)])
        found = pd.DataFrame(found)
        line = {"classes": name, "n": n, "labels": round(found.pop("labels").mean())}
        lines.append(line | dict(found.apply(percent)) | {"failed": failed})
    save("calibration_xi", pd.DataFrame(lines))


def with_warning(rows, zm, **options):
    """A fit, and whether it drew a ModelWarning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = gm.gmmsslm(rows, zm, **options)
    return fit, any(x.category is gm.ModelWarning for x in caught)


def hidden_by(way, rows, clust, rng):
    """Each way draws one chance for each row."""
    x = rows[:, 0]
    if isinstance(way, tuple):
        return gm.rlabel(rows, paralist=APART, xi=way, rng=rng) == 1
    chances = {
        "at random": 0.5,
        "off the boundary": expit(2 - 2 * (x - 1.6) ** 2),
        "on one side": expit(x - 1),
        "by class, 80% and 20%": np.where(clust == 1, 0.8, 0.2),
    }
    return rng.random(len(x)) < chances[way]


def finds_misfit(way, n, copies, seed):
    """With copies, each subject has that many rows, a tenth of a standard deviation apart."""
    rng = np.random.default_rng([7, seed])
    rows, _, clust = simulate(APART, n, rng)
    zm = np.where(hidden_by(way, rows, clust, rng), np.nan, clust)
    groups = np.arange(n).repeat(copies)
    rows = rows[groups] + 0.1 * (copies > 1) * rng.normal(size=(len(groups), 2))
    fit, warned = with_warning(rows, zm[groups], groups=groups if copies > 1 else None)
    return (gm.missingness_test(fit).misfit_pvalue or 1) < 0.05, warned


def misfit():
    right = [((1, 1), 300, 1), ((3, 4), 300, 1), ("at random", 300, 1), ((3, 4), 300, 3)]
    wrong = ("off the boundary", "on one side", "by class, 80% and 20%")
    cases = [
        *((*x, 1000) for x in right),
        ((3, 1), 140, 1, 400),
        *((x, 300, 1, 200) for x in wrong),
    ]
    lines = []
    for way, n, copies, count in cases:
        found, failed = replicate(finds_misfit, [(way, n, copies, seed) for seed in range(count)])
        name = f"by entropy, xi {way}" if isinstance(way, tuple) else way
        line = {"labels go missing": name + ", in groups of 3" * (copies > 1)}
        line |= {"n": n, "samples": count}
        rates = dict(
            zip(("test rejects", "fit warns"), map(percent, np.transpose(found)), strict=True)
        )
        lines.append(line | rates | {"no test": failed})
    save("misfit", pd.DataFrame(lines))


def warns(model, n, type, seed):
    rows, zm, _ = simulate(model, n, np.random.default_rng([8, seed]))
    return with_warning(rows, zm, type=type, ncov=np.ndim(model["sigma"]) - 1)[1]


def false_alarms():
    models = [*SETTINGS.values(), APART, gaussian(HALVES, [0, 2], [1, 2], 5, [1, 1])]
    lines = []
    for n, count in ((100, 200), (1000, 100), (10_000, 30)):
        line, failed = {"n": n, "samples": count * len(models)}, 0
        for type in ("full", "ign"):
            jobs = [(x, n, type, k * count + i) for k, x in enumerate(models) for i in range(count)]
            warned, lost = replicate(warns, jobs)
            line[f"{type} warns"], failed = percent(warned), failed + lost
        lines.append(line | {"no fit": failed})
    save("false_alarms", pd.DataFrame(lines))


def check_time():
    """The checks' CPU time, as a share of that of the rest of the call."""
    from gmmsslm._inference.model_checks import sign_of_misfit
    from gmmsslm._results.derived import Derived

    def share(n, type):
        whole = checks = 0.0
        for seed in range(40):
            model, rng = SETTINGS["g 2, distinct (log entropy)"], np.random.default_rng(seed)
            rows, zm, _ = simulate(model, n, rng)
            seconds, (fit, _) = cpu_seconds(partial(with_warning, rows, zm, type=type), 1e-9)
            fit = replace(fit, derived=Derived())
            whole += seconds
            checks += cpu_seconds(partial(sign_of_misfit, fit), 1e-9)[0]
        return f"{checks / (whole - checks):.0%}"

    lines = [
        {"n": n, "full": share(n, "full"), "ign": share(n, "ign")} for n in (100, 1000, 10_000)
    ]
    save("check_time", pd.DataFrame(lines))


def drops_noise(model, seed):
    """Is the second feature, which says nothing of the class, found to matter?"""
    rows, zm, _ = simulate(model, 300, np.random.default_rng([9, seed]))
    line = gm.drop1(gm.gmmsslm(rows, zm, type="ign", family="logistic", ncov=1)).iloc[2]
    rises = (line[x] > 1.645 * line[f"{x}_se"] for x in ("error_change", "log_loss_change"))
    return line.p_value < 0.05, *rises


def dropping():
    model = next(iter(SETTINGS.values()))
    found, failed = replicate(drops_noise, [(model, seed) for seed in range(600)])
    names = "likelihood ratio", "error", "log loss"
    rates = dict(zip(names, map(percent, np.transpose(found)), strict=True))
    save("dropping", pd.DataFrame([rates | {"failed": failed}]))


def falls_short(model, seed):
    rows, zm, _ = simulate(model, 200, np.random.default_rng(seed))
    if len(set(zm[zm > 0])) < 3:
        raise gm.FitError("a class has no label")
    best = gm.gmmsslm(rows, zm, paralist=model).loglik
    return [gm.gmmsslm(rows, zm, starts=k).loglik < best - 0.01 for k in (1, 3, None)]


def starts():
    grid = itertools.product([UNEQUAL, THIRDS], [0.5, 1.5, 2.5], [1, 2, 3], [2, 4, 6])
    rates, failed = [], 0
    for k, (pi, *scales) in enumerate(grid):
        model = gaussian(pi, [-1, 1, 1], scales, 2, [3, 7])
        short, lost = replicate(falls_short, [(model, [k, seed]) for seed in range(50)])
        rates.append(np.mean(short, axis=0))
        failed += lost
    table = {
        "starts": ["1", "3", "default"],
        "below the truth-started fit": [f"{x:.1%}" for x in np.mean(rates, axis=0)],
        "in the worst design": [f"{x:.0%}" for x in np.max(rates, axis=0)],
        "samples without all fits": failed,
    }
    save("starts", pd.DataFrame(table))


def are():
    lines = []
    for seed, (name, model) in enumerate(SETTINGS.items()):
        theory = gm.are(**model, method="qmc")
        simulated = gm.simulate_efficiency(**model, n=5000, B=3000, starts=1, rng=seed, n_jobs=-1)
        for ratio in ("full_vs_com", "full_vs_ign"):
            lines.append(
                {
                    "setting": name,
                    "ratio": ratio,
                    "quadrature": f"{gm.are(**model)[ratio]:.3f}" if "squared" in name else "–",
                    "quasi-Monte Carlo": f"{theory[ratio]:.3f}",
                    "relative_se": f"{theory.relative_se:.2%}",
                    "simulated (se)": f"{simulated[ratio]:.2f} ({simulated[f'{ratio}_se']:.2f})",
                    "failed": simulated.failed,
                }
            )
    save("are_accuracy", pd.DataFrame(lines))


if __name__ == "__main__":
    parts = calibration, few_test, few_intervals, misfit, false_alarms, check_time, dropping
    studies = {study.__name__: study for study in (*parts, starts, are)}
    for name in sys.argv[1:] or studies:
        studies[name]()
