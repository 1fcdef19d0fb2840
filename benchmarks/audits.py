"""How accurate is `assess` on real data, with an audit and without? See audit_sets.py for the data.

The rows are fixed, and only the audit is drawn again. Name parts on the command line to run only
those. The part `accuracy` needs ppi-python and QuaPy.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from audit_peers import peer_errors, peer_prevalences
from audit_sets import (
    REAL,
    SIZE,
    all_sets,
    cross_validated,
    reference_classes,
    scored,
    true_metrics,
)
from common import save

import gmmsslm as gm

AUDITS = 40
FEWER_AUDITS = 12  # of a set with more than three classes, whose audits take longer
AUDITS_FOR_SETS = 5  # for the prediction sets
DESIGNS = {"40": 0, "40 + 40": SIZE}  # the number of labelled rows in each kind of audit
ESTIMATORS = ("imputation", "aipw")


def number_of_audits(name):
    """Return how many audits are drawn from a set."""
    return AUDITS if all_sets()[name].clust.nunique() <= 3 else FEWER_AUDITS


def audit_one_set(name, design):
    """Return the scores of every term under both estimators, and the peers', for each audit."""
    data = all_sets()[name]
    auto, unaudited, lda = cross_validated(name)
    tau = unaudited.probabilities
    classes = reference_classes(data, DESIGNS[design])
    truth = true_metrics(tau, classes, data.zm)
    lda_truth = true_metrics(lda, classes, data.zm)

    scores = []
    for seed in range(number_of_audits(name)):
        rows = gm.choose_rows(auto, SIZE, labelled=DESIGNS[design], rng=seed)
        for estimator in ESTIMATORS:
            result = gm.update(unaudited, audit=data.clust[rows], estimator=estimator)
            scores.append(scored(result, truth, lda_truth).assign(method=estimator, seed=seed))
        scores.append(peer_errors(tau, data.zm, classes, rows, truth).assign(seed=seed))
        scores.append(peer_prevalences(tau, data.zm, classes, rows, truth).assign(seed=seed))
    table = pd.concat(scores).rename_axis("term").reset_index()
    return table.assign(data=name, audit=design)


def coverage_table(by_term):
    """For each metric and estimator: the mean coverage over the sets, and the least of any term."""
    keys = ["method", "metric", "audit"]
    own = by_term[by_term.method.isin(ESTIMATORS)]
    by_set = own.groupby([*keys, "data"]).coverage.mean()
    means = by_set.groupby(keys).mean().map("{:.1f}".format)
    least = own.groupby(keys).coverage.min().map("{:.1f}".format)
    table = (means + ", " + least).unstack("audit")
    return table.loc[list(ESTIMATORS)].rename_axis(["estimator", "metric"]).reset_index()


def peers_table(scores, by_term):
    """For each method: the means over the sets for the error, and the prevalences' miss."""
    keys = ["audit", "method"]
    errors = by_term[by_term.term == "error"].groupby(keys)
    by_set = scores[scores.term == "error"].groupby([*keys, "data"]).miss
    prevalences = by_term[by_term.metric == "share_unlabelled"].groupby([*keys, "data"]).miss.mean()
    standard_errors = np.sqrt((by_set.sem() ** 2).groupby(keys).sum()) / errors.size()
    table = pd.DataFrame(
        {
            "miss": errors.miss.mean().round(2),
            "its standard error": standard_errors.round(2),
            "width": errors.width.mean().round(1),
            "coverage": errors.coverage.mean().round(1),
            "least coverage": errors.coverage.min().round(1),
            "prevalences' miss": prevalences.groupby(keys).mean().round(1),
        }
    )
    return table.reset_index()


def sets_table(by_term):
    """For each real set: the error's miss, width and coverage under both estimators."""
    errors = by_term[by_term.term == "error"]
    errors = errors.set_index(["method", "data", "audit"])[["miss", "width", "coverage"]].round(1)
    table = errors.loc["imputation"].join(errors.loc["aipw"].add_prefix("aipw: ")).reset_index()
    table.insert(2, "audits", table.data.map(number_of_audits))
    return table


def accuracy():
    """Measure the misses, widths and coverage of audits of both designs."""
    scores = pd.concat([audit_one_set(name, design) for design in DESIGNS for name in REAL])
    keys = ["audit", "data", "method", "metric", "term"]
    by_term = scores.groupby(keys, sort=False)[["miss", "width", "coverage"]].mean().reset_index()
    save("audits_sets", sets_table(by_term))
    save("audits_peers", peers_table(scores, by_term))
    save("audits_coverage", coverage_table(by_term))


def prediction_sets():
    """Measure sets of level 0.9 on the unlabelled rows outside an audit of both kinds of row."""
    lines = []
    for name in REAL:
        data = all_sets()[name]
        auto, unaudited, _ = cross_validated(name)
        for seed in range(AUDITS_FOR_SETS):
            rows = gm.choose_rows(auto, SIZE, labelled=SIZE, rng=seed)
            result = gm.update(unaudited, audit=data.clust[rows])
            sets = gm.predict(result, type="set", level=0.9).drop(rows, errors="ignore")
            true_columns = sets.columns.get_indexer(data.clust[sets.index])
            is_covered = sets.to_numpy()[np.arange(len(sets)), true_columns]
            size = sets.sum(axis=1).mean()
            lines.append({"data": name, "coverage": 100 * is_covered.mean(), "size": size})
    table = pd.DataFrame(lines).groupby("data", sort=False).mean()
    save("audits_prediction_sets", table.round({"coverage": 1, "size": 2}).reset_index())


def ranges():
    """Measure the plausible ranges that `assess` gives without an audit."""
    lines = []
    for name, data in all_sets().items():
        _, result, _ = cross_validated(name)
        truth = true_metrics(result.probabilities, reference_classes(data, labelled=0), data.zm)
        scores = scored(result, truth)
        lines.append(
            {
                "missing labels": "real" if name in REAL else "simulated",
                "sets": 1,
                "error covered": int(scores.coverage["error"] > 0),
                "all metrics covered": int(scores.coverage.all()),
                "miss": scores.miss["error"],
                "labelled rows' miss": 100 * abs(result.labelled_error - truth.error),
                "width": scores.width["error"],
            }
        )
    by_kind = pd.DataFrame(lines).groupby("missing labels")
    counts = by_kind[["sets", "error covered", "all metrics covered"]].sum()
    means = by_kind[["miss", "labelled rows' miss", "width"]].mean().round(1)
    save("audits_ranges", counts.join(means).reset_index())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (ranges, accuracy, prediction_sets):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
