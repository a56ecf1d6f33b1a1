"""Trials on which the experiment's own program says that there was no response.

PsychoPy, jsPsych and E-Prime still score such a trial as wrong, or save where the mouse was. The
signs are a flag, a time of −1, no key or time beside a score, and a mouse that was not clicked.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import TRUTH, entries, last_entry, match_key, number, plain
from motionsim.tables.expressions import quoted
from observers.trials.cells import is_coded
from observers.trials.choices import is_true
from observers.trials.columns import is_jspsych

_KEYS = ("keys", "key", "resp", "response", "choice", "keypress", "buttonpressed")
_TIMES = ("rt", "rtms", "rtsec", "reactiontime", "responsetime")
_BUTTONS = ("leftbutton", "midbutton", "rightbutton")
_MISSED = ("timeout", "timedout", "istimeout", "noresponse", "tooslow", "toolate", "missed")
_FEWEST_CLICKS = 0.1
"""With clicks on a smaller share of trials, a mouse is only for pointing, and a key confirms."""

PerTrial = Callable[[Column], Column]


class _Sign(NamedTuple):
    column: Column
    says: str
    trials: Array
    is_certain: bool
    """False for a cell that may be empty for another reason."""


def _component_and_field(title: str) -> tuple[str, str]:
    """Split a column's title into the component that recorded it and the field recorded.

    PsychoPy writes `key_resp.keys` or `key_resp_keys`, and OpenSesame `response_kb`.
    """
    if plain(title) in (*_KEYS, *_TIMES):
        return "", plain(title)
    for field in ("correct", "response_time", "response"):
        if title.startswith(f"{field}_"):
            return plain(title.removeprefix(field)), plain(field)
    component, _, field = title.replace("_", ".").rpartition(".")
    return plain(component), plain(field)


def _beside(
    sheet: Sheet, response: Column, fields: Sequence[str], per_trial: PerTrial
) -> tuple[list[Column], bool]:
    """These fields of the response's own component (True), or else of the only one (False)."""
    by_component: dict[str, list[Column]] = {}
    for column in sheet.columns:
        component, field = _component_and_field(column.title)
        if field in fields and not (trials := per_trial(column)).blank.all():
            by_component.setdefault(component, []).append(trials)
    for source in response.inputs or [response]:
        if columns := by_component.get(_component_and_field(source.title)[0]):
            return columns, True
    return next(iter(by_component.values())) if len(by_component) == 1 else [], False


def _is_no_key(cell: str) -> bool:
    key = last_entry(cell)
    return plain(key) in _MISSED or (np.isnan(number(key)) and key not in (".", "-", " "))


def _is_pressed(cell: str) -> bool:
    return any(TRUTH.get(match_key(entry)) for entry in entries(cell))


def _flags(sheet: Sheet, per_trial: PerTrial) -> Iterator[_Sign]:
    for column in sheet.columns:
        if plain(column.title) in (*_MISSED, "responded"):
            flags, means_missed = per_trial(column), plain(column.title) in _MISSED
            states = flags.each(lambda cell: TRUTH.get(match_key(cell), np.nan), float)
            is_time_limit = (np.isnan(states) & np.isfinite(flags.values)).any()
            if not is_time_limit:
                says = "is true" if means_missed else "is false"
                yield _Sign(flags, says, states == means_missed, is_certain=True)


