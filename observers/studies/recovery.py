"""Simulating subjects and fitting them again, to see what an experiment can tell apart."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from motionsim import InputError, Setup
from motionsim._support import limits
from observers.fitting.options import FitOptions
from observers.fitting.run import check_request, fit
from observers.observer import Observer, as_observers
from observers.prediction.design import Design
from observers.results.compare import TIE
from observers.results.fit_result import FitResult
from observers.studies.paper.design import paper_design
from observers.trials import Trials
from observers.values import Parameters, resolve

_VARIATION = 0.2  # between simulated subjects, on the search scale


@dataclass(frozen=True, repr=False)
class Recovery:
    fits: FitResult
    truth: pd.DataFrame
    """Each simulated subject's generating observer and parameters."""

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """True and fitted values under the generating observer. `z` is their gap in errors."""
        table = self.truth.merge(self.fits.parameters)
        table = table[~table["fixed"]].drop(columns="fixed")
        return table.assign(z=(table["value"] - table["true_value"]) / table["se"])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """How often each observer (column) wins by AIC on each one's (row) data, sharing ties."""
        names = list(self.fits.observers)
        aic = self.fits.table.pivot(index="subject", columns="observer", values="aic")[names]
        wins = aic.le(aic.min(axis=1) + TIE, axis=0)
        generating = self.truth.groupby("subject")["observer"].first().rename("generating")
        return wins.div(wins.sum(axis=1), axis=0).groupby(generating).mean().loc[names]

    def save(self, folder: str | Path, force: bool = False) -> Path:
        from observers.report.recovery import recovery_report

        return recovery_report(self).save(folder, force)

    def __repr__(self) -> str:
        return self.confusion.round(2).to_string()

    def _repr_html_(self) -> str:
        return self.confusion.round(2).to_html()


def simulate_subject(
    observer: Observer, like: Trials, name: str, parameters: Parameters | None, seed: Any
) -> tuple[Trials, pd.DataFrame]:
    """One subject on `like`'s stimuli, and their parameters: those given, or near-typical ones."""
    generator, structure = np.random.default_rng(seed), observer.structure
    design = Design.of(like, structure.learning)
    values = resolve(structure, design, like.subjects[0], parameters)
    rows: list[tuple[str, str, float]] = []
    for parameter in structure.parameters(like.has_prior):
        own = values[parameter.name]
        if parameters is None:
            varied = parameter.to_scale(own) + generator.normal(0, _VARIATION, len(own))
            own = parameter.from_scale(varied).clip(*parameter.bounds)
        rows += zip([parameter.name] * len(own), design.conditions(parameter), own, strict=True)
    truth = pd.DataFrame(rows, columns=["parameter", "condition", "value"])
    trials = observer.simulate(like, truth, generator)
    truth = truth.rename(columns={"value": "true_value"}).assign(
        subject=name, observer=observer.name
    )
    return replace(trials, table=trials.table.assign(subject=name)), truth


def pooled(subjects: Iterable[Trials], note: str) -> Trials:
    first, *others = subjects
    table = pd.concat([first.table, *(other.table for other in others)], ignore_index=True)
    return replace(first, table=table, notes=(note,))


def recover(
    observers: str | Observer | Iterable[str | Observer],
    like: Trials | None = None,
    parameters: Parameters | None = None,
    repeats: int = 5,
    *,
    setup: Setup | None = None,
    samples: int | None = None,
    bank_seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
    **options: Any,
) -> Recovery:
    """Simulate `repeats` subjects from each observer, and fit every observer to all of them.

    They see the stimuli of `like`'s subjects in turn, or 8,000 trials of the paper's design.
    """
    chosen, wanted = FitOptions(**options), as_observers(observers)
    if repeats < 1 or chosen.per_condition:
        raise InputError("Recovery needs at least one repeat, and cannot be done per condition.")
    like = paper_design(seed=chosen.seed) if like is None else like
    designs = [own for _, own in like.split("subject")]
    limits.ROWS.check(len(wanted) * repeats * len(like) / len(designs))
    check_request(wanted, like, chosen)
    wanted = [each.with_bank(like, setup, samples, bank_seed, jobs, cache) for each in wanted]
    simulated = [
        simulate_subject(
            observer,
            designs[at % len(designs)],
            f"{observer.name} {at + 1}",
            parameters,
            (chosen.seed, number, at),
        )
        for number, observer in enumerate(wanted)
        for at in range(repeats)
    ]
    trials = pooled((trials for trials, _ in simulated), "All subjects are simulated.")
    truth = pd.concat([truth for _, truth in simulated], ignore_index=True)
    truth = truth[["subject", "observer", "parameter", "condition", "true_value"]]
    return Recovery(fit(wanted, trials, jobs=jobs, **options), truth)
