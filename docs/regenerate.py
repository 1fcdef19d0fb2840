"""Run the vignettes and refresh the figures and tables of the manual.

    python docs/regenerate.py                 every vignette
    python docs/regenerate.py gastro          only those named
    python docs/regenerate.py --pages-only    no vignette, as after a benchmark

Scripts write to docs/results. A page shows NAME.csv from there between the lines
``<!-- table: NAME -->`` and ``<!-- /table -->``. A text block that follows an example gets what
that example prints.
"""

import argparse
import csv
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import gmmsslm

DOCS = Path(__file__).resolve().parent
RESULTS, VIGNETTES = DOCS / "results", DOCS.parent / "vignettes"
TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- /table -->)", re.DOTALL)
EXAMPLE = re.compile(
    r"(<!-- needs: GMMSSLM_DATA -->\n)?^```python\n(.*?)^```\n(\n```text\n.*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def with_current_output(page: str, names: dict) -> str:
    """Run a page's examples in the working folder, where they find the example files."""
    shutil.copytree(DOCS.parent / "tests" / "r_files", ".", dirs_exist_ok=True)

    def run(example: re.Match) -> str:
        needs_data, code, shown = example.groups()
        if needs_data and not os.getenv("GMMSSLM_DATA"):
            return example[0]
        with (
            redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", gmmsslm.ModelWarning)
            exec(code, names)
        if not shown:
            return example[0]
        raised = [x for x in caught if x.category is gmmsslm.ModelWarning]
        lines = [textwrap.fill(f"ModelWarning: {x.message}", 80) for x in raised]
        lines += [line.rstrip() for line in printed.getvalue().rstrip().splitlines()]
        return example[0].removesuffix(shown) + "\n```text\n" + "\n".join(lines) + "\n```\n"

    return EXAMPLE.sub(run, page)


def markdown_table(name: str) -> str:
    with open(RESULTS / f"{name}.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(x.replace('|', '&#124;') for x in line)} |\n" for line in lines)


def with_current_tables(page: str) -> str:
    return TABLE.sub(lambda match: match[1] + markdown_table(match[2]) + match[3], page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("vignettes", nargs="*")
    parser.add_argument("--pages-only", action="store_true")
    options = parser.parse_args()
    names = options.vignettes or sorted(path.stem for path in VIGNETTES.glob("*.py"))
    environment = {**os.environ, "GMMSSLM_OUTPUT": str(RESULTS), "MPLBACKEND": "Agg"}
    environment.pop("GMMSSLM_QUICK", None)
    for name in [] if options.pages_only else names:
        subprocess.run([sys.executable, VIGNETTES / f"{name}.py"], env=environment, check=True)
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for path in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
            page = path.read_text(encoding="utf-8")
            current = with_current_tables(page)
            current = with_current_output(current, {}) if "```text" in page else current
            if current != page:
                path.write_text(current, encoding="utf-8")
        os.chdir(DOCS)


if __name__ == "__main__":
    main()
