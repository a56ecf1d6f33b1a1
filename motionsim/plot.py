"""Figures of stimuli and filters. Each function draws on `ax`, or on new axes, and returns it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from motionsim._support import style
from motionsim.circular import Array
from motionsim.filtering.decoders import decode
from motionsim.filtering.energy import MotionEnergy
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.reverse_correlation import ReverseCorrelation
from motionsim.filtering.spatial import SpatialPair
from motionsim.filtering.temporal import taps
from motionsim.filtering.tuning import OFFSETS, direction_tuning, temporal_gain
from motionsim.stimuli.dots import Dots


def dot_paths(dots: Dots, ax: Axes | None = None) -> Axes:
    """The first stimulus's dots on their last frame, and the paths that led there.

    Args:
        dots: Simulated or recorded dots.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    field = dots.field
    ax = style.axes(
        ax, "Horizontal position (deg)", "Vertical position (deg)", "Dots and their paths"
    )
    paths = dots.xy[0, :: -field.sets, :400][:30].copy()
    jumped = ~(np.linalg.norm(np.diff(paths, axis=0), axis=-1) < 1.01 * field.step)
    paths[1:][np.logical_or.accumulate(jumped)] = np.nan
    ax.add_collection(LineCollection(list(paths.swapaxes(0, 1)), color=style.COLOURS[0], lw=0.7))
    ax.plot(*paths[0].T, "o", color="black", markersize=2)
    ax.add_patch(Circle((0, 0), field.aperture / 2, fill=False, color=style.GREY))
    limits = 0.53 * field.aperture * np.array([-1, 1])
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    return ax


