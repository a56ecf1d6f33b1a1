"""One observer and one set of trials, as log-likelihoods to search, to refine and to report."""

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.fitting.objective import Objective
from observers.fitting.refine import climb_directly
from observers.fitting.search import SAME_OPTIMUM
from observers.fitting.space import Space
from observers.prediction.design import Design
from observers.prediction.predictor import predictor_for
from observers.prediction.shortcuts import SearchModel, SparseModel, TableModel

_RIPPLE = 2.0  # nats, on a few rings
_SAMPLED_NUDGE = 0.01  # wide enough that single samples changing bins do not set the gradient


class Problem:
    """`guide` is searched. If that is only rough, the optimum is climbed again on `refining`."""

    def __init__(self, design: Design, evidence: Evidence, space: Space) -> None:
        self.space, evidence = space, design.structure.fine_enough(evidence)
        rough = evidence.rough()
        kind = SparseModel if rough and rough.tabulated else SearchModel
        self.direct = predictor_for(design, evidence.near(), kind)
        self.exact = predictor_for(design, evidence)
        self.guide, self.refining = Objective(self.direct, space), None
        self.same = SAME_OPTIMUM
        """Nats within which two of the guide's optima are one."""
        if rough:
            self.same = SAME_OPTIMUM if rough.tabulated else _RIPPLE
            kind = TableModel if rough.tabulated else SearchModel
            self.guide = Objective(predictor_for(design, rough, kind), space)
            self.refining = Objective(self.direct, space, _SAMPLED_NUDGE)

    def exact_best(self, position: Array, simpler: list[Array]) -> Array:
        """With no shortcut at all, the best of this position and the simpler observers'."""
        design, evidence = self.exact.design, self.direct.evidence
        if any(model.interpolates for model in self.direct.models):
            # Climb on with every trial's own prior and direction, if that makes a difference.
            plain = (
                self.exact if evidence is self.exact.evidence else predictor_for(design, evidence)
            )
            own = Objective(plain, self.space, _SAMPLED_NUDGE)
            searched = self.direct.log_likelihood(self.space.values(position))
            if abs(searched - own.value(position)) > (_RIPPLE if self.refining else SAME_OPTIMUM):
                position = climb_directly(own, position).position
        elif not self.refining or self.guide.predictor.evidence.tabulated:
            return position
        return max(
            [position, *simpler],
            key=lambda each: self.exact.log_likelihood(self.space.values(each)),
        )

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
