"""The second half of the pipeline: from percepts to the probability of a response."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array, difference
from observers.model.accuracy import Accuracy
from observers.model.design import Part, Viewpoint
from observers.model.fine import FineLanding, ThroughPrior
from observers.model.landing import AT_HIGH, AT_LOW, Landing, Target
from observers.model.percepts import Percepts
from observers.pipeline.modifiers import LATE_SLOTS, OF_PRIOR, Modifier
from observers.pipeline.reports import Chance
from observers.pipeline.responses import LAPSE, Outcomes, Situation
from observers.pipeline.slopes import Sloped, joined
from observers.pipeline.states import second_state
from observers.rules import ReadOut, likelihood_peak

_NARROW = 4  # bins; the widest arc on which the density can be taken for a line
_NEAR_AN_EDGE = 30  # bins; further from its options' edges, a choice does not feel the bins

SlopedValues = Mapping[str, Sloped]


class _Either(NamedTuple):
    """The fine landing for the cases that are `near` an edge, and the binned one for the rest."""

    near: Array
    fine: Landing
    binned: Landing

    def chance(self, values: SlopedValues, target: Target) -> Sloped:
        fine, binned = self.fine.chance(values, target), self.binned.chance(values, target)
        return self.near * fine + (1 - self.near) * binned


class PartModel:
    """The whole pipeline, for one part's cases."""

    def __init__(
        self, viewpoint: Viewpoint, part: Part, evidence: Evidence, accuracy: Accuracy
    ) -> None:
        self.structure, self.part = viewpoint.structure, part
        self.percepts = Percepts(viewpoint, part, evidence, accuracy)
        stretches = any(modifier.stretches for modifier in self.structure.modifiers)
        self._smooth = accuracy.smooth_arcs and stretches
        read_outs = self.structure.rule.read_outs
        self.rows = {read_out: self.percepts.rows(read_out) for read_out in read_outs}
        self._landings = {read_out: self._landing(read_out) for read_out in read_outs}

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
        # A step that reshapes percepts leaves them with no formula between the bins.
        keeps_shape = ("coherence", *OF_PRIOR, *LATE_SLOTS)
        plain = all(m.slot in keeps_shape for m in structure.modifiers) and self.part.shown is None
        return plain and structure.source.is_continuous

    def _landing(self, read_out: ReadOut) -> Landing | _Either | ThroughPrior:
        response = self.structure.response
        binned = Landing(self.rows[read_out], response)
        if not self.is_finely_resolved(read_out):
            return binned
        near = np.where(self.edge_distances() < _NEAR_AN_EDGE, 1.0, 0.0)
        if not near.any():
            return binned
        if read_out is not likelihood_peak:
            return ThroughPrior(self.structure, self.part, self.percepts, binned, near)
        fine = FineLanding(self.percepts.errors(), response, self.part.situation.direction)
        return fine if near.all() else _Either(near, fine, binned)

    def in_each_state(self, values: SlopedValues) -> list[SlopedValues]:
        return [values, second_state(values)] if self.structure.at("states") else [values]

    def _mixed(self, states: list[SlopedValues], target: Target) -> Sloped:
        """The chance that the rule's percept lands on each arc, as (state, outcome, case).

        Each read-out lands on its own, and the rule then mixes their chances.
        """
        by_read_out: dict[ReadOut, Sloped] = {}
        by_state = []
        for values in states:
            for read_out, landing in self._landings.items():
                # States differ only in their prior's strength, which most read-outs ignore.
                if read_out not in by_read_out or read_out.uses_prior == "shape":
                    by_read_out[read_out] = landing.chance(values, target)
            weighted = list(by_read_out.values())
            if len(weighted) > 1:
                mixture = self.percepts.mixture(values)
                weighted = [mixture[read_out] * by_read_out[read_out] for read_out in mixture]
            by_state.append(sum(weighted[1:], weighted[0])[None])
        return joined(by_state, axis=0)

    def _smoothly_mixed(self, states: list[SlopedValues], target: Target) -> Sloped:
        """The same, if the density is a line across a narrow arc and not flat within each bin.

        The chance is then the arc's width times that of a one-bin arc with the same centre.
        """
        centre, width = (target.low + target.high) / 2, target.high - target.low
        is_narrow = width < _NARROW
        half = np.where(is_narrow, 0.5, width / 2)
        unit = self._mixed(states, target._replace(low=centre - half, high=centre + half))
        chance = unit * (width / (2 * half))
        if target.moving:
            rise = (chance.slopes[AT_HIGH] - chance.slopes[AT_LOW]) / 2
            chance.slopes[AT_LOW] = np.where(is_narrow, unit.value - rise, unit.slopes[AT_LOW])
            chance.slopes[AT_HIGH] = np.where(is_narrow, unit.value + rise, unit.slopes[AT_HIGH])
        return chance

    def _landed(self, states: list[SlopedValues], low: Sloped, high: Sloped) -> Sloped:
        """The `Chance` of a report between two ends, before any report modifier."""
        lapse = min(values[LAPSE.name].value for values in states)
        target = Target(low.value, high.value, bool(low.slopes or high.slopes), lapse)
        chance = (self._smoothly_mixed if self._smooth else self._mixed)(states, target)
        if not target.moving:
            return chance
        # Moving an end of the arc gains or loses the density there.
        at_low, at_high = chance.slopes.pop(AT_LOW), chance.slopes.pop(AT_HIGH)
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
