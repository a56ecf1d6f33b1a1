"""Every public name is documented, the reference is current, and its examples run."""

import ast
import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

from docs import make_api

ROOT = Path(__file__).parent.parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in make_api.PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def gaps(entry, owner=None):
    name = f"{owner.name}.{entry.name}" if owner else entry.name
    in_owner = entry.is_field and re.search(rf"`{entry.name}`|\n    {entry.name}: ", owner.doc)
    if not (entry.doc or in_owner):
        yield f"{name} has no docstring"
    if entry.function:
        node = make_api.definition(entry.function)
        wanted = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        wanted -= {"self", "cls"}
        section = re.search(r"^Args:\n((?:    .*\n)+)", entry.doc + "\n", re.M)
        listed = re.findall(r"^    (\S[\w*, ]*):", section[1] if section else "", re.M)
        if differing := wanted ^ set(re.findall(r"\w+", " ".join(listed))):
            yield f"{name}: its Args differ in {', '.join(sorted(differing))}"
        # Without arguments, the first line says what the result is.
        gives = wanted and ast.unparse(node.returns) not in ("None", "Iterator[None]")
        if gives and not re.search(r"^(Returns|Yields):", entry.doc, re.M):
            yield f"{name} does not say what it returns"
    for member in entry.members or ():
        yield from gaps(member, entry)


@pytest.mark.parametrize("module", make_api.MODULES)
def test_every_public_name_gives_its_arguments_and_result(module):
    entries = list(make_api.entries(import_module(module)))
    missing = [gap for entry in entries for gap in gaps(entry)]
    assert entries and not missing, "\n".join(missing)


def test_the_reference_is_current():
    is_current = make_api.PAGE.read_text(encoding="utf-8") == make_api.page()
    assert is_current, "Run: python docs/make_api.py"


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_docstrings_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed
