"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from motionsim import DotField
from motionsim._support.errors import InputError, unknown
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import IDS, plain
from motionsim.tables.expressions import Expression, quoted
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
    "count": (),
    "n_correct": (),
    "timeout": (),
}
"""Each role, and the other names that need no mapping."""
MAPPED_ONLY = ("count", "n_correct", "timeout")
"""The roles that no column has by its name alone."""
RESPONSES = ("estimate", "estimate_x", "estimate_y", "choice", "correct", "error")
"""The roles that can hold the response, with the most telling first."""
OPTION = "option_direction_"
"""Followed by 1, 2 and so on: the columns that hold a choice trial's options."""
_ANGLES = ("direction", "boundary", "prior_mean")
_USUAL_STEP = 15  # degrees, of which a fixed angle is nearly always a multiple
_OPERATOR = re.compile(r"[-−+*/<>=!~^%&|≠≤≥]")


def stimulus_keys() -> list[str]:
    """Every setting of the dots, as `dots.KEY`."""
    return [f"dots.{name}" for name in DotField.names()]


def is_option(name: str) -> bool:
    """Whether a column holds one of a choice trial's options."""
    return bool(re.fullmatch(rf"{OPTION}\d+", name))


def check_roles(mapping: Mapping[str, str]) -> None:
    """Refuse a role that there is no such thing as."""
    for role in mapping.keys() - {*ROLES, *stimulus_keys()}:
        if role.startswith("dots."):
            raise unknown("setting", role, stimulus_keys())
        raise unknown("column role", role, ROLES)


def header_names(mapping: Mapping[str, str]) -> set[str]:
    """The names by which a header is known. A number is a position, and any row may hold one."""
    unmapped = [role for role in ROLES if role not in (*mapping, *MAPPED_ONLY)]
    names = [name for role in unmapped for name in (role, *ROLES[role])]
    names += [name for text in mapping.values() for name in names_in(text)]
    return {plain(name) for name in names if not plain(name).isdigit()} - {""}


def names_in(text: str) -> list[str]:
    """The columns that a text may mean, as a name or as an expression."""
    try:
        return [text, *Expression(text).names]
    except InputError:
        return [text]


def is_jspsych(sheet: Sheet) -> bool:
    """Whether jsPsych wrote this table, with a row for every screen."""
    return bool(sheet.find("trial_type") and sheet.find("trial_index"))


def _by_name(sheet: Sheet, name: str, preferred: Sequence[Column]) -> Column | None:
    """The column with this title or position from 1, or `title.key` in cells of JSON."""

    def fits(column: Column) -> bool:  # `-angle` and `rt!` are not spellings of a name
        return {*_OPERATOR.findall(name)} <= {*column.title}

    for column in preferred:
        if plain(column.title) == plain(name) and fits(column):
            return column
    if len(exact := [column for column in sheet.columns if column.title == name]) == 1:
        return exact[0]
    if name.isdecimal() and len(name) < 9 and 0 < int(name) <= len(sheet.columns):
        if not sheet.has_order:
            raise InputError(
                f"{sheet.source} does not say which column comes first, so column {name} is "
                f"unknown. Use its name: {', '.join(sheet.titles)}."
            )
        return sheet.columns[int(name) - 1]
    fitting = replace(sheet, columns=list(filter(fits, sheet.columns)))
    if not plain(name).isdigit() and (loose := fitting.find(name)):
        return loose
    for outer in sheet.columns:
        if name.startswith(f"{outer.title}.") and (
            part := inside(outer, name[len(outer.title) + 1 :])
        ):
            return part
    return None


def named(
    sheet: Sheet, text: str, kind: str = "column", preferred: Sequence[Column] = ()
) -> Column:
    """The column that a user means by a name, a position or an expression.

    Args:
        sheet: The table.
        text: What the user wrote.
        kind: What errors call it.
        preferred: Columns whose titles win over the table's own.
    """
    if column := _by_name(sheet, text, preferred):
        return column

    def required(name: str) -> Column:
        if column := _by_name(sheet, name, preferred):
            return column
        raise InputError(
            f"{sheet.source}: {unknown(kind, name, filter(None, sheet.titles))} In an expression, "
            'text goes in "quotes", and a name with spaces in `backticks`.'
        )

    if re.fullmatch(r"[^\W\d][\w .]*(-[^\W\d][\w .]*)+(\(.*\))?", text):
        # resp-angle is a spelling of resp_angle, unless a part of it is a column to subtract.
        is_difference = any(_by_name(sheet, part.strip(), preferred) for part in text.split("-"))
        if not is_difference:
            return required(text.replace("-", " "))
    try:
        expression = Expression(text)
    except InputError:
        if re.fullmatch(r"[\w ]+", text):
            return required(text)
        raise
    inputs = list(map(required, expression.names))
    if not sheet.columns:
        return required(text)
    return expression.evaluate(inputs, sheet.columns[0])


