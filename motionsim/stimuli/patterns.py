"""Stimuli other than dots, as luminance (frame, row, column) from 0 to 1 on mid-grey."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.settings import Settings
from motionsim.circular import Array, difference
from motionsim.stimuli.dots import check_whole
from motionsim.stimuli.drawing import check_resolution


def _finite(direction: float) -> float:
    if not np.isfinite(float(direction)):
        raise InputError(f"The direction is {direction:g}; expected a finite number of degrees.")
    return float(direction)


class Probe(Settings):
    section = "probe"

    width: PositiveFloat = 5.0
    height: PositiveFloat = 5.0
    duration: PositiveFloat = 0.3
    frame_rate: PositiveFloat = 100.0
    contrast: Annotated[float, Field(ge=0, le=1)] = 1.0

    def _coordinates(self, pixels_per_degree: float) -> tuple[Array, Array, Array]:
        check_resolution(pixels_per_degree)
        lengths = (
            self.duration * self.frame_rate,
            self.height * pixels_per_degree,
            self.width * pixels_per_degree,
        )
        limits.MOVIE_PIXELS.check(float(np.prod(np.maximum(lengths, 1))))
        frame, row, column = np.ix_(*(np.arange(max(round(n), 1)) for n in lengths))
        x, y = column - column.mean(), row.mean() - row
        return frame / self.frame_rate, y / pixels_per_degree, x / pixels_per_degree

    def _luminance(self, pattern: Array) -> Array:
        return (0.5 + 0.5 * self.contrast * pattern).astype(np.float32)

    def render(
        self, direction: float = 0.0, pixels_per_degree: float = 30.0, seed: int = 0
    ) -> Array:
        raise NotImplementedError


class Grating(Probe):
    """A drifting sinusoid.

    Args:
        width: Of the movie, in degrees.
        height: Of the movie, in degrees.
        duration: Seconds.
        frame_rate: Frames a second.
        contrast: From 0 to 1, where 1 spans black to white.
        spatial_frequency: Cycles/deg.
        temporal_frequency: Hz.

    Example:
        >>> Grating(duration=0.1).render(direction=45, pixels_per_degree=10).shape
        (10, 50, 50)
    """

    spatial_frequency: PositiveFloat = 0.5
    temporal_frequency: PositiveFloat = 1.4

    def _components(self, direction: float) -> list[float]:
        return [direction]

    def render(
        self, direction: float = 0.0, pixels_per_degree: float = 30.0, seed: int = 0
    ) -> Array:
        """Draw the movie.

        Args:
            direction: Of the motion, in degrees anticlockwise from rightward.
            pixels_per_degree: The movie's scale.
            seed: Has no effect, since nothing here is random.

        Returns:
            Luminance from 0 to 1 on mid-grey, as (frame, row, column) with row 0 on top.
        """
        time, y, x = self._coordinates(pixels_per_degree)
        if (
            self.spatial_frequency >= pixels_per_degree / 2
            or self.temporal_frequency >= self.frame_rate / 2
        ):
            raise InputError(
                "The grating's frequencies must be below the Nyquist limits, "
                f"{pixels_per_degree / 2:g} cycles/deg and {self.frame_rate / 2:g} Hz."
            )
        angles = np.radians(self._components(_finite(direction)))
        cycles = (self.spatial_frequency * (x * np.cos(a) + y * np.sin(a)) for a in angles)
        waves = sum(np.cos(2 * np.pi * (c - self.temporal_frequency * time)) for c in cycles)
        return self._luminance(np.asarray(waves) / len(angles))


class Plaid(Grating):
    """Two gratings that drift on either side of the pattern's direction.

    Args:
        width: Of the movie, in degrees.
        height: Of the movie, in degrees.
        duration: Seconds.
        frame_rate: Frames a second.
        contrast: From 0 to 1, where 1 spans black to white.
        spatial_frequency: Cycles/deg.
        temporal_frequency: Hz.
        separation: Degrees between the two gratings' directions.
    """

    separation: Annotated[float, Field(gt=0, lt=180)] = 90.0

    def _components(self, direction: float) -> list[float]:
        return [direction - self.separation / 2, direction + self.separation / 2]


class Wedge(Probe):
    """The paper's orientation stimulus: a still wedge of low-pass noise, pointing outward.

    Args:
        width: Of the movie, in degrees.
        height: Of the movie, in degrees.
        duration: Seconds.
        frame_rate: Frames a second.
        contrast: From 0 to 1, where 1 spans black to white.
        radius: The wedge's length, in degrees.
        span: Its angle, in degrees.
        grain: σ of the Gaussian that blurs the noise, in degrees.
    """

    duration: PositiveFloat = 0.02
    radius: PositiveFloat = 2.5
    span: Annotated[float, Field(gt=0, le=360)] = 5.0
    grain: Annotated[float, Field(gt=0, le=100)] = 0.03

    def render(
        self, direction: float = 0.0, pixels_per_degree: float = 30.0, seed: int = 0
    ) -> Array:
        """Draw the wedge, the same on every frame.

        Args:
            direction: Where it points, in degrees anticlockwise from rightward.
            pixels_per_degree: The movie's scale.
            seed: Fixes the noise.

        Returns:
            Luminance from 0 to 1 on mid-grey, as (frame, row, column) with row 0 on top.
        """
        from scipy.ndimage import gaussian_filter

        time, y, x = self._coordinates(pixels_per_degree)
        off_axis = np.abs(difference(np.degrees(np.arctan2(y, x)), _finite(direction)))
        inside = (np.hypot(x, y) <= self.radius) & (off_axis <= self.span / 2)
        check_whole("seed", seed, most=np.inf)
        noise = np.random.default_rng(seed).standard_normal(inside.shape[1:])
        pattern = inside * gaussian_filter(noise, self.grain * pixels_per_degree)
        return self._luminance(np.repeat(pattern / (np.abs(pattern).max() or 1), time.size, axis=0))


PROBES: dict[str, type[Probe]] = {"grating": Grating, "plaid": Plaid, "wedge": Wedge}
