"""Time the fits beside R gmmsslm and mclust's MclustSSC, each used if it is installed.

Times are CPU seconds on one thread, from a DataFrame to the fit. R gmmsslm starts from the
labelled-only estimate and ξ = (1, 1). Small sizes take the mean over several samples, because R's
number of iterations varies a lot.
"""

import argparse
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, save, simulate, timing_design
from threadpoolctl import threadpool_limits

import gmmsslm as gm

# n, p, g, and the number of samples
SIZES = [(200, 2, 2, 5), (304, 3, 2, 5), (1356, 4, 3, 1), (2000, 10, 2, 1), (100_000, 4, 3, 1)]
PEERS = {"full": "gmmsslm", "ign": "mclust"}


def is_installed(package):
    command = ["Rscript", "-e", f"library({package})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def time_peer(peer, dat, zm, limit):
    """The peer's seconds and log-likelihood, or NaN if it does not finish within the limit."""
    with tempfile.TemporaryDirectory() as folder:
        dat.assign(zm=zm).to_csv(Path(folder, "sample.csv"), index=False)
        start = gm.list2par(paralist=gm.initialvalue(dat, zm), xi=[1, 1])
        np.savetxt(Path(folder, "start.txt"), start)
        command = ["Rscript", Path(__file__).with_name("peers.R"), peer, folder, str(limit)]
        try:
            output = subprocess.run(
                command, stdout=subprocess.PIPE, check=True, timeout=limit
            ).stdout
        except subprocess.TimeoutExpired:
            output = b""
    return [float(word) for word in output.split()] or [np.nan, np.nan]


def measure(type, n, p, g, seed, limit):
    rows, zm, _ = simulate(timing_design(p, g), n, np.random.default_rng(seed))
    dat, zm = pd.DataFrame(rows).add_prefix("y"), pd.Series(zm)
    peer, peer_loglik = time_peer(PEERS[type], dat, zm, limit) if limit else (np.nan, np.nan)
    one, single = cpu_seconds(partial(gm.gmmsslm, dat, zm, type=type, starts=1))
    default, fit = cpu_seconds(partial(gm.gmmsslm, dat, zm, type=type))
    bootstrap = np.nan
    if (type, n) == ("full", 200):
        bootstrap = cpu_seconds(partial(gm.bootstrap_gmmsslm, fit, B=2000))[0]
    lead = min(single.loglik, fit.loglik) - peer_loglik
    return {"peer": peer, "one": one, "default": default, "bootstrap": bootstrap, "lead": lead}


def shown(template, value):
    return "–" if np.isnan(value) else template.format(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=900, help="seconds allowed for a peer's fit")
    limit, lines, leads = parser.parse_args().limit, [], []
    for type, peer in PEERS.items():
        allowed = limit if is_installed(peer) else 0
        for n, p, g, samples in SIZES:
            runs = pd.DataFrame(measure(type, n, p, g, seed, allowed) for seed in range(samples))
            mean = runs.mean(skipna=False)
            absent = f"over {limit / 60:g} min" if allowed else "not installed"
            leads.append(runs.lead.min())
            lines.append(
                {
                    "fit, peer": f"{type}, R {peer}",
                    "n, p, g": f"{n}, {p}, {g}",
                    "peer": absent if np.isnan(mean.peer) else f"{mean.peer:.3g} s",
                    "starts=1": f"{1000 * mean.one:.3g} ms",
                    "ratio, starts=1": shown("{:.1f}×", mean.peer / mean.one),
                    "default": f"{1000 * mean.default:.3g} ms",
                    "ratio, default": shown("{:.1f}×", mean.peer / mean.default),
                    "ours − peer's log-likelihood, worst": shown("{:.1e}", leads[-1]),
                }
            )
            print(*lines[-1].values(), sep=" | ", flush=True)
            if not np.isnan(mean.bootstrap):
                cost = {"2000 refits, n = 200": f"{mean.bootstrap:.2f} s"}
                cost["in full fits of R gmmsslm"] = shown("{:.2f}", mean.bootstrap / mean.peer)
                save("speed_bootstrap", pd.DataFrame([cost]))
    save("speed", pd.DataFrame(lines))
    if any(lead < -1e-4 for lead in leads):
        raise SystemExit("A peer reached a higher log-likelihood.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
