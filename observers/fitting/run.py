"""Fitting many observers to many subjects, simpler observers first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from likelihoods.evidence import Evidence
from motionsim import Setup
from motionsim._support.cache import cache_folder
from motionsim._support.settings import as_text
from motionsim.parallel import run
from observers.fitting import saved
from observers.fitting.folds import assign_folds
from observers.fitting.optimum import estimate
from observers.fitting.options import FitOptions
from observers.fitting.record import Fit
from observers.fitting.space import check_constraints
from observers.observer import Observer, as_observers
from observers.prediction.design import Design
from observers.results.fit_result import FitResult
from observers.structure import Structure
from observers.trials import Trials


@dataclass(frozen=True)
class _Node:
    """An observer that was asked for, or that is nested in one."""

    structure: Structure
    evidence: Evidence
    nested: list[tuple[str, dict[str, float]]]
    depth: int


def _add(nodes: dict[str, _Node], observer: Observer, structure: Structure) -> str:
    evidence = observer.evidence_for(structure)
    key = f"{structure.name} {evidence.key}"
    if key not in nodes:
        nested = [(_add(nodes, observer, simpler), equal) for simpler, equal in structure.nested()]
        depth = 1 + max((nodes[other].depth for other, _ in nested), default=-1)
        nodes[key] = _Node(structure, evidence, nested, depth)
    return key


def check_request(observers: Sequence[Observer], trials: Trials, options: FitOptions) -> None:
    """Find every mistake that can be found before banks are built."""
    for observer in observers:
        observer.structure.check(trials)
    available = [
        (
            parameter,
            [as_text(level) for level in trials.levels(parameter.per)] if parameter.per else [],
        )
        for observer in observers
        for parameter in observer.structure.parameters(trials.has_prior)
    ]
    check_constraints(options.fixed, options.bounds, available)
    for _, own in trials.split("subject"):
        Design.check_size(own)
    for _, unit in _units(trials, options) if options.folds else ():
        assign_folds(unit, options.folds or 0, options.seed)


def _units(trials: Trials, options: FitOptions) -> list[tuple[tuple[str, ...], Trials]]:
    return list(trials.split("subject", *("coherence", "prior") * options.per_condition))


def fit(
    observers: str | Observer | Iterable[str | Observer],
    trials: Trials,
    *,
    setup: Setup | None = None,
    samples: int | None = None,
    bank_seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
    resume: bool = False,
    **options: Any,
) -> FitResult:
    """Fit each observer to each subject by maximum likelihood.

    `setup`, `samples` and `bank_seed` describe the banks to build for observers that have none.
    With `resume`, each fit is kept in the cache and never made twice. `options` are those of
    `FitOptions`: `optimizer`, `starts`, `fixed`, `bounds`, `per_condition`, `folds` and `seed`.
    """
    chosen, wanted = FitOptions(**options), as_observers(observers)
    check_request(wanted, trials, chosen)
    wanted = [each.with_bank(trials, setup, samples, bank_seed, jobs, cache) for each in wanted]
    nodes: dict[str, _Node] = {}
    names = {_add(nodes, observer, observer.structure): observer.name for observer in wanted}
    units = dict(_units(trials, chosen))
    task_keys = {labels: saved.task_key(unit, chosen) for labels, unit in units.items() if resume}

    fits: dict[tuple[str, tuple[str, ...]], Fit] = {}
    depths = 1 + max(node.depth for node in nodes.values())
    for depth in range(depths):
        waiting, tasks = [], []
        for key, node in nodes.items():
            for labels, unit in units.items() if node.depth == depth else ():
                path = None
                if resume:
                    path = saved.path_of(
                        cache_folder(cache), task_keys[labels], node.structure, node.evidence
                    )
                if path and (earlier := saved.load(path)):
                    fits[key, labels] = earlier
                    continue
                nested = [(fits[other, labels].values, equal) for other, equal in node.nested]
                waiting.append((key, labels, path))
                tasks.append(partial(estimate, node.structure, node.evidence, unit, chosen, nested))
        # Starting processes takes longer than a few fits do.
        workers = 1 if jobs is None and len(nodes) * len(units) < 8 else jobs
        results = run(tasks, f"Fitting, stage {depth + 1} of {depths}", workers)
        for result, (key, labels, path) in zip(results, waiting, strict=True):
            fits[key, labels] = result
            if path:
                saved.save(path, result)
    kept = {(name, labels): fits[key, labels] for key, name in names.items() for labels in units}
    return FitResult(trials, {observer.name: observer for observer in wanted}, kept, chosen)
