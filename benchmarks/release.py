"""Time the default full fit beside an earlier release, and a t fit beside a Gaussian one.

git worktree add ../released COMMIT
python benchmarks/release.py ../released
"""

import importlib
import sys
import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from common import save, simulate, timing_design

import gmmsslm as gm

SIZES = [(200, 2, 2, 1500), (1356, 4, 3, 300), (100_000, 4, 3, 40)]  # n, p, g, rounds


def other_release(folder):
    """Its `gmmsslm`, imported beside ours so that the two can take turns in one process."""
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("gmmsslm")}
    sys.path.insert(0, folder)
    function = importlib.import_module("gmmsslm").gmmsslm
    sys.modules.update(ours)
    if function.__code__.co_filename == gm.gmmsslm.__code__.co_filename:
        raise SystemExit(f"{folder} holds no other copy of gmmsslm.")
    return function


def line(released, n, p, g, rounds):
    dat, zm, _ = simulate(timing_design(p, g), n, np.random.default_rng(0))
    calls = [released, gm.gmmsslm, partial(gm.gmmsslm, family="t")]
    seconds = np.empty((rounds, len(calls)))
    for turn, which in product(range(rounds), range(len(calls))):
        which = 1 - which if which < 2 and turn % 2 else which  # neither always follows the t fit
        began = time.process_time()
        calls[which](dat, zm)
        seconds[turn, which] = time.process_time() - began
    # Ratios within a round, because a shared machine's speed drifts between rounds.
    before, now, student = seconds.T
    low, middle, high = np.quantile(now / before, [0.25, 0.5, 0.75])
    return {
        "n, p, g": f"{n}, {p}, {g}",
        "now ÷ first release": f"{middle:.2f}",
        "its quartiles": f"{low:.2f} to {high:.2f}",
        "t ÷ Gaussian": f"{np.median(student / now):.1f}",
    }


if __name__ == "__main__":
    released = other_release(sys.argv[1])
    save("speed_release", pd.DataFrame(line(released, *size) for size in SIZES))
