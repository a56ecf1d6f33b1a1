"""Digests of our own code, so that nothing cached by other code is taken for ours.

A digest covers some modules and all of ours that they import. It is made from syntax trees, so
comments, docstrings and layout do not count.
"""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from motionsim._support.cache import key_of

PACKAGES = ("motionsim", "likelihoods", "observers")  # each builds on those before it

# These show results or read files, and what is read is itself part of every key.
_NEVER_COVERED = (
    "motionsim.plot",
    "motionsim.stimuli.movies",
    "motionsim.tables.dots",
    "motionsim.tables.expressions",
    "motionsim.tables.headers",
    "motionsim.tables.matlab",
    "motionsim.tables.structures",
    "motionsim.tables.text",
    "motionsim.tables.workbooks",
    "likelihoods.plot",
    "observers.plot",
    "observers.report",
    "observers.trials.reader",
)

_ROOT = Path(__file__).parents[2]
_FILES = {
    ".".join(path.relative_to(_ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in PACKAGES
    for path in (_ROOT / package).rglob("[!.]*.py")
}


def _read(module: str) -> bytes:
    return _FILES[module].read_bytes().replace(b"\r\n", b"\n")


_AT_IMPORT = {module: _read(module) for module in _FILES}
_THIS_PROCESS = uuid4().hex
LOADED_CODE = key_of({module: sha256(text).hexdigest() for module, text in _AT_IMPORT.items()})
"""Equal in two processes only if they started from the same source."""


class _Import(NamedTuple):
    """`from module import name as alias`. The name is "*" for the whole module."""

    module: str
    name: str
    alias: str


class _Outline(NamedTuple):
    digest: str
    imports: list[_Import]


class _WhatRuns(ast.NodeTransformer):
    """Drops docstrings, and imports that only a type checker makes."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        only_types = isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING"
        return node.orelse if only_types else node


def _parse(source: bytes) -> _Outline:
    tree, imports = _WhatRuns().visit(ast.parse(source)), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [_Import(alias.name, "*", "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):  # a test holds that all are absolute
            imports += [_Import(str(node.module), a.name, a.asname or a.name) for a in node.names]
    return _Outline(key_of(ast.unparse(tree)), imports)


@cache
def _outline(module: str, source: bytes) -> _Outline:
    """Parsing would slow every start, so outlines are kept beside Python's own bytecode."""
    kept = Path(cache_from_source(str(_FILES[module]))).with_suffix(".json")
    stamp = sha256(source + _AT_IMPORT[__name__]).hexdigest()
    with suppress(OSError, ValueError, TypeError):  # absent or half written: parse again
        checksum, (digest, imports) = json.loads(kept.read_bytes())
        if checksum == key_of(stamp, [digest, imports]):
            return _Outline(digest, [_Import(*fields) for fields in imports])
    outline = _parse(source)
    with suppress(OSError):  # a read-only install
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([key_of(stamp, outline), outline]), encoding="utf-8")
    return outline


def _within(module: str, parents: tuple[str, ...]) -> bool:
    return any(module == parent or module.startswith(f"{parent}.") for parent in parents)


def _needed_for(module: str, name: str) -> Iterator[tuple[str, str]]:
    """The modules and names that `from module import name` can depend on."""
    imports = _outline(module, _AT_IMPORT[module]).imports
    if _FILES[module].name == "__init__.py":  # a name that it only passes on needs no other
        passed_on = [entry for entry in imports if entry.alias == name]
        if f"{module}.{name}" in _FILES:
            passed_on.append(_Import(f"{module}.{name}", "*", name))
        imports = passed_on or imports
    yield from ((entry.module, entry.name) for entry in imports)


@cache
def covered_modules(*roots: str) -> list[str]:
    """These modules, every module of these packages, and all of ours that they import."""
    if strangers := set(roots) - set(_FILES):
        raise ModuleNotFoundError(f"No module of ours is called {', '.join(sorted(strangers))}.")
    waiting = [(module, "*") for module in _FILES if _within(module, roots)]
    seen = set()
    while waiting:
        module, name = waiting.pop()
        if module in _FILES and (module, name) not in seen and not _within(module, _NEVER_COVERED):
            seen.add((module, name))
            waiting += _needed_for(module, name)
    return sorted({module for module, _ in seen})


def code_digest(*roots: str) -> str:
    """Names the code that these modules or packages can run, as this process runs it.

    Once that code has changed under it, as in a notebook after `git pull`, a process may hold
    some old modules and some new. Its digest is then one that no other process shares.
    """
    modules = covered_modules(*roots)
    loaded = {module: _outline(module, _AT_IMPORT[module]).digest for module in modules}
    with suppress(OSError, SyntaxError):
        if loaded == {module: _outline(module, _read(module)).digest for module in modules}:
            return key_of(loaded)
    return key_of(loaded, _THIS_PROCESS)
