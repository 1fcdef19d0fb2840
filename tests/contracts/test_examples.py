"""Every example that a user can read is run: docstrings, manual pages and vignettes."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import gmmsslm as gm
import gmmsslm.sklearn

# The manual fits real data, and shows the warning that its default model is wrong there.
pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")

ROOT = Path(__file__).parents[2]
MODULES = [module.name for module in pkgutil.walk_packages(gm.__path__, "gmmsslm.")]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- needs: GMMSSLM_DATA -->\n)?^```python\n(.*?)^```", re.DOTALL | re.M)

OUTPUT = re.compile(r"^```text\n(.*?)^```", re.DOTALL | re.M)
NUMBER = re.compile(r"\d+(?:\.\d+)?")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def test_docstring_examples():
    attempted = failed = 0
    for name in MODULES:
        result = doctest.testmod(
            importlib.import_module(name),
            extraglobs={"gm": gm, "np": np, "pd": pd},
            optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS,
        )
        attempted, failed = attempted + result.attempted, failed + result.failed
    assert attempted > 0
    assert failed == 0


def run_examples(page):
    """The names that a page defines, and whether all its examples could run."""
    namespace, text = {}, page.read_text("utf-8")
    current = runpy.run_path(str(ROOT / "docs/regenerate.py"))["with_current_output"](
        text, namespace
    )
    assert words(current) == words(text), "run python docs/regenerate.py --pages-only"
    for printed, shown in zip(NUMBER.findall(current), NUMBER.findall(text), strict=True):
        # Another machine may round the last digit the other way, or stop a fit a step earlier.
        last_digit = 10.0 ** -len(shown.partition(".")[2])
        assert float(printed) == pytest.approx(float(shown), abs=1.5 * last_digit, rel=0.02)
    assert all(len(line) <= 80 for block in OUTPUT.findall(text) for line in block.splitlines())
    return namespace, os.getenv("GMMSSLM_DATA") or "needs: GMMSSLM_DATA" not in text


def words(text):
    return NUMBER.sub("0", text).split()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda x: x.name
)
def test_manual_examples(page):
    if not run_examples(page)[1]:
        pytest.skip("some examples need outside data: set GMMSSLM_DATA")


def test_the_translated_script_gives_the_numbers_of_r_from_every_kind_of_file():
    names = run_examples(ROOT / "docs" / "coming-from-r.md")[0]
    # Printed by R gmmsslm 1.1.5 for the page's R script.
    assert names["fit"].objective == pytest.approx(594.7852344, abs=1e-6)
    assert names["fit"].xi == pytest.approx([3.346347236, 3.350633831], abs=1e-5)
    assert names["rate"] == pytest.approx(0.1661315881, abs=1e-6)
    assert names["entropy"].mean() == pytest.approx(0.4123869658, abs=1e-6)
    assert names["guesses"].value_counts().to_dict() == {"None": 43, "Some": 36}
    for name in ("from_rda", "from_rds", "from_csv", "from_csv2"):
        fit = gm.gmmsslm(names[name].drop(columns="truth"), "damage")
        assert fit.objective == pytest.approx(594.7852344, abs=1e-6)
        assert gm.predict(fit).to_dict() == names["guesses"].to_dict()


def test_every_public_name_is_in_the_reference_and_documented():
    listed = (ROOT / "docs/reference.md").read_text("utf-8").split()
    for module, prefix in ((gm, ""), (gm.datasets, "datasets."), (gmmsslm.sklearn, "sklearn.")):
        for name in set(module.__all__) - {"datasets"}:
            assert prefix + name in listed
            if inspect.isfunction(function := getattr(module, name)):
                sections = ["Returns", "Examples"] + ["Parameters"] * bool(
                    inspect.signature(function).parameters
                )
                assert all(
                    f"{section}\n    ---" in function.__doc__
                    or f"{section}\n---" in function.__doc__
                    for section in sections
                ), name


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_pages_show_current_tables_and_link_to_real_files(page):
    text = page.read_text("utf-8")
    assert runpy.run_path(str(ROOT / "docs/regenerate.py"))["with_current_tables"](text) == text
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)[^)\s]*\)", re.sub(r"(?s)```.*?```", "", text))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted((ROOT / "vignettes").glob("*.py")), ids=lambda x: x.stem)
def test_vignettes(script, tmp_path, monkeypatch, capsys):
    if "GMMSSLM_DATA" in script.read_text("utf-8") and not os.getenv("GMMSSLM_DATA"):
        pytest.skip("needs outside data: set GMMSSLM_DATA")
    monkeypatch.setenv("GMMSSLM_QUICK", "1")
    monkeypatch.setenv("GMMSSLM_OUTPUT", str(tmp_path / "output"))
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
    assert list((tmp_path / "output").iterdir())
