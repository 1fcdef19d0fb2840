"""Every example that a user can read is run, and every page shows what its examples print."""

import doctest
import importlib
import inspect
import json
import os
import pkgutil
import re
import shutil
from operator import attrgetter
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from manual_tools import examples, reference, results, vignettes
from matplotlib import pyplot

import gmmsslm as gm

# The manual fits real data, and shows the warning that its default model is wrong there.
pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
MODULES = [module.name for module in pkgutil.walk_packages(gm.__path__, "gmmsslm.")]
GUIDES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
ARTICLES = sorted((DOCS / "vignettes").glob("*.md"))
SCRIPTS = sorted((ROOT / "vignettes").glob("*.py"))

OUTPUT = re.compile(r"^```text\n(.*?)^```", re.DOTALL | re.M)
NUMBER = re.compile(r"\d+(?:\.\d+)?")
NEED_OUTSIDE_DATA = {"gastro", "interneuron", "skin_lesion"}
# The long vignettes are run with these changes, so their output is not compared with the article.
SMALLER = {
    "efficiency": {"POINTS = 200": "POINTS = 16"},
    "interneuron": {"PANELS = 100": "PANELS = 2", "REPEATS = 10": "REPEATS = 1"},
    "simulation_tables": {
        "B = 1000": "B = 10",
        '"n_jobs": -1': '"n_jobs": 1',
        "load_published_efficiencies()": "load_published_efficiencies()[::5].reset_index()",
    },
    "skin_lesion": {"REPEATS = 10": "REPEATS = 1"},
    "surrogate_loss": {
        "REPEATS = 1000": "REPEATS = 3",
        "n_jobs=-1": "n_jobs=1",
        '"ionosphere", "pima", "sonar", "spect", "spectf", "transfusion", ': "",
    },
}


def name_of(path):
    return path.relative_to(ROOT).as_posix()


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
    """Check that a page shows what its examples print, and return the names that they define."""
    shutil.copytree(ROOT / "tests" / "r_files", ".", dirs_exist_ok=True)
    names = {}
    text = page.read_text("utf-8")
    current = examples.with_current_output(text, names)
    assert words(current) == words(text), f"run python docs/regenerate.py {page.stem}"
    for printed, shown in zip(NUMBER.findall(current), NUMBER.findall(text), strict=True):
        # Another machine may round the last digit the other way, or stop a fit a step earlier.
        last_digit = 10.0 ** -len(shown.partition(".")[2])
        assert float(printed) == pytest.approx(float(shown), abs=1.5 * last_digit, rel=0.02)
    return names


def words(text):
    return NUMBER.sub("0", text).split()


@pytest.mark.parametrize(
    "page", [page for page in GUIDES if "```python" in page.read_text("utf-8")], ids=name_of
)
def test_manual_examples(page):
    run_examples(page)
    if "<!-- needs: GMMSSLM_DATA -->" in page.read_text("utf-8") and not os.getenv("GMMSSLM_DATA"):
        pytest.skip("some examples need outside data: set GMMSSLM_DATA")


def test_the_translated_script_gives_the_numbers_of_r_from_every_kind_of_file():
    names = run_examples(DOCS / "coming-from-r.md")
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


@pytest.mark.parametrize("script", SCRIPTS, ids=name_of)
def test_vignettes(script, tmp_path):
    if script.stem in NEED_OUTSIDE_DATA and not os.getenv("GMMSSLM_DATA"):
        pytest.skip("needs outside data: set GMMSSLM_DATA")
    if script.stem in SMALLER:
        article = vignettes.article(script)
        for full_size, small_size in SMALLER[script.stem].items():
            assert full_size in article
            article = article.replace(full_size, small_size)
        examples.with_current_output(article, {})
    else:
        run_examples(DOCS / "vignettes" / f"{script.stem}.md")
    assert list((tmp_path / "output").glob("*.png"))


@pytest.mark.parametrize("script", SCRIPTS, ids=name_of)
def test_the_article_and_the_notebook_have_the_text_of_the_script(script, tmp_path):
    article = (DOCS / "vignettes" / f"{script.stem}.md").read_text("utf-8")
    assert examples.with_output_of(article, vignettes.article(script)) == article

    vignettes.write_notebook(script, tmp_path)
    cells = json.loads((tmp_path / f"{script.stem}.ipynb").read_text("utf-8"))["cells"]
    code = ["".join(cell["source"]).strip() for cell in cells if cell["cell_type"] == "code"]
    assert code == [example["code"].strip() for example in examples.EXAMPLE.finditer(article)]


def test_every_public_name_is_in_the_reference_and_documented():
    page = (DOCS / "reference.md").read_text("utf-8")
    assert sorted(reference.ENTRY.findall(page)) == sorted(reference.public_names())
    assert reference.with_current_descriptions(page) == page
    for name in reference.public_names():
        function = attrgetter(name)(gm)
        if not inspect.isfunction(function):
            continue
        sections = ["Returns", "Examples"]
        if inspect.signature(function).parameters:
            sections.append("Parameters")
        for section in sections:
            assert f"{section}\n---" in inspect.getdoc(function), name


@pytest.mark.parametrize("page", GUIDES + ARTICLES, ids=name_of)
def test_pages_show_current_results_and_link_to_real_files(page):
    text = page.read_text("utf-8")
    assert results.with_current_results(text) == text
    assert all(len(line) <= 80 for block in OUTPUT.findall(text) for line in block.splitlines())
    prose = re.sub(r"(?s)```.*?```", "", text)
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)[^)\s]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_stored_figure_and_result_is_shown_or_linked():
    text = "".join(page.read_text("utf-8") for page in GUIDES + ARTICLES)
    figures = [path.name for path in (DOCS / "figures").iterdir()]
    assert [name for name in figures if f"figures/{name})" not in text] == []
    tables = [path.stem for path in (DOCS / "results").iterdir()]
    assert [x for x in tables if f"/{x}.csv)" not in text and f"table: {x} " not in text] == []