def space_time(filters: FilterBank, frame_rate: float = 100.0, ax: Axes | None = None) -> Axes:
    """One filter of the first quadrature pair, summed across its preferred direction.

    Args:
        filters: The filters.
        frame_rate: Frames a second.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Position along the motion (deg)", "Delay (s)", "Space-time profile")
    pair = SpatialPair(filters, filters.spatial_frequencies[0])
    places = np.linspace(-1, 1, 101) * pair.reach(0.02)
    frequencies = np.linspace(-1, 1, 201) * pair.band(1e-6)
    spatial = np.exp(2j * np.pi * np.outer(places, frequencies)) @ pair.gain(
        frequencies, np.zeros(1)
    )
    timing = taps(filters, frame_rate)[0]
    timing = timing[: np.flatnonzero(np.abs(timing) > 0.02 * np.abs(timing).max())[-1] + 1]
    weights = np.outer(timing, spatial).real
    extent = places[0], places[-1], len(timing) / frame_rate, 0
    weights /= np.abs(weights).max()
    image = ax.imshow(weights, "RdBu_r", vmin=-1, vmax=1, extent=extent, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Weight (share of peak)")
    return ax


def direction_curves(
    filters: FilterBank, frame_rate: float = 100.0, ax: Axes | None = None
) -> Axes:
    """Energy for drifting gratings, in four filters of the first channel.

    Args:
        filters: The filters.
        frame_rate: Frames a second.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Grating direction (deg)", "Energy (share of peak)", "Direction tuning")
    spatial, temporal = filters.spatial_frequencies[0], filters.temporal_frequencies[0]
    pair, timing = SpatialPair(filters, spatial), taps(filters, frame_rate)[0]
    energy = direction_tuning(pair, timing, spatial, temporal, frame_rate)
    shown = filters.preferred_directions[:: max(filters.directions // 4, 1)][:4]
    grid = np.linspace(0, 360, 361)
    for preferred, colour in zip(shown, style.COLOURS, strict=False):
        curve = np.interp(grid - preferred, OFFSETS, energy / energy.max(), period=360)
        ax.plot(grid, curve, color=colour, label=f"{preferred:.0f}°")
    ax.set_xticks(range(0, 361, 90))
    style.legend(ax, "Preferred direction")
    return ax


def spatial_curves(filters: FilterBank, ax: Axes | None = None) -> Axes:
    """The gain of each even filter over spatial frequency.

    Args:
        filters: The filters.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Spatial frequency (cycles/deg)", "Gain (share of peak)", "Even filters")
    peaks = filters.spatial_frequencies
    frequencies = np.linspace(0, 4 * max(peaks), 300)
    for peak, colour in zip(peaks, style.colours(len(peaks)), strict=True):
        gain = SpatialPair(filters, peak).parts(frequencies, np.zeros(1))[0]
        ax.plot(frequencies, gain / gain.max(), color=colour, label=f"{peak:.3g} cycles/deg")
    style.legend(ax)
    return ax


def temporal_curves(filters: FilterBank, frame_rate: float = 100.0, ax: Axes | None = None) -> Axes:
    """The gain of each fast filter over temporal frequency.

    Args:
        filters: The filters.
        frame_rate: Frames a second.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Temporal frequency (Hz)", "Gain (share of peak)", "Fast filters")
    peaks = filters.temporal_frequencies
    frequencies = np.linspace(0, min(5 * max(peaks), frame_rate / 2), 300)
    channels = zip(peaks, taps(filters, frame_rate), style.colours(len(peaks)), strict=True)
    for peak, timing, colour in channels:
        gain = np.abs(temporal_gain(timing.imag, frequencies, frame_rate))
        ax.plot(frequencies, gain / gain.max(), color=colour, label=f"{peak:.3g} Hz")
    style.legend(ax)
    return ax


def population(
    responses: Array, decoder: str | float = "population-vector", ax: Axes | None = None
) -> Axes:
    """One stimulus's responses as vectors, less the weakest, and the direction decoded.

    Args:
        responses: (direction, spatial frequency, temporal frequency).
        decoder: A decoder's name, or degrees from `FilterBank.decode`, which `template` needs.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    labels = "Rightward (share of strongest)", "Upward (share of strongest)"
    ax = style.axes(ax, *labels, "Population response")
    strengths = responses.sum(axis=(1, 2))
    turns = np.exp(2j * np.pi * np.arange(len(strengths)) / len(strengths))
    tips = (strengths - strengths.min()) / strengths.max() * turns
    spokes = np.stack([0 * tips, tips, np.nan * tips], axis=1).ravel()
    ax.plot(spokes.real, spokes.imag, color=style.COLOURS[0], label="Response above the weakest")
    direction = float(decode(responses, decoder)) if isinstance(decoder, str) else decoder
    reach = 1.1 * np.abs(tips).max() or 1
    if np.isnan(direction):
        ax.plot([], [], " ", label="No direction is favoured")
    else:
        tip = reach * np.exp(1j * np.radians(direction))
        arrow = {"color": style.COLOURS[1], "width": 1.5, "headwidth": 8}
        ax.annotate("", (tip.real, tip.imag), (0, 0), arrowprops=arrow)
        ax.plot([], [], color=style.COLOURS[1], label=f"Decoded direction, {direction:.0f}°")
    ax.set(xlim=(-1.05 * reach, 1.05 * reach), ylim=(-1.05 * reach, 1.05 * reach), aspect="equal")
    style.legend(ax)
    return ax


def time_course(energy: MotionEnergy, ax: Axes | None = None) -> Axes:
    """Opponent energy along the horizontal, the vertical and between.

    Args:
        energy: What the filters made of one stimulus.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Time (s)", "Opponent energy (arbitrary units)", "Time course")
    directions = energy.filters.preferred_directions
    shown = np.flatnonzero(directions < 180)[:: max(len(directions) // 8, 1)][:4]
    for at, colour in zip(shown, style.COLOURS, strict=False):
        ax.plot(energy.time, energy.opponent[:, at], color=colour, label=f"{directions[at]:.0f}°")
    style.legend(ax, "Direction")
    return ax


def kernel(found: ReverseCorrelation, ax: Axes | None = None) -> Axes:
    """A reverse-correlation kernel over time, with its 95% interval.

    Args:
        found: From `reverse_correlation`.
        ax: The axes to draw on; by default new ones.

    Returns:
        The axes.
    """
    ax = style.axes(ax, "Time (s)", "Energy toward the response (arbitrary units)", "Kernel")
    ax.axhline(0, color=style.GREY, lw=0.7)
    ax.fill_between(found.time, found.low, found.high, color=style.COLOURS[0], alpha=0.25, lw=0)
    ax.plot(found.time, found.kernel, color=style.COLOURS[0])
    return ax
