"""Commands that simulate and fit observers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from motionsim_cli.fitting import Fitting
from motionsim_cli.observer_options import (
    OBSERVERS,
    Banks,
    Like,
    Params,
    RecordedDots,
    TrialCount,
    named_observers,
    recorded,
)
from motionsim_cli.options import (
    Assumptions,
    Force,
    OutFolder,
    Running,
    Samples,
    mistake,
)
from motionsim_cli.reading import Reading
from motionsim_cli.terminal import publish, say, working

if TYPE_CHECKING:
    import pandas as pd

    from observers import FitResult

FIT_TABLES = ("fits", "parameters", "comparison")


def _summary(result: "FitResult", reference: str | None = None) -> "pd.DataFrame":
    from observers.results.compare import HEADLINE_COLUMNS

    if len(result.observers) == 1 or result.table["subject"].nunique() == 1:
        return result.summary()
    table = result.comparison(reference).query("criterion != 'bic'")
    return table[HEADLINE_COLUMNS].round(1)


def demo(
    assumptions: Assumptions,
    running: Running,
    out: OutFolder = Path("results/demo"),
    force: Force = False,
) -> None:
    """Build both banks, simulate subjects, fit them and write a report."""
    from observers.report.fits import fit_report
    from observers.report.folder import check_folder
    from observers.studies.paper.demo import demo

    check_folder(out, force, [*FIT_TABLES, "simulated_trials"])
    with working():
        result = demo(running.banks(assumptions.setup(), None, running.seed), running.seed)
    report = fit_report(result, with_stimulus=True)
    report.title = "A demonstration on simulated subjects"
    report.tables["simulated_trials"] = result.trials.as_saved()
    publish(report, out, force, _summary(result))


def fit(
    trials: Annotated[list[Path], Argument(help="Text, workbook, JSON or MATLAB files.")],
    observer: Annotated[list[str], OBSERVERS],
    reading: Reading,
    fitting: Fitting,
    assumptions: Assumptions,
    running: Running,
    bank: Banks = None,
    dots: RecordedDots = None,
    reference: Annotated[
        str | None,
        Option(metavar="NAME", help="Compare with this. [default: switching, else the first]"),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Keep fits in the cache, and reuse them.")
    ] = False,
    out: OutFolder = Path("results/fit"),
    force: Force = False,
) -> None:
    """Fit observers to trials and compare them, building any banks they need."""
    import observers
    from motionsim._support.errors import unknown
    from observers.report.fits import fit_report
    from observers.report.folder import check_folder

    wanted, setup = named_observers(observer, bank, assumptions), assumptions.setup()
    if reference and observers.Observer(reference).name not in (
        names := [each.name for each in wanted]
    ):
        raise unknown("reference observer", reference, names)
    check_folder(out, force, [*FIT_TABLES, "conditions"] if fitting.per_condition else FIT_TABLES)
    read = reading.read(trials, assumptions.config)
    keywords = fitting.keywords(running)
    keywords["dots"] = recorded(dots, read, wanted, setup)
    with working(fitting.scheduler):
        result = observers.fit(wanted, read, setup=setup, resume=resume, **keywords)
    publish(fit_report(result, reference), out, force, _summary(result, reference))


def simulate(
    observer: Annotated[str, Argument(help="One observer, named as below.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the trials.")],
    reading: Reading,
    assumptions: Assumptions,
    running: Running,
    params: Params = None,
    like: Like = None,
    n_trials: TrialCount = 8000,
    bank: Banks = None,
    dots: RecordedDots = None,
    samples: Samples = None,
    force: Force = False,
) -> None:
    """Draw trials from an observer."""
    from motionsim._support.files import refuse_overwrite
    from observers import paper_design
    from observers.parameter_files import read_parameters
    from observers.studies.fits import showing
    from observers.studies.requests import check_banks

    refuse_overwrite(out, force)
    chosen, *others = named_observers([observer], bank, assumptions)
    if others:
        raise mistake("Name one observer to simulate.")
    parameters = read_parameters(params) if params else None
    design = (
        reading.read(like, assumptions.config) if like else paper_design(n_trials, running.seed)
    )
    with working():
        banks = running.banks(assumptions.setup(), samples, None)
        check_banks([chosen], design, banks)
        design = showing(design, recorded(dots, design, [chosen], banks.setup), [chosen], banks)
        chosen = chosen.with_bank(design, banks)
        simulated = chosen.simulate(design, parameters, running.seed)
    simulated.save(out)
    say(f"Wrote {len(simulated):,} trials, simulated from {chosen.name}, to {out}")
    if shown := chosen.stimulus():
        say(f"It saw {shown}.")
