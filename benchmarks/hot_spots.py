"""Where do a small fit and the simulations of Tables 1–4 of Lyu (2023) spend their time?

The script samples the call stack every 4 ms of CPU time, and reports the percentage of samples in
each stage. A profiler that traces every call would exaggerate the many short calls. The script
needs a Unix system, and no outside data.
"""

import signal
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from common import save, simulate, size, timing_design
from threadpoolctl import threadpool_limits

import gmmsslm as gm

REPLICATES = size(100, quick=4)  # of each design of the tables
ROUNDS = size(15, quick=1)  # of ten small fits
INTERVAL = 0.004  # seconds of CPU time between samples
# A sample belongs to the stage of the innermost of these functions that is running.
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
    """Return every 18th design of the tables."""
    published = gm.datasets.load_published_efficiencies()
    return published[["pi", "mu", "sigma", "xi"]].iloc[8::18].to_dict("records")


def simulate_design(design):
    """Simulate one design of the tables, with starting values from the data and from the model."""
    for start in ({}, {"start": "truth"}):
        gm.simulate_grid([design], B=REPLICATES, holdout=0.2, **start)


def small_fits(type, seed):
    """Return a function that fits a sample of 200 rows and two features ten times."""
    rows, zm, _ = simulate(timing_design(2, 2), 200, np.random.default_rng(seed))
    dat, zm = pd.DataFrame(rows).add_prefix("y"), pd.Series(zm)
    return lambda: [gm.gmmsslm(dat, zm, type=type) for _ in range(10)]


def profile(calls):
    """Return the percentage of the calls' CPU time that each stage takes."""
    samples = Counter()

    def take_sample(_, frame):
        while frame and frame.f_code.co_name not in STAGES:
            frame = frame.f_back
        samples[STAGES[frame.f_code.co_name] if frame else OTHER] += 1

    calls[0]()  # so that no import is profiled
    signal.signal(signal.SIGPROF, take_sample)
    signal.setitimer(signal.ITIMER_PROF, INTERVAL, INTERVAL)
    for call in calls:
        call()
    signal.setitimer(signal.ITIMER_PROF, 0)
    stages = [*STAGES.values(), OTHER]
    return {stage: round(100 * samples[stage] / samples.total()) for stage in stages}


if __name__ == "__main__":
    tasks = {
        "full fit": [small_fits("full", turn % 5) for turn in range(ROUNDS)],
        "ignorable fit": [small_fits("ign", turn % 5) for turn in range(ROUNDS)],
        "Tables 1–4": [partial(simulate_design, design) for design in designs()],
    }
    with threadpool_limits(1):
        columns = {f"{name} (% of time)": profile(calls) for name, calls in tasks.items()}
    save("speed_profile", pd.DataFrame(columns).rename_axis("stage").reset_index())
