"""Expressions over a table's columns, such as `coh / 1000` or `rt != -1`.

simpleeval does the evaluating. It is given only the syntax, operators and functions that are listed
here, and no values but the cells of one row, so an expression can reach nothing else.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn
from warnings import catch_warnings

import numpy as np
import pandas as pd
from simpleeval import SimpleEval

from motionsim._support.errors import InputError, unknown
from motionsim.tables.cells import Column, fault, is_fault, label, last_entry, number

_LONGEST = 500  # characters
_DEEPEST = 40  # levels of nesting, well within Python's limit on recursion
_CONSTANTS = {"pi": math.pi, "true": True, "false": False, "none": None}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|([#\n\\])""")
_NUMBER_IN_TEXT = r"(?:(?<![^\W_])-)?\d+(?:\.\d+)?"  # the hyphen of sub-01 is no minus sign
_SYNTAX = (
    'Write numbers such as 0.5, text in "quotes", and a column\'s name in `backticks` if it has '
    "spaces. Join them with + - * / ** %, == != < <= > >=, in, and, or, not, and A if TEST else B"
)


class _EmptyCellError(Exception):
    """An empty cell was used as a value, so the result is empty too."""


class _Number(float):
    """A cell's number, which still knows how it was written."""

    text: str


class _Text(str):
    """A cell's text, as against text in the expression itself."""


def _value(cell: str) -> _Number | _Text | None:
    if is_fault(cell):
        raise ValueError("that cell holds an error")
    text = label(last_entry(cell))
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    value = {"true": 1.0, "false": 0.0}.get(text.lower(), value)
    if not math.isfinite(value):
        return None if math.isnan(value) else _Text(text)
    written = _Number(value)
    written.text = text
    return written


def _as_number(value: Any) -> float:
    """Always a float, so that a huge power overflows at once rather than being worked out."""
    if value is None:
        raise _EmptyCellError
    if isinstance(value, str):
        raise ValueError(
            f'"{value[:40]}" is text; number(…) takes the number from inside a text, and '
            "`backticks` name a column"
        )
    return float(value)


def _as_text(value: Any) -> str:
    if value is None:
        raise _EmptyCellError
    return value.text if isinstance(value, _Number) else label(str(value))


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(_as_number, values))


def _ordering(compare: Callable[[float, float], bool], selects: bool, a: Any, b: Any) -> bool:
    if selects and (a is None or b is None):
        return False
    return compare(round(_as_number(a), 7), round(_as_number(b), 7))  # as single precision needs


def _negation(selects: bool, value: Any) -> bool:
    if value is None and not selects:
        raise _EmptyCellError
    if value not in (None, 0, 1):
        raise ValueError(f'"{_as_text(value)[:40]}" is neither true nor false; compare it with ==')
    return not value


def _is_nothing(value: Any) -> bool:
    """Whether this is the expression's own None, "" or "NA", with which it tests for no value."""
    return type(value) is str and math.isnan(number(value))


def _equal(selects: bool, a: Any, b: Any) -> bool:
    if _is_nothing(a) or _is_nothing(b):
        return all(value is None or _is_nothing(value) for value in (a, b))
    if selects and (a is None or b is None):
        return False
    if isinstance(a, str) or isinstance(b, str):
        return _as_text(a).casefold() == _as_text(b).casefold()
    return _ordering(operator.eq, selects, a, b)


def _within(selects: bool, part: Any, whole: Any) -> bool:
    if isinstance(whole, tuple):
        return any(_equal(selects, part, value) for value in sorted(whole, key=_is_nothing)[::-1])
    if selects and (part is None or whole is None):
        return False
    return _as_text(part).casefold() in _as_text(whole).casefold()


def _nth(parts: Sequence[str], position: Any) -> str:
    """Counting from 1, or from −1 at the end."""
    at = _as_number(position)
    if at % 1 or not 1 <= abs(at) <= len(parts):
        raise ValueError(f"there is no part {at:g} among {', '.join(parts) or '(none)'}")
    return parts[int(at) - 1 if at > 0 else int(at)]


def _stem(value: Any) -> str:
    """The text without a file's extension, whose digit in .mp4 is nobody's number."""
    return re.sub(r"(\.[A-Za-z]\w{0,4})(\.gz)?$", "", _as_text(value))


