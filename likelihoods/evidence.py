"""A source of evidence says which likelihood curves an observer meets, and how often."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from likelihoods.bank import Bank
from likelihoods.curves import Curves, SeparateCurves
from likelihoods.ladder import neighbours
from likelihoods.parameter import Parameter
from motionsim.circular import Array

GROUPS = 20  # of a bank's samples, for the Monte Carlo error
Changes = tuple[tuple[str, str], ...]
"""Settings of the dots, as (`dots.KEY`, value) pairs."""


class Stimulus(NamedTuple):
    """What is shown on a trial, apart from its direction."""

    coherence: Any
    """From 0 to 1, or a label."""
    changes: Changes = ()
    """The settings that the trials' `dots.` columns give, as text."""


class Evidence:
    """A source made ready: it holds what it needs of its banks, so any worker can use it."""

    key = ""
    """With the source's name, equal for evidence that gives equal curves."""
    tabulated = False
    """Whether a search should look its percepts up in tables."""
    error_scale = 0.0
    """What turns a score's spread over `replicates` into its standard error."""

    def __init__(self, banks: Mapping[Changes, Bank] | None = None) -> None:
        pass

    def with_(self, **attributes: Any) -> Self:
        other = copy(self)
        vars(other).update(attributes)
        return other

    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        """For stimuli that make up these shares of the trials. A value may differ between them."""
        each = {name: np.broadcast_to(value, len(stimuli)) for name, value in values.items()}
        return SeparateCurves(
            [
                self.curves_of(stimulus, **{name: value[at] for name, value in each.items()})
                for at, stimulus in enumerate(stimuli)
            ]
        )

    def curves_of(self, stimulus: Stimulus, *_: Any, **values: Any) -> Curves:
        raise NotImplementedError

    def nodes(self, stimulus: Stimulus) -> list[tuple[Stimulus, float]]:
        """The stimuli that it has curves for, and their weights in standing for this one."""
        return [(stimulus, 1.0)]

    def with_unit(self, unit: float | None) -> "Evidence":
        """With another unit of noise in the filters' responses, if it has any."""
        return self

    def for_sums(self) -> "Evidence":
        """For read-outs that change smoothly with the evidence, if that can be cheaper."""
        return self

    def near(self) -> "Evidence":
        """A version whose optimum is as good as the true one, if that can be cheaper."""
        return self

    def rough(self) -> "Evidence | None":
        """If read-outs are costly, a cheaper version for a search to use."""
        return None

    def replicates(self) -> Sequence["Evidence"]:
        """The same evidence, from different parts of its samples."""
        return []


class BankEvidence(Evidence):
    """Evidence from one bank for each setting of the dots."""

    group: int | None = None
    """In a replicate, the group of samples that is singled out."""

    def __init__(self, banks: Mapping[Changes, Bank]) -> None:
        self.key = " ".join(f"{changes} {bank.checksum}" for changes, bank in banks.items())
        self.unit = float(np.mean([bank.baseline for bank in banks.values()]))
        """Of noise in the filters' responses."""
        self._coherences = {
            changes: (bank.coherences, bank._shown) for changes, bank in banks.items()
        }
        read = {bank.checksum: bank for bank in banks.values()}
        summaries = {checksum: self.summarise(bank) for checksum, bank in read.items()}
        self.summaries = {
            Stimulus(float(coherence), changes): summary
            for changes, bank in banks.items()
            for coherence, summary in zip(bank.coherences, summaries[bank.checksum], strict=True)
        }

    def summarise(self, bank: Any) -> Sequence[Any]:
        """What is needed of each of the bank's coherences."""
        raise NotImplementedError

    def nodes(self, stimulus: Stimulus) -> list[tuple[Stimulus, float]]:
        found = neighbours(stimulus.coherence, *self._coherences[stimulus.changes])
        return [(Stimulus(coherence, stimulus.changes), weight) for coherence, weight in found]

    def with_unit(self, unit: float | None) -> Evidence:
        return (
            self if unit in (None, self.unit) else self.with_(unit=unit, key=f"{self.key} {unit}")
        )

    def replicates(self) -> Sequence[Evidence]:
        return [self.with_(group=group) for group in range(GROUPS)]


@dataclass(frozen=True)
class Source:
    """What a word such as `+per-dot` in an observer's name stands for."""

    name: str
    build: Callable[[Mapping[Changes, Bank]], Evidence]
    parameters: tuple[Parameter, ...] = ()
    bank: type[Bank] | None = None
    rotates: bool = True
    """Whether the evidence for any direction is that for 0°, turned."""
    mirrors: bool = True
    """Whether errors to either side are alike."""
    warps: bool = True
    """Whether it has curves for motion between bins, as `+efficient` needs."""
    reads_dots: bool = False
    """Whether it can use the dots that each trial showed."""
    coupled: bool = False
    """Whether a stimulus's curves depend on which others the subject sees, and how often."""
    nests: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The sources that this one becomes at certain values of its parameters."""


SOURCES: dict[str, Source] = {}


def add_source(source: Source) -> None:
    SOURCES[source.name] = source
