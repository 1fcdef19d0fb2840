"""Does `groups` correct for dependent rows, and which rows are best labelled next?

The part `groups` simulates 200 subjects with five nearly equal rows each. It measures the type I
error of `missingness_test` and the coverage of `confint`, with and without `groups`. A failed fit
counts as not rejecting and not covering.

The part `learn` adds 20 labels, chosen in each of three ways, and refits. It reports the mean
change in the error rate on test rows, in percentage points, with its standard error.

Name parts on the command line to run only those. The part `learn` needs GMMSSLM_DATA.
"""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from common import gaussian, run_parts, save, simulate, size
from joblib import Parallel, delayed
from method_sets import SIMULATIONS, real_sets

import gmmsslm as gm

GROUPED_SAMPLES = size(1000, quick=2)
SIMULATED_RUNS = size(50, quick=1)  # of each design
REAL_RUNS = size(10, quick=1)  # of each data set
NEW_LABELS = 20


def replicate(analysis, count, *arguments):
    """Return a table with the result of the analysis for each of ``count`` seeds."""
    return pd.DataFrame(
        Parallel(n_jobs=-1)(delayed(analysis)(*arguments, i) for i in range(count)), dtype=float
    )


def near_copies(model, seed):
    """Analyse 200 subjects, each with five rows that differ by 0.1 standard deviations."""
    warnings.simplefilter("ignore")
    rng, groups, line = np.random.default_rng([4, seed]), np.arange(200).repeat(5), {}
    for case, xi in (("test", [-0.5, 0]), ("intervals", model["xi"])):
        rows = gm.rmix(200, paralist=model, rng=rng)
        centres = model["mu"].T[rows.clust - 1][groups]
        noise = gm.rmix(1000, [0.5, 0.5], 0 * model["mu"], np.eye(2), rng=rng).Y
        noise *= np.sqrt(model["sigma"][0, 0])[rows.clust - 1][groups, None]
        dat = centres + np.sqrt(0.99) * (rows.Y[groups] - centres) + 0.1 * noise
        probability = gm.augment(model | {"xi": xi}, dat)["_missing_prob"]
        zm = np.where(rng.random(200)[groups] < probability, np.nan, rows.clust[groups])
        for kind, given in (("with groups", groups), ("without groups", None)):
            with suppress(gm.FitError):
                fit = gm.gmmsslm(dat, zm, groups=given)
                if case == "test":
                    line[kind, "type I error (%)"] = gm.missingness_test(fit).pvalue < 0.05
                    continue
                limits = gm.confint(fit)
                is_covered = gm.coef(model).between(limits.lower, limits.upper)
                line |= {
                    (kind, f"coverage of {symbol} (%)"): is_covered.filter(like=term).mean()
                    for term, symbol in {"pi": "π", "mu": "μ", "xi1": "ξ₁"}.items()
                }
    return line


def groups():
    """Save the type I error and the coverage, with and without `groups`."""
    model = gaussian([0.5, 0.5], [0, 2], [1, 2], 2, [1, 2])
    found = replicate(near_copies, GROUPED_SAMPLES, model)
    lines = []
    for kind in ("with groups", "without groups"):
        own = found[[name for name in found if name[0] == kind]]
        rates = {name: f"{100 * x:.1f}" for (_, name), x in own.fillna(0).mean().items()}
        lines.append({"fit": kind, **rates, "failed samples": own.isna().any(axis=1).sum()})
    save("assessment_groups", pd.DataFrame(lines))


def widest_intervals(fit, count):
    """Return the unlabelled rows whose class probabilities have the widest confidence intervals."""
    limits = gm.predict(fit, fit.obs[fit.m], "prob", interval=True)
    return (limits.upper - limits.lower).max(axis=1).nlargest(count).index


def second_round(dat, zm, clust, test, truth, seed):
    """Return the error rate after more labels are chosen in each way, or NaN if that fails."""
    warnings.simplefilter("ignore")
    fit = gm.gmmsslm(dat, zm, prior=1)
    ways = {
        "no more labels": lambda: dat.index[:0],
        "random": lambda: gm.choose_rows(fit, NEW_LABELS, rng=seed),
        "least confident": lambda: gm.choose_rows(fit, NEW_LABELS, "learn"),
        "widest interval": lambda: widest_intervals(fit, NEW_LABELS),
    }
    line = dict.fromkeys(ways, np.nan)
    for name, choose in ways.items():
        with suppress(gm.FitError):
            predicted = gm.predict(gm.gmmsslm(dat, zm, prior=1, late=clust[choose()]), test)
            line[name] = 100 * (1 - (pd.get_dummies(predicted) * truth).sum().sum() / len(test))
    return line


def simulated_round(model, seed):
    """Train on 200 simulated rows, and test on 5000."""
    dat, zm, clust = simulate(model, 200, np.random.default_rng([6, seed]))
    test = pd.DataFrame(gm.rmix(5000, paralist=model, rng=0).Y)
    return second_round(
        pd.DataFrame(dat),
        pd.Series(zm),
        pd.Series(clust),
        test,
        gm.predict(model, test, "prob"),
        seed,
    )


def real_round(data, seed):
    """Train on a random 70% of the rows, and test on the rest."""
    train = np.random.default_rng([7, seed]).random(len(data.dat)) < 0.7
    truth = pd.get_dummies(data.clust, dtype=float)[~train]
    return second_round(
        data.dat[train], data.zm[train], data.clust[train], data.dat[~train], truth, seed
    )


def learn():
    """Save the change in the error rate for each way of choosing rows."""
    real_runs = {"real": [], "simulated": []}  # by the origin of the missing labels
    for name, data, reduce in real_sets():
        if not reduce and data.clust.nunique() < 5 and len(data.dat) > 200:
            origin = "simulated" if name.endswith("hidden by uncertainty") else "real"
            real_runs[origin].append(replicate(real_round, REAL_RUNS, data))
    studies = {
        f"{len(SIMULATIONS)} simulated designs": [
            replicate(simulated_round, SIMULATED_RUNS, x) for x in SIMULATIONS.values()
        ],
    }
    for origin, runs in real_runs.items():
        if runs:
            studies[f"{len(runs)} real data sets with {origin} missing labels"] = runs
    lines = []
    for name, runs in studies.items():
        found = pd.concat(runs)
        complete = found.dropna()
        baseline = complete.pop("no more labels")
        line = {"data": name}
        for way, change in complete.sub(baseline, axis=0).items():
            line[f"{way}: change in error, points (SE)"] = (
                f"{change.mean():+.2f} ({change.sem():.2f})"
            )
        lines.append(line | {"runs": len(found), "failed runs": len(found) - len(complete)})
    save("assessment_learn", pd.DataFrame(lines))


if __name__ == "__main__":
    run_parts(groups, learn)
