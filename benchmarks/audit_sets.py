"""The data sets of the audit benchmarks, their cross-validation, and their true metrics.

An audit is a verification sample: a random sample of rows whose true classes are looked up. It
refits nothing, so all audits of a data set use one cross-validation. The data need GMMSSLM_DATA.
See common.py for GMMSSLM_CACHE, which keeps the cross-validations between runs.
"""

from functools import cache

import numpy as np
import pandas as pd
from common import cached, size
from method_sets import by_class_sets, real_sets
from sklearn.metrics import roc_auc_score

import gmmsslm as gm

SIZE = 40  # the number of rows of each kind, unlabelled and labelled, that an audit verifies
# The data sets whose labels are really missing, and whose true classes are known.
PARTIAL = ["glioma", "house", "sharks", "mammo", "kepler", "music", "vowels", "cifar10h"]
REAL = size([*PARTIAL, "lung nodules", "skin lesions, colour"], quick=["house"])

# What the tables call the metrics of `tidy`.
METRIC_NAMES = {
    "error": "error rate",
    "labelled_error": "error rate, labelled rows",
    "unlabelled_error": "error rate, unlabelled rows",
    "wrong_labels": "proportion of wrong labels",
    "share": "prevalence",
    "share_unlabelled": "prevalence, unlabelled rows",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1 score",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "brier": "Brier score",
    "difference": "differences from LDA",
}


@cache
def all_sets():
    """Return by name the data sets of REAL, and the UCI data sets with simulated missing labels."""
    sets = {name: data for name, data, reduce in (*real_sets(), *by_class_sets()) if not reduce}
    simulated = [name for name in sets if "hidden" in name and sets[name].zm.count() > SIZE]
    return {name: sets[name] for name in REAL + simulated}


def assess(fit, **options):
    """Cross-validate a fit. Every audit benchmark does so through this function."""
    return gm.assess(fit, rule="training", **options)


@cached
def cross_validated(name):
    """Return a data set's `autofit`, its comparison with LDA, and LDA's held-out probabilities."""
    data = all_sets()[name]
    auto = gm.autofit(data.dat, data.zm, groups=data.groups)
    lda = assess(auto.study, method="LDA")
    return auto, assess(auto, against="LDA"), lda.probabilities


def true_metrics(probabilities, truth, zm):
    """Compute each metric of `assess` by its definition, from every row's true class."""
    classes = probabilities.columns
    tau = probabilities.to_numpy()
    predicted = classes[tau.argmax(axis=1)]
    truth = np.asarray(truth)
    is_unlabelled = np.asarray(pd.isna(zm))

    def proportion(event, among):
        return event[among].mean() if among.any() else np.nan

    is_wrong = predicted != truth
    metrics = {
        "error": is_wrong.mean(),
        "labelled_error": proportion(is_wrong, ~is_unlabelled),
        "unlabelled_error": proportion(is_wrong, is_unlabelled),
        "wrong_labels": proportion(np.asarray(zm.astype(object) != truth), ~is_unlabelled),
    }
    indicators = np.array([truth == label for label in classes])
    for label, is_true in zip(classes, indicators, strict=True):
        is_predicted = predicted == label
        metrics |= {
            f"share[{label}]": is_true.mean(),
            f"share_unlabelled[{label}]": proportion(is_true, is_unlabelled),
            f"sensitivity[{label}]": proportion(is_predicted, is_true),
            f"specificity[{label}]": proportion(~is_predicted, ~is_true),
            f"ppv[{label}]": proportion(is_true, is_predicted),
            f"npv[{label}]": proportion(~is_true, ~is_predicted),
            f"f1[{label}]": 2
            * (is_true & is_predicted).sum()
            / (is_true.sum() + is_predicted.sum()),
        }
    metrics["balanced_accuracy"] = np.mean([metrics[f"sensitivity[{label}]"] for label in classes])
    # With two classes, the AUC and the Brier score are those of the second.
    scored = [1] if len(classes) == 2 else list(range(len(classes)))
    metrics["auc"] = np.mean([roc_auc_score(indicators[k], tau[:, k]) for k in scored])
    metrics["brier"] = ((tau.T - indicators)[scored] ** 2).sum(axis=0).mean()
    return pd.Series(metrics)


def reference_classes(data, labelled):
    """Return the reference standard. If an audit has no labelled row, the labels count as true."""
    return data.clust if labelled else data.clust.where(data.zm.isna(), data.zm)


def scored(result, truth, comparator_truth=None):
    """Return each term's absolute error, its interval's width, and whether the interval covers.

    All three are in percent. The column ``metric`` is the term without its class. Given the
    comparator's true metrics, the differences have lines too, with the metric "difference".
    """
    table = gm.tidy(result).set_index("term")
    lines = table[["estimate", "low", "high"]].assign(
        truth=truth, metric=table.index.str.replace(r"\[.*", "", regex=True)
    )
    if comparator_truth is not None:
        differences = table[["difference", "difference_low", "difference_high"]]
        differences = differences.set_axis(["estimate", "low", "high"], axis=1)
        differences = differences.assign(truth=truth - comparator_truth, metric="difference")
        lines = pd.concat([lines, differences.add_prefix("difference in ", axis=0)])
    lines = lines.dropna()
    return pd.DataFrame(
        {
            "metric": lines.metric,
            "absolute_error": 100 * (lines.estimate - lines.truth).abs(),
            "width": 100 * (lines.high - lines.low),
            "coverage": 100.0 * lines.truth.between(lines.low - 1e-9, lines.high + 1e-9),
        }
    )
