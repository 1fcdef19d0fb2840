"""CPU time beside the first release, by turns in one process. Needs GMMSSLM_DATA for music.

git worktree add ../released 8ee3bbd
python benchmarks/release.py ../released
"""

import importlib
import sys
import time
import warnings

import numpy as np
import pandas as pd
from common import save, simulate, timing_design
from partial_sets import partial_set, read

import gmmsslm as gm


def other_release(folder):
    """Its package, imported beside ours."""
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.startswith("gmmsslm")}
    sys.path.insert(0, folder)
    package = importlib.import_module("gmmsslm")
    sys.modules.update(ours)
    if package.__file__ == gm.__file__:
        raise SystemExit(f"{folder} holds no other copy of gmmsslm.")
    return package


def jobs():
    """Each one's name, its call on a package, and its rounds."""

    def rows(n, p, g):
        return simulate(timing_design(p, g), n, np.random.default_rng(0))

    for n, p, g, rounds in [(200, 2, 2, 300), (1356, 4, 3, 100), (100_000, 4, 3, 10)]:
        data = rows(n, p, g)
        yield f"`gmmsslm`, {n} × {p}, g = {g}", lambda x, d=data: x.gmmsslm(*d[:2]), rounds
    data = rows(1000, 5, 3)
    yield "`autofit`, 1000 × 5, g = 3", lambda x: x.autofit(*data[:2]), 10
    yield "`assess` of `autofit`, the same", lambda x: x.assess(*data[:2], method="auto"), 6
    yield "`cross_validate`, 10 repeats, the same", lambda x: x.cross_validate(*data, repeats=10), 6
    for g in (2, 3):
        wide = rows(1000, 200, g)
        yield f"`autofit`, 1000 × 200, g = {g}", lambda x, d=wide: x.autofit(*d[:2]), 2
    music = partial_set("music")
    votes = read("music_votes").pivot(index="row", columns="rater", values="vote")
    yield "`autofit`, music's labels", lambda x: x.autofit(music.dat, music.zm), 2
    yield "`autofit`, music's votes", lambda x: x.autofit(music.dat, votes=votes), 2


def line(released, name, call, rounds):
    seconds = np.empty((rounds, 2))
    for turn in range(rounds):
        for which in (turn % 2, 1 - turn % 2):  # neither always goes first
            began = time.process_time()
            call((released, gm)[which])
            seconds[turn, which] = time.process_time() - began
    # Ratios within a round, because a shared machine's speed drifts between rounds.
    before, now = seconds.T
    low, middle, high = np.quantile(now / before, [0.25, 0.5, 0.75])
    return {
        "work": name,
        "now ÷ first release": f"{middle:.2f}",
        "its quartiles": f"{low:.2f} to {high:.2f}",
        "now": f"{np.median(now):.2g} s",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # of wide data, the same in every round
    released = other_release(sys.argv[1])
    save("speed_release", pd.DataFrame(line(released, *job) for job in jobs()))
