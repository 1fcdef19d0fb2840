"""`assess`: its metrics against their definitions, and what an audit adds."""

import re

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from wording import mentions, says, sentences_with

import gmmsslm as gm
from gmmsslm._inference.softmax_posterior import SoftmaxRegression

DAT, ZM, CLUST = simulate(400)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.fixture(scope="module")
def unaudited(base_fit):
    return gm.assess(base_fit)


@pytest.fixture(scope="module")
def audit_sample(base_fit):
    return CLUST[gm.choose_rows(base_fit, 40, labelled=40)]


@pytest.fixture(scope="module")
def audited(unaudited, audit_sample):
    return gm.update(unaudited, audit=audit_sample)


@pytest.fixture(scope="module")
def predicted(unaudited):
    return unaudited.probabilities.idxmax(axis=1)


def table(result):
    return gm.tidy(result).set_index("term")


def said(result):
    return " ".join(str(result).split())


class FirstColumn:
    """Takes the first feature for the probability of the second class."""

    def __init__(self, dat, zm):
        pass

    def predict_proba(self, dat):
        return np.column_stack([1 - dat[:, 0], dat[:, 0]])


def scored(negatives, positives, **options):
    labels = [0] * len(negatives) + [1] * len(positives)
    return gm.assess([*negatives, *positives], labels, method=FirstColumn, folds=2, **options)


def test_the_auc_and_delongs_error_by_hand():
    result = scored([0.1, 0.5, 0.5, 0.7], [0.5, 0.5, 0.9])
    assert (result.auc, result.auc_se) == pytest.approx((0.6667, 0.2152), abs=5e-5)
    assert scored([0.5, 0.5, 0.9], [0.1, 0.5, 0.5, 0.7]).auc == pytest.approx(1 / 3)
    perfect = scored([0.1, 0.2, 0.3, 0.4], [0.8, 0.9])
    assert perfect.auc_low < 0.7 and perfect.auc == perfect.auc_high == 1


