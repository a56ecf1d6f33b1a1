"""The maximum-likelihood fit of one observer to one set of trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from likelihoods.evidence import GROUPS, Evidence
from motionsim.circular import Array
from observers.fitting import search
from observers.fitting.derivative_free import by_cma, by_nelder_mead
from observers.fitting.objective import Objective
from observers.fitting.options import FitOptions
from observers.fitting.record import Fit, fitted_values
from observers.fitting.refine import not_below, over_ripples, refine
from observers.fitting.resolution import check_resolved
from observers.fitting.space import Space
from observers.fitting.surface import Point, highest
from observers.fitting.twins import with_states_in_order
from observers.fitting.uncertainty import with_errors
from observers.model.accuracy import accuracies_for
from observers.model.beliefs import Beliefs
from observers.model.design import Design, Viewpoint, table_of
from observers.model.model import Model
from observers.pipeline.responses import KAPPA_MOTOR
from observers.pipeline.structure import Structure
from observers.trials import Trials

# Sharper motor noise lets a search chase ripples of the 1° grid. The last polish may exceed it.
_SEARCHED_KAPPA_MOTOR = 1000.0
_LARGE_BLOCK = 30_000_000  # bytes


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one fit, apart from the fits of simpler observers."""

    structure: Structure
    evidence: Evidence
    beliefs: Beliefs
    trials: Trials
    options: FitOptions
    held_out: Array | None = None
    """Whether each trial is kept out of the fit."""
    is_reported: bool = False
    """Whether it was asked for, and so needs its intervals or its held-out score. If not, it is
    only a start for other fits."""


def maximise(task: Task, simpler_fits: Sequence[Fit]) -> Fit:
    """`simpler_fits` are those of `task.structure.nested()`."""
    _keep_freed_memory()
    structure = task.structure.suited_to(task.trials)
    viewpoint = Viewpoint.on(structure, task.trials, task.options.per, task.beliefs)
    table = table_of(task.trials, structure)
    design = Design(viewpoint, table if task.held_out is None else table[~task.held_out])
    space = Space(viewpoint.conditions, task.options)
    coarse, near, exact = _objectives(design, task.evidence, space)
    objectives = list(dict.fromkeys([coarse, near, exact]))

    starts, simpler = [space.position_of(values) for values in structure.starts], []
    for fit, nested in zip(simpler_fits, structure.nested(), strict=True):
        starts += [space.position_of({**fit.values, **change}) for change in nested.starts]
        simpler.append(space.position_of({**fit.values, **nested.equal}))
    ends: list[Point] = []
    if not len(space.free):  # every value is fixed
        top, converged = exact.point(space.lower), True
    else:
        ends = _search(coarse, starts, task)
        top, converged = _best(objectives, ends, [coarse.point(position) for position in simpler])
        top = over_ripples(exact, top, np.random.default_rng(task.options.seed))
        top = with_states_in_order(exact, top)

    values = space.values(top.position)
    agreeing = max((end.value for end in ends), default=0) - coarse.tie
    fit = Fit(
        n_trials=len(design.table),
        log_likelihood=top.value,
        fitted=fitted_values(space, top.position),
        converged=converged,
        starts=len(ends),
        starts_agreed=sum(end.value > agreeing for end in ends),
        evaluations=sum(objective.evaluations for objective in objectives),
    )
    if not task.is_reported:
        return fit
    if task.held_out is not None:
        held_out = Model(Design(viewpoint, table[task.held_out]), task.evidence)
        return replace(fit, held_out_log_likelihood=held_out.log_likelihood(values))
    check_resolved(exact.model, values)
    fit = with_errors(fit, coarse, near, top.position, ends)
    return replace(fit, monte_carlo=_monte_carlo(near.model, values))


def _keep_freed_memory() -> None:
    """Linux's allocator hands freed memory back at once, unless it has seen a larger block freed.

    Each step of a fit would then fetch its arrays' pages anew, which can double its time.
    """
    np.empty(_LARGE_BLOCK, np.uint8)


def _objectives(design: Design, evidence: Evidence, space: Space) -> list[Objective]:
    """The coarse, the near and the exact one. Two that are alike on these trials are one object."""
    objectives: list[Objective] = []
    for accuracy in accuracies_for(design.structure):
        model = Model(design, evidence, accuracy)
        alike = objectives and model.shortcuts == objectives[-1].model.shortcuts
        objectives.append(objectives[-1] if alike else Objective(model, space))
    return objectives


def _search(objective: Objective, nested: list[Array], task: Task) -> list[Point]:
    space, options, structure = objective.space, task.options, task.structure
    generator = np.random.default_rng(options.seed)
    count = patience = ceil(options.starts * structure.effort)
    if structure.refines or objective.model.accuracy.tables:  # a table's cusps are only noise
        patience //= 2
    sharpest = space.position_of({KAPPA_MOTOR.name: _SEARCHED_KAPPA_MOTOR})
    capped = space.belongs_to([KAPPA_MOTOR]) & (sharpest > space.lower)
    objective = objective.within(space.lower, np.where(capped, sharpest, space.upper))
    starts = [
        start.clip(max=objective.upper) for start in nested + space.spread_out(count, generator)
    ]
    if options.optimizer == "cma":
        return by_cma(objective, starts, generator)
    if options.optimizer == "nelder-mead":
        return by_nelder_mead(objective, starts)
    return search.by_gradient(
        objective, starts, lambda: space.spread_out(1, generator)[0], patience, generator
    )


def _best(
    objectives: list[Objective], ends: list[Point], simpler: list[Point]
) -> tuple[Point, bool]:
    """The exact optimum, which is not below any simpler observer's, and whether it converged."""
    coarser, *others = objectives
    top, converged = search.settle(coarser, highest(ends + simpler))
    optima = [top, *ends]
    for finer in others:
        top, settled = refine(finer, coarser, optima)
        top = not_below(finer, top, simpler)
        coarser, optima, converged = finer, [top], converged and settled
    return top, converged


def _monte_carlo(model: Model, values: Array) -> list[float]:
    """The first-order change in the log-likelihood from each replicate of the bank."""
    if not model.evidence.error_scale:
        return []
    weights = model.counts / model.probabilities(values)
    replicates = (
        Model(model.design, model.evidence, replace(model.accuracy, replicate=group))
        for group in range(GROUPS)
    )
    changes = np.array([weights @ replicate.probabilities(values) for replicate in replicates])
    return ((changes - changes.mean()) * model.evidence.error_scale / np.sqrt(GROUPS - 1)).tolist()
