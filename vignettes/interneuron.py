"""
Interneurons: Table 5 and Figure 5
==================================

Forty-two neuroscientists classified 320 cortical interneurons (DeFelipe et al. 2013; Mihaljević
et al. 2019). Their majority is the truth, and a neuron is labelled if a panel of five is
unanimous. The files are read from `interneuron` in the folder that `GMMSSLM_DATA` names, or else
from your cache; `gm.table5(download=True)` gets them (19 MB).
"""

# sphinx_gallery_thumbnail_path = "results/interneuron_spread_fit.png"
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
REPEATS, PANELS = (1, 2) if QUICK else (10, 100)


def save(name, table):
    table.to_csv(OUTPUT / f"interneuron_{name}.csv", float_format="%.4f")


# %%
# Table 5
# -------
#
# The paper's images are used if you have saved them in the folder. Otherwise the features are the
# axon's spread, in reconstructions of a third of the neurons. The printout says which.

table5 = gm.table5(repeats=REPEATS)
print(table5, end="\n\n")
save("table5", gm.tidy(table5).set_index("method"))

# %%
# Figure 5: do the hard neurons lack labels?
# ------------------------------------------
#
# The entropies come from a skew-t mixture, though not from the paper's form of it.

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Found ")  # the table has said how many neurons there are
    neurons = gm.datasets.load_interneuron()
left, _ = gm.plot_missingness(gm.t_mixture(neurons.dat, neurons.zm, skew=True), kind="ecdf")
left.figure.savefig(OUTPUT / "interneuron_spread_missingness.png", dpi=150)
ax = gm.plot_fit(gm.gmmsslm(neurons.dat, neurons.zm))
ax.figure.savefig(OUTPUT / "interneuron_spread_fit.png", dpi=150)

# %%
# The counts
# ----------
#
# The paper does not name its five annotators. Numbers 13 to 17 were picked because they give its
# count of labelled neurons, so that match is no evidence that they are its panel. Other panels
# label very different numbers.

votes = gm.datasets.load_interneuron_votes()
panel = votes[[13, 14, 15, 16, 17]]
labels = gm.datasets.consensus_labels(votes, panel.columns)

rng = np.random.default_rng(0)
panels = [rng.choice(votes.columns, 5, replace=False) for _ in range(PANELS)]
with warnings.catch_warnings():
    # Some annotators often abstained. As in the paper, such a neuron stays unlabelled.
    warnings.filterwarnings("ignore", "The panel is incomplete")
    other_labels = [gm.datasets.consensus_labels(votes, five).zm for five in panels]
labelled = [zm.count() for zm in other_labels]

is_unlabelled, is_split = labels.zm.isna(), panel.nunique(axis="columns") > 1
winning_votes = votes.eq(labels.clust, axis="index").sum(axis="columns")
counts = {
    "neurons": (304, len(votes)),
    "won with under half of the 42 votes": ("", (winning_votes < 21).sum()),
    "labelled": (173, labels.zm.count()),
    f"labelled by {PANELS} random panels": ("", f"{min(labelled)} to {max(labelled)}"),
    "unlabelled": (131, is_unlabelled.sum()),
    "unlabelled by abstention, with no opposing vote": ("", (is_unlabelled & ~is_split).sum()),
}
counts = pd.DataFrame(counts, ["paper", "ours"]).T.rename_axis("count")
print(counts, end="\n\n")
save("counts", counts)

# %%
# How much hangs on the panel?
# ----------------------------
#
# The labels of each random panel are cross-validated once.

with warnings.catch_warnings():
    # A strict panel may leave a class too few labels. The table counts those failures.
    warnings.simplefilter("ignore", gm.ConvergenceWarning)
    tables = [
        gm.cross_validate(neurons.dat, zm[neurons.dat.index], neurons.clust, against="full")
        for zm in other_labels
    ]
by_method = pd.concat(tables).groupby("method", sort=False)
shown = by_method["error"].describe(percentiles=[0.1, 0.5, 0.9])[["10%", "50%", "90%"]]
shown["full better"] = by_method["minus_full"].agg(lambda x: sum(x > 1e-9))
shown["full worse"] = by_method["minus_full"].agg(lambda x: sum(x < -1e-9))
shown = shown.join(by_method[["failed", "unconverged"]].sum())
print(shown.round(4).to_string())
save("panels", shown)