@pytest.mark.parametrize("g", [2, 3])
def test_with_every_class_known_the_metrics_are_scikit_learns(g):
    dat, _, clust = simulate(200, g=g)
    weights = np.random.default_rng(0).uniform(1, 3, 200)
    result = gm.assess(dat, clust, method="LDA", sampling_weights=weights)
    tau, found = result.probabilities, table(result).estimate
    weighted, predictions = {"sample_weight": weights}, tau.idxmax(axis=1)
    ppv, sensitivity, f1, _ = metrics.precision_recall_fscore_support(
        clust, predictions, **weighted
    )
    assert_allclose(result.by_class[["ppv", "sensitivity", "f1"]].T, [ppv, sensitivity, f1])
    squares = (tau - pd.get_dummies(clust)).pow(2).sum(axis=1) / (2 if g == 2 else 1)
    expected = {
        "error": 1 - metrics.accuracy_score(clust, predictions, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(clust, predictions, **weighted),
        "auc": metrics.roc_auc_score(
            clust, tau[2] if g == 2 else tau, multi_class="ovr", **weighted
        ),
        "brier": np.average(squares, weights=weights),
    }
    assert_allclose(found[list(expected)], list(expected.values()))


def test_with_every_class_known_the_intervals_are_wilsons(unaudited, predicted):
    found = table(gm.update(unaudited, audit=CLUST))
    events = {
        "error": predicted != CLUST,
        "unlabelled_error": (predicted != CLUST)[ZM.isna()],
        "specificity[2]": (predicted == 1)[CLUST == 1],
        "npv[2]": (CLUST == 1)[predicted == 1],
        "share_unlabelled[1]": (CLUST == 1)[ZM.isna()],
        "wrong_labels": (ZM != CLUST)[ZM.notna()],
    }
    for term, event in events.items():
        limits = binomtest(event.sum(), len(event)).proportion_ci(method="wilson")
        assert_allclose(found.loc[term], [event.mean(), *limits], atol=1e-9)


def test_frequencies_are_repeated_rows_and_copies_in_a_group_are_one_row():
    x, y = np.random.default_rng(0).integers(5, size=(2, 120))
    x, y, rows = x / 4, 1 * (x + y > 4), np.arange(120).repeat(3)
    once, repeated, counted, grouped = (
        table(gm.assess(x[own], y[own], method=FirstColumn, **about))
        for own, about in [
            (slice(None), {}),
            (rows, {}),
            (slice(None), {"weights": np.full(120, 3)}),
            (rows, {"groups": rows}),
        ]
    )
    assert_allclose(counted, repeated)
    assert_allclose(grouped, once, atol=0.006, rtol=0.01)


def test_the_metrics_agree_with_each_other(base_fit, audit_sample, audited):
    found, classes = table(audited).estimate, audited.by_class
    assert found.error == pytest.approx(1 - classes.share @ classes.sensitivity)
    left = ZM.isna().mean()
    assert found.error == pytest.approx(
        left * found.unlabelled_error + (1 - left) * found.labelled_error
    )
    assert found["sensitivity[1]"] == pytest.approx(found["specificity[2]"])
    assert table(audited).eval("low <= estimate <= high and low < high").all()
    assert_allclose(
        gm.tidy(audited).iloc[:, 1:], gm.tidy(gm.assess(base_fit, audit=audit_sample)).iloc[:, 1:]
    )


CLAIMS_95 = re.compile(r"\b95\\?%\s+(confidence|interval)")  # LaTeX escapes the percent sign
UNVERIFIED = ("may be wrong", "as given", "not verified", "unverified")


def test_the_printout_states_its_reference_standard(unaudited, audit_sample, audited):
    unlabelled = gm.update(unaudited, audit=audit_sample[ZM.isna()])
    for show in (said, gm.to_latex):
        assert says(show(unaudited), "range*", "imput*") and not CLAIMS_95.search(show(unaudited))
        assert CLAIMS_95.search(show(unlabelled)) and says(show(unlabelled), UNVERIFIED)
        assert CLAIMS_95.search(show(audited)) and not says(show(audited), UNVERIFIED)
    assert np.isnan(table(unlabelled).estimate.wrong_labels)
    assert says(str(unlabelled).splitlines()[0], "agreement", "labels")
    assert not says(audited, "agreement")
    too_small = said(gm.update(unaudited, audit=audit_sample[ZM.isna()][:5]))
    assert says(too_small, "range*") and not CLAIMS_95.search(too_small)
    lines = str(audited).splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 80


def test_the_advised_audit_has_about_the_planned_width(base_fit, unaudited):
    plan = gm.audit_size(unaudited, 80, wrong_labels=0).loc[80]
    n_unlabelled, n_labelled = int(plan.unlabelled), int(plan.labelled)
    assert sentences_with(unaudited, "verify", n_unlabelled, f"{n_labelled} labelled")
    assert says(unaudited, "audit_size", "audit_sheet")
    rows = gm.choose_rows(base_fit, n_unlabelled, labelled=n_labelled)
    result = gm.update(unaudited, audit=CLUST[rows])
    assert result.high - result.low == pytest.approx(plan.error, rel=0.25)


def test_an_audit_overrules_a_wrong_model_and_wrong_labels(base_fit, unaudited, predicted):
    rng = np.random.default_rng(0)
    truth = CLUST.mask(rng.random(400) < np.where(ZM.isna(), 0.6, 0.25), 3 - CLUST)
    expected = pd.Series(
        {"error": (truth != predicted).mean(), "wrong_labels": (truth != ZM)[ZM.notna()].mean()}
    )
    expected["auc"] = metrics.roc_auc_score(truth, unaudited.probabilities[2])
    assert expected.error > unaudited.high
    audits = (truth[gm.choose_rows(base_fit, 40, labelled=40, rng=seed)] for seed in range(25))
    found = [table(gm.update(unaudited, audit=audit)).loc[expected.index] for audit in audits]
    assert (np.mean([expected.between(x.low, x.high) for x in found], axis=0) >= 0.88).all()
    assert_allclose(np.mean([x.estimate for x in found], axis=0), expected, atol=0.04)


def test_an_audit_of_whole_groups_of_copies_counts_each_once():
    copies = np.arange(400).repeat(4)
    dat, zm, clust = (x.iloc[copies].reset_index(drop=True) for x in (DAT, ZM, CLUST))
    plain = gm.assess(dat, zm, method="LDA", groups=copies)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(ZM.isna()))
    whole, single = (
        table(gm.update(plain, audit=clust.iloc[x])).eval("high - low").unlabelled_error
        for x in (np.isin(copies, rows[:15]), 4 * rows[:15])
    )
    assert whole == pytest.approx(single, rel=0.2)


