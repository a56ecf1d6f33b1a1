"""The maximum-likelihood fit of one observer to one set of trials."""

from math import ceil

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.fitting import search
from observers.fitting.climb import Point
from observers.fitting.derivative_free import by_cma, by_nelder_mead
from observers.fitting.folds import assign_folds
from observers.fitting.objective import Objective
from observers.fitting.options import FitOptions
from observers.fitting.problem import Problem
from observers.fitting.record import Estimate, Fit
from observers.fitting.refine import refine
from observers.fitting.space import Space
from observers.fitting.starts import Nested, nested_starts, spread_starts
from observers.parameters import KAPPA_MOTOR
from observers.structure import Structure
from observers.trials import Trials

# Sharper motor noise lets a search chase ripples of the 1° grid. The last polish may exceed it.
_SEARCHED_KAPPA_MOTOR = 1000.0


def estimate(
    structure: Structure, evidence: Evidence, trials: Trials, options: FitOptions, nested: Nested
) -> Fit:
    problem = Problem(structure, evidence, trials, options)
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
        if refining:
            top = refine(refining, guide, [top, *found], simpler)
        best = top.position

    logs = problem.logs(best)
    if structure.learning and found:  # the search interpolated it
        best = problem.with_exact_learning(best, logs, simpler)
        logs = problem.logs(best)
    held_out = None
    if options.folds:
        held_out = problem.held_out(assign_folds(trials, options.folds, options.seed), best)
    agreeing = max((point.value for point in found), default=0) - search.SAME_OPTIMUM
    return Fit(
        n_trials=len(trials),
        log_likelihood=float(counts @ logs),
        estimates=_estimates(space, best, search.standard_errors(guide, best) if found else best),
        converged=bool(converged),
        starts=len(found),
        starts_agreed=sum(bool(point.value > agreeing) for point in found),
        evaluations=guide.evaluations + (refining.evaluations if refining else 0),
        monte_carlo=problem.monte_carlo(best, logs),
        held_out_log_likelihood=held_out,
    )


def _search(
    objective: Objective, structure: Structure, nested: Nested, options: FitOptions
) -> list[Point]:
    space, generator = objective.space, np.random.default_rng(options.seed)
    # A reshaped prior brings optima of its own, while learning keeps those that it had.
    count = ceil(
        options.starts * (1.5 if structure.modifiers else 0.3 if structure.learning else 1)
    )
    starts = nested_starts(space, structure, nested) + spread_starts(space, count, generator)
    starts = [start.clip(max=objective.upper) for start in starts]
    if options.optimizer == "cma":
        return by_cma(objective, starts, generator)
    if options.optimizer == "nelder-mead":
        return by_nelder_mead(objective, starts)
    return search.by_gradient(objective, starts, count, generator)


def _estimates(space: Space, position: Array, scale_errors: Array) -> list[Estimate]:
    errors, at_bound = np.full(len(space.entries), np.nan), np.zeros(len(space.entries), bool)
    errors[space.free] = scale_errors
    at_bound[space.free] = (position <= space.lower) | (position >= space.upper)
    columns = space.entries, space.flat_values(position), errors, at_bound, space.free
    return [
        Estimate(p.name, condition, float(value), p.error(value, error), bool(bound), not free)
        for (p, condition), value, error, bound, free in zip(*columns, strict=True)
    ]
