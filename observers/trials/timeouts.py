"""Trials on which the experiment's own program says that there was no response.

PsychoPy, jsPsych and E-Prime still score such a trial as wrong, or save where the mouse was.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import entries, last_entry, number, plain
from observers.trials.choices import is_true
from observers.trials.columns import is_jspsych

_KEYS = ("keys", "key", "resp", "response", "keypress", "buttonpressed")
_TIMES = ("rt", "rtms", "rtsec", "reactiontime", "responsetime")
_FLAGS = ("timeout", "timedout", "istimeout", "noresponse", "tooslow", "toolate")
_BUTTONS = ("leftbutton", "midbutton", "rightbutton")
_FEWEST_CLICKS = 0.1
"""With clicks on a smaller share of trials, a mouse is only for pointing, and a key confirms."""

PerTrial = Callable[[Column], Column]


class _Sign(NamedTuple):
    reason: str
    trials: Array
    is_explicit: bool = False
    """Whether it is a code for no response, rather than a cell that may be empty by accident."""


def _parts(column: Column) -> tuple[str, str]:
    """The component and the field, as in PsychoPy's `key_resp.keys` or `key_resp_keys`."""
    if plain(column.title) in _KEYS:
        return "", plain(column.title)
    component, _, field = column.title.replace("_", ".").rpartition(".")
    return plain(component), plain(field)


def _components(response: Column) -> list[str]:
    return [_parts(source)[0] for source in response.inputs or [response]]


def _beside(
    sheet: Sheet, response: Column, fields: tuple[str, ...], per_trial: PerTrial
) -> list[Column]:
    """These fields of the response's own component, or else of the only one in use on trials."""
    by_component: dict[str, list[Column]] = {}
    for column in sheet.columns:
        component, field = _parts(column)
        if field in fields and not (trials := per_trial(column)).blank.all():
            by_component.setdefault(component, []).append(trials)
    for component in _components(response):
        if columns := by_component.get(component):
            return columns
    return next(iter(by_component.values())) if len(by_component) == 1 else []


def _is_pressed(cell: str) -> bool:
    return any(entry.lower() == "true" or number(entry) == 1 for entry in entries(cell))


def _signs(
    sheet: Sheet, role: str, response: Column, subject: Array, per_trial: PerTrial
) -> Iterator[_Sign]:
    """Each thing in the file that can mean no response, and the trials that have it."""
    if role == "correct":
        for keys in _beside(sheet, response, _KEYS, per_trial):
            pressed = keys.each(lambda cell: number(last_entry(cell)), float)
            yield _Sign(f"{keys.title} has no key", np.isnan(pressed))
    elif buttons := _beside(sheet, response, _BUTTONS, per_trial):
        clicked = np.any([button.each(_is_pressed, bool) for button in buttons], axis=0)
        is_position = _parts(buttons[0])[0] in _components(response)
        share = pd.Series(clicked).groupby(subject).transform("mean").to_numpy()
        if is_position or role != "choice":
            yield _Sign("the mouse was not clicked", ~clicked & (share >= _FEWEST_CLICKS))
    for column in sheet.columns:
        component, field = _parts(column)
        if plain(column.title) in _FLAGS:
            flags = per_trial(column)
            is_set = is_true(flags)
            is_time_limit = (
                is_set.all() or not np.isin(flags.values[~flags.blank], (0, 1, np.inf)).all()
            )
            if not is_time_limit:
                yield _Sign(f"{column.title} is true", is_set, is_explicit=True)
        elif plain(column.title) in _TIMES or (
            field == "rt" and component in _components(response)
        ):
            times = per_trial(column)
            yield _Sign(f"{column.title} is −1", times.values == -1, is_explicit=True)
            if role == "correct" or is_jspsych(sheet):  # elsewhere it may not have been recorded
                yield _Sign(f"{column.title} is empty", times.blank)


def unanswered(
    sheet: Sheet, role: str, roles: Mapping[str, Column], per_trial: PerTrial, notes: list[str]
) -> Array:
    """Which trials had no response, whatever the column of the response holds.

    Args:
        sheet: The whole table.
        role: The response's.
        roles: Each role's cells, one for each trial.
        per_trial: Gives the same for any other column.
        notes: Gains what was taken for no response.
    """
    response = roles[role]
    subject = roles["subject"].cells if "subject" in roles else np.zeros(len(response.cells))

    def for_subject(flags: Array) -> Array:
        return pd.Series(flags).groupby(subject).transform("any").to_numpy()

    missed = np.zeros(len(subject), bool)
    for reason, flagged, is_explicit in _signs(sheet, role, response, subject, per_trial):
        if role != "correct":
            # What every trial has, or what goes with different keys, only says "not recorded".
            flagged = flagged & for_subject(~flagged)
            if role == "choice" and not is_jspsych(sheet):
                keys = pd.Series(response.cells).where(flagged & ~response.blank)
                flagged &= keys.groupby(subject).transform("nunique").to_numpy() < 2
        elif flagged.all() and is_jspsych(sheet):
            raise InputError(
                f"{sheet.source} has no column for the estimate. On every trial {reason}, so "
                f'"{response.title}" scores no response. Its columns are: '
                f"{', '.join(filter(None, sheet.titles))}. Name the right one with "
                "--column estimate=NAME or --column choice=NAME."
            )
        elif flagged.all():
            continue
        else:
            # No program scores a missed trial as right, so there the sign means something else.
            misleads = for_subject(flagged & is_true(response))
            flagged = flagged & (~misleads | (is_explicit & for_subject(~flagged)))
        if (flagged & ~missed & ~response.blank & response.checked).any():
            notes.append(
                f"Where {reason}, there was no response. --missing none keeps such trials."
            )
        missed |= flagged
    return missed
