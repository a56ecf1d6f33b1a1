"""Write api.md from the docstrings: `python docs/make_api.py`."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from textwrap import dedent, fill
from types import ModuleType
from typing import Any, NamedTuple

PAGE = Path(__file__).with_name("api.md")
PACKAGES = ("motionsim", "likelihoods", "observers")
MODULES = (
    "motionsim",
    "motionsim.parallel",
    "motionsim.plot",
    "likelihoods",
    "likelihoods.plot",
    "observers",
    "observers.rules",
    "observers.plot",
)
HEADER = """# API reference

Angles are degrees anticlockwise from rightward, positions are degrees of visual angle, time is
seconds, coherences run from 0 to 1, and log-likelihoods are in nats. Bad input raises `InputError`.
Names that are not listed here may change. To change this page, edit the docstrings and run
`python docs/make_api.py`.

<!-- fmt:off -->
"""


class Entry(NamedTuple):
    """A public name. It is a plain value or a field if it has neither `function` nor `members`."""

    name: str
    doc: str
    function: Any = None
    members: list["Entry"] | None = None
    is_field: bool = False
    default: str = ""


def _is_ours(thing: Any) -> bool:
    return getattr(thing, "__module__", "").partition(".")[0] in PACKAGES


@cache
def _tree(thing: Any) -> Any:
    tree = ast.parse(dedent(inspect.getsource(thing)))
    return tree if inspect.ismodule(thing) else tree.body[0]


def _assigned(owner: Any) -> Iterator[Entry]:
    """A module's or a class's values, with the strings that follow them."""
    for node, after in pairwise([*_tree(owner).body, None]):
        text = after.value if isinstance(after, ast.Expr) else None
        doc = inspect.cleandoc(str(text.value)) if isinstance(text, ast.Constant) else ""
        if isinstance(node, ast.Assign) and inspect.ismodule(owner):
            yield Entry(ast.unparse(node.targets[0]), doc)
        elif isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
            default = node.value and ast.unparse(node.value)
            plain = default and not default.lower().startswith("field(")
            shown = f"={default if plain else '…'}" if default else ""
            yield Entry(ast.unparse(node.target), doc, is_field=True, default=shown)


@cache
def _members(kind: type) -> list[Entry]:
    found: dict[str, Entry] = {}
    for owner in filter(_is_ours, kind.__mro__[::-1]):
        found |= {field.name: field for field in _assigned(owner)}
        for node in _tree(owner).body:
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                member = getattr(kind, node.name)
                is_value = isinstance(member, property | cached_property)
                inherited = found.get(node.name, Entry("", "")).doc
                doc = ast.get_docstring(node) or inherited
                found[node.name] = Entry(node.name, doc, None if is_value else member)
    return [entry for name, entry in found.items() if not name.startswith("_")]


def _value(name: str) -> Entry:
    homes = (module for key, module in sys.modules.items() if key.partition(".")[0] in PACKAGES)
    found = (each for home in list(homes) for each in _assigned(home) if each.name == name)
    return next(found)


def public_names(module: ModuleType) -> list[str]:
    """`__all__` if there is one. Otherwise its read-outs, or else its own functions."""
    if hasattr(module, "__all__"):
        return module.__all__
    own = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    if read_out := own.get("ReadOut"):
        return [name for name, value in own.items() if isinstance(value, read_out)]
    functions = (name for name, value in own.items() if inspect.isfunction(value))
    return [name for name in functions if own[name].__module__ == module.__name__]


def entries(module: ModuleType) -> Iterator[Entry]:
    for name in public_names(module):
        thing = getattr(module, name)
        if inspect.isclass(thing):
            defined = (node for node in _tree(thing).body if isinstance(node, ast.FunctionDef))
            members = _members(thing)
            plain = "__init__" in (n.name for n in defined) and not any(m.is_field for m in members)
            start = thing.__init__ if plain else None
            yield Entry(name, ast.get_docstring(_tree(thing)) or "", start, members)
        elif inspect.isfunction(inspect.unwrap(thing)):
            yield Entry(name, inspect.getdoc(thing) or "", thing)
        else:
            yield _value(name)


def definition(function: Any) -> ast.FunctionDef:
    return _tree(inspect.unwrap(getattr(function, "__func__", function)))


def _signature(name: str, function: Any) -> str:
    """From the source, so that it reads the same under every version of Python."""
    arguments = ast.parse(f"def f({ast.unparse(definition(function).args)}): ...").body[0].args
    arguments.args = [each for each in arguments.args if each.arg not in ("self", "cls")]
    for each in ast.walk(arguments):
        if isinstance(each, ast.arg):
            each.annotation = None
    return f"{name}({ast.unparse(arguments)})"


def _code(line: str) -> str:
    return f"```py\n{fill(line, 100, subsequent_indent='    ', break_on_hyphens=False)}\n```"


def _prose(doc: str) -> str:
    """Google-style sections as Markdown."""

    def section(match: re.Match[str]) -> str:
        title, body = match[1], dedent(match[2]).strip()
        if title == "Example":
            return f"```pycon\n{body}\n```\n\n"
        if title == "Args":
            return re.sub(r"(?m)^(\S[\w*, ]*):", r"- `\1`:", body) + "\n\n"
        return f"**{title}:** {body}\n\n"

    titles = "Args|Returns|Yields|Raises|Example"
    return re.sub(rf"(?m)^({titles}):\n((?:    .*\n|\n)+)", section, doc + "\n").strip()


def _blocks(entry: Entry, owner: str = "") -> Iterator[str]:
    yield f"{'####' if owner else '###'} `{owner}{entry.name}`"
    if entry.function:
        yield _code(_signature(entry.name, entry.function))
    values = [each for each in entry.members or () if not each.function]
    if entry.members and "Args:" in entry.doc and (fields := [v for v in values if v.is_field]):
        yield _code(f"{entry.name}({', '.join(v.name + v.default for v in fields)})")
    yield _prose(entry.doc)
    if values := [each for each in values if each.doc]:
        rows = (f"| `{v.name}{v.default}` | {' '.join(v.doc.split())} |" for v in values)
        yield "\n".join(["| Attribute | Meaning |", "|---|---|", *rows])
    for method in (each for each in entry.members or () if each.function):
        yield from _blocks(method, f"{entry.name}.")


def page() -> str:
    blocks, methods = [HEADER.strip()], set()
    blocks.append(" · ".join(f"[`{name}`](#{name.replace('.', '')})" for name in MODULES))
    for module in map(import_module, MODULES):
        blocks += [f"## `{module.__name__}`", _prose(inspect.getdoc(module) or "")]
        for entry in entries(module):
            if entry.members is not None:  # a public base class has already given the rest
                bases = getattr(module, entry.name).__mro__[1:]
                given = {(base.__name__, each.name) for base in bases for each in entry.members}
                inherited = {name for _, name in given & methods}
                methods |= {(entry.name, each.name) for each in entry.members}
                own = [each for each in entry.members if each.name not in inherited]
                also = f"\n\nIt also has all that a `{bases[0].__name__}` has." * bool(inherited)
                entry = entry._replace(members=own, doc=entry.doc + also)
            blocks += _blocks(entry)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
