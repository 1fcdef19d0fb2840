"""Every p-value follows from the numbers that are printed or tabulated beside it."""

import re

import numpy as np
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from scipy import stats

import gmmsslm as gm

NUMBER = r"\d[\d.]*(?:e[-+]\d+)?(?<!\.)"
REFERENCE = r"(?:F|chi-squared)\([^)]*\)"
DESIGNS = {
    "many labels": (300, 2, {}),
    "few labels": (60, 2, {}),
    "few labels, two df": (80, 2, {"mechanism": "class+entropy"}),
    "groups": (120, 2, {"groups": np.arange(120) // 2}),
    "density weight": (200, 2, {"density_weight": 0.5}),
}


@pytest.fixture(scope="module", params=DESIGNS)
def fit(request):
    n, g, options = DESIGNS[request.param]
    dat, zm, _ = simulate(n, p=1, g=g)
    return gm.gmmsslm(dat, zm, **options)


def upper_tail(statistic, divisor, reference):
    name, degrees = reference.removesuffix(")").split("(")
    distribution = {"F": stats.f, "chi-squared": stats.chi2}[name]
    return distribution.sf(float(statistic) / float(divisor or 1), *map(float, degrees.split(",")))


def test_the_printouts_of_the_missingness_test(fit, tmp_path):
    test = gm.missingness_test(fit)
    gm.write_fit(fit, tmp_path / "fit.json")
    in_table = rf"({NUMBER}) ({NUMBER}) ({REFERENCE}) ({NUMBER})"
    in_sentence = rf"({NUMBER})(?: / divisor ({NUMBER}))?, \w+ ({REFERENCE}), p-value ({NUMBER})"
    printouts = [(test, in_table), (gm.summary(gm.read_fit(tmp_path / "fit.json")), in_sentence)]
    for printout, pattern in printouts:
        tests = re.findall(pattern, " ".join(str(printout).split()))
        assert len(tests) == (1 if test.misfit is None else 2)
        for *shown, pvalue in tests:
            assert upper_tail(*shown) == pytest.approx(float(pvalue), rel=0.01, abs=0)


def test_the_table_of_the_missingness_test(fit):
    test = gm.missingness_test(fit)
    row = gm.tidy(test).iloc[0]
    assert_allclose(upper_tail(row.statistic, row.divisor, row.reference), row.p_value)
    if test.misfit is not None:
        pvalue = upper_tail(row.misfit, row.misfit_divisor, row.misfit_reference)
        assert_allclose(pvalue, row.misfit_p_value, rtol=1e-3)


def test_the_latex_of_the_missingness_test_is_one_table_with_a_row_for_each_test(fit):
    test = gm.missingness_test(fit)
    code = gm.to_latex(test)
    assert code.count(r"\begin{tabular}") == 1
    assert ("The second row tests" in code) == (test.misfit is not None)
    body = code.partition("\\midrule\n")[2].partition(r"\bottomrule")[0]
    rows = [line.removesuffix(r" \\").split(" & ") for line in body.splitlines()]
    pvalues = [p for p in (test.pvalue, test.misfit_pvalue) if p is not None]
    for row, expected in zip(rows, pvalues, strict=True):
        shown = re.sub(r"\$\\times 10\^\{(-\d+)\}\$", r"e\1", row[-1])
        assert float(shown) == pytest.approx(expected, rel=0.01, abs=0)


def test_the_table_of_coefficients(fit):
    table = gm.tidy(fit).dropna(subset="p_value")
    tails = stats.t.sf(table.statistic.abs(), table.get("df", np.inf))
    assert_allclose(table.p_value, 2 * tails)
    is_wald = np.isclose(table.statistic, table.estimate / table.std_error)
    assert (is_wald == (table.get("test", "Wald") == "Wald")).all()


def test_the_test_between_sites():
    dat, zm, _ = simulate(300, p=1)
    row = gm.tidy(gm.missingness_test(gm.gmmsslm(dat, zm), by=np.arange(300) % 3)).iloc[0]
    assert row.reference == "chi-squared(2)"
    assert_allclose(upper_tail(row.statistic, row.divisor, row.reference), row.p_value)
