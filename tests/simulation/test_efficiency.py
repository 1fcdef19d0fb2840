"""Asymptotic and simulated efficiency: against reference values, and against each other."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from designs import truth
from distributed import Client
from numpy.testing import assert_allclose
from scipy import stats
from wording import mentions

import gmmsslm as gm
from gmmsslm._families.gaussian.natural import layout_of
from gmmsslm._results.paralist import read_parameters
from gmmsslm._simulation import grid
from gmmsslm._simulation.excess import error_curvature

RATIOS = ["full_vs_com", "full_vs_ign", "full_vs_mcar"]
DESIGNS = [
    {"delta": x, "pi": [0.5, 0.5], "mu": [0, x], "sigma": [1, 2], "xi": [2, 2]} for x in (1, 2, 3)
]


def values(result):
    return [result[name] for name in ("missing", *RATIOS)]


@pytest.mark.parametrize("p", [1, 4])
def test_quadrature_matches_the_reference(p):
    for _, row in pd.read_csv(Path(__file__).parents[1] / "golden/are-reference.csv").iterrows():
        found = gm.are_curves(row.delta, [(row.xi0, row.xi1)], p=p).iloc[0]
        assert_allclose(values(found), row.iloc[3:], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("p", "pi1"), [(1, 0.5), (1, 0.1), (2, 0.3), (5, 0.8)])
def test_integration_matches_quadrature(p, pi1):
    model = truth(p, 2, 1) | {"pi": [pi1, 1 - pi1]}
    assert_allclose(values(gm.are(**model, method="qmc")), values(gm.are(**model)), rtol=5e-3)


def test_are_does_not_depend_on_coordinates_and_takes_a_fit():
    model, turn = truth(2, 3), np.array([[1e3, 2], [0, 1e-3]])
    sigma = np.dstack([turn @ x @ turn.T for x in model["sigma"].T])
    moved = model | {"mu": turn @ model["mu"] + 50, "sigma": sigma}
    assert_allclose(values(gm.are(**moved)), values(gm.are(**model)), rtol=0.01)
    rows = gm.rmix(20_000, paralist=model, rng=0)
    zm = np.where(gm.rlabel(rows.Y, **model, rng=1), np.nan, rows.clust)
    assert_allclose(values(gm.are(gm.gmmsslm(rows.Y, zm))), values(gm.are(**model)), rtol=0.1)
    with pytest.raises(ValueError, match=mentions("xi")):
        gm.are(gm.gmmsslm(rows.Y, zm, xi=[1, 1], type="ign"))


def test_an_uninformative_mechanism_gains_nothing():
    result = gm.are(**truth(2, 3) | {"xi": [0, 0]}, points=1024)
    assert_allclose([result.missing, result.full_vs_ign, result.full_vs_mcar], [0.5, 1, 1])


@pytest.mark.parametrize(("g", "ncov"), [(2, 2), (3, 1), (3, 2)])
def test_error_curvature_matches_differences_of_the_true_error(g, ncov):
    model, layout, rng = truth(2, g, ncov), layout_of(2, g, ncov == 1), np.random.default_rng(0)
    mixture = read_parameters(**model).rule
    step = 0.02 * rng.normal(size=layout.size)
    errors = []
    for side in (-1, 0, 1):
        point = layout.points(mixture.select(None)) + side * step
        pi, mu, sigma = layout.components(point).mixture().select(0)
        rule = {"pi": pi, "mu": mu.T, "sigma": sigma[0] if ncov == 1 else sigma.T}
        errors.append(gm.true_error(rule, model, points=2**17))
    curvature = error_curvature(layout, mixture, 2**14, rng)
    assert np.diff(errors, 2)[0] == pytest.approx(step @ curvature @ step, rel=0.03)


def test_simulation_approaches_the_asymptotic_values():
    theory, simulated = gm.are(**truth()), gm.simulate_efficiency(**truth(), n=1000, B=300)
    assert simulated.missing == pytest.approx(gm.missing_rate(**truth()), abs=0.005)
    for name in RATIOS[:2]:
        assert (
            abs(simulated[name] - theory[name]) < 3 * simulated[f"{name}_se"] < 0.3 * theory[name]
        )


def test_true_error_by_hand():
    # Equal means and variances 1 and 4: the rule says class 1 where |y| < c.
    model, c = {"pi": [0.5, 0.5], "mu": [0, 0], "sigma": [1, 4]}, np.sqrt(8 * np.log(2) / 3)
    assert gm.true_error(model, model) == pytest.approx(
        stats.norm.sf(c) + stats.norm.cdf(c / 2) - 0.5, abs=2e-5
    )
    threshold_at_1 = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": 1}
    exact = (stats.norm.sf(1) + stats.norm.cdf(0.5)) / 2
    assert gm.true_error(threshold_at_1, model) == pytest.approx(exact, abs=1e-14)
    swapped = {"pi": pd.Series([0.5, 0.5], [2, 1]), "mu": [2, 0], "sigma": [1, 1]}
    assert gm.true_error(swapped, model) == pytest.approx(exact, abs=2e-5)


def test_lemma_1_entropy_falls_as_the_classes_move_apart():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    axis = np.array([[0.5, -0.5], [0, 0], [0, 0]])
    entropy = [
        gm.get_entropy(rows, pi=[0.5, 0.5], mu=axis * delta, sigma=np.eye(3))
        for delta in np.linspace(0.1, 12, 40)
    ]
    assert (np.diff(entropy, axis=0) < 0).all()


def test_a_holdout_judges_the_same_fits_with_noise():
    noisy, exact = (gm.simulate_efficiency(**truth(), B=100, holdout=x) for x in (0.2, None))
    pd.testing.assert_frame_equal(noisy.true.errors, exact.errors)
    assert_allclose(noisy.errors.mean(), exact.errors.mean(), atol=0.02)
    assert noisy.full_vs_com_se > 2 * exact.full_vs_com_se
    excess = exact.errors.mean() - exact.errors.bayes[0]
    assert exact.full_vs_ign == pytest.approx(excess["ign"] / excess["full"])


def test_the_error_of_integration_averages_out(monkeypatch):
    # Few points and blocks of one sample, as at a very large n.
    monkeypatch.setattr("gmmsslm._simulation.replication._NODES_PER_CLASS", 16)
    monkeypatch.setattr("gmmsslm._resampling.replicates._ROWS_PER_BLOCK", 200)
    bayes = gm.simulate_efficiency(**truth(), B=50, start="truth").errors.bayes
    assert abs(bayes.mean() - gm.true_error(truth(), truth())) < 3 * bayes.sem()


def test_failed_fits_are_counted_and_still_scored():
    result = gm.simulate_efficiency(**truth(2, 3), n=14, B=30, start="truth", iter_max=30)
    assert result.failed == (result.endings != "converged").sum().sum() > 0
    assert "collapsed" in result.endings.to_numpy()
    assert result.errors.notna().all().all()


def test_an_interrupted_grid_resumes(tmp_path, monkeypatch):
    expected, real, calls = gm.simulate_grid(DESIGNS, B=10), grid._simulate_cell, []

    def interrupted_once(*arguments):
        calls.append(arguments[0]["paralist"].mu[0, 1])
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(grid, "_simulate_cell", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        gm.simulate_grid(DESIGNS, B=10, checkpoint=tmp_path)
    resumed = gm.simulate_grid(DESIGNS[::-1], B=10, checkpoint=tmp_path, progress=True)
    pd.testing.assert_frame_equal(resumed[::-1].reset_index(drop=True), expected, check_exact=True)
    gm.simulate_grid(DESIGNS[:1], B=11, checkpoint=tmp_path)
    assert calls == [1, 2, 3, 3, 1]


def test_a_design_cannot_carry_an_option_that_would_be_ignored():
    with pytest.raises(ValueError, match=mentions("'starts'")):
        gm.simulate_grid([DESIGNS[0] | {"starts": 1}])


def test_workers_and_a_dask_cluster_give_the_serial_result():
    serial = gm.simulate_grid(DESIGNS, B=10)
    pd.testing.assert_frame_equal(gm.simulate_grid(DESIGNS, B=10, n_jobs=2), serial)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(**cluster, dashboard_address=None) as client, joblib.parallel_config("dask"):
        pd.testing.assert_frame_equal(gm.simulate_grid(DESIGNS, B=10, n_jobs=-1), serial)
        done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) > 0


def test_a_design_is_simulated_under_its_own_mechanism():
    model = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 2]}
    xis = {"class": [-2, 2], "entropy": [-2, 2], "mixed": [-2, 2, 0.8]}
    table = gm.simulate_grid([model | {"xi": xi, "mechanism": x} for x, xi in xis.items()], B=10)
    expected = [
        gm.missing_rate(paralist=model | {"xi": xi, "mechanism": x}) for x, xi in xis.items()
    ]
    assert table.missing.tolist() == pytest.approx(expected, abs=0.04)
    assert np.diff(sorted(expected)).min() > 0.2
    with pytest.raises(ValueError, match=mentions("'family'")):
        gm.simulate_grid([model | {"xi": [1, 1], "family": "t"}])
