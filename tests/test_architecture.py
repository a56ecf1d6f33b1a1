import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["motionsim", "likelihoods", "observers", "motionsim_cli"]


@pytest.mark.parametrize("package", LAYERS[:-1])
def test_imports_point_one_way(package):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [a.name for a in node.names]
                )
                imported |= {name.partition(".")[0] for name in names}
    assert package in imported
    assert not imported & {*LAYERS[LAYERS.index(package) + 1 :], "typer", "rich"}
