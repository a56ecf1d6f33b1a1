"""Hidden states over the trials of a block: the forward algorithm, with its slopes."""

from collections.abc import Hashable

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel
from motionsim.circular import Array
from observers.model.design import Design
from observers.pipeline.states import P_ENTER, P_LEAVE
from observers.trials.order import sequence_of


@kernel
def _advance(chance: float, enter: float, leave: float, steps: int) -> float:
    """The chance of the second state some trials on. No steps means that a block begins."""
    if steps == 1:
        return min((1 - chance) * enter + chance * (1 - leave), 1.0)
    stationary = enter / (enter + leave) if enter else 0.0
    if steps == 0:
        return stationary
    later = stationary + (chance - stationary) * (1 - enter - leave) ** steps
    return min(max(later, 0.0), 1.0)


@kernel
def _forward_with_slopes(
    chances: Array,
    slopes: Array,
    slots: Array,
    cases: Array,
    rates: Array,
    rate_slopes: Array,
    steps: Array,
    width: int,
) -> tuple[Array, Array]:
    """The probability of each trial's response given the earlier ones, and its slopes.

    Trials are in the order shown. Through the state, a trial depends on every entry that its block
    has used. Each has one of `width` slots, and the slopes are (slot, trial).

    Args:
        chances: Of each case's response, as (state, case).
        slopes: Theirs, as (nudge, state, case).
        slots: The slot of each nudge on each trial, and then those of the two rates.
        cases: Each trial's case.
        rates: Each trial's chances of entering and leaving, as (2, trial).
        rate_slopes: The nudges of those.
        steps: The trials since the one before.
        width: How many slots a block may have.
    """
    probabilities, result = np.empty(len(cases)), np.empty((width, len(cases)))
    second, of_second, of_total = 0.0, np.zeros(width), np.zeros(width)
    nudges = len(slopes)
    for trial in range(len(cases)):
        enter, leave, step, case = rates[0, trial], rates[1, trial], steps[trial], cases[trial]
        before = _advance(second, enter, leave, step)
        kept = (1 - enter - leave) ** step if step > 1 else (1 - enter - leave if step else 0.0)
        by_enter = _advance(second, enter + rate_slopes[0, trial], leave, step) - before
        by_leave = _advance(second, enter, leave + rate_slopes[1, trial], step) - before
        for slot in range(width):
            of_second[slot] *= kept
        of_second[uint64(slots[trial, nudges])] += by_enter
        of_second[uint64(slots[trial, nudges + 1])] += by_leave

        in_first, in_second = chances[0, case], chances[1, case]
        total = (1 - before) * in_first + before * in_second
        for slot in range(width):
            of_total[slot] = of_second[slot] * (in_second - in_first)
            of_second[slot] *= in_second
        for nudge in range(nudges):
            to, joint = uint64(slots[trial, nudge]), before * slopes[nudge, 1, case]
            of_total[to] += (1 - before) * slopes[nudge, 0, case] + joint
            of_second[to] += joint

        # Bayes's rule, now that the response is known.
        second, inverse = before * in_second / total, 1 / total
        for slot in range(width):
            change = (of_second[slot] - second * of_total[slot]) * inverse
            of_second[slot] = min(max(change, -1.0), 1.0)  # from a chance of 0, it can explode
        for slot in range(width):
            result[slot, trial] = of_total[slot]
        probabilities[trial] = total
    return probabilities, result


@kernel
def _forward(chances: Array, cases: Array, rates: Array, steps: Array) -> tuple[Array, Array]:
    """Each trial's chance of the second state, and the probability of its response."""
    expected, probabilities, second = np.empty(len(cases)), np.empty(len(cases)), 0.0
    for trial, case in enumerate(cases):
        before = _advance(second, rates[0, trial], rates[1, trial], steps[trial])
        total = (1 - before) * chances[0, case] + before * chances[1, case]
        expected[trial], probabilities[trial] = before, total
        second = before * chances[1, case] / total
    return expected, probabilities


@kernel
def _draw(draws: Array, rates: Array, steps: Array) -> Array:
    states, state = np.empty(len(draws), np.int64), 0
    for trial in range(len(draws)):
        chance = _advance(float(state), rates[0, trial], rates[1, trial], steps[trial])
        states[trial] = state = 1 if draws[trial] < chance else 0
    return states


class Chain:
    """A design's trials in the order shown. Arrays for trials follow that order.

    Args:
        design: With hidden states.
        entries: The entry that each nudge moves in each case.
    """

    def __init__(self, design: Design, entries: dict[Hashable, Array]) -> None:
        self.order, self._steps = sequence_of(design.table)
        self._cases = design.case_of_row[self.order]
        rates = [design.entry_of_row(rate.name)[self.order] for rate in (P_ENTER, P_LEAVE)]
        self._rates = np.array(rates)

        # Number the entries that each block uses from 0: those numbers are their slots.
        self.block_starts = np.flatnonzero(self._steps == 0)
        block, size = np.cumsum(self._steps == 0) - 1, len(design.conditions.entries)
        used = np.array([*(of_case[self._cases] for of_case in entries.values()), *rates])
        codes, rank = np.unique(block * size + used, return_inverse=True)
        first_rank = np.searchsorted(codes, np.arange(len(self.block_starts)) * size)
        self._slots = (rank.reshape(used.shape) - first_rank[block]).astype(np.int32)
        self._row_of_nudge = {nudge: at for at, nudge in enumerate([*entries, P_ENTER, P_LEAVE])}
        slot = np.arange(len(codes)) - first_rank[codes // size]
        self.entries = np.zeros((slot.max() + 1, len(self.block_starts)), int)
        """The entry in each slot of each block. A slot that a block does not use has no slope."""
        self.entries[slot, codes // size] = codes % size
        self._chosen: dict[tuple[Hashable, ...], Array] = {}

    def forward(self, chances: Array, values: Array) -> tuple[Array, Array]:
        """Each trial's chance of the second state given the earlier responses, and the probability
        of its own response, from that of each case's in each state."""
        return _forward(chances, self._cases, values[self._rates], self._steps)

    def slopes(
        self, chances: Array, slopes: dict[Hashable, Array], values: Array, changes: Array
    ) -> tuple[Array, Array]:
        """Each trial's probability, and its slopes as (slot, trial)."""
        nudges = tuple(slopes)
        if nudges not in self._chosen:
            rows = [self._row_of_nudge[nudge] for nudge in (*nudges, P_ENTER, P_LEAVE)]
            self._chosen[nudges] = np.ascontiguousarray(self._slots[rows].T)
        stacked = np.empty((len(slopes), *chances.shape))
        for at, slope in enumerate(slopes.values()):
            stacked[at] = slope
        rates = values[self._rates], changes[self._rates]
        slots, width = self._chosen[nudges], len(self.entries)
        return _forward_with_slopes(
            chances, stacked, slots, self._cases, *rates, self._steps, width
        )

    def in_rows(self, in_order: Array) -> Array:
        """An array for trials, put back in the order of the table's rows."""
        rows = np.empty_like(in_order)
        rows[self.order] = in_order
        return rows

    def draw(self, draws: Array, values: Array) -> Array:
        """Each row's state, 0 or 1, from a uniform number for each row."""
        return self.in_rows(_draw(draws[self.order], values[self._rates], self._steps))
