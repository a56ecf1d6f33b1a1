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
