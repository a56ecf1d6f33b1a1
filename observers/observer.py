"""An observer: its structure, and the banks that it draws evidence from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likelihoods import Bank, BankOptions, Stimulus
from likelihoods.stimulus import Changes
from motionsim import InputError
from motionsim._support.errors import unknown
from motionsim.circular import BINS, Array
from motionsim.parallel import one_blas_thread
from observers.model.beliefs import Beliefs
from observers.model.conditions import Splits, columns_of
from observers.model.design import Design, Viewpoint, table_of
from observers.model.given import Given, Parameters, assigned
from observers.model.model import Model
from observers.model.simulation import simulate_responses
from observers.model.values import resolve
from observers.pipeline.structure import Structure
from observers.shown import check_filters
from observers.supply import Supply, mean_response
from observers.trials import Trials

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
"""The 19 observers of Laquitaine & Gardner (2018) and Chan (2024), which `published` stands for."""


DEFAULT_STIMULUS = "this is only the default stimulus, that of Laquitaine & Gardner (2018)"


class Applied(NamedTuple):
    """An observer with one set of values, on the trials that those are for."""

    rows: Array
    model: Model
    values: Array


class _Person(NamedTuple):
    """One subject's rows, and what an observer needs for them."""

    rows: Array
    given: Given
    beliefs: Beliefs
    rungs: list[Stimulus]


def _check_filters(structure: Structure, trials: Trials, supply: Supply) -> None:
    if structure.source.reads_dots:
        check_filters(trials, next(iter(supply.banks.values())).settings["filters"])


