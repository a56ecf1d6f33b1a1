"""The probability of every response in a design, from a model for each of its parts."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Self

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import BINS, Array, nearest_bin
from observers.pipeline.modifiers import Values
from observers.pipeline.states import P_ENTER, P_LEAVE, expected_states, second_state
from observers.prediction.design import Design
from observers.prediction.shortcuts import QuickModel
from observers.rules import ReadOut
from observers.trials.order import sequence_of

_VALUES_AT_ONCE = 1_000_000


class Predictor:
    """Here a value is an array, with an entry for each of the parameter's conditions.

    The log-likelihood is a sum of terms, which without hidden states are the cases.
    """

    def __init__(self, design: Design, evidence: Evidence, kind: type[QuickModel]) -> None:
        self.design = design
        self.evidence = evidence = design.structure.fine_enough(evidence)
        self.models = [kind(design.structure, evidence, part.cases) for part in design.parts]
        self.term_of_trial = design.case_of_trial
        self.counts = np.bincount(self.term_of_trial).astype(float)
        """How many trials each term stands for."""

    def with_evidence(self, evidence: Evidence) -> Self:
        other = copy(self)
        other.evidence, other.models = evidence, [m.with_evidence(evidence) for m in self.models]
        return other

    def _parts(self, values: Values, state: int) -> Iterator[tuple[QuickModel, Values]]:
        for model, part in zip(self.models, self.design.parts, strict=True):
            yield model, second_state(part.own(values)) if state else part.own(values)

    def chances(self, values: Values, state: int = 0) -> Array:
        """Of each case's response, in one state."""
        parts = self._parts(values, state)
        chances = [model.chance(own, model.cases.low, model.cases.high) for model, own in parts]
        return np.maximum(np.concatenate(chances) if chances[1:] else chances[0], 1e-300)

    def probabilities(self, values: Values) -> Array:
        """Of each term's response."""
        return self.chances(values)

    def log_likelihood(self, values: Values) -> float:
        return float(self.counts @ np.log(self.probabilities(values)))

    def by_condition(
        self, values: Values, moved: Values, name: str, condition_of_case: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Probabilities with one parameter moved, and the one condition that each term felt."""
        yield self.probabilities(moved), condition_of_case

    def outcomes(self, values: Values, state: int = 0) -> Array:
        """Each case's distribution (case, bin) in one state. A choice lies in its option's bin."""
        found = []
        for model, own in self._parts(values, state):
            count, (responses, low, high) = len(model.cases.low), model.cases.outcomes()
            masses, step = np.zeros((count, BINS)), 1 + _VALUES_AT_ONCE // count
            for some in (slice(start, start + step) for start in range(0, len(low), step)):
                masses[np.arange(count), nearest_bin(responses[some])] = model.chance(
                    own, low[some], high[some]
                )
            found.append(masses)
        return np.concatenate(found)

    def distributions(self, values: Values) -> Array:
        """Of each term's response, as (term, bin)."""
        return self.outcomes(values)

    def share(self, values: Values, read_outs: Iterable[ReadOut], state: int = 0) -> Array:
        """How often the rule takes any of these read-outs, on each trial."""
        found = [
            sum((model.mixture(own)[each] for each in read_outs), np.zeros(len(model.cases.low)))
            for model, own in self._parts(values, state)
        ]
        return np.concatenate(found)[self.design.case_of_trial]


class StatesPredictor(Predictor):
    """With hidden states a term is a trial, whose probability depends on those before it."""

    def __init__(self, design: Design, evidence: Evidence, kind: type[QuickModel]) -> None:
        super().__init__(design, evidence, kind)
        table = design.trials.table
        self.term_of_trial, self.counts = np.arange(len(table)), np.ones(len(table))
        self._order, self._steps = sequence_of(table)
        self._last: tuple[Values, Array] | None = None

    def chain(self, values: Values) -> tuple[Array, Array, Array, Array]:
        """Each trial's chances of entering and leaving, and the trials' order and spacing."""
        level = self.design.level_of_trial
        enter, leave = (
            values[p.name][level[p.name][: len(self.counts)]] for p in (P_ENTER, P_LEAVE)
        )
        return enter, leave, self._order, self._steps

    def _in_each_state(self, values: Values) -> Array:
        return np.array(
            [self.chances(values, state)[self.design.case_of_trial] for state in (0, 1)]
        )

    def expected(self, values: Values) -> Array:
        """Each trial's chance of the second state, given the earlier responses."""
        return expected_states(self._in_each_state(values), *self.chain(values))

    def _forward(self, chances: Array, values: Values) -> Array:
        return chances[0] + expected_states(chances, *self.chain(values)) * (
            chances[1] - chances[0]
        )

    def probabilities(self, values: Values) -> Array:
        self._last = values, self._in_each_state(values)
        return np.maximum(self._forward(self._last[1], values), 1e-300)

    def by_condition(
        self, values: Values, moved: Values, name: str, condition_of_case: Array
    ) -> Iterator[tuple[Array, Array]]:
        # A trial feels every condition through the state, so only its own chances are shared.
        if self._last is None or self._last[0] is not values:
            self._last = values, self._in_each_state(values)
        changed, condition = (
            self._in_each_state(moved),
            condition_of_case[self.design.case_of_trial],
        )
        for each in np.flatnonzero(moved[name] != values[name]):
            chances = np.where(condition == each, changed, self._last[1])
            own = np.where(np.arange(len(values[name])) == each, moved[name], values[name])
            yield (
                np.maximum(self._forward(chances, {**values, name: own}), 1e-300),
                0 * condition + each,
            )

    def distributions(self, values: Values) -> Array:
        first, second = (
            self.outcomes(values, state)[self.design.case_of_trial] for state in (0, 1)
        )
        return first + self.expected(values)[:, None] * (second - first)

    def share(self, values: Values, read_outs: Iterable[ReadOut], state: int = 0) -> Array:
        first, second = (Predictor.share(self, values, read_outs, each) for each in (0, 1))
        return first + self.expected(values) * (second - first)


def predictor_for(
    design: Design, evidence: Evidence, kind: type[QuickModel] = QuickModel
) -> Predictor:
    return (StatesPredictor if design.structure.at("states") else Predictor)(design, evidence, kind)
