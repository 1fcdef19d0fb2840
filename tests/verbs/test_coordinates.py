"""Discriminant coordinates, and the views of `plot_fit`."""

import numpy as np
import pytest
from designs import simulate
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gmmsslm as gm

DAT, ZM, CLUST = simulate(240, 4, 3)


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(DAT, ZM)


def test_discriminant_coordinates_are_fishers():
    ours = gm.discriminant_coordinates(gm.gmmsslm(DAT, CLUST, type="com", ncov=1), DAT)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit_transform(DAT, CLUST)
    assert_allclose(np.abs(ours), np.abs(theirs - theirs.mean(0)), atol=1e-8)


def test_a_further_coordinate_goes_where_the_covariances_differ():
    model = {
        "pi": [0.5, 0.5],
        "mu": [[0, 2], [0, 0], [0, 0]],
        "sigma": np.dstack([np.eye(3), np.diag([1, 1, 7])]),
    }
    found = gm.discriminant_coordinates(model, [[1, 5, 4]], n_components=2)
    assert_allclose(np.abs(found), [[0, 2]], atol=1e-12)


def test_the_views_of_a_fit(fit):
    assert gm.plot_fit(fit).get_xlabel() == "LD1"
    assert gm.plot_fit(fit, kind="pairs")[2, 1].get_xlabel() == "y1"
    sizes = np.concatenate(
        [x.get_sizes() for x in gm.plot_fit(fit, kind="uncertainty").collections[:3]]
    )
    pyplot.close("all")
    assert_allclose(np.sort(sizes), np.sort(7 + 110 * gm.augment(fit)["_uncertainty"]))
