"""Choices: what was chosen on each trial, and among which options."""

from collections.abc import Mapping
from math import isfinite

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.cells import TRUTH, match_key, number, plain
from observers.trials import cells
from observers.trials.columns import is_option

FEW = 12
"""The most directions that are taken for alternatives without being named as such."""
_ARROWS = {"right": 0.0, "up": 90.0, "left": 180.0, "down": 270.0}
_SIDES: dict[object, int] = {
    "ccw": 1,
    "anticlockwise": 1,
    "counterclockwise": 1,
    "cw": -1,
    "clockwise": -1,
}
_TRUTH = TRUTH | dict.fromkeys(("correct", "hit"), True)
_TRUTH |= dict.fromkeys(("incorrect", "wrong", "error", "miss"), False)
_FEWEST_MINUSES = 5
"""With no 0 beside them, this many −1 are errors rather than a perfect run's missed trials."""
_MAP_THEM = "Say what each label means with --choice LABEL=DEGREES"


def on_circle(degrees: Array, period: int) -> Array:
    """Angles within the period, rounded so that equal ones compare equal."""
    return np.round(np.asarray(degrees, float) % period, 6) % period


def distinct(degrees: Array) -> set[float]:
    """The values that occur, without NaN."""
    return set(np.unique(degrees[~np.isnan(degrees)]).tolist())


def _sides(degrees: Array, boundary: Array, period: int) -> Array:
    """1 anticlockwise of the boundary, −1 clockwise of it, and 0 on it."""
    return np.sign(np.sin((degrees - boundary) * 2 * np.pi / period).round(9))