def test_the_posterior_is_sampled_where_it_is_far_from_normal():
    """40 labels are all right, and their log odds have the prior 4 ± 2.5."""
    counts, design = np.array([[40.0], [0]]), np.array([[[2.5], [0]]])
    draws = SoftmaxRegression(np.array([[4.0], [0]]), design, counts, np.ones(1)).draw(
        4000, np.random.default_rng(0)
    )
    grid = np.linspace(-5, 5, 2001)
    mass = (np.exp(-(grid**2) / 2) * expit(4 + 2.5 * grid) ** 40).cumsum()
    expected = grid[np.searchsorted(mass / mass[-1], [0.025, 0.5])]
    assert_allclose(np.quantile(draws, [0.025, 0.5]), expected, atol=0.06)


def test_order_and_names_do_not_matter(audit_sample, audited):
    names, order = {1: "z", 2: "a"}, np.random.default_rng(0).permutation(400)
    dat = -DAT.iloc[order, ::-1]
    other = table(gm.assess(dat, ZM.map(names), audit=audit_sample.map(names)))
    other.index = other.index.str.replace(r"\bz\b", "1", regex=True)
    other.index = other.index.str.replace(r"\ba\b", "2", regex=True)
    # The intercepts are for the second class, which the new names make the other one.
    expected = table(audited).drop(["calibration_intercept", "calibration_in_the_large"])
    assert_allclose(other.loc[expected.index], expected, atol=1e-6)


def test_the_training_rule_scores_unlabelled_rows_by_the_classes_that_predict_gives():
    rng = np.random.default_rng(0)
    truth = pd.Series(np.r_[np.repeat([0, 1], 100), rng.random(800) < 0.1].astype(int))
    dat = pd.DataFrame(rng.normal(size=(1000, 2)) + np.outer(truth, [2, 0]))
    fit = gm.gmmsslm(dat, truth[:200].reindex(truth.index), mechanism="class", ncov=1)
    plain = gm.assess(fit)
    ranges = table(plain).loc[["share[1]", "share_unlabelled[1]"]]
    assert (ranges.low < [0.18, 0.1]).all() and (ranges.high > [0.18, 0.1]).all()
    result = gm.update(plain, audit=truth[200:], rule="training")
    assert gm.predict(result).equals(gm.predict(fit))
    assert (result.probabilities.idxmax(axis=1)[200:] == gm.predict(fit)).mean() > 0.98
    assert sentences_with(result, "features", "new rows", "error")


def test_an_outside_classifier_is_scored_by_its_own_predict():
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(2000) < 0.15)
    dat = rng.normal(size=(2000, 2)) + np.outer(truth, [1.5, 0])
    result = gm.assess(
        dat, truth, method=FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    )
    assert result.error == pytest.approx(0.29, abs=0.025)
    assert gm.predict(result, dat).mean() == pytest.approx(0.41, abs=0.03)


def test_a_classifier_without_probabilities_has_the_other_metrics(audit_sample):
    result = gm.assess(DAT, ZM, method=LinearSVC(), audit=audit_sample)
    undefined = table(result).estimate.isna().loc[lambda x: x].index
    assert set(undefined.str.partition("_").get_level_values(0)) == {"brier", "calibration"}
    for call in (
        gm.plot_calibration,
        lambda x: gm.update(x, threshold=0.2),
        lambda x: gm.predict(x, DAT, "set"),
    ):
        with pytest.raises(ValueError, match=mentions("probabilities")):
            call(result)


def test_a_classifier_of_text_is_its_own_imputation_model(audit_sample):
    words = pd.DataFrame({"word": pd.cut(DAT.y0, 6).astype(str).astype(object)})
    method = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    result = gm.assess(words, ZM, method=method, audit=audit_sample)
    assert result.low < (gm.predict(result, words) != CLUST).mean() < result.high


