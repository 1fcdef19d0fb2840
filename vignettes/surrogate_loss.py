# %% [markdown]
# # Can unlabelled rows make a classifier worse?
#
# Semi-supervised learning adds unlabelled rows to a classifier, in the hope of improving it. Loog,
# Krijthe and Jensen (2016) showed that the usual methods often make it worse. They also showed that
# a safer method exists, and that its gain is seen best in the log-likelihood, not in the error
# rate. This vignette repeats their experiment, and redraws their Figures 1–6.
#
# The data are real and fully labelled. We remove labels completely at random, so **the missing
# labels are simulated**. The experiment takes five to ten minutes on two cores. For a quick look,
# set `REPEATS` to 20. It needs the extras `plot` and `parallel`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

REPEATS = 1000  # the number of random draws behind each curve

output = Path("output")
output.mkdir(exist_ok=True)

# %% [markdown]
# ## The data
#
# The paper uses eight data sets from the UCI repository, each with two classes. Six come with the
# package. The sets `pima` and `transfusion` are left out unless you have downloaded them.

# %%
data_sets = {}
for name in ["haberman", "ionosphere", "pima", "sonar", "spect", "spectf", "transfusion", "wdbc"]:
    try:
        data_sets[name] = gm.datasets.load_uci(name)
    except FileNotFoundError:
        print(f"To include {name}, run gm.datasets.load_uci({name!r}, download=True).")

sizes = {name: data.dat.shape for name, data in data_sets.items()}
print(pd.DataFrame(sizes, index=["rows", "features"]).T)

# %% [markdown]
# ## The experiment
#
# There are two classifiers. The nearest mean classifier (NMC) assigns a row to the class with the
# closest mean, and gets 4 or 10 labelled rows. Linear discriminant analysis (LDA) gets 100. Each
# classifier is then given from 2 to 2048 unlabelled rows, which it uses in one of four ways.
#
# - The *supervised* fit does not use them. It is the baseline.
# - *Self-learning* labels them with its own predictions, and refits until no label changes.
# - *EM* maximises the likelihood of all rows. The paper discusses EM, but does not plot it.
# - The *constrained* fit shifts the class means, so that their weighted average equals the mean of
#   all rows. For LDA, it also matches the covariance matrix of all rows.
#
# `learning_curve` runs one such experiment. All methods get the same random draws, so the
# differences between them are paired.

# %%
experiments = {
    "NMC, 4 labels": ("nmc", 4),
    "NMC, 10 labels": ("nmc", 10),
    "LDA, 100 labels": ("lda", 100),
}

curves = []
for experiment, (classifier, n_labelled) in experiments.items():
    methods = {
        "supervised": f"{classifier}_supervised",
        "constrained": f"{classifier}_constrained",
        "self-learning": f"{classifier}_self_learning",
        "EM": f"{classifier}_em",
    }
    for name, data in data_sets.items():
        curve = gm.learning_curve(
            data.dat, data.clust, n_labelled, methods=methods, repeats=REPEATS, n_jobs=-1
        )
        curves.append(curve.assign(experiment=experiment, data=name))
curves = pd.concat(curves, ignore_index=True)

print(curves.groupby("experiment", sort=False)[["fits", "failed", "unconverged"]].sum())

# %% [markdown]
# A few supervised NMC fits fail on `spect`, whose features are binary. In those draws, all labelled
# rows of each class were identical, so that the variance was zero. A failed fit is counted, and is
# left out of its method's mean.
#
# ## The error rate
#
# This function draws one of the paper's figures, with a panel for each data set. A band reaches one
# standard error to each side, and a ring marks a point that leaves out failed fits.


# %% figure="Figure 1: the error rate of NMC with 4 labelled rows"
def draw(number, experiment, measure):
    """Draw the learning curves of one experiment."""
    figure, axes = plt.subplots(2, 4, figsize=(10, 5), layout="constrained")
    panels = curves[curves["experiment"] == experiment].groupby("data")
    for ax, (name, curve) in zip(axes.flat, panels, strict=False):
        gm.plot_learning_curve(curve, measure, ax=ax)
        ax.get_legend().remove()
        ax.set_title(name)
        ax.tick_params(labelsize="small")
    for ax in axes[:, 1:].flat:
        ax.set_ylabel("")
    for ax in axes.flat[len(panels) :]:
        ax.remove()

    lines, _ = axes[0, 0].get_legend_handles_labels()
    figure.legend(lines, methods, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"Figure {number}: {experiment}")
    figure.savefig(output / f"surrogate_loss_figure{number}.png")


