"""
Skin lesions: Table 6 and Figure 6
==================================

The 1356 dermatoscopic images of three classes are from HAM10000 (Tschandl, Rosendahl and Kittler
2018; non-commercial use only). The 888 confirmed by histopathology count as labelled. The files
are read from `skin_lesion` in the folder that `GMMSSLM_DATA` names, or else from your cache;
`gm.table6(download=True)` gets them (2.8 GB).
"""

# sphinx_gallery_thumbnail_path = "results/skin_lesion_figure6.png"
import os
import warnings
from pathlib import Path

import pandas as pd

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
REPEATS = 1 if os.environ.get("GMMSSLM_QUICK") else 10


def save(name, table):
    table.to_csv(OUTPUT / f"skin_lesion_{name}.csv", float_format="%.4f")


# %%
# Table 6, by the paper's protocol
# --------------------------------
#
# The paper runs one five-fold cross-validation. We repeat it, and add two baselines: the labelled
# rows alone, and always answering "bkl".

paper = gm.table6(repeats=REPEATS)
print(paper, end="\n\n")
save("table6", paper.table)

# %%
# Without the leaks, and with better features
# -------------------------------------------
#
# That protocol lets the held-out rows in twice: their classes help to select the pixels, and other
# images of the same lesion are among the training rows. The honest one closes both leaks. Mean
# colours need no selection.

honest = gm.table6(protocol="honest", repeats=REPEATS)
print(honest, end="\n\n")

skin = gm.datasets.load_skin_lesion(features="colour")
colour = gm.cross_validate(skin.dat, skin.zm, skin.clust, groups=skin.groups, repeats=REPEATS)
tables = {
    "four pixels": honest.table,
    "mean colours": colour.rename(columns={"error": "ours", "error_se": "se"}),
}
errors = pd.DataFrame(
    {name: x.ours.combine(x.se, "{:.3f} ± {:.3f}".format) for name, x in tables.items()}
)
errors["failed or unconverged"] = sum(x.failed + x.unconverged for x in tables.values())
print(errors, end="\n\n")
save("honest", errors)

# %%
# Figure 6: do the hard images lack labels?
# -----------------------------------------
#
# As in the paper, the entropies come from a mixture of Student t classes on the four pixels.

skin = gm.datasets.load_skin_lesion()
left, _ = gm.plot_missingness(gm.t_mixture(skin.dat, skin.zm))
left.figure.savefig(OUTPUT / "skin_lesion_figure6.png", dpi=150)

# %%
# They do, but the clinic is the reason. Two clinics have a histopathology for every image, and one
# for almost none. Within a clinic, the hard images are no likelier to be unlabelled.

clinic = skin.covariates["clinic"]
clinics = skin.zm.isna().groupby(clinic, observed=True).agg(images="size", unlabelled="sum")
print(clinics, end="\n\n")
save("clinics", clinics)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "The covariate 'clinic'")  # the table above shows it
    warnings.simplefilter("ignore", gm.ModelWarning)  # these pixels fit no mechanism well
    fits = {"entropy": gm.gmmsslm(skin.dat, skin.zm, groups=skin.groups)}
    for name, starts in {"and clinic": {}, "and clinic, 30 starts": {"starts": 30}}.items():
        fits[f"entropy {name}"] = gm.gmmsslm(
            skin.dat, skin.zm, groups=skin.groups, covariates=clinic, **starts
        )
slopes = {
    name: [gm.coef(fit)["xi1"], gm.vcov(fit).loc["xi1", "xi1"] ** 0.5, fit.loglik]
    for name, fit in fits.items()
}
slopes = pd.DataFrame(slopes, ["ξ₁", "se", "log-likelihood"]).T
print(slopes.round(3))
save("slopes", slopes.rename_axis("missing labels depend on"))
