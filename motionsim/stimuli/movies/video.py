"""Video files, through PyAV."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.stimuli.movies.frames import check_size, steady_repeats, upright

try:
    import av
except ImportError:
    raise InputError('Video files need an extra: pip install ".[video]"') from None

_JITTER = 0.2  # of a frame: by so much the time stamps of a camera or a screen recorder wander


def write(path: Path, grey: Array, frame_rate: float) -> None:
    """Save 8-bit frames of even size as H.264 in 4:2:0, which ordinary players show."""
    with av.open(str(path.resolve()), "w") as file:
        rate = Fraction(frame_rate).limit_denominator(1001)
        # Lossless H.264 has a profile of its own, which few players know.
        stream: Any = file.add_stream("libx264", rate, options={"crf": "6", "profile": "high"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *grey.shape[1:], "yuv420p"
        for number, pixels in enumerate(grey):
            frame = av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")
            frame.pts, frame.time_base = number, 1 / rate
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def read(path: Path) -> Iterator[Array]:
    """The frames as a player shows them, at the file's own bit depth."""
    repeats = _repeats(path)
    with av.open(str(path.resolve())) as file:
        stream = file.streams.video[0]
        stream.codec_context.options = {"err_detect": "explode"}
        for frame in file.decode(stream):
            if frame.is_corrupt:
                raise ValueError("it is damaged.")
            parts = frame.format.components
            alpha = frame.format.has_palette or any(part.is_alpha for part in parts)
            formats = ("rgb48le", "rgba64le") if parts[0].bits > 8 else ("rgb24", "rgba")
            square = round(frame.width * (stream.sample_aspect_ratio or 1))
            pixels = frame.to_ndarray(format=formats[alpha], width=square)
            yield from [_oriented(frame, pixels)] * repeats.get(frame.pts, 1)


def _repeats(path: Path) -> dict[int | None, int]:
    """How many frames of a steady rate each time stamp lasts, if the file is whole."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)  # FFmpeg only logs that a file ends too soon
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log, av.open(str(path.resolve())) as file:
            if not file.streams.video:
                raise ValueError("it has no pictures.")
            stream = file.streams.video[0]
            container, codec = file.format.name, stream.codec_context
            # A trimmed MP4 still counts the frames that were cut, but does not index them.
            promised = len(stream.index_entries) if "mp4" in container else stream.frames
            check_size(promised, codec.height, codec.width)
            stamps, n_frames, corrupt = set(), 0, False
            for packet in file.demux(stream):
                if packet.size:
                    n_frames, corrupt = n_frames + 1, corrupt or packet.is_corrupt
                    if packet.pts is not None and not packet.is_discard:
                        stamps.add(packet.pts)
            milliseconds = float(1000 * (stream.time_base or 1))
    finally:
        av.logging.set_level(level)
    if container == "avi" and stamps:  # it promises the frames that were dropped in recording too
        n_frames = max(n_frames, max(stamps) - min(stamps) + 1)
    if corrupt or n_frames < promised or any(source == container for _, source, _ in log):
        raise ValueError("it is cut off or damaged.")
    if len(stamps) < 2:
        return {}
    rounding = 1 if "matroska" in container else 0  # it keeps whole milliseconds
    repeats = steady_repeats(np.diff(sorted(stamps)) * milliseconds, rounding, _JITTER)
    check_size(repeats.sum(), 1, 1)
    return dict(zip(sorted(stamps), repeats.tolist(), strict=False))


def _oriented(frame: Any, pixels: Array) -> Array:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    # A stored (x, y) is shown at (a x + c y, b x + d y).
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    if a and b:
        raise ValueError(f"it is to be shown turned by {frame.rotation}°; expected right angles.")
    return upright(pixels, not a, b + d < 0, a + c < 0)
