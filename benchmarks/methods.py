"""Which classifier has the lowest error rate: `autofit`, a single fit, or one from scikit-learn?

- `real` cross-validates every method on real data sets, with one to four repeats of five folds.
  The missing labels are real in some data sets and simulated in the others.
- `by_class` does the same where labels are hidden by class. It also finds the best single candidate
  of `autofit`, in hindsight.
- `simulated` uses Gaussian classes, for which the full fit is the true model.
- `speed` times `autofit`.

Error rates are over labelled and unlabelled rows alike. A failed fit counts as wrong on every row.
Name parts on the command line to run only those. `real` and `by_class` need GMMSSLM_DATA. See
method_sets.py for the data, and sklearn_methods.py for the other classifiers.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import cpu_seconds, run_parts, save, simulate, size, timing_design
from joblib import Parallel, delayed
from method_sets import SIMULATIONS, by_class_sets, real_sets
from sklearn.model_selection import StratifiedGroupKFold
from sklearn_methods import SKLEARN_METHODS, sklearn_predictions

import gmmsslm as gm

SAMPLES = size(60, quick=1)
TEST_ROWS = 5000
FOLDS_USED = size(slice(None), quick=slice(1))
TIMED_ROWS = size([1000, 10_000, 100_000, 1_000_000], quick=[1000])
GMMSSLM_METHODS = {
    "autofit": lambda dat, zm, groups: gm.autofit(dat, zm, groups=groups),
    "LDA": lambda dat, zm, groups: gm.gmmsslm(dat[zm.notna()], zm.dropna(), type="com", ncov=1),
    # In some data sets a class has as few labels as features, so the fit needs a prior.
    "full fit": lambda dat, zm, groups: gm.gmmsslm(dat, zm, prior=1),
}
METHODS = [*GMMSSLM_METHODS, *SKLEARN_METHODS]


def scores(dat, zm, groups, test, truth, singles=False):
    """Return each method's error and Brier score, summed over the test rows.

    ``truth`` has the true class probabilities of each test row. With ``singles``, each candidate
    of `autofit` is scored too.
    """
    warnings.simplefilter("ignore")  # the tables count what goes wrong
    lines, methods = {}, dict(GMMSSLM_METHODS)
    if singles:
        for name in gm.autofit(dat, zm).table.index:
            methods[f"only {name}"] = lambda dat, zm, groups, name=name: gm.autofit(
                dat, zm, candidates=[name]
            )
    for name in [*methods, *SKLEARN_METHODS]:
        line = {"rows": len(test), "failed": 0, "unconverged": 0}
        try:
            if name in SKLEARN_METHODS:
                predicted, tau = sklearn_predictions(name, dat, zm, test)
            else:
                fit = methods[name](dat, zm, groups)
                predicted, tau = gm.predict(fit, test), gm.predict(fit, test, "prob")
                line["unconverged"] = getattr(fit, "convergence", 0)
        except ValueError:  # every prediction is wrong, and all classes get equal probability
            predicted, tau = [None] * len(test), 0 * truth + 1 / truth.shape[1]
            line["failed"] = 1
        tau = tau.reindex(columns=truth.columns, fill_value=0).to_numpy()
        is_correct = (
            np.asarray(predicted, dtype=object)[:, None] == truth.columns.to_numpy()
        ) * truth
        line["error"] = len(test) - is_correct.sum().sum()
        line["brier"] = (tau**2 - 2 * tau * truth).sum().sum() + len(test)
        lines[name] = line
    return pd.DataFrame(lines).T


def one_fold(data, reduce, train, test, singles):
    """Select features on the training rows, if the data set needs that, and score the fold."""
    dat, zm, held_out = data.dat.iloc[train], data.zm.iloc[train], data.dat.iloc[test]
    if reduce is not None:
        reduction = reduce(dat, zm)
        dat, held_out = reduction.transform(dat), reduction.transform(held_out)
    groups = None if data.groups is None else data.groups.iloc[train]
    return scores(
        dat, zm, groups, held_out, pd.get_dummies(data.clust, dtype=float).iloc[test], singles
    )


def totals(runs):
    """Return each method's error rate in percent and its Brier score, over all runs."""
    summed = pd.concat(runs).groupby(level=0, sort=False).sum()
    return summed.assign(error=100 * summed.error / summed.rows, brier=summed.brier / summed.rows)


