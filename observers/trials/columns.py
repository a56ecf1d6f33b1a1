"""Which column plays which role."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from motionsim import DotField
from motionsim._support.errors import InputError, unknown
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import IDS, plain
from motionsim.tables.structures import inside

ROLES = {
    **IDS,
    "direction": ("motion_direction",),
    "estimate": (),
    "estimate_x": (),
    "estimate_y": (),
    "choice": (),
    "correct": (),
    "error": (),
    "boundary": (),
    "coherence": ("motion_coherence",),
    "prior": ("prior_std",),
    "prior_mean": (),
    "experiment": ("experiment_id",),
}
"""Each role, and the other names that need no mapping."""
RESPONSES = ("estimate", "estimate_x", "estimate_y", "choice", "correct", "error")
"""The roles that can hold the response, with the most telling first."""
OPTION = "option_direction_"
"""Followed by 1, 2 and so on: the columns that hold a choice trial's options."""


def stimulus_keys() -> list[str]:
    """Every setting of the dots, as `dots.KEY`."""
    return [f"dots.{name}" for name in DotField.names()]


def is_option(name: str) -> bool:
    """Whether a column holds one of a choice trial's options."""
    return bool(re.fullmatch(rf"{OPTION}\d+", name))


def header_names(mapping: Mapping[str, str]) -> set[str]:
    """The names by which a header is known. A number is a position, and any row may hold one."""
    for role in mapping.keys() - {*ROLES, *stimulus_keys()}:
        if role.startswith("dots."):
            raise unknown("setting", role, stimulus_keys())
        raise unknown("column role", role, ROLES)
    names = [name for role in ROLES if role not in mapping for name in (role, *ROLES[role])]
    return {plain(name) for name in (*names, *mapping.values()) if not name.isdigit()} - {""}


def named(sheet: Sheet, name: str, kind: str = "column") -> Column:
    """The column that a user means by a title, a position from 1, or `title.key` in JSON cells."""
    exact = [column for column in sheet.columns if column.title == name]
    found = exact[0] if len(exact) == 1 else sheet.find(name)
    if not found and name.isdecimal() and 0 < int(name) <= len(sheet.columns):
        found = sheet.columns[int(name) - 1]
    for outer in sheet.columns:
        if not found and name.startswith(f"{outer.title}."):
            found = inside(outer, name.removeprefix(f"{outer.title}."))
    if not found:
        raise InputError(f"{sheet.source}: {unknown(kind, name, filter(None, sheet.titles))}")
    return found


def _unmapped(sheet: Sheet, role: str) -> Column | None:
    found = sheet.find(role, *ROLES[role])
    left_empty = found and role in ("session", "experiment") and not any(found.cells)
    return None if left_empty else found


def _settings(sheet: Sheet) -> dict[str, Column]:
    """Columns called `dots.KEY`. PsychoPy's `dots.started` is none, but a near miss is an error."""
    found = {}
    for column in sheet.columns:
        if (key := column.title.lower()) in stimulus_keys():
            found[key] = sheet.find(key) or column
        elif key.startswith("dots.") and get_close_matches(key[5:], DotField.names(), cutoff=0.85):
            raise InputError(f"{sheet.source}: {unknown('setting', key, stimulus_keys())}")
    return found


def find_roles(sheet: Sheet, mapping: Mapping[str, str], has_labels: bool) -> dict[str, Column]:
    """Each role's column, with one kind of response: the mapped one, or else the most telling."""
    found = {role: named(sheet, name, f"column for {role},") for role, name in mapping.items()}
    taken = [column.title for column in found.values()]
    free = Sheet(sheet.source, [column for column in sheet.columns if column.title not in taken])
    found = _settings(free) | found

    def add(*roles: str) -> bool:
        columns = {role: found.get(role) or _unmapped(free, role) for role in roles}
        if all(columns.values()):
            found.update({role: column for role, column in columns.items() if column})
        return all(columns.values())

    for role in ROLES:
        if role not in (*RESPONSES, "boundary"):
            add(role)
    kinds = [("estimate",), ("estimate_x", "estimate_y"), ("choice",), ("correct",), ("error",)]
    asked = [k for k in kinds if mapping.keys() & k or (has_labels and k == ("choice",))]
    if kinds[1] in asked:
        asked = [kinds[1]]
    kind = next((kind for kind in asked[:1] or kinds if add(*kind)), ())
    for role in {*RESPONSES} - {*kind, *["correct"] * (kind == ("choice",))}:
        found.pop(role, None)
    if kind in (("choice",), ("correct",)):
        options = {column.title: column for column in free.columns if is_option(column.title)}
        if len(options) > 1:
            found |= options
        else:
            add("boundary")
        if "direction" not in found:
            add("correct")
    elif "boundary" in found:
        raise InputError("A boundary divides two choices. Name them with --column choice=NAME.")

    needs_none = found.keys() & {"coherence", "correct", "error"}
    if not kind or not ("direction" in found or needs_none):
        absent = [role for role in (asked or kinds)[0] if role not in found]
        raise no_column(sheet, "direction" if kind else absent[0])
    if kind == kinds[1] and found["estimate_x"] is found["estimate_y"]:
        raise InputError("estimate_x and estimate_y name one column; expected one for each.")
    return found


def no_column(sheet: Sheet, role: str) -> InputError:
    """The error for a role that no column plays."""
    listed = ", ".join(filter(None, sheet.titles)) or "(none)"
    others = " For choices, name the column as choice or correct." * (role == "estimate")
    return InputError(
        f"{sheet.source} has no column for the {role}. Its columns are: {listed}. "
        f"Name the right one with --column {role}=NAME.{others}"
    )
