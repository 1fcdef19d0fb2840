"""Running the examples of a Markdown page, and showing what they print and draw.

An example is a ``python`` block. What it prints, and any warning from the package, follows it in a
``text`` block. If the next paragraph is an image, that image is the figure that the example drew.
"""

import io
import os
import re
import textwrap
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from matplotlib import pyplot

import gmmsslm

EXAMPLE = re.compile(
    r"(?P<needs_data><!-- needs: GMMSSLM_DATA -->\n)?"
    r"^```python\n(?P<code>.*?)^```\n"
    r"(?P<output>\n```text\n.*?^```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<figure>[^)]+)\)\n)?",
    re.DOTALL | re.MULTILINE,
)
WIDTH = 80


def with_current_output(page: str, names: dict, figure_folder: Path | None = None) -> str:
    """Run a page's examples in order, with `names` as their global variables.

    The figures are saved only if `figure_folder` is given.
    """

    def refresh(example: re.Match) -> str:
        if example["needs_data"] and not os.getenv("GMMSSLM_DATA"):
            return example[0]
        output = _run(example["code"], names)
        _take_figure(example, figure_folder)
        return _with_output(example, output)

    return EXAMPLE.sub(refresh, page)


def with_output_of(earlier_page: str, page: str) -> str:
    """Copy each example's output from an earlier form of the page, without running anything."""
    outputs = {example["code"]: example["output"] for example in EXAMPLE.finditer(earlier_page)}

    def copy(example: re.Match) -> str:
        if example["code"] not in outputs:
            raise ValueError(f"This code has changed, so run it again:\n{example['code']}")
        return _with_output(example, outputs[example["code"]] or "")

    return EXAMPLE.sub(copy, page)


def _with_output(example: re.Match, output: str) -> str:
    code = f"```python\n{example['code']}```\n"
    return (example["needs_data"] or "") + code + output + (example["image"] or "")


def _run(code: str, names: dict) -> str:
    """The text block of the package's warnings and the printed lines, if there are any."""
    with (
        redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", gmmsslm.GmmsslmWarning)
        exec(code, names)
    messages = [
        f"{warning.category.__name__}: {warning.message}"
        for warning in caught
        if issubclass(warning.category, gmmsslm.GmmsslmWarning)
    ]
    # Python shows a repeated warning only once.
    lines = [textwrap.fill(message, WIDTH) for message in dict.fromkeys(messages)]
    if lines and printed.getvalue():
        lines.append("")
    lines += [line.rstrip() for line in printed.getvalue().rstrip().splitlines()]
    if not lines:
        return ""
    return "\n```text\n" + "\n".join(lines) + "\n```\n"


def _take_figure(example: re.Match, figure_folder: Path | None) -> None:
    """Check that the page shows exactly what the example drew, and save that."""
    n_drawn = len(pyplot.get_fignums())
    n_shown = 1 if example["image"] else 0
    if n_drawn != n_shown:
        raise ValueError(
            f"This code draws {n_drawn} figures and shows {n_shown}:\n{example['code']}"
        )
    if n_shown and figure_folder is not None:
        pyplot.savefig(figure_folder / Path(example["figure"]).name, dpi=120, bbox_inches="tight")
    pyplot.close("all")
