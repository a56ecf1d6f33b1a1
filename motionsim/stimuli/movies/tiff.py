"""TIFF stacks, read as their tags say."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from skimage.util import img_as_float32, invert
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from motionsim.circular import Array
from motionsim.stimuli.movies.frames import check_size, upright


def read(path: Path) -> Iterator[Array]:
    """The frames, with any colour axis last. A `ValueError` says what is wrong with the file."""
    with tifffile.TiffFile(path) as tiff:
        _check_whole(tiff)
        stacks: list[Any] = [each for each in tiff.series if not each.keyframe.is_reduced]
        if tiff.is_ome and len(stacks) > 1:
            raise ValueError(f"it holds {len(stacks)} separate images. Save one of them alone.")
        for stack in stacks:
            _check_axes(stack, alone=len(stacks) == 1)
        for stack in stacks:
            for page, pixels in _pages(stack):
                # tifffile saves an array of three or four frames as one image's colour planes.
                planes = stack.kind == "shaped" and stack.axes == "SYX" and len(stacks) == 1
                if planes or page.axes.startswith("Z"):
                    yield from (_oriented(page, frame) for frame in pixels)
                else:
                    pixels = np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels
                    yield _oriented(page, _shown(page, pixels))


def _check_whole(tiff: Any) -> None:
    """tifffile stops, without an error, at the last page that it can reach."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise ValueError("it is cut off.")


def _check_axes(stack: Any, alone: bool) -> None:
    page = stack.keyframe
    check_size(stack.size / page.size, page.imagelength, page.imagewidth)
    sizes = [(axis, size) for axis, size in zip(stack.axes, stack.shape, strict=True) if size > 1]
    stacked = [(axis, size) for axis, size in sizes if axis not in "YXS"]
    # Plain stacks are often saved with their frames called channels, but no image has so many.
    if len(stacked) > 1 or any(axis == "C" and (size <= 4 or not alone) for axis, size in stacked):
        raise ValueError(
            f"its axes are {stack.axes}, of sizes {stack.shape}; expected frames, rows and "
            "columns, with optional RGB. Save one channel (C) of one slice (Z)."
        )


def _pages(stack: Any) -> Iterator[tuple[Any, Array]]:
    """Each image's tags and pixels."""
    first = stack.keyframe
    if stack.is_truncated:  # as ImageJ saves large stacks: one page of tags, then all the pixels
        handle, kind = stack.parent.filehandle, stack.parent.byteorder + stack.dtype.char
        for start in range(stack.dataoffset, stack.dataoffset + stack.nbytes, first.nbytes):
            handle.seek(start)
            yield first, handle.read_array(kind, first.size).reshape(first.shape)
        return
    for page in stack:
        if page is None or max(np.add(page.dataoffsets, page.databytecounts)) > (
            page.parent.filehandle.size
        ):
            raise ValueError("it is cut off.")
        yield page.aspage() if first.photometric == PHOTOMETRIC.PALETTE else first, page.asarray()


def _shown(page: Any, pixels: Array) -> Array:
    """Grey or RGB, and then alpha if there is any, with white at the type's usual value."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        return page.colormap.T[pixels.astype(np.intp)]
    grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    if not (grey or page.photometric == PHOTOMETRIC.RGB or _is_jpeg(page)):
        raise ValueError(f"its colours are {page.photometric.name}. Save it as grey or RGB.")
    if pixels.dtype.kind == "u" and page.bitspersample in range(8 * pixels.itemsize):
        pixels = pixels / np.float32(2**page.bitspersample - 1)
    colours, alpha = pixels, None
    if page.extrasamples:
        colours, kind = pixels[..., : 1 if grey else 3], page.extrasamples[0]
        if kind != EXTRASAMPLE.UNSPECIFIED:
            colours, alpha = img_as_float32(colours), img_as_float32(pixels[..., colours.shape[-1]])
            if kind == EXTRASAMPLE.ASSOCALPHA:  # the colours were multiplied by it
                colours = colours / np.where(alpha > 0, alpha, 1)[..., None]
        elif grey:
            raise ValueError(f"it has {page.samplesperpixel} channels. Save one of them alone.")
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = invert(colours)
    return colours if alpha is None else np.dstack([colours, alpha])


def _is_jpeg(page: Any) -> bool:
    """JPEG's YCbCr is decoded to RGB."""
    return page.photometric == PHOTOMETRIC.YCBCR and "JPEG" in page.compression.name


def _oriented(page: Any, frame: Array) -> Array:
    tag = page.tags.valueof("Orientation", 1)
    return upright(frame, tag > 4, tag in (3, 4, 7, 8), tag in (2, 3, 6, 7))
