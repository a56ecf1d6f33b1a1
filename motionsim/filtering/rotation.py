"""How responses change with the direction of motion: templates, and whether banks may rotate."""

from functools import lru_cache
from math import ceil

import numpy as np

from motionsim._support.errors import InputError
from motionsim.circular import BINS, DEGREES, Array
from motionsim.filtering.decoders import decode, decoder_fingerprint, registered
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.profiles import fingerprint
from motionsim.filtering.responses import respond
from motionsim.stimuli.dots import DotField, Dots

_SEED = 20_180_117  # not a seed that anyone's bank is likely to share
_DOTS_AT_ONCE = 200_000
_TEMPLATE_SAMPLES = 128
_TEMPLATE_STEP = 5  # degrees, at most, between the points of a tuning curve
_TOLERANCE = 0.02  # in the mean error vector: a bias of about 1°, or that much mean cosine
_ROUNDS = (32, 128, 512, 2048)  # stimuli after which a clear verdict ends the check
_ENOUGH = 512  # from here on, only a change that looks too large is pursued


def _turned_responses(
    dots: DotField, filters: FilterBank, samples: range, angle: float, flip: int
) -> Array:
    """Responses to the same coherent stimuli at any `angle`, mirrored first if `flip` is −1."""
    # A square's edge does not turn with the motion, so those dots are simulated at the angle.
    drawn_at = angle if dots.in_square else 0
    cos, sin = np.cos(np.radians(angle - drawn_at)), np.sin(np.radians(angle - drawn_at))
    turn = np.array([[cos, sin], [-flip * sin, flip * cos]], np.float32)
    step = max(_DOTS_AT_ONCE // (dots.count * dots.frames), 1)
    pieces = (
        dots.simulate(1.0, flip * drawn_at, min(step, samples.stop - first), _SEED, first)
        for first in samples[::step]
    )
    return np.concatenate([respond(filters, Dots(piece.xy @ turn, dots)) for piece in pieces])


def templates_for(dots: DotField, filters: FilterBank) -> Array | None:
    """Mean responses (degree, …) to fully coherent dots, if the decoder uses them."""
    if not registered(filters.decoder).uses_templates:
        return None
    return _templates(dots, filters, fingerprint(filters))


@lru_cache(maxsize=8)
def _templates(dots: DotField, filters: FilterBank, _profile: str) -> Array:
    spacing = 360 / filters.directions
    angles = np.linspace(0, spacing, ceil(spacing / _TEMPLATE_STEP), endpoint=False)
    samples = range(_TEMPLATE_SAMPLES)
    means = [
        np.mean(
            # Each stimulus has its mirror image, so that sampling adds no bias.
            [_turned_responses(dots, filters, samples, -angle, flip) for flip in (1, -1)],
            axis=(0, 1),
            dtype=float,
        )
        for angle in angles
    ]
    # Each channel's response at evenly spaced offsets of the filter from the motion.
    tuning = np.stack(means, axis=1).reshape(-1, *filters.shape[1:])
    orders = np.fft.fftfreq(len(tuning), 1 / len(tuning))
    harmonics = np.fft.fft(tuning, axis=0) / len(tuning)
    orders, harmonics = (each[np.abs(orders) < BINS / 2] for each in (orders, harmonics))
    at_filters = np.exp(1j * np.outer(orders, np.radians(filters.preferred_directions)))
    turns = np.exp(-1j * np.outer(np.radians(DEGREES), orders))
    terms = at_filters[..., None, None] * harmonics[:, None]
    return (turns @ terms.reshape(len(orders), -1)).real.reshape(BINS, *filters.shape)


def check_rotatable(dots: DotField, filters: FilterBank) -> None:
    """Refuse settings whose evidence at 0° cannot stand for every direction.

    The same fully coherent stimuli, in which a bias shows most, are decoded at 0°, mirrored,
    between two filters, and oblique to the screen. Settings are refused if the errors clearly
    change by more than about 1° of bias or 0.02 of mean cosine.

    Args:
        dots: The stimulus.
        filters: The filters, with their decoder.

    Raises:
        InputError: With the size of the change, and the setting that removes it.
    """
    if dots.speed:
        plugins = fingerprint(filters), decoder_fingerprint(filters.decoder, filters.shape)
        _check(dots, filters, plugins)


@lru_cache(maxsize=256)
def _check(dots: DotField, filters: FilterBank, _plugins: object) -> None:
    templates, spacing = templates_for(dots, filters), 360 / filters.directions

    def errors(samples: range, angle: float, flip: int) -> Array:
        """e^(i·error), and e^(2i·error)/2 for errors that keep the axis, as (sample, 2)."""
        responses = _turned_responses(dots, filters, samples, angle, flip)
        error = flip * np.radians(decode(responses, filters.decoder, templates) - angle)
        return np.nan_to_num(np.exp(1j * np.outer(error, (1, 2)))) / (1, 2)

    more = "Raise filters.directions"
    oblique = 'Raise filters.directions, or use filters.pooling="full" and dots.edge="disc"'
    remedies = {
        (0.0, -1): "Use a profile and a decoder that are mirror-symmetric",
        (spacing / 2, 1): more,
        (spacing / 4, 1): more,
    }
    if filters.pooling == "tiles" or dots.in_square:  # these have the screen's axes
        remedies = {(45.0, 1): oblique, (22.5, 1): oblique} | remedies
    changes = {move: np.empty((0, 2)) for move in remedies}
    for start, stop in zip((0, *_ROUNDS), _ROUNDS, strict=False):
        level = errors(range(start, stop), 0, 1)
        for move in list(changes):
            angle, flip = move
            moved = errors(range(start, stop), angle, flip)
            change = np.vstack([changes.pop(move), moved - level])
            size, doubt = np.abs(change.mean(axis=0)), 3 * change.std(axis=0) / np.sqrt(stop)
            if (size > np.maximum(doubt, _TOLERANCE)).any():
                where = "in a mirror" if flip < 0 else f"for motion at {angle:g}°"
                raise InputError(
                    "A bank is simulated at 0° and stands for every direction, but these settings "
                    f"decode differently {where}: the mean error vector "
                    f"moves by {size.max():.2f}, and the limit is {_TOLERANCE}. {remedies[move]}."
                )
            largest = size + doubt if stop < _ENOUGH else size
            if (largest > _TOLERANCE).any():
                changes[move] = change
        if not changes:
            return
