"""
Skin lesions: Table 6 and Figure 6
==================================

The 1356 dermatoscopic images of three classes are from HAM10000 (Tschandl, Rosendahl and Kittler
2018; non-commercial use only). The 888 confirmed by histopathology count as labelled. The files
are read from `skin_lesion` in the folder that `GMMSSLM_DATA` names, or else from your cache;
`load_skin_lesion(download=True)` gets them (2.8 GB).
"""

import os
from pathlib import Path

import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)

REPEATS = 2 if QUICK else 20
PUBLISHED = pd.Series({"com": 0.1998, "ign": 0.2005, "full": 0.1969})


def save(name, table):
    table.to_csv(OUTPUT / f"skin_lesion_{name}.csv", float_format="%.4f")
    print(table.to_string(float_format="{:.4f}".format, na_rep=""), end="\n\n")


def with_se(table, column):
    return table[column].combine(table[f"{column}_se"], "{:.4f} ± {:.4f}".format)


# %%
# Four pixels out of 3072
# -----------------------
#
# The paper selects them by sparse LDA, with every row's true label.

skin = gm.datasets.load_skin_lesion(n_features=None)
selection = gm.datasets.sparse_lda(skin.dat, skin.clust, 4)
dat = selection.transform(skin.dat)
print(skin, selection, sep="\n", end="\n\n")

counts = {
    "images": (1356, len(dat)),
    "labelled": (888, skin.zm.count()),
    "unlabelled": (468, skin.zm.isna().sum()),
}
save("counts", pd.DataFrame(counts, ["paper", "ours"]).T.rename_axis("count"))

# %%
# Figure 6: do the hard images lack labels?
# -----------------------------------------
#
# As in the paper, the entropies come from a mixture of Student t classes.

mixture = gm.t_mixture(dat, skin.zm)
left, right = gm.plot_missingness(mixture)
left.figure.savefig(OUTPUT / "skin_lesion_figure6.png", dpi=150)

sides = skin.zm.isna().map({False: "labelled", True: "unlabelled"}).rename("entropy of")
save("entropy", mixture.entropy.groupby(sides).describe()[["25%", "50%", "75%"]])

# %%
# The full model puts a slope on that relation. Even in the plane that separates them
# best, the classes overlap.

fit = gm.gmmsslm(dat, skin.zm)
print(fit, end="\n\n")
gm.plot_fit(fit).figure.savefig(OUTPUT / "skin_lesion_fit.png", dpi=150)

# %%
# Table 6, by the paper's protocol
# --------------------------------
#
# The paper runs one five-fold cross-validation. We repeat it, to see how far the choice of folds
# moves the result, and add two baselines: the labelled rows alone, and always answering "bkl".

options = {"repeats": REPEATS, "against": ["com", "ign", "majority"]}
paper = gm.cross_validate(dat, skin.zm, skin.clust, **options)

gap = paper["error"] - PUBLISHED
table6 = {
    "paper": PUBLISHED,
    "ours": paper["error"],
    "ours − paper": gap,
    "within 0.015": (gap.dropna().abs() <= 0.015).map({True: "yes", False: "no"}),
    "sd over repeats": paper["repeat_sd"],
    "standard error": paper["error_se"],
    "erate": paper["erate"],
}
save("table6", pd.DataFrame(table6, paper.index))

# %%
# Without the leaks
# -----------------
#
# That protocol lets the held-out rows in twice: their labels help to select the pixels, and other
# images of the same lesion are among the training rows. We close one leak, then both. Even then
# the selection uses the true classes of unlabelled training rows, which nobody with partly
# labelled data has, so the last protocol selects from the labelled training rows alone.


def select_with_truth(train, labels):
    return gm.datasets.sparse_lda(train, skin.clust[train.index], 4)


def select_with_labels(train, labels):
    return gm.datasets.sparse_lda(train, labels, 4)


def by_lesion(features, reduce=None):
    return gm.cross_validate(
        features, skin.zm, skin.clust, groups=skin.groups, reduce=reduce, **options
    )


protocols = {
    "the paper's": paper,
    "lesions kept together": by_lesion(dat),
    "and selection within folds": by_lesion(skin.dat, select_with_truth),
    "and from labelled rows only": by_lesion(skin.dat, select_with_labels),
}
results = pd.concat(protocols, names=["protocol"])

errors = with_se(results, "error").unstack().loc[list(protocols), paper.index]
by_protocol = results.groupby("protocol")
errors["largest sd over repeats"] = by_protocol["repeat_sd"].max()
save("protocols", errors.join(by_protocol[["fits", "failed", "unconverged"]].sum()))

# %%
# All methods share their folds, so their differences are known better than the errors themselves.
# A negative difference favours the full model.

full = results.xs("full", level="method")
paired = {f"full − {name}": with_se(full, f"minus_{name}") for name in options["against"]}
save("differences", pd.DataFrame(paired))

# %%
# What holds
# ----------
#
# Each of the three errors is close to the paper's, and the unlabelled images do have higher
# entropy. But always answering "bkl" has error 0.1895, below all three published figures, so these
# four pixels make no useful classifier. Modelling the missing labels does slightly better than
# ignoring them, and no better than the completely labelled fit. Without the leaks every fit is
# worse, and the unlabelled rows do harm: the labelled rows alone beat both fits that use them.
