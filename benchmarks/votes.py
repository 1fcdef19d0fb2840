"""Is it better to model raters' votes than to reduce them to one label for each row?

The part `errors` compares the argument `votes` of `gmmsslm` with four ways of choosing labels, on
three real panels: unanimous votes only, the plurality, crowd-kit's Dawid–Skene and cleanlab's
CROWDLAB. Error rates are measured on the training rows and by cross-validation. The part `scale`
times a fit to many simulated votes.

Name parts on the command line to run only those. The script needs crowd-kit and cleanlab, and the
part `errors` needs GMMSSLM_DATA.
"""

import time
import tracemalloc
import warnings
from itertools import product

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from common import run_parts, save, size, timing_design
from crowdkit.aggregation import DawidSkene
from partial_sets import partial_set, read
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold, KFold

import gmmsslm as gm

REPEATS = size(3, quick=1)
FOLDS = size(5, quick=2)
DATA_SETS = size(["music", "vowels", "lung nodules"], quick=["music"])
# Every method trains the same classifier: a common covariance after the power transform.
OPTIONS = {"ncov": 1, "transform": "power", "prior": 1}


def load(name):
    """Return a data set, its long table of votes, and whether its raters are known."""
    if name == "music":
        return partial_set(name), read("music_votes"), True
    if name == "vowels":
        counts = read("vowels_counts").melt("row", var_name="vote", value_name="count")
        return partial_set(name), with_random_raters(counts), False
    lung = gm.datasets.load_lung_nodules()
    return lung, with_random_raters(lung.votes.table), False


def with_random_raters(counts):
    """Assign each row's votes at random to made-up raters, which Dawid–Skene and CROWDLAB need."""
    long = counts.loc[counts.index.repeat(counts["count"].astype(int)), ["row", "vote"]]
    long = long.sample(frac=1, random_state=0).reset_index(drop=True)
    return long.assign(rater=long.groupby("row").cumcount())


def plurality(dat, long):
    """Return each row's commonest vote. The arbitrary order of the table breaks ties."""
    return long.groupby("row").vote.agg(lambda votes: votes.value_counts(sort=False).idxmax())


def unanimous(dat, long):
    """Return the labels of the rows on which all votes agree."""
    by_row = long.groupby("row").vote
    return by_row.first()[by_row.nunique() == 1]


def dawid_skene(dat, long):
    """Return the labels that crowd-kit's Dawid–Skene model estimates."""
    return DawidSkene(100).fit_predict(
        long.rename(columns={"row": "task", "rater": "worker", "vote": "label"})
    )


