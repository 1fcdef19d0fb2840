"""PCA and sparse LDA, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import ElasticNet, lars_path
from wording import mentions

from gmmsslm import DataWarning, FitError
from gmmsslm.datasets import load_uci, pca, sparse_lda

WDBC = load_uci("wdbc")
REDUCTIONS = [lambda dat: pca(dat, 3), lambda dat: sparse_lda(dat, WDBC.zm, 3)]


def three_classes(n, p):
    """Correlated noise in which columns 3 and 7 part one class each from the others."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    x[:, 3] += 3 * (labels == 0)
    x[:, 7] += 3 * (labels == 1)
    return x, labels


def unit_columns(x):
    centred = np.asarray(x - x.mean(axis=0))
    return centred / np.linalg.norm(centred, axis=0)


@pytest.mark.parametrize("scale", [False, True])
def test_pca_is_scikit_learns(scale):
    train, held_out = WDBC.dat[:400], WDBC.dat[400:]
    spread = train.std() if scale else 1
    expected = PCA(svd_solver="full").fit(train / spread)
    result = pca(train, 4, scale=scale)
    scores = expected.transform(held_out / spread)[:, :4]
    np.testing.assert_allclose(result.transform(held_out), scores, atol=1e-8)
    np.testing.assert_allclose(result["scree"], expected.explained_variance_, rtol=1e-6)


def test_pca_stops_at_the_rank():
    dat = pd.DataFrame({"a": [1.0, 2, 4], "b": [2.0, 4, 8], "c": 1e8 + 0.1})
    assert pca(dat, 1, scale=True).scree[1] == pytest.approx(2)
    with pytest.raises(ValueError, match=mentions("n_components", 2, 1)):
        pca(dat, 2)


