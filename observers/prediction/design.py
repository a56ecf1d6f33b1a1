"""Which value of each parameter applies to which trial."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from likelihoods import Parameter, Stimulus
from motionsim._support.settings import as_text
from motionsim.circular import Array
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.structure import Structure
from observers.prediction.cases import Cases, angles_of, distinct, situation_of
from observers.trials import Trials
from observers.trials.table import in_order

SEPARATOR = " & "
"""Joins the levels of several columns in the name of a condition."""


def columns_of(parameter: Parameter, trials: Trials, per: Mapping[str, str]) -> list[str]:
    """The columns whose levels have values of their own. `per` overrides the parameter's."""
    columns: list[str] = []
    for name in map(str.strip, (per.get(parameter.name, parameter.per) or "none").split(",")):
        if name == "stimulus":
            columns += ["coherence", *trials.stimulus_columns]
        elif name == "dots":
            columns += trials.stimulus_columns
        elif name != "none":
            columns.append(trials.column(name))
    return list(dict.fromkeys(columns))


def levels_of(table: pd.DataFrame, columns: Sequence[str]) -> tuple[list[tuple[Any, ...]], Array]:
    """The distinct combinations of these columns in order, and each row's."""
    if not columns:
        return [()], np.zeros(len(table), int)
    ranks = []
    for column in columns:
        codes, labels = pd.factorize(table[column], use_na_sentinel=False)
        rank = {label: at for at, label in enumerate(in_order(labels.tolist()))}
        ranks.append(np.array([rank[label] for label in labels.tolist()])[codes])
    first, level = distinct(*ranks)
    return list(
        zip(*(table[column].iloc[first].tolist() for column in columns), strict=True)
    ), level


def stimuli_of(trials: Trials, table: pd.DataFrame | None = None) -> tuple[list[Stimulus], Array]:
    """The distinct stimuli in order, and each trial's."""
    keys = trials.stimulus_columns
    levels, level = levels_of(trials.table if table is None else table, ["coherence", *keys])
    return [
        Stimulus(coherence, tuple(pair for pair in zip(keys, settings, strict=True) if pair[1]))
        for coherence, *settings in levels
    ], level


def condition_name(level: Sequence[Any]) -> str:
    return SEPARATOR.join(map(as_text, level))


def conditions_of(parameter: Parameter, levels: Sequence[Sequence[Any]]) -> list[str]:
    numbers: list[Any] = [(at + 1,) for at in range(parameter.components)] or [()]
    return [condition_name((*level, *number)) for level in levels for number in numbers]


@dataclass(frozen=True)
class Part:
    """Trials that one `Model` predicts: most parameters have a single value in them."""

    rows: Array
    cases: Cases
    places: dict[str, Any]
    """Where its value, or its array of values, lies among each parameter's conditions."""

    def own(self, values: Values) -> dict[str, Any]:
        own = {name: values[name][place] for name, place in self.places.items()}
        return {KAPPA_PRIOR.name: np.zeros(1)} | own


