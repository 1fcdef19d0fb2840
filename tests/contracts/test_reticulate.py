"""The script of "Coming from R" runs in R, wherever Rscript is on the path and has reticulate."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_r(*arguments, **options):
    return subprocess.run(["Rscript", *arguments], capture_output=True, text=True, **options)


def test_the_script_runs_in_r(tmp_path):
    if shutil.which("Rscript") is None:
        pytest.skip("R is not installed.")
    if run_r("-e", "find.package('reticulate')").returncode:
        pytest.skip("R's package reticulate is not installed.")

    page = (ROOT / "docs" / "coming-from-r.md").read_text(encoding="utf-8")
    script = re.search(r"(?s)## From R itself\n.*?```r\n(.*?)```", page)[1]
    # RETICULATE_PYTHON chooses the Python that runs these tests, in place of the reader's.
    script = script.replace('use_virtualenv("./.venv")', "")
    checks = Path(__file__).with_name("reticulate_checks.R").read_text(encoding="utf-8")
    (tmp_path / "script.R").write_text(script + checks, encoding="utf-8")

    python_path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "RETICULATE_PYTHON": sys.executable, "PYTHONPATH": python_path}
    result = run_r("script.R", cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    assert "sensitivity" in result.stdout
