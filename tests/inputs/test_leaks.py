"""Labels or votes among the features, and other columns in a table of counts."""

import numpy as np
import pandas as pd
import pytest
from wording import mentions

import gmmsslm as gm

rng = np.random.default_rng(0)
y = pd.Series(rng.integers(2, size=400))
X = pd.DataFrame({"x": rng.normal(2 * y), "u": rng.normal(size=400)})
z = y.mask(rng.random(400) < 0.5)
V = pd.DataFrame({name: y.mask(rng.random(400) < 0.2, 1 - y) for name in "abcde"})
C = pd.DataFrame({"no": (V == 0).sum(axis=1), "yes": V.sum(axis=1)})


@pytest.mark.parametrize(
    "column", [V.c, V.c.map({0: "n", 1: "y"}).astype("category"), C.yes > 2, C.yes, C.no / 5]
)
def test_votes_are_no_features(column):
    with pytest.raises(ValueError, match=mentions("'leak'", "vote*")):
        gm.study(X.assign(leak=column), votes=V)


def test_a_further_rater_is_a_feature():
    assert gm.study(X.assign(e=V.e), votes=V.drop(columns="e")).features.p == 3


def test_a_raw_label_column_beside_a_corrected_one():
    raw = z.mask(z.index.isin(z.dropna().index[:3]), 1 - z)
    with pytest.warns(gm.DataWarning, match=mentions("'raw'", z.count() - 3, "zm")):
        gm.study(X.assign(raw=raw), z)


def test_an_indicator_of_one_label():
    three = z.mask((z == 1) & (X.u > 0), 2)
    with pytest.raises(ValueError, match=mentions("'flag'", "zm")):
        gm.study(X.assign(flag=three == 1), three)
    with pytest.raises(ValueError, match=mentions("'flag'", "zm")):
        gm.study(X.assign(flag=z == 1), z.where(z == 1), classes=[0, 1])


def test_a_good_feature_can_agree_with_a_few_labels():
    test, few = y.mask((y.index % 25 == 24) & (y.index >= 40), 1 - y), y.where(y.index < 40)
    with pytest.warns(gm.DataWarning, match=mentions("'test'", 40, "zm")):
        assert gm.study(X.assign(test=test), few).features.p == 3
    with pytest.warns(gm.DataWarning, match=mentions("'truth'", "zm")):
        gm.study(X.assign(truth=y), few)


@pytest.mark.parametrize("function", [gm.gmmsslm, gm.autofit])
def test_a_marker_that_agrees_with_every_label_is_used(function):
    marker = y.mask(z.isna() & (y.index % 10 == 0), 1 - y)
    dat = X.assign(marker=marker)
    with pytest.warns(gm.DataWarning, match=mentions("'marker'", z.count())):
        fit = function(dat, z)
    assert (gm.predict(fit, dat) != y).mean() < 0.08  # Without the marker the best error is 16%.


@pytest.mark.parametrize(
    "column", [y, 7 - 2 * y, y.map({0: "n", 1: "y"}).astype("category"), y.mask(y.index % 9 == 0)]
)
def test_a_near_copy_of_the_labels_is_named(column):
    one_wrong = z.mask(z.index == z.last_valid_index(), 1 - z)
    n_compared = (z.notna() & column.notna()).sum()
    with pytest.warns(gm.DataWarning, match=mentions("'final'", f"{n_compared - 1} of", "zm")):
        gm.study(X.assign(final=column), one_wrong)


def test_so_are_its_indicators_and_a_looser_copy_with_a_telling_name():
    three = y.mask(X.u > 0.5, 2)
    zm = three.where(z.notna()).mask(z.index == z.last_valid_index(), (three + 1) % 3)
    with pytest.warns(gm.DataWarning, match=mentions("'k_1'", "'k_2'", "zm")):
        gm.study(X.join(pd.get_dummies(three, prefix="k", drop_first=True)), zm)
    noisy = z.mask(z.index % 7 == 0, 1 - z)
    with pytest.warns(gm.DataWarning, match=mentions("'truth'", "zm")):
        gm.study(X.assign(truth=y), noisy)
    assert gm.study(X.assign(marker=y), noisy).features.p == 3


@pytest.mark.parametrize("votes", [V[:200], V[["a"]][:200]])
def test_a_marker_that_agrees_with_the_votes_on_part_of_the_rows_is_used(votes):
    with pytest.warns(gm.DataWarning, match=mentions("'marker'", "votes")):
        assert gm.study(X.assign(marker=V.a), votes=votes).features.p == 3


@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize("column", [rng.integers(30, 80, 400), np.arange(400) // 4 + 9, 6])
def test_another_column_among_counts(column, is_even):
    counts = C if is_even else C.assign(no=C.no + rng.integers(2, size=400))
    with pytest.warns(gm.DataWarning, match=mentions("'other'", "set_index", "na_values=[]")):
        gm.as_votes(counts.assign(other=column), "counts")
    assert "other" in gm.as_votes(counts.assign(other=column), "counts", na_values=[]).classes


def test_a_dominant_class_is_a_class():
    probabilities = np.where(rng.random((400, 1)) < 0.95, [0.8, 0.1, 0.1], [0.1, 0.8, 0.1])
    counts = rng.multinomial(rng.integers(45, 55, 400), probabilities)
    assert len(gm.as_votes(pd.DataFrame(counts, columns=list("abc")), "counts").classes) == 3
