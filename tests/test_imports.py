"""Imports run one way, so that each layer can be read without those above it."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# Each part may import only itself and the parts on earlier lines.
LAYERS = [
    {"errors", "terminal", "versions", "kernels", "reference"},
    {"extras", "graphs"},
    {"families", "files"},
    {"engines"},
    {"search", "ops"},
    {"solving", "devices"},
    {"learn", "interop"},
    {"cli"},
]
HEIGHT = {part: height for height, parts in enumerate(LAYERS) for part in parts}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "cayley_pallas" and name[1:])


@pytest.mark.parametrize("part", sorted(HEIGHT))
def test_a_part_imports_only_from_below(part):
    folder = ROOT / part if part in ("kernels", "reference") else ROOT / "cayley_pallas" / part
    files = list(folder.rglob("*.py")) or [folder.with_suffix(".py")]
    upwards = [
        (file.name, other)
        for file in files
        for other in imported_parts(file)
        if other != part and HEIGHT[other] >= HEIGHT[part]
    ]
    assert upwards == []