def _signs(
    sheet: Sheet, response: Column, subject: Array, missing: Sequence[object], per_trial: PerTrial
) -> Iterator[_Sign]:
    """Each thing in the file that can mean no response, and the trials that have it."""
    yield from _flags(sheet, per_trial)
    is_score, has_own_keys = response.role == "correct", False
    if is_score:
        keys, has_own_keys = _beside(sheet, response, _KEYS, per_trial)
        for key in keys:
            no_key = key.each(_is_no_key, bool) | is_coded(key, missing)
            yield _Sign(key, "has no key", no_key, is_certain=has_own_keys)
    else:
        buttons, are_own = _beside(sheet, response, _BUTTONS, per_trial)
        if buttons and (are_own or response.role != "choice"):
            clicked = np.any([button.each(_is_pressed, bool) for button in buttons], axis=0)
            share = pd.Series(clicked).groupby(subject).transform("mean").to_numpy()
            yield _Sign(buttons[0], "has no click", ~clicked & (share >= _FEWEST_CLICKS), True)

    components = {"", *(_component_and_field(c.title)[0] for c in response.inputs or [response])}
    for column in sheet.columns:
        component, field = _component_and_field(column.title)
        if field in _TIMES and component in components:
            times = per_trial(column)
            yield _Sign(times, "is −1", times.values == -1, is_certain=True)
            if is_jspsych(sheet) or (is_score and not has_own_keys):
                yield _Sign(times, "is empty", times.blank, is_certain=is_jspsych(sheet))


def screens_without_keys(sheet: Sheet, score: Column) -> Array:
    """The rows that jsPsych scored though they took no key, if other rows hold the responses."""
    if is_jspsych(sheet) and (times := sheet.find("rt")):
        no_key = times.values == -1
        if 2 * (~no_key & ~score.blank).sum() >= no_key.sum():
            return no_key
    return np.zeros(len(sheet), bool)


def flagged(flags: Column) -> Array:
    """The trials that the user's own `timeout` marks. A blank flag is not set."""
    is_known = flags.each(lambda cell: match_key(cell) in TRUTH, bool)
    flags.reject(~is_known & ~flags.blank, "true or false. Give a test, such as timeout=rt>2")
    return is_true(flags)


def unanswered(
    sheet: Sheet,
    response: Column,
    roles: Mapping[str, Column],
    missing: Sequence[object],
    per_trial: PerTrial,
    notes: list[str],
) -> Array:
    """Which trials had no response, whatever the column of the response holds.

    Args:
        sheet: The whole table.
        response: Its cell on each trial.
        roles: The same for each role.
        missing: The user's codes for no response.
        per_trial: Gives the same for any other column.
        notes: Gains what was taken for no response.
    """
    subject = roles["subject"].cells if "subject" in roles else np.zeros(len(response.cells))

    def for_subject(flags: Array) -> Array:
        return pd.Series(flags).groupby(subject).transform("any").to_numpy()

    missed, answered = np.zeros(len(subject), bool), ~response.blank & response.checked
    signs = _signs(sheet, response, subject, missing, per_trial)
    for column, says, trials, is_certain in sorted(signs, key=lambda sign: not sign.is_certain):
        reason = f"{column.title} {says}"
        if response.role == "correct" and trials.all() and is_jspsych(sheet):
            raise InputError(
                f"{sheet.source} has no column for the estimate. On every trial {reason}, so "
                f'"{response.title}" scores no response. Its columns are: '
                f"{', '.join(filter(None, sheet.titles))}. Name the right one with "
                "--column estimate=NAME or --column choice=NAME."
            )
        trials = trials & for_subject(~trials)  # on every trial, it only says "not recorded"
        if response.role == "choice" and not is_jspsych(sheet):  # as it does beside different keys
            keys = pd.Series(response.cells).where(trials & ~response.blank)
            trials &= keys.groupby(subject).transform("nunique").to_numpy() < 2
        if response.role == "correct" and column.blank[trials].all():
            trials &= ~for_subject(trials & is_true(response))  # no missed trial is scored right
        wrong = answered & ~missed & ~is_true(response)
        if not is_certain and wrong.any() and trials[wrong].all():
            response.fail(
                int(wrong.argmax()),
                f"says wrong, and on every such trial {reason}. If those were missed, pass "
                f"--column 'timeout={quoted(column)}==None'. If they are errors, "
                "--column timeout=None",
            )
        if (trials & ~missed & answered).any():
            notes.append(
                f"Where {reason}, there was no response. --column timeout=None keeps such trials."
            )
        missed |= trials
    return missed
