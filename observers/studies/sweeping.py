"""A grid over stimulus and filter settings, with a bank and fits at every point."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import pandas as pd

from likelihoods import BankOptions, MotionEnergyBank
from likelihoods.bank import PAPER_COHERENCES, checked_levels
from likelihoods.motion_energy.bank import SAMPLES, recipe_for
from likelihoods.motion_energy.recipes import simulate_together
from likelihoods.supply import requests_for
from motionsim import Dots, InputError, Setup
from motionsim._support import limits
from motionsim._support.cache import cache_folder
from motionsim._support.errors import UnknownNameError
from motionsim._support.settings import as_text
from motionsim.config import check_keys
from motionsim.parallel import LostClusterError, report_progress
from observers.fitting.plan import Plan, execute
from observers.observer import Observer, Observers, as_observers
from observers.results.causes import causes
from observers.results.fit_result import stimulus_notes, units_of
from observers.studies.fits import add_fits, prepared, showing, split_options
from observers.studies.requests import check_request
from observers.studies.sweep_result import Sweep
from observers.trials import Trials

DEFAULT_OBSERVER = "bayes-mean+motion-energy+noise"
_PLAINEST = "sensory+motion-energy"


def _points(
    vary: Mapping[str, Sequence[Any]], setup: Setup, one_at_a_time: bool
) -> list[dict[str, Any]]:
    check_keys(vary)
    for key, values in vary.items():
        if isinstance(values, str | int | float) or not len(values):
            raise InputError(f"{key} is to vary over {values!r}; expected a list of values.")
    if not vary:
        raise InputError(
            "Nothing varies. Name a setting, as in --vary filters.pooling=centre,full."
        )
    limits.SWEEP_POINTS.check((sum if one_at_a_time else prod)(map(len, vary.values())))
    for key, values in vary.items():
        for value in values:
            try:
                setup.replace({key: value})
            except UnknownNameError:
                raise
            except InputError:
                continue  # it may work beside other values; if not, that point fails alone
    distinct = {key: list({_label(v): v for v in values}.values()) for key, values in vary.items()}
    if one_at_a_time:
        first = {key: values[0] for key, values in distinct.items()}
        return [first, *(first | {key: v} for key, values in distinct.items() for v in values[1:])]
    return [dict(zip(vary, values, strict=True)) for values in product(*distinct.values())]


def _label(value: Any) -> str:
    return as_text(value).replace(",", ":")


def sweep(
    vary: Mapping[str, Sequence[Any]],
    trials: Trials | None = None,
    observers: Observers | None = None,
    *,
    one_at_a_time: bool = False,
    coherences: Iterable[float] | None = None,
    dots: Dots | None = None,
    **options: Any,
) -> Sweep:
    """Build a bank at every combination of some settings, and fit observers at each.

    Banks and fits are cached, so a sweep resumes or extends without recomputing.

    Args:
        vary: The values to try, as in `{"filters.pooling": ["centre", "full"]}`.
        trials: If given, they are fitted at every point.
        observers: As for `fit`. By default, `bayes-mean+motion-energy+noise`.
        one_at_a_time: Take the first values as a baseline, and try each other alone.
        coherences: Of the banks, without trials. By default, the paper's.
        dots: What each trial really showed, as for `fit`.
        **options: Those of `fit`, apart from `resume`. `setup` gives the settings that do not vary.

    Returns:
        The banks' precision and the fits, by point. A point that fails does not stop the others.

    Example:
        >>> len(sweep({"dots.speed": [1, 4]}, coherences=[0.2], samples=100).banks)
        2
    """
    chosen, base = split_options(**options)
    points = {
        tuple(map(_label, point.values())): point
        for point in _points(vary, base.setup, one_at_a_time)
    }
    wanted: list[Observer] = []
    if trials is not None:
        wanted = as_observers(observers or DEFAULT_OBSERVER)
        _check_trials(trials, wanted, vary, coherences)
        check_request(wanted, trials, chosen)
    elif observers or dots is not None:
        raise InputError("Observers need trials to be fitted to; pass --trials FILE.")
    levels = checked_levels(coherences or PAPER_COHERENCES, base.samples or SAMPLES, base.seed or 0)

    units = [] if trials is None else list(units_of(trials, chosen).values())
    _simulate_banks(points.values(), units, levels, base)
    plan, summaries, collectors = Plan(), {}, {}
    failures: dict[tuple[str, ...], str] = {}
    for done, (labels, point) in enumerate(points.items()):
        report_progress("Sweep", done, len(points))
        with _noting(failures, labels):
            point_options = replace(base, setup=base.setup.replace(point))
            if trials is None:
                summaries[labels] = MotionEnergyBank._build(levels, point_options).summary()
                continue
            shown = showing(trials, dots, wanted, point_options)
            ready = prepared(wanted, shown, chosen, point_options)
            summaries[labels] = _summary(ready, trials, point_options)
            collectors[labels] = add_fits(plan, ready, shown, chosen)
    report_progress("Sweep", len(points), len(points))
    fits, results = execute(plan, base.jobs, cache_folder(base.cache), go_on=True), {}
    for labels, collect in collectors.items():
        with _noting(failures, labels):
            results[labels] = collect(fits)
    if len(failures) == len(points):
        raise InputError(f"Every point failed. The first: {next(iter(failures.values()))}")

    def joined(tables: Mapping[tuple[str, ...], pd.DataFrame]) -> pd.DataFrame:
        return (
            pd.concat(tables, names=[*vary, None]).reset_index([*vary]).reset_index(drop=True)
            if tables
            else pd.DataFrame()
        )

    settings = base.setup.describe() | {
        key: ",".join(map(_label, values)) for key, values in vary.items()
    }
    settings |= {"samples": as_text(base.samples or "default"), "bank seed": str(base.seed or 0)}
    first = list(results.values())[:1]
    return Sweep(
        keys=list(vary),
        banks=joined(
            {labels: each for labels, each in summaries.items() if labels not in failures}
        ),
        fits=joined({labels: result.table for labels, result in results.items()}),
        parameters=joined({labels: result.parameters for labels, result in results.items()}),
        failures=joined(
            {labels: pd.DataFrame({"error": [text]}) for labels, text in failures.items()}
        ),
        settings=settings | (chosen.describe() if wanted else {}),
        notes=[
            note
            for first_fit in first
            for note in first_fit.trials.warnings()
            + [cause.sentence for cause in causes(first_fit.trials)]
            + [f"At the first point, {shown}" for shown in stimulus_notes(first_fit.table)]
        ],
        _errors={
            (*labels, name): result._error_parts(name)
            for labels, result in results.items()
            for name in result.observers
        },
        baseline=dict(zip(vary, next(iter(points)), strict=True)) if one_at_a_time else None,
    )


def _simulate_banks(
    points: Iterable[Mapping[str, Any]],
    units: Sequence[Trials],
    levels: list[float],
    base: BankOptions,
) -> None:
    """All at once. Whatever fails here fails again, and is noted, at its own point."""
    recipes, plainest = [], Observer(_PLAINEST)
    for point in points:
        with _noting({}, ()):
            point_options = replace(base, setup=base.setup.replace(point))
            requests = requests_for(
                MotionEnergyBank, plainest._rungs(units, point_options), point_options
            ).values()
            recipes += [recipe_for(*r) for r in requests or [(levels, point_options)]]
    with _noting({}, ()):
        simulate_together(recipes, base.jobs)


def _check_trials(
    trials: Trials, observers: Sequence[Observer], vary: Iterable[str], coherences: object
) -> None:
    if coherences is not None:
        raise InputError("With trials, the coherences are theirs; leave out --coherence.")
    for key in set(vary) & set(trials.stimulus_columns):
        raise InputError(f"The trials give {key} on every trial, so a sweep cannot vary it.")
    for observer in observers:
        if observer.bank:
            raise InputError(f"{observer.name} has a bank of its own, which a sweep cannot vary.")
    Observer(_PLAINEST).structure.suited_to(trials)


@contextmanager
def _noting(failures: dict[tuple[str, ...], str], labels: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except LostClusterError:
        raise
    except Exception as error:  # whatever stopped this point, the others are still wanted
        failures[labels] = str(error) or type(error).__name__


def _summary(observers: Sequence[Observer], trials: Trials, options: BankOptions) -> pd.DataFrame:
    """The summaries of the motion-energy banks for the trials' stimuli, in one table."""
    fed = (each for each in observers if each.structure.source.bank is MotionEnergyBank)
    banks = (next(fed, None) or Observer(_PLAINEST).with_bank(trials, options)).banks
    return pd.concat(bank.summary().assign(**dict(changes)) for changes, bank in banks.items())
