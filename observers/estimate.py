"""The maximum-likelihood fit of one observer to one set of trials."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from likelihoods.evidence import Evidence
from motionsim import InputError
from motionsim.circular import Array
from observers import search
from observers.climb import Point, climb
from observers.design import Design, Values
from observers.model import Model
from observers.objective import Objective
from observers.options import FitOptions
from observers.parameters import KAPPA_MOTOR, KAPPA_PRIOR
from observers.space import Space
from observers.structure import Structure
from observers.trials import Trials

_RIVAL_WITHIN = 30.0  # nats on rough tables, within which an optimum may really be the best
_REFINING_GAINS = 6.0  # nats that leaving the tables is seldom seen to exceed
# Sharper motor noise lets a search chase ripples of the 1° grid. The last polish may exceed it.
_SEARCHED_KAPPA_MOTOR = 1000.0
_SAMPLED_NUDGE = 0.01  # wide enough that single samples changing bins do not set the gradient


@dataclass(frozen=True)
class Estimate:
    parameter: str
    condition: str
    value: float
    se: float
    at_bound: bool
    fixed: bool


@dataclass(frozen=True)
class Fit:
    n_trials: int
    log_likelihood: float
    estimates: list[Estimate]
    converged: bool
    starts: int
    starts_agreed: int
    evaluations: int
    monte_carlo: list[float]
    """Each group of samples' part in the error. The standard error is their root sum of squares."""
    held_out_log_likelihood: float | None

    @property
    def values(self) -> Values:
        names = dict.fromkeys(estimate.parameter for estimate in self.estimates)
        return {n: np.array([e.value for e in self.estimates if e.parameter == n]) for n in names}


class _Problem:
    """Three views of one log-likelihood: to search, to refine, and to report."""

    def __init__(
        self, structure: Structure, evidence: Evidence, trials: Trials, options: FitOptions
    ) -> None:
        self.design = design = Design.of(trials, structure.learning)
        parameters = structure.parameters(design.has_prior)
        self.space = Space(parameters, design, options.fixed, options.bounds)
        self.exact = Model(structure, evidence, design)
        self.direct = Model(structure, evidence, design, searching=True)
        rough = evidence.rough()
        self.rough = self.direct.with_evidence(rough) if rough else None

    def objectives(self, counts: Array) -> tuple[Objective, Objective | None]:
        if not self.rough:
            return Objective(self.direct, self.space, counts), None
        refining = Objective(self.direct, self.space, counts, _SAMPLED_NUDGE)
        return Objective(self.rough, self.space, counts), refining

    def logs(self, position: Array) -> Array:
        return self.exact.log_probabilities(self.space.values(position))


def estimate(
    structure: Structure,
    evidence: Evidence,
    trials: Trials,
    options: FitOptions,
    nested: list[tuple[Values, dict[str, float]]],
) -> Fit:
    """`nested` has simpler observers' optima, and the values that make this observer each one."""
    problem = _Problem(structure, evidence, trials, options)
    space, counts = problem.space, problem.design.counts()
    guide, refining = problem.objectives(counts)
    simpler = [space.position({**values, **equal}) for values, equal in nested]
    best, converged, found = np.zeros(0), True, []
    if space.free.any():
        guide.upper = space.upper_with(KAPPA_MOTOR, _SEARCHED_KAPPA_MOTOR)
        found = _search(guide, structure, nested, options)
        guide.upper = space.upper
        floors = [Point(guide.value(position), position) for position in simpler]
        top, converged = search.settle(guide, search.highest(found))
        if any(floor.value > top.value for floor in floors):
            top, converged = search.settle(guide, search.highest(floors))
        best = (
            _refine(refining, guide, [top, *found], simpler).position if refining else top.position
        )

    logs = problem.logs(best)
    if structure.learning or refining:  # the search was on an approximation
        for position in simpler:
            if counts @ (others := problem.logs(position)) > counts @ logs:
                best, logs = position, others
    highest = max((point.value for point in found), default=0)
    errors = search.standard_errors(guide, best) if found else best
    return Fit(
        n_trials=len(trials),
        log_likelihood=float(counts @ logs),
        estimates=_estimates(space, best, errors),
        converged=bool(converged),
        starts=len(found),
        starts_agreed=sum(bool(point.value > highest - search.SAME_OPTIMUM) for point in found),
        evaluations=guide.evaluations + (refining.evaluations if refining else 0),
        monte_carlo=_monte_carlo(problem, best, counts, logs),
        held_out_log_likelihood=_held_out(problem, trials, best, options)
        if options.folds
        else None,
    )


