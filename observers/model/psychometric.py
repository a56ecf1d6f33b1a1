"""An observer's psychometric curves: how often its choice is right at each coherence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from likelihoods.thresholds import AccuracyCurve
from motionsim.circular import BINS, Array, difference
from observers.model.conditions import distinct, levels_of, rows_by_group, stimuli_of
from observers.model.design import PREVIOUS_DIRECTION, PREVIOUS_ESTIMATE, Design
from observers.model.model import Model
from observers.pipeline.responses import LAPSE
from observers.pipeline.states import P_ENTER, P_LEAVE, STATE_LAPSE
from observers.trials.columns import is_option
from observers.trials.table import SHOWN

_MOST_LEVELS = 12  # of coherence, at which a curve is worked out


def credit(options: Array, direction: Array, period: int) -> Array:
    """(trial, option): 1 for the option nearest the direction, shared if there is a tie."""
    apart = np.abs(difference(options * (BINS / period), direction[:, None] * (BINS / period)))
    nearest = apart < apart.min(axis=1, keepdims=True) + 1e-6
    return nearest / nearest.sum(axis=1, keepdims=True)


def curves_of(design: Design) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The labels and trials of each curve: one for each stimulus and condition of the evidence.

    A setting that is interpolated has a curve for each rung, from the trials nearest to it.
    """
    splits, ladder = design.conditions.splits, design.viewpoint.beliefs.ladder
    split = (c for p in design.structure.evidence_parameters for c in splits.columns[p.name])
    columns = [
        c for c in dict.fromkeys([*splits.settings, *split]) if c not in ("coherence", "subject")
    ]
    table = design.table.drop(columns=[name for name in design.table if name.startswith(SHOWN)])
    if interpolated := [key for key in splits.settings if key in ladder.spans]:
        stimuli, stimulus = stimuli_of(table, splits.settings)
        rungs, index, weights = ladder.blend(stimuli)
        nearest = np.take_along_axis(index, weights.argmax(axis=0)[None], axis=0)[0, stimulus]
        for key in interpolated:
            table[key] = np.array([dict(rung.changes).get(key, "") for rung in rungs])[nearest]
    levels, level = levels_of(table, columns)
    for labels, rows in zip(levels, rows_by_group(level), strict=True):
        yield dict(zip(columns, labels, strict=True)), table.iloc[rows]


