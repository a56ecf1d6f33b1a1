"""Finding the mistakes in a request for fits, before any work is done."""

from collections.abc import Sequence

import numpy as np

from likelihoods import BankOptions
from likelihoods.supply import check_given
from motionsim import InputError
from motionsim._support import limits
from observers.fitting.folds import assign_folds, check_folds
from observers.fitting.options import FitOptions
from observers.fitting.space import check_constraints
from observers.model.conditions import columns_of, condition_names, levels_of
from observers.observer import Observer
from observers.results.fit_result import units_of
from observers.trials import Trials

_MANY_LEVELS, _FEW_TRIALS = 24, 30


def check_banks(observers: Sequence[Observer], trials: Trials, banks: BankOptions) -> None:
    """Refuse options that banks which are already built would ignore."""
    for observer in observers:
        for bank in observer.given or list(observer.banks.values())[:1]:
            check_given(bank, banks, trials.stimulus_columns)


def check_request(observers: Sequence[Observer], trials: Trials, options: FitOptions) -> None:
    """Find every mistake that can be found before banks are built."""
    available, splits = [], {}
    for observer in observers:
        structure = observer.structure.suited_to(trials)
        for parameter in structure.parameters:
            columns = tuple(columns_of(parameter, trials, options.per | observer.per))
            available.append((parameter, columns))
            if columns and parameter.name not in options.fixed:
                splits[columns] = parameter.name
    named = {
        key: condition_names(key[0], levels_of(trials.table, key[1])[0]) for key in set(available)
    }
    check_constraints(options, ((parameter, found) for (parameter, _), found in named.items()))
    if options.per_condition:
        pairings = trials.table.drop_duplicates(["subject", "coherence", "prior"])
        limits.CONDITIONS.check(pairings["subject"].value_counts().max())
    for unit in units_of(trials, options).values():
        for columns, name in splits.items():
            _check_levels(name, columns, np.bincount(levels_of(unit.table, columns)[1]))
        if options.folds:
            check_folds(unit, assign_folds(unit, options.folds, options.seed), splits)


def _check_levels(name: str, columns: Sequence[str], counts: np.ndarray) -> None:
    if len(counts) >= _MANY_LEVELS and np.median(counts) < _FEW_TRIALS:
        remedy = "Share it more widely with --per"
        if "coherence" in columns:
            remedy = "Add +power-law, use a source with a bank such as +population"
        raise InputError(
            f"{name} would have {len(counts)} values, one for each {' and '.join(columns)}, from "
            f"about {np.median(counts):.0f} trials each: too few to compare observers by. "
            f"{remedy}, or bin the levels."
        )
    limits.LEVELS.check(len(counts))
