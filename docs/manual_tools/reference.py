"""The index of the public names, whose descriptions are the first lines of their docstrings."""

import inspect
import re
from operator import attrgetter

import gmmsslm
import gmmsslm.sklearn

ENTRY = re.compile(r"^- `(?P<name>[\w.]+)`.*$", re.MULTILINE)


def public_names() -> list[str]:
    """Every public name, as it is written after ``gm.``."""
    names = [name for name in gmmsslm.__all__ if name != "datasets"]
    names += [f"datasets.{name}" for name in gmmsslm.datasets.__all__]
    names += [f"sklearn.{name}" for name in gmmsslm.sklearn.__all__]
    return names


def with_current_descriptions(page: str) -> str:
    def describe(entry: re.Match) -> str:
        docstring = inspect.getdoc(attrgetter(entry["name"])(gmmsslm))
        first_paragraph = docstring.partition("\n\n")[0]
        description = " ".join(first_paragraph.replace("``", "`").split())
        return f"- `{entry['name']}`: {description}"

    return ENTRY.sub(describe, page)
