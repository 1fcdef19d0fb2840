"""Imports point one way. The rules are import-linter's contracts in setup.cfg."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lint(folder):
    command = [sys.executable, "-c", "import importlinter.cli as c; c.lint_imports_command()"]
    env = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run([*command, "--no-cache"], cwd=folder, env=env, capture_output=True)


def test_the_package_keeps_the_rules():
    result = lint(ROOT)
    assert result.returncode == 0, result.stdout.decode()


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("_core/spec.py", "from gmmsslm import autofit"),
        ("_core/spec.py", "from .._fitting import search"),
        ("_labels/mixed.py", "import gmmsslm._families.table"),
        ("_fitting/newton.py", "import pandas"),
        ("_unlisted/__init__.py", ""),
    ],
)
def test_a_wrong_import_breaks_them(file, line, tmp_path):
    shutil.copy(ROOT / "setup.cfg", tmp_path)
    shutil.copytree(ROOT / "gmmsslm", tmp_path / "gmmsslm", ignore=shutil.ignore_patterns("*.pyc"))
    path = tmp_path / "gmmsslm" / file
    path.parent.mkdir(exist_ok=True)
    with path.open("a", encoding="utf-8") as source:
        source.write(line + "\n")
    result = lint(tmp_path)
    assert result.returncode == 1
    assert b"BROKEN" in result.stdout
