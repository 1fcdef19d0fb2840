"""How much CPU time it adds to a grid to name its methods, and so to get their measures."""

from functools import partial

import pandas as pd
from common import cpu_seconds, gaussian, save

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
        grid = partial(gm.simulate_grid, designs, n=200, B=500)
        grid(B=2, methods=["ign", "full"])  # so that no import is timed
        plain, _ = cpu_seconds(grid)
        named, _ = cpu_seconds(partial(grid, methods=["ign", "full"]))
        rows.append({"grid": name, "plain": plain, "with methods": named, "ratio": named / plain})
    save("grid_speed", pd.DataFrame(rows).round(2))


if __name__ == "__main__":
    main()
