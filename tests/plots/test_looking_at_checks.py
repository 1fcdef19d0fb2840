"""The table of checks, the plot of the classes' distances, and the raters' overall accuracies."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special, stats
from wording import mentions

import gmmsslm as gm

RNG = np.random.default_rng(0)
Y = pd.Series(RNG.integers(2, size=400))
X = pd.DataFrame(RNG.normal(size=(400, 2)) + [2, 0] * Y.to_numpy()[:, None], columns=["x", "u"])
Z = Y.mask(RNG.random(400) < 0.5)
BY_CLASS = Y.mask(RNG.random(400) < np.where(Y, 0.2, 0.8))
VOTES = pd.DataFrame(
    {f"reader {j}": Y.where(RNG.random(400) < 0.6 + j / 200, 1 - Y) for j in range(60)}
).mask(RNG.random((400, 60)) < 0.8)


def saved(fit, path, without=None):
    gm.write_fit(fit, path / "fit.json")
    if without:
        stored = json.loads((path / "fit.json").read_text())
        del stored["derived"][without], stored["checksum"]
        (path / "fit.json").write_text(json.dumps(stored))
    return gm.read_fit(path / "fit.json")


def quantiles(*arguments, **options):
    ax = gm.plot_fit(*arguments, kind="qq", ax=Figure().subplots(), **options)
    return [np.asarray(points.get_offsets()).T for points in ax.collections]


def test_the_checks_agree_with_a_formula_and_survive_saving(tmp_path):
    fit = gm.gmmsslm(X, Z)
    table = gm.summary(fit).checks
    assert len(table) == 9 and not table.failed.any()
    tau = gm.predict(fit, X, "prob")[1][Z.notna()]
    residuals = Z.dropna() - tau
    statistic = residuals.sum() ** 2 / ((2 * tau * (1 - tau) + residuals**2) / 3).sum()
    checks = table.set_index("check")
    row = checks.loc["class proportions"]
    assert_allclose([row.statistic, row.p_value], [statistic, stats.chi2.sf(statistic, 1)])
    row = checks.loc["labels by feature"]
    assert_allclose(row.p_value, min(1, 4 * stats.chi2.sf(row.statistic, 1)))
    assert checks.statistic["number of labels"] == Z.value_counts().min()
    assert checks.statistic["sign of xi1"] == fit.xi[1]

    pd.testing.assert_frame_equal(gm.summary(saved(fit, tmp_path)).checks, table)
    for unchecked in (saved(fit, tmp_path, "checks"), gm.lda(X, Y), gm.gmmsslm(X, Y, type="com")):
        pd.testing.assert_frame_equal(gm.summary(unchecked).checks, table[:0])


@pytest.mark.parametrize(
    ("dat", "zm", "check", "term"),
    [
        (X, BY_CLASS, "missingness by class", "1"),
        (X.assign(u=X.u.mask(X.index == 0, 90)), Z, "outliers", "u"),
        (X.assign(u=X.u.where(X.index < 40, 0)), Z, "tied values", "u"),
    ],
)
def test_a_caution_has_its_failed_check(dat, zm, check, term):
    with pytest.warns(gm.ModelWarning):
        fit = gm.gmmsslm(dat, zm, ncov=1)
    row = gm.summary(fit).checks.set_index("check").loc[check]
    assert row.failed and row.term == term


@pytest.mark.parametrize("options", [{}, {"family": "t"}])
def test_labelled_rows_give_the_ordinary_quantile_plot(options):
    fit = gm.gmmsslm(X, Y, type="com", **options)
    expected, observed = quantiles(fit)[1]
    residuals = X[Y == 1].to_numpy() - np.asarray(fit.mu)[:, 1]
    squares = (residuals @ np.linalg.inv(np.asarray(fit.sigma)[..., 1]) * residuals).sum(axis=1)
    assert_allclose(observed**2, np.sort(squares))
    reference = stats.f(2, np.asarray(fit["df"])[1], scale=2) if options else stats.chi2(2)
    assert_allclose(expected**2, reference.ppf((np.arange(len(squares)) + 0.5) / len(squares)))


def test_a_right_model_is_straight_despite_missing_labels_and_values():
    rng = np.random.default_rng(1)
    model = {"pi": [0.5, 0.5], "mu": [[0, 1.5], [0, 0]], "sigma": np.eye(2)}
    classes = rng.integers(2, size=20_000)
    dat = rng.normal(size=(20_000, 2)) + np.outer(classes, [1.5, 0])
    zm = np.where(np.abs(dat[:, 0] - 0.75) < 1, np.nan, classes + 1)
    dat[::3, 1] = np.nan
    for expected, observed in quantiles(model, dat, zm):
        assert_allclose(observed[expected < 2.5], expected[expected < 2.5], atol=0.06)
    expected, observed = quantiles(model, dat[zm > 0], zm[zm > 0])[0]
    assert np.abs(observed - expected)[expected < 2.5].max() > 0.1


def test_a_weight_counts_as_repeated_rows():
    weights = np.arange(400) % 3
    fit = gm.gmmsslm(X, Z, weights=weights, type="ign")
    rows = X.index.repeat(weights)
    repeated = quantiles(fit, X.loc[rows].reset_index(drop=True), Z[rows].to_numpy())
    assert_allclose(quantiles(fit)[0], repeated[0])


@pytest.mark.parametrize(
    ("options", "word"),
    [({"family": "logistic"}, "logistic"), ({"density_weight": 0.5}, "density_weight")],
)
def test_distances_without_a_reference_are_refused(options, word):
    fit = gm.gmmsslm(X, Y, type="com", **options)
    with pytest.raises(ValueError, match=mentions("qq", word)):
        quantiles(fit)
    gm.plot_fit(fit, kind="classes", ax=Figure().subplots())


@pytest.fixture(scope="module")
def panel_fit():
    return gm.gmmsslm(X, votes=VOTES, ncov=1)


def test_a_raters_interval_is_nearly_binomial_and_survives_saving(panel_fit, tmp_path):
    table = gm.rater_table(panel_fit, by="rater")
    errors = (special.logit(table.upper) - special.logit(table.lower)) / 2 / 1.96
    n_votes = table.votes + panel_fit.raters.strength
    binomial = (n_votes * table.accuracy * (1 - table.accuracy)) ** -0.5
    assert_allclose(errors, binomial, rtol=0.15)
    pd.testing.assert_frame_equal(gm.rater_table(saved(panel_fit, tmp_path), by="rater"), table)
    older = gm.rater_table(saved(panel_fit, tmp_path, "rater_covariances"), by="rater")
    assert (older.lower <= table.lower).all()


@pytest.mark.parametrize("by", ["class", "rater"])
def test_sixty_names_do_not_overlap(panel_fit, by):
    ax = gm.plot_raters(panel_fit, by=by)
    ax.figure.draw_without_rendering()
    boxes = [name.get_window_extent() for name in ax.get_xticklabels()]
    pyplot.close(ax.figure)
    assert len(boxes) == 60
    assert all(boxes[j].x1 <= boxes[j + 1].x0 for j in range(59))
    best = gm.rater_table(panel_fit, by="rater").rater.iloc[-1]
    assert ax.get_xticklabels()[0].get_text() == best
