"""Results print in a screenful, and go to LaTeX as text that compiles and fits the page."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth, two_classes
from matplotlib.figure import Figure
from wording import sentences_with

import gmmsslm as gm

X, Z, Y, VOTES = two_classes()
NAMES = {0: "≥5 mm & α_1", 1: "<5 µm² 100%"}


def tables():
    dat, zm = X.assign(x=X.x * 1e-5), Z.map(NAMES)
    fit, auto = gm.gmmsslm(dat, zm, type="ign"), gm.autofit(dat, zm)
    return [
        *(fit, auto, gm.summary(fit), gm.select(dat, zm, ncov=1), gm.compare(fit), gm.vcov(fit)),
        *(gm.coef(fit), gm.glance(fit), gm.bootstrap_gmmsslm(fit, B=10), gm.assess(fit)),
        gm.cross_validate([fit, auto], clust=Y.map(NAMES), details=True).by_class,
        gm.cross_validate(dat, zm, Y.map(NAMES)),
        gm.compare_mechanisms(dat, zm, ncov=1),
        gm.missingness_table(fit),
        gm.missingness_test(gm.update(fit, type="full")),
        gm.missingness_test(gm.update(fit, type="full", mechanism="class+entropy")),
        gm.predict(fit, dat.head(), "prob", interval=True),
    ]


def test_signs_numbers_and_captions_become_latex():
    fit = gm.lda(X.assign(x=X.x * 1e-5), Z.map(NAMES))
    text = gm.to_latex(fit, caption=r"95% intervals for $\mu_k$ \& more")
    assert r"\caption{95\% intervals for $\mu_k$ \& more}" in text
    assert r"pi[\ensuremath{\geq}5 mm \& \ensuremath{\alpha}\_1]" in text
    assert re.search(r"& \d\.\d\d\$\\times 10\^\{-5\}\$", text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")
def test_every_table_compiles_and_fits_the_page(tmp_path):
    body = "\\clearpage\n".join(gm.to_latex(x, caption="95% of ξ in a_b") for x in tables())
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "tables.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "tables.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0
    assert b"Overfull \\hbox" not in result.stdout
    assert b"Float too large" not in result.stdout


def test_long_results_print_in_a_screenful():
    assert len(repr(gm.rmix(300, paralist=truth())).splitlines()) < 15
    dat, _, clust = simulate(400, 12, 3)
    report = gm.summary(gm.gmmsslm(dat, clust, type="com"))
    assert len(repr(report).splitlines()) < 40
    assert sentences_with(report, "sigma", "mu", ".coefficients")
    assert len(report.coefficients) == 3 + 36 + 234


def test_a_fit_to_votes_is_coloured_by_class():
    ax = gm.plot_fit(gm.gmmsslm(X, votes=VOTES), ax=Figure().subplots())
    sizes = [len(points.get_offsets()) for points in ax.collections[:2]]
    assert sizes == np.bincount(VOTES.sum(axis=1) > 2).tolist()


@pytest.mark.parametrize("numeric", [["x"], []])
def test_a_fit_with_few_numbers_is_drawn_by_its_probabilities(numeric):
    dat = X[numeric].assign(grade=pd.cut(X.x + X.u, 3))
    fit = gm.gmmsslm(dat, Z, type="ign")
    drawn = gm.plot_fit(fit, ax=Figure().subplots()).collections[0].get_offsets()
    np.testing.assert_allclose(drawn[:, 1], gm.predict(fit, type="prob")[1])
