"""Is each missingness mechanism estimated and selected correctly, and does the choice matter?

The part `recovery` simulates samples of 1000 rows under each mechanism. It measures the coverage of
the 95% intervals for π₁ and ξ, and how often BIC selects the true mechanism. A failed fit does not
cover. The part `kepler` cross-validates several mechanisms on Kepler's planet candidates, whose
missing labels depend on the class.

Name parts on the command line to run only those. The part `kepler` needs GMMSSLM_DATA.
"""

import warnings
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import run_parts, save, size
from joblib import Parallel, delayed
from partial_sets import partial_set

import gmmsslm as gm

SAMPLES = size(1000, quick=1)
SELECTIONS = 200  # BIC selects a mechanism in the first so many samples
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
    """Return whether the intervals of π₁ and ξ cover, and whether BIC selects the mechanism."""
    warnings.simplefilter("ignore", gm.ConvergenceWarning)
    rng = np.random.default_rng([3, seed])
    rows = gm.rmix(1000, paralist=MODEL, rng=rng)
    is_missing = gm.rlabel(
        rows.Y, paralist=MODEL, xi=XI[mechanism], mechanism=mechanism, clust=rows.clust, rng=rng
    )
    zm, line = np.where(is_missing, np.nan, rows.clust), {}
    if seed < SELECTIONS:
        line["selected"] = gm.compare_mechanisms(rows.Y, zm).index[0] == mechanism
    with suppress(gm.FitError):
        limits = gm.confint(gm.gmmsslm(rows.Y, zm, mechanism=mechanism))
        limits = limits.iloc[[0, *range(-len(XI[mechanism]), 0)]]
        line |= dict(
            pd.Series([MODEL["pi"][0], *XI[mechanism]], limits.index).between(
                limits.lower, limits.upper
            )
        )
    return line


def recovery_of(mechanism):
    """Return the line of one mechanism."""
    found = pd.DataFrame(
        Parallel(n_jobs=-1)(delayed(one_sample)(mechanism, i) for i in range(SAMPLES)), dtype=float
    )
    selected = found.pop("selected").mean()
    coverage = (100 * found.fillna(0).mean()).map("{:.1f}".format)
    return {
        "mechanism": mechanism,
        "true ξ": ", ".join(map(str, XI[mechanism])),
        "coverage of π₁ (%)": coverage.iloc[0],
        "coverage of each ξ (%)": ", ".join(coverage.iloc[1:]),
        "failed samples": found.isna().all(axis=1).sum(),
        "selected by BIC (%)": f"{100 * selected:.0f}",
    }


def recovery():
    """Save the coverage and the selection rate of each mechanism."""
    save("mechanisms_recovery", pd.DataFrame(map(recovery_of, XI)))


def kepler():
    """Save the cross-validated error rates on the Kepler data."""
    methods = {"LDA on the labelled rows": "lda_supervised"}
    for mechanism, transform in product(["entropy", "class"], [None, "power"]):
        methods[f"{mechanism} mechanism, {transform or 'no'} transform"] = partial(
            gm.gmmsslm, mechanism=mechanism, transform=transform, prior=1
        )
    methods["class mechanism, power transform, logistic family"] = partial(
        gm.gmmsslm, mechanism="class", transform="power", family="logistic"
    )
    found = gm.cross_validate(**partial_set("kepler"), methods=methods, n_jobs=-1)
    table = pd.DataFrame(
        {
            "error (%)": 100 * found.error,
            "SE (points)": 100 * found.error_se,
            "failed fits": found.failed,
            "unconverged fits": found.unconverged,
        }
    )
    save("mechanisms_kepler", table.round(1).reset_index())


if __name__ == "__main__":
    run_parts(kepler, recovery)
