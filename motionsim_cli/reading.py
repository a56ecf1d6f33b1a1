"""Options that say how to read a file of trials."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from motionsim_cli.options import pairs, split

if TYPE_CHECKING:
    from observers import Trials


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
