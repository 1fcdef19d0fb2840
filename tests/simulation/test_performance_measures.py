"""The measures of Morris, White and Crowther (2019), against a loop over public fits."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from wording import mentions

import gmmsslm as gm

MODEL = {"pi": [0.4, 0.6], "mu": [0, 2], "sigma": [1, 2], "xi": [1, 1.5]}


def by_the_paper(t, s, lower, upper, truth):
    """Table 6 of the paper, for the estimates t and their standard errors s."""
    n = len(t)
    empirical = np.sqrt(sum((t - t.mean()) ** 2) / (n - 1))
    model = np.sqrt(sum(s**2) / n)
    mse = sum((t - truth) ** 2) / n
    mse_error = np.sqrt(sum(((t - truth) ** 2 - mse) ** 2) / (n * (n - 1)))
    coverage = sum((lower <= truth) & (truth <= upper)) / n
    rejection = 1 - sum((lower <= 0) & (upper >= 0)) / n
    return {
        "bias": t.mean() - truth,
        "bias_se": np.sqrt(sum((t - t.mean()) ** 2) / (n * (n - 1))),
        "empirical_se": empirical,
        "empirical_se_se": empirical / np.sqrt(2 * (n - 1)),
        "model_se": model,
        "model_se_se": np.sqrt(np.var(s**2, ddof=1) / (4 * n * model**2)),
        "rmse": np.sqrt(mse),
        "rmse_se": mse_error / (2 * np.sqrt(mse)),
        "coverage": coverage,
        "coverage_se": np.sqrt(coverage * (1 - coverage) / n),
        "rejection": rejection,
        "rejection_se": np.sqrt(rejection * (1 - rejection) / n),
    }


class Recorder:
    """A classifier that keeps the samples that it is given."""

    def __init__(self):
        self.samples = []

    def __call__(self, dat, zm):
        self.samples.append((dat, zm))
        return gm.gmmsslm(dat, zm, type="ign")


def test_the_measures_are_those_of_a_loop_over_public_fits():
    recorder = Recorder()
    methods = {"ign": "ign", "full": "full", "unbatched": {"type": "full"}, "recorder": recorder}
    table = gm.tidy(gm.simulate_efficiency(MODEL, B=12, methods=methods))
    for method, fit_type in {"ign": "ign", "full": "full", "unbatched": "full"}.items():
        fits = [gm.gmmsslm(dat, zm, type=fit_type) for dat, zm in recorder.samples]
        t = np.array([gm.coef(fit) for fit in fits])
        s = np.sqrt([np.diag(gm.vcov(fit)) for fit in fits])
        limits = np.array([gm.confint(fit, method="wald") for fit in fits])
        truth = [0.4, 0.6, 0, 2, 1, 2, 1, 1.5][: t.shape[1]]
        rows = table[table.method == method]
        assert rows.truth.tolist() == pytest.approx(truth)
        for j, (_, row) in enumerate(rows.iterrows()):
            expected = by_the_paper(t[:, j], s[:, j], *limits[:, j].T, truth[j])
            if row.term.startswith(("pi", "sigma")):
                expected |= {"rejection": np.nan, "rejection_se": np.nan}
            assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4, nan_ok=True)


def test_calibrated_intervals_are_those_of_confint(monkeypatch, capsys):
    def shifted(fit, level):
        return gm.confint(fit, level=level, method="wald") + 100

    options = {"B": 3, "methods": ["ign", "full"], "intervals": "calibrated"}
    real = gm.simulate_efficiency(MODEL, **options, progress=True).estimates
    assert (real.n_intervals == 3).all()
    assert "3/3" in capsys.readouterr().err
    monkeypatch.setattr("gmmsslm._simulation.performance.confint", shifted)
    table = gm.simulate_efficiency(MODEL, **options).estimates
    assert table.query("method == 'full'").coverage.max() == 0
    assert table.query("method == 'ign'").coverage.min() > 0


def test_a_grid_is_tidied_drawn_and_resumed(tmp_path):
    designs = [MODEL | {"mu": [0, delta], "delta": delta} for delta in (1, 2)]
    options = {"B": 6, "methods": ["ign", "full", "majority"], "checkpoint": tmp_path}
    grid = gm.simulate_grid(designs, **options)
    pd.testing.assert_frame_equal(gm.simulate_grid(designs, **options), grid, check_exact=True)
    long = gm.tidy(grid)
    assert long.method.tolist() == 2 * (6 * ["ign"] + 8 * ["full"] + ["majority"])
    assert long.query("term == 'mu[x1, 2]'").truth.tolist() == [1, 1, 2, 2]
    for table in (grid, long):
        curve = gm.plot_efficiency(table, "rmse", term="xi1").lines[0]
        assert curve.get_ydata().tolist() == grid["rmse[full: xi1]"].tolist()
        curve = gm.plot_efficiency(table, "excess").lines[2]
        assert curve.get_ydata().tolist() == grid["excess[majority]"].tolist()
    pyplot.close("all")
    with pytest.raises(ValueError, match=mentions("'xi2'", "'xi1'")):
        gm.plot_efficiency(grid, "bias", term="xi2")


def test_every_function_takes_the_model_in_the_same_ways():
    tools = [
        lambda *model, **parts: gm.are(*model, **parts, points=1024).full_vs_com,
        lambda *model, **parts: gm.simulate(*model, **parts, n=50, rng=0).zm.sum(),
        lambda *model, **parts: gm.simulate_efficiency(*model, **parts, B=2).full_vs_com,
        lambda *model, **parts: gm.power(*model, **parts, n=200, B=2).error_full[0],
        lambda *model, **parts: gm.simulate_grid(*model or [parts], B=2).full_vs_com[0],
    ]
    for tool in tools:
        assert tool(MODEL) == tool(**MODEL) == tool(paralist=MODEL | {"xi": [0, 0]}, xi=MODEL["xi"])


def test_a_simulated_data_set_is_fitted_and_the_fit_is_a_design():
    data = gm.simulate(MODEL, 200, rng=0)
    fit = gm.gmmsslm(data)
    assert fit.loglik == gm.gmmsslm(data.dat, data.zm).loglik
    parts = {name: getattr(fit, name) for name in MODEL}
    pd.testing.assert_frame_equal(gm.simulate_grid(fit, B=2), gm.simulate_grid([parts], B=2))