class Observer:
    """A model of one person, which predicts, scores and simulates responses.

    Args:
        name: A rule, then any modifiers: `switching`, `bayes-mean+per-dot+tailed`.
        evidence: The bank to use, or one for each setting of the dots in the trials. Without any,
            banks of the default stimulus are built when they are needed.
        per: For a parameter, the column whose every level has a value of its own, as in
            `{"kappa_motor": "session"}`. A table of parameters says this itself.

    Example:
        >>> from observers import paper_design
        >>> values = {"kappa_evidence": 9, "kappa_prior": 2, "kappa_motor": 40, "lapse": 0.02}
        >>> observer = Observer("bayes-mean")
        >>> trials = observer.simulate(paper_design(100), values)
        >>> observer.predict(trials, values).shape
        (100, 360)
    """

    def __init__(
        self,
        name: str,
        evidence: Bank | Sequence[Bank] | None = None,
        per: Mapping[str, str] | None = None,
    ) -> None:
        self.given = [evidence] if isinstance(evidence, Bank) else list(evidence or ())
        self.structure, self.per = Structure.parse(name), dict(per or {})
        for bank in self.given:
            if not isinstance(bank, self.structure.source.bank or ()):
                self.structure = Structure.parse(f"{self.name}+{bank.kind}")
        self.noise_unit: float | None = None
        self._supply = Supply(self.structure.source, self.given)

    @property
    def name(self) -> str:
        """The name, with its words in the order of the pipeline."""
        return self.structure.name

    @property
    def banks(self) -> dict[Changes, Bank]:
        """After `with_bank`, the bank for each setting of the dots."""
        return self._supply.banks

    @property
    def bank(self) -> Bank | None:
        """The bank that it uses, or the first of them."""
        return next(iter([*self.banks.values(), *self.given]), None)

    def with_bank(self, trials: Trials, options: BankOptions | None = None) -> "Observer":
        """This observer with a bank for every stimulus in the trials.

        Args:
            trials: Their coherences and `dots.` columns say which banks are needed.
            options: How to build banks, if the observer has none yet.

        Returns:
            A copy that is ready for these trials. A `noise` that is given to it without a
            `noise_unit` is a share of these banks' mean response, on any later trials too.
        """
        return self._ready_for([unit for _, unit in trials.split("subject")], options)

    def _rungs(self, units: Sequence[Trials], options: BankOptions | None) -> list[Stimulus]:
        """The stimuli that its banks must hold, for sets of trials that are each fitted alone."""
        supply, rungs = self._supply.with_options(options), []
        for unit in units:
            rungs += supply.rungs(
                unit.table, Splits(self.structure.suited_to(unit), unit, self.per)
            )
        return rungs

    def _ready_for(self, units: Sequence[Trials], options: BankOptions | None) -> "Observer":
        """With banks for sets of trials that are each fitted on their own."""
        structure, ready = self.structure.suited_to(units[0]), copy(self)
        if not structure.source.bank:
            return ready
        ready._supply = self._supply.with_options(options).serving(self._rungs(units, options))
        _check_filters(structure, units[0], ready._supply)
        if self.noise_unit is None:
            ready.noise_unit = mean_response(self.given or ready.banks.values())
        return ready

    def stimulus(self) -> str:
        """What its banks were shown, in words; empty if it has none."""
        if not (banks := list(self.banks.values()) or self.given):
            return ""
        varied = sorted({key for changes in self.banks for key, _ in changes})
        changed = [
            f"{k}={v}"
            for k, v in banks[0].changes().items()
            if k.startswith("dots.") and k not in varied
        ]
        shown = banks[0].stimulus()
        if varied:
            shown = (
                f"{len(banks)} stimuli that differ in {', '.join(varied)}, the first being {shown}"
            )
        if changed or varied:
            return f"{shown}; {', '.join([*changed, 'other settings are the defaults'])}"
        return f"{shown}; {DEFAULT_STIMULUS}"

    def _applied(
        self, trials: Trials, parameters: Parameters | None, responses: bool = True
    ) -> Iterator[Applied]:
        """The observer on each subject's trials. Without `responses`, it is only to predict."""
        structure, supply = self.structure.suited_to(trials), self._supply
        table, people, expected = table_of(trials, structure), [], []
        for rows, given in assigned(structure, trials, parameters):
            splits = Splits(structure, trials, given.per | self.per)
            self._check_per(structure, trials, given, splits)
            beliefs = supply.beliefs(table.iloc[rows], splits, given.beliefs)
            rungs = supply.rungs(table.iloc[rows], splits, beliefs.ladder)
            people.append(_Person(rows, given, beliefs, rungs))
            expected += beliefs.stimuli if given.beliefs else []
        supply = supply.serving([rung for person in people for rung in person.rungs], expected)
        _check_filters(structure, trials, supply)
        evidence = supply.evidence(structure.source)

        for rows, given, beliefs, rungs in people:
            units = (
                given.noise_unit,
                self.noise_unit,
                mean_response(self.given),
                supply.noise_unit(rungs),
            )
            beliefs = replace(beliefs, noise_unit=next((u for u in units if u is not None), None))
            theirs = replace(trials, table=table.iloc[rows])
            viewpoint = Viewpoint.on(structure, theirs, given.per | self.per, beliefs)
            # Even a prediction needs the responses, if they reveal a hidden state.
            design = Design(viewpoint, theirs.table, responses or bool(structure.at("states")))
            yield Applied(rows, Model(design, evidence), resolve(design, given.values))

    def _check_per(
        self, structure: Structure, trials: Trials, given: Given, splits: Splits
    ) -> None:
        if absent := self.per.keys() - splits.columns.keys():
            raise unknown("parameter", absent.pop(), splits.columns)
        for parameter in structure.parameters:
            stated = columns_of(parameter, trials, self.per | given.per)
            if stated != splits.columns[parameter.name]:
                raise InputError(
                    f"The parameters give {parameter.name} for each "
                    f"{', '.join(stated) or 'subject'}, but the observer has per={self.per}. Leave "
                    "that out, or fit again with it."
                )

    @one_blas_thread()
    def predict(self, trials: Trials, parameters: Parameters | None = None) -> Array:
        """Each trial's distribution of responses, given any earlier ones that it remembers.

        Args:
            trials: The stimuli.
            parameters: Values by name, or a table like `FitResult.parameters`. By default,
                typical ones.

        Returns:
            Probabilities as (trial, bin). There are 360 bins to a period, so for directions a bin
            is a degree. A choice's probability lies in its option's bin.
        """
        masses = np.empty((len(trials), BINS))
        for rows, model, values in self._applied(trials, parameters, responses=False):
            masses[rows] = model.distributions(values)[model.term_of_row]
        return masses

    @one_blas_thread()
    def log_likelihood(self, trials: Trials, parameters: Parameters | None = None) -> float:
        """How well it predicts the trials' responses.

        Args:
            trials: The stimuli and responses.
            parameters: As for `predict`.

        Returns:
            The natural logarithm of their probability.
        """
        return sum(
            model.log_likelihood(values) for _, model, values in self._applied(trials, parameters)
        )

    @one_blas_thread()
    def simulate(
        self, trials: Trials, parameters: Parameters | None = None, seed: Any = 0
    ) -> Trials:
        """Draw a response to each trial.

        Args:
            trials: The stimuli.
            parameters: As for `predict`.
            seed: Of the random numbers.

        Returns:
            The same trials with this observer's responses.
        """
        generator = np.random.default_rng(seed)
        note = f"These trials are simulated, from {self.name}."
        draws, responses = generator.random(len(trials)), np.empty(len(trials))
        blank = trials.with_estimates(trials.table["estimate"], note)
        for rows, model, values in self._applied(blank, parameters, responses=False):
            responses[rows] = simulate_responses(model, values, draws[rows], generator)
        return trials.with_estimates(responses, note)

    def __repr__(self) -> str:
        return f"Observer({self.name!r}{f', evidence={self.bank!r}' if self.bank else ''})"


Observers = str | Observer | Iterable[str | Observer]


def as_observers(observers: Observers) -> list[Observer]:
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
            first = found.setdefault(observer.name, observer)
            if (first.given, first.per) != (observer.given, observer.per):
                raise InputError(f"Two observers are called {observer.name}; fit them separately.")
    if not found:
        raise InputError("No observer was named; try switching, or published.")
    return list(found.values())
