"""Saved rules, external validation, columns that leave their range, and sets for each class."""

import json
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.naive_bayes import GaussianNB
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._verbs.ranges import probability_outside

COSTS = [[0, 5], [1, 0]]


def patients(n, seed, prevalence=0.35):
    rng = np.random.default_rng(seed)
    is_ill = rng.random(n) < prevalence
    table = pd.DataFrame(rng.normal(size=(n, 2)) + np.outer(is_ill, [1.5, 0.8]), columns=["a", "b"])
    table["b"] += 10
    return table, pd.Series(np.where(is_ill, "cancer", "harmless"))


X, Y = patients(200, 0)
NEW, NEW_Y = patients(300, 1)


@cache
def assessed():
    return gm.assess(gm.lda(X, Y), positive="cancer", sensitivity=0.9)


@pytest.fixture
def reread(tmp_path):
    def write_and_read(result, **options):
        gm.write_fit(result, tmp_path / "rule.json", **options)
        return gm.read_fit(tmp_path / "rule.json")

    return write_and_read


@pytest.mark.parametrize("change", [{}, {"costs": COSTS}, {"threshold": None}])
def test_a_saved_rule_predicts_as_its_assessment_did(change, reread, tmp_path):
    result = gm.update(assessed(), **change)
    rule = reread(result)
    text = (tmp_path / "rule.json").read_text()
    assert gm.predict(rule, NEW).equals(gm.predict(result, NEW))
    assert gm.predict(rule, NEW).equals(gm.predict(rule.model, NEW)) == ("threshold" in change)
    assert says(rule, "positive", "'cancer'", "cost" if "costs" in change else "predicted")
    assert not any(repr(value) in text for value in X.to_numpy().ravel().tolist())
    reread(rule)
    assert json.loads((tmp_path / "rule.json").read_text()) == json.loads(text)

    external = gm.assess(rule, newdata=gm.study(NEW, NEW_Y))
    assert external.positive == "cancer"
    assert external.error == pytest.approx((gm.predict(result, NEW) != NEW_Y).mean())
    assert gm.predict(reread(external), NEW).equals(gm.predict(result, NEW))


def test_what_cannot_be_saved_or_done_is_refused(reread):
    with pytest.raises(ValueError, match=mentions("column of predictions")):
        reread(gm.assess(X, Y, method=X.a, positive="cancer"))
    with pytest.raises(ValueError, match=mentions("GaussianNB")):
        reread(gm.assess(X, Y, method=GaussianNB()))
    rule = reread(assessed(), data=True)
    for refused in (
        lambda: gm.predict(rule, NEW, "set"),
        lambda: gm.assess(rule),
        lambda: gm.update(rule),
    ):
        with pytest.raises(ValueError, match=mentions("saved rule", "newdata")):
            refused()
    assert gm.predict(gm.assess(rule, newdata=gm.study(NEW, NEW_Y)), X, "set").shape == (200, 2)


def test_without_its_threshold_a_validated_rule_is_bayes_rule(reread):
    bayes = gm.predict(assessed().model, NEW)
    for rule in (assessed(), reread(assessed())):
        external = gm.update(gm.assess(rule, newdata=gm.study(NEW, NEW_Y)), threshold=None)
        assert external.error == pytest.approx((bayes != NEW_Y).mean())
        assert gm.predict(external, NEW).equals(bayes)
        assert says(external, repr(assessed().model.recipe.name), "new rows")
        assert external.fits == 0


@pytest.mark.parametrize("change", [{"threshold": 0.7}, {"costs": COSTS}])
def test_a_saved_comparator_keeps_its_own_rule(change, reread):
    reordered = gm.lda(gm.study(X, Y, classes=["harmless", "cancer"]))
    other = reread(gm.assess(reordered, positive="cancer", **change))
    expected = (gm.predict(other, NEW) != NEW_Y).mean()
    external = gm.assess(assessed(), newdata=gm.study(NEW, NEW_Y), against=other)
    internal = gm.assess(gm.lda(NEW, NEW_Y), positive="cancer", threshold=0.2, against=other)
    for result in (external, internal):
        assert gm.tidy(result).set_index("term").against["error"] == pytest.approx(expected)


