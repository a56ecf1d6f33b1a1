"""Commands on banks."""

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
    from likelihoods.bank import kind_of_bank
    from motionsim._support.files import refuse_overwrite

    if out:
        refuse_overwrite(out, force)
    with working(scheduler):
        options = running.banks(assumptions.setup(), samples, running.seed)
        built = kind_of_bank(kind)._build(coherences(coherence) or [], options)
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
    from motionsim import InputError
    from motionsim._support.cache import cache_folder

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
            changes = " ".join(map("=".join, opened.changes().items()))
            say(f"{path.name}  {path.stat().st_size / 1e6:.1f} MB  {opened}  {changes}")
        except InputError as error:
            say(error)


def threshold(
    assumptions: Assumptions,
    running: Running,
    noise: Annotated[
        float, Option(metavar="SIZE", help="In every response, as a +population fit reports it.")
    ] = 0.0,
    noise_unit: Annotated[
        float | None,
        Option(
            metavar="RESPONSE",
            help="What the noise is a share of. Hold it fixed to compare stimuli. "
            "[default: this stimulus's mean response]",
        ),
    ] = None,
    coherence: Annotated[
        str | None,
        Option(
            metavar="LIST", help="Those of the planned experiment. [default: 1% to 64%, doubling]"
        ),
    ] = None,
    file: Annotated[Path | None, Option("--bank", metavar="FILE.h5", help="Use this bank.")] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="Stimuli a coherence. [default: 4000]")
    ] = None,
) -> None:
    """Predict accuracy and the coherence threshold for a stimulus, with no data."""
    from dataclasses import replace
    from math import isnan

    from likelihoods import MotionEnergyBank, Population
    from likelihoods.supply import check_given

    options = running.banks(assumptions.setup(), samples, running.seed or None)
    if file and coherence:
        raise mistake("A given bank has its own coherences; leave out --coherence.")
    if file:
        check_given(built := MotionEnergyBank(file), options)
    else:
        levels = coherences(coherence) or [0.01 * 2**step for step in range(7)]
        with working():
            built = MotionEnergyBank._build(levels, replace(options, samples=samples or 4000))
    population = Population(built, noise, noise_unit=noise_unit)
    show(population.summary()[["coherence", "accuracy"]].round(3))
    say(f"\nStimulus: {built.stimulus()}.")
    unit = built.baseline if noise_unit is None else noise_unit
    say(f"Noise: {noise:g} of a response of {unit:.6g}.")
    found = population.threshold()
    where = "outside these coherences; try others" if isnan(found) else f"{found:.4f}"
    say(f"Threshold (81.6% correct between opposite directions): {where}")
