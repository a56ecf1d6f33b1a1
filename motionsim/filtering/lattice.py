"""The pixels that a movie, or dots, are given to the filters on."""

from dataclasses import dataclass

import numpy as np

from motionsim.circular import Array
from motionsim.filtering.spatial import disc_gain


@dataclass(frozen=True)
class Lattice:
    """Pixels centred on the origin, and what their values stand for."""

    rows: int
    columns: int
    pitch: float
    """Degrees from one pixel to the next."""
    extent: tuple[float, float]
    """Height and width of the stimulus, in degrees."""
    blur_order: int = 0
    """Boxes of one pixel that the image was convolved with, to be divided out."""
    dot_size: float | None = None
    """If given, values count dots of this diameter rather than measure luminance."""
    contrast: float = 1.0
    """The luminance of the dots that are counted."""
    rim: float = 0.0
    """Degrees to add to `extent` for the aperture that tiles fill, which dots overhang."""

    @property
    def pixels(self) -> int:
        return self.rows * self.columns

    def transfer(self, fx: Array, fy: Array) -> Array:
        """What turns the pixels' Fourier sum into the stimulus's spectrum."""
        blur = (np.sinc(fx * self.pitch) * np.sinc(fy * self.pitch)) ** self.blur_order
        if self.dot_size is None:
            return self.pitch**2 / blur
        light = self.contrast * np.pi * self.dot_size**2 / 4
        return light * disc_gain(np.hypot(fx, fy), self.dot_size) / blur