class Labels:
    """What the words and key codes of a file mean."""

    def __init__(self, mapping: Mapping[object, float | str], given: cells.Conventions) -> None:
        self.given = given
        arrows = _ARROWS if given.circle == 360 else {}  # an orientation's "left" is a tilt
        self.angles: dict[object, float] = {
            prefix + word: angle for word, angle in arrows.items() for prefix in ("", "arrow")
        }
        self.sides: dict[object, int] = dict(_SIDES)
        for name, meaning in mapping.items():
            key, word = match_key(name), plain(meaning)
            self.angles.pop(key, None)
            self.sides.pop(key, None)
            if word in _SIDES:
                self.sides[key] = _SIDES[word]
            elif word in arrows:
                self.angles[key] = arrows[word]
            elif isfinite(angle := number(str(meaning))):
                self.angles[key] = given.standard(angle)
            else:
                raise InputError(
                    f'The choice {name} is "{meaning}"; expected degrees, '
                    f"or one of {', '.join([*arrows, 'cw', 'ccw'])}."
                )

    def _angles(self, column: Column) -> Array:
        return column.each(lambda cell: self.angles.get(match_key(cell), np.nan), float)

    def directions(self, column: Column, has_boundary: bool) -> Array:
        """The directions shown on choice trials, which may be labelled like the choices."""
        named = self._angles(column)
        numbers = distinct(np.where(column.checked, column.values, np.nan))
        if not (np.isnan(named) & column.checked).any() and numbers != {0}:
            return named
        if len(numbers) > 1 and numbers <= {*range(-1, 9)} and not has_boundary:
            column.reject(
                np.isnan(named) & (self.given.units is None),
                f"degrees, but these look like codes. {_MAP_THEM}, or pass --units degrees",
            )
        return self.given.standard(cells.degrees(column, self.given.units))

    def choices(self, column: Column, parsed: Mapping[str, Array]) -> Array:
        """The direction that each choice stands for, or NaN for no response."""
        period, chosen = self.given.circle, self._angles(column)
        sides = column.each(lambda cell: self.sides.get(match_key(cell), np.nan), float)
        if "boundary" in parsed:
            boundary = parsed["boundary"]
            crossed = pd.Series(_sides(chosen, boundary, period)).groupby(chosen).nunique() > 1
            column.reject(
                np.isin(chosen, crossed.index[crossed]) & (len(distinct(boundary)) > 4),
                "a side, since the boundary moves. Use --choice LABEL=cw and --choice LABEL=ccw",
            )
            chosen = np.where(np.isnan(sides), chosen, boundary + sides * period / 4)
        else:
            column.reject(~np.isnan(sides), "a direction, or else --column boundary=NAME")

        unnamed = np.isnan(chosen) & ~column.blank
        expected = f"a direction or a known label. {_MAP_THEM}, or name it with --missing"
        if (~np.isnan(chosen) & column.checked).any():
            column.reject(unnamed, expected)
            return chosen
        column.reject(np.isinf(column.values), expected)
        column.reject(np.abs(column.values) > 720, expected)
        numbers = distinct(np.where(column.checked, column.values, np.nan))
        raw = cells.degrees(column, self.given.units, is_response=True)
        chosen = self.given.standard(raw)
        if not any(map(is_option, parsed)):
            shown = on_circle(parsed.get("direction", np.zeros(1)), period // 2)
            natural = np.isin(on_circle(chosen, period // 2), shown) | (raw % 45 == 0)
            small = numbers <= {*range(-9, 10)} and numbers != {0}
            column.reject(
                unnamed & (small | (~natural & (self.given.units is None))),
                f"a direction, but this looks like a key's code. {_MAP_THEM}"
                + ("" if small else ", or pass --units degrees"),
            )
        return chosen


def is_true(column: Column) -> Array:
    """Which cells say 1, true, yes, correct or the like."""
    return column.each(lambda cell: _TRUTH.get(match_key(cell)) == 1, bool)


def correctness(column: Column, notes: list[str]) -> Array:
    """1 for a correct choice, 0 for a wrong one, and NaN for no response."""
    correct = column.each(lambda cell: _TRUTH.get(match_key(cell), np.nan), float)
    minus, has_zeros = column.values == -1, (correct == 0).any()
    if minus.sum() >= _FEWEST_MINUSES and not has_zeros:
        notes.append("The column for correct has 1 and −1 but no 0, so −1 means wrong.")
        correct[minus] = 0
    if (unknown := np.isnan(correct) & ~column.blank).any():
        levels = distinct(np.where(np.isfinite(column.values), column.values, np.nan))
        right = f"{1 if 1 in levels else max(levels):g}" if levels else '"LABEL"'
        ways_out = ["Name codes for no response with --missing"] if has_zeros else []
        if not any(level % 1 for level in levels):
            option = cells.recipe(column, "{}==" + right)
            ways_out.append(f"If {right} means right and all else wrong, pass {option}")
        if levels - {0, 1} and min(levels) >= 0:
            ways_out.append("If it sums up several trials, name their total: --column count=NAME")
        way_out = ". ".join(ways_out)
        column.reject(unknown, f"1 or 0, true or false, or an empty cell. {way_out}")
    return correct


def from_correct(column: Column, parsed: Mapping[str, Array], period: int, count: int) -> Array:
    """The direction chosen, when the file only says whether it was the right one of `count`.

    Of several wrong options, the first stands for them all.
    """
    right, correct = parsed["direction"], parsed["correct"]
    if stated := [on_circle(parsed[name], period) for name in parsed if is_option(name)]:
        is_direction = np.array(stated) == on_circle(right, period)
        fits = is_direction[0] if len(stated) > 2 else is_direction.any(axis=0)
        column.reject(~fits, "the choice itself, since option_direction_1 is not the direction")
        wrong = np.where(is_direction[0], stated[1], stated[0])
        return np.select([correct == 1, correct == 0], [right, wrong], np.nan)
    if "boundary" in parsed:
        sides = _sides(right, parsed["boundary"], period)
        column.reject(
            (sides == 0) & ~column.blank,
            "a choice, since the direction lies on the boundary and neither side is correct. "
            "Name it with --column choice=NAME, or leave such trials out by --where",
        )
        right = parsed["boundary"] + np.where(sides == 0, np.nan, sides) * period / 4
    return right + (1 - correct) * period / count


def to_options(column: Column, chosen: Array, parsed: Mapping[str, Array], period: int) -> Array:
    """Choices as one of the options that the file states, directly or by a boundary."""
    if stated := [on_circle(parsed[name], period) for name in parsed if is_option(name)]:
        known = (np.array(stated) == on_circle(chosen, period)).any(axis=0)
        column.reject(~known & ~np.isnan(chosen), "one of the trial's options")
    elif "boundary" in parsed:
        sides = _sides(chosen, parsed["boundary"], period)
        column.reject(sides == 0, "a direction on one side of the boundary")
        return parsed["boundary"] + sides * period / 4
    return chosen
