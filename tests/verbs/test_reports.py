"""Tidy tables, LaTeX and citations."""

import pytest
from designs import simulate
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(240, 4, 3)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


def test_tidy_tests_only_what_can_be_zero_and_takes_other_results(base_fit):
    table = gm.tidy(base_fit).set_index("term")
    assert table.p_value.isna()[
        ["pi[1]", "sigma[y0, y0, 1]", "sigma[y0, y1, 1]", "xi1"]
    ].tolist() == [True, True, False, False]
    bootstrap = gm.bootstrap_gmmsslm(base_fit, B=20)
    assert gm.tidy(bootstrap).std_error.iloc[-1] == pytest.approx(bootstrap.xi_sd[1])
    assert gm.tidy(gm.missingness_test(base_fit)).p_value[0] == gm.missingness_test(base_fit).pvalue


def test_a_method_call_gets_a_hint(base_fit):
    with pytest.raises(AttributeError, match=mentions("gm.summary(fit)")):
        base_fit.summary()


def test_names_stay_text_in_latex():
    fit = gm.gmmsslm(
        DAT[["y0"]].set_axis([r"5% \a_$"], axis=1),
        CLUST.map({1: "<1", 2: "a&b", 3: "c"}),
        type="com",
    )
    text = gm.to_latex(fit, parm="mu")
    assert r"mu[5\% \textbackslash{}a\_\$, \textless{}1] & " in text
    assert r"a\&b" in text


def test_citations_follow_the_fit(base_fit):
    assert "Yeo" in gm.citation(gm.update(base_fit, transform="power")).text
    assert "Yeo" not in gm.citation(base_fit).text
    assert gm.citation(gm.lda(DAT, ZM)).bibtex.startswith("@incollection{loog2016,")


def test_only_a_design_based_aic_is_cited(base_fit):
    grouped = gm.update(base_fit, groups=DAT.index // 2)
    assert "Lumley" in gm.citation(grouped).text
    assert "Lumley" not in gm.citation(base_fit).text
    average = gm.autofit(DAT, ZM, groups=DAT.index // 2, candidates=["LDA"])
    assert "Lumley" not in gm.citation(average).text
