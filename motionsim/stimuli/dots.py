"""Random-dot stimuli: their settings, and the positions of their dots."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.settings import Settings
from motionsim.circular import Array
from motionsim.stimuli.dot_motion import NOISE_KINDS, move_dots

if TYPE_CHECKING:
    import pandas as pd


class DotField(Settings):
    """A field of moving dots. The defaults are those of Laquitaine & Gardner (2018).

    `count` may be given in place of `density`, and `frames` in place of `duration`.
    """

    section = "dots"
    shorthands = ("count", "frames")

    aperture: PositiveFloat = 5.0
    """Diameter of the disc, in degrees."""
    size: PositiveFloat = 0.1
    """Diameter of a dot, in degrees."""
    density: PositiveFloat = 16.7
    """Dots per square degree in every frame."""
    speed: NonNegativeFloat = 2.8
    duration: PositiveFloat = 0.3
    frame_rate: PositiveFloat = 100.0
    noise: Literal["walk", "direction", "position"] = "walk"
    signal: Literal["different", "same"] = "different"
    signal_count: Literal["chance", "exact"] = "chance"
    lifetime: PositiveInt | None = None
    """Frames for which a dot is shown before it is reborn elsewhere."""
    sets: PositiveInt = 1
    """Interleaved sets of dots, shown on successive frames."""
    overlap: Literal["opaque", "additive"] = "opaque"
    edge: Literal["disc", "square"] = "disc"

    def __init__(self, **values: Any) -> None:
        given = {name: values.pop(name) for name in self.shorthands if name in values}
        if given:
            whole = _Shorthands(**given)
            plain = _Scales(**{name: values[name] for name in _Scales.names() if name in values})
            if whole.count:
                values["density"] = whole.count / (math.pi * plain.aperture**2 / 4)
            if whole.frames:
                values["duration"] = whole.frames / plain.frame_rate
        super().__init__(**values)

    @model_validator(mode="after")
    def _check(self) -> Self:
        frames = self.duration * self.frame_rate
        limits.DOT_FRAMES.check(self.density * self.aperture * self.aperture * max(frames, 1))
        if self.count < 1:
            raise InputError("These settings leave no dots; raise dots.density or dots.aperture.")
        if self.frames <= self.sets:
            raise InputError(
                f"No dot moves in {self.frames} frame(s) with {self.sets} set(s); "
                "raise dots.duration or dots.frame_rate."
            )
        if max(self.step, self.size) >= self.aperture:
            raise InputError(
                f"A dot's size ({self.size:g}°) and step ({self.step:g}°) must be smaller than "
                f"the aperture ({self.aperture:g}°); lower dots.size or dots.speed."
            )
        return self

    @property
    def count(self) -> int:
        """Dots in the disc."""
        return _round(self.density * math.pi * self.aperture**2 / 4)

    @property
    def frames(self) -> int:
        return _round(self.duration * self.frame_rate)

    @property
    def step(self) -> float:
        """Degrees that a dot moves between one showing and its next."""
        return self.speed * self.sets / self.frame_rate

    def shown_at(self, frame_rate: float) -> Self:
        """These settings for a recording or a movie, whose frame rate may be far from ours.

        Args:
            frame_rate: Frames a second.

        Returns:
            A copy that lasts long enough to move, and is still if a step would not fit.
        """
        still = self.replace(frame_rate=frame_rate, frames=self.frames, speed=0)
        fits = self.speed * self.sets / frame_rate < self.aperture
        frames = int(np.clip(_round(self.duration * frame_rate), self.sets + 1, 10 * self.frames))
        return still.replace(frames=frames, speed=self.speed * fits)

    def simulate(
        self,
        coherence: float,
        direction: float = 0.0,
        samples: int = 1,
        seed: int = 0,
        first: int = 0,
    ) -> "Dots":
        """Draw stimuli `first` to `first + samples - 1` of the endless series that `seed` fixes."""
        check_coherence(coherence)
        if samples < 1 or not math.isfinite(direction):
            raise InputError(
                f"Cannot simulate {samples} stimuli moving at {direction}°; "
                "expected at least one, and a finite direction."
            )
        square = self.edge == "square"
        count = _round(self.density * self.aperture**2) if square else self.count
        limits.POSITIONS.check(samples * self.frames * count)
        planes = np.empty((samples, self.frames, 2, count), np.float32)
        move_dots(
            planes,
            random_stream(seed, coherence).generate_state(1, np.uint64)[0],
            first,
            float(coherence),
            _round(coherence * count) if self.signal_count == "exact" else -1,
            math.radians(direction),
            self.aperture / 2,
            self.step,
            NOISE_KINDS.index(self.noise),
            self.signal == "same",
            self.lifetime or 0,
            self.sets,
            square,
        )
        return Dots(planes.swapaxes(2, 3), self)


class _Shorthands(Settings):
    section = "dots"
    count: PositiveInt | None = None
    frames: PositiveInt | None = None


class _Scales(Settings):
    section = "dots"
    aperture: PositiveFloat = DotField.model_fields["aperture"].default
    frame_rate: PositiveFloat = DotField.model_fields["frame_rate"].default


@dataclass(frozen=True, repr=False)
class Dots:
    """Where every dot was on every frame, for one stimulus or many.

    `DotField.simulate`, `Dots.recorded` and `read_dots` make these.

    Args:
        xy: Dot centres in degrees from the aperture's centre, with y upward, as
            (sample, frame, dot, xy). A dot that is not shown is NaN.
        field: The display: its aperture, dot size, contrast, overlap and frame rate.
        labels: A row for each sample, with its `trial` and perhaps its `subject`, `session` and
            `block`.
        lengths: Frames in each sample, when they differ. The frames after that are NaN.
    """

    xy: Array
    field: DotField
    labels: "pd.DataFrame | None" = None
    lengths: Array | None = None

    @classmethod
    def recorded(cls, xy: ArrayLike, field: DotField | None = None) -> "Dots":
        """Coordinates from an experiment. `field` gives aperture, size, frame rate and overlap."""
        field = field or DotField()
        xy = np.asarray(xy, np.float32)
        if xy.ndim not in (3, 4) or xy.shape[-1] != 2 or not xy.size:
            raise InputError(
                f"Dot coordinates have shape {xy.shape}; expected (frame, dot, 2) "
                "or (sample, frame, dot, 2)."
            )
        farthest = np.nanmax(np.abs(xy), initial=0)
        if farthest > field.aperture / 2 * (1 + 1e-6):
            raise InputError(
                f"A dot lies {farthest:g}° from the centre, outside the {field.aperture:g}° "
                "aperture. Give degrees from the centre, and set dots.aperture to the diameter."
            )
        return cls(xy.reshape(-1, *xy.shape[-3:]), field)

    def take(self, samples: ArrayLike | slice) -> "Dots":
        """Some of the stimuli, with their labels, cut to the longest of them.

        Args:
            samples: Their positions, counted from 0, or a slice.

        Returns:
            Those stimuli, in that order.
        """
        at = samples if isinstance(samples, slice) else np.atleast_1d(samples)
        labels = None if self.labels is None else self.labels.iloc[at].reset_index(drop=True)
        if self.lengths is None:
            return Dots(self.xy[at], self.field, labels)
        lengths = self.lengths[at]
        return Dots(self.xy[at, : lengths.max(initial=0)], self.field, labels, lengths)

    @property
    def planes(self) -> Array:
        """The same as (sample, frame, xy, dot), which is what the kernels read."""
        return np.ascontiguousarray(self.xy.swapaxes(2, 3))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.xy.shape

    def __len__(self) -> int:
        return len(self.xy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.xy, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return "Dots({} samples, {} frames, {} dots)".format(*self.shape)


def check_coherence(coherence: float) -> None:
    if not 0 <= coherence <= 1:
        raise InputError(f"Coherence is {coherence:g}; expected a number from 0 to 1.")


def random_stream(seed: int, coherence: float, *purpose: int) -> np.random.SeedSequence:
    """Random numbers for one coherence, the same whichever others are simulated beside it."""
    if seed < 0:
        raise InputError(f"The seed is {seed}; expected a whole number, 0 or more.")
    return np.random.SeedSequence(seed, spawn_key=(round(coherence * 1e9), *purpose))


def _round(amount: float) -> int:
    return math.floor(amount + 0.5 + 1e-9)
