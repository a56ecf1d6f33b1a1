"""An observer's banks: which it has, which some trials need, and the beliefs that follow."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from likelihoods import Bank, BankOptions, Stimulus
from likelihoods.evidence import Evidence, Source
from likelihoods.ladder import COHERENCE, Ladder
from likelihoods.stimulus import Changes
from likelihoods.supply import banks_for, matching_banks
from motionsim import DotField, FilterBank, InputError, Setup
from motionsim._support.settings import as_text
from observers.model.beliefs import Beliefs, count_expected
from observers.model.conditions import Splits, stimuli_of
from observers.model.stored_beliefs import from_text, to_text


def mean_response(banks: Collection[Bank]) -> float | None:
    return float(np.mean([bank.baseline for bank in banks])) if banks else None


@dataclass(frozen=True)
class Supply:
    """For a source without banks, it stays empty."""

    source: Source
    given: Sequence[Bank] = ()
    """The user's banks. If there are any, the trials' stimuli must be among theirs."""
    options: BankOptions = field(default_factory=BankOptions)
    banks: dict[Changes, Bank] = field(default_factory=dict)

    def with_options(self, options: BankOptions | None) -> "Supply":
        """Once it has banks, any further ones are built as those were."""
        return replace(self, options=options) if options and not self.banks else self

    @property
    def _building(self) -> BankOptions:
        """How to build a bank that goes with the others."""
        if not self.given:
            return self.options
        bank, setup = self.given[0], self.options.setup
        filters = (
            FilterBank(**bank.settings["filters"]) if "filters" in bank.settings else setup.filters
        )
        setup = Setup(self._dots or setup.dots, filters)
        return replace(self.options, setup=setup, samples=bank.samples, seed=bank.seed)

    @property
    def _dots(self) -> DotField | None:
        """The dots that the trials' settings change."""
        if self.given:
            return DotField(**self.given[0].settings["dots"])
        return self.source.bank._as_simulated(self.options.setup.dots) if self.source.bank else None

    def ladder(self, table: pd.DataFrame, splits: Splits, stored: Beliefs | None = None) -> Ladder:
        """How these trials' stimuli are interpolated: as a `stored` fit's were, where it says."""
        if "coherence" in splits.of_evidence:  # every level has a value of its own
            return Ladder()
        stimuli = stimuli_of(table, splits.settings)[0]
        spans = {
            **Ladder.suited_to(stimuli, self._dots).spans,
            **(stored.ladder.spans if stored else {}),
        }
        if self.given:  # they may hold the stimuli themselves, or else rungs
            by_coherence = {COHERENCE: (0.0, 1.0)}
            for fewer in ({}, by_coherence, spans, spans | by_coherence):
                with suppress(InputError):
                    ladder = Ladder(fewer, self._dots)
                    matching_banks(self.given, ladder.blend(stimuli).nodes, self.options.setup)
                    return ladder
        return Ladder(spans, self._dots)

    def rungs(
        self, table: pd.DataFrame, splits: Splits, ladder: Ladder | None = None
    ) -> list[Stimulus]:
        """The stimuli that banks must hold for these trials."""
        if not self.source.bank:
            return []
        ladder = ladder or self.ladder(table, splits)
        return ladder.blend(stimuli_of(table, splits.settings)[0]).nodes

    def serving(self, shown: Sequence[Stimulus], expected: Sequence[Stimulus] = ()) -> "Supply":
        """With banks for the stimuli that are shown, and for those that a stored fit expects."""
        if not (kind := self.source.bank):
            return self
        known, banks = [*self.banks.values(), *self.given], dict(self.banks)
        if expected:
            banks |= banks_for(kind, expected, self._building, known)
        if self.given:
            banks |= matching_banks(self.given, shown, self.options.setup)
        else:
            banks |= banks_for(kind, shown, self.options, [*known, *banks.values()])
        return replace(self, banks=banks)

    def evidence(self, source: Source) -> Evidence:
        """For its own source, or for that of an observer nested in it."""
        return source.build(self.banks)

    def noise_unit(self, rungs: Sequence[Stimulus]) -> float | None:
        """The mean response to incoherent dots, over the banks of these stimuli."""
        return mean_response([self.banks[key] for key in dict.fromkeys(r.changes for r in rungs)])

    def beliefs(self, table: pd.DataFrame, splits: Splits, text: str = "") -> Beliefs:
        """What an observer takes from these trials, or has kept from a fit as `text`.

        It leaves out the unit of noise, which needs the banks.
        """
        if text:
            stored = self._recalled(text)
            return replace(stored, ladder=self.ladder(table, splits, stored))
        ladder = self.ladder(table, splits)
        return Beliefs(ladder, count_expected(table, splits, ladder) if self.source.expects else {})

    def beliefs_for_fit(self, table: pd.DataFrame, splits: Splits) -> Beliefs:
        """With the unit of noise. The banks must be serving these trials."""
        beliefs = self.beliefs(table, splits)
        return replace(
            beliefs, noise_unit=self.noise_unit(self.rungs(table, splits, beliefs.ladder))
        )

    def _filters(self) -> dict[str, str]:
        """The settings that give `noise` its meaning."""
        if not any(parameter.name == "noise" for parameter in self.source.parameters):
            return {}
        settings = (
            self.given[0].settings["filters"] if self.given else dict(self.options.setup.filters)
        )
        defaults = FilterBank().describe()
        texts = {f"filters.{name}": as_text(value) for name, value in settings.items()}
        changed = {key: text for key, text in texts.items() if text != defaults.get(key)}
        return {"filters.directions": texts["filters.directions"]} | changed

    def as_text(self, beliefs: Beliefs) -> str:
        """For `parameters.csv`."""
        dots = {changes: DotField(**bank.settings["dots"]) for changes, bank in self.banks.items()}
        return to_text(beliefs, dots, self._filters())

    def _recalled(self, text: str) -> Beliefs:
        """From `as_text`, if they suit these filters."""
        beliefs, filters = from_text(text, self._dots)
        if filters and self._filters() and filters != self._filters():
            settings = " ".join(f"--set {key}={value}" for key, value in filters.items())
            raise InputError(
                "The parameters were fitted with other filters, in whose responses their noise is "
                f"measured. Use those filters: {settings}, and the defaults otherwise."
            )
        return beliefs
