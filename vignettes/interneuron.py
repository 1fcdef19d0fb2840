"""
Interneurons: Table 5 and Figure 5
==================================

Forty-two neuroscientists classified 320 cortical interneurons (DeFelipe et al. 2013; Mihaljević
et al. 2019). Their majority is the truth, and a neuron is labelled if a panel of five is
unanimous. Download the votes and the images by hand, from
https://figshare.com/s/8a761698160a675bb080 into `interneuron` in the folder that `GMMSSLM_DATA`
names. Put any SWC reconstructions there too, loose or zipped.
"""

import os
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
FOLDER = Path(os.environ.get("GMMSSLM_DATA", "."), "interneuron").expanduser()

REPEATS, PANELS = (2, 3) if QUICK else (20, 100)
METHODS = ["com", "ign", "full", "labelled", "majority"]
PUBLISHED = pd.Series({"com": 0.2466, "ign": 0.3406, "full": 0.2629})


def save(name, table):
    table.to_csv(OUTPUT / f"interneuron_{name}.csv", float_format="%.4f")
    print(table.to_string(float_format="{:.4f}".format, na_rep=""), end="\n\n")


def with_se(table, column):
    return table[column].combine(table[f"{column}_se"], "{:.4f} ± {:.4f}".format)


# %%
# The counts
# ----------
#
# The paper does not name its five annotators. Numbers 13 to 17 were picked because they give its
# count of labelled neurons, so that match is no evidence that they are its panel. Other panels
# label very different numbers.

votes = gm.datasets.load_interneuron_votes(FOLDER)
labels = gm.datasets.consensus_labels(votes, panel=[13, 14, 15, 16, 17])

rng = np.random.default_rng(0)
panels = [rng.choice(votes.columns, 5, replace=False) for _ in range(PANELS)]
with warnings.catch_warnings():
    # Some annotators often abstained. As in the paper, such a neuron stays unlabelled.
    warnings.filterwarnings("ignore", "The panel is incomplete")
    other_labels = [gm.datasets.consensus_labels(votes, panel).zm for panel in panels]
labelled = np.array([zm.count() for zm in other_labels])

counts = {
    "neurons": (304, len(votes), ""),
    "labelled": (173, labels.zm.count(), f"{labelled.min()} to {labelled.max()}"),
    "unlabelled": (131, labels.zm.isna().sum(), ""),
}
counts = pd.DataFrame(counts, ["paper", "ours", f"{PANELS} random panels"])
save("counts", counts.T.rename_axis("count"))

# %%
# The analysis
# ------------
#
# It has three steps, whatever the features. A skew-t mixture gives the entropies, as in Figure 5.
# Repeated five-fold cross-validation gives the errors. Then the same is done with the labels of
# each random panel, on five folds once, to see how much hangs on the choice of annotators.


def draw_missingness(name, neurons):
    left, _ = gm.plot_missingness(gm.t_mixture(neurons.dat, neurons.zm, skew=True), kind="ecdf")
    left.figure.savefig(OUTPUT / f"interneuron_{name}_missingness.png", dpi=150)


def compare_methods(name, neurons):
    table = gm.cross_validate(
        neurons.dat, neurons.zm, neurons.clust, repeats=REPEATS, against="full"
    )
    shown = {
        "error": with_se(table, "error"),
        "sd over repeats": table["repeat_sd"],
        "minus full": with_se(table, "minus_full").drop("full"),
    }
    shown = pd.DataFrame(shown, table.index).join(table[["fits", "failed", "unconverged"]])
    save(f"{name}_errors", shown)
    return table["error"]


def compare_panels(name, neurons):
    with warnings.catch_warnings():
        # A strict panel may leave a class too few labels. The table counts those failures.
        warnings.simplefilter("ignore", gm.ConvergenceWarning)
        tables = [
            gm.cross_validate(neurons.dat, zm[neurons.dat.index], neurons.clust, against="full")
            for zm in other_labels
        ]
    by_method = pd.concat(tables).groupby("method", sort=False)
    shown = by_method["error"].describe(percentiles=[0.1, 0.5, 0.9])[["10%", "50%", "90%"]]
    shown["full better in"] = by_method["minus_full"].agg(lambda x: sum(x > 1e-9))
    shown["full worse in"] = by_method["minus_full"].agg(lambda x: sum(x < -1e-9))
    save(f"{name}_panels", shown.join(by_method[["fits", "failed", "unconverged"]].sum()))


def analyse(name, neurons):
    print(neurons, end="\n\n")
    draw_missingness(name, neurons)
    errors = compare_methods(name, neurons)
    compare_panels(name, neurons)
    return errors


# %%
# Pictures
# --------
#
# The paper's features are three principal components of 32×32 grey pixels. They are found from all
# pictures before the folds are made; no label takes part in that.


def load(**source):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found ")  # printing the data says how many
        return gm.datasets.load_interneuron(FOLDER, n_components=None, **source)


def draw_gallery(name, pictures):
    """The first neurons of each kind, as the classifier sees them."""
    kinds = pictures.zm.fillna("unlabelled")
    figure, axes = plt.subplots(3, 6, figsize=(7, 3.8), layout="constrained")
    for row, (kind, pixels) in zip(axes, pictures.dat.groupby(kinds), strict=False):
        row[0].set_ylabel(kind, fontsize="small")
        for ax, (neuron, values) in zip(row, pixels.iterrows(), strict=False):
            ax.imshow(values.to_numpy().reshape(32, 32), cmap="gray", vmin=0, vmax=1)
            ax.set_title(f"{neuron}: {pictures.clust[neuron][:5]}", fontsize="x-small", pad=2)
    plt.setp(axes, xticks=[], yticks=[])
    figure.savefig(OUTPUT / f"interneuron_{name}_gallery.png", dpi=130)


def analyse_pictures(name, pictures):
    draw_gallery(name, pictures)
    components = gm.datasets.pca(pictures.dat, 3)
    gm.plot_scree(components).figure.savefig(OUTPUT / f"interneuron_{name}_scree.png", dpi=150)
    scores = components.transform(pictures.dat)
    return analyse(name, gm.datasets.Dataset(scores, pictures.zm, pictures.clust))


# %%
# Table 5
# -------
#
# The published images give the paper's own analysis. Without them, SWC reconstructions from
# NeuroMorpho.Org give **other pictures of fewer neurons**, whose errors cannot be set beside the
# paper's. They are used twice: drawn in a frame of 1.2 mm, and as two measurements of the axon.

table5 = pd.DataFrame({"paper": PUBLISHED}, pd.Index(METHODS, name="method"))
try:
    table5["images"] = analyse_pictures("images", load())
except FileNotFoundError as error:
    print(error, end="\n\n")
try:
    table5["drawings"] = analyse_pictures("drawings", load(reconstructions=FOLDER))
except FileNotFoundError as error:
    print(error, end="\n\n")
else:
    axons = load(reconstructions=FOLDER, measure="spread")
    table5["axon spread"] = analyse("spread", axons)
    ax = gm.plot_fit(gm.gmmsslm(axons.dat, axons.zm))
    ax.figure.savefig(OUTPUT / "interneuron_spread_fit.png", dpi=150)
save("table5", table5)
