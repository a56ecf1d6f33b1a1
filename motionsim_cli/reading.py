"""Options that say how to read a file of trials."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from motionsim_cli.options import mistake, pairs, split

if TYPE_CHECKING:
    from observers import Trials


@dataclass
class Reading:
    subject: Annotated[str | None, Option(metavar="LIST", help="Only these subjects.")] = None
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=EXPRESSION",
            help="A column's name, or an expression such as coh/1000, for "
            "subject, direction, estimate, estimate_x, estimate_y, "
            "error, choice, correct, boundary, coherence, prior, prior_mean, experiment, session, "
            "block, trial, count, n_correct, timeout, or a setting such as dots.duration. "
            "Repeatable.",
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        Option(
            metavar="EXPRESSION",
            help="Only trials that meet a test such as 'rt>0.2', or COLUMN=LIST. Repeatable.",
        ),
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="LIST", help="Codes that mean no response, or none.")
    ] = None
    choice: Annotated[
        list[str] | None,
        Option(metavar="LABEL=DEGREES", help="What a label of the choices means. Repeatable."),
    ] = None
    options: Annotated[
        int | None,
        Option(metavar="N", help="How many options a choice had, if the file is silent."),
    ] = None
    units: Annotated[str | None, Option(metavar="degrees|radians", help="Of the angles.")] = None
    clockwise: Annotated[bool, Option("--clockwise", help="Angles grow clockwise.")] = False
    zero: Annotated[
        float, Option(metavar="DEG", help="Where 0 points, anticlockwise from rightward: 90 is up.")
    ] = 0.0
    period: Annotated[
        int | None, Option(metavar="360|180", help="360 for directions, 180 for orientations.")
    ] = None
    coherence_as: Annotated[
        str | None,
        Option(metavar="percent|labels", help="How to read the coherence column's numbers."),
    ] = None

    def read(self, paths: list[Path], config: Path | None = None) -> "Trials":
        """The trials in these files. `config` may map labels to settings, under [conditions]."""
        from observers import read_trials

        conventions: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("options", "units", "clockwise", "zero", "period", "coherence_as")
        }
        return read_trials(
            paths,
            pairs("--column", "ROLE=NAME or ROLE=EXPRESSION", self.column),
            where=self.where,
            subjects=split(self.subject),
            missing=split(",".join(self.missing or [])),
            choices=pairs("--choice", "LABEL=DEGREES", self.choice),
            conditions=_conditions(config) if config else None,
            **conventions,
        )


def _conditions(config: Path) -> dict[str, Any]:
    from motionsim.config import read_toml

    read_toml(config)  # explains a bad file, but flattens the labels, which may hold dots
    conditions = tomllib.loads(config.read_text(encoding="utf-8-sig")).get("conditions", {})
    if not isinstance(conditions, dict):
        raise mistake(f"{config}: expected tables such as [conditions.COLUMN.LABEL].")
    return conditions
