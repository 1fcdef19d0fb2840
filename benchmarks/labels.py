"""Do the fits handle positive–unlabelled data, rows that nobody examined, and several sites?

- `positives` labels 50 positives among 400 rows, of which 26% are positive. It compares the
  estimated prevalence, and the error rate on the unlabelled rows, with pulearn's Elkan–Noto method.
- `unseen` leaves 40% of the rows unexamined. It measures the coverage of the 95% interval for ξ₁,
  with and without the argument `unseen`. A failed fit does not cover.
- `sites` measures how often `missingness_test` finds that ξ₁ differs between three sites. It does
  differ in the last design only.

All data are simulated. Name parts on the command line to run only those. `positives` needs pulearn.
"""

import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from common import gaussian, run_parts, save, size
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm

MODEL = gaussian([0.5, 0.5], [0, 2], [1, 2], 2, [1, 1])
PREVALENCE = 0.26
POSITIVES_SAMPLES = size(100, quick=2)
UNSEEN_SAMPLES = size(400, quick=2)
SITES_SAMPLES = size(1200, quick=1)


def positive_unlabelled(rng, shape):
    """Return the features, which rows are labelled, and which are positive."""
    is_positive = rng.random(400) < PREVALENCE
    noise = rng.normal(size=(400, 2)) if shape == "Gaussian" else rng.gumbel(-0.45, 0.78, (400, 2))
    labelled = np.isin(np.arange(400), rng.choice(np.flatnonzero(is_positive), 50, replace=False))
    return noise + [3, 0] * is_positive[:, None], labelled, is_positive


def with_gmmsslm(function, dat, labelled):
    """Return the estimated prevalence, and which unlabelled rows are predicted to be positive."""
    fit = function(dat, np.where(labelled, 1, np.nan), classes=[0, 1])
    return fit.pi[1], gm.predict(fit) == 1


def elkan_noto(dat, labelled):
    """Return the same as `with_gmmsslm`, from pulearn."""
    from pulearn import ElkanotoPuClassifier

    model = ElkanotoPuClassifier(LogisticRegression(), 0.2, random_state=0).fit(dat, 1 * labelled)
    return labelled.mean() / model.c, model.predict(dat[~labelled]) == 1


def positives():
    """Save each method's estimated prevalence and error rate."""
    methods = {
        "gmmsslm": partial(with_gmmsslm, gm.gmmsslm),
        "autofit": partial(with_gmmsslm, gm.autofit),
        "pulearn": elkan_noto,
    }
    lines = []
    for shape in ("Gaussian", "skewed"):
        samples = [
            positive_unlabelled(np.random.default_rng([1, seed]), shape)
            for seed in range(POSITIVES_SAMPLES)
        ]
        for name, method in methods.items():
            found = []
            for dat, labelled, is_positive in samples:
                with suppress(ValueError):
                    prevalence, predicted = method(dat, labelled)
                    found.append((prevalence, (predicted != is_positive[~labelled]).mean()))
            prevalence, error = 100 * np.array(found).T
            estimate = f"{prevalence.mean():.1f} ({prevalence.std():.1f})"
            lines.append(
                {
                    "class distribution": shape,
                    "method": name,
                    "estimated prevalence, % (SD)": estimate,
                    "error (%)": f"{error.mean():.1f}",
                    "failed samples": len(samples) - len(found),
                }
            )
    save("labels_positives", pd.DataFrame(lines))


def unseen():
    """Save the coverage of ξ₁ with and without the argument `unseen`."""
    covered = {"marked as unseen": [], "not marked": []}
    for seed in range(UNSEEN_SAMPLES):
        rng = np.random.default_rng([2, seed])
        rows = gm.rmix(1000, paralist=MODEL, rng=rng)
        skipped = rng.random(1000) < 0.4
        zm = np.where(skipped | gm.rlabel(rows.Y, paralist=MODEL, rng=rng), np.nan, rows.clust)
        for found, marks in zip(covered.values(), (skipped, None), strict=True):
            found.append(False)  # a failed fit does not cover
            with suppress(gm.FitError):
                lower, upper = gm.confint(gm.gmmsslm(rows.Y, zm, unseen=marks)).loc["xi1"]
                found[-1] = lower < MODEL["xi"][1] < upper
    coverage = [f"{100 * np.mean(found):.1f}" for found in covered.values()]
    table = pd.DataFrame({"unexamined rows": list(covered), "coverage of ξ₁ (%)": coverage})
    save("labels_unseen", table)


def site_pvalue(rng, design):
    """Simulate 600 patients at three sites, and test whether ξ₁ differs between the sites."""
    truth = MODEL | {"df": 4} if design.startswith("t classes") else MODEL
    family = "t" if design.endswith("fitted as t") else "gaussian"
    copies = 3 if design == "3 rows per patient" else 1
    rows = gm.rmix(600, paralist=truth, rng=rng)
    site = rng.integers(3, size=600)
    if design.endswith("features differ by site"):
        site = np.digitize(rows.Y[:, 0] + rng.normal(size=600), [0, 2])
    slope = 1 + 0.6 * (site == 0) * (design == "ξ₁ is 1.6 at one site and 1 elsewhere")
    probability = expit(0.5 + 0.5 * site + slope * np.log(gm.get_entropy(rows.Y, paralist=truth)))
    zm, patient = (
        np.where(rng.random(600) < probability, np.nan, rows.clust),
        np.arange(600).repeat(copies),
    )
    dat = rows.Y[patient] + (copies > 1) * rng.normal(0, 0.05, (len(patient), 2))
    covariates = pd.DataFrame({"site": site[patient].astype(str)})
    groups = patient if copies > 1 else None
    fit = gm.gmmsslm(dat, zm[patient], covariates=covariates, groups=groups, family=family)
    return gm.missingness_test(fit, by="site").pvalue


def sites():
    """Save how often the test between sites rejects in each design."""
    lines = []
    designs = ["same features at all sites", "features differ by site", "3 rows per patient"]
    designs += ["t classes, fitted as t", "t classes, fitted as Gaussian"]
    designs += ["t classes, fitted as Gaussian; features differ by site"]
    for design in [*designs, "ξ₁ is 1.6 at one site and 1 elsewhere"]:
        pvalues = []
        for seed in range(SITES_SAMPLES):
            with suppress(gm.FitError):
                pvalues.append(site_pvalue(np.random.default_rng([3, seed]), design))
        lines.append(
            {
                "design": design,
                "rejections at the 5% level (%)": f"{100 * np.mean(np.array(pvalues) < 0.05):.1f}",
                "failed samples": SITES_SAMPLES - len(pvalues),
            }
        )
    save("labels_sites", pd.DataFrame(lines))


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    run_parts(positives, unseen, sites)
