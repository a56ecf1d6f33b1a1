"""Trials as arrays, arranged so that nothing is worked out twice.

A case stands for all trials that are alike in everything that their probability depends on. A part
is a set of cases in which most parameters have a single value. Most fits have one part; there are
several if, say, motor noise is fitted for each session.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from likelihoods import Stimulus
from likelihoods.ladder import Blend
from motionsim.circular import BINS, Array, nearest_bin
from observers.model.beliefs import Beliefs, as_viewer
from observers.model.conditions import (
    Conditions,
    Splits,
    distinct,
    levels_of,
    rows_by_group,
    stimuli_of,
)
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.responses import Outcomes, Situation
from observers.pipeline.slopes import Sloped
from observers.pipeline.structure import Structure
from observers.trials import Trials
from observers.trials.columns import is_option
from observers.trials.table import SHOWN

# No column of a user's can have these names, since columns' names are stripped of spaces.
PREVIOUS_DIRECTION, PREVIOUS_ESTIMATE = " previous direction", " previous estimate"


def table_of(trials: Trials, structure: Structure) -> pd.DataFrame:
    """The trials' table, in which each row holds all that the observer knows on that trial."""
    direction = estimate = np.full(len(trials), np.nan)
    if structure.uses_previous:
        direction, estimate = trials.previous("direction"), trials.previous("estimate")
    return trials.table.assign(**{PREVIOUS_DIRECTION: direction, PREVIOUS_ESTIMATE: estimate})


class Nudge(NamedTuple):
    """Entries of one parameter that are nudged together, since no case depends on two of them.

    That is why the cost of a gradient does not grow with the number of conditions.
    """

    key: Hashable
    """Equal in all parts, for the nudges that are made together."""
    parameter: str
    moved: Array | float
    """1 where the part's values of the parameter are nudged, and otherwise 0."""
    entry_of_case: Array


@dataclass(frozen=True, eq=False)
class Part:
    """Arrays have an entry for each case, unless they say otherwise."""

    situation: Situation
    observed: Outcomes
    stimuli: list[Stimulus]
    """Those whose evidence is worked out: all that are shown or expected, or their rungs."""
    shares: Array
    """How often the observer expects each of `stimuli`."""
    blend: Blend
    """Each distinct stimulus that is shown, as a weighted sum of `stimuli`."""
    stimulus: Array
    """Which column of `blend` the case shows."""
    prior: Array
    """Which of the part's values of `kappa_prior` applies."""
    earlier: Array
    """How many trials of the block came before, if the observer learns."""
    shown: Array | None
    """(case, channel): the vectors that each trial's own dots gave, if they are known."""
    places: dict[str, Any]
    """For each parameter, the entry or the array of entries that holds its value."""
    nudges: list[Nudge]
    layouts: dict[Hashable, Any] = field(default_factory=dict)
    """Kept here so that models of different accuracy can share them."""

    def __len__(self) -> int:
        return len(self.stimulus)

    def values(self, values: Array, changes: Array | None = None) -> dict[str, Sloped]:
        """The part's values by name, with slopes if each entry's nudge is given in `changes`."""
        by_name = {name: Sloped(values[place]) for name, place in self.places.items()}
        if changes is not None:
            for nudge in self.nudges:
                change = changes[self.places[nudge.parameter]] * nudge.moved
                if change.any():
                    by_name[nudge.parameter].slopes[nudge.key] = change
        return {KAPPA_PRIOR.name: Sloped(np.zeros(1))} | by_name


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """All that an observer brings to any trials, except for its values and its banks."""

    structure: Structure
    conditions: Conditions
    beliefs: Beliefs
    period: int

    @classmethod
    def on(
        cls, structure: Structure, trials: Trials, per: Mapping[str, str], beliefs: Beliefs
    ) -> "Viewpoint":
        """With the conditions that these trials have, and those that the observer expects.

        The structure must be `suited_to` the trials.
        """
        splits, expected = Splits(structure, trials, per), None
        if structure.has_expectations and splits.by_stimulus:
            expected = beliefs.as_rows(splits, trials.table)
        conditions = Conditions(structure.parameters, splits, trials.table, expected)
        return cls(structure, conditions, beliefs, trials.period)


