"""One observer and one set of trials, as log-likelihoods to search, to refine and to report."""

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.fitting.climb import Point, climb
from observers.fitting.objective import Objective
from observers.fitting.options import FitOptions
from observers.fitting.refine import climb_directly
from observers.fitting.search import SAME_OPTIMUM, highest
from observers.fitting.space import Space
from observers.prediction.design import Design
from observers.prediction.model import Model
from observers.structure import Structure
from observers.trials import Trials

_SAMPLED_NUDGE = 0.01  # wide enough that single samples changing bins do not set the gradient


class Problem:
    def __init__(
        self, structure: Structure, evidence: Evidence, trials: Trials, options: FitOptions
    ) -> None:
        self.design = design = Design.of(trials, structure.learning)
        parameters = structure.parameters(design.has_prior)
        self.space = Space(parameters, design, options.fixed, options.bounds)
        self.exact = Model(structure, evidence, design)
        self.direct = Model(structure, evidence, design, searching=True)
        rough = evidence.rough()
        self.rough = rough and Model(structure, rough, design.coarsened(), searching=True)

    def objectives(self, counts: Array) -> tuple[Objective, Objective | None]:
        """The one to search, and the one to refine on if that is only a rough guide."""
        if not self.rough:
            return Objective(self.direct, self.space, counts), None
        refining = Objective(self.direct, self.space, counts, _SAMPLED_NUDGE)
        return Objective(self.rough, self.space, counts), refining

    def logs(self, position: Array) -> Array:
        return self.exact.log_probabilities(self.space.values(position))

    def with_exact_learning(self, position: Array, logs: Array, simpler: list[Array]) -> Array:
        """Climb on with every trial's own prior, if interpolating them made a difference."""
        counts = self.design.counts()
        exact = Objective(self.exact, self.space, counts, _SAMPLED_NUDGE)
        best = Point(counts @ logs, position)
        interpolated = self.direct.log_probabilities(self.space.values(position))
        if abs(counts @ interpolated - best.value) > SAME_OPTIMUM:
            best = climb_directly(exact, position)
        return highest([best, *(Point(exact.value(each), each) for each in simpler)]).position

    def monte_carlo(self, position: Array, logs: Array) -> list[float]:
        """The first-order change in the log-likelihood from each replicate of the bank."""
        evidence, values = self.exact.evidence, self.space.values(position)
        models = map(self.direct.with_evidence, evidence.replicates())
        ratios = (np.exp(model.log_probabilities(values) - logs) for model in models)
        changes = np.array([self.design.counts() @ ratio for ratio in ratios])
        if not changes.size:
            return []
        scale = evidence.error_scale / np.sqrt(len(changes) - 1)
        return ((changes - changes.mean()) * scale).tolist()

    def held_out(self, fold_of_trial: Array, start: Array) -> float:
        """Each fold's log-likelihood under the fit to the others, summed."""
        total = 0.0
        for fold in np.unique(fold_of_trial):
            position = start
            if start.size:
                guide, refining = self.objectives(self.design.counts(fold_of_trial != fold))
                position = climb(guide, start, 1e-3).position
                position = climb_directly(refining, position).position if refining else position
            total += self.design.counts(fold_of_trial == fold) @ self.logs(position)
        return float(total)
