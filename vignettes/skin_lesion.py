# %% [markdown]
# # Skin lesions: Table 6
#
# A doctor sends some skin lesions for histopathology, and not others. Lyu (2023) treats the lesions
# without histopathology as unlabelled, and asks whether modelling which labels are missing gives a
# better classifier. Its Table 6 says that it does. This vignette reproduces that table and the
# paper's Figure 6, and then asks what they show.
#
# ## The data
#
# The data are 1356 dermatoscopic images from HAM10000 (Tschandl, Rosendahl and Kittler 2018). There
# are three classes: benign keratosis (`bkl`), dermatofibroma (`df`) and vascular lesions (`vasc`).
# The 888 images with histopathology count as labelled. The other images were diagnosed by other
# means, and we use those diagnoses only to score the classifiers. **The missing labels are real.**
#
# The images do not come with the package. Set `DOWNLOAD` to `True` to fetch them once. They take
# 2.8 GB, and are for non-commercial use only. [The page on data sets](../datasets.md) says where
# they are kept. The vignette needs the extras `datasets` and `plot`, and takes about a minute.

# %%
import warnings
from pathlib import Path

import pandas as pd

import gmmsslm as gm

DOWNLOAD = False
REPEATS = 10  # the number of times that each cross-validation is repeated

output = Path("output")
output.mkdir(exist_ok=True)

skin = gm.datasets.load_skin_lesion(download=DOWNLOAD)
print(skin)

# %% [markdown]
# The column `clust` counts the true classes, and `zm` counts the labels that a classifier may use.
# Four fifths of the images are of the class `bkl`, which will matter below. As in the paper, each
# image is reduced to four pixel values, which sparse linear discriminant analysis selects.
#
# ## Table 6
#
# The paper compares three fits of a Gaussian mixture, by five-fold cross-validation.
#
# - `com` sees the true class of every training image.
# - `ign` sees only the labels from histopathology, and ignores why the others are missing.
# - `full` sees the same labels, and models why the others are missing.
#
# `table6` repeats that comparison, and adds two baselines. `labelled` uses the labelled images
# alone, and `majority` always predicts the most common class.

# %%
table6 = gm.table6(repeats=REPEATS)
print(table6.table.round(3))

# %% [markdown]
# The columns `paper` and `ours` are error rates, and `se` is the standard error of ours.
# `minus_full` is each method's error rate minus that of `full`, and `minus_se` is the standard
# error of that paired difference.
#
# **We reproduce the paper's error rates**, to within one standard error. Closer agreement is not
# possible, because the paper does not state its folds or how it prepared the pixels.
#
# **We do not reproduce its ranking.** The paper has `full` slightly ahead of `com`, and we have the
# reverse. The difference is about one standard error, so neither order means much.
#
# The last row is the most important. Always predicting `bkl` has an error rate of 0.190, and no
# fit beats that, in the paper or here. So the table does not show that these four pixels classify
# skin lesions at all.
#
# ## A stricter cross-validation
#
# The paper's protocol lets the test images influence the fit in two ways. First, the four pixels
# are selected using the classes of the test images. Second, other images of the same lesion are
# among the training images. `protocol="honest"` avoids both problems.
#
# We also try other features, which describe the colours of each image and need no selection.
# `groups` keeps all images of one lesion in the same fold.

# %%
honest = gm.table6(protocol="honest", repeats=REPEATS).table

colours = gm.datasets.load_skin_lesion(features="colour")
by_colour = gm.cross_validate(
    colours.dat, colours.zm, colours.clust, groups=colours.groups, repeats=REPEATS
)

columns = ["error", "error_se", "failed"]
honest = honest.rename(columns={"ours": "error", "se": "error_se"})
errors = {"four pixels": honest[columns], "colours": by_colour[columns]}
print(pd.concat(errors, axis="columns").round(3))

# %% [markdown]
# Under the stricter protocol, every fit to the four pixels is worse than always predicting `bkl`.
# The colours are useful, because `com` and `labelled` now beat that baseline.
#
# With either set of features, `ign` and `full` are clearly worse than `labelled`. So on these data
# the unlabelled images do harm.
#
# ## Figure 6: are the hard images the unlabelled ones?
#
# The model assumes that a label is more often missing where the entropy of the class probabilities
# is high, which means that the image is hard to classify. As in the paper, we calculate the
# entropies from a mixture of Student t distributions.

# %% figure="Entropies of labelled and unlabelled images, and the proportion of missing labels"
left, right = gm.plot_missingness(gm.t_mixture(skin.dat, skin.zm))
left.figure.savefig(output / "skin_lesion_figure6.png")

# %% [markdown]
# We see what the paper sees. In the first panel, the unlabelled images have higher entropies. In
# the second panel, the hard images come first, and they are unlabelled somewhat more often than the
# others.
#
# But the images come from four clinics, and the clinics differ in their use of histopathology.

# %%
clinic = skin.covariates["clinic"]
print(skin.zm.isna().groupby(clinic, observed=True).agg(images="size", unlabelled="sum"))

# %% [markdown]
# Two clinics have histopathology for every image, and one has it for almost none. The clinic could
# therefore be a confounder. To find out, we fit the full model with and without the clinic as a
# covariate of the missing labels. The coefficient ξ₁ is the slope on the log entropy.

# %%
models = {
    "entropy": {},
    "entropy and clinic": {"covariates": clinic},
    "entropy and clinic, 30 starts": {"covariates": clinic, "starts": 30},
}
slopes = {}
for name, options in models.items():
    with warnings.catch_warnings():
        # We know that two clinics have no unlabelled image, and that the pixels are not Gaussian.
        warnings.filterwarnings("ignore", "The covariate 'clinic'")
        warnings.simplefilter("ignore", gm.ModelWarning)
        fit = gm.gmmsslm(skin.dat, skin.zm, groups=skin.groups, **options)
    xi1 = gm.tidy(fit).set_index("term").loc["xi1"]
    slopes[name] = [xi1["estimate"], xi1["std_error"], fit.loglik]
print(pd.DataFrame(slopes, index=["xi1", "std_error", "loglik"]).T.round(2))

# %% [markdown]
# Even without the clinic, the slope is not significantly different from zero. Adding the clinic
# raises the log-likelihood by more than 400, and the slope falls almost to zero. With more starting
# values we find a slightly higher maximum, at which the slope is negative. Neither fit suggests
# that, within a clinic, the hard images are more often unlabelled.
#
# ## Conclusion
#
# The error rates of Table 6 are reproduced, and so is the pattern of Figure 6. They do not support
# the model, however. No fit to the four pixels is better than always predicting `bkl`. And the
# pattern of missing labels is explained by the clinic. In a study of your own, report a simple
# baseline, and look for other causes of the missing labels.
#
# The results shown here are from copies of the images at 200 × 150 pixels. The originals have
# 600 × 450 pixels, so your numbers may differ slightly. [A benchmark](../benchmarks.md) measures
# how much the size matters. The paper also does not say whether its error rates are those of R's
# `erate`, which weights the classes by their fitted proportions. Ours are plain proportions.
