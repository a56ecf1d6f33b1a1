"""Where searches begin."""

import numpy as np

from likelihoods.parameter import from_scale, to_scale
from motionsim.circular import Array
from observers.fitting.space import Space


def spread_starts(space: Space, count: int, generator: np.random.Generator) -> list[Array]:
    """A Latin hypercube over the typical ranges, with a parameter's conditions alike."""
    draws = {}
    for parameter in space.parameters:
        low, high = to_scale(parameter, parameter.typical)
        shares = (generator.permutation(count) + generator.random(count)) / count
        draws[parameter.name] = from_scale(parameter, low + (high - low) * shares)
    return [space.position({name: d[at] for name, d in draws.items()}) for at in range(count)]
