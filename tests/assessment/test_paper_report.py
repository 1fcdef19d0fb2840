"""The table for a paper, the STARD counts and the plots agree with counting the rows."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score, roc_curve
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._assessment.curves import decision_curve
from gmmsslm._assessment.paper_tables import with_interval

N = 200
RNG = np.random.default_rng(0)
ILL = pd.Series(RNG.random(N) < 0.4)
TRUTH = ILL.map({True: "cancer", False: "harmless"})
DAT = pd.DataFrame({"x": RNG.normal(size=N) + 1.5 * ILL})
RISK = expit(1.5 * DAT.x - 1.5)
MODEL = pd.DataFrame({"cancer": RISK, "harmless": 1 - RISK})
MARKER = (DAT.x + RNG.normal(size=N)).rename("psa_$ & 5%")
LABELS = TRUTH.mask(RNG.random(N) < 0.4)
AUDIT = TRUTH[:80].mask(np.arange(80) < 3)  # with three unresolved rows
CENTRE = pd.Series(["A", "B"] * (N // 2))
OPTIONS = {"method": MODEL, "positive": "cancer", "threshold": 0.3, "against": MARKER}


@pytest.fixture(scope="module")
def known():
    return gm.assess(DAT, TRUTH, **OPTIONS, against_threshold=1, conf_level=0.9)


@pytest.fixture(scope="module")
def audited():
    return gm.assess(DAT, LABELS, audit=AUDIT.to_dict(), **OPTIONS, against_threshold=1)


def axes():
    return Figure().subplots()


def curves(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


def wilson_text(successes, level):
    low, high = binomtest(successes.sum(), len(successes)).proportion_ci(level, "wilson")
    return f"{successes.mean():.2f} ({low:.2f}–{high:.2f})"


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.9, 0.841, 0.936), "0.90 (0.84–0.94)"),
        ((-0.1, -0.2, -0.05), "−0.10 (−0.20 to −0.05)"),
        ((-0.001, -0.002, 0.1), "0.00 (−0.002 to 0.10)"),
        ((0.05, 0.0006, 0.1), "0.05 (0.0006–0.10)"),
        ((0.0, -1e-17, 0.1), "0.00 (0.00–0.10)"),
        ((-0.05, -0.1, -0.002), "−0.05 (−0.10 to −0.002)"),
        ((np.inf, 3, np.inf), "∞ (3.00–∞)"),
        ((np.nan, np.nan, np.nan), ""),
    ],
)
def test_an_interval_is_written_as_in_print(numbers, text):
    assert with_interval(*numbers) == text


def test_the_table_has_the_counted_metrics_at_the_level_of_the_result(known):
    table = known.table
    assert all(says(name, "90% CI") for name in table.columns)
    assert table.loc["Sensitivity"].iloc[0] == wilson_text(RISK[ILL] >= 0.3, 0.9)
    assert table.loc["Specificity"].iloc[1] == wilson_text(MARKER[~ILL] < 1, 0.9)
    gain = roc_auc_score(ILL, RISK) - roc_auc_score(ILL, MARKER)
    assert table.loc["AUC"].iloc[2].startswith(f"{gain:.2f} (")
    assert table.loc["Brier score"].iloc[1] == ""


def test_the_table_adds_subgroups_and_another_prevalence(known):
    column = gm.update(known, by=CENTRE, prevalence=0.05).table.iloc[:, 0]
    in_b = RISK[ILL & (CENTRE == "B")] >= 0.3
    assert column["Sensitivity in B (n = 100)"] == wilson_text(in_b, 0.9)
    true, false = 0.05 * (RISK[ILL] >= 0.3).mean(), 0.95 * (RISK[~ILL] >= 0.3).mean()
    ppv = true / (true + false)
    assert column["Positive predictive value at 5% prevalence"].startswith(f"{ppv:.2f} (")


def test_without_a_positive_class_the_table_has_each_class():
    result = gm.assess(DAT, TRUTH, method=MODEL)
    assert result.table.loc["Sensitivity for harmless"].item() == wilson_text(
        RISK[~ILL] < 0.5, 0.95
    )
    with pytest.raises(ValueError, match=mentions("positive", "update")):
        gm.plot_decision_curve(result)
    ax = gm.plot_decision_curve(gm.update(result, positive="cancer"), ax=axes())
    assert says(ax.get_xlabel(), "cancer")


def test_without_an_audit_the_table_claims_no_level(audited):
    assert all(says(name, "plausible range") for name in gm.update(audited, audit=None).table)


def test_the_flow_counts_the_rows(audited):
    verified = AUDIT.reindex(DAT.index)
    stages = {
        "All rows": DAT.index >= 0,
        "Unlabelled": LABELS.isna(),
        "Labelled as harmless": LABELS == "harmless",
        "Drawn for verification": DAT.index < 80,
        "Unresolved": DAT.index < 3,
        "Verified as cancer": verified == "cancer",
    }
    for stage, rows in stages.items():
        expected = [(RISK[rows] >= 0.3).sum(), (RISK[rows] < 0.3).sum(), rows.sum()]
        assert audited.flow.loc[stage].tolist() == expected


def test_latex_has_both_tables_at_the_level_asked_for(known):
    code = gm.to_latex(known)
    assert wilson_text(RISK[ILL] >= 0.3, 0.9) in code
    assert says(code, r"psa\_\$ \& 5\%", r"90\% confidence", "Verified as cancer")
    assert wilson_text(RISK[ILL] >= 0.3, 0.5) in gm.to_latex(known, level=0.5)
    with pytest.raises(ValueError, match=mentions("parm")):
        gm.to_latex(known, parm="auc")


def test_latex_states_the_limits_of_a_result_without_advice_on_the_software():
    result = gm.assess(DAT, LABELS, **OPTIONS)
    code = gm.to_latex(result).replace(r"\_", "_")
    assert says(code, "imputed", "only an AUC")
    for name in ("audit_size", "audit_sheet", "against_threshold"):
        assert says(result, name)
        assert not says(code, name)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_with_a_comparator_and_subgroups_fits_the_page(known, tmp_path):
    body = gm.to_latex(gm.update(known, by=CENTRE), caption="Accuracy") + gm.to_latex(known)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0
    assert b"Overfull" not in run.stdout
    assert b"Float too large" not in run.stdout


def test_the_roc_plot_has_both_classifiers_for_the_positive_class(known):
    ax = gm.plot_roc(known, ax=axes())
    points = [marks.get_offsets()[0] for marks in ax.collections if marks.get_zorder() == 3]
    drawn = zip(curves(ax).items(), points, known.table.loc["AUC"], strict=False)
    for ((label, line), point, auc), (score, cut) in zip(
        drawn, [(RISK, 0.3), (MARKER, 1)], strict=True
    ):
        assert_allclose(line.get_data(), roc_curve(ILL, score, drop_intermediate=False)[:2])
        assert_allclose(point, [(score[~ILL] >= cut).mean(), (score[ILL] >= cut).mean()])
        assert says(label, auc)


@pytest.mark.parametrize("plot", [gm.plot_precision_recall, gm.plot_calibration])
def test_overlaid_results_differ_in_colour_and_name(known, plot):
    ax = plot(known, ax=axes())
    once = len(curves(ax))
    plot(known, ax=ax)
    assert len({line.get_color() for line in curves(ax).values()}) == 2 * once
    assert "mine" in curves(plot(known, label="mine", ax=ax))


def net_benefit(treated, ill, t):
    return (treated & ill).mean() - (treated & ~ill).mean() * t / (1 - t)


def test_the_decision_curves_are_those_of_the_formula(known):
    model, marker, everyone, nobody = curves(gm.plot_decision_curve(known, ax=axes())).values()
    thresholds = model.get_xdata()
    assert_allclose(
        [model.get_ydata(), marker.get_ydata(), everyone.get_ydata()],
        np.transpose(
            [
                [net_benefit(treated, ILL, t) for treated in (t <= RISK, MARKER >= 1, True)]
                for t in thresholds
            ]
        ),
        atol=1e-12,
    )
    assert not np.any(nobody.get_ydata())


def test_the_decision_curve_meets_the_table_also_with_unresolved_rows(audited):
    line = gm.tidy(audited).set_index("term").loc["net_benefit[cancer]"]
    expected = [["estimate", "low", "high"], ["against", "against_low", "against_high"]]
    true_classes = audited._true_classes
    for classifier, rule, columns in zip(
        true_classes.classifiers, audited._decisions, expected, strict=True
    ):
        curve = decision_curve(true_classes, classifier, rule, 0, np.array([0.3]), 0.95)
        assert_allclose(np.ravel(curve[1:]), line[columns].astype(float))


def test_a_score_needs_a_threshold_for_its_decision_curve(known):
    with pytest.warns(gm.DataWarning, match=mentions("against_threshold")):
        gm.plot_decision_curve(gm.update(known, against_threshold=None), ax=axes())
    result = gm.assess(DAT, TRUTH, method=MARKER, positive="cancer")
    with pytest.raises(ValueError, match=mentions("threshold", "update")):
        gm.plot_decision_curve(result)
    line = gm.plot_decision_curve(gm.update(result, threshold=1), ax=axes()).lines[0]
    assert line.get_ydata()[49] == pytest.approx(net_benefit(MARKER >= 1, ILL, 0.5))