class Psychometric:
    """One curve, as a function of the observer's values.

    Every trial of the curve is shown again at each coherence, so that all else stays alike.

    Args:
        like: A model with the viewpoint, evidence and accuracy to use.
        table: The curve's trials.
    """

    def __init__(self, like: Model, table: pd.DataFrame) -> None:
        viewpoint, names = like.design.viewpoint, list(filter(is_option, table))
        self.coherences = _levels(table, like.design)
        self._chance = 1 / len(names)
        if len(self.coherences) < 2:
            return

        # Each kind of trial is given its right answer, or each of its answers if they tie.
        table, counts = _kinds(table, like.design)
        options = table[names].to_numpy(float)
        credits = credit(options, table["direction"].to_numpy(), viewpoint.period)
        kind, option = np.nonzero(credits)
        level = np.arange(len(self.coherences)).repeat(len(kind))
        kind, option = (np.tile(each, len(self.coherences)) for each in (kind, option))
        rows = table.iloc[kind].assign(
            coherence=self.coherences[level], estimate=options[kind, option]
        )
        # Some parameter may never have been fitted for a kind of trial at some coherence.
        conditions = viewpoint.conditions
        known = np.all([conditions.entry_of_row(name, rows) >= 0 for name in conditions.slices], 0)
        weights, level = (counts[kind] * credits[kind, option])[known], level[known]
        weights /= np.bincount(level, weights)[level]

        design = Design(viewpoint, rows[known])
        self._model = Model(design, like.evidence, like.accuracy)
        self._level = level[design.row_of_case]
        self._weights = np.bincount(design.case_of_row, weights)
        self._lapses = [LAPSE, STATE_LAPSE] if design.structure.at("states") else [LAPSE]

    def _mean(self, name: str, values: Array) -> Array:
        """A parameter's mean at each level, for values (entry, column)."""
        design = self._model.design
        return (
            self._by_entry(design.entry_of_row(name)[design.row_of_case], 1, len(values)) @ values
        )

    def _by_entry(self, entries: Array, amounts: Array | float, size: int) -> Array:
        """The cases' weighted amounts, summed as (level, entry)."""
        cells = self._level * size + entries
        sums = np.bincount(cells, self._weights * amounts, len(self.coherences) * size)
        return sums.reshape(-1, size)

    def curve(
        self, values: Array, with_lapses: bool, changes: Array | None = None
    ) -> AccuracyCurve:
        """The curve at these values. With `changes`, a further curve follows for each entry that
        is changed, at the values with that one changed."""
        model, slices = self._model, self._model.design.conditions.slices
        attentive = np.ones(len(values))
        for lapse in self._lapses:
            attentive[slices[lapse.name]] = 0
        chances = model.chances(
            values * attentive, None if changes is None else changes * attentive
        )
        changed = np.zeros(0, int) if changes is None else np.flatnonzero(changes)

        # Everything from here on has a column for each curve.
        columns = np.repeat(values[:, None], 1 + len(changed), axis=1)
        accuracies = np.zeros((len(self._lapses), len(self.coherences), 1 + len(changed)))
        if changes is not None:
            columns[changed, 1 + np.arange(len(changed))] += changes[changed]
        for state, accuracy in enumerate(accuracies):
            accuracy += np.bincount(self._level, self._weights * chances.value[state])[:, None]
            for nudge, slope in chances.slopes.items():
                by_entry = self._by_entry(model.entry_of_case[nudge], slope[state], len(values))
                accuracy[:, 1:] += by_entry[:, changed]

        shares = np.ones((1, 1, 1))
        if len(self._lapses) > 1:  # the time that is spent in each state, in the long run
            enter, leave = (self._mean(rate.name, columns) for rate in (P_ENTER, P_LEAVE))
            second = enter / (enter + leave + 1e-300)
            shares = np.array([1 - second, second])
        lapses = np.zeros_like(accuracies)
        if with_lapses:
            lapses = np.array([self._mean(lapse.name, columns) for lapse in self._lapses])
        attending = shares * (1 - lapses)
        before_lapses = (attending * accuracies).sum(axis=0) / (attending.sum(axis=0) + 1e-300)
        return AccuracyCurve(
            self.coherences, before_lapses, 1 - attending.sum(axis=0), self._chance
        )


def _levels(table: pd.DataFrame, design: Design) -> Array:
    """The coherences at which a curve is worked out, from the lowest shown to the highest."""
    shown = np.unique(table["coherence"][table["coherence"] > 0])
    splits = design.conditions.splits
    by_level = any("coherence" in columns for columns in splits.columns.values())
    if len(shown) > 1 and not by_level and not design.structure.source.bank:
        return np.geomspace(shown[0], shown[-1], _MOST_LEVELS)  # it has a value at any coherence
    if len(shown) <= _MOST_LEVELS:
        return shown
    return shown[np.linspace(0, len(shown) - 1, _MOST_LEVELS).round().astype(int)]


def _kinds(table: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, Array]:
    """One trial of each kind, apart from its coherence and its response, and their counts."""
    splits = design.conditions.splits
    columns = {"direction", "prior_mean", PREVIOUS_DIRECTION, PREVIOUS_ESTIMATE, *splits.viewer}
    columns |= {*filter(is_option, table), *(c for each in splits.columns.values() for c in each)}
    if design.structure.at("strength"):
        columns.add("trial")
    codes = (
        pd.factorize(table[name], use_na_sentinel=False)[0]
        for name in sorted(columns - {"coherence"})
    )
    first, kind = distinct(*codes)
    return table.iloc[first], np.bincount(kind)
