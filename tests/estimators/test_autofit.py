import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from designs import random_problem, simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from wording import NO_DIFFERENCE, mentions, says, sentences_with

import gmmsslm as gm
from gmmsslm._estimators.autofit import stacking
from gmmsslm._estimators.autofit.auto import Stack
from gmmsslm._estimators.autofit.candidates import default_candidates
from gmmsslm._resampling.folds import make_folds
from gmmsslm._warnings import collecting
from gmmsslm.sklearn import GMMSSLMClassifier

DAT, ZM, CLUST = simulate(300, 3)


@pytest.fixture(scope="module")
def base_fit():
    return gm.autofit(DAT, ZM)


def test_it_is_the_weighted_average_of_its_members(base_fit):
    weights = base_fit.table.weight
    assert weights.sum() == pytest.approx(1) and weights.is_monotonic_decreasing
    members = zip(weights, base_fit.members, strict=False)
    expected = sum(weight * gm.predict(member, DAT, "prob") for weight, member in members)
    assert_allclose(gm.predict(base_fit, DAT, "prob"), expected)
    assert gm.predict(base_fit).index.equals(ZM.index[ZM.isna()])
    assert gm.erate(DAT, paralist=base_fit, clust=CLUST) < 0.2
    assert np.isfinite(gm.confint(base_fit.best)).all().all()
    assert says(gm.summary(base_fit), "weight", repr(weights.index[0]), f"{weights.iloc[0]:.0%}")
    assert gm.plot_fit(base_fit, features=["y0", "y2"], ax=Figure().subplots()).get_ylabel() == "y2"
    with pytest.raises(ValueError, match=mentions("autofit", "gmmsslm")):
        gm.vcov(base_fit)


def test_the_weights_minimise_the_penalised_brier_score():
    errors, counts = np.random.default_rng(0).normal(size=(4, 3, 30)), np.arange(30.0)
    errors[3] = 3 * errors[0]

    def loss(weights):
        return (np.tensordot(weights, errors, 1) ** 2).sum(0) @ counts + 5 * weights @ weights

    on_simplex = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    slow = minimize(
        lambda x: loss(x) / 1000,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints=on_simplex,
        tol=1e-12,
    )
    assert_allclose(stacking._simplex_weights(errors, counts, 5)[0], slow.x, atol=1e-5)


