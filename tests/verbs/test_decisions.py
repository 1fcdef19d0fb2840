"""Costs, prevalence, far rows and doubtful labels."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose, assert_array_equal
from wording import mentions

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier

DAT, ZM, CLUST = simulate(400)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


def test_costs_and_prevalence_move_the_threshold(base_fit):
    tau = gm.predict(base_fit, DAT, "prob")
    costs = pd.DataFrame([[0, 4], [1, 0]], index=[2, 1], columns=[2, 1])
    assert_array_equal(gm.predict(base_fit, DAT, costs=costs) == 2, tau[2] > 0.2)
    moved = gm.get_clusterprobs(DAT, pi=[0.9, 0.1], paralist=base_fit)
    assert_allclose(gm.predict(base_fit, DAT, "prob", prevalence={2: 0.1, 1: 0.9}), moved)
    assert_allclose(np.exp(gm.predict(base_fit, DAT, "log_prob")), tau)


def test_log_odds_rank_rows_whose_probabilities_round_to_one():
    model = GMMSSLMClassifier(ncov=1).fit([[-1], [1], [9], [11]], [0, 0, 1, 1])
    assert_allclose(model.decision_function([[9], [9.5], [10], [11]]), [40, 45, 50, 60])


@pytest.mark.parametrize("options", [{}, {"family": "logistic"}, {"transform": "power"}])
def test_a_far_row_draws_a_warning(options, tmp_path):
    gm.write_fit(gm.gmmsslm(DAT, ZM, **options), tmp_path / "fit.json")
    far = DAT.copy()
    far.iloc[3, 0] = -999
    with pytest.warns(gm.DataWarning, match=mentions(16, "newdata")):
        gm.predict(gm.read_fit(tmp_path / "fit.json"), far)


def test_augment_gives_distances_and_finds_a_mislabelled_row():
    zm, easiest = ZM.copy(), DAT.y0[ZM == 2].idxmax()
    zm[easiest] = 1
    table = gm.augment(fit := gm.gmmsslm(DAT, zm, ncov=1))
    assert table["_label_prob"].idxmin() == easiest
    assert table["_label_prob"].isna().equals(zm.isna())
    residuals = [(DAT - fit.mu[k]).to_numpy() for k in (1, 2)]
    squares = [(x @ np.linalg.inv(fit.sigma) * x).sum(1) for x in residuals]
    assert_allclose(table["_distance"], np.sqrt(np.min(squares, 0)))
