"""Movies as files and as frames of luminance."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError, unknown
from motionsim._support.files import written_whole
from motionsim.circular import Array

_RED_GREEN_BLUE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # ITU-R BT.709
_NUMPY, _TIFF, _HDF5 = (".npy",), (".tif", ".tiff"), (".h5", ".hdf5")
_VIDEO = (".mp4", ".mov", ".avi", ".mkv")
_SUFFIXES = (*_NUMPY, *_TIFF, *_HDF5, ".gif", *_VIDEO)


def luminance_frames(movie: Iterable[Array]) -> Iterator[Array]:
    """Each frame as float32 (row, column). Unsigned integers are scaled so that white is 1."""
    if shape := getattr(movie, "shape", None):
        limits.MOVIE_FRAMES.check(shape[0])
    sizes: list[tuple[int, ...]] = []
    for frame in map(np.asarray, movie):
        coloured = frame.ndim == 3 and frame.shape[-1] <= 4
        if (frame.ndim != 2 and not coloured) or frame.dtype.kind not in "buif" or not frame.size:
            raise InputError(
                f"A frame is {frame.dtype} of shape {frame.shape}; expected a movie of numbers "
                "as (frame, row, column), with an optional colour axis last."
            )
        limits.FRAME_PIXELS.check(frame.shape[0] * frame.shape[1])
        sizes = [*sizes[:1], frame.shape[:2]]
        if sizes[0] != sizes[-1]:
            raise InputError(f"Frames change size, from {sizes[0]} to {sizes[-1]}.")
        values = frame.astype(np.float32, copy=False)
        if frame.dtype.kind == "u":
            values /= np.iinfo(frame.dtype).max
        if coloured:
            values = values[..., :3] @ _RED_GREEN_BLUE if frame.shape[-1] > 2 else values[..., 0]
        yield values
    if len(sizes) < 2:
        raise InputError(f"The movie has {len(sizes)} frame(s); motion needs at least two.")


def surround(frames: list[Array]) -> float:
    """The median luminance of the frames' border."""
    edges = [edge for f in frames for edge in (f[0], f[-1], f[:, 0], f[:, -1])]
    return float(np.median(np.concatenate(edges)))


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in _SUFFIXES:
        raise unknown("movie format", path.suffix, _SUFFIXES)
    if path.suffix.lower() in _VIDEO:
        try:
            import imageio_ffmpeg  # noqa: F401
        except ImportError:
            raise InputError('Video files need an extra: pip install ".[video]"') from None
    return path.suffix.lower()


def read_movie(path: str | Path) -> Iterator[Array]:
    """The frames of an NPY, TIFF, GIF, HDF5 or video file, read one at a time."""
    path = Path(path)
    suffix = _suffix(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    try:
        yield from _frames(path, suffix)
    except InputError:
        raise
    except Exception as error:  # each format's library has errors of its own
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a {suffix} movie: {reason}") from error


def _check_size(shape: tuple[int, ...]) -> None:
    limits.MOVIE_FRAMES.check(shape[0])
    limits.FRAME_PIXELS.check(np.prod(shape[1:3], dtype=float))


def _frames(path: Path, suffix: str) -> Iterator[Array]:
    if suffix in _NUMPY:
        movie = np.load(path, mmap_mode="r")
        _check_size(movie.shape)
        step = max(16_000_000 // movie[0].nbytes, 1)
        for start in range(0, len(movie), step):  # mapped afresh, to let go of pages once read
            yield from np.load(path, mmap_mode="r")[start : start + step]
    elif suffix in _TIFF:
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            for page in tiff.pages:
                _check_size((1, *page.shape))
                planes = page.asarray()
                if not page.axes.startswith("S"):
                    yield planes
                elif len(tiff.pages) == 1:  # three or four frames get saved as colour planes
                    yield from planes
                else:
                    yield np.moveaxis(planes, 0, -1)
    elif suffix in _HDF5:
        import h5py

        with h5py.File(path, locking=False) as file:
            movies = [name for name in file if getattr(file[name], "ndim", 0) >= 3]
            if "movie" not in movies and len(movies) != 1:
                raise InputError(
                    f"{path} has {len(movies)} datasets that could be the movie; "
                    'expected one, or one named "movie".'
                )
            dataset = file["movie" if "movie" in movies else movies[0]]
            _check_size(dataset.shape)
            yield from dataset
    elif suffix == ".gif":
        yield from _gif_frames(path)
    else:
        import imageio.v3 as imageio

        yield from imageio.imiter(path, plugin="FFMPEG")


def _gif_frames(path: Path) -> Iterator[Array]:
    """GIF writers merge identical frames into one longer one, which is undone here."""
    from PIL import Image, ImageSequence

    with Image.open(path) as gif:
        delays = np.array(
            [frame.info.get("duration") or 10 for frame in ImageSequence.Iterator(gif)]
        )
        single = np.median(delays[delays <= delays.min() + 10])  # delays are rounded to 10 ms
        for frame, delay in zip(ImageSequence.Iterator(gif), delays, strict=True):
            yield from [np.asarray(frame.convert("RGB"))] * max(round(delay / single), 1)


def write_movie(
    path: str | Path, movie: Array, pixels_per_degree: float, frame_rate: float
) -> None:
    """Save luminance (frame, row, column). GIF and video are clipped to 0…1, in 8 bits."""
    path = Path(path)
    suffix = _suffix(path)
    movie = np.asarray(movie, np.float32)
    scales = {"pixels_per_degree": pixels_per_degree, "frame_rate": frame_rate}
    with written_whole(path) as draft:
        if suffix in _NUMPY:
            np.save(draft, movie)
        elif suffix in _TIFF:
            import tifffile

            tifffile.imwrite(draft, movie, photometric="minisblack", metadata=scales)
        elif suffix in _HDF5:
            import h5py

            with h5py.File(draft, "w", locking=False) as file:
                file.create_dataset("movie", data=movie).attrs.update(scales)
        else:
            import imageio.v3 as imageio

            grey = list(np.rint(255 * movie.clip(0, 1)).astype(np.uint8))
            if suffix == ".gif":  # browsers slow anything under 20 ms a frame to 100 ms
                imageio.imwrite(draft, grey, duration=max(1000 / frame_rate, 20), loop=0)
            else:
                options: Any = {"macro_block_size": 1, "pixelformat": "yuv444p", "quality": 10}
                imageio.imwrite(draft, grey, plugin="FFMPEG", fps=frame_rate, **options)