def _search(
    objective: Objective,
    structure: Structure,
    nested: list[tuple[Values, dict[str, float]]],
    options: FitOptions,
) -> list[Point]:
    space, generator = objective.space, np.random.default_rng(options.seed)
    starts = []
    for values, equal in nested:
        starts.append(space.position({**values, **equal}))
        # An added parameter may have no slope where it vanishes, so start it higher up too.
        for added in (p for p in space.parameters if p.name in equal and p is not KAPPA_PRIOR):
            starts += [space.position({**values, added.name: end}) for end in added.typical]
            if added.most == 1 and structure.modifiers:  # a mixture can afford a far sharper prior
                starts += [
                    space.position({**values, added.name: end, "kappa_prior": 1e3})
                    for end in (0.9, 0.999)
                ]
    # A reshaped prior brings optima of its own, while learning keeps those that it had.
    share = 1.5 if structure.modifiers else 0.3 if structure.learning else 1
    spread = ceil(options.starts * share)
    starts += space.spread_starts(spread, generator)
    starts = [start.clip(max=objective.upper) for start in starts]
    if options.optimizer == "cma":
        return search.by_cma(objective, starts, generator)
    if options.optimizer == "nelder-mead":
        return search.by_nelder_mead(objective, starts)
    return search.by_gradient(objective, starts, spread, generator)


def _refine(
    objective: Objective, guide: Objective, found: list[Point], simpler: list[Array]
) -> Point:
    """Climb without tables, from each optimum that the tables cannot rule out."""
    rivals: list[Point] = []
    for point in sorted(found, key=lambda point: -point.value):
        distinct = all(abs(point.value - rival.value) > 1 for rival in rivals)
        if distinct and point.value > found[0].value - _RIVAL_WITHIN and len(rivals) < 3:
            rivals.append(point)
    direct = [Point(objective.value(rival.position), rival.position) for rival in rivals]
    best, *others = sorted(direct, key=lambda point: -point.value)
    best = climb(objective, best.position, 0.03, 20)
    for other in others:
        if other.value > best.value - _REFINING_GAINS:
            best = search.highest([best, climb(objective, other.position, 0.03, 20)])
    for position in simpler:
        if objective.value(position) > best.value:
            best = climb(objective, position, 0.03, 20)
    # Only the prior's strengths have cusps, and only they are cheap to scan without tables.
    errors = search.coordinate_errors(guide.slope(best.position).information)
    errors *= objective.space.belongs_to(KAPPA_PRIOR)[objective.space.free]
    for _ in range(3):
        scanned = search.scan(objective, best, errors)
        if scanned.value < best.value + search.SAME_OPTIMUM:
            return scanned
        best = climb(objective, scanned.position, 0.03, 20)
    return best


def _estimates(space: Space, position: Array, scale_errors: Array) -> list[Estimate]:
    errors, at_bound = np.full(len(space.entries), np.nan), np.zeros(len(space.entries), bool)
    errors[space.free] = scale_errors
    at_bound[space.free] = (position <= space.lower) | (position >= space.upper)
    columns = space.entries, space.flat_values(position), errors, at_bound, space.free
    return [
        Estimate(p.name, condition, float(value), p.error(value, error), bool(bound), not free)
        for (p, condition), value, error, bound, free in zip(*columns, strict=True)
    ]


def _monte_carlo(problem: _Problem, position: Array, counts: Array, logs: Array) -> list[float]:
    """The first-order change in the log-likelihood from each replicate of the bank."""
    evidence, values = problem.exact.evidence, problem.space.values(position)
    models = map(problem.direct.with_evidence, evidence.replicates())
    changes = np.array(
        [counts @ np.exp(model.log_probabilities(values) - logs) for model in models]
    )
    if not changes.size:
        return []
    return ((changes - changes.mean()) * evidence.error_scale / np.sqrt(len(changes) - 1)).tolist()


def assign_folds(trials: Trials, folds: int, seed: int) -> Array:
    """Each trial's fold. Whole blocks are dealt out in turn, one prior after another."""
    table, subject = trials.table, trials.subjects[0]
    blocks = table.groupby("block")["prior"].first()
    if not trials.has_blocks or len(blocks) < 2:
        raise InputError(
            f"Cross-validation holds out whole blocks, and subject {subject} has only one. "
            "Name the column with --column block=NAME."
        )
    dealt = blocks.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    fold = table["block"].map({block: at % folds for at, block in enumerate(dealt)})
    for column in ("prior", "coherence"):
        spread = fold.groupby(table[column]).nunique()
        if spread.min() < 2:
            raise InputError(
                f"Subject {subject} has {column} {spread.idxmin()} in only one fold of blocks, "
                "so nothing is left to fit it to when that fold is held out."
            )
    return fold.to_numpy()


def _held_out(problem: _Problem, trials: Trials, start: Array, options: FitOptions) -> float:
    assert options.folds
    fold_of_trial, total = assign_folds(trials, options.folds, options.seed), 0.0
    for fold in np.unique(fold_of_trial):
        guide, refining = problem.objectives(problem.design.counts(fold_of_trial != fold))
        position = climb(guide, start, 1e-3).position if start.size else start
        if refining and start.size:
            position = climb(refining, position, 0.03, 20).position
        total += problem.design.counts(fold_of_trial == fold) @ problem.logs(position)
    return float(total)
