"""How often does `predict` warn that a feature is outside its training range?

Each simulated batch of new rows is predicted twice. The first time it has the distribution of the
training rows, so a warning is a false alarm. The second time its heights are in inches instead of
centimetres, so a warning is correct. The script needs no outside data.
"""

import warnings

import numpy as np
import pandas as pd
from common import save, size

import gmmsslm as gm

SAMPLES = size(500, quick=2)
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
    """Return whether predicting the rows raises the warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gm.predict(fit, rows)
    return any("training range" in str(warning.message) for warning in caught)


def one_sample(n, rng):
    """Fit n training rows, and yield a line for each size of batch."""
    fit = gm.lda(draw(n, rng), np.arange(n) % 2, "supervised")
    for batch_size in BATCH_SIZES:
        rows = draw(batch_size, rng)
        in_inches = rows / [CENTIMETRES_PER_INCH, 1, 1, 1]
        yield n, batch_size, warns(fit, rows), warns(fit, in_inches)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gm.GmmsslmWarning)
    rng = np.random.default_rng(0)
    lines = [line for n in (20, 200) for _ in range(SAMPLES) for line in one_sample(n, rng)]
    design = ["training rows", "new rows"]
    results = pd.DataFrame(lines, columns=[*design, "false alarms", "unit changes detected"])
    if not results["unit changes detected"].any():
        raise SystemExit("No warning was found. Check the text that `warns` looks for.")
    save("ranges", results.groupby(design).sum().reset_index().assign(samples=SAMPLES))
