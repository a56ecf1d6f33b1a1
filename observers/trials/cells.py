"""Cells of text as responses, angles, coherences and stimulus settings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from motionsim import InputError, Setup
from motionsim._support.errors import unknown
from motionsim._support.settings import Settings, as_text
from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.cells import entries, last_entry, level_label, match_key, quantity, text_label
from motionsim.tables.expressions import quoted
from observers.trials.columns import stimulus_keys
from observers.trials.selection import among

_FAINTEST = 0.001
"""No experiment has only coherences as low as this, so they are in some other unit."""


class Conventions(Settings):
    """How a file writes its angles and coherences."""

    units: Literal["degrees", "radians"] | None = None
    clockwise: bool = False
    zero: Annotated[float, Field(ge=-360, le=360)] = 0.0
    """Where the file's 0 points, in degrees anticlockwise from rightward."""
    period: int | None = None
    coherence_as: Literal["percent", "labels"] | None = None

    @property
    def circle(self) -> int:
        """The period, which is 360° unless another is given."""
        return self.period or 360

    def standard(self, degrees: Any) -> Any:
        """The file's degrees as degrees anticlockwise from rightward."""
        return self.zero + (-degrees if self.clockwise else degrees)


@dataclass(frozen=True)
class Coding:
    """All that the user has said about what a file's cells mean."""

    conventions: Conventions
    missing: Sequence[object]
    choices: Mapping[Any, float | str]
    options: int | None

    @property
    def may_have_codes(self) -> bool:
        """False once the user has said that a spike of one response is real."""
        return "none" not in self.missing  # PsychoPy's None is a code like any other


def as_written(column: Column) -> Column:
    """The file's own cells behind an expression of one column, or else the column itself."""
    if len(column.inputs) != 1:
        return column
    return replace(column.inputs[0], role=column.role, checked=column.checked)


def is_coded(column: Column, missing: Sequence[object]) -> Array:
    """Which cells hold one of these codes as the file writes them, before any expression."""
    if not missing:
        return np.zeros(len(column.cells), bool)
    sources = [replace(c, cells=c.each(last_entry)) for c in column.inputs or [column]]
    return np.any([among(source, missing) for source in sources], axis=0)


def responses(column: Column, missing: Sequence[object]) -> Column:
    """The last of each list of clicks or keys, and a blank for each code in `missing`."""
    if "[" in "".join(column.cells):
        sizes = column.each(lambda cell: len(entries(cell)), int)
        if column.role == "estimate" and (sizes[~column.blank] == 2).all():
            column.reject(sizes == 2, "an angle. Give a position as estimate_x and estimate_y")
        column = replace(column, cells=column.each(last_entry))
    if missing:
        column = replace(column, cells=np.where(is_coded(column, missing), "", column.cells))
    return column


def recipe(column: Column, expression: str) -> str:
    """The option that reads a column through an expression, in which {} stands for it."""
    return f"--column '{column.role}={expression.replace('{}', quoted(column))}'"


def _number_inside(column: Column) -> str:
    """The way out, if the cells are texts with a number inside."""
    texts = column.cells[np.isinf(column.values)]
    if len(texts) <= (~column.blank).sum() / 2 or not re.search(r"\d", texts[0]):
        return ""
    return f". For the number inside the text, pass {recipe(column, 'number({})')}"


def whole_numbers(column: Column) -> Array:
    """Counts. "1,000" and "1.000" are refused, since they may mean one or a thousand."""
    grouped = column.each(lambda cell: bool(re.search(r"\d[.,]\d{3}\s*$", cell)), bool)
    values = column.numbers("a whole number")
    column.reject(grouped | (values % 1 > 0) | (values < 0) | (values > 1e15), "a whole number")
    return values


def degrees(column: Column, units: str | None, is_response: bool = False) -> Array:
    """Angles in degrees, still from the file's own zero and in its own sense."""
    or_none = ""
    if is_response:
        or_none = ", or an empty cell for no response (name codes for that with --missing)"
    values = column.numbers(f"a number{or_none}{_number_inside(column)}", may_be_blank=is_response)
    given = np.where(column.checked, np.nan_to_num(values), 0)
    if units is None and np.abs(given).max(initial=0) <= 2 * np.pi + 0.05 and (given % 1).any():
        column.fail(
            int(np.argmax(given % 1 > 0)),
            "looks like radians, since no value exceeds 2π. Pass --units radians if every angle "
            f"is, {recipe(column, 'degrees({})')} if only these are, or else --units degrees",
        )
    converted = np.degrees(values) if units == "radians" else values
    too_far = np.abs(converted) > 720
    rescale = ""
    if too_far.mean() > 0.25:
        expression = "radians({})" if units == "radians" else "{}/10"
        rescale = f". For another unit, pass an expression such as {recipe(column, expression)}"
    column.reject(
        too_far, f"an angle in {units or 'degrees'} within two turns of zero{or_none}{rescale}"
    )
    return converted


