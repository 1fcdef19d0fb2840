# %% [markdown]
# # Interneurons: Table 5
#
# Neuroscientists often disagree about the type of a neuron. Lyu (2023) keeps a neuron's label only
# if five experts agree on it, and asks whether the neurons without a label can improve a
# classifier. This vignette follows the paper's Table 5 and Figure 5 as far as the public data
# allow. It then shows how to use all the experts' votes, in place of a consensus.
#
# **We reproduce the paper's counts, but not its error rates.** Those need the paper's images of the
# neurons, which the package cannot download.
#
# ## The data
#
# Forty-two neuroscientists classified 320 interneurons of the cerebral cortex (DeFelipe et al.
# 2013), and Mihaljević et al. (2019) published their votes. We use one of their questions: does
# the axon stay within one cortical column (*intracolumnar*), or does it leave it (*transcolumnar*)?
# Nobody knows the true classes, so the class with the most votes stands in for the truth.
#
# The files do not come with the package. Set `DOWNLOAD` to `True` to fetch them once (19 MB). The
# vignette needs the extras `datasets` and `plot`, and takes about a minute.

# %%
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import gmmsslm as gm

DOWNLOAD = False
REPEATS = 10  # the number of times that the cross-validation of Table 5 is repeated
PANELS = 100  # the number of other panels of experts that we try

output = Path("output")
output.mkdir(exist_ok=True)

votes = gm.datasets.load_interneuron_votes(download=DOWNLOAD)
print(votes.shape)
print(votes.iloc[:3, :4])

# %% [markdown]
# Each row is a neuron, and each column is an expert. As in the paper, 304 neurons remain after we
# drop those that half or more of the experts could not classify. The paper requires the true class
# to have at least half of the votes. Because some experts abstained, six neurons have no such
# class. We give each of them the class with the most votes.
#
# ## Which neurons have a label?
#
# The paper has 173 labelled and 131 unlabelled neurons, but it does not name its five experts. We
# use the experts numbered 13 to 17. `consensus_labels` gives a label where they are unanimous.

# %%
panel = [13, 14, 15, 16, 17]
is_unlabelled = gm.datasets.consensus_labels(votes, panel).zm.isna()
is_disputed = votes[panel].nunique(axis="columns") > 1

print("labelled:", (~is_unlabelled).sum())
print("unlabelled, because the experts disagree:", (is_unlabelled & is_disputed).sum())
print("unlabelled, because an expert abstained:", (is_unlabelled & ~is_disputed).sum())

# %% [markdown]
# The totals are the paper's. We chose this panel for that reason. About 1% of all panels give the
# same totals, so ours need not be the paper's panel. The paper attributes every missing label to
# disagreement, but 19 of ours come from an abstention.
#
# ## Table 5
#
# The paper's features are principal components of the images. `table5` uses those images if you
# have [saved them by hand](../datasets.md#interneurons). Otherwise it uses two measurements of how
# far the axon spreads, which are available for 103 of the neurons. The results here are for those
# measurements. We also tried principal components of drawings of the axons, which classify no
# better than guessing.
#
# The table compares three fits by five-fold cross-validation. `com` sees the class of every
# training neuron. `ign` sees only the panel's labels, and ignores why the others are missing.
# `full` also models why they are missing. There are two baselines: `labelled` uses the labelled
# neurons alone, and `majority` always predicts the most common class.

# %%
table5 = gm.table5(repeats=REPEATS, download=DOWNLOAD)
print(gm.tidy(table5).set_index("method").round(3))

# %% [markdown]
# `ours` is the error rate, and `minus_full` is the paired difference from `full`. The columns `se`
# and `minus_se` are their standard errors. We do not show the paper's error rates, because they are
# for other features and three times as many neurons. Ours are optimistic, because we chose the two
# measurements after looking at these neurons.
#
# All four classifiers are far better than always predicting the most common class. `full` has the
# lowest error rate, as in the paper. But its lead over each of the other three is less than two
# standard errors.
#
# ## Figure 5: do the experts disagree about the hard neurons?
#
# A neuron is hard to classify if the entropy of its class probabilities is high. As in the paper,
# we calculate the entropies from a mixture of skew-t distributions. We use the skew-t distribution
# of Azzalini and Capitanio (2003), whereas the paper follows Lee and McLachlan (2014).

