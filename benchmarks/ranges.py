"""How often `predict` warns that a column has left its training range, rightly and wrongly."""

import warnings

import numpy as np
import pandas as pd
from common import save

import gmmsslm as gm

SAMPLES = 500
BATCH_SIZES = (1, 5, 30, 1000)
CENTIMETRES_PER_INCH = 2.54


def draw(n, rng):
    """Return a height, and a skewed, a heavy-tailed and a counted feature."""
    columns = [
        rng.normal(170, 10, n),
        rng.lognormal(size=n),
        rng.standard_t(3, n),
        rng.poisson(8, n),
    ]
    return np.column_stack(columns)


def warns(fit, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gm.predict(fit, rows)
    return any("training range" in str(warning.message) for warning in caught)


def one_sample(n, rng):
    fit = gm.lda(draw(n, rng), np.arange(n) % 2, "supervised")
    for size in BATCH_SIZES:
        rows = draw(size, rng)
        in_inches = rows / [CENTIMETRES_PER_INCH, 1, 1, 1]
        yield n, size, warns(fit, rows), warns(fit, in_inches)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    rng = np.random.default_rng(0)
    lines = [line for n in (20, 200) for _ in range(SAMPLES) for line in one_sample(n, rng)]
    design = ["training rows", "new rows"]
    results = pd.DataFrame(lines, columns=[*design, "false alarms", "changes of units found"])
    save("ranges", results.groupby(design).sum().reset_index().assign(samples=SAMPLES))
