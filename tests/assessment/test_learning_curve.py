"""learning_curve against loops over the training sets that it hands to a function."""

from collections import Counter

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.stats import sem
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from wording import mentions, says

import gmmsslm as gm

METHODS = ["supervised", "self_learning", "em", "constrained"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], [45, 30, 15])
    x = rng.gamma(3, size=(90, 2)) + np.array([[0, 0], [3, 0], [0, 4]])[codes]
    frame = pd.DataFrame(x, np.arange(90)[::-1] * 3, ["width", "height"])
    return frame.assign(kind=np.array(["ash", "elm", "oak"])[codes])


@pytest.fixture
def figures():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


def training_sets(table, labelled, sizes, repeats):
    """The (dat, zm) that a function is given, by number of unlabelled rows; and the curve."""
    seen = {size: [] for size in sizes}

    def spy(dat, zm):
        seen[zm.isna().sum()].append((dat, zm))
        return {
            "pi": pd.Series(1 / 3, ["ash", "elm", "oak"]),
            "mu": np.eye(2, 3),
            "sigma": np.eye(2),
        }

    return seen, gm.learning_curve(
        table, "kind", labelled, sizes, methods={"spy": spy}, repeats=repeats
    )


def scores(table, fit):
    return [(gm.predict(fit, table) != table.kind).mean(), gm.mean_loglik(table, "kind", fit)]


@pytest.mark.parametrize("estimator", [gm.nmc, gm.lda])
def test_every_column_matches_a_loop(table, estimator):
    seen, _ = training_sets(table, 15, [3, 40], 6)
    names = [f"{estimator.__name__}_{method}" for method in METHODS]
    curve = gm.learning_curve(table, "kind", 15, [40, 3], methods=names, repeats=6)
    expected = np.array(
        [
            [[scores(table, estimator(*rows, method)) for rows in seen[size]] for size in seen]
            for method in METHODS
        ]
    )
    assert curve.method.tolist() == np.repeat(names, 2).tolist()
    assert curve.unlabelled.tolist() == [3, 40] * 4
    steps = np.diff(expected, axis=1, prepend=np.nan)
    for suffix, values in (("", expected), ("_diff", expected - expected[0]), ("_step", steps)):
        columns, values = ["error" + suffix, "loglik" + suffix], values.reshape(8, 6, 2)
        assert_allclose(curve[columns], values.mean(1), atol=1e-6)
        assert_allclose(curve[[x + "_se" for x in columns]], sem(values, axis=1), atol=1e-6)
    counts = curve[["labelled", "fits", "failed", "unconverged"]].drop_duplicates()
    assert counts.to_numpy().tolist() == [[15, 6, 0, 0]]


def test_draws_are_nested_rows_of_the_set_with_replacement(table):
    seen, _ = training_sets(table, 10, [0, 5, 3000], 3)
    kinds = table.set_index("width").kind
    for (none, _), (few, _), (many, zm) in zip(*seen.values(), strict=True):
        assert many.width[:10].tolist() == none.width.tolist()
        assert not Counter(few.width[10:]) - Counter(many.width[10:])
        assert zm[:10].tolist() == kinds[none.width].tolist()
        assert many.width.value_counts().reindex(kinds.index).between(10, 65).all()
    assert not seen[0][0][0].equals(seen[0][1][0])


def test_draws_that_lack_a_class_are_replaced_and_counted(table):
    seen, curve = training_sets(table, 3, [0], 150)
    assert all(zm.nunique() == 3 for _, zm in seen[0])
    probability = 6 * (45 * 30 * 15) / 90**3
    mean, sd = 150 * (1 - probability) / probability, np.sqrt(150 * (1 - probability)) / probability
    assert abs(curve.redrawn[0] - mean) < 3 * sd


