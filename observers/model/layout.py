"""Which distributions of percepts one read-out needs, and where each case finds its own.

A row is the distribution of percepts for one stimulus, moving in one direction, under one prior.
Cases that differ only by a turn or a mirror image of the display share a row. A case is a weighted
sum of alternatives, each of which reads one row: the rungs of a ladder, say, or the direction and
its opposite.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from likelihoods.interpolation import interpolate
from motionsim.circular import BINS, Array
from observers.model.accuracy import Accuracy
from observers.model.conditions import distinct
from observers.pipeline.slopes import Sloped, sloped

_MANY_DIRECTIONS = 50  # fewer are cheap enough to work out one by one

Weigh = Callable[[Mapping[str, Sloped]], Sloped]


class Alternatives(NamedTuple):
    """The values that each case takes in one respect, and how much each one counts."""

    numbers: Array
    """Whole numbers, as (alternative, case)."""
    weights: Array | Weigh | None = None
    """The same shape, or a function of the parameters that gives it. A lone one needs none."""


class Symmetry(NamedTuple):
    """The changes of the display that do no more than change the percepts in the same way."""

    turn: int
    """Any turn by a multiple of this many bins."""
    mirrors: bool


class Layout:
    """Row `r` is `stimuli[r]` moving in `directions[r]`, under the prior `priors[r]`.

    Prior `p` has the mean `means[p]` and the strength numbered `strengths[p]`. A case's
    alternatives are the rows `rows[:, case]`, mirrored where `signs[:, case]` is −1, and then
    turned by `turns[:, case]`.

    Args:
        stimulus: The stimuli that each case shows.
        strength: The strengths of its prior.
        directions: Its direction, and then any turns that the senses add to that.
        mean: Its prior's mean, if that matters.
        symmetry: Of the read-out.
        accuracy: Says whether some directions may stand for others.
    """

    def __init__(
        self,
        stimulus: Alternatives,
        strength: Alternatives,
        directions: Sequence[Alternatives],
        mean: Array | None,
        symmetry: Symmetry,
        accuracy: Accuracy,
    ) -> None:
        respects = [stimulus, strength, *directions]
        self._weights = [each.weights for each in respects if len(each.numbers) > 1]
        stimuli, strengths, *angles = _every_pairing([each.numbers for each in respects])
        direction = sum(angles, np.zeros_like(stimuli))

        # Turn the display to bring the prior's mean, or else the direction, as near 0 as it goes.
        anchor = direction if mean is None else np.broadcast_to(mean, direction.shape)
        self.turns = (anchor + symmetry.turn // 2) // symmetry.turn * symmetry.turn % BINS
        means = np.zeros_like(anchor) if mean is None else (anchor - self.turns) % BINS
        direction = (direction - self.turns) % BINS if directions else np.zeros_like(direction)
        mirrored = (direction > BINS // 2) & (means == 0) & symmetry.mirrors
        self.signs = np.where(mirrored, -1, 1)
        direction = self.signs * direction % BINS

        self.skips_directions = (
            accuracy.direction_step > 1 and len(np.unique(direction)) > _MANY_DIRECTIONS
        )
        self._between: Array | None = None
        if self.skips_directions:
            direction = self._on_steps(direction, accuracy)
            stimuli, strengths, means, self.turns, self.signs = (
                np.repeat(array, len(direction) // len(array), axis=0)
                for array in (stimuli, strengths, means, self.turns, self.signs)
            )

        first, prior = distinct(strengths.ravel(), means.ravel())
        self.means, self.strengths = means.ravel()[first], strengths.ravel()[first]
        first, rows = distinct(stimuli.ravel(), prior, direction.ravel())
        self.stimuli, self.directions = stimuli.ravel()[first], direction.ravel()[first]
        self.priors, self.rows = prior[first], rows.reshape(direction.shape)

    def _on_steps(self, direction: Array, accuracy: Accuracy) -> Array:
        """The evenly spaced directions that stand for these."""
        step = accuracy.direction_step
        if not accuracy.interpolates_directions:
            nearest = (direction + step // 2) // step * step
            self.turns = self.turns + self.signs * (direction - nearest)
            return nearest % BINS
        steps = np.arange(-2 * step, BINS + 2 * step, step)
        nodes, weights = (
            array.reshape(-1, *direction.shape).swapaxes(0, 1)
            for array in interpolate(steps.astype(float), direction.ravel())
        )
        self._between = weights
        return steps[nodes].reshape(-1, direction.shape[1]) % BINS

    def weights(self, values: Mapping[str, Sloped]) -> Sloped | None:
        """How much each alternative counts, as (alternative, case); None if there is only one."""
        factors = [sloped(each(values) if callable(each) else each)[None] for each in self._weights]
        if self._between is not None:
            factors.append(Sloped(self._between))
        product = None
        for factor in factors:
            product = factor if product is None else product[:, None] * factor
            product = product.map(lambda array: array.reshape(-1, array.shape[-1]))
        return product


def _every_pairing(arrays: Sequence[Array]) -> list[Array]:
    """Arrays (alternative, case), repeated so as to pair every alternative with every other."""
    choices = np.indices([len(array) for array in arrays]).reshape(len(arrays), -1)
    return [array[chosen] for array, chosen in zip(arrays, choices, strict=True)]
