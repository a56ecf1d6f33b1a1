"""The second half of the pipeline: from percepts to the probability of a response."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array, difference
from observers.model.accuracy import Accuracy
from observers.model.design import Part, Viewpoint
from observers.model.landing import AT_HIGH, AT_LOW, FineLanding, Landing
from observers.model.percepts import Percepts
from observers.pipeline.modifiers import Modifier
from observers.pipeline.reports import Chance
from observers.pipeline.responses import LAPSE, Outcomes, Situation
from observers.pipeline.slopes import Sloped, joined
from observers.pipeline.states import second_state
from observers.rules import ReadOut, likelihood_peak

_NARROW = 4  # bins; the widest arc on which the density can be taken for a line
_NEAR_AN_EDGE = 30  # bins; further from its options' edges, a choice does not feel the bins

SlopedValues = Mapping[str, Sloped]


class _Path(NamedTuple):
    """One term of a read-out's chance."""

    landing: Landing
    factor: Array | None = None
    """For each case, if it is not 1."""


class PartModel:
    """The whole pipeline, for one part's cases."""

    def __init__(
        self, viewpoint: Viewpoint, part: Part, evidence: Evidence, accuracy: Accuracy
    ) -> None:
        self.structure, self.part = viewpoint.structure, part
        self.percepts = Percepts(viewpoint, part, evidence, accuracy)
        stretches = any(modifier.stretches for modifier in self.structure.modifiers)
        self._smooth = accuracy.smooth_arcs and stretches
        self.paths = {read: self._paths(read) for read in self.structure.rule.read_outs}

    def edge_distances(self) -> Array:
        """For choices: the bins from each case's direction to the nearest edge between options."""
        situation = self.part.situation
        edges = self.structure.response.outcomes(situation).low
        return np.abs(difference(edges, situation.direction)).min(axis=0)

    def is_finely_resolved(self, read_out: ReadOut) -> bool:
        """Whether its choices are right even when the evidence is narrower than a bin."""
        structure = self.structure
        if not structure.response.resolves_fractions or not read_out.follows_peak:
            return False
        plain = not structure.at("evidence") and self.part.shown is None
        return plain and structure.source.is_continuous

    def _paths(self, read_out: ReadOut) -> list[_Path]:
        response, rows = self.structure.response, self.percepts.rows
        binned = _Path(Landing(rows(read_out), response))
        if not self.is_finely_resolved(read_out):
            return [binned]
        near = np.where(self.edge_distances() < _NEAR_AN_EDGE, 1.0, 0.0)
        if not near.any():
            return [binned]
        errors = rows(likelihood_peak, with_direction=False)
        fine = _Path(FineLanding(errors, response, self.part.situation.direction), near)
        if read_out is likelihood_peak:
            return [fine] if near.all() else [binned._replace(factor=1 - near), fine]
        # Bins blur a posterior's mode or mean as they blur the peak. It matters only for narrow
        # evidence, when the three nearly coincide. So add what the peak loses by them.
        return [binned, fine, _Path(Landing(rows(likelihood_peak), response), -near)]

    def in_each_state(self, values: SlopedValues) -> list[SlopedValues]:
        return [values, second_state(values)] if self.structure.at("states") else [values]

    def _landed(self, states: list[SlopedValues], low: Sloped, high: Sloped) -> Sloped:
        """The chance that the rule's percept lands on each arc, as (state, outcome, case)."""
        lapse = min(values[LAPSE.name].value for values in states)
        ends, stretch = (low.value, high.value), None
        if self._smooth:
            # An arc that is one bin wide interpolates the density at its centre.
            centre, width = (low.value + high.value) / 2, high.value - low.value
            unstretched = np.where(width < _NARROW, 1.0, width)
            ends, stretch = (
                (centre - unstretched / 2, centre + unstretched / 2),
                width / unstretched,
            )
        arcs = *ends, bool(low.slopes or high.slopes), lapse
        by_read_out: dict[ReadOut, Sloped] = {}
        by_state = []
        for values in states:
            for read_out, paths in self.paths.items():
                # States differ only in their prior's strength, which most read-outs ignore.
                if read_out not in by_read_out or read_out.uses_prior == "shape":
                    by_read_out[read_out] = _sum_of(paths, values, *arcs)
            if len(by_read_out) == 1:
                (total,) = by_read_out.values()
            else:
                mixture = self.percepts.mixture(values)
                first, *others = (mixture[read] * by_read_out[read] for read in mixture)
                total = sum(others, first)
            by_state.append(total[None])
        chance = joined(by_state, axis=0)
        at_low, at_high = chance.slopes.pop(AT_LOW, 0.0), chance.slopes.pop(AT_HIGH, 0.0)
        if stretch is not None:
            rise, is_narrow = stretch * (at_high - at_low) / 2, width < _NARROW
            at_low = np.where(is_narrow, chance.value - rise, at_low)
            at_high = np.where(is_narrow, chance.value + rise, at_high)
            chance *= stretch
        # Moving an end of the arc gains or loses the density there.
        return chance + Sloped(0.0, high.slopes) * at_high + Sloped(0.0, low.slopes) * -at_low

    def chances(self, values: SlopedValues, outcomes: Outcomes) -> Sloped:
        """The probability of these responses, as (state, outcome, case)."""
        states = self.in_each_state(values)
        chance: Chance = partial(self._landed, states)
        for modifier in self.structure.at("report"):
            chance = partial(_modified, modifier, values, chance, self.part.situation)
        reported = chance(Sloped(outcomes.low), Sloped(outcomes.high))
        if (reported.value < 0).any():  # interpolation can dip below 0
            reported *= np.where(reported.value < 0, 0.0, 1.0)
        lapse = joined([state[LAPSE.name][None, None, None] for state in states], axis=0)
        return (1 - lapse) * reported + lapse * outcomes.guess


def _modified(
    modifier: Modifier,
    values: SlopedValues,
    chance: Chance,
    situation: Situation,
    low: Sloped,
    high: Sloped,
) -> Sloped:
    return modifier(values, chance, low, high, situation)


def _sum_of(paths: list[_Path], values: SlopedValues, *arcs: Any) -> Sloped:
    chances = []
    for landing, factor in paths:
        chance = landing.chance(values, *arcs)
        chances.append(chance if factor is None else chance * factor)
    return sum(chances[1:], chances[0])
