"""Imports point one way: between packages, between their parts, and between modules."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = {
    "motionsim": "_support circular parallel tables stimuli filtering config plot",
    "likelihoods": "parameter stimulus interpolation thresholds ladder store bank curves vector "
    "evidence formulas per_dot motion_energy supply plot",
    "observers": "trials rules pipeline model conventions following recorded "
    "shown supply observer parameter_files fitting results studies plot report",
    "motionsim_cli": "",
}
"""Each package, and each part of one, may import only those before it."""
CONVENIENCES = {
    "FilterBank": {"respond", "decode", "tuning"},
    "FitResult": {"plot", "save"},
    "Recovery": {"save"},
    "Reproduction": {"save"},
    "Sweep": {"plot", "save"},
}
"""The methods that may call upward, by importing when they are called."""
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ORDER
    for path in (ROOT / package).rglob("*.py")
}


def imports(node, within=()):
    """Each module that is imported, and whether a convenience or only a type checker does so."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        exempt = "TYPE_CHECKING" in within or (
            len(within) > 1 and within[1] in CONVENIENCES.get(within[0], ())
        )
        for alias in node.names:
            base = getattr(node, "module", alias.name)
            assert not getattr(node, "level", 0), "imports are absolute"
            yield whole if (whole := f"{base}.{alias.name}") in FILES else base, exempt
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        within = (*within, node.name)
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        within = (*within, "TYPE_CHECKING")
    for child in ast.iter_child_nodes(node):
        yield from imports(child, within)


IMPORTS = {
    name: list(imports(ast.parse(path.read_text(encoding="utf-8")))) for name, path in FILES.items()
}
GRAPH = {
    name: {other for other, exempt in own if other in FILES and not exempt} - {name}
    for name, own in IMPORTS.items()
}


@pytest.mark.parametrize("package", list(ORDER)[:-1])
def test_a_package_imports_only_those_before_it(package):
    own = (name for name in FILES if name.split(".")[0] == package)
    imported = {other.split(".")[0] for name in own for other, _ in IMPORTS[name]}
    assert package in imported
    assert not imported & {*list(ORDER)[list(ORDER).index(package) + 1 :], "typer", "rich"}


@pytest.mark.parametrize("package", list(ORDER)[:-1])
def test_a_part_imports_only_those_before_it(package):
    order = ORDER[package].split()
    part = {name: name.split(".")[1] for name in FILES if name.startswith(f"{package}.")}
    assert set(order) == set(part.values())
    assert not [
        f"{name} imports {other}"
        for name in part
        for other in GRAPH[name] & part.keys()
        if order.index(part[other]) > order.index(part[name])
    ]


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(FILES)


@pytest.mark.parametrize("package", list(ORDER)[:-1])
def test_the_manual_states_this_order(package):
    listed = ", ".join(f"`{part}`" for part in ORDER[package].split())
    assert listed in (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
