"""What the operators and functions of an expression do to the values of cells."""

import ast
import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from motionsim.tables.cells import TRUTH, label, last_entry, match_key, quantity, rounded

_ANY_NUMBER = r"[-−+]?(?:\d+(?:[.,p]\d+)?|\.\d+)(?:e[-+]?\d+)?"
_DIGITS = r"\d+(?:\.\d+)?"
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


class EmptyCellError(Exception):
    """An empty cell was used as a value, so the result is empty too."""


class Number(float):
    """A number that knows how it was written. An empty cell is NaN."""

    text: str


def value_of(cell: str) -> Number | str:
    """A cell as a number, or else as text."""
    text = label(last_entry(cell))
    value = Number({"true": 1, "false": 0}.get(text.lower(), quantity(text)))
    value.text = text
    return text if math.isinf(value) else value


def is_empty(value: Any) -> bool:
    """Whether this is None or an empty cell."""
    return value is None or (isinstance(value, Number) and math.isnan(value))


def filled(value: Any) -> Any:
    """The value, which must not be empty."""
    if is_empty(value):
        raise EmptyCellError
    return value


def as_text(value: Any) -> str:
    """A value as a cell would hold it."""
    if isinstance(value, Number):
        return value.text
    if isinstance(filled(value), str):
        return label(value)
    if not math.isfinite(value):
        raise OverflowError
    return f"{value + 0.0:.15g}"


def truth(value: Any) -> bool:
    """A value as a test. An empty cell is false, and Python would take "no" for true."""
    if is_empty(value):
        return False
    if (key := match_key(as_text(value))) not in TRUTH:
        raise ValueError(f'"{as_text(value)[:40]}" is neither true nor false; compare it with ==')
    return TRUTH[key]


def _as_number(value: Any) -> float:
    """Always a float, so that a huge power overflows at once rather than being worked out."""
    if isinstance(filled(value), str):
        raise ValueError(
            f'"{value[:40]}" is text; number(…) takes the number from inside a text, and '
            "`backticks` name a column"
        )
    return float(value)


def _numeric(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(_as_number, values))


def _ordering(compare: Callable[[Any, Any], bool], a: Any, b: Any) -> bool:
    if is_empty(a) or is_empty(b):
        return False
    if _DATE.fullmatch(as_text(a)) and _DATE.fullmatch(as_text(b)):
        return compare(a, b)
    return compare(rounded(_as_number(a)), rounded(_as_number(b)))


def _equal(a: Any, b: Any) -> bool:
    if a is None or b is None:
        return is_empty(a) and is_empty(b)
    if isinstance(a, bool) or isinstance(b, bool):  # so that "yes" is True
        return not (is_empty(a) or is_empty(b)) and truth(a) == truth(b)
    if isinstance(a, str) or isinstance(b, str):  # so that "1.10" is not 1.1
        return as_text(a).casefold() == as_text(b).casefold()
    if a in (0, 1) and b in (0, 1):  # so that TRUE is 1
        return bool(a == b)
    return match_key(as_text(a)) == match_key(as_text(b))


def _within(part: Any, whole: Any) -> bool:
    if isinstance(whole, tuple):
        return any(_equal(part, value) for value in whole)
    return as_text(part).casefold() in as_text(whole).casefold()


def _nth(parts: Sequence[Any], position: Any) -> Any:
    """The part at a position, counting from 1, or from −1 at the end."""
    at = _as_number(position)
    if at % 1 or not 1 <= abs(at) <= len(parts):
        raise ValueError(f"there is no part {at:g} among its {len(parts)}")
    return parts[int(at) - 1 if at > 0 else int(at)]


def _stem(text: str) -> str:
    """The text without a file's extension, whose digit in .mp4 is nobody's number."""
    return re.sub(r"(\.[A-Za-z]\w{0,4})(\.gz)?$", "", text)


def words(text: str) -> list[str]:
    """The runs of letters and digits in a file's name and folders."""
    return re.findall(r"[^\W_]+", _stem(text))


def _find_number(pattern: str, value: Any, which: Any) -> re.Match[str]:
    """The only number in a text, or the one at a position, or the one after some text."""
    before = rf"{re.escape(which)}[-−+_ =.]??" if isinstance(which, str) else ""
    text = _stem(as_text(filled(value)))
    matches = list(re.finditer(f"{before}({pattern})", text, re.IGNORECASE))
    if isinstance(which, float):
        return _nth(matches, which)
    if len(matches) != 1:
        raise ValueError(
            f"the text has {len(matches)} such numbers; name one by its position, as in "
            'number(NAME, 2), or by the text before it, as in number(NAME, "dir")'
        )
    return matches[0]


def _parsed(text: str) -> Any:
    """Only a long id keeps its text, which has more digits than a float."""
    value = value_of(text.lower().replace("p", "."))
    return value if len(text) > 15 else _as_number(value)


def _signed(value: Any, which: Any = None) -> Any:
    return _parsed(_find_number(_ANY_NUMBER, value, which)[1])


def _unsigned(value: Any, which: Any = None) -> Any:
    return _parsed(_find_number(_DIGITS, value, which)[1])


def _number(value: Any, which: Any = None) -> Any:
    """The number in a text, unless it can be read in two ways, as in dir-45 or s1p2."""
    match = _find_number(_ANY_NUMBER, value, which)
    written, before = match[1], match.string[: match.start(1)]
    may_be_separator = written[0] in "-." and before[-1:].isalnum()
    if may_be_separator or not re.fullmatch(rf"[-−+]?({_DIGITS}|\.\d+)", written):
        raise ValueError(
            f'"{written}" can be read in two ways. In place of number(…), write signed(…) if it is '
            f"{as_text(_parsed(written))}, or unsigned(…) if only the digits count"
        )
    return _parsed(written)


_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "sign": lambda x: float(np.sign(x)),
    "round": lambda x, digits=0: round(x, int(digits)),
    "min": lambda first, *others: min([first, *others]),
    "max": lambda first, *others: max([first, *others]),
    **{
        name: getattr(math, name)
        for name in ("floor", "sqrt", "exp", "log", "log10", "sin", "cos", "atan2")
    },
    "degrees": math.degrees,
    "radians": math.radians,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _numeric(function) for name, function in _OF_NUMBERS.items()},
    "number": _number,
    "signed": _signed,
    "unsigned": _unsigned,
    "word": lambda value, position: value_of(_nth(words(as_text(filled(value))), position)),
}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _numeric(operator.add),
    ast.Sub: _numeric(operator.sub),
    ast.Mult: _numeric(operator.mul),
    ast.Div: _numeric(operator.truediv),
    ast.FloorDiv: _numeric(operator.floordiv),
    ast.Mod: _numeric(operator.mod),
    ast.Pow: _numeric(math.pow),
    ast.USub: _numeric(operator.neg),
    ast.UAdd: _numeric(operator.pos),
    ast.Lt: partial(_ordering, operator.lt),
    ast.LtE: partial(_ordering, operator.le),
    ast.Gt: partial(_ordering, operator.gt),
    ast.GtE: partial(_ordering, operator.ge),
    **dict.fromkeys((ast.Eq, ast.Is), _equal),
    **dict.fromkeys((ast.NotEq, ast.IsNot), lambda a, b: not _equal(a, b)),
    ast.In: _within,
    ast.NotIn: lambda a, b: not _within(a, b),
    ast.Not: lambda value: not truth(value),
}
