"""Simulating subjects and fitting them again, to see what an experiment can tell apart."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from likelihoods.parameter import from_scale, to_scale
from motionsim import InputError
from motionsim._support import limits
from observers.model.given import Parameters
from observers.observer import Observer, Observers, as_observers
from observers.results.compare import TIE
from observers.results.fit_result import FitResult
from observers.studies.fits import fit_ready, prepared, split_options
from observers.studies.paper_design import paper_design
from observers.trials import Trials

_VARIATION = 0.2  # between simulated subjects, on the search scale


@dataclass(frozen=True, repr=False)
class Recovery:
    """What `recover` returns."""

    fits: FitResult
    """Of every observer to every simulated subject."""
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
        """Write the tables, the figures and `report.html`.

        Args:
            folder: Where to write.
            force: Replace the files that an earlier run wrote there.

        Returns:
            The path of the report.
        """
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
    generator = np.random.default_rng(seed)
    (_, model, values), *others = observer._applied(like, parameters, responses=False)
    if others:
        raise InputError("Recovery cannot be done per condition; give one set of parameters.")
    conditions, given_unit = model.design.conditions, model.design.viewpoint.beliefs.noise_unit
    unit = observer._supply.beliefs_for_fit(like.table, conditions.splits).noise_unit
    rows: list[tuple[str, str, float, str]] = []
    for parameter in conditions.parameters:
        true = values[conditions.slices[parameter.name]]
        if parameters is None:
            varied = to_scale(parameter, true) + generator.normal(0, _VARIATION, len(true))
            true = from_scale(parameter, varied).clip(*parameter.bounds)
        if parameter.name == "noise" and given_unit and unit:
            true = true * given_unit / unit  # into the unit of the refit
        per = ",".join(conditions.splits.columns[parameter.name])
        named = zip(conditions.names(parameter.name), true, strict=True)
        rows += [(parameter.name, condition, value, per) for condition, value in named]
    truth = pd.DataFrame(rows, columns=["parameter", "condition", "true_value", "per"])
    table = truth.rename(columns={"true_value": "value"})
    if "noise" in conditions.slices:
        table["noise_unit"] = unit
    trials = observer.simulate(like, table, generator)
    truth = truth.assign(subject=name, observer=observer.name)
    return replace(trials, table=trials.table.assign(subject=name)), truth


def recover(
    observers: Observers,
    like: Trials | None = None,
    parameters: Parameters | None = None,
    repeats: int = 5,
    **options: Any,
) -> Recovery:
    """Simulate subjects from each observer, and fit every observer to all of them.

    Args:
        observers: As for `fit`.
        like: Trials whose subjects' stimuli are shown in turn. By default, 8,000 trials of the
            paper's design.
        parameters: The true values, as for `Observer.predict`. By default, near-typical ones.
        repeats: Simulated subjects for each observer.
        **options: Those of `fit`, apart from `dots`, `pool`, `per_condition` and `resume`.

    Returns:
        The true and the fitted values, and how often each observer won.

    Example:
        >>> recover("sensory", paper_design(300), repeats=1).confusion.shape
        (1, 1)
    """
    chosen, banks = split_options(**options)
    if repeats < 1 or chosen.per_condition or chosen.pool:
        raise InputError(
            "Recovery needs at least one repeat, and cannot be pooled or done per condition."
        )
    like = paper_design(seed=chosen.seed) if like is None else like
    designs, wanted = [own for _, own in like.split("subject")], as_observers(observers)
    limits.ROWS.check(len(wanted) * repeats * len(like) / len(designs))
    wanted = prepared(wanted, like, chosen, banks)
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
    trials = Trials.joined((trials for trials, _ in simulated), "All subjects are simulated.")
    truth = pd.concat([truth for _, truth in simulated], ignore_index=True)
    truth = truth[["subject", "observer", "parameter", "condition", "per", "true_value"]]
    return Recovery(fit_ready(wanted, trials, chosen, banks), truth)
