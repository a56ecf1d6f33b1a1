"""A source of evidence says which likelihood curves an observer meets, and how often."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from likelihoods.bank import Bank
from likelihoods.curves import Curves
from likelihoods.ladder import Blend, Ladder
from likelihoods.parameter import Parameter
from likelihoods.stimulus import Changes, Stimulus
from likelihoods.vector import FINE
from motionsim.circular import Array

GROUPS = 20
"""A bank's samples are dealt into this many groups, to find its Monte Carlo error."""
JACKKNIFE = (GROUPS - 1) / np.sqrt(GROUPS)
"""The `error_scale` of replicates that each leave one group out."""


@dataclass(frozen=True)
class Scene:
    """All that a source needs to know, besides its parameters, to give curves."""

    stimuli: Sequence[Stimulus]
    """Those for which curves are wanted."""
    shares: Array = field(default_factory=lambda: np.ones(1))
    """How often the observer expects each one. It is 0 for one that is new to the observer."""
    noise_unit: float = 0.0
    """The response of a filter that `noise` is a share of."""
    ladder: Ladder = field(default_factory=Ladder)
    """How the banks' stimuli stand for others."""
    shown: Array | None = None
    """If each trial's own dots are known, their vectors as (trial, channel)."""
    ring_spacing: float = FINE
    """For a vector: the standard deviations between the lengths at which it is worked out."""
    few_samples: bool = False
    """Whether part of a bank's samples will do, as in a search."""
    replicate: int | None = None
    """For the Monte Carlo error: the group of samples to single out."""

    @cached_property
    def rungs(self) -> Blend:
        """The stimuli in terms of those that the banks hold."""
        return self.ladder.blend(self.stimuli)


class Evidence:
    """A source made ready: it holds what it needs of its banks, so any worker can use it."""

    key = ""
    """With the source's name, this is equal for evidence that gives equal curves."""
    error_scale = 0.0
    """What turns a score's spread over replicates into its standard error; 0 without a bank."""

    def __init__(self, banks: Mapping[Changes, Bank] | None = None) -> None:
        pass

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        """The curves of the scene's stimuli.

        Each of the source's parameters has one value if it has a bank, and otherwise a value for
        each stimulus.
        """
        raise NotImplementedError


class BankEvidence(Evidence):
    """Evidence from one bank for each setting of the dots."""

    def __init__(self, banks: Mapping[Changes, Bank]) -> None:
        self.key = " ".join(f"{changes} {bank.checksum}" for changes, bank in banks.items())
        distinct = {bank.checksum: bank for bank in banks.values()}
        summaries = {checksum: self.summarise(bank) for checksum, bank in distinct.items()}
        self._summaries = {
            (round(float(coherence), 9), changes): summary
            for changes, bank in banks.items()
            for coherence, summary in zip(bank.coherences, summaries[bank.checksum], strict=True)
        }

    def summarise(self, bank: Any) -> Sequence[Any]:
        """What is needed of each of the bank's coherences, whichever others the bank holds."""
        raise NotImplementedError

    def summary(self, stimulus: Stimulus) -> Any:
        return self._summaries[round(stimulus.coherence, 9), stimulus.changes]


@dataclass(frozen=True)
class Source:
    """What a word such as `+per-dot` in an observer's name stands for."""

    name: str
    build: Callable[[Mapping[Changes, Bank]], Evidence]
    parameters: tuple[Parameter, ...] = ()
    bank: type[Bank] | None = None
    curves: Literal["one", "rings", "samples"] = "one"
    """Each stimulus gives shifts of one curve, of a curve for each length of a vector, or of a
    curve for each of the bank's samples. The last two are slow, so searches approximate them."""
    rotates: bool = True
    """Whether the evidence for any direction is that for 0°, turned."""
    mirrors: bool = True
    """Whether errors to either side are alike."""
    settings: tuple[str, ...] | None = None
    """The settings of the dots that its curves depend on, if they do not depend on all."""
    reads_dots: bool = False
    """Whether it can use the dots that each trial showed."""
    expects: bool = False
    """Whether its likelihood depends on which stimuli the observer expects, and how often."""
    subdivisions: int = 1
    """Into how many steps it divides the gaps of a ladder, by interpolating its own curves."""
    nests: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The sources that this one becomes at certain values of its parameters."""

    @property
    def is_continuous(self) -> bool:
        """Whether its curves for motion between two bins can be interpolated."""
        return self.rotates and self.curves != "samples"


SOURCES: dict[str, Source] = {}


def add_source(source: Source) -> None:
    SOURCES[source.name] = source
