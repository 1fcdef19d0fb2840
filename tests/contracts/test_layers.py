"""Imports point one way."""

import ast
from pathlib import Path

import pytest

import gmmsslm as gm

LAYERS = ["_core", "_families", "_labels", "_fitting", "_inputs", "datasets", "_storage", "_plots"]
ON_ARRAYS = LAYERS[:4]


def imported_by(layer):
    for path in (Path(gm.__file__).parent / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_no_layer_imports_a_higher_one(layer):
    higher = [f"gmmsslm.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]]
    forbidden = (*higher, "gmmsslm.sklearn", *["pandas"] * (layer in ON_ARRAYS))
    if layer == "_labels":
        forbidden += ("gmmsslm._families",)
    names = list(imported_by(layer))
    assert names
    assert [name for name in names if name.startswith(forbidden)] == []
