"""How often does `assess` warn that an audit belongs to other rows? Needs GMMSSLM_DATA.

Each set is cross-validated once. It is then given honest audits, and the same audits with their
classes taken from a shuffled table.
"""

import warnings

import numpy as np
import pandas as pd
from common import save
from partial_sets import partial_set
from scipy.special import expit

import gmmsslm as gm

AUDITS = 20
SIZE = 40
REAL = ["glioma", "house", "sharks", "mammo", "calcs", "her2", "kepler"]


def simulated(wrong):
    """Two classes 2 SD apart, whose hard rows lack labels. This proportion of labels is wrong."""
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(2, size=600))
    dat = pd.DataFrame(rng.normal(size=(600, 2)) + np.outer(truth, [2, 0]), columns=["x", "u"])
    labels = truth.mask(rng.random(600) < wrong, 1 - truth)
    zm = labels.mask(rng.random(600) < expit(1.5 - 1.5 * abs(dat.x - 1)))
    return gm.datasets.Dataset(dat, zm, truth, None)


def warns(result, audit):
    """Return whether the audit draws the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gm.update(result, audit=audit)
    return any("by chance" in str(warning.message) for warning in caught)


def count_warnings(name, data):
    """Count the warnings for honest and for mispaired audits of both kinds of row."""
    result = gm.assess(data.dat, data.zm, method="LDA", groups=data.groups)
    honest = 0
    mispaired = 0
    for seed in range(AUDITS):
        rows = gm.choose_rows(result, SIZE, labelled=SIZE, rng=seed)
        shuffled = data.clust.sample(frac=1, random_state=seed).set_axis(data.clust.index)
        honest += warns(result, data.clust[rows])
        mispaired += warns(result, shuffled[rows])
    return [name, SIZE, SIZE, AUDITS, honest, mispaired]


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    sets = {f"simulated, {wrong:.0%} wrong": simulated(wrong) for wrong in (0, 0.15, 0.5)}
    sets |= {name: partial_set(name) for name in REAL}
    lines = [count_warnings(name, data) for name, data in sets.items()]
    columns = ["set", "unlabelled", "labelled", "audits", "honest_warned", "mispaired_warned"]
    save("mispaired_audits", pd.DataFrame(lines, columns=columns))
