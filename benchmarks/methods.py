"""Which method to choose: `autofit` beside the plain fits and scikit-learn. Needs GMMSSLM_DATA."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import RESULTS, cpu_seconds, save, simulate, timing_design
from joblib import Parallel, delayed
from method_peers import PEERS, peer_predictions
from method_sets import SIMULATIONS, by_class_sets, real_sets
from sklearn.model_selection import StratifiedGroupKFold

import gmmsslm as gm

SAMPLES, TEST_ROWS = 60, 5000
OURS = {
    "autofit": lambda dat, zm, groups: gm.autofit(dat, zm, groups=groups),
    "LDA": lambda dat, zm, groups: gm.gmmsslm(dat[zm.notna()], zm.dropna(), type="com", ncov=1),
    # Some sets have a class with as few labels as features, where there is no fit without a prior.
    "full": lambda dat, zm, groups: gm.gmmsslm(dat, zm, prior=1),
}
METHODS = [*OURS, *PEERS]


def scores(dat, zm, groups, test, truth, singles=False):
    """Each method's summed error and Brier score; ``truth`` is each test row's class chances."""
    warnings.simplefilter("ignore")  # the tables count what goes wrong
    lines, methods = {}, dict(OURS)
    if singles:
        for name in gm.autofit(dat, zm).table.index:
            methods[f"only {name}"] = lambda dat, zm, groups, name=name: gm.autofit(
                dat, zm, candidates=[name]
            )
    for name in [*methods, *PEERS]:
        line = {"rows": len(test), "failed": 0, "unconverged": 0}
        try:
            if name in PEERS:
                answers, tau = peer_predictions(name, dat, zm, test)
            else:
                fit = methods[name](dat, zm, groups)
                answers, tau = gm.predict(fit, test), gm.predict(fit, test, "prob")
                line["unconverged"] = getattr(fit, "convergence", 0)
        except ValueError:  # all its answers are wrong, and its probabilities even
            answers, tau = [None] * len(test), 0 * truth + 1 / truth.shape[1]
            line["failed"] = 1
        tau = tau.reindex(columns=truth.columns, fill_value=0).to_numpy()
        right = (np.asarray(answers, dtype=object)[:, None] == truth.columns.to_numpy()) * truth
        line["error"] = len(test) - right.sum().sum()
        line["brier"] = (tau**2 - 2 * tau * truth).sum().sum() + len(test)
        lines[name] = line
    return pd.DataFrame(lines).T


def one_fold(data, reduce, train, test, singles):
    dat, zm, held_out = data.dat.iloc[train], data.zm.iloc[train], data.dat.iloc[test]
    if reduce is not None:
        reduction = reduce(dat, zm)
        dat, held_out = reduction.transform(dat), reduction.transform(held_out)
    groups = None if data.groups is None else data.groups.iloc[train]
    return scores(
        dat, zm, groups, held_out, pd.get_dummies(data.clust, dtype=float).iloc[test], singles
    )


def totals(runs):
    summed = pd.concat(runs).groupby(level=0, sort=False).sum()
    return summed.assign(error=100 * summed.error / summed.rows, brier=summed.brier / summed.rows)


def cross_validated(name, data, reduce, singles=False):
    n = len(data.dat)
    strata = 2 * pd.factorize(data.clust)[0] + data.zm.isna()
    groups = np.arange(n) if data.groups is None else data.groups
    repeats = 1 if data.clust.nunique() > 5 else 2 if n > 700 else 4
    splitters = [
        StratifiedGroupKFold(5, shuffle=True, random_state=seed) for seed in range(repeats)
    ]
    folds = [fold for splitter in splitters for fold in splitter.split(data.dat, strata, groups)]
    found = totals(Parallel(n_jobs=-1)(delayed(one_fold)(data, reduce, *x, singles) for x in folds))
    print(name, found.error[METHODS].round(1).to_dict(), flush=True)
    return found


def one_sample(model, seed):
    dat, zm, _ = simulate(model, 200, np.random.default_rng([1, seed]))
    test = pd.DataFrame(gm.rmix(TEST_ROWS, paralist=model, rng=0).Y)
    return scores(
        pd.DataFrame(dat), pd.Series(zm), None, test, gm.get_clusterprobs(test, paralist=model)
    )


def line(name, found, **more):
    trouble = [
        f"{method} {int(count)} {kind}"
        for kind in ("failed", "unconverged")
        for method, count in found[kind][METHODS].items()
        if count
    ]
    errors = found.error[METHODS].map("{:.1f}".format)
    return {"data": name, **errors, **more, "trouble": ", ".join(trouble)}


def real():
    sets = list(real_sets())
    found = {name: cross_validated(name, data, reduce) for name, data, reduce in sets}
    lines = [
        line(name, found[name], labelled=f"{x.zm.count()} of {len(x.zm)}") for name, x, _ in sets
    ]
    others = [name for name in found if name != "kepler"]
    hidden = [name for name in others if name.endswith("labels hidden")]
    kinds = {
        "real missing labels, kepler aside": [name for name in others if name not in hidden],
        "simulated missing labels": hidden,
        "both, kepler aside": others,
    }
    for title, column, digits in [("mean", "error", 2), ("mean Brier score", "brier", 3)]:
        for kind, names in kinds.items():
            means = pd.concat([found[name][column] for name in names], axis=1).mean(axis=1)
            shown = {method: f"{means[method]:.{digits}f}" for method in METHODS}
            lines.append({"data": f"**{title}, {kind}**", **shown})
    return lines


def by_class():
    for name, data, reduce in by_class_sets():
        found = cross_validated(name, data, reduce, singles=True)
        singles = found.error.filter(like="only ")
        yield line(
            name,
            found,
            **{"best single candidate": f"{singles.min():.1f} ({singles.idxmin()[5:]})"},
        )


def simulated():
    for name, model in SIMULATIONS.items():
        yield line(
            name, totals(Parallel(n_jobs=-1)(delayed(one_sample)(model, i) for i in range(SAMPLES)))
        )


def means():
    """The manual's short form of the table of real sets."""
    table = pd.read_csv(RESULTS / "methods_real.csv", dtype=str).set_index("data")
    lines = {
        "**mean, real missing labels, kepler aside**": "real: the mean of fourteen sets",
        "kepler": "real: Kepler",
        "**mean, simulated missing labels**": "simulated: the mean of eight sets",
    }
    for name, title in lines.items():
        shown = table.loc[name, ["autofit", "LDA", "full", "logistic", "SVM"]]
        yield {"missing labels": title, **shown}


def speed():
    for n in (1000, 10_000, 100_000, 1_000_000):
        dat, zm, _ = simulate(timing_design(5, 3), n, np.random.default_rng(0))
        ours, plain = (cpu_seconds(partial(fit, dat, zm))[0] for fit in (gm.autofit, gm.gmmsslm))
        yield {
            "rows": f"{n:,}",
            "autofit": f"{ours:.3g} s",
            "in default full fits": f"{ours / plain:.0f}",
        }


if __name__ == "__main__":
    for part in (real, means, by_class, simulated, speed):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            save(f"methods_{part.__name__}", pd.DataFrame(part()))
