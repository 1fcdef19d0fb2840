"""What the diagnostic figures draw, against obvious formulas."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from wording import mentions

import gmmsslm as gm

TRUTH = {
    "pi": [0.6, 0.4],
    "mu": [[0, 2], [0, 1], [1, 0]],
    "sigma": np.dstack([np.eye(3), np.eye(3) + 0.5]),
}


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def data():
    rows = gm.rmix(200, **TRUTH, rng=1)
    hidden = gm.rlabel(rows.Y, **TRUTH, xi=[1, 1], rng=2)
    return rows.Y, np.where(hidden, np.nan, rows.clust)


def test_table_matches_obvious_formulas(data):
    dat, zm = data
    entropy, missing = gm.get_entropy(dat, **TRUTH), np.isnan(zm)
    table = gm.missingness_table(dat, 2, TRUTH, zm, 2, (0.5, 4))
    grid = np.linspace(0.5, 4, 200)[:, None]
    weights = stats.norm.pdf(grid, -np.log(entropy), 0.5 / stats.norm.ppf(0.75))
    regression = LogisticRegression(C=1e12, tol=1e-10).fit(-np.log(entropy)[:, None], missing)
    np.testing.assert_allclose(table.kernel, weights @ missing / weights.sum(1), atol=1e-3)
    np.testing.assert_allclose(table.logistic, regression.predict_proba(grid)[:, 1], atol=1e-5)
    np.testing.assert_allclose(table.ecdf_unlabelled, (entropy[missing] <= np.exp(-grid)).mean(1))
    np.testing.assert_allclose(table.ecdf_labelled, (entropy[~missing] <= np.exp(-grid)).mean(1))


def test_box_kernel_by_hand():
    entropy, zm = np.exp([-1, -1.2, -1.4, -5]), [None, "a", None, "b"]
    table = gm.missingness_table(entropy, zm=zm, bandwidth=0.5, range_x=(1, 5), kernel="box")
    np.testing.assert_array_equal(table.kernel[[0, 5, 50, 99]], [1 / 2, 2 / 3, np.nan, 0])


@pytest.mark.parametrize("ncov", [1, 2])
def test_the_logistic_curve_of_a_full_fit_is_its_mechanism(data, ncov):
    fit = gm.gmmsslm(*data, ncov=ncov)
    tau, entropy = (gm.predict(fit, data[0], type) for type in ("prob", "entropy"))
    covariate = np.log(entropy) if ncov == 2 else special.logit(tau[:, 0]) ** 2
    table = gm.missingness_table(fit)
    shown = entropy >= table.entropy.min()
    drawn = np.interp(-np.log(entropy), table.neg_log_entropy, table.logistic)
    expected = special.expit(fit.xi[0] + fit.xi[1] * covariate)
    np.testing.assert_allclose(drawn[shown], expected[shown], atol=1e-3)
    assert shown.mean() == 0.95


def test_a_model_its_rows_and_its_entropies_agree(data):
    dat, zm = data
    gaussian, student = gm.gmmsslm(dat, zm, type="ign", xi=[9, 9]), gm.t_mixture(dat, zm)
    entropies = gm.predict(gaussian, dat, "entropy"), student.entropy
    for model, entropy in zip((gaussian, student), entropies, strict=True):
        expected = gm.missingness_table(model)
        pd.testing.assert_frame_equal(gm.missingness_table(dat, parlist=model, zm=zm), expected)
        pd.testing.assert_frame_equal(gm.missingness_table(entropy, zm=zm), expected)


def test_weights_are_repeated_rows(data):
    weights = np.arange(200) % 3
    repeated = [np.repeat(part, weights, axis=0) for part in data]
    pd.testing.assert_frame_equal(
        gm.missingness_table(gm.gmmsslm(*data, type="ign", weights=weights)),
        gm.missingness_table(gm.gmmsslm(*repeated, type="ign")),
        atol=1e-4,
    )


def test_entropies_that_underflow_keep_their_place():
    model = {"pi": [0.5, 0.5], "mu": [-1, 1], "sigma": 1}
    table = gm.missingness_table([0, 1, -500, 500], parlist=model, zm=[None, None, 1, 2])
    assert table.neg_log_entropy.max() == pytest.approx(1000 - np.log(1001))
    assert table.logistic.iloc[[0, -1]].round(3).tolist() == [1, 0]


def test_the_panels_show_the_table_and_the_quartiles(data):
    dat, zm = data
    entropy, missing = gm.get_entropy(dat, **TRUTH), np.isnan(zm)
    left, right = gm.plot_missingness(dat, 2, TRUTH, zm, 5, (0, 5), (0.1, 0.9), "box")
    table = gm.missingness_table(dat, 2, TRUTH, zm, 5, (0, 5), kernel="box")
    np.testing.assert_array_equal(right.lines[0].get_ydata(), table.kernel)
    np.testing.assert_array_equal(right.lines[1].get_ydata(), table.logistic)
    ease = -np.log(entropy[missing])
    np.testing.assert_allclose(right.lines[3].get_xdata(), ease[ease <= 5])
    assert right.get_ylim() == (0.1, 0.9)
    for box, side in zip(left.patches, (~missing, missing), strict=True):
        quartiles = np.quantile(entropy[side], [0.25, 0.75], method="averaged_inverted_cdf")
        np.testing.assert_allclose(np.unique(box.get_path().vertices[:, 1]), quartiles)
    axes = pyplot.subplots(1, 2)[1]
    assert gm.plot_missingness(entropy, zm=zm, kind="ecdf", ax=axes) is axes
    np.testing.assert_allclose(axes[0].lines[1].get_xdata()[1:], np.sort(entropy[missing]))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"g": 3}, ["g", 3, 2]),
        ({"g": TRUTH}, ["g", "parlist="]),
        ({"parlist": None}, ["parlist=", "zm=", ("entropies", "entropy")]),
        ({"parlist": None, "dat": np.arange(200.0)}, ["parlist", "nats"]),
        ({"zm": [1] * 200}, ["zm", "missing", "'com'"]),
        ({"bandwidth": 0}, ["bandwidth"]),
        ({"range_x": (3, 1)}, ["range_x"]),
        ({"kernel": "tent"}, ["kernel", "'tent'"]),
        ({"kind": "violin"}, ["kind", "'violin'"]),
        ({"ax": [None]}, ["ax", "axes"]),
    ],
)
def test_bad_input_opens_no_figure(data, options, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.plot_missingness(**{"dat": data[0], "zm": data[1], "parlist": TRUTH, **options})
    assert not pyplot.get_fignums()


def boundary_points(ax):
    paths = [path for drawn in ax.collections for path in drawn.get_paths()]
    return np.vstack([path.vertices for path in paths if len(path.vertices) > 50])


def test_plot_fit_draws_the_marginal_of_the_chosen_features(data):
    dat, zm = data
    fit, pair = gm.gmmsslm(dat, zm), [2, 0]
    ax = gm.plot_fit(fit, features=pair)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), dat[np.isnan(zm)][:, pair])
    joint = []
    for k in range(2):
        mu, sigma = fit.mu[pair, k], fit.sigma[..., k][np.ix_(pair, pair)]
        np.testing.assert_array_equal(
            ax.collections[k + 1].get_offsets(), dat[zm == k + 1][:, pair]
        )
        centred = ax.lines[k].get_xydata() - mu
        distances = (centred @ np.linalg.inv(sigma) * centred).sum(1)
        np.testing.assert_allclose(stats.chi2.cdf(distances, 2), 0.95)
        joint.append(fit.pi[k] * stats.multivariate_normal(mu, sigma).pdf(boundary_points(ax)))
    np.testing.assert_allclose(*joint, rtol=1e-2)


def test_three_classes_have_all_three_boundaries_and_no_others():
    model = {"pi": [1 / 3] * 3, "mu": [[0, 3, 0], [0, 0, 3]], "sigma": np.eye(2)}
    tau = gm.get_clusterprobs(boundary_points(gm.plot_fit(model)), **model)
    np.testing.assert_allclose(*np.sort(tau)[:, 1:].T, atol=0.02)
    assert set(tau.argmin(1)) == {0, 1, 2}


def test_names_stay_text(data):
    dat = pd.DataFrame(data[0], columns=["$a_{$", "b", "c"])
    dat["z"] = pd.Series(data[1]).map({1: "_low", 2: r"$\bad$"})
    ax = gm.plot_fit(gm.initialvalue(dat, "z"), dat, "z", features=["c", "$a_{$"])
    ax.figure.canvas.draw()
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()][:3] == [
        "unlabelled",
        r"\$\bad\$",
        "_low",
    ]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"features": "x1"}, ["features", "'x1'"]),
        ({"features": ["x1", "y"]}, ["'y'"]),
        ({"features": [0, 3]}, ["column", 3]),
        ({"zm": [1]}, ["zm", "dat"]),
        ({"paralist": {"pi": [0.5, 0.5], "mu": [0, 1], "sigma": 1}}, ["numeric", "dat"]),
    ],
)
def test_plot_fit_refuses(options, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.plot_fit(**{"paralist": TRUTH, **options})


def test_scree_shows_proportions_of_all_the_variance(data):
    ax = gm.plot_scree(gm.datasets.pca(data[0], 1), most=2)
    variances = np.linalg.eigvalsh(np.cov(data[0].T))[::-1]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), variances[:2] / variances.sum())
    assert ax.lines[1].get_xdata().tolist() == [1]
    with pytest.raises(ValueError, match=mentions("datasets.pca")):
        gm.plot_scree(data[0])
