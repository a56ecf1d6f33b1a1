"""From one table of text to a row of values for each trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import label, plain, text_label
from motionsim.tables.headers import numbered
from observers.trials import cells, choices, doubts
from observers.trials.columns import RESPONSES, ROLES, find_roles, is_option, named, no_column
from observers.trials.rows import Pairing, among, pair_rows


@dataclass(frozen=True)
class Request:
    """The arguments of `read_trials`."""

    columns: Mapping[str, str]
    given: cells.Conventions
    where: Mapping[str, Sequence[object]]
    missing: Sequence[object]
    choices: Mapping[Any, float | str]
    conditions: Mapping[str, Mapping[Any, Mapping[str, Any]]]
    options: int | None


@dataclass(frozen=True)
class Part:
    """The trials of one table, before any is left out."""

    source: str
    values: pd.DataFrame
    """A column for each role, and some for the reader's own use."""
    labels: dict[str, Array]
    """Columns that only pass through, under the names that `Trials` gives them."""
    extras: list[Column]
    """The file's other columns."""
    titles: dict[str, str]
    """The file's name for each role."""
    pairing: Pairing
    selectors: dict[str, Column]
    """The columns that `where` names."""


def parse(sheet: Sheet, request: Request) -> Part:
    """Read every trial's cells. Those that `where` leaves out raise no errors."""
    found = find_roles(sheet, request.columns, bool(request.choices))
    if not len(sheet):
        raise InputError(f"{sheet.source} has a header but no trials.")
    roles = {role: replace(column, role=role) for role, column in found.items()}
    for role in roles.keys() & RESPONSES:
        is_axis = role in ("estimate_x", "estimate_y")  # a code must then be in both
        roles[role] = cells.responses(roles[role], () if is_axis else request.missing)
    response = next(roles[role] for role in RESPONSES if role in roles)

    def column_for(name: str) -> Column:
        by_role = (column for role, column in found.items() if plain(role) == plain(name))
        return next(by_role, None) or named(sheet, name)

    counted = [name for name in request.where if plain(name) == "trial" and "trial" not in roles]
    selectors = {name: column_for(name) for name in request.where if name not in counted}
    selection = [(column, request.where[name]) for name, column in selectors.items()]
    pairing = pair_rows(sheet, roles, response, selection)
    if not (count := len(pairing.stimulus)):
        raise InputError(f"{sheet.source} has no row with a stimulus, and so no trials.")

    first = pairing.cells(response)
    numbers = replace(first, title="trial", cells=np.array(numbered(count), object))
    kept = np.ones(count, bool)
    for column, listed in selection:
        kept &= among(pairing.cells(column), listed)
    for name in counted:
        selectors[name] = numbers
        kept &= among(numbers, request.where[name])

    def per_trial(column: Column) -> Column:
        return replace(pairing.cells(column), checked=kept)

    own = {role: per_trial(column) for role, column in roles.items()}
    values = _values(sheet, own, request)
    values |= {"kept": kept, "origin": first.origin, "place": first.places}
    values["written"] = first.cells
    values["others"] = _other_rows(sheet, roles.get("trial"), pairing)

    labels = {"file_trial": own["trial"].levels if "trial" in own else numbers.cells}
    labels |= {"file_block": values["block"]} if "block" in own else {}
    labels |= {role: values[role] for role in ("experiment", "session") if role in own}
    labels |= {r: own[r].levels for r in ("choice", "correct", "boundary") if r in own}
    labels |= {role: cells.settings(own[role]) for role in own if role.startswith("dots.")}
    for name, meanings in request.conditions.items():
        for key, texts in cells.settings_of_labels(per_trial(column_for(name)), meanings).items():
            earlier = labels.get(key, texts)
            if ((earlier != texts) & (earlier != "") & (texts != "") & kept).any():
                raise InputError(f"conditions.{name} and another column disagree about {key}.")
            labels[key] = np.where(texts == "", earlier, texts)

    used = {id(column) for column in found.values()}
    extras = [pairing.cells(c) for c in sheet.columns if c.title and id(c) not in used]
    titles = {role: column.title for role, column in found.items()}
    return Part(sheet.source, pd.DataFrame(values), labels, extras, titles, pairing, selectors)


