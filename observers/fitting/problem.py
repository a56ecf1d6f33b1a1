"""One observer and one set of trials, as log-likelihoods to search, to refine and to report."""

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.fitting.climb import Point
from observers.fitting.objective import Objective
from observers.fitting.refine import climb_directly
from observers.fitting.search import SAME_OPTIMUM, highest
from observers.fitting.space import Space
from observers.prediction.design import Design
from observers.prediction.predictor import predictor_for
from observers.prediction.shortcuts import SearchModel, TableModel

_SAMPLED_NUDGE = 0.01  # wide enough that single samples changing bins do not set the gradient


class Problem:
    """`guide` is searched. If that is only rough, the optimum is climbed again on `refining`."""

    def __init__(self, design: Design, evidence: Evidence, space: Space) -> None:
        self.space = space
        self.direct = predictor_for(design, evidence, SearchModel)
        self.exact = predictor_for(design, evidence)
        self.guide, self.refining = Objective(self.direct, space), None
        if rough := evidence.rough():
            kind = TableModel if rough.tabulated else SearchModel
            self.guide = Objective(predictor_for(design, rough, kind), space)
            self.refining = Objective(self.direct, space, _SAMPLED_NUDGE)

    def with_exact_strengths(self, position: Array, simpler: list[Array]) -> Array:
        """Climb on with every trial's own prior, if interpolating them made a difference."""
        exact = Objective(self.exact, self.space, _SAMPLED_NUDGE)
        best = Point(exact.value(position), position)
        if abs(self.direct.log_likelihood(self.space.values(position)) - best.value) > SAME_OPTIMUM:
            best = climb_directly(exact, position)
        return highest([best, *(Point(exact.value(each), each) for each in simpler)]).position

    def monte_carlo(self, position: Array) -> list[float]:
        """The first-order change in the log-likelihood from each replicate of the bank."""
        evidence, values = self.direct.evidence, self.space.values(position)
        if not (replicates := evidence.replicates()):
            return []
        weights = self.direct.counts / self.direct.probabilities(values)
        changes = np.array(
            [weights @ self.direct.with_evidence(each).probabilities(values) for each in replicates]
        )
        return (
            (changes - changes.mean()) * evidence.error_scale / np.sqrt(len(changes) - 1)
        ).tolist()
