"""The settings of a bank of Adelson-Bergen motion-energy filters."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from motionsim._support import limits
from motionsim._support.errors import InputError, unknown
from motionsim._support.settings import Settings
from motionsim.circular import Array
from motionsim.filtering.decoders import checked_responses, decode, registered
from motionsim.filtering.profiles import PROFILES
from motionsim.stimuli.dots import DotField, Dots, listed

if TYPE_CHECKING:
    import pandas as pd


Frequencies = Annotated[
    tuple[Annotated[float, Field(ge=0.01, le=1000)], ...],
    BeforeValidator(listed),
    Field(min_length=1),
]


class FilterBank(Settings):
    """Filters, and how their responses are pooled and decoded. The defaults are the paper's.

    Args:
        directions: How many preferred directions, evenly spaced from 0°.
        spatial_frequencies: Peaks of the even filters, in cycles/deg.
        temporal_frequencies: Peaks of the fast filters, in Hz.
        profile: The shape in space: `gaussian-derivative`, `gabor`, `cauchy`, or one added with
            `profile`.
        bandwidth: Of a Gabor, in octaves at half height.
        width: σ of the Gaussian across the preferred direction, in degrees, if not the
            profile's own.
        duration: Seconds after which the temporal filters are cut.
        pooling: Sum over every position (`full`), over a grid of `tiles` in the aperture, or
            take one receptive field at the `centre`.
        tile_spacing: Degrees between tiles.
        output: A quadrature pair's `energy`, or its square root, `amplitude`.
        window: Average over the whole `response`, or only while the `stimulus` is on.
        normalisation: `none`, or `divisive` by a constant plus the local sum over directions.
        semisaturation: Amplitude of the best grating whose response matches that constant, with
            white at 1.
        decoder: `population-vector`, `winner-take-all`, `template`, or one added with `decoder`.
        smoothing: κ of a kernel to smooth a bank's histogram of directions with, if not chosen
            from the samples.

    Example:
        >>> filters = FilterBank(directions=8, temporal_frequencies=4)
        >>> filters.respond(DotField().simulate(0.5, samples=10)).shape
        (10, 8, 2, 1)
    """

    section = "filters"

    directions: Annotated[int, Field(ge=2)] = 24
    spatial_frequencies: Frequencies = (0.46, 0.5)
    temporal_frequencies: Frequencies = (1.0, 1.4)
    profile: str = "gaussian-derivative"
    bandwidth: Annotated[float, Field(ge=0.2, le=4)] = 1.5
    width: Annotated[float, Field(ge=0.001, le=100)] | None = None
    duration: PositiveFloat | None = None
    pooling: Literal["full", "tiles", "centre"] = "full"
    tile_spacing: Annotated[float, Field(ge=0.01)] = 1.0
    output: Literal["energy", "amplitude"] = "energy"
    window: Literal["response", "stimulus"] = "response"
    normalisation: Literal["none", "divisive"] = "none"
    semisaturation: Annotated[float, Field(ge=1e-4, le=1e3)] = 0.01
    decoder: str = "population-vector"
    smoothing: PositiveFloat | None = None

    @field_validator("profile")
    @classmethod
    def _registered(cls, name: str) -> str:
        if name not in PROFILES:
            raise unknown("filters.profile", name, PROFILES)
        return name

    @field_validator("decoder")
    @classmethod
    def _registered_decoder(cls, name: str) -> str:
        registered(name)
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        limits.FILTERS.check(self.shape[0] * self.shape[1] * self.shape[2])
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the responses to one stimulus: direction, spatial and temporal frequency."""
        return self.directions, len(self.spatial_frequencies), len(self.temporal_frequencies)

    @property
    def preferred_directions(self) -> Array:
        """Degrees anticlockwise from rightward."""
        return np.arange(self.directions) * 360 / self.directions

    def respond(self, dots: Dots) -> Array:
        """Run dots through the filters.

        Args:
            dots: From `DotField.simulate`, `Dots.recorded` or `read_dots`.

        Returns:
            Responses, pooled over space and averaged over time, as (sample, direction, spatial
            frequency, temporal frequency).
        """
        from motionsim.filtering.responses import respond

        return respond(self, dots)

    def decode(self, responses: Array, dots: DotField | None = None) -> Array:
        """The direction that this bank's `decoder` reads from responses.

        Args:
            responses: (…, direction, spatial frequency, temporal frequency).
            dots: The dots whose mean responses are the `template` decoder's templates. The
                default is the paper's stimulus.

        Returns:
            Degrees from 0 up to 360, as (…). NaN where no direction is favoured.
        """
        from motionsim.filtering.rotation import templates_for

        dots, responses = dots or DotField(), checked_responses(responses)
        if responses.shape[-3:] != self.shape:
            raise InputError(
                f"Responses have shape {responses.shape}; expected it to end in {self.shape}."
            )
        directions = decode(responses, self.decoder, templates_for(dots, self))
        blind = registered(self.decoder).uses_templates and not dots.speed
        if blind and not np.isnan(directions).all():
            raise InputError("Still dots give no templates; set dots.speed to the stimulus's.")
        return directions

    def tuning(self, frame_rate: float = 100.0) -> "pd.DataFrame":
        """Each channel's measured peaks, speed and bandwidths, in physical units.

        Args:
            frame_rate: Frames a second, at which the temporal filters are sampled.

        Returns:
            A row for each pair of spatial and temporal frequency, with units in the titles.
        """
        from motionsim.filtering.tuning import measure_tuning

        return measure_tuning(self, frame_rate)