def _other_rows(sheet: Sheet, trial: Column | None, pairing: Pairing) -> Array | int:
    """jsPsych numbers every screen: before each trial, how many numbers went to other screens."""
    if trial and len(pairing.stimulus) < len(sheet):
        screens = pairing.joined or sheet.find("trial_type")
        if screens and not trial.blank.any() and (trial.cells[1:] != trial.cells[:-1]).all():
            return pairing.stimulus - np.arange(len(pairing.stimulus))
    return 0


def _values(sheet: Sheet, own: Mapping[str, Column], request: Request) -> dict[str, Any]:
    given, values = request.given, {}
    for role, column in own.items():
        if role in ("prior_mean", "boundary") or is_option(role):
            values[role] = given.standard(cells.degrees(column, given.units))
        elif role == "coherence":
            values[role] = cells.coherences(column, given.coherence_as)
        elif role == "trial":
            values[role] = cells.whole_numbers(column)
        elif role in ROLES and role not in (*RESPONSES, "direction"):
            values[role] = column.labels(label if role == "subject" else text_label)

    meanings = choices.Labels(request.choices, given)
    if "direction" not in own:
        values["direction"] = np.full(len(next(iter(own.values())).cells), given.zero)
    elif own.keys() & {"choice", "correct"}:
        values["direction"] = meanings.directions(own["direction"], "boundary" in own)
    else:
        values["direction"] = given.standard(cells.degrees(own["direction"], given.units))
    signed = False
    if "coherence" in own and values["coherence"].dtype == float:
        backward = np.signbit(values["coherence"]) & np.isfinite(values["coherence"])
        backward &= (values["coherence"] != 0) | ("direction" not in own)
        signed = bool(backward.any())
        values["direction"] = values["direction"] + backward * given.circle / 2
        values["coherence"] = np.abs(values["coherence"])
    if not (signed or own.keys() & {"direction", "error", "correct"}):
        raise no_column(sheet, "direction")
    if "boundary" in own and "direction" not in own and not signed:
        raise no_column(sheet, "direction")

    if "choice" in own:
        values["choice"] = chosen = meanings.choices(own["choice"], values)
        values["estimate"] = choices.to_options(own["choice"], chosen, values, given.circle)
        if "direction" not in own and not signed:
            wrong = 1 - choices.correctness(own["correct"])
            own["correct"].reject(np.isnan(wrong) & ~np.isnan(chosen), "1 or 0 beside a choice")
            values["direction"] = chosen + wrong * given.circle / 2
    elif "correct" in own:
        stated = list(filter(is_option, values))
        count = len(stated) or request.options or 2
        if count > 2 or not (signed or "direction" in own):
            values["only_correctness"] = True
        if stated and "direction" not in own:
            values["direction"] = values[stated[0]]
        values["correct"] = True
        values["estimate"] = choices.from_correct(own["correct"], values, given.circle, count)
    elif "estimate_x" in own:
        values["estimate"] = _pointing(own["estimate_x"], own["estimate_y"], request.missing)
    else:
        column = own.get("estimate") or own["error"]
        estimate = given.standard(cells.degrees(column, given.units, is_response=True))
        if "error" in own:
            doubts.refuse_odd_errors(column)
            if "direction" not in own:
                values["direction"], values["error"] = np.zeros(len(estimate)), 0
            estimate += values["direction"] - given.zero
        values["estimate"] = estimate
        if "none" not in map(plain, request.missing):
            doubts.refuse_codes(column, values, given.circle)
    return values


def _pointing(across: Column, up: Column, missing: Sequence[object]) -> Array:
    expected = "a number, or an empty cell for no response"
    coded = np.zeros(len(across.cells), bool)
    if missing:
        coded = among(across, missing) & among(up, missing)
    x, y = (
        replace(axis, checked=axis.checked & ~coded).numbers(expected, may_be_blank=True)
        for axis in (across, up)
    )
    return np.where((np.hypot(x, y) > 0) & ~coded, np.degrees(np.arctan2(y, x)), np.nan)
