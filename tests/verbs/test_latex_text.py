"""Captions and names reach the page as they were written."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._verbs.latex_escaping import engine_comment, escape_text

CAPTIONS = {
    "Nodules > 3 mm, p < 0.05": r"Nodules \textgreater{} 3 mm, p \textless{} 0.05",
    "mm^2, ~5 {a} | $3": r"mm\textasciicircum{}2, \textasciitilde{}5 \{a\} \textbar{} \$3",
    r"See~\cite[p.~3]{a_b} for a_b": r"See~\cite[p.~3]{a_b} for a\_b",
    r"$\mu_k^2 < 1$ and \(a_b\)": r"$\mu_k^2 < 1$ and \(a_b\)",
    r"\textbf{a \emph{b} < 5%} {\em c}": r"\textbf{a \emph{b} \ensuremath{<} 5\%} {\em c}",
    "one\n\ntwo \\": r"one  two \textbackslash{}",
    r"G\"{o}del, \$5 \& \$6": r"G\"{o}del, \$5 \& \$6",
}
NAMES = ["łagodny, złośliwą, część", "Ærø ß «đ» þ", 'α-β ς Ω "a" a--b', "e\u0301"]


def latex(names=("a",), **options):
    return gm.to_latex(pd.DataFrame({"name": names}), **options)


@pytest.mark.parametrize("caption", CAPTIONS)
def test_only_mathematics_and_commands_are_latex(caption):
    assert f"\\caption{{{CAPTIONS[caption]}}}\n" in latex(caption=caption)


def test_both_parts_of_a_caption_are_escaped():
    assert r"\caption[{[a] 95\%}]{95\% limits}" in latex(caption=("95% limits", "[a] 95%"))
    with pytest.raises(ValueError, match=mentions("caption", "tuple")):
        latex(caption=("a", "b", "c"))


@pytest.mark.parametrize("name", ["καλοήθης", "опухоль", "良性"])
def test_other_scripts_are_kept_and_the_engine_is_named(name):
    for code in (latex([name]), latex(caption=name)):
        first_line = code.splitlines()[0]
        assert first_line.startswith("%") and says(first_line, "XeLaTeX", "LuaLaTeX")
        assert name in code.partition("\\begin")[2]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_whatever_names_no_engine_compiles_with_pdflatex(tmp_path):
    characters = [chr(code) for code in range(0x2300)] + ["€", "™"]
    printable = [x for x in characters if not engine_comment(escape_text(x))]
    lines = ["".join(printable[i : i + 20]) for i in range(0, len(printable), 20)]
    tables = [latex(NAMES, caption=NAMES[0]), latex(lines), latex(caption=("95%", "[a] ą"))]
    tables += [latex(caption=caption) for caption in CAPTIONS]
    body = "".join(tables)
    assert "XeLaTeX" not in body
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}\listoftables"
    (tmp_path / "page.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "page.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout.decode(errors="replace")


@pytest.mark.parametrize("length", [10, 14, 18])
def test_a_wide_table_keeps_the_two_confidence_limits_together(length):
    zm = np.repeat(["a" * length, "b"], 20)
    fit = gm.gmmsslm(np.arange(40) / 7, zm, type="com")
    headings = [line for line in gm.to_latex(fit).splitlines() if line.startswith("term &")]
    assert any("lower & upper" in line for line in headings)
