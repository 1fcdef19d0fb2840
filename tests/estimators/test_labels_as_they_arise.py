"""Rows that nobody was asked to label, and a class that has no label."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(1200)
UNSEEN = pd.Series(np.random.default_rng(7).random(1200) < 0.5, DAT.index)
TABLE = DAT.assign(label=ZM.mask(UNSEEN), skipped=UNSEEN.map({True: "Yes", False: "no"}))


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(TABLE, "label", unseen="skipped")


def test_unseen_rows_inform_the_classes_and_not_the_mechanism(base_fit):
    asked = DAT[~UNSEEN], ZM[~UNSEEN]
    expected = gm.loglk_ig(DAT, TABLE.label, paralist=base_fit) + gm.loglk_miss(
        *asked, paralist=base_fit
    )
    assert base_fit.loglik == pytest.approx(expected)
    assert_allclose(base_fit.xi, truth()["xi"], atol=0.5)
    assert gm.gmmsslm(DAT, TABLE.label).xi[1] < 0.5  # if they are taken for hard rows
    assert (base_fit.n_unseen, base_fit.n_missing) == (UNSEEN.sum(), asked[1].isna().sum())


def test_tests_and_resamples_count_only_the_rows_that_were_asked(base_fit):
    alone = gm.gmmsslm(DAT[~UNSEEN], ZM[~UNSEEN])
    statistics = [gm.missingness_test(x).statistic for x in (base_fit, alone)]
    assert statistics[0] == pytest.approx(statistics[1], rel=0.1)
    table = gm.compare(base_fit, gm.update(base_fit, type="ign"))
    assert 2 * (table.loglik[1] - table.loglik[2]) == pytest.approx(statistics[0], abs=1e-4)
    for parametric in (False, True):
        result = gm.bootstrap_gmmsslm(base_fit, B=60, parametric=parametric)
        assert_allclose(result.xi_mean, base_fit.xi, atol=0.15)
        assert_allclose(result.xi_sd, gm.tidy(base_fit).std_error[-2:], rtol=0.3)
    assert gm.missingness_table(base_fit, by="class").rows.sum() == (~UNSEEN).sum()


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_being_unseen_says_nothing_of_the_class_and_survives_saving(tmp_path, base_fit):
    gm.write_fit(gm.update(base_fit, mechanism="class"), tmp_path / "fit.json", data=True)
    fit = gm.read_fit(tmp_path / "fit.json")
    change = (gm.predict(fit, type="prob") - gm.predict(fit, DAT, "prob"))[1].abs().dropna()
    assert change[UNSEEN].max() < 1e-12 < change[~UNSEEN].min()
    assert gm.update(fit, dat=TABLE[:600]).n_unseen == UNSEEN[:600].sum()


@pytest.mark.parametrize(
    ("unseen", "error", "names"),
    [
        (~UNSEEN, ValueError, ["unseen", "zm", "late"]),
        (UNSEEN * 2, ValueError, ["unseen", "true", "false"]),
        (TABLE.label.isna(), gm.FitError, ["xi", "type='ign'"]),
    ],
)
def test_unseen_that_cannot_be_is_refused(unseen, error, names):
    with pytest.raises(error, match=mentions(*names)):
        gm.gmmsslm(DAT, TABLE.label, unseen=unseen)


def positives_only(seed):
    rng = np.random.default_rng(seed)
    ill = rng.random(400) < 0.26
    dat = pd.DataFrame(rng.normal(size=(400, 2)) + [3, 0] * ill[:, None], columns=["x", "u"])
    zm = pd.Series("ill", rng.choice(np.flatnonzero(ill), 50, replace=False)).reindex(dat.index)
    return dat, zm, pd.Series(np.where(ill, "ill", "well"))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("function", [gm.gmmsslm, gm.autofit])
def test_a_class_without_labels_is_found(function, seed, tmp_path):
    dat, zm, clust = positives_only(seed)
    fit = function(dat, zm, classes=["ill", "well"])
    assert fit.pi["ill"] == pytest.approx((clust == "ill").mean(), abs=0.04)
    assert (gm.predict(fit) != clust[zm.isna()]).mean() < 0.06
    gm.write_fit(fit, tmp_path / "fit.json", data=True)
    again = gm.update(gm.read_fit(tmp_path / "fit.json"), dat=dat[:350])
    assert again.pi["ill"] == pytest.approx(fit.pi["ill"], abs=0.04)


def test_it_is_validated_and_audited():
    dat, zm, clust = positives_only(0)
    fit = gm.gmmsslm(dat, zm, classes=["well", "ill"], ncov=1)
    assert fit.classes.tolist() == ["well", "ill"]
    assert gm.cross_validate(dat, zm, clust, classes=["ill", "well"]).error.full < 0.08
    result = gm.assess(fit, audit=clust[gm.choose_rows(fit, 60)])
    assert result.low < (gm.predict(fit) != clust[zm.isna()]).sum() / 400 < result.high < 0.15


def test_the_refusals_name_the_remedy():
    dat, zm, _ = positives_only(0)
    for function in (gm.gmmsslm, gm.autofit):
        with pytest.raises(gm.FitError, match=mentions("classes=['ill', 'other']")):
            function(dat, zm)
    for options in ({"type": "ign"}, {"mechanism": "entropy"}):
        with pytest.raises(ValueError, match=mentions("mechanism='class'")):
            gm.gmmsslm(dat, zm, classes=["ill", "well"], **options)
    with pytest.raises(gm.FitError, match=mentions("'well'")):
        gm.lda(dat, zm, classes=["ill", "well"])
    with pytest.raises(ValueError, match=mentions("classes", "'well'", "'dead'")):
        gm.study(dat, zm, classes=["ill", "well", "dead"])
    with pytest.raises(ValueError, match=mentions("zm", "'ill'", "classes")):
        gm.study(dat, zm, classes=["Ill ", "well"])


def test_late_labels_leave_the_first_round_one_sided():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.choice(["ill", "well"], 600))
    dat = pd.DataFrame({"x": rng.normal(2.5 * (truth == "ill")), "u": rng.normal(size=600)})
    zm = truth.where((truth == "ill") & (rng.random(600) < 0.4))
    late = truth[zm.isna()].sample(40, random_state=0)
    for function in (gm.gmmsslm, gm.autofit):
        first = function(dat, zm, classes=["ill", "well"])
        for fit in (gm.update(first, late=late), function(dat, zm, late=late)):
            assert fit.pi["ill"] == pytest.approx(first.pi["ill"], abs=0.03)
            assert fit.pi["ill"] == pytest.approx((truth == "ill").mean(), abs=0.06)
