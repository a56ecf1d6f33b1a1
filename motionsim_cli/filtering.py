"""Commands on filters and their responses."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from motionsim_cli.options import (
    Assumptions,
    Force,
    Running,
    mistake,
)
from motionsim_cli.terminal import say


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
    from motionsim._support.files import refuse_overwrite
    from motionsim.stimuli.recordings import holds_coordinates

    setup = assumptions.setup()
    if out:
        refuse_overwrite(out, force)
    if frame_rate is None:
        raise mistake("Give the stimulus's frames a second with --frame-rate.")
    field = setup.dots.shown_at(frame_rate)
    if holds_coordinates(movie):
        result = dot_energy(read_dots(movie, field), setup.filters)
    elif pixels_per_degree is None:
        raise mistake("Give the movie's scale with --pixels-per-degree.")
    else:
        result = movie_energy(
            read_movie(movie), pixels_per_degree, frame_rate, setup.filters, background, field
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