def _number_inside(value: Any, which: Any = None) -> float:
    """The only number in a text, or the one at a position, or the one after some text."""
    after = rf"{re.escape(which)}[-_ =]??" if isinstance(which, str) else ""
    numbers = re.findall(f"{after}({_NUMBER_IN_TEXT})", _stem(value), re.IGNORECASE)
    if isinstance(which, float):
        return float(_nth(numbers, which))
    if len(numbers) != 1:
        raise ValueError(
            f"the text has {len(numbers)} such numbers; name one by its position, as in "
            'number(NAME, 2), or by the text before it, as in number(NAME, "dir")'
        )
    return float(numbers[0])


_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "sign": lambda x: float(np.sign(x)),
    "round": lambda x, digits=0: round(x, int(digits)),
    "min": min,
    "max": max,
    **{
        name: getattr(math, name)
        for name in ("floor", "sqrt", "exp", "log", "log10", "sin", "cos", "atan2")
    },
    "degrees": math.degrees,
    "radians": math.radians,
}
_FUNCTIONS = {name: _numeric(function) for name, function in _OF_NUMBERS.items()} | {
    "number": _number_inside,
    "word": lambda value, position: _Text(_nth(re.findall(r"[^\W_]+", _stem(value)), position)),
}


def _operators(selects: bool) -> dict[type, Callable[..., Any]]:
    """A selection takes an empty cell as unequal to any value. A new column is empty there."""
    arithmetic: dict[type, Callable[..., Any]] = {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: operator.truediv,
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: math.pow,
        ast.USub: operator.neg,
        ast.UAdd: operator.pos,
    }
    orderings = {
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
    }
    return {
        **{node: _numeric(function) for node, function in arithmetic.items()},
        **{node: partial(_ordering, compare, selects) for node, compare in orderings.items()},
        ast.Eq: partial(_equal, selects),
        ast.NotEq: lambda a, b: not _equal(selects, a, b),
        ast.In: partial(_within, selects),
        ast.NotIn: lambda a, b: not _within(selects, a, b),
        ast.Not: partial(_negation, selects),
    }