@pytest.mark.parametrize("most_rows", [20_000, 200])
@pytest.mark.parametrize("groups", [None, pd.Series(np.arange(300) // 4, DAT.index)])
def test_row_order_and_workers_do_not_matter(groups, most_rows, monkeypatch):
    monkeypatch.setattr("gmmsslm._estimators.autofit.tuning_set._MAX_ROWS", most_rows)
    one = gm.autofit(DAT, ZM, groups=groups)
    with joblib.parallel_config(backend="threading"):
        other = gm.autofit(DAT.sample(frac=1, random_state=0), ZM, groups=groups, n_jobs=2)
    assert_allclose(gm.predict(other, DAT, "prob"), gm.predict(one, DAT, "prob"), atol=1e-5)


def test_folds_keep_groups_together():
    groups = np.arange(300) % 40
    folds = make_folds(gm.study(DAT, ZM, groups=groups))[0]
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert np.ptp(np.bincount(folds)) <= 8


def test_it_finds_a_class_that_hides_among_the_unlabelled_rows():
    dat, _, clust = simulate(1500, 2, ncov=1)
    zm = clust.mask(np.random.default_rng(1).random(1500) < np.where(clust == 2, 0.95, 0.2))
    auto = gm.autofit(dat, zm)
    errors = [(gm.predict(x, dat) != clust).mean() for x in (auto, gm.lda(dat, zm, "supervised"))]
    assert errors[0] < 0.2 < 0.25 < errors[1]
    assert says(auto, "class-dependent", "assess")


RNG = np.random.default_rng(2)
AWKWARD = {
    "no missing labels": (DAT, CLUST),
    "missing values and factors": (
        DAT.assign(y1=DAT.y1.shift(20), f=(DAT.y2 > 0).astype("category")),
        ZM,
    ),
    "wide": (
        RNG.normal(size=(300, 80)) + CLUST.to_numpy()[:, None] / 2,
        CLUST.where(np.arange(300) < 30),
    ),
    "five labels": (DAT[["y0"]], CLUST.where(np.arange(300) < 5)),
    "collinear": (DAT.assign(sum=DAT.y0 + DAT.y1), ZM),
    "skewed": (np.exp(2 * DAT), ZM),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_it_takes_awkward_data_and_saves_them(case, tmp_path):
    dat, zm = AWKWARD[case]
    auto = gm.autofit(dat, zm)
    assert (gm.predict(auto, dat) != CLUST).mean() < 0.3
    for data in (False, True):
        gm.write_fit(auto, tmp_path / "fit.json", data=data)
        copy = gm.read_fit(tmp_path / "fit.json")
        assert_array_equal(gm.predict(copy, dat, "prob"), gm.predict(auto, dat, "prob"))
        assert (repr(copy), repr(gm.summary(copy.best))) == (
            repr(auto),
            repr(gm.summary(auto.best)),
        )
    assert_array_equal(gm.augment(copy)["_label_prob"], gm.augment(auto)["_label_prob"])


def test_it_never_fails_where_lda_on_the_labelled_rows_works():
    worked = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        dat, zm, _ = random_problem(rng, rng.integers(4, 50), rough=True)
        with collecting():
            try:
                gm.lda(dat, zm, "supervised")
            except gm.FitError:
                continue
            assert np.isfinite(gm.predict(gm.autofit(dat, zm), dat, "prob")).all().all(), seed
        worked += 1
    assert worked > 10


def test_own_candidates_are_named_and_failures_shown():
    candidates = {"t": {"family": "t"}, "bare": {"type": "labelled", "prior": 0}}
    auto = gm.autofit(DAT, CLUST.where(np.arange(300) < 5), candidates=candidates)
    assert auto.table.weight.to_dict() == {"t": 1, "bare": 0}
    assert sentences_with(auto, "bare", "singular")
    assert gm.autofit(DAT, ZM, candidates=["LDA", {"covariance": "VEI"}]).table.weight.size == 2


def test_votes_studies_and_the_estimator(base_fit):
    votes = pd.DataFrame({j: CLUST.mask(RNG.random(300) < 0.25, 3 - CLUST) for j in range(3)})
    assert (gm.predict(gm.autofit(DAT, votes=votes)) != CLUST).mean() < 0.12
    assert gm.cross_validate(DAT, ZM, CLUST, methods=["auto"], folds=2).error["auto"] < 0.25
    assert gm.learning_curve(DAT, CLUST, 40, [60], methods=["auto"], repeats=2).error[0] < 0.3
    assert_allclose(
        GMMSSLMClassifier("auto").fit(DAT, ZM).predict_proba(DAT), gm.predict(base_fit, DAT, "prob")
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_a_constant_column_is_left_out_in_fitting_and_predicting(convert, tmp_path, base_fit):
    wider = convert(pd.concat([pd.Series(1.0, DAT.index, name="one"), DAT], axis=1))
    with pytest.warns(gm.DataWarning, match=mentions(("vary", "constant"))):
        gm.write_fit(gm.autofit(wider, ZM), tmp_path / "fit.json")
    auto = gm.read_fit(tmp_path / "fit.json")
    assert_allclose(gm.predict(auto, wider, "prob"), gm.predict(base_fit, DAT, "prob"))


def test_tied_rows_in_groups_leave_the_result_free_of_their_order():
    tied, groups = DAT.clip(lower=1), pd.Series(np.arange(len(DAT)) // 3, DAT.index)
    fits = [
        gm.autofit(x, ZM, groups=groups, candidates=["LDA", "quadratic logistic"])
        for x in (tied, tied.sample(frac=1, random_state=0))
    ]
    assert_allclose(fits[0].table.score, fits[1].table.score)


def test_missing_labels_are_said_to_help_only_where_held_out_rows_show_it():
    dat, _, clust = simulate(600)
    uniform = np.random.default_rng(5).random(600)
    mcar = repr(gm.autofit(dat, clust.mask(uniform < 0.4)))
    assert sentences_with(mcar, "missing labels", NO_DIFFERENCE)
    by_class = gm.autofit(dat, clust.mask(uniform < np.where(clust == 1, 0.8, 0.2)))
    assert sentences_with(by_class, "missing labels", ("help*", "improv*"), "standard errors")
    assert by_class.table.behind_z.idxmin() == by_class.table.score.idxmin()


@pytest.mark.parametrize(
    ("n", "p", "mechanisms"),
    [
        (100, 15, {"agreement, quadratic", "by class, linear", "by class, quadratic"}),
        (300, 20, {"agreement, linear", "by class, linear"}),
        (3000, 20, {"agreement, quadratic", "by class, linear", "by class, quadratic"}),
        (300, 160, {"by class, linear"}),
    ],
)
def test_a_mechanism_needs_rows_enough_for_its_rule(n, p, mechanisms):
    rows = np.random.default_rng(0).normal(size=(n, p))
    chosen = default_candidates(gm.study(rows, np.resize([0, 1, np.nan], n)))
    assert {name for name, recipe in chosen.items() if recipe.mechanism} == mechanisms
    assert ("full, common" in chosen) == (p < 160)


def rejected_applicants(seed):
    rng = np.random.default_rng(seed)
    dat = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
    risk = expit(-1.5 + 1.2 * dat.a + 0.6 * dat.b)
    clust = pd.Series(np.where(rng.random(1500) < risk, "bad", "good"))
    is_rejected = dat.a + 0.5 * dat.b + 0.3 * rng.normal(size=1500) > 0.5
    return dat, clust.mask(is_rejected), risk


def test_one_sided_selection_leaves_the_unlabelled_rows_unbiased():
    biases, losses = [], []
    for seed in range(8):
        dat, zm, risk = rejected_applicants(seed)
        auto = gm.autofit(dat, zm)
        biases.append(gm.predict(auto, type="prob").bad.mean() - risk[zm.isna()].mean())
        logistic = LogisticRegression(C=1e6).fit(dat[zm.notna()], zm.dropna())
        predictions = (gm.predict(auto, dat), logistic.predict(dat))
        ours, theirs = (np.where(x == "bad", 1 - risk, risk).mean() for x in predictions)
        losses.append(ours - theirs)
        assert not says(auto, ("help*", "improv*"))
    assert abs(np.mean(biases)) < 0.04
    assert np.mean(losses) < 0.005


def test_rows_that_were_never_seen_on_one_side_are_guarded_too(tmp_path):
    dat, zm, _ = rejected_applicants(0)
    auto = gm.autofit(dat, zm, unseen=zm.isna())
    assert set(auto.table.family[auto.table.weight > 0]) == {"logistic"}
    gm.write_fit(auto, tmp_path / "fit.json")
    assert repr(gm.read_fit(tmp_path / "fit.json")) == repr(auto)


def test_the_printout_gives_the_range_of_candidates_that_fit_equally_well():
    auto = gm.autofit(*rejected_applicants(2)[:2])
    table = auto.table[auto.table.behind_z < 2]
    low, high = table["unlabelled[good]"].agg(["min", "max"])
    assert high - low > 0.05
    assert sentences_with(auto, "'good'", f"{low:.0%}", f"{high:.0%}")


def test_an_assumption_rules_out_the_mechanisms_that_contradict_it(base_fit):
    mar = gm.update(base_fit, assume="MAR")
    assert set(mar.table.mechanism.dropna()) == {"entropy", "margin"}
    mcar = gm.update(base_fit, assume="MCAR")
    assert mcar.table.mechanism.isna().all() and "ign" in mcar.table.index
    assert gm.update(mcar, folds=3).table.mechanism.isna().all()
    with pytest.raises(ValueError, match=mentions("'by class, linear'", "assume")):
        gm.autofit(DAT, ZM, candidates=["LDA", "by class, linear"], assume="MAR")
    with pytest.raises(ValueError, match=mentions("assume", "'MNAR'")):
        gm.autofit(DAT, ZM, assume="MNAR")
    with pytest.raises(ValueError, match=mentions("assume")):
        gm.autofit(DAT, ZM.where(ZM == 1), classes=[1, 2], assume="MAR")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # scikit-learn's own 0 / 0
def test_the_other_members_predict_rows_for_which_one_has_no_probabilities():
    auto = gm.autofit(30 * DAT.round(1), ZM, candidates=["LDA", LabelSpreading(gamma=2)])
    assert auto.table.failed["LabelSpreading"] > 0 < auto.table.weight["LabelSpreading"]
    far = 30 * DAT.head(5) + 400
    with collecting() as notices:
        probabilities = gm.predict(auto, far, "prob")
    assert any("'LabelSpreading'" in message for message, _ in notices)
    lda = auto.members[auto.table.index.get_loc("LDA")]
    with collecting():
        assert_allclose(probabilities, gm.predict(lda, far, "prob"))


def test_assess_fits_a_seeded_autofit_once_in_each_fold(monkeypatch):
    auto = gm.autofit(DAT, ZM, rng=1)
    fits, original = [], Stack.fit
    monkeypatch.setattr(Stack, "fit", lambda *given: fits.append(1) or original(*given))
    gm.assess(auto, folds=2)
    assert len(fits) == 2


def test_members_share_the_raters_and_use_each_rows_votes():
    rng = np.random.default_rng(1)
    votes = pd.DataFrame({j: CLUST.where(rng.random(300) < 0.9, 3 - CLUST) for j in range(5)})
    auto = gm.autofit(DAT, votes=votes)
    assert (gm.predict(auto) != CLUST).mean() < 0.02
    assert gm.rater_table(auto.best).accuracy.between(0.82, 0.96).all()


def test_a_candidate_that_cannot_fit_a_rare_class_is_left_out():
    rng = np.random.default_rng(0)
    common = np.vstack([rng.normal(0, 1, (60, 2)), rng.normal(4, 1, (60, 2))])
    zm = np.repeat(["a", "b"], 60).astype(object)
    zm[::3] = None
    without_prior = gm.gmmsslm(common, zm, type="ign")

    # Two distant rows cannot give their class a covariance matrix.
    dat = np.vstack([common, [[30, -30], [31, -29]]])
    candidates = {"without prior": without_prior, "LDA": "LDA"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.GmmsslmWarning)
        auto = gm.autofit(dat, [*zm, "c", "c"], candidates=candidates)

    assert auto.table["weight"].to_dict() == {"LDA": 1, "without prior": 0}
    assert "'c'" in auto.table.loc["without prior", "message"]
    assert list(gm.predict(auto, dat[-2:])) == ["c", "c"]
