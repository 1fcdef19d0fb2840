"""nmc, lda and mean_loglik against scikit-learn, SciPy and slow obvious loops."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import chi2, multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid
from wording import mentions

import gmmsslm as gm
from gmmsslm._core.sample import Sample
from gmmsslm._fitting.discriminants import METHODS, fit_lda, fit_nmc
from gmmsslm._fitting.newton import Status

both = pytest.mark.parametrize("estimator", [gm.nmc, gm.lda])
every_method = pytest.mark.parametrize("method", METHODS)


def skewed_classes(g=3, p=4, n=150, labelled=30, seed=0):
    rng = np.random.default_rng(seed)
    clust = np.append(np.arange(g), rng.choice(g, n - g, p=softmax(np.arange(g) / 2)))
    x = rng.gamma(3, size=(n, p)) @ rng.normal(size=(p, p)) / 2 + 2 * rng.normal(size=(g, p))[clust]
    return x, np.where(np.arange(n) < labelled, clust, np.nan), clust


def weighted_fit(x, weights, spherical):
    g, p = weights.shape[1], x.shape[1]
    mu = x.T @ weights / weights.sum(0)
    sigma = sum((x - mu[:, k]).T * weights[:, k] @ (x - mu[:, k]) for k in range(g)) / len(x)
    if spherical:
        return np.full(g, 1 / g), mu, np.trace(sigma) / p * np.eye(p)
    return weights.mean(0), mu, sigma


def joint(x, pi, mu, sigma):
    return np.log(pi) + np.column_stack([multivariate_normal(m, sigma).logpdf(x) for m in mu.T])


def assert_fit(fit, expected, tolerance=1e-9):
    for found, wanted in zip((fit.pi, fit.mu, fit.sigma), expected, strict=True):
        assert_allclose(found, wanted, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("g", [2, 4])
def test_supervised_lda_is_scikit_learns(g):
    x, zm, clust = skewed_classes(g)
    reference = LinearDiscriminantAnalysis(solver="lsqr").fit(x[:30], clust[:30])
    fit = gm.lda(x, zm, "supervised")
    assert_fit(fit, (reference.priors_, reference.means_.T, reference.covariance_))
    assert_allclose(gm.predict(fit, x, "prob"), reference.predict_proba(x), atol=1e-9)


def test_supervised_nmc_is_scikit_learns():
    x, zm, clust = skewed_classes()
    fit = gm.nmc(x, zm, "supervised")
    assert_fit(fit, weighted_fit(x[:30], np.eye(3)[clust[:30]], True))
    assert (gm.predict(fit, x) == NearestCentroid().fit(x[:30], clust[:30]).predict(x)).all()


@both
@pytest.mark.parametrize("method", ["self_learning", "em"])
@pytest.mark.parametrize("g", [2, 3])
def test_iterations_match_a_plain_loop(estimator, method, g):
    x, zm, clust = skewed_classes(g)
    known = np.eye(g)[clust[:30]]
    expected = weighted_fit(x[:30], known, estimator is gm.nmc)
    for _ in range(300 if method == "em" else 30):
        scores = joint(x[30:], *expected)
        guessed = softmax(scores, 1) if method == "em" else np.eye(g)[scores.argmax(1)]
        expected = weighted_fit(x, np.vstack([known, guessed]), estimator is gm.nmc)
    assert_fit(estimator(x, zm, method), expected, 1e-6)


def test_em_for_lda_is_the_ignorable_fit():
    x, zm, _ = skewed_classes()
    ignorable = gm.gmmsslm(x, zm, type="ign", ncov=1, starts=1)
    assert_fit(gm.lda(x, zm, "em"), (ignorable.pi, ignorable.mu, ignorable.sigma), 1e-7)


@both
@pytest.mark.parametrize("g", [2, 3, 5])
def test_constraint_on_the_means(estimator, g):
    x, zm, clust = skewed_classes(g)
    assert_allclose(estimator(x, zm, "constrained").mu @ np.bincount(clust[:30]) / 30, x.mean(0))


@pytest.mark.parametrize("g", [2, 3, 5])
def test_constraint_on_the_covariances(g):
    x, zm, _ = skewed_classes(g)
    fit = gm.lda(x, zm, "constrained")
    between = np.cov(fit.mu, aweights=fit.pi, bias=True)
    assert_allclose(between + fit.sigma, np.cov(x.T, bias=True))


def test_constrained_fits_follow_their_formulas():
    x, zm, clust = skewed_classes()
    seen, known = x[:30], np.eye(3)[clust[:30]]
    root = sqrtm(np.cov(seen.T, bias=True))
    inverse = np.linalg.inv(root)
    stretch = root @ sqrtm(inverse @ np.cov(x.T, bias=True) @ inverse) @ inverse
    mapped = (seen - seen.mean(0)) @ stretch.T + x.mean(0)
    assert_fit(gm.lda(x, zm, "constrained"), weighted_fit(mapped, known, False))
    pi, mu, _ = weighted_fit(seen + x.mean(0) - seen.mean(0), known, True)
    variance = np.mean((seen - known @ mu.T) ** 2)
    assert_fit(gm.nmc(x, zm, "constrained"), (pi, mu, variance * np.eye(4)))


@every_method
def test_lda_does_not_depend_on_units(method):
    x, zm, _ = skewed_classes()
    other = (x @ np.random.default_rng(1).normal(size=(4, 4)) + 1e4) * [1e-6, 1, 1e3, 1e8]
    plain, changed = (gm.predict(gm.lda(y, zm, method), y, "prob") for y in (x, other))
    assert_allclose(changed, plain, atol=1e-6)


@every_method
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_nmc_does_not_depend_on_origin_or_a_common_unit(method, scale):
    x, zm, _ = skewed_classes()
    plain, changed = (gm.predict(gm.nmc(y, zm, method), y, "prob") for y in (x, (x + 1e7) * scale))
    assert_allclose(changed, plain, atol=1e-6)


@both
@every_method
def test_all_methods_agree_when_every_row_is_labelled(estimator, method):
    x, _, clust = skewed_classes()
    assert_fit(estimator(x, clust, method), weighted_fit(x, np.eye(3)[clust], estimator is gm.nmc))


@pytest.mark.parametrize(("batch_fit", "estimator"), [(fit_nmc, gm.nmc), (fit_lda, gm.lda)])
@every_method
def test_a_batch_of_counts_is_its_rows_repeated(batch_fit, estimator, method):
    x, zm, _ = skewed_classes()
    counts = np.random.default_rng(2).integers(0, 4, (5, len(x)))
    counts[:, :3] += 1
    counts[0] = np.arange(len(x)) < 3  # one row per class, which has no covariance
    codes = np.nan_to_num(zm, nan=-1).astype(int)
    mixture, status = batch_fit(Sample.from_codes(x.T[None], codes[None], 3, counts), method)
    assert status.tolist() == [Status.COLLAPSED, 0, 0, 0, 0]
    for i in range(1, 5):
        single = estimator(x.repeat(counts[i], 0), zm.repeat(counts[i]), method)
        assert_fit(single, (mixture.pi[i], mixture.mu[i].T, mixture.sigma[i, 0]), 1e-6)


@both
@every_method
def test_names_are_kept(estimator, method):
    x, zm, clust = skewed_classes()
    names = {0: "cat", 1: "dog", 2: "eel"}
    table = pd.DataFrame(x, columns=list("abcd")).assign(kind=pd.Series(zm).map(names))
    fit, plain = estimator(table, "kind", method), estimator(x, zm, method)
    assert_allclose(fit["mu"].loc["c", "dog"], plain.mu[2, 1])
    truth = pd.Series(clust).map(names)
    wrong = joint(x, plain.pi, plain.mu, plain.sigma).argmax(1) != clust
    error = sum(plain.pi[k] * wrong[clust == k].mean() for k in range(3))
    assert gm.erate(table[list("dcba")], clust=truth, paralist=fit) == pytest.approx(error)


@every_method
def test_nmc_takes_more_features_than_rows_and_any_columns(method):
    x, zm, _ = skewed_classes(2, 40, 12, 4)
    x = np.column_stack([x, x[:, 0], np.ones(12)])
    fit = gm.nmc(x, zm, method)
    assert_allclose(fit.mu[-2:], [fit.mu[0], [1, 1]])
    assert (gm.predict(fit, x[:4]) == zm[:4]).all()


@pytest.mark.parametrize("method", ["self_learning", "em"])
@both
def test_unlabelled_rows_make_up_for_one_label_per_class(estimator, method):
    fit = estimator([0, 100, -1, 1, 99, 101], [1, 2, None, None, None, None], method)
    assert_fit(fit, ([0.5, 0.5], [[0, 100]], [[2 / 3]]), 1e-7)


@both
@pytest.mark.parametrize("method", ["self_learning", "em"])
def test_stopping_early_warns(estimator, method):
    x, zm, _ = skewed_classes()
    with pytest.warns(gm.ConvergenceWarning, match=mentions("iter_max")):
        estimator(x, zm, method, iter_max=1)


@both
@every_method
def test_undetermined_data_are_refused(estimator, method):
    with pytest.raises(gm.FitError, match=mentions("'a'", "zm")):
        estimator([1, 2, 4], ["a", "a", None], method)
    with pytest.raises(gm.FitError, match=mentions("within", ("variance", "covariance"))):
        estimator([0.1, 0.1, 0.7, 0.7, 0.1, 0.7], [1, 1, 2, 2, None, None], method)
    with pytest.raises(gm.FitError):
        estimator([0.1] * 7, [1, 1, 2, 2, 2, None, None], method)


@every_method
def test_lda_names_a_collinear_column(method):
    x, zm, _ = skewed_classes()
    table = pd.DataFrame(x, columns=list("abcd")).assign(e=2 * x[:, 1])
    with pytest.raises(gm.FitError, match=mentions("'e'", "'b'")):
        gm.lda(table, zm, method)


@pytest.mark.parametrize("method", ["supervised", "constrained"])
@pytest.mark.parametrize("labelled", [3, 6])
def test_lda_says_how_many_labels_it_needs(method, labelled):
    x, zm, _ = skewed_classes(labelled=labelled)
    with pytest.raises(gm.FitError, match=mentions(7, "zm", labelled)):
        gm.lda(x, zm, method)


@both
def test_an_unknown_method_is_refused(estimator):
    with pytest.raises(ValueError, match=mentions("method", "'EM'", "'supervised'")):
        estimator([1, 2, 4, 7], [1, 1, 2, 2], "EM")


def test_mean_loglik_is_the_joint_density_of_row_and_label():
    x, zm, clust = skewed_classes()
    fit = gm.lda(x, zm)
    expected = joint(x, fit.pi, fit.mu, fit.sigma)[np.arange(len(x)), clust]
    assert gm.mean_loglik(x, clust, fit) == pytest.approx(expected.mean(), abs=1e-10)
    one_class = clust == 2
    assert gm.mean_loglik(x[one_class], clust[one_class], fit) == pytest.approx(
        expected[one_class].mean(), abs=1e-10
    )
    with pytest.raises(ValueError, match=mentions("clust", "label*")):
        gm.mean_loglik(x, zm, fit)


@both
def test_cross_validate_matches_leaving_out_each_row(estimator):
    x, zm, clust = skewed_classes(2, 3, 30, 16)
    fits = [estimator(np.delete(x, i, 0), np.delete(zm, i)) for i in range(30)]
    scores = np.array([joint(x[[i]], f.pi, f.mu, f.sigma)[0] for i, f in enumerate(fits)])
    found = gm.cross_validate(x, zm, clust, folds=30, methods={"ours": estimator}).loc["ours"]
    assert found.error == pytest.approx(np.mean(scores.argmax(1) != clust))
    assert found.loglik == pytest.approx(scores[np.arange(30), clust].mean())


@both
def test_plot_fit_draws_the_class_ellipses(estimator):
    x, zm, _ = skewed_classes(2, 2)
    fit = estimator(x, zm)
    ax = gm.plot_fit(fit, x, zm, ax=Figure().subplots())
    outlines = [line.get_xydata() for line in ax.lines if len(line.get_xydata()) > 20]
    for mean, outline in zip(fit.mu.T, outlines, strict=True):
        distances = cdist(outline, [mean], "mahalanobis", VI=np.linalg.inv(fit.sigma))
        assert_allclose(distances**2, chi2(2).ppf(0.95))
