"""How much CPU time does the argument `methods` add to `simulate_grid`?

Naming the methods makes the grid compute further metrics for each of them. Two small grids are
timed with and without that argument. The script needs no outside data.
"""

from functools import partial

import pandas as pd
from common import cpu_seconds, gaussian, save, size

import gmmsslm as gm

GRIDS = {
    "1 feature, common variance": [gaussian([0.5, 0.5], [0, d], [1], 1, [1, -0.5]) for d in (1, 2)],
    "2 features, unequal covariances": [
        gaussian([0.5, 0.5], [0, d], [1, 2], 2, [3, 4]) for d in (1, 2)
    ],
}


def main():
    rows = []
    for name, designs in GRIDS.items():
        grid = partial(gm.simulate_grid, designs, n=200, B=size(500, quick=4))
        grid(B=2, methods=["ign", "full"])  # so that no import is timed
        plain, _ = cpu_seconds(grid)
        named, _ = cpu_seconds(partial(grid, methods=["ign", "full"]))
        rows.append(
            {
                "grid": name,
                "without methods (s)": plain,
                "with methods (s)": named,
                "ratio of times": named / plain,
            }
        )
    save("grid_speed", pd.DataFrame(rows).round(2))


if __name__ == "__main__":
    main()
