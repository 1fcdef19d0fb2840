"""What a fit says where its model is wrong, and that the remedies work."""

import warnings

import numpy as np
import pandas as pd
import pytest
from designs import MODELS, simulate
from scipy import special
from wording import NO_DIFFERENCE, mentions, says, sentences_with

import gmmsslm as gm

RNG = np.random.default_rng(0)
Y = pd.Series(RNG.integers(2, size=400))
X = pd.DataFrame(RNG.normal(size=(400, 2)) + [2, 0] * Y.to_numpy()[:, None], columns=["x", "u"])
Z = Y.mask(RNG.random(400) < 0.5)
BY_CLASS = Y.mask(RNG.random(400) < np.where(Y, 0.2, 0.8))
OFF_BOUNDARY = Y.mask(RNG.random(400) < special.expit(2 - 2 * (X.x - 1.6) ** 2))
LUNG = gm.datasets.load_lung_nodules()


def error(fit, dat=X, clust=Y):
    return (gm.predict(fit, dat) != clust).mean()


def flat(text):
    return " ".join(str(text).split())


def test_a_far_row_is_named_with_its_column_and_each_remedy_works():
    row = Z.index[Z.isna()][0]
    dat = X.assign(x=X.x.mask(X.index == row, 60.3))
    with pytest.warns(gm.ModelWarning, match=mentions("'x'", row, "60.3", "family='t'")):
        assert error(gm.gmmsslm(dat, Z)) > 0.35
    assert error(gm.gmmsslm(dat, Z, family="t")) < 0.18
    assert error(gm.gmmsslm(dat.drop(row), Z.drop(row))) < 0.18
    assert error(gm.gmmsslm(dat, Z, weights=1 * (X.index != row))) < 0.18


def test_a_wrong_shape_warns_once_and_is_repeated_wherever_the_fit_is_shown(tmp_path):
    with pytest.warns(
        gm.ModelWarning, match=mentions("'log_diameter'", "density_weight=")
    ) as caught:
        fit = gm.gmmsslm(LUNG.dat, LUNG.zm)
    assert len(caught) == 1
    assert gm.summary(fit).cautions == [f"Caution: {caught[0].message}"]
    gm.write_fit(fit, tmp_path / "fit.json")
    for shown in (fit, gm.read_fit(tmp_path / "fit.json")):
        assert flat(caught[0].message) in flat(repr(shown))
    assert says(gm.to_latex(fit), "Caution", r"log\_diameter")
    assert says(fit._repr_html_(), "Caution", "log_diameter", "compare_mechanisms")
    remedied = gm.gmmsslm(LUNG.dat, LUNG.zm, density_weight="cv")
    assert error(remedied, LUNG.dat, LUNG.clust) < error(fit, LUNG.dat, LUNG.clust) - 0.04


def test_labels_missing_by_class_warn_and_the_table_of_mechanisms_leads_to_the_remedy():
    with pytest.warns(gm.ModelWarning, match=mentions("mechanism='class'")):
        fit = gm.gmmsslm(X, BY_CLASS)
    assert gm.confint(fit, "pi[0]").upper.item() < (Y == 0).mean() - 0.1
    table = gm.compare_mechanisms(X, BY_CLASS)
    assert table.caution["class"] == "" != table.caution["entropy"]
    assert table.cv["class"] < table.cv["entropy"]
    lower, upper = gm.confint(gm.update(fit, mechanism="class"), "pi[0]").iloc[0]
    assert lower < (Y == 0).mean() < upper
    with pytest.warns(gm.ModelWarning):
        gm.update(fit, prior=0.1)


def test_resampling_runs_no_check(monkeypatch):
    fit = gm.gmmsslm(X, Z)
    monkeypatch.setattr("gmmsslm._inference.model_checks._check", lambda _: pytest.fail("checked"))
    gm.bootstrap_gmmsslm(fit, B=5)
    gm.cross_validate(X, Z, Y, methods=["full", "ign"], against=[], folds=2)
    gm.cross_validate(X, Z, Y, methods={"own": gm.gmmsslm}, against=[], folds=2)
    gm.select(X, Z, covariance="VVV", criterion="cv")


@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_a_right_model_seldom_warns(g, ncov):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for seed in range(15):
            gm.gmmsslm(*simulate(150, 2, g, ncov, seed)[:2], ncov=ncov)
    assert sum(x.category is gm.ModelWarning for x in caught) <= 1


def test_copies_of_rows_are_no_further_evidence_within_groups():
    dat, zm, _ = simulate()
    rows = np.arange(200).repeat(30)
    copies = dat.to_numpy()[rows], zm.to_numpy()[rows]
    with pytest.warns(gm.ModelWarning):
        gm.gmmsslm(*copies)
    grouped, single = map(
        gm.missingness_test, (gm.gmmsslm(*copies, groups=rows), gm.gmmsslm(dat, zm))
    )
    assert grouped.misfit == pytest.approx(30 * single.misfit, rel=1e-4)
    assert grouped.misfit_pvalue == pytest.approx(single.misfit_pvalue, abs=0.1)


def test_a_claim_about_hard_rows_needs_the_test():
    dat, zm, clust = simulate()
    assert says(gm.gmmsslm(X, Z), NO_DIFFERENCE)
    assert says(gm.gmmsslm(dat, zm), "xi1 > 0", "more likely")
    reversed_fit = gm.gmmsslm(dat, clust.where(zm.isna()))
    assert says(reversed_fit, "xi1 < 0", "less likely")
    for caution in gm.summary(reversed_fit).cautions:
        assert flat(caution) in flat(repr(reversed_fit))
    assert sentences_with(reversed_fit, "Caution", "xi1", "sign")


def test_hausmans_test_matches_its_definition():
    dat, zm, _ = simulate(2000)
    full, ignorable = gm.gmmsslm(dat, zm), gm.gmmsslm(dat, zm, type="ign")
    test = gm.missingness_test(full)
    drop = ignorable.loglik - gm.loglk_ig(dat, zm, full.pi, full.mu, full.sigma)
    assert test.misfit == pytest.approx(2 * drop, abs=1e-5)
    free = gm.coef(ignorable).index[1:]
    ratio = np.linalg.solve(gm.vcov(ignorable).loc[free, free], gm.vcov(full).loc[free, free])
    weights = np.clip(1 - np.linalg.eigvals(ratio).real, 0, 1)
    draws = np.random.default_rng(1).chisquare(1, (20_000, len(free))) @ weights
    assert test.misfit_pvalue == pytest.approx((draws > test.misfit).mean(), abs=0.04)
    assert gm.missingness_test(gm.gmmsslm(X, BY_CLASS, mechanism="class")).misfit is None


def test_labels_missing_off_the_boundary_are_a_misfit():
    with pytest.warns(gm.ModelWarning, match=mentions("mechanism", "compare_mechanisms")):
        fit = gm.gmmsslm(X, OFF_BOUNDARY)
    assert gm.missingness_test(fit).misfit_pvalue < 0.001


def test_classes_that_a_rule_without_a_ridge_separates():
    options = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
    with pytest.warns(gm.ModelWarning, match=mentions("separat*", "prior=1")):
        gm.gmmsslm(np.arange(8.0), list("aaaabbbb"), **options)
    assert "Caution" not in repr(gm.gmmsslm(np.arange(8.0), list("aaababbb"), **options))
