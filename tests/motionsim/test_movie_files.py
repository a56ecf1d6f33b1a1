"""Movie files mean what their own metadata says."""

import struct
from fractions import Fraction

import av
import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from motionsim import InputError, movie_energy, read_movie, write_movie
from motionsim.stimuli.movies import luminance_frames

BYTES = np.random.default_rng(0).integers(0, 256, (6, 16, 24), np.uint8)
MOVIE = BYTES / 255
RGB = np.stack([BYTES] * 3, axis=-1)
WHITE = np.full_like(RGB, 255)


def luminance(path, background=None):
    return np.array(list(luminance_frames(read_movie(path), background)))


def close_to(movie, tolerance=1e-5):
    return pytest.approx(np.asarray(movie, float), abs=tolerance)


def with_alpha(colours):
    return np.concatenate([colours, BYTES[..., None]], axis=-1)


ORDER = np.random.default_rng(1).permutation(256).astype(np.uint8)
TIFFS = {
    "lzw": (BYTES, {"compression": "lzw", "metadata": None}),
    "big-endian": (BYTES * np.uint16(257), {"byteorder": ">"}),
    "imagej": (BYTES, {"imagej": True, "metadata": {"axes": "TYX"}}),
    "frames called channels": (BYTES, {"imagej": True}),
    "one page of tags": (BYTES, {"imagej": True, "truncate": True}),
    "ome": (BYTES[:, None], {"ome": True, "metadata": {"axes": "TCYX"}}),
    "volume": (BYTES, {"volumetric": True, "tile": (16, 16)}),
    "rgb": (RGB, {}),
    "planes": (np.moveaxis(RGB, -1, 1), {"photometric": "rgb", "planarconfig": "separate"}),
    "min is white": (255 - BYTES, {"photometric": "miniswhite"}),
    "palette": (ORDER.argsort().astype("u1")[BYTES], {"colormap": [ORDER * np.uint16(257)] * 3}),
    "alpha": (with_alpha(WHITE), {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
    "multiplied alpha": (with_alpha(RGB), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
    "spare": (with_alpha(RGB), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    "grey alpha": (
        with_alpha(WHITE[..., :1]),
        {"photometric": "minisblack", "extrasamples": ["unassalpha"]},
    ),
}


@pytest.mark.parametrize("name", TIFFS)
def test_every_kind_of_tiff_shows_the_same_movie(name, tmp_path):
    pixels, options = TIFFS[name]
    tifffile.imwrite(tmp_path / "movie.tif", pixels, **options)
    assert luminance(tmp_path / "movie.tif", background=0) == close_to(MOVIE)


def test_tiffs_written_page_by_page_in_few_bits_or_as_jpeg(tmp_path):
    for frame in BYTES:
        tifffile.imwrite(tmp_path / "pages.tif", frame, append=True)
    assert luminance(tmp_path / "pages.tif") == close_to(MOVIE)
    tifffile.imwrite(tmp_path / "12.tif", np.rint(4095 * MOVIE).astype("u2"), bitspersample=12)
    assert luminance(tmp_path / "12.tif") == close_to(MOVIE, 0.5 / 4095)
    tifffile.imwrite(tmp_path / "1.tif", BYTES > 99, photometric="miniswhite")
    assert luminance(tmp_path / "1.tif") == close_to(BYTES <= 99)
    tifffile.imwrite(tmp_path / "j.tif", RGB, compression="jpeg", compressionargs={"level": 100})
    assert luminance(tmp_path / "j.tif") == close_to(MOVIE, 2 / 255)
    tifffile.imwrite(tmp_path / "3.tif", BYTES[:3], photometric="rgb", planarconfig="separate")
    assert luminance(tmp_path / "3.tif") == close_to(MOVIE[:3])


@pytest.mark.parametrize("tag", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_a_photograph(tag, tmp_path):
    tifffile.imwrite(tmp_path / "movie.tif", BYTES, extratags=[(274, "H", 1, tag, False)])
    image = Image.fromarray(BYTES[2])
    image.getexif()[274] = tag
    assert np.array_equal(
        list(read_movie(tmp_path / "movie.tif"))[2], ImageOps.exif_transpose(image)
    )


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (np.stack([BYTES] * 2, 1), {"imagej": True, "metadata": {"axes": "TCYX"}}, "TCYX"),
        (np.stack([BYTES] * 2, 1), {"ome": True, "metadata": {"axes": "TZYX"}}, "TZYX"),
        (BYTES[:2], {"imagej": True, "metadata": {"axes": "CYX"}}, "CYX"),
        (RGB[..., :2], {"photometric": "minisblack", "planarconfig": "contig"}, "2 channels"),
        (with_alpha(RGB), {"photometric": "separated"}, "grey or RGB"),
    ],
)
def test_a_tiff_that_is_not_one_movie_is_refused(pixels, options, message, tmp_path):
    tifffile.imwrite(tmp_path / "movie.tif", pixels, **options)
    with pytest.raises(InputError, match=message):
        luminance(tmp_path / "movie.tif")


@pytest.mark.parametrize(
    ("pixels", "kind", "shown"),
    [(BYTES, "uint8", MOVIE), (RGB, "uint8", MOVIE), (BYTES // 128, "logical", BYTES // 128)],
)
def test_matlab_stores_its_axes_back_to_front(pixels, kind, shown, tmp_path):
    with h5py.File(tmp_path / "movie.h5", "w") as file:
        file["stimulus"] = np.moveaxis(pixels, 0, -1).T
        file["stimulus"].attrs["MATLAB_class"] = np.bytes_(kind)
    assert luminance(tmp_path / "movie.h5") == close_to(shown)


def test_transparent_pixels_show_the_background():
    assert list(luminance_frames(with_alpha(0 * RGB))) == close_to(0.5 * (1 - MOVIE))
    drawn = movie_energy(with_alpha(WHITE), 10, 50, background=0)
    assert drawn.responses == pytest.approx(
        movie_energy(BYTES, 10, 50, background=0).responses, 1e-4
    )
    with pytest.raises(InputError, match="alpha"):
        list(luminance_frames(with_alpha(RGB).astype(float)))


def gif_with(delays, path):
    first, *rest = (Image.fromarray(np.roll(BYTES[0], at)) for at in range(len(delays)))
    first.save(path / "movie.gif", save_all=True, append_images=rest, duration=delays)
    return path / "movie.gif"


@pytest.mark.parametrize(
    ("delays", "frames"),
    [
        ([50] * 20 + [30] + [50] * 19, 40),
        ([10] + [50] * 9, 10),
        ([30, 30, 40] * 5, 15),
        ([20, 10, 20] * 5, 15),
        ([30, 30, 40, 100, 30, 70, 30], 10),
        ([40, 40, 20, 40, 20, 40], 10),
    ],
)
def test_a_gifs_delays_are_counted_in_frames(delays, frames, tmp_path):
    assert len(luminance(gif_with(delays, tmp_path))) == frames


def test_a_gif_with_no_steady_rate_is_refused(tmp_path):
    with pytest.raises(InputError, match="no steady frame rate"):
        luminance(gif_with([30] * 6 + [50] * 6, tmp_path))


def test_our_own_gif_keeps_frames_that_are_all_held(tmp_path):
    write_movie(tmp_path / "movie.gif", MOVIE.repeat(3, axis=0), 10, 50)
    assert luminance(tmp_path / "movie.gif") == close_to(MOVIE.repeat(3, axis=0))


@pytest.mark.parametrize(("rate", "delay"), [(100, 20), (30, 30), (26, 40), (25, 40)])
def test_stimulus_states_the_rate_at_which_a_gif_plays(rate, delay, command, tmp_path):
    said = command("stimulus", "a.gif", "--kind", "grating", "--set", f"probe.frame_rate={rate}")
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.info["duration"] == delay
    assert f"{1000 / delay:g} Hz" in said and ("Note" in said) == (rate != 25)


def encode(path, frames, pixels, stored, codec="ffv1", stamps=None, aspect=None, **options):
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, 50)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], stored
        if aspect:
            context.sample_aspect_ratio = aspect
        for stamp, values in zip(stamps or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(values, pixels)
            frame.pts, frame.time_base = stamp, Fraction(1, 50)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("stored", ["gray16le", "gbrp16le"])
def test_video_keeps_its_bit_depth(stored, tmp_path):
    faint = (BYTES if "gray" in stored else RGB) + np.uint16(2**15)
    path = encode(tmp_path / "a.mkv", faint, "gray16le" if "gray" in stored else "rgb48le", stored)
    assert luminance(path) == close_to((BYTES + 2.0**15) / 65535, 3 / 65535)


def test_video_keeps_its_alpha_its_held_frames_and_its_pixel_shape(tmp_path):
    path = encode(tmp_path / "a.mkv", with_alpha(WHITE), "rgba", "bgra", stamps=[0, 1, 2, 5, 6, 7])
    assert luminance(path, background=0) == close_to(MOVIE[[0, 1, 2, 2, 2, 3, 4, 5]])
    path = encode(tmp_path / "a.mp4", RGB, "rgb24", "yuv420p", "libx264", aspect=Fraction(2))
    assert luminance(path).shape == (6, 16, 48)


@pytest.mark.parametrize("name", ["a.mov", "a.mkv", "a.avi"])
@pytest.mark.parametrize("held", [[1] * 8 + [2] * 21, [2] * 21 + [1] * 8, [3] * 20 + [1, 2] * 4])
def test_a_video_that_changes_its_rate_is_read_at_the_fastest(name, held, tmp_path):
    frames = np.tile(RGB, (5, 1, 1, 1))[: len(held) + 1]
    stamps = np.cumsum([0, *held]).tolist()
    stored = ("rgb24", "png") if name == "a.mov" else ("bgr0", "ffv1")
    path = encode(tmp_path / name, frames, "rgb24", *stored, stamps)
    assert luminance(path) == close_to(frames[..., 0].repeat([*held, 1], axis=0) / 255)


def test_a_video_whose_rates_fit_no_steady_one_is_refused(tmp_path):
    stamps = np.cumsum([0, *[4] * 6, *[5] * 5]).tolist()
    path = encode(tmp_path / "a.mov", np.tile(RGB, (2, 1, 1, 1)), "rgb24", "rgb24", "png", stamps)
    with pytest.raises(InputError, match="from 80 to 100 ms, which fits no steady frame rate"):
        luminance(path)


@pytest.mark.parametrize(("first", "count"), [(0, 12), (7, 12), (7, 23)])
def test_a_trimmed_video_has_only_the_frames_that_a_player_shows(first, count, tmp_path):
    frames = np.array([np.roll(RGB[0], at, axis=1) for at in range(30)])
    path = encode(tmp_path / "a.mp4", frames, "rgb24", "yuv420p", "libx264")
    whole, contents = luminance(path), bytearray(path.read_bytes())
    edit = contents.index(b"elst") + 12
    length, start = struct.unpack_from(">2i", contents, edit)
    (ticks_a_second,) = struct.unpack_from(">i", contents, contents.index(b"mdhd") + 16)
    trim = length * count // 30, start + first * ticks_a_second // 50
    struct.pack_into(">2i", contents, edit, *trim)
    path.write_bytes(contents)
    assert np.array_equal(luminance(path), whole[first : first + count])


@pytest.mark.parametrize(("name", "frames"), [("vfr_60_then_30.mp4", 99), ("trimmed.mp4", 30)])
def test_ffmpegs_own_files_have_the_frames_that_it_shows(name, frames, shared):
    assert len(luminance(shared / "cases/open" / name)) == frames


@pytest.mark.parametrize(
    ("matrix", "show"),
    [
        ((0, 1, -1, 0), lambda movie: np.rot90(movie, -1, (1, 2))),  # a phone held upright
        ((0, -1, 1, 0), lambda movie: np.rot90(movie, 1, (1, 2))),
        ((-1, 0, 0, -1), lambda movie: np.rot90(movie, 2, (1, 2))),
        ((-1, 0, 0, 1), lambda movie: movie[:, :, ::-1]),
    ],
)
def test_video_is_turned_as_its_header_says(matrix, show, tmp_path):
    path = encode(tmp_path / "movie.mov", RGB, "rgb24", "rgb24", "png")
    contents = bytearray(path.read_bytes())
    a, b, c, d = (65536 * entry for entry in matrix)
    struct.pack_into(">5i", contents, contents.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(contents)
    assert luminance(path) == close_to(show(MOVIE))


@pytest.mark.parametrize("rate", [23.976, 144, 700])
def test_rounded_time_stamps_add_no_frames(rate, tmp_path):
    write_movie(tmp_path / "movie.mkv", np.tile(MOVIE, (5, 1, 1)), 10, rate)
    assert len(luminance(tmp_path / "movie.mkv")) == 30


def test_an_mp4_of_odd_size_is_one_that_ordinary_players_show(tmp_path):
    written = write_movie(tmp_path / "movie.mp4", MOVIE[:, :15, :23], 10, 59.94)
    with av.open(tmp_path / "movie.mp4") as file:
        stream = file.streams.video[0]
        codec = stream.codec_context
        assert (codec.format.name, codec.profile) == ("yuv420p", "High")
        assert written == (codec.height, codec.width, float(stream.average_rate))
    assert np.abs(luminance(tmp_path / "movie.mp4")[:, :15, :23] - MOVIE[:, :15, :23]).mean() < 0.02


@pytest.mark.parametrize(
    "name",
    [
        "a.npy",
        "a.h5",
        "a.gif",
        "a.tif",
        "lzw.tif",
        "imagej.tif",
        "a.mp4",
        "fast.mp4",
        "a.mov",
        "a.avi",
        "a.mkv",
    ],
)
def test_a_file_cut_anywhere_is_refused_or_has_lost_no_frame(name, tmp_path):
    path, kind = tmp_path / name, name.partition(".")[0]
    if kind == "fast":  # with its index first, as on the web
        encode(path, RGB, "rgb24", "yuv420p", "libx264", movflags="faststart")
    elif kind in TIFFS:
        tifffile.imwrite(path, BYTES, **TIFFS[kind][1])
    else:
        write_movie(path, MOVIE, 10, 50)
    whole, contents = luminance(path), path.read_bytes()
    assert len(whole) == len(MOVIE)
    for length in range(0, len(contents), len(contents) // 97):
        path.write_bytes(contents[:length])
        try:
            assert np.array_equal(luminance(path), whole), length
        except InputError as error:
            assert name in str(error) or "at least two" in str(error)


def test_a_tiff_cut_between_two_pages_is_refused(tmp_path):
    path = tmp_path / "movie.tif"
    tifffile.imwrite(path, BYTES, compression="lzw", metadata=None)
    with tifffile.TiffFile(path) as tiff:
        length = tiff.pages[4].offset
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="cut off"):
        luminance(path)


@pytest.mark.parametrize("name", ["matlab_movie.h5", "palette.tif", "lzw.tif", "sixteen_bit.mkv"])
def test_other_programs_files_hold_the_same_grating(name, shared):
    energy = movie_energy(read_movie(shared / "cases" / name), 12, 50)
    assert energy.direction == pytest.approx(29.6, abs=0.05)
    assert "sixteen" in name or energy.by_direction.max() == pytest.approx(1.54, abs=0.005)
