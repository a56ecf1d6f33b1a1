"""The error that every mistake in a user's input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A setting, file or argument that cannot be used. The message says why and what to do."""


class UnknownNameError(InputError):
    """A name that is not among the choices, whatever the other settings are."""


def unknown(kind: str, name: object, choices: Iterable[object]) -> UnknownNameError:
    """An error for a mistyped name that offers the nearest valid one."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.4)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    return UnknownNameError(f'Unknown {kind} "{name}".{hint} Choose from: {listed or "(none)"}.')


def check_word(name: str) -> None:
    """Refuse a plug-in's name that could not be a word in the name of an observer."""
    if not name or set(name) & set("+, ") or name == "published":
        raise InputError(f'"{name}" cannot be a word in a name; leave out +, commas and spaces.')
