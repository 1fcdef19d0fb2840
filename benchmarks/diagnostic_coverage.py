"""Do the intervals of the diagnostic metrics, of subgroups and of differences cover?

Two tests are equally good by symmetry. One is a logistic model of the feature a, and the other the
same model of b, which is given as a table of probabilities. Both are fixed, so their metrics in the
population are known, and each replicate is an external validation on new rows with a new audit.
That is the hardest case for the imputation, which then starts from the first test alone.

The part `coverage` gives the coverage of each 95% interval. The part `cost` gives the CPU time that
subgroups and a comparator add to `assess`. Name parts on the command line to run only those. The
script needs no outside data.
"""

import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import run_parts, save, size
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import gmmsslm as gm

REPLICATES = size(500, quick=1)
POPULATION_ROWS = size(400_000, quick=20_000)
THRESHOLD = 0.3
PREVALENCE = 0.05  # of another population
PLAIN = ["sensitivity[1]", "specificity[1]", "auc"]
TIMED_ROWS = size([1000, 10_000], quick=[300])
TIMINGS = size(5, quick=1)
# What the table calls the terms of `tidy`.
NAMES = {
    "sensitivity[1]": "sensitivity",
    "specificity[1]": "specificity",
    "lr_positive[1]": "positive likelihood ratio",
    "lr_negative[1]": "negative likelihood ratio",
    "youden[1]": "Youden's index",
    "net_benefit[1]": "net benefit",
    "ppv_at_prevalence[1]": f"PPV at {PREVALENCE:.0%} prevalence",
    "npv_at_prevalence[1]": f"NPV at {PREVALENCE:.0%} prevalence",
    "confusion[1, 1]": "true positives",
    "confusion[0, 1]": "false positives",
    "auc": "AUC",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
    "calibration_in_the_large": "calibration in the large",
}


class Design(NamedTuple):
    """A study's size, and its audit of unlabelled and of labelled rows, if it has one."""

    n: int
    audit: tuple[int, int] | None = None
    estimator: str = "imputation"
    group_size: int = 1


DESIGNS = {
    "all verified": Design(300),
    "all verified, groups": Design(400, group_size=5),
    "audit, imputation": Design(600, (80, 40)),
    "audit, aipw": Design(600, (150, 150), "aipw"),
}


def draw_rows(n, group_size, rng):
    """Draw rows whose classes lie closer together at site 1 than at site 0."""
    group = np.arange(n) // group_size
    site = rng.integers(2, size=n)
    shared = rng.normal(size=(3, n))[:, group]
    latent, noise_a, noise_b = (shared + rng.normal(size=(3, n))) / np.sqrt(2)
    truth = (latent > 0.4).astype(int)
    separation = np.where(site == 1, 1.1, 1.7)
    rows = pd.DataFrame({"a": separation * truth + noise_a, "b": separation * truth + noise_b})
    is_unlabelled = rng.random(n) < expit(1 - np.abs(rows.a + rows.b - 1.4))
    is_wrong = rng.random(n) < 0.04
    label = pd.Series(np.where(is_wrong, 1 - truth, truth)).mask(is_unlabelled)
    return rows.assign(site=site, group=group, truth=truth, label=label)


def probabilities(model, values):
    """Apply the model of a to any column."""
    return gm.predict(model, values.to_frame("a"), "prob")


def at_threshold(tau, truth, threshold):
    """Compute the metrics of a threshold by their definitions."""
    is_positive = tau >= threshold
    sensitivity = is_positive[truth == 1].mean()
    specificity = 1 - is_positive[truth == 0].mean()
    prevalence = truth.mean()
    true_positives = prevalence * sensitivity
    false_positives = (1 - prevalence) * (1 - specificity)
    odds = PREVALENCE / (1 - PREVALENCE)
    lr_positive = sensitivity / (1 - specificity)
    lr_negative = (1 - sensitivity) / specificity
    return {
        "sensitivity[1]": sensitivity,
        "specificity[1]": specificity,
        "lr_positive[1]": lr_positive,
        "lr_negative[1]": lr_negative,
        "youden[1]": sensitivity + specificity - 1,
        "net_benefit[1]": true_positives - false_positives * threshold / (1 - threshold),
        "ppv_at_prevalence[1]": odds * lr_positive / (1 + odds * lr_positive),
        "npv_at_prevalence[1]": 1 / (1 + odds * lr_negative),
        "confusion[1, 1]": true_positives,
        "confusion[0, 1]": false_positives,
    }


def true_metrics(tau, truth):
    """Compute all the metrics in a population."""
    log_odds = np.log(tau / (1 - tau))
    calibration = LogisticRegression(C=np.inf, tol=1e-8).fit(log_odds[:, None], truth)
    shift = 0.0
    for _ in range(20):  # Newton's method
        fitted = expit(log_odds + shift)
        shift += (truth - fitted).sum() / (fitted * (1 - fitted)).sum()
    return pd.Series(
        {
            **at_threshold(tau, truth, THRESHOLD),
            "auc": roc_auc_score(truth, tau),
            "calibration_slope": calibration.coef_.item(),
            "calibration_intercept": calibration.intercept_.item(),
            "calibration_in_the_large": shift,
        }
    )


