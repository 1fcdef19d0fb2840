# %% [markdown]
# # Getting started
#
# What do we lose when the hard cases have no label, and how much of it can the model win back? To
# find out, we take a real table in which every row has a label, and remove some labels ourselves.
# We can then compare fits with and without those labels. The vignette uses the five main functions
# of the R package: `gmmsslm`, `get_entropy`, `rlabel`, `bayesclassifier` and `erate`. It needs the
# extra `plot`, and takes a few seconds.
#
# ## The data
#
# The Wisconsin breast cancer table describes the cell nuclei of 569 tumours, each of which is
# benign or malignant. We use the logarithms of three of its 30 features.

# %%
from pathlib import Path

import numpy as np

import gmmsslm as gm

output = Path("output")
output.mkdir(exist_ok=True)

wdbc = gm.datasets.load_uci("wdbc")
dat = np.log(wdbc.dat[["mean_area", "mean_texture", "mean_smoothness"]]).add_prefix("log_")
clust = wdbc.clust
print(clust.value_counts().to_dict())

# %% [markdown]
# The names are those of the R package. `dat` holds the features, and `clust` holds the true
# classes.
#
# ## Which tumours are hard to classify?
#
# With every label known, `gmmsslm` fits one Gaussian distribution to each class. The type `"com"`
# stands for complete labels. `get_entropy` then measures how uncertain each tumour's class is. The
# entropy is 0 for a certain class, and 0.69 for two equally likely classes.

# %%
complete = gm.gmmsslm(dat, clust, type="com")
entropy = gm.get_entropy(dat, paralist=complete)
print(entropy.quantile([0.1, 0.25, 0.5, 0.75, 0.9]).round(3).to_dict())

# %% [markdown]
# Most tumours are easy to classify, and a minority are hard.
#
# ## Removing labels
#
# `rlabel` decides at random which rows lose their label. The log odds of losing it are
# ξ₀ + ξ₁ × log(entropy), so with ξ₁ = 1 the hard rows lose their labels more often. **These
# missing labels are simulated**, and they follow the model's mechanism by construction.

# %%
is_missing = gm.rlabel(dat, paralist=complete, xi=[2, 1], rng=0) == 1
zm = clust.mask(is_missing)  # the labels, with NaN where they are missing

print(f"{is_missing.sum()} of {len(zm)} labels were removed.")
print(f"Mean entropy of the unlabelled rows: {entropy[is_missing].mean():.2f}")
print(f"Mean entropy of the labelled rows: {entropy[~is_missing].mean():.2f}")

# %% [markdown]
# ## Fitting the full model
#
# From here on, the fit sees only `dat` and `zm`. By default, `gmmsslm` estimates the classes and
# the missingness mechanism together.

# %% figure="The tumours, with the two fitted classes and the boundary between them"
full = gm.gmmsslm(dat, zm)
print(gm.confint(full, ["xi0", "xi1"]).round(2))

ax = gm.plot_fit(full)
ax.figure.set_size_inches(6, 5)
ax.figure.savefig(output / "getting_started.png")

# %% [markdown]
# The 95% confidence intervals contain the values that we used, ξ₀ = 2 and ξ₁ = 1. The figure shows
# the three features in the plane that separates the classes best. The unlabelled tumours, in grey,
# are concentrated around the boundary.
#
# ## Classifying
#
# `bayesclassifier` assigns each row to its most probable class, and `erate` gives the error rate.
# We apply both to the tumours whose labels we removed.

# %%
predicted = gm.bayesclassifier(dat[is_missing], paralist=full)
print(f"{(predicted != clust[is_missing]).sum()} of {is_missing.sum()} are misclassified.")
print(f"Error rate on all rows: {gm.erate(dat, paralist=full, clust=clust):.3f}")

# %% [markdown]
# About a tenth of the unlabelled tumours are misclassified. The error rate on all tumours is lower,
# because the labelled ones are easier.
#
# ## Comparing the fits
#
# Those error rates are optimistic, because the same rows were used for the fit. `cross_validate`
# scores each row with a fit that did not see it. We compare four methods.
#
# - `com` sees every label, including those that we removed.
# - `full` models why labels are missing.
# - `ign` uses the unlabelled rows, but ignores why their labels are missing.
# - `labelled` uses the labelled rows alone.

# %%
methods = ["com", "full", "ign", "labelled"]
table = gm.cross_validate(dat, zm, clust, methods=methods, against="full", repeats=5)
print(table[["error", "error_se", "minus_full", "minus_full_se", "failed"]].round(3))

# %% [markdown]
# `minus_full` is each method's error rate minus that of `full`, with its standard error beside it.
#
# ## Conclusion
#
# Although 43% of the labels were removed, the full fit classifies as well as the fit to all labels.
# It has the lowest error rate of the four, but no difference is more than about two standard
# errors. Here the missing labels followed the model exactly. With real data, they may not. [A first
# analysis](../first-analysis.md) shows what to do with labels that are really missing.
