"""GIFs, whose frames each have a delay in hundredths of a second."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from motionsim.circular import Array
from motionsim.stimuli.movies.frames import check_size, steady_repeats

_TICK = 10  # ms
_COMMENT = b"ms a frame: "


def write(path: Path, grey: Array, frame_rate: float) -> float:
    """Save 8-bit frames. Returns the rate at which they play, the nearest that a GIF allows."""
    delay = _TICK * max(round(1000 / _TICK / frame_rate), 2)  # browsers slow 10 ms to 100
    first, *rest = map(Image.fromarray, grey)
    comment = _COMMENT + b"%d" % delay
    first.save(path, save_all=True, append_images=rest, duration=delay, loop=0, comment=comment)
    return 1000 / delay


def read(path: Path) -> Iterator[Array]:
    """The frames. Writers merge identical frames into one longer one, which is undone here."""
    with Image.open(path) as gif, path.open("rb") as file:
        check_size(1, gif.height, gif.width)
        file.seek(max(path.stat().st_size - 512, 0))
        if not file.read().rstrip(b"\0\r\n").endswith(b"\0;"):  # Pillow would just stop early
            raise ValueError("it is cut off.")
        comment = gif.info.get("comment", b"")
        delays = np.array(
            [each.info.get("duration") or _TICK for each in ImageSequence.Iterator(gif)]
        )
        repeats = _repeats(delays, comment)
        check_size(repeats.sum(), gif.height, gif.width)
        for frame, count in zip(ImageSequence.Iterator(gif), repeats, strict=True):
            mode = "RGBA" if frame.has_transparency_data else "RGB"
            yield from [np.asarray(frame.convert(mode))] * count


def _repeats(delays: Array, comment: bytes) -> Array:
    """How many frames of a steady rate each delay stands for."""
    if comment.startswith(_COMMENT):  # we wrote it, and every frame may be held
        single = int(comment.removeprefix(_COMMENT))
        if not (delays % single).any():
            return delays // single
    return steady_repeats(delays, _TICK)
