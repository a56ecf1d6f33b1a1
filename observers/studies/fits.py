"""Fitting observers to subjects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from likelihoods import BankOptions, MotionEnergyBank
from likelihoods.evidence import SOURCES
from motionsim import Dots, InputError, Setup
from motionsim._support.cache import cache_folder
from motionsim.circular import Array
from observers.fitting.folds import assign_folds
from observers.fitting.optimum import Task
from observers.fitting.options import FitOptions
from observers.fitting.plan import Plan, execute, made
from observers.fitting.record import Fit
from observers.fitting.saved import digest_of
from observers.model.conditions import Splits
from observers.observer import Observer, Observers, as_observers
from observers.results.fit_result import FitResult, units_of
from observers.shown import with_dots
from observers.studies.requests import check_banks, check_request
from observers.trials import Trials
from observers.trials.table import STANDARD


def fit(
    observers: Observers,
    trials: Trials,
    *,
    setup: Setup | None = None,
    dots: Dots | None = None,
    samples: int | None = None,
    bank_seed: int | None = None,
    optimizer: Literal["gradient", "cma", "nelder-mead"] = "gradient",
    starts: int = 6,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    per: Mapping[str, str] | None = None,
    pool: bool = False,
    per_condition: bool = False,
    folds: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
    resume: bool = False,
) -> FitResult:
    """Fit each observer to each subject by maximum likelihood.

    Args:
        observers: Names such as `"switching,bayes-mean+per-dot"` or `"published"`, `Observer`s,
            or a list of either.
        trials: From `read_trials`.
        setup: The dots and filters of the banks that are built. By default, the paper's.
        dots: What each trial really showed, for `+population` observers; see `with_dots`.
        samples: Stimuli at each coherence in those banks.
        bank_seed: Of those banks' random numbers. By default, 0.
        optimizer: How to search.
        starts: Spread-out starting points, besides the optima of simpler observers.
        fixed: Values to hold, by `name` or `name[condition]`.
        bounds: (low, high) to search within, by the same keys.
        per: For a parameter, the column whose every level gets a value of its own. Join several
            with commas; "none" shares one value.
        pool: Make one fit to all subjects together.
        per_condition: Fit each pairing of coherence and prior on its own.
        folds: Cross-validate over this many folds of whole blocks.
        seed: Of the starting points and the folds.
        jobs: Cores to use. By default, all.
        cache: The folder of banks. By default `$MOTIONSIM_CACHE`, else `./cache`.
        resume: Keep each fit in the cache, and never make it twice.

    Returns:
        The fits, as tables, figures and a report.

    Example:
        >>> from observers import Observer, paper_design
        >>> trials = Observer("switching").simulate(paper_design(1000))
        >>> fit("sensory,switching", trials).comparison()["observer"][0]
        'switching'
    """
    options = FitOptions(
        optimizer=optimizer,
        starts=starts,
        fixed=dict(fixed or {}),
        bounds=dict(bounds or {}),
        per=dict(per or {}),
        pool=pool,
        per_condition=per_condition,
        folds=folds,
        seed=seed,
    )
    banks = BankOptions(setup or Setup(), samples, bank_seed, jobs, cache)
    wanted = as_observers(observers)
    trials = showing(trials, dots, wanted, banks)
    ready = prepared(wanted, trials, options, banks)
    return fit_ready(ready, trials, options, banks, resume)


def split_options(setup: Setup | None = None, **options: Any) -> tuple[FitOptions, BankOptions]:
    """From the keyword arguments of `fit`."""
    of_banks = (options.pop(name, None) for name in ("samples", "bank_seed", "jobs", "cache"))
    banks = BankOptions(setup or Setup(), *of_banks)
    return FitOptions(
        **{name: value for name, value in options.items() if value is not None}
    ), banks


def showing(
    trials: Trials, dots: Dots | None, observers: Sequence[Observer], banks: BankOptions
) -> Trials:
    """The trials with their own dots, if there are any, as these observers' filters see them."""
    if dots is None:
        return trials
    if not (reading := [each for each in observers if each.structure.source.reads_dots]):
        raise InputError("Only +population observers use each trial's own dots; add one.")
    bank = reading[0].bank
    setup = Setup(bank.dots, bank.filters) if isinstance(bank, MotionEnergyBank) else banks.setup
    return with_dots(trials, dots, setup, banks.jobs)


