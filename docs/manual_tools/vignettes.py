"""A vignette's script as a Markdown article, and as a notebook.

The scripts are in jupytext's percent format. A line ``# %% [markdown]`` starts prose, and a line
``# %%`` starts code. Code that draws has ``# %% figure="a description"``.
"""

import re
from pathlib import Path

import jupytext

LINK_TO_THE_MANUAL = re.compile(r"\[([^\]]+)\]\((?!http)[^)]+\)")


def article(script: Path) -> str:
    """The vignette as Markdown, still without its printed output."""
    paragraphs = [f"<!-- docs/regenerate.py writes this page from vignettes/{script.name}. -->"]
    n_figures = 0
    for cell in jupytext.read(script, fmt="py:percent").cells:
        if cell.cell_type == "markdown":
            paragraphs.append(cell.source)
            continue
        paragraphs.append(f"```python\n{cell.source.strip()}\n```")
        if "figure" in cell.metadata:
            n_figures += 1
            image = f"../figures/{script.stem}_{n_figures}.png"
            paragraphs.append(f"![{cell.metadata['figure']}]({image})")
    return "\n\n".join(paragraphs) + "\n"


def write_notebook(script: Path, folder: Path) -> None:
    """Write the vignette as a Jupyter notebook that needs no other file of the clone."""
    notebook = jupytext.read(script, fmt="py:percent")
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK_TO_THE_MANUAL.sub(r"\1", cell.source)
    jupytext.write(notebook, folder / f"{script.stem}.ipynb")
