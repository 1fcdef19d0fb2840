"""
A diagnostic accuracy study, from a CSV file to its results section
===================================================================

Can a patient's age and three descriptions of a breast mass tell malignant masses from benign ones
as well as the radiologist's BI-RADS score does? The data are 830 masses from Elter,
Schulz-Wendtland and Wittenberg (2007). The label is the radiologist's call, which is missing for
the score 4, "suspicious". The reference standard is the biopsy.

Every one of these masses was in fact biopsied. We proceed as if we could afford only 160 biopsies,
and use the others at the end to check the answer.
"""

# %%
# The data
# --------
# These lines write the file that the study starts from. Your own file takes its place.

import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
masses = gm.datasets.load_mammography()
masses.dat.assign(call=masses.zm, birads=masses.covariates.birads).to_csv(OUTPUT / "masses.csv")

# %%
# The score 0 means that the examination was incomplete, and is not the lowest suspicion, so we
# leave out those five masses. The score is the comparator, and must not be a feature.

factors = {"shape": "category", "margin": "category"}
table = pd.read_csv(OUTPUT / "masses.csv", index_col=0, dtype=factors)
table = table[table.birads > 0]
study = gm.study(table.drop(columns="birads"), "call", positive="malignant")
print(study)

# %%
# Few of the labels say "benign". A classifier that is trained or tested on the labelled masses
# alone would therefore mislead.
#
# The verification sample
# -----------------------
# We draw 100 unlabelled and 60 labelled masses at random. In practice a colleague would fill in the
# column ``verified``.

auto = gm.autofit(study)
sheet = gm.audit_sheet(auto, 100, labelled=60)
sheet["verified"] = masses.clust[sheet.row].to_numpy()

# %%
# The biopsies serve twice. They improve the classifier, and they measure its accuracy. That is
# valid because each mass is predicted by a fit that saw neither its label nor its biopsy.
#
# The results
# -----------
# We ask for the threshold that finds 90% of the malignant masses. The comparator calls a mass
# positive from a score of 4, at which a biopsy is usually advised.

better = gm.update(auto, late=sheet)
age_group = pd.cut(table.age, [0, 59, 120], labels=["under 60", "60 or over"])
result = gm.assess(
    better, audit=sheet, sensitivity=0.9, against=table.birads, against_threshold=4, by=age_group
)
print(result)

# %%
# Read each difference with its interval. One that excludes 0 is evidence that the two tests differ
# in that respect. A score of 4 or more misses almost no cancer, but it also clears almost no benign
# mass, so the two tests stand at different points of their ROC curves. The AUC compares them over
# all thresholds. The last table shows whether one threshold suits both age groups.
#
# These are the table for the paper, and the counts for its STARD flow diagram.

print(result.table.to_string())
print(result.flow.to_string())
(OUTPUT / "diagnostic_table.tex").write_text(gm.to_latex(result), encoding="utf-8")

# %%
# The ROC curves show both operating points. The decision curve shows at which threshold
# probabilities the classifier is more useful than a biopsy of every mass.

figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
gm.plot_roc(result, ax=axes[0])
gm.plot_decision_curve(result, ax=axes[1])
figure.savefig(OUTPUT / "diagnostic_study.png", dpi=130)

# %%
# Checking the answer
# -------------------
# With every biopsy as the audit, we get the values that the 160 biopsies were meant to estimate.

complete = gm.update(result, audit=masses.clust[table.index], threshold=result.threshold, by=None)
terms = ["auc", "sensitivity[malignant]", "specificity[malignant]", "ppv[malignant]"]
estimates = gm.tidy(gm.update(result, by=None)).set_index("term")
check = estimates.loc[terms, ["estimate", "low", "high"]]
check["all biopsies"] = gm.tidy(complete).set_index("term").estimate
print(check.round(2))

# %%
# Keeping the rule
# ----------------
# The saved rule holds its threshold. ``gm.assess(rule, newdata=gm.study(...))`` would validate it
# on next year's patients, without refitting it.

gm.write_fit(result, OUTPUT / "screening.json")
rule = gm.read_fit(OUTPUT / "screening.json")
print(gm.predict(rule, table.head()))