@pytest.mark.parametrize("n_features", [1, 4, 12])
def test_two_classes_follow_the_lasso_path(n_features):
    sonar = load_uci("sonar")
    response = unit_columns((sonar.clust == "M").astype(float))
    knots = lars_path(unit_columns(sonar.dat), response, method="lasso")[2].T
    expected = next(knot for knot in knots if np.count_nonzero(knot) == n_features)
    result = sparse_lda(sonar.dat, sonar.clust, n_features)
    assert result.features.equals(sonar.dat.columns[expected != 0])
    np.testing.assert_allclose(result.coefficients["LD1"].abs(), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("ridge", [1e-6, 0.5])
def test_each_direction_solves_the_whole_elastic_net_for_optimal_scores(ridge):
    x, labels = three_classes(150, 400)
    result = sparse_lda(x, labels, 30, ridge=ridge)
    assert len(result.features) == 30
    x, responses = unit_columns(x), result.scores.to_numpy()[labels] / np.sqrt(150)
    np.testing.assert_allclose(responses.T @ responses, np.eye(2), atol=1e-12)
    np.testing.assert_allclose(responses.sum(axis=0), 0, atol=1e-12)
    for response, beta in zip(responses.T, result.coefficients.to_numpy().T, strict=True):
        lasso = np.abs(x.T @ (response - x @ beta) - ridge * beta)[beta != 0].min()
        net = ElasticNet((lasso + ridge) / 150, l1_ratio=lasso / (lasso + ridge), tol=1e-10)
        np.testing.assert_allclose(net.fit(x, response).coef_, beta, atol=1e-6)
    class_means = pd.Series(x @ result.coefficients["LD1"].to_numpy()).groupby(labels).mean()
    assert np.corrcoef(class_means, result.scores["LD1"])[0, 1] > 0.9999


def test_with_every_feature_it_is_fishers_discriminant():
    dat = WDBC.dat.iloc[:, [0, 1, 4, 8]]
    ours = unit_columns(dat) @ sparse_lda(dat, WDBC.clust, 4).coefficients["LD1"].to_numpy()
    fisher = LinearDiscriminantAnalysis().fit_transform(dat, WDBC.clust)[:, 0]
    assert abs(np.corrcoef(ours, fisher)[0, 1]) == pytest.approx(1)


def test_planted_features_are_found_whatever_the_units_copies_and_class_names():
    x, labels = three_classes(300, 200)
    assert sparse_lda(x, labels, 2).features.to_list() == [3, 7]
    expected = sparse_lda(x, labels, 5).features
    changed = np.column_stack([x * np.logspace(-4, 4, 200) + 100, -x, np.full(300, 0.1)])
    assert sparse_lda(changed, np.array(list("cab"))[labels], 5).features.equals(expected)


def test_the_count_is_exact_even_with_ties():
    spect = load_uci("spect")
    for n_features in range(1, 23):
        assert len(sparse_lda(spect.dat, spect.zm, n_features).features) == n_features
    tied = np.vstack([np.eye(4), np.zeros((4, 4))])
    assert len(sparse_lda(tied, [0] * 4 + [1] * 4, 2).features) == 2


def test_labels_partly_missing_reordered_or_in_a_column():
    zm = WDBC.zm.where(WDBC.zm.index % 3 == 0)
    expected = sparse_lda(WDBC.dat[::3], WDBC.zm[::3], 4).coefficients
    for dat, labels in [
        (WDBC.dat, zm[::-1]),
        (WDBC.dat, zm.fillna(" ").to_list()),
        (WDBC.dat, zm.astype("category")),
        (WDBC.dat.assign(label=zm), "label"),
    ]:
        pd.testing.assert_frame_equal(sparse_lda(dat, labels, 4).coefficients, expected)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_transform_matches_columns_by_name_and_keeps_the_index(reduce):
    result, rows = reduce(WDBC.dat), WDBC.dat.iloc[[9, 2]]
    expected = result.transform(WDBC.dat).loc[[9, 2]]
    pd.testing.assert_frame_equal(result.transform(rows.iloc[:, ::-1].assign(note="x")), expected)
    np.testing.assert_allclose(result.transform(rows.to_numpy()), expected)
    assert result.transform(rows[:0]).shape == (0, 3)
    with pytest.raises(ValueError, match=mentions("'worst_radius'")):
        result.transform(rows.drop(columns="worst_radius"))
    with pytest.raises(ValueError, match=mentions(29, 30)):
        result.transform(rows.to_numpy()[:, 1:])


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_bad_columns_are_named(reduce):
    for value, cause in [("a", "numeric"), (np.inf, "infinite")]:
        with pytest.raises(ValueError, match=mentions("'x'", cause)):
            reduce(WDBC.dat.assign(x=value))


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_tables_are_read_as_a_fit_reads_them(reduce):
    result = reduce(WDBC.dat)
    retyped = WDBC.dat.astype("Float64").rename(columns=lambda name: f" {name.upper()}")
    np.testing.assert_allclose(result.transform(retyped).astype(float), result.transform(WDBC.dat))
    with pytest.warns(DataWarning, match=mentions("'Unnamed: 0'", "index_col=0")):
        reduce(WDBC.dat.reset_index(names="Unnamed: 0"))


@pytest.mark.parametrize(
    ("dat", "labels", "n_features", "error", "names"),
    [
        (WDBC.dat, WDBC.zm, 31, ValueError, ["n_features", 31, 30]),
        (WDBC.dat, WDBC.zm[1:], 2, ValueError, ["labels", 568, 569]),
        (WDBC.dat, WDBC.zm.set_axis(range(1, 570)), 2, ValueError, ["index", "labels.to_numpy()"]),
        (
            WDBC.dat,
            WDBC.zm.where(WDBC.zm == "benign"),
            2,
            FitError,
            ["labels", (1, "one"), ("two", 2)],
        ),
        (WDBC.dat, "kind", 2, ValueError, ["'kind'"]),
        (np.outer(WDBC.dat["mean_area"], [1, 2]), WDBC.zm, 2, FitError, [1, "n_features", "ridge"]),
    ],
)
def test_sparse_lda_refuses(dat, labels, n_features, error, names):
    with pytest.raises(error, match=mentions(*names)):
        sparse_lda(dat, labels, n_features)