class Design:
    """One observer's view of some trials.

    `context`, if given, stands for all that the subjects saw, of which `trials` are a sample.
    Without `responses`, trials that differ only in their response are one case.
    """

    def __init__(
        self,
        structure: Structure,
        trials: Trials,
        per: Mapping[str, str],
        context: Trials | None = None,
        responses: bool = True,
    ) -> None:
        self.structure, self.trials = structure.suited_to(trials), trials
        responses |= bool(self.structure.at("states")) and not context  # they reveal the state
        self.parameters, self.per = self.structure.parameters, per
        self.columns = {p.name: columns_of(p, trials, per) for p in self.parameters}
        table = pd.concat([trials.table, context.table]) if context else trials.table
        self._seen = np.arange(len(table)) >= (len(trials) if context else 0)
        self._stimuli, self._stimulus = stimuli_of(trials, table)

        self.conditions: dict[str, list[str]] = {}
        self.level_of_trial: dict[str, Array] = {}
        for parameter in self.parameters:
            levels, self.level_of_trial[parameter.name] = levels_of(
                table, self.columns[parameter.name]
            )
            self.conditions[parameter.name] = conditions_of(parameter, levels)

        # A model takes these as arrays, and a single value of every other parameter.
        source, rule = self.structure.source, self.structure.rule
        self._by_stimulus = [p.name for p in self.structure.evidence_parameters if not source.bank]
        self._by_case = [p.name for p in rule.parameters if not p.components]

        remembers = any(modifier.uses_previous for modifier in self.structure.modifiers)
        self._angles = angles_of(trials, remembers, responses)
        self.parts: list[Part] = []
        self.case_of_trial, firsts = np.empty(len(trials), int), np.zeros(0, int)
        for rows, known in self._groups(table):
            part, first, case = self._part(rows, known)
            self.parts.append(part)
            self.case_of_trial[rows], firsts = len(firsts) + case, np.append(firsts, first)
        self.level_of_case = {name: level[firsts] for name, level in self.level_of_trial.items()}

    def _levels(self, names: Iterable[str], rows: Array | slice) -> list[Array]:
        return [self.level_of_trial[name][rows] for name in names]

    def _groups(self, table: pd.DataFrame) -> Iterator[tuple[Array, Array]]:
        """Each part's rows, and the rows whose stimuli its observer expects."""
        own, coupled = slice(len(self.trials)), self.structure.source.coupled
        single = self.columns.keys() - {*self._by_stimulus, *self._by_case, KAPPA_PRIOR.name}
        # Expectations belong to one person, with one set of values for the evidence.
        columns = {"subject", *(c for name in self._by_stimulus for c in self.columns[name])}
        columns -= {"coherence", *self.trials.stimulus_columns}
        viewer = levels_of(table, sorted(columns) * coupled)[1]
        _, group = distinct(viewer[own], *self._levels(sorted(single), own))
        for rows in pd.Series(group).groupby(group).indices.values():
            known = np.flatnonzero(self._seen & (viewer == viewer[rows[0]])) if coupled else rows
            yield rows, known

    def _part(self, rows: Array, known: Array) -> tuple[Part, Array, Array]:
        """A part, the first row of each of its cases, and each row's case."""
        table, structure = self.trials.table, self.structure
        both = np.concatenate([rows, known])
        examples, numbers = distinct(self._stimulus[both], *self._levels(self._by_stimulus, both))
        stimulus, expected = np.split(numbers, [len(rows)])
        prior = self.level_of_trial.get(KAPPA_PRIOR.name, 0 * self._stimulus)[rows]
        earlier = table["trial"].to_numpy()[rows].clip(max=2**30) * bool(structure.at("strength"))
        dots = self.trials.shown_columns * structure.source.reads_dots
        first, case = distinct(
            stimulus,
            prior,
            earlier,
            *self._levels(self._by_case, rows),
            *self._angles[:, rows],
            rows * bool(dots),  # with its own dots, every trial is a case
        )
        cases = Cases(
            [self._stimuli[at] for at in self._stimulus[both[examples]]],
            np.bincount(expected, minlength=len(examples)) / len(known),
            stimulus[first],
            prior[first],
            earlier[first],
            *situation_of(self._angles[:, rows[first]], self.trials.period),
            table[dots].to_numpy(complex)[rows[first]],
        )
        return Part(rows, cases, self._places(rows[first], both[examples])), rows[first], case

    def _places(self, case_rows: Array, stimulus_rows: Array) -> dict[str, Any]:
        """`Part.places`, from a row of each case and a row of each stimulus."""
        places: dict[str, Any] = {}
        for parameter in self.parameters:
            name, size = parameter.name, parameter.components
            level = self.level_of_trial[name]
            if name == KAPPA_PRIOR.name:
                places[name] = slice(None)
            elif name in self._by_stimulus:
                places[name] = level[stimulus_rows]
            elif name in self._by_case:
                places[name] = level[case_rows]
            elif size:
                places[name] = size * level[case_rows[0]] + np.arange(size)
            else:
                places[name] = level[case_rows[0]]
        return places
