"""
Gastrointestinal lesions: the R package's example
=================================================

Should a lesion seen in a colonoscopy video be resected? Of the 76 lesions of Mesejo et al.
(2016), the 35 on which the raters agreed count as labelled. R's `gastro_data.rda` is read from
`gastro` in the folder that `GMMSSLM_DATA` names, or else from your cache;
`load_gastro(download=True)` gets it.
"""

# sphinx_gallery_thumbnail_path = "results/gastro_fit.png"
import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)


def save(name, table):
    table.to_csv(OUTPUT / f"gastro_{name}.csv", float_format="%.3f")
    print(table.to_string(float_format="{:.3f}".format), end="\n\n")


gastro = gm.datasets.load_gastro()
print(gastro, end="\n\n")

# %%
# The fit
# -------
#
# In R one calls `initialvalue` and passes its result and a guess of ξ to `gmmsslm`. That works
# here too, but with only four labels in one class a single start can end at a lower maximum.
# Without a start, several are tried.

fit = gm.gmmsslm(gastro.dat, gastro.zm, type="full")
print(fit, end="\n\n")

estimates = {
    "log-likelihood": fit.loglik,
    "π of resection": fit.pi["resection"],
    "ξ₀": fit.xi[0],
    "ξ₁": fit.xi[1],
}
save("fit", pd.Series(estimates, name="estimate").rename_axis("quantity").to_frame())

# %%
# Did the raters disagree on the hard lesions?
# --------------------------------------------
#
# A positive ξ₁ says so, and the figure shows it. The classes are drawn in the plane that
# separates them best.

figure, axes = plt.subplots(1, 3, figsize=(10.2, 3.1), layout="constrained")
gm.plot_missingness(fit, ax=axes[:2])
gm.plot_fit(fit, ax=axes[2])
figure.savefig(OUTPUT / "gastro_fit.png", dpi=130)

# %%
# Classifying
# -----------
#
# Without new rows, `predict` classifies the unlabelled ones. Their true classes are known here.

predicted = gm.predict(fit)
print(pd.crosstab(gastro.clust[predicted.index], predicted), end="\n\n")

# %%
# Those rows' features took part in the fit. Leaving out one lesion at a time is the fairer test.
# Four labelled rows cannot give a covariance of four features, so the baseline that uses labelled
# rows alone gets one pseudo-observation per class.


def labelled_with_prior(dat, zm):
    return gm.gmmsslm(dat[zm.notna()], zm.dropna(), type="com", prior=1)


methods = {name: name for name in ("com", "ign", "full", "majority")}
methods["labelled, prior=1"] = labelled_with_prior
folds = 5 if QUICK else len(gastro.dat)
table = gm.cross_validate(
    gastro.dat, gastro.zm, gastro.clust, folds=folds, methods=methods, against="full"
)
save("errors", table.drop(columns=["repeat_sd", "erate", "loglik"]))