class Design:
    """One observer's view of some rows of `table_of`.

    Without `responses`, trials that differ only in their response are one case.
    """

    def __init__(self, viewpoint: Viewpoint, table: pd.DataFrame, responses: bool = True) -> None:
        self.viewpoint, self.table = viewpoint, table
        self.structure, self.conditions = viewpoint.structure, viewpoint.conditions
        splits = self.conditions.splits
        self._entries = {name: self.conditions.entry_of_row(name, table) for name in splits.columns}
        self._stimuli, self._stimulus = stimuli_of(table, splits.settings)
        self._viewers, self._viewer = levels_of(table, splits.viewer)
        self._angles = self._in_bins(responses)
        self._earlier = table["trial"].to_numpy()
        self._shown = table[[name for name in table if name.startswith(SHOWN)]].to_numpy(complex)

        single = splits.columns.keys() - {*splits.by_stimulus, KAPPA_PRIOR.name}
        _, part_of_row = distinct(self._viewer, *(self._entries[name] for name in sorted(single)))
        self.parts: list[Part] = []
        self.case_of_row, examples = np.empty(len(table), int), []
        for rows in rows_by_group(part_of_row):
            first, case = self._cases(rows)
            self.case_of_row[rows] = sum(map(len, self.parts)) + case
            self.parts.append(self._part(rows[first]))
            examples.append(rows[first])
        self.row_of_case = np.concatenate(examples)
        """One of each case's rows. The cases of all parts are numbered in one run."""

    def entry_of_row(self, parameter: str) -> Array:
        return self._entries[parameter]

    def _in_bins(self, responses: bool) -> dict[str, Array]:
        """Every column of angles that a probability can depend on."""
        table, scale = self.table, BINS / self.viewpoint.period
        angles = {"prior_mean": nearest_bin(scale * table["prior_mean"]).astype(float)}
        columns = "direction", PREVIOUS_DIRECTION, PREVIOUS_ESTIMATE, "estimate"
        for name in [*columns, *filter(is_option, table)]:
            bins = np.round(scale * table[name].to_numpy(float), 6)
            angles[name] = (
                bins if self.structure.response.resolves_fractions else bins.round()
            ) % BINS
        if not responses:
            angles["estimate"] = np.zeros(len(table))
        return angles

    @property
    def _reads_dots(self) -> bool:
        return self.structure.source.reads_dots and self._shown.size > 0

    def _cases(self, rows: Array) -> tuple[Array, Array]:
        """Among a part's rows: the first of each case, and each row's case."""
        differences = [self._stimulus[rows]]
        if self.structure.learns_prior:
            differences.append(self._entries[KAPPA_PRIOR.name][rows])
        if self.structure.at("strength"):
            differences.append(self._earlier[rows])
        differences += [bins[rows] for bins in self._angles.values()]
        if self._reads_dots:
            differences.append(rows)
        first, case = distinct(*differences)
        if self.structure.at("states"):  # the forward algorithm then reads memory in order
            order = np.argsort(first)
            first, case = first[order], np.argsort(order)[case]
        return first, case

    def _part(self, rows: Array) -> Part:
        """From one row of each of its cases."""
        structure, viewer = self.structure, self._viewers[self._viewer[rows[0]]]
        numbers, stimulus = np.unique(self._stimulus[rows], return_inverse=True)
        blend = self.viewpoint.beliefs.ladder.blend(
            [self._stimuli[number] for number in numbers], structure.source.subdivisions
        )
        counts = dict.fromkeys(blend.nodes, 1.0)
        if structure.has_expectations:
            counts = dict(self.viewpoint.beliefs.expected_by(as_viewer(viewer)))
            counts |= {node: 0.0 for node in blend.nodes if node not in counts}
        stimuli, place_of = list(counts), {node: at for at, node in enumerate(counts)}
        blend = Blend(
            stimuli, np.array([place_of[node] for node in blend.nodes])[blend.index], blend.weights
        )

        places, prior = self._places(rows, stimuli, viewer)
        angles = {name: bins[rows] for name, bins in self._angles.items()}
        options = [bins for name, bins in angles.items() if is_option(name)]
        situation = Situation(
            period=self.viewpoint.period,
            direction=angles["direction"],
            prior_mean=angles["prior_mean"],
            previous_direction=angles[PREVIOUS_DIRECTION],
            previous_estimate=angles[PREVIOUS_ESTIMATE],
            options=np.reshape(options, (-1, len(rows))),
        )
        return Part(
            situation,
            structure.response.observed(situation, angles["estimate"]),
            stimuli,
            np.array(list(counts.values())) / sum(counts.values()),
            blend,
            stimulus,
            prior,
            self._earlier[rows] if structure.at("strength") else np.zeros(len(rows), int),
            self._shown[rows] if self._reads_dots else None,
            places,
            [nudge for name in places for nudge in self._nudges(name, places[name], rows)],
        )

    def _places(
        self, rows: Array, stimuli: list[Stimulus], viewer: tuple[Any, ...]
    ) -> tuple[dict[str, Any], Array]:
        """`Part.places` and `Part.prior`."""
        splits, prior = self.conditions.splits, np.zeros(len(rows), int)
        who = dict(zip(splits.viewer, viewer, strict=True))
        places: dict[str, Any] = {}
        for parameter in self.structure.parameters:
            name, entries = parameter.name, self._entries[parameter.name][rows]
            if name == KAPPA_PRIOR.name:
                places[name], prior = np.unique(entries, return_inverse=True)
            elif name in splits.by_stimulus:
                shown = (who | dict(changes, coherence=level) for level, changes in stimuli)
                places[name] = np.array([self.conditions.entry_at(name, row) for row in shown])
            elif parameter.components:
                places[name] = entries[0] + np.arange(parameter.components)
            else:
                places[name] = entries[0]
        return places, prior

    def _nudges(self, name: str, place: Any, rows: Array) -> list[Nudge]:
        by_stimulus = name in self.conditions.splits.by_stimulus
        one_for_a_case = name == KAPPA_PRIOR.name or np.ndim(place) == 0
        if one_for_a_case or (by_stimulus and not self.structure.has_expectations):
            return [Nudge((name, 0), name, 1.0, self._entries[name][rows])]
        # Every case depends on all of an array's components, and on all expected stimuli.
        return [
            Nudge((name, at), name, np.where(place == entry, 1.0, 0.0), np.full(len(rows), entry))
            for at, entry in enumerate(np.unique(place).tolist())
        ]
