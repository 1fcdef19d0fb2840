"""What a result or a study says of its rows still holds in the next call, or that is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from wording import mentions

import gmmsslm as gm

rng = np.random.default_rng(0)
y = pd.Series(rng.integers(2, size=400))
X = pd.DataFrame({"x": rng.normal(2 * y), "u": rng.normal(size=400)})
z = y.mask(rng.random(400) < 0.5)
V = pd.DataFrame({name: y.mask(rng.random(400) < 0.2, 1 - y) for name in "abcde"})


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(X, z)


@pytest.fixture(scope="module")
def on_noise():
    return gm.gmmsslm(X[["u"]], z, type="ign")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gm.cross_validate(X, z, y, methods=[x]),
        lambda x: gm.assess(X, z, method=x),
        lambda x: gm.autofit(X, z, candidates=[x, "LDA"]),
    ],
)
def test_a_result_as_a_method_keeps_its_columns_and_parts(call, fit, on_noise):
    with pytest.raises(ValueError, match=mentions("columns")):
        call(on_noise)
    with pytest.raises(ValueError, match=mentions("weights")):
        call(gm.update(fit, weights=1 + y))


def test_a_bare_classifier_among_results_of_different_columns(fit, on_noise):
    with pytest.raises(ValueError, match=mentions("columns", "'LogisticRegression'")):
        gm.cross_validate([on_noise, fit, LogisticRegression()], clust=y)
    assert len(gm.cross_validate([on_noise, fit, "majority"], clust=y)) == 3


def test_renamed_columns_must_still_belong_to_their_rows(fit):
    renamed = X.rename(columns=str.upper)
    assert gm.update(fit, dat=renamed).loglik == pytest.approx(fit.loglik)
    with pytest.raises(ValueError, match=mentions("dat", "reset_index")):
        gm.update(fit, dat=renamed.sort_values("X", ignore_index=True))


def test_criteria_count_the_copies_in_a_group_once():
    rows = np.repeat(range(80), 5)
    copied = gm.study(X.to_numpy()[rows], z.to_numpy()[rows], groups=rows)
    single = gm.study(X[:80], z[:80], groups=np.arange(80))
    once, fivefold = (
        gm.select(x, covariance=["EII", "VVV"]).table.set_index("covariance")
        for x in (single, copied)
    )
    assert (fivefold.aic / once.aic).tolist() == pytest.approx([5, 5])
    assert fivefold.index.equals(once.index)


def test_given_folds_keep_identical_rows_together():
    rows, neighbour = np.repeat(range(60), 5), KNeighborsClassifier(1)
    noise, labels = rng.normal(size=(60, 6))[rows], y.to_numpy()[rows]
    splitter = KFold(5, shuffle=True, random_state=0)
    for folds in (splitter, list(splitter.split(noise))):
        with pytest.warns(gm.DataWarning, match=mentions("folds", ("identical", "duplicate*"))):
            table = gm.cross_validate(noise, labels, methods=[neighbour], folds=folds)
        assert table.error.iloc[0] > 0.3


def test_an_unseeded_classifier_repeats():
    first, second = (
        gm.cross_validate(X, z, y, methods=[RandomForestClassifier(2)], details=True).answers
        for _ in range(2)
    )
    assert first.equals(second)


def test_a_stray_label_costs_only_its_own_row():
    stray = y.mask(y.index == z.first_valid_index(), 2)
    clean = gm.cross_validate(X, z, y, methods=["full", "labelled"])
    with pytest.warns(gm.DataWarning, match=mentions(2, "prior=1")):
        table = gm.cross_validate(X, stray.where(z.notna()), stray, methods=["full", "labelled"])
    assert table.error.to_numpy() == pytest.approx(clean.error.to_numpy(), abs=0.02)
    assert not table.failed.any()


def test_unseen_rows_after_the_fit(fit):
    unseen = z.isna() & (rng.random(400) < 0.4)
    marked = gm.update(fit, unseen=unseen)
    assert (gm.augment(marked)._missing_prob[unseen] == 1).all()
    drawn = gm.simulate(marked, 20_000, rng=0)
    assert drawn.zm.isna().mean() == pytest.approx(z.isna().mean(), abs=0.02)


def test_votes_after_the_fit(fit):
    voted = gm.gmmsslm(X, votes=V)
    assert gm.update(voted, votes=None, zm=z).loglik == pytest.approx(fit.loglik)
    alone = gm.predict(voted, X[:1], "prob")
    assert np.allclose(gm.predict(voted, X[:1], "prob", votes=V[:1] * np.nan), alone)
    with pytest.raises(ValueError, match=mentions("votes", "column*", "'a'")):
        gm.predict(voted, X[:3], votes=V[:3].to_numpy())

    counts = pd.DataFrame({"no": (V == 0).sum(axis=1), "yes": V.sum(axis=1)})
    pooled = gm.gmmsslm(X, votes=gm.as_votes(counts, "counts"))
    read = gm.predict(pooled, X[:9], "prob", votes=gm.as_votes(counts[:9], "counts"))
    assert gm.predict(pooled, X[:9], "prob", votes=counts[:9]).equals(read)

    raters = gm.rater_table(gm.autofit(X, votes=V), by="rater")
    assert raters.accuracy.to_numpy() == pytest.approx([0.8] * 5, abs=0.06)


def test_a_column_that_is_nearly_always_zero_is_named():
    rare = np.random.default_rng(1).choice(3, 400, p=[0.96, 0.03, 0.01])
    with pytest.warns(gm.ModelWarning, match=mentions("'b'", 0, "pandas.cut")):
        gm.gmmsslm(X.assign(b=rare), z, prior=1)
    remedied = gm.gmmsslm(X.assign(b=pd.Categorical(rare)), z)
    assert (gm.predict(remedied) != y[z.isna()]).mean() < 0.22


def test_a_row_of_values_for_the_proportions_of_missing_labels(fit):
    by_name, by_values = (gm.missingness_table(fit, by=by) for by in ("u", X.u[::-1]))
    assert by_values.equals(by_name)


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")  # copies are not independent
def test_compared_fits_share_one_design_effect():
    rows = np.repeat(range(80), 5)
    dat, zm = X.to_numpy()[rows], z.to_numpy()[rows]
    grouped = gm.gmmsslm(dat, zm, type="ign", groups=rows)
    table = gm.compare(grouped, gm.update(grouped, groups=None))
    assert table.delta_bic.tolist() == pytest.approx([0, 0], abs=1e-6)


def test_factors_alone_in_groups():
    factors = pd.DataFrame({"c": pd.qcut(X.x, 4), "d": pd.qcut(X.u, 3)})
    plain = gm.gmmsslm(factors, z, type="ign")
    assert gm.update(plain, groups=np.arange(400) // 4).loglik == pytest.approx(plain.loglik)


def test_methods_that_can_be_read_only_once():
    table = gm.cross_validate(X, z, y, methods=iter(["LDA", "majority"]))
    assert table.index.tolist() == ["LDA", "majority"]