def covers(table, values, prefix=""):
    """Return whether each term's interval covers its value."""
    table = table.set_index("term").reindex(values.index)
    return values.between(table[f"{prefix}low"], table[f"{prefix}high"])


def replicate(model, design, population, targets, rng):
    """Assess one study, and return whether each interval covers its value in the population."""
    rows = draw_rows(design.n, design.group_size, rng)
    groups = rows.group if design.group_size > 1 else None
    study = gm.study(rows[["a"]], rows.label if design.audit else rows.truth, groups=groups)
    audit = None
    if design.audit:
        shuffled = rows.sample(frac=1, random_state=rng)
        unlabelled = shuffled.truth[shuffled.label.isna()]
        labelled = shuffled.truth[shuffled.label.notna()]
        audit = pd.concat([unlabelled[: design.audit[0]], labelled[: design.audit[1]]])
    result = gm.assess(
        model,
        newdata=study,
        audit=audit,
        estimator=design.estimator,
        against=probabilities(model, rows.b),
        by=rows.site,
        threshold=THRESHOLD,
        prevalence=PREVALENCE,
    )
    tables = dict(list(gm.tidy(result).groupby("subgroup", sort=False)))
    overall = tables["all rows"]
    covered = covers(overall, targets["all"]).drop(PLAIN).rename(NAMES).to_dict()
    in_subgroup = covers(tables[1], targets[1])
    between_subgroups = covers(tables["1 − 0"], targets[1] - targets[0])
    for term in PLAIN:
        covered[f"{NAMES[term]} in a subgroup"] = in_subgroup[term]
        covered[f"{NAMES[term]}, difference between subgroups"] = between_subgroups[term]
    no_difference = 0 * targets["all"][~targets["all"].index.str.startswith("confusion")]
    for term, is_covered in covers(overall, no_difference, "difference_").items():
        covered[f"{NAMES[term]}, difference between equal tests"] = is_covered

    for name, choice in {
        "Youden's threshold": {"threshold": "youden"},
        "a target sensitivity of 0.9": {"sensitivity": 0.9},
    }.items():
        chosen = gm.update(result, by=None, prevalence=None, **choice)
        table = gm.tidy(chosen)
        terms = ["sensitivity[1]", "specificity[1]"]
        own = pd.Series(at_threshold(*population, chosen.threshold))[terms]
        between_tests = covers(table, 0 * own, "difference_")
        for term, is_covered in covers(table, own).items():
            covered[f"{NAMES[term]} at {name}"] = is_covered
            covered[f"{NAMES[term]} at {name}, difference between equal tests"] = between_tests[
                term
            ]
    return covered


def coverage():
    """Save the coverage of each interval in each design."""
    rng = np.random.default_rng(0)
    training = draw_rows(100, 1, rng)  # so few that the model is not quite calibrated
    model = gm.gmmsslm(training[["a"]], training.truth, type="com", ncov=1)
    everyone = draw_rows(POPULATION_ROWS, 1, rng)
    tau = probabilities(model, everyone.a)[1].to_numpy()
    truth = everyone.truth.to_numpy()
    targets = {"all": true_metrics(tau, truth)}
    for site in (0, 1):
        targets[site] = true_metrics(tau[everyone.site == site], truth[everyone.site == site])

    columns = {}
    for name, design in DESIGNS.items():
        covered = [replicate(model, design, (tau, truth), targets, rng) for _ in range(REPLICATES)]
        columns[f"{name}: coverage (%)"] = 100 * pd.DataFrame(covered).mean()
    table = pd.DataFrame(columns).round(1)
    save("diagnostic_coverage", table.rename_axis("metric").reset_index())


def cost():
    """Save the CPU time of assess with and without subgroups and a comparator's column."""
    lines = []
    for n in TIMED_ROWS:
        rows = draw_rows(n, 1, np.random.default_rng(0))
        auto = gm.autofit(rows[["a", "b"]], rows.label)
        audit = rows.truth[gm.choose_rows(auto, 80, labelled=40)]
        seconds = {"assess (s)": [], "with subgroups and a comparator (s)": []}
        for _ in range(TIMINGS):
            for name, options in zip(
                seconds, [{}, {"by": rows.site, "against": rows.b}], strict=True
            ):
                began = time.process_time()
                gm.assess(auto, audit=audit, **options)
                seconds[name].append(time.process_time() - began)
        medians = pd.DataFrame(seconds).median()
        lines.append({"rows": n, **medians, "ratio of times": medians.iloc[1] / medians.iloc[0]})
    save("diagnostic_cost", pd.DataFrame(lines).round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(coverage, cost)
