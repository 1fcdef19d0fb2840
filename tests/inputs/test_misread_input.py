"""Input that could be misread gives the right result, or is refused with its cause."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from wording import mentions, sentences_with

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier

X, Z, Y, VOTES = two_classes()
CODINGS = {
    "as it is": Z,
    "category": Z.astype("category"),
    "text": Z.map({0: "no", 1: "yes"}).astype("category"),
    "filled": (3 - 2 * Z).fillna(0),
    "the truth": Y == 1,
}


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize(
    "function", [gm.gmmsslm, gm.autofit, gm.lda, gm.select, gm.assess, gm.cross_validate]
)
def test_the_labels_are_refused_as_a_feature(function, coding):
    with pytest.raises(ValueError, match=mentions("'label'", "zm")):
        function(X.assign(label=CODINGS[coding]), Z)


def test_so_are_their_dummies_and_their_text_beside_an_outside_method():
    three = Z.mask(X.u > 1, 2)
    with pytest.raises(ValueError, match=mentions("'k_1.0'", "'k_2.0'", "zm")):
        gm.study(X.join(pd.get_dummies(three, prefix="k", drop_first=True)), three)
    with pytest.raises(ValueError, match=mentions("'label'", "zm")):
        gm.cross_validate(X.assign(label=Y.map({0: "a", 1: "b"})), Z, methods=LogisticRegression())
    marks_one = (three == 2) | (three.isna() & (X.x > 1))  # as an honest feature might
    assert gm.study(X.assign(marks_one=marks_one), three).features.p == 3


@pytest.mark.parametrize("ncov", [1, 2])
def test_a_rare_column_of_two_values_is_a_factor_and_does_no_harm(ncov):
    errors = []
    for seed in range(5):
        dat, zm, clust, _ = two_classes(seed=seed)
        dat["flag"] = 1 * (np.random.default_rng(seed + 9).random(400) < 0.03)
        fit = gm.gmmsslm(dat, zm, ncov=ncov, type="ign")
        errors.append((gm.predict(fit, dat) != clust).mean())
    assert max(errors) < 0.2
    assert sentences_with(repr(fit), "factor*", "flag")
    as_category = gm.gmmsslm(dat.astype({"flag": "category"}), zm, ncov=ncov, type="ign")
    pd.testing.assert_series_equal(gm.coef(fit), gm.coef(as_category))
    assert_allclose(
        gm.predict(gm.gmmsslm(dat.to_numpy(), zm, ncov=ncov, type="ign"), dat.to_numpy()),
        gm.predict(fit, dat),
    )
    assert fit.obs.flag.tolist() == dat.flag.tolist()


def test_it_stays_numeric_with_a_mean_and_in_lda_and_nmc(tmp_path):
    dat = X.assign(dose=np.where(X.u + Y > 0.5, 2.5, 10))
    started = gm.gmmsslm(dat, Z, paralist=gm.initialvalue(dat, Z))
    for fit in (started, gm.lda(dat, Z), gm.nmc(gm.study(dat, Z))):
        assert 2.5 < fit.mu.loc["dose", 1] < fit.mu.loc["dose", 0] < 10
        gm.write_fit(fit, tmp_path / "fit.json", data=True)
        assert gm.predict(gm.read_fit(tmp_path / "fit.json")).equals(gm.predict(fit, dat[Z.isna()]))
    auto = gm.autofit(dat, Z, candidates=["lda_supervised", "QDA", LogisticRegression()])
    assert (gm.predict(auto, dat) != Y).mean() < 0.2


@pytest.mark.parametrize(
    "votes",
    [VOTES[:300].set_axis(range(1, 301)), VOTES.set_axis(range(1, 401)), VOTES[50:].shift(-1)[:-1]],
)
def test_votes_on_a_shifted_index_are_refused(votes):
    with pytest.raises(ValueError, match=mentions("index", ("shift*", "neighbour*"))):
        gm.study(X, votes=votes)


def test_votes_of_other_rows_draw_a_warning_and_a_true_part_does_not():
    with pytest.warns(gm.DataWarning, match=mentions("votes", "dat", "index")):
        gm.study(X, votes=VOTES.sample(frac=1, random_state=0).reset_index(drop=True))
    assert gm.study(X, votes=VOTES[1:301]).labels.unlabelled.sum() == 100


@pytest.mark.parametrize("name", ["id", "total", "Unnamed: 0", "n", "song", "Patient ID"])
def test_counts_of_votes_with_an_id_or_a_total_are_refused(name):
    counts = pd.DataFrame({"a": 5 - VOTES.sum(axis=1), "b": VOTES.sum(axis=1)})
    column = 5 if name in ("total", "n") else np.arange(400)
    with pytest.raises(ValueError, match=mentions(repr(name), "set_index")):
        gm.as_votes(counts.assign(**{name: column}), "counts")


def test_weights_that_are_no_counts_have_no_scale():
    plain = gm.predict(gm.autofit(X, Z), X, "prob")
    for name in ("weights", "sampling_weights"):
        scaled = gm.autofit(X, Z, **{name: np.full(400, 1 / 300)})
        assert_allclose(gm.predict(scaled, X, "prob"), plain, atol=1e-6)
    for model in (GMMSSLMClassifier("auto"), GMMSSLMClassifier(prior=1)):
        expected = model.fit(X, Z).predict_proba(X)
        assert_allclose(
            model.fit(X, Z, np.full(400, 1 / 300)).predict_proba(X), expected, atol=1e-6
        )


def test_costs_are_read_by_the_names_of_their_axes_and_gains_are_refused():
    fit = gm.lda(X, Z)
    costs = pd.DataFrame([[0, 1], [10, 0]]).rename_axis(index="truth", columns="predicted")
    expected = 1 * (gm.predict(fit, X, "prob")[1] > 1 / 11)
    for table in (costs, costs.T, costs.T.rename_axis(index=None, columns="Actual class")):
        assert gm.predict(fit, X, costs=table).tolist() == expected.tolist()
    with pytest.raises(ValueError, match=mentions("costs", "gain*")):
        gm.predict(fit, X, costs=10 - costs)
    assert gm.predict(fit, X, costs=-(10 - costs)).tolist() == expected.tolist()


def test_rounding_noise_is_a_constant():
    dat = X.assign(c=0.3 + 1e-16 * np.random.default_rng(1).integers(3, size=400))
    with pytest.raises(gm.FitError, match=mentions("'c'", "constant")):
        gm.gmmsslm(dat, Z, covariance="VVI")
    with pytest.warns(gm.DataWarning, match=mentions("'c'", ("vary", "constant"))):
        auto = gm.autofit(dat, Z)
    assert auto.features.tolist() == ["x", "u"]


@pytest.mark.parametrize("zone", ["Europe/Oslo", "UTC", None])
def test_an_index_of_times_is_saved_with_its_zone(zone, tmp_path):
    index = pd.date_range("2020-01-01", periods=400, tz=zone)
    gm.write_fit(gm.lda(X.set_axis(index), Z.set_axis(index)), tmp_path / "fit.json", data=True)
    found = gm.augment(gm.read_fit(tmp_path / "fit.json")).index
    assert found.equals(index)
    assert str(found.tz) == str(zone)
