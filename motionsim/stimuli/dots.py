"""Random-dot stimuli: their settings, and the positions of their dots."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.settings import Settings
from motionsim.circular import Array
from motionsim.stimuli.dot_motion import EDGE_KINDS, NOISE_KINDS, move_dots, room

if TYPE_CHECKING:
    import pandas as pd


def listed(value: Any) -> Any:
    """A setting that holds several numbers, from one number, a sequence or text."""
    return (
        value.replace(":", ",").split(",") if isinstance(value, str) else np.ravel(value).tolist()
    )


Envelope = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(listed), Field(min_length=1)
]


class DotField(Settings):
    """A field of moving dots. The defaults are those of Laquitaine & Gardner (2018).

    Args:
        aperture: Diameter of the disc, in degrees.
        hole: Diameter of a central disc that dots pass behind, in degrees.
        size: Diameter of a dot, in degrees.
        contrast: A dot's luminance above the background, with white on black at 1.
        density: Dots per square degree in every frame.
        count: In place of `density`, the dots on view in a frame.
        density_per_second: In place of `density`, dots per square degree per second.
        speed: Degrees a second.
        duration: Seconds.
        frames: In place of `duration`, the number of frames.
        frame_rate: Frames a second.
        noise: A noise dot takes a `walk` in new directions, keeps its own `direction`, or is
            given a new `position`.
        signal: Signal dots are `different` on each frame, or the `same` throughout.
        signal_count: Each dot is signal by `chance`, or their number is coherence × dots,
            rounded to the nearest (`exact`), up (`ceil`), or as `psychopy` or `jspsych` does.
        reshuffle: With `different` signal dots and `direction` noise, deal the noise directions
            out anew on each frame, as PsychoPy does.
        spread: Standard deviation of the signal dots' directions, in degrees. Each step is drawn
            anew, unless dots keep their own `direction`.
        envelope: Numbers from 0 to 1 that multiply the coherence in equal parts of the trial.
        lifetime: Showings of a dot before it is reborn elsewhere. None is unlimited.
        sets: Interleaved sets of dots, shown on successive frames.
        overlap: Dots are `opaque`, as on a screen, or `additive`.
        edge: A dot that leaves the `disc` re-enters opposite, or is replotted at `random`. Or
            dots move in a square seen through the disc, and wrap round it (`square`) or re-enter
            anywhere on a side behind them (`square-random`).

    Example:
        >>> DotField(count=100, frames=20).simulate(coherence=0.5, direction=90, samples=3)
        Dots(3 samples, 20 frames, 100 dots)
    """

    section = "dots"
    shorthands = ("count", "frames", "density_per_second")

    aperture: PositiveFloat = 5.0
    hole: NonNegativeFloat = 0.0
    size: PositiveFloat = 0.1
    contrast: Annotated[float, Field(ge=1e-4, le=1)] = 1.0
    density: PositiveFloat = 16.7
    speed: NonNegativeFloat = 2.8
    duration: PositiveFloat = 0.3
    frame_rate: PositiveFloat = 100.0
    noise: Literal["walk", "direction", "position"] = "walk"
    signal: Literal["different", "same"] = "different"
    signal_count: Literal["chance", "exact", "ceil", "psychopy", "jspsych"] = "chance"
    reshuffle: bool = False
    spread: Annotated[float, Field(ge=0, le=360)] = 0.0
    envelope: Envelope | None = None
    lifetime: Annotated[int, Field(gt=0, le=10**9)] | None = None
    sets: PositiveInt = 1
    overlap: Literal["opaque", "additive"] = "opaque"
    edge: Literal["disc", "random", "square", "square-random"] = "disc"

    def __init__(self, **values: Any) -> None:
        given = {name: values.pop(name) for name in self.shorthands if name in values}
        if given:
            whole = _Shorthands(**given)
            plain = _Scales(**{name: values[name] for name in _Scales.names() if name in values})
            if whole.count:
                values["density"] = whole.count / _area(plain.aperture, plain.hole)
            elif whole.density_per_second:
                values["density"] = whole.density_per_second / plain.frame_rate
                if values.get("edge") == "square-random":  # the Shadlen lab's code rounds up
                    square = plain.aperture * plain.aperture
                    values["density"] = float(np.ceil(values["density"] * square)) / square
            if whole.frames:
                values["duration"] = whole.frames / plain.frame_rate
        super().__init__(**values)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.size < 1e-6 or self.aperture > 1e6:  # the kernels work in float32
            raise InputError(
                f"dots.size is {self.size:g} and dots.aperture is {self.aperture:g}; expected "
                "degrees, from a millionth to a million."
            )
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
        if self.envelope and (
            len(self.envelope) > self.frames or not self._envelope()[self.sets :].any()
        ):
            raise InputError(
                f"dots.envelope needs at most one number for each of the {self.frames} frames, "
                "and one above 0 while the dots move."
            )
        return self

    @property
    def count(self) -> int:
        """Dots on view in a frame; on average, if some can be behind the hole or a corner."""
        return _round(self.density * _area(self.aperture, self.hole))

    @property
    def frames(self) -> int:
        """Frames in a stimulus."""
        return _round(self.duration * self.frame_rate)

    @property
    def step(self) -> float:
        """Degrees that a dot moves between one showing and its next."""
        return self.speed * self.sets / self.frame_rate

    @property
    def in_square(self) -> bool:
        """Whether the dots move in a square, of which only the disc is seen."""
        return self.edge.startswith("square")

    def _envelope(self) -> Array:
        parts = self.envelope or (1.0,)
        return np.take(parts, np.arange(self.frames) * len(parts) // self.frames)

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
        return still.replace(
            frames=self.frames if self.envelope else frames, speed=self.speed if fits else 0.0
        )

    def simulate(
        self,
        coherence: ArrayLike,
        direction: ArrayLike = 0.0,
        samples: int | None = None,
        seed: int = 0,
        first: int = 0,
    ) -> "Dots":
        """Draw stimuli from the endless series that `seed` fixes.

        Args:
            coherence: The share of signal dots, from 0 to 1: a number, one for each sample, or
                an array (sample, frame). A single row serves every sample. A frame's value
                governs the step that arrives at that frame.
            direction: Of the signal dots, in degrees anticlockwise from rightward, in any of the
                same shapes.
            samples: How many stimuli. By default, as many as the arrays have rows.
            seed: Fixes the random numbers.
            first: The place of the first stimulus in the series, to draw it in pieces.

        Returns:
            The dots' positions.

        Example:
            >>> DotField(frames=4).simulate([[0, 0, 0.5, 0.5]], direction=[0, 90, 180])
            Dots(3 samples, 4 frames, 328 dots)
        """
        check_whole("first stimulus", first)
        coherences = self._by_frame("coherence", coherence)
        directions = self._by_frame("direction", direction)
        samples = max(len(coherences), len(directions)) if samples is None else samples
        check_whole("number of samples", samples)
        if samples < 1 or not {len(coherences), len(directions)} <= {1, samples}:
            raise InputError(
                f"Cannot simulate {samples} stimuli from {len(coherences)} coherence(s) and "
                f"{len(directions)} direction(s); expected at least one, and one value for all or "
                "for each. Give values that change by frame as (sample, frame)."
            )
        peaks = coherences.max(axis=1).tolist()
        check_coherence(coherences.min())
        check_coherence(max(peaks))
        keys = {c: random_stream(seed, c).generate_state(1, np.uint64)[0] for c in set(peaks)}
        if self.envelope:
            coherences = coherences * self._envelope()
        count = self._moving
        limits.POSITIONS.check(samples * self.frames * count)
        planes = np.empty((samples, self.frames, 2, count), np.float32)
        move_dots(
            planes,
            *room(count),
            np.array([keys[peak] for peak in peaks]),
            int(first),
            coherences,
            self._signal_counts(coherences, count),
            np.radians(directions),
            self.aperture / 2,
            self.hole / 2,
            self.step,
            math.radians(self.spread),
            NOISE_KINDS.index(self.noise),
            self.signal == "same",
            self.reshuffle,
            self.lifetime or 0,
            self.sets,
            EDGE_KINDS.index(self.edge),
        )
        return Dots(planes.swapaxes(2, 3), self)

    def _by_frame(self, name: str, given: ArrayLike) -> Array:
        """The given values as an array of shape (sample or 1, frame or 1)."""
        try:
            values = np.array(given, float, order="C")
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"The {name} must be a number, or an array of numbers.") from None
        if not values.size or values.shape[1:] not in ((), (1,), (self.frames,)):
            raise InputError(
                f"The {name} has shape {values.shape}; expected a number, one for each sample, "
                f"or (sample, {self.frames} frames)."
            )
        if not np.isfinite(values).all():
            raise InputError(f"The {name} holds NaN or infinity; expected finite numbers.")
        return values if values.ndim == 2 else values.reshape(-1, 1)

    @property
    def _moving(self) -> int:
        """Dots that are moved, hidden ones included."""
        return _round(
            self.density * (self.aperture**2 if self.in_square else _area(self.aperture, 0))
        )

    def _counted(self, coherences: ArrayLike) -> Array:
        wanted = np.multiply(coherences, self._moving)
        # Those programs' rounding errors are part of what was shown.
        if self.signal_count == "psychopy":  # ties go to even, and 0.29 × 100 is just under 29
            return np.floor(np.rint(wanted) / self._moving * self._moving)
        if self.signal_count == "jspsych":  # 0.07 × 100 is just over 7
            return np.ceil(wanted)
        if self.signal_count == "ceil":
            return np.ceil(wanted - 1e-5)
        return np.floor(wanted + 0.5 + 1e-9)

    def _coherence_for(self, coherence: float) -> float:
        """The coherence nearest to `signal_share` that gives as many signal dots, to nine places.

        It stands for them all in a bank. The share itself may not, in a program's arithmetic.
        """
        share = self.signal_share(coherence)
        if self.signal_count == "chance":
            return share
        nearby = np.round([share, share - 2e-9, share + 0.5 / self._moving + 2e-9], 9)
        return float(nearby[np.argmax(self._counted(nearby) == self._counted(coherence))])

    def signal_share(self, coherence: float) -> float:
        """The share of dots that are signal, on average.

        Args:
            coherence: The share that is asked for, from 0 to 1.

        Returns:
            The same, unless `signal_count` rounds it to whole dots.
        """
        check_coherence(coherence)
        return (
            coherence
            if self.signal_count == "chance"
            else float(self._counted(coherence)) / self._moving
        )

    def _signal_counts(self, coherences: Array, count: int) -> Array:
        """Signal dots on each frame, or -1 where that is left to chance."""
        if self.signal_count == "chance":
            return np.full(coherences.shape, -1)
        counts = self._counted(coherences)
        if (lost := coherences.max(axis=1) * ~counts.any(axis=1)).any():
            raise InputError(
                f"Coherence {lost.max():g} of {count} dots rounds to no signal dots. Use more "
                "dots, dots.signal_count=chance, or coherence 0 if that is what was shown."
            )
        return counts.astype(np.int64)


class _Shorthands(Settings):
    section = "dots"
    count: PositiveInt | None = None
    frames: PositiveInt | None = None
    density_per_second: PositiveFloat | None = None


class _Scales(Settings):
    section = "dots"
    aperture: PositiveFloat = DotField.model_fields["aperture"].default
    hole: NonNegativeFloat = 0.0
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "xy", _coordinates(self.xy))
        if self.lengths is not None:
            object.__setattr__(self, "lengths", np.asarray(self.lengths))

    @classmethod
    def recorded(cls, xy: ArrayLike, field: DotField | None = None) -> "Dots":
        """Wrap coordinates from an experiment.

        Args:
            xy: Degrees from the centre with y upward, as (frame, dot, 2) or
                (trial, frame, dot, 2). A dot that is not shown is NaN.
            field: The display's aperture, dot size, contrast, frame rate and overlap.

        Returns:
            Dots that the filters can take.

        Example:
            >>> Dots.recorded([[[0, 0]], [[0.05, 0]]], DotField(frame_rate=60))
            Dots(1 samples, 2 frames, 1 dots)
        """
        xy = _coordinates(xy)
        if xy.ndim not in (3, 4) or xy.shape[-1] != 2 or not xy.size:
            raise InputError(
                f"Dot coordinates have shape {xy.shape}; expected (frame, dot, 2) "
                "or (sample, frame, dot, 2)."
            )
        dots = cls(xy.reshape(-1, *xy.shape[-3:]), field or DotField())
        check_dots(dots)
        return dots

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
        """The shape of `xy`: (sample, frame, dot, 2)."""
        return self.xy.shape

    def __len__(self) -> int:
        return len(self.xy)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.xy, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return "Dots({} samples, {} frames, {} dots)".format(*self.shape)


def _coordinates(xy: ArrayLike) -> Array:
    """Positions as the float32 that the kernels take, with masked dots hidden."""
    try:
        values = np.asanyarray(xy)
        if values.dtype.kind == "c":
            raise TypeError("they are complex")
        with np.errstate(over="ignore"):  # `check_dots` refuses the infinity
            return np.asarray(np.ma.filled(values.astype(np.float32, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Dot coordinates are not an array of real numbers: {error}. Give every frame as many "
            "dots, with NaN for those that are not shown."
        ) from None


def check_dots(dots: Dots) -> None:
    """Refuse dots that the kernels, which check no bounds, cannot take.

    Every public call that runs them checks afresh, since an array can be changed in place.
    """
    if not isinstance(dots, Dots) or not isinstance(dots.field, DotField):
        raise InputError(
            "Expected dots from DotField.simulate; wrap your own coordinates in Dots.recorded."
        )
    if dots.xy.ndim != 4 or dots.shape[3] != 2 or not dots.xy.size:
        raise InputError(
            f"Dot coordinates have shape {dots.shape}; expected (sample, frame, dot, 2), with at "
            "least one of each. Dots.recorded also takes one stimulus, as (frame, dot, 2)."
        )
    samples, frames, count, _ = dots.shape
    limits.DOTS.check(count)
    lengths = np.full(samples, frames) if dots.lengths is None else dots.lengths
    whole = lengths.shape == (samples,) and lengths.dtype.kind in "iu"
    if not whole or lengths.min() < 1 or lengths.max() > frames:
        raise InputError(
            f"The dots' lengths are {np.array2string(lengths, threshold=6)}; expected a whole "
            f"number from 1 to {frames} for each of {samples} sample(s)."
        )
    if dots.labels is not None and len(dots.labels) != samples:
        raise InputError(f"The dots have {len(dots.labels)} label(s); expected {samples}.")
    lowest, highest = (end.reduce(dots.xy, None, initial=0) for end in (np.fmin, np.fmax))
    farthest, aperture = max(-float(lowest), float(highest)), dots.field.aperture
    if farthest > aperture / 2 * (1 + 1e-6):
        raise InputError(
            f"A dot lies {farthest:g}° from the centre, outside the {aperture:g}° aperture. Give "
            "degrees from the centre, and set dots.aperture to the diameter."
        )


def check_coherence(coherence: float) -> None:
    if not 0 <= coherence <= 1:
        raise InputError(f"Coherence is {coherence:g}; expected a number from 0 to 1.")


def check_whole(name: str, value: object, least: int = 0, most: float = 2**62) -> None:
    """Refuse anything but an integer in this range, which by default is one that kernels hold."""
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        limit = f", up to {most:,}" if isinstance(value, int) and value > most else ""
        raise InputError(f"The {name} is {value}; expected a whole number, {least} or more{limit}.")


def random_stream(seed: int, coherence: float, *purpose: int) -> np.random.SeedSequence:
    """Random numbers for one coherence, the same whichever others are simulated beside it."""
    check_whole("seed", seed, most=math.inf)
    return np.random.SeedSequence(seed, spawn_key=(round(coherence * 1e9), *purpose))


def _area(aperture: float, hole: float) -> float:
    area = math.pi * (aperture * aperture - hole * hole) / 4
    if not area > 0:
        raise InputError(
            f"dots.hole ({hole:g}°) must be smaller than dots.aperture ({aperture:g}°)."
        )
    return area


def _round(amount: float) -> int:
    return math.floor(amount + 0.5 + 1e-9)
