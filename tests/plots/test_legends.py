"""Legends leave room for the data."""

import numpy as np
from designs import simulate
from matplotlib import pyplot

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


def test_a_legend_of_25_classes_leaves_room_for_the_data():
    mu = 4.0 * np.array(np.divmod(np.arange(25), 5))
    ax = gm.plot_fit({"pi": np.full(25, 0.04), "mu": mu, "sigma": np.eye(2)})
    ax.figure.canvas.draw()
    box, figure = ax.get_legend().get_window_extent(), ax.figure.bbox
    pyplot.close("all")
    assert figure.contains(*box.min) and figure.contains(*box.max)
    assert min(ax.get_position().size) > 0.5
