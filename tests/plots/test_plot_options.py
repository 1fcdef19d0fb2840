"""An option of a plot has its effect, or is refused by name."""

import numpy as np
import pytest
from designs import simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

DAT, ZM, _ = simulate(200, 3)


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize(
    ("name", "value"),
    [("kind", "ecdf"), ("bandwidth", 1), ("range_x", [0, 1]), ("kernel", "box"), ("g", 2)],
)
def test_by_refuses_the_options_of_the_other_panels(fit, name, value):
    with pytest.raises(ValueError, match=mentions("by", name)):
        gm.plot_missingness(fit, by="class", **{name: value})


def test_by_takes_ylim(fit):
    ax = gm.plot_missingness(fit, by="class", ylim=[0.1, 0.6], ax=Figure().subplots())
    assert ax.get_ylim() == (0.1, 0.6)


def test_uncertainty_follows_the_threshold():
    result = gm.assess(DAT[["y0", "y1"]], ZM, method="LDA", threshold=0.1)
    is_second = gm.predict(result, DAT) == 2
    tau = gm.predict(result, DAT, "prob")[2][is_second]
    assert (tau < 0.5).any()
    ax = gm.plot_fit(result, kind="uncertainty", ax=Figure().subplots())
    points = ax.collections[1]
    assert_allclose(points.get_offsets(), DAT.loc[is_second, ["y0", "y1"]])
    assert np.corrcoef(points.get_sizes(), tau)[0, 1] == pytest.approx(-1)


def test_pairs_take_a_nested_list_of_axes(fit):
    axes = Figure().subplots(2, 2).tolist()
    gm.plot_fit(fit, kind="pairs", ax=axes)
    assert (axes[1][1].get_xlabel(), axes[1][0].get_ylabel()) == ("y1", "y2")
