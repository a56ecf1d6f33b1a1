"""The entry point."""

import sys
from collections.abc import Callable
from functools import wraps
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

import typer

from motionsim_cli import banks, filtering, fits, stimuli, studies
from motionsim_cli.observer_options import OBSERVER_NAMES
from motionsim_cli.options import with_groups
from motionsim_cli.terminal import say

app = typer.Typer(
    help="Random-dot motion, motion-energy likelihood banks, and observers fitted to people.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=OBSERVER_NAMES,
)


def _sparing_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Every path that a command is given is an input, and cannot be replaced, but its outputs."""

    @wraps(command)
    def run(**values: Any) -> None:
        from motionsim._support.files import protecting

        given = [
            argument
            for name, value in values.items()
            for argument in (value if isinstance(value, list | tuple) else [value])
            if isinstance(argument, Path) and name not in ("out", "kernel")
        ]
        with protecting(given):
            command(**values)

    return run


_ABOUT_OBSERVERS: list[Any] = [
    fits.fit,
    fits.simulate,
    studies.recover,
    studies.reproduce,
    studies.sweep,
]
_FIRST: list[Any] = [fits.demo, banks.bank, banks.inspect, banks.threshold]
for command in (*_FIRST, *_ABOUT_OBSERVERS, stimuli.stimulus, filtering.energy, filtering.filters):
    register = app.command(epilog=OBSERVER_NAMES if command in _ABOUT_OBSERVERS else "")
    register(_sparing_inputs(with_groups(command)))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"motionsim {version('motionsim')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Mistakes end in one message. Only our own faults show a traceback."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for consoles that lack κ or a name
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        from motionsim import InputError

        if isinstance(error, ValueError) and not isinstance(error, InputError):
            raise
        say(f"Error: {str(error) or 'Out of memory.'}", error=True)
        sys.exit(1)
