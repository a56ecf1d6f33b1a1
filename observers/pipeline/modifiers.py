"""A modifier is one word of an observer's name, and plugs into one stage of the pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from likelihoods import Parameter
from likelihoods.evidence import SOURCES
from motionsim._support.errors import InputError, check_word
from observers.trials import Trials

Stage = Literal["coherence", "evidence", "shape", "strength", "direction", "report", "states"]
STAGES = get_args(Stage)
Values = Mapping[str, Any]
"""Parameters' values, by name."""


@dataclass(frozen=True)
class Modifier:
    name: str
    stage: Stage
    apply: Callable[..., Any]
    """Called with what its stage provides, and then with its parameters' values in order."""
    parameters: tuple[Parameter, ...]
    neutral: Values | None
    """The values at which it has no effect, if there are any."""
    starts: tuple[Values, ...] = ()
    """Further starting points, as changes to the optimum without it."""
    effort: float = 1.0
    """Multiplies the count of spread-out starts: is it likely to bring optima of its own?"""
    rotates: bool = True
    mirrors: bool = True
    """Whether turning the display, or mirroring it, does only the same to its effect."""
    uses_previous: bool = False
    needs: Callable[[Trials], str | None] | None = None
    """What it needs that these trials lack, in words."""
    for_choices: "Modifier | None" = None
    """The form that it takes on choices, if that differs."""

    def __call__(self, values: Values, *given: Any) -> Any:
        return self.apply(*given, *(values[parameter.name] for parameter in self.parameters))


MODIFIERS: dict[str, Modifier] = {}


def add_modifier(modifier: Modifier) -> None:
    check_word(modifier.name)
    if any(modifier.name in source.split("+") for source in SOURCES):
        raise InputError(f'"{modifier.name}" already names a source of evidence.')
    MODIFIERS[modifier.name] = modifier


def needs_prior(trials: Trials) -> str | None:
    absent = "a learnt prior, and the trials have no prior column (--column prior=NAME)"
    return None if trials.has_prior else absent


def needs_directions(trials: Trials) -> str | None:
    absent = "each trial's direction, and the trials have only errors (--column direction=NAME)"
    return None if trials.has_directions else absent
