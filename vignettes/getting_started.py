"""
Getting started
===============

The Wisconsin breast cancer table is real and every row has its diagnosis. To see what the three
types of fit do, we **hide labels ourselves** with `rlabel`, mostly those of the hard rows. So the
missing labels here are simulated, and follow the model by construction.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)

wdbc = gm.datasets.load_uci("wdbc")
dat = np.log(wdbc.dat[["mean_area", "mean_texture", "mean_smoothness"]]).add_prefix("log_")
clust = wdbc.clust

# %%
# Hide labels
# -----------
#
# `rlabel` returns 1 where a label is to go missing. With ξ₁ > 0 that is likelier the higher a
# row's entropy. In `zm`, NaN is what marks an unlabelled row.

everything = gm.gmmsslm(dat, clust, type="com")
zm = clust.mask(gm.rlabel(dat, paralist=everything, xi=[2, 1], rng=rng) == 1)
print(f"rlabel hid {zm.isna().sum()} of {len(zm)} real labels, so their absence is simulated.\n")

# %%
# Fit all three types on two thirds of the rows
# ---------------------------------------------
#
# `com` sees every label, `ign` ignores why labels are missing, and `full` models it.

train = rng.permutation(len(dat)) % 3 > 0
fits = {
    "com": gm.gmmsslm(dat[train], clust[train], type="com"),
    "ign": gm.gmmsslm(dat[train], zm[train], type="ign"),
    "full": gm.gmmsslm(dat[train], zm[train]),
}
print(fits["com"], fits["ign"], gm.summary(fits["full"]), sep="\n\n", end="\n\n")

# %%
# Classify the other third
# ------------------------
#
# `erate` is R's rate, which weights each class's errors by the fitted proportions.

errors = {
    name: {
        "error": (gm.predict(fit, dat[~train]) != clust[~train]).mean(),
        "erate": gm.erate(dat[~train], paralist=fit, clust=clust[~train]),
    }
    for name, fit in fits.items()
}
print(f"Errors on {(~train).sum()} held-out rows:")
print(pd.DataFrame(errors).T.round(3), end="\n\n")

# %%
# One split is noisy. `cross_validate` uses every row, gives standard errors, and adds two
# baselines: the labelled rows alone, and always answering the commonest class. `auto` is `autofit`,
# which is the call to use when you do not know whether the model holds.

methods = ["com", "ign", "full", "auto", "labelled", "majority"]
table = gm.cross_validate(dat, zm, clust, methods=methods, repeats=2)[
    ["error", "error_se", "failed"]
].round(3)
print("Five-fold cross-validation:", table, sep="\n", end="\n\n")

# %%
# Look at it
# ----------

ax = gm.plot_fit(gm.gmmsslm(dat[["log_mean_area", "log_mean_texture"]], zm))
ax.set_title("Breast cancer; labels hidden by rlabel", fontsize="medium")
ax.figure.savefig(OUTPUT / "getting_started.png", dpi=150)
print(f"The figure is in {OUTPUT / 'getting_started.png'}.")
