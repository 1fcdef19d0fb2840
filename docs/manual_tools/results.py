"""Showing the benchmarks' results in a page, as whole tables and as numbers in the prose.

A page shows docs/results/NAME.csv between the lines ``<!-- table: NAME -->`` and
``<!-- /table -->``. It quotes a number as ``<span data-number="NAME">…</span>``, and
quoted_numbers.py says which cells each such name stands for.
"""

import csv
import re

from manual_tools.quoted_numbers import RESULTS, quoted_numbers

TABLE = re.compile(r"(<!-- table: (?P<name>\S+) -->\n).*?(<!-- /table -->)", re.DOTALL)
NUMBER = re.compile(r'(<span\sdata-number="(?P<name>\w+)">).*?(</span>)', re.DOTALL)


def with_current_results(page: str) -> str:
    numbers = quoted_numbers()
    page = TABLE.sub(lambda table: table[1] + _markdown_table(table["name"]) + table[3], page)
    return NUMBER.sub(lambda number: number[1] + numbers[number["name"]] + number[3], page)


def _markdown_table(name: str) -> str:
    with open(RESULTS / f"{name}.csv", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    lines = []
    for cells in [header, ["---"] * len(header), *rows]:
        escaped = [_markdown_cell(cell) for cell in cells]
        lines.append("| " + " | ".join(escaped) + " |\n")
    return "".join(lines)


def _markdown_cell(text: str) -> str:
    """Escape a cell. A cell of numbers, such as "5.3 (0.7)", is kept on one line."""
    if not any(character.isalpha() for character in text):
        text = text.replace(" ", "\N{NO-BREAK SPACE}")
    return text.replace("|", "&#124;")
