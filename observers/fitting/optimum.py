"""The maximum-likelihood fit of one observer to one set of trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from likelihoods.evidence import Evidence
from motionsim.circular import Array
from observers.fitting import search
from observers.fitting.climb import Point
from observers.fitting.derivative_free import by_cma, by_nelder_mead
from observers.fitting.options import FitOptions
from observers.fitting.problem import Problem
from observers.fitting.record import Fit, key_of_value
from observers.fitting.refine import refine, settle_directly
from observers.fitting.space import Space
from observers.fitting.starts import spread_starts
from observers.fitting.uncertainty import fitted_values, overall_precision, with_errors
from observers.pipeline.priors import KAPPA_PRIOR
from observers.pipeline.reports import KAPPA_MOTOR
from observers.pipeline.structure import Structure
from observers.prediction.design import Design
from observers.prediction.predictor import predictor_for
from observers.prediction.values import resolve
from observers.trials import Trials

# Sharper motor noise lets a search chase ripples of the 1° grid. The last polish may exceed it.
_SEARCHED_KAPPA_MOTOR = 1000.0


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one fit, apart from the fits of simpler observers."""

    structure: Structure
    evidence: Evidence
    trials: Trials
    options: FitOptions
    held_out: Trials | None = None
    """Trials to score once the fit is made."""
    with_errors: bool = False


def maximise(task: Task, simpler_fits: Sequence[Fit]) -> Fit:
    """`simpler_fits` are those of `task.structure.nested()`."""
    design = Design(task.structure, task.trials, task.options.per)
    problem = Problem(design, task.evidence, space := Space(design, task.options))
    simpler, starts = [], []
    for fit, (_, changes) in zip(simpler_fits, design.structure.nested(), strict=True):
        positions = [space.position({**fit.values, **change}) for change in changes]
        simpler.append(positions[0])
        starts += positions[KAPPA_PRIOR.name in changes[0] :]  # a climb sticks at a flat prior
    best, converged, found = np.zeros(0), True, []
    if space.free.any():
        found = _search(problem, starts, task)
        best, converged = _polish(problem, found, simpler)

    agreeing = max((point.value for point in found), default=0) - problem.same
    fit = Fit(
        n_trials=len(task.trials),
        log_likelihood=problem.exact.log_likelihood(space.values(best)),
        fitted=fitted_values(design, space, best),
        converged=bool(converged),
        starts=len(found),
        starts_agreed=sum(bool(point.value > agreeing) for point in found),
        evaluations=sum(each.evaluations for each in (problem.guide, problem.refining) if each),
    )
    if task.held_out:
        fit = replace(fit, held_out_log_likelihood=_score(task, task.held_out, fit))
    if task.with_errors:
        fitted = with_errors(fit.fitted, problem.guide, best, found)
        precision = overall_precision(fitted, problem.guide, best)
        fit = replace(
            fit, fitted=fitted, precision=precision, monte_carlo=problem.monte_carlo(best)
        )
    return fit


def _search(problem: Problem, nested: list[Array], task: Task) -> list[Point]:
    guide, space, options = problem.guide, problem.space, task.options
    generator = np.random.default_rng(options.seed)
    count = patience = ceil(options.starts * task.structure.effort)
    if task.structure.refines or guide.predictor.evidence.tabulated:  # whose cusps are noise
        patience //= 2
    guide = guide.within(space.lower, space.upper_with(KAPPA_MOTOR, _SEARCHED_KAPPA_MOTOR))
    starts = [
        start.clip(max=guide.upper) for start in nested + spread_starts(space, count, generator)
    ]
    if options.optimizer == "cma":
        return by_cma(guide, starts, generator)
    if options.optimizer == "nelder-mead":
        return by_nelder_mead(guide, starts)
    return search.by_gradient(guide, starts, patience, generator, problem.same)


def _polish(problem: Problem, found: list[Point], simpler: list[Array]) -> tuple[Array, bool]:
    """The best position, which is not below any simpler observer's, and whether it converged."""
    guide = problem.guide
    floors = [Point(guide.value(position), position) for position in simpler]
    if problem.refining and not guide.predictor.evidence.tabulated:  # its cusps are only ripples
        top = refine(problem.refining, guide, sorted(found, key=lambda p: -p.value), simpler)
        top, converged = settle_directly(problem.refining, top)
        return problem.exact_best(top.position, simpler), converged
    top, converged = search.settle(guide, search.highest(found))
    if any(floor.value > top.value for floor in floors):
        top, converged = search.settle(guide, search.highest(floors))
    if problem.refining:
        top = refine(problem.refining, guide, [top, *found], simpler)
    return problem.exact_best(top.position, simpler), converged


def _score(task: Task, trials: Trials, fit: Fit) -> float:
    design = Design(task.structure, trials, task.options.per)
    given = ((key_of_value(each.parameter, each.condition), each.value) for each in fit.fitted)
    return predictor_for(design, task.evidence).log_likelihood(resolve(design, given)[0])