def crowdlab(dat, long):
    """Return CROWDLAB's labels, from the held-out probabilities of a fit to the plurality."""
    first = plurality(dat, long)
    dat, classes = dat.loc[first.index], pd.Index(sorted(set(long.vote)))
    tau = np.zeros((len(dat), len(classes)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(dat):
        fit = gm.gmmsslm(dat.iloc[train], first.iloc[train], type="com", **OPTIONS)
        tau[test] = gm.predict(fit, dat.iloc[test], "prob").reindex(columns=classes, fill_value=0)
    wide = long.assign(vote=classes.get_indexer(long.vote)).pivot(
        index="row", columns="rater", values="vote"
    )
    extras = dict.fromkeys(["return_detailed_quality", "return_annotator_stats", "verbose"], False)
    found = get_label_quality_multiannotator(wide.loc[dat.index], tau, **extras)
    return pd.Series(classes[found["label_quality"].consensus_label.to_numpy(int)], dat.index)


AGGREGATORS = {
    "unanimous": unanimous,
    "plurality": plurality,
    "Dawid–Skene": dawid_skene,
    "CROWDLAB": crowdlab,
}


def fitted(name, dat, long, knows_raters):
    """Return the classifier, and the classes of its training rows."""
    if name == "gmmsslm":
        counts = pd.crosstab(long.row, long.vote)
        votes = gm.as_votes(long, "long") if knows_raters else gm.as_votes(counts, "counts")
        fit = gm.gmmsslm(dat, votes=votes, **OPTIONS)
        return fit, gm.predict(fit)
    labels = AGGREGATORS[name](dat, long)
    fit = gm.gmmsslm(dat.loc[labels.index], labels, type="com", **OPTIONS)
    return fit, labels.reindex(dat.index).fillna(gm.predict(fit, dat))


def line(name, measure, wrong, groups, unconverged):
    """Return a line of the table. The standard error allows for groups of rows."""

    def standard_error(values):
        totals = (values - values.mean()).groupby(groups).sum()
        return np.sqrt((totals**2).sum()) / len(values)

    best = wrong.drop(columns="gmmsslm").mean().idxmin()
    difference = 100 * (wrong.gmmsslm - wrong[best])
    cell = f"{difference.mean():+.1f} ({standard_error(difference):.1f})"
    return {
        "data set": name,
        "rows": measure,
        **(100 * wrong.mean()).round(1).add_suffix(" error (%)"),
        "gmmsslm − best other, points (SE)": cell,
        "unconverged fits": unconverged,
    }


def lines_of(name):
    """Yield the error rates on the training rows and on the held-out rows of a data set."""
    data, long, knows_raters = load(name)
    dat, methods = data.dat, [*AGGREGATORS, "gmmsslm"]
    groups = dat.index.to_series() if data.groups is None else data.groups
    if name != "lung nodules":  # whose reference standard is made from the votes
        found = {method: fitted(method, dat, long, knows_raters) for method in methods}
        wrong = pd.DataFrame({method: 1.0 * (x[1] != data.clust) for method, x in found.items()})
        yield line(name, "training", wrong, groups, sum(x[0].convergence for x in found.values()))
    wrong, unconverged = pd.DataFrame(0.0, dat.index, methods), 0
    for repeat, method in product(range(REPEATS), methods):
        for train, test in GroupKFold(FOLDS, shuffle=True, random_state=repeat).split(
            dat, groups=groups
        ):
            fit, _ = fitted(
                method, dat.iloc[train], long[long.row.isin(dat.index[train])], knows_raters
            )
            wrong.loc[dat.index[test], method] += (
                gm.predict(fit, dat.iloc[test]) != data.clust.iloc[test]
            ) / REPEATS
            unconverged += fit.convergence
    yield line(name, "held-out", wrong, groups, unconverged)


def errors():
    """Save the error rates of every method on every data set."""
    save("votes_errors", pd.DataFrame(row for name in DATA_SETS for row in lines_of(name)))


def scale():
    """Save the CPU time and the memory of a fit to five votes on each of many rows."""
    n, raters = size((100_000, 1000), quick=(1000, 20))
    rng = np.random.default_rng(0)
    rows = gm.rmix(n, paralist=timing_design(4, 3), rng=rng)
    who = (
        (rng.integers(raters, size=(n, 1)) + rng.integers(1, raters // 5, (n, 5)).cumsum(1))
        % raters
    ).ravel()
    right = rng.random(5 * n) < rng.uniform(0.3, 0.9, raters)[who]
    vote = np.where(right, rows.clust.repeat(5), rng.integers(1, 4, 5 * n))
    long = pd.DataFrame({"row": np.arange(n).repeat(5), "rater": who, "vote": vote})
    times = [time.process_time()]
    fit = gm.gmmsslm(rows.Y, votes=gm.as_votes(long, "long"))
    times.append(time.process_time())
    GaussianMixture(3, tol=0, max_iter=100, init_params="random").fit(rows.Y)
    seconds, em_seconds = np.diff([*times, time.process_time()])
    tracemalloc.start()
    gm.gmmsslm(rows.Y, votes=gm.as_votes(long, "long"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    result = {
        "task": f"{n:,} rows, 5 votes each, {raters} raters ({fit.message})",
        "time (s)": f"{seconds:.2f}",
        "ratio to 100 EM iterations of GaussianMixture": f"{seconds / em_seconds:.2f}",
        "peak memory allocated (MB)": f"{peak / 1e6:.0f}",
    }
    save("votes_scale", pd.DataFrame([result]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # those of the other packages, and those that the table counts
    run_parts(errors, scale)
