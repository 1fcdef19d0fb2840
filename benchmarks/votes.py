"""Ways to use raters' votes. Needs GMMSSLM_DATA, and ``pip install crowd-kit cleanlab``."""

import time
import tracemalloc
import warnings
from itertools import product

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from common import save, timing_design
from crowdkit.aggregation import DawidSkene
from partial_sets import partial_set, read
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold, KFold

import gmmsslm as gm

REPEATS = 3
# Every method ends in the same classifier: a common covariance after the power transform.
OPTIONS = {"ncov": 1, "transform": "power", "prior": 1}


def sets():
    """Each set's name, data, long table of votes, and whether its raters are known."""
    yield "music", partial_set("music"), read("music_votes"), True
    counts = read("vowels_counts").melt("row", var_name="vote", value_name="count")
    yield "vowels", partial_set("vowels"), dealt(counts), False
    lung = gm.datasets.load_lung_nodules()
    yield "lung nodules", lung, dealt(lung.votes.table), False


def dealt(counts):
    """The peers need raters, so the votes of a row are dealt to made-up ones at random."""
    long = counts.loc[counts.index.repeat(counts["count"].astype(int)), ["row", "vote"]]
    long = long.sample(frac=1, random_state=0).reset_index(drop=True)
    return long.assign(rater=long.groupby("row").cumcount())


def plurality(dat, long):
    """Ties are broken by the order of the table, which is arbitrary."""
    return long.groupby("row").vote.agg(lambda votes: votes.value_counts(sort=False).idxmax())


def unanimous(dat, long):
    by_row = long.groupby("row").vote
    return by_row.first()[by_row.nunique() == 1]


def dawid_skene(dat, long):
    return DawidSkene(100).fit_predict(
        long.rename(columns={"row": "task", "rater": "worker", "vote": "label"})
    )


def crowdlab(dat, long):
    """With held-out probabilities from the classifier, trained on the plurality."""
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


PEERS = {
    "unanimous": unanimous,
    "plurality": plurality,
    "Dawid–Skene": dawid_skene,
    "CROWDLAB": crowdlab,
}


def fitted(name, dat, long, knows_raters):
    """The classifier, and the classes of its training rows."""
    if name == "ours":
        counts = pd.crosstab(long.row, long.vote)
        votes = gm.as_votes(long, "long") if knows_raters else gm.as_votes(counts, "counts")
        fit = gm.gmmsslm(dat, votes=votes, **OPTIONS)
        return fit, gm.predict(fit)
    labels = PEERS[name](dat, long)
    fit = gm.gmmsslm(dat.loc[labels.index], labels, type="com", **OPTIONS)
    return fit, labels.reindex(dat.index).fillna(gm.predict(fit, dat))


def line(name, measure, wrong, groups, trouble):
    def error(values):
        totals = (values - values.mean()).groupby(groups).sum()
        return np.sqrt((totals**2).sum()) / len(values)

    best = wrong.drop(columns="ours").mean().idxmin()
    gap = wrong.ours - wrong[best]
    return {
        "data": name,
        "error of": measure,
        **wrong.mean().map("{:.1%}".format),
        "ours − best peer (se)": f"{100 * gap.mean():+.1f} ({100 * error(gap):.1f})",
        "unconverged": trouble,
    }


def errors(name, data, long, knows_raters):
    dat, methods = data.dat, [*PEERS, "ours"]
    groups = dat.index.to_series() if data.groups is None else data.groups
    if name != "lung nodules":  # whose truth is made from the votes
        found = {method: fitted(method, dat, long, knows_raters) for method in methods}
        wrong = pd.DataFrame({method: 1.0 * (x[1] != data.clust) for method, x in found.items()})
        yield line(
            name, "training rows", wrong, groups, sum(x[0].convergence for x in found.values())
        )
    wrong, trouble = pd.DataFrame(0.0, dat.index, methods), 0
    for repeat, method in product(range(REPEATS), methods):
        for train, test in GroupKFold(5, shuffle=True, random_state=repeat).split(
            dat, groups=groups
        ):
            fit, _ = fitted(
                method, dat.iloc[train], long[long.row.isin(dat.index[train])], knows_raters
            )
            wrong.loc[dat.index[test], method] += (
                gm.predict(fit, dat.iloc[test]) != data.clust.iloc[test]
            ) / REPEATS
            trouble += fit.convergence
    yield line(name, "held-out rows", wrong, groups, trouble)


def scale(n=100_000, raters=1000):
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
    ours, peer = np.diff([*times, time.process_time()])
    tracemalloc.start()
    gm.gmmsslm(rows.Y, votes=gm.as_votes(long, "long"))
    return {
        "work": f"{n:,} rows, 5 votes each, {raters} raters",
        "time": f"{ours:.2f} s, {fit.message}",
        "beside 100 EM iterations of GaussianMixture": f"{ours / peer:.2f}×",
        "peak allocation": f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own, and those that the table counts
    save("votes_errors", pd.DataFrame(row for item in sets() for row in errors(*item)))
    save("votes_scale", pd.DataFrame([scale()]))
