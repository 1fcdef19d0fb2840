"""The text of reference.md, from the docstrings of the public names. regenerate.py writes it."""

import inspect
import re
import textwrap

import gmmsslm as gm
from gmmsslm import sklearn

# A name goes under the first topic that lists the start of its module.
TOPICS = {
    "Fitting": (
        "_inputs",
        "_model.fit",
        "_model.discriminants",
        "_model.heavy_tails",
        "_model.parameters",
    ),
    "Classifying": ("_model.prediction", "_model.classify"),
    "Inference": (
        *("_model.summary", "_model.inference", "_model.comparison", "_model.broom"),
        *("_storage", "_studies.bootstrap"),
    ),
    "Simulation and efficiency": (
        *("_model.simulate", "_studies.asymptotic", "_studies.efficiency", "_studies.grid"),
    ),
    "Comparing methods": ("_studies",),
    "Likelihoods and R's helpers": ("_model",),
    "Plots": ("_plots",),
    "Data sets": ("datasets",),
    "scikit-learn": ("sklearn",),
    "Warnings and errors": ("_warnings",),
}
SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def signature(name, item):
    if not inspect.isfunction(item) and item not in (
        sklearn.GMMSSLMClassifier,
        sklearn.LabelledKFold,
    ):
        return []
    parameters = inspect.signature(item).parameters.values()
    bare = inspect.Signature([x.replace(annotation=x.empty) for x in parameters])
    return [f"```text\n{textwrap.fill(f'{name}{bare}', 96, subsequent_indent='    ')}\n```"]


def entries(body):
    """numpydoc's ``name : type`` lines and their indented descriptions, as a list."""
    for entry in re.split(r"\n+(?=\S)", body):
        head, *description = entry.splitlines()
        names, _, kind = head.partition(" : ")
        parts = [kind, " ".join(line.strip() for line in description)]
        yield f"- `{names}`: {' — '.join(filter(None, parts))}"


def section(title, body):
    if title == "Examples":
        return f"```pycon\n{body}\n```"
    if title in ("Parameters", "Attributes") or "\n    " in body:
        body = "\n".join(entries(body))
    return f"**{title}**\n\n{body}"


def describe(name, item):
    lead, *rest = SECTION.split(inspect.getdoc(item))
    sections = map(section, rest[::2], (body.strip() for body in rest[1::2]))
    return "\n\n".join([f"### {name}", *signature(name, item), lead.strip(), *sections])


def page():
    topics = {topic: {} for topic in TOPICS}
    for module, prefix in [(gm, ""), (gm.datasets, "datasets."), (sklearn, "sklearn.")]:
        for name in module.__all__:
            if not inspect.ismodule(item := getattr(module, name)):
                home = item.__module__.removeprefix("gmmsslm.")
                topic = next(topic for topic in TOPICS if home.startswith(TOPICS[topic]))
                topics[topic][prefix + name] = item
    index, bodies = ["| topic | names |", "|---|---|"], []
    for topic, items in topics.items():
        links = (f"[{name}](#{name.lower().replace('.', '')})" for name in items)
        index.append(f"| {topic} | {', '.join(links)} |")
        bodies += [f"## {topic}", *map(describe, items, items.values())]
    lead = (
        "These names are the public interface; everything else may change. The page is made from\n"
        "the docstrings by `python docs/regenerate.py --pages-only`. Examples assume\n"
        "`import gmmsslm as gm`, `import numpy as np` and `import pandas as pd`."
    )
    return "\n\n".join(["# Function reference", lead, "\n".join(index), *bodies]) + "\n"
