"""Which value of each parameter applies to which trial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from likelihoods import Parameter, Stimulus
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array, difference, nearest_bin
from observers.pipeline.modifiers import Values
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.reports import Situation
from observers.pipeline.structure import Structure
from observers.prediction.cases import Cases, distinct, nearest_to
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

        self._angles = _angles(self.structure, trials, responses)
        self.parts: list[Part] = []
        self.case_of_trial, firsts = np.empty(len(trials), int), np.zeros(0, int)
        for rows, seen in self._groups(table):
            part, first, case = self._part(rows, seen)
            self.parts.append(part)
            self.case_of_trial[rows], firsts = len(firsts) + case, np.append(firsts, rows[first])
        self.level_of_case = {name: level[firsts] for name, level in self.level_of_trial.items()}

    def _varying(self) -> tuple[list[str], list[str]]:
        """The parameters that a model takes as arrays: by stimulus, and by prior or case."""
        structure = self.structure
        by_stimulus = [] if structure.source.bank else structure.evidence_parameters
        others = [KAPPA_PRIOR, *(p for p in structure.rule.parameters if not p.components)]
        return [p.name for p in by_stimulus], [p.name for p in others if p.name in self.columns]

    def _groups(self, table: pd.DataFrame) -> Iterator[tuple[Array, Array]]:
        """Each part's rows, and those whose stimuli its observer knows of."""
        by_stimulus, others = self._varying()
        single = [name for name in self.columns if name not in by_stimulus + others]
        setting = np.zeros(len(table), int)
        if coupled := self.structure.source.coupled:
            columns = {"subject", *(c for name in by_stimulus for c in self.columns[name])}
            setting = levels_of(
                table, sorted(columns - {"coherence", *self.trials.stimulus_columns})
            )[1]
        _, group = distinct(setting, *(self.level_of_trial[name] for name in single))
        group = group[: len(self.trials)]
        for rows in pd.Series(group).groupby(group).indices.values():
            yield (
                rows,
                np.flatnonzero(self._seen & (setting == setting[rows[0]])) if coupled else rows,
            )

    def _part(self, rows: Array, seen: Array) -> tuple[Part, Array, Array]:
        """A part, the first of its rows in each case, and each row's case."""
        (by_stimulus, others), level = self._varying(), self.level_of_trial
        both = np.concatenate([rows, seen])
        shown, stimulus = distinct(self._stimulus[both], *(level[n][both] for n in by_stimulus))
        shares = np.bincount(stimulus[len(rows) :], minlength=len(shown)) / len(seen)
        prior = level.get(KAPPA_PRIOR.name, 0 * self._stimulus)[rows]
        learns = bool(self.structure.at("strength"))
        earlier = self.trials.table["trial"].to_numpy()[rows].clip(max=2**30) * learns
        angles = self._angles[:, rows]
        own = self.trials.shown_columns * self.structure.source.reads_dots
        vectors = self.trials.table[own].to_numpy(complex)[rows]
        keys = stimulus[: len(rows)], prior, earlier
        first, case = distinct(
            *keys, *(level[name][rows] for name in others), *angles, rows * bool(own)
        )

        places: dict[str, Any] = {}
        for p in self.parameters:
            place = level[p.name][rows[0]]
            places[p.name] = (
                p.components * place + np.arange(p.components) if p.components else place
            )
        places |= {name: level[name][both[shown]] for name in by_stimulus}
        places |= {
            n: slice(None) if n == KAPPA_PRIOR.name else level[n][rows[first]] for n in others
        }
        mean, direction, before, answered, estimate = angles[:5, first].copy()
        options = angles[5:, first]
        low, high = estimate - 0.5, estimate + 0.5
        if options.size:
            chosen = np.abs(difference(options, estimate)).argmin(axis=0), np.arange(len(first))
            low, high = (end[chosen] for end in nearest_to(options))
        situation = Situation(self.trials.period, direction, mean, before, answered, options)
        stimuli = [self._stimuli[at] for at in self._stimulus[both[shown]]]
        stimulus, prior, earlier = (key[first] for key in keys)
        cases = Cases(
            stimuli, shares, stimulus, prior, earlier, situation, low, high, vectors[first]
        )
        return Part(rows, cases, places), first, case


def _angles(structure: Structure, trials: Trials, responses: bool) -> Array:
    """(prior mean, direction, previous direction and estimate, estimate, *options) × trial."""
    table, scale = trials.table, BINS / trials.period
    remembers = any(modifier.uses_previous for modifier in structure.modifiers)
    degrees = [
        table["direction"],
        *(
            trials.previous(c) if remembers else np.full(len(trials), np.nan)
            for c in ("direction", "estimate")
        ),
        table["estimate"] * responses,
        *(trials.options().T if trials.has_choices else ()),
    ]
    bins = np.round(scale * np.array(degrees, float), 6)
    # A choice can turn on a fraction of a degree, so there nothing is rounded to the bins.
    return np.vstack(
        [
            nearest_bin(scale * table["prior_mean"]),
            (bins if trials.has_choices else np.rint(bins)) % BINS,
        ]
    )
