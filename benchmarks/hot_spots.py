"""Where Tables 1–4 and a small fit spend their time, and that time beside another copy's.

    git worktree add ../released 29a6a38
    python benchmarks/hot_spots.py ../released

The profile samples the call stack, since a profiler that traces every call would exaggerate the
many short ones. It needs a Unix.
"""

import signal
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from common import gaussian, save, simulate, timing_design
from release import other_release
from threadpoolctl import threadpool_limits

import gmmsslm as gm

PUBLISHED = Path(__file__).parents[1] / "vignettes" / "published"
REPLICATES = 100
# A moment belongs to the stage of the innermost of these functions that is running.
STAGES = {
    "read_study": "reading and checking the input",
    "estimate": "standardising, starting values and choosing the best run",
    "unpack": "means and covariances from the natural parameters",
    "_sum_over_rows": "class scores, and sums over the rows",
    "_row_terms": "posteriors, entropies and their derivatives",
    "evaluate": "assembling the gradient and Hessian",
    "maximise": "Newton steps",
    "warn_of_misfit": "checking the model",
    "true_errors": "true error rates",
}
OTHER = "everything else"


def designs():
    """Every 18th design of the tables."""
    models = []
    for row in pd.read_csv(PUBLISHED / "tables-1-2.csv").to_dict("records"):
        shape = [0, row["delta"]], [1, row["lambda"]], row["p"]
        models.append(gaussian([0.5, 0.5], *shape, [row["xi0"], row["xi1"]]))
    for row in pd.read_csv(PUBLISHED / "tables-3-4.csv").to_dict("records"):
        pi = [1 / 3] * 3 if row["priors"] == "equal" else [0.5, 0.35, 0.15]
        scales = [row["lambda1"], row["lambda2"], row["lambda3"]]
        models.append(gaussian(pi, [-1, 1, 1], scales, 2, [3, 7]))
    return models[8::18]


def cell(design):
    def call(package):
        for start in ({}, {"start": "truth"}):
            package.simulate_grid([design], B=REPLICATES, holdout=0.2, **start)

    return call


def small_fits(type, seed):
    rows, zm, _ = simulate(timing_design(2, 2), 200, np.random.default_rng(seed))
    dat, zm = pd.DataFrame(rows).add_prefix("y"), pd.Series(zm)
    return lambda package: [package.gmmsslm(dat, zm, type=type) for _ in range(10)]


def measure(released, calls):
    """Each stage's share of our time, and the ratio of our time to the other copy's."""
    ticks, seconds = Counter(), Counter()

    def tick(_, frame):
        while frame and frame.f_code.co_name not in STAGES:
            frame = frame.f_back
        ticks[STAGES[frame.f_code.co_name] if frame else OTHER] += 1

    signal.signal(signal.SIGPROF, tick)
    for turn, call in enumerate(calls):
        for package in (released, gm) if turn % 2 else (gm, released):
            signal.setitimer(signal.ITIMER_PROF, 0.004 * (package is gm), 0.004)
            began = time.thread_time()
            call(package)
            seconds[package] += time.thread_time() - began
            signal.setitimer(signal.ITIMER_PROF, 0)
    shares = {stage: f"{ticks[stage] / ticks.total():.0%}" for stage in [*STAGES.values(), OTHER]}
    return shares | {"whole time ÷ the other copy's": f"{seconds[gm] / seconds[released]:.2f}"}


if __name__ == "__main__":
    released = other_release(sys.argv[1])
    work = {
        "full fit": [small_fits("full", turn % 5) for turn in range(15)],
        "ignorable fit": [small_fits("ign", turn % 5) for turn in range(15)],
        "Tables 1–4": [cell(design) for design in designs()],
    }
    with threadpool_limits(1):
        columns = {name: measure(released, calls) for name, calls in work.items()}
    save("speed_profile", pd.DataFrame(columns).rename_axis("stage").reset_index())
