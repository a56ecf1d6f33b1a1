"""Where searches begin."""

import numpy as np

from motionsim.circular import Array
from observers.fitting.space import Space
from observers.parameters import KAPPA_PRIOR
from observers.prediction.design import Values
from observers.structure import Structure

Nested = list[tuple[Values, dict[str, float]]]
"""Simpler observers' optima, each with the values that turn this observer into it."""

_SHARP_KAPPA_PRIOR = 1e3


def nested_starts(space: Space, structure: Structure, nested: Nested) -> list[Array]:
    """Each simpler observer's optimum, and points beside it."""
    starts = []
    for values, equal in nested:
        starts.append(space.position({**values, **equal}))
        # An added parameter may have no slope where it vanishes, so start it higher up too.
        for added in (p for p in space.parameters if p.name in equal and p is not KAPPA_PRIOR):
            starts += [space.position({**values, added.name: end}) for end in added.typical]
            if added.most == 1 and structure.modifiers:  # a mixture can afford a far sharper prior
                sharp: dict[str, Array | float] = {**values, "kappa_prior": _SHARP_KAPPA_PRIOR}
                starts += [space.position(sharp | {added.name: end}) for end in (0.9, 0.999)]
    return starts


def spread_starts(space: Space, count: int, generator: np.random.Generator) -> list[Array]:
    """A Latin hypercube over the typical ranges, with a parameter's conditions alike."""
    draws = {}
    for parameter in space.parameters:
        low, high = parameter.to_scale(parameter.typical)
        shares = (generator.permutation(count) + generator.random(count)) / count
        draws[parameter.name] = parameter.from_scale(low + (high - low) * shares)
    return [space.position({name: d[at] for name, d in draws.items()}) for at in range(count)]
