"""From responses (…, direction, spatial frequency, temporal frequency) to a direction."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from motionsim._support.errors import InputError, unknown
from motionsim.circular import BINS, DEGREES, Array, wrap

# Responses are float32 sums, so a difference below this share of them is rounding, not motion.
ROUNDING = 1e-5
_Function = TypeVar("_Function", bound=Callable[..., Array])


@dataclass(frozen=True)
class Decoder:
    function: Callable[..., Array]
    uses_templates: bool
    sums_channels: bool

    def __call__(self, responses: Array, templates: Array | None) -> Array:
        arguments = (responses, templates) if self.uses_templates else (responses,)
        return np.asarray(self.function(*arguments), float)


DECODERS: dict[str, Decoder] = {}


def decoder(
    name: str, uses_templates: bool = False, sums_channels: bool = False
) -> Callable[[_Function], _Function]:
    """Register a function as a choice of `filters.decoder`.

    The function takes responses as (sample, direction, spatial frequency, temporal frequency),
    with preferred directions evenly spaced from 0°. It returns a direction in degrees for each
    sample, or NaN for none. It is tried on made-up responses at once, and must be repeatable.
    Responses can be negative once noise is added.

    Args:
        name: What `filters.decoder` is set to.
        uses_templates: Also pass the mean responses to fully coherent dots that move at 0°, 1°,
            … 359°, as (360, direction, spatial frequency, temporal frequency).
        sums_channels: Promise that only each direction's sum over frequencies matters, which
            makes adding noise quicker.

    Returns:
        A decorator that leaves the function as it is.

    Example:
        >>> import numpy as np
        >>> from motionsim import FilterBank, decoder, population_vector
        >>> @decoder("first-channel")
        ... def first_channel(responses):
        ...     return population_vector(responses[..., :1, :1])
        >>> FilterBank(decoder="first-channel").decoder
        'first-channel'
    """
    if not isinstance(name, str) or not name:
        raise InputError('A decoder needs a name: write @decoder("name").')

    def register(function: _Function) -> _Function:
        entry = Decoder(function, uses_templates, sums_channels)
        _validate(name, entry)
        DECODERS[name] = entry
        return function

    return register


def _made_up(shape: tuple[int, ...], samples: int) -> tuple[Array, Array]:
    """Responses of many sizes, and templates, to try a decoder on."""
    generator = np.random.default_rng(0)
    sizes = np.geomspace(1e-6, 1e2, samples)[:, None, None, None]
    offsets = np.radians(DEGREES[:, None] - np.arange(shape[0]) * 360 / shape[0])
    templates = np.exp(np.cos(offsets))[..., None, None] * generator.uniform(1, 2, shape[1:])
    return sizes * generator.uniform(1, 2, (samples, *shape)), templates


def _validate(name: str, entry: Decoder) -> None:
    responses, templates = _made_up((24, 2, 2), 5)
    try:
        first, again = (entry(responses.copy(), templates) for _ in range(2))
        summed = responses.sum(axis=(2, 3), keepdims=True)
        from_sums = entry(summed, templates) if entry.sums_channels else first
    except Exception as error:
        arguments = "responses, templates" if entry.uses_templates else "responses"
        raise InputError(
            f'The decoder "{name}" failed on responses of shape {responses.shape}: {error!r}. '
            f"Expected function({arguments}); see help(motionsim.decoder)."
        ) from error
    if first.shape != (5,) or np.isinf(first).any():
        raise InputError(
            f'The decoder "{name}" gave shape {first.shape} for 5 samples; expected one finite '
            "direction in degrees, or NaN, for each."
        )
    if not np.array_equal(first, again, equal_nan=True):
        raise InputError(f'The decoder "{name}" is not repeatable; seed its random numbers.')
    if not np.allclose(first, from_sums, equal_nan=True):
        raise InputError(f'The decoder "{name}" tells channels apart; remove sums_channels=True.')


def registered(name: str) -> Decoder:
    if name not in DECODERS:
        raise unknown("filters.decoder", name, DECODERS)
    return DECODERS[name]


def decoder_fingerprint(name: str, shape: tuple[int, ...]) -> str:
    """Changes when a user edits a decoder but keeps its name, so that no cache goes stale."""
    return sha256(registered(name)(*_made_up(shape, 64)).astype(np.float32).tobytes()).hexdigest()


def decode(responses: Array, name: str, templates: Array | None = None) -> Array:
    """Degrees by the named decoder, and NaN for a response that favours no direction."""
    entry, flat = registered(name), responses.reshape(-1, *responses.shape[-3:])
    if entry.uses_templates and templates is None:
        raise InputError(f'The decoder "{name}" needs templates; see FilterBank.decode.')
    directions = np.where(_undirected(flat), np.nan, wrap(entry(flat, templates)))
    return directions.reshape(responses.shape[:-3])


def _undirected(responses: Array) -> Array:
    """Where every filter responds as its opposite does, as for anything that stands still."""
    count = responses.shape[1]
    rows = responses.reshape(len(responses), -1)
    others = np.roll(responses, 1 if count % 2 else count // 2, axis=1).reshape(rows.shape)
    return np.abs(rows - others).max(axis=1) <= ROUNDING * np.abs(rows).max(axis=1)


def checked_responses(responses: ArrayLike) -> Array:
    """The responses as floats, if they have the right axes and can be squared and summed."""
    values = np.asarray(responses)
    if values.ndim < 3 or not values.size or values.dtype.kind not in "buif":
        raise InputError(
            f"Responses are {values.dtype} of shape {values.shape}; expected real numbers as "
            "(…, direction, spatial frequency, temporal frequency), with at least one of each."
        )
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    if not -1e30 < values.min() <= values.max() < 1e30:
        raise InputError("Responses hold NaN, infinite or huge values; expected finite numbers.")
    return values


def _by_direction(responses: Array) -> Array:
    return np.einsum("...st->...", checked_responses(responses), dtype=float)


def _vector_direction(strengths: Array) -> Array:
    angles = np.radians(np.arange(strengths.shape[-1]) * 360 / strengths.shape[-1])
    vector = strengths @ np.cos(angles) + 1j * (strengths @ np.sin(angles).round(15))
    cancelled = np.abs(vector) <= ROUNDING * np.abs(strengths).max(axis=-1)
    return np.where(cancelled, np.nan, wrap(np.angle(vector, deg=True)))[()]


@decoder("population-vector", sums_channels=True)
def population_vector(responses: Array) -> Array:
    """The direction of the response-weighted sum of preferred directions.

    Args:
        responses: (…, direction, spatial frequency, temporal frequency), as from
            `FilterBank.respond`.

    Returns:
        Degrees from 0 up to 360, as (…). NaN where the responses cancel.

    Example:
        >>> import numpy as np
        >>> float(population_vector(np.array([2.0, 2, 1, 1]).reshape(4, 1, 1)).round())
        45.0
    """
    return _vector_direction(_by_direction(responses))


@decoder("winner-take-all", sums_channels=True)
def winner_take_all(responses: Array) -> Array:
    """The preferred direction with the largest response, summed over its channels.

    Args:
        responses: (…, direction, spatial frequency, temporal frequency), as from
            `FilterBank.respond`.

    Returns:
        Degrees from 0 up to 360, as (…). Directions that tie exactly give their circular mean.
        NaN where tied winners cancel, or every direction is level with its opposite.
    """
    strengths = _by_direction(responses)
    count, top = strengths.shape[-1], strengths.max(axis=-1, keepdims=True)
    winner, tied = strengths.argmax(axis=-1), strengths == top
    directions = np.where(
        tied.sum(axis=-1) > 1, _vector_direction(1.0 * tied), winner * 360 / count
    )
    level = _undirected(strengths.reshape(-1, count)).reshape(winner.shape)
    return np.where(level, np.nan, directions)[()]


@decoder("template", uses_templates=True)
def best_template(responses: Array, templates: Array) -> Array:
    """The direction whose template has the highest Pearson correlation with the response."""
    shapes = templates.reshape(BINS, -1)
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    scores = responses.reshape(len(responses), -1) @ shapes.T
    best = scores.argmax(axis=1)
    before, at, after = (scores[np.arange(len(best)), (best + step) % BINS] for step in (-1, 0, 1))
    bend = before - 2 * at + after
    return best + (before - after) / np.where(bend < 0, 2 * bend, np.nan)  # a parabola's top
