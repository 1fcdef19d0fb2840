"""Code that the benchmarks have in common: sizes, simulated designs, timing and saving a table.

Run a benchmark as ``python benchmarks/NAME.py``, after ``pip install -e ".[benchmarks]"``. These
environment variables apply to every script:

GMMSSLM_DATA
    The folder of the outside data, for the scripts that use real data.
GMMSSLM_OUTPUT
    The folder to which the tables are written. The default is docs/results.
GMMSSLM_QUICK
    Set it to 1 for a tiny run, which checks that a script works. The numbers of a tiny run mean
    nothing, so GMMSSLM_OUTPUT must then name a folder other than docs/results.
GMMSSLM_CACHE
    A folder in which the audit benchmarks keep their cross-validations between runs. Empty it
    whenever the package changes. A tiny run does not use it.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from joblib import Memory

import gmmsslm as gm

QUICK = bool(os.environ.get("GMMSSLM_QUICK"))
MANUAL_RESULTS = Path(__file__).resolve().parents[1] / "docs" / "results"
RESULTS = Path(os.environ.get("GMMSSLM_OUTPUT", MANUAL_RESULTS))
if QUICK and RESULTS.resolve() == MANUAL_RESULTS:
    raise SystemExit("With GMMSSLM_QUICK, set GMMSSLM_OUTPUT to a folder other than docs/results.")

cached = Memory(None if QUICK else os.environ.get("GMMSSLM_CACHE"), verbose=0).cache


def size(full, *, quick):
    """Return ``full``, or ``quick`` in a tiny run. Nothing else differs between the two runs."""
    return quick if QUICK else full


def run_parts(*parts):
    """Call the functions that the command line names, or all of them if it names none."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(
        description=sys.modules["__main__"].__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", nargs="*", help=f"any of {', '.join(by_name)} (default: all)")
    names = parser.parse_args().part or list(by_name)
    for name in names:
        if name not in by_name:
            parser.error(f"there is no part {name!r}. The parts are {', '.join(by_name)}.")
    for name in names:
        by_name[name]()


def gaussian(pi, means, scales, p, xi):
    """Return spherical classes whose means lie on one axis. One scale means a common covariance."""
    sigma = np.dstack([scale * np.eye(p) for scale in scales])
    sigma = sigma[..., 0] if len(scales) == 1 else sigma
    return {"pi": pi, "mu": np.outer(np.eye(p)[0], means), "sigma": sigma, "xi": xi}


def timing_design(p, g):
    """Return g equally common classes with variances from 1 to 2.

    The first mean is at the origin. Each other mean is two units away, along its own axis.
    """
    model = gaussian(np.full(g, 1 / g), np.zeros(g), np.linspace(1, 2, g), p, [3, 4])
    return model | {"mu": 2 * np.eye(p, g, 1)}


def simulate(model, n, rng):
    """Return the features, the labels (NaN where missing) and the true classes of n rows."""
    rows = gm.rmix(n, paralist=model, rng=rng)
    is_missing = gm.rlabel(rows.Y, paralist=model, rng=rng)
    return rows.Y, np.where(is_missing, np.nan, rows.clust), rows.clust


def cpu_seconds(call, *, once=False):
    """Return the median CPU time of a call, and its last result.

    The call is repeated until 1.5 seconds have been spent, unless ``once`` is true.
    """
    budget = 0 if once else size(1.5, quick=0)
    times = []
    while not times or sum(times) < budget:
        began = time.process_time()
        result = call()
        times.append(time.process_time() - began)
    return statistics.median(times), result


def has_r_package(name):
    """Return whether Rscript is on the path and can load the package."""
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", f"library({name})"]
    return subprocess.run(command, capture_output=True).returncode == 0


def save(name, table):
    """Write a table to NAME.csv in the folder of results, and print it."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv", index=False)
    print(table.to_string(index=False), end="\n\n", flush=True)
