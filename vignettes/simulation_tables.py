# %% [markdown]
# # A simulation study: Tables 1–4
#
# Suppose that the hard cases lose their labels, exactly as the model says. How much better is a
# classifier that uses this fact? Lyu (2023) studied the question by simulation, in 108 designs.
# This vignette runs one design step by step, then runs all 108, and compares the results with the
# paper's Tables 1–4. **All data here are simulated**, and the model is correct by construction.
#
# The whole study has 324,000 fits and is run twice, which takes five to ten minutes on two cores.
# For a quick look, set `B` to 20. It needs the extras `plot` and `parallel`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import gmmsslm as gm

B = 1000  # the number of simulated samples for each design

output = Path("output")
output.mkdir(exist_ok=True)

# %% [markdown]
# ## What is compared
#
# Each simulated sample has 200 rows, and is fitted in three ways.
#
# - The fit `com` sees the complete labels, before any are removed.
# - The fit `ign` sees the remaining labels, and ignores why the others are missing.
# - The fit `full` sees the remaining labels, and also models why the others are missing.
#
# The *excess error* of a fit is its error rate minus the lowest possible error rate, which is that
# of the Bayes rule. The *relative efficiency* `full_vs_ign` is the mean excess error of `ign`
# divided by that of `full`. A value of 2 means that `ign` needs about twice as many rows to do as
# well. `full_vs_com` is defined in the same way.
#
# ## One design
#
# A design is a set of true parameters. This one has two equally large classes and two features.
# The class means are 2 apart, and the second class has twice the variance of the first.

# %%
design = {
    "pi": [0.5, 0.5],
    "mu": [[0, 2], [0, 0]],  # a row for each feature, and a column for each class
    "sigma": np.dstack([np.eye(2), 2 * np.eye(2)]),
    "xi": [3, 4],
}
print(gm.simulate_efficiency(design, n=200, B=B))

# %% [markdown]
# About 41% of the labels are removed. Even so, the full fit is more than twice as efficient as the
# fit that has every label. That is possible because the full fit knows something that `com` does
# not: the rows that lost their labels lie near the boundary between the classes.
#
# ## All 108 designs
#
# `load_published_efficiencies` gives the paper's designs, with the results that it prints. Tables
# 1 and 2 have two classes, whose means are Δ apart and whose covariance matrices are I and λI.
# Tables 3 and 4 have three classes, each with its own λ.

# %%
published = gm.datasets.load_published_efficiencies()
results = ["paper_missing", "paper_full_vs_com", "paper_full_vs_ign"]
print(published.set_index("design")[results].head(3).to_string())

# %% [markdown]
# `simulate_grid` runs every design. It saves each finished design in the folder `checkpoint`, so an
# interrupted run continues where it stopped.
#
# The paper estimates each fit's error rate from 40 test rows, which adds much noise. In a
# simulation the true distribution is known, so we can calculate the error rate exactly. With
# `holdout=0.2` we get the exact error rate and also the estimate from 40 test rows, so we can
# measure that noise.
#
# The paper does not say which starting values it used. Our fits start from the data, as in a real
# analysis. We repeat the study with the true parameters as starting values, to see if it matters.

# %%
designs = published[["pi", "mu", "sigma", "xi"]]
settings = {"B": B, "holdout": 0.2, "checkpoint": output / "checkpoint", "n_jobs": -1}
from_data = gm.simulate_grid(designs, n=200, **settings)
from_truth = gm.simulate_grid(designs, n=200, start="truth", **settings)

table = published[["tables", "design", *results]].copy()
table["missing"] = from_data["missing"]
ratios = ["full_vs_com", "full_vs_ign"]
for column in ["full_vs_com", "full_vs_com_se", "full_vs_ign", "full_vs_ign_se"]:
    table[column] = from_data[f"true_{column}"]
    table[f"holdout_{column}"] = from_data[column]
    table[f"from_truth_{column}"] = from_truth[f"true_{column}"]
table["failed"] = from_data["failed"]
table["from_truth_failed"] = from_truth["failed"]
table.round(3).to_csv(output / "simulation_tables.csv", index=False)

print(f"{table['failed'].sum()} of {3 * B * len(table)} fits failed from the data's starts,")
print(f"and {table['from_truth_failed'].sum()} from the true parameters.")

# %% [markdown]
# No failed fit is dropped, because that would flatter the method. A fit that did not converge is
# scored where it stopped. [The saved table](simulation_tables.csv) has our result for every design
# beside the paper's.
#
# ## Do we get the paper's numbers?
#
# Each point in the figure is one design. If the paper's numbers differ from ours only by the noise
# of its 40 test rows, most points will lie in the grey band.

# %% figure="The published relative efficiencies against ours, in 108 designs"
figure, axes = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
for ax, ratio in zip(axes, ratios, strict=True):
    limits = np.array([0.7 * table[ratio].min(), 1.3 * table[f"paper_{ratio}"].max()])
    relative_se = (table[f"holdout_{ratio}_se"] / table[ratio]).median()
    lower, upper = np.outer([1 - 2 * relative_se, 1 + 2 * relative_se], limits)
    ax.fill_between(limits, lower, upper, color="0.9", label="± 2 standard errors")
    ax.plot(limits, limits, color="grey", linewidth=0.8)
    for (name, rows), marker in zip(table.groupby("tables"), "o^", strict=True):
        ax.plot(rows[ratio], rows[f"paper_{ratio}"], marker, markersize=4, label=f"Tables {name}")

    ax.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    ax.set(title=ratio, xlabel="our relative efficiency", ylabel="the paper's")
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5) if limits[0] < tick < limits[1]]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_ticks([], minor=True)
    ax.legend(frameon=False, loc="upper left")