def test_votes_are_the_reference_standard_and_predictions_do_not_use_them():
    rng = np.random.default_rng(0)
    votes = pd.DataFrame({j: CLUST.where(rng.random(400) < 0.9, 3 - CLUST) for j in "pqr"})
    fit = gm.gmmsslm(DAT, votes=votes)
    plain = gm.assess(fit)
    error = (plain.probabilities.idxmax(axis=1) != CLUST).mean()
    assert plain.error == pytest.approx(error, abs=0.03) and sentences_with(
        plain, "imput*", "votes"
    )
    result = gm.update(plain, audit=CLUST[gm.choose_rows(fit, 40)])
    assert result.low < error < result.high and sentences_with(result, "votes", "predict*", "error")


def test_a_class_with_one_label_costs_one_row():
    zm = ZM.mask(ZM.index == ZM.first_valid_index(), 3)
    result = gm.assess(DAT, zm, method="LDA")
    assert result.failed == 0 and result.by_class.sensitivity[3] < 0.1
    assert result.error == pytest.approx(gm.assess(DAT, ZM, method="LDA").error, abs=0.03)


def test_leaving_one_out_does_not_rank_noise_backwards():
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        dat, zm = rng.normal(size=(40, 2)), rng.integers(2, size=40)
        with pytest.warns(gm.DataWarning, match=mentions("folds", 40, "AUC")):
            found.append(gm.assess(dat, zm, method="labelled", ncov=1, folds=40).auc)
    assert np.mean(found) == pytest.approx(0.5, abs=0.05)


def test_a_class_that_only_the_audit_finds_counts_as_errors(unaudited, audit_sample, predicted):
    truth = CLUST.mask(ZM.isna() & (np.arange(400) % 3 == 0), 7)
    result = gm.update(unaudited, audit=truth[audit_sample.index])
    assert result.low < (truth != predicted).mean() < result.high
    low, high = table(result).loc["share[7]", ["low", "high"]]
    assert low < (truth == 7).mean() < high and result.by_class.sensitivity[7] == 0
    assert sentences_with(result, ("audit*", "verif*"), "class", 7)


def test_an_audit_that_cannot_be_read_is_refused(unaudited, audit_sample):
    first_row = audit_sample.index[0]
    for audit, names in [
        (audit_sample.rename({first_row: -5}), ["audit", -5]),
        (pd.concat([audit_sample, audit_sample[:1]]), ["audit", "index", first_row]),
        (audit_sample.astype(str), ["audit", "'1'"]),
        (audit_sample.to_numpy(), ["audit", 80, 400]),
        (audit_sample[:1], ["audit", ("two", 2)]),
    ]:
        with pytest.raises(ValueError, match=mentions(*names)):
            gm.update(unaudited, audit=audit)


def test_blank_rows_of_an_audit_are_unresolved_and_widen_the_limits(unaudited, audit_sample):
    result = gm.update(unaudited, audit=audit_sample.mask(np.arange(80) < 3))
    left_out = gm.update(unaudited, audit=audit_sample[3:])
    assert (result.n_audited, result.n_unresolved, left_out.n_unresolved) == (77, 3, 0)
    assert sentences_with(result, 3, "unresolved")
    assert result.error == pytest.approx(left_out.error)
    assert result.low <= left_out.low and result.high > left_out.high


def test_an_audit_that_looks_mistyped_draws_a_warning():
    zm = CLUST.map({1: "benign", 2: "malignant"}).reset_index(drop=True)
    result, audit = gm.assess(DAT.to_numpy(), zm, method="LDA"), zm[::10].copy()
    with pytest.warns(gm.DataWarning, match=mentions("reset_index")):
        gm.update(result, audit=audit[:9].reset_index(drop=True))
    audit[0] = "malignent"
    with pytest.warns(gm.DataWarning, match=mentions("'malignent'", "'malignant'")):
        gm.update(result, audit=audit)


