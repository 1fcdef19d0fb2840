# %% [markdown]
# # When does the mechanism help? Figures 1–4
#
# Modelling why labels are missing can make a classifier better than one that has every label. Lyu
# (2023) uses large-sample theory to show when that happens. This vignette redraws the paper's
# Figures 1–4. **There are no real data here**, and the model is correct by assumption. The vignette
# needs the extra `plot`, and takes under a minute.

# %%
import itertools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gmmsslm as gm

POINTS = 200  # the number of points on each curve

output = Path("output")
output.mkdir(exist_ok=True)

# %% [markdown]
# ## The setting
#
# There are two equally large Gaussian classes with a common covariance matrix. Their means are Δ
# standard deviations apart. In this special case, the paper lets a label be missing with the log
# odds ξ₀ + ξ₁d², where d is the discriminant function. That function is 0 on the boundary between
# the classes. So **hard rows lose their labels when ξ₁ is below 0**.
#
# We start with the paper's Figure 3, which shows such data. The paper prints ξ = (1, 0.5) for it.
# That would remove the labels of the easy rows, so we use ξ = (1, −0.5).

# %% figure="Figure 3: simulated classes at three distances, before and after labels are removed"
rng = np.random.default_rng(0)
figure, axes = plt.subplots(
    2, 3, figsize=(10, 5.5), sharex="col", sharey="col", layout="constrained"
)
for (above, below), delta in zip(axes.T, [0.25, 2.5, 10], strict=True):
    model = {"pi": [0.5, 0.5], "mu": [delta / 2, -delta / 2], "sigma": 1}
    rows = gm.rmix(5000, **model, rng=rng)
    is_missing = gm.rlabel(rows.Y, **model, xi=[1, -0.5], rng=rng) == 1
    gm.plot_overlap(rows.Y, rows.clust, ax=above)
    gm.plot_overlap(rows.Y, np.where(is_missing, np.nan, rows.clust), ax=below)
    above.set_ylim(0, 1.5 * above.get_ylim()[1])  # leaves room for the legend
    above.set_title(f"Δ = {delta}")
    below.set_title(f"{is_missing.mean():.0%} unlabelled")
figure.savefig(output / "efficiency_figure_3.png")

# %% [markdown]
# When the classes almost coincide, every row is hard, and labels are missing everywhere. When the
# classes are far apart, no label is missing. Only in the middle case do the missing labels mark the
# boundary.
#
# ## Figure 1: against complete labels
#
# The *excess error* of a classifier is its error rate minus the lowest possible error rate. The
# *relative efficiency* `full_vs_com` is the expected excess error with complete labels, divided by
# that of the full fit to the partly labelled sample. A value above 1 favours the full fit.
#
# `are_curves` calculates such efficiencies for large samples. The paper's equation 4.4 gives
# negative values as it is printed, so the package uses
# [a corrected form](../methods.md#efficiency-and-simulation).

# %% figure="Figure 1: the efficiency relative to complete labels"
distances = np.linspace(0.05, 10, POINTS)
mechanisms = list(itertools.product([0.1, 0.5, 1], [-0.1, -0.5, -1, -3, -5]))
curves = gm.are_curves(distances, mechanisms)


def draw(curves, ratios, panel):
    """Draw a row of panels for each efficiency, and a column for each value of `panel`."""
    parts = curves.groupby(panel)
    size = (10, 3.2 * len(ratios))
    figure, axes = plt.subplots(
        len(ratios), len(parts), figsize=size, sharey="row", squeeze=False, layout="constrained"
    )
    for row, ratio in zip(axes, ratios, strict=True):
        for ax, (value, part) in zip(row, parts, strict=True):
            gm.plot_efficiency(part, ratio, ax=ax)
            ax.set_title(f"{panel} = {value:g}")
            ax.label_outer()
    return figure


draw(curves, ["full_vs_com"], "xi0").savefig(output / "efficiency_figure_1.png")

# %% [markdown]
# The curves follow the three cases of Figure 3, as the paper says. The full fit loses where the
# classes almost coincide, wins at intermediate distances, and ties where they are far apart. Where
# the classes coincide, the efficiency is about the proportion of rows that have a label.
#
# ## Figure 2: against other partly labelled fits
#
# The upper row is the paper's Figure 2. It compares the full fit with a fit to a sample in which
# the same number of labels are missing completely at random. We add the lower row, which shows the
# choice that an analyst really has: to model the mechanism, or to ignore it in the same sample.

# %% figure="Figure 2: the efficiency relative to two other partly labelled fits"
draw(curves, ["full_vs_mcar", "full_vs_ign"], "xi0").savefig(output / "efficiency_figure_2.png")

# %% [markdown]
# No curve falls below 1. If the model is correct, ignoring the mechanism never helps.
#
# ## Unequal class proportions
#
# The paper leaves this case to its supplement. Here `pi1` is the proportion of the first class. The
# results now depend on the number of features, and we take two.

# %% figure="The efficiencies for four unequal class proportions"
proportions = [0.1, 0.2, 0.3, 0.4]
unequal = gm.are_curves(distances[distances > 0.4], [(1, -0.5), (1, -3)], proportions, p=2)
draw(unequal, ["full_vs_com", "full_vs_mcar"], "xi1").savefig(output / "efficiency_unequal.png")

# %% [markdown]
# The curves have the same shapes, but the gains are smaller. If one class has 10% of the rows and Δ
# is very small, the efficiency in the lower row can be slightly below 1.
#
# ## Figure 4: how many labels are missing?
#
# Now let the two covariance matrices be I and λI. The mechanism is then the general one, with the
# log odds ξ₀ + ξ₁ × log(entropy), and hard rows lose their labels when ξ₁ is **above** 0. The paper
# estimates the proportion of missing labels by simulation, and `missing_rate` calculates it. The
# separation of the classes is Δ / (1 + √λ).

# %% figure="Figure 4: the proportion of missing labels falls as the classes separate"
records = []
for xi1, p, scale in itertools.product([1, 4], [2, 3, 4], [2, 3, 4]):
    sigma = np.dstack([np.eye(p), scale * np.eye(p)])
    for delta in np.linspace(0.5, 12.5, POINTS // 8):
        mu = np.outer(np.eye(p)[0], [0, delta])
        rate = gm.missing_rate([0.5, 0.5], mu, sigma, [3, xi1])
        records.append((xi1, p, scale, delta / (1 + np.sqrt(scale)), rate))
rates = pd.DataFrame(records, columns=["xi1", "p", "λ", "separation", "missing"])

figure, axes = plt.subplots(2, 3, figsize=(10, 5.5), sharex=True, sharey=True, layout="constrained")
for ax, ((xi1, p), part) in zip(axes.flat, rates.groupby(["xi1", "p"]), strict=True):
    gm.plot_efficiency(part, "missing", "separation", by="λ", ax=ax)
    ax.set_title(f"xi = (3, {xi1}), p = {p}")
    ax.label_outer()
figure.savefig(output / "efficiency_figure_4.png")

# %% [markdown]
# Fewer labels are missing as the classes separate, and the steeper slope ξ₁ = 4 leaves fewer
# missing than ξ₁ = 1.
#
# ## Conclusion
#
# Modelling the mechanism helps most when the classes overlap, and the missing labels are
# concentrated near the boundary. A steeper mechanism gives a larger gain. It also moves the peak of
# the gain to a smaller Δ. For a model of your own, with any number of classes, call `are`, as [the
# guide to simulation](../efficiency.md) shows. [The simulation study](simulation_tables.md) checks
# these gains in samples of 200 rows.
