"""Commands that simulate and fit observers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from motionsim_cli.options import (
    Assumptions,
    Fitting,
    Force,
    OutFolder,
    Reading,
    Running,
    Samples,
    coherences,
    mistake,
    pairs,
    split,
)
from motionsim_cli.terminal import publish, say, working

if TYPE_CHECKING:
    import pandas as pd

    from observers import FitResult, Observer

OBSERVER_NAMES = """\b
An observer is a rule, then any modifiers: switching, bayes-mean+per-dot+tailed.
"published" stands for the 19 observers of Laquitaine & Gardner and of Chan.

\b
Rules: what the percept is
  sensory                    the likelihood's peak
  bayes-map                  the posterior's mode
  bayes-mean                 the posterior's mean
  bayes-sampling             a draw from the posterior
  switching                  the prior's mean or the likelihood's peak
  switching-prior-sampling   a draw from the prior, or the likelihood's peak
  switching-posterior        the prior's mean or the posterior's mode
  triple-switching           bayes-map or switching

\b
Evidence, von Mises by default
  +per-dot                   the product of every dot's likelihood
  +motion-energy             decoded from motion-energy filters
  +motion-energy+noise       the same, with noise in the responses

\b
Prior, von Mises by default
  +tailed                    with a uniform floor
  +cardinal                  with peaks at the cardinal directions
  +learning                  growing stronger within each block
"""
_OBSERVERS = Option(metavar="LIST", help="Observers, named as below.")
Banks = Annotated[
    list[Path] | None, Option("--bank", metavar="FILE.h5", help="Use this bank; build none.")
]
Params = Annotated[
    Path | None,
    Option(metavar="FILE", help="A parameters.csv, or TOML or JSON. [default: typical values]"),
]
Like = Annotated[
    list[Path] | None,
    Option(metavar="TRIALS", help="Show these trials' stimuli. [default: the paper's design]"),
]
TrialCount = Annotated[
    int, Option(metavar="N", help="Trials in the paper's design, without --like.")
]


def _observers(
    names: list[str], paths: list[Path] | None, assumptions: Assumptions
) -> list["Observer"]:
    from likelihoods import open_bank
    from observers import Observer
    from observers.observer import as_observers

    observers, banks = as_observers(names), {}
    sources = {observer.structure.source for observer in observers} - {None}
    for path in paths or []:
        bank = open_bank(path)
        if bank.kind not in sources or bank.kind in banks:
            raise mistake(
                f"No observer would use {path}. Give one bank of a kind, "
                f"and add +{bank.kind} to an observer."
            )
        banks[bank.kind] = bank
    if assumptions.given and not sources - banks.keys():
        say(
            "Note: no bank is built for these observers, so the settings have no effect.",
            error=True,
        )
    return [Observer(each.name, banks.get(each.structure.source or "")) for each in observers]


def _summary(result: "FitResult", reference: str | None = None) -> "pd.DataFrame":
    if len(result.observers) == 1 or len(result.trials.subjects) == 1:
        return result.summary()
    table = result.comparison(reference).query("criterion != 'bic'")
    columns = [
        "observer",
        "criterion",
        "mean_difference",
        "ci_low",
        "ci_high",
        "subjects_won",
        "monte_carlo_se",
    ]
    return table[columns].round(1)


def demo(
    assumptions: Assumptions,
    running: Running,
    out: OutFolder = Path("results/demo"),
    force: Force = False,
) -> None:
    """Build both banks, simulate subjects, fit them and write a report."""
    from observers.paper.demo import demo
    from observers.report.fits import fit_report
    from observers.report.page import check_folder

    check_folder(out, force)
    with working():
        result = demo(assumptions.setup(), running.seed, **running.resources)
    report = fit_report(result, with_stimulus=True)
    report.title = "A demonstration on simulated subjects"
    report.tables["simulated_trials"] = result.trials.as_saved()
    publish(report, out, force, _summary(result))


def fit(
    trials: Annotated[list[Path], Argument(help="CSV, TSV, gzip, Excel or raw .mat files.")],
    observer: Annotated[list[str], _OBSERVERS],
    reading: Reading,
    fitting: Fitting,
    assumptions: Assumptions,
    running: Running,
    bank: Banks = None,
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
    from motionsim.errors import unknown
    from observers.report.fits import fit_report
    from observers.report.page import check_folder

    wanted, setup = _observers(observer, bank, assumptions), assumptions.setup()
    if reference and observers.Observer(reference).name not in (
        names := [each.name for each in wanted]
    ):
        raise unknown("reference observer", reference, names)
    check_folder(out, force, trials)
    with working(fitting.scheduler):
        result = observers.fit(
            wanted, reading.read(trials), setup=setup, resume=resume, **fitting.keywords(running)
        )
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
    samples: Samples = None,
    force: Force = False,
) -> None:
    """Draw trials from an observer."""
    from motionsim.files import refuse_overwrite
    from observers import paper_design
    from observers.values import read_parameters

    refuse_overwrite(out, force)
    chosen, *others = _observers([observer], bank, assumptions)
    if others:
        raise mistake("Name one observer to simulate.")
    parameters = read_parameters(params) if params else None
    design = reading.read(like) if like else paper_design(n_trials, running.seed)
    with working():
        chosen = chosen.with_bank(design, assumptions.setup(), samples, **running.resources)
        simulated = chosen.simulate(design, parameters, running.seed)
    simulated.save(out)
    say(f"Wrote {len(simulated):,} trials, simulated from {chosen.name}, to {out}")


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
    from observers.report.page import check_folder
    from observers.report.recovery import recovery_report
    from observers.values import read_parameters

    wanted = _observers(observer or ["switching,bayes-map,bayes-sampling"], bank, assumptions)
    check_folder(out, force, [*(like or []), *([params] if params else [])])
    design = reading.read(like) if like else observers.paper_design(n_trials, running.seed)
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
        list[str] | None, Option(metavar="LIST", help="Observers to add to the published 19.")
    ] = None,
    out: OutFolder = Path("results/reproduce"),
    force: Force = False,
) -> None:
    """Redo both papers' analyses. An interrupted run resumes where it stopped."""
    from observers.paper.download import authors_trials
    from observers.paper.reproduction import reproduce
    from observers.report.page import check_folder
    from observers.report.reproduction import reproduction_report

    setup, keywords = assumptions.setup(), fitting.keywords(running)
    if fitting.per_condition:
        raise mistake(
            "reproduce makes Chan's per-condition fits itself; leave out --per-condition."
        )
    check_folder(out, force, trials or [])
    read = reading.read(trials or [authors_trials(running.cache)])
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
    from observers.report.page import check_folder
    from observers.report.sweeps import sweep_report

    grid = section(assumptions.changes(), "vary")
    grid |= {key: split(values) for key, values in pairs("--vary", "KEY=LIST", vary).items()}
    check_folder(out, force, trials or [])
    keywords: dict[str, Any] = {"bank_seed": running.seed, "one_at_a_time": one_at_a_time}
    keywords |= fitting.keywords(running)
    read = reading.read(trials) if trials else None
    with working(fitting.scheduler):
        result = observers.sweep(
            grid,
            read,
            observer,
            setup=assumptions.setup(),
            coherences=coherences(coherence),
            **keywords,
        )
    publish(sweep_report(result), out, force, result.summary())
    if len(result.failures):
        raise mistake(
            f"{len(result.failures)} point(s) failed, as noted above. The others are saved."
        )
