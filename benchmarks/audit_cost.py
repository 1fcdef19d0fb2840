"""How much CPU time does each step of a verification study take?

The steps are `assess`, `audit_size`, `audit_sheet` and `update`, on 1000 simulated rows. The table
also has the peak memory that `assess` allocates. Give other numbers of rows on the command line.
The script needs no outside data.
"""

import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from audit_sets import SIZE, assess
from common import cpu_seconds, gaussian, save, simulate, size

import gmmsslm as gm


def measure(n):
    """Time the steps on n simulated rows of two classes and four features."""
    model = gaussian([0.5, 0.5], [0, 2], [1, 2], 4, [1, 2])
    dat, zm, clust = simulate(model, n, np.random.default_rng(0))
    auto = gm.autofit(dat, zm)

    seconds = {}
    seconds["assess"], result = cpu_seconds(lambda: assess(auto))
    seconds["audit_size"], _ = cpu_seconds(lambda: gm.audit_size(result, [40, 80, 160]))
    seconds["audit_sheet"], sheet = cpu_seconds(lambda: gm.audit_sheet(auto, SIZE, labelled=SIZE))
    sheet["verified"] = clust[sheet.row]
    seconds["update"], _ = cpu_seconds(lambda: gm.update(result, audit=sheet))

    tracemalloc.start()
    assess(auto, audit=sheet)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    times = {f"{step} (s)": round(time, 3) for step, time in seconds.items()}
    return {"rows": n, **times, "peak memory of assess (MB)": round(peak / 1e6)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sizes = [int(n) for n in sys.argv[1:]] or [size(1000, quick=300)]
    save("audits_cost", pd.DataFrame([measure(n) for n in sizes]))
