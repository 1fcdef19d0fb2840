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
}


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize(
    "function", [gm.gmmsslm, gm.autofit, gm.lda, gm.select, gm.assess, gm.cross_validate]
)
def test_the_labels_are_refused_as_a_feature(function, coding):
    with pytest.raises(ValueError, match=mentions("'label'", "zm")):
        function(X.assign(label=CODINGS[coding]), Z)


@pytest.mark.parametrize(
    "function", [gm.gmmsslm, gm.autofit, gm.lda, gm.select, gm.assess, gm.cross_validate]
)
def test_the_true_classes_as_a_feature_draw_a_warning(function):
    # The tests turn the package's warnings into errors, so nothing is fitted.
    with pytest.raises(gm.DataWarning, match=mentions("'label'", "zm")):
        function(X.assign(label=Y == 1), Z)


def test_the_labels_are_found_as_dummies_and_as_text_beside_an_outside_method():
    three = Z.mask(X.u > 1, 2)
    with pytest.raises(ValueError, match=mentions("'k_1.0'", "'k_2.0'", "zm")):
        gm.study(X.join(pd.get_dummies(three, prefix="k", drop_first=True)), three)
    for column, outcome in ((Z, ValueError), (Y, gm.DataWarning)):
        dat = X.assign(label=column.map({0: "a", 1: "b"}))
        with pytest.raises(outcome, match=mentions("'label'", "zm")):
            gm.cross_validate(dat, Z, methods=LogisticRegression())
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
def test_votes_on_a_shifted_index_draw_a_warning(votes):
    with pytest.warns(gm.DataWarning, match=mentions("index", ("shift*", "neighbour*"))):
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


def test_other_names_of_the_axes_never_transpose_the_costs():
    fit = gm.lda(X, Z)
    costs = pd.DataFrame([[0, 1], [10, 0]])
    expected = (1 * (gm.predict(fit, X, "prob")[1] > 1 / 11)).tolist()
    for rows, columns in (("transaction", None), (None, "instruction"), ("observed", "decision")):
        named = costs.rename_axis(index=rows, columns=columns)
        assert gm.predict(fit, X, costs=named).tolist() == expected
    doubtful = costs.rename_axis(index="assigned diagnosis")
    with pytest.warns(gm.DataWarning, match=mentions("costs", "rename_axis")):
        assert gm.predict(fit, X, costs=doubtful).tolist() == expected
    declared = doubtful.rename_axis(index="truth", columns="predicted")
    assert gm.predict(fit, X, costs=declared).tolist() == expected
    with pytest.raises(ValueError, match=mentions("costs", "rename_axis")):
        gm.predict(fit, X, costs=costs.rename_axis(index="true", columns="actual"))


@pytest.mark.parametrize("dtypes", [("float64", "float32"), ("float32", "float64")])
@pytest.mark.parametrize("as_factor", [False, True])
def test_levels_are_matched_in_single_precision(dtypes, as_factor):
    dose = np.where(VOTES.p == 1, 0.1, 0.3)
    training, new = (X.assign(dose=dose.astype(dtype)) for dtype in dtypes)
    if as_factor:
        training = training.astype({"dose": "category"})
    fit = gm.gmmsslm(training, Z, type="ign")
    assert_allclose(gm.predict(fit, new, "prob"), gm.predict(fit, training, "prob"))
    with pytest.warns(gm.DataWarning, match=mentions("'dose'", 0.1001, "NaN")):
        unseen = gm.predict(fit, X.assign(dose=0.1001), "prob")
    assert_allclose(unseen, gm.predict(fit, X.assign(dose=np.nan), "prob"))


@pytest.mark.parametrize("drop_first", [False, True])
def test_a_factor_as_indicators_is_named_where_factors_are_taken_to_be_independent(drop_first):
    site = pd.cut(X.u + Y, [-9, 0, 1, 9], labels=list("abc"))
    dat = X[["x"]].assign(sex=X.index % 2).join(pd.get_dummies(site, drop_first=drop_first))
    listed = "columns 'b', 'c' of" if drop_first else "columns 'a', 'b', 'c' of"
    for function in (gm.gmmsslm, gm.assess, gm.cross_validate):
        with pytest.raises(gm.DataWarning, match=mentions(listed, "category")):
            function(dat, Z)
    if drop_first:
        for function, options in ((gm.select, {"ncov": 1}), (gm.autofit, {"candidates": ["QDA"]})):
            with pytest.raises(gm.DataWarning, match=mentions(listed, "category")):
                function(dat, Z, **options)
        gm.lda(dat, Z)
        gm.gmmsslm(dat, Z, family="logistic", type="ign")
        gm.gmmsslm(X[["x"]].assign(site=site), Z, type="ign")


def test_the_covariate_that_repeats_others_is_the_one_named():
    covariates = pd.DataFrame(np.random.default_rng(2).normal(size=(400, 7)), columns=[*"abcdefg"])
    with pytest.raises(gm.FitError, match=mentions("'c'", "repeats")):
        gm.study(X, Z, covariates=covariates.assign(c=covariates.a - covariates.b))
    with pytest.raises(gm.FitError, match=mentions("covariates", "7 terms", "6 rows")):
        gm.study(X[:6], Z[:6], covariates=covariates[:6])


def test_some_rows_of_a_table_without_an_index_still_have_none():
    rows = np.arange(0, 400, 2)
    assert gm.study(X.to_dict("list"), Z).features.take(rows).user_index is None
    assert gm.study(X, Z).features.take(rows).user_index.tolist() == rows.tolist()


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
