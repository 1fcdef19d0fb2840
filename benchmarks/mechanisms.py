"""Is each mechanism recovered and chosen? And Kepler's planet candidates. Needs GMMSSLM_DATA."""

import sys
import warnings
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import save
from joblib import Parallel, delayed
from partial_sets import partial_set

import gmmsslm as gm

SAMPLES, CHOICES = 1000, 200
MODEL = {"pi": [0.3, 0.7], "mu": [[0, 2.5], [0, 1]], "sigma": np.dstack([np.eye(2), 2 * np.eye(2)])}
XI = {
    "entropy": [3, 1],
    "margin": [2, -0.1],
    "constant": [-0.5],
    "class": [1, -1],
    "class+entropy": [3, 0.5, 0.5],
    "mixed": [4, 4, 0.3],
    "agreement": [0.8, 4],
}


def one_sample(mechanism, seed):
    """Whether the intervals of π₁ and ξ hold the truth, and which mechanism BIC picks."""
    warnings.simplefilter("ignore", gm.ConvergenceWarning)
    rng = np.random.default_rng([3, seed])
    rows = gm.rmix(1000, paralist=MODEL, rng=rng)
    hidden = gm.rlabel(
        rows.Y, paralist=MODEL, xi=XI[mechanism], mechanism=mechanism, clust=rows.clust, rng=rng
    )
    zm, line = np.where(hidden, np.nan, rows.clust), {}
    if seed < CHOICES:
        line["picked"] = gm.compare_mechanisms(rows.Y, zm).index[0] == mechanism
    with suppress(gm.FitError):
        ends = gm.confint(gm.gmmsslm(rows.Y, zm, mechanism=mechanism))
        ends = ends.iloc[[0, *range(-len(XI[mechanism]), 0)]]
        line |= dict(
            pd.Series([MODEL["pi"][0], *XI[mechanism]], ends.index).between(ends.lower, ends.upper)
        )
    return line


def recovery(mechanism):
    found = pd.DataFrame(
        Parallel(n_jobs=-1)(delayed(one_sample)(mechanism, i) for i in range(SAMPLES)), dtype=float
    )
    picked = found.pop("picked").mean()
    return {
        "mechanism": mechanism,
        "true xi": ", ".join(map(str, XI[mechanism])),
        "coverage": ", ".join(f"{name} {x:.1%}" for name, x in found.fillna(0).mean().items()),
        "failed": found.isna().all(axis=1).sum(),
        "picked by BIC": f"{picked:.0%}",
    }


def kepler():
    methods = {"LDA, labelled rows": "lda_supervised"}
    for mechanism, transform in product(["entropy", "class"], [None, "power"]):
        methods[f"{mechanism}, {transform or 'raw'}"] = partial(
            gm.gmmsslm, mechanism=mechanism, transform=transform, prior=1
        )
    methods["class, power, logistic"] = partial(
        gm.gmmsslm, mechanism="class", transform="power", family="logistic"
    )
    table = gm.cross_validate(**partial_set("kepler"), methods=methods, n_jobs=-1)
    return table[["error", "error_se", "failed", "unconverged"]].round(3).reset_index()


if __name__ == "__main__":
    parts = sys.argv[1:] or ["kepler", "recovery"]
    if "kepler" in parts:
        save("mechanisms_kepler", kepler())
    if "recovery" in parts:
        save("mechanisms_recovery", pd.DataFrame(map(recovery, XI)))
