"""Tidy tables, LaTeX and citations."""

from pathlib import Path

import pytest
from designs import simulate, two_classes
from wording import mentions

import gmmsslm as gm
from gmmsslm._verbs.citing import _WORKS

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
    assert "@incollection{loog2016," in gm.citation(gm.lda(DAT, ZM)).bibtex


def test_the_package_is_cited_first_with_its_version(base_fit):
    for references in (gm.citation(), gm.citation(base_fit)):
        first = references.text.splitlines()[0]
        assert first.startswith("The gmmsslm developers (2026). ")
        assert first.endswith(f"version {gm.__version__}.")
        assert references.bibtex.splitlines()[1] == "  author = {{The gmmsslm developers}},"


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
@pytest.mark.parametrize(
    ("n", "options", "expected"),
    [
        (400, {}, {"Hausman"}),
        (60, {}, {"Hausman", "Bartlett"}),
        (400, {"mechanism": "class"}, set()),
        (400, {"density_weight": 0.5}, {"White"}),
        (400, {"sampling_weights": [1, 2] * 200}, {"White", "Rao", "Hausman"}),
        (400, {"type": "ign", "groups": list(range(200)) * 2}, {"White"}),
        (400, {"type": "ign", "family": "skew_t"}, {"Azzalini"}),
    ],
)
def test_the_methods_of_a_summary_are_cited_if_it_uses_them(n, options, expected):
    dat, zm, _ = simulate(n)
    text = gm.citation(gm.gmmsslm(dat, zm, **options)).text
    authors = ("White", "Rao", "Bartlett", "Hausman", "Azzalini", "Dawid")
    assert {author for author in authors if author in text} == expected


def test_votes_and_a_skew_t_mixture_are_cited():
    dat, zm, _, votes = two_classes()
    assert "Dawid" in gm.citation(gm.gmmsslm(dat, votes=votes)).text
    assert "Azzalini" in gm.citation(gm.t_mixture(dat, zm, skew=True)).text


def test_t_classes_are_cited():
    dat, zm, _, _ = two_classes()
    for fit in (gm.gmmsslm(dat, zm, type="ign", family="t"), gm.t_mixture(dat, zm)):
        assert "@book{mclachlan2000," in gm.citation(fit).bibtex
    assert "Peel" not in gm.citation(gm.gmmsslm(dat, zm, type="ign")).text


def test_pages_and_dois_are_those_of_the_bibliography():
    bibliography = (Path(__file__).parents[2] / "docs" / "bibliography.md").read_text("utf-8")
    for work in _WORKS.values():
        for field in ("pages", "doi"):
            assert work.source.get(field, "") in bibliography


def test_only_a_design_based_aic_is_cited(base_fit):
    grouped = gm.update(base_fit, groups=DAT.index // 2)
    assert "Lumley" in gm.citation(grouped).text
    assert "Lumley" not in gm.citation(base_fit).text
    average = gm.autofit(DAT, ZM, groups=DAT.index // 2, candidates=["LDA"])
    assert "Lumley" not in gm.citation(average).text