class Expression:
    """An expression that is known to be well formed.

    Args:
        text: As the user wrote it.

    Raises:
        InputError: If it holds anything that is not understood.
    """

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.names: list[str] = []
        """The columns that it reads."""
        self._quoted: dict[str, str] = {}
        if len(self.text) > _LONGEST:
            self._refuse(f"It has {len(self.text):,} characters; expected at most {_LONGEST}")
        source = _QUOTED.sub(self._without_backticks, self.text)
        try:
            with catch_warnings(action="ignore"):
                tree = ast.parse(source.strip(), mode="eval")
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            self._refuse(_SYNTAX)
        self._tree = self._checked(tree.body, 0)

    def _refuse(self, problem: str) -> NoReturn:
        raise InputError(f"The expression {self.text[:80]!r} is not understood. {problem}.")

    def _without_backticks(self, match: re.Match[str]) -> str:
        string, name, comment_or_escape = match.groups()
        if comment_or_escape:
            self._refuse(_SYNTAX)
        if string:
            return f" {string[1:-1]!r} "
        placeholder = f"_quoted_name_{len(self._quoted)}"
        self._quoted[placeholder] = name
        return f" {placeholder} "

    def _dotted(self, node: ast.expr) -> str:
        """PsychoPy's `mouse.x` is one name, not an attribute."""
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{self._quoted.get(node.attr, node.attr)}"
        if not isinstance(node, ast.Name):
            self._refuse(_SYNTAX)
        return self._quoted.get(node.id, node.id)

    def _checked(self, node: ast.expr, depth: int, may_be_list: bool = False) -> ast.expr:
        """The node with only allowed parts, every number a float, and each name in `names`."""
        if depth > _DEEPEST:
            self._refuse("It is nested too deeply")
        check, known = partial(self._checked, depth=depth + 1), _operators(selects=True)
        match node:
            case ast.Constant(value=None | str() | bool()):
                return node
            case ast.Constant(value=int() | float() as value) if value < 1e300:
                return ast.Constant(float(value))
            case ast.Name(id=name) if name.lower() in _CONSTANTS:
                return ast.Constant(_CONSTANTS[name.lower()])
            case ast.Name() | ast.Attribute():
                if (name := self._dotted(node)) not in self.names:
                    self.names.append(name)
                return ast.Name(name)
            case ast.UnaryOp(op=op) if type(op) in known:
                return ast.UnaryOp(op, check(node.operand))
            case ast.BinOp(op=op) if type(op) in known:
                return ast.BinOp(check(node.left), op, check(node.right))
            case ast.BoolOp():
                return ast.BoolOp(node.op, [_as_truth(check(part)) for part in node.values])
            case ast.IfExp():
                return ast.IfExp(_as_truth(check(node.test)), check(node.body), check(node.orelse))
            case ast.Compare(ops=ops) if all(type(op) in known for op in ops):
                sides = [check(node.left)] + [
                    check(side, may_be_list=isinstance(op, ast.In | ast.NotIn))
                    for op, side in zip(ops, node.comparators, strict=True)
                ]
                if not any(isinstance(part, ast.Name) for s in sides for part in ast.walk(s)):
                    self._refuse("A comparison needs a column; put its name in `backticks`")
                left, *others = map(_none_as_text, sides)
                return ast.Compare(left, ops, others)
            case ast.Tuple() | ast.List() if may_be_list:
                return ast.Tuple([_none_as_text(check(part)) for part in node.elts])
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                if name not in _FUNCTIONS:
                    self._refuse(str(unknown("function", name, _FUNCTIONS)).removesuffix("."))
                return ast.Call(node.func, list(map(check, node.args)), [])
        self._refuse(_SYNTAX)

    def evaluate(self, inputs: Sequence[Column], like: Column, selects: bool = False) -> Column:
        """The result on every row, worked out once for each distinct set of cells.

        Args:
            inputs: The column for each of `names`.
            like: Any column of the same rows.
            selects: Whether the result says which rows to keep, and so must be true or false.

        Returns:
            A column of text, with 1 for true and 0 for false. Where the expression fails, the cell
            is a `fault`, since that row may turn out to be no trial.
        """
        row: dict[str, str] = {}
        evaluator = SimpleEval(_operators(selects), _FUNCTIONS, lambda name: _value(row[name.id]))
        evaluator.nodes[ast.Tuple] = lambda node: tuple(
            evaluator.eval(self.text, part) for part in node.elts
        )

        def result(cells: Sequence[str]) -> str:
            row.update(zip(self.names, cells, strict=True))
            try:
                return _as_cell(evaluator.eval(self.text, self._tree), selects)
            except _EmptyCellError:
                return ""
            except OverflowError:
                problem = "the number is too large"
            except TypeError:
                problem = "a function has the wrong number of arguments"
            except (ValueError, ZeroDivisionError) as error:
                problem = str(error)
            given = ", ".join(f'{name} is "{cell[:40]}"' for name, cell in row.items())
            return fault(f"cannot be worked out{given and ' where '}{given}: {problem}")

        codes = np.zeros(len(like.cells), np.int64)
        for column in inputs:
            codes = pd.factorize(codes * len(codes) + pd.factorize(column.cells)[0])[0]
        firsts = np.unique(codes, return_index=True)[1]
        results = np.array([result([c.cells[at] for c in inputs]) for at in firsts], object)
        return replace(like, title=self.text, cells=results[codes], inputs=tuple(inputs))


def _as_truth(node: ast.expr) -> ast.expr:
    """Twice negated, which refuses what Python would quietly take for true, such as "no"."""
    return ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), node))


def _none_as_text(node: ast.expr) -> ast.expr:
    """So that a comparison can tell the expression's own None from an empty cell."""
    return ast.Constant("") if isinstance(node, ast.Constant) and node.value is None else node


def _as_cell(value: Any, selects: bool) -> str:
    if value is None:
        return ""
    if selects:
        return "0" if _negation(selects, value) else "1"
    if isinstance(value, str | _Number):
        return _as_text(value)
    if not math.isfinite(value):
        raise OverflowError
    return f"{value + 0.0:.15g}"


def quoted(column: Column) -> str:
    """A column as an expression would name it."""
    if column.inputs:
        return f"({column.title})"
    try:
        is_bare = Expression(column.title).names == [column.title]
    except InputError:
        is_bare = False
    return column.title if is_bare else f"`{column.title}`"
