"""How fits are to be made."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from motionsim._support.settings import Settings


class FitOptions(Settings):
    optimizer: Literal["gradient", "cma", "nelder-mead"] = "gradient"
    starts: Annotated[int, Field(ge=1, le=1000)] = 6
    """Spread-out starting points, besides the optima of nested observers."""
    fixed: dict[str, float] = Field(default_factory=dict)
    """Values by `name` or `name[condition]`."""
    bounds: dict[str, tuple[float, float]] = Field(default_factory=dict)
    per: dict[str, str] = Field(default_factory=dict)
    """For a parameter, the columns whose every level has a value of its own."""
    pool: bool = False
    """Make one fit to all subjects together."""
    per_condition: bool = False
    """Fit each pairing of coherence and prior on its own."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-validate, holding out whole blocks."""
    seed: NonNegativeInt = 0
