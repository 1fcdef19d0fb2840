"""Printouts, notes and legends say what their numbers are, and their advice works."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from wording import mentions, says, sentences_with

import gmmsslm as gm

N = 400
RNG = np.random.default_rng(0)
Y = pd.Series(RNG.integers(2, size=N))
X = pd.DataFrame(RNG.normal(size=(N, 2)) + np.outer(Y, [2, 0]), columns=["x", "u"])
Z = Y.mask(RNG.random(N) < 0.5)
ONLY_ZEROS_LOST = Y.mask((RNG.random(N) < 0.6) & (Y == 0))
FAR_APART = X.assign(x=X.x + 4 * Y)
DRAWS = RNG.random(N)
RISK = expit(2 * X.x - 2)
MODEL = pd.DataFrame({0: 1 - RISK, 1: RISK})
GRADE = X.x.round().clip(0, 2).rename("grade")
NEGATIVE_ZERO = re.compile(r"(-|−|-\}|-\$)0\.0+(?!\d)")


def axes():
    return Figure().subplots()


def legend_of(ax):
    return " ".join(text.get_text() for text in ax.get_legend().get_texts())


@pytest.fixture(scope="module")
def grouped():
    return gm.gmmsslm(X, Z, type="ign", groups=X.index // 10)


@pytest.fixture(scope="module")
def known():
    return gm.assess(X, Y, method=MODEL, against=GRADE, sensitivity=0.9)


def test_the_number_of_labels_is_said_to_be_effective_only_with_groups(grouped):
    (caution,) = gm.summary(grouped).cautions
    assert says(caution, "in groups", f"about {Z.count() / 10:.0f} independent")
    (caution,) = gm.summary(gm.gmmsslm(X[:60], Z[:60], type="ign")).cautions
    assert says(caution, f"{Z[:60].count()} labels")
    assert not says(caution, "independent")


def test_both_numbers_of_parameters_are_printed(grouped):
    row = gm.glance(grouped).iloc[0]
    assert says(gm.summary(grouped), f"{row.df} parameters count as {row.effective_df:.2f}")


def test_a_fit_names_its_sampling_units_if_it_knows_them(grouped, tmp_path):
    assert says(grouped, "40 independent groups.")
    weighted = gm.gmmsslm(X, Y, type="com", sampling_weights=1 + DRAWS)
    assert says(weighted, "400 independent rows with sampling weights.")
    gm.write_fit(grouped, tmp_path / "fit.json")
    assert says(gm.read_fit(tmp_path / "fit.json"), "40 independent units")


def test_no_clear_difference_is_a_statement_about_the_fit():
    assert says(gm.gmmsslm(X, Z), "Under this fit, there is no clear difference")


@pytest.mark.parametrize("has_few_values", [True, False])
def test_a_factor_is_suggested_for_a_misdescribed_column_with_few_values(has_few_values):
    stage = np.where(np.where(Y, 0.8, 0.2) > DRAWS, 1, X.index % 2 * 2)
    dat = X[["x"]].assign(stage=stage if has_few_values else stage + X.u / 10)
    with pytest.warns(gm.ModelWarning, match=mentions("class depends on column 'stage'")) as caught:
        gm.gmmsslm(dat, Z, type="ign", ncov=1)
    assert says(caught[0].message, "3 distinct values", "factor") == has_few_values
    if has_few_values:
        fit = gm.gmmsslm(dat.astype({"stage": "category"}), Z, type="ign", ncov=1)
        assert not gm.summary(fit).checks.failed.any()


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([44], "value 60 of column 'u', in row 44, is far"),
        ([44, 96], "values of column 'u' in rows"),
    ],
)
def test_it_is_the_values_that_are_far_from_every_class(rows, words):
    dat = X.assign(u=X.u.mask(X.index.isin(rows), 60 - (X.index == 96)))
    with pytest.warns(gm.ModelWarning, match=mentions(words, *rows, 60)):
        gm.gmmsslm(dat, Z, type="ign", ncov=1)


def test_a_study_counts_its_groups():
    data = gm.study(X, Z, groups=X.index // 10)
    assert says(data, "40 groups")
    assert says(data._repr_html_(), "40 groups")


def test_a_probability_that_ran_to_zero_is_a_caution_in_every_table():
    fit = gm.gmmsslm(FAR_APART, ONLY_ZEROS_LOST, mechanism="class", ncov=1)
    table = gm.compare_mechanisms(FAR_APART, ONLY_ZEROS_LOST, ncov=1)
    for text in (table.caution["class"], gm.to_latex(fit), gm.summary(fit).cautions):
        assert says(text, "class 1 ran to 0")
    assert says(fit, "as late")
    assert not says(gm.to_latex(fit), "as late")


@pytest.mark.parametrize(("rate", "is_at_boundary"), [(0, True), (0.5, False)])
def test_that_caution_also_applies_if_the_mechanism_has_the_entropy(rate, is_at_boundary):
    probabilities = expit(1 - abs(FAR_APART.x - 3) / 2) * np.where(Y, rate, 1)
    fit = gm.gmmsslm(FAR_APART, Y.mask(probabilities > DRAWS), mechanism="class+entropy", ncov=1)
    assert says(fit, "class 1 ran to 0") == is_at_boundary


@pytest.mark.parametrize("power", [1, 2])
def test_a_copy_of_the_column_as_a_covariate_ends_the_warning(power):
    zm = Y.mask(expit(1.5 * X.u**power - 0.5) > DRAWS)
    with pytest.warns(gm.ModelWarning, match=mentions("'u'", "copy", "covariate*")) as caught:
        gm.gmmsslm(X, zm, ncov=1)
    assert says(caught[0].message, "square") == (power == 2)
    copies = {f"u{k}": X.u**k for k in range(1, power + 1)}
    fit = gm.gmmsslm(X.assign(**copies), zm, ncov=1, covariates=list(copies))
    assert not gm.summary(fit).checks.failed.any()


def test_a_table_for_a_paper_has_the_findings_of_a_fit_without_the_advice(tmp_path):
    with pytest.warns(gm.ModelWarning, match=mentions("depend on the class", "autofit")):
        fit = gm.gmmsslm(X, Y.mask(np.where(Y, 0.2, 0.8) > DRAWS))
    path = tmp_path / "fit.json"
    gm.write_fit(fit, path)
    saved = gm.read_fit(path)
    # An older file has the whole message on one line.
    stored = json.loads(path.read_text("utf-8"))
    del stored["checksum"]
    path.write_text(json.dumps(stored).replace("\\n", " "), "utf-8")
    for result in (fit, gm.summary(fit), saved, gm.read_fit(path)):
        assert says(result, "depend on the class", "autofit")
        assert says(gm.to_latex(result), "depend on the class")
        assert not says(gm.to_latex(result), "autofit")


def test_a_table_for_a_paper_says_that_a_fit_did_not_converge(grouped):
    with pytest.warns(gm.ConvergenceWarning):
        stopped = gm.gmmsslm(X, Z, type="ign", iter_max=1)
    assert says(gm.to_latex(gm.summary(stopped)), "did not converge")
    assert not says(gm.to_latex(grouped), ("converge", "bootstrap*"))


def test_a_table_for_a_paper_has_the_findings_of_an_assessment_without_the_advice(known):
    assert says(known, "not refitted", "too good")
    for result in (known, gm.summary(known)):
        assert says(gm.to_latex(result), "no Brier score")
        assert not says(gm.to_latex(result), ("not refitted", "too good"))


def test_a_table_for_a_paper_says_which_predictions_are_cross_validated(known):
    assert not says(gm.to_latex(known), "cross-validated")
    for pair in ({"method": "LDA", "against": GRADE}, {"method": GRADE, "against": "LDA"}):
        assert sentences_with(gm.to_latex(gm.assess(X, Y, **pair)), "LDA", "cross-validated")


def test_a_table_for_a_paper_says_which_intervals_are_from_the_profile_likelihood(grouped):
    fit = gm.gmmsslm(X[["x"]][:60], Z[:60])
    for result in (fit, gm.summary(fit)):
        assert says(gm.to_latex(result), "for xi are from the profile likelihood", "Wald")
    assert says(gm.to_latex(fit, parm=iter(["xi"])), "profile likelihood")
    assert not says(gm.to_latex(fit, parm="xi"), "Wald")
    assert not says(gm.to_latex(fit, parm="pi"), "profile")
    assert not says(gm.to_latex(grouped), "profile")


def test_terms_can_be_chosen_in_an_ignorable_fit_that_was_given_xi():
    fit = gm.gmmsslm(X, Z, type="ign", xi=[1, 1])
    assert gm.confint(fit, "pi").equals(gm.confint(fit).iloc[:2])
    assert says(gm.to_latex(fit, parm="pi"), "pi[0]")


def test_the_note_on_profile_intervals_also_covers_logistic_fits():
    options = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
    fit = gm.gmmsslm(X, Y, **options)
    assert says(gm.to_latex(fit), "The intervals are from the profile likelihood")
    assert not says(gm.to_latex(gm.summary(fit, sandwich=True)), "profile")
    dat = X.assign(symptom=(Y == 1) & (DRAWS < 0.2))
    with pytest.warns(gm.GmmsslmWarning, match=mentions("separat*")):
        separated = gm.gmmsslm(dat, Y, groups=X.index // 2, **options)
    assert says(gm.to_latex(separated), "infinite coefficients are from the profile", "Wald")
    assert not says(gm.to_latex(separated, parm="x"), "are from the profile")


def test_an_assessment_says_that_its_limits_allow_for_groups(known):
    result = gm.assess(X, Y, method=MODEL, groups=X.index // 10)
    for show in (repr, gm.to_latex):
        assert says(show(result), "allow for correlation", "group")
        assert not says(show(known), "group")


def test_the_flow_counts_are_said_to_differ_from_the_metrics_if_rows_are_unverified(known):
    audited = gm.update(known, audit=Y[100:160])
    assert sentences_with(gm.to_latex(audited), "not drawn for verification", "need not equal")
    for result in (known, gm.update(known, audit=Y)):
        assert not says(gm.to_latex(result), "need not equal")


@pytest.mark.parametrize("argument", ["method", "against"])
def test_the_name_of_a_column_is_told_to_be_a_series(argument):
    with pytest.raises(ValueError, match=mentions("Series", f"{argument}=table['x']")) as caught:
        gm.assess(X, Y, **{argument: "x"})
    assert not says(caught.value, "nmc*")


def test_zero_has_no_minus_sign():
    shifted = RISK + 1e-4 * X.u
    result = gm.assess(X, Y, method=MODEL, against=shifted - shifted.min(), by=X.u > 0)
    swapped = gm.assess(X, Y, method=shifted - shifted.min(), against=MODEL)
    lows = [gm.tidy(each).set_index("term").difference_low["auc"] for each in (result, swapped)]
    assert any(-5e-4 < np.ravel(low)[0] < 0 for low in lows)
    for each in (result, swapped):
        for text in (repr(each), each.table.to_string(), gm.to_latex(each)):
            assert not NEGATIVE_ZERO.search(text)
    assert not NEGATIVE_ZERO.search(gm.to_latex(pd.Series([-0.0], name="value")))


def test_fully_labelled_data_are_not_said_to_lack_an_audit(known):
    for text in (known, gm.to_latex(known)):
        assert len(sentences_with(text, "labels are taken")) == 1
        assert says(text, "true classes")
    assert not says(known, "verified")
    assert gm.plot_roc(known, ax=axes()).get_title() == "400 rows, with 95% intervals"
    assert says(gm.plot_roc(gm.update(known, audit=Y), ax=axes()).get_title(), "400 audited")


def test_a_target_is_a_lower_bound(known):
    result = gm.update(known, sensitivity=0.8)
    assert gm.tidy(result).set_index("term").against["sensitivity[1]"] > 0.85
    assert sentences_with(result, "comparator", "sensitivity of at least 0.8")


def test_a_decision_curve_says_why_a_rule_does_not_follow_the_threshold(known):
    assert says(legend_of(gm.plot_decision_curve(known, ax=axes())), "at its own threshold")
    classes = gm.assess(X, Y, method=GRADE > 0)
    assert says(legend_of(gm.plot_decision_curve(classes, ax=axes())), "its own predictions")


def test_legends_name_the_boundary_and_the_transform():
    fit = gm.gmmsslm(X.assign(w=DRAWS), Y, type="com")
    assert says(legend_of(gm.plot_fit(fit, features=["x", "u"], ax=axes())), "these two features")
    selection = gm.select(X, Y, covariance="EEE", transform=[None, "power"])
    assert says(legend_of(gm.plot_selection(selection, ax=axes())), "no transform")


def test_autofit_explains_a_blank_score_and_knows_of_late_labels():
    zm = Y.mask(np.where(Y, 0.4, 0.7) > DRAWS)
    average = gm.autofit(X, zm, candidates=["LDA", "by class, linear"])
    assert average.table.label_score.isna().sum() == 1
    assert says(average, "no label_score", "Only an audit")
    late = Y[zm.isna()][:30]
    audited = gm.update(average, late=late)
    assert says(audited, f"{zm.isna().sum() - 30} unlabelled, not counting", "as its audit")
    assert not says(audited, "Only an audit")
    assert not says(gm.autofit(X, zm, candidates=["LDA"]), "no label_score")


def test_a_simulation_counts_three_fits_for_each_sample():
    result = gm.simulate_efficiency([0.5, 0.5], [0, 2], 1, [0, -1], n=100, B=4)
    assert says(result, "4 simulated samples", "three fits", "12 fits")


@pytest.mark.parametrize("data", [X, gm.study(X, Z)], ids=["table", "study"])
def test_data_in_place_of_a_fit_are_told_to_be_fitted_first(data):
    with pytest.raises(ValueError, match=mentions("Fit a model first")) as caught:
        gm.audit_sheet(data, 20)
    assert not says(caught.value, "paralist")


def test_a_column_of_text_may_be_the_true_class():
    with pytest.raises(ValueError, match=mentions("'truth'", "Drop", "true class")):
        gm.study(X.assign(truth=Y.map({0: "a", 1: "b"})), Z)


def silence(warning):
    """Run the code in the last sentence of a warning."""
    exec(re.search(r"warnings\.filterwarnings\(.*\)", str(warning.message))[0])


@pytest.mark.parametrize("name", ["audit", "late"])
def test_the_warnings_about_verified_classes_can_be_silenced_as_they_say(name):
    marker = Y.mask((X.index >= 100) & (DRAWS < 0.3), 1 - Y)
    for dat, verified in ((X.assign(marker=marker), Y[50:100]), (X, Z.fillna(Y[:20]).dropna())):
        with warnings.catch_warnings():
            with pytest.warns(gm.DataWarning) as caught:
                gm.assess(dat, Z, method=MODEL, **{name: verified})
            silence(caught[0])
            gm.assess(dat, Z, method=MODEL, **{name: verified})


def test_a_refused_feature_can_be_assessed_as_a_test():
    marker = Y.mask((X.index >= 100) & (DRAWS < 0.3), 1 - Y)
    with pytest.raises(ValueError, match=mentions("'marker'", "method")):
        gm.assess(X.assign(marker=marker), Z, method=MODEL, audit=Y[20:100])
    assert gm.assess(X, Z, method=marker, audit=Y[20:100]).error > 0


def test_the_flow_differs_from_the_probabilities_only_by_tied_rows():
    for dat, has_ties in ((X, False), (GRADE.to_frame(), True)):
        result = gm.assess(dat, Y, method="LDA")
        result = gm.update(result, threshold=result.probabilities[1].median())
        n_above = (result.probabilities[1] >= result.threshold).sum()
        assert (result.flow.loc["All rows", "Test positive"] != n_above) == has_ties
