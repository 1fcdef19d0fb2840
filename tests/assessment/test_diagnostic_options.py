"""The confusion matrix, prevalence, chosen thresholds, levels and subgroups, in every design."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from wording import says

import gmmsslm as gm

LIMITS = ["estimate", "low", "high"]


@pytest.fixture(scope="module")
def rows():
    """Patients of two centres, with a risk, a rival score, and a label that is sometimes wrong."""
    rng = np.random.default_rng(0)
    ill = (rng.random(160) < 0.4).astype(int)
    x = rng.normal(size=160) + 1.5 * ill
    table = pd.DataFrame({"ill": ill, "x": x, "risk": expit(1.5 * x - 1.5)})
    table["rival"] = x + rng.normal(size=160)
    table["centre"] = rng.choice(["north", "south"], 160)
    table["weight"] = rng.integers(1, 4, 160)
    table["label"] = np.where(rng.random(160) < 0.1, 1 - ill, ill)
    return table


def assessed(rows, labels="ill", **options):
    """Assess the risks. Every row has a label, so nothing is fitted."""
    return gm.assess(rows[["x"]], rows[labels], method=rows.risk.to_frame(1), positive=1, **options)


def metrics(result, subgroup=None):
    """Return the tidy table by term, for one subgroup if there are subgroups."""
    table = gm.tidy(result)
    if subgroup is not None:
        table = table[table.pop("subgroup") == subgroup]
    return table.set_index("term")


def with_every_option(rows, **design):
    """Return the table of an assessment with a comparator, thresholds, subgroups and prevalence."""
    options = {"threshold": 0.3, "against": rows.rival, "against_threshold": 0.5, "prevalence": 0.1}
    result = assessed(rows, by=rows.centre, **options, **design)
    return gm.tidy(result).set_index(["subgroup", "term"]).sort_index()


def test_confusion_matrix_of_three_classes_is_the_cross_table():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.choice(list("abc"), 90))
    predicted = truth.where(rng.random(90) < 0.5, rng.choice(list("abc"), 90))
    result = gm.assess(pd.DataFrame({"x": rng.random(90)}), truth, method=predicted, positive="b")
    counts = pd.crosstab(truth, predicted)
    assert result.confusion.to_numpy() == pytest.approx(counts.to_numpy())
    table = metrics(result)
    assert table.estimate["confusion[a, c]"] == pytest.approx(counts.loc["a", "c"] / 90)
    is_called = predicted == "b"
    ratio = is_called[truth == "b"].mean() / is_called[truth != "b"].mean()
    assert table.estimate["lr_positive[b]"] == pytest.approx(ratio)


def test_predictive_values_at_another_prevalence_follow_bayes_theorem():
    # The sensitivity is 0.8, and the specificity 0.9.
    ill = np.repeat([True, False], 20)
    called = np.repeat([True, False, True, False], [16, 4, 2, 18])
    table = metrics(gm.assess(np.sin(np.arange(40))[:, None], ill, method=called, prevalence=0.05))
    assert table.estimate["ppv_at_prevalence[True]"] == pytest.approx(0.04 / (0.04 + 0.095))
    assert table.estimate["npv_at_prevalence[True]"] == pytest.approx(0.855 / (0.855 + 0.01))


def test_a_chosen_threshold_does_not_make_a_useless_score_look_useful():
    rng = np.random.default_rng(0)
    ill = np.arange(100) < 40
    apparent, reported = [], []
    for _ in range(20):
        score = rng.normal(size=100)
        result = gm.assess(score[:, None], ill, method=score, threshold="youden")
        is_called = score >= result.threshold
        apparent.append(is_called[ill].mean() - is_called[~ill].mean())
        reported.append(metrics(result).loc["youden[True]", LIMITS])
    reported = pd.DataFrame(reported)
    # The true index is 0, and the standard error of each mean is about 0.016.
    assert np.mean(apparent) > 0.08
    assert reported.estimate.mean() == pytest.approx(0, abs=0.04)
    assert (reported.low > 0).sum() <= 2


def test_the_confidence_level_reaches_every_table(rows):
    options = {"against": rows.rival, "by": rows.centre, "prevalence": 0.1}
    usual = assessed(rows, **options)
    narrow = assessed(rows, conf_level=0.8, **options)
    errors = int(((rows.risk > 0.5) != rows.ill).sum())
    wilson = binomtest(errors, len(rows)).proportion_ci(0.8, "wilson")
    assert (narrow.low, narrow.high) == pytest.approx(tuple(wilson))
    assert says(narrow, "80% interval")

    table = gm.tidy(narrow)
    pd.testing.assert_frame_equal(gm.tidy(usual, conf_level=0.8), table)
    for summary in (gm.summary(narrow), gm.summary(usual, level=0.8)):
        assert summary.coefficients.low.tolist() == pytest.approx(table.low.tolist(), nan_ok=True)
    for limit in ("high", "against_high", "difference_high"):
        assert ((gm.tidy(usual)[limit] - table[limit]).dropna() > 0).all()


def test_each_subgroup_has_the_metrics_that_it_has_alone(rows):
    together = with_every_option(rows)
    for centre, its_rows in rows.groupby("centre"):
        # With one subgroup, it is also all the rows.
        alone = with_every_option(its_rows)
        assert set(alone.index.unique("subgroup")) == {"all rows", centre}
        expected = alone.loc["all rows"].loc[together.loc[centre].index]
        pd.testing.assert_frame_equal(together.loc[centre], expected)
        pd.testing.assert_frame_equal(alone.loc[centre], expected)

    north, south, difference = (together.loc[name] for name in ("north", "south", "south − north"))
    pd.testing.assert_series_equal(difference.estimate, south.estimate - north.estimate)
    # This is Newcombe's limit.
    north, south = north.loc["sensitivity[1]"], south.loc["sensitivity[1]"]
    distance = np.hypot(south.estimate - south.low, north.high - north.estimate)
    expected = south.estimate - north.estimate - distance
    assert difference.low["sensitivity[1]"] == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0.5, "youden"])
def test_a_subgroup_without_cases_has_no_sensitivity(rows, threshold):
    is_low = (rows.ill == 0) & (rows.risk < 0.1)
    result = assessed(rows, by=is_low.map({True: "low", False: "other"}), threshold=threshold)
    undefined = ["sensitivity[1]", "ppv[1]", "auc", "youden[1]", "calibration_slope"]
    for subgroup in ("low", "other − low"):
        assert metrics(result, subgroup).loc[undefined, LIMITS].isna().all(axis=None)
    assert metrics(result, "low").estimate["specificity[1]"] == 1
    assert says(result, "other − low")


def test_frequency_weights_are_repeated_rows(rows):
    repeated = rows.loc[rows.index.repeat(rows.weight)].reset_index(drop=True)
    weighted = with_every_option(rows, weights=rows.weight)
    pd.testing.assert_frame_equal(weighted, with_every_option(repeated))


def test_sampling_weights_give_the_estimates_of_frequencies_with_wider_limits(rows):
    sampled = with_every_option(rows, sampling_weights=100 * rows.weight)
    counted = with_every_option(rows, weights=rows.weight)
    pd.testing.assert_series_equal(sampled.estimate, counted.estimate)
    assert ((sampled.high - counted.high).dropna() > 0).all()


def test_copies_within_a_group_add_no_information(rows):
    copies = rows.loc[rows.index.repeat(3)].reset_index(names="patient")
    grouped = with_every_option(copies, groups=copies.patient)
    single = with_every_option(rows)
    pd.testing.assert_series_equal(grouped.estimate, single.estimate)
    ratios = (grouped.high - grouped.low) / (single.high - single.low)
    assert ratios.dropna().between(0.95, 1.15).all()


def stratified_audit(rows):
    """Return the true classes of every northern row, and of every second southern one."""
    south = rows[rows.centre == "south"]
    drawn = pd.concat([rows[rows.centre == "north"], south[::2]])
    probability = np.where(drawn.centre == "north", 1, len(south[::2]) / len(south))
    return pd.DataFrame(
        {"verified": drawn.ill, "probability": probability, "stratum": drawn.centre}
    )


@pytest.mark.parametrize("estimator", ["imputation", "aipw"])
def test_a_stratum_that_is_fully_audited_has_its_true_metrics(rows, estimator):
    audit = stratified_audit(rows)
    audited = with_every_option(rows, labels="label", audit=audit, estimator=estimator)
    known = with_every_option(rows)
    unlike = ["wrong_labels"]
    north = audited.loc["north"].drop(unlike)
    pd.testing.assert_frame_equal(north, known.loc["north"].drop(unlike), atol=1e-6)
    for term in ("youden[1]", "net_benefit[1]", "ppv_at_prevalence[1]", "auc"):
        south, truth = audited.loc["south", term], known.loc["south", term]
        assert south.low < truth.estimate < south.high


@pytest.mark.parametrize("design", ["weights", "sampling_weights", "groups", "aipw"])
def test_a_threshold_is_chosen_in_every_design(rows, design):
    options = {
        "weights": {"weights": rows.weight},
        "sampling_weights": {"sampling_weights": rows.weight},
        "groups": {"groups": rows.index // 2},
        "aipw": {"labels": "label", "audit": stratified_audit(rows), "estimator": "aipw"},
    }[design]
    result = assessed(rows, sensitivity=0.8, against=rows.rival, **options)
    assert metrics(result).loc["sensitivity[1]", ["estimate", "against"]].between(0.8, 0.85).all()

    chosen = gm.update(result, threshold="youden")
    given = gm.update(result, threshold=chosen.threshold)
    assert 0 < (metrics(given).estimate - metrics(chosen).estimate)["youden[1]"] < 0.15


@pytest.mark.parametrize("estimator", ["imputation", "aipw"])
def test_limits_allow_for_any_classes_of_unresolved_rows(rows, estimator):
    is_unresolved = rows.index < 16
    audit = pd.DataFrame({"verified": rows.ill.mask(is_unresolved), "probability": 1.0})
    table = with_every_option(rows, labels="label", audit=audit, estimator=estimator)

    # The rule is right in all those rows of one centre, and wrong in all those of the other.
    terms = ["error", "sensitivity[1]", "specificity[1]", "youden[1]", "net_benefit[1]"]
    for centre in ("north", "south"):
        classes = (rows.risk >= 0.3) == (rows.centre == centre)
        completed = with_every_option(rows.assign(ill=rows.ill.mask(is_unresolved, 1 * classes)))
        for subgroup in ("north", "south", "south − north"):
            ours, theirs = table.loc[subgroup].loc[terms], completed.loc[subgroup].loc[terms]
            assert (ours.low <= theirs.low + 1e-6).all()
            assert (ours.high >= theirs.high - 1e-6).all()
