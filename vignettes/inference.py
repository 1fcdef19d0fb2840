"""
From "are my labels informatively missing?" to a table for a paper
==================================================================

Four radiologists rated each lung nodule of LIDC-IDRI (Armato et al. 2011). A nodule is labelled
where all four call it benign or all call it malignant, so these missing labels are real. Some
patients have several nodules; the standard errors below treat nodules as independent.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)

nodules = gm.datasets.load_lung_nodules()
dat, zm = nodules.dat[["log_diameter", "roughness", "margin"]], nodules.zm
print(nodules, end="\n\n")

# %%
# 1. Do the missing labels depend on how hard a row is?
# -----------------------------------------------------
#
# The test compares the full fit with one in which every label has the same chance of being
# missing. A small p-value with ξ₁ > 0 says that hard rows lose their labels.

full = gm.gmmsslm(dat, zm)
print(gm.missingness_test(full), end="\n\n")

# %%
# 2. Which model?
# ---------------
#
# `compare` puts ignorable and full fits on one scale.

models = {
    f"{type}, {name}": gm.gmmsslm(dat, zm, type=type, ncov=ncov)
    for type in ("full", "ign")
    for name, ncov in (("distinct", 2), ("common", 1))
}
print(gm.compare(**models).round(1).to_string(), end="\n\n")

# %%
# 3. Can the model be trusted?
# ----------------------------
#
# Likelihoods rank Gaussian models against each other; they do not say that any is right. Read the
# cautions at the end of the summary, and compare the two kinds of standard error: they agree when
# the model holds.

print(gm.summary(full), end="\n\n")
inflation = gm.tidy(full, sandwich=True).std_error / gm.tidy(full).std_error
print(f"Sandwich errors are {inflation.min():.1f} to {inflation.max():.1f} times the model's.\n")

# %%
# The summary has a caution, and `margin`, a mean of ratings from 1 to 5, is hardly Gaussian. So let
# cross-validation decide how far to trust the mixture. It uses only `dat` and `zm`.

fit = gm.gmmsslm(dat, zm, density_weight="cv")
print(gm.summary(fit), end="\n\n")
figure, axes = plt.subplots(1, 3, figsize=(10.2, 3.1), layout="constrained")
gm.plot_density_path(fit, ax=axes[0])
gm.plot_missingness(fit, ax=axes[1:])
figure.savefig(OUTPUT / "inference_checks.png", dpi=130)

# %%
# 4. The table
# ------------
#
# Wald intervals, with the bootstrap's beside them as a check. Both take the chosen weight as given.
# At a low weight the means serve the rule and need not be the classes' means, so report them as
# the classifier's parameters, with the weight.

bootstrap = gm.bootstrap_gmmsslm(fit, B=50 if QUICK else 2000)
estimates = gm.tidy(fit, conf_int=True).set_index("term").join(bootstrap.intervals)
estimates = estimates.filter(regex="^(pi|mu|xi)", axis=0)
columns = {
    "estimate (se)": "{estimate:.3f} ({std_error:.3f})",
    "95% interval": "{conf_low:.3f} to {conf_high:.3f}",
    f"bootstrap ({bootstrap.failed} refits failed)": "{lower:.3f} to {upper:.3f}",
}
rows = estimates.to_dict("records")
table = estimates[[]].assign(**{k: [x.format(**row) for row in rows] for k, x in columns.items()})
table.to_csv(OUTPUT / "inference_table.csv")
print(table.to_string(), end="\n\n")

# %%
# 5. Save the fit, and use it on new nodules
# ------------------------------------------
#
# The file holds no training rows, yet gives the same summary and intervals.

gm.write_fit(fit, OUTPUT / "nodules_fit.json")
saved = gm.read_fit(OUTPUT / "nodules_fit.json")
chances = gm.predict(saved, dat.head(3), type="prob", interval=True)
for part in chances:
    print(f"P(malignant), {part}:", chances[part]["malignant"].round(3).tolist())
