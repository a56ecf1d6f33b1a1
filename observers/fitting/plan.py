"""Which fits are needed, and making them all together, simpler observers first."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from likelihoods.evidence import Evidence
from motionsim._support.cache import key_of
from motionsim.parallel import on_cluster, run, worker_count
from observers.fitting import saved
from observers.fitting.optimum import Task, maximise
from observers.fitting.record import Fit
from observers.model.accuracy import accuracies_for

_FEW = 8  # tasks, which take less time than starting processes does
_LONGEST_BATCH = 12


@dataclass
class Plan:
    """Fits under keys that say what determines them, so that none is made twice."""

    tasks: dict[str, Task] = field(default_factory=dict)
    nested: dict[str, list[str]] = field(default_factory=dict)
    """The fits that each one starts from."""

    def add(self, task: Task, digest: str, evidence_of: Callable[[str], Evidence]) -> str:
        """Add a task, and those of the observers nested in it.

        Args:
            task: What to fit.
            digest: Stands for its trials and for which of them are held out.
            evidence_of: Gives the evidence of a nested observer's source, from its name.

        Returns:
            The task's key.
        """
        inputs = task.structure.name, task.evidence.key, repr(task.beliefs)
        key = key_of(digest, *inputs, task.options.model_dump())
        if key not in self.tasks:
            simpler = (
                replace(
                    task,
                    structure=other,
                    evidence=evidence_of(other.source.name),
                    is_reported=False,
                )
                for other, _, _ in task.structure.nested()
            )
            self.nested[key] = [self.add(other, digest, evidence_of) for other in simpler]
        if key not in self.tasks or task.is_reported:
            self.tasks[key] = task
        return key

    def stages(self) -> Iterator[list[str]]:
        """The keys, in groups that need only earlier groups."""
        depths: dict[str, int] = {}
        for key in self.tasks:  # a task is added after those nested in it
            depths[key] = 1 + max((depths[other] for other in self.nested[key]), default=-1)
        for depth in range(1 + max(depths.values(), default=-1)):
            yield [key for key in depths if depths[key] == depth]


def _attempt(task: Task, simpler: list[Fit | Exception], go_on: bool) -> Fit | Exception:
    try:
        return maximise(task, [made(fit) for fit in simpler])
    except Exception as error:
        if go_on:
            return error
        raise


def _in_turn(attempts: list[Callable[[], Fit | Exception]]) -> list[Fit | Exception]:
    return [attempt() for attempt in attempts]


def _batches(tasks: dict[str, Task], workers: int) -> list[list[str]]:
    """Keep fits that read the same tables together, so that few workers fill each table.

    They take longest, so they go first.
    """
    shared, alone = defaultdict(list), []
    for key, task in tasks.items():
        if workers > 1 and accuracies_for(task.structure)[0].tables:
            shared[task.structure.name, task.evidence.key].append(key)
        else:
            alone.append([key])
    size = min(max(sum(map(len, shared.values())) // workers, 1), _LONGEST_BATCH)
    runs = [keys[at : at + size] for keys in shared.values() for at in range(0, len(keys), size)]
    return runs + alone


def made(outcome: Fit | Exception) -> Fit:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def execute(
    plan: Plan, jobs: int | None, folder: Path | None, go_on: bool = False
) -> dict[str, Fit | Exception]:
    """Every fit, or with `go_on` what stopped it. `folder`, if given, keeps them for reuse."""
    paths = saved.paths_of(folder, plan.tasks) if folder else {}
    fits: dict[str, Fit | Exception] = {}
    fits |= {key: fit for key, path in paths.items() if (fit := saved.load(path))}
    stages = list(plan.stages())
    for number, keys in enumerate(stages, 1):
        waiting = {key: plan.tasks[key] for key in keys if key not in fits}
        attempts = {
            key: partial(_attempt, task, [fits[other] for other in plan.nested[key]], go_on)
            for key, task in waiting.items()
        }
        workers = 1 if jobs is None and len(plan.tasks) < _FEW else jobs
        batches = _batches(waiting, 1 if on_cluster() else worker_count(workers))
        tasks = [partial(_in_turn, [attempts[key] for key in batch]) for batch in batches]
        outcomes = chain.from_iterable(
            run(tasks, f"Fitting, stage {number} of {len(stages)}", workers)
        )
        for outcome, key in zip(outcomes, chain(*batches), strict=True):
            fits[key] = outcome
            if (path := paths.get(key)) and isinstance(outcome, Fit):
                saved.save(path, outcome)
    return fits
