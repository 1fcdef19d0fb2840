"""
When does the mechanism pay? Figures 1–4 of Lyu (2023)
======================================================

Everything here is theory or simulation; no real data are used. An efficiency of 2 means that
the other rule needs twice the rows to come as close to the Bayes error as the full rule.
"""

# sphinx_gallery_thumbnail_path = "results/efficiency_figure_1.png"
import itertools
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)


def panels(rows, columns, **options):
    size = (4 * columns, 3.4 * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **options)


# %%
# Your own design
# ---------------
#
# `are` takes any mixture, or a fit. Here are three classes with unequal covariances, for which
# the paper has only simulations.

sigma = np.dstack([scale * np.eye(2) for scale in (0.5, 1, 4)])
print(gm.are(pi=[0.5, 0.35, 0.15], mu=[[-1, 1, 1], [0, 0, 0]], sigma=sigma, xi=[3, 7]))

# %%
# Figures 1 and 2: two classes, a common covariance, equal proportions
# --------------------------------------------------------------------
#
# Figure 2 of the paper compares with a sample whose labels are missing at random. Its lower row
# here is the choice that an analyst really has: ignoring the mechanism on the same sample.

distances = np.linspace(0.05, 10, 5 if QUICK else 200)
mechanisms = list(itertools.product([0.1, 0.5, 1], [-0.1, -0.5, -1, -3, -5]))
curves = gm.are_curves(distances, mechanisms)
for number, ratios in [(1, ["full_vs_com"]), (2, ["full_vs_mcar", "full_vs_ign"])]:
    figure, axes = panels(len(ratios), 3, sharey="row", squeeze=False)
    for row, ratio in zip(axes, ratios, strict=True):
        for ax, (xi0, part) in zip(row, curves.groupby("xi0"), strict=True):
            gm.plot_efficiency(part, ratio, ax=ax).set_title(f"xi0 = {xi0:g}")
            ax.label_outer()
    figure.savefig(OUTPUT / f"efficiency_figure_{number}.png", dpi=90)

# %%
# Unequal proportions
# -------------------
#
# The paper leaves these to its supplement. They depend on the number of features; this is p = 2.

unequal = gm.are_curves(distances[distances > 0.4], [(1, -0.5), (1, -3)], [0.1, 0.2, 0.3, 0.4], p=2)
figure, axes = panels(2, 2)
for row, ratio in zip(axes, ["full_vs_com", "full_vs_mcar"], strict=True):
    for ax, (xi1, part) in zip(row, unequal.groupby("xi1", sort=False), strict=True):
        gm.plot_efficiency(part, ratio, ax=ax).set_title(f"xi = (1, {xi1:g})")
figure.savefig(OUTPUT / "efficiency_unequal_priors.png", dpi=90)

# %%
# Figure 3: which rows lose their labels
# --------------------------------------
#
# The paper prints ξ = (1, 0.5). Under the squared-discriminant link that would hide the labels of
# the easy rows, so the sign must be negative.

rng = np.random.default_rng(0)
figure, axes = panels(2, 3, sharex="col", sharey="col")
for (above, below), delta in zip(axes.T, [0.25, 2.5, 10], strict=True):
    model = {"pi": [0.5, 0.5], "mu": [delta / 2, -delta / 2], "sigma": 1}
    rows = gm.rmix(5000, **model, rng=rng)
    hidden = gm.rlabel(rows.Y, **model, xi=[1, -0.5], rng=rng)
    gm.plot_overlap(rows.Y, rows.clust, ax=above).set_title(f"Δ = {delta}, simulated")
    gm.plot_overlap(rows.Y, np.where(hidden, np.nan, rows.clust), ax=below)
    below.set_title(f"{hidden.mean():.0%} unlabelled")
figure.savefig(OUTPUT / "efficiency_figure_3.png", dpi=90)

# %%
# Figure 4: fewer labels go missing as the classes separate
# ---------------------------------------------------------
#
# The paper averages 1000 samples; `missing_rate` gives the expectation of that average.

records = []
for xi1, p, scale in itertools.product([1, 4], [2, 3, 4], [2, 3, 4]):
    sigma = np.dstack([np.eye(p), scale * np.eye(p)])
    for delta in np.arange(0.5, 12.6, 6 if QUICK else 0.5):
        rate = gm.missing_rate([0.5, 0.5], np.outer(np.eye(p)[0], [0, delta]), sigma, [3, xi1])
        records.append((xi1, p, scale, delta / (1 + np.sqrt(scale)), rate))
rates = pd.DataFrame(records, columns=["xi1", "p", "λ", "separation D", "missing"])
figure, axes = panels(2, 3, sharex=True, sharey=True)
for ax, ((xi1, p), part) in zip(axes.flat, rates.groupby(["xi1", "p"]), strict=True):
    gm.plot_efficiency(part, "missing", "separation D", by="λ", ax=ax)
    ax.set_title(f"xi = (3, {xi1}), p = {p}")
    ax.label_outer()
figure.savefig(OUTPUT / "efficiency_figure_4.png", dpi=90)
