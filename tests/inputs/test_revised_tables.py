"""A column that holds a part is no feature, and `update` tells cleaning from reordering."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from wording import mentions

import gmmsslm as gm
from gmmsslm._inputs.revising import revised

X, Z, Y, _ = two_classes()
PARTS = {
    "weights": 1 + Y,
    "sampling_weights": 1.5 + 9 * Y,
    "groups": pd.Series(np.arange(400) % 37 * 3),
    "unseen": Z.isna() & (X.index % 3 == 0),
    "late": Y.where(X.index % 9 == 0),
}


def assert_same(one, other):
    pd.testing.assert_series_equal(gm.coef(one), gm.coef(other))


@pytest.mark.parametrize("keyword", PARTS)
def test_a_column_that_is_given_as_a_part_is_as_if_named(keyword):
    table = X.assign(part=PARTS[keyword])
    expected = gm.gmmsslm(table, Z, ncov=1, **{keyword: "part"})
    for part in (table.part, table.part.to_numpy(), table.part[::-1], table[["part"]]):
        fit = gm.gmmsslm(table, Z, ncov=1, **{keyword: part})
        assert_same(fit, expected)
    assert_same(gm.update(fit, dat=table), expected)
    assert_same(gm.update(gm.gmmsslm(X, Z, ncov=1), dat=table, **{keyword: table.part}), expected)


def test_a_copy_stays_a_feature_and_an_array_is_refused():
    size = pd.Series(1 + np.arange(400) % 5)
    table = X.assign(size=size, w=size)
    fit = gm.lda(table, Z, weights=table.w)
    for model in (fit, gm.update(fit, zm=Z), gm.update(fit, dat=table)):
        assert model.features.tolist() == ["x", "u", "size"]
    assert gm.update(gm.lda(X, Z, weights=size), dat=X.assign(w=size)).p == 2

    matrix = X.assign(w=size).to_numpy()
    with pytest.raises(ValueError, match=mentions("dat", 2, "weights")):
        gm.study(matrix, Z, weights=size)
    assert gm.lda(matrix + np.array([0, 0, 1]), Z, weights=size).p == 3


def test_labels_that_were_replaced_do_not_return_with_their_column():
    table = X.assign(label=Z)
    fewer = Z.mask(X.index % 4 == 0)
    replaced = gm.update(gm.lda(table, "label"), zm=fewer)
    assert_same(gm.update(replaced, dat=table), gm.lda(X, fewer))


@pytest.mark.parametrize("n_rows", [2, 72, 400])
@pytest.mark.parametrize("convert", [lambda x: x, np.round, pd.DataFrame.to_numpy])
def test_values_in_another_order_are_refused(n_rows, convert):
    order = np.r_[np.arange(n_rows)[::-1], n_rows:400]
    fit = gm.lda(convert(3 * X), Z)
    moved = convert(3 * X.iloc[order].reset_index(drop=True))
    with pytest.raises(ValueError, match=mentions("reset_index", "zm")):
        gm.update(fit, dat=moved)
    assert_same(gm.update(fit, dat=moved, zm=Z.to_numpy()[order]), fit)


def test_a_filter_that_may_have_lost_the_index_draws_a_warning():
    counts = (2 * X).round()
    fit = gm.lda(counts, Z)
    for dat in (counts.drop(200), counts[1:] / 7):
        with pytest.warns(gm.DataWarning, match=mentions("index", "zm")):
            gm.update(fit, dat=dat.reset_index(drop=True))


CLEANINGS = [
    lambda x: x.fillna(0),
    lambda x: x.fillna(x.median()),
    lambda x: x.ffill().bfill(),
    lambda x: x.clip(x.quantile(0.2).round(), x.quantile(0.8).round(), axis=1),
    lambda x: x.dropna(),
    lambda x: x.head(len(x) * 3 // 4).clip(upper=x.quantile(0.7).round(), axis=1),
    lambda x: x.sort_values("a"),
    lambda x: x.sample(frac=0.7, random_state=0).fillna(1),
    lambda x: (x - x.mean()) / x.std(),
    lambda x: x.max() + x.min() - x,
    lambda x: x + 1,
    lambda x: x.rank(),
    lambda x: x.astype("float32"),
    lambda x: x.assign(a=x.a.mask(np.arange(len(x)) < 3, x.a.iloc[-1])),
    lambda x: x.assign(a=x.a**2, c=x.a * x.b),
    lambda x: x.rename(columns={"a": "b2", "b": "a2"})[["a2", "b2"]],
    lambda x: pd.DataFrame({"c": np.cos(np.arange(len(x))), "d": np.arange(len(x)) % 2}, x.index),
]


@pytest.mark.filterwarnings("ignore:Column .* of dat")  # about the values, and not the rows
@pytest.mark.parametrize("seed", range(12))
def test_cleaning_and_subsetting_keep_each_label_with_its_row(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([40, 120, 300])
    kinds = [
        rng.normal(size=n),
        rng.normal(50, 10, n).round(),
        rng.poisson(4, n),
        rng.permutation(np.arange(n) % 5),
        np.sort(rng.normal(size=n).round(1)),
        rng.permutation(np.arange(n) % 2),
    ]
    table = pd.DataFrame(
        {"a": kinds[seed % 6], "b": kinds[(seed + 1 + seed // 6) % 6]}, dtype=float
    )
    table["a"] = table.a.mask(rng.random(n) < 0.3 * (seed % 2))
    zm = pd.Series(rng.integers(2, size=n))
    study = gm.study(table, zm)
    for clean in CLEANINGS:
        dat = clean(table)
        assert revised(study, {"dat": dat}).labels.codes.tolist() == zm[dat.index].tolist()
