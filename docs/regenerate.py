"""Refresh the output, figures, tables and quoted numbers of the manual.

    python docs/regenerate.py                  every page and every vignette, which is slow
    python docs/regenerate.py gastro labels    only the vignettes and pages of these names
    python docs/regenerate.py --pages-only     every page, and the vignettes' prose alone

The vignettes on the papers' real data need GMMSSLM_DATA. No benchmark is run: the pages take their
tables and numbers from the files that the benchmarks have written to docs/results.
"""

import argparse
import os
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib
from manual_tools.examples import with_current_output, with_output_of
from manual_tools.reference import with_current_descriptions
from manual_tools.results import with_current_results
from manual_tools.vignettes import article

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
FIGURES = DOCS / "figures"
LINKED_TABLE = re.compile(r"\]\((\w+\.csv)\)")


def refresh_page(path: Path) -> None:
    page = with_current_results(path.read_text(encoding="utf-8"))
    if path.name == "reference.md":
        page = with_current_descriptions(page)
    with tempfile.TemporaryDirectory() as scratch:
        # "Coming from R" reads these files, and other pages write files of their own.
        shutil.copytree(ROOT / "tests" / "r_files", scratch, dirs_exist_ok=True)
        os.chdir(scratch)
        page = with_current_output(page, {}, FIGURES)
        os.chdir(ROOT)
    path.write_text(page, encoding="utf-8")


def run_vignette(script: Path) -> None:
    # The folder `output` of the clone keeps the checkpoints, so a long simulation can resume.
    os.chdir(ROOT)
    page = with_current_output(article(script), {}, FIGURES)
    article_path(script).write_text(page, encoding="utf-8")
    for table in LINKED_TABLE.findall(page):
        shutil.copy(ROOT / "output" / table, DOCS / "vignettes")


def refresh_prose(script: Path) -> None:
    path = article_path(script)
    page = with_output_of(path.read_text(encoding="utf-8"), article(script))
    path.write_text(page, encoding="utf-8")


def article_path(script: Path) -> Path:
    return DOCS / "vignettes" / f"{script.stem}.md"


def main() -> None:
    scripts = sorted((ROOT / "vignettes").glob("*.py"))
    pages = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
    every_name = {path.stem for path in scripts + pages}

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=every_name)
    parser.add_argument("--pages-only", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - every_name:
        parser.error(f"no page or vignette is called {', '.join(sorted(unknown))}")

    matplotlib.use("Agg")
    refresh_vignette = refresh_prose if options.pages_only else run_vignette
    for script in scripts:
        if script.stem in options.names:
            refresh_vignette(script)
    for page in pages:
        if page.stem in options.names:
            refresh_page(page)


if __name__ == "__main__":
    main()
