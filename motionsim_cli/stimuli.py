"""Commands on stimuli, filters and banks."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from motionsim_cli.options import (
    Assumptions,
    Force,
    Running,
    Samples,
    Scheduler,
    coherences,
    mistake,
    number,
)
from motionsim_cli.terminal import publish, say, show, working


def bank(
    kind: Annotated[str, Argument(metavar="motion-energy|per-dot")],
    assumptions: Assumptions,
    running: Running,
    coherence: Annotated[
        str, Option(metavar="LIST", help="Fractions or percentages.")
    ] = "0.06,0.12,0.24",
    samples: Samples = None,
    out: Annotated[Path | None, Option(metavar="FILE.h5", help="Also save a copy here.")] = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Build a likelihood bank, or find it in the cache."""
    from likelihoods.kinds import build_bank
    from motionsim.files import refuse_overwrite

    if out:
        refuse_overwrite(out, force)
    with working(scheduler):
        options = {"samples": samples, "seed": running.seed} | running.resources
        built = build_bank(kind, assumptions.setup(), coherences(coherence) or [], **options)
    if out:
        built.save(out)
    show(built.summary().round(3))
    say(f"\nBank: {out or built.path}")


def inspect(
    running: Running,
    file: Annotated[Path | None, Argument(metavar="[FILE.h5]")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Folder for the report. [default: under results/]")
    ] = None,
    force: Force = False,
) -> None:
    """Summarise and plot a bank, or list the cache."""
    from likelihoods import open_bank
    from likelihoods.cache import cache_folder
    from motionsim import InputError

    if file:
        from observers.report.banks import bank_report

        opened = open_bank(file)
        say("".join(f"{key} = {value}\n" for key, value in opened.describe().items()))
        # The default folder is named by the contents, so replacing it loses nothing.
        folder = out or Path("results", f"bank-{opened.checksum[:12]}")
        publish(bank_report(opened), folder, force or not out, opened.summary().round(3))
        return
    folder = cache_folder(running.cache)
    paths = sorted(folder.glob("[!.]*.h5"))
    say(f"{len(paths)} bank(s) in {folder}")
    for path in paths:
        try:
            opened = open_bank(path)
            say(f"{path.name}  {path.stat().st_size / 1e6:.1f} MB  {opened}  {opened.changes()}")
        except InputError as error:
            say(error)


def stimulus(
    file: Annotated[
        Path, Argument(help="GIF, TIFF, NPY, HDF5 or MP4; or CSV for dot coordinates.")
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
    from motionsim.config import section
    from motionsim.errors import unknown
    from motionsim.files import refuse_overwrite
    from motionsim.probes import PROBES
    from motionsim.recordings import write_dots

    refuse_overwrite(file, force)
    if kind == "dots":
        field = assumptions.setup().dots
        dots = field.simulate(number("--coherence", coherence), direction, seed=running.seed)
        if file.suffix.lower() == ".csv":
            write_dots(file, dots.xy[0])
            say(f"Wrote the coordinates of {field.frames} frames to {file}")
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
    write_movie(file, movie, pixels_per_degree, frame_rate)
    frames, rows, columns = movie.shape
    say(
        f"Wrote {frames} frames of {columns} × {rows} pixels, "
        f"at {pixels_per_degree:g} pixels/deg and {frame_rate:g} Hz, to {file}"
    )


def energy(
    movie: Annotated[
        Path,
        Argument(
            help="NPY, TIFF, GIF, HDF5 or MP4; or dot coordinates, as CSV or NPY (frame, dot, 2)."
        ),
    ],
    assumptions: Assumptions,
    running: Running,
    pixels_per_degree: Annotated[
        float | None, Option(metavar="P", help="Needed for a movie.")
    ] = None,
    frame_rate: Annotated[float | None, Option(metavar="HZ", help="Always needed.")] = None,
    background: Annotated[
        float | None,
        Option(help="Luminance around the movie, with white at 1. [default: its border's median]"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Save the opponent-energy time courses.")
    ] = None,
    force: Force = False,
) -> None:
    """Responses, decoded direction and time courses for your own stimulus."""
    import numpy as np

    from motionsim import dot_energy, movie_energy, read_dots, read_movie
    from motionsim.files import refuse_overwrite
    from motionsim.recordings import holds_coordinates

    setup = assumptions.setup()
    if out:
        refuse_overwrite(out, force)
    if frame_rate is None:
        raise mistake("Give the stimulus's frames a second with --frame-rate.")
    if holds_coordinates(movie):
        field = setup.dots.replace(frame_rate=frame_rate, frames=setup.dots.frames, speed=0)
        result = dot_energy(read_dots(movie, field), setup.filters)
    elif pixels_per_degree is None:
        raise mistake("Give the movie's scale with --pixels-per-degree.")
    else:
        result = movie_energy(
            read_movie(movie), pixels_per_degree, frame_rate, setup.filters, background
        )

    if out:
        result.save(out)
    directions, decoded = setup.filters.preferred_directions, result.direction
    if as_json:
        arrays = {
            "preferred_directions": directions,
            "responses": result.by_direction,
            "responses_by_channel": result.responses,
            "time": result.time,
            "opponent_energy": result.opponent,
        }
        lists = {name: values.tolist() for name, values in arrays.items()}
        print(json.dumps({"direction": None if np.isnan(decoded) else decoded} | lists))
        return
    say("preferred direction  response")
    for preferred, response in zip(directions, result.by_direction, strict=True):
        say(f"{preferred:19g}  {response:.6g}")
    say(
        "\nNo direction is favoured."
        if np.isnan(decoded)
        else f"\nDecoded direction: {decoded:.1f}°"
    )


def filters(assumptions: Assumptions, running: Running) -> None:
    """Print every setting, and the filters' measured tuning."""
    setup = assumptions.setup()
    tuning = setup.filters.tuning(setup.dots.frame_rate)
    say(f"{setup}\n")
    say(tuning.round(3).T.to_string(header=False))
