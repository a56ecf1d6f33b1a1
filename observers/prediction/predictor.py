"""The probability of every response in a design, from a model for each of its parts."""

from collections.abc import Iterable, Iterator
from copy import copy

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import BINS, Array, nearest_bin
from observers.pipeline.modifiers import Values
from observers.prediction.design import Design
from observers.prediction.shortcuts import QuickModel
from observers.rules import ReadOut

_VALUES_AT_ONCE = 1_000_000


class Predictor:
    """Here a value is an array, with an entry for each of the parameter's conditions.

    The log-likelihood is a sum of terms, which are cases.
    """

    def __init__(
        self, design: Design, evidence: Evidence, kind: type[QuickModel] = QuickModel
    ) -> None:
        self.design, self.evidence = design, evidence
        self.models = [kind(design.structure, evidence, part.cases) for part in design.parts]
        self.term_of_trial = design.case_of_trial
        self.counts = np.bincount(self.term_of_trial).astype(float)
        """How many trials each term stands for."""

    def with_evidence(self, evidence: Evidence) -> "Predictor":
        other = copy(self)
        other.evidence, other.models = evidence, [m.with_evidence(evidence) for m in self.models]
        return other

    def probabilities(self, values: Values) -> Array:
        """Of each term's response."""
        pairs = zip(self.models, self.design.parts, strict=True)
        chances = [m.chance(part.own(values), m.cases.low, m.cases.high) for m, part in pairs]
        return np.maximum(np.concatenate(chances), 1e-300)

    def by_condition(
        self, values: Values, moved: Values, name: str, condition_of_case: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Probabilities with one parameter moved, and the one condition that each term felt."""
        yield self.probabilities(moved), condition_of_case

    def log_likelihood(self, values: Values) -> float:
        return float(self.counts @ np.log(self.probabilities(values)))

    def distributions(self, values: Values) -> Array:
        """Of each case's response, as (case, bin). A choice lies in its option's bin."""
        found = []
        for model, part in zip(self.models, self.design.parts, strict=True):
            own, count = part.own(values), len(model.cases.low)
            (responses, low, high), masses = model.cases.outcomes(), np.zeros((count, BINS))
            step = 1 + _VALUES_AT_ONCE // count
            for some in (slice(start, start + step) for start in range(0, len(low), step)):
                masses[np.arange(count), nearest_bin(responses[some])] = model.chance(
                    own, low[some], high[some]
                )
            found.append(masses)
        return np.concatenate(found)

    def share(self, values: Values, read_outs: Iterable[ReadOut]) -> Array:
        """How often the rule takes any of these read-outs, on each trial."""
        found = []
        for model, part in zip(self.models, self.design.parts, strict=True):
            mixture = model.mixture(part.own(values))
            found.append(sum((mixture[each] for each in read_outs), np.zeros(len(model.cases.low))))
        return np.concatenate(found)[self.design.case_of_trial]
