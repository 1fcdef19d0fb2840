"""``update`` keeps the whole call, and every part stays with its rows."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from wording import mentions

import gmmsslm as gm

X, Z, Y, VOTES = two_classes()
TABLE = X.assign(label=Z, site=np.arange(400) % 7 * 3, w=1 + Y)
SHUFFLED = np.random.default_rng(1).permutation(400)


def assert_same(one, other):
    pd.testing.assert_series_equal(gm.coef(one), gm.coef(other))


def test_columns_that_held_a_part_never_become_features(tmp_path):
    named = {"zm": "label", "groups": "site", "weights": "w"}
    fit, expected = gm.gmmsslm(TABLE, **named), gm.gmmsslm(TABLE[:300], **named)
    gm.write_fit(fit, tmp_path / "fit.json", data=True)
    for model in (fit, gm.read_fit(tmp_path / "fit.json"), gm.update(fit, late=None)):
        for dat in (TABLE[:300], X[:300], TABLE[:300].rename(columns={"site": "Site "})):
            assert_same(gm.update(model, dat=dat), expected)
    for change in ({"weights": None}, {"groups": None}, {"zm": Z}):
        assert gm.update(fit, dat=TABLE, **change).features.tolist() == ["x", "u"]
    assert_same(gm.update(fit, dat=TABLE.iloc[SHUFFLED].reset_index(drop=True)), fit)


def test_the_mechanism_and_the_seed_are_kept():
    assert gm.update(gm.gmmsslm(X, Z, mechanism="entropy"), ncov=1).mechanism == "entropy"
    assert gm.update(gm.gmmsslm(X, Z), ncov=1).mechanism == "margin"
    for rng in (3, np.random.default_rng(3)):
        fit = gm.gmmsslm(X, Z, density_weight="cv", rng=rng)
        pd.testing.assert_frame_equal(gm.update(fit).density_path, fit.density_path)


@pytest.mark.parametrize("transform", [lambda x: x, np.exp])
@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_rows_that_cannot_be_matched_are_refused(transform):
    moved = transform(X).iloc[SHUFFLED].reset_index(drop=True)
    zm, weights = Z.iloc[SHUFFLED].reset_index(drop=True), TABLE.w.to_numpy()
    fit = gm.gmmsslm(X, Z, weights=weights, type="ign")
    with pytest.raises(ValueError, match=mentions("weights", "dat", "index")):
        gm.update(fit, dat=moved, zm=zm)
    with pytest.raises(ValueError, match=mentions("zm", "dat", "index")):
        gm.update(gm.lda(X.to_numpy(), Z.to_numpy()), dat=moved.to_numpy())

    expected = gm.update(fit, dat=transform(X))
    assert_same(gm.update(fit, dat=moved, zm=zm, weights=weights[SHUFFLED]), expected)
    assert_same(gm.update(fit, dat=transform(X).iloc[SHUFFLED]), expected)


def test_votes_follow_their_rows():
    fit = gm.gmmsslm(X, votes=VOTES, ncov=1)
    rows = SHUFFLED[:300]
    assert_same(
        gm.update(fit, dat=X.iloc[rows]), gm.gmmsslm(X.iloc[rows], votes=VOTES.iloc[rows], ncov=1)
    )


def test_an_option_of_another_function_is_refused_by_name():
    with pytest.raises(ValueError, match=mentions("ncov")):
        gm.update(gm.lda(X, Z), ncov=2)
