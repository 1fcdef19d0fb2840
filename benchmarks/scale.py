"""How do time and memory grow with the numbers of rows and features?

The script times full fits, prediction, importing the package and rejecting data that are too large.
Where scikit-learn does a similar task, that is timed too. Each case runs on one thread in a new
process, so that its peak memory is its own. The script needs Linux, and the wdbc data in
GMMSSLM_DATA.
"""

import compileall
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, save, simulate, size, timing_design
from threadpoolctl import threadpool_limits

import gmmsslm as gm

ROWS = size([100_000, 1_000_000, 10_000_000], quick=[200, 2000])
COMPARED_ROWS = ROWS[1]  # the size at which scikit-learn is timed too
WIDE_SHAPE = size((20_000, 100), quick=(1000, 16))
IMPORTS = size(11, quick=1)
COLUMNS = ["task", "time (s)", "peak memory (MB)", "ratio of times", "compared with", "notes"]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes


def write_sample(path, n, p):
    rows, zm, _ = simulate(timing_design(p, 3), n, np.random.default_rng(0))
    np.savez(path, rows=rows, zm=zm)


def outcome(fit):
    """Return how a fit ended."""
    return fit.message.partition(":")[0] + " (with a warning)" * fit.convergence


def full_fit(path):
    """Return the CPU time, the peak memory and the outcome of a full fit."""
    rows, zm = np.load(path).values()
    seconds, fit = cpu_seconds(partial(gm.gmmsslm, rows, zm))
    return seconds, peak_megabytes(), outcome(fit)


def wdbc_fit():
    """Return the same as `full_fit`, for the wdbc data with simulated missing labels."""
    wdbc = gm.datasets.load_uci("wdbc")
    complete = gm.gmmsslm(wdbc.dat, wdbc.clust, type="com", prior=1)
    hidden = gm.rlabel(wdbc.dat, paralist=complete, xi=[1, 0.1], rng=0)
    seconds, fit = cpu_seconds(partial(gm.gmmsslm, wdbc.dat, wdbc.clust.mask(hidden == 1), prior=1))
    return seconds, peak_megabytes(), outcome(fit)


def thirty_em_iterations(path):
    """Return the CPU time of 30 EM iterations in scikit-learn."""
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore")  # tol=0 never converges
    mixture = GaussianMixture(3, max_iter=30, tol=0, init_params="random_from_data", random_state=0)
    return cpu_seconds(partial(mixture.fit, np.load(path)["rows"]))[0]


def predictions(path):
    """Return the CPU times of `predict` and of scikit-learn's QDA."""
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    rows, zm = np.load(path).values()
    rows, known = pd.DataFrame(rows).add_prefix("y"), ~np.isnan(zm)
    fit = gm.gmmsslm(rows, zm)
    qda = QuadraticDiscriminantAnalysis().fit(rows[known], zm[known])
    return [cpu_seconds(partial(call, rows))[0] for call in (partial(gm.predict, fit), qda.predict)]


def rejections():
    """Return the longer CPU time to raise an error, for too many features or too many classes."""
    rng, slowest = np.random.default_rng(0), 0
    pixels = pd.DataFrame(rng.random((10_000, 3072))), rng.integers(2, size=10_000)
    for arguments in (pixels, (rng.random((10**6, 4)), np.arange(10**6))):
        began = time.process_time()
        try:
            gm.gmmsslm(*arguments)
        except ValueError:
            slowest = max(slowest, time.process_time() - began)
        else:
            raise AssertionError("The data were not rejected.")
    return slowest


def import_seconds():
    """Return the median CPU times of importing the package, and of importing its dependencies."""
    compileall.compile_dir(gm.__path__[0], quiet=1)  # as pip did for the dependencies
    code = "import time; t = time.process_time(); import {}; print(time.process_time() - t)"
    names = ["gmmsslm", "pandas, scipy.linalg, scipy.special"]
    runs = [
        [float(subprocess.check_output([sys.executable, "-c", code.format(x)])) for x in names]
        for _ in range(IMPORTS)
    ]
    return map(statistics.median, zip(*runs, strict=True))


def limited(task, *arguments):
    warnings.simplefilter("ignore", gm.ConvergenceWarning)  # the table shows how each fit ended
    with threadpool_limits(1):
        return task(*arguments)


def isolated(task, *arguments):
    """Run a task on one thread in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(limited, task, *arguments).result()


def line(task, seconds, peak=None, notes="", *, comparator="", comparator_seconds=None):
    """Return a line of the table."""
    memory = "" if peak is None else f"{peak:.0f}"
    ratio = "" if comparator_seconds is None else f"{seconds / comparator_seconds:.2f}"
    return task, f"{seconds:.3g}", memory, ratio, comparator, notes


def cases(path):
    """Yield the lines of the table. Each sample is written to ``path`` in turn."""
    previous_seconds = None
    for n in ROWS:
        isolated(write_sample, path, n, 4)
        seconds, peak, message = isolated(full_fit, path)
        notes = f"{message}; the data take {n * 5 * 8 / 2**20:.0f} MB"
        if previous_seconds:
            notes += f"; {seconds / previous_seconds:.1f}× the time for a tenth of the rows"
        previous_seconds = seconds
        comparison = {}
        if n == COMPARED_ROWS:
            comparison["comparator"] = "30 EM iterations of GaussianMixture"
            comparison["comparator_seconds"] = isolated(thirty_em_iterations, path)
            predict_seconds, qda_seconds = isolated(predictions, path)
        yield line(f"full fit, n = {n:,}, p = 4, g = 3", seconds, peak, notes, **comparison)

    yield line("full fit, wdbc with simulated missing labels, p = 30, prior=1", *isolated(wdbc_fit))
    n, p = WIDE_SHAPE
    isolated(write_sample, path, n, p)
    yield line(f"full fit, n = {n:,}, p = {p}, g = 3", *isolated(full_fit, path))
    yield line(
        f"predict, n = {COMPARED_ROWS:,}",
        predict_seconds,
        comparator="QuadraticDiscriminantAnalysis",
        comparator_seconds=qda_seconds,
    )
    seconds, dependency_seconds = import_seconds()
    yield line(
        "import gmmsslm",
        seconds,
        comparator="importing pandas, scipy.linalg and scipy.special",
        comparator_seconds=dependency_seconds,
    )
    task = "rejecting 3072 features or 1,000,000 classes"
    yield line(task, isolated(rejections), notes="the slower of the two")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lines = list(cases(Path(folder, "sample.npz")))
    save("scale", pd.DataFrame(lines, columns=COLUMNS))
