"""Reading and writing movie files. Each format's library is imported only when it is needed."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motionsim._support.errors import InputError, unknown
from motionsim._support.files import written_whole
from motionsim.circular import Array
from motionsim.stimuli.drawing import check_frame_rate, check_resolution
from motionsim.stimuli.movies.frames import check_size

_FORMATS = {".npy": "npy", ".gif": "gif"} | {
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    **dict.fromkeys((".h5", ".hdf5"), "hdf5"),
    **dict.fromkeys((".mp4", ".mov", ".avi", ".mkv"), "video"),
}


class Written(NamedTuple):
    """A movie as its file holds it: pixels in each direction, and frames a second when played."""

    rows: int
    columns: int
    frame_rate: float


def _format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise unknown("movie format", path.suffix, _FORMATS)
    return _FORMATS[path.suffix.lower()]


def read_movie(path: str | Path) -> Iterator[Array]:
    """Read a movie one frame at a time, as its own metadata says that it is to be shown.

    Args:
        path: An NPY, TIFF, GIF, HDF5 or video (MP4, MOV, AVI, MKV) file.

    Yields:
        Frames as (row, column), with row 0 on top and any colour and alpha on a last axis.

    Raises:
        InputError: If the file is cut off, or holds anything but one movie.
    """
    path = Path(path)
    kind = _format(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    plain = {"npy": _read_npy, "hdf5": _read_hdf5}
    read = plain.get(kind) or import_module(f"{__package__}.{kind}").read
    try:
        yield from read(path)
    except InputError:
        raise
    except Exception as error:  # each format's library has errors of its own
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as a {path.suffix} movie: {reason}") from error


def _read_npy(path: Path) -> Iterator[Array]:
    movie = np.load(path, mmap_mode="r")
    check_size(*(*movie.shape, 1, 1)[:3])
    step = max(16_000_000 // movie[0].nbytes, 1)
    for start in range(0, len(movie), step):  # mapped afresh, to let go of pages once read
        yield from np.load(path, mmap_mode="r")[start : start + step]


def _read_hdf5(path: Path) -> Iterator[Array]:
    import h5py

    with h5py.File(path, locking=False) as file:
        movies = [name for name in file if getattr(file[name], "ndim", 0) >= 3]
        if "movie" not in movies and len(movies) != 1:
            raise InputError(
                f"{path} has {len(movies)} datasets that could be the movie; "
                'expected one, or one named "movie".'
            )
        dataset = file["movie" if "movie" in movies else movies[0]]
        if (matlab := dataset.attrs.get("MATLAB_class")) is None:
            check_size(*dataset.shape[:3])
            yield from dataset
        else:  # MATLAB's (row, column, colour, frame) is stored back to front
            check_size(len(dataset), *dataset.shape[-2:])
            logical = matlab in ("logical", b"logical")
            yield from (frame.T.astype(bool) if logical else frame.T for frame in dataset)


def write_movie(
    path: str | Path, movie: Array, pixels_per_degree: float, frame_rate: float
) -> Written:
    """Save a movie in the format that its suffix names.

    Args:
        path: An NPY, TIFF, HDF5, GIF or video file, which is replaced if it exists.
        movie: Luminance as (frame, row, column). GIF and video clip it to 0…1, in 8 bits.
        pixels_per_degree: The scale, which TIFF and HDF5 record.
        frame_rate: Frames a second.

    Returns:
        The `rows`, `columns` and `frame_rate` of the file. Video repeats the last row or column
        to make their numbers even, and a GIF plays at the nearest of 50, 33.3, 25, … Hz.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     write_movie(f"{folder}/black.gif", np.zeros((9, 8, 8)), 8, frame_rate=60)
        Written(rows=8, columns=8, frame_rate=50.0)
    """
    path = Path(path)
    kind = _format(path)
    movie = np.asarray(movie, np.float32)
    if movie.ndim != 3 or not movie.size:
        raise InputError(f"The movie has shape {movie.shape}; expected (frame, row, column).")
    if not np.isfinite([movie.min(), movie.max()]).all():
        raise InputError("The movie holds NaN or infinite values; expected finite luminance.")
    check_resolution(pixels_per_degree)
    check_frame_rate(frame_rate)
    scales = {"pixels_per_degree": pixels_per_degree, "frame_rate": frame_rate}
    if kind in ("gif", "video"):
        from skimage.util import img_as_ubyte

        movie = img_as_ubyte(movie.clip(0, 1))
    with written_whole(path) as draft:
        if kind == "npy":
            np.save(draft, movie)
        elif kind == "tiff":
            import tifffile

            tifffile.imwrite(draft, movie, photometric="minisblack", metadata=scales)
        elif kind == "hdf5":
            import h5py

            with h5py.File(draft, "w", locking=False) as file:
                file.create_dataset("movie", data=movie).attrs.update(scales)
        elif kind == "gif":
            from motionsim.stimuli.movies.gif import write as write_gif

            frame_rate = write_gif(draft, movie, frame_rate)
        else:
            from motionsim.stimuli.movies.video import write as write_video

            movie = np.pad(movie, [(0, 0), *((0, size % 2) for size in movie.shape[1:])], "edge")
            write_video(draft, movie, frame_rate)
    return Written(movie.shape[1], movie.shape[2], frame_rate)
