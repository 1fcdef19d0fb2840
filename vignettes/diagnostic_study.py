# %% [markdown]
# # A diagnostic accuracy study
#
# A radiologist who sees a breast mass on a mammogram gives it a BI-RADS score, from 1 (negative) to
# 5 (highly suggestive of malignancy), or 6 for a known cancer. Can a classifier that uses the
# patient's age and three descriptions of the mass do as well as that score? This vignette carries
# the question from a CSV file to the results section of a paper. It needs the extras `plot` and
# `latex`.
#
# ## The data
#
# The data are 830 masses from Elter, Schulz-Wendtland and Wittenberg (2007). A mass's label is the
# radiologist's diagnosis, or *call*: benign for a score of 3 or less, and malignant for 5 or more.
# The score 4 means "suspicious", and gives no label. **These missing labels are real**, and a label
# can be wrong. The reference standard is a biopsy.
#
# Every one of these masses had a biopsy. We proceed as if we could afford only 160 biopsies, and
# use the others at the end to check our results. The first lines write the file that the study
# starts from. In your own study, your file takes its place.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

output = Path("output")
output.mkdir(exist_ok=True)

masses = gm.datasets.load_mammography()
columns = {"call": masses.zm, "birads": masses.covariates["birads"]}
masses.dat.assign(**columns).to_csv(output / "masses.csv")

# %% [markdown]
# We read `shape` and `margin` as factors. Five masses have the score 0, which means that the
# examination was incomplete, and we leave them out.
#
# `study` then describes the data. The column `call` holds the labels, and the positive class is the
# one that the test should detect. Every other column becomes a feature. The BI-RADS score is our
# comparator and must not be a feature, so we leave it out here.

# %%
factors = {"shape": "category", "margin": "category"}
table = pd.read_csv(output / "masses.csv", index_col=0, dtype=factors)
table = table[table["birads"] > 0]

data = gm.study(table.drop(columns="birads"), "call", positive="malignant")
print(data)

# %% [markdown]
# Only 31 of the labels say "benign", and more than half of the masses have no label. The labelled
# masses are therefore not typical, and an accuracy that is measured on them alone would mislead.
#
# ## Planning the biopsies
#
# We fit a first classifier with `autofit`, which averages several models. To measure its accuracy,
# we need the true class of a random sample of masses. Such a sample is a *verification sample*,
# which the package calls an *audit*. `assess` cross-validates the classifier, and `audit_size` then
# shows how wide the 95% confidence intervals will be, for each number of biopsies. We expect about
# a tenth of the radiologists' calls to be wrong.

# %%
first_fit = gm.autofit(data)
plan = gm.audit_size(gm.assess(first_fit), [80, 160, 320], wrong_labels=0.1)
print(plan[["unlabelled", "labelled", "auc", "sensitivity[malignant]"]].round(2))

# %% [markdown]
# Each row is one total number of biopsies, divided between unlabelled and labelled masses. The last
# two columns are the expected widths of the intervals. With 160 biopsies, the interval for the area
# under the ROC curve (AUC) should be about 0.1 wide, which is enough for our question.
#
# ## Drawing the sample
#
# We draw 100 unlabelled and 60 labelled masses at random. `audit_sheet` returns a table with an
# empty column `verified`. In a real study, you would save it, and a colleague would enter the
# results of the biopsies. Here we copy them from the data.

# %%
sheet = gm.audit_sheet(first_fit, 100, labelled=60)
sheet["verified"] = masses.clust.loc[sheet["row"]].to_numpy()
print(sheet.head(3))

# %% [markdown]
# ## The analysis
#
# We use the biopsies twice. First, `update` adds them to the training data, as labels that came
# late. Then `assess` uses them to measure accuracy. This is valid, because `assess` cross-validates
# the whole procedure. Each mass is classified by a fit that saw neither its label nor its biopsy.
#
# We ask for the threshold at which the classifier finds 90% of the malignant masses. The comparator
# is the BI-RADS score, which counts as positive from 4, the score at which a biopsy is advised.

# %%
fit = gm.update(first_fit, late=sheet)
result = gm.assess(fit, audit=sheet, sensitivity=0.9, against=table["birads"], against_threshold=4)
print(result.table.iloc[:, 0].to_string())

# %% [markdown]
# This is the classifier's column of the table of results. Each estimate has its 95% confidence
# interval. A mass counts as positive if its probability of being malignant is at least 0.45. At
# that threshold, the classifier finds 90% of the malignant masses, and correctly calls 74% of the
# benign ones negative. The calibration slope is near 1 and the intercept is near 0, so there is no
# sign that the predicted probabilities are misleading.
#
# The table's other columns are for the BI-RADS score, and for the difference between the tests.

# %%
print(result.table.loc[["Sensitivity", "Specificity", "AUC"]].to_string())

