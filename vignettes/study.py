"""
A study, from the ratings to its results section
================================================

Four radiologists rated each lung nodule of LIDC-IDRI (Armato et al. 2011) from 1 (benign) to 5
(malignant). The ratings are theirs. We want a classifier from a nodule's size and shape, and an
honest account of how often it is wrong.
"""

import os
from pathlib import Path
from textwrap import fill

import matplotlib.pyplot as plt

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)

nodules = gm.datasets.load_lung_nodules()
dat, zm, patients = nodules.dat, nodules.zm, nodules.groups

# %%
# 1. The votes
# ------------
#
# A rating of 3 is an abstention. A nodule is labelled where all four radiologists are on one side
# of it. They are anonymous, so the votes are counts of the ratings on each side.

votes = nodules.votes
print(votes, f"{zm.count()} of {len(zm)} nodules are unanimous.", sep="\n")

# %%
# 2. The classifier
# -----------------
#
# Some patients have several nodules, so patients are the groups.

auto = gm.autofit(dat, zm, groups=patients)
print(gm.summary(auto))

# %%
# 3. How wrong is it?
# -------------------
#
# The unanimous nodules are the easy ones, and their error says little about the rest.

print(gm.assess(dat, zm, method="auto", groups=patients))

# %%
# 4. An audit
# -----------
#
# That range rests on the model. To replace it by an interval, send a random sample of the
# unlabelled nodules for a verdict. These data have no biopsies, so **the side of the mean rating
# stands in for one**.

audit = nodules.clust[gm.choose_rows(auto, 60)]
result = gm.assess(dat, zm, method="auto", audit=audit, groups=patients)
print(result)

# %%
# 5. A table and a figure
# -----------------------
#
# An average has no coefficients. To describe the two kinds of nodule, fit one model to all the
# votes, with standard errors by patient.

fit = gm.gmmsslm(dat, votes=votes, groups=patients)
latex = gm.to_latex(fit, parm=["pi", "mu"], caption="Class shares and means, with 95\\% intervals.")
(OUTPUT / "study_table.tex").write_text(latex, encoding="utf-8")
print(latex)

figure, axes = plt.subplots(1, 3, figsize=(10.2, 3.1), layout="constrained")
gm.plot_fit(auto, features=["log_diameter", "roughness"], ax=axes[0])
gm.plot_roc(result, ax=axes[1])
gm.plot_calibration(result, ax=axes[2])
figure.savefig(OUTPUT / "study.png", dpi=130)

# %%
# 6. The results section
# ----------------------

print(
    fill(
        f"Of {result.n} nodules, {zm.count()} had a unanimous rating. We averaged "
        f"{(auto.table.weight > 0).sum()} classifiers with weights from five-fold "
        f"cross-validation by patient. Its held-out error was {result.labelled_error:.1%} on the "
        f"unanimous nodules. From an audit of {result.n_audited} of the others, we estimate an "
        f"error of {result.error:.1%} on all nodules (95% interval {result.low:.1%} to "
        f"{result.high:.1%}).",
        90,
    ),
    end="\n\n",
)
print(gm.citation(auto).text)
