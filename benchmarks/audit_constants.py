"""What does each constant of the default estimator of `assess` contribute?

Each constant in turn is set to its neutral value, which removes its term or factor. Every variant
gets the same audits of 40 unlabelled and 40 labelled rows, and the same random numbers. The table
gives the change from the default estimator in the mean absolute error (MAE), the coverage and the
width of the intervals. Changes are in percentage points, averaged over the real data sets, with
standard errors (SE) in brackets. A second table covers the one constant that acts without an audit.

The script sets private names of the package. It needs GMMSSLM_DATA. See audit_sets.py for the data.
"""

import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from audit_sets import (
    REAL,
    SIZE,
    all_sets,
    cross_validated,
    reference_classes,
    scored,
    true_metrics,
)
from common import save, size

import gmmsslm as gm

AUDITS = size(20, quick=1)
AUDITS_OF_MANY_CLASSES = 2
OTHER_METRICS = "change in MAE of other metrics, points (SE)"

MODEL = "gmmsslm._inference.imputation_model."
NEUTRAL = {
    "gmmsslm._assessment.true_classes._SHARPENING": 1.0,
    MODEL + "_UNIFORM_WEIGHT": 1e-9,
    MODEL + "_FEATURES_WEIGHT": 1.0,
    MODEL + "_LABEL_LOG_ODDS": 0.0,
    MODEL + "_SD_OFFSET": 0.0,
    MODEL + "_SD_LABEL": 0.0,
    MODEL + "_SD_LOG_PROBABILITY": 0.0,
    MODEL + "_SD_CLASS_INTERCEPT": 0.0,
    MODEL + "_SD_CLASS_PREDICTION": 0.0,
    MODEL + "_SD_CLASS_RANK": 0.0,
    MODEL + "_SD_CLASS_RANK_DIFFERENCE": 0.0,
    MODEL + "_SD_CLASS_LABEL": 0.0,
    MODEL + "_LABELLED_FACTOR": 1.0,
    MODEL + "_WIDE_FACTOR": 1.0,
    "gmmsslm._inference.imputation._WIDE_PRIOR_PROBABILITY": 1e-300,
    "gmmsslm._assessment.totals._MARGIN": 1.0,
}


def summary(scores):
    """Reduce one audit's scores to a line. Each metric counts once, however many classes it has."""
    by_metric = scores.groupby("metric").mean()
    others = by_metric.drop(["error", "difference"])
    return {
        "change in MAE of error rate, points (SE)": by_metric.absolute_error["error"],
        OTHER_METRICS: others.absolute_error.mean(),
        "change in MAE of differences, points (SE)": by_metric.absolute_error["difference"],
        "change in coverage, points (SE)": by_metric.coverage.mean(),
        "change in width, points (SE)": by_metric.width.mean(),
    }


def measure(name, variants):
    """Return a line for each variant and audit of a data set. A variant is a dict of constants."""
    data = all_sets()[name]
    auto, unaudited, lda = cross_validated(name)
    targets = [true_metrics(tau, data.clust, data.zm) for tau in (unaudited.probabilities, lda)]
    lines = {}
    for seed in range(AUDITS if data.clust.nunique() <= 3 else AUDITS_OF_MANY_CLASSES):
        audit = data.clust[gm.choose_rows(auto, SIZE, labelled=SIZE, rng=seed)]
        for title, constants in variants.items():
            with ExitStack() as stack:
                for constant, value in constants.items():
                    stack.enter_context(patch(constant, value))
                result = gm.update(unaudited, audit=audit)
            lines[title, name, seed] = summary(scored(result, *targets))
    return pd.DataFrame(lines).T.rename_axis(["variant", "set", "audit"])


def changes(lines):
    """Return each measure's mean change over the data sets, with its standard error."""
    change = lines - lines.loc["none"]
    by_set = change.groupby(["variant", "set"], sort=False)
    means = by_set.mean().groupby("variant", sort=False).mean()
    errors = np.sqrt((by_set.sem() ** 2).groupby("variant", sort=False).sum()) / len(REAL)
    table = means.map("{:+.2f}".format) + errors.map(" ({:.2f})".format)
    # A constant may matter to one data set alone, which the mean would hide.
    worst = by_set.mean()[OTHER_METRICS].groupby("variant", sort=False).max()
    table["change in MAE of other metrics, worst data set (points)"] = worst.map("{:+.2f}".format)
    return table.drop("none")


def without_audit(name):
    """Measure the one constant that acts only on the plausible ranges of an unaudited result."""
    data = all_sets()[name]
    _, unaudited, _ = cross_validated(name)
    truth = true_metrics(unaudited.probabilities, reference_classes(data, labelled=0), data.zm)
    results = {"default": gm.update(unaudited, audit=None)}
    with patch("gmmsslm._inference.imputation._UNAUDITED_FACTOR", 1.0):
        results["UNAUDITED_FACTOR = 1"] = gm.update(unaudited, audit=None)
    line = {"data set": name}
    for title, result in results.items():
        means = scored(result, truth).groupby("metric").mean().mean()
        line[f"{title}: coverage (%)"] = means.coverage
        line[f"{title}: width (points)"] = means.width
    return line


def main():
    variants = {"none": {}}
    for constant, value in NEUTRAL.items():
        variants[f"{constant.rpartition('._')[2]} = {round(value, 3):g}"] = {constant: value}
    lines = pd.concat([measure(name, variants) for name in REAL])
    save(
        "audits_constants",
        changes(lines).rename_axis("constant and its neutral value").reset_index(),
    )
    save("audits_constants_unaudited", pd.DataFrame(map(without_audit, REAL)).round(1))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
