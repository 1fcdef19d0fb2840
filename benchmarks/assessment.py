"""Are groups allowed for, and which rows should be sent? Needs GMMSSLM_DATA."""

import sys
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from common import gaussian, save, simulate
from joblib import Parallel, delayed
from method_sets import SIMULATIONS, real_sets

import gmmsslm as gm


def replicate(analysis, count, *arguments):
    return pd.DataFrame(
        Parallel(n_jobs=-1)(delayed(analysis)(*arguments, i) for i in range(count)), dtype=float
    )


def near_copies(model, seed):
    """200 subjects, each in five rows that differ by a tenth of a standard deviation."""
    warnings.simplefilter("ignore")
    rng, groups, line = np.random.default_rng([4, seed]), np.arange(200).repeat(5), {}
    for case, xi in (("size", [-0.5, 0]), ("cover", model["xi"])):
        rows = gm.rmix(200, paralist=model, rng=rng)
        centres = model["mu"].T[rows.clust - 1][groups]
        noise = gm.rmix(1000, [0.5, 0.5], 0 * model["mu"], np.eye(2), rng=rng).Y
        noise *= np.sqrt(model["sigma"][0, 0])[rows.clust - 1][groups, None]
        dat = centres + np.sqrt(0.99) * (rows.Y[groups] - centres) + 0.1 * noise
        chance = gm.augment(model | {"xi": xi}, dat)["_missing_prob"]
        zm = np.where(rng.random(200)[groups] < chance, np.nan, rows.clust[groups])
        for kind, given in (("with groups", groups), ("without", None)):
            with suppress(gm.FitError):
                fit = gm.gmmsslm(dat, zm, groups=given)
                if case == "size":
                    line[kind, "test's size"] = gm.missingness_test(fit).pvalue < 0.05
                    continue
                ends = gm.confint(fit)
                held = gm.coef(model).between(ends.lower, ends.upper)
                line |= {
                    (kind, f"coverage, {x}"): held.filter(like=x).mean()
                    for x in ("pi", "mu", "xi1")
                }
    return line


def groups():
    found = replicate(near_copies, 1000, gaussian([0.5, 0.5], [0, 2], [1, 2], 2, [1, 2]))
    for kind in ("with groups", "without"):
        own = found[[name for name in found if name[0] == kind]]
        shares = {name: f"{x:.1%}" for (_, name), x in own.fillna(0).mean().items()}
        yield {"fit": kind, **shares, "failed": own.isna().any(axis=1).sum()}


def most_uncertain_odds(fit, size):
    """Rows near the border whose log odds also have a large standard error."""
    ends = gm.predict(fit, fit.obs[fit.m], "prob", interval=True)
    return (ends.upper - ends.lower).max(axis=1).nlargest(size).index


def second_round(dat, zm, clust, test, truth, seed):
    """The error after 20 more labels, chosen in each way; NaN where there was no choice or fit."""
    warnings.simplefilter("ignore")
    fit = gm.gmmsslm(dat, zm, prior=1)
    ways = {
        "no more labels": lambda: dat.index[:0],
        "random": lambda: gm.choose_rows(fit, 20, rng=seed),
        "least confident (learn)": lambda: gm.choose_rows(fit, 20, "learn"),
        "widest interval": lambda: most_uncertain_odds(fit, 20),
    }
    line = dict.fromkeys(ways, np.nan)
    for name, choose in ways.items():
        with suppress(gm.FitError):
            answers = gm.predict(gm.gmmsslm(dat, zm, prior=1, late=clust[choose()]), test)
            line[name] = 100 * (1 - (pd.get_dummies(answers) * truth).sum().sum() / len(test))
    return line


def simulated_round(model, seed):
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
    train = np.random.default_rng([7, seed]).random(len(data.dat)) < 0.7
    truth = pd.get_dummies(data.clust, dtype=float)[~train]
    return second_round(
        data.dat[train], data.zm[train], data.clust[train], data.dat[~train], truth, seed
    )


def learn():
    usable = [
        x
        for _, x, reduce in real_sets()
        if not reduce and x.clust.nunique() < 5 and len(x.dat) > 200
    ]
    studies = {
        f"{len(SIMULATIONS)} simulated designs": [
            replicate(simulated_round, 50, x) for x in SIMULATIONS.values()
        ],
        f"{len(usable)} real sets": [replicate(real_round, 10, x) for x in usable],
    }
    for name, runs in studies.items():
        found = pd.concat(runs)
        gains = found.dropna().sub(found.dropna().pop("no more labels"), axis=0).iloc[:, 1:]
        cells = {way: f"{x.mean():+.2f} ({x.sem():.2f})" for way, x in gains.items()}
        yield {"data": name, **cells, "runs left out": f"{len(found) - len(gains)} of {len(found)}"}


if __name__ == "__main__":
    for part in (groups, learn):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            save(f"assessment_{part.__name__}", pd.DataFrame(part()))