def is_position(text: str, column: Column) -> bool:
    """Whether a whole number picked this column, though the file gives it a name."""
    return text.isdecimal() and column.title != text


def _mapped(sheet: Sheet, mapping: Mapping[str, str]) -> dict[str, Column]:
    """The column for each role that the user mapped, unless to None."""
    roles = {}
    for role, text in mapping.items():
        column = named(sheet, text, f"column for {role},")
        if role in _ANGLES and is_position(text, column) and int(text) % _USUAL_STEP == 0:
            raise InputError(
                f'{sheet.source}: {role}={text} may mean {text}°, or column {text}, "{column.title}'
                f"\". Pass --column {role}={text}.0 for the angle, or --column '{role}="
                f"{quoted(column)}' for the column."
            )
        is_constant = not (column.inputs or _by_name(sheet, text, ())) and column.title == text
        if is_constant and text.lower() == "none":
            continue
        by_position = any(other.isdecimal() for other in mapping.values() if other != text)
        if is_constant and (
            role in RESPONSES or (role == "direction" and by_position and text.isdecimal())
        ):
            raise InputError(
                f"{sheet.source} has {len(sheet.columns)} columns, and {role} is {text}; expected "
                "a column's name or position, or an expression that reads one."
            )
        roles[role] = column
    return roles


def _unmapped(sheet: Sheet, role: str) -> Column | None:
    column = sheet.find(role, *ROLES[role])
    left_empty = column and role in ("session", "experiment") and not any(column.cells)
    return None if left_empty else column


def _settings(sheet: Sheet) -> dict[str, Column]:
    """Columns called `dots.KEY`. PsychoPy's `dots.started` is none, but a near miss is an error."""
    by_setting = {}
    for column in sheet.columns:
        if (key := column.title.lower()) in stimulus_keys():
            by_setting[key] = sheet.find(key) or column
        elif key.startswith("dots.") and get_close_matches(key[5:], DotField.names(), cutoff=0.85):
            raise InputError(f"{sheet.source}: {unknown('setting', key, stimulus_keys())}")
    return by_setting


def find_roles(sheet: Sheet, mapping: Mapping[str, str], has_labels: bool) -> dict[str, Column]:
    """Each role's column, with one kind of response: the mapped one, or else the most telling."""
    by_role = _mapped(sheet, mapping)
    absent_roles = mapping.keys() - by_role.keys()
    taken = [column.title for column in by_role.values()]
    free = Sheet(sheet.source, [column for column in sheet.columns if column.title not in taken])
    by_role = {key: c for key, c in _settings(free).items() if key not in absent_roles} | by_role

    def add(*roles: str) -> bool:
        if absent_roles.intersection(roles):
            return False
        columns = {role: by_role.get(role) or _unmapped(free, role) for role in roles}
        if all(columns.values()):
            by_role.update({role: column for role, column in columns.items() if column})
        return all(columns.values())

    for role in ROLES:
        if role not in (*RESPONSES, "boundary", *MAPPED_ONLY):
            add(role)
    click = ("estimate_x", "estimate_y")
    kinds = [("estimate",), click, ("choice",), ("correct",), ("error",)]
    # Beside a score and no choice, labels can only be those of the directions.
    is_scored = "correct" in by_role or free.find("correct")
    labels_choices = has_labels and (free.find("choice") or not is_scored)
    asked = [k for k in kinds if by_role.keys() & k or (labels_choices and k == ("choice",))]
    if click in asked:
        asked = [click]
    kind = next((kind for kind in asked[:1] or kinds if add(*kind)), ())
    for role in {*RESPONSES} - ({"choice", "correct"} if kind == ("choice",) else {*kind}):
        by_role.pop(role, None)
    if kind in (("choice",), ("correct",)):
        options = {column.title: column for column in free.columns if is_option(column.title)}
        if len(options) > 1:
            by_role |= options
        else:
            add("boundary")
        if "direction" not in by_role:
            add("correct")
    elif "boundary" in by_role:
        raise InputError("A boundary divides two choices. Name them with --column choice=NAME.")

    needs_none = by_role.keys() & {"coherence", "correct", "error"}
    if not kind or not ("direction" in by_role or needs_none):
        absent = [role for role in (asked or kinds)[0] if role not in by_role]
        raise no_column(sheet, "direction" if kind else absent[0])
    if kind == click and by_role["estimate_x"] is by_role["estimate_y"]:
        raise InputError("estimate_x and estimate_y name one column; expected one for each.")
    return by_role


def no_column(sheet: Sheet, role: str) -> InputError:
    """The error for a role that no column plays."""
    listed = ", ".join(filter(None, sheet.titles)) or "(none)"
    others = f" For a number inside a text, --column '{role}=number(NAME)'."
    if role == "estimate":
        others = " For choices, name it as choice or correct, and any count of trials as count."
    return InputError(
        f"{sheet.source} has no column for the {role}. Its columns are: {listed}. "
        f"Name the right one with --column {role}=NAME.{others}"
    )