def test_draws_depend_on_the_seed_alone(table):
    def curve(sizes=(8,), methods=("lda_constrained",), **options):
        found = gm.learning_curve(table, "kind", 20, sizes, methods=methods, repeats=60, **options)
        return found[["error", "loglik", "loglik_se", "redrawn"]].iloc[-1].tolist()

    assert curve() == curve(n_jobs=2) == curve([2, 8], ["nmc_em", "lda_constrained"])
    assert curve() != curve(rng=1)


@pytest.mark.filterwarnings("ignore:(?s).*newdata:gmmsslm.DataWarning")
def test_singular_draws_are_counted_and_left_out(table):
    seen, _ = training_sets(table, 5, [20], 60)
    usable = [(dat, zm) for dat, zm in seen[20] if dat.width[:5].is_unique]
    methods = ["nmc_supervised", "lda_supervised", "lda_constrained", "lda_self_learning"]
    with pytest.warns(gm.ConvergenceWarning, match=mentions(60 - len(usable), 60)):
        curve = gm.learning_curve(table, "kind", 5, 20, methods=methods, repeats=60)
    assert curve.failed.tolist() == [0, 60 - len(usable), 60 - len(usable), 0]
    lda, nmc = (
        np.array([scores(table, f(*rows, "supervised"))[0] for rows in usable])
        for f in (gm.lda, gm.nmc)
    )
    assert_allclose(
        curve.loc[1, ["error", "error_diff"]].tolist(), [lda.mean(), (lda - nmc).mean()]
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_feature_that_is_constant_in_some_draws_fails_only_those(table, method):
    rare = table.assign(height=(np.arange(90) % 30 == 0) * 1.0)
    methods = {"batch": f"lda_{method}", "single": lambda dat, zm: gm.lda(dat, zm, method)}
    with pytest.warns(gm.ConvergenceWarning):
        curve = gm.learning_curve(rare, "kind", 20, 5, methods=methods, repeats=20)
    assert 0 < curve.failed[0] == curve.failed[1] < 20
    assert_allclose(curve.loglik[0], curve.loglik[1], rtol=1e-6)


def test_a_method_that_always_fails_gives_nan(table):
    with pytest.warns(gm.ConvergenceWarning, match=mentions("'lda_constrained'", 3)):
        curve = gm.learning_curve(table, "kind", 3, 0, methods=["lda_constrained"], repeats=3)
    assert curve.filter(regex="error|loglik").isna().all(axis=None)


def test_the_first_papers_fits_by_name(table):
    seen, _ = training_sets(table, 60, [30], 3)
    methods = ["ign", "full", "labelled", "majority", "com"]
    curve = gm.learning_curve(table, "kind", 60, 30, methods=methods, repeats=3).set_index("method")
    kinds = table.set_index("width").kind
    fitters = {
        "ign": lambda dat, zm: gm.gmmsslm(dat, zm, type="ign"),
        "full": gm.gmmsslm,
        "labelled": lambda dat, zm: gm.gmmsslm(dat[:60], zm[:60], type="com"),
        "com": lambda dat, zm: gm.gmmsslm(dat, kinds[dat.width].to_numpy(), type="com"),
    }
    for name, fitter in fitters.items():
        expected = np.mean([scores(table, fitter(*rows)) for rows in seen[30]], axis=0)
        assert_allclose(curve.loc[name, ["error", "loglik"]].tolist(), expected)
    assert curve.error["majority"] == 0.5


def test_a_classifier_without_a_likelihood_on_arrays(table):
    def other(dat, zm):
        return LinearDiscriminantAnalysis(solver="lsqr").fit(dat[zm.notna()], zm.dropna())

    x, methods = table[["width", "height"]].to_numpy(), {"other": other, "ours": "lda_supervised"}
    curve = gm.learning_curve(x, table.kind, 40, 4, methods=methods, against="ours", repeats=5)
    assert curve.error_diff.tolist() == [0, 0]
    assert curve.loglik.isna().tolist() == [True, False]


def test_unconverged_fits_are_counted_and_mistakes_raised(table):
    methods = {"hasty": lambda dat, zm: gm.nmc(dat, zm, "em", iter_max=1)}
    curve = gm.learning_curve(table, "kind", 10, 9, methods=methods, repeats=4)
    assert curve[["unconverged", "failed"]].to_numpy().tolist() == [[4, 0]]
    with pytest.raises(ValueError, match=mentions("method", "'EM'")):
        gm.learning_curve(table, "kind", 10, 9, methods={"typo": lambda *x: gm.nmc(*x, "EM")})


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"labelled": 2}, ["labelled", 3, 2]),
        ({"unlabelled": [4, -1]}, ["unlabelled", -1]),
        ({"unlabelled": []}, ["unlabelled", "empty"]),
        ({"methods": ["lda"]}, ["'lda'", "'nmc_supervised'"]),
        ({"methods": {"mine": "lda"}}, ["methods['mine']"]),
        ({"methods": []}, ["methods", "empty"]),
        ({"against": "full"}, ["against", "'full'", "'lda_supervised'"]),
        ({"repeats": 0}, ["repeats", 0]),
    ],
)
def test_bad_arguments(table, options, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.learning_curve(table, "kind", **{"labelled": 20, **options})


def test_bad_data(table):
    with pytest.raises(ValueError, match=mentions("clust", "label*")):
        gm.learning_curve(table.assign(kind=table.kind.mask(table.width < 1)), "kind", 20)
    with pytest.raises(ValueError, match=mentions("clust", ("one", 1, "single"), "class")):
        gm.learning_curve(table.assign(kind="ash"), "kind", 20)
    with pytest.raises(ValueError, match=mentions("labelled=30")):
        gm.learning_curve(np.arange(90.0) ** 0.5, np.arange(90) // 3, 30)
    doubled = table.assign(span=2 * table.width)
    with pytest.raises(gm.FitError, match=mentions("'span'", "'width'")):
        gm.learning_curve(doubled, "kind", 20)
    assert gm.learning_curve(doubled, "kind", 20, 2, methods=["nmc_em"], repeats=2).failed[0] == 0


@pytest.mark.parametrize("measure", ["error", "loglik"])
def test_the_plot_shows_means_bands_and_failures(table, figures, measure):
    methods = {"_cost in $ or $": "nmc_supervised", "b": "nmc_constrained"}
    curve = gm.learning_curve(table, "kind", 9, [0, 4, 64], methods=methods, repeats=5)
    curve.loc[4, "failed"] = 2
    ax = gm.plot_learning_curve(curve, measure)
    ax.figure.canvas.draw()
    assert_allclose(ax.lines[1].get_xydata(), curve.loc[3:, ["unlabelled", measure]])
    assert_allclose(ax.collections[1].get_offsets(), [[4, curve.loc[4, measure]]])
    band = ax.collections[2].get_paths()[0].vertices
    mean, se = curve.loc[5, [measure, measure + "_se"]]
    assert_allclose(np.unique(band[band[:, 0] == 64, 1]), [mean - se, mean + se])
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert len(legend) == 2 and legend[0] == r" _cost in \$ or \$"
    assert says(legend[1], "b", 2, 15, "fail*")
    assert ax.get_xlim()[0] < 0 < 64 < ax.get_xlim()[1]


def test_the_plot_refuses_what_it_cannot_show(table, figures):
    curve = gm.learning_curve(table, "kind", 20, 2, methods=["majority"], repeats=2)
    with pytest.raises(
        ValueError, match=mentions("curve", "method", ("several", "duplicate*", "more than one"))
    ):
        gm.plot_learning_curve(pd.concat([curve, curve]))
    with pytest.raises(ValueError, match=mentions("learning_curve")):
        gm.plot_learning_curve(table)
    with pytest.raises(ValueError, match=mentions("loglik", "finite")):
        gm.plot_learning_curve(curve, "loglik")
