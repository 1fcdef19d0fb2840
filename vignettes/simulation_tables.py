"""
Tables 1–4 of Lyu (2023)
========================

All 108 designs at n = 200 and B = 1000, which is 324,000 fits. The data are simulated. Finished
cells are kept in a checkpoint folder, so an interrupted run goes on where it stopped.
"""

# sphinx_gallery_thumbnail_path = "results/simulation_tables.png"
import os
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
PUBLISHED = Path(__file__).parent / "published"
RATIOS = ["full_vs_com", "full_vs_ign"]

# %%
# The designs
# -----------
#
# A design is a dict of `pi`, `mu`, `sigma` and `xi`. Its other keys come back as columns, here
# with the numbers that the paper prints for it.

two_classes = pd.read_csv(PUBLISHED / "tables-1-2.csv")
three_classes = pd.read_csv(PUBLISHED / "tables-3-4.csv")


def design(row, name, pi, means, scales, p, xi):
    return {
        "design": name,
        "tables": "1–2" if len(pi) == 2 else "3–4",
        "paper_missing": row["missing"],
        **{f"paper_{ratio}": row[f"re_{ratio}"] for ratio in RATIOS},
        "pi": pi,
        "mu": np.outer(np.eye(p)[0], means),
        "sigma": np.dstack([scale * np.eye(p) for scale in scales]),
        "xi": xi,
    }


designs = []
for row in two_classes.to_dict("records"):
    name = "λ {lambda}, Δ {delta}, p {p}, ξ ({xi0}, {xi1})".format(**row)
    shape = [0, row["delta"]], [1, row["lambda"]], row["p"]
    designs.append(design(row, name, [0.5, 0.5], *shape, [row["xi0"], row["xi1"]]))
for row in three_classes.to_dict("records"):
    name = "{priors} priors, λ ({lambda1}, {lambda2}, {lambda3})".format(**row)
    pi = [1 / 3] * 3 if row["priors"] == "equal" else [0.5, 0.35, 0.15]
    scales = [row["lambda1"], row["lambda2"], row["lambda3"]]
    designs.append(design(row, name, pi, [-1, 1, 1], scales, 2, [3, 7]))

# %%
# The run
# -------
#
# With `holdout=0.2` every fit is scored twice: on 40 fresh rows, as in the paper, and by its true
# error (the columns `true_*`). Fits start from the data. The paper does not say how it started,
# so a second, cheaper run starts just once, from the true parameters.

settings = {"B": 1000, "holdout": 0.2, "n_jobs": -1, "progress": True}
if QUICK:
    designs, settings = designs[4::27], {"B": 30, "holdout": 0.2}
began = time.perf_counter()
results = gm.simulate_grid(designs, checkpoint=OUTPUT / "checkpoint", **settings)
print(f"The tables took {(time.perf_counter() - began) / 60:.1f} minutes.")
from_truth = gm.simulate_grid(designs, checkpoint=OUTPUT / "checkpoint", start="truth", **settings)

columns = {name: results[name] for name in ("tables", "design", "paper_missing", "missing")}
for ratio in RATIOS:
    columns[f"paper_{ratio}"] = results[f"paper_{ratio}"]
    for name in (ratio, f"{ratio}_se"):
        columns[name] = results[f"true_{name}"]
        columns[f"holdout_{name}"] = results[name]
        columns[f"from_truth_{name}"] = from_truth[f"true_{name}"]
table = pd.DataFrame(columns).assign(failed=results.failed, from_truth_failed=from_truth.failed)
table.round(3).to_csv(OUTPUT / "simulation_tables.csv", index=False)

# %%
# Missing proportions
# -------------------
#
# These do not depend on any fit, so a difference above 0.03 points to a misprint.

off = table[(table.missing - table.paper_missing).abs() > 0.03]
misprints = off[["design", "paper_missing", "missing"]].set_axis(
    ["design", "paper", "ours"], axis=1
)
misprints.round(2).to_csv(OUTPUT / "simulation_misprints.csv", index=False)
print(misprints.round(2).to_string(index=False))

# %%
# Which conclusions hold, and how much of the difference is noise
# ---------------------------------------------------------------
#
# The paper's cell is one draw of the holdout protocol, whose standard error our run of that
# protocol measures. If the noise explains a difference, it is within two such errors.

