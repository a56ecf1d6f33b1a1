"""Naming observers, their banks and their parameters on the command line."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from motionsim_cli.options import (
    Assumptions,
    mistake,
)
from motionsim_cli.terminal import say

if TYPE_CHECKING:
    from motionsim import Dots, Setup
    from observers import Observer, Trials


OBSERVER_NAMES = """\b
An observer is a rule, then any modifiers: switching, bayes-mean+per-dot+tailed.
"published" stands for the 19 observers of Laquitaine & Gardner and of Chan.

\b
Rules: what the percept is
  sensory                    the likelihood's peak
  bayes-map                  the posterior's mode
  bayes-mean                 the posterior's mean
  bayes-sampling             a draw from the posterior
  switching                  the prior's mean or the likelihood's peak
  switching-prior-sampling   a draw from the prior, or the likelihood's peak
  switching-posterior        the prior's mean or the posterior's mode
  triple-switching           bayes-map or switching

\b
Evidence, von Mises by default
  +per-dot                   the product of every dot's likelihood
  +motion-energy             decoded from motion-energy filters
  +motion-energy+noise       the same, with noise in the responses
  +population                every channel's population vector, weighed as well as can be
  +vector                    its descriptive twin: a vector in Gaussian noise
  +power-law                 one law in place of a value for each coherence
  +efficient                 precision that depends on direction

\b
Prior, von Mises by default
  +tailed                    with a uniform floor
  +cardinal                  with peaks at the cardinal directions
  +learning                  growing stronger within each block

\b
From percept to report
  +opposite                  motion is sometimes seen reversed
  +serial                    a pull toward the previous trial
  +bias                      a smooth warp of directions, or a preference for one choice
  +repeat                    the previous answer is sometimes given again
  +states                    drifting in and out of a state with a stronger prior
"""
OBSERVERS = Option(metavar="LIST", help="Observers, named as below.")
Banks = Annotated[
    list[Path] | None,
    Option("--bank", metavar="FILE.h5", help="Use this bank; build none. Repeatable."),
]
Params = Annotated[
    Path | None,
    Option(metavar="FILE", help="A parameters.csv, or TOML or JSON. [default: typical values]"),
]
Like = Annotated[
    list[Path] | None,
    Option(metavar="TRIALS", help="Show these trials' stimuli. [default: the paper's design]"),
]
RecordedDots = Annotated[
    Path | None,
    Option("--dots", metavar="FILE", help="The dots that each trial showed, for +population."),
]
TrialCount = Annotated[
    int, Option(metavar="N", help="Trials in the paper's design, without --like.")
]


def named_observers(
    names: list[str], paths: list[Path] | None, assumptions: Assumptions
) -> list["Observer"]:
    from likelihoods import open_bank
    from motionsim import Setup
    from observers import Observer
    from observers.observer import as_observers

    observers, banks = as_observers(names), {path: open_bank(path) for path in paths or []}
    kinds = {observer.structure.source.bank for observer in observers} - {None}
    for path, bank in banks.items():
        if type(bank) not in kinds:
            raise mistake(f"No observer would use {path}. Add +{bank.kind} to an observer.")
    if assumptions.setup() != Setup() and not kinds:
        say("Note: these observers have no bank, so the settings have no effect.", error=True)
    return [
        Observer(named.name, [b for b in banks.values() if type(b) is named.structure.source.bank])
        for named in observers
    ]


def recorded(
    path: Path | None, trials: "Trials | None", observers: list["Observer"], setup: "Setup"
) -> "Dots | None":
    """The dots in a file. Each trial's own settings are applied once it is matched."""
    from motionsim import DotField, read_dots

    if not path:
        return None
    fields = [DotField(**bank.settings["dots"]) for each in observers for bank in each.given] or [
        setup.dots
    ]
    if trials and "dots.aperture" in trials.stimulus_columns:
        fields += [fields[0].replace(aperture=a) for a in trials.levels("dots.aperture") if a]
    return read_dots(path, max(fields, key=lambda field: field.aperture))
