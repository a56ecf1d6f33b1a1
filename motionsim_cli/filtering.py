"""Commands on filters and their responses."""

import json
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from motionsim_cli.options import (
    Assumptions,
    Force,
    Running,
    mistake,
)
from motionsim_cli.reading import Reading
from motionsim_cli.terminal import say, show, working

if TYPE_CHECKING:
    from motionsim import MotionEnergy, TrialEnergies


def energy(
    movie: Annotated[
        Path,
        Argument(
            help="NPY, TIFF, GIF, HDF5 or MP4; or dot coordinates of one trial or many, as a table "
            "or as NPY ([trial,] frame, dot, 2)."
        ),
    ],
    assumptions: Assumptions,
    running: Running,
    reading: Reading,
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
    responses: Annotated[
        list[Path] | None,
        Option(metavar="TRIALS", help="The trials that showed these dots. Repeatable."),
    ] = None,
    kernel: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Save each subject's reverse-correlation kernel."),
    ] = None,
    force: Force = False,
) -> None:
    """Responses, decoded direction and time courses for your own stimuli, and kernels."""
    from motionsim import MotionEnergy, dot_energy, movie_energy, read_dots, read_movie
    from motionsim._support.files import refuse_overwrite
    from motionsim.stimuli.recordings import holds_coordinates

    setup = assumptions.setup()
    for path in filter(None, (out, kernel)):
        refuse_overwrite(path, force)
    if out and kernel and out.resolve() == kernel.resolve():
        raise mistake("--out and --kernel name the same file; give each its own.")
    if frame_rate is None:
        raise mistake("Give the stimulus's frames a second with --frame-rate.")
    if not responses and (kernel or reading != Reading()):
        raise mistake("--kernel and the options that read trials need --responses TRIALS.")
    if responses and not holds_coordinates(movie):
        raise mistake("--responses needs the recorded dots of each trial, not a movie.")
    field, kernels = setup.dots.shown_at(frame_rate), None
    result: MotionEnergy | TrialEnergies
    with working():
        if responses:
            from motionsim.filtering.energy import trial_energies
            from observers.recorded import check_directions, match_dots, subject_kernels

            trials = reading.read(responses, assumptions.config)
            check_directions(trials)
            for warning in trials.warnings():
                say(f"Note: {warning}", error=True)
            dots = match_dots(trials, read_dots(movie, field))
            result = trial_energies(dots, setup.filters, running.jobs)
            kernels = subject_kernels(trials, result)
        elif holds_coordinates(movie):
            result = dot_energy(read_dots(movie, field), setup.filters, running.jobs)
        elif pixels_per_degree is None:
            raise mistake("Give the movie's scale with --pixels-per-degree.")
        else:
            result = movie_energy(
                read_movie(movie), pixels_per_degree, frame_rate, setup.filters, background, field
            )

    if out:
        result.save(out)
    if kernel and kernels is not None:
        from motionsim._support.csv_files import write_csv

        write_csv(kernels, kernel)
    if as_json:
        _print_json(result)
    elif kernels is not None:
        say("Each subject's kernel at its peak, with its 95% interval:")
        show(kernels.loc[kernels.groupby("subject", sort=False)["kernel"].idxmax()])
        say(
            f"\nKernels: {kernel}" if kernel else "\nSave the whole kernels with --kernel FILE.csv."
        )
    elif isinstance(result, MotionEnergy):
        _print_responses(result)
    else:
        show(result.labels.assign(direction=result.direction.round(1)))


def _print_json(result: "MotionEnergy | TrialEnergies") -> None:
    from motionsim import MotionEnergy

    if isinstance(result, MotionEnergy):
        print(json.dumps(_as_dict(result)))
        return
    for at, ids in enumerate(result.labels.to_dict("records")):  # one at a time, to spare memory
        print(",\n" if at else "[", json.dumps(ids | _as_dict(result[at])), sep="", end="")
    print("]")


def _as_dict(energy: "MotionEnergy") -> dict[str, Any]:
    arrays = {
        "preferred_directions": energy.filters.preferred_directions,
        "responses": energy.by_direction,
        "responses_by_channel": energy.responses,
        "time": energy.time,
        "opponent_energy": energy.opponent,
    }
    decoded = energy.direction
    lists = {name: values.tolist() for name, values in arrays.items()}
    return {"direction": None if isnan(decoded) else decoded} | lists


def _print_responses(energy: "MotionEnergy") -> None:
    say("preferred direction  response")
    directions, decoded = energy.filters.preferred_directions, energy.direction
    for preferred, response in zip(directions, energy.by_direction, strict=True):
        say(f"{preferred:19g}  {response:.6g}")
    say("\nNo direction is favoured." if isnan(decoded) else f"\nDecoded direction: {decoded:.1f}°")


def filters(assumptions: Assumptions, running: Running) -> None:
    """Print every setting, and the filters' measured tuning."""
    setup = assumptions.setup()
    tuning = setup.filters.tuning(setup.dots.frame_rate)
    say(f"{setup}\n")
    say(tuning.round(3).T.to_string(header=False))
