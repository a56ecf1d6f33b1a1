"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from motionsim._support.errors import InputError, unknown

ROLES = {
    "subject": ("subject_id", "participant"),
    "direction": ("motion_direction",),
    "estimate": (),
    "estimate_x": (),
    "estimate_y": (),
    "coherence": ("motion_coherence",),
    "prior": ("prior_std",),
    "prior_mean": (),
    "experiment": ("experiment_id",),
    "session": ("session_id",),
    "block": ("run_id",),
    "trial": ("trial_index",),
}
"""Each role, and the other names that need no mapping."""


def _plain(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def _names(mapping: Mapping[str, str]) -> dict[str, list[str]]:
    for role in mapping.keys() - ROLES.keys():
        raise unknown("column role", role, ROLES)
    taken = set(map(_plain, mapping.values()))
    return {
        role: [_plain(mapping[role])]
        if role in mapping
        else [name for name in map(_plain, (role, *others)) if name not in taken]
        for role, others in ROLES.items()
    }


def header_likeness(cells: Sequence[object], mapping: Mapping[str, str]) -> tuple[int, int]:
    """Largest for the row that names the columns."""
    plain = {_plain(cell) for cell in cells} - {""}
    roles = sum(not plain.isdisjoint(names) for names in _names(mapping).values())
    return roles * (len(plain) > 1), sum(not name.isdigit() for name in plain)


def find_roles(source: str, header: Sequence[str], mapping: Mapping[str, str]) -> dict[str, int]:
    """The position of each role's column, whatever its case and spacing."""
    plain = [_plain(name) for name in header]
    listed = ", ".join(name for name in header if name.strip()) or "(none)"
    found = {}
    for role, names in _names(mapping).items():
        name = next((name for name in names if name in plain), None)
        places = [at for at, other in enumerate(plain) if other == name]
        exact = [at for at in places if header[at].strip() == mapping.get(role)]
        places = exact or places
        if len(places) > 1:
            twins = " and ".join(f'"{header[at]}"' for at in places)
            raise InputError(
                f"{source}: the columns {twins} could each be the {role}. "
                f"Rename one, or choose with --column {role}=NAME."
            )
        if places:
            found[role] = places[0]
        elif role in mapping:
            raise InputError(f"{source}: {unknown(f'column for {role},', mapping[role], header)}")

    coordinates = {"estimate_x", "estimate_y"}
    if coordinates <= found.keys() and ("estimate" not in found or coordinates & mapping.keys()):
        found.pop("estimate", None)
    else:
        found = {role: at for role, at in found.items() if role not in coordinates}
    for role in ("direction", "estimate"):
        if role not in found and f"{role}_x" not in found:
            raise InputError(
                f"{source} has no column for the {role}. Its columns are: {listed}. "
                f"Name the right one with --column {role}=NAME."
            )
    return found
