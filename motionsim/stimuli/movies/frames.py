"""Frames of any pixel type, as luminance."""

from collections.abc import Iterable, Iterator

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array

_MID_GREY = 0.5  # on which both black and white marks show


def check_size(frames: float, rows: int, columns: int) -> None:
    """Refuse a movie that is past the limits, before any of it is decoded."""
    limits.MOVIE_FRAMES.check(frames)
    limits.FRAME_PIXELS.check(rows * columns)


def steady_repeats(delays: Array, rounding: float, jitter: float = 0.0) -> Array:
    """How many frames of a steady rate each stored frame lasts. The rate is that of the shortest.

    Args:
        delays: Milliseconds for which each frame is shown.
        rounding: The milliseconds to which the format rounds them. At 10, 30 Hz is 30, 30 and 40.
        jitter: The share of a frame by which they may also wander.
    """
    slips = max(len(delays) // 10, 1)  # so few odd delays set no rate
    shortest = np.sort(delays)[slips] if len(delays) > 2 else delays.min()
    slack = max(rounding, jitter * shortest)
    is_single = np.abs(delays - shortest) <= slack
    single = delays[is_single].mean()
    repeats = np.where(is_single, 1, np.maximum(np.rint(delays / single), 1)).astype(int)
    # One stamp that is early or late lengthens a frame by what it takes from the next.
    slipped = np.flatnonzero(np.abs(delays[:-1] + delays[1:] - 2 * single) < single / 4)
    repeats[slipped] = repeats[slipped + 1] = 1
    if (np.abs(delays - repeats * single) >= slack).sum() > slips:
        raise ValueError(
            f"its frames last from {delays.min():.4g} to {delays.max():.4g} ms, which fits no "
            "steady frame rate. Save it again at one rate, as with FFmpeg's `-vf fps=60`."
        )
    return repeats


def luminance_frames(movie: Iterable[Array], background: float | None = None) -> Iterator[Array]:
    """Each frame as float32 luminance (row, column).

    Args:
        movie: Frames, with an optional last axis of grey and alpha, RGB or RGBA. Unsigned integers
            are scaled so that white is 1; other numbers are taken as they are.
        background: The luminance behind transparent pixels. By default, mid-grey.
    """
    from skimage.color import rgb2gray
    from skimage.util import img_as_float32

    if (shape := getattr(movie, "shape", None)) == ():
        raise InputError(f"The movie is the single value {movie}; expected (frame, row, column).")
    if shape:
        limits.MOVIE_FRAMES.check(shape[0])
    sizes: list[tuple[int, ...]] = []
    for frame in map(np.asarray, movie):
        channels = frame.shape[-1] if frame.ndim == 3 else 0
        shaped = frame.ndim == 2 or 1 <= channels <= 4
        if not (shaped and frame.dtype.kind in "buif" and frame.size):
            raise InputError(
                f"A frame is {frame.dtype} of shape {frame.shape}; expected a movie of numbers "
                "as (frame, row, column), with an optional colour axis last."
            )
        check_size(1, *frame.shape[:2])
        sizes = [*sizes[:1], frame.shape[:2]]
        if sizes[0] != sizes[-1]:
            raise InputError(f"Frames change size, from {sizes[0]} to {sizes[-1]}.")
        unsigned = frame.dtype.kind == "u"
        values = img_as_float32(frame) if unsigned else frame.astype(np.float32, copy=False)
        luminance = values
        if channels:
            luminance = rgb2gray(values[..., :3]) if channels > 2 else values[..., 0]
        if channels in (2, 4):
            luminance = _over(_MID_GREY if background is None else background, luminance, values)
        yield luminance
    if len(sizes) < 2:
        raise InputError(f"The movie has {len(sizes)} frame(s); motion needs at least two.")


def _over(background: float, luminance: Array, channels: Array) -> Array:
    alpha = channels[..., -1]
    if alpha.min() < 0 or alpha.max() > 1:
        raise InputError(
            f"A frame's last channel, its alpha, runs from {alpha.min():g} to {alpha.max():g}; "
            "expected 0 to 1, or unsigned integers."
        )
    return alpha * luminance + (1 - alpha) * np.float32(background)


def surround(frames: list[Array]) -> float:
    """The median luminance of the frames' border."""
    edges = [edge for f in frames for edge in (f[0], f[-1], f[:, 0], f[:, -1])]
    return float(np.median(np.concatenate(edges)))


def upright(frame: Array, swap: bool, flip_rows: bool, flip_columns: bool) -> Array:
    """A stored frame as it is meant to be shown: rows and columns swapped, and then flipped."""
    frame = frame.swapaxes(0, 1) if swap else frame
    return frame[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