# %% figure="Entropies of labelled and unlabelled neurons, and the proportion of missing labels"
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Found ")  # it says that only 103 neurons have features
    neurons = gm.datasets.load_interneuron()

mixture = gm.t_mixture(neurons.dat, neurons.zm, skew=True)
left, right = gm.plot_missingness(mixture, kind="ecdf")
left.figure.savefig(output / "interneuron_figure5.png")

# %% [markdown]
# The paper's pattern holds for our features too. In the first panel, the unlabelled neurons have
# higher entropies. In the second panel, the hard neurons come first, and the proportion of missing
# labels falls as the neurons become easier. The rise at the far end rests on very few neurons, as
# its wide band shows. With only two features, we can also look at the data directly.

# %% figure="The neurons, with the two fitted classes and the boundary between them"
ax = gm.plot_fit(gm.gmmsslm(neurons.dat, neurons.zm))
ax.figure.savefig(output / "interneuron_fit.png")

# %% [markdown]
# The two classes overlap widely, and most of the unlabelled neurons lie in the overlap.
#
# ## Does the result depend on the panel?
#
# Another five experts would have labelled other neurons. So we draw 100 panels at random, and
# cross-validate the five methods once with each panel's labels.

# %%
rng = np.random.default_rng(0)
tables = []
for _ in range(PANELS):
    five_experts = rng.choice(votes.columns, 5, replace=False)
    with warnings.catch_warnings():
        # Some experts often abstained, and some panels leave too few labels for a fit.
        warnings.filterwarnings("ignore", "The panel is incomplete")
        warnings.simplefilter("ignore", gm.ConvergenceWarning)
        labels = gm.datasets.consensus_labels(votes, five_experts).zm[neurons.dat.index]
        tables.append(gm.cross_validate(neurons.dat, labels, neurons.clust, against="full"))

results = pd.concat(tables)
results["better than full"] = results["minus_full"] < -1e-9
results["worse than full"] = results["minus_full"] > 1e-9
by_method = results.groupby("method", sort=False)
counts = by_method[["better than full", "worse than full", "failed", "unconverged"]].sum()
counts.insert(0, "median error", by_method["error"].median().round(3))
print(counts.to_string())

# %% [markdown]
# The columns `better than full` and `worse than full` are numbers of panels. `failed` and
# `unconverged` are numbers of fits. `full` is better than `ign` for 57 panels, and worse for 28.
# But `full` is no better than `labelled`, and it is usually worse than `com`. So the good result
# in our Table 5 is partly due to its panel.
#
# ## Using every vote
#
# A consensus of five experts discards the votes of the other 37. We can instead fit one model to
# all the votes and the features. In that model, each neuron has an unknown true class. Its features
# are Gaussian within that class, and each expert reports the class with an accuracy of their own.

# %% figure="Each expert's estimated accuracy, with its confidence interval"
fit = gm.gmmsslm(neurons.dat, votes=gm.as_votes(neurons.votes), ncov=1)
experts = gm.rater_table(fit, by="rater").sort_values("accuracy")
print(experts.iloc[[0, 1, -2, -1]].round(2).to_string(index=False))

ax = gm.plot_raters(fit)
ax.figure.savefig(output / "interneuron_raters.png")

# %% [markdown]
# The table shows the two least accurate and the two most accurate experts. Here "accuracy" means
# agreement with the class that the model infers, because a mistake that all experts make cannot be
# seen. The figure shows each class separately. Some experts have a high accuracy for one class and
# a low accuracy for the other. They may simply use a different threshold between the classes.
#
# The fit can classify a new neuron from its features alone. On the training neurons, those
# predictions compare with the experts' majority as follows.

# %%
print(pd.crosstab(neurons.clust.rename("majority"), gm.predict(fit, neurons.dat)))

# %% [markdown]
# ## Conclusion
#
# The experts disagree about the neurons that are hard to classify, as the model assumes. On
# the features that we have, the full fit is the best with one panel, but not with a typical panel.
# With 103 neurons, these data cannot show that it is better than the simpler fits. If you have the
# individual votes, consider modelling them, because you then need not choose a panel.
