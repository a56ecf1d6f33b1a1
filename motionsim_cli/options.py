"""Options that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from likelihoods import BankOptions
    from motionsim import Setup

Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
Samples = Annotated[
    int | None,
    Option(metavar="N", help="Stimuli a coherence. [default: 20000 motion-energy, 4000 per-dot]"),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of each dataclass among its arguments as options."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in declared.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        built = {name: groups[name](**{f: values.pop(f) for f in fields[name]}) for name in groups}
        command(**values, **built)

    flat = [p for name, p in declared.items() if name not in groups]
    flat += [p for group in fields.values() for p in group.values()]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run


def mistake(message: str) -> Exception:
    from motionsim import InputError

    return InputError(message)


def split(text: str | None) -> list[str]:
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def pairs(option: str, form: str, given: list[str] | None) -> dict[str, str]:
    by_key = {}
    for text in given or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise mistake(f'{option} is "{text}"; expected {form}.')
        if key in by_key and option != "--set":
            raise mistake(f"{option} names {key} twice.")
        by_key[key] = value
    return by_key


def number(option: str, text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise mistake(f'{option} has "{text}"; expected a number.') from None


def coherences(text: str | None) -> list[float] | None:
    return None if text is None else [number("--coherence", part) for part in split(text)]


@dataclass
class Running:
    seed: Annotated[int, Option(min=0, metavar="N", help="Seed of the random numbers.")] = 0
    jobs: Annotated[int | None, Option(metavar="N", help="Cores to use. [default: all]")] = None
    cache: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Where banks are kept. [default: $MOTIONSIM_CACHE, else ./cache]"
        ),
    ] = None
    plugin: Annotated[
        list[Path] | None,
        Option(metavar="FILE.py", help="Run this file first, to add pieces of your own."),
    ] = None

    def __post_init__(self) -> None:
        from runpy import run_path

        from motionsim.parallel import worker_count

        worker_count(self.jobs)
        for path in self.plugin or []:
            run_path(str(path))

    @property
    def resources(self) -> dict[str, Any]:
        return {"jobs": self.jobs, "cache": self.cache}

    def banks(self, setup: "Setup", samples: int | None, seed: int | None) -> "BankOptions":
        from likelihoods import BankOptions

        return BankOptions(setup, samples, seed, self.jobs, self.cache)


@dataclass
class Assumptions:
    preset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="laquitaine2018 (the default), laquitaine2018-code, kiani2008, psychopy, jspsych "
            "or shadlen.",
        ),
    ] = None
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Settings, under [dots] and [filters].")
    ] = None
    set: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Change a setting, such as dots.speed=4. Repeatable."),
    ] = None

    def changes(self) -> dict[str, Any]:
        """The preset, then the file, then each --set."""
        from motionsim.config import layered, preset_changes, read_toml

        from_file = read_toml(self.config) if self.config else {}
        from_file = {k: v for k, v in from_file.items() if not k.startswith("conditions.")}
        named = from_file.pop("preset", "laquitaine2018")
        return layered(
            preset_changes(self.preset or named), from_file, pairs("--set", "KEY=VALUE", self.set)
        )

    def setup(self, ignoring: str = "vary.") -> "Setup":
        from motionsim import Setup

        return Setup().replace(
            {k: v for k, v in self.changes().items() if not k.startswith(ignoring)}
        )
