"""Options that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from motionsim import Setup
    from observers import Trials

Force = Annotated[bool, Option("--force", help="Replace earlier results.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
Samples = Annotated[
    int | None,
    Option(metavar="N", help="Stimuli a coherence. [default: 20000 motion-energy, 4000 per-dot]"),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of each dataclass among its arguments as options."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        built = {name: groups[name](**{f: values.pop(f) for f in fields[name]}) for name in groups}
        command(**values, **built)

    flat = [p for name, p in own.items() if name not in groups]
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
    found = {}
    for text in given or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals and value):
            raise mistake(f'{option} is "{text}"; expected {form}.')
        if key in found and option != "--set":
            raise mistake(f"{option} names {key} twice.")
        found[key] = value
    return found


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
        Option(metavar="FILE.py", help="Run this file first, to add rules, priors or profiles."),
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


@dataclass
class Assumptions:
    preset: Annotated[
        str | None,
        Option(
            metavar="NAME", help="laquitaine2018 (the default), laquitaine2018-code or kiani2008."
        ),
    ] = None
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Settings, under [dots] and [filters].")
    ] = None
    set: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Change a setting, such as dots.speed=4. Repeatable."),
    ] = None

    @property
    def given(self) -> bool:
        return bool(self.preset or self.config or self.set)

    def changes(self) -> dict[str, Any]:
        """The preset, then the file, then each --set."""
        from motionsim.config import layered, preset_changes, read_toml

        from_file = read_toml(self.config) if self.config else {}
        named = from_file.pop("preset", "laquitaine2018")
        return layered(
            preset_changes(self.preset or named), from_file, pairs("--set", "KEY=VALUE", self.set)
        )

    def setup(self, ignoring: str = "vary.") -> "Setup":
        from motionsim import Setup

        return Setup().replace(
            {k: v for k, v in self.changes().items() if not k.startswith(ignoring)}
        )


@dataclass
class Reading:
    subject: Annotated[str | None, Option(metavar="LIST", help="Only these subjects.")] = None
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=NAME",
            help="Name the column for subject, direction, estimate, estimate_x, estimate_y, "
            "coherence, prior, prior_mean, block, session or trial. Repeatable.",
        ),
    ] = None
    units: Annotated[str | None, Option(metavar="degrees|radians", help="Of the angles.")] = None
    clockwise: Annotated[bool, Option("--clockwise", help="Angles grow clockwise.")] = False
    zero: Annotated[
        float, Option(metavar="DEG", help="Where 0 points, anticlockwise from rightward: 90 is up.")
    ] = 0.0
    period: Annotated[int, Option(metavar="360|180", help="180 for orientations.")] = 360
    coherence_as: Annotated[
        str | None,
        Option(metavar="percent|labels", help="How to read the coherence column's numbers."),
    ] = None

    def read(self, paths: list[Path]) -> "Trials":
        from observers import read_trials

        conventions = {
            name: value for name, value in vars(self).items() if name not in ("subject", "column")
        }
        trials = read_trials(paths, pairs("--column", "ROLE=NAME", self.column), **conventions)
        return trials.select(split(self.subject)) if split(self.subject) else trials


@dataclass
class Fitting:
    optimizer: Annotated[str, Option(metavar="gradient|cma|nelder-mead", help="How to search.")] = (
        "gradient"
    )
    starts: Annotated[
        int | None, Option(metavar="N", help="Spread-out starting points. [default: 6]")
    ] = None
    fix: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Hold a parameter: lapse=0, or kappa_prior[80]=0.7."),
    ] = None
    bound: Annotated[
        list[str] | None,
        Option(metavar="NAME=LOW:HIGH", help="Bound a parameter: kappa_motor=5:100."),
    ] = None
    per_condition: Annotated[
        bool, Option("--per-condition", help="Fit each coherence and prior separately.")
    ] = False
    folds: Annotated[
        int | None,
        Option(
            "--folds",
            "--cross-validate",
            metavar="K",
            help="Cross-validate over K folds of whole blocks.",
        ),
    ] = None
    samples: Samples = None
    bank_seed: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="Seed of the banks, which --seed leaves alone. [default: 0]"
        ),
    ] = None
    scheduler: Scheduler = None

    def keywords(self, running: Running) -> dict[str, Any]:
        """For `fit` and the functions built on it."""
        fixed = {k: number("--fix", v) for k, v in pairs("--fix", "NAME=VALUE", self.fix).items()}
        bounds = {}
        for key, text in pairs("--bound", "NAME=LOW:HIGH", self.bound).items():
            if text.count(":") != 1:
                raise mistake(f'--bound is "{key}={text}"; expected NAME=LOW:HIGH.')
            bounds[key] = tuple(number("--bound", end) for end in text.split(":"))
        same = ("optimizer", "starts", "per_condition", "folds", "samples", "bank_seed")
        given = {name: value for name in same if (value := getattr(self, name)) is not None}
        return given | {"fixed": fixed, "bounds": bounds, "seed": running.seed} | running.resources
