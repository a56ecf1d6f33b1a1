"""What each trial's cells mean: its stimulus and its response, in our own conventions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import label, text_label
from observers.trials import cells, choices, doubts, signs
from observers.trials.columns import RESPONSES, ROLES, is_option, no_column


def read_values(
    sheet: Sheet, trials: Mapping[str, Column], coding: cells.Coding, notes: list[str]
) -> dict[str, Any]:
    """Each role's values, from its cell on each trial. What was assumed is added to `notes`."""
    given, values = coding.conventions, {}
    for role, column in trials.items():
        if role in ("prior_mean", "boundary") or is_option(role):
            values[role] = given.standard(cells.degrees(column, given.units))
        elif role == "coherence":
            gives_direction = not trials.keys() & {"direction", "correct", "error"}
            values[role] = cells.coherences(column, given.coherence_as, gives_direction)
        elif role == "trial":
            values[role] = cells.whole_numbers(column)
        elif role in ROLES and role not in (*RESPONSES, "direction"):
            values[role] = column.labels(label if role == "subject" else text_label)

    meanings = choices.Labels(coding.choices, given)
    _add_directions(values, trials, meanings, notes)
    is_signed = _apply_signs(values, trials, given.circle, notes)
    has_directions = is_signed or "direction" in trials
    if not has_directions and ("boundary" in trials or not trials.keys() & {"error", "correct"}):
        raise no_column(sheet, "direction")

    if "choice" in trials:
        values["choice"] = chosen = meanings.choices(trials["choice"], values)
        values["estimate"] = choices.to_options(trials["choice"], chosen, values, given.circle)
        if is_signed and not trials.keys() & {"direction", "boundary"}:
            signs.refuse_other_axis(trials["choice"], chosen, values["direction"], given.circle)
        if not has_directions:
            wrong = 1 - choices.correctness(trials["correct"], notes)
            trials["correct"].reject(np.isnan(wrong) & ~np.isnan(chosen), "1 or 0 beside a choice")
            values["direction"] = chosen + wrong * given.circle / 2
    elif "correct" in trials:
        stated = list(filter(is_option, values))
        count = len(stated) or coding.options or 2
        if count > 2 or not has_directions:
            values["only_correctness"] = True
        if stated and "direction" not in trials:
            values["direction"] = values[stated[0]]
        values["correct"] = choices.correctness(trials["correct"], notes)
        values["estimate"] = choices.from_correct(trials["correct"], values, given.circle, count)
    elif "estimate_x" in trials:
        values["estimate"] = _pointing(trials["estimate_x"], trials["estimate_y"], coding.missing)
    else:
        column = trials.get("estimate") or trials["error"]
        estimate = given.standard(cells.degrees(column, given.units, is_response=True))
        if "error" in trials:
            doubts.refuse_odd_errors(column)
            if "direction" not in trials:
                values["direction"], values["error"] = np.zeros(len(estimate)), 0
            estimate += values["direction"] - given.zero
        values["estimate"] = estimate
        if coding.may_have_codes:
            doubts.refuse_codes(cells.as_written(column), values, given.circle)
    return values


def _add_directions(
    values: dict[str, Any], trials: Mapping[str, Column], meanings: choices.Labels, notes: list[str]
) -> None:
    given, count = meanings.given, len(next(iter(trials.values())).cells)
    values["undirected"] = np.zeros(count, bool)
    if not (column := trials.get("direction")):
        values["direction"] = np.full(count, given.zero)
        return
    values["undirected"] = undirected = column.blank & (values.get("coherence", np.nan) == 0)
    directed = replace(column, checked=column.checked & ~undirected)
    if trials.keys() & {"choice", "correct"}:
        values["direction"] = meanings.directions(directed, "boundary" in trials)
    else:
        if given.units is None:
            doubts.refuse_numbered_directions(directed)
        values["direction"] = given.standard(cells.degrees(directed, given.units))
    values["direction"] = signs.with_stand_ins(values, undirected)
    if (undirected & column.checked).any():
        notes.append("At 0% coherence, the subject's lowest direction stands in for an empty one.")


def _apply_signs(
    values: dict[str, Any], trials: Mapping[str, Column], period: int, notes: list[str]
) -> bool:
    """Reverse the direction of each negative coherence. Returns whether there were any."""
    if "coherence" not in trials or values["coherence"].dtype != float:
        return False
    coherence, has_directions = values["coherence"], "direction" in trials
    backward = coherence < 0 if has_directions else np.signbit(coherence) & np.isfinite(coherence)
    if not backward.any():
        values["coherence"] = np.abs(coherence)
        return False
    if has_directions and signs.repeats_the_direction(
        trials["coherence"], coherence, values["direction"], period
    ):
        notes.append("The coherence's sign always agrees with the direction, so it is ignored.")
    else:
        if has_directions:
            signs.refuse_code(trials["coherence"], coherence, trials["direction"])
            if (backward & trials["coherence"].checked).any():
                notes.append("Where the coherence is negative, the direction is reversed.")
        values["direction"] = values["direction"] + np.where(backward, period / 2, 0)
    values["coherence"] = np.abs(coherence)
    return True


def _pointing(across: Column, up: Column, missing: Sequence[object]) -> Array:
    expected = "a number, or an empty cell for no response"
    coded = cells.is_coded(across, missing) & cells.is_coded(up, missing)
    # Programs write (0, 0) for no click, wherever the centre of their screen is.
    coded |= (cells.as_written(across).values == 0) & (cells.as_written(up).values == 0)
    x, y = (
        replace(axis, checked=axis.checked & ~coded).numbers(expected, may_be_blank=True)
        for axis in (across, up)
    )
    return np.where((np.hypot(x, y) > 0) & ~coded, np.degrees(np.arctan2(y, x)), np.nan)
