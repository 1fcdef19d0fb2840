"""``audit`` and ``late``: rounds add up, wrong input is caught, and valid input is left alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from wording import mentions

import gmmsslm as gm
from gmmsslm._inference.verified_checks import warn_if_mispaired

RNG = np.random.default_rng(0)
K = RNG.integers(2, size=600)
Y = pd.Series(np.array(["benign", "malignant"])[K])
X = pd.DataFrame(RNG.normal(size=(600, 2)) + np.outer(K, [2, 0]), columns=["x", "u"])
Z = Y.mask(RNG.random(600) < expit(1.5 - 1.5 * abs(X.x - 1)))
OTHER = Y.map({"benign": "malignant", "malignant": "benign"})


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(X, Z, ncov=1)


@pytest.fixture(scope="module")
def auto():
    return gm.autofit(X, Z, candidates=["LDA"])


@pytest.fixture(scope="module")
def audit(fit):
    return Y[gm.choose_rows(fit, 40, labelled=40)]


@pytest.fixture(scope="module")
def result(fit):
    return gm.assess(fit)


@pytest.fixture(params=["audit", "late"])
def give(request, fit, result):
    """Gives verified classes as an audit, or as late."""
    model = result if request.param == "audit" else fit
    return lambda classes: gm.update(model, **{request.param: classes})


def assert_has_late(fit, late, dat=X, zm=Z):
    expected = gm.gmmsslm(dat, zm, ncov=1, late=late)
    pd.testing.assert_series_equal(gm.coef(fit), gm.coef(expected))
    assert fit.n_late == expected.n_late


def test_rounds_add_up_until_they_are_cleared(fit):
    later = fit
    asked = []
    for total in (20, 40, 60):
        rows = gm.choose_rows(later, 20)
        asked += rows.tolist()
        later = gm.update(later, late=Y[rows])
        assert later.n_late == len(set(asked)) == total
    assert_has_late(later, Y[asked])
    assert_has_late(gm.update(later, late=None), None)


def test_a_round_joins_the_earlier_ones_whatever_else_changes(fit, audit, tmp_path):
    gm.write_fit(gm.update(fit, late=audit[:50]), tmp_path / "fit.json", data=True)
    saved = gm.read_fit(tmp_path / "fit.json")
    second = pd.concat([OTHER[audit.index[:3]], audit[50:]])
    both = second.combine_first(audit)
    assert_has_late(gm.update(saved, late=second.to_frame()), both)
    assert_has_late(gm.update(saved, late=second, dat=X[::-1]), both)
    fewer = Z.mask(Z.index % 9 == 0)
    assert_has_late(gm.update(saved, late=second, zm=fewer), both, zm=fewer)
    part = gm.update(saved, late=second.loc[lambda x: x.index < 500], dat=X[:500])
    assert_has_late(part, both.loc[:499], X[:500], Z[:500])

    moved = {"dat": X.set_axis(X.index + 600), "zm": Z.to_numpy()}
    with pytest.raises(ValueError, match=mentions("late=None")):
        gm.update(saved, late=both.set_axis(both.index + 600), **moved)
    cleared = gm.update(saved, late=None)
    assert_has_late(gm.update(cleared, late=both.set_axis(both.index + 600), **moved), both)


def test_rounds_in_columns_are_neither_lost_nor_features(audit, tmp_path):
    table = X.assign(first=audit[:50])
    first = gm.gmmsslm(table, Z, ncov=1, late="first")
    assert_has_late(gm.update(first, dat=X.assign(first=audit[:30])), audit[:30])
    table = table.assign(second=audit[50:])
    both = gm.update(first, dat=table, late="second")
    gm.write_fit(both, tmp_path / "fit.json", data=True)
    assert_has_late(gm.update(gm.read_fit(tmp_path / "fit.json"), dat=table), audit)
    assert_has_late(gm.update(gm.update(both, late=None), dat=table), None)


def test_a_class_goes_with_its_last_row(fit, audit):
    typo = audit.mask(audit.index == audit.index[0], "cyst")
    with_typo = gm.study(X, Z, late=typo)
    corrected = gm.update(gm.gmmsslm(with_typo, ncov=1, type="ign"), late=audit.iloc[:1])
    assert corrected.classes.tolist() == ["benign", "malignant"]


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_a_late_class_takes_its_place_among_ordered_categories():
    grades = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
    truth = pd.cut(X.x, [-9, 0.7, 1.3, 9], labels=grades.categories).astype(grades)
    zm = truth.where(truth != "medium").cat.remove_unused_categories()
    first = gm.gmmsslm(X, zm, ncov=1, type="ign")
    later = gm.update(first, late=truth[5::7])
    assert (
        later.classes.tolist() == gm.update(later, dat=X).classes.tolist() == [*grades.categories]
    )
    assert gm.update(first, late=truth[5::7].astype(str)).classes.tolist()[:2] == ["low", "high"]


def test_the_bias_of_labels_is_learnt_without_a_jump():
    truth = 1 * (X.x > -0.3)
    zm = 1 * (X.x > 2)
    auto = gm.autofit(X, zm, candidates=["LDA"])
    wrong = truth[truth != zm]
    right = truth[truth == zm]
    errors = []
    for n_wrong in (20, 21):
        late = pd.concat([wrong[-n_wrong:], right[n_wrong - 40 :]])
        errors.append((gm.predict(gm.update(auto, late=late), X) != truth).mean())
    assert errors[1] == pytest.approx(errors[0], abs=0.03)
    assert max(errors) < (zm != truth).mean() / 2


@pytest.mark.parametrize("code", ["unsure", "?", 99])
def test_a_code_for_no_result_draws_a_warning(code, audit, result):
    coded = audit.astype(object).mask(np.arange(80) < 8, code)
    with pytest.warns(gm.DataWarning, match=mentions("audit", repr(code), "na_values")):
        gm.update(result, audit=coded)
    with pytest.warns(gm.DataWarning, match=mentions("late", repr(code), "na_values")):
        gm.study(X, Z, late=coded)
    assert gm.study(X, Z, late=coded, na_values=[]).g == 3
    declared = gm.gmmsslm(X, Z, ncov=1, late=coded, na_values=code)
    assert_has_late(declared, audit[8:])
    for incomplete in (coded, coded.reindex(X.index)):
        assessed = gm.assess(declared, audit=incomplete)
        assert (assessed.n_audited, assessed.n_unresolved) == (72, 8)
        assert assessed.by_class.index.tolist() == ["benign", "malignant"]


def test_a_renamed_class_is_refused(give, audit):
    with pytest.raises(ValueError, match=mentions("'cancer'", "'malignant'", "Categorical")):
        give(audit.replace("malignant", "cancer"))


def test_another_coding_is_refused_unless_the_classes_are_listed(audit):
    zm = Z.map({"benign": 1, "malignant": 2})
    late = pd.Series(K)[audit.index]
    with pytest.raises(ValueError, match=mentions("late", 0, 2)):
        gm.study(X, zm, late=late)
    assert gm.study(X, zm, late=late.astype(pd.CategoricalDtype([0, 1, 2]))).g == 3


@pytest.mark.parametrize("truth", [K, Y.astype("category")], ids=["codes", "names"])
def test_a_feature_that_equals_the_verified_classes_is_refused(truth, audit):
    table = X.assign(finding=truth)
    few = audit.index[Z[audit.index].notna()]
    zm = Z.mask(Z.notna() & (Z.index % 4 == 0) & ~Z.index.isin(few), OTHER)
    with pytest.raises(ValueError, match=mentions("'finding'", "audit")):
        gm.assess(table, zm, audit=audit)
    with pytest.raises(ValueError, match=mentions("'finding'", "late")):
        gm.study(table, zm, late=audit)
    gm.study(table, zm, late=audit.mask(audit.index == few[0], OTHER))


def test_classes_of_other_rows_draw_a_warning(give, audit, auto):
    shuffled = Y.sample(frac=1, random_state=0).reset_index(drop=True)
    for mispaired in (
        audit.reset_index(drop=True).drop(5),
        audit.set_axis((audit.index + 1) % 600),
        shuffled[audit.index],
    ):
        with pytest.warns(gm.DataWarning, match=mentions("chance", "index")):
            give(mispaired)
        with pytest.warns(gm.DataWarning, match=mentions("late", "chance")):
            gm.update(auto, late=mispaired)


def test_labels_that_were_added_draw_a_warning(give, audit):
    combined = audit.combine_first(Z)
    with pytest.warns(gm.DataWarning, match=mentions(Z.count(), 40, "combine_first")):
        give(combined)
    give(Y)


def test_the_first_rows_are_given_as_a_dict(give):
    with pytest.warns(gm.DataWarning, match=mentions("reset_index", "to_dict")):
        warned = give(Y[:40])
    assert_allclose(gm.predict(give(Y[:40].to_dict()), X, "prob"), gm.predict(warned, X, "prob"))


def test_rows_of_a_repeated_index_are_not_chosen():
    dat = X.set_axis(X.index // 2)
    with pytest.raises(ValueError, match=mentions("index", "reset_index")):
        gm.choose_rows(gm.lda(dat, Z.to_numpy()), 20)
    assert len(gm.choose_rows(gm.lda(dat.reset_index(drop=True), Z.to_numpy()), 20)) == 20


def test_honest_samples_draw_no_warning():
    rng = np.random.default_rng(1)
    for _ in range(150):
        g = rng.choice([2, 2, 3, 5])
        truth = rng.choice(g, 300, p=rng.dirichlet(np.full(g, 8)))
        dat = rng.normal(size=(300, g)) + rng.choice([0, 0.5, 1.5, 3]) * np.eye(g)[truth]
        is_wrong = rng.random(300) < rng.choice([0, 0.15, 0.3, 0.5])
        labels = np.where(is_wrong, (truth + rng.integers(1, g, 300)) % g, truth)
        zm = pd.Series(labels).mask(rng.random(300) < 0.5)
        late = pd.Series(truth).sample(rng.choice([20, 40, 80]), random_state=rng)

        study = gm.study(dat, zm, late=late)
        tau = gm.predict(gm.lda(dat, zm, method="supervised"), dat, "prob").T
        warn_if_mispaired(late.reindex(range(300), fill_value=-1).to_numpy(), study, tau, "audit")