lines = {}
for ratio in RATIOS:
    paper, noise = table[f"paper_{ratio}"], table[f"holdout_{ratio}_se"]
    for start, prefix in [("data starts", ""), ("truth start", "from_truth_")]:
        ours, error = table[prefix + ratio], table[f"{prefix}{ratio}_se"]
        gap, spread = (paper - ours).abs(), np.hypot(noise, error)
        lines[f"{ratio}, {start}"] = {
            "cells above 1 in the paper": (paper > 1).sum(),
            "cells above 1 in ours": (ours > 1).sum(),
            "… by more than two standard errors": (ours - 2 * error > 1).sum(),
            "cells below 1 by more than two standard errors": (ours + 2 * error < 1).sum(),
            "cells on the paper's side of 1": ((ours > 1) == (paper > 1)).sum(),
            "median relative difference from the paper": f"{(gap / ours).median():.0%}",
            "median relative standard error, true error": f"{(error / ours).median():.0%}",
            "median relative standard error, 40-row holdout": f"{(noise / ours).median():.0%}",
            "cells within two holdout standard errors": (gap < 2 * spread).sum(),
            "failed fits": table[f"{prefix}failed"].sum(),
        }
conclusions = pd.DataFrame(lines).rename_axis(f"of {len(table)} cells")
conclusions.to_csv(OUTPUT / "simulation_conclusions.csv")
print(conclusions.to_string())

share = pd.cut(table.missing, [0, 0.5, 0.6, 0.7, 0.8, 1]).rename("share of labels missing")
remark = table.groupby(share, observed=True).agg(
    **{
        "cells": ("design", "size"),
        "full beats com, paper": ("paper_full_vs_com", lambda x: (x > 1).sum()),
        "full beats com, ours": ("full_vs_com", lambda x: (x > 1).sum()),
        "full beats ign, ours": ("full_vs_ign", lambda x: (x > 1).sum()),
        "median full_vs_com": ("full_vs_com", "median"),
        "median full_vs_ign": ("full_vs_ign", "median"),
    }
)
remark.round(2).to_csv(OUTPUT / "simulation_remark.csv")

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
for ax, ratio in zip(axes, RATIOS, strict=True):
    for (name, part), style in zip(table.groupby("tables"), ["oC4", "^C7"], strict=True):
        points = part[ratio], part[f"paper_{ratio}"]
        ax.plot(*points, style, markersize=4, label=f"Tables {name}")
    limits = 0.7 * table[ratio].min(), 1.3 * table[f"paper_{ratio}"].max()
    noise = 2 * (table[f"holdout_{ratio}_se"] / table[ratio]).median()
    band = np.outer([1 - noise, 1 + noise], limits)
    ax.fill_between(limits, *band, color="0.9", label="± 2 se on 40 rows (median)")
    ax.plot(limits, limits, color="grey", linewidth=0.8)
    ax.set(xscale="log", yscale="log", xlim=limits, ylim=limits, title=ratio)
    ax.set(xlabel="ours, by true error", ylabel="the paper's")
    ticks = [x for x in (0.1, 0.2, 0.5, 1, 2, 5) if limits[0] < x < limits[1]]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    ax.legend(frameon=False, loc="upper left")
figure.savefig(OUTPUT / "simulation_tables.png", dpi=100)

# %%
# The analysis of variance of section 5.1
# ---------------------------------------
#
# Main effects of the four factors on the missing proportion in Tables 1–2. The layout is balanced,
# so each sum of squares comes from the factor's own means.


def anova(response):
    centred, factors = response - response.mean(), ["lambda", "delta", "p", "xi1"]
    squares = pd.Series(
        {x: (centred.groupby(two_classes[x]).transform("mean") ** 2).sum() for x in factors}
    )
    df = two_classes[factors].nunique() - 1
    residual_df = len(response) - 1 - df.sum()
    f = squares / df / (((centred**2).sum() - squares.sum()) / residual_df)
    p_values = [f"{x:.1e}" for x in stats.f.sf(f, df, residual_df)]
    return pd.DataFrame({"F": f.round(1), "p-value": p_values})


variance = anova(two_classes.missing).add_suffix(", printed table")
if not QUICK:
    variance = variance.join(anova(table.missing[table.tables == "1–2"]).add_suffix(", ours"))
variance.rename_axis("factor").to_csv(OUTPUT / "simulation_anova.csv")
print(variance.to_string())