draw(1, "NMC, 4 labels", "error")

# %% figure="Figure 2: the error rate of NMC with 10 labelled rows"
draw(2, "NMC, 10 labels", "error")

# %% figure="Figure 5: the error rate of LDA with 100 labelled rows"
draw(5, "LDA, 100 labels", "error")

# %% [markdown]
# A curve that rises above the supervised line shows that the unlabelled rows did harm. The next
# table looks at the end of each curve, where there are 2048 unlabelled rows. We call a change
# *clear* if it is more than two standard errors of the paired difference from the supervised fit.

# %%
semi_supervised = curves[curves["method"] != "supervised"]
ends = semi_supervised[semi_supervised["unlabelled"] == 2048]

changes = ends[["method", "experiment"]].assign(curves=1)
changes["clearly lower"] = ends["error_diff"] < -2 * ends["error_diff_se"]
changes["clearly higher"] = ends["error_diff"] > 2 * ends["error_diff_se"]
print(changes.groupby(["method", "experiment"]).sum())

# %% [markdown]
# Self-learning and EM end with a higher error rate than the supervised fit in every experiment, on
# every data set. The constrained fit lowers the error rate more often than it raises it, but it
# does raise it on some sets.
#
# The paper finds nearly the same. It reports one exception that we do **not** reproduce: a slight
# gain for self-learning on `wdbc` with 4 labelled rows.
#
# ## The log-likelihood
#
# These classifiers are not fitted by minimising the error rate. They are fitted by maximising the
# log-likelihood, which is used in place of the error rate, and is therefore called a *surrogate
# loss*. The paper argues that a semi-supervised method should at least improve that measure. In
# these figures, higher is better.

# %% figure="Figure 3: the log-likelihood of NMC with 4 labelled rows"
draw(3, "NMC, 4 labels", "loglik")

# %% figure="Figure 4: the log-likelihood of NMC with 10 labelled rows"
draw(4, "NMC, 10 labels", "loglik")

# %% figure="Figure 6: the log-likelihood of LDA with 100 labelled rows"
draw(6, "LDA, 100 labels", "loglik")

# %% [markdown]
# The paper judges these curves by eye. We count how many of them rise, and how many fall. A *step*
# is the change from one number of unlabelled rows to the next. The first step is the change from
# the supervised fit.

# %%
summaries = []
for (method, _, _), curve in semi_supervised.groupby(["method", "experiment", "data"]):
    end = curve.iloc[-1]
    steps = curve["loglik_step"].fillna(curve["loglik_diff"])
    step_se = curve["loglik_step_se"].fillna(curve["loglik_diff_se"])
    summaries.append(
        {
            "method": method,
            "curves": 1,
            "ends clearly higher": end["loglik_diff"] > 2 * end["loglik_diff_se"],
            "rises at every step": (steps > 0).all(),
            "has a clear fall": (steps < -2 * step_se).any(),
        }
    )
print(pd.DataFrame(summaries).groupby("method").sum().rename_axis(None).T)

# %% [markdown]
# The paper's main claim holds. All 24 constrained curves end clearly above the supervised fit, and
# none of them has a clear fall. The paper also finds 22 curves that rise at every step, although
# its two exceptions are other curves than ours. About half of the curves of self-learning and EM
# have a clear fall.
#
# ## Conclusion
#
# Unlabelled rows can do harm, even when the labels are missing completely at random. The harm comes
# from the Gaussian assumption, which is false for these data. So always compare a semi-supervised
# fit with the supervised one. The constrained fit is the safest of the three methods. It improved
# the log-likelihood in every experiment, but that did not always lower the error rate.
#
# Our numbers can differ from the paper's for three reasons. The paper does not say how it solves
# its constraints. It does not say whether it scales the features, which we do not. And it does not
# say what it does if a sample has no label of one class. In that case we draw a new sample. [The
# guide to these classifiers](../discriminants.md) shows how to use them on your own data.
