"""Expressions over a table's columns, such as `coh / 1000` or `rt != -1`.

simpleeval does the evaluating. It is given only the syntax that is checked here, the operators and
functions of `operations`, and the cells of one row, so an expression can reach nothing else.
"""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn
from warnings import catch_warnings

import numpy as np
import pandas as pd
from simpleeval import SimpleEval

from motionsim._support.errors import InputError, unknown
from motionsim.tables import operations
from motionsim.tables.cells import Column, fault, is_fault, number
from motionsim.tables.operations import FUNCTIONS, OPERATORS

_LONGEST = 500  # characters
_DEEPEST = 40  # levels of nesting, well within Python's limit on recursion
_WORDS = {"true": True, "false": False, "none": None}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|([#\n\\])""")
_SYNTAX = (
    'Write numbers such as 0.5, text in "quotes", and a column\'s name in `backticks` if it has '
    "spaces or is a word such as class. Join them with + - * / ** %, == != < <= > >=, in, and, or, "
    "not, and A if TEST else B"
)
_INSERTED = {"filled": operations.filled, "truth": operations.truth}
"""The functions that checking puts into an expression."""


class _FaultyCellError(Exception):
    """A cell that holds an error was used, so the result is that error."""


def _call(function: str, node: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), [node], [])


def _is_none(node: ast.AST) -> bool:
    """Whether this is None or "", with which an expression means no value."""
    if isinstance(node, ast.Name):
        return node.id.lower() == "none"
    return isinstance(node, ast.Constant) and node.value in (None, "")


def _seeks_empty_cells(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return math.isnan(number(node.value))  # such as "NA"
    return _is_none(node)


class Expression:
    """An expression that is known to be well formed.

    Args:
        text: As the user wrote it.
        selects: Whether it is a test of which rows to keep. In a test, an empty cell is false and
            unequal to any value. Elsewhere it makes the result empty, unless compared with None.

    Raises:
        InputError: If it holds anything that is not understood.
    """

    def __init__(self, text: str, selects: bool = False) -> None:
        self.text = text.strip()
        self.names: list[str] = []
        """The columns that it reads."""
        self.sought: list[tuple[str, str | float]] = []
        """Each column that it tests for a value, with that value."""
        self._quoted: dict[str, str] = {}
        if len(self.text) > _LONGEST:
            self._refuse(f"It has {len(self.text):,} characters; expected at most {_LONGEST}")
        source = _QUOTED.sub(self._without_backticks, self.text)
        try:
            with catch_warnings(action="ignore"):
                tree = ast.parse(source.strip(), mode="eval")
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            self._refuse(_SYNTAX)
        body = self._checked(tree.body, 0, selects)
        self._tree = _call("truth", body) if selects else body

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

    def _checked(self, node: ast.expr, depth: int, in_test: bool) -> ast.expr:
        """The node with only allowed parts, every number a float, and each name in `names`."""
        if depth > _DEEPEST:
            self._refuse("It is nested too deeply")
        check = partial(self._checked, depth=depth + 1, in_test=in_test)
        match node:
            case _ if _is_none(node):
                return ast.Constant(None)
            case ast.Constant(value=str() | bool()):
                return node
            case ast.Constant(value=int() | float() as value) if value < 1e300:
                return ast.Constant(operations.value_of(str(value)))
            case ast.Name(id="pi"):
                return ast.Constant(math.pi)
            case ast.Name(id=name) if name.lower() in _WORDS:
                return ast.Constant(_WORDS[name.lower()])
            case ast.Name() | ast.Attribute():
                if (name := self._dotted(node)) not in self.names:
                    self.names.append(name)
                return ast.Name(name) if in_test else _call("filled", ast.Name(name))
            case ast.UnaryOp(op=op) if type(op) in OPERATORS:
                return ast.UnaryOp(op, check(node.operand))
            case ast.BinOp(op=op) if type(op) in OPERATORS:
                return ast.BinOp(check(node.left), op, check(node.right))
            case ast.BoolOp():
                return ast.BoolOp(node.op, [_call("truth", check(part)) for part in node.values])
            case ast.IfExp():
                # `None if late else …` selects rows, and a flag may be blank unless it is set.
                test = check(node.test, in_test=in_test or _is_none(node.body))
                return ast.IfExp(_call("truth", test), check(node.body), check(node.orelse))
            case ast.Compare():
                return self._comparison(node, depth + 1, in_test)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                if name not in FUNCTIONS:
                    self._refuse(str(unknown("function", name, FUNCTIONS)).removesuffix("."))
                return ast.Call(node.func, list(map(check, node.args)), [])
        self._refuse(_SYNTAX)

    def _comparison(self, node: ast.Compare, depth: int, in_test: bool) -> ast.expr:
        in_test = in_test or any(map(_seeks_empty_cells, ast.walk(node)))
        check = partial(self._checked, depth=depth, in_test=in_test)
        sides = [check(node.left)]
        for op, right in zip(node.ops, node.comparators, strict=True):
            left, is_in = sides[-1], isinstance(op, ast.In | ast.NotIn)
            if is_in and isinstance(right, ast.Tuple | ast.List):
                values = list(map(check, right.elts))
                sides.append(ast.Tuple(values))
                self._note_sought(left, values)
                continue
            if is_in and not isinstance(left, ast.Constant):
                self._refuse('Write NAME in ["a", "b"] for a list, or "a" in NAME for a part of it')
            sides.append(check(right))
            if isinstance(op, ast.Eq | ast.NotEq):
                self._note_sought(left, sides[-1:])
                self._note_sought(sides[-1], [left])
        if not any(isinstance(part, ast.Name) for side in sides for part in ast.walk(side)):
            self._refuse("A comparison needs a column; put its name in `backticks`")
        return ast.Compare(sides[0], node.ops, sides[1:])

    def _note_sought(self, column: ast.expr, values: Sequence[ast.expr]) -> None:
        match column:
            case ast.Name(id=name) | ast.Call(func=ast.Name(id="filled"), args=[ast.Name(id=name)]):
                constants = [node.value for node in values if isinstance(node, ast.Constant)]
                self.sought += [(name, c) for c in constants if isinstance(c, str | float)]

    def evaluate(self, inputs: Sequence[Column], like: Column) -> Column:
        """The result on every row, worked out once for each distinct set of cells.

        Args:
            inputs: The column for each of `names`.
            like: Any column of the same rows.

        Returns:
            A column of text, with 1 for true and 0 for false. Where the expression fails, the cell
            is a `fault`, since that row may turn out to be no trial.
        """
        row: dict[str, str] = {}

        def look_up(name: ast.Name) -> operations.Number | str:
            if is_fault(row[name.id]):
                raise _FaultyCellError(row[name.id])
            return operations.value_of(row[name.id])

        evaluator = SimpleEval(OPERATORS, FUNCTIONS | _INSERTED, look_up)
        evaluator.nodes[ast.Tuple] = lambda node: tuple(
            evaluator.eval(self.text, part) for part in node.elts
        )

        def result(cells: Sequence[str]) -> str:
            row.update(zip(self.names, cells, strict=True))
            try:
                return operations.as_text(operations.filled(evaluator.eval(self.text, self._tree)))
            except operations.EmptyCellError:
                return ""
            except _FaultyCellError as error:
                return str(error)
            except OverflowError:
                problem = "the number is too large"
            except TypeError:  # operands are checked, so only a call can raise it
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
        return replace(like, title=self.text, cells=results[codes], inputs=tuple(inputs), merged=())


def quoted(column: Column) -> str:
    """A column as an expression would name it."""
    if column.inputs:
        return f"({column.title})"
    try:
        is_bare = Expression(column.title).names == [column.title]
    except InputError:
        is_bare = False
    return column.title if is_bare else f"`{column.title}`"