def test_the_shift_is_that_of_the_repeated_rows(reread):
    sex = pd.Categorical(np.tile(["f", "m", "m", "x"], 50))
    fit = reread(gm.gmmsslm(X.assign(sex=sex), Y, type="com"))
    new = NEW.assign(a=NEW.a + 2, sex=pd.Categorical(np.tile(["x", "f", "m"], 100)))
    new = new.assign(centre=pd.Categorical(np.repeat(["A", "B"], 150))).iloc[:, ::-1]
    weights = np.tile([1, 2, 3], 100)
    backwards = gm.study(new[::-1], NEW_Y[::-1], weights=weights[::-1])
    result = gm.assess(fit, newdata=backwards, by="centre")
    errors = gm.tidy(result).set_index(["subgroup", "term"]).estimate
    is_wrong = gm.predict(fit, new) != NEW_Y
    assert errors["A", "error"] == pytest.approx(np.average(is_wrong[:150], weights=weights[:150]))
    shift = result.shift.set_index("feature")
    repeated = new.a.repeat(weights)
    difference = (repeated.mean() - X.a.mean()) / np.sqrt((repeated.var() + X.a.var()) / 2)
    expected = [X.a.mean(), X.a.std(), repeated.mean(), repeated.std(), difference]
    assert_allclose(shift.loc["a"].iloc[1:6].astype(float), expected)
    outside = 1 - repeated.between(X.a.min(), X.a.max()).mean()
    assert shift.outside_range["a"] == pytest.approx(outside, abs=0.01)  # the limits are rounded
    assert shift.level["sex"].tolist() == ["f", "m", "x"]
    assert_allclose(shift.training_mean["sex"], [1 / 4, 1 / 2, 1 / 4])
    assert_allclose(shift.new_mean["sex"], [2 / 6, 3 / 6, 1 / 6])
    assert says(result, f"a {difference:+.2f}", "shift")
    assert assessed().shift is None


def test_an_older_file_says_that_it_has_no_summary(reread, tmp_path):
    reread(assessed().model)
    stored = json.loads((tmp_path / "rule.json").read_text())
    del stored["checksum"], stored["feature_summary"]
    (tmp_path / "rule.json").write_text(json.dumps(stored))
    result = gm.assess(gm.read_fit(tmp_path / "rule.json"), newdata=gm.study(NEW, NEW_Y))
    assert result.shift is None and says(result, "shift", "older file")


def test_a_sheet_of_the_new_rows_can_be_filled_in_and_read(reread):
    rule = reread(assessed())
    labels = NEW_Y.mask(NEW.index % 3 == 0)
    new = gm.study(NEW.assign(extra=NEW.a**2), labels, groups=NEW.index // 2)
    first = gm.assess(rule, newdata=new)
    sheet = gm.audit_sheet(first, 100, stratify="predicted")
    sheet["verified"] = NEW_Y[sheet.row].to_numpy()
    expected = (gm.predict(rule, NEW) != NEW_Y).mean()
    assert gm.update(first, audit=sheet).error == pytest.approx(expected)
    assert gm.assess(rule, newdata=new, audit=sheet).error == pytest.approx(expected)


def test_the_probability_of_values_outside_a_range_is_that_of_all_orderings():
    n, m = 4, 5
    outside = np.array([old[0] + n + m - 1 - old[-1] for old in combinations(range(n + m), n)])
    k = np.arange(m + 1)
    assert_allclose(probability_outside(k, m, n), (outside >= k[:, None]).mean(axis=1))


@pytest.mark.filterwarnings("ignore:Row")
@pytest.mark.parametrize(
    "make",
    [
        assessed,
        lambda: gm.t_mixture(X, Y, df=6),
        lambda: gm.gmmsslm(X, Y, type="com", family="logistic"),
        lambda: gm.select(X, Y, type="com", covariance=["EEE"]),
        lambda: gm.autofit(X, Y, candidates=["LDA", "QDA"], folds=2),
    ],
)
def test_a_change_of_units_is_named(make, reread):
    model = make()
    for fit in (model, reread(model)):
        gm.predict(fit, NEW)
        with pytest.warns(gm.DataWarning, match=mentions("'b'", "range", "units")) as caught:
            gm.predict(fit, NEW.assign(b=NEW.b / 2.54))
        assert "'a'" not in str(caught[0].message)


def test_a_classifier_from_another_library_has_a_shift_and_keeps_its_name():
    result = gm.assess(X, Y, method=GaussianNB())
    with pytest.warns(gm.DataWarning, match=mentions("'b'", "range")):
        external = gm.assess(result, newdata=gm.study(NEW.assign(b=NEW.b / 2.54), NEW_Y))
    assert_allclose(external.shift.training_mean, X.mean())
    assert says(external, "'GaussianNB'")


def test_sets_by_class_cover_a_rare_class():
    result = gm.assess(gm.lda(*patients(4000, 2, prevalence=0.04)))
    fresh, truth = patients(40_000, 3, prevalence=0.04)
    is_ill = truth == "cancer"
    assert gm.predict(result, fresh, "set", level=0.9).cancer[is_ill].mean() < 0.5
    sets = gm.predict(result, fresh, "set", level=0.9, by_class=True)
    # 160 rows of the class calibrate the cut-off, so the standard error is 0.024.
    assert sets.cancer[is_ill].mean() == pytest.approx(0.9, abs=0.06)
    assert sets.harmless[~is_ill].mean() > 0.89
    with pytest.raises(ValueError, match=mentions("by_class", "'set'")):
        gm.predict(result, fresh, by_class=True)
