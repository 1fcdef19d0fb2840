"""A user's type checker accepts correct calls, and reports misspelt options and keywords."""

import ast
import inspect
import os
import re
import subprocess
import sys
import types
import typing
from pathlib import Path

import pytest
from wording import says

import gmmsslm as gm
import gmmsslm.sklearn

# The ``**`` of these functions takes something else than the keywords of `study`.
TAKE_OTHER_KEYWORDS = {"compare", "simulate_grid", "to_latex"}

CORRECT_SCRIPT = """\
from typing import Any

import numpy as np

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier

nodules = gm.datasets.load_lung_nodules()
study = gm.study(nodules.dat, nodules.zm, groups=nodules.groups)
fit = gm.gmmsslm(study, type="full", ncov=1, family="t")
gm.gmmsslm(np.zeros((4, 2)), [1, 2, None, 1], type="ign", weights=[1, 2, 1, 1])
gm.predict(fit, nodules.dat, "prob")
gm.confint(fit, level=0.9)
print(gm.summary(fit), fit.loglik)
gm.plot_roc(gm.assess(study)).set_title("Lung nodules")
gm.plot_fit(fit, features=[0, 1]).set_title("Two features")
gm.plot_fit(fit, kind="pairs")[0, 0].set_title("All pairs")
left, right = gm.plot_missingness(fit, kind="ecdf")
gm.plot_missingness(fit, by="class", ax=left).set_title("By class")
GMMSSLMClassifier("ign", ncov=1).fit([[0], [1], [5]], [0, -1, 1]).predict([[2]])

anything: Any = None
"""
MISSPELT_TYPE = 'gm.gmmsslm(study, type="ful")'


def public_functions(module):
    """Return the functions in a module's ``__all__``, by name."""
    members = {name: getattr(module, name) for name in module.__all__}
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def functions_with_study_keywords():
    """Return the names of the functions that take the keywords of `study` through ``**``."""
    names = []
    for name, function in public_functions(gm).items():
        has_keywords = inspect.getfullargspec(function).varkw is not None
        if has_keywords and name not in TAKE_OTHER_KEYWORDS:
            names.append(name)
    return names


def call_with(name, keyword):
    """Return a call in which only the keyword can be wrong."""
    return f'gm.{name}(anything, {keyword}="patient")'


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """Run mypy once, and return its errors for each line of the script, by the line's text."""
    pytest.importorskip("mypy")
    lines = [*CORRECT_SCRIPT.splitlines(), MISSPELT_TYPE]
    for name in functions_with_study_keywords():
        lines.append(call_with(name, "groups"))
        lines.append(call_with(name, "group"))
    folder = tmp_path_factory.mktemp("typing")
    (folder / "script.py").write_text("\n".join(lines) + "\n", encoding="utf-8")

    # mypy treats a package on PYTHONPATH as installed, so it needs py.typed, as it does for a user.
    # The empty --config-file leaves out any settings.
    environment = os.environ | {"PYTHONPATH": str(Path(gm.__file__).resolve().parents[1])}
    command = [sys.executable, "-m", "mypy", "--config-file=", "--cache-dir=cache", "script.py"]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stdout + result.stderr

    errors_by_line = {line: [] for line in lines}
    for number, message in re.findall(r"(?m)^script\.py:(\d+): error: (.*)", result.stdout):
        errors_by_line[lines[int(number) - 1]].append(message)
    return errors_by_line


def test_a_correct_script_has_no_error(errors):
    reported = {line: errors[line] for line in CORRECT_SCRIPT.splitlines() if errors[line]}
    assert reported == {}


def test_a_misspelt_option_is_reported(errors):
    assert says(errors[MISSPELT_TYPE], "type", "ful")


@pytest.mark.parametrize("name", functions_with_study_keywords())
def test_a_misspelt_keyword_of_study_is_reported(errors, name):
    assert errors[call_with(name, "groups")] == []
    assert errors[call_with(name, "group")] != []


def accepts_anything(annotation):
    """Return whether an annotation is absent, is ``Any``, or is a union with a bare ``Any``."""
    if isinstance(annotation, str):
        return names_any(ast.parse(annotation, mode="eval").body)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return typing.Any in typing.get_args(annotation)
    return annotation is typing.Any or annotation is inspect.Parameter.empty


def names_any(node):
    """Do the same for the syntax tree of an annotation, whose names may not exist at run time."""
    match node:
        case ast.Name(id="Any") | ast.Attribute(attr="Any"):
            return True
        case ast.BinOp(left=left, right=right):
            return names_any(left) or names_any(right)
        case ast.Subscript(value=ast.Name(id="Optional" | "Union"), slice=members):
            return names_any(members)
        case ast.Tuple(elts=members):
            return any(names_any(member) for member in members)
        case ast.Constant(value=str(quoted)):
            return accepts_anything(quoted)
    return False


def test_at_most_a_tenth_of_the_public_parameters_accept_anything():
    n_parameters = 0
    untyped = []
    for module in (gm, gm.datasets, gmmsslm.sklearn):
        for name, function in public_functions(module).items():
            for parameter in inspect.signature(function).parameters.values():
                n_parameters += 1
                if accepts_anything(parameter.annotation):
                    untyped.append(f"{name}({parameter.name})")
    assert len(untyped) <= n_parameters / 10, f"Of {n_parameters}: {', '.join(untyped)}"
