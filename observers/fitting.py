"""Fitting many observers to many subjects, simpler observers first."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from likelihoods.cache import cache_folder, code_digest, key_of
from likelihoods.evidence import Evidence
from motionsim import Setup
from motionsim.files import write_text
from motionsim.parallel import run
from motionsim.settings import as_text
from observers.design import Design
from observers.estimate import Estimate, Fit, assign_folds, estimate
from observers.observer import Observer, as_observers
from observers.options import FitOptions
from observers.results import FitResult
from observers.space import check_constraints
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
    saved = _Saved(cache_folder(cache) / "fits" if resume else None, units, chosen)

    fits: dict[tuple[str, tuple[str, ...]], Fit] = {}
    depths = 1 + max(node.depth for node in nodes.values())
    for depth in range(depths):
        waiting, tasks = [], []
        for key, node in nodes.items():
            for labels, unit in units.items() if node.depth == depth else ():
                if earlier := saved.load(node, labels):
                    fits[key, labels] = earlier
                    continue
                nested = [(fits[other, labels].values, equal) for other, equal in node.nested]
                waiting.append((key, labels))
                tasks.append(partial(estimate, node.structure, node.evidence, unit, chosen, nested))
        # Starting processes takes longer than a few fits do.
        workers = 1 if jobs is None and len(nodes) * len(units) < 8 else jobs
        results = run(tasks, f"Fitting, stage {depth + 1} of {depths}", workers)
        for result, (key, labels) in zip(results, waiting, strict=True):
            fits[key, labels] = result
            saved.save(nodes[key], labels, result)
    kept = {(name, labels): fits[key, labels] for key, name in names.items() for labels in units}
    return FitResult(trials, {observer.name: observer for observer in wanted}, kept, chosen)


class _Saved:
    """Finished fits, each under a key made from everything that determines it."""

    def __init__(
        self, folder: Path | None, units: dict[tuple[str, ...], Trials], options: FitOptions
    ) -> None:
        self._folder, self._keys = folder, {}
        for labels, unit in units.items() if folder else ():
            rows = sha256(pd.util.hash_pandas_object(unit.table).to_numpy().tobytes()).hexdigest()
            maths = code_digest("motionsim", "likelihoods", "observers")
            self._keys[labels] = key_of(
                rows, unit.period, unit.has_prior, options.model_dump(), maths
            )

    def _path(self, node: _Node, labels: tuple[str, ...]) -> Path | None:
        structure = node.structure
        functions = [structure.rule.mix, *(modifier.reshape for modifier in structure.modifiers)]
        built_in = all(f.__module__ in ("observers.rules", "observers.priors") for f in functions)
        if not (self._folder and built_in):  # the key cannot see changes to a user's own code
            return None
        return (
            self._folder / f"{key_of(self._keys[labels], structure.name, node.evidence.key)}.json"
        )

    def load(self, node: _Node, labels: tuple[str, ...]) -> Fit | None:
        if path := self._path(node, labels):
            with suppress(OSError, ValueError, TypeError):  # absent or damaged: fit again
                checksum, fields = json.loads(path.read_bytes())
                if checksum == key_of(path.name, fields):
                    return Fit(
                        **fields | {"estimates": [Estimate(**e) for e in fields["estimates"]]}
                    )
        return None

    def save(self, node: _Node, labels: tuple[str, ...], result: Fit) -> None:
        if path := self._path(node, labels):
            fields = asdict(result)
            write_text(path, json.dumps([key_of(path.name, fields), fields]))
