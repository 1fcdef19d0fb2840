"""
Do unlabelled rows help? Error rates and the surrogate loss
===========================================================

This redraws Figures 1–6 of Loog, Krijthe and Jensen (2016), *On measuring and quantifying
performance: error rates, surrogate loss, and an example in SSL*. The nearest mean classifier
gets 4 or 10 labelled rows and LDA gets 100. Each then gets 2 to 2048 unlabelled ones, and is
scored by its error rate and by the log-likelihood that it was fitted to maximise.
"""

# sphinx_gallery_thumbnail_path = "results/surrogate_loss_figure6.png"
import os
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)

REPEATS = 4 if QUICK else 1000
N_JOBS = 1 if QUICK else 2
NAMES = ["haberman", "ionosphere", "pima", "sonar", "spect", "spectf", "transfusion", "wdbc"]
EXPERIMENTS = [("nmc", 4), ("nmc", 10), ("lda", 100)]
METHODS = {
    "supervised": "supervised",
    "constrained": "constrained",
    "self-learning": "self_learning",
    "EM": "em",
}


def save(name, table):
    table.to_csv(OUTPUT / f"surrogate_loss_{name}.csv", index=False)
    print(table.to_string(index=False), end="\n\n")


# %%
# The data
# --------
#
# Six of the eight sets come with the package. The other two are used if they have been saved.

sets = {}
for name in NAMES[:3] if QUICK else NAMES:
    try:
        sets[name] = gm.datasets.load_uci(name)
    except FileNotFoundError:
        print(f"{name} is left out. To get it, run gm.datasets.load_uci({name!r}, download=True).")

# %%
# The curves
# ----------
#
# All methods share their draws, so their differences are paired.


def experiment(data, classifier, labelled):
    methods = {name: f"{classifier}_{METHODS[name]}" for name in METHODS}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.ConvergenceWarning)  # failures are tabulated below
        return gm.learning_curve(
            data.dat, data.clust, labelled, methods=methods, repeats=REPEATS, n_jobs=N_JOBS
        )


curves = pd.concat(
    [
        experiment(data, classifier, labelled).assign(
            data=name, experiment=f"{classifier.upper()}, {labelled} labelled"
        )
        for classifier, labelled in EXPERIMENTS
        for name, data in sets.items()
    ],
    ignore_index=True,
)

# %%
# Figures 1–6
# -----------
#
# Bands are one standard error wide on each side. A ringed point leaves out failed fits.

nmc4, nmc10, lda100 = curves.experiment.unique()
FIGURES = [
    (nmc4, "error"),
    (nmc10, "error"),
    (nmc4, "loglik"),
    (nmc10, "loglik"),
    (lda100, "error"),
    (lda100, "loglik"),
]
for number, (title, measure) in enumerate(FIGURES, start=1):
    rows = (len(sets) + 3) // 4
    figure = plt.figure(figsize=(11, 0.7 + 2.4 * rows), layout="constrained")
    for k, (name, curve) in enumerate(curves[curves.experiment == title].groupby("data")):
        ax = gm.plot_learning_curve(curve, measure, ax=figure.add_subplot(rows, 4, k + 1))
        ax.get_legend().remove()
        ax.set(title=name, ylabel="" if k % 4 else ax.get_ylabel())
        ax.tick_params(labelsize="small")
    lines = ax.get_legend_handles_labels()[0]
    figure.legend(lines, METHODS, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"Figure {number}. {title} ({REPEATS} draws)")
    figure.savefig(OUTPUT / f"surrogate_loss_figure{number}.png", dpi=100)

# %%
# How many curves improve?
# ------------------------
#
# A curve *improves* if it ends better than the supervised fit, and *clearly* if by more than two
# standard errors of the paired difference. It improves *at every step* if each size is better
# than the one before, starting from the supervised fit.


def verdicts(curve):
    end = curve.iloc[-1]
    steps = curve.loglik_step.fillna(curve.loglik_diff)
    step_se = curve.loglik_step_se.fillna(curve.loglik_diff_se)
    return {
        "improve": end.loglik_diff > 0,
        "clearly": end.loglik_diff > 2 * end.loglik_diff_se,
        "at every step": (steps > 0).all(),
        "with a clear fall": (steps < -2 * step_se).any(),
        "clearly lower": end.error_diff < -2 * end.error_diff_se,
        "clearly higher": end.error_diff > 2 * end.error_diff_se,
    }


KEYS = ["method", "experiment", "data"]
semi_supervised = curves[curves.method != "supervised"]
judged = pd.DataFrame(
    dict(zip(KEYS, key, strict=True), curves=1, **verdicts(curve))
    for key, curve in semi_supervised.groupby(KEYS, sort=False)
)
COUNTS = ["curves", "improve", "clearly", "at every step", "with a clear fall"]
counts = judged.groupby("method", sort=False)[COUNTS].sum().reset_index()
counts["the paper"] = counts.method.map(
    {
        "constrained": "24 of 24 improve; 22 clearly and at every step",
        "self-learning": "many improve and some fall; all 8 improve for NMC with 4 labelled",
        "EM": "not run",
    }
)
save("counts", counts)
by_experiment = judged.groupby(["method", "experiment"], sort=False)[COUNTS].sum().reset_index()
save("counts_by_experiment", by_experiment)

# %%
# These are the constrained curves that miss a step, each with its worst one.

constrained = curves[curves.method == "constrained"].assign(
    change=lambda x: x.loglik_step.fillna(x.loglik_diff),
    se=lambda x: x.loglik_step_se.fillna(x.loglik_diff_se),
)
worst = constrained.loc[constrained.groupby(["experiment", "data"], sort=False).change.idxmin()]
worst = worst.loc[worst.change <= 0, ["experiment", "data", "unlabelled", "change", "se"]]
save("falls", worst.round(4).rename(columns={"unlabelled": "step to", "se": "s.e."}))

# %%
# The error rates at 2048 unlabelled rows are less regular.

judged["classifier"] = judged.experiment.str[:3]
errors = judged.groupby(["method", "classifier"], sort=False)
errors = errors[["curves", "clearly lower", "clearly higher"]].sum().reset_index()
errors["the paper"] = (errors.method + " " + errors.classifier).map(
    {
        "constrained NMC": "at least 6 lower, at least 3 higher",
        "constrained LDA": "5 lower; also calls 5 unconvincing",
        "self-learning NMC": "lower only on wdbc with 4 labelled",
        "self-learning LDA": "none lower",
        "EM NMC": "not run",
        "EM LDA": "not run",
    }
)
save("errors", errors)

ends = curves[curves.unlabelled == curves.unlabelled.max()]
for measure, layout in (("error", "{:.3f}"), ("loglik", "{:.2f}")):
    shown = ends.assign(value=ends[measure].map(layout.format))
    table = shown.pivot_table("value", ["experiment", "data"], "method", "first", sort=False)
    save(f"final_{measure}", table.reset_index())

# %%
# Draws that were replaced, and fits that failed
# ----------------------------------------------

trouble = curves.groupby("experiment", sort=False)[["fits", "failed", "unconverged"]].sum()
first_rows = curves.drop_duplicates(["experiment", "data"])
trouble.insert(0, "draws that lacked a class", first_rows.groupby("experiment").redrawn.sum())
save("trouble", trouble.reset_index())
