"""An observer: its structure, and the banks that it draws evidence from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from likelihoods import Bank, BankOptions
from likelihoods.evidence import Changes, Evidence, Source
from likelihoods.supply import banks_for, matching_banks
from motionsim import InputError
from motionsim._support.errors import unknown
from motionsim.circular import BINS, Array
from motionsim.parallel import one_blas_thread
from observers.pipeline.structure import Structure
from observers.prediction.design import Design, columns_of, stimuli_of
from observers.prediction.predictor import Predictor, predictor_for
from observers.prediction.simulation import simulate_responses
from observers.prediction.values import Parameters, assigned, resolve
from observers.shown import check_filters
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
        self.banks: dict[Changes, Bank] = {}
        self.noise_unit: float | None = None
        self._options, self._evidence = BankOptions(), dict[str, Evidence]()

    @property
    def name(self) -> str:
        """The name, with its words in the order of the pipeline."""
        return self.structure.name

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
            A copy that is ready for these trials.
        """
        source, stimuli = self.structure.suited_to(trials).source, stimuli_of(trials)[0]
        ready = copy(self)
        if options and not self.banks:
            ready._options = options
        if source.bank and self.given:
            ready.banks = matching_banks(self.given, stimuli, ready._options.setup)
        elif source.bank:
            ready.banks = banks_for(source, stimuli, ready._options, self.banks)
        if source.reads_dots and ready.bank:
            check_filters(trials, ready.bank.settings["filters"])
        if ready.banks and self.noise_unit is None:  # stimuli that it meets later keep this unit
            ready.noise_unit = float(
                np.mean([b.baseline for b in self.given or ready.banks.values()])
            )
        if ready.banks != self.banks:
            ready._evidence = {}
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

    def _evidence_of(self, source: Source) -> Evidence:
        """For its own source, or for that of an observer nested in it."""
        if source.name not in self._evidence:
            self._evidence[source.name] = source.build(self.banks).with_unit(self.noise_unit)
        return self._evidence[source.name]

    def _predictors(
        self, trials: Trials, parameters: Parameters | None, responses: bool = True
    ) -> Iterator[tuple[Array, Predictor, dict[str, Array]]]:
        """For each set of values: the rows of its trials, their predictor, and the values."""
        evidence = self.with_bank(trials)._evidence_of(self.structure.source)
        for rows, own, given, per in assigned(self.structure, trials, parameters):
            design = Design(self.structure, own, per | self.per, responses=responses)
            self._check_per(design, per)
            values, unit = resolve(design, given)
            yield rows, predictor_for(design, evidence.with_unit(unit)), values

    def _check_per(self, design: Design, of_table: dict[str, str]) -> None:
        for name in self.per.keys() - design.columns.keys():
            raise unknown("parameter", name, design.columns)
        for each in design.parameters:
            stated = columns_of(each, design.trials, self.per | of_table)
            if stated != design.columns[each.name]:
                raise InputError(
                    f"The parameters give {each.name} for each {', '.join(stated) or 'subject'}, "
                    f"but the observer has per={self.per}. Leave that out, or fit again with it."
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
        for rows, predictor, values in self._predictors(trials, parameters, responses=False):
            masses[rows] = predictor.distributions(values)[predictor.term_of_trial]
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
        return sum(each.log_likelihood(v) for _, each, v in self._predictors(trials, parameters))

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
        generator, note = (
            np.random.default_rng(seed),
            f"These trials are simulated, from {self.name}.",
        )
        draws, responses = generator.random(len(trials)), np.empty(len(trials))
        blank = trials.with_estimates(trials.table["estimate"], note)
        for rows, predictor, values in self._predictors(blank, parameters, responses=False):
            responses[rows] = simulate_responses(predictor, values, draws[rows], generator)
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