def coherences(column: Column, written_as: str | None, gives_direction: bool) -> Array:
    """Signed fractions, or labels if no cell is a number.

    Values that are all negative may be logarithms, and are refused. One such value may stand if it
    `gives_direction`, because no other column says where the dots went.
    """
    percent = column.each(lambda cell: cell.rstrip().endswith("%"), bool)
    values = column.each(lambda cell: quantity(cell.rstrip()), float)
    if written_as == "labels" or not ((np.isfinite(values) | percent) & column.checked).any():
        return column.labels()
    levels = np.unique(values[np.isfinite(values)])
    if (levels <= 0).all() and not (gives_direction and len(levels) == 1):
        unit, power = ("logarithms", "10**{}")
        if levels.min(initial=0) < np.log10(_FAINTEST) - 1:
            unit, power = ("decibels", "10**({}/20)")
        column.reject(
            values < 0,
            "some positive values too, since a negative one means the opposite direction. If "
            f"these are {unit}, pass {recipe(column, power)}, or exp(…) for natural logarithms. "
            f"If all motion was leftward, {recipe(column, 'abs({})')} --column direction=180.0",
        )
    bare = np.where(np.isfinite(values) & ~percent & column.checked, np.abs(values), 0)
    if written_as == "percent" and bare.max() <= 1:  # a spreadsheet stores 6% as 0.06
        column.reject(
            bare > 0,
            "percentages, but no value exceeds 1, so these look like fractions. "
            "Leave out --coherence-as percent, or write them with a % sign",
        )
    if written_as == "percent":
        values, percent = np.where(percent, values, values / 100), np.ones_like(percent)
    sizes = np.where(np.isfinite(values), np.abs(values), 0)
    if (sizes <= _FAINTEST).all():
        column.reject(
            sizes > 0,
            f"a fraction, but none exceeds {_FAINTEST:.1%}. For decibels the expression is "
            "10**(NAME/20). If the numbers only name conditions, pass --coherence-as labels",
        )
    values = values.round(7)
    thousandths = f"For thousandths, pass {recipe(column, '{}/1000')}"
    if written_as is None and sizes.max() > 100:
        column.reject(
            sizes > 100,
            f"a number from 0 to 1, or a percentage. {thousandths}, and if it only names "
            "conditions, --coherence-as labels",
        )
    column.reject(
        np.isfinite(values) & (np.abs(values) > 1) & ~percent,
        "a number from 0 to 1, or a percentage with its % sign. If the column holds percentages "
        f"pass --coherence-as percent, if thousandths {recipe(column, '{}/1000')}, if "
        f"log percentages {recipe(column, '10**{}/100')}, and if it only "
        "names conditions, --coherence-as labels",
    )
    column.reject(
        np.isfinite(values) & (np.abs(values) > 1),
        f"a percentage up to 100. {thousandths} alone",
    )
    column.reject(~np.isfinite(values), "a number from 0 to 1, or a percentage")
    return values


def _setting_problem(key: str, text: str) -> str:
    """Why no stimulus can have this value. Its fit with other settings is checked with them."""
    try:
        Setup().replace({key: text} if text else {})
    except InputError as error:
        return str(error) if str(error).startswith((f"{key} is", f"Unknown {key}")) else ""
    return ""


def settings(column: Column) -> Array:
    """Values of the setting that is the column's role. An empty cell leaves it as it is."""
    column = replace(column, cells=column.each(lambda cell: level_label(cell).lower()))
    problems = column.each(lambda text: _setting_problem(column.role, text))
    unset = (problems != "") & column.blank  # such as R's NA; "none" can be a setting's value
    problems[unset] = ""
    if (bad := (problems != "") & column.checked).any():
        at = int(np.argmax(bad))
        column.fail(at, f"cannot be used: {problems[at].removesuffix('.')}")
    return np.where(unset, "", column.cells)


def _flat(changes: Mapping[str, Any]) -> dict[str, Any]:
    """TOML makes a table of `dots.noise = ...` when the key has no quotes."""
    nested = changes.get("dots", {})
    flat = {key: value for key, value in changes.items() if key != "dots"}
    return flat | {f"dots.{name}": value for name, value in nested.items()}


def settings_of_labels(column: Column, labels: Mapping[Any, Mapping[str, Any]]) -> dict[str, Array]:
    """A column for each setting that any label changes, with "" where a label leaves it alone."""
    place = f"conditions.{column.title}"
    if not isinstance(labels, Mapping) or not all(
        isinstance(meaning, Mapping) and isinstance(meaning.get("dots", {}), Mapping)
        for meaning in labels.values()
    ):
        raise InputError(f'Expected a table [{place}.LABEL] of "dots.KEY" = value for each label.')
    texts: dict[str, dict[object, str]] = {}
    for name, changes in labels.items():
        for key, value in _flat(changes).items():
            if key not in stimulus_keys():
                raise InputError(f"{place}.{name}: {unknown('setting', key, stimulus_keys())}")
            text = level_label(as_text(value)) if np.isscalar(value) else as_text(value)
            if problem := _setting_problem(key, text):
                raise InputError(f"{place}.{name}: {problem}")
            texts.setdefault(key, {})[str(name)] = text
    column.reject(
        ~among(column, list(labels)),
        f"one of {', '.join(map(str, labels))}. Add [{place}.LABEL], or leave it out by --where",
    )
    # A label's own text wins, so that 1.1 and 1.10 can stand for different things.
    by_value = {match_key(name): str(name) for name in labels}
    by_text = {text_label(str(name)): str(name) for name in labels}
    names = column.each(lambda cell: by_text.get(text_label(cell)) or by_value.get(match_key(cell)))
    return {
        key: np.array([by_label.get(name, "") for name in names], object)
        for key, by_label in texts.items()
    }
