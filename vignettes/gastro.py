# %% [markdown]
# # Colonoscopy: the R package's example
#
# Should a lesion that is seen in a colonoscopy video be resected? The R package gmmsslm uses this
# question as its example. This vignette repeats that analysis in Python, and then asks how much can
# be concluded from so small a sample.
#
# ## The data
#
# Mesejo et al. (2016) showed videos of 76 lesions to a panel of raters. A lesion has a label if the
# raters agreed, so **the missing labels are real**. The true class of every lesion is also known.
# There are four features.
#
# The file does not come with this package. Set `DOWNLOAD` to `True` to fetch it once. The vignette
# needs the extras `datasets` and `plot`.

# %%
from pathlib import Path

import pandas as pd

import gmmsslm as gm

DOWNLOAD = False
FOLDS = 76  # as many folds as lesions, so that one lesion is left out at a time

output = Path("output")
output.mkdir(exist_ok=True)

gastro = gm.datasets.load_gastro(download=DOWNLOAD)
print(gastro)

# %% [markdown]
# Only four of the 35 labels say "no resection". That is too few to estimate the covariance matrix
# of four features, so the unlabelled lesions are needed.
#
# ## The fit
#
# In R, you call `initialvalue`, and pass its result and a guess of ξ to `gmmsslm`. That works here
# too. But with so few labels, a single starting value can lead to a lower maximum of the
# likelihood. If you give no starting value, `gmmsslm` tries several.

# %%
fit = gm.gmmsslm(gastro.dat, gastro.zm, type="full")
print(f"Log-likelihood: {fit.loglik:.3f}")
estimates = gm.tidy(fit, conf_int=True).set_index("term")
print(estimates.loc[["xi0", "xi1"], ["estimate", "conf_low", "conf_high"]].round(2))

# %% [markdown]
# R gmmsslm 1.1.5 stops within 0.005 of this log-likelihood.
#
# The slope ξ₁ says how the log odds of a missing label change with the log entropy, which measures
# how hard a lesion is to classify. Its 95% confidence interval lies above 0. So the raters
# disagreed more often about the lesions that are also hard for the model.

# %% figure="Entropies of labelled and unlabelled lesions, and the proportion of missing labels"
left, right = gm.plot_missingness(fit)
left.figure.savefig(output / "gastro_missingness.png")

# %% [markdown]
# In the first panel, the unlabelled lesions have much higher entropies. In the second panel, the
# hard lesions come first. The proportion of missing labels falls as the lesions become easier, and
# roughly follows the model's dashed curve. Many entropies are extremely small. With so few lesions,
# the fit is probably too sure of itself.
#
# ## Classifying the unlabelled lesions
#
# Without new rows, `predict` classifies the rows that have no label. We compare its predictions
# with the true classes.

# %%
predicted = gm.predict(fit)
print(pd.crosstab(gastro.clust[predicted.index].rename("true class"), predicted))

# %% [markdown]
# The features of those lesions took part in the fit, so cross-validation is a fairer test. We leave
# out one lesion at a time. `com` sees the true class of every training lesion, and `ign` ignores
# why labels are missing. `majority` always predicts the most common class.
#
# We also want a baseline that uses the labelled lesions alone. Four lesions cannot give a
# covariance matrix, so `prior=1` adds one artificial row to each class.


# %%
def labelled_only(dat, zm):
    return gm.gmmsslm(dat[zm.notna()], zm.dropna(), type="com", prior=1)


methods = {name: name for name in ["com", "ign", "full", "majority"]}
methods["labelled"] = labelled_only
table = gm.cross_validate(gastro.dat, gastro.zm, gastro.clust, folds=FOLDS, methods=methods)
print(table[["error", "error_se", "failed", "unconverged"]].round(3))

# %% [markdown]
# ## Conclusion
#
# The four fits misclassify 12 or 13 of the 76 lesions, and always predicting "resection"
# misclassifies 21. The data show that the hard lesions tend to be unlabelled. They are too few to
# show that modelling this gives a better classifier.
