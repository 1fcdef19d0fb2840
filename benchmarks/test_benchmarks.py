"""Run every benchmark once at a tiny size, and compare its tables with those in docs/results.

    pip install -e ".[test,benchmarks]"
    pytest -n 2 benchmarks

The numbers of a tiny run mean nothing, so only the names and the columns of the tables are
compared. A script whose docstring mentions GMMSSLM_DATA is skipped if that variable is not set.
"""

import ast
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).resolve().parent
COMMITTED = FOLDER.parent / "docs" / "results"


def syntax_tree(script):
    return ast.parse(script.read_text(encoding="utf-8"))


def tables_of(script):
    """Return the names that a script passes to `common.save`."""
    calls = [node for node in ast.walk(syntax_tree(script)) if isinstance(node, ast.Call)]
    return {ast.literal_eval(call.args[0]) for call in calls if ast.unparse(call.func) == "save"}


SCRIPTS = [path for path in sorted(FOLDER.glob("*.py")) if tables_of(path)]


def run_tiny(script, output, cache):
    """Run a script on one core, with the package of this checkout."""
    environment = os.environ | {
        "GMMSSLM_QUICK": "1",
        "GMMSSLM_OUTPUT": str(output),
        "LOKY_MAX_CPU_COUNT": "1",
        "MPLBACKEND": "Agg",
        "PYTHONPATH": str(FOLDER.parent),
        "XDG_CACHE_HOME": str(cache),
    }
    return subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """A folder for the prepared images, in place of the user's cache."""
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_tiny_run_writes_every_table_with_the_committed_columns(script, tmp_path, cache):
    needs_data = "GMMSSLM_DATA" in ast.get_docstring(syntax_tree(script))
    if needs_data and not os.environ.get("GMMSSLM_DATA"):
        pytest.skip("needs the outside data in the folder that GMMSSLM_DATA names")

    process = run_tiny(script, tmp_path, cache)
    assert process.returncode == 0, process.stderr

    written = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    assert set(written) == tables_of(script)
    assert [name for name, table in written.items() if table.empty] == []

    committed = {
        path.stem: list(pd.read_csv(path))
        for path in COMMITTED.glob("*.csv")
        if path.stem in written
    }
    columns = {name: list(table) for name, table in written.items()}
    assert columns == committed, (
        f"Run benchmarks/{script.name} at full size, and commit its tables."
    )


def test_every_committed_table_is_written_by_one_benchmark():
    writers = Counter(name for script in SCRIPTS for name in tables_of(script))
    committed = sorted(path.stem for path in COMMITTED.glob("*.csv"))
    assert committed
    assert [name for name in committed if writers[name] != 1] == []


def test_a_tiny_run_cannot_write_to_the_manual(cache):
    process = run_tiny(FOLDER / "common.py", FOLDER / ".." / "docs" / "results", cache)
    assert process.returncode != 0
    assert "other than docs/results" in process.stderr
