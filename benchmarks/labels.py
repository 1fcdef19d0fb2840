"""Labels as they arise: only positives, rows that nobody saw, and sites. All data are simulated.

Name parts to run only those: positives, unseen, sites. The first needs pulearn.
"""

import sys
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from common import gaussian, save
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm

MODEL = gaussian([0.5, 0.5], [0, 2], [1, 2], 2, [1, 1])


def one_sided(rng, shape):
    ill = rng.random(400) < 0.26
    noise = rng.normal(size=(400, 2)) if shape == "Gaussian" else rng.gumbel(-0.45, 0.78, (400, 2))
    labelled = np.isin(np.arange(400), rng.choice(np.flatnonzero(ill), 50, replace=False))
    return noise + [3, 0] * ill[:, None], labelled, ill


def ours(function):
    def answers(dat, labelled):
        fit = function(dat, np.where(labelled, 1, np.nan), classes=[0, 1])
        return fit.pi[1], gm.predict(fit) == 1

    return answers


def elkan_noto(dat, labelled):
    from pulearn import ElkanotoPuClassifier

    model = ElkanotoPuClassifier(LogisticRegression(), 0.2, random_state=0).fit(dat, 1 * labelled)
    return labelled.mean() / model.c, model.predict(dat[~labelled]) == 1


def positives():
    methods = {"gmmsslm": ours(gm.gmmsslm), "autofit": ours(gm.autofit), "pulearn": elkan_noto}
    lines = []
    for shape in ("Gaussian", "skewed"):
        samples = [one_sided(np.random.default_rng([1, seed]), shape) for seed in range(100)]
        for name, method in methods.items():
            found = []
            for dat, labelled, ill in samples:
                with suppress(ValueError):
                    share, answers = method(dat, labelled)
                    found.append((share, (answers != ill[~labelled]).mean()))
            share, error = np.array(found).T
            line = {"share (sd)": f"{share.mean():.3f} ({share.std():.3f})"}
            line |= {"error": f"{error.mean():.3f}", "failed": len(samples) - len(found)}
            lines.append({"classes": shape, "method": name} | line)
    save("labels_positives", pd.DataFrame(lines))


def unseen():
    holds = {"marked as unseen": [], "not marked": []}
    for seed in range(400):
        rng = np.random.default_rng([2, seed])
        rows = gm.rmix(1000, paralist=MODEL, rng=rng)
        skipped = rng.random(1000) < 0.4
        zm = np.where(skipped | gm.rlabel(rows.Y, paralist=MODEL, rng=rng), np.nan, rows.clust)
        for found, marks in zip(holds.values(), (skipped, None), strict=True):
            found.append(False)  # a failed fit is a miss
            with suppress(gm.FitError):
                lower, upper = gm.confint(gm.gmmsslm(rows.Y, zm, unseen=marks)).loc["xi1"]
                found[-1] = lower < MODEL["xi"][1] < upper
    coverage = [f"{np.mean(found):.1%}" for found in holds.values()]
    save(
        "labels_unseen", pd.DataFrame({"the 40% of rows": list(holds), "coverage of xi1": coverage})
    )


def site_pvalue(rng, design):
    truth = MODEL | {"df": 4} if design.startswith("t classes") else MODEL
    family = "t" if design.endswith("fitted as t") else "gaussian"
    copies = 3 if design == "3 rows a patient" else 1
    rows = gm.rmix(600, paralist=truth, rng=rng)
    site = rng.integers(3, size=600)
    if design.endswith("sites differ in their rows"):
        site = np.digitize(rows.Y[:, 0] + rng.normal(size=600), [0, 2])
    slope = 1 + 0.6 * (site == 0) * (design == "xi1 is 1.6 at one site")
    chance = expit(0.5 + 0.5 * site + slope * np.log(gm.get_entropy(rows.Y, paralist=truth)))
    zm, patient = (
        np.where(rng.random(600) < chance, np.nan, rows.clust),
        np.arange(600).repeat(copies),
    )
    dat = rows.Y[patient] + (copies > 1) * rng.normal(0, 0.05, (len(patient), 2))
    covariates = pd.DataFrame({"site": site[patient].astype(str)})
    groups = patient if copies > 1 else None
    fit = gm.gmmsslm(dat, zm[patient], covariates=covariates, groups=groups, family=family)
    return gm.missingness_test(fit, by="site").pvalue


def sites():
    lines = []
    designs = ["alike", "sites differ in their rows", "3 rows a patient"]
    designs += ["t classes, fitted as t", "t classes, fitted as Gaussian"]
    designs += ["t classes, fitted as Gaussian; sites differ in their rows"]
    for design in [*designs, "xi1 is 1.6 at one site"]:
        pvalues = []
        for seed in range(1200):
            with suppress(gm.FitError):
                pvalues.append(site_pvalue(np.random.default_rng([3, seed]), design))
        rejects = f"{np.mean(np.array(pvalues) < 0.05):.1%}"
        lines.append({"design": design, "rejects at 5%": rejects, "no test": 1200 - len(pvalues)})
    save("labels_sites", pd.DataFrame(lines))


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    for part in sys.argv[1:] or ["positives", "unseen", "sites"]:
        globals()[part]()
