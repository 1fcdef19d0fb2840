"""How often does `assess` warn that the verified classes of an audit belong to other rows?

Each data set is cross-validated once. It is then given correctly paired audits, and the same audits
with their classes taken from a shuffled table. The script needs GMMSSLM_DATA.
"""

import warnings

import numpy as np
import pandas as pd
from common import save, size
from partial_sets import partial_set
from scipy.special import expit

import gmmsslm as gm

AUDITS = size(20, quick=2)
SIZE = 40
REAL = size(["glioma", "house", "sharks", "mammo", "calcs", "her2", "kepler"], quick=["glioma"])


def simulated(wrong):
    """Return two classes 2 SD apart, with the proportion ``wrong`` of the labels wrong.

    Rows near the class boundary are more likely to be unlabelled.
    """
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(2, size=600))
    dat = pd.DataFrame(rng.normal(size=(600, 2)) + np.outer(truth, [2, 0]), columns=["x", "u"])
    labels = truth.mask(rng.random(600) < wrong, 1 - truth)
    zm = labels.mask(rng.random(600) < expit(1.5 - 1.5 * abs(dat.x - 1)))
    return gm.datasets.Dataset(dat, zm, truth, None)


def warns(result, audit):
    """Return whether the audit raises the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gm.update(result, audit=audit)
    return any("by chance" in str(warning.message) for warning in caught)


def count_warnings(name, data):
    """Count the warnings for correctly paired and for mispaired audits of both kinds of row."""
    result = gm.assess(data.dat, data.zm, method="LDA", groups=data.groups)
    paired = 0
    mispaired = 0
    for seed in range(AUDITS):
        rows = gm.choose_rows(result, SIZE, labelled=SIZE, rng=seed)
        shuffled = data.clust.sample(frac=1, random_state=seed).set_axis(data.clust.index)
        paired += warns(result, data.clust[rows])
        mispaired += warns(result, shuffled[rows])
    return [name, SIZE, SIZE, AUDITS, paired, mispaired]


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    sets = {f"simulated, {wrong:.0%} of labels wrong": simulated(wrong) for wrong in (0, 0.15, 0.5)}
    sets |= {name: partial_set(name) for name in REAL}
    lines = [count_warnings(name, data) for name, data in sets.items()]
    columns = ["data set", "unlabelled rows", "labelled rows", "audits"]
    columns += ["warnings, correctly paired", "warnings, mispaired"]
    table = pd.DataFrame(lines, columns=columns)
    if not table["warnings, mispaired"].any():
        raise SystemExit("No warning was found. Check the text that `warns` looks for.")
    save("mispaired_audits", table)
