"""How accurate are the estimates and intervals of `assess` on real data?

The rows of each data set are fixed, and only the audit (the verification sample) is drawn again.
The estimates are compared with the metrics computed from every row's true class.

- `ranges` measures the plausible ranges that `assess` gives without an audit.
- `accuracy` measures the mean absolute error (MAE), the width of the 95% intervals and their
  coverage. It also scores the other estimators of audit_estimators.py on the same audits.
- `prediction_sets` measures the coverage and the size of 90% prediction sets.

Name parts on the command line to run only those. The script needs GMMSSLM_DATA, ppi-python and
QuaPy. See audit_sets.py for the data.
"""

import warnings

import numpy as np
import pandas as pd
from audit_estimators import score_error_rates, score_prevalences
from audit_sets import (
    METRIC_NAMES,
    REAL,
    SIZE,
    all_sets,
    cross_validated,
    reference_classes,
    scored,
    true_metrics,
)
from common import run_parts, save, size

import gmmsslm as gm

AUDITS = size(40, quick=2)
FEWER_AUDITS = 12  # of a data set with more than three classes, whose audits take longer
AUDITS_FOR_SETS = size(20, quick=1)  # for the prediction sets
# The number of labelled rows in each kind of audit.
DESIGNS = {f"{SIZE} unlabelled": 0, f"{SIZE} unlabelled + {SIZE} labelled": SIZE}
ESTIMATORS = ("imputation", "aipw")


def number_of_audits(name):
    """Return how many audits are drawn from a data set."""
    return AUDITS if all_sets()[name].clust.nunique() <= 3 else FEWER_AUDITS


def audit_one_set(name, design):
    """Return the scores of every term, for each audit and each estimator."""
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
        scores.append(score_error_rates(tau, data.zm, classes, rows, truth).assign(seed=seed))
        scores.append(score_prevalences(tau, data.zm, classes, rows, truth).assign(seed=seed))
    table = pd.concat(scores).rename_axis("term").reset_index()
    return table.assign(data=name, audit=design)


def coverage_table(by_term):
    """Return each metric's mean coverage over the data sets, and the lowest of any one term."""
    keys = ["method", "metric", "audit"]
    own = by_term[by_term.method.isin(ESTIMATORS)]
    by_set = own.groupby([*keys, "data"]).coverage.mean()
    means = by_set.groupby(keys).mean().unstack("audit")
    lowest = own.groupby(keys).coverage.min().unstack("audit")
    columns = {}
    for design in DESIGNS:
        columns[f"{design}: mean coverage (%)"] = means[design]
        columns[f"{design}: lowest coverage (%)"] = lowest[design]
    table = pd.DataFrame(columns).loc[list(ESTIMATORS)].round(1)
    table = table.rename(index=METRIC_NAMES, level="metric")
    return table.rename_axis(["estimator", "metric"]).reset_index()


def estimators_table(scores, by_term):
    """Return each estimator's results for the error rate and the prevalences."""
    keys = ["audit", "method"]
    errors = by_term[by_term.term == "error"].groupby(keys)
    by_set = scores[scores.term == "error"].groupby([*keys, "data"]).absolute_error
    standard_errors = np.sqrt((by_set.sem() ** 2).groupby(keys).sum()) / errors.size()
    prevalences = by_term[by_term.metric == "share_unlabelled"]
    prevalence_errors = prevalences.groupby([*keys, "data"]).absolute_error.mean()
    table = pd.DataFrame(
        {
            "MAE of error rate (points)": errors.absolute_error.mean().round(2),
            "SE of MAE (points)": standard_errors.round(2),
            "interval width (points)": errors.width.mean().round(1),
            "mean coverage (%)": errors.coverage.mean().round(1),
            "lowest coverage (%)": errors.coverage.min().round(1),
            "MAE of prevalences (points)": prevalence_errors.groupby(keys).mean().round(1),
        }
    )
    return table.rename_axis(["audited rows", "estimator"]).reset_index()


def sets_table(by_term):
    """Return each data set's results for the error rate, under both estimators of `assess`."""
    headers = {
        "absolute_error": "MAE (points)",
        "width": "interval width (points)",
        "coverage": "coverage (%)",
    }
    errors = by_term[by_term.term == "error"].set_index(["method", "data", "audit"])
    errors = errors[list(headers)].rename(columns=headers).round(1)
    by_estimator = [errors.loc[name].add_prefix(f"{name}: ") for name in ESTIMATORS]
    table = pd.concat(by_estimator, axis=1).rename_axis(["data set", "audited rows"]).reset_index()
    table.insert(2, "audits", table["data set"].map(number_of_audits))
    return table


def accuracy():
    """Save the absolute errors, widths and coverage of audits of both designs."""
    scores = pd.concat([audit_one_set(name, design) for design in DESIGNS for name in REAL])
    keys = ["audit", "data", "method", "metric", "term"]
    measures = ["absolute_error", "width", "coverage"]
    by_term = scores.groupby(keys, sort=False)[measures].mean().reset_index()
    save("audits_sets", sets_table(by_term))
    save("audits_estimators", estimators_table(scores, by_term))
    save("audits_coverage", coverage_table(by_term))


def prediction_sets():
    """Save the coverage of 90% prediction sets, on the unlabelled rows outside the audit."""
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
            lines.append(
                {
                    "data set": name,
                    "coverage (%)": 100 * is_covered.mean(),
                    "mean classes per set": sets.sum(axis=1).mean(),
                }
            )
    table = pd.DataFrame(lines).groupby("data set", sort=False).mean()
    table = table.round({"coverage (%)": 1, "mean classes per set": 2})
    save("audits_prediction_sets", table.reset_index())


def ranges():
    """Save the coverage of the plausible ranges that `assess` gives without an audit."""
    counts = []
    errors = []
    for name, data in all_sets().items():
        _, result, _ = cross_validated(name)
        truth = true_metrics(result.probabilities, reference_classes(data, labelled=0), data.zm)
        scores = scored(result, truth)
        key = {"missing labels": "real" if name in REAL else "simulated"}
        counts.append(
            {
                **key,
                "data sets": 1,
                "with the error rate covered": int(scores.coverage["error"] > 0),
                "with all metrics covered": int(scores.coverage.all()),
            }
        )
        errors.append(
            {
                **key,
                "MAE of error rate (points)": scores.absolute_error["error"],
                "MAE from labelled rows alone (points)": 100
                * abs(result.labelled_error - truth.error),
                "range width (points)": scores.width["error"],
            }
        )
    totals = pd.DataFrame(counts).groupby("missing labels").sum()
    means = pd.DataFrame(errors).groupby("missing labels").mean().round(1)
    save("audits_ranges", totals.join(means).reset_index())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(ranges, accuracy, prediction_sets)
