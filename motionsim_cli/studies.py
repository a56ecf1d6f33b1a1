"""Commands that make many fits to answer one question."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from motionsim_cli.fits import FIT_TABLES
from motionsim_cli.fitting import Fitting
from motionsim_cli.observer_options import (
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
    coherences,
    mistake,
    pairs,
    split,
)
from motionsim_cli.reading import Reading
from motionsim_cli.terminal import publish, working


def recover(
    reading: Reading,
    fitting: Fitting,
    assumptions: Assumptions,
    running: Running,
    observer: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="[default: switching,bayes-map,bayes-sampling]"),
    ] = None,
    repeats: Annotated[int, Option(metavar="N", help="Simulated subjects for each observer.")] = 5,
    params: Params = None,
    like: Like = None,
    n_trials: TrialCount = 8000,
    bank: Banks = None,
    out: OutFolder = Path("results/recover"),
    force: Force = False,
) -> None:
    """Simulate and refit, to see whether parameters and observers can be recovered."""
    import observers
    from observers.parameter_files import read_parameters
    from observers.report.folder import check_folder
    from observers.report.recovery import recovery_report

    wanted = named_observers(observer or ["switching,bayes-map,bayes-sampling"], bank, assumptions)
    check_folder(out, force, ["recovery", "confusion", "fits", "parameters"])
    design = (
        reading.read(like, assumptions.config)
        if like
        else observers.paper_design(n_trials, running.seed)
    )
    parameters = read_parameters(params) if params else None
    with working(fitting.scheduler):
        result = observers.recover(
            wanted,
            design,
            parameters,
            repeats,
            setup=assumptions.setup(),
            **fitting.keywords(running),
        )
    publish(recovery_report(result), out, force, result.confusion.round(2).reset_index())


def reproduce(
    reading: Reading,
    fitting: Fitting,
    assumptions: Assumptions,
    running: Running,
    trials: Annotated[
        list[Path] | None, Argument(help="[default: the authors' file, downloaded once]")
    ] = None,
    observer: Annotated[
        list[str] | None,
        Option(
            metavar="LIST", help="Observers to add to the published 19 and two with +population."
        ),
    ] = None,
    out: OutFolder = Path("results/reproduce"),
    force: Force = False,
) -> None:
    """Redo both papers' analyses. An interrupted run resumes where it stopped."""
    from observers.report.folder import check_folder
    from observers.report.reproduction import reproduction_report
    from observers.studies.paper.download import authors_trials
    from observers.studies.paper.reproduction import reproduce

    setup, keywords = assumptions.setup(), fitting.keywords(running)
    if fitting.pool:
        raise mistake("reproduce compares subjects, as the papers did; leave out --pool.")
    if fitting.per_condition:
        raise mistake(
            "reproduce makes Chan's per-condition fits itself; leave out --per-condition."
        )
    check_folder(out, force, [*FIT_TABLES, "paper_comparison", "paper_analyses"])
    read = reading.read(trials or [authors_trials(running.cache)], assumptions.config)
    with working(fitting.scheduler):
        result = reproduce(read, observer or [], setup=setup, **keywords)
    publish(reproduction_report(result), out, force, result.tables["paper_comparison"].round(1))


def sweep(
    reading: Reading,
    fitting: Fitting,
    assumptions: Assumptions,
    running: Running,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=LIST",
            help="Values to try; repeatable, or under [vary] in --config. Join frequencies that "
            "belong in one bank with colons: filters.temporal_frequencies=1:1.4,4.",
        ),
    ] = None,
    trials: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Fit these at every point.")
    ] = None,
    observer: Annotated[
        list[str] | None, Option(metavar="LIST", help="[default: bayes-mean+motion-energy+noise]")
    ] = None,
    coherence: Annotated[
        str | None, Option(metavar="LIST", help="Without trials. [default: 0.06,0.12,0.24]")
    ] = None,
    dots: RecordedDots = None,
    one_at_a_time: Annotated[
        bool,
        Option(
            "--one-at-a-time", help="Take the first values as a baseline, and try each other alone."
        ),
    ] = False,
    out: OutFolder = Path("results/sweep"),
    force: Force = False,
) -> None:
    """Vary assumptions, and see what they do to the bank and to the fits.

    Points are cached, so a sweep resumes or extends without recomputing.
    """
    import observers
    from motionsim.config import section
    from observers.report.folder import check_folder
    from observers.report.sweeps import sweep_report

    grid = section(assumptions.changes(), "vary")
    grid |= {key: split(values) for key, values in pairs("--vary", "KEY=LIST", vary).items()}
    check_folder(out, force, ["sweep", *(FIT_TABLES if trials else ())])
    keywords: dict[str, Any] = {"bank_seed": running.seed, "one_at_a_time": one_at_a_time}
    keywords |= fitting.keywords(running)
    read = reading.read(trials, assumptions.config) if trials else None
    with working(fitting.scheduler):
        result = observers.sweep(
            grid,
            read,
            observer,
            setup=assumptions.setup(),
            coherences=coherences(coherence),
            dots=recorded(dots, read, [], assumptions.setup()),
            **keywords,
        )
    publish(sweep_report(result), out, force, result.summary())
    if len(result.failures):
        raise mistake(
            f"{len(result.failures)} point(s) failed, as noted above. The others are saved."
        )
