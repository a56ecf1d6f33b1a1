"""Psychometric curves and thresholds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from likelihoods.thresholds import threshold_of
from motionsim import InputError
from motionsim.circular import BINS, Array, difference, nearest_bin
from observers.fitting.record import key_of_value
from observers.pipeline.modifiers import Values
from observers.prediction.design import Design, levels_of
from observers.prediction.predictor import Predictor, StatesPredictor
from observers.prediction.shortcuts import QuickModel
from observers.prediction.values import resolve
from observers.trials import Trials

_MOST_LEVELS = 12  # of coherence at which a curve is worked out


def credit(trials: Trials) -> Array:
    """(trial, option): 1 for the option nearest the direction, shared if there is a tie."""
    scale = BINS / trials.period
    apart = np.abs(
        difference(scale * trials.options(), scale * trials.table[["direction"]].to_numpy())
    )
    nearest = apart < apart.min(axis=1, keepdims=True) + 1e-6
    return nearest / nearest.sum(axis=1, keepdims=True)


def option_bins(trials: Trials) -> Array:
    return nearest_bin(trials.options() * (BINS / trials.period))


def accuracy(trials: Trials, masses: Array | None = None) -> Array:
    """Each trial's credit: for its own choice, or on average under distributions (trial, bin)."""
    bins = option_bins(trials)
    picked = (
        bins == trials.bins("estimate")[:, None]
        if masses is None
        else np.take_along_axis(masses, bins, axis=1)
    )
    return (credit(trials) * picked).sum(axis=1)


def curve_columns(design: Design) -> list[str]:
    """The columns whose levels each have a psychometric curve of their own."""
    split = (c for p in design.structure.evidence_parameters for c in design.columns[p.name])
    columns = dict.fromkeys([*design.trials.stimulus_columns, *split])
    return [column for column in columns if column not in ("coherence", "subject")]


def curves(predictor: Predictor, values: Values) -> Iterator[tuple[dict[str, Any], Array, Array]]:
    """Each curve's labels, its coherences, and the accuracy at each before lapses.

    Every trial of the curve is shown again at each coherence, so that all else stays alike.
    """
    design = predictor.design
    trials = replace(
        design.trials, table=design.trials.table.drop(columns=design.trials.shown_columns)
    )
    second = np.zeros(len(trials))
    if isinstance(predictor, StatesPredictor):
        second = predictor.expected(values)
    given = [
        (key_of_value(name, condition), 0.0 if name.endswith("lapse") else value)
        for name, conditions in design.conditions.items()
        for condition, value in zip(conditions, values[name], strict=True)
    ]
    columns = curve_columns(design)
    levels, level = levels_of(trials.table, columns)
    for at, labels in enumerate(levels):
        own, found = trials.where(level == at), {}
        coherences = np.unique(own.table["coherence"])
        chosen = np.unique(np.linspace(0, len(coherences) - 1, _MOST_LEVELS).round().astype(int))
        for coherence in coherences[chosen].tolist():
            again = replace(own, table=own.table.assign(coherence=coherence))
            shown = Design(design.structure, again, design.per, trials, responses=False)
            try:
                held = resolve(shown, given)[0]
            except InputError:  # some parameter was never fitted at this coherence
                continue
            plain, weights = Predictor(shown, predictor.evidence, QuickModel), second[level == at]
            first, *other = (
                accuracy(again, plain.outcomes(held, state)[shown.case_of_trial])
                for state in range(1 + second.any())
            )
            found[coherence] = np.mean(first + sum(weights * (each - first) for each in other))
        yield (
            dict(zip(columns, labels, strict=True)),
            np.array(list(found)),
            np.array(list(found.values())),
        )


def thresholds(predictor: Predictor, values: Values) -> Iterator[dict[str, Any]]:
    chance = 1 / predictor.design.trials.options().shape[1]
    for labels, coherences, accuracies in curves(predictor, values):
        yield {"threshold": threshold_of(coherences, accuracies, chance)} | labels