# %% [markdown]
# A difference whose interval excludes 0 is evidence that the tests differ. The score finds almost
# every malignant mass, and the classifier finds 10 percentage points fewer. In return, the
# classifier's specificity is far higher. The two tests are thus used at very different points of
# their ROC curves.
#
# The AUC compares the tests over all thresholds. The two AUCs are nearly equal, and a difference of
# more than 0.06 in either direction is unlikely.
#
# ## The figures
#
# The ROC curves compare the two tests at every threshold, and the points mark the thresholds that
# we used. The decision curve shows the *net benefit* of each test: the true positives minus the
# false positives, per patient, where a false positive gets less weight at a low threshold.

# %% figure="The ROC curves and the decision curves of the classifier and of the BI-RADS score"
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
gm.plot_roc(result, ax=left)
gm.plot_decision_curve(result, ax=right)
figure.savefig(output / "diagnostic_study.png")

# %% [markdown]
# The ROC curves cross. Where a high specificity is needed, on the far left, the score is the better
# test. Where a high sensitivity is needed, the classifier is better.
#
# In the decision curve, the horizontal axis is the risk of cancer at which one would order a
# biopsy. "Treat all" means a biopsy of every mass. Below a risk of about 0.1, neither test is more
# useful than that. At higher risks, up to about 0.8, the classifier is more useful than the score
# at its cut-off of 4. The figure does not show the score at the cut-off 5, which would be the
# better test at high risks.
#
# ## Does one threshold suit all ages?
#
# Age is one of the features, so the classifier may behave differently in younger and older
# patients. `by` gives every metric in each subgroup, and the difference between the subgroups.

# %%
age_group = pd.cut(table["age"], [0, 59, 120], labels=["under 60", "60 or over"])
by_age = gm.tidy(gm.update(result, by=age_group)).set_index(["term", "subgroup"])
terms = ["sensitivity[malignant]", "specificity[malignant]"]
print(by_age.loc[terms, ["estimate", "low", "high"]].round(2))

# %% [markdown]
# The threshold does not suit both groups equally. The sensitivity is 0.95 in the older patients,
# but only 0.82 in the younger ones, and the interval for the difference excludes 0. A paper should
# report this limitation.
#
# The threshold and the estimates for all rows can differ slightly from those above, because the
# subgroups now enter the imputation of the unverified classes. Report the overall results from the
# analysis without subgroups.
#
# ## Writing it up
#
# The STARD guideline asks for a flow diagram of the participants. `result.flow` has its counts.
# `to_latex` writes the table of results, and `citation` lists the methods to cite.

# %%
print(result.flow.to_string())
(output / "diagnostic_table.tex").write_text(gm.to_latex(result), encoding="utf-8")
(output / "references.bib").write_text(gm.citation(result).bibtex, encoding="utf-8")

# %% [markdown]
# The paper could then describe the methods and the results as follows.
#
# > **Methods.** Of 825 masses, 160 were drawn at random for verification by biopsy: 100 of the 468
# > without a radiologist's call, and 60 of the 357 with one. A stacked classifier (Breiman 1996)
# > was trained on the calls and the biopsies. Its accuracy was estimated by five-fold
# > cross-validation of the whole procedure. The unverified classes were handled by Bayesian
# > multiple imputation, as implemented in gmmsslm for Python. The threshold was chosen for a
# > sensitivity of 90%, and the estimates were corrected for that choice by resampling. Their
# > intervals treat the threshold as fixed.
# >
# > **Results.** The classifier had an AUC of 0.87 (95% CI 0.80 to 0.91), and the BI-RADS
# > score had 0.86 (difference 0.01, −0.06 to 0.06). At a sensitivity of 0.90 (0.85 to 0.95), the
# > classifier's specificity was 0.74 (0.67 to 0.80). Its sensitivity was lower in patients under
# > 60 (0.82, 0.71 to 0.90).
#
# We also save the classifier together with its threshold, so that it can be applied to new
# patients, or [validated on a later study](../diagnostic-accuracy.md).

# %%
gm.write_fit(result, output / "screening.json")
rule = gm.read_fit(output / "screening.json")
print(gm.predict(rule, table.head(3)).tolist())

# %% [markdown]
# ## Were 160 biopsies enough?
#
# A real study would end here. We have the other biopsies too, so we can calculate the values that
# our sample was meant to estimate, at the same threshold.

# %%
complete = gm.update(result, audit=masses.clust.loc[table.index], threshold=result.threshold)

terms = ["auc", "sensitivity[malignant]", "specificity[malignant]", "ppv[malignant]"]
check = gm.tidy(result).set_index("term").loc[terms, ["estimate", "low", "high"]]
check["all biopsies"] = gm.tidy(complete).set_index("term")["estimate"]
print(check.round(2))

# %% [markdown]
# Each value from all 825 biopsies lies inside the interval from our 160. That is one example and no
# proof, and [the benchmarks](../benchmarks.md) measure how often such intervals contain the true
# value.
#
# ## Conclusion
#
# A classifier of age and three descriptions separates malignant from benign masses about as well as
# the BI-RADS score does. A random sample of a fifth of the biopsies was enough to show that. The
# classifier cannot replace the score in screening, because it misses a tenth of the cancers. It
# also learnt from the calls, which come from the score itself, so it is not independent of its
# comparator. All these patients were sent for a biopsy, so the predictive values do not carry over
# to a population in which cancer is rare.
