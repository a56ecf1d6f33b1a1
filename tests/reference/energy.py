"""Motion energy the slow way: draw the dots, build each filter in space, and convolve."""

from math import factorial

import numpy as np
from scipy import fft
from scipy.optimize import brentq


def draw(xy, field, pixels_per_degree, side, supersample):
    """One stimulus (frame, dot, xy) as frames, by testing every sub-pixel against every dot."""
    scale, count = pixels_per_degree * supersample, side * supersample
    places = (np.arange(count) - (count - 1) / 2) / scale
    frames = []
    for dots in xy:
        fine = np.zeros((count, count), np.float32)
        for x, y in dots[~np.isnan(dots[:, 0])]:
            columns = slice(*np.searchsorted(places, [x - field.size, x + field.size]))
            rows = slice(*np.searchsorted(places, [-y - field.size, -y + field.size]))
            distance = np.hypot(places[columns] - x, places[rows, None] + y)
            fine[rows, columns] += np.clip((field.size / 2 - distance) * scale + 0.5, 0, 1)
        if field.overlap == "opaque":
            fine = np.minimum(fine, 1)
        frames.append(fine.reshape(side, supersample, side, supersample).mean(axis=(1, 3)))
    return np.array(frames)


def spatial_pair(filters, peak, u, v):
    sigma = np.sqrt(2) / (2 * np.pi * peak)
    if filters.profile == "gaussian-derivative":
        z = u / sigma
        even, odd = (1 - z**2) * np.exp(-(z**2) / 2), (3 * z - z**3) * np.exp(-(z**2) / 2)
    elif filters.profile == "gabor":
        ratio = 2**filters.bandwidth
        carrier = np.sqrt(2 * np.log(2)) * (ratio + 1) / (ratio - 1)
        sigma = brentq(lambda y: y * np.tanh(carrier * y / 2) - carrier, 0.1, 99) / 2 / np.pi / peak
        z = u / sigma
        even = (np.cos(carrier * z) - np.exp(-(carrier**2) / 2)) * np.exp(-(z**2) / 2)
        odd = np.sin(carrier * z) * np.exp(-(z**2) / 2)
    else:
        wave = (1 - 1j * u * 2 * np.pi * peak / 3) ** -4
        even, odd = wave.real, wave.imag
    across = np.exp(-((v / (filters.width or sigma)) ** 2) / 2)
    return even * across, odd * across


def temporal(order, frequency, time):
    kt = 13.64 * frequency * time
    return kt**order * np.exp(-kt) * (1 / factorial(order) - kt**2 / factorial(order + 2))


def time_courses(
    movie, pixels_per_degree, frame_rate, filters, margin, extent, stride=1, drawn=False
):
    """Pooled responses (time, direction, spatial, temporal) to an odd-sided movie.

    The screen is black for `margin` degrees around it. `full` pooling sums every `stride`th pixel.
    If `drawn`, pixels are averages over their area, and that blur is undone.
    """
    pixel = 1 / pixels_per_degree
    pad = int(margin / pixel)
    sides = [fft.next_fast_len(n + 2 * pad, real=True) for n in movie.shape[1:]]
    extra = [
        (s // 2 - n // 2, s - s // 2 - n // 2 - 1)
        for s, n in zip(sides, movie.shape[1:], strict=True)
    ]
    movie = np.pad(movie, [(0, 0), *extra])
    y, x = np.ix_(*((np.arange(n) - n // 2) * pixel for n in movie.shape[1:]))
    y = -y
    if filters.pooling == "full":
        pooled = np.zeros(movie.shape[1:], bool)
        pooled[::stride, ::stride] = True
    else:
        spacing = filters.tile_spacing if filters.pooling == "tiles" else 1e3
        on_x, on_y = (np.isclose(c, spacing * np.round(c / spacing)) for c in (x, y))
        inside = (0.5 - np.hypot(y / extent[0], x / extent[1])) * min(extent)  # degrees
        share = np.clip(0.5 + inside / (min(spacing, min(extent) / 2) / 2), 0, 1)
        pooled = on_x & on_y & (share > 0)
    weights = 1 if filters.pooling == "full" else share[pooled]

    seconds = min(24 / 13.64 / min(filters.temporal_frequencies), filters.duration or np.inf)
    time = np.arange(np.ceil(seconds * frame_rate - 1e-9)) / frame_rate
    length = len(movie) + (len(time) - 1) * (filters.window == "response")
    spectrum = fft.rfft2(movie.astype(np.float32))
    if drawn:
        spectrum /= np.outer(np.sinc(fft.fftfreq(y.size)), np.sinc(fft.rfftfreq(x.size)))
    out = np.zeros((length, *filters.shape))
    for s, peak in enumerate(filters.spatial_frequencies):
        seen, top = [], 0
        for angle in np.radians(filters.preferred_directions):
            u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            pair = [k / np.sqrt((k**2).sum()) * pixel for k in spatial_pair(filters, peak, u, v)]
            top = max(top, np.abs(fft.fft2(pair[0] + 1j * pair[1])).max())
            kernels = [fft.rfft2(fft.ifftshift(k).astype(np.float32)) for k in pair]
            seen.append([fft.irfft2(spectrum * k, movie.shape[1:])[:, pooled] for k in kernels])
        for t, frequency in enumerate(filters.temporal_frequencies):
            slow, fast = temporal(5, frequency, time), temporal(3, frequency, time)
            norm = np.sqrt((slow**2 + fast**2).sum() * frame_rate)
            slow_rows, fast_rows = (
                np.array([np.convolve(one, k / norm)[:length] for one in np.eye(len(movie))]).T
                for k in (slow, fast)
            )
            local = np.array(
                [
                    (slow_rows @ even - fast_rows @ odd) ** 2
                    + (slow_rows @ odd + fast_rows @ even) ** 2
                    for even, odd in seen
                ]
            )
            best = top * np.abs(fft.fft(slow + 1j * fast, 8192)).max() / norm / 2
            constant = (filters.semisaturation * best) ** 2
            if filters.output == "amplitude":
                local, constant = np.sqrt(local), np.sqrt(constant)
            if filters.normalisation == "divisive":
                local /= constant + local.sum(axis=0)
            out[:, :, s, t] = (local * weights).sum(axis=-1).T
    return out * ((stride * pixel) ** 2 if filters.pooling == "full" else 1)


def responses(dots, filters, pixels_per_degree=20, supersample=12, margin=2.5, stride=1):
    field = dots.field
    side = 2 * int((field.aperture + field.size) / 2 * pixels_per_degree + 1) + 1
    return np.array(
        [
            time_courses(
                draw(xy, field, pixels_per_degree, side, supersample),
                pixels_per_degree,
                field.frame_rate,
                filters,
                margin,
                (field.aperture + field.size,) * 2,
                stride,
                drawn=True,
            ).mean(axis=0)
            for xy in dots.xy
        ]
    )