def fit_ready(
    observers: Sequence[Observer],
    trials: Trials,
    options: FitOptions,
    banks: BankOptions,
    resume: bool = False,
) -> FitResult:
    plan = Plan()
    collect = add_fits(plan, observers, trials, options)
    return collect(execute(plan, banks.jobs, cache_folder(banks.cache) if resume else None))


def prepared(
    observers: Sequence[Observer], trials: Trials, options: FitOptions, banks: BankOptions
) -> list[Observer]:
    """The observers with their banks, once the request is known to be sound."""
    check_request(observers, trials, options)
    check_banks(observers, trials, banks)
    units, ready = list(units_of(trials, options).values()), []
    for observer in observers:
        ready.append(observer._ready_for(units, banks))
        names = {each.name for each in observer.structure.suited_to(trials).parameters}
        shared = {name: per for name, per in options.per.items() if name in names}
        ready[-1].per = shared | observer.per
    return ready


def add_fits(
    plan: Plan, observers: Sequence[Observer], trials: Trials, options: FitOptions
) -> Callable[[Mapping[str, Fit | Exception]], FitResult]:
    """Add what these fits need to a plan. The result picks them out of all that the plan made."""
    splits = [Splits(each.structure.suited_to(trials), trials, each.per) for each in observers]
    wanted = [c for each in splits for columns in each.columns.values() for c in columns]
    units = {
        labels: _Unit.of(unit, options)
        for labels, unit in units_of(_only(trials, wanted), options).items()
    }
    keys, beliefs = {}, {}
    for observer, split in zip(observers, splits, strict=True):
        supply, structure = observer._supply, observer.structure
        evidence_of = cache(lambda source, supply=supply: supply.evidence(SOURCES[source]))
        evidence = evidence_of(structure.source.name)
        chosen = options.replace(per=observer.per, folds=None)
        for labels, unit in units.items():
            # Beliefs come from the stimuli of all folds, and from no response.
            learnt = beliefs[observer.name, labels] = supply.beliefs_for_fit(
                unit.trials.table, split
            )
            for fold, held_out in unit.held_out.items():
                task = Task(
                    structure, evidence, learnt, unit.trials, chosen, held_out, is_reported=True
                )
                digest = unit.digest if fold is None else f"{unit.digest} {fold} of {options.folds}"
                keys[observer.name, labels, fold] = plan.add(task, digest, evidence_of)

    def collect(outcomes: Mapping[str, Fit | Exception]) -> FitResult:
        fits = {place: made(outcomes[key]) for place, key in keys.items()}
        return FitResult(trials, {each.name: each for each in observers}, fits, options, beliefs)

    return collect


class _Unit(NamedTuple):
    """A set of trials that is fitted on its own."""

    trials: Trials
    """In the order shown, so that the order of a file's rows cannot change a result."""
    digest: str
    held_out: dict[int | None, Array | None]
    """The trials of each fold. Under None is the fit that holds nothing out."""

    @classmethod
    def of(cls, trials: Trials, options: FitOptions) -> "_Unit":
        order = ["subject", "block", "trial"]
        trials = replace(trials, table=trials.table.sort_values(order, ignore_index=True))
        held_out: dict[int | None, Array | None] = {None: None}
        if options.folds:
            fold = assign_folds(trials, options.folds, options.seed)
            held_out |= {at: fold == at for at in np.unique(fold).tolist()}
        return cls(trials, digest_of(trials), held_out)


def _only(trials: Trials, names: Sequence[str]) -> Trials:
    """Without the columns of text that no fit reads, which would travel with every task."""
    kept = {*STANDARD, *trials.stimulus_columns, *names}
    unused = [c for c in trials.table if c not in kept and trials.table[c].dtype.kind not in "fc"]
    return replace(trials, table=trials.table.drop(columns=unused))
