"""What is shown on a trial."""

from typing import Any, NamedTuple

Changes = tuple[tuple[str, str], ...]
"""Settings of the dots, as (`dots.KEY`, value) pairs."""


class Stimulus(NamedTuple):
    """What is shown on a trial, apart from its direction."""

    coherence: Any
    """From 0 to 1, or a label."""
    changes: Changes = ()
    """The settings that the trials' `dots.` columns give, as text."""
