"""Run the vignettes and refresh the figures and tables of the manual.

    python docs/regenerate.py                 every vignette
    python docs/regenerate.py gastro          only those named
    python docs/regenerate.py --pages-only    run nothing, as after a benchmark

Scripts write to docs/results. A page shows NAME.csv from there between the lines
``<!-- table: NAME -->`` and ``<!-- /table -->``.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parent
RESULTS, VIGNETTES = DOCS / "results", DOCS.parent / "vignettes"
TABLE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- /table -->)", re.DOTALL)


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
    for path in DOCS.glob("*.md"):
        page = path.read_text(encoding="utf-8")
        if (current := with_current_tables(page)) != page:
            path.write_text(current, encoding="utf-8")


if __name__ == "__main__":
    main()
