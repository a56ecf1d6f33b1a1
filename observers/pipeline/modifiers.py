"""A modifier is one word of an observer's name, and plugs into one stage of the pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from likelihoods import Parameter
from likelihoods.evidence import SOURCES
from motionsim._support.errors import InputError, check_word
from observers.pipeline.responses import Response
from observers.trials import Trials

# The slots, where modifiers act. Their order is that of the words in an observer's name.
OF_SENSES = ("coherence", "evidence")
OF_PRIOR = ("shape", "strength")
OF_REPORT = ("direction", "report")
SLOTS = (*OF_SENSES, *OF_PRIOR, *OF_REPORT, "states")
LATE_SLOTS = (*OF_REPORT, "states")
"""Their modifiers only add to an observer, whose own optimum is then a good guide to the search."""
Values = Mapping[str, Any]
"""Parameters' values, by name."""


@dataclass(frozen=True)
class Modifier:
    name: str
    slot: str
    apply: Callable[..., Any]
    """Called with what its slot provides, and then with its parameters' values in order."""
    parameters: tuple[Parameter, ...]
    neutral: Values | None
    """The values at which it has no effect, if there are any."""
    starts: tuple[Values, ...] = ()
    """Further starting points, as changes to the optimum without it."""
    effort: float = 1.0
    """Multiplies the count of spread-out starts: is it likely to bring optima of its own?"""
    turn: int = 1
    """The smallest turn of the display, in degrees, that does no more than turn its effect."""
    mirrors: bool = True
    """Whether mirroring the display only mirrors its effect."""
    stretches: bool = False
    """Whether it changes the widths of estimates' arcs, which leaves ripples in a likelihood."""
    uses_previous: bool = False
    """Whether it reads the trial before."""
    needs: Callable[[Trials], str | None] | None = None
    """What it needs that these trials lack, in words."""
    forms: Mapping[type[Response], "Modifier"] = field(default_factory=dict)
    """The form that it takes on a kind of response, where that differs."""

    @property
    def built_in(self) -> bool:
        """Whether it is ours. Its own function decides, which we may have wrapped."""
        function = self.apply.args[0] if isinstance(self.apply, partial) else self.apply
        return function.__module__.startswith(f"{__package__}.")

    def __call__(self, values: Values, *given: Any) -> Any:
        return self.apply(*given, *(values[parameter.name] for parameter in self.parameters))


MODIFIERS: dict[str, Modifier] = {}


def add_modifier(modifier: Modifier) -> None:
    check_word(modifier.name)
    if any(modifier.name in source.split("+") for source in SOURCES):
        raise InputError(f'"{modifier.name}" already names a source of evidence.')
    MODIFIERS[modifier.name] = modifier


def needs_prior(trials: Trials) -> str | None:
    if not trials.has_prior:
        return "a learnt prior, and the trials have no prior column (--column prior=NAME)"
    return needs_directions(trials)


def needs_directions(trials: Trials) -> str | None:
    if trials.only_correctness:
        return (
            "to know which option was picked, and the file says only whether it was the right one "
            "(--column direction=NAME --column choice=NAME)"
        )
    if not trials.has_directions:
        return "each trial's direction, and the trials have only errors (--column direction=NAME)"
    return None
