"""The command that writes a stimulus."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from motionsim_cli.options import (
    Assumptions,
    Force,
    Running,
    mistake,
    number,
)
from motionsim_cli.terminal import say


def stimulus(
    out: Annotated[
        Path,
        Argument(metavar="FILE", help="GIF, TIFF, NPY, HDF5 or MP4; or CSV for dot coordinates."),
    ],
    assumptions: Assumptions,
    running: Running,
    kind: Annotated[
        str,
        Option(
            metavar="dots|grating|plaid|wedge",
            help="Change the last three with --set probe.KEY=VALUE.",
        ),
    ] = "dots",
    coherence: Annotated[str, Option(metavar="C", help="Of the dots.")] = "0.24",
    direction: Annotated[float, Option(metavar="DEG", help="0 is rightward, 90 upward.")] = 0.0,
    pixels_per_degree: float = 30.0,
    force: Force = False,
) -> None:
    """Write a movie."""
    from motionsim import render, write_movie
    from motionsim._support.errors import unknown
    from motionsim._support.files import refuse_overwrite
    from motionsim.config import section
    from motionsim.stimuli.patterns import PROBES
    from motionsim.stimuli.recordings import write_dots

    refuse_overwrite(out, force)
    if kind == "dots":
        field = assumptions.setup().dots
        dots = field.simulate(number("--coherence", coherence), direction, seed=running.seed)
        if out.suffix.lower() == ".csv":
            write_dots(out, dots.xy[0])
            say(f"Wrote the coordinates of {field.frames} frames to {out}")
            return
        movie, frame_rate = render(dots, pixels_per_degree)[0], field.frame_rate
    elif kind in PROBES:
        assumptions.setup(ignoring="probe.")
        if section(assumptions.changes(), "dots") and not assumptions.preset:
            raise mistake(f"dots settings do not apply to a {kind}; use --set probe.KEY=VALUE.")
        probe = PROBES[kind](**section(assumptions.changes(), "probe"))
        movie, frame_rate = (
            probe.render(direction, pixels_per_degree, running.seed),
            probe.frame_rate,
        )
    else:
        raise unknown("kind of stimulus", kind, ["dots", *PROBES])
    rows, columns, played = write_movie(out, movie, pixels_per_degree, frame_rate)
    say(
        f"Wrote {len(movie)} frames of {columns} × {rows} pixels, "
        f"at {pixels_per_degree:g} pixels/deg and {played:g} Hz, to {out}"
    )
    if f"{played:g}" != f"{frame_rate:g}":
        say(
            "Note: a GIF cannot play at this stimulus's rate. "
            f"For its true speed, give `energy` --frame-rate {frame_rate:g}."
        )