def cross_validated(name, data, reduce, singles=False):
    """Cross-validate every method, with fewer repeats for many rows or many classes."""
    n = len(data.dat)
    strata = 2 * pd.factorize(data.clust)[0] + data.zm.isna()
    groups = np.arange(n) if data.groups is None else data.groups
    repeats = 1 if data.clust.nunique() > 5 else 2 if n > 700 else 4
    splitters = [
        StratifiedGroupKFold(5, shuffle=True, random_state=seed) for seed in range(repeats)
    ]
    folds = [fold for splitter in splitters for fold in splitter.split(data.dat, strata, groups)]
    jobs = (delayed(one_fold)(data, reduce, *fold, singles) for fold in folds[FOLDS_USED])
    found = totals(Parallel(n_jobs=-1)(jobs))
    print(name, found.error[METHODS].round(1).to_dict(), flush=True)
    return found


def one_sample(model, seed):
    """Train every method on 200 simulated rows, and score it on the test rows."""
    dat, zm, _ = simulate(model, 200, np.random.default_rng([1, seed]))
    test = pd.DataFrame(gm.rmix(TEST_ROWS, paralist=model, rng=0).Y)
    return scores(
        pd.DataFrame(dat), pd.Series(zm), None, test, gm.get_clusterprobs(test, paralist=model)
    )


def error_cells(errors, digits):
    """Format the methods' error rates."""
    return {f"{method} error (%)": f"{errors[method]:.{digits}f}" for method in METHODS}


def line(found, **more):
    """Return the cells of one data set or design."""
    problems = [
        f"{method} {int(count)} {kind}"
        for kind in ("failed", "unconverged")
        for method, count in found[kind][METHODS].items()
        if count
    ]
    return error_cells(found.error, 1) | more | {"failed or unconverged fits": ", ".join(problems)}


def real():
    """Save the error rates of every data set, their means, and the mean Brier scores."""
    found = {}
    lines = {}
    for name, data, reduce in real_sets():
        found[name] = cross_validated(name, data, reduce)
        labelled = f"{data.zm.count()} of {len(data.zm)}"
        lines[name] = line(found[name], **{"labelled rows": labelled})

    # The error rates on kepler differ so much that they would dominate any mean.
    others = [name for name in found if name != "kepler"]
    hidden = [name for name in others if name.endswith("hidden by uncertainty")]
    not_hidden = [name for name in others if name not in hidden]
    real_mean = f"mean of {len(not_hidden)} sets with real missing labels, excluding kepler"
    simulated_mean = f"mean of {len(hidden)} sets with simulated missing labels"
    overall_mean = f"mean of all {len(others)}, excluding kepler"
    brier_scores = {}
    for title, names in {
        real_mean: not_hidden,
        simulated_mean: hidden,
        overall_mean: others,
    }.items():
        means = pd.concat([found[name] for name in names]).groupby(level=0).mean()
        lines[title] = error_cells(means.error, 2)
        brier_scores[title] = means.brier[METHODS].map("{:.3f}".format).add_suffix(" Brier score")

    table = pd.DataFrame(lines.values(), index=list(lines))
    save("methods_real", table.reset_index(names="data set"))
    main_methods = ["autofit", "LDA", "full fit", "logistic", "SVM"]
    short = table.loc[
        [real_mean, "kepler", simulated_mean], [f"{x} error (%)" for x in main_methods]
    ]
    short = short.rename(index={"kepler": "kepler, with real missing labels"})
    save("methods_means", short.reset_index(names="data set"))
    save("methods_brier", pd.DataFrame(brier_scores).T.reset_index(names="data set"))


def by_class():
    """Save the error rates where labels are hidden by class."""
    lines = []
    for name, data, reduce in by_class_sets():
        found = cross_validated(name, data, reduce, singles=True)
        singles = found.error.filter(like="only ")
        best = {
            "best single candidate": singles.idxmin().removeprefix("only "),
            "best candidate's error (%)": f"{singles.min():.1f}",
        }
        lines.append({"data set": name} | line(found, **best))
    save("methods_by_class", pd.DataFrame(lines))


def simulated():
    """Save the error rates for simulated Gaussian classes."""
    lines = []
    for name, model in SIMULATIONS.items():
        runs = Parallel(n_jobs=-1)(delayed(one_sample)(model, seed) for seed in range(SAMPLES))
        lines.append({"design": name} | line(totals(runs)))
    save("methods_simulated", pd.DataFrame(lines))


def speed():
    """Save the CPU time of `autofit`, with five features and three classes."""
    lines = []
    for n in TIMED_ROWS:
        dat, zm, _ = simulate(timing_design(5, 3), n, np.random.default_rng(0))
        seconds, _ = cpu_seconds(partial(gm.autofit, dat, zm))
        full_fit_seconds, _ = cpu_seconds(partial(gm.gmmsslm, dat, zm))
        lines.append(
            {
                "rows": f"{n:,}",
                "autofit time (s)": f"{seconds:.3g}",
                "ratio to one full fit": f"{seconds / full_fit_seconds:.0f}",
            }
        )
    save("methods_speed", pd.DataFrame(lines))


if __name__ == "__main__":
    run_parts(real, by_class, simulated, speed)
