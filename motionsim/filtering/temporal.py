"""The temporal filters, and their action on a run of frames in low-rank form."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, factorial

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.stimuli.drawing import check_frame_rate

RATE_PER_HERTZ = 13.64  # puts the fast filter's spectral peak at the requested frequency
_FADED = 24  # rate × time by which the slow filter is down to 3·10⁻⁴ of its peak
_PEAK_TOLERANCE = 0.025
BLOCK = 64  # frames filtered at once in a stream


def impulse_response(order: int, rate: Array, time: Array) -> Array:
    """Adelson & Bergen (1985), Eq. 1."""
    scaled = rate * time
    shape = 1 / factorial(order) - scaled**2 / factorial(order + 2)
    return scaled**order * np.exp(-scaled) * shape


def _rate(frequency: float, frame_rate: float) -> float:
    """The rate that puts the sampled fast filter's peak at `frequency`.

    Above about a seventh of the frame rate, aliasing lifts the peak, and a lower rate corrects it.
    """
    nominal = RATE_PER_HERTZ * frequency
    if frequency < frame_rate / 10:
        return nominal
    rates = nominal * np.linspace(1, 0.4, 241)[:, None]
    gains = np.abs(np.fft.rfft(impulse_response(3, rates, np.arange(128) / frame_rate), 8192))
    misses = np.abs(gains.argmax(axis=1) * frame_rate / 8192 / frequency - 1)
    if frequency >= frame_rate / 2 or misses.min() > _PEAK_TOLERANCE:
        raise InputError(
            f"No filter can peak at {frequency:g} Hz at {frame_rate:g} frames a second: that is "
            f"past or too near the Nyquist limit of {frame_rate / 2:g} Hz. Lower "
            "filters.temporal_frequencies or raise the frame rate."
        )
    return nominal if misses[0] <= _PEAK_TOLERANCE else float(rates[misses.argmin(), 0])


@lru_cache(maxsize=256)
def taps(filters: FilterBank, frame_rate: float) -> Array:
    """slow + i·fast at unit norm, as (temporal frequency, delay in frames)."""
    check_frame_rate(frame_rate)
    frequencies = np.array(filters.temporal_frequencies)[:, None]
    rates = np.array([[_rate(frequency, frame_rate)] for frequency in filters.temporal_frequencies])
    length = frame_rate * min(_FADED / rates.min(), filters.duration or np.inf)
    limits.TAPS.check(length)
    time = np.arange(max(ceil(length - 1e-9), 1)) / frame_rate
    pair = impulse_response(5, rates, time) + 1j * impulse_response(3, rates, time)
    preferred, opposite = (
        np.abs((pair * np.exp(sign * 2j * np.pi * frequencies * time)).sum(axis=1))
        for sign in (1, -1)
    )
    if (blind := preferred <= 1.01 * opposite).any():
        raise InputError(
            f"A filter at {frequencies[blind].max():g} Hz that lasts {time.size} frame(s) cannot "
            "tell its direction from the opposite one. Raise filters.duration."
        )
    return pair / np.linalg.norm(pair, axis=1, keepdims=True) * np.sqrt(frame_rate)


def top_gains(filters: FilterBank, frame_rate: float) -> Array:
    pair = taps(filters, frame_rate)
    return np.abs(np.fft.fft(pair, 32 * pair.shape[1])).max(axis=1) / frame_rate


@dataclass(frozen=True)
class Timing:
    """Filtering as `mix @ basis @ frames`. Filters this slow need only a few basis rows."""

    basis: Array
    """(rank, frame), real. If it is square, it is the identity."""
    mix: Array
    """(temporal frequency, output, rank), complex."""
    weight: float = 1.0
    """What each output counts for in the average over time."""


def _convolution(filters: FilterBank, frame_rate: float, times: Array, frames: int) -> Array:
    pair = taps(filters, frame_rate) / frame_rate
    delays = times[:, None] - np.arange(frames)
    return np.where((delays >= 0) & (delays < pair.shape[1]), pair[:, delays % pair.shape[1]], 0)


def _factor(operator: Array, tolerance: float) -> tuple[Array, Array]:
    norms = np.linalg.norm(operator, axis=(1, 2), keepdims=True)
    scaled = operator / np.where(norms, norms, 1)  # a single frame ends before any response
    stacked = np.concatenate([*scaled.real, *scaled.imag])
    _, sizes, rows = np.linalg.svd(stacked, full_matrices=False)
    basis = rows[sizes >= tolerance * sizes[0]]
    if len(basis) > 0.75 * operator.shape[-1]:  # it would cost more than it saves
        basis = np.eye(operator.shape[-1])
    return basis.astype(np.float32), operator @ basis.T


def response_length(filters: FilterBank, frame_rate: float, frames: int) -> int:
    """Frames over which responses are averaged."""
    return (
        frames if filters.window == "stimulus" else frames + taps(filters, frame_rate).shape[1] - 1
    )


@lru_cache(maxsize=256)
def whole_timing(filters: FilterBank, frame_rate: float, frames: int) -> Timing:
    """The timing that gives a short stimulus's average response, from the fewest outputs."""
    length = response_length(filters, frame_rate, frames)
    quadratic = filters.output == "energy" and filters.normalisation == "none"
    stride = 1
    if not quadratic and filters.window == "response":
        span = 1.4 if filters.pooling == "full" else 0.5  # many positions average out more error
        stride = max(int(span * frame_rate / RATE_PER_HERTZ / max(filters.temporal_frequencies)), 1)
    operator = _convolution(filters, frame_rate, np.arange(0, length, stride), frames)
    # In under half a cycle, what low rank drops is fast flicker, which dots have little of.
    brief = frames / frame_rate * max(filters.temporal_frequencies) <= 0.5
    tolerance = (2e-2 if quadratic else 1e-2) if brief and filters.pooling == "full" else 1e-3
    basis, mix = _factor(operator, tolerance)
    if quadratic:  # any rotation of the outputs keeps their sum of squares
        _, sizes, rows = np.linalg.svd(mix, full_matrices=False)
        sizes *= sizes > tolerance * sizes[:, :1]
        kept = (sizes[..., None] * rows)[:, : np.count_nonzero(sizes, axis=1).max()]
        mix = np.linalg.qr(kept).R  # whose zeros need no work
    return Timing(basis, mix, stride / length)


@lru_cache(maxsize=256)  # trials may have many lengths
def course_timing(filters: FilterBank, frame_rate: float, frames: int) -> Timing:
    """The timing that gives every output of the response to a short stimulus."""
    times = np.arange(response_length(filters, frame_rate, frames))
    return Timing(*_factor(_convolution(filters, frame_rate, times, frames), 1e-4), 1 / times.size)


@lru_cache(maxsize=32)
def block_timing(filters: FilterBank, frame_rate: float) -> Timing:
    """The timing for the last `BLOCK` outputs, from their frames and earlier ones that matter."""
    history = taps(filters, frame_rate).shape[1] - 1
    operator = _convolution(filters, frame_rate, history + np.arange(BLOCK), history + BLOCK)
    return Timing(*_factor(operator, 1e-5))
