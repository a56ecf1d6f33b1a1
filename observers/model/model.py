"""An observer on some trials: the probability of every response, and its slopes.

The log-likelihood is a sum of terms. A term is a case, or with hidden states a trial, whose
probability then depends on the responses before it. Values are flat arrays with one for each of
the design's entries.
"""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelihoods import Parameter
from likelihoods.evidence import Evidence
from motionsim.circular import BINS, Array, nearest_bin
from observers.model.accuracy import Accuracy, accuracies_for
from observers.model.chain import Chain
from observers.model.design import Design
from observers.model.reporting import PartModel
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.slopes import Sloped, joined
from observers.pipeline.states import STATE_GAIN
from observers.rules import ReadOut

_VALUES_AT_ONCE = 200_000  # outcomes × cases × alternatives, which bounds memory
_TINY = 1e-300  # keeps the logarithm of an impossible response finite


class Terms(NamedTuple):
    """The terms' probabilities, and what nudging the entries does to them.

    Terms come in runs, within which each row of `slopes` belongs to a single entry.
    """

    probabilities: Array
    slopes: Array
    """(row, term)."""
    entries: Array
    """(row, run)."""
    starts: Array
    """The first term of each run."""


class Model:
    """With no `accuracy`, it takes no shortcut."""

    def __init__(
        self, design: Design, evidence: Evidence, accuracy: Accuracy | None = None
    ) -> None:
        self.design, self.evidence = design, evidence
        self.accuracy = accuracy or accuracies_for(design.structure)[-1]
        self.parts = [
            PartModel(design.viewpoint, part, evidence, self.accuracy) for part in design.parts
        ]

    @cached_property
    def chain(self) -> Chain | None:
        return (
            Chain(self.design, self.entry_of_case) if self.design.structure.at("states") else None
        )

    @cached_property
    def term_of_row(self) -> Array:
        if self.chain:
            return self.chain.in_rows(np.arange(len(self.design.table)))
        return self.design.case_of_row

    @cached_property
    def counts(self) -> Array:
        """How many trials each term stands for."""
        return np.bincount(self.term_of_row).astype(float)

    @cached_property
    def entry_of_case(self) -> dict[Hashable, Array]:
        """For each nudge, the entry that it moves in each case; 0 if it moves none there."""
        entries: dict[Hashable, Array] = {}
        start, cases = 0, len(self.design.row_of_case)
        for part in self.design.parts:
            for nudge in part.nudges:
                if nudge.key not in entries:
                    entries[nudge.key] = np.zeros(cases, int)
                entries[nudge.key][start : start + len(part)] = nudge.entry_of_case
            start += len(part)
        return entries

    @cached_property
    def _run_starts(self) -> Array:
        changes = np.diff(list(self.entry_of_case.values()), prepend=-1)
        return np.flatnonzero(changes.any(axis=0))

    def chances(self, values: Array, changes: Array | None = None) -> Sloped:
        """The probability of each case's response, if the observer is in each hidden state.

        It is (state, case). It has slopes if `changes` gives the size of each entry's nudge.
        """
        by_part = [
            model.chances(model.part.values(values, changes), model.part.observed)[:, 0]
            for model in self.parts
        ]
        chances = joined(by_part, axis=1)
        chances.value = np.maximum(chances.value, _TINY)
        return chances

    def probabilities(self, values: Array) -> Array:
        """The probability of each term's response."""
        chances = self.chances(values).value
        return self.chain.forward(chances, values)[1] if self.chain else chances[0]

    def log_likelihood(self, values: Array) -> float:
        return float(self.counts @ np.log(self.probabilities(values)))

    def terms(self, values: Array, changes: Array) -> Terms:
        """The probabilities with their slopes, when each entry is nudged by its `changes`."""
        chances = self.chances(values, changes)
        if self.chain:
            with_slopes = self.chain.slopes(chances.value, chances.slopes, values, changes)
            return Terms(*with_slopes, self.chain.entries, self.chain.block_starts)
        count, starts = len(chances.slopes), self._run_starts
        slopes, entries = np.empty((count, len(self.counts))), np.empty((count, len(starts)), int)
        for row, (nudge, slope) in enumerate(chances.slopes.items()):
            slopes[row], entries[row] = slope[0], self.entry_of_case[nudge][starts]
        return Terms(chances.value[0], slopes, entries, starts)

    def outcomes(self, values: Array) -> Array:
        """Each case's distribution of responses, as (state, case, bin).

        A choice's probability lies in its option's bin.
        """
        by_part = []
        for model in self.parts:
            part, response = model.part, self.design.structure.response
            outcomes, part_values = response.outcomes(part.situation), part.values(values)
            masses = np.zeros((len(model.in_each_state(part_values)), len(part), BINS))
            step = 1 + _VALUES_AT_ONCE // (len(part) * len(part.blend.index))
            for start in range(0, len(outcomes.angle), step):
                some = outcomes.some(slice(start, start + step))
                chances = model.chances(part_values, some).value
                masses[:, np.arange(len(part)), nearest_bin(some.angle)] = chances
            by_part.append(masses)
        return np.concatenate(by_part, axis=1)

    def second_state(self, values: Array) -> Array:
        """Each row's chance of the second hidden state, given the earlier responses."""
        assert self.chain
        return self.chain.in_rows(self.chain.forward(self.chances(values).value, values)[0])

    def _over_states(self, by_state: Array, values: Array) -> Array:
        """From an array (state, case, …) to one (term, …), by weighing the states."""
        if not self.chain:
            return by_state[0]
        first, second = by_state[:, self.design.case_of_row[self.chain.order]]
        weight = self.second_state(values)[self.chain.order]
        return first + weight.reshape(-1, *[1] * (first.ndim - 1)) * (second - first)

    def distributions(self, values: Array) -> Array:
        """Each term's distribution of responses, as (term, bin)."""
        return self._over_states(self.outcomes(values), values)

    def share(self, values: Array, read_outs: Iterable[ReadOut]) -> Array:
        """How often the rule takes any of these read-outs, on each row."""
        by_part = []
        for model in self.parts:
            states = model.in_each_state(model.part.values(values))
            mixtures = [model.percepts.mixture(in_state) for in_state in states]
            by_part.append([sum(mixture[read].value for read in read_outs) for mixture in mixtures])
        return self._over_states(np.concatenate(by_part, axis=1), values)[self.term_of_row]

    @cached_property
    def shortcuts(self) -> Accuracy:
        """Its accuracy, less the shortcuts that make no difference on these trials."""
        structure, accuracy = self.design.structure, self.accuracy
        skips = any(
            rows.layout.skips_directions for part in self.parts for rows in part.rows.values()
        )
        learns = bool(structure.at("strength")) and structure.rule.uses_prior_shape
        return Accuracy(
            ring_spacing=accuracy.ring_spacing,
            tables=accuracy.tables,
            direction_step=accuracy.direction_step if skips else 1,
            few_strengths=accuracy.few_strengths and learns,
            smooth_arcs=accuracy.smooth_arcs and any(m.stretches for m in structure.modifiers),
        )

    @cached_property
    def of_percepts(self) -> list[Parameter]:
        """The parameters that the distributions of percepts depend on."""
        return self._parameters_of(self.design.structure.rule.read_outs)

    @cached_property
    def rugged(self) -> list[Parameter]:
        """Those along which the log-likelihood can have cusps and small peaks.

        A posterior's mode or mean jumps wherever the prior and the likelihood nearly cancel.
        """
        structure = self.design.structure
        if not structure.learns_prior and not structure.at("shape"):
            return []
        if self.accuracy.tables:  # their cusps are only noise
            return []
        read_outs = structure.rule.read_outs
        return self._parameters_of(
            read for read in read_outs if read.uses_evidence and not read.smooth
        )

    @property
    def rippled(self) -> list[Parameter]:
        """Those along which it has ripples, as the ends of arcs cross the edges of bins."""
        modifiers = self.design.structure.modifiers
        return [p for modifier in modifiers if modifier.stretches for p in modifier.parameters]

    def _parameters_of(self, read_outs: Iterable[ReadOut]) -> list[Parameter]:
        stages = (self.parts[0].rows[read_out].masses for read_out in read_outs)
        names = {parameter.name for stage in stages for parameter in stage.parameters}
        if KAPPA_PRIOR.name in names:
            names.add(STATE_GAIN.name)
        return [p for p in self.design.structure.parameters if p.name in names]

    def entry_of_term(self, parameter: Parameter) -> Array:
        rows = self.chain.order if self.chain else self.design.row_of_case
        return self.design.entry_of_row(parameter.name)[rows]