figure.savefig(output / "simulation_tables.png")

# %% [markdown]
# The points follow the diagonal. The next table counts the designs in which each conclusion holds.
# We call a result *clear* if it is more than two standard errors from 1.


# %%
def agreement(ratio, prefix=""):
    """Compare one relative efficiency with the paper's, over all designs."""
    paper = table[f"paper_{ratio}"]
    ours = table[prefix + ratio]
    our_se = table[f"{prefix}{ratio}_se"]
    difference = (paper - ours).abs()
    difference_se = np.hypot(table[f"holdout_{ratio}_se"], our_se)
    return {
        "above 1 in the paper": (paper > 1).sum(),
        "above 1 in ours": (ours > 1).sum(),
        "clearly above 1 in ours": (ours - 2 * our_se > 1).sum(),
        "clearly below 1 in ours": (ours + 2 * our_se < 1).sum(),
        "within 2 standard errors of the paper": (difference < 2 * difference_se).sum(),
        "median difference from the paper": f"{(difference / ours).median():.0%}",
        "median standard error of a difference": f"{(difference_se / ours).median():.0%}",
    }


print("Started from the data:")
print(pd.DataFrame({ratio: agreement(ratio) for ratio in ratios}))
print("\nStarted from the true parameters:")
print(pd.DataFrame({ratio: agreement(ratio, "from_truth_") for ratio in ratios}))

# %% [markdown]
# The paper's main result holds: `full` is clearly more efficient than `ign` in every design.
#
# A typical difference from the paper is about one standard error, so most of the disagreement is
# sampling noise. If it were all noise, about 103 of the 108 designs would be within two standard
# errors of the paper. For `full_vs_com`, 102 designs are that close. For `full_vs_ign`, only 90
# designs are. Starting from the true parameters makes the agreement worse. Misprints may explain a
# part of the rest, as we shall see below.
#
# ## When is the full fit better than complete labels?
#
# The paper's Remark 1 says that this depends on how many labels are missing. We group the designs
# by that proportion, and count those in which `full_vs_com` is above 1.

# %%
proportion_missing = pd.cut(table["missing"], [0, 0.5, 0.6, 0.7, 0.8, 1])
is_better = table[["paper_full_vs_com", "full_vs_com"]] > 1
counts = is_better.groupby(proportion_missing, observed=True).sum()
counts.columns = ["full is better, paper", "full is better, ours"]
counts.insert(0, "designs", proportion_missing.value_counts())
print(counts)

# %% [markdown]
# The remark holds. With up to 60% of the labels missing, the full fit is nearly always better than
# the fit to complete labels. With more than 70% missing, it is never better in our results.
#
# ## Two places where we disagree with the paper
#
# ### Misprints
#
# The proportion of missing labels does not depend on any fit, and is estimated precisely. A
# difference of more than 0.03 therefore points to a misprint.

# %%
is_far = (table["missing"] - table["paper_missing"]).abs() > 0.03
misprints = table.loc[is_far, ["design", "paper_missing", "missing"]]
print(misprints.round(2).to_string(index=False))

# %% [markdown]
# Eight of these designs have three features, and their printed values appear to be copies of those
# for four features. In the last design, the paper has 0.35 in place of 0.65. The paper's text also
# says that the efficiencies in its Table 4 are below 1, although the table shows them above 1.
#
# ### What decides the proportion of missing labels?
#
# Section 5.1 of the paper reports an analysis of variance for Tables 1 and 2, in which only the
# distance Δ matters. We repeat that analysis, on the printed proportions and on ours. The layout is
# balanced, so the sum of squares of each factor comes from that factor's own means.

# %%
has_two_classes = published["tables"] == "1–2"
factors = published.loc[has_two_classes, ["lambda", "delta", "p", "xi1"]]


def anova(response):
    """Test the main effect of each factor."""
    centred = response[has_two_classes] - response[has_two_classes].mean()
    level_means = factors.apply(lambda factor: centred.groupby(factor).transform("mean"))
    sum_of_squares = (level_means**2).sum()
    df = factors.nunique() - 1
    residual_df = len(centred) - 1 - df.sum()
    residual_variance = ((centred**2).sum() - sum_of_squares.sum()) / residual_df
    f = sum_of_squares / df / residual_variance
    p_values = stats.f.sf(f, df, residual_df)
    return pd.DataFrame({"F": f.round(1), "p-value": [f"{p:.1e}" for p in p_values]})


analyses = {"printed": anova(table["paper_missing"]), "ours": anova(table["missing"])}
print(pd.concat(analyses, axis="columns"))

# %% [markdown]
# All four factors matter, both in the paper's own printed table and in ours. The slope ξ₁ of the
# missingness mechanism matters most.
#
# ## Conclusion
#
# We reproduce the conclusions of Tables 1–4. When the model is correct, it always helps to model
# why labels are missing. If at most about 60% of the labels are missing, the result is usually even
# better than with complete labels. We do not reproduce the analysis of variance.
#
# These gains need a correct model. [The guide to simulation](../efficiency.md) shows what happens
# when the mechanism is wrong, and how to measure bias and coverage in a study of your own.
