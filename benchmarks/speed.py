"""How fast are the fits beside the R packages gmmsslm and mclust?

A full fit is compared with R gmmsslm, and an ignorable fit with mclust's MclustSSC. Times are CPU
seconds on one thread, from a DataFrame to the fit. R gmmsslm starts from the labelled rows'
estimate and ξ = (1, 1). Small sizes take the mean over several samples, because R's number of
iterations varies a lot. R gmmsslm is not run where 20 numerical gradients would exceed the time
limit. The script fails if an R package reaches a higher log-likelihood.

All data are simulated. The script uses each R package if it is installed.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, has_r_package, save, simulate, size, timing_design
from threadpoolctl import threadpool_limits

import gmmsslm as gm

# n, p, g, and the number of samples
SIZES = size(
    [(200, 2, 2, 5), (304, 3, 2, 5), (1356, 4, 3, 1), (2000, 10, 2, 1), (100_000, 4, 3, 1)],
    quick=[(200, 2, 2, 1)],
)
REFITS = size(2000, quick=20)  # of the bootstrap
FITS = {"full": "full", "ign": "ignorable"}
R_PACKAGES = {"full": "gmmsslm", "ign": "mclust"}


def time_in_r(package, dat, zm, limit):
    """Return an R package's CPU time and log-likelihood, or NaN if it exceeds the time limit."""
    with tempfile.TemporaryDirectory() as folder:
        dat.assign(zm=zm).to_csv(Path(folder, "sample.csv"), index=False)
        start = gm.list2par(paralist=gm.initialvalue(dat, zm), xi=[1, 1])
        np.savetxt(Path(folder, "start.txt"), start)
        command = ["Rscript", Path(__file__).with_name("speed.R"), package, folder, str(limit)]
        try:
            output = subprocess.run(
                command, stdout=subprocess.PIPE, check=True, timeout=limit
            ).stdout
        except subprocess.TimeoutExpired:
            output = b""
    return [float(word) for word in output.split()] or [np.nan, np.nan]


def measure(type, n, p, g, seed, limit):
    """Time the fits to one sample. A limit of 0 leaves R out."""
    rows, zm, _ = simulate(timing_design(p, g), n, np.random.default_rng(seed))
    dat, zm = pd.DataFrame(rows).add_prefix("y"), pd.Series(zm)
    in_r, r_loglik = time_in_r(R_PACKAGES[type], dat, zm, limit) if limit else (np.nan, np.nan)
    one_start, single = cpu_seconds(partial(gm.gmmsslm, dat, zm, type=type, starts=1))
    default, fit = cpu_seconds(partial(gm.gmmsslm, dat, zm, type=type))
    bootstrap = np.nan
    if (type, n) == ("full", 200):
        bootstrap = cpu_seconds(partial(gm.bootstrap_gmmsslm, fit, B=REFITS))[0]
    return {
        "in_r": in_r,
        "one_start": one_start,
        "default": default,
        "bootstrap": bootstrap,
        "loglik_difference": min(single.loglik, fit.loglik) - r_loglik,
    }


def shown(template, value):
    """Format a number, or return a dash for NaN."""
    return "–" if np.isnan(value) else template.format(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=900, help="seconds allowed for a fit in R")
    limit = parser.parse_args().limit
    lines = []
    differences = []
    for type, package in R_PACKAGES.items():
        allowed = limit if has_r_package(package) else 0
        for n, p, g, samples in SIZES:
            runs = pd.DataFrame(measure(type, n, p, g, seed, allowed) for seed in range(samples))
            mean = runs.mean(skipna=False)
            absent = f"over {limit:g}" if allowed else "not installed"
            differences.append(runs.loglik_difference.min())
            lines.append(
                {
                    "fit": FITS[type],
                    "R package": package,
                    "n": n,
                    "p": p,
                    "g": g,
                    "time in R (s)": absent if np.isnan(mean.in_r) else f"{mean.in_r:.3g}",
                    "time, one start (ms)": f"{1000 * mean.one_start:.3g}",
                    "speed-up, one start": shown("{:.1f}", mean.in_r / mean.one_start),
                    "time, default (ms)": f"{1000 * mean.default:.3g}",
                    "speed-up, default": shown("{:.1f}", mean.in_r / mean.default),
                    "log-likelihood minus R's, lowest": shown("{:.1e}", differences[-1]),
                }
            )
            print(*lines[-1].values(), sep=" | ", flush=True)
            if not np.isnan(mean.bootstrap):
                cost = {
                    "n": n,
                    "bootstrap refits": REFITS,
                    "time (s)": f"{mean.bootstrap:.2f}",
                    "ratio to one full fit in R": shown("{:.2f}", mean.bootstrap / mean.in_r),
                }
                save("speed_bootstrap", pd.DataFrame([cost]))
    save("speed", pd.DataFrame(lines))
    if any(difference < -1e-4 for difference in differences):
        raise SystemExit("An R package reached a higher log-likelihood.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
