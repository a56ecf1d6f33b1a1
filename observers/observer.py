"""An observer: its structure, and the bank that it draws evidence from."""

from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from likelihoods import Bank
from likelihoods.evidence import Evidence, VonMisesEvidence
from likelihoods.kinds import build_bank
from motionsim import InputError, Setup
from motionsim.circular import BINS, Array
from observers.prediction.design import Design, Values
from observers.prediction.model import Model
from observers.structure import Structure
from observers.trials import Trials
from observers.values import Parameters, resolve

PUBLISHED = (
    "switching",
    "switching-prior-sampling",
    "switching-posterior",
    "triple-switching",
    "sensory",
    "bayes-map",
    "bayes-mean",
    "bayes-sampling",
    "bayes-map+cardinal",
    "bayes-sampling+cardinal",
    "bayes-map+tailed",
    "bayes-mean+tailed",
    "bayes-map+learning",
    "bayes-map+per-dot",
    "bayes-mean+per-dot",
    "bayes-map+per-dot+tailed",
    "bayes-mean+per-dot+tailed",
    "bayes-map+motion-energy",
    "bayes-mean+motion-energy",
)


class Observer:
    """A rule, then any modifiers: `switching`, `bayes-mean+per-dot+tailed`.

    `evidence` is the bank to use. Without one, a stimulus-derived observer gets the default bank.
    """

    def __init__(self, name: str, evidence: Bank | None = None) -> None:
        if evidence and evidence.kind not in name.split("+"):
            name += f"+{evidence.kind}"
        self.structure, self.bank = Structure.parse(name), evidence

    @property
    def name(self) -> str:
        return self.structure.name

    def with_bank(
        self,
        trials: Trials,
        setup: Setup | None = None,
        samples: int | None = None,
        seed: int = 0,
        jobs: int | None = None,
        cache: str | Path | None = None,
    ) -> "Observer":
        """This observer with a bank for every coherence in the trials, built if it has none."""
        self.structure.check(trials)
        ready, coherences = copy(self), trials.levels("coherence")
        if self.structure.source and not self.bank:
            options = {"samples": samples, "seed": seed, "jobs": jobs, "cache": cache}
            ready.bank = build_bank(self.structure.source, setup or Setup(), coherences, **options)
        ready.evidence_for(ready.structure).require(coherences)
        return ready

    def evidence_for(self, structure: Structure) -> Evidence:
        """The source for this observer, or for one nested in it."""
        return self.bank.source(structure.noise) if self.bank else VonMisesEvidence()

    def models(
        self, trials: Trials, parameters: Parameters | None
    ) -> Iterable[tuple[Array, Model, Values]]:
        """For each subject: the rows of their trials, their model and their parameters' values."""
        evidence = self.with_bank(trials).evidence_for(self.structure)
        rows = trials.table.groupby("subject").indices
        for (subject,), own in trials.split("subject"):
            design = Design.of(own, self.structure.learning)
            values = resolve(self.structure, design, subject, parameters)
            yield rows[subject], Model(self.structure, evidence, design), values

    def predict(self, trials: Trials, parameters: Parameters | None = None) -> Array:
        """Each trial's distribution of estimates, as (trial, bin)."""
        masses = np.empty((len(trials), BINS))
        for rows, model, values in self.models(trials, parameters):
            masses[rows] = model.distributions(values)[model.design.case_of_trial]
        return masses

    def log_likelihood(self, trials: Trials, parameters: Parameters | None = None) -> float:
        return sum(
            float(model.design.counts() @ model.log_probabilities(values))
            for _, model, values in self.models(trials, parameters)
        )

    def simulate(
        self, trials: Trials, parameters: Parameters | None = None, seed: Any = 0
    ) -> Trials:
        """The same trials with this observer's estimates. Parameters default to typical ones."""
        draws, estimates = np.random.default_rng(seed).random(len(trials)), np.empty(len(trials))
        for rows, model, values in self.models(trials, parameters):
            cumulative = model.distributions(values).cumsum(axis=1)
            cumulative += np.arange(len(cumulative))[:, None] - cumulative[:, -1:] + 1
            case = model.design.case_of_trial
            estimates[rows] = np.searchsorted(cumulative.ravel(), case + draws[rows]) - BINS * case
        table = trials.table.assign(estimate=estimates.clip(0, BINS - 1) * trials.period / BINS)
        note = f"These trials are simulated, from {self.name}."
        return Trials(table, trials.period, trials.has_prior, trials.has_blocks, notes=(note,))

    def __repr__(self) -> str:
        return f"Observer({self.name!r}{f', evidence={self.bank!r}' if self.bank else ''})"


def as_observers(observers: str | Observer | Iterable[str | Observer]) -> list[Observer]:
    """Observers from names, comma-separated lists and `published`, each once."""
    found: dict[str, Observer] = {}
    for entry in [observers] if isinstance(observers, str | Observer) else observers:
        if isinstance(entry, str):
            names = [name.strip() for name in entry.split(",") if name.strip()]
            listed = [
                Observer(n)
                for name in names
                for n in (PUBLISHED if name == "published" else [name])
            ]
        else:
            listed = [entry]
        for observer in listed:
            if found.setdefault(observer.name, observer).bank is not observer.bank:
                raise InputError(f"Two observers are called {observer.name}; fit them separately.")
    if not found:
        raise InputError("No observer was named; try switching, or published.")
    return list(found.values())
