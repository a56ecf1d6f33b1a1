"""From responses (…, direction, spatial frequency, temporal frequency) to a direction."""

import numpy as np

from motionsim.circular import Array, wrap


def _by_direction(responses: Array) -> tuple[Array, Array]:
    count = responses.shape[-3]
    return np.einsum("...st->...", responses, dtype=float), np.arange(count) * 360 / count


def resultant(responses: Array) -> Array:
    """Σ response·e^(iθ) over all filters."""
    strengths, directions = _by_direction(responses)
    angles = np.radians(directions)
    return strengths @ np.cos(angles) + 1j * (strengths @ np.sin(angles).round(15))


def population_vector(responses: Array) -> Array:
    """The direction of the response-weighted sum of preferred directions."""
    return wrap(np.angle(resultant(responses), deg=True))


def winner_take_all(responses: Array) -> Array:
    """The preferred direction with the largest response, summed over its channels."""
    strengths, directions = _by_direction(responses)
    return directions[strengths.argmax(axis=-1)]


def decode(responses: Array, decoder: str) -> Array:
    decoders = {"population-vector": population_vector, "winner-take-all": winner_take_all}
    return decoders[decoder](responses)