def test_thresholds_and_costs_are_scored_and_applied(base_fit, unaudited):
    cut = gm.update(unaudited, audit=CLUST, threshold=0.2)
    assert cut.error == pytest.approx(((unaudited.probabilities[2] >= 0.2) != (CLUST == 2)).mean())
    costly = gm.update(cut, costs=[[0, 1], [4, 0]])
    assert costly.error == cut.error == pytest.approx(gm.update(cut, threshold={1: 0.8}).error)
    for result in (cut, costly):
        assert_array_equal(
            gm.predict(result, DAT) == 2, gm.predict(base_fit, DAT, "prob")[2] >= 0.2
        )
    with pytest.raises(ValueError, match=mentions("threshold", "sensitivity")):
        gm.update(cut, threshold=0.2, sensitivity=0.9)
    with pytest.raises(ValueError, match=mentions("folds", "assess")):
        gm.update(cut, folds=3)


@pytest.mark.parametrize("name", ["sensitivity", "specificity", "ppv", "npv"])
def test_a_target_is_just_met(name, audited):
    result = gm.update(audited, **{name: 0.9})
    assert 0.9 <= result.by_class[name][2] < 0.915
    # The threshold itself gives the metrics without the small correction for optimism.
    uncorrected = gm.update(audited, threshold=result.threshold)
    assert uncorrected.error == pytest.approx(result.error, abs=0.01)
    assert uncorrected.by_class[name][2] >= 0.9


def test_differences_are_paired(base_fit, predicted):
    result = gm.assess(base_fit, audit=CLUST, against="nmc_supervised")
    second = gm.assess(DAT, ZM, method="nmc_supervised").probabilities.idxmax(axis=1)
    gains, found = 1 * (predicted != CLUST) - (second != CLUST), table(result).loc["error"]
    limits = gains.mean() + 1.96 * gains.sem() * np.array([0, -1, 1])
    assert_allclose(found[["difference", "difference_low", "difference_high"]], limits, atol=2e-3)
    assert max(map(len, str(result).splitlines())) <= 80
    with pytest.raises(ValueError, match=mentions("against", "rows")):
        gm.assess(base_fit, against=gm.lda(DAT[:300], ZM[:300]))


def test_prediction_sets_cover_the_true_class_at_their_level(base_fit, unaudited, audited):
    dat, _, clust = simulate(4000, seed=1)
    sets = gm.predict(audited, dat, "set", level=0.9)
    assert (sets & pd.get_dummies(clust)).any(axis=1).mean() == pytest.approx(0.9, abs=0.03)
    assert sets.any(axis=1).all() and not sets.all(axis=None)
    with pytest.warns(gm.DataWarning, match=mentions("audit", "level")):
        gm.predict(unaudited, dat, "set")
    with pytest.raises(ValueError, match=mentions("assess", "predict")):
        gm.predict(base_fit, dat, "set")


def test_the_curves_are_those_of_all_rows(unaudited):
    result, probability = gm.update(unaudited, audit=CLUST), unaudited.probabilities[2]
    roc = gm.plot_roc(result, ax=Figure().subplots())
    expected = metrics.roc_curve(CLUST == 2, probability, drop_intermediate=False)
    assert_allclose(roc.lines[-1].get_data(), expected[:2])
    precision, recall, _ = metrics.precision_recall_curve(CLUST == 2, probability)
    drawn = gm.plot_precision_recall(result, ax=Figure().subplots()).lines[-1].get_data()
    assert_allclose(drawn, [recall[-2::-1], precision[-2::-1]])
    assert_allclose(
        result.calibration.observed,
        (CLUST == 2).groupby(pd.qcut(probability, 10), observed=True).mean(),
    )
    assert says(gm.plot_calibration(unaudited, ax=Figure().subplots()).get_title(), "range*")


def test_calibration_never_splits_ties():
    table = scored([1.0] * 12, [1.0] * 28).calibration
    assert table[["rows", "predicted", "observed"]].to_numpy().tolist() == [[40, 1, 0.7]]


def test_choose_rows_samples_each_kind(base_fit, audit_sample):
    assert (
        ZM[audit_sample.index].isna().sum() == ZM[audit_sample.index].count() == 40
        and audit_sample.index.is_unique
    )
    again = gm.choose_rows(gm.update(base_fit, late=audit_sample), 40, labelled=40)
    assert again.intersection(audit_sample.index).empty
    with pytest.raises(ValueError, match=mentions("labelled", 400)):
        gm.choose_rows(base_fit, 40, labelled=400)
