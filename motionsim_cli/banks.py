"""Commands on banks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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

if TYPE_CHECKING:
    from likelihoods import BankOptions, MotionEnergyBank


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
    params: Annotated[
        Path | None,
        Option(metavar="FILE", help="A fit's parameters.csv, in place of --noise and --lapse."),
    ] = None,
    observer: Annotated[
        str | None, Option(metavar="NAME", help="Which observer of --params, if it has several.")
    ] = None,
    noise: Annotated[
        float | None, Option(metavar="SIZE", help="In every response of +population. [default: 0]")
    ] = None,
    noise_unit: Annotated[
        float | None,
        Option(
            metavar="RESPONSE",
            help="What the noise is a share of. Hold it fixed to compare stimuli. "
            "[default: the mean response to these dots at full contrast]",
        ),
    ] = None,
    lapse: Annotated[
        float | None, Option(metavar="SHARE", help="Of trials that are guesses. [default: 0]")
    ] = None,
    coherence: Annotated[
        str | None,
        Option(
            metavar="LIST",
            help="Those of the planned experiment. [default: the fit's, or 1% to 64%, doubling]",
        ),
    ] = None,
    file: Annotated[Path | None, Option("--bank", metavar="FILE.h5", help="Use this bank.")] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="Stimuli a coherence. [default: 4000, or as for fit]")
    ] = None,
) -> None:
    """Predict accuracy and the coherence threshold for a stimulus, from a fit or with no data."""
    from likelihoods import MotionEnergyBank
    from likelihoods.supply import check_given

    options = running.banks(assumptions.setup(), samples, running.seed or None)
    if file and coherence:
        raise mistake("A given bank has its own coherences; leave out --coherence.")
    if params and (noise, noise_unit, lapse) != (None, None, None):
        raise mistake("--params has its own values; leave out --noise, --noise-unit and --lapse.")
    if observer and not params:
        raise mistake("--observer picks one from --params; give that too.")
    given = MotionEnergyBank(file) if file else None
    if given:
        check_given(given, options)
    levels = given.coherences.tolist() if given else coherences(coherence)
    if params:
        changes = {k: v for k, v in assumptions.changes().items() if not k.startswith("vary.")}
        _thresholds_of_fit(params, observer, levels, changes, options, given)
    else:
        _threshold_of_population(noise or 0.0, noise_unit, lapse or 0.0, levels, options, given)


def _say_curve(accuracy: dict[float, float], threshold: float) -> None:
    import pandas as pd

    from likelihoods.thresholds import THRESHOLD_ACCURACY

    show(pd.DataFrame(accuracy.items(), columns=["coherence", "accuracy"]).round(3))
    where = f"{threshold:.4f}"
    if not 0 < threshold <= 1:
        side = "below" if max(accuracy.values()) > THRESHOLD_ACCURACY else "above"
        where = f"outside these coherences, {side} them"
    say(f"Threshold (81.6% correct between opposite directions): {where}")


def _thresholds_of_fit(
    params: Path,
    observer: str | None,
    levels: list[float] | None,
    changes: dict[str, Any],
    options: "BankOptions",
    given: "MotionEnergyBank | None",
) -> None:
    import pandas as pd

    from observers.parameter_files import read_parameters
    from observers.studies.thresholds import predict_thresholds

    if not isinstance(table := read_parameters(params), pd.DataFrame):
        raise mistake(f"{params} is not a table; give the parameters.csv of a fit.")
    with working():
        predictions = predict_thresholds(table, observer, levels, changes, options, given)
    for labels, stimulus, accuracy, threshold in predictions:
        say("\n" + ", ".join(f"{column} {level}" for column, level in labels.items()) + ":")
        if stimulus:
            say(f"Stimulus: {stimulus}.")
        _say_curve(accuracy, threshold)


def _threshold_of_population(
    noise: float,
    noise_unit: float | None,
    lapse: float,
    levels: list[float] | None,
    options: "BankOptions",
    given: "MotionEnergyBank | None",
) -> None:
    from dataclasses import replace

    from likelihoods import MotionEnergyBank, Population
    from likelihoods.motion_energy.bank import response_at_full_contrast
    from likelihoods.thresholds import USUAL_COHERENCES

    with working():
        options = replace(options, samples=options.samples or 4000)
        bank = given or MotionEnergyBank._build(levels or USUAL_COHERENCES, options)
        unit = response_at_full_contrast(bank, options) if noise_unit is None else noise_unit
    population = Population(bank, noise, noise_unit=unit)
    threshold = population.threshold(lapse)
    accuracy = population.summary().set_index("coherence")["accuracy"]
    say(f"Stimulus: {bank.stimulus()}.")
    say(f"Noise: {noise:g} of a response of {unit:.6g}. Lapse rate: {lapse:g}.")
    say("This observer expects these coherences, equally often. For a fitted one, use --params.")
    _say_curve(((1 - lapse) * accuracy + lapse / 2).to_dict(), threshold)
